#include "loop/inbox.h"

#include <sys/eventfd.h>
#include <unistd.h>

void bh_inbox_ring(bh_inbox *inbox) {
    eventfd_write(inbox->bell_fd, 1);
}

void bh_inbox_wake(bh_inbox *inbox) {
    bh_inbox_ring(inbox);
    bh_inbox_release(inbox);
}

bool bh_inbox_sleep(bh_inbox *inbox) {
    bh_item *empty = NULL;
    inbox->references++;
    if (atomic_compare_exchange_strong(&inbox->letters.top, &empty,
                                       bh_handoff_marker(&inbox->letters)))
        return true;
    inbox->references--;
    return false;
}

void bh_inbox_rise(bh_inbox *inbox) {
    bh_item *marker = bh_handoff_marker(&inbox->letters);
    if (atomic_compare_exchange_strong(&inbox->letters.top, &marker, NULL))
        inbox->references--;
}

void bh_inbox_release(bh_inbox *inbox) {
    if (atomic_fetch_sub(&inbox->references, 1) != 1)
        return;
    close(inbox->bell_fd);
    free(inbox);
}
