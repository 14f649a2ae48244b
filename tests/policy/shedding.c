#include "support/test.h"

#include "policy/shedding.h"

TEST(the_oldest_goes_first_until_it_has_less_time_than_a_typical_call) {
    bh_shedding shedding = {0};
    ck_assert(!bh_shedding_prefers_newest(&shedding, BH_SECOND + 1, BH_SECOND));
    bh_shedding_observe(&shedding, 100 * BH_MS, false);
    ck_assert(!bh_shedding_prefers_newest(&shedding, 1100 * BH_MS, BH_SECOND));
    ck_assert(bh_shedding_prefers_newest(&shedding, 1099 * BH_MS, BH_SECOND));
}

TEST(a_call_cut_short_can_only_raise_the_estimate) {
    bh_shedding shedding = {0};
    bh_shedding_observe(&shedding, 100 * BH_MS, false);
    bh_shedding_observe(&shedding, BH_MS, true);
    ck_assert_uint_eq(bh_shedding_typical_ns(&shedding), 100 * BH_MS);
    bh_shedding_observe(&shedding, 200 * BH_MS, true);
    ck_assert_uint_gt(bh_shedding_typical_ns(&shedding), 100 * BH_MS);
}

TEST(the_estimate_covers_uneven_calls_and_follows_a_recovery) {
    bh_shedding shedding = {0};
    for (int i = 0; i < 100; i++)
        bh_shedding_observe(&shedding, (i % 2 ? 50 : 150) * BH_MS, false);
    ck_assert_uint_ge(bh_shedding_typical_ns(&shedding), 150 * BH_MS);
    for (int i = 0; i < 100; i++)
        bh_shedding_observe(&shedding, 5 * BH_MS, false);
    ASSERT_ABOUT_MS(bh_shedding_typical_ns(&shedding), 5);
}
