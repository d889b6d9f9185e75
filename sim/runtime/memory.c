/* CUDA's runtime: allocating memory, and asking about it. */
#include "sim/core/memory.h"
#include "sim/core/pool.h"
#include "sim/core/stream.h"
#include "sim/runtime/calls.h"
#include "sim/runtime/symbols.h"

#define REGISTER_READ_ONLY 8
#define NO_DEVICE (-2)

enum {
    UNREGISTERED_MEMORY,
    HOST_MEMORY,
    DEVICE_MEMORY,
    MANAGED_MEMORY,
};

/* The start of cudaPointerAttributes. */
typedef struct pointer_attributes {
    int type, device;
    void *device_pointer, *host_pointer;
} pointer_attributes;

static sim_code describe_pointer(pointer_attributes *out, void *pointer) {
    SIM_NEED(out);
    const sim_block *block = sim_block_at((uintptr_t)pointer);
    int type = !block                       ? UNREGISTERED_MEMORY
               : sim_block_is_host(block)   ? HOST_MEMORY
               : block->kind == SIM_MANAGED ? MANAGED_MEMORY
                                            : DEVICE_MEMORY;
    *out = (pointer_attributes){type, block ? block->device : NO_DEVICE, block ? pointer : NULL,
                                type == DEVICE_MEMORY ? NULL : pointer};
    return SIM_OK;
}

static sim_code allocate_box(sim_pitched *out, sim_box extent) {
    size_t rows;
    SIM_NEED(out);
    *out = (sim_pitched){.width = extent.x, .rows = extent.y};
    return __builtin_mul_overflow(extent.y, extent.z, &rows)
               ? SIM_OUT_OF_MEMORY
               : sim_memory_allocate_pitched(&out->address, &out->pitch, extent.x, rows);
}

static sim_code flags_of_pinned(unsigned *out_flags, uint64_t address) {
    const sim_block *block = sim_block_at(address);
    return block && sim_block_is_host(block) ? ANSWER(unsigned, out_flags, block->flags) : SIM_INVALID_VALUE;
}

/* Managed memory is everywhere at once here, so a hint about its place is only checked. */
static sim_code check_managed(uint64_t address, size_t bytes) {
    const sim_block *block = sim_block_at(address);
    if (!block || block->kind != SIM_MANAGED || bytes > block->issued_bytes - (address - block->range.start))
        return sim_complain(SIM_INVALID_VALUE, "the %zu bytes at %p are not managed memory", bytes,
                            (void *)(uintptr_t)address);
    return SIM_OK;
}

static sim_code size_of_symbol(size_t *out_bytes, const void *symbol) {
    SIM_NEED(out_bytes);
    return sim_symbol_address(&(uint64_t){0}, out_bytes, symbol, 0, 0);
}

RUNTIME_ENTRY(cudaMalloc, (uint64_t *address, size_t bytes), sim_memory_allocate(SIM_PLAIN, address, bytes))
RUNTIME_ENTRY(cudaMallocPitch, (uint64_t *address, size_t *pitch, size_t width, size_t rows),
              sim_memory_allocate_pitched(address, pitch, width, rows))
RUNTIME_ENTRY(cudaMalloc3D, (sim_pitched * memory, sim_box extent), allocate_box(memory, extent))
RUNTIME_ENTRY(cudaMallocManaged, (uint64_t *address, size_t bytes, unsigned flags),
              sim_memory_allocate(SIM_MANAGED, address, bytes))
RUNTIME_ENTRY(cudaFree, (uint64_t address), sim_memory_free(address, false))
RUNTIME_ENTRY(cudaMallocHost, (void **address, size_t bytes),
              sim_memory_allocate_pinned(address, bytes, 0, true))
RUNTIME_ENTRY(cudaHostAlloc, (void **address, size_t bytes, unsigned flags),
              sim_memory_allocate_pinned(address, bytes, flags, true))
RUNTIME_ENTRY(cudaFreeHost, (uint64_t address), sim_memory_free(address, true))
RUNTIME_ENTRY(cudaHostRegister, (void *address, size_t bytes, unsigned flags),
              sim_memory_register(address, bytes, (flags & REGISTER_READ_ONLY) != 0))
RUNTIME_ENTRY(cudaHostUnregister, (void *address), sim_memory_unregister(address))
RUNTIME_ENTRY(cudaHostGetDevicePointer, (uint64_t *out, void *address, unsigned flags),
              sim_memory_device_pointer(out, address))
RUNTIME_ENTRY(cudaHostGetFlags, (unsigned *flags, uint64_t address), flags_of_pinned(flags, address))
RUNTIME_ENTRY(cudaMemGetInfo, (size_t *available, size_t *total),
              sim_memory_available(available ? available : &(size_t){0}, total ? total : &(size_t){0}))
CALM_RUNTIME_ENTRY(cudaPointerGetAttributes, (pointer_attributes * attributes, void *pointer),
                   describe_pointer(attributes, pointer))
RUNTIME_ENTRY(cudaGetSymbolAddress, (uint64_t *address, const void *symbol),
              sim_symbol_address(address, NULL, symbol, 0, 0))
RUNTIME_ENTRY(cudaGetSymbolSize, (size_t *bytes, const void *symbol), size_of_symbol(bytes, symbol))

RUNTIME_ENTRY(cudaMemAdvise, (uint64_t address, size_t bytes), check_managed(address, bytes))
RUNTIME_ENTRY(cudaMemAdvise_v2, (uint64_t address, size_t bytes), check_managed(address, bytes))
RUNTIME_STREAM_ENTRY(cudaMemPrefetchAsync_v2,
                     (uint64_t address, size_t bytes, sim_location location, unsigned flags, void *stream),
                     THEN(check_managed(address, bytes), sim_stream_mark(stream)))
RUNTIME_STREAM_ENTRY(cudaStreamAttachMemAsync, (void *stream, uint64_t address, size_t bytes, unsigned flags),
                     THEN(check_managed(address, bytes), sim_stream_mark(stream)))

RUNTIME_ENTRY(cudaDeviceGetDefaultMemPool, (void **pool, int device), sim_pool_of_device(pool, device, true))
RUNTIME_ENTRY(cudaDeviceGetMemPool, (void **pool, int device), sim_pool_of_device(pool, device, false))
RUNTIME_ENTRY(cudaDeviceSetMemPool, (int device, void *pool), sim_pool_make_current(device, pool))
RUNTIME_ENTRY(cudaMemGetDefaultMemPool, (void **pool, const sim_location *location, int type),
              THEN(sim_location_check(location), sim_pool_of_device(pool, location->id, true)))
RUNTIME_ENTRY(cudaMemGetMemPool, (void **pool, const sim_location *location, int type),
              THEN(sim_location_check(location), sim_pool_of_device(pool, location->id, false)))
RUNTIME_ENTRY(cudaMemSetMemPool, (const sim_location *location, int type, void *pool),
              THEN(sim_location_check(location), sim_pool_make_current(location->id, pool)))
RUNTIME_ENTRY(cudaMemPoolCreate, (void **pool, const sim_placement *properties),
              sim_pool_create(pool, properties))
RUNTIME_ENTRY(cudaMemPoolDestroy, (void *pool), sim_pool_destroy(pool))
RUNTIME_ENTRY(cudaMemPoolSetAttribute, (void *pool, int attribute, void *value),
              sim_pool_attribute_access(pool, attribute, value, true))
RUNTIME_ENTRY(cudaMemPoolGetAttribute, (void *pool, int attribute, void *value),
              sim_pool_attribute_access(pool, attribute, value, false))
RUNTIME_ENTRY(cudaMemPoolTrimTo, (void *pool, size_t keep), sim_pool_trim(pool, keep))
RUNTIME_ENTRY(cudaMemPoolSetAccess, (void *pool, const sim_grant *grants, size_t count),
              sim_pool_set_access(pool, grants, count))
RUNTIME_ENTRY(cudaMemPoolGetAccess, (int *flags, void *pool, const sim_location *location),
              sim_pool_get_access(flags, pool, location))
RUNTIME_STREAM_ENTRY(cudaMallocAsync, (uint64_t *address, size_t bytes, void *stream),
                     sim_pool_allocate(address, bytes, NULL, stream))
RUNTIME_STREAM_ENTRY(cudaMallocFromPoolAsync, (uint64_t *address, size_t bytes, void *pool, void *stream),
                     pool ? sim_pool_allocate(address, bytes, pool, stream)
                          : sim_complain(SIM_INVALID_VALUE, "the pool is null"))
RUNTIME_STREAM_ENTRY(cudaFreeAsync, (uint64_t address, void *stream), sim_pool_free(address, stream))
