#include "support/test.h"

#include "policy/health.h"

static const uint64_t start_ns = 100 * BH_SECOND;

static void observe(bh_health *health, int count, bool faulty) {
    for (int i = 0; i < count; i++)
        bh_health_observe(health, faulty ? BH_VERDICT_FAULTY : BH_VERDICT_SOUND, start_ns);
}

TEST(only_failures_and_slow_calls_count_against_a_dependency) {
    for (bh_status status = BH_OK; status < BH_STATUS_COUNT; status++) {
        bool cut_short = status == BH_TIMED_OUT || status == BH_CANCELLED;
        ck_assert_int_eq(bh_verdict_on(status, 499, 500) == BH_VERDICT_FAULTY, status == BH_FAILED);
        ck_assert_int_eq(bh_verdict_on(status, 500, 500) == BH_VERDICT_FAULTY,
                         status == BH_FAILED || cut_short);
    }
}

TEST(failing_means_most_of_the_last_sixteen_calls) {
    bh_health health = {0};
    ck_assert(!bh_health_failing(&health, 0));
    observe(&health, 100, false);
    observe(&health, 8, true);
    ck_assert(!bh_health_failing(&health, start_ns));
    observe(&health, 1, true);
    ck_assert(bh_health_failing(&health, start_ns));
    observe(&health, 8, false);
    ck_assert(!bh_health_failing(&health, start_ns));
}

TEST(old_failures_are_forgotten) {
    bh_health health = {0};
    observe(&health, 16, true);
    uint64_t later_ns = start_ns + BH_HEALTH_MEMORY_NS + 1;
    ck_assert(bh_health_failing(&health, later_ns - 1));
    ck_assert(!bh_health_failing(&health, later_ns));
    bh_health_observe(&health, BH_VERDICT_SOUND, later_ns);
    ck_assert(!bh_health_failing(&health, later_ns));
}
