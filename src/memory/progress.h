/* What the keepers of freed buffers (caches, staging and wraps) have in common. */
#ifndef TOW_MEMORY_PROGRESS_H
#define TOW_MEMORY_PROGRESS_H

#include "base/thread.h"
#include "memory/buffer.h"

/* Threads are spread over this many copies of a structure, so that they do not share its lock. */
#define TOW__SHARDS 16
#define TOW__CACHE_LINE 64

/* The one that had the fewest living threads when this thread first asked. */
uint32_t tow__shard_of_thread(void);

/* Empties a stack of freed buffers, and returns them linked by `next`, the first freed first. */
static inline tow_buffer *tow__freed_take(tow__freed *freed) {
    if (!atomic_load_explicit(freed, memory_order_relaxed))
        return NULL;
    tow_buffer *ordered = NULL;
    for (tow_buffer *buffer = atomic_exchange_explicit(freed, NULL, memory_order_acquire); buffer;) {
        tow_buffer *next = buffer->next;
        buffer->next = ordered;
        ordered = buffer;
        buffer = next;
    }
    return ordered;
}

/* A count that is written under a lock and read without it. */
typedef _Atomic uint64_t tow__gauge;

static inline uint64_t tow__gauge_read(const tow__gauge *gauge) {
    return atomic_load_explicit(gauge, memory_order_relaxed);
}

static inline void tow__gauge_add(tow__gauge *gauge, uint64_t amount) {
    atomic_store_explicit(gauge, tow__gauge_read(gauge) + amount, memory_order_relaxed);
}

static inline void tow__gauge_subtract(tow__gauge *gauge, uint64_t amount) {
    atomic_store_explicit(gauge, tow__gauge_read(gauge) - amount, memory_order_relaxed);
}

/* Adds `bytes` to `total` unless that would pass `limit`, and raises `peak`, which may be null. */
bool tow__gauge_reserve(tow__gauge *total, uint64_t bytes, uint64_t limit, tow__gauge *peak);
void tow__gauge_raise(tow__gauge *peak, uint64_t value);

/* What a round of polling found. Start it as all zero. */
typedef struct tow__progress {
    uint64_t waiting;   /* freed buffers that still await a use */
    uint64_t releasing; /* those that do not, but whose callback has yet to return, on some thread */
    tow_status status;  /* of the latest query that failed; the thread has its message */
} tow__progress;

/* Notes the answer of a poll, and says whether the memory may be given up. An error is no completion, except
 * that a closed runtime has drained what it could, and lets go of what a dead device will never finish. */
bool tow__progress_note(tow__progress *progress, const tow_runtime *runtime, tow_status answer);

/* How a keeper looks through its freed buffers for those whose last use is complete. */
typedef struct tow__sweep {
    /* The sweep ends once this many are found busy. With 0, it asks the driver nothing and ends at the first.
     */
    uint64_t patience;
    bool in_order; /* a busy one stays first; otherwise it goes last, so that a stalled stream's do not hide
                      others */
    /* If set, stands in for a poll of the buffer's tracker, which needs some patience. */
    tow_status (*poll)(tow_buffer *buffer, bool may_query);
    /* Takes over a buffer that has left the list. Returns whether the sweep goes on. */
    bool (*reclaim)(void *keeper, tow_buffer *buffer);
    void *keeper;
} tow__sweep;

/* The one way in which freed memory is reclaimed. `pending` lists buffers by their `link`, under the keeper's
 * lock. */
void tow__sweep_run(tow__list *pending, tow__sweep sweep, tow__progress *progress);

/* Pauses between rounds of polling, longer each time. Waiting for whichever stream finishes first cannot be
 * done on an event. Start `*round` at 0. Fails only if the thread is interrupted. */
tow_status tow__progress_pause(uint32_t *round);

#endif
