/// What the monitor knows about a pool. The stats reference describes each figure.
#ifndef BULKHEAD_MONITOR_H
#define BULKHEAD_MONITOR_H

#include <bulkhead/base.h>

BH_BEGIN_PUBLIC

/// From best to worst. A pool has the worst that applies.
typedef enum {
    BH_POOL_OK,
    BH_POOL_BUSY,
    BH_POOL_FAILING,
    BH_POOL_SATURATED,
    BH_POOL_STUCK,
} bh_pool_state;

/// The state as stats spell it. Any thread.
const char *bh_pool_state_name(bh_pool_state state);

typedef struct {
    uint64_t p50_ns, p99_ns, max_ns;
} bh_latency;

typedef struct {
    bh_pool_state state;
    uint64_t threads, queue, timeout_ms;
    uint64_t workers, busy, queued, overdue, overdue_age_ns;
    uint64_t peak_busy, peak_queued;
    uint64_t submitted, in_flight;
    uint64_t calls[BH_STATUS_COUNT]; ///< By how they ended.
    bh_latency queue_wait, run, delivery;
} bh_pool_stats;

typedef enum {
    BH_EVENT_SATURATED, ///< The pool became saturated or stuck.
    BH_EVENT_RECOVERED, ///< It has been neither for two seconds, and is not failing.
} bh_event_kind;

typedef struct {
    bh_event_kind kind;
    char pool[BH_NAME_SIZE];
    bh_pool_stats stats;
    char text[320];  ///< The line that the monitor logs.
    uint64_t missed; ///< Events dropped before this one because 1,024 were waiting for the loop.
} bh_event;

typedef struct bh_subscription bh_subscription;

/// Ends a subscription, before or after its runtime is closed. Freeing the loop ends it too, and
/// the handle with it. Accepts NULL. Loop thread.
void bh_unsubscribe(bh_subscription *subscription);

/// A whole number in a section that a layer adds to the stats.
typedef struct {
    const char *name;
    const char *help;
} bh_counter;

typedef struct {
    const char *name;
    const bh_counter *counters;
    size_t count;
    /// Fills one value for each counter. Runs on the thread that asks for the stats.
    void (*read)(uint64_t values[], void *user);
    void *user;
} bh_stats_section;

BH_END_PUBLIC

#endif
