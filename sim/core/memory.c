#include "sim/core/memory.h"

#include "sim/core/capture.h"
#include "sim/core/coherence.h"
#include "sim/core/graph_memory.h"
#include "sim/core/handle.h"
#include "sim/core/pool.h"

#define PLAIN_ALIGNMENT 512
#define MOST_HOST_BYTES (UINT64_C(1) << 37)

/* These calls may wait for unrelated work on a real driver, and are barred during a capture. */
static sim_code begin_heavy_call(sim_context **out_context) {
    SIM_TRY(sim_context_current(out_context));
    sim.counts.blocking_calls++;
    return sim_capture_forbid_unsafe_call();
}

static sim_block *allocate_on_device(int device, uint64_t bytes) {
    uint64_t extent = sim_addresses_round(bytes);
    if (!sim_pool_make_room(device, extent))
        return NULL;
    char *storage = sim_storage_take(extent, false);
    uint64_t address = storage ? sim_addresses_take(extent, PLAIN_ALIGNMENT) : 0;
    if (address)
        return sim_block_add(SIM_PLAIN, address, extent, storage);
    if (storage)
        sim_storage_give(storage, extent, false);
    sim_device_refund(device, extent);
    return NULL;
}

sim_block *sim_memory_take(sim_block_kind kind, int device, uint64_t bytes) {
    sim_block *block = NULL;
    if (kind == SIM_PLAIN || kind == SIM_POOLED) {
        block = bytes <= sim.settings.memory ? allocate_on_device(device, bytes) : NULL;
    } else {
        char *storage = bytes <= MOST_HOST_BYTES ? sim_storage_take(bytes, true) : NULL;
        block = storage ? sim_block_add(kind, (uintptr_t)storage, bytes, storage) : NULL;
    }
    if (block) {
        block->kind = kind;
        block->device = device;
    }
    return block;
}

sim_code sim_memory_allocate(sim_block_kind kind, uint64_t *out_address, uint64_t bytes) {
    sim_context *context;
    SIM_NEED(out_address);
    SIM_TRY(begin_heavy_call(&context));
    *out_address = 0;
    if (bytes == 0)
        return sim_this_vendor.is_hip || sim_self.is_in_runtime || kind == SIM_PINNED
                   ? SIM_OK
                   : sim_complain(SIM_INVALID_VALUE, "the size is 0");
    sim_block *block = sim_memory_take(kind, context->device, bytes);
    if (!block)
        return SIM_OUT_OF_MEMORY;
    block->context = context;
    sim_block_note_allocation(block, bytes, 0);
    *out_address = block->range.start;
    return SIM_OK;
}

sim_code sim_memory_allocate_pitched(uint64_t *out_address, size_t *out_pitch, size_t width, size_t rows) {
    uint64_t bytes;
    SIM_NEED(out_pitch);
    *out_pitch = (width + PLAIN_ALIGNMENT - 1) / PLAIN_ALIGNMENT * PLAIN_ALIGNMENT;
    bool overflows = *out_pitch < width || __builtin_mul_overflow(*out_pitch, rows, &bytes);
    return overflows ? SIM_OUT_OF_MEMORY : sim_memory_allocate(SIM_PLAIN, out_address, bytes);
}

sim_code sim_memory_allocate_pinned(void **out_address, uint64_t bytes, unsigned flags, bool is_coherent) {
    uint64_t address;
    SIM_NEED(out_address);
    SIM_TRY(sim_memory_allocate(SIM_PINNED, &address, bytes));
    sim_block *block = sim_block_at(address);
    if (block) {
        block->flags = flags;
        block->is_incoherent = !is_coherent;
    }
    *out_address = (void *)(uintptr_t)address;
    return SIM_OK;
}

void sim_memory_discard(sim_block *block) {
    uint64_t extent = block->range.end - block->range.start;
    bool is_on_device = block->kind == SIM_PLAIN || block->kind == SIM_POOLED;
    if (block->kind != SIM_REGISTERED)
        sim_storage_give(block->bytes, extent, !is_on_device);
    if (is_on_device) {
        sim_addresses_give(block->range.start, extent);
        sim_device_refund(block->device, extent);
    }
    sim_block_remove(block);
}

static sim_block *block_starting_at(uint64_t address) {
    sim_block *block = sim_block_at(address);
    return block && block->range.start == address ? block : NULL;
}

static sim_code end_block(sim_block *block) {
    uint64_t address = block->range.start;
    if (block->is_of_graph) {
        const sim_work work = {.kind = SIM_FREE, .lifetime = {block, 0}};
        sim_graph_memory_issue(&work, 0);
        sim_graph_memory_execute(&work);
        return SIM_OK;
    }
    /* Programs on CUDA's runtime count on this wait, as Thrust does. The checker warns them that it is not
     * promised. */
    if ((sim_this_vendor.frees_wait || sim_self.is_in_runtime) && !block->pool) {
        SIM_TRY(sim_context_drain(block->context));
        sim_coherence_release();
        block = block_starting_at(address);
        if (!block)
            return sim_complain(SIM_INVALID_VALUE, "two threads free the same memory");
    }
    sim_block_note_free(block, 0);
    if (block->pool)
        sim_pool_take_back(block);
    else
        sim_memory_discard(block);
    return SIM_OK;
}

sim_code sim_memory_free(uint64_t address, bool is_pinned) {
    if (!address)
        return SIM_OK;
    sim.counts.blocking_calls++;
    SIM_TRY(sim_capture_forbid_unsafe_call());
    sim_block *block = block_starting_at(address);
    if (!block || block->is_variable || block->is_of_heap || (block->is_of_graph && !block->is_given_out) ||
        (is_pinned ? block->kind != SIM_PINNED
                   : (sim_block_is_host(block) && !block->pool) || block->kind == SIM_MAPPED))
        return sim_complain(SIM_INVALID_VALUE, "%p is not the start of a live %s allocation",
                            (void *)(uintptr_t)address, is_pinned ? "pinned" : "device");
    return end_block(block);
}

sim_code sim_memory_register(void *address, uint64_t bytes, bool is_read_only) {
    sim_context *context;
    SIM_NEED(address);
    SIM_TRY(begin_heavy_call(&context));
    if (bytes == 0 || bytes > UINT64_MAX - (uintptr_t)address)
        return sim_complain(SIM_INVALID_VALUE, "the size is 0 or too large");
    const sim_block *known = sim_block_in((uintptr_t)address, bytes);
    if (known)
        return known->kind == SIM_REGISTERED ? SIM_HOST_MEMORY_ALREADY_REGISTERED : SIM_INVALID_VALUE;
    sim_block *block = sim_block_add(SIM_REGISTERED, (uintptr_t)address, bytes, address);
    block->context = context;
    block->device = context->device;
    block->is_read_only = is_read_only;
    sim_block_note_allocation(block, bytes, 0);
    return SIM_OK;
}

sim_code sim_memory_unregister(void *address) {
    sim.counts.blocking_calls++;
    SIM_TRY(sim_capture_forbid_unsafe_call());
    sim_block *block = block_starting_at((uintptr_t)address);
    if (!block || block->kind != SIM_REGISTERED)
        return sim_complain(SIM_HOST_MEMORY_NOT_REGISTERED, "%p is not the start of a registration", address);
    return end_block(block);
}

sim_code sim_memory_device_pointer(uint64_t *out_address, const void *address) {
    SIM_NEED(out_address);
    const sim_block *block = sim_block_at((uintptr_t)address);
    *out_address = (uintptr_t)address;
    return block && sim_block_is_host(block) ? SIM_OK : SIM_INVALID_VALUE;
}

sim_code sim_memory_range(uint64_t *out_base, size_t *out_bytes, uint64_t address) {
    const sim_block *block = sim_block_at(address);
    if (!block)
        return SIM_NOT_FOUND;
    if (out_base)
        *out_base = block->range.start;
    if (out_bytes)
        *out_bytes = block->issued_bytes;
    return SIM_OK;
}

sim_code sim_memory_available(size_t *out_free, size_t *out_total) {
    sim_context *context;
    SIM_NEED(out_free && out_total);
    SIM_TRY(sim_context_current(&context));
    uint64_t used = sim_device_used(context->device);
    *out_total = sim.settings.memory;
    *out_free = used < sim.settings.memory ? sim.settings.memory - used : 0;
    return SIM_OK;
}

void sim_memory_end_context(const sim_context *context) {
    uint64_t address = 0;
    for (sim_block *block; (block = sim_block_in(address, UINT64_MAX - address));) {
        address = block->range.end;
        if (block->context != context || !block->issued_bytes)
            continue;
        if (!block->is_of_heap)
            sim_block_note_free(block, 0);
        sim_memory_discard(block);
    }
}
