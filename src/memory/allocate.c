/* Which block an allocation gets, and what it does when there is none. */
#include "memory/allocate.h"

#include "base/log.h"
#include "memory/pool.h"
#include "memory/reclaim.h"
#include "memory/wrap.h"

#include <inttypes.h>

enum {
    /* A caller that never waits would otherwise fill the pending-free limit with millions of small blocks. */
    MOST_PENDING_OF_A_SIZE = 4096
};

static bool has_backlog(tow__cache *cache, uint64_t capacity) {
    tow__lock_acquire(&cache->lock);
    bool backlog = cache->bins[tow__size_class(capacity)].pending.count >= MOST_PENDING_OF_A_SIZE;
    tow__lock_release(&cache->lock);
    return backlog;
}

/* Whether waiting for other blocks could ever make room. */
static bool could_fit(tow__pool *pool, uint64_t capacity) {
    bool on_device = pool->source.memory == TOW_MEMORY_DEVICE;
    return capacity <= tow__gauge_read(&pool->limit) &&
           (!on_device || pool->source.device->total_bytes == 0 ||
            capacity <= pool->source.device->total_bytes);
}

/* After the pool has refused to grow, in the order of what each step costs the caller. */
static tow_status recover(tow__pool *pool, tow__cache *cache, uint64_t capacity, const tow_stream *first_user,
                          bool runs_callbacks, tow__block **out_block) {
    tow__log(TOW__LOG_MEMORY, "the pool for %s is short of %" PRIu64 " bytes", pool->name, capacity);
    /* A block that awaits one stream is better than a free that may await them all. */
    tow__search search = tow__source_free_may_stall(&pool->source) ? TOW__SEARCH_ANY : TOW__SEARCH_POLL;
    uint64_t waiting = UINT64_MAX;
    for (uint32_t round = 0;;) {
        tow__progress progress = {0};
        if (runs_callbacks)
            tow__reclaim_for(pool, capacity, &progress);
        else
            tow__reclaim_pool(pool, &progress);
        if (tow__pool_reuse(pool, cache, capacity, first_user, search, out_block))
            return TOW_OK;
        /* A release callback may have given the driver memory, so any progress earns a try. */
        bool made_room = tow__pool_make_room(pool, capacity);
        if (made_room || progress.waiting < waiting || progress.waiting == 0) {
            tow_status status = tow__pool_grow(pool, capacity, out_block);
            if (status != TOW_ERROR_OUT_OF_MEMORY || (progress.waiting == 0 && !made_room))
                return status;
        }
        if (tow__pool_reuse(pool, cache, capacity, first_user, TOW__SEARCH_ANY, out_block))
            return TOW_OK;
        TOW__TRY(progress.status);
        waiting = progress.waiting;
        TOW__TRY(tow__progress_pause(&round));
    }
}

static tow_status allocate_after_miss(tow__pool *pool, tow__cache *cache, uint64_t capacity,
                                      const tow_stream *first_user, bool runs_callbacks,
                                      tow__block **out_block) {
    if (tow__pool_reuse(pool, cache, capacity, first_user, TOW__SEARCH_POLL, out_block))
        return TOW_OK;
    bool over_limit = runs_callbacks ? tow__reclaim_is_over_limit(pool->runtime)
                                     : tow__reclaim_pools_over_limit(pool->runtime);
    if (over_limit || has_backlog(cache, capacity)) {
        if (tow__pool_reuse(pool, cache, capacity, first_user, TOW__SEARCH_ANY, out_block))
            return TOW_OK;
    }
    if (over_limit && runs_callbacks)
        TOW__TRY(tow__reclaim_down_to_limit(pool->runtime));
    tow__pool_shed(pool);

    tow_status status = tow__pool_grow(pool, capacity, out_block);
    if (status == TOW_ERROR_OUT_OF_MEMORY && could_fit(pool, capacity))
        status = recover(pool, cache, capacity, first_user, runs_callbacks, out_block);
    if (status == TOW_ERROR_OUT_OF_MEMORY)
        return tow__fail(
            status, "the pool for %s holds %" PRIu64 " bytes and is out of memory for %" PRIu64 " more: %s",
            pool->name, tow__gauge_read(&pool->held_bytes), capacity, tow__error_message());
    return status;
}

static tow_status allocate(tow_runtime *runtime, tow_memory memory, int32_t device, uint64_t bytes,
                           const tow_stream *first_user, bool runs_callbacks, tow_buffer **out_buffer) {
    tow__pool *pool;
    TOW__TRY(tow__pool_find(runtime, memory, device, &pool));
    if (memory == TOW_MEMORY_DEVICE)
        TOW__TRY(tow__device_check(pool->source.device));
    if (bytes > TOW__BLOCK_MAX_BYTES)
        return tow__fail(TOW_ERROR_OUT_OF_MEMORY,
                         "bytes is %" PRIu64 ", but a buffer holds %" PRIu64 " at most", bytes,
                         TOW__BLOCK_MAX_BYTES);
    tow__cache *cache = tow__pool_cache(pool);
    if (!cache)
        return TOW_ERROR_OUT_OF_MEMORY;

    uint64_t capacity = tow__size_round(bytes ? bytes : 1);
    tow__block *block = tow__cache_take(cache, capacity, first_user, TOW__SEARCH_KNOWN);
    if (!block)
        TOW__TRY(allocate_after_miss(pool, cache, capacity, first_user, runs_callbacks, &block));
    block->last_user = first_user;
    *out_buffer = tow__block_hand_out(block, bytes, &cache->freed);
    return TOW_OK;
}

tow_status tow__buffer_allocate(tow_runtime *runtime, tow_memory memory, int32_t device, uint64_t bytes,
                                const tow_stream *first_user, tow_buffer **out_buffer) {
    return allocate(runtime, memory, device, bytes, first_user, true, out_buffer);
}

tow_status tow__buffer_allocate_scratch(tow_runtime *runtime, tow_memory memory, int32_t device,
                                        uint64_t bytes, const tow_stream *first_user,
                                        tow_buffer **out_buffer) {
    return allocate(runtime, memory, device, bytes, first_user, false, out_buffer);
}

tow_status tow__buffer_wrap(tow_runtime *runtime, void *address, uint64_t bytes,
                            const tow_wrap_options *options, const char *name, tow_buffer **out_buffer) {
    if (tow__wraps_expect(runtime->wraps, (uintptr_t)address, options->release ? bytes : 0) &&
        tow__reclaim_is_over_limit(runtime))
        TOW__TRY(tow__reclaim_down_to_limit(runtime));
    return tow__wraps_add(runtime, address, bytes, options, name, out_buffer);
}
