// Bulkhead's public API, with deadlines, counters and the monitor on. Built with NESTED, its loop
// runs inside libuv's, and with POLICIES its pools have a breaker and a retry budget.
#include "workload.h"

#include <bulkhead.h>

#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

typedef struct {
    bh_loop *loop;
    bh_timer *timer;
    uint64_t *completed;
    unsigned last_pool;
} caller;

static bh_pool **pools;

static int task(bh_job *job, void *data) {
    (void)job, (void)data;
    workload_task();
    return 0;
}

static void done(const bh_result *result, void *user);

static void submit(caller *self) {
    if (bh_submit(pools[workload_next_pool(&self->last_pool)], self->loop,
                  &(bh_task){.work = task, .done = done, .user = self}) != BH_OK)
        abort();
}

static void done(const bh_result *result, void *user) {
    caller *self = user;
    if (result->status == BH_OK)
        workload_count(self->completed);
    if (!work.period_ms)
        submit(self);
}

static void on_our_timer(void *user) {
    caller *self = user;
    bh_timer_start(self->timer, work.period_ms);
    submit(self);
}

static void run_alone(caller *self) {
    self->timer = bh_timer_new(self->loop, on_our_timer, self);
    if (work.period_ms)
        bh_timer_start(self->timer, work.period_ms);
    bh_loop_run(self->loop);
}

static void on_host_timer(uv_timer_t *timer) {
    submit(timer->data);
}

static void dispatch(uv_poll_t *watcher, int status, int events) {
    (void)status, (void)events;
    bh_loop_dispatch(watcher->data);
}

static void run_in_libuv(caller *self) {
    uv_loop_t host;
    uv_poll_t watcher = {.data = self->loop};
    uv_timer_t timer = {.data = self};
    uv_loop_init(&host);
    uv_poll_init(&host, &watcher, bh_loop_fd(self->loop));
    uv_poll_start(&watcher, UV_READABLE, dispatch);
    uv_timer_init(&host, &timer);
    if (work.period_ms)
        uv_timer_start(&timer, on_host_timer, work.period_ms, work.period_ms);
    uv_run(&host, UV_RUN_DEFAULT);
}

static void call(uint64_t *completed) {
    caller self = {.loop = bh_loop_new(), .completed = completed};
    for (unsigned i = 0; i < work.in_flight; i++)
        submit(&self);
    (NESTED ? run_in_libuv : run_alone)(&self);
}

int main(int argc, char **argv) {
    workload_read(argc, argv);
    bh_runtime *runtime = bh_runtime_open(NULL, NULL);
    pools = calloc(work.pools, sizeof(bh_pool *));
    for (unsigned i = 0; i < work.pools; i++) {
        char name[32];
        snprintf(name, sizeof name, "pool%u", i);
        bh_pool_options options = {.name = name,
                                   .breaker.enabled = POLICIES,
                                   .retry.enabled = POLICIES,
                                   .threads = work.workers,
                                   .queue = work.callers * work.in_flight};
        pools[i] = bh_runtime_add_pool(runtime, &options, NULL);
    }
    workload_run(call);
}
