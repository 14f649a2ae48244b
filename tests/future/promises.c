#include "tokens.h"

static bh_promise *promise;
static int cancels;

static void count_cancel(void *unused UNUSED) {
    cancels++;
}

static bh_future *promised(void) {
    bh_future *future = bh_future_promise(rig_open_loop(), &promise);
    bh_promise_on_cancel(promise, count_cancel, NULL);
    return future;
}

static void *resolve(void *unused UNUSED) {
    bh_promise_resolve(promise, token_value(8));
    return NULL;
}

TEST(another_thread_can_resolve_a_promise_that_is_being_waited_for) {
    bh_future *future = promised();
    ck_assert(bh_loop_pending(rig.loop));
    pthread_t resolver = thread_start(resolve, NULL, 0);
    ck_assert_int_eq(number_of(future), 8);
    pthread_join(resolver, NULL);
    ck_assert_int_eq(cancels, 0);
    ck_assert(!bh_loop_pending(rig.loop));
}

TEST(a_promise_can_fail) {
    bh_future *future = promised();
    bh_promise_fail(promise, BH_TIMED_OUT, ETIME);
    bh_outcome outcome = outcome_of(future);
    ASSERT_STATUS(outcome.status, BH_TIMED_OUT);
    ck_assert_int_eq(outcome.error, ETIME);
    ck_assert(outcome.started);
}

TEST(a_promise_can_pass_on_a_whole_outcome) {
    bh_future *future = promised();
    bh_promise_complete(promise,
                        &(bh_outcome){.status = BH_FAILED, .value = token_value(3), .pool = "db"});
    bh_outcome outcome = bh_future_wait(future);
    ck_assert_str_eq(outcome.pool, "db");
    ck_assert_int_eq(*(int *)outcome.value.pointer, 3);
    bh_value_clear(&outcome.value);
}

TEST_ROUNDS(a_promise_hears_that_nobody_waits_and_its_late_value_is_destroyed, 2) {
    bh_future *future = promised();
    if (round == 0) {
        bh_future_drop(future);
        ck_assert(!bh_loop_pending(rig.loop));
    } else {
        rig_free_loop();
        ASSERT_STATUS(outcome_of(future).status, BH_CANCELLED);
    }
    ck_assert_int_eq(cancels, 1);
    run_on_thread(resolve, NULL);
    ck_assert_int_eq(tokens_alive, 0);
}

TEST(a_promise_that_is_already_complete_is_not_cancelled_by_a_drop) {
    bh_future *future = promised();
    resolve(NULL);
    bh_future_drop(future);
    rig_free_loop();
    ck_assert_int_eq(cancels + tokens_alive, 0);
}

TEST(a_promise_that_is_already_complete_keeps_its_value_when_the_loop_is_freed) {
    bh_future *future = promised();
    resolve(NULL);
    rig_free_loop();
    ck_assert_int_eq(number_of(future), 8);
    ck_assert_int_eq(cancels, 0);
}

enum {
    RACES = 300,
    BATCH = 16,
};

static bh_promise *batches[RACES][BATCH];
static latch handed_over[RACES];

static void *resolve_every_batch(void *unused UNUSED) {
    for (int race = 0; race < RACES; race++) {
        latch_wait(&handed_over[race]);
        for (int i = 0; i < BATCH; i++)
            bh_promise_resolve(batches[race][i], token_value(i));
    }
    return NULL;
}

TEST(completing_may_race_dropping_and_freeing_the_loop) {
    pthread_t resolver = thread_start(resolve_every_batch, NULL, 0);
    int unended = 0;
    for (int race = 0; race < RACES; race++) {
        bh_loop *loop = bh_loop_new();
        bh_future *futures[BATCH];
        for (int i = 0; i < BATCH; i++)
            futures[i] = bh_future_promise(loop, &batches[race][i]);
        latch_open(&handed_over[race]);
        if (race % 2)
            outcome_of(futures[0]);
        else
            bh_future_drop(futures[0]);
        for (int i = 1; i < BATCH / 2; i++)
            bh_future_drop(futures[i]);
        bh_loop_free(loop);
        for (int i = BATCH / 2; i < BATCH; i++) {
            bh_outcome outcome = {0};
            unended += !bh_future_poll(futures[i], &outcome);
            bh_value_clear(&outcome.value);
        }
    }
    pthread_join(resolver, NULL);
    ck_assert_int_eq(unended, 0);
    ck_assert_int_eq(tokens_alive, 0);
}
