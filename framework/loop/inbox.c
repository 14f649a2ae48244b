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
    void *empty = NULL;
    inbox->references++;
    if (atomic_compare_exchange_strong(&inbox->top, &empty, inbox))
        return true;
    inbox->references--;
    return false;
}

void bh_inbox_rise(bh_inbox *inbox) {
    void *marker = inbox;
    if (atomic_compare_exchange_strong(&inbox->top, &marker, NULL))
        inbox->references--;
}

bh_letter *bh_inbox_take(bh_inbox *inbox) {
    void *top = atomic_load_explicit(&inbox->top, memory_order_relaxed);
    return top && top != inbox ? atomic_exchange(&inbox->top, NULL) : NULL;
}

void bh_inbox_release(bh_inbox *inbox) {
    if (atomic_fetch_sub(&inbox->references, 1) != 1)
        return;
    close(inbox->bell_fd);
    free(inbox);
}
