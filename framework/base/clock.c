#include <bulkhead/base.h>

#include <time.h>

uint64_t bh_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * BH_SECOND + (uint64_t)now.tv_nsec;
}
