#include "support/test.h"

static bh_pool *pool;

static bool ends_at_ms(probe *call, uint32_t duration_ms) {
    clock_advance_ms(duration_ms - 1);
    bh_loop_dispatch(rig.loop);
    bool early = call->dones;
    clock_advance_ms(1);
    bh_loop_dispatch(rig.loop);
    return !early && call->dones;
}

static const struct {
    uint32_t task_ms, request_ms, expected_ms;
} timeouts[] = {{0, 0, 200}, {50, 0, 50}, {900, 0, 200}, {50, 20, 20}, {50, 90, 50}, {0, 900, 200}};

TEST_EACH(the_deadline_is_the_earliest_of_the_pools_the_tasks_and_the_requests, timeouts) {
    pool = POOL(.threads = 1, .timeout_ms = 200);
    uint64_t request_ns = timeouts[round].request_ms * BH_MS;
    bh_context_swap(bh_context_new(
        &(bh_context_options){.deadline_ns = request_ns ? bh_now_ns() + request_ns : 0}));
    probe *call = started(SUBMIT(pool, .held = true, .timeout_ms = timeouts[round].task_ms));
    bh_context_release(bh_context_swap(NULL));
    ck_assert(ends_at_ms(call, timeouts[round].expected_ms));
    ASSERT_STATUS(call->result.status, BH_TIMED_OUT);
    ck_assert(call->result.started);
}

TEST(time_in_the_queue_counts_towards_the_deadline) {
    pool = POOL(.threads = 1, .timeout_ms = 200);
    probe *first = occupy(pool), *second = SUBMIT(pool, .held = true);
    clock_advance_ms(80);
    release(first);
    ck_assert(ends_at_ms(started(second), 120));
    ASSERT_STATUS(second->result.status, BH_TIMED_OUT);
    ASSERT_ABOUT_MS(second->result.queued_ns, 80);
    ASSERT_ABOUT_MS(second->result.ran_ns, 120);
}

static int sleep_for_an_hour(bh_job *job, probe *self UNUSED) {
    return !bh_job_sleep(job, 3600000);
}

TEST(tasks_that_obey_their_deadline_give_their_workers_back) {
    pool = POOL(.threads = 4, .queue = BH_NO_QUEUE, .timeout_ms = 200);
    probe *calls[4];
    for (int i = 0; i < 4; i++)
        calls[i] = started(SUBMIT(pool, .work = sleep_for_an_hour));
    clock_advance_ms(200);
    for (int i = 0; i < 4; i++)
        ASSERT_STATUS(status_of(calls[i]), BH_TIMED_OUT);
    WAIT_UNTIL(stats_of(pool).busy == 0);
    for (int i = 0; i < 4; i++)
        calls[i] = submit_quick(pool);
    for (int i = 0; i < 4; i++)
        ASSERT_STATUS(status_of(calls[i]), BH_OK);
}

TEST(tasks_that_ignore_their_deadline_keep_their_slots_and_show_as_overdue) {
    pool = POOL(.threads = 4, .queue = BH_NO_QUEUE, .timeout_ms = 200);
    probe *calls[4];
    for (int i = 0; i < 4; i++)
        calls[i] = occupy(pool);
    ck_assert(ends_at_ms(calls[3], 200));
    clock_advance_ms(300);
    for (int i = 0; i < 4; i++) {
        ASSERT_STATUS(status_of(calls[i]), BH_TIMED_OUT);
        ck_assert_int_eq(calls[i]->frees, 0);
    }
    ck_assert(!bh_loop_pending(rig.loop));
    ck_assert_int_eq(count_free_slots(pool), 0);
    bh_pool_stats stats = stats_of(pool);
    ck_assert_uint_eq(stats.overdue, 4);
    ck_assert_uint_eq(stats.workers, 4);
    ck_assert_uint_eq(stats.in_flight, 0);
    ASSERT_ABOUT_MS(stats.overdue_age_ns, 500);
    release(calls[0]);
    WAIT_UNTIL(calls[0]->frees);
    ck_assert_int_eq(count_free_slots(pool), 1);
    ck_assert_uint_eq(stats_of(pool).peak_busy, 4);
}

TEST(queued_calls_expire_on_time_free_their_places_and_never_run) {
    pool = POOL(.threads = 1, .queue = 10, .timeout_ms = 100);
    occupy(pool);
    probe *waiting[10];
    for (int i = 0; i < 10; i++)
        waiting[i] = submit_quick(pool);
    ck_assert(ends_at_ms(waiting[9], 100));
    for (int i = 0; i < 10; i++) {
        ASSERT_STATUS(status_of(waiting[i]), BH_EXPIRED);
        ck_assert(!waiting[i]->result.started);
        ck_assert_uint_eq(waiting[i]->result.ran_ns, 0);
    }
    ck_assert_int_eq(count_free_slots(pool), 10);
}

TEST(expired_calls_never_start_while_their_loop_is_stalled) {
    pool = POOL(.threads = 1, .timeout_ms = 500);
    probe *holder = occupy(pool);
    probe *ahead = SUBMIT(pool, .timeout_ms = 100), *alive = submit_quick(pool);
    probe *behind = SUBMIT(pool, .timeout_ms = 100), *last = submit_quick(pool);
    clock_advance_ms(100);
    release(holder);
    started(last);
    ASSERT_STATUS(status_of(ahead), BH_EXPIRED);
    ASSERT_STATUS(status_of(alive), BH_OK);
    ASSERT_STATUS(status_of(behind), BH_EXPIRED);
}

TEST(expired_calls_make_room_while_their_loop_is_stalled_wherever_they_stand) {
    static const uint32_t timeouts_ms[] = {700, 100, 500, 200, 600, 300, 400};
    pool = POOL(.threads = 1, .queue = 7);
    occupy(pool);
    for (int i = 0; i < 7; i++)
        SUBMIT(pool, .timeout_ms = timeouts_ms[i]);
    for (int expired = 0; expired <= 7; expired++) {
        ck_assert_int_eq(count_free_slots(pool), expired);
        clock_advance_ms(100);
    }
}

TEST(work_that_finished_in_time_succeeds_however_late_it_is_delivered) {
    pool = POOL(.threads = 1, .timeout_ms = 100);
    probe *call = SUBMIT(pool, .takes_ms = 99);
    WAIT_UNTIL(stats_of(pool).in_flight == 0);
    clock_advance_ms(60000);
    ASSERT_STATUS(status_of(call), BH_OK);
}

TEST_ROUNDS(work_that_finished_late_has_timed_out_though_nobody_was_watching, 2) {
    pool = POOL(.threads = 1, .timeout_ms = 100);
    probe *call = started(SUBMIT(pool, .held = true, .error = round));
    clock_advance_ms(100);
    probe *next = submit_quick(pool);
    release(call);
    started(next);
    ASSERT_STATUS(status_of(call), BH_TIMED_OUT);
    ck_assert_int_eq(call->result.error, 0);
}

static latch let_go;
static atomic_int writing, buffers_freed;
static int deliveries;

static int write_late(bh_job *job UNUSED, void *buffer) {
    writing = true;
    latch_wait(&let_go);
    memset(buffer, 1, 64);
    return 0;
}

static void free_buffer(void *buffer) {
    free(buffer);
    buffers_freed++;
}

static void count_delivery(const bh_result *result UNUSED, void *unused UNUSED) {
    deliveries++;
}

TEST(a_task_may_use_its_data_after_its_timeout_and_after_its_loop_is_freed) {
    pool = POOL(.threads = 1, .timeout_ms = 100);
    bh_submit(pool, rig.loop,
              &(bh_task){.work = write_late,
                         .data = malloc(64),
                         .free_data = free_buffer,
                         .done = count_delivery});
    WAIT_UNTIL(writing);
    clock_advance_ms(100);
    bh_loop_run(rig.loop);
    rig_free_loop();
    ck_assert_int_eq(buffers_freed, 0);
    latch_open(&let_go);
    rig_close();
    ck_assert_int_eq(deliveries, 1);
    ck_assert_int_eq(buffers_freed, 1);
}

static uint32_t left_ms[3];
static bool cancelled[3];

static int watch_the_time(bh_job *job, probe *self UNUSED) {
    static const uint32_t steps_ms[] = {0, 99, 500};
    for (int i = 0; i < 3; i++) {
        clock_advance_ms(steps_ms[i]);
        left_ms[i] = bh_job_time_left_ms(job);
        cancelled[i] = bh_job_cancelled(job);
    }
    return 0;
}

TEST(a_task_reads_its_time_left_rounded_up_and_never_as_zero) {
    pool = POOL(.threads = 1);
    bh_context_swap(bh_context_new(&(bh_context_options){.deadline_ns = bh_now_ns() + 100900000}));
    probe *call = SUBMIT(pool, .work = watch_the_time);
    bh_context_release(bh_context_swap(NULL));
    WAIT_UNTIL(call->returns);
    ck_assert_uint_eq(left_ms[0], 101);
    ck_assert_uint_eq(left_ms[1], 2);
    ck_assert_uint_eq(left_ms[2], 1);
    ck_assert(!cancelled[0] && !cancelled[1] && cancelled[2]);
}

TEST(the_newest_call_starts_once_the_oldest_cannot_finish) {
    pool = POOL(.threads = 1, .timeout_ms = 300);
    probe *holder = started(SUBMIT(pool, .held = true, .takes_ms = 100));
    probe *oldest = SUBMIT(pool, .timeout_ms = 150), *middle = submit_quick(pool);
    probe *newest = SUBMIT(pool, .takes_ms = 100);
    release(holder);
    ASSERT_STATUS(status_of(newest), BH_OK);
    ASSERT_STATUS(status_of(oldest), BH_EXPIRED);
    ASSERT_STATUS(status_of(middle), BH_OK);
    ck_assert_int_eq(newest->place, 2);
}

static probe *find_by_place(probe **calls, int place) {
    while (*calls && (*calls)->place != place)
        calls++;
    return *calls;
}

// Twice what one worker can do arrives for six timeouts. Oldest-first would finish almost nothing
// after the first.
TEST(an_overloaded_pool_with_a_long_queue_keeps_finishing_calls_in_time) {
    pool = POOL(.threads = 1, .queue = 1000, .timeout_ms = 205);
    probe *calls[2 + 2 * 120] = {occupy(pool)};
    probe **end = calls + 1, *running = calls[0];
    for (int step = 0; step < 120; step++) {
        *end++ = SUBMIT(pool, .held = true);
        *end++ = SUBMIT(pool, .held = true);
        clock_advance_ms(10);
        release(running);
        WAIT_UNTIL((running = find_by_place(calls, step + 2)));
    }
    bh_pool_stats stats = stats_of(pool);
    ck_assert_uint_ge(stats.calls[BH_OK], 115);
    ck_assert_uint_gt(stats.calls[BH_EXPIRED], 50);
}

static latch callback_may_return;
static atomic_bool in_callback;

static void stall(probe *call UNUSED) {
    in_callback = true;
    latch_wait(&callback_may_return);
}

static void *run_a_slow_loop(void *unused UNUSED) {
    pthread_setname_np(pthread_self(), "slow");
    bh_loop *loop = bh_loop_new();
    status_of(SUBMIT(pool, .loop = loop, .done = stall));
    bh_loop_free(loop);
    return NULL;
}

TEST(a_slow_callback_delays_no_other_loop_and_shows_in_the_stats) {
    pool = POOL(.threads = 1, .timeout_ms = 200);
    pthread_t slow = thread_start(run_a_slow_loop, NULL, 0);
    WAIT_UNTIL(in_callback);
    ck_assert(ends_at_ms(occupy(pool), 200));
    json_auto_t *stats = parse_json(bh_runtime_stats_json(rig.runtime));
    latch_open(&callback_may_return);
    pthread_join(slow, NULL);
    ck_assert_double_lt(number_at(stats, "loops/0/lag_ms"), 1);
    ck_assert_str_eq(text_at(stats, "loops/1/thread"), "slow");
    ck_assert_double_eq_tol(number_at(stats, "loops/1/lag_ms"), 200, 1);
    ck_assert_double_eq_tol(number_at(stats, "loops/1/blocked_ms"), 200, 1);
}
