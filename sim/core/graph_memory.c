#include "sim/core/graph_memory.h"

#include "sim/core/memory.h"

#include <string.h>

/* cudaGraphMemAttributeType has the bytes in use and their peak, and then the same two for those reserved. */
enum {
    IS_PEAK = 1,
    ATTRIBUTES = 4,
};

static struct {
    uint64_t bytes, peak;
} held[SIM_MAX_DEVICES];

sim_code sim_graph_memory_attribute(int device, int attribute, uint64_t *value, bool sets) {
    SIM_TRY(sim_device_check(device));
    SIM_NEED(value && attribute >= 0 && attribute < ATTRIBUTES);
    if (sets && (!(attribute & IS_PEAK) || *value != 0))
        return sim_complain(SIM_INVALID_VALUE, "only a peak can be set, and only to 0");
    if (sets)
        held[device].peak = held[device].bytes;
    else
        *value = attribute & IS_PEAK ? held[device].peak : held[device].bytes;
    return SIM_OK;
}

static void count(const sim_block *block, bool is_added) {
    if (sim_block_is_host(block))
        return;
    uint64_t size = block->range.end - block->range.start;
    uint64_t bytes = held[block->device].bytes += is_added ? size : -size;
    if (bytes > held[block->device].peak)
        held[block->device].peak = bytes;
}

sim_code sim_graph_memory_allocate(uint64_t *out_address, uint64_t bytes, const sim_pool *like,
                                   sim_stream *stream) {
    sim_block *block = like->is_on_host ? sim_memory_take(SIM_PINNED, 0, bytes)
                                        : sim_memory_take(SIM_POOLED, like->device, bytes);
    if (!block)
        return SIM_OUT_OF_MEMORY;
    block->pool = heap_zeroed(sizeof *block->pool);
    memcpy(block->pool->access, like->access, sizeof like->access);
    block->id = sim_new_id();
    /* Other nodes may name it from now on. Whether they may touch it is decided when they run. */
    block->issued_bytes = bytes;
    block->is_of_graph = true;
    count(block, true);
    *out_address = block->range.start;
    sim_graph_memory_retain(block);
    return sim_stream_submit(stream, &(sim_work){.kind = SIM_ALLOCATE, .lifetime = {block, bytes}}, NULL);
}

sim_code sim_graph_memory_free(sim_block *block, sim_stream *stream) {
    if (!block->is_of_graph)
        return sim_complain(SIM_INVALID_VALUE, "a graph can free only what a graph allocated");
    sim_graph_memory_retain(block);
    return sim_stream_submit(stream, &(sim_work){.kind = SIM_FREE, .lifetime = {block, 0}}, NULL);
}

void sim_graph_memory_retain(sim_block *block) {
    block->pending_changes++;
}

void sim_graph_memory_release(sim_block *block) {
    if (--block->pending_changes || block->is_given_out)
        return;
    count(block, false);
    free(block->pool);
    sim_memory_discard(block);
}

void sim_graph_memory_issue(const sim_work *work, uint64_t lane) {
    sim_block *block = work->lifetime.block;
    sim_graph_memory_retain(block);
    if (block->is_given_out)
        check_free(block->range.start, lane);
    block->is_given_out = work->kind == SIM_ALLOCATE;
    if (block->is_given_out)
        check_allocate(
            &(check_memory){.kind = block->kind == SIM_PINNED ? CHECK_MEMORY_PINNED : CHECK_MEMORY_POOL,
                            .device = block->device,
                            .address = block->range.start,
                            .bytes = block->issued_bytes,
                            .stream = lane});
}

void sim_graph_memory_execute(const sim_work *work) {
    sim_block *block = work->lifetime.block;
    block->live_bytes = work->lifetime.bytes;
    sim_storage_poison(block->bytes, block->issued_bytes);
    sim_graph_memory_release(block);
}
