// Carries the monitor's events to the loops of those who asked for them.
#ifndef BH_MONITOR_SUBSCRIBERS_H
#define BH_MONITOR_SUBSCRIBERS_H

#include "base/list.h"

#include <bulkhead/loop.h>
#include <bulkhead/monitor.h>

// `subscribers` is a list that the caller guards.

/// NULL when memory runs out. Loop thread.
bh_subscription *bh_subscribers_add(bh_link *subscribers, bh_loop *loop,
                                    void (*callback)(const bh_event *event, void *user),
                                    void *user);
void bh_subscribers_tell(bh_link *subscribers, const bh_event *event);
void bh_subscribers_clear(bh_link *subscribers);

#endif
