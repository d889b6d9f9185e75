/* CUDA's runtime: versions, devices and peer access. */
#include "sim/core/device.h"
#include "sim/runtime/entry.h"

#define UUID_OFFSET 256
#define MEMORY_OFFSET 288
#define PROPERTIES_BYTES_12 1032
#define PROPERTIES_BYTES_13 1008

static int runtime_version = SIM_CUDA_VERSION;

/* Each libcudart calls this when it is loaded. */
SIM_EXPORT void tow_sim_set_runtime_version(int version) {
    runtime_version = version;
}

int sim_runtime_version(void) {
    return runtime_version;
}

/* The fields of cudaDeviceProp that are not zero: the attribute that each shows, and its offset in CUDA 12
 * and 13, or 0 where it is absent. A field of 64 bits has its low half first. */
static const struct {
    short attribute, offset_12, offset_13;
} fields[] = {
    {8, 296, 296},   /* sharedMemPerBlock */
    {12, 304, 304},  /* regsPerBlock */
    {10, 308, 308},  /* warpSize */
    {11, 312, 312},  /* memPitch */
    {1, 320, 320},   /* maxThreadsPerBlock */
    {13, 348, 0},    /* clockRate */
    {9, 352, 352},   /* totalConstMem */
    {75, 360, 360},  /* major */
    {76, 364, 364},  /* minor */
    {14, 368, 368},  /* textureAlignment */
    {51, 376, 376},  /* texturePitchAlignment */
    {15, 384, 0},    /* deviceOverlap */
    {16, 388, 384},  /* multiProcessorCount */
    {19, 400, 392},  /* canMapHostMemory */
    {30, 568, 552},  /* surfaceAlignment */
    {31, 576, 560},  /* concurrentKernels */
    {33, 584, 568},  /* pciBusID */
    {40, 600, 584},  /* asyncEngineCount */
    {41, 604, 588},  /* unifiedAddressing */
    {36, 608, 0},    /* memoryClockRate */
    {37, 612, 592},  /* memoryBusWidth */
    {38, 616, 596},  /* l2CacheSize */
    {39, 624, 604},  /* maxThreadsPerMultiProcessor */
    {78, 628, 608},  /* streamPrioritiesSupported */
    {79, 632, 612},  /* globalL1CacheSupported */
    {80, 636, 616},  /* localL1CacheSupported */
    {81, 640, 624},  /* sharedMemPerMultiprocessor */
    {82, 648, 632},  /* regsPerMultiprocessor */
    {83, 652, 636},  /* managedMemory */
    {87, 668, 0},    /* singleToDoublePrecisionPerfRatio */
    {89, 676, 656},  /* concurrentManagedAccess */
    {90, 680, 660},  /* computePreemptionSupported */
    {91, 684, 664},  /* canUseHostPointerForRegisteredMem */
    {95, 688, 668},  /* cooperativeLaunch */
    {97, 696, 672},  /* sharedMemPerBlockOptin */
    {106, 712, 688}, /* maxBlocksPerMultiProcessor */
    {111, 720, 696}, /* reservedSharedMemPerBlock */
    {99, 728, 704},  /* hostRegisterSupported */
    {113, 736, 712}, /* hostRegisterReadOnlySupported */
    {115, 744, 720}, /* memoryPoolsSupported */
    {120, 772, 748}, /* clusterLaunch */
    {2, 324, 324},   /* maxThreadsDim[0] */
    {3, 328, 328},   /* maxThreadsDim[1] */
    {4, 332, 332},   /* maxThreadsDim[2] */
    {5, 336, 336},   /* maxGridSize[0] */
    {6, 340, 340},   /* maxGridSize[1] */
    {7, 344, 344},   /* maxGridSize[2] */
};

static sim_code describe_device(char *properties, int device, bool is_12) {
    SIM_NEED(properties);
    SIM_TRY(sim_device_check(device));
    memset(properties, 0, is_12 ? PROPERTIES_BYTES_12 : PROPERTIES_BYTES_13);
    sim_device_name(properties, UUID_OFFSET, device);
    sim_device_uuid(properties + UUID_OFFSET, device);
    memcpy(properties + MEMORY_OFFSET, &sim.settings.memory, sizeof sim.settings.memory);
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        short offset = (short)(is_12 ? fields[i].offset_12 : fields[i].offset_13);
        if (offset)
            sim_device_attribute((int *)(properties + offset), fields[i].attribute, device);
    }
    return SIM_OK;
}

static int current_device(void) {
    const void *handle = sim_context_current_handle();
    const sim_context *context = handle ? sim_handle_object(SIM_CONTEXT, handle) : NULL;
    return context ? context->device : 0;
}

static sim_code access_flags(unsigned *flags, bool sets) {
    sim_context *context;
    SIM_NEED(flags);
    SIM_TRY(sim_context_current(&context));
    *(sets ? &context->flags : flags) = sets ? *flags : context->flags;
    return SIM_OK;
}

static sim_code change_peer_access(int owner, bool grants) {
    SIM_TRY(sim_device_check(owner));
    if (owner == current_device())
        return sim_complain(SIM_INVALID_DEVICE, "a device cannot be its own peer");
    const void *handle = sim_context_of_device(owner)->handle;
    return grants ? sim_context_grant(handle) : sim_context_revoke(handle);
}

static sim_code access_limit(int limit, size_t *value, bool sets) {
    return limit < 0 || limit >= SIM_LIMITS ? SIM_UNSUPPORTED_LIMIT : sim_context_limit(limit, value, sets);
}

static uint64_t search_flags(uint64_t flags) {
    return !flags && sim_self.zero_is_per_thread ? SIM_FIND_PER_THREAD : flags;
}

CALM_RUNTIME_ENTRY(cudaRuntimeGetVersion, (int *version), ANSWER(int, version, runtime_version))
CALM_RUNTIME_ENTRY(cudaDriverGetVersion, (int *version), ANSWER(int, version, SIM_CUDA_VERSION))
CALM_RUNTIME_ENTRY(cudaGetDeviceCount, (int *count), ANSWER(int, count, sim.settings.devices))
CALM_RUNTIME_ENTRY(cudaGetDevice, (int *device), ANSWER(int, device, current_device()))
CALM_RUNTIME_ENTRY(cudaSetDevice, (int device),
                   THEN(sim_device_check(device), sim_context_enter_primary(device)))
CALM_RUNTIME_ENTRY(cudaInitDevice, (int device, unsigned device_flags, unsigned flags),
                   sim_device_check(device))
CALM_RUNTIME_ENTRY(cudaChooseDevice, (int *device, const void *properties), ANSWER(int, device, 0))
CALM_RUNTIME_ENTRY(cudaGetDeviceProperties, (char *properties, int device),
                   describe_device(properties, device, runtime_version < SIM_CUDA_VERSION))
CALM_RUNTIME_ENTRY(cudaGetDeviceProperties_v2, (char *properties, int device),
                   describe_device(properties, device, true))
CALM_RUNTIME_ENTRY(cudaDeviceGetAttribute, (int *value, int attribute, int device),
                   sim_device_attribute(value, attribute, device))
CALM_RUNTIME_ENTRY(cudaDeviceGetPCIBusId, (char *text, int capacity, int device),
                   sim_device_bus_id(text, capacity, device))
CALM_RUNTIME_ENTRY(cudaDeviceGetByPCIBusId, (int *device, const char *text),
                   sim_device_with_bus_id(device, text))
CALM_RUNTIME_ENTRY(cudaDeviceReset, (void), sim_context_reset_primary(current_device()))
CALM_RUNTIME_ENTRY(cudaThreadExit, (void), sim_context_reset_primary(current_device()))
RUNTIME_ENTRY(cudaDeviceSynchronize, (void), sim_context_synchronize(NULL))
RUNTIME_ENTRY(cudaThreadSynchronize, (void), sim_context_synchronize(NULL))
RUNTIME_ENTRY(cudaSetDeviceFlags, (unsigned flags), access_flags(&flags, true))
RUNTIME_ENTRY(cudaGetDeviceFlags, (unsigned *flags), access_flags(flags, false))
RUNTIME_ENTRY(cudaDeviceGetLimit, (size_t *value, int limit), access_limit(limit, value, false))
RUNTIME_ENTRY(cudaDeviceSetLimit, (int limit, size_t value), access_limit(limit, &value, true))

CALM_RUNTIME_ENTRY(cudaDeviceCanAccessPeer, (int *can, int device, int owner),
                   sim_device_ask_reach(can, device, owner))
CALM_RUNTIME_ENTRY(cudaDeviceGetP2PAttribute, (int *value, int attribute, int device, int owner),
                   sim_device_peer_attribute(value, attribute, device, owner))
RUNTIME_ENTRY(cudaDeviceEnablePeerAccess, (int owner, unsigned flags),
              flags ? sim_complain(SIM_INVALID_VALUE, "the flags must be 0")
                    : change_peer_access(owner, true))
RUNTIME_ENTRY(cudaDeviceDisablePeerAccess, (int owner), change_peer_access(owner, false))

RUNTIME_STREAM_ENTRY(cudaGetDriverEntryPoint,
                     (const char *name, void **function, uint64_t flags, int *status),
                     sim_cuda_find_function(name, function, runtime_version, search_flags(flags), status))
RUNTIME_STREAM_ENTRY(cudaGetDriverEntryPointByVersion,
                     (const char *name, void **function, int version, uint64_t flags, int *status),
                     sim_cuda_find_function(name, function, version, search_flags(flags), status))

/* These only tune a real GPU or its profiler. */
RUNTIME_ENTRY(cudaDeviceSetCacheConfig, (int preference), SIM_OK)
RUNTIME_ENTRY(cudaDeviceGetCacheConfig, (int *preference), ANSWER(int, preference, 0))
RUNTIME_ENTRY(cudaDeviceSetSharedMemConfig, (int banks), SIM_OK)
RUNTIME_ENTRY(cudaDeviceGetSharedMemConfig, (int *banks), ANSWER(int, banks, 1))
RUNTIME_ENTRY(cudaCtxResetPersistingL2Cache, (void), SIM_OK)
RUNTIME_ENTRY(cudaProfilerStart, (void), SIM_OK)
RUNTIME_ENTRY(cudaProfilerStop, (void), SIM_OK)
