// States, peaks and percentiles.
#include "support/test.h"

static bh_pool *pool;

#define ASSERT_POOL_IS(expected) ASSERT_STATE(stats_of(pool).state, expected)

TEST(a_pool_has_the_worst_state_that_applies) {
    pool = POOL(.threads = 2, .queue = BH_NO_QUEUE, .timeout_ms = 3000);
    ASSERT_POOL_IS(BH_POOL_OK);
    probe *first = occupy(pool);
    ASSERT_POOL_IS(BH_POOL_OK);
    clock_advance_ms(500);
    occupy(pool);
    ASSERT_POOL_IS(BH_POOL_BUSY);
    clock_advance_ms(2500);
    ASSERT_POOL_IS(BH_POOL_FAILING);
    submit_quick(pool);
    ASSERT_POOL_IS(BH_POOL_SATURATED);
    clock_advance_ms(500);
    ASSERT_POOL_IS(BH_POOL_STUCK);
    release(first);
    WAIT_UNTIL(stats_of(pool).busy == 1);
    ASSERT_POOL_IS(BH_POOL_SATURATED);
    clock_advance_ms(1499);
    ASSERT_POOL_IS(BH_POOL_SATURATED);
    clock_advance_ms(1);
    ASSERT_POOL_IS(BH_POOL_FAILING);
    pass_seconds(10);
    ASSERT_POOL_IS(BH_POOL_OK);
}

TEST(a_call_that_expires_in_the_queue_is_saturation) {
    pool = POOL(.threads = 1);
    occupy(pool);
    SUBMIT(pool, .timeout_ms = 10);
    clock_advance_ms(10);
    ASSERT_POOL_IS(BH_POOL_SATURATED);
}

TEST(an_expiry_that_the_worker_finds_when_it_comes_free_is_saturation) {
    pool = POOL(.threads = 1);
    probe *holder = occupy(pool);
    SUBMIT(pool, .timeout_ms = 10);
    clock_advance_ms(10);
    release(holder);
    WAIT_UNTIL(holder->returns && !stats_of(pool).busy);
    ASSERT_POOL_IS(BH_POOL_SATURATED);
}

TEST(a_pool_is_failing_while_most_recent_calls_fail) {
    pool = POOL(.threads = 1);
    for (int i = 0; i < 5; i++)
        status_of(SUBMIT(pool, .error = i >= 2));
    ASSERT_POOL_IS(BH_POOL_FAILING);
    status_of(submit_quick(pool));
    ASSERT_POOL_IS(BH_POOL_OK);
}

TEST(callers_in_a_hurry_do_not_make_a_dependency_look_failing) {
    pool = POOL(.threads = 1);
    for (int i = 0; i < 20; i++) {
        probe *call = SUBMIT(pool, .timeout_ms = 1, .takes_ms = 2);
        ASSERT_STATUS(status_of(call), BH_TIMED_OUT);
        WAIT_UNTIL(call->frees);
    }
    ASSERT_POOL_IS(BH_POOL_OK);
}

TEST(rejections_do_not_make_a_dependency_look_failing) {
    pool = POOL(.threads = 1, .queue = BH_NO_QUEUE, .timeout_ms = 60000);
    occupy(pool);
    for (int i = 0; i < 20; i++)
        submit_quick(pool);
    pass_seconds(2);
    ASSERT_POOL_IS(BH_POOL_BUSY);
}

TEST_ROUNDS(a_cancelled_call_counts_against_a_dependency_only_if_it_ran_slow, 2) {
    pool = POOL(.threads = 2, .timeout_ms = 400);
    probe *call = occupy(pool);
    clock_advance_ms(round ? 200 : 199);
    bh_cancel(rig.loop, call->ticket);
    ASSERT_POOL_IS(round ? BH_POOL_FAILING : BH_POOL_OK);
}

static void burst(int count) {
    probe *calls[50];
    for (int i = 0; i < count; i++)
        calls[i] = i < 5 ? occupy(pool) : SUBMIT(pool, .held = true);
    clock_advance_ms(20);
    for (int i = 0; i < count; i++)
        release(calls[i]);
    bh_loop_run(rig.loop);
}

TEST(a_burst_between_two_ticks_shows_its_true_peaks_for_ten_seconds) {
    pool = POOL(.threads = 5, .queue = 10);
    burst(50);
    for (int second = 0; second <= 10; second++) {
        bh_pool_stats stats = stats_of(pool);
        ck_assert_uint_eq(stats.busy + stats.queued, 0);
        ck_assert_uint_eq(stats.peak_busy, 5);
        ck_assert_uint_eq(stats.peak_queued, 10);
        ck_assert_uint_eq(stats.calls[BH_REJECTED], 35);
        ASSERT_ABOUT_MS(stats.run.max_ns, 20);
        pass_seconds(1);
    }
    bh_pool_stats later = stats_of(pool);
    ck_assert_uint_eq(later.peak_busy + later.peak_queued, 0);
    ck_assert_uint_eq(later.run.p99_ns + later.queue_wait.max_ns + later.delivery.max_ns, 0);
    ck_assert_uint_eq(later.submitted, 50);
    burst(8);
    ck_assert_uint_eq(stats_of(pool).peak_queued, 3);
}

TEST(a_level_that_lasts_stays_the_peak) {
    pool = POOL(.threads = 1, .timeout_ms = 60000);
    probe *running = occupy(pool);
    submit_quick(pool);
    pass_seconds(15);
    release(running);
    bh_loop_run(rig.loop);
    pass_seconds(5);
    ck_assert_uint_eq(stats_of(pool).peak_busy, 1);
    ck_assert_uint_eq(stats_of(pool).peak_queued, 1);
}

TEST(percentiles_cover_calls_from_several_seconds) {
    pool = POOL(.threads = 1);
    for (uint32_t ms = 100; ms >= 1; ms--)
        status_of(SUBMIT(pool, .takes_ms = ms));
    bh_latency run = stats_of(pool).run;
    ASSERT_ABOUT_MS(run.p50_ns, 50);
    ASSERT_ABOUT_MS(run.p99_ns, 99);
    ASSERT_ABOUT_MS(run.max_ns, 100);
}

TEST(waiting_running_and_delivery_are_measured_apart) {
    pool = POOL(.threads = 1);
    probe *first = occupy(pool);
    SUBMIT(pool, .takes_ms = 200);
    clock_advance_ms(50);
    release(first);
    WAIT_UNTIL(stats_of(pool).in_flight == 0);
    clock_advance_ms(300);
    bh_loop_run(rig.loop);
    bh_pool_stats stats = stats_of(pool);
    ASSERT_ABOUT_MS(stats.queue_wait.p50_ns, 0);
    ASSERT_ABOUT_MS(stats.queue_wait.max_ns, 50);
    ASSERT_ABOUT_MS(stats.run.p50_ns, 50);
    ASSERT_ABOUT_MS(stats.run.max_ns, 200);
    ASSERT_ABOUT_MS(stats.delivery.p50_ns, 300);
    ASSERT_ABOUT_MS(stats.delivery.max_ns, 500);
}

TEST(a_task_that_overran_shows_its_whole_run_time) {
    pool = POOL(.threads = 1, .timeout_ms = 100);
    probe *call = occupy(pool);
    clock_advance_ms(100);
    status_of(call);
    clock_advance_ms(600);
    release(call);
    WAIT_UNTIL(call->frees);
    bh_pool_stats stats = stats_of(pool);
    ASSERT_ABOUT_MS(stats.run.max_ns, 700);
    ck_assert_uint_eq(stats.overdue + stats.overdue_age_ns, 0);
}
