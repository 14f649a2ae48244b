// Who gets in, and what a caller is told.
#include "support/test.h"

static bh_pool *pool;

TEST(a_task_runs_on_a_worker_and_is_reported_on_a_later_turn) {
    probe *call = SUBMIT(POOL(.threads = 1), .takes_ms = 40);
    WAIT_UNTIL(call->returns);
    ck_assert_int_eq(call->dones + call->frees, 0);
    bh_loop_run(rig.loop);
    ck_assert_int_eq(call->dones, 1);
    ASSERT_STATUS(call->result.status, BH_OK);
    ck_assert(call->result.started);
    ck_assert_int_eq(call->result.error, 0);
    ASSERT_ABOUT_MS(call->result.ran_ns, 40);
    ck_assert(!pthread_equal(call->worker, pthread_self()));
}

TEST(a_nonzero_return_is_a_failure_with_that_error) {
    probe *call = SUBMIT(POOL(.threads = 1), .error = -7);
    ASSERT_STATUS(status_of(call), BH_FAILED);
    ck_assert_int_eq(call->result.error, -7);
}

static int set_flag(bh_job *job UNUSED, void *flag) {
    *(bool *)flag = true;
    return 0;
}

TEST(a_task_needs_only_its_work) {
    bool ran = false;
    pool = POOL(.threads = 1);
    ASSERT_STATUS(bh_submit(pool, rig.loop, &(bh_task){.work = set_flag, .data = &ran}), BH_OK);
    bh_loop_run(rig.loop);
    ck_assert(ran);
}

TEST(a_refusal_frees_the_data_at_once_and_leaves_nothing_pending) {
    pool = POOL(.threads = 1, .queue = BH_NO_QUEUE);
    probe *holder = occupy(pool);
    probe *refused = submit_quick(pool);
    ASSERT_STATUS(refused->admission, BH_REJECTED);
    ck_assert_int_eq(refused->frees, 1);
    bh_cancel(rig.loop, refused->ticket);
    release(holder);
    ASSERT_STATUS(status_of(holder), BH_OK);
    ck_assert(!bh_loop_pending(rig.loop));
}

static const struct {
    bh_pool_options options;
    int capacity;
} sizes[] = {
    {{.threads = 1, .queue = BH_NO_QUEUE}, 1},
    {{.threads = 4, .queue = BH_NO_QUEUE}, 4},
    {{.threads = 1, .queue = 1}, 2},
    {{.min_threads = 1, .max_threads = 5, .queue = 100}, 105},
    {{0}, 32 + 64},
};

// The second filling takes the path without the lock, which the first has opened.
TEST_EACH(a_pool_holds_exactly_its_threads_and_its_queue, sizes) {
    pool = rig_add_pool(sizes[round].options);
    for (int filling = 0; filling < 2; filling++) {
        ck_assert_int_eq(count_free_slots(pool), sizes[round].capacity);
        WAIT_UNTIL(stats_of(pool).busy == 0);
    }
}

static int chained, chain_refusals;

static void submit_the_next(probe *call UNUSED) {
    if (++chained < 2000)
        chain_refusals += SUBMIT(pool, .done = submit_the_next)->admission != BH_OK;
}

TEST(a_slot_is_free_before_its_callback_runs) {
    pool = POOL(.threads = 1, .queue = BH_NO_QUEUE, .timeout_ms = 3600000);
    clock_release();
    SUBMIT(pool, .done = submit_the_next);
    bh_loop_run(rig.loop);
    ck_assert_int_eq(chain_refusals, 0);
    ck_assert_int_eq(chained, 2000);
}

static latch go, finish;
static atomic_int accepted, submitters_ready;

static void *submit_ten(void *unused UNUSED) {
    bh_loop *loop = bh_loop_new();
    latch_wait(&go);
    for (int i = 0; i < 10; i++)
        accepted += SUBMIT(pool, .held = true, .loop = loop)->admission == BH_OK;
    submitters_ready++;
    latch_wait(&finish);
    bh_loop_free(loop);
    return NULL;
}

TEST_ROUNDS(racing_submitters_get_exactly_the_capacity_between_them, 2) {
    pool = POOL(.threads = 2, .queue = 20);
    if (round == 1) {
        count_free_slots(pool);
        WAIT_UNTIL(stats_of(pool).busy == 0);
    }
    pthread_t submitters[8];
    for (int i = 0; i < 8; i++)
        submitters[i] = thread_start(submit_ten, NULL, 0);
    latch_open(&go);
    WAIT_UNTIL(submitters_ready == 8);
    latch_open(&finish);
    for (int i = 0; i < 8; i++)
        pthread_join(submitters[i], NULL);
    ck_assert_int_eq(accepted, 22);
}

TEST(calls_start_oldest_first_and_report_their_wait) {
    pool = POOL(.threads = 1);
    probe *holder = occupy(pool), *waiting[10];
    for (int i = 0; i < 10; i++)
        waiting[i] = SUBMIT(pool, .timeout_ms = 900 - 10 * (uint32_t)i);
    clock_advance_ms(70);
    release(holder);
    bh_loop_run(rig.loop);
    for (int i = 0; i < 10; i++) {
        ck_assert_int_eq(waiting[i]->place, i + 2);
        ASSERT_ABOUT_MS(waiting[i]->result.queued_ns, 70);
    }
}

TEST(a_stuck_pool_takes_nothing_from_another) {
    pool = POOL(.threads = 2, .queue = 2);
    bh_pool *other = POOL(.name = "other", .threads = 1, .queue = 3);
    for (int i = 0; i < 4; i++)
        SUBMIT(pool, .held = true);
    ASSERT_STATUS(status_of(submit_quick(pool)), BH_REJECTED);
    ASSERT_STATUS(status_of(submit_quick(other)), BH_OK);
    ck_assert_int_eq(count_free_slots(other), 4);
}

static int do_nothing(bh_job *job UNUSED, void *data UNUSED) {
    return 0;
}

static void count_delivery(const bh_result *result UNUSED, void *counter) {
    ++*(int *)counter;
}

TEST(a_loop_that_collects_no_completions_is_refused_until_it_does) {
    pool = POOL(.threads = 1);
    occupy(pool);
    int taken = 0, delivered = 0;
    bh_ticket ticket;
    bh_task task = {
        .work = do_nothing, .done = count_delivery, .user = &delivered, .ticket = &ticket};
    bh_status status = BH_OK;
    for (; taken < 100000 && (status = bh_submit(pool, rig.loop, &task)) == BH_OK; taken++)
        bh_cancel(rig.loop, ticket);
    ASSERT_STATUS(status, BH_REJECTED);
    ck_assert_int_ge(taken, 65536);
    bh_loop_dispatch(rig.loop);
    ck_assert_int_eq(delivered, taken);
    ASSERT_STATUS(submit_quick(pool)->admission, BH_OK);
}

TEST_ROUNDS(a_call_that_cannot_get_memory_is_rejected, 2) {
    pool = POOL(.threads = 1);
    allocation_fail_after(round);
    probe *call = submit_quick(pool);
    ck_assert(allocation_failed());
    ASSERT_STATUS(status_of(call), BH_REJECTED);
    ASSERT_STATUS(status_of(submit_quick(pool)), BH_OK);
}

TEST(a_caller_allocates_nothing_in_the_steady_state) {
    pool = POOL(.threads = 1);
    status_of(submit_quick(pool));
    int succeeded = 0;
    allocation_fail_after(0);
    for (int i = 0; i < 200; i++)
        succeeded += status_of(submit_quick(pool)) == BH_OK;
    ck_assert(!allocation_failed());
    ck_assert_int_eq(succeeded, 200);
}
