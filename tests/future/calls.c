// Calls as futures, and tasks that wait for futures.
#include "tokens.h"

static bh_pool *pool;
static latch may_return;
static atomic_int starts;
static atomic_bool saw_cancellation;

static int square(bh_job *job, void *token) {
    starts++;
    latch_wait(&may_return);
    saw_cancellation = bh_job_cancelled(job);
    int *number = token;
    int error = *number < 0 ? EDOM : 0;
    *number *= *number;
    return error;
}

static bh_future *submit(int number) {
    return bh_future_submit(
        pool, rig.loop,
        &(bh_task){.work = square, .data = token_new(number), .free_data = token_free});
}

TEST(a_tasks_data_becomes_the_futures_value) {
    pool = POOL(.threads = 1);
    latch_open(&may_return);
    ck_assert_int_eq(number_of(submit(6)), 36);
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(a_failed_task_leaves_its_error_its_data_and_its_pools_name) {
    pool = POOL(.threads = 1);
    latch_open(&may_return);
    bh_outcome outcome = bh_future_wait(submit(-2));
    ASSERT_STATUS(outcome.status, BH_FAILED);
    ck_assert_int_eq(outcome.error, EDOM);
    ck_assert_str_eq(outcome.pool, "db");
    ck_assert_int_eq(*(int *)outcome.value.pointer, 4);
    bh_value_clear(&outcome.value);
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(refusals_and_deadlines_are_failed_futures_that_say_whether_the_work_started) {
    static const bh_status expected[] = {BH_TIMED_OUT, BH_EXPIRED, BH_REJECTED};
    pool = POOL(.threads = 1, .queue = 1, .timeout_ms = 100);
    bh_future *futures[3];
    for (int i = 0; i < 3; i++)
        futures[i] = submit(i);
    WAIT_UNTIL(starts);
    clock_advance_ms(100);
    for (int i = 0; i < 3; i++) {
        bh_outcome outcome = bh_future_wait(futures[i]);
        ASSERT_STATUS(outcome.status, expected[i]);
        ck_assert_int_eq(outcome.started, i == 0);
        ck_assert_str_eq(outcome.pool, "db");
        ck_assert_ptr_null(outcome.value.pointer);
    }
    latch_open(&may_return);
    rig_close();
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(dropping_a_future_cancels_the_calls_upstream) {
    pool = POOL(.threads = 1);
    bh_future *calls[2];
    for (int i = 0; i < 2; i++)
        calls[i] = bh_future_map(submit(i), add_token, token_new(0), token_free);
    WAIT_UNTIL(starts);
    bh_future_drop(bh_future_timeout(bh_future_all(rig.loop, calls, 2), 500));
    ck_assert_uint_eq(stats_of(pool).calls[BH_CANCELLED], 2);
    latch_open(&may_return);
    rig_close();
    ck_assert(saw_cancellation);
    ck_assert_int_eq(starts, 1);
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(dropping_a_call_that_has_finished_frees_its_data) {
    pool = POOL(.threads = 1);
    latch_open(&may_return);
    bh_future *future = submit(2);
    WAIT_UNTIL(stats_of(pool).calls[BH_OK]);
    bh_future_drop(future);
    bh_loop_run(rig.loop);
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(a_write_under_a_cancelled_request_runs_on_when_its_future_is_dropped) {
    pool = POOL(.threads = 1);
    bh_context_swap(bh_context_new(NULL));
    bh_future *future = submit(2);
    WAIT_UNTIL(starts);
    bh_context_cancel(bh_context_current());
    bh_context_release(bh_context_swap(NULL));
    bh_future_drop(future);
    latch_open(&may_return);
    bh_loop_run(rig.loop);
    ck_assert_uint_eq(stats_of(pool).calls[BH_OK], 1);
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(a_call_that_finished_in_time_beats_a_timeout_however_late_the_loop_is) {
    pool = POOL(.threads = 1);
    latch_open(&may_return);
    bh_future *future =
        bh_future_timeout(bh_future_map(submit(3), add_token, token_new(1), token_free), 100);
    WAIT_UNTIL(stats_of(pool).calls[BH_OK]);
    clock_advance_ms(5000);
    ck_assert_int_eq(number_of(future), 10);
}

TEST(a_call_that_finished_after_a_timeout_loses_however_late_the_loop_is) {
    pool = POOL(.threads = 1);
    bh_future *future =
        bh_future_timeout(bh_future_map(submit(3), add_token, token_new(1), token_free), 100);
    clock_advance_ms(101);
    latch_open(&may_return);
    WAIT_UNTIL(stats_of(pool).calls[BH_OK]);
    ASSERT_STATUS(outcome_of(future).status, BH_TIMED_OUT);
}

TEST(a_call_that_gets_no_future_frees_its_data) {
    pool = POOL(.threads = 1);
    allocation_fail_after(1);
    bh_future *future = submit(1);
    ck_assert(allocation_failed());
    ck_assert_int_eq(outcome_of(future).error, ENOMEM);
    ck_assert_int_eq(tokens_alive, 0);
}

static bh_promise *_Atomic promise;
static bh_status waited_status;
static bool loop_still_busy;

static void publish(void *made) {
    promise = made;
}

static int wait_for_the_promise(bh_job *job, probe *self UNUSED) {
    bh_loop *loop = bh_loop_new_private();
    bh_promise *made;
    bh_future *future = bh_future_promise(loop, &made);
    bh_loop_post(loop, publish, made);
    bh_outcome outcome = bh_job_wait(job, future);
    waited_status = outcome.status;
    bh_value_clear(&outcome.value);
    loop_still_busy = bh_loop_pending(loop);
    bh_loop_free(loop);
    return 0;
}

TEST(a_task_can_wait_for_a_future) {
    probe *call = SUBMIT(POOL(.threads = 1), .work = wait_for_the_promise);
    WAIT_UNTIL(promise);
    bh_promise_resolve(promise, token_value(1));
    ASSERT_STATUS(status_of(call), BH_OK);
    ASSERT_STATUS(waited_status, BH_OK);
    ck_assert(!loop_still_busy);
}

TEST_ROUNDS(a_tasks_wait_ends_at_a_cancellation_or_its_deadline_even_with_no_helper, 3) {
    pool = POOL(.threads = 1, .timeout_ms = 100);
    threads_allow(round == 2 ? 0 : UNLIMITED);
    probe *call = SUBMIT(pool, .work = wait_for_the_promise);
    WAIT_UNTIL(promise);
    if (round == 0)
        bh_cancel(rig.loop, call->ticket);
    else
        clock_advance_ms(100);
    WAIT_UNTIL(call->returns);
    ASSERT_STATUS(waited_status, BH_CANCELLED);
    ck_assert(!loop_still_busy);
    bh_promise_resolve(promise, token_value(1));
    ck_assert_int_eq(tokens_alive, 0);
}
