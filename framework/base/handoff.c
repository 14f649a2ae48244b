#include "base/handoff.h"

static void fetch(const bh_item *item) {
    __builtin_prefetch(item, 1);
    __builtin_prefetch((const char *)item + BH_CACHE_LINE, 1);
}

static void fetch_hint(bh_handoff *handoff, unsigned index) {
    const bh_item *item =
        atomic_load_explicit(&handoff->hints[index % BH_HANDOFF_HINTS], memory_order_relaxed);
    if (item)
        fetch(item);
}

bh_batch bh_handoff_take(bh_handoff *handoff) {
    bh_item *newest = handoff->top;
    if (!newest || newest == bh_handoff_marker(handoff))
        return (bh_batch){0};
    fetch(newest);
    unsigned next_hint = atomic_load_explicit(&handoff->hinted, memory_order_relaxed);
    unsigned hints_left = (unsigned)bh_min(next_hint - handoff->hints_used, BH_HANDOFF_HINTS);
    handoff->hints_used = next_hint;
    bh_batch batch = {.newest = atomic_exchange(&handoff->top, NULL)};
    for (unsigned back = 1; back <= hints_left; back += BH_CACHE_LINE / sizeof(bh_item *))
        __builtin_prefetch(&handoff->hints[(next_hint - back) % BH_HANDOFF_HINTS]);
    for (int ahead = 0; ahead < BH_HANDOFF_LOOKAHEAD && hints_left; ahead++, hints_left--)
        fetch_hint(handoff, --next_hint);
    for (bh_item *item = batch.newest, *older; item; item = older) {
        if (hints_left) {
            fetch_hint(handoff, --next_hint);
            hints_left--;
        }
        older = item->next;
        item->next = batch.oldest;
        batch.oldest = item;
        batch.count++;
    }
    return batch;
}
