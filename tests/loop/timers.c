#include "support/test.h"

static char fired[16];
static bh_timer *timers[3];

static void note(void *letter) {
    fired[strlen(fired)] = *(const char *)letter;
}

static bh_timer *start(const char *letter, uint32_t delay_ms) {
    bh_timer *timer = bh_timer_new(rig.loop, note, (void *)letter);
    bh_timer_start(timer, delay_ms);
    return timer;
}

static const char *fired_after_ms(uint32_t duration_ms) {
    clock_advance_ms(duration_ms);
    bh_loop_dispatch(rig.loop);
    return fired;
}

TEST(timers_fire_in_the_order_of_their_times_however_late_the_loop_is) {
    rig_open_loop();
    start("d", 3000);
    start("a", 1);
    start("b", 20);
    start("c", 20);
    ck_assert_str_eq(fired_after_ms(5000), "abcd");
}

TEST(timers_set_for_the_past_fire_in_order_too) {
    rig_open_loop();
    start("a", 1000);
    fired_after_ms(1000);
    bh_timer_start_at(bh_timer_new(rig.loop, note, "d"), bh_now_ns() - 100 * BH_MS);
    bh_timer_start_at(bh_timer_new(rig.loop, note, "b"), 0);
    bh_timer_start_at(bh_timer_new(rig.loop, note, "c"), bh_now_ns() - 200 * BH_MS);
    ck_assert_str_eq(fired_after_ms(0), "abcd");
}

TEST(a_timer_fires_once_and_never_early) {
    rig_open_loop();
    start("a", 100);
    ck_assert_str_eq(fired_after_ms(99), "");
    ck_assert(bh_loop_pending(rig.loop));
    ck_assert_str_eq(fired_after_ms(1), "a");
    ck_assert_str_eq(fired_after_ms(1000), "a");
    ck_assert(!bh_loop_pending(rig.loop));
}

TEST(restarting_a_timer_replaces_its_time) {
    rig_open_loop();
    bh_timer_start(start("a", 10), 100);
    bh_timer_start(start("b", 100), 10);
    ck_assert_str_eq(fired_after_ms(50), "b");
    ck_assert_str_eq(fired_after_ms(50), "ba");
}

TEST(a_stopped_timer_does_not_fire_or_keep_the_loop_running) {
    rig_open_loop();
    bh_timer_stop(start("a", 10));
    bh_timer_free(start("b", 10));
    bh_timer_free(NULL);
    bh_loop_run(rig.loop);
    ck_assert_str_eq(fired_after_ms(10), "");
}

static void upset_the_others(void *letter) {
    note(letter);
    bh_timer_free(timers[0]);
    bh_timer_free(timers[1]);
    bh_timer_start(timers[2], 10);
}

TEST(a_callback_may_free_itself_and_free_or_restart_timers_that_are_due) {
    rig_open_loop();
    timers[0] = bh_timer_new(rig.loop, upset_the_others, "a");
    bh_timer_start(timers[0], 1);
    timers[1] = start("b", 2);
    timers[2] = start("c", 3);
    ck_assert_str_eq(fired_after_ms(5), "a");
    ck_assert_str_eq(fired_after_ms(10), "ac");
}

static void restart_at_once(void *letter) {
    note(letter);
    bh_timer_start_at(timers[0], 0);
}

TEST(a_timer_that_restarts_itself_fires_once_a_turn) {
    timers[0] = bh_timer_new(rig_open_loop(), restart_at_once, "a");
    bh_timer_start(timers[0], 0);
    ck_assert_str_eq(fired_after_ms(0), "a");
    ck_assert_str_eq(fired_after_ms(0), "aa");
}

static uint64_t due_ns;
static int early, rounds;

static void check_and_restart(void *unused UNUSED) {
    early += bh_now_ns() < due_ns;
    if (++rounds < 20)
        bh_timer_start_at(timers[0], due_ns = bh_now_ns() + BH_MS / 2);
}

TEST(on_the_real_clock_a_sleeping_loop_wakes_for_each_timer_and_not_before) {
    rig.loop = bh_loop_new();
    bh_timer_stop(start("x", 1));
    timers[0] = bh_timer_new(rig.loop, check_and_restart, NULL);
    bh_timer_start_at(timers[0], due_ns = bh_now_ns() + 3 * BH_MS);
    bh_loop_run(rig.loop);
    ck_assert_int_eq(rounds, 20);
    ck_assert_int_eq(early, 0);
}

TEST(freeing_a_loop_frees_its_timers_without_firing_them) {
    rig_open_loop();
    start("a", 0);
    start("b", UINT32_MAX);
    rig_free_loop();
    ck_assert_str_eq(fired, "");
}
