/* A libamdhip64.so.7 that forwards to NVIDIA's driver, so that the HIP back end as shipped runs under a real
 * GPU's asynchrony. It is declared by AMD's numbers, not the back end's lists. CUDA's error codes, flags and
 * handles are HIP's, except where a function here says otherwise. */
#include "kernels/catalog.h"
#include "sim/hip/abi.h"

#define __CUDA_API_VERSION_INTERNAL /* NOLINT(bugprone-reserved-identifier): declares each name as exported \
                                     */
#include <cuda.h>
#include <elf.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_DEVICES 64
#define OLDEST_CAPABILITY 75 /* Its code runs on any GPU, and so gets tested on a newer one. */

static CUresult start_result;
static int device_count;
static CUcontext contexts[MOST_DEVICES];
static _Thread_local int current_device;
static _Thread_local int last_error;

static void start(void) {
    start_result = cuInit(0);
    if (start_result == CUDA_SUCCESS)
        start_result = cuDeviceGetCount(&device_count);
    for (int i = 0; i < device_count && i < MOST_DEVICES && start_result == CUDA_SUCCESS; i++)
        start_result = cuDevicePrimaryCtxRetain(&contexts[i], i);
}

static CUresult enter(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return start_result == CUDA_SUCCESS ? cuCtxSetCurrent(contexts[current_device]) : start_result;
}

static int finish(int code) {
    if (code != hipSuccess && code != hipErrorNotReady)
        last_error = code;
    return code;
}

#define FORWARD(name, parameters, call)                                      \
    HIP_API int name parameters {                                            \
        CUresult entered = enter();                                          \
        return finish(entered == CUDA_SUCCESS ? (int)(call) : (int)entered); \
    }

static CUdeviceptr on_device(const void *address) {
    return (uintptr_t)address;
}

/* ---- Errors and devices ------------------------------------------------------------------------------ */

HIP_API int hipPeekAtLastError(void) {
    return last_error;
}

HIP_API int hipGetLastError(void) {
    int code = last_error;
    last_error = hipSuccess;
    return code;
}

HIP_API const char *hipGetErrorName(int code) {
    const char *name = NULL;
    return cuGetErrorName(code, &name) == CUDA_SUCCESS ? name : "hipErrorUnknown";
}

HIP_API const char *hipGetErrorString(int code) {
    const char *meaning = NULL;
    return cuGetErrorString(code, &meaning) == CUDA_SUCCESS ? meaning : "unknown error";
}

/* One without stream ids. */
HIP_API int hipRuntimeGetVersion(int *version) {
    *version = HIP_VERSION_NUMBER(6, 0);
    return hipSuccess;
}

static int answer(int *slot, int value) {
    *slot = value;
    return hipSuccess;
}

static bool is_device(int device) {
    return device >= 0 && device < device_count;
}

static int set_device(int device) {
    if (!is_device(device))
        return hipErrorInvalidDevice;
    current_device = device;
    return enter();
}

static int attribute_of(int device, CUdevice_attribute attribute) {
    int value = 0;
    cuDeviceGetAttribute(&value, attribute, device);
    return value;
}

static int describe_device(hip_properties *found, int device) {
    *found = (hip_properties){
        .sharedMemPerBlock = (size_t)attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
        .memPitch = (size_t)attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_PITCH),
        .multiProcessorCount = attribute_of(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .l2CacheSize = attribute_of(device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
        .gcnArchName = "gfx942:sramecc+:xnack-",
    };
    CUresult code = cuDeviceGetName(found->name, sizeof found->name, device);
    return (int)(code == CUDA_SUCCESS ? cuDeviceTotalMem_v2(&found->totalGlobalMem, device) : code);
}

FORWARD(hipGetDeviceCount, (int *count), answer(count, device_count))
FORWARD(hipGetDevice, (int *device), answer(device, current_device))
FORWARD(hipSetDevice, (int device), set_device(device))
FORWARD(hipGetDevicePropertiesR0600, (hip_properties * found, int device), describe_device(found, device))
FORWARD(hipDeviceSynchronize, (void), cuCtxSynchronize())
FORWARD(hipDeviceCanAccessPeer, (int *can, int device, int peer), cuDeviceCanAccessPeer(can, device, peer))
FORWARD(hipDeviceEnablePeerAccess, (int peer, unsigned flags), cuCtxEnablePeerAccess(contexts[peer], flags))
FORWARD(hipDeviceDisablePeerAccess, (int peer), cuCtxDisablePeerAccess(contexts[peer]))

/* ---- Kernels ----------------------------------------------------------------------------------------- */

/* The PTX was made from the same source as the code object, but it is two modules. */
typedef struct modules {
    CUmodule copy;
    CUmodule convert; /* loaded when one of its kernels is asked for */
} modules;

static int load_module(modules **out_pair, const Elf64_Ehdr *image) {
    if (memcmp(image->e_ident, ELFMAG, SELFMAG) != 0 || image->e_machine != EM_AMDGPU)
        return hipErrorInvalidImage;
    CUmodule copy;
    int code = cuModuleLoadData(&copy, tow__module_ptx(TOW__MODULE_COPY, OLDEST_CAPABILITY));
    if (code != 0)
        return code;
    *out_pair = malloc(sizeof **out_pair);
    **out_pair = (modules){copy, NULL};
    return 0;
}

static int unload_module(modules *pair) {
    int code = pair->convert ? (int)cuModuleUnload(pair->convert) : 0;
    pair->convert = code == 0 ? NULL : pair->convert;
    code = code == 0 ? (int)cuModuleUnload(pair->copy) : code;
    if (code == 0)
        free(pair);
    return code;
}

static int find_function(CUfunction *function, modules *pair, const char *name) {
    bool converts = strstr(name, "convert") != NULL;
    int code =
        converts && !pair->convert
            ? (int)cuModuleLoadData(&pair->convert, tow__module_ptx(TOW__MODULE_CONVERT, OLDEST_CAPABILITY))
            : 0;
    return code != 0 ? code : (int)cuModuleGetFunction(function, converts ? pair->convert : pair->copy, name);
}

FORWARD(hipModuleLoadData, (modules * *pair, const void *image), load_module(pair, image))
FORWARD(hipModuleUnload, (modules * pair), unload_module(pair))
FORWARD(hipModuleGetFunction, (CUfunction * function, modules *pair, const char *name),
        find_function(function, pair, name))
FORWARD(hipModuleLaunchKernel,
        (CUfunction function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
         unsigned depth, unsigned shared, CUstream stream, void **arguments, void **extra),
        cuLaunchKernel(function, x, y, z, width, height, depth, shared, stream, arguments, extra))
FORWARD(hipLaunchHostFunc, (CUstream stream, CUhostFn function, void *context),
        cuLaunchHostFunc(stream, function, context))

/* ---- Streams, events and graphs ---------------------------------------------------------------------- */

static int destroy_stream(CUstream stream) {
    (void)cuStreamSynchronize(stream);
    return cuStreamDestroy_v2(stream);
}

static int locate_stream(CUstream stream, int *device) {
    CUcontext context;
    CUresult code = cuStreamGetCtx(stream, &context);
    for (int i = 0; i < device_count && code == CUDA_SUCCESS; i++)
        if (contexts[i] == context)
            return answer(device, i);
    return code == CUDA_SUCCESS ? hipErrorContextIsDestroyed : (int)code;
}

FORWARD(hipStreamCreateWithPriority, (CUstream * stream, unsigned flags, int priority),
        cuStreamCreateWithPriority(stream, flags, priority))
FORWARD(hipStreamCreateWithFlags, (CUstream * stream, unsigned flags), cuStreamCreate(stream, flags))
FORWARD(hipStreamDestroy, (CUstream stream), destroy_stream(stream))
FORWARD(hipStreamGetDevice, (CUstream stream, int *device), locate_stream(stream, device))
FORWARD(hipStreamQuery, (CUstream stream), cuStreamQuery(stream))
FORWARD(hipStreamSynchronize, (CUstream stream), cuStreamSynchronize(stream))
FORWARD(hipStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags),
        cuStreamWaitEvent(stream, event, flags))
FORWARD(hipEventCreateWithFlags, (CUevent * event, unsigned flags),
        cuEventCreate(event, flags & ~hipEventReleaseToSystem))
FORWARD(hipEventDestroy, (CUevent event), cuEventDestroy_v2(event))
FORWARD(hipEventRecord, (CUevent event, CUstream stream), cuEventRecord(event, stream))
FORWARD(hipEventQuery, (CUevent event), cuEventQuery(event))
FORWARD(hipEventSynchronize, (CUevent event), cuEventSynchronize(event))

FORWARD(hipThreadExchangeStreamCaptureMode, (CUstreamCaptureMode * mode),
        cuThreadExchangeStreamCaptureMode(mode))
FORWARD(hipStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode),
        cuStreamBeginCapture_v2(stream, mode))
FORWARD(hipStreamEndCapture, (CUstream stream, CUgraph *graph), cuStreamEndCapture(stream, graph))
FORWARD(hipStreamGetCaptureInfo_v2,
        (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
         const CUgraphNode **nodes, size_t *count),
        cuStreamGetCaptureInfo_v2(stream, status, id, graph, nodes, count))
FORWARD(hipGraphInstantiateWithFlags, (CUgraphExec * executable, CUgraph graph, unsigned long long flags),
        cuGraphInstantiateWithFlags(executable, graph, flags))
FORWARD(hipGraphLaunch, (CUgraphExec executable, CUstream stream), cuGraphLaunch(executable, stream))
FORWARD(hipGraphExecDestroy, (CUgraphExec executable), cuGraphExecDestroy(executable))
FORWARD(hipGraphDestroy, (CUgraph graph), cuGraphDestroy(graph))
FORWARD(hipUserObjectCreate,
        (CUuserObject * object, void *payload, CUhostFn destroy, unsigned count, unsigned flags),
        cuUserObjectCreate(object, payload, destroy, count, flags))
FORWARD(hipUserObjectRelease, (CUuserObject object, unsigned count), cuUserObjectRelease(object, count))
FORWARD(hipGraphRetainUserObject, (CUgraph graph, CUuserObject object, unsigned count, unsigned flags),
        cuGraphRetainUserObject(graph, object, count, flags))

/* ---- Memory ------------------------------------------------------------------------------------------ */

static int describe_pointer(hip_pointer_attributes *found, const void *address) {
    CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                       CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
                                       CU_POINTER_ATTRIBUTE_IS_MANAGED};
    void *slots[] = {&found->type, &found->device, (void *)&found->devicePointer, (void *)&found->hostPointer,
                     &found->isManaged};
    *found = (hip_pointer_attributes){0};
    CUresult code = cuPointerGetAttributes(5, questions, slots, on_device(address));
    if (found->isManaged)
        found->type = hipMemoryTypeManaged;
    return code;
}

static int ask_pointer(void *slot, CUpointer_attribute question, const void *address) {
    return cuPointerGetAttributes(1, &question, &slot, on_device(address));
}

static int find_range(void **base, size_t *bytes, const void *address) {
    int code = ask_pointer((void *)base, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address);
    return code == hipSuccess ? ask_pointer(bytes, CU_POINTER_ATTRIBUTE_RANGE_SIZE, address) : code;
}

/* CUDA answers for plain memory too. Only a mapping has a handle behind it. */
static int mapped_access(unsigned long long *flags, const CUmemLocation *location, void *address) {
    CUmemGenericAllocationHandle handle;
    if (cuMemRetainAllocationHandle(&handle, address) != CUDA_SUCCESS)
        return hipErrorInvalidValue;
    cuMemRelease(handle);
    return cuMemGetAccess(flags, location, on_device(address));
}

static int copy_rows(void *dst, size_t dst_pitch, const void *src, size_t src_pitch, size_t width,
                     size_t rows, CUstream stream) {
    CUDA_MEMCPY2D request = {.WidthInBytes = width, .Height = rows};
    request.srcMemoryType = request.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    request.srcDevice = on_device(src);
    request.dstDevice = on_device(dst);
    request.srcPitch = src_pitch;
    request.dstPitch = dst_pitch;
    return cuMemcpy2DAsync_v2(&request, stream);
}

FORWARD(hipMemGetInfo, (size_t *available, size_t *total), cuMemGetInfo_v2(available, total))
FORWARD(hipMalloc, (CUdeviceptr * address, size_t bytes), cuMemAlloc_v2(address, bytes))
FORWARD(hipFree, (CUdeviceptr address), cuMemFree_v2(address))
FORWARD(hipHostMalloc, (void **address, size_t bytes, unsigned flags),
        cuMemHostAlloc(address, bytes, flags & ~(hipHostMallocCoherent | hipHostMallocNonCoherent)))
FORWARD(hipHostFree, (void *address), cuMemFreeHost(address))
FORWARD(hipHostRegister, (void *address, size_t bytes, unsigned flags),
        cuMemHostRegister_v2(address, bytes, flags))
FORWARD(hipHostUnregister, (void *address), cuMemHostUnregister(address))
FORWARD(hipPointerGetAttributes, (hip_pointer_attributes * found, const void *address),
        describe_pointer(found, address))
FORWARD(hipPointerGetAttribute, (void *slot, CUpointer_attribute question, const void *address),
        ask_pointer(slot, question, address))
FORWARD(hipMemGetAddressRange, (void **base, size_t *bytes, const void *address),
        find_range(base, bytes, address))
FORWARD(hipMemGetAccess, (unsigned long long *flags, const CUmemLocation *location, void *address),
        mapped_access(flags, location, address))

FORWARD(hipMemcpyAsync, (CUdeviceptr dst, CUdeviceptr src, size_t bytes, int kind, CUstream stream),
        kind == hipMemcpyDefault ? cuMemcpyAsync(dst, src, bytes, stream) : CUDA_ERROR_NOT_SUPPORTED)
FORWARD(hipMemcpyPeerAsync,
        (CUdeviceptr dst, int dst_device, CUdeviceptr src, int src_device, size_t bytes, CUstream stream),
        cuMemcpyPeerAsync(dst, contexts[dst_device], src, contexts[src_device], bytes, stream))
FORWARD(hipMemcpy2DAsync,
        (void *dst, size_t dst_pitch, const void *src, size_t src_pitch, size_t width, size_t rows, int kind,
         CUstream stream),
        kind == hipMemcpyDefault ? copy_rows(dst, dst_pitch, src, src_pitch, width, rows, stream)
                                 : hipErrorNotSupported)
FORWARD(hipMemsetD8Async, (CUdeviceptr dst, unsigned char value, size_t count, CUstream stream),
        cuMemsetD8Async(dst, value, count, stream))
