// A loop inside another, which dispatches only when told to. Each test runs with a level-triggered
// host and with an edge-triggered one.
#include "support/test.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

static const uint32_t triggers[] = {EPOLLIN, EPOLLIN | EPOLLET};
static int host, runs;

static void nest(int round) {
    host = epoll_create1(0);
    struct epoll_event event = {.events = triggers[round]};
    ck_assert_int_eq(epoll_ctl(host, EPOLL_CTL_ADD, bh_loop_fd(rig.loop), &event), 0);
}

static bool host_turn(int patience_ms) {
    struct epoll_event event;
    bool ready = epoll_wait(host, &event, 1, patience_ms) == 1;
    if (ready)
        bh_loop_dispatch(rig.loop);
    return ready;
}

static void host_until_runs(int wanted) {
    while (runs < wanted)
        if (!host_turn(PATIENCE_S * 1000))
            ck_abort_msg("the host was not woken after %d of %d callbacks", runs, wanted);
}

static void assert_goes_quiet(void) {
    int turns = 0;
    while (turns < 5 && host_turn(0))
        turns++;
    ck_assert_int_lt(turns, 5);
}

static void count(void *unused UNUSED) {
    runs++;
}

static void count_call(probe *call UNUSED) {
    runs++;
}

TEST_EACH(a_completion_wakes_the_host, triggers) {
    bh_pool *pool = POOL(.threads = 1);
    nest(round);
    probe *call = started(SUBMIT(pool, .held = true, .done = count_call));
    assert_goes_quiet();
    release(call);
    host_until_runs(1);
    ASSERT_STATUS(call->result.status, BH_OK);
    assert_goes_quiet();
}

TEST_EACH(each_deadline_wakes_the_host, triggers) {
    bh_pool *pool = POOL(.threads = 2, .timeout_ms = 500);
    nest(round);
    probe *later = started(SUBMIT(pool, .held = true, .done = count_call));
    probe *sooner = started(SUBMIT(pool, .held = true, .done = count_call, .timeout_ms = 100));
    assert_goes_quiet();
    clock_advance_ms(100);
    host_until_runs(1);
    ASSERT_STATUS(sooner->result.status, BH_TIMED_OUT);
    assert_goes_quiet();
    clock_advance_ms(400);
    host_until_runs(2);
    ASSERT_STATUS(later->result.status, BH_TIMED_OUT);
}

TEST_EACH(what_was_pending_before_the_loop_was_nested_wakes_the_host, triggers) {
    bh_loop_post(rig_open_loop(), count, NULL);
    bh_timer_start(bh_timer_new(rig.loop, count, NULL), 50);
    nest(round);
    host_until_runs(1);
    assert_goes_quiet();
    clock_advance_ms(50);
    host_until_runs(2);
}

TEST_EACH(asking_what_is_pending_does_not_swallow_a_wake_up, triggers) {
    rig_open_loop();
    nest(round);
    bh_loop_post(rig.loop, count, NULL);
    ck_assert(bh_loop_pending(rig.loop));
    host_until_runs(1);
    ck_assert(!bh_loop_pending(rig.loop));
}

static void count_step(void *value UNUSED, void *unused UNUSED) {
    runs++;
}

TEST_EACH(steps_added_from_the_host_wake_it_until_all_have_run, triggers) {
    rig_open_loop();
    nest(round);
    assert_goes_quiet();
    bh_future *chain = bh_future_value(rig.loop, (bh_value){0});
    for (int i = 0; i < 10000; i++)
        chain = bh_future_on_success(chain, count_step, NULL, NULL);
    bh_future_detach(chain);
    host_until_runs(10000);
    assert_goes_quiet();
}

static void read_one(unsigned events UNUSED, void *fd) {
    eventfd_t one;
    runs += eventfd_read(*(int *)fd, &one) == 0;
}

TEST_EACH(a_descriptor_that_stays_ready_keeps_waking_the_host, triggers) {
    rig_open_loop();
    nest(round);
    int fd = eventfd(5, EFD_SEMAPHORE | EFD_NONBLOCK);
    bh_watcher_new(rig.loop, fd, BH_READABLE, read_one, &fd);
    host_until_runs(5);
    assert_goes_quiet();
}

TEST_EACH(the_host_is_still_woken_after_the_loop_has_run_by_itself, triggers) {
    bh_pool *pool = POOL(.threads = 2);
    nest(round);
    probe *call = SUBMIT(pool, .held = true, .done = count_call);
    ASSERT_STATUS(status_of(submit_quick(pool)), BH_OK);
    assert_goes_quiet();
    release(call);
    host_until_runs(1);
}

enum {
    RALLY = 3000,
};

static bh_pool *rally_pool;
static int serves;

static int do_nothing(bh_job *job UNUSED, void *data UNUSED) {
    return 0;
}

static void serve(const bh_result *result, void *unused UNUSED) {
    runs += result && result->status == BH_OK;
    if (serves++ < RALLY)
        bh_submit(rally_pool, rig.loop, &(bh_task){.work = do_nothing, .done = serve});
}

TEST_EACH(no_wake_up_is_lost_when_completions_race_the_return_to_the_host, triggers) {
    rally_pool = POOL(.threads = 2, .timeout_ms = 3600000);
    clock_release();
    nest(round);
    serve(NULL, NULL);
    serve(NULL, NULL);
    host_until_runs(RALLY);
    ck_assert(!bh_loop_pending(rig.loop));
}
