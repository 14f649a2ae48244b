// Durations, counted in rows that each span a doubling and hold 16 equal bins. A percentile is
// within 1/32 of the truth, up to 2.4 hours.
#ifndef BH_BASE_HISTOGRAM_H
#define BH_BASE_HISTOGRAM_H

#include "base/util.h"

#include <stdatomic.h>

enum {
    BH_HISTOGRAM_ROWS = 40,
    BH_HISTOGRAM_WIDTH = 16,
    BH_HISTOGRAM_BINS = BH_HISTOGRAM_ROWS * BH_HISTOGRAM_WIDTH,
};

/// Only the rows named in `rows` mean anything, so clearing and merging skip the rest.
typedef struct {
    uint64_t rows, max_ns;
    uint32_t bins[BH_HISTOGRAM_BINS];
} bh_histogram;

/// For writers that share no lock.
typedef struct {
    _Atomic uint64_t max_ns;
    _Atomic uint32_t bins[BH_HISTOGRAM_BINS];
} bh_shared_histogram;

/// A read-only copy that holds only the rows in use.
typedef struct bh_packed_histogram bh_packed_histogram;

static inline unsigned bh_histogram_bin(uint64_t ns) {
    if (ns < BH_HISTOGRAM_WIDTH)
        return (unsigned)ns;
    unsigned shift = 59 - (unsigned)__builtin_clzll(ns);
    return (unsigned)bh_min((uint64_t)shift * BH_HISTOGRAM_WIDTH + (ns >> shift),
                            BH_HISTOGRAM_BINS - 1);
}

static inline void bh_histogram_clear(bh_histogram *histogram) {
    histogram->rows = histogram->max_ns = 0;
}

/// The bins of a row, which from now on is in use.
uint32_t *bh_histogram_row(bh_histogram *histogram, unsigned row);

static inline void bh_histogram_record(bh_histogram *histogram, uint64_t ns) {
    unsigned bin = bh_histogram_bin(ns);
    if (!(histogram->rows >> (bin / BH_HISTOGRAM_WIDTH) & 1))
        bh_histogram_row(histogram, bin / BH_HISTOGRAM_WIDTH);
    histogram->bins[bin]++;
    histogram->max_ns = bh_max(histogram->max_ns, ns);
}

static inline void bh_shared_histogram_record(bh_shared_histogram *histogram, uint64_t ns,
                                              uint32_t times) {
    histogram->bins[bh_histogram_bin(ns)] += times;
    // Raised after the count, and never left at zero, so that it also says "not empty".
    uint64_t max_ns = histogram->max_ns;
    while (max_ns < bh_max(ns, 1) &&
           !atomic_compare_exchange_weak(&histogram->max_ns, &max_ns, bh_max(ns, 1))) {
    }
}

void bh_histogram_merge(bh_histogram *into, const bh_histogram *from);
/// Moves the counts of `from` into `into`.
void bh_histogram_drain(bh_histogram *into, bh_shared_histogram *from);

/// free() it. NULL if the histogram is empty or memory runs out.
bh_packed_histogram *bh_histogram_pack(const bh_histogram *histogram);
/// Accepts a NULL `from`.
void bh_histogram_merge_packed(bh_histogram *into, const bh_packed_histogram *from);

/// The duration that `fraction` of the samples do not exceed. Zero when there are none.
uint64_t bh_histogram_percentile(const bh_histogram *histogram, double fraction);

#endif
