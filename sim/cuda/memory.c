/* CUDA: allocating memory, and asking about it. */
#include "sim/core/memory.h"
#include "sim/core/access.h"
#include "sim/core/mapping.h"
#include "sim/cuda/entry.h"

#define REGISTER_READ_ONLY 8

enum {
    ITS_CONTEXT = 1,
    ITS_TYPE = 2,
    ITS_DEVICE_POINTER = 3,
    ITS_HOST_POINTER = 4,
    ITS_BUFFER_ID = 7,
    IS_MANAGED = 8,
    ITS_DEVICE = 9,
    ITS_START = 11,
    ITS_SIZE = 12,
    ITS_ACCESS = 16,
    ITS_POOL = 17,
    ITS_MAPPING_SIZE = 18,
    ITS_MAPPING_START = 19,
};

/* What the current device may do with a block. Host memory has the same answer with no current device. */
static unsigned access_to(const sim_block *block) {
    const sim_context *context = sim_context_peek();
    if (sim_block_is_host(block))
        return block->is_read_only ? SIM_MAY_READ : SIM_MAY_WRITE;
    if (!context)
        return 0;
    if (sim_access_is_granted(context->id, context->device, block, true))
        return SIM_MAY_WRITE;
    return sim_access_is_granted(context->id, context->device, block, false) ? SIM_MAY_READ : 0;
}

/* An unknown address has a zero for every answer. */
static sim_code attribute_of_pointer(void *out, int attribute, uint64_t address) {
    const sim_block none = {0}, *found = sim_block_at(address), *block = found ? found : &none;
    bool is_host = sim_block_is_host(block), is_managed = block->kind == SIM_MANAGED;
    /* The range of mapped memory is its whole reservation, so one array may span several mappings. */
    uint64_t start = block->range.start, bytes = block->issued_bytes;
    sim_mapping_find_reservation(address, &start, &bytes);
    switch (attribute) {
    case ITS_CONTEXT:
        return ANSWER(void *, out, block->context ? block->context->handle : NULL);
    case ITS_TYPE:
        return ANSWER(unsigned, out, found ? 2 - is_host : 0);
    case ITS_DEVICE_POINTER:
        return ANSWER(uint64_t, out, found ? address : 0);
    case ITS_HOST_POINTER:
        return ANSWER(uint64_t, out, is_host || is_managed ? address : 0);
    case ITS_BUFFER_ID:
        return ANSWER(uint64_t, out, block->id);
    case IS_MANAGED:
        return ANSWER(unsigned, out, is_managed);
    case ITS_DEVICE:
        return ANSWER(int, out, block->device);
    case ITS_START:
        return ANSWER(uint64_t, out, start);
    case ITS_SIZE:
        return ANSWER(size_t, out, bytes);
    case ITS_ACCESS:
        return ANSWER(unsigned, out, found ? access_to(block) : 0);
    case ITS_MAPPING_START:
        return ANSWER(uint64_t, out, block->range.start);
    case ITS_MAPPING_SIZE:
        return ANSWER(size_t, out, block->issued_bytes);
    case ITS_POOL:
        return ANSWER(void *, out, block->pool ? block->pool->handle : NULL);
    default:
        return sim_complain(SIM_NOT_SUPPORTED, "the simulator does not model pointer attribute %d",
                            attribute);
    }
}

static sim_code attributes_of_pointer(unsigned count, const int *attributes, void **outs, uint64_t address) {
    SIM_NEED(attributes && outs);
    for (unsigned i = 0; i < count; i++)
        SIM_TRY(attribute_of_pointer(outs[i], attributes[i], address));
    return SIM_OK;
}

CALM_ENTRY(cuPointerGetAttribute, (void *out, int attribute, uint64_t address),
           sim_block_at(address) ? attribute_of_pointer(out, attribute, address) : SIM_INVALID_VALUE)
CALM_ENTRY(cuPointerGetAttributes, (unsigned count, const int *attributes, void **outs, uint64_t address),
           attributes_of_pointer(count, attributes, outs, address))
ENTRY(cuMemGetAddressRange_v2, (uint64_t *base, size_t *bytes, uint64_t address),
      sim_memory_range(base, bytes, address))
ENTRY(cuMemGetInfo_v2, (size_t *available, size_t *total), sim_memory_available(available, total))

ENTRY(cuMemAlloc_v2, (uint64_t *address, size_t bytes), sim_memory_allocate(SIM_PLAIN, address, bytes))
ENTRY(cuMemAllocPitch_v2, (uint64_t *address, size_t *pitch, size_t width, size_t rows, unsigned item_size),
      sim_memory_allocate_pitched(address, pitch, width, rows))
ENTRY(cuMemAllocManaged, (uint64_t *address, size_t bytes, unsigned flags),
      sim_memory_allocate(SIM_MANAGED, address, bytes))
ENTRY(cuMemFree_v2, (uint64_t address), sim_memory_free(address, false))
ENTRY(cuMemAllocHost_v2, (void **address, size_t bytes), sim_memory_allocate_pinned(address, bytes, 0, true))
ENTRY(cuMemHostAlloc, (void **address, size_t bytes, unsigned flags),
      sim_memory_allocate_pinned(address, bytes, flags, true))
ENTRY(cuMemFreeHost, (void *address), sim_memory_free((uintptr_t)address, true))
ENTRY(cuMemHostRegister_v2, (void *address, size_t bytes, unsigned flags),
      sim_memory_register(address, bytes, (flags & REGISTER_READ_ONLY) != 0))
ENTRY(cuMemHostUnregister, (void *address), sim_memory_unregister(address))
ENTRY(cuMemHostGetDevicePointer_v2, (uint64_t *out, void *address, unsigned flags),
      sim_memory_device_pointer(out, address))

ENTRY(cuDeviceGetDefaultMemPool, (void **pool, int device), sim_pool_of_device(pool, device, true))
ENTRY(cuDeviceGetMemPool, (void **pool, int device), sim_pool_of_device(pool, device, false))
ENTRY(cuDeviceSetMemPool, (int device, void *pool), sim_pool_make_current(device, pool))
ENTRY(cuMemPoolCreate, (void **pool, const sim_placement *properties), sim_pool_create(pool, properties))
ENTRY(cuMemPoolDestroy, (void *pool), sim_pool_destroy(pool))
ENTRY(cuMemPoolSetAttribute, (void *pool, int attribute, void *value),
      sim_pool_attribute_access(pool, attribute, value, true))
ENTRY(cuMemPoolGetAttribute, (void *pool, int attribute, void *value),
      sim_pool_attribute_access(pool, attribute, value, false))
ENTRY(cuMemPoolTrimTo, (void *pool, size_t keep), sim_pool_trim(pool, keep))
ENTRY(cuMemPoolSetAccess, (void *pool, const sim_grant *grants, size_t count),
      sim_pool_set_access(pool, grants, count))
ENTRY(cuMemPoolGetAccess, (int *flags, void *pool, const sim_location *location),
      sim_pool_get_access(flags, pool, location))
STREAM_ENTRY(cuMemAllocAsync, (uint64_t *address, size_t bytes, void *stream),
             sim_pool_allocate(address, bytes, NULL, stream))
STREAM_ENTRY(cuMemAllocFromPoolAsync, (uint64_t *address, size_t bytes, void *pool, void *stream),
             pool ? sim_pool_allocate(address, bytes, pool, stream)
                  : sim_complain(SIM_INVALID_VALUE, "the pool is null"))
STREAM_ENTRY(cuMemFreeAsync, (uint64_t address, void *stream), sim_pool_free(address, stream))

ENTRY(cuMemGetAllocationGranularity, (size_t *bytes, const sim_placement *properties, int option),
      ANSWER(size_t, bytes, SIM_MAPPING_GRANULE))
ENTRY(cuMemCreate, (uint64_t *handle, size_t bytes, const sim_placement *properties, uint64_t flags),
      sim_physical_create(handle, bytes, properties))
ENTRY(cuMemRetainAllocationHandle, (uint64_t *handle, uint64_t address), sim_physical_retain(handle, address))
ENTRY(cuMemRelease, (uint64_t handle), sim_physical_release(handle))
ENTRY(cuMemAddressReserve, (uint64_t *address, size_t bytes, size_t alignment, uint64_t hint, uint64_t flags),
      sim_mapping_reserve(address, bytes, alignment))
ENTRY(cuMemAddressFree, (uint64_t address, size_t bytes), sim_mapping_unreserve(address, bytes))
ENTRY(cuMemMap, (uint64_t address, size_t bytes, size_t offset, uint64_t handle, uint64_t flags),
      sim_mapping_map(address, bytes, offset, handle))
ENTRY(cuMemUnmap, (uint64_t address, size_t bytes), sim_mapping_unmap(address, bytes))
ENTRY(cuMemSetAccess, (uint64_t address, size_t bytes, const sim_grant *grants, size_t count),
      sim_mapping_set_access(address, bytes, grants, count))
ENTRY(cuMemGetAccess, (unsigned long long *flags, const sim_location *location, uint64_t address),
      sim_mapping_get_access(flags, location, address))
