// Waiting briefly without sleeping, for as long as that pays.
//
// Sleeping and being woken costs two system calls and several microseconds. A waiter spins instead
// only while the tasks that it handles are short and come close together.
#ifndef BH_BASE_SPIN_H
#define BH_BASE_SPIN_H

#include "base/util.h"

#include <sched.h>
#include <stdatomic.h>

enum {
    BH_SPIN_NS = 20000,
    BH_SPIN_DENSE_NS = 100000, ///< Long enough to include the other side's waking up.
};

/// Whether to spin, given how long the last task ran and how long the last wait took.
static inline bool bh_spin_pays(uint64_t ran_ns, uint64_t waited_ns) {
    return ran_ns < BH_SPIN_NS / 4 && waited_ns < BH_SPIN_DENSE_NS;
}

/// Yields until `*slot` is not NULL. False if it still is after BH_SPIN_NS.
static inline bool bh_spin_until_set(void *_Atomic *slot) {
    uint64_t give_up_ns = bh_now_ns() + BH_SPIN_NS;
    while (!atomic_load_explicit(slot, memory_order_relaxed)) {
        if (bh_now_ns() >= give_up_ns)
            return false;
        sched_yield();
    }
    return true;
}

#endif
