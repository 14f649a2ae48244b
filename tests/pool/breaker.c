// The breaker and the rate limit, in the gate.
#include "support/test.h"

static bh_pool *pool;

#define ASSERT_BREAKER(expected) \
    ck_assert_str_eq(bh_breaker_state_name(stats_of(pool).breaker), expected)

static void add_pool(uint32_t threads, uint32_t queue) {
    pool = POOL(.threads = threads, .queue = queue, .timeout_ms = 60000, .slow_ms = 100,
                .breaker = {.min_calls = 4, .open_ms = 500});
}

static void trip(void) {
    for (int i = 0; i < 4; i++)
        ASSERT_STATUS(status_of(SUBMIT(pool, .error = EIO)), BH_FAILED);
    ASSERT_BREAKER("open");
}

static void assert_heals(void) {
    ASSERT_STATUS(status_of(submit_quick(pool)), BH_OK);
    ASSERT_BREAKER("closed");
}

TEST(an_open_breaker_refuses_at_once_until_one_probe_succeeds) {
    add_pool(2, 4);
    trip();
    clock_advance_ms(499);
    ASSERT_STATUS(submit_quick(pool)->admission, BH_CIRCUIT_OPEN);
    ASSERT_STATE(stats_of(pool).state, BH_POOL_FAILING);
    clock_advance_ms(1);
    probe *trial = occupy(pool);
    ASSERT_BREAKER("probing");
    ASSERT_STATUS(submit_quick(pool)->admission, BH_CIRCUIT_OPEN);
    release(trial);
    ASSERT_STATUS(status_of(trial), BH_OK);
    ASSERT_BREAKER("closed");
    ck_assert_int_eq(count_free_slots(pool), 6);
    ck_assert_uint_eq(stats_of(pool).calls[BH_CIRCUIT_OPEN], 2);
}

TEST(a_failed_probe_opens_it_for_another_spell) {
    add_pool(1, 1);
    trip();
    clock_advance_ms(500);
    ASSERT_STATUS(status_of(SUBMIT(pool, .error = EIO)), BH_FAILED);
    clock_advance_ms(499);
    ASSERT_STATUS(submit_quick(pool)->admission, BH_CIRCUIT_OPEN);
    ck_assert_uint_eq(stats_of(pool).breaker_opened, 2);
    clock_advance_ms(1);
    assert_heals();
}

TEST(a_probe_that_is_cancelled_while_it_runs_makes_way_for_the_next) {
    add_pool(2, 1);
    trip();
    clock_advance_ms(500);
    bh_cancel(rig.loop, occupy(pool)->ticket);
    assert_heals();
}

static probe *trip_behind_a_held_call(uint32_t queue) {
    add_pool(2, queue);
    probe *early = occupy(pool);
    trip();
    clock_advance_ms(500);
    return early;
}

TEST_ROUNDS(a_probe_that_never_starts_makes_way_for_the_next, 3) {
    probe *early = trip_behind_a_held_call(round == 0 ? BH_NO_QUEUE : 1);
    bh_cancel(rig.loop, occupy(pool)->ticket);
    probe *trial = SUBMIT(pool, .timeout_ms = 10);
    if (round == 1)
        bh_cancel(rig.loop, trial->ticket);
    clock_advance_ms(10);
    static const bh_status ends[] = {BH_REJECTED, BH_CANCELLED, BH_EXPIRED};
    ASSERT_STATUS(status_of(trial), ends[round]);
    release(early);
    ASSERT_STATUS(status_of(early), BH_OK);
    ASSERT_BREAKER("open");
    assert_heals();
}

TEST(a_probe_that_hangs_is_judged_even_while_its_loop_is_stalled) {
    add_pool(2, 1);
    trip();
    clock_advance_ms(500);
    started(SUBMIT(pool, .held = true, .timeout_ms = 50));
    clock_advance_ms(50);
    assert_heals();
}

TEST(a_probe_that_hangs_for_long_opens_it_again) {
    add_pool(2, 1);
    trip();
    clock_advance_ms(500);
    started(SUBMIT(pool, .held = true, .timeout_ms = 200));
    clock_advance_ms(200);
    ASSERT_STATUS(submit_quick(pool)->admission, BH_CIRCUIT_OPEN);
    clock_advance_ms(500);
    assert_heals();
}

TEST(a_call_from_before_it_opened_does_not_close_it_during_the_probe) {
    probe *early = trip_behind_a_held_call(1);
    occupy(pool);
    release(early);
    ASSERT_STATUS(status_of(early), BH_OK);
    ASSERT_BREAKER("probing");
    ASSERT_STATUS(submit_quick(pool)->admission, BH_CIRCUIT_OPEN);
}

TEST(rejections_and_hurried_callers_do_not_open_it) {
    add_pool(8, 4);
    for (int i = 0; i < 8; i++)
        started(SUBMIT(pool, .held = true, .timeout_ms = 1));
    for (int i = 0; i < 50; i++)
        SUBMIT(pool, .timeout_ms = 1);
    clock_advance_ms(1);
    bh_pool_stats stats = stats_of(pool);
    ck_assert_uint_eq(stats.calls[BH_TIMED_OUT], 8);
    ck_assert_uint_eq(stats.calls[BH_EXPIRED], 4);
    ck_assert_uint_eq(stats.calls[BH_REJECTED], 46);
    ASSERT_BREAKER("closed");
}

TEST(slow_calls_that_time_out_open_it) {
    add_pool(4, 1);
    for (int i = 0; i < 4; i++)
        started(SUBMIT(pool, .held = true, .timeout_ms = 100));
    clock_advance_ms(100);
    ASSERT_BREAKER("open");
}

static int fail_by_the_callers_mistake(bh_job *job, probe *self UNUSED) {
    bh_job_blame_caller(job);
    return EINVAL;
}

TEST(failures_that_are_the_callers_own_do_not_open_it) {
    add_pool(1, 1);
    for (int i = 0; i < 10; i++)
        ASSERT_STATUS(status_of(SUBMIT(pool, .work = fail_by_the_callers_mistake)), BH_FAILED);
    ASSERT_BREAKER("closed");
}

static int count_admitted(int offered) {
    int admitted = 0;
    for (int i = 0; i < offered; i++)
        admitted += status_of(submit_quick(pool)) == BH_OK;
    return admitted;
}

TEST(a_rate_limit_allows_a_burst_and_then_its_rate) {
    pool = POOL(.threads = 1, .rate_limit = {.per_second = 10, .burst = 3});
    ck_assert_int_eq(count_admitted(5), 3);
    clock_advance_ms(250);
    ck_assert_int_eq(count_admitted(5), 2);
    clock_advance_ms(50);
    ck_assert_int_eq(count_admitted(5), 1);
    clock_advance_ms(60000);
    ck_assert_int_eq(count_admitted(5), 3);
    ck_assert_uint_eq(stats_of(pool).over_rate, 11);
    ck_assert_uint_eq(stats_of(pool).calls[BH_REJECTED], 11);
}

TEST(a_call_that_finds_the_pool_full_spends_none_of_the_rate) {
    pool = POOL(.threads = 1, .queue = BH_NO_QUEUE, .rate_limit = {.per_second = 1, .burst = 2});
    probe *holder = occupy(pool);
    ck_assert_int_eq(count_admitted(5), 0);
    release(holder);
    status_of(holder);
    ck_assert_int_eq(count_admitted(5), 1);
}
