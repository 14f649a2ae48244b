// What counts against a dependency, and whether it is failing.
#ifndef BH_POLICY_HEALTH_H
#define BH_POLICY_HEALTH_H

#include "base/util.h"

/// How long a verdict stands with no calls to revise it.
#define BH_HEALTH_MEMORY_NS (10 * BH_SECOND)

typedef struct {
    uint16_t judged, faulty; ///< One bit for each of the last 16 calls that said anything.
    uint64_t last_ns;
} bh_health;

/// What an attempt says about the dependency.
typedef enum {
    BH_VERDICT_NONE,
    BH_VERDICT_SOUND,
    BH_VERDICT_FAULTY,
} bh_verdict;

/// A call that we refused says nothing about the dependency, and nor does one that ended early
/// because its caller was in a hurry.
static inline bh_verdict bh_verdict_on(bh_status status, uint64_t ran_ns, uint64_t slow_ns) {
    if (status == BH_FAILED ||
        ((status == BH_TIMED_OUT || status == BH_CANCELLED) && ran_ns >= slow_ns))
        return BH_VERDICT_FAULTY;
    return status == BH_OK ? BH_VERDICT_SOUND : BH_VERDICT_NONE;
}

static inline void bh_health_observe(bh_health *health, bh_verdict verdict, uint64_t now_ns) {
    if (verdict == BH_VERDICT_NONE)
        return;
    if (now_ns > health->last_ns + BH_HEALTH_MEMORY_NS)
        health->judged = health->faulty = 0;
    health->judged = (uint16_t)(health->judged << 1 | 1);
    health->faulty = (uint16_t)(health->faulty << 1 | (verdict == BH_VERDICT_FAULTY));
    health->last_ns = now_ns;
}

static inline bool bh_health_failing(const bh_health *health, uint64_t now_ns) {
    return now_ns <= health->last_ns + BH_HEALTH_MEMORY_NS &&
           2 * __builtin_popcount(health->faulty) > __builtin_popcount(health->judged);
}

#endif
