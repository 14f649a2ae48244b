// A rate limit: a bucket of tokens that starts full.
#ifndef BH_POLICY_RATE_H
#define BH_POLICY_RATE_H

#include "base/util.h"

typedef struct {
    double per_second, burst, tokens;
    uint64_t filled_ns;
} bh_rate;

static inline bh_rate bh_rate_of(double per_second, double burst) {
    return (bh_rate){.per_second = per_second, .burst = burst, .tokens = burst};
}

static inline bool bh_rate_allows(bh_rate *rate, uint64_t now_ns) {
    rate->tokens += (double)bh_excess(now_ns, rate->filled_ns) * rate->per_second / BH_SECOND;
    if (rate->tokens > rate->burst)
        rate->tokens = rate->burst;
    rate->filled_ns = bh_max(rate->filled_ns, now_ns);
    return rate->tokens >= 1;
}

/// For an attempt that it allowed, and that has been admitted.
static inline void bh_rate_spend(bh_rate *rate) {
    rate->tokens--;
}

#endif
