// Items passed from any number of threads to one taker, who takes them all at once: a lock-free
// stack.
//
// Walking a list that another core wrote is one cache miss after another, each waiting for the
// last. So senders also jot each address in a ring, from which the taker fetches items ahead of its
// walk. The ring is only a hint. Senders race on it freely, and a wrong entry costs a wasted fetch.
#ifndef BH_BASE_HANDOFF_H
#define BH_BASE_HANDOFF_H

#include "base/util.h"

#include <stdatomic.h>

enum {
    BH_HANDOFF_HINTS = 256,
    BH_HANDOFF_LOOKAHEAD = 12,
};

/// An item starts with this, and what the taker needs of it lies in its first two cache lines.
typedef struct bh_item {
    struct bh_item *next;
} bh_item;

typedef struct {
    /// The newest item, NULL, or `bh_handoff_marker`.
    _Alignas(BH_CACHE_LINE) bh_item *_Atomic top;
    atomic_uint hinted;
    unsigned hints_used; ///< The taker's.
    /// For the owner. It shares this line because senders read it just after they push.
    atomic_bool flag;
    _Alignas(BH_CACHE_LINE) bh_item *_Atomic hints[BH_HANDOFF_HINTS];
} bh_handoff;

typedef struct {
    bh_item *oldest, *newest;
    size_t count;
} bh_batch;

/// What the taker may put on an empty stack, to learn which sender comes first.
static inline bh_item *bh_handoff_marker(bh_handoff *handoff) {
    return (bh_item *)(void *)handoff;
}

static inline bool bh_handoff_has_items(bh_handoff *handoff) {
    bh_item *top = handoff->top;
    return top && top != bh_handoff_marker(handoff);
}

static inline void bh_handoff_hint(bh_handoff *handoff, bh_item *item) {
    unsigned index = atomic_load_explicit(&handoff->hinted, memory_order_relaxed);
    atomic_store_explicit(&handoff->hinted, index + 1, memory_order_relaxed);
    atomic_store_explicit(&handoff->hints[index % BH_HANDOFF_HINTS], item, memory_order_relaxed);
    __builtin_prefetch(&handoff->hints[(index + 16) % BH_HANDOFF_HINTS], 1);
}

/// Sequentially consistent. True if it replaced the marker.
static inline bool bh_handoff_push(bh_handoff *handoff, bh_item *item) {
    bh_item *marker = bh_handoff_marker(handoff);
    // Asking for the line to write first saves fetching it once to read and again to write.
    __builtin_prefetch(&handoff->top, 1);
    bh_item *top = atomic_load_explicit(&handoff->top, memory_order_relaxed);
    // The newest item needs no hint, so a lone one costs nothing here.
    if (top && top != marker)
        bh_handoff_hint(handoff, top);
    do
        item->next = top == marker ? NULL : top;
    while (!atomic_compare_exchange_weak(&handoff->top, &top, item));
    return top == marker;
}

/// Takes every item, linked from the oldest. A marker stays where it is. One taker at a time.
bh_batch bh_handoff_take(bh_handoff *handoff);

#endif
