/* HIP's entries in the table. */
#include "backend/hip/api.h"
#include "backend/keeper.h"

/* ---- Devices ----------------------------------------------------------------------------------------- */

/* HIP has a current device, and no contexts to keep alive. */
static tow__code open_context(tow__place *place) {
    place->context = NULL;
    return hipSuccess;
}

static tow__code close_context(const tow__place *place) {
    (void)place;
    return hipSuccess;
}

static tow__code enter(const tow__place *place, tow__visit *visit) {
    int current = 0;
    hipError_t code = TOW__HIP(hipGetDevice, &current);
    if (code != hipSuccess || current == place->gpu)
        return code;
    code = TOW__HIP(hipSetDevice, place->gpu);
    *visit = (tow__visit){.has_switched = code == hipSuccess, .previous_gpu = current};
    return code;
}

static tow__code leave(const tow__visit *visit) {
    return TOW__HIP(hipSetDevice, visit->previous_gpu);
}

static tow__code free_bytes(uint64_t *out_bytes) {
    size_t available, total;
    hipError_t code = TOW__HIP(hipMemGetInfo, &available, &total);
    if (code == hipSuccess)
        *out_bytes = available;
    return code;
}

static tow__code synchronize(void) {
    return tow__hip_forget_failure(tow__hip.hipDeviceSynchronize());
}

/* Before ROCm 6.2, CUDA's handle for the legacy stream is taken for an address. */
static hipStream_t handle_of(void *stream) {
    return stream == TOW_NATIVE_LEGACY ? NULL : stream;
}

/* ---- Capture ----------------------------------------------------------------------------------------- */

static tow__code relax_capture(int *out_mode) {
    *out_mode = hipStreamCaptureModeRelaxed;
    return TOW__HIP(hipThreadExchangeStreamCaptureMode, out_mode);
}

static tow__code restore_capture(int mode) {
    return TOW__HIP(hipThreadExchangeStreamCaptureMode, &mode);
}

static tow__code query_capture(void *stream, tow__capture_state *capture) {
    hipStreamCaptureStatus status = 0;
    unsigned long long id = 0;
    hipGraph_t graph = NULL;
    hipError_t code =
        TOW__HIP(hipStreamGetCaptureInfo_v2, handle_of(stream), &status, &id, &graph, NULL, NULL);
    *capture = (tow__capture_state){
        .id = status == hipStreamCaptureStatusActive ? id + 1 : 0,
        .is_invalid = status == hipStreamCaptureStatusInvalidated,
        .graph = graph,
    };
    return code;
}

static tow__code keep_with_graph(void *graph, void (*release)(void *context), void *context) {
    tow__keeper *keeper = tow__heap_allocate_zero(1, sizeof *keeper);
    if (!keeper)
        return hipErrorOutOfMemory;
    hipUserObject_t object;
    hipError_t code =
        TOW__HIP(hipUserObjectCreate, &object, keeper, tow__keeper_destroy, 1, hipUserObjectNoDestructorSync);
    if (code != hipSuccess) {
        tow__heap_free(keeper);
        return code;
    }
    code = TOW__HIP(hipGraphRetainUserObject, graph, object, 1, hipGraphUserObjectMove);
    if (code == hipSuccess)
        *keeper = (tow__keeper){release, context};
    else
        TOW__HIP(hipUserObjectRelease, object, 1);
    return code;
}

/* ---- Kernels ----------------------------------------------------------------------------------------- */

static tow__code load_module(const tow__device *device, tow__module which, void **out_module, char *log,
                             size_t log_capacity) {
    (void)which;
    (void)log_capacity;
    *log = '\0'; /* nothing is compiled */
    return TOW__HIP(hipModuleLoadData, (hipModule_t *)out_module, tow__hip_code_object(device->architecture));
}

static tow__code find_kernel(void *module, const char *name, void **out_kernel) {
    return TOW__HIP(hipModuleGetFunction, (hipFunction_t *)out_kernel, module, name);
}

static tow__code unload_module(void *module) {
    return TOW__HIP(hipModuleUnload, module);
}

static tow__code launch(void *stream, void *kernel, uint32_t blocks, uint32_t threads, const void *argument,
                        size_t bytes) {
    (void)bytes;
    void *arguments[] = {(void *)argument};
    return TOW__HIP(hipModuleLaunchKernel, kernel, blocks, 1, 1, threads, 1, 1, 0, handle_of(stream),
                    arguments, NULL);
}

/* ---- Streams and events ------------------------------------------------------------------------------ */

/* ROCm 6.2 to 7.2, and a runtime that does not give its version. */
static bool events_read_streams(uint32_t version) {
    return version == 0 || (version >= 6020 && version <= 7020);
}

static tow__code create_stream(int32_t priority, void **out_stream) {
    return TOW__HIP(hipStreamCreateWithPriority, (hipStream_t *)out_stream, hipStreamNonBlocking, priority);
}

static tow__code destroy_stream(void *stream) {
    return TOW__HIP(hipStreamDestroy, stream);
}

static tow__code locate_stream(void *stream, int32_t *out_gpu, void **out_context) {
    *out_context = NULL;
    return TOW__HIP(hipStreamGetDevice, stream, out_gpu);
}

static tow__code stream_id(void *stream, uint64_t *out_id) {
    if (!tow__hip.hipStreamGetId)
        return hipErrorNotSupported;
    unsigned long long id = 0;
    hipError_t code = TOW__HIP(hipStreamGetId, stream, &id);
    *out_id = id;
    return code;
}

static tow__code query_stream(void *stream) {
    return TOW__HIP(hipStreamQuery, handle_of(stream));
}

static tow__code synchronize_stream(void *stream) {
    return TOW__HIP(hipStreamSynchronize, handle_of(stream));
}

static tow__code call(void *stream, void (*function)(void *context), void *context) {
    return TOW__HIP(hipLaunchHostFunc, handle_of(stream), function, context);
}

static tow__code wait_for_event(void *stream, void *event) {
    return TOW__HIP(hipStreamWaitEvent, handle_of(stream), event, 0);
}

/* The caller's pinned memory may be non-coherent, and the host sees what a GPU wrote there only after an
 * event that releases to the system. */
static tow__code create_event(void **out_event) {
    return TOW__HIP(hipEventCreateWithFlags, (hipEvent_t *)out_event,
                    hipEventDisableTiming | hipEventReleaseToSystem);
}

static tow__code destroy_event(void *event) {
    return TOW__HIP(hipEventDestroy, event);
}

static tow__code record(void *event, void *stream) {
    return TOW__HIP(hipEventRecord, event, handle_of(stream));
}

/* ROCm 7.0 to 7.2.0 refuse while any thread captures in global mode, even in relaxed mode. That says nothing
 * of the event, and passes. */
static tow__code query_event(void *event) {
    hipError_t code = TOW__HIP(hipEventQuery, event);
    return code == hipErrorStreamCaptureUnsupported ? hipErrorNotReady : code;
}

static tow__code synchronize_event(void *event) {
    return TOW__HIP(hipEventSynchronize, event);
}

/* ---- Memory ------------------------------------------------------------------------------------------ */

static tow__code allocate(uint64_t bytes, void **out_address) {
    return TOW__HIP(hipMalloc, out_address, bytes);
}

static tow__code free_plain(void *address) {
    return TOW__HIP(hipFree, address);
}

/* Portable alone gives non-coherent memory, whose bytes an event between two streams does not hand over. */
static tow__code allocate_pinned(uint64_t bytes, void **out_address) {
    return TOW__HIP(hipHostMalloc, out_address, bytes,
                    hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent);
}

static tow__code free_pinned(void *address) {
    return TOW__HIP(hipHostFree, address);
}

/* The flag for read-only memory has the value of the one for non-coherent memory, so it is never passed. */
static tow__code register_host(void *address, uint64_t bytes, bool read_only) {
    (void)read_only;
    /* Not every version refuses to register memory twice, and then the two share one entry. */
    const char *ends[] = {address, (const char *)address + bytes - 1};
    for (int i = 0; i < 2; i++) {
        tow__pointer pointer;
        hipError_t code = tow__hip_describe_pointer(ends[i], &pointer, NULL);
        if (code != hipSuccess || pointer.kind == TOW__POINTER_PINNED)
            return code == hipSuccess ? hipErrorHostMemoryAlreadyRegistered : code;
    }
    return TOW__HIP(hipHostRegister, address, bytes, hipHostRegisterPortable | hipHostRegisterMapped);
}

static tow__code unregister_host(void *address) {
    return TOW__HIP(hipHostUnregister, address);
}

/* ---- Peers ------------------------------------------------------------------------------------------- */

static tow__code can_reach(int32_t gpu, int32_t owner_gpu, bool *out_possible) {
    int is_possible = 0;
    hipError_t code = TOW__HIP(hipDeviceCanAccessPeer, &is_possible, gpu, owner_gpu);
    *out_possible = is_possible != 0;
    return code;
}

static tow__code grant(const tow__place *owner) {
    return TOW__HIP(hipDeviceEnablePeerAccess, owner->gpu, 0);
}

static tow__code revoke_grant(const tow__place *owner) {
    hipError_t code = TOW__HIP(hipDeviceDisablePeerAccess, owner->gpu);
    return code == hipErrorPeerAccessNotEnabled ? hipSuccess : code;
}

/* ---- Copies ------------------------------------------------------------------------------------------ */

static tow__code copy(void *stream, void *dst, const void *src, uint64_t bytes) {
    return TOW__HIP(hipMemcpyAsync, dst, src, bytes, hipMemcpyDefault, handle_of(stream));
}

static tow__code copy_peer(void *stream, void *dst, const tow__place *dst_place, const void *src,
                           const tow__place *src_place, uint64_t bytes) {
    return TOW__HIP(hipMemcpyPeerAsync, dst, dst_place->gpu, src, src_place->gpu, bytes, handle_of(stream));
}

static tow__code copy_pitched(void *stream, const tow__pitched_copy *rows) {
    return TOW__HIP(hipMemcpy2DAsync, rows->dst, rows->dst_pitch, rows->src, rows->src_pitch, rows->width,
                    rows->rows, hipMemcpyDefault, handle_of(stream));
}

const tow__driver tow__hip_driver = {
    .visible_variable = "HIP_VISIBLE_DEVICES",
    .peer_copy_leaves_stream = true,
    .events_read_streams = events_read_streams,
    .destroying_stream_waits = true,
    .legacy_stream_is_null = true,
    .may_have_device = tow__hip_may_have_device,
    .load = tow__hip_load,
    .list_targets = tow__hip_list_targets,
    .classify = tow__hip_classify,
    .explain = tow__hip_explain,
    .describe_device = tow__hip_describe_device,
    .describe_pointer = tow__hip_describe_pointer,
    .mapped_access = tow__hip_mapped_access,
    .open_context = open_context,
    .close_context = close_context,
    .enter = enter,
    .leave = leave,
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
    .can_reach = can_reach,
    .grant = grant,
    .revoke = revoke_grant,
    .copy = copy,
    .copy_peer = copy_peer,
    .copy_pitched = copy_pitched,
};
