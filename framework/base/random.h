// Quick random numbers, for identifiers and sampling. Not for secrets.
#ifndef BH_BASE_RANDOM_H
#define BH_BASE_RANDOM_H

#include <stdint.h>

/// The next number of the SplitMix64 sequence at `state`.
static inline uint64_t bh_random(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

#endif
