// A call between two attempts. It rests in the gate, holding no slot, and a thread of the gate's
// brings it back, so a retry needs nothing of the caller's loop. With the gate's lock held.
#ifndef BH_POOL_RETRIES_H
#define BH_POOL_RETRIES_H

#include "pool/gate.h"

/// For a task that has failed in time. True if its call now rests until `expiry.due_ns`. A guest's
/// call is for its own thread to bring back.
bool bh_retries_plan(bh_gate *gate, bh_job *job, uint64_t now_ns);

/// For a gate that has closed: ends each resting call with its last failure.
void bh_retries_close(bh_gate *gate);

/// Ends a resting call. A status that means "never started" becomes its last failure.
void bh_retries_give_up(bh_call *call, bh_status status, uint64_t now_ns);

#endif
