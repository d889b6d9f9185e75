#include "sim/core/pool.h"

#include "sim/core/capture.h"
#include "sim/core/graph_memory.h"
#include "sim/core/handle.h"
#include "sim/core/memory.h"

#include <string.h>

#define ON_A_DEVICE 1
#define ON_THE_HOST 2
#define ON_A_HOST_NODE 3
#define CANDIDATES_TRIED 16

static LIST(sim_pool *) pools; /* destroyed ones too, until their last block has gone */
static sim_pool *defaults[SIM_MAX_DEVICES], *chosen[SIM_MAX_DEVICES];

sim_code sim_location_check(const sim_location *location) {
    SIM_NEED(location);
    if (location->type != ON_A_DEVICE)
        return sim_complain(SIM_NOT_SUPPORTED, "the simulator models only locations that are devices");
    return sim_device_check(location->id);
}

sim_code sim_grant_check(const sim_grant *grant, int owner) {
    SIM_TRY(sim_location_check(&grant->location));
    if (grant->flags != 0 && grant->flags != SIM_MAY_READ && grant->flags != SIM_MAY_WRITE)
        return sim_complain(SIM_INVALID_VALUE, "unknown access flags %#x", grant->flags);
    if (grant->flags && grant->location.id != owner && !sim_device_can_reach(grant->location.id, owner))
        return sim_complain(SIM_INVALID_DEVICE, "device %d cannot reach device %d", grant->location.id,
                            owner);
    return SIM_OK;
}

/* ---- Idle blocks ------------------------------------------------------------------------------------- */

static uint64_t extent_of(const sim_block *block) {
    return block->range.end - block->range.start;
}

static void add_to(sim_pool *pool, sim_pool_attribute total, uint64_t bytes) {
    uint64_t *now = &pool->attributes[total], *most = now + 1;
    *now += bytes;
    *most = *now > *most ? *now : *most;
}

static void trim(sim_pool *pool, uint64_t keep_bytes) {
    size_t kept = 0;
    for (size_t i = 0; i < pool->spare.count; i++) {
        sim_block *block = pool->spare.items[i];
        if (pool->attributes[SIM_POOL_RESERVED] > keep_bytes && !block->pending_changes) {
            pool->attributes[SIM_POOL_RESERVED] -= extent_of(block);
            sim_memory_discard(block);
        } else {
            pool->spare.items[kept++] = block;
        }
    }
    pool->spare.count = kept;
}

void sim_pool_release_excess(void) {
    for (size_t i = pools.count; i-- > 0;) {
        sim_pool *pool = pools.items[i];
        uint64_t threshold = pool->handle ? pool->attributes[SIM_POOL_THRESHOLD] : 0;
        if (pool->attributes[SIM_POOL_RESERVED] > threshold)
            trim(pool, threshold);
        if (!pool->handle && !pool->attributes[SIM_POOL_RESERVED]) {
            pools.items[i] = pools.items[--pools.count];
            free((void *)pool->spare.items);
            free(pool);
        }
    }
}

bool sim_pool_make_room(int device, uint64_t bytes) {
    if (sim_device_charge(device, bytes))
        return true;
    for (size_t i = 0; i < pools.count; i++)
        if (pools.items[i]->device == device)
            trim(pools.items[i], 0);
    return sim_device_charge(device, bytes);
}

sim_code sim_pool_trim(const void *handle, uint64_t keep_bytes) {
    SIM_FIND(sim_pool, pool, SIM_POOL, handle);
    trim(pool, keep_bytes);
    return SIM_OK;
}

/* ---- Pools ------------------------------------------------------------------------------------------- */

static sim_pool *new_pool(int device) {
    sim_pool *pool = heap_zeroed(sizeof *pool);
    *pool = (sim_pool){.id = sim_new_id(), .device = device};
    pool->handle = sim_handle_open(SIM_POOL, pool);
    pool->access[device] = SIM_MAY_WRITE;
    for (int i = SIM_POOL_FOLLOWS_EVENTS; i <= SIM_POOL_ADDS_WAITS; i++)
        pool->attributes[i] = 1;
    LIST_PUSH(pools, pool);
    return pool;
}

sim_code sim_pool_create(void **out_handle, const sim_placement *placement) {
    SIM_NEED(out_handle && placement);
    bool is_on_host = placement->location.type == ON_THE_HOST || placement->location.type == ON_A_HOST_NODE;
    if (!is_on_host)
        SIM_TRY(sim_location_check(&placement->location));
    if (!sim.settings.has_pools)
        return SIM_NOT_SUPPORTED;
    SIM_TRY(sim_capture_forbid_unsafe_call());
    sim_pool *pool = new_pool(is_on_host ? 0 : placement->location.id);
    pool->is_on_host = is_on_host;
    pool->access[pool->device] = is_on_host ? 0 : SIM_MAY_WRITE;
    *out_handle = pool->handle;
    sim.counts.pools++;
    return SIM_OK;
}

sim_code sim_pool_destroy(const void *handle) {
    SIM_FIND(sim_pool, pool, SIM_POOL, handle);
    if (pool->is_default)
        return sim_complain(SIM_INVALID_VALUE, "a default pool cannot be destroyed");
    for (int device = 0; device < SIM_MAX_DEVICES; device++)
        sim.counts.pool_grants -= (pool->is_on_host || device != pool->device) && pool->access[device];
    if (chosen[pool->device] == pool)
        chosen[pool->device] = NULL;
    check_pool_destroy(pool->id);
    sim_handle_close(SIM_POOL, handle);
    pool->handle = NULL;
    sim.counts.pools--;
    sim_pool_release_excess();
    return SIM_OK;
}

sim_code sim_pool_of_device(void **out_handle, int device, bool is_default) {
    SIM_NEED(out_handle);
    SIM_TRY(sim_device_check(device));
    if (!sim.settings.has_pools)
        return SIM_NOT_SUPPORTED;
    if (!defaults[device]) {
        defaults[device] = new_pool(device);
        defaults[device]->is_default = true;
    }
    *out_handle = (is_default || !chosen[device] ? defaults : chosen)[device]->handle;
    return SIM_OK;
}

sim_code sim_pool_make_current(int device, const void *handle) {
    SIM_FIND(sim_pool, pool, SIM_POOL, handle);
    if (pool->device != device)
        return sim_complain(SIM_INVALID_VALUE, "the pool is of device %d", pool->device);
    chosen[device] = pool;
    return SIM_OK;
}

sim_code sim_pool_attribute_access(const void *handle, int attribute, void *value, bool sets) {
    SIM_NEED(value);
    SIM_FIND(sim_pool, pool, SIM_POOL, handle);
    if (attribute < 1 || attribute >= SIM_POOL_ATTRIBUTES ||
        (sets && (attribute == SIM_POOL_RESERVED || attribute == SIM_POOL_USED)))
        return sim_complain(SIM_INVALID_VALUE, "attribute %d cannot be %s", attribute, sets ? "set" : "read");
    uint64_t *stored = &pool->attributes[attribute];
    if (attribute >= SIM_POOL_THRESHOLD)
        memcpy(sets ? stored : value, sets ? value : stored, sizeof *stored);
    else if (sets)
        *stored = *(int *)value != 0;
    else
        *(int *)value = (int)*stored;
    return SIM_OK;
}

sim_code sim_pool_set_access(const void *handle, const sim_grant *grants, size_t count) {
    SIM_NEED(grants);
    SIM_FIND(sim_pool, pool, SIM_POOL, handle);
    for (size_t i = 0; i < count; i++) {
        SIM_TRY(sim_grant_check(&grants[i], pool->is_on_host ? grants[i].location.id : pool->device));
        int device = grants[i].location.id;
        if (!pool->is_on_host && device == pool->device && grants[i].flags != SIM_MAY_WRITE)
            return sim_complain(SIM_INVALID_DEVICE, "a pool's own device cannot lose its access");
        sim.counts.pool_grants += (uint64_t)((grants[i].flags != 0) - (pool->access[device] != 0));
        pool->access[device] = (uint8_t)grants[i].flags;
        check_pool_access(pool->id, device, grants[i].flags != 0);
    }
    return SIM_OK;
}

sim_code sim_pool_get_access(int *out_flags, const void *handle, const sim_location *location) {
    SIM_NEED(out_flags);
    SIM_FIND(sim_pool, pool, SIM_POOL, handle);
    SIM_TRY(sim_location_check(location));
    *out_flags = pool->access[location->id];
    return SIM_OK;
}

/* ---- Allocating and freeing -------------------------------------------------------------------------- */

static bool may_reuse(const sim_pool *pool, const sim_block *block, const sim_stream *stream) {
    if (!block->freeing || block->freeing->work.stream == stream->id)
        return true;
    if (block->freeing->is_done)
        return pool->attributes[SIM_POOL_IS_OPPORTUNISTIC] || pool->attributes[SIM_POOL_FOLLOWS_EVENTS];
    return pool->attributes[SIM_POOL_FOLLOWS_EVENTS] && sim_op_follows(stream->tail, block->freeing);
}

/* With no stream, any block of the size will do. */
static sim_block *take_spare(sim_pool *pool, uint64_t extent, const sim_stream *stream) {
    int tried = 0;
    for (size_t i = pool->spare.count; i-- > 0 && tried < CANDIDATES_TRIED;) {
        sim_block *block = pool->spare.items[i];
        if (extent_of(block) != extent)
            continue;
        tried++;
        if (stream && !may_reuse(pool, block, stream))
            continue;
        memmove((void *)&pool->spare.items[i], (void *)&pool->spare.items[i + 1],
                (--pool->spare.count - i) * sizeof(sim_block *));
        return block;
    }
    return NULL;
}

/* A hidden wait would hide a missing one, so it is added only when memory has run out. */
static sim_block *find_block(sim_pool *pool, uint64_t bytes, const sim_stream *stream, sim_op **out_wait) {
    uint64_t extent = bytes <= sim.settings.memory ? sim_addresses_round(bytes) : 0;
    sim_block *block = take_spare(pool, extent, stream);
    if (block)
        return block;
    block = pool->is_on_host && extent ? sim_memory_take(SIM_PINNED, 0, extent)
                                       : sim_memory_take(SIM_POOLED, pool->device, bytes);
    if (block) {
        block->pool = pool;
        add_to(pool, SIM_POOL_RESERVED, extent);
    } else if (pool->attributes[SIM_POOL_ADDS_WAITS]) {
        block = take_spare(pool, extent, NULL);
        *out_wait = block ? block->freeing : NULL;
    }
    return block;
}

static sim_code find_stream(const void *handle, sim_stream **out_stream) {
    SIM_TRY(sim_stream_find(handle, out_stream));
    return sim_capture_admit(*out_stream);
}

sim_code sim_pool_allocate(uint64_t *out_address, uint64_t bytes, const void *handle,
                           const void *stream_handle) {
    sim_stream *stream;
    SIM_NEED(out_address);
    SIM_TRY(find_stream(stream_handle, &stream));
    if (!handle)
        SIM_TRY(sim_pool_of_device((void **)&handle, stream->context->device, false));
    SIM_FIND(sim_pool, pool, SIM_POOL, handle);
    *out_address = 0;
    if (bytes == 0)
        return SIM_OK;
    if (sim_stream_defers(stream))
        return sim_graph_memory_allocate(out_address, bytes, pool, stream);
    sim_op *hidden_wait = NULL;
    sim_block *block = find_block(pool, bytes, stream, &hidden_wait);
    if (!block)
        return SIM_OUT_OF_MEMORY;
    add_to(pool, SIM_POOL_USED, extent_of(block));
    block->pending_changes++;
    sim_block_note_allocation(block, bytes, stream->id);
    *out_address = block->range.start;
    return sim_stream_submit(stream, &(sim_work){.kind = SIM_ALLOCATE, .lifetime = {block, bytes}},
                             hidden_wait);
}

void sim_pool_take_back(sim_block *block) {
    block->pool->attributes[SIM_POOL_USED] -= extent_of(block);
    LIST_PUSH(block->pool->spare, block);
}

sim_code sim_pool_free(uint64_t address, const void *stream_handle) {
    sim_stream *stream;
    SIM_TRY(find_stream(stream_handle, &stream));
    if (!address)
        return SIM_OK;
    sim_block *block = sim_block_at(address);
    if (!block || block->range.start != address || (block->kind > SIM_POOLED && !block->pool) ||
        block->is_variable || block->is_of_heap ||
        (block->is_of_graph && !block->is_given_out && !sim_stream_defers(stream)))
        return sim_complain(SIM_INVALID_VALUE, "%p is not the start of a live device allocation",
                            (void *)(uintptr_t)address);
    if (sim_stream_defers(stream))
        return sim_graph_memory_free(block, stream);
    sim_work work = {.kind = SIM_FREE, .lifetime = {block, 0}};
    SIM_TRY(sim_stream_submit(stream, &work, NULL));
    if (block->is_of_graph) {
        sim_graph_memory_issue(&work, stream->id);
        return SIM_OK;
    }
    block->pending_changes++;
    sim_block_note_free(block, stream->id);
    sim_op_replace(&block->freeing, stream->tail);
    if (block->pool)
        sim_pool_take_back(block);
    return SIM_OK;
}

void sim_pool_execute(const sim_work *work) {
    sim_block *block = work->lifetime.block;
    if (block->is_of_graph) {
        sim_graph_memory_execute(work);
        return;
    }
    block->live_bytes = work->lifetime.bytes;
    block->pending_changes--;
    if (!block->pool)
        sim_memory_discard(block);
    else if (work->kind == SIM_FREE)
        sim_storage_poison(block->bytes, extent_of(block));
}
