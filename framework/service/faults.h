// Faults injected into a pool's workers, ahead of each task.
#ifndef BH_SERVICE_FAULTS_H
#define BH_SERVICE_FAULTS_H

#include <bulkhead/pool.h>

typedef enum {
    BH_FAULT_NONE,
    BH_FAULT_SLOW, ///< A delay, which ends early at the deadline, as a good client's wait does.
    BH_FAULT_HANG, ///< A wait until it is healed, which ignores the deadline, as a bad client does.
    BH_FAULT_FAIL,
} bh_fault;

/// Any thread. False when memory runs out.
bool bh_fault_set(bh_pool *pool, bh_fault fault, uint32_t delay_ms);

#endif
