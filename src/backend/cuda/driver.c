/* CUDA's entries in the table. */
#include "backend/cuda/api.h"
#include "backend/keeper.h"
#include "kernels/catalog.h"

#include <stdatomic.h>

static CUdeviceptr device_pointer(const void *address) {
    return (uintptr_t)address;
}

static CUmemLocation location_of(int32_t gpu) {
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu};
}

/* ---- Contexts ---------------------------------------------------------------------------------------- */

static tow__code pop_context(void) {
    CUcontext popped;
    return tow__cuda.cuCtxPopCurrent_v2(&popped);
}

/* A primary context keeps its handle for the life of the process. */
static _Atomic(CUcontext) primaries[TOW_MAX_DEVICES];

static bool is_known_primary(CUcontext context) {
    for (int gpu = 0; gpu < TOW_MAX_DEVICES; gpu++)
        if (atomic_load_explicit(&primaries[gpu], memory_order_relaxed) == context)
            return true;
    return false;
}

static tow__code open_context(tow__place *place) {
    CUcontext context = NULL;
    CUdevice device = tow__cuda_devices[place->gpu];
    CUresult code = place->is_own_context ? tow__cuda.cuCtxCreate_v2(&context, 0, device)
                                          : tow__cuda.cuDevicePrimaryCtxRetain(&context, device);
    place->context = context;
    if (!place->is_own_context)
        primaries[place->gpu] = context;
    if (code != CUDA_SUCCESS || !place->is_own_context)
        return code;
    /* Creating a context pushes it; destroying it pops it too. */
    code = pop_context();
    if (code != CUDA_SUCCESS)
        tow__cuda.cuCtxDestroy_v2(context);
    return code;
}

static tow__code close_context(const tow__place *place) {
    return place->is_own_context ? tow__cuda.cuCtxDestroy_v2(place->context)
                                 : tow__cuda.cuDevicePrimaryCtxRelease_v2(tow__cuda_devices[place->gpu]);
}

static tow__code enter(const tow__place *place, tow__visit *visit) {
    CUcontext current = NULL;
    CUresult code = tow__cuda.cuCtxGetCurrent(&current);
    if (code != CUDA_SUCCESS || current == place->context)
        return code;
    code = tow__cuda.cuCtxPushCurrent_v2(place->context);
    visit->has_switched = code == CUDA_SUCCESS;
    visit->previous_context = is_known_primary(current) ? NULL : current;
    return code;
}

static tow__code leave(const tow__visit *visit) {
    (void)visit;
    return pop_context();
}

static tow__code free_bytes(uint64_t *out_bytes) {
    size_t available, total;
    CUresult code = tow__cuda.cuMemGetInfo_v2(&available, &total);
    if (code == CUDA_SUCCESS)
        *out_bytes = available;
    return code;
}

static tow__code synchronize(void) {
    return tow__cuda.cuCtxSynchronize();
}

/* ---- Capture ----------------------------------------------------------------------------------------- */

static tow__code relax_capture(int *out_mode) {
    *out_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    return tow__cuda.cuThreadExchangeStreamCaptureMode(out_mode);
}

static tow__code restore_capture(int mode) {
    return tow__cuda.cuThreadExchangeStreamCaptureMode(&mode);
}

static tow__code query_capture(void *stream, tow__capture_state *capture) {
    CUstreamCaptureStatus status = 0;
    cuuint64_t id = 0;
    CUgraph graph = NULL;
    CUresult code = tow__cuda.cuStreamGetCaptureInfo_v2(stream, &status, &id, &graph, NULL, NULL);
    /* Nothing says that the driver's ids do not start at 0. */
    capture->id = status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? id + 1 : 0;
    capture->is_invalid = status == CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    capture->graph = graph;
    return code;
}

static tow__code keep_with_graph(void *graph, void (*release)(void *context), void *context) {
    tow__keeper *keeper = tow__heap_allocate_zero(1, sizeof *keeper);
    if (!keeper)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUuserObject object;
    CUresult code = tow__cuda.cuUserObjectCreate(&object, keeper, tow__keeper_destroy, 1,
                                                 CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    if (code != CUDA_SUCCESS) {
        tow__heap_free(keeper);
        return code;
    }
    code = tow__cuda.cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    if (code == CUDA_SUCCESS)
        *keeper = (tow__keeper){release, context};
    else
        tow__cuda.cuUserObjectRelease(object, 1);
    return code;
}

/* ---- Kernels ----------------------------------------------------------------------------------------- */

static tow__code load_module(const tow__device *device, tow__module which, void **out_module, char *log,
                             size_t log_capacity) {
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)(log_capacity - 1)};
    const char *ptx = tow__module_ptx(which, device->capability);
    return tow__cuda.cuModuleLoadDataEx((CUmodule *)out_module, ptx, 2, options, values);
}

static tow__code find_kernel(void *module, const char *name, void **out_kernel) {
    return tow__cuda.cuModuleGetFunction((CUfunction *)out_kernel, module, name);
}

static tow__code unload_module(void *module) {
    return tow__cuda.cuModuleUnload(module);
}

static tow__code launch(void *stream, void *kernel, uint32_t blocks, uint32_t threads, const void *argument,
                        size_t bytes) {
    (void)bytes;
    void *arguments[] = {(void *)argument};
    return tow__cuda.cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, NULL);
}

/* ---- Streams and events ------------------------------------------------------------------------------ */

static tow__code create_stream(int32_t priority, void **out_stream) {
    return tow__cuda.cuStreamCreateWithPriority((CUstream *)out_stream, CU_STREAM_NON_BLOCKING, priority);
}

static tow__code destroy_stream(void *stream) {
    return tow__cuda.cuStreamDestroy_v2(stream);
}

/* -1 if the driver will not say: it is only for a message. */
static int32_t gpu_of_context(CUcontext context) {
    CUdevice device;
    if (tow__cuda.cuCtxPushCurrent_v2(context) != CUDA_SUCCESS)
        return -1;
    CUresult code = tow__cuda.cuCtxGetDevice(&device);
    pop_context();
    for (int32_t gpu = 0; gpu < TOW_MAX_DEVICES && code == CUDA_SUCCESS; gpu++)
        if (tow__cuda_devices[gpu] == device)
            return gpu;
    return -1;
}

/* A green context is a share of the primary one, whose kernels and events work on its streams. */
static bool is_green(void *stream) {
    CUgreenCtx green = NULL;
    return tow__cuda.cuStreamGetGreenCtx && tow__cuda.cuStreamGetGreenCtx(stream, &green) == CUDA_SUCCESS &&
           green;
}

static tow__code locate_stream(void *stream, int32_t *out_gpu, void **out_context) {
    CUcontext context = NULL, current = NULL;
    CUresult code = tow__cuda.cuStreamGetCtx(stream, &context);
    if (code == CUDA_SUCCESS)
        code = tow__cuda.cuCtxGetCurrent(&current);
    *out_gpu = code == CUDA_SUCCESS && context != current ? gpu_of_context(context) : -1;
    *out_context = *out_gpu >= 0 && is_green(stream) ? primaries[*out_gpu] : context;
    return code;
}

/* Leaves `*out_event` null if the context is of another GPU, or has nothing pending there. */
static tow__code record_if_busy(CUdevice device, void *stream, CUevent *out_event) {
    CUdevice current;
    CUresult code = tow__cuda.cuCtxGetDevice(&current);
    if (code != CUDA_SUCCESS || current != device)
        return code;
    code = tow__cuda.cuStreamQuery(stream);
    if (code != CUDA_ERROR_NOT_READY)
        return code;
    code = tow__cuda.cuEventCreate(out_event, CU_EVENT_DISABLE_TIMING);
    return code == CUDA_SUCCESS ? tow__cuda.cuEventRecord(*out_event, stream) : code;
}

static tow__code wait_if_on(CUdevice device, void *stream, CUevent event) {
    CUdevice current;
    CUresult code = tow__cuda.cuCtxGetDevice(&current);
    if (code != CUDA_SUCCESS || current != device)
        return code;
    return tow__cuda.cuStreamWaitEvent(stream, event, 0);
}

static tow__code link_default_streams(const tow__place *place, const tow__visit *visit, void *stream,
                                      bool inward) {
    CUdevice device = tow__cuda_devices[place->gpu];
    CUevent event = NULL;
    CUresult code = inward ? CUDA_SUCCESS : record_if_busy(device, stream, &event);
    if (code == CUDA_SUCCESS)
        code = tow__cuda.cuCtxPushCurrent_v2(visit->previous_context);
    if (code == CUDA_SUCCESS) {
        code = inward  ? record_if_busy(device, stream, &event)
               : event ? wait_if_on(device, stream, event)
                       : CUDA_SUCCESS;
        CUresult popped = pop_context();
        code = code != CUDA_SUCCESS ? code : popped;
    }
    if (code == CUDA_SUCCESS && inward && event)
        code = tow__cuda.cuStreamWaitEvent(stream, event, 0);
    if (event)
        tow__cuda.cuEventDestroy_v2(event);
    return code == CUDA_ERROR_CONTEXT_IS_DESTROYED ? CUDA_SUCCESS : code;
}

static tow__code stream_id(void *stream, uint64_t *out_id) {
    unsigned long long id = 0;
    CUresult code = tow__cuda.cuStreamGetId(stream, &id);
    *out_id = id;
    return code;
}

static tow__code query_stream(void *stream) {
    return tow__cuda.cuStreamQuery(stream);
}

static tow__code synchronize_stream(void *stream) {
    return tow__cuda.cuStreamSynchronize(stream);
}

static tow__code call(void *stream, void (*function)(void *context), void *context) {
    return tow__cuda.cuLaunchHostFunc(stream, function, context);
}

static tow__code wait_for_event(void *stream, void *event) {
    return tow__cuda.cuStreamWaitEvent(stream, event, 0);
}

static tow__code create_event(void **out_event) {
    return tow__cuda.cuEventCreate((CUevent *)out_event, CU_EVENT_DISABLE_TIMING);
}

static tow__code destroy_event(void *event) {
    return tow__cuda.cuEventDestroy_v2(event);
}

static tow__code record(void *event, void *stream) {
    return tow__cuda.cuEventRecord(event, stream);
}

static tow__code query_event(void *event) {
    return tow__cuda.cuEventQuery(event);
}

static tow__code synchronize_event(void *event) {
    return tow__cuda.cuEventSynchronize(event);
}

/* ---- Memory ------------------------------------------------------------------------------------------ */

static tow__code allocate(uint64_t bytes, void **out_address) {
    CUdeviceptr address = 0;
    CUresult code = tow__cuda.cuMemAlloc_v2(&address, bytes);
    *out_address = (void *)(uintptr_t)address;
    return code;
}

static tow__code free_plain(void *address) {
    return tow__cuda.cuMemFree_v2(device_pointer(address));
}

static tow__code allocate_pinned(uint64_t bytes, void **out_address) {
    return tow__cuda.cuMemHostAlloc(out_address, bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
}

static tow__code free_pinned(void *address) {
    return tow__cuda.cuMemFreeHost(address);
}

static tow__code register_host(void *address, uint64_t bytes, bool read_only) {
    unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
    return tow__cuda.cuMemHostRegister_v2(address, bytes,
                                          flags | (read_only ? CU_MEMHOSTREGISTER_READ_ONLY : 0));
}

static tow__code unregister_host(void *address) {
    return tow__cuda.cuMemHostUnregister(address);
}

static tow__code create_pool(int32_t gpu, void **out_pool) {
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location_of(gpu)};
    return tow__cuda.cuMemPoolCreate((CUmemoryPool *)out_pool, &properties);
}

static tow__code configure_pool(void *pool) {
    cuuint64_t everything = UINT64_MAX;
    int never = 0;
    CUresult code = tow__cuda.cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &everything);
    if (code != CUDA_SUCCESS)
        return code;
    return tow__cuda.cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &never);
}

static tow__code destroy_pool(void *pool) {
    return tow__cuda.cuMemPoolDestroy(pool);
}

static tow__code default_pool(int32_t gpu, void **out_pool) {
    return tow__cuda.cuDeviceGetDefaultMemPool((CUmemoryPool *)out_pool, tow__cuda_devices[gpu]);
}

static tow__code pool_allocate(void *pool, void *stream, uint64_t bytes, void **out_address) {
    CUdeviceptr address = 0;
    CUresult code = tow__cuda.cuMemAllocFromPoolAsync(&address, bytes, pool, stream);
    *out_address = (void *)(uintptr_t)address;
    return code;
}

static tow__code pool_free(void *stream, void *address) {
    return tow__cuda.cuMemFreeAsync(device_pointer(address), stream);
}

static tow__code trim_pool(void *pool, uint64_t keep_bytes) {
    return tow__cuda.cuMemPoolTrimTo(pool, keep_bytes);
}

/* ---- Peers ------------------------------------------------------------------------------------------- */

static tow__code can_reach(int32_t gpu, int32_t owner_gpu, bool *out_possible) {
    int is_possible = 0;
    CUresult code =
        tow__cuda.cuDeviceCanAccessPeer(&is_possible, tow__cuda_devices[gpu], tow__cuda_devices[owner_gpu]);
    *out_possible = is_possible != 0;
    return code;
}

static tow__code grant(const tow__place *owner) {
    return tow__cuda.cuCtxEnablePeerAccess(owner->context, 0);
}

static tow__code revoke_grant(const tow__place *owner) {
    CUresult code = tow__cuda.cuCtxDisablePeerAccess(owner->context);
    return code == CUDA_ERROR_PEER_ACCESS_NOT_ENABLED ? CUDA_SUCCESS : code;
}

static tow__code set_pool_access(void *pool, int32_t gpu, bool is_granted) {
    CUmemAccessDesc access = {
        .location = location_of(gpu),
        .flags = is_granted ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE,
    };
    return tow__cuda.cuMemPoolSetAccess(pool, &access, 1);
}

static tow__code get_pool_access(void *pool, int32_t gpu, bool *out_granted) {
    CUmemAccess_flags flags = CU_MEM_ACCESS_FLAGS_PROT_NONE;
    CUmemLocation location = location_of(gpu);
    CUresult code = tow__cuda.cuMemPoolGetAccess(&flags, pool, &location);
    *out_granted = flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    return code;
}

/* ---- Copies ------------------------------------------------------------------------------------------ */

static tow__code copy(void *stream, void *dst, const void *src, uint64_t bytes) {
    return tow__cuda.cuMemcpyAsync(device_pointer(dst), device_pointer(src), bytes, stream);
}

static tow__code copy_peer(void *stream, void *dst, const tow__place *dst_place, const void *src,
                           const tow__place *src_place, uint64_t bytes) {
    return tow__cuda.cuMemcpyPeerAsync(device_pointer(dst), dst_place->context, device_pointer(src),
                                       src_place->context, bytes, stream);
}

static tow__code copy_pitched(void *stream, const tow__pitched_copy *rows) {
    CUDA_MEMCPY2D request = {
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = device_pointer(rows->src),
        .srcPitch = rows->src_pitch,
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = device_pointer(rows->dst),
        .dstPitch = rows->dst_pitch,
        .WidthInBytes = rows->width,
        .Height = rows->rows,
    };
    return tow__cuda.cuMemcpy2DAsync_v2(&request, stream);
}

const tow__driver tow__cuda_driver = {
    .visible_variable = "CUDA_VISIBLE_DEVICES",
    .can_split = true,
    .load = tow__cuda_load,
    .list_targets = tow__cuda_list_targets,
    .classify = tow__cuda_classify,
    .explain = tow__cuda_explain,
    .describe_device = tow__cuda_describe_device,
    .describe_pointer = tow__cuda_describe_pointer,
    .open_context = open_context,
    .close_context = close_context,
    .enter = enter,
    .leave = leave,
    .link_default_streams = link_default_streams,
    .relax_capture = relax_capture,
    .restore_capture = restore_capture,
    .query_capture = query_capture,
    .keep_with_graph = keep_with_graph,
    .load_module = load_module,
    .find_kernel = find_kernel,
    .unload_module = unload_module,
    .launch = launch,
    .free_bytes = free_bytes,
    .synchronize = synchronize,
    .create_stream = create_stream,
    .destroy_stream = destroy_stream,
    .locate_stream = locate_stream,
    .stream_id = stream_id,
    .query_stream = query_stream,
    .synchronize_stream = synchronize_stream,
    .call = call,
    .wait = wait_for_event,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .record = record,
    .query_event = query_event,
    .synchronize_event = synchronize_event,
    .allocate = allocate,
    .free = free_plain,
    .allocate_pinned = allocate_pinned,
    .free_pinned = free_pinned,
    .register_host = register_host,
    .unregister_host = unregister_host,
    .mapped_access = tow__cuda_mapped_access,
    .create_pool = create_pool,
    .configure_pool = configure_pool,
    .destroy_pool = destroy_pool,
    .default_pool = default_pool,
    .pool_allocate = pool_allocate,
    .pool_free = pool_free,
    .trim_pool = trim_pool,
    .can_reach = can_reach,
    .grant = grant,
    .revoke = revoke_grant,
    .set_pool_access = set_pool_access,
    .get_pool_access = get_pool_access,
    .copy = copy,
    .copy_peer = copy_peer,
    .copy_pitched = copy_pitched,
};
