// Cancel hooks.
#include "support/test.h"

typedef enum {
    NOT_YET,
    NO,
    YES,
} answer;

static bh_pool *pool;
static _Atomic answer armed, fired;
static atomic_int hook_runs;
static atomic_bool hook_returned, disarmed_after_hook;
static latch hook_may_return;
static char hook_thread[16];

static void blocking_hook(void *unused UNUSED) {
    pthread_getname_np(pthread_self(), hook_thread, sizeof hook_thread);
    hook_runs++;
    latch_wait(&hook_may_return);
    hook_returned = true;
}

static int arm_wait_disarm(bh_job *job, probe *self) {
    armed = bh_job_arm(job, blocking_hook, NULL) ? YES : NO;
    latch_wait(&self->hold);
    bool it_fired = bh_job_disarm(job);
    disarmed_after_hook = hook_returned;
    fired = it_fired ? YES : NO;
    return 0;
}

static probe *armed_call(void) {
    pool = POOL(.threads = 2, .timeout_ms = 100);
    probe *call = SUBMIT(pool, .work = arm_wait_disarm);
    WAIT_UNTIL(armed);
    ck_assert_int_eq(armed, YES);
    return call;
}

TEST(a_hook_does_not_fire_for_a_call_that_finishes) {
    probe *call = armed_call();
    release(call);
    ASSERT_STATUS(status_of(call), BH_OK);
    ck_assert_int_eq(fired, NO);
    pass_seconds(1);
    rig_close();
    ck_assert_int_eq(hook_runs, 0);
}

TEST_ROUNDS(a_hook_fires_once_on_the_helper_however_the_caller_stops_waiting, 4) {
    log_capture();
    latch_open(&hook_may_return);
    probe *call = armed_call();
    if (round == 0)
        bh_cancel(rig.loop, call->ticket);
    else if (round == 1)
        rig_free_loop();
    else if (round == 2)
        rig_close_runtime(0);
    else
        clock_advance_ms(100);
    WAIT_UNTIL(hook_runs);
    clock_advance_ms(2000);
    release(call);
    WAIT_UNTIL(fired);
    ck_assert_int_eq(fired, YES);
    ck_assert_int_eq(hook_runs, 1);
    ck_assert_str_eq(hook_thread, "db-hook");
}

static void release_probe(void *call) {
    release(call);
}

static atomic_int arms;

static int arm_to_be_released(bh_job *job, probe *self) {
    arms += bh_job_arm(job, release_probe, self);
    return 0;
}

TEST(each_hook_fires_at_its_own_deadline_while_the_loop_is_stalled) {
    static const uint32_t timeouts_ms[] = {300, 100, 200};
    pool = POOL(.threads = 3);
    probe *calls[3];
    for (int i = 0; i < 3; i++) {
        calls[i] =
            SUBMIT(pool, .work = arm_to_be_released, .held = true, .timeout_ms = timeouts_ms[i]);
        WAIT_UNTIL(arms == i + 1 && clock_has_sleeper("db-hook"));
    }
    for (int due = 1; due <= 3; due++) {
        clock_advance_ms(100);
        WAIT_UNTIL(calls[due % 3]->returns);
        ck_assert_int_eq(calls[0]->returns + calls[1]->returns + calls[2]->returns, due);
    }
}

static int wait_then_arm(bh_job *job, probe *self) {
    latch_wait(&self->hold);
    return arm_wait_disarm(job, self);
}

TEST_ROUNDS(arming_fails_once_the_caller_has_stopped_or_with_no_thread_for_the_helper, 3) {
    probe *call = started(SUBMIT(POOL(.threads = 1, .timeout_ms = 100), .work = wait_then_arm));
    if (round == 0)
        bh_cancel(rig.loop, call->ticket);
    else if (round == 1)
        clock_advance_ms(100);
    else
        threads_allow(0);
    release(call);
    WAIT_UNTIL(fired);
    ck_assert_int_eq(armed, NO);
    ck_assert_int_eq(fired, NO);
}

static atomic_bool returning;

static int arm_and_forget(bh_job *job, probe *self) {
    armed = bh_job_arm(job, blocking_hook, NULL) ? YES : NO;
    latch_wait(&self->hold);
    returning = true;
    return 0;
}

// There is no way to see that a thread has blocked, so the worker gets many chances to go wrong.
static void give_the_worker_time(bh_pool *other) {
    for (int i = 0; i < 100; i++) {
        status_of(submit_quick(other));
        pause_briefly();
    }
}

TEST(disarming_waits_for_a_running_hook) {
    probe *call = armed_call();
    bh_cancel(rig.loop, call->ticket);
    WAIT_UNTIL(hook_runs);
    release(call);
    give_the_worker_time(pool);
    ck_assert_int_eq(fired, NOT_YET);
    latch_open(&hook_may_return);
    WAIT_UNTIL(fired);
    ck_assert_int_eq(fired, YES);
    ck_assert(disarmed_after_hook);
}

TEST(returning_from_the_task_waits_for_a_running_hook_before_the_data_goes) {
    pool = POOL(.threads = 2);
    probe *call = SUBMIT(pool, .work = arm_and_forget);
    WAIT_UNTIL(armed);
    bh_cancel(rig.loop, call->ticket);
    WAIT_UNTIL(hook_runs);
    release(call);
    WAIT_UNTIL(returning);
    give_the_worker_time(pool);
    ck_assert_int_eq(call->dones, 1);
    ck_assert_int_eq(call->frees, 0);
    latch_open(&hook_may_return);
    WAIT_UNTIL(call->frees);
}

TEST(a_blocking_hook_holds_up_no_loop_no_monitor_and_no_other_pool) {
    probe *call = armed_call();
    bh_cancel(rig.loop, call->ticket);
    WAIT_UNTIL(hook_runs);
    ASSERT_STATUS(status_of(call), BH_CANCELLED);
    ASSERT_STATUS(status_of(submit_quick(pool)), BH_OK);
    probe *elsewhere = SUBMIT(POOL(.name = "other"), .work = arm_to_be_released, .held = true);
    WAIT_UNTIL(arms);
    pass_seconds(2);
    WAIT_UNTIL(elsewhere->returns);
    ck_assert_uint_eq(stats_of(pool).overdue, 1);
    latch_open(&hook_may_return);
}

static atomic_int late_hook_runs;

static void count_late_hook(void *unused UNUSED) {
    late_hook_runs++;
}

static int arm_behind_another(bh_job *job, probe *self UNUSED) {
    arms += bh_job_arm(job, count_late_hook, NULL);
    return 0;
}

TEST(a_hook_that_is_due_but_has_not_begun_is_withdrawn_with_its_task) {
    probe *blocker = armed_call();
    probe *call = SUBMIT(pool, .work = arm_behind_another, .held = true);
    WAIT_UNTIL(arms);
    bh_cancel(rig.loop, blocker->ticket);
    bh_cancel(rig.loop, call->ticket);
    release(call);
    WAIT_UNTIL(stats_of(pool).busy == 1);
    latch_open(&hook_may_return);
    rig_close();
    ck_assert_int_eq(late_hook_runs, 0);
}

TEST(the_helper_starts_on_first_need_and_only_once) {
    pool = POOL(.threads = 1);
    int before = threads_alive();
    status_of(submit_quick(pool));
    ck_assert_int_eq(threads_alive(), before);
    for (int i = 0; i < 3; i++)
        status_of(SUBMIT(pool, .work = arm_behind_another));
    ck_assert_int_eq(arms, 3);
    ck_assert_int_eq(threads_alive(), before + 1);
}
