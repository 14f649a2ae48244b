// Futures with one input.
#include "tokens.h"

static int steps_run;

static bh_future *failed(void) {
    return bh_future_failure(rig.loop, BH_FAILED, EIO);
}

static bh_future *double_it(bh_loop *loop, bh_value *value, void *unused UNUSED) {
    steps_run++;
    return bh_future_value(loop, token_value(2 * *(int *)value->pointer));
}

static bh_future *recover_from_failed(bh_loop *loop, bh_outcome *failure, void *unused UNUSED) {
    steps_run++;
    return failure->status == BH_FAILED ? bh_future_value(loop, token_value(failure->error)) : NULL;
}

static void count_success(void *value, void *unused UNUSED) {
    steps_run += *(int *)value;
}

static void count_failure(const bh_outcome *failure, void *unused UNUSED) {
    steps_run += failure->error;
}

TEST(a_ready_future_can_be_polled_without_running_the_loop) {
    rig_open_loop();
    bh_outcome outcome;
    ck_assert(bh_future_poll(ready(5), &outcome));
    ck_assert_int_eq(*(int *)outcome.value.pointer, 5);
    bh_value_clear(&outcome.value);
    ck_assert(bh_future_poll(failed(), &outcome));
    ASSERT_STATUS(outcome.status, BH_FAILED);
    ck_assert_int_eq(outcome.error, EIO);
    ck_assert(outcome.started);
    ck_assert_str_eq(outcome.pool, "");
    ck_assert(!outcome_of(bh_future_failure(rig.loop, BH_REJECTED, 0)).started);
}

TEST(steps_run_on_the_loop_and_not_when_they_are_added) {
    rig_open_loop();
    bh_future *future = bh_future_flat_map(ready(4), double_it, NULL, NULL);
    future = bh_future_map(future, add_token, token_new(1), token_free);
    bh_outcome outcome;
    ck_assert(!bh_future_poll(future, &outcome));
    ck_assert_int_eq(steps_run, 0);
    ck_assert_int_eq(number_of(future), 9);
    ck_assert_int_eq(tokens_alive, 0);
}

static bh_value move_out(bh_value *value, void *unused UNUSED) {
    return bh_value_take(value);
}

TEST(a_step_may_keep_its_input) {
    rig_open_loop();
    ck_assert_int_eq(number_of(bh_future_map(ready(3), move_out, NULL, NULL)), 3);
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(a_failure_skips_the_steps_for_success_and_still_frees_their_data) {
    rig_open_loop();
    bh_future *future = bh_future_map(failed(), add_token, token_new(1), token_free);
    future = bh_future_flat_map(future, double_it, token_new(0), token_free);
    future = bh_future_on_success(future, count_success, token_new(0), token_free);
    future = bh_future_on_failure(future, count_failure, token_new(0), token_free);
    ck_assert_int_eq(outcome_of(future).error, EIO);
    ck_assert_int_eq(steps_run, EIO);
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(a_success_skips_the_steps_for_failure) {
    rig_open_loop();
    bh_future *future = bh_future_recover(ready(7), recover_from_failed, token_new(0), token_free);
    future = bh_future_on_failure(future, count_failure, NULL, NULL);
    ck_assert_int_eq(number_of(bh_future_on_success(future, count_success, NULL, NULL)), 7);
    ck_assert_int_eq(steps_run, 7);
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(recovering_replaces_a_failure_or_lets_it_stand) {
    rig_open_loop();
    ck_assert_int_eq(number_of(bh_future_recover(failed(), recover_from_failed, NULL, NULL)), EIO);
    bh_future *closed = bh_future_failure(rig.loop, BH_CLOSED, 0);
    ASSERT_STATUS(outcome_of(bh_future_recover(closed, recover_from_failed, NULL, NULL)).status,
                  BH_CLOSED);
    ck_assert_int_eq(steps_run, 2);
}

static void invert(bh_outcome *outcome, void *unused UNUSED) {
    bh_value_clear(&outcome->value);
    *outcome = outcome->status == BH_OK ? (bh_outcome){.status = BH_EXPIRED}
                                        : (bh_outcome){.value = token_value(1)};
}

TEST(a_transform_changes_any_outcome) {
    rig_open_loop();
    ck_assert_int_eq(number_of(bh_future_transform(failed(), invert, NULL, NULL)), 1);
    ASSERT_STATUS(outcome_of(bh_future_transform(ready(1), invert, NULL, NULL)).status, BH_EXPIRED);
    ck_assert_int_eq(tokens_alive, 0);
}

static bh_future *delay(bh_loop *loop, bh_value *value UNUSED, void *unused UNUSED) {
    return bh_future_delay(loop, 100);
}

TEST(a_steps_data_lives_until_the_future_that_it_returned_has_ended) {
    rig_open_loop();
    bh_future *future = bh_future_flat_map(ready(1), delay, token_new(0), token_free);
    bh_future_detach(bh_future_on_failure(future, count_failure, NULL, NULL));
    bh_loop_dispatch(rig.loop);
    ck_assert_int_eq(tokens_alive, 1);
    clock_advance_ms(100);
    bh_loop_run(rig.loop);
    ck_assert_int_eq(tokens_alive, 0);
}

static void note_elapsed(uint64_t elapsed_ns, const bh_outcome *outcome, void *noted_ns) {
    *(uint64_t *)noted_ns = outcome->status == BH_OK ? elapsed_ns : BH_NEVER;
}

TEST(a_delay_ends_on_time_and_timing_measures_from_when_it_was_added) {
    bh_future *future = bh_future_delay(rig_open_loop(), 100);
    clock_advance_ms(30);
    uint64_t elapsed_ns = 0;
    future = bh_future_timing(future, note_elapsed, &elapsed_ns, NULL);
    clock_advance_ms(69);
    bh_loop_dispatch(rig.loop);
    ck_assert_uint_eq(elapsed_ns, 0);
    clock_advance_ms(1);
    ASSERT_STATUS(outcome_of(future).status, BH_OK);
    ASSERT_ABOUT_MS(elapsed_ns, 70);
}

TEST(a_timeout_drops_an_input_that_is_late) {
    bh_future *slow = bh_future_delay(rig_open_loop(), 500);
    bh_future *future =
        bh_future_timeout(bh_future_map(slow, add_token, token_new(0), token_free), 100);
    clock_advance_ms(99);
    bh_loop_dispatch(rig.loop);
    ck_assert_int_eq(tokens_alive, 1);
    clock_advance_ms(1);
    bh_outcome outcome = outcome_of(future);
    ASSERT_STATUS(outcome.status, BH_TIMED_OUT);
    ck_assert(outcome.started);
    ck_assert_int_eq(tokens_alive, 0);
    ck_assert(!bh_loop_pending(rig.loop));
}

TEST(a_timeout_that_is_not_needed_leaves_nothing_pending) {
    rig_open_loop();
    ck_assert_int_eq(number_of(bh_future_timeout(ready(2), 100)), 2);
    ck_assert(!bh_loop_pending(rig.loop));
}

TEST(an_input_that_was_due_first_beats_its_timeout_however_late_the_loop_is) {
    bh_future *future = bh_future_timeout(bh_future_delay(rig_open_loop(), 10), 100);
    clock_advance_ms(1000);
    ASSERT_STATUS(outcome_of(future).status, BH_OK);
}

TEST(a_timeout_that_was_due_first_beats_its_input_however_late_the_loop_is) {
    bh_future *future = bh_future_timeout(bh_future_delay(rig_open_loop(), 100), 10);
    clock_advance_ms(1000);
    ASSERT_STATUS(outcome_of(future).status, BH_TIMED_OUT);
}

static const char key;

static bh_value add_from_context(bh_value *value, void *unused UNUSED) {
    *(int *)value->pointer *= 10;
    return add_token(value, bh_context_get(bh_context_current(), &key));
}

TEST(each_step_runs_in_the_context_that_it_was_added_in) {
    rig_open_loop();
    bh_future *future = ready(0);
    for (int digit = 1; digit <= 3; digit++) {
        bh_context_swap(bh_context_with(NULL, &key, token_value(digit)));
        future = bh_future_map(future, add_from_context, NULL, NULL);
        bh_context_release(bh_context_swap(NULL));
    }
    ck_assert_int_eq(number_of(future), 123);
    ck_assert_int_eq(tokens_alive, 0);
}

static void stop_the_loop(void *value UNUSED, void *unused UNUSED) {
    bh_loop_stop(rig.loop);
}

TEST(a_stop_does_not_end_a_wait_and_is_kept_for_the_next_run) {
    rig_open_loop();
    bh_future *future = bh_future_on_success(ready(1), stop_the_loop, NULL, NULL);
    future = bh_future_flat_map(future, delay, NULL, NULL);
    bh_future *other = bh_future_delay(rig.loop, 3600000);
    clock_release();
    ASSERT_STATUS(outcome_of(future).status, BH_OK);
    bh_loop_run(rig.loop);
    ck_assert(bh_loop_pending(rig.loop));
    bh_future_drop(other);
}
