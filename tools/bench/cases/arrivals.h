// Calls that arrive at a steady rate, whatever became of the earlier ones.
#ifndef BENCH_ARRIVALS_H
#define BENCH_ARRIVALS_H

#include "cases.h"

/// Runs the loop for `duration_ms`, calling `arrive` at that rate a second.
void run_arrivals(const bench *rig, uint64_t rate, uint32_t duration_ms, void (*arrive)(void *user),
                  void *user);

#endif
