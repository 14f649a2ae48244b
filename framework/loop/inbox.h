// How other threads reach a loop: a hand-off of letters that the loop takes whole, and a bell.
//
// Before the loop sleeps it puts a marker on the empty stack. The sender whose letter replaces
// the marker rings the bell, so a loop that is awake costs its senders no system call, and a
// sleeping one is rung exactly once.
//
// The loop may open a letter and be freed before the sender gets to ring. So the marker carries a
// reference to the loop's memory, which whoever removes the marker gives back. A sender that did
// not remove it never touches the inbox again.
#ifndef BH_LOOP_INBOX_H
#define BH_LOOP_INBOX_H

#include "base/handoff.h"

typedef struct bh_letter {
    bh_item item;
    void (*open)(struct bh_letter *letter);
} bh_letter;

/// It stands first in a block from the allocator, which its last reference frees.
typedef struct {
    bh_handoff letters;
    atomic_uint references;
    int bell_fd; ///< An eventfd. It is watched edge-triggered, so nobody needs to read it.
} bh_inbox;

/// Any thread. If it returns true the loop is asleep, and the sender must call `bh_inbox_wake`.
static inline bool bh_inbox_push(bh_inbox *inbox, bh_letter *letter) {
    return bh_handoff_push(&inbox->letters, &letter->item);
}

/// Rings the bell, and gives back the marker's reference.
void bh_inbox_wake(bh_inbox *inbox);

/// Any thread.
static inline void bh_inbox_send(bh_inbox *inbox, bh_letter *letter) {
    if (bh_inbox_push(inbox, letter))
        bh_inbox_wake(inbox);
}

/// Any thread.
void bh_inbox_ring(bh_inbox *inbox);

/// Places the marker. False if there are letters.
bool bh_inbox_sleep(bh_inbox *inbox);

/// Removes the marker, if no sender has.
void bh_inbox_rise(bh_inbox *inbox);

void bh_inbox_release(bh_inbox *inbox);

#endif
