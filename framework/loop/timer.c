#include "loop/loop.h"

#include <bulkhead/context.h>

struct bh_timer {
    bh_alarm alarm;
    bh_tenant tenant;
    bh_loop *loop;
    bh_context *context;
    void (*callback)(void *user);
    void *user;
    uint64_t started_in_turn_ns; ///< A time in the past is no later than this, for the loop's lag.
};

static void ring(bh_alarm *alarm) {
    bh_timer *timer = BH_CONTAINER(alarm, bh_timer, alarm);
    bh_lag *lag = &timer->loop->lag;
    bh_lag_note(lag, bh_excess(lag->turn_started_ns,
                               bh_max(alarm->entry.due_ns, timer->started_in_turn_ns)));
    bh_context *context = timer->context;
    timer->context = NULL;
    bh_context *outer = bh_context_swap(context);
    timer->callback(timer->user);
    bh_context_swap(outer);
    bh_context_release(context);
}

static void evict(bh_tenant *tenant) {
    bh_timer_free(BH_CONTAINER(tenant, bh_timer, tenant));
}

bh_timer *bh_timer_new(bh_loop *loop, void (*callback)(void *user), void *user) {
    bh_loop_check_thread(loop, __func__);
    bh_timer *timer = malloc(sizeof *timer);
    if (!timer)
        return NULL;
    *timer = (bh_timer){.alarm.ring = ring,
                        .tenant.evict = evict,
                        .loop = loop,
                        .callback = callback,
                        .user = user};
    bh_list_append(&loop->handles, &timer->tenant.link);
    return timer;
}

void bh_timer_start(bh_timer *timer, uint32_t delay_ms) {
    bh_timer_start_at(timer, bh_now_ns() + delay_ms * BH_MS);
}

void bh_timer_start_at(bh_timer *timer, uint64_t due_ns) {
    bh_loop *loop = timer->loop;
    bh_loop_check_thread(loop, "bh_timer_start");
    bh_context *context = bh_context_retain(bh_context_current());
    bh_timer_stop(timer);
    timer->context = context;
    timer->started_in_turn_ns = loop->turning ? loop->lag.turn_started_ns : bh_now_ns();
    bh_alarm_set(loop, &timer->alarm, due_ns);
}

void bh_timer_stop(bh_timer *timer) {
    bh_loop_check_thread(timer->loop, __func__);
    bh_alarm_clear(&timer->alarm);
    bh_context_release(timer->context);
    timer->context = NULL;
}

void bh_timer_free(bh_timer *timer) {
    if (!timer)
        return;
    bh_timer_stop(timer);
    bh_list_remove(&timer->tenant.link);
    free(timer);
}
