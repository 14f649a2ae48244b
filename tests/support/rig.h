// A runtime and a loop on a held clock, and probes: tasks that record what happens to them.
//
// Whatever is left of the rig is closed after each test, and every probe is then checked: one
// `done` on its loop's thread if it was accepted and none if not, and one `free_data`, after both.
#ifndef TESTS_SUPPORT_RIG_H
#define TESTS_SUPPORT_RIG_H

#include "support/sync.h"

#include <bulkhead.h>

#include <stdatomic.h>

typedef struct {
    bh_runtime *runtime;
    bh_loop *loop;
} test_rig;

extern test_rig rig;

/// Holds the clock, and makes the loop alone.
bh_loop *rig_open_loop(void);

/// The same with a runtime, from a config written as for `json_file`. NULL has no pools.
void rig_open(const char *config);

/// Adds a pool, named "db" unless the options say otherwise. Opens the rig if need be.
#define POOL(...) rig_add_pool((bh_pool_options){__VA_ARGS__})
bh_pool *rig_add_pool(bh_pool_options options);

/// Lets the clock run, and closes the runtime. Returns the workers left behind.
size_t rig_close_runtime(uint32_t grace_ms);
void rig_free_loop(void);

/// Releases every probe, closes everything, and checks the probes.
void rig_close(void);

/// Reading them ends calls that are past their deadline, as the monitor does each second.
bh_pool_stats stats_of(const bh_pool *pool);

/// Advances the clock a second at a time, and waits for the monitor to deal with each.
void pass_seconds(int seconds);

typedef struct probe probe;

typedef struct {
    bool held; ///< The task ignores its deadline, and waits for `release`.
    int error;
    uint32_t takes_ms; ///< The task advances the clock by this much.
    /// Runs before the task is held, and its nonzero result replaces `error`.
    int (*work)(bh_job *job, probe *self);
    void (*done)(probe *self);
    bh_loop *loop; ///< In place of the rig's.
    uint32_t timeout_ms;
    bool idempotent, detached;
} probe_plan;

struct probe {
    probe_plan plan;
    bh_status admission;
    bh_ticket ticket;
    latch hold;
    pthread_t caller, worker;
    atomic_int place; ///< 1 for the first probe to start, and so on. Zero until it does.
    atomic_int starts, returns, dones, frees;
    bh_result result;
    bool awaited, misdelivered, freed_early;
};

/// Submits a probe with these fields of its plan. Any thread that has a loop.
#define SUBMIT(pool, ...) probe_submit(pool, (probe_plan){__VA_ARGS__})
probe *probe_submit(bh_pool *pool, probe_plan plan);

/// Submits a probe that does nothing.
probe *submit_quick(bh_pool *pool);

/// Submits a held probe, and waits until it holds a worker.
probe *occupy(bh_pool *pool);

/// Waits until the task has started, and returns the probe.
probe *started(probe *call);

void release(probe *call);

/// The refusal, or else the status that `done` gets, running the loop until then.
bh_status status_of(probe *call);

/// Submits held probes until one is refused, then cancels and releases them all. Returns how many
/// were accepted.
int count_free_slots(bh_pool *pool);

#endif
