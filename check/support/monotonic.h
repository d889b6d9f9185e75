/* The time, by a source that never goes back. */
#ifndef CHECK_SUPPORT_MONOTONIC_H
#define CHECK_SUPPORT_MONOTONIC_H

#include <stdint.h>
#include <time.h>

static inline uint64_t monotonic_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

#endif
