// The monotonic clock, as the product sees it. Timers and timed waits follow it. Any thread.
#ifndef TESTS_SUPPORT_CLOCK_H
#define TESTS_SUPPORT_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

/// Stops the clock at a whole second, so that a slow machine changes nothing. Call it before
/// starting any thread.
void clock_hold(void);

/// Lets a held clock run on from where it is.
void clock_release(void);

/// Moves the clock forward, held or not.
void clock_advance_ms(uint64_t duration_ms);

/// Whether a thread with this name is in a timed wait that is not over.
bool clock_has_sleeper(const char *thread_name);

/// The machine's own clock.
uint64_t clock_real_ns(void);

#endif
