#include "tokens.h"

static bh_future *inputs[3];
static bh_promise *promises[3];
static int cancelled;

static void count_cancel(void *promise) {
    cancelled++;
    bh_promise_resolve(promise, token_value(0));
}

static void make_inputs(void) {
    rig_open_loop();
    for (int i = 0; i < 3; i++) {
        inputs[i] = bh_future_promise(rig.loop, &promises[i]);
        bh_promise_on_cancel(promises[i], count_cancel, promises[i]);
    }
}

static void succeed(int index) {
    bh_promise_resolve(promises[index], token_value(index));
    bh_loop_dispatch(rig.loop);
}

static void fail_input(int index) {
    bh_promise_fail(promises[index], BH_FAILED, 100 + index);
    bh_loop_dispatch(rig.loop);
}

static bh_future *pass_on(bh_loop *loop, bh_value *value, void *unused UNUSED) {
    return bh_future_value(loop, bh_value_take(value));
}

TEST(all_gives_the_values_in_the_order_of_its_inputs) {
    make_inputs();
    inputs[1] = bh_future_flat_map(inputs[1], pass_on, NULL, NULL);
    bh_future *all = bh_future_all(rig.loop, inputs, 3);
    succeed(2);
    succeed(0);
    succeed(1);
    bh_outcome outcome = bh_future_wait(all);
    ASSERT_STATUS(outcome.status, BH_OK);
    const bh_values *values = outcome.value.pointer;
    ck_assert_uint_eq(values->count, 3);
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(*(int *)values->items[i].pointer, i);
    bh_value_clear(&outcome.value);
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(all_ends_at_the_first_failure_and_drops_the_rest) {
    make_inputs();
    bh_future *all = bh_future_all(rig.loop, inputs, 3);
    succeed(0);
    fail_input(2);
    bh_outcome outcome = bh_future_wait(all);
    ck_assert_int_eq(outcome.error, 102);
    ck_assert_ptr_null(outcome.value.pointer);
    ck_assert_int_eq(cancelled, 1);
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(any_passes_over_failures_and_drops_the_rest_at_the_first_success) {
    make_inputs();
    bh_future *any = bh_future_any(rig.loop, inputs, 3);
    fail_input(0);
    succeed(2);
    ck_assert_int_eq(number_of(any), 2);
    ck_assert_int_eq(cancelled, 1);
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(any_ends_as_the_last_failure_when_nothing_succeeds) {
    make_inputs();
    bh_future *any = bh_future_any(rig.loop, inputs, 3);
    fail_input(2);
    fail_input(0);
    fail_input(1);
    ck_assert_int_eq(outcome_of(any).error, 101);
}

TEST_ROUNDS(a_race_ends_as_its_first_input_to_end, 2) {
    make_inputs();
    bh_future *race = bh_future_race(rig.loop, inputs, 3);
    (round ? fail_input : succeed)(1);
    ck_assert_int_eq(outcome_of(race).error, round ? 101 : 0);
    ck_assert_int_eq(cancelled, 2);
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(a_race_of_ready_inputs_goes_to_the_first_and_frees_the_others) {
    rig_open_loop();
    bh_future *entrants[] = {ready(1), ready(2), ready(3)};
    ck_assert_int_eq(number_of(bh_future_race(rig.loop, entrants, 3)), 1);
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(joins_of_nothing_end_at_once) {
    bh_outcome outcome = bh_future_wait(bh_future_all(rig_open_loop(), NULL, 0));
    ASSERT_STATUS(outcome.status, BH_OK);
    ck_assert_uint_eq(((bh_values *)outcome.value.pointer)->count, 0);
    bh_value_clear(&outcome.value);
    ck_assert_int_eq(outcome_of(bh_future_any(rig.loop, NULL, 0)).error, EINVAL);
    ck_assert_int_eq(outcome_of(bh_future_race(rig.loop, NULL, 0)).error, EINVAL);
}

static bh_future *(*const joins[])(bh_loop *, bh_future *const[],
                                   size_t) = {bh_future_all, bh_future_any, bh_future_race};

TEST_EACH(dropping_a_join_drops_its_inputs_whether_or_not_they_have_ended, joins) {
    make_inputs();
    succeed(0);
    bh_future_drop(joins[round](rig.loop, inputs, 3));
    ck_assert_int_eq(cancelled, 2);
    ck_assert_int_eq(tokens_alive, 0);
    ck_assert(!bh_loop_pending(rig.loop));
}

static int values_destroyed;

static void count_destruction(void *unused UNUSED) {
    values_destroyed++;
}

static bh_future *build_a_tree(bh_promise **promise) {
    bh_value value = bh_value_of(&values_destroyed, count_destruction);
    bh_future *parts[] = {
        bh_future_flat_map(bh_future_value(rig.loop, value), pass_on, NULL, count_destruction),
        bh_future_timeout(bh_future_delay(rig.loop, 0), 1000),
        bh_future_promise(rig.loop, promise),
    };
    bh_promise_resolve(*promise, value);
    bh_future *all = bh_future_all(rig.loop, parts, 3);
    return bh_future_race(rig.loop, &all, 1);
}

TEST(a_lack_of_memory_at_any_point_is_a_failed_future_and_loses_nothing) {
    rig_open_loop();
    int skipped = 0;
    for (bool starved = true; starved; skipped++) {
        values_destroyed = 0;
        bh_promise *promise;
        allocation_fail_after(skipped);
        bh_outcome outcome = outcome_of(build_a_tree(&promise));
        starved = allocation_failed();
        bh_loop_run(rig.loop);
        ck_assert_int_eq(outcome.error, starved ? ENOMEM : 0);
        ck_assert_int_eq(values_destroyed, 3);
    }
    ck_assert_int_gt(skipped, 8);
}
