#include "support/test.h"

static bh_pool *pool;

TEST(a_cancelled_call_leaves_the_queue_at_once_and_is_reported_later) {
    pool = POOL(.threads = 1, .queue = 1);
    occupy(pool);
    probe *call = submit_quick(pool);
    bh_cancel(rig.loop, call->ticket);
    ck_assert_int_eq(call->dones, 0);
    ck_assert_int_eq(count_free_slots(pool), 1);
    ASSERT_STATUS(status_of(call), BH_CANCELLED);
    ck_assert(!call->result.started);
}

TEST(a_call_cancelled_while_it_runs_keeps_its_slot_and_its_data) {
    pool = POOL(.threads = 1, .queue = BH_NO_QUEUE);
    probe *call = occupy(pool);
    bh_cancel(rig.loop, call->ticket);
    bh_cancel(rig.loop, call->ticket);
    ASSERT_STATUS(status_of(call), BH_CANCELLED);
    ck_assert(call->result.started);
    ck_assert_int_eq(call->frees, 0);
    ck_assert_int_eq(count_free_slots(pool), 0);
    release(call);
    WAIT_UNTIL(call->frees);
    ck_assert_int_eq(count_free_slots(pool), 1);
}

TEST(cancelling_a_finished_call_changes_nothing) {
    pool = POOL(.threads = 1);
    probe *call = submit_quick(pool);
    WAIT_UNTIL(stats_of(pool).in_flight == 0);
    bh_cancel(rig.loop, call->ticket);
    ASSERT_STATUS(status_of(call), BH_OK);
}

TEST(an_old_ticket_does_not_cancel_the_call_that_reuses_its_memory) {
    pool = POOL(.threads = 1);
    probe *old = submit_quick(pool);
    status_of(old);
    probe *new = occupy(pool);
    ck_assert_ptr_eq(new->ticket.call, old->ticket.call);
    bh_cancel(rig.loop, old->ticket);
    bh_cancel(rig.loop, (bh_ticket){0});
    release(new);
    ASSERT_STATUS(status_of(new), BH_OK);
}

TEST(cancelling_after_the_deadline_reports_the_deadline) {
    pool = POOL(.threads = 1, .timeout_ms = 100);
    probe *running = occupy(pool), *queued = submit_quick(pool);
    clock_advance_ms(100);
    bh_cancel(rig.loop, running->ticket);
    bh_cancel(rig.loop, queued->ticket);
    ASSERT_STATUS(status_of(running), BH_TIMED_OUT);
    ASSERT_STATUS(status_of(queued), BH_EXPIRED);
}

static probe *resubmitted;

static void cancel_self_and_resubmit(probe *call) {
    bh_cancel(rig.loop, call->ticket);
    resubmitted = submit_quick(pool);
}

TEST(freeing_a_loop_cancels_what_is_pending_and_delivers_what_has_finished) {
    pool = POOL(.threads = 1);
    probe *finished = submit_quick(pool), *running = occupy(pool);
    probe *queued = SUBMIT(pool, .done = cancel_self_and_resubmit);
    rig_free_loop();
    ck_assert_int_eq(finished->dones + running->dones + queued->dones, 3);
    ASSERT_STATUS(finished->result.status, BH_OK);
    ASSERT_STATUS(running->result.status, BH_CANCELLED);
    ASSERT_STATUS(queued->result.status, BH_CANCELLED);
    ASSERT_STATUS(resubmitted->admission, BH_CANCELLED);
}

static int sleep_100_ms(bh_job *job, probe *self UNUSED) {
    return bh_job_sleep(job, 100) ? 0 : EINTR;
}

static probe *sleeping_call(uint32_t timeout_ms) {
    probe *call = SUBMIT(POOL(.threads = 1), .work = sleep_100_ms, .timeout_ms = timeout_ms);
    WAIT_UNTIL(clock_has_sleeper("db-1"));
    return call;
}

TEST(a_task_sleeps_for_as_long_as_it_asks) {
    probe *call = sleeping_call(0);
    clock_advance_ms(99);
    ck_assert(clock_has_sleeper("db-1"));
    clock_advance_ms(1);
    ASSERT_STATUS(status_of(call), BH_OK);
}

TEST(a_cancellation_ends_a_sleep) {
    probe *call = sleeping_call(0);
    bh_cancel(rig.loop, call->ticket);
    WAIT_UNTIL(call->returns);
    ASSERT_STATUS(status_of(call), BH_CANCELLED);
}

TEST(the_deadline_ends_a_sleep_while_the_loop_is_stalled) {
    probe *call = sleeping_call(30);
    clock_advance_ms(30);
    WAIT_UNTIL(call->returns);
    ASSERT_STATUS(status_of(call), BH_TIMED_OUT);
}
