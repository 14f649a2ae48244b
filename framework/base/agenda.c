#include "base/agenda.h"

bh_entry *bh_agenda_pop(bh_agenda *agenda, uint64_t now_ns) {
    while (bh_agenda_next_ns(agenda) <= now_ns) {
        int index = __builtin_ctzll(agenda->used);
        bh_link *entries = &agenda->buckets[index].entries;
        if (index == 0)
            return BH_CONTAINER(bh_list_pop(entries), bh_entry, link);
        agenda->base_ns = agenda->buckets[index].earliest_ns;
        bh_link spread;
        bh_list_init(&spread);
        bh_list_splice(&spread, entries);
        for (bh_link *link; (link = bh_list_pop(&spread));) {
            bh_entry *entry = BH_CONTAINER(link, bh_entry, link);
            bh_agenda_add(agenda, entry, entry->due_ns);
        }
    }
    return NULL;
}
