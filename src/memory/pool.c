#include "memory/pool.h"

#include "base/heap.h"
#include "base/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Idle blocks serve only their own size. Beyond this share of a GPU they go back to the driver's pool, which
 * can split and join them; beyond this much of the heap, to the system. */
#define IDLE_SHARE_OF_DEVICE 16
#define IDLE_HEAP_BYTES (UINT64_C(512) << 20)

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static uint64_t excess(uint64_t amount, uint64_t allowed) {
    return amount > allowed ? amount - allowed : 0;
}

static tow__cache *cache_at(tow__pool *pool, uint32_t shard) {
    return atomic_load_explicit(&pool->caches[shard], memory_order_acquire);
}

tow_status tow__pool_create(tow_runtime *runtime, tow_memory memory, tow__device *device, uint64_t limit,
                            tow__pool **out_pool) {
    tow__pool *pool = tow__heap_allocate_aligned(TOW__CACHE_LINE, sizeof *pool);
    if (!pool)
        return TOW_ERROR_OUT_OF_MEMORY;
    *pool = (tow__pool){.runtime = runtime, .limit = limit ? limit : UINT64_MAX};
    if (memory == TOW_MEMORY_DEVICE)
        snprintf(pool->name, sizeof pool->name, "device %d", device->ordinal);
    else
        snprintf(pool->name, sizeof pool->name, "%s memory",
                 memory == TOW_MEMORY_PINNED ? "pinned" : "pageable");

    tow_status status = tow__source_open(&pool->source, memory, device);
    if (status != TOW_OK) {
        tow__error error;
        tow__error_save(&error, status);
        tow__pool_destroy(pool);
        (void)tow__error_restore(&error);
        return status;
    }
    pool->idle_allowance = tow__source_free_may_stall(&pool->source) ? UINT64_MAX
                           : pool->source.kind == TOW__POINTER_POOL
                               ? device->total_bytes / IDLE_SHARE_OF_DEVICE
                               : IDLE_HEAP_BYTES;
    *out_pool = pool;
    return TOW_OK;
}

void tow__pool_destroy(tow__pool *pool) {
    if (!pool)
        return;
    tow__source_close(&pool->source);
    for (uint32_t shard = 0; shard < TOW__SHARDS; shard++)
        tow__heap_free(cache_at(pool, shard));
    tow__heap_free(pool);
}

tow_status tow__pool_find(const tow_runtime *runtime, tow_memory memory, int32_t device,
                          tow__pool **out_pool) {
    if (memory == TOW_MEMORY_DEVICE) {
        tow__device *enrolled;
        TOW__TRY(tow__runtime_device(runtime, device, &enrolled));
        *out_pool = runtime->device_pools[device];
    } else if (memory == TOW_MEMORY_PINNED || memory == TOW_MEMORY_PAGEABLE) {
        *out_pool = runtime->pools[runtime->device_count + (memory == TOW_MEMORY_PAGEABLE)];
    } else {
        return tow__fail(
            TOW_ERROR_ARGUMENT,
            "memory is %u; it must be TOW_MEMORY_DEVICE, TOW_MEMORY_PINNED or TOW_MEMORY_PAGEABLE", memory);
    }
    return TOW_OK;
}

tow__cache *tow__pool_cache(tow__pool *pool) {
    uint32_t shard = tow__shard_of_thread();
    tow__cache *cache = cache_at(pool, shard);
    if (cache)
        return cache;
    tow__cache *fresh = tow__heap_allocate_aligned(TOW__CACHE_LINE, sizeof *fresh);
    if (!fresh)
        return NULL;
    memset(fresh, 0, sizeof *fresh);
    if (atomic_compare_exchange_strong(&pool->caches[shard], &cache, fresh))
        return fresh;
    tow__heap_free(fresh);
    return cache;
}

bool tow__pool_reuse(tow__pool *pool, tow__cache *own, uint64_t capacity, const tow_stream *first_user,
                     tow__search search, tow__block **out_block) {
    tow__block *block = tow__cache_take(own, capacity, first_user, search);
    for (uint32_t shard = 0; !block && shard < TOW__SHARDS; shard++) {
        tow__cache *cache = cache_at(pool, shard);
        if (cache && cache != own)
            block = tow__cache_take(cache, capacity, first_user, search);
    }
    *out_block = block;
    return block != NULL;
}

static tow_status create_block(tow__pool *pool, uint64_t capacity, tow__block **out_block) {
    const tow__source *source = &pool->source;
    tow__block *block = tow__heap_allocate_aligned(_Alignof(tow__block), sizeof *block);
    if (!block)
        return TOW_ERROR_OUT_OF_MEMORY;
    memset(block, 0, sizeof *block);
    void *address = NULL;
    tow_status status = tow__source_allocate(source, capacity, &address);
    if (status == TOW_OK) {
        block->capacity = capacity;
        block->buffer.kind = source->kind;
        block->buffer.device = source->memory == TOW_MEMORY_DEVICE ? source->device->ordinal : -1;
        block->buffer.driver_pool = source->driver_pool.native;
        block->buffer.address = block->buffer.kernel_address = (uintptr_t)address;
        block->buffer.bytes = capacity;
        status = tow__buffer_start(&block->buffer, pool->runtime);
    }
    if (status == TOW_OK) {
        *out_block = block;
        return TOW_OK;
    }
    if (address)
        tow__source_free(source, address);
    tow__heap_free(block);
    return status;
}

tow_status tow__pool_grow(tow__pool *pool, uint64_t capacity, tow__block **out_block) {
    uint64_t limit = tow__gauge_read(&pool->limit);
    if (!tow__gauge_reserve(&pool->held_bytes, capacity, limit, NULL))
        return tow__fail(TOW_ERROR_OUT_OF_MEMORY, "its limit is %" PRIu64 " bytes; see tow_pool_set_limit()",
                         limit);
    tow_status status = create_block(pool, capacity, out_block);
    if (status != TOW_OK) {
        atomic_fetch_sub(&pool->held_bytes, capacity);
        return status;
    }
    tow__gauge_raise(&pool->peak_bytes, tow__gauge_read(&pool->held_bytes));
    atomic_fetch_add_explicit(&pool->misses, 1, memory_order_relaxed);
    tow__log(TOW__LOG_MEMORY, "the pool for %s grows by %" PRIu64 " bytes", pool->name, capacity);
    return TOW_OK;
}

static uint64_t idle_bytes(tow__pool *pool) {
    uint64_t sum = 0;
    for (uint32_t shard = 0; shard < TOW__SHARDS; shard++) {
        tow__cache *cache = cache_at(pool, shard);
        sum += cache ? tow__gauge_read(&cache->idle_bytes) : 0;
    }
    return sum;
}

/* Frees with no lock held, since the driver may take long. Returns how much went. */
static uint64_t free_idle(tow__pool *pool, uint64_t bytes) {
    tow__list evicted = {0};
    uint64_t sum = 0;
    for (uint32_t shard = 0; shard < TOW__SHARDS && sum < bytes; shard++) {
        tow__cache *cache = cache_at(pool, shard);
        sum += cache ? tow__cache_evict(cache, bytes - sum, &evicted) : 0;
    }
    if (sum == 0)
        return 0;
    TOW__EACH(block, &evicted, tow__block, buffer.link) {
        tow__tracker_renew(&block->buffer.tracker);
        tow__tracker_detach(&block->buffer.tracker);
        tow__source_free(&pool->source, (void *)block->buffer.address);
        tow__heap_free(block);
    }
    atomic_fetch_sub(&pool->held_bytes, sum);
    tow__log(TOW__LOG_MEMORY, "the pool for %s shrinks by %" PRIu64 " bytes", pool->name, sum);
    return sum;
}

uint64_t tow__pool_excess(tow__pool *pool, uint64_t capacity) {
    return excess(tow__gauge_read(&pool->held_bytes) + capacity, tow__gauge_read(&pool->limit));
}

bool tow__pool_make_room(tow__pool *pool, uint64_t capacity) {
    uint64_t over = tow__pool_excess(pool, capacity);
    if (over > 0)
        return idle_bytes(pool) >= over && free_idle(pool, over) > 0;
    /* Memory that a driver pool keeps may be in pieces too small to use, until it is given back. */
    return free_idle(pool, UINT64_MAX) > 0 && tow__source_trim(&pool->source) == TOW_OK;
}

uint64_t tow__pool_pending_bytes(tow__pool *pool) {
    uint64_t sum = 0;
    for (uint32_t shard = 0; shard < TOW__SHARDS; shard++) {
        tow__cache *cache = cache_at(pool, shard);
        sum += cache ? tow__cache_pending_bytes(cache) : 0;
    }
    return sum;
}

void tow__pool_poll(tow__pool *pool, tow__progress *progress) {
    for (uint32_t shard = 0; shard < TOW__SHARDS; shard++) {
        tow__cache *cache = cache_at(pool, shard);
        if (cache)
            tow__cache_poll(cache, progress);
    }
}

void tow__pool_shed(tow__pool *pool) {
    free_idle(pool, excess(idle_bytes(pool), pool->idle_allowance));
}

tow_status tow__pool_trim(tow__pool *pool, uint64_t keep_bytes) {
    free_idle(pool, excess(idle_bytes(pool), keep_bytes));
    return tow__source_trim(&pool->source);
}

tow_status tow__pool_set_limit(tow__pool *pool, uint64_t bytes) {
    atomic_store(&pool->limit, bytes ? bytes : UINT64_MAX);
    return free_idle(pool, tow__pool_excess(pool, 0)) > 0 ? tow__source_trim(&pool->source) : TOW_OK;
}

void tow__pool_describe(tow__pool *pool, tow_pool_info *info) {
    /* Other threads move blocks meanwhile, so the parts are cut to fit the whole. */
    uint64_t held = tow__gauge_read(&pool->held_bytes), limit = tow__gauge_read(&pool->limit);
    info->pending_bytes = smaller(tow__pool_pending_bytes(pool), held);
    info->cached_bytes = smaller(idle_bytes(pool), held - info->pending_bytes);
    info->used_bytes = held - info->pending_bytes - info->cached_bytes;
    info->peak_bytes = tow__gauge_read(&pool->peak_bytes);
    info->limit_bytes = limit == UINT64_MAX ? 0 : limit;
    info->cache_hits = 0;
    for (uint32_t shard = 0; shard < TOW__SHARDS; shard++) {
        tow__cache *cache = cache_at(pool, shard);
        info->cache_hits += cache ? tow__gauge_read(&cache->hits) : 0;
    }
    info->allocations = info->cache_hits + tow__gauge_read(&pool->misses);
}
