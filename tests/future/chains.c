// Long chains, and dropping.
#include "tokens.h"

enum {
    MILLION = 1000000,
    SMALL_STACK_KB = 256,
};

static int steps_run, frees;

static void count_step(void *value UNUSED, void *unused UNUSED) {
    steps_run++;
}

static void count_free(void *unused UNUSED) {
    frees++;
}

static void *use_a_long_chain(void *drop) {
    bh_loop *loop = bh_loop_new();
    bh_future *chain = bh_future_value(loop, token_value(0));
    for (int i = 0; i < MILLION; i++)
        chain = bh_future_on_success(chain, count_step, NULL, count_free);
    if (*(int *)drop)
        bh_future_drop(chain);
    else
        outcome_of(chain);
    bh_loop_free(loop);
    return NULL;
}

TEST_ROUNDS(a_chain_of_a_million_runs_or_is_dropped_on_a_small_stack, 2) {
    pthread_join(thread_start(use_a_long_chain, &round, SMALL_STACK_KB), NULL);
    ck_assert_int_eq(steps_run, round ? 0 : MILLION);
    ck_assert_int_eq(frees, MILLION);
    ck_assert_int_eq(tokens_alive, 0);
}

enum {
    RECURSIONS = 100000,
};

static const char key;
static void (*free_user)(void *user);
static int most_alive;

// Each round's future holds a context with a token, so tokens count the futures that are kept.
static bh_future *recurse(bh_loop *loop, bh_value *value UNUSED, void *unused UNUSED) {
    most_alive = tokens_alive > most_alive ? tokens_alive : most_alive;
    bh_future *next = bh_future_value(loop, (bh_value){0});
    if (++steps_run == RECURSIONS)
        return next;
    bh_context *outer = bh_context_swap(bh_context_with(NULL, &key, token_value(0)));
    next = bh_future_flat_map(next, recurse, NULL, free_user);
    bh_context_release(bh_context_swap(outer));
    return next;
}

static void *recurse_to_the_end(void *unused UNUSED) {
    bh_loop *loop = bh_loop_new();
    outcome_of(recurse(loop, NULL, NULL));
    bh_loop_free(loop);
    return NULL;
}

TEST(recursion_through_flat_map_grows_neither_the_stack_nor_the_heap) {
    pthread_join(thread_start(recurse_to_the_end, NULL, SMALL_STACK_KB), NULL);
    ck_assert_int_eq(steps_run, RECURSIONS);
    ck_assert_int_le(most_alive, 2);
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(recursion_with_data_in_every_round_unwinds_on_a_small_stack) {
    free_user = count_free;
    pthread_join(thread_start(recurse_to_the_end, NULL, SMALL_STACK_KB), NULL);
    ck_assert_int_eq(frees, RECURSIONS - 1);
    ck_assert_int_eq(tokens_alive, 0);
}

static bh_future *whole;
static char freed[8];

static void note_free(void *letter) {
    freed[strlen(freed)] = *(const char *)letter;
}

static void drop_whole(void *value UNUSED, void *unused UNUSED) {
    bh_future_drop(whole);
}

static bh_value drop_whole_and_map(bh_value *value, void *user) {
    drop_whole(value, user);
    return token_value(1);
}

static bh_future *drop_whole_and_go_on(bh_loop *loop, bh_value *value, void *user) {
    drop_whole(value, user);
    return bh_future_map(bh_future_delay(loop, 1000), add_token, token_new(0), token_free);
}

TEST(dropping_frees_the_steps_data_upstream_first_and_runs_no_step) {
    rig_open_loop();
    whole = ready(1);
    for (const char *letter = "abc"; *letter; letter++)
        whole = bh_future_on_success(whole, count_step, (void *)letter, note_free);
    bh_future_drop(whole);
    bh_future_drop(NULL);
    bh_loop_run(rig.loop);
    ck_assert_str_eq(freed, "abc");
    ck_assert_int_eq(steps_run + tokens_alive, 0);
}

TEST_ROUNDS(a_step_may_drop_the_chain_that_it_is_part_of, 3) {
    rig_open_loop();
    whole = bh_future_on_success(ready(1), count_step, "a", note_free);
    if (round == 0)
        whole = bh_future_on_success(whole, drop_whole, "b", note_free);
    else if (round == 1)
        whole = bh_future_map(whole, drop_whole_and_map, "b", note_free);
    else
        whole = bh_future_flat_map(whole, drop_whole_and_go_on, "b", note_free);
    whole = bh_future_on_success(whole, count_step, "c", note_free);
    whole = bh_future_timeout(bh_future_on_success(whole, count_step, "d", note_free), 1000);
    bh_loop_dispatch(rig.loop);
    ck_assert_int_eq(steps_run, 1);
    ck_assert_str_eq(freed, "abcd");
    ck_assert_int_eq(tokens_alive, 0);
    ck_assert(!bh_loop_pending(rig.loop));
}

TEST(the_last_step_may_drop_its_own_future) {
    rig_open_loop();
    whole = bh_future_on_success(ready(1), drop_whole, token_new(0), token_free);
    bh_loop_run(rig.loop);
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(a_step_may_drop_another_future_whose_turn_was_next) {
    rig_open_loop();
    bh_future_detach(bh_future_on_success(ready(1), drop_whole, NULL, NULL));
    whole = bh_future_on_success(ready(2), count_step, NULL, NULL);
    bh_loop_run(rig.loop);
    ck_assert_int_eq(steps_run + tokens_alive, 0);
}

static void drop_whole_when_freed(void *unused UNUSED) {
    bh_future_drop(whole);
}

TEST(the_destructor_of_a_races_loser_may_drop_the_race) {
    rig_open_loop();
    bh_future *entrants[] = {ready(1),
                             bh_future_on_success(bh_future_delay(rig.loop, 1000), count_step, NULL,
                                                  drop_whole_when_freed)};
    whole = bh_future_on_success(bh_future_race(rig.loop, entrants, 2), count_step, NULL, NULL);
    bh_loop_run(rig.loop);
    ck_assert_int_eq(steps_run + tokens_alive, 0);
}

TEST(a_detached_future_runs_to_its_end_and_frees_its_value) {
    rig_open_loop();
    bh_future_detach(ready(1));
    bh_future_detach(bh_future_on_success(ready(2), count_step, NULL, count_free));
    bh_loop_run(rig.loop);
    ck_assert_int_eq(steps_run, 1);
    ck_assert_int_eq(frees, 1);
    ck_assert_int_eq(tokens_alive, 0);
}

static bh_future *wait_again(bh_loop *loop, bh_outcome *failure, void *unused UNUSED) {
    steps_run += failure->status == BH_CANCELLED;
    return bh_future_delay(loop, 1000);
}

TEST(freeing_the_loop_cancels_futures_which_can_still_be_polled_or_dropped) {
    bh_future *polled = bh_future_timeout(bh_future_delay(rig_open_loop(), 1000), 500);
    bh_future *dropped = bh_future_map(ready(1), add_token, token_new(1), token_free);
    bh_future_detach(
        bh_future_recover(bh_future_delay(rig.loop, 1000), wait_again, NULL, count_free));
    rig_free_loop();
    ck_assert_int_eq(steps_run, 1);
    ck_assert_int_eq(frees, 1);
    bh_outcome outcome;
    ck_assert(bh_future_poll(polled, &outcome));
    ASSERT_STATUS(outcome.status, BH_CANCELLED);
    bh_future_drop(dropped);
    ck_assert_int_eq(tokens_alive, 0);
}
