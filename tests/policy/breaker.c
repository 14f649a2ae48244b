#include "policy/breaker.h"
#include "support/test.h"

static bh_breaker breaker;
static uint64_t now_ns = 1000 * BH_SECOND;

static void observe(int count, bh_verdict verdict) {
    if (!breaker.min_calls)
        breaker = bh_breaker_of(0.5, 10, 10 * BH_SECOND, 5 * BH_SECOND);
    for (int i = 0; i < count; i++)
        bh_breaker_observe(&breaker, verdict, now_ns, now_ns);
}

TEST(a_breaker_needs_enough_calls_and_enough_of_them_faulty) {
    observe(9, BH_VERDICT_FAULTY);
    observe(100, BH_VERDICT_NONE);
    ck_assert(!breaker.open);
    observe(11, BH_VERDICT_SOUND);
    observe(1, BH_VERDICT_FAULTY);
    ck_assert(!breaker.open);
    observe(1, BH_VERDICT_FAULTY);
    ck_assert(breaker.open);
}

TEST_ROUNDS(a_breaker_forgets_what_has_left_its_window, 2) {
    observe(9, BH_VERDICT_FAULTY);
    now_ns += (round ? 10 : 9) * BH_SECOND;
    observe(1, BH_VERDICT_FAULTY);
    ck_assert_int_eq(breaker.open, !round);
}

TEST(failures_from_before_a_breaker_closed_do_not_open_it_again) {
    uint64_t outage_ns = now_ns;
    observe(10, BH_VERDICT_FAULTY);
    now_ns += 5 * BH_SECOND;
    ck_assert(bh_breaker_admit(&breaker));
    bh_breaker_end_probe(&breaker, BH_VERDICT_SOUND, now_ns);
    for (int i = 0; i < 100; i++)
        bh_breaker_observe(&breaker, BH_VERDICT_FAULTY, outage_ns, now_ns);
    observe(9, BH_VERDICT_FAULTY);
    ck_assert(!breaker.open);
}
