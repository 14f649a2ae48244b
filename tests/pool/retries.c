#include "support/test.h"

enum {
    BACKOFF_MS = 100,
};

static bh_pool *pool;

static void add_pool(uint32_t queue) {
    pool = POOL(.threads = 1, .queue = queue, .timeout_ms = 10000, .retry.backoff_ms = BACKOFF_MS);
}

static int fail_twice(bh_job *job UNUSED, probe *self) {
    return self->starts <= 2 ? EIO : 0;
}

static probe *rests_after(probe *call, int attempts) {
    WAIT_UNTIL(call->returns == attempts && !stats_of(pool).busy);
    return call;
}

static probe *resting_call(void) {
    return rests_after(SUBMIT(pool, .error = EIO, .idempotent = true), 1);
}

static void assert_failed_after(probe *call, uint32_t attempts) {
    ASSERT_STATUS(status_of(call), BH_FAILED);
    ck_assert(call->result.started);
    ck_assert_int_eq(call->result.error, EIO);
    ck_assert_uint_eq(call->result.attempts, attempts);
}

TEST(a_lone_failure_is_retried_after_a_growing_wait_with_no_help_from_its_loop) {
    add_pool(1);
    probe *call = rests_after(SUBMIT(pool, .work = fail_twice, .idempotent = true), 1);
    clock_advance_ms(BACKOFF_MS);
    rests_after(call, 2);
    clock_advance_ms(UINT64_C(2) * BACKOFF_MS);
    rests_after(call, 3);
    bh_pool_stats stats = stats_of(pool);
    ck_assert(stats.submitted == 1 && stats.calls[BH_OK] == 1 && stats.in_flight == 0);
    ck_assert(stats.attempts == 3 && stats.retries == 2);
    ASSERT_STATUS(status_of(call), BH_OK);
    ck_assert_uint_eq(call->result.queued_ns, 0);
    ck_assert_uint_eq(call->result.ran_ns, 3 * BH_MS * BACKOFF_MS);
}

TEST(the_last_attempts_failure_is_the_calls) {
    add_pool(1);
    probe *call = resting_call();
    clock_advance_ms(BACKOFF_MS);
    rests_after(call, 2);
    clock_advance_ms(UINT64_C(2) * BACKOFF_MS);
    assert_failed_after(call, 3);
}

static int fail_and_decide(bh_job *job, probe *self) {
    bh_job_allow_retry(job, !self->plan.idempotent && self->starts == 1);
    return EIO;
}

TEST(only_what_is_safe_to_repeat_is_retried) {
    add_pool(1);
    assert_failed_after(SUBMIT(pool, .error = EIO), 1);
    assert_failed_after(SUBMIT(pool, .work = fail_and_decide, .idempotent = true), 1);
    probe *never_sent = rests_after(SUBMIT(pool, .work = fail_and_decide), 1);
    clock_advance_ms(BACKOFF_MS);
    assert_failed_after(never_sent, 2);
}

TEST(a_retry_that_would_come_after_the_deadline_is_not_waited_for) {
    add_pool(1);
    assert_failed_after(
        SUBMIT(pool, .error = EIO, .idempotent = true, .timeout_ms = BACKOFF_MS / 2), 1);
}

TEST(a_task_that_timed_out_is_never_run_beside_itself) {
    add_pool(1);
    probe *call = started(SUBMIT(pool, .held = true, .error = EIO, .idempotent = true));
    clock_advance_ms(10000);
    release(call);
    ASSERT_STATUS(status_of(call), BH_TIMED_OUT);
    ck_assert_uint_eq(call->result.attempts, 1);
}

TEST(a_resting_call_holds_no_slot_and_one_that_finds_none_ends_as_it_last_failed) {
    add_pool(BH_NO_QUEUE);
    probe *call = resting_call();
    occupy(pool);
    clock_advance_ms(BACKOFF_MS);
    assert_failed_after(call, 1);
    ck_assert_uint_eq(stats_of(pool).calls[BH_REJECTED], 0);
}

TEST(a_retry_that_waits_past_the_deadline_ends_as_it_last_failed) {
    add_pool(1);
    probe *call = resting_call();
    occupy(pool);
    clock_advance_ms(BACKOFF_MS);
    WAIT_UNTIL(stats_of(pool).queued == 1);
    clock_advance_ms(10000);
    assert_failed_after(call, 1);
    ck_assert_uint_eq(stats_of(pool).calls[BH_EXPIRED], 0);
}

TEST_ROUNDS(a_resting_call_can_be_cancelled, 2) {
    add_pool(1);
    probe *call = resting_call();
    if (round) {
        rig_free_loop();
    } else {
        bh_cancel(rig.loop, call->ticket);
        status_of(call);
    }
    ASSERT_STATUS(call->result.status, BH_CANCELLED);
    ck_assert(call->result.started);
    ck_assert_uint_eq(stats_of(pool).in_flight, 0);
}

TEST(closing_ends_a_rest_at_once) {
    add_pool(1);
    probe *call = resting_call();
    ck_assert_uint_eq(rig_close_runtime(60000), 0);
    assert_failed_after(call, 1);
}

TEST(with_no_thread_for_retries_a_failure_stands) {
    add_pool(1);
    threads_allow(0);
    assert_failed_after(SUBMIT(pool, .error = EIO, .idempotent = true), 1);
}

static latch hook_may_return;
static atomic_bool in_hook;

static void block(void *unused UNUSED) {
    in_hook = true;
    latch_wait(&hook_may_return);
}

static atomic_bool armed;

static int arm_blocking_hook(bh_job *job, probe *self UNUSED) {
    armed = bh_job_arm(job, block, NULL);
    return 0;
}

TEST(a_hook_that_blocks_holds_up_no_retry) {
    pool =
        POOL(.threads = 2, .timeout_ms = 10000, .retry = {.attempts = 2, .backoff_ms = BACKOFF_MS});
    probe *hooked = SUBMIT(pool, .work = arm_blocking_hook, .held = true);
    WAIT_UNTIL(armed);
    bh_cancel(rig.loop, hooked->ticket);
    WAIT_UNTIL(in_hook);
    probe *call = SUBMIT(pool, .error = EIO, .idempotent = true);
    WAIT_UNTIL(call->returns == 1 && stats_of(pool).busy == 1);
    clock_advance_ms(BACKOFF_MS);
    assert_failed_after(call, 2);
    latch_open(&hook_may_return);
}

TEST(the_budget_stops_retries_in_an_outage) {
    add_pool(200);
    for (int i = 0; i < 100; i++)
        SUBMIT(pool, .error = EIO, .idempotent = true);
    WAIT_UNTIL(stats_of(pool).calls[BH_FAILED] == 100 - 23 && stats_of(pool).attempts == 100);
    clock_advance_ms(BACKOFF_MS);
    WAIT_UNTIL(stats_of(pool).calls[BH_FAILED] == 100);
    ck_assert_uint_eq(stats_of(pool).attempts, 123);
    ck_assert_uint_eq(stats_of(pool).over_budget, 100);
}

TEST(a_breaker_that_has_opened_stops_retries) {
    pool = POOL(.threads = 1, .retry.backoff_ms = BACKOFF_MS, .breaker.min_calls = 2);
    probe *first = resting_call();
    assert_failed_after(SUBMIT(pool, .error = EIO, .idempotent = true), 1);
    clock_advance_ms(BACKOFF_MS);
    assert_failed_after(first, 1);
    ck_assert_uint_eq(stats_of(pool).calls[BH_CIRCUIT_OPEN], 0);
}

enum {
    CALLS = 1000,
};

typedef struct {
    atomic_int attempts, running, strays;
    bool fell_back;
} request;

static const char request_key;

static void check_context(request *own) {
    own->strays += bh_context_get(bh_context_current(), &request_key) != own;
}

static int always_fail(bh_job *job UNUSED, void *data) {
    request *own = data;
    own->strays += own->running++;
    check_context(own);
    own->attempts++;
    own->running--;
    return EIO;
}

static bh_future *fall_back(bh_loop *loop, bh_outcome *failure, void *user) {
    check_context(user);
    ((request *)user)->fell_back = failure->error == EIO;
    return bh_future_value(loop, (bh_value){0});
}

TEST(each_attempt_and_fallback_sees_its_own_context_and_no_other) {
    static request requests[CALLS];
    pool = POOL(.threads = 4, .queue = CALLS, .timeout_ms = 600000,
                .retry = {.attempts = 2, .budget_ratio = 100, .backoff_ms = 1});
    clock_release();
    for (request *own = requests; own < requests + CALLS; own++) {
        bh_context_swap(bh_context_with(NULL, &request_key, bh_value_of(own, NULL)));
        bh_task task = {.work = always_fail, .data = own, .idempotent = true};
        bh_future_detach(
            bh_future_recover(bh_future_submit(pool, rig.loop, &task), fall_back, own, NULL));
        bh_context_release(bh_context_swap(NULL));
    }
    bh_loop_run(rig.loop);
    int as_planned = 0;
    for (request *own = requests; own < requests + CALLS; own++)
        as_planned += own->attempts == 2 && own->fell_back && !own->strays;
    ck_assert_int_eq(as_planned, CALLS);
}
