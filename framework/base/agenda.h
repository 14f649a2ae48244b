// Things in the order of their due times: a radix heap. Adding and removing take constant time and
// never allocate, which suits deadlines, as nearly all of them are removed long before they are
// due.
//
// An entry sits in the bucket of the highest bit in which its time differs from `base_ns`. Popping
// advances the base, and spreads the first bucket over the ones below it.
#ifndef BH_BASE_AGENDA_H
#define BH_BASE_AGENDA_H

#include "base/list.h"

enum {
    BH_AGENDA_BUCKETS = 64,
};

typedef struct {
    bh_link link; ///< Take it out of the agenda with `bh_list_remove`.
    uint64_t due_ns;
} bh_entry;

typedef struct {
    uint64_t base_ns;
    uint64_t used; ///< The buckets that may hold something.
    struct {
        bh_link entries;
        uint64_t earliest_ns; ///< Can be too early, after a removal.
    } buckets[BH_AGENDA_BUCKETS];
} bh_agenda;

/// Times are cut to 63 bits, or 292 years. A zeroed agenda is empty.
static inline void bh_agenda_add(bh_agenda *agenda, bh_entry *entry, uint64_t due_ns) {
    entry->due_ns = due_ns = bh_min(due_ns, INT64_MAX);
    unsigned index =
        due_ns > agenda->base_ns ? 64 - (unsigned)__builtin_clzll(due_ns ^ agenda->base_ns) : 0;
    bh_link *entries = &agenda->buckets[index].entries;
    if (!(agenda->used >> index & 1)) {
        agenda->used |= UINT64_C(1) << index;
        bh_list_init(entries);
    }
    if (bh_list_empty(entries) || due_ns < agenda->buckets[index].earliest_ns)
        agenda->buckets[index].earliest_ns = due_ns;
    // The first bucket is never spread, so times before the base are put in order here.
    bh_link *position = entries;
    while (index == 0 && position->prev != entries &&
           BH_CONTAINER(position->prev, bh_entry, link)->due_ns > due_ns)
        position = position->prev;
    bh_list_append(position, &entry->link);
}

/// A time before which nothing is due. BH_NEVER exactly when the agenda is empty.
static inline uint64_t bh_agenda_next_ns(bh_agenda *agenda) {
    for (; agenda->used; agenda->used &= agenda->used - 1) {
        int index = __builtin_ctzll(agenda->used);
        if (!bh_list_empty(&agenda->buckets[index].entries))
            return agenda->buckets[index].earliest_ns;
    }
    return BH_NEVER;
}

/// Removes and returns the earliest entry if it is due, or else NULL.
bh_entry *bh_agenda_pop(bh_agenda *agenda, uint64_t now_ns);

#endif
