/* A cache of freed blocks, by size. A pool has one for each shard of threads. Each function locks it. */
#ifndef TOW_MEMORY_CACHE_H
#define TOW_MEMORY_CACHE_H

#include "base/lock.h"
#include "memory/block.h"
#include "memory/progress.h"

typedef struct tow__bin {
    tow__list pending; /* not yet seen to be idle */
    tow__list idle;
} tow__bin;

/* All zero is empty. */
typedef struct tow__cache {
    _Alignas(TOW__CACHE_LINE) tow__freed freed;
    tow__lock lock;
    uint64_t clock;
    tow__gauge pending_bytes;
    tow__gauge idle_bytes;
    tow__gauge hits;
    tow__bin bins[TOW__SIZE_CLASSES];
} tow__cache;

/* How hard to look for a block. Each includes those before it. */
typedef enum tow__search {
    TOW__SEARCH_KNOWN, /* known not to hold the first user back; makes no driver call */
    TOW__SEARCH_POLL,  /* found to be idle by a few queries */
    TOW__SEARCH_ANY,   /* whatever it still awaits */
} tow__search;

/* Removes a block of at least `capacity` in its class, or returns null. With a null `first_user`, only
 * TOW__SEARCH_ANY gives one that is not idle. */
tow__block *tow__cache_take(tow__cache *cache, uint64_t capacity, const tow_stream *first_user,
                            tow__search search);

/* Adds a block that is known to be idle. */
void tow__cache_put_idle(tow__cache *cache, tow__block *block);

/* The pending bytes, the latest frees included. No driver call, and no lock if there are none of those. */
uint64_t tow__cache_pending_bytes(tow__cache *cache);

/* Asks about every pending block. */
void tow__cache_poll(tow__cache *cache, tow__progress *progress);

/* Moves idle blocks to `evicted`, the longest unused first, until they add up to `bytes`. Returns their sum.
 */
uint64_t tow__cache_evict(tow__cache *cache, uint64_t bytes, tow__list *evicted);

/* Aborts unless each block is in the bin for its size, and the gauges agree with the bins. The caller holds
 * the lock. */
void tow__cache_validate(const tow__cache *cache);

#endif
