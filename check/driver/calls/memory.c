/* Allocations and frees. A free is told before the driver runs it, since another thread may be given the
 * address at once. */
#include "check/driver/calls/call.h"
#include "check/support/map.h"

#include <pthread.h>

/* The leading parameters of all calls that allocate a number of bytes. */
typedef struct allocation {
    const uint64_t *address;
    size_t bytes;
} allocation;

/* What the Sanitizer library told of the latest block that this thread's call made. */
static _Thread_local Sanitizer_ResourceMemoryData latest;

/* Numbers by handle. The driver reuses a handle of physical memory even while that is still mapped. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static number_map physicals, host_pools;

static void remember(number_map *map, uint64_t handle, uint64_t number) {
    pthread_mutex_lock(&lock);
    if (number)
        map_put(map, handle, (void *)(uintptr_t)number);
    else
        map_take(map, handle);
    pthread_mutex_unlock(&lock);
}

static uint64_t recall(const number_map *map, uint64_t handle) {
    pthread_mutex_lock(&lock);
    uint64_t number = (uintptr_t)map_get(map, handle);
    pthread_mutex_unlock(&lock);
    return number;
}

static check_memory describe(const gpu_context *context, check_memory_kind kind, uint64_t address,
                             uint64_t bytes) {
    return (check_memory){kind, context ? context->device : 0, address, bytes,
                          .context = context ? context->id : 0};
}

static void tell(const gpu_context *context, check_memory_kind kind, uint64_t address, uint64_t bytes) {
    check_memory memory = describe(context, kind, address, bytes);
    check_allocate(&memory);
}

static void tell_allocation(const driver_call *call, check_memory_kind kind) {
    const allocation *made = call->parameters;
    tell(call->context, kind, *made->address, made->bytes);
}

static void after_device(driver_call *call) {
    tell_allocation(call, CHECK_MEMORY_DEVICE);
}

static void after_managed(driver_call *call) {
    tell_allocation(call, CHECK_MEMORY_MANAGED);
}

static void after_pinned(driver_call *call) {
    tell_allocation(call, CHECK_MEMORY_PINNED);
}

static void after_pitched(driver_call *call) {
    const cuMemAllocPitch_v2_params *made = call->parameters;
    tell(call->context, CHECK_MEMORY_DEVICE, *made->dptr, *made->pPitch * made->Height);
}

static void after_register(driver_call *call) {
    const cuMemHostRegister_v2_params *range = call->parameters;
    bool is_device_io = range->Flags & CU_MEMHOSTREGISTER_IOMEMORY; /* which a mere read may disturb */
    tell(call->context, is_device_io ? CHECK_MEMORY_DEVICE : CHECK_MEMORY_REGISTERED, (uintptr_t)range->p,
         range->bytesize);
}

static void after_map(driver_call *call) {
    const cuMemMap_params *range = call->parameters;
    check_memory memory = describe(call->context, CHECK_MEMORY_DEVICE, range->ptr, range->size);
    memory.physical = range->offset ? 0 : recall(&physicals, range->handle);
    memory.physical = memory.physical ? memory.physical : fresh_ids(1);
    check_allocate(&memory);
}

/* All such calls return the handle first. */
static void after_physical(driver_call *call) {
    remember(&physicals, **(const CUmemGenericAllocationHandle **)call->parameters, fresh_ids(1));
}

static void after_physical_import(driver_call *call) {
    check_unchecked(CHECK_GAP_OTHER_PROCESS);
    after_physical(call);
}

static void note_pool(CUmemoryPool pool, const CUmemLocation *location, CUmemAllocationType type) {
    remember(&host_pools, (uintptr_t)pool,
             type == CU_MEM_ALLOCATION_TYPE_PINNED && location->type != CU_MEM_LOCATION_TYPE_DEVICE);
}

static void after_pool_creation(driver_call *call) {
    const cuMemPoolCreate_params *made = call->parameters;
    note_pool(*made->pool, &made->poolProps->location, made->poolProps->allocType);
}

static void after_pool_lookup(driver_call *call) {
    const struct {
        CUmemoryPool *pool;
        const CUmemLocation *location;
        CUmemAllocationType type;
    } *found = call->parameters;
    note_pool(*found->pool, found->location, found->type);
}

static void before_unmap(driver_call *call) {
    const cuMemUnmap_params *range = call->parameters;
    for (uint64_t at = range->ptr, end; at && at < range->ptr + range->size; at = end) {
        end = check_allocation_end(at);
        check_free(at, 0);
    }
}

static void tell_pooled(const driver_call *call, check_memory_kind kind) {
    const allocation *made = call->parameters;
    check_memory memory = describe(call->context, kind, *made->address, made->bytes);
    memory.stream = call_stream(call);
    if (latest.address == memory.address && latest.device >= 0) {
        memory.device = latest.device;
        memory.pool = (uintptr_t)latest.memoryPool;
    }
    if (memory.stream)
        check_allocate(&memory);
}

static void after_from_default_pool(driver_call *call) {
    tell_pooled(call, CHECK_MEMORY_POOL);
}

static void after_from_pool(driver_call *call) {
    CUmemoryPool pool = ((cuMemAllocFromPoolAsync_params *)call->parameters)->pool;
    tell_pooled(call, recall(&host_pools, (uintptr_t)pool) ? CHECK_MEMORY_PINNED : CHECK_MEMORY_POOL);
}

static void after_import(driver_call *call) {
    const allocation *made = call->parameters;
    check_unchecked(CHECK_GAP_OTHER_PROCESS);
    if (latest.address == *made->address)
        tell(call->context, CHECK_MEMORY_DEVICE, latest.address, latest.size);
}

static void after_export(driver_call *call) {
    (void)call;
    check_unchecked(CHECK_GAP_OTHER_PROCESS);
}

static void before_free(driver_call *call) {
    check_free(*(uint64_t *)call->parameters, 0);
}

static void before_free_in_order(driver_call *call) {
    uint64_t stream = call_stream(call);
    if (stream)
        check_free(*(uint64_t *)call->parameters, stream);
}

static void after_pool_destruction(driver_call *call) {
    uintptr_t pool = (uintptr_t)((cuMemPoolDestroy_params *)call->parameters)->pool;
    remember(&host_pools, pool, 0);
    check_pool_destroy(pool);
}

void memory_on_resource(Sanitizer_CallbackId id, const void *data) {
    const Sanitizer_ResourceMemoryData *block = data;
    const Sanitizer_ResourceMempoolData *pool = data;
    switch (id) {
    case SANITIZER_CBID_RESOURCE_DEVICE_MEMORY_ALLOC:
    case SANITIZER_CBID_RESOURCE_MEMORY_ALLOC_ASYNC:
    case SANITIZER_CBID_RESOURCE_MEMPOOL_IMPORT_POINTER:
        if (block->flags & SANITIZER_MEMORY_FLAG_PEER)
            break;
        latest = *block;
        if (block->flags & SANITIZER_MEMORY_FLAG_MODULE)
            tell(context_find(block->context),
                 block->flags & SANITIZER_MEMORY_FLAG_MANAGED ? CHECK_MEMORY_MANAGED : CHECK_MEMORY_DEVICE,
                 block->address, block->size);
        break;
    case SANITIZER_CBID_RESOURCE_MEMPOOL_PEER_ACCESS_ENABLED:
    case SANITIZER_CBID_RESOURCE_MEMPOOL_PEER_ACCESS_DISABLING:
        check_pool_access((uintptr_t)pool->memoryPool, pool->peerDevice,
                          id == SANITIZER_CBID_RESOURCE_MEMPOOL_PEER_ACCESS_ENABLED);
        break;
    default:
        break;
    }
}

const call_rule memory_rules[] = {
    RULE(cuMemAlloc_v2, 0, NULL, after_device),
    RULE(cuMemAllocPitch_v2, 0, NULL, after_pitched),
    RULE(cuMemAllocManaged, 0, NULL, after_managed),
    RULE(cuMemAllocHost_v2, 0, NULL, after_pinned),
    RULE(cuMemHostAlloc, 0, NULL, after_pinned),
    RULE(cuMemHostRegister, 0, NULL, after_register),
    RULE(cuMemHostRegister_v2, 0, NULL, after_register),
    RULE(cuMemCreate, 0, NULL, after_physical),
    RULE(cuMemImportFromShareableHandle, 0, NULL, after_physical_import),
    RULE(cuMulticastCreate, 0, NULL, after_physical),
    RULE(cuMemPoolCreate, 0, NULL, after_pool_creation),
    RULE(cuMemGetDefaultMemPool, 0, NULL, after_pool_lookup),
    RULE(cuMemGetMemPool, 0, NULL, after_pool_lookup),
    RULE(cuMemMap, 0, NULL, after_map),
    RULE(cuMemUnmap, 0, before_unmap, NULL),
    STREAM_RULE(cuMemAllocAsync, hStream, 0, NULL, after_from_default_pool),
    STREAM_RULE(cuMemAllocFromPoolAsync, hStream, 0, NULL, after_from_pool),
    RULE(cuIpcOpenMemHandle, 0, NULL, after_import),
    RULE(cuIpcOpenMemHandle_v2, 0, NULL, after_import),
    RULE(cuMemPoolImportPointer, 0, NULL, after_import),
    RULE(cuIpcGetMemHandle, 0, NULL, after_export),
    RULE(cuMemPoolExportPointer, 0, NULL, after_export),
    RULE(cuMemExportToShareableHandle, 0, NULL, after_export),
    RULE(cuMemPoolDestroy, 0, NULL, after_pool_destruction),
    RULE(cuMemFree_v2, 0, before_free, NULL),
    RULE(cuMemFreeHost, 0, before_free, NULL),
    RULE(cuMemHostUnregister, 0, before_free, NULL),
    RULE(cuIpcCloseMemHandle, 0, before_free, NULL),
    STREAM_RULE(cuMemFreeAsync, hStream, 0, before_free_in_order, NULL),
    {0},
};
