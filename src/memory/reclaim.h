/* Finding the freed buffers of a whole runtime whose last use is complete. These may run release callbacks,
 * so hold no lock. */
#ifndef TOW_MEMORY_RECLAIM_H
#define TOW_MEMORY_RECLAIM_H

#include "memory/pool.h"

/* Asks about every freed buffer, and frees what the pools need not keep. */
void tow__reclaim(tow_runtime *runtime, tow__progress *progress);

/* Asks about those whose end could make room in `pool` for a block of `capacity`. */
void tow__reclaim_for(tow__pool *pool, uint64_t capacity, tow__progress *progress);

/* Asks about the pool's own blocks alone, which runs no callback. */
void tow__reclaim_pool(tow__pool *pool, tow__progress *progress);

/* Whether more bytes await their last use than the pending-free limit allows. Polls before it says so. */
bool tow__reclaim_is_over_limit(tow_runtime *runtime);

/* The same after polling the pools alone, which runs no callback. */
bool tow__reclaim_pools_over_limit(tow_runtime *runtime);

/* Blocks until they no longer do. */
tow_status tow__reclaim_down_to_limit(tow_runtime *runtime);

#endif
