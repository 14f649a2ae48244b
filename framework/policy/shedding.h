// Which waiting call starts next.
//
// In a long queue, oldest-first starts every call just before its deadline, so none finishes in
// time. Once the oldest call cannot be expected to finish, the newest goes first instead.
#ifndef BH_POLICY_SHEDDING_H
#define BH_POLICY_SHEDDING_H

#include "base/util.h"

/// Moving averages of the run time, and of its distance from that average.
typedef struct {
    int64_t mean_ns, deviation_ns;
} bh_shedding;

/// Learns from a task that has returned. One that was `cut_short` would have taken longer, so it
/// can only raise the estimate.
static inline void bh_shedding_observe(bh_shedding *shedding, uint64_t ran_ns, bool cut_short) {
    int64_t error_ns = (int64_t)ran_ns - shedding->mean_ns;
    if (cut_short && error_ns < 0)
        return;
    if (!shedding->mean_ns) {
        shedding->mean_ns = error_ns;
        return;
    }
    shedding->mean_ns += error_ns / 8;
    shedding->deviation_ns += (llabs(error_ns) - shedding->deviation_ns) / 8;
}

/// The time that a typical call needs. It is above the mean, which half of all calls would miss.
static inline uint64_t bh_shedding_typical_ns(const bh_shedding *shedding) {
    return (uint64_t)(shedding->mean_ns + 2 * shedding->deviation_ns);
}

static inline bool bh_shedding_prefers_newest(const bh_shedding *shedding,
                                              uint64_t oldest_deadline_ns, uint64_t now_ns) {
    return oldest_deadline_ns < now_ns + bh_shedding_typical_ns(shedding);
}

#endif
