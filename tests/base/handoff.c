#include "base/handoff.h"
#include "support/test.h"

enum {
    SENDERS = 3,
    ITEMS = 20000,
};

static bh_handoff handoff;
static bh_item items[SENDERS][ITEMS];

static void *send_all(void *row) {
    for (bh_item *item = row; item < (bh_item *)row + ITEMS; item++)
        bh_handoff_push(&handoff, item);
    return NULL;
}

TEST(every_item_is_taken_once_and_in_its_senders_order) {
    pthread_t senders[SENDERS];
    for (int i = 0; i < SENDERS; i++)
        senders[i] = thread_start(send_all, items[i], 0);
    size_t next[SENDERS] = {0}, counted = 0, walked = 0, misplaced = 0;
    while (counted < (size_t)SENDERS * ITEMS) {
        bh_batch batch = bh_handoff_take(&handoff);
        counted += batch.count;
        for (bh_item *item = batch.oldest; item; item = item->next, walked++) {
            size_t index = (size_t)((char *)item - (char *)items) / sizeof *item;
            misplaced +=
                index % ITEMS != next[index / ITEMS]++ || (!item->next && item != batch.newest);
        }
    }
    for (int i = 0; i < SENDERS; i++)
        pthread_join(senders[i], NULL);
    ck_assert_uint_eq(walked, counted);
    ck_assert_uint_eq(misplaced, 0);
    ck_assert(!bh_handoff_has_items(&handoff));
}

TEST(a_marker_stays_until_the_first_sender_replaces_it) {
    handoff.top = bh_handoff_marker(&handoff);
    ck_assert_uint_eq(bh_handoff_take(&handoff).count, 0);
    ck_assert(bh_handoff_push(&handoff, &items[0][0]));
    ck_assert(!bh_handoff_push(&handoff, &items[0][1]));
    ck_assert_uint_eq(bh_handoff_take(&handoff).count, 2);
}
