#include "support/test.h"

#include "base/agenda.h"
#include "base/random.h"

static bh_agenda agenda;
static bh_entry entries[200];

static uint64_t earliest_listed_ns(void) {
    uint64_t earliest_ns = BH_NEVER;
    for (size_t i = 0; i < BH_COUNT(entries); i++)
        if (bh_linked(&entries[i].link))
            earliest_ns = bh_min(earliest_ns, entries[i].due_ns);
    return earliest_ns;
}

static uint64_t random_span_ns(uint64_t *seed) {
    uint64_t bits = bh_random(seed) % 36;
    return bh_random(seed) % (UINT64_C(1) << bits);
}

TEST_ROUNDS(agenda_agrees_with_a_plain_search, 4) {
    uint64_t seed = (uint64_t)round, now_ns = 100 * BH_SECOND;
    int popped = 0, wrong_entries = 0, wrong_hints = 0, missed = 0;
    for (int step = 0; step < 10000; step++) {
        bh_entry *entry = &entries[bh_random(&seed) % BH_COUNT(entries)];
        uint64_t action = bh_random(&seed) % 10;
        bh_list_remove(&entry->link);
        if (action < 6) {
            bh_agenda_add(&agenda, entry, now_ns + random_span_ns(&seed));
        } else if (action < 8) {
            bh_agenda_add(&agenda, entry, now_ns - random_span_ns(&seed));
        } else if (action < 9) {
            now_ns += random_span_ns(&seed) / 16;
            for (; (entry = bh_agenda_pop(&agenda, now_ns)); popped++)
                wrong_entries += entry->due_ns > bh_min(now_ns, earliest_listed_ns());
            missed += earliest_listed_ns() <= now_ns;
        }
        uint64_t hint_ns = bh_agenda_next_ns(&agenda), truth_ns = earliest_listed_ns();
        wrong_hints += hint_ns > truth_ns || (hint_ns == BH_NEVER) != (truth_ns == BH_NEVER);
    }
    ck_assert_int_gt(popped, 1000);
    ck_assert_int_eq(wrong_entries, 0);
    ck_assert_int_eq(wrong_hints, 0);
    ck_assert_int_eq(missed, 0);
}

TEST(entries_with_one_time_leave_in_the_order_they_came) {
    for (int i = 0; i < 5; i++)
        bh_agenda_add(&agenda, &entries[i], 777);
    ck_assert_ptr_null(bh_agenda_pop(&agenda, 776));
    for (int i = 0; i < 5; i++)
        ck_assert_ptr_eq(bh_agenda_pop(&agenda, 777), &entries[i]);
    ck_assert_uint_eq(bh_agenda_next_ns(&agenda), BH_NEVER);
}

TEST(an_entry_that_is_never_due_still_counts) {
    bh_agenda_add(&agenda, &entries[0], BH_NEVER);
    ck_assert_uint_ne(bh_agenda_next_ns(&agenda), BH_NEVER);
    ck_assert_ptr_null(bh_agenda_pop(&agenda, INT64_MAX - 1));
}
