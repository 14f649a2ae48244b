#include "policy/window.h"

void bh_window_slide(bh_window *window, uint64_t now_ns) {
    uint64_t passed = (now_ns - window->slice_ends_ns) / window->slice_ns + 1;
    window->slice_ends_ns += passed * window->slice_ns;
    for (uint64_t i = bh_min(passed, BH_WINDOW_SLICES); i; i--) {
        window->current = (window->current + 1) % BH_WINDOW_SLICES;
        window->slices[window->current] = (bh_counts){0};
    }
}

bh_counts bh_window_sum(bh_window *window, uint64_t now_ns) {
    bh_window_now(window, now_ns);
    bh_counts sum = {0};
    for (int i = 0; i < BH_WINDOW_SLICES; i++) {
        sum.all += window->slices[i].all;
        sum.marked += window->slices[i].marked;
    }
    return sum;
}
