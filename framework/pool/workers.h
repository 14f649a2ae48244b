#ifndef BH_POOL_WORKERS_H
#define BH_POOL_WORKERS_H

#include "pool/gate.h"

/// Gives a gate worker threads as its executor, and starts the minimum. Returns an errno value.
/// After a failure the gate must be closed like any other, unless it has no executor.
int bh_workers_start(bh_gate *gate, const bh_pool_options *size);

#endif
