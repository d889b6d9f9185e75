#include "sim/core/graph_memory.h"

#include "sim/core/memory.h"

#include <string.h>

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
