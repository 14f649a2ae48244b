// Ordering between threads that does not depend on their speed.
#ifndef TESTS_SUPPORT_SYNC_H
#define TESTS_SUPPORT_SYNC_H

#include "support/clock.h"

#include <bulkhead/base.h>

#include <pthread.h>

enum {
    /// How long something that is sure to happen may take, on the real clock.
    PATIENCE_S = 30,
};

/// Polls a condition, and fails the test if it stays false. For the test's own thread.
#define WAIT_UNTIL(condition)                                                           \
    for (uint64_t give_up_ns = clock_real_ns() + PATIENCE_S * BH_SECOND; !(condition);) \
    keep_waiting(give_up_ns, #condition, __FILE__, __LINE__)

void keep_waiting(uint64_t give_up_ns, const char *condition, const char *file, int line);
void pause_briefly(void);

/// Shut when zeroed, and open for good once opened.
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t opened;
    bool open;
} latch;

void latch_open(latch *gate);
void latch_wait(latch *gate);

/// Aborts on failure, so any thread may call it. A `stack_kb` of zero is the default.
pthread_t thread_start(void *(*main)(void *argument), void *argument, uint32_t stack_kb);

/// Runs `main` on another thread, and waits for it.
void run_on_thread(void *(*main)(void *argument), void *argument);

#endif
