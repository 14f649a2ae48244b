// Threads and memory that run out on demand.
#ifndef TESTS_SUPPORT_FAULTS_H
#define TESTS_SUPPORT_FAULTS_H

#include <stdbool.h>

enum {
    UNLIMITED = -1,
};

/// Lets `count` more threads be created, after which `pthread_create` gives EAGAIN.
void threads_allow(int count);

/// The threads that have been created and have not returned.
int threads_alive(void);

/// Fails one allocation on this thread, after `skipped` have succeeded. Check allocates too, so
/// assert nothing until `allocation_failed`.
void allocation_fail_after(int skipped);

/// Ends that, and says whether the allocation was reached.
bool allocation_failed(void);

/// How many blocks this thread has freed.
long blocks_freed(void);

#endif
