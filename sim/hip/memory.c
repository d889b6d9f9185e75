/* HIP: allocating memory, and asking about it. */
#include "sim/core/memory.h"
#include "sim/core/mapping.h"
#include "sim/hip/entry.h"

#define MAPPED_FLAG 2
#define RANGE_START 11

static sim_code allocate_pinned(void **out_address, size_t bytes, unsigned flags) {
    if ((flags & hipHostMallocCoherent) && (flags & hipHostMallocNonCoherent))
        return sim_complain(SIM_INVALID_VALUE, "memory cannot be both coherent and not");
    bool is_coherent = flags == 0 || (flags & (hipHostMallocCoherent | MAPPED_FLAG));
    return sim_memory_allocate_pinned(out_address, bytes, flags,
                                      is_coherent && !(flags & hipHostMallocNonCoherent));
}

static sim_code describe_pointer(hip_pointer_attributes *attributes, void *address) {
    SIM_NEED(attributes);
    const sim_block *block = sim_block_at((uintptr_t)address);
    *attributes = (hip_pointer_attributes){.type = hipMemoryTypeUnregistered, .device = -2};
    if (!block)
        return SIM_OK;
    bool is_managed = block->kind == SIM_MANAGED;
    *attributes = (hip_pointer_attributes){
        .type = is_managed                 ? hipMemoryTypeManaged
                : sim_block_is_host(block) ? hipMemoryTypeHost
                                           : hipMemoryTypeDevice,
        .device = block->device,
        .devicePointer = address,
        .hostPointer = block->kind >= SIM_MANAGED ? address : NULL,
        .isManaged = is_managed,
        .allocationFlags = block->flags,
    };
    return SIM_OK;
}

CALM_HIP_ENTRY(hipPointerGetAttributes, (hip_pointer_attributes * attributes, void *address),
               describe_pointer(attributes, address))
CALM_HIP_ENTRY(hipPointerGetAttribute, (uint64_t *out, int attribute, uint64_t address),
               attribute == RANGE_START ? sim_memory_range(out, NULL, address) : sim_call_unmodelled())
CALM_HIP_ENTRY(hipMemGetAddressRange, (uint64_t *base, size_t *bytes, uint64_t address),
               sim_memory_range(base, bytes, address))
CALM_HIP_ENTRY(hipMemGetAccess, (unsigned long long *flags, const sim_location *location, uint64_t address),
               sim_mapping_get_access(flags, location, address))
HIP_ENTRY(hipMemGetInfo, (size_t *available, size_t *total), sim_memory_available(available, total))
HIP_ENTRY(hipMalloc, (uint64_t *address, size_t bytes), sim_memory_allocate(SIM_PLAIN, address, bytes))
HIP_ENTRY(hipMallocManaged, (uint64_t *address, size_t bytes, unsigned flags),
          sim_memory_allocate(SIM_MANAGED, address, bytes))
HIP_ENTRY(hipFree, (uint64_t address), sim_memory_free(address, false))
HIP_ENTRY(hipHostMalloc, (void **address, size_t bytes, unsigned flags),
          allocate_pinned(address, bytes, flags))
HIP_ENTRY(hipHostAlloc, (void **address, size_t bytes, unsigned flags),
          allocate_pinned(address, bytes, flags))
HIP_ENTRY(hipMallocHost, (void **address, size_t bytes), allocate_pinned(address, bytes, 0))
HIP_ENTRY(hipMallocPitch, (uint64_t *address, size_t *pitch, size_t width, size_t rows),
          sim_memory_allocate_pitched(address, pitch, width, rows))
HIP_ENTRY(hipFreeHost, (uint64_t address), sim_memory_free(address, true))
HIP_ENTRY(hipHostFree, (uint64_t address), sim_memory_free(address, true))
HIP_ENTRY(hipHostRegister, (void *address, size_t bytes, unsigned flags),
          sim_memory_register(address, bytes, false))
HIP_ENTRY(hipHostUnregister, (void *address), sim_memory_unregister(address))
HIP_ENTRY(hipHostGetDevicePointer, (uint64_t *out, void *address, unsigned flags),
          sim_memory_device_pointer(out, address))

HIP_ENTRY(hipDeviceGetDefaultMemPool, (void **pool, int device), sim_pool_of_device(pool, device, true))
HIP_ENTRY(hipDeviceGetMemPool, (void **pool, int device), sim_pool_of_device(pool, device, false))
HIP_ENTRY(hipDeviceSetMemPool, (int device, void *pool), sim_pool_make_current(device, pool))
HIP_ENTRY(hipMemPoolSetAttribute, (void *pool, int attribute, void *value),
          sim_pool_attribute_access(pool, attribute, value, true))
HIP_ENTRY(hipMemPoolGetAttribute, (void *pool, int attribute, void *value),
          sim_pool_attribute_access(pool, attribute, value, false))
HIP_ENTRY(hipMemPoolTrimTo, (void *pool, size_t keep), sim_pool_trim(pool, keep))
HIP_ENTRY(hipMemPoolCreate, (void **pool, const sim_placement *properties), sim_pool_create(pool, properties))
HIP_ENTRY(hipMemPoolDestroy, (void *pool), sim_pool_destroy(pool))
HIP_ENTRY(hipMemPoolSetAccess, (void *pool, const sim_grant *grants, size_t count),
          sim_pool_set_access(pool, grants, count))
HIP_ENTRY(hipMallocAsync, (uint64_t *address, size_t bytes, void *stream),
          sim_pool_allocate(address, bytes, NULL, stream))
HIP_ENTRY(hipMallocFromPoolAsync, (uint64_t *address, size_t bytes, void *pool, void *stream),
          sim_pool_allocate(address, bytes, pool, stream))
HIP_ENTRY(hipFreeAsync, (uint64_t address, void *stream), sim_pool_free(address, stream))

HIP_ENTRY(hipMemCreate, (uint64_t *handle, size_t bytes, const sim_placement *properties, uint64_t flags),
          sim_physical_create(handle, bytes, properties))
HIP_ENTRY(hipMemRelease, (uint64_t handle), sim_physical_release(handle))
HIP_ENTRY(hipMemAddressReserve,
          (uint64_t *address, size_t bytes, size_t alignment, uint64_t hint, uint64_t flags),
          sim_mapping_reserve(address, bytes, alignment))
HIP_ENTRY(hipMemAddressFree, (uint64_t address, size_t bytes), sim_mapping_unreserve(address, bytes))
HIP_ENTRY(hipMemMap, (uint64_t address, size_t bytes, size_t offset, uint64_t handle, uint64_t flags),
          sim_mapping_map(address, bytes, offset, handle))
HIP_ENTRY(hipMemUnmap, (uint64_t address, size_t bytes), sim_mapping_unmap(address, bytes))
HIP_ENTRY(hipMemSetAccess, (uint64_t address, size_t bytes, const sim_grant *grants, size_t count),
          sim_mapping_set_access(address, bytes, grants, count))
