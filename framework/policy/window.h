// How many things happened lately, and how many of them were of one kind. The window slides in
// tenths.
#ifndef BH_POLICY_WINDOW_H
#define BH_POLICY_WINDOW_H

#include "base/util.h"

enum {
    BH_WINDOW_SLICES = 10,
};

typedef struct {
    uint64_t all, marked;
} bh_counts;

typedef struct {
    uint64_t slice_ns, slice_ends_ns;
    unsigned current;
    bh_counts slices[BH_WINDOW_SLICES];
} bh_window;

static inline bh_window bh_window_of(uint64_t length_ns) {
    return (bh_window){.slice_ns = length_ns / BH_WINDOW_SLICES};
}

void bh_window_slide(bh_window *window, uint64_t now_ns);

/// The counts to add to.
static inline bh_counts *bh_window_now(bh_window *window, uint64_t now_ns) {
    if (now_ns >= window->slice_ends_ns)
        bh_window_slide(window, now_ns);
    return &window->slices[window->current];
}

bh_counts bh_window_sum(bh_window *window, uint64_t now_ns);

#endif
