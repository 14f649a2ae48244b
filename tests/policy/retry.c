#include "policy/retry.h"
#include "base/random.h"
#include "support/test.h"

TEST(an_outage_sees_a_fifth_more_attempts_and_not_three_times_as_many) {
    bh_budget budget = bh_budget_of(0.2);
    int calls = 6000, attempts = 0;
    for (uint64_t call = 1; call <= (uint64_t)calls; call++) {
        bh_budget_earn(&budget, call * 10 * BH_MS);
        attempts++;
        for (int retry = 0; retry < 2 && bh_budget_spend(&budget, call * 10 * BH_MS); retry++)
            attempts++;
    }
    ck_assert_double_eq_tol((double)attempts / calls, 1.2, 0.01);
}

TEST(an_outage_after_healthy_traffic_gets_its_retries_evenly) {
    bh_budget budget = bh_budget_of(0.2);
    int most = 0;
    for (uint64_t second = 1; second < 50; second++) {
        int retries = 0;
        for (uint64_t now_ns = second * BH_SECOND; now_ns < (second + 1) * BH_SECOND;
             now_ns += 10 * BH_MS) {
            bh_budget_earn(&budget, now_ns);
            for (int i = 0; second > 10 && i < 2; i++)
                retries += bh_budget_spend(&budget, now_ns);
        }
        most = retries > most ? retries : most;
    }
    ck_assert_int_eq(most, 20 + BH_RETRY_FLOOR);
}

TEST(calls_from_long_ago_buy_no_retries) {
    bh_budget budget = bh_budget_of(0.2);
    for (int i = 0; i < 1000; i++)
        bh_budget_earn(&budget, BH_SECOND);
    int retries = 0;
    while (bh_budget_spend(&budget, BH_SECOND + BH_RETRY_WINDOW_NS))
        retries++;
    ck_assert_int_eq(retries, BH_RETRY_FLOOR);
}

TEST_ROUNDS(a_backoff_doubles_and_is_spread_over_its_upper_half, 4) {
    uint64_t seed = 1, shortest_ns = BH_NEVER, longest_ns = 0, full_ns = 10 * BH_MS << round;
    for (int i = 0; i < 1000; i++) {
        uint64_t wait_ns = bh_backoff_ns(10 * BH_MS, (unsigned)round + 1, bh_random(&seed));
        shortest_ns = bh_min(shortest_ns, wait_ns);
        longest_ns = bh_max(longest_ns, wait_ns);
    }
    ck_assert(shortest_ns >= full_ns / 2 && shortest_ns < full_ns / 100 * 52);
    ck_assert(longest_ns <= full_ns && longest_ns > full_ns / 100 * 98);
}
