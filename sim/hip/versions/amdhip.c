/* libamdhip64.so.5 and .6, by the value of MAJOR, for programs that were linked against those. The loader
 * finds their functions in libamdhip64.so.7, but for the two whose structs ROCm 6 changed. */
#include "sim/hip/entry.h"

#if MAJOR == 5

/* ROCm 5's hipDeviceProp_t, as far as the simulator fills it. */
typedef struct old_properties {
    char name[256];
    size_t memory_bytes, shared_bytes;
    int registers, warp_threads, block_threads, unset_limits[13], processors, cache_bytes, unset_features[13];
    char architecture[256], unset_textures[60];
    size_t pitch;
    char unset_rest[72];
} old_properties;

int hipGetDevicePropertiesR0600(hip_properties *properties, int device);

SIM_EXPORT int hipGetDeviceProperties(old_properties *out, int device) {
    hip_properties known;
    int code = hipGetDevicePropertiesR0600(out ? &known : NULL, device);
    if (code != hipSuccess || !out)
        return code;
    *out = (old_properties){.memory_bytes = known.totalGlobalMem,
                            .shared_bytes = known.sharedMemPerBlock,
                            .warp_threads = known.warpSize,
                            .block_threads = known.maxThreadsPerBlock,
                            .processors = known.multiProcessorCount,
                            .cache_bytes = known.l2CacheSize,
                            .pitch = known.memPitch};
    memcpy(out->name, known.name, sizeof out->name);
    memcpy(out->architecture, known.gcnArchName, sizeof out->architecture);
    return code;
}

/* ROCm 5 numbers the host's memory 0 and the device's 1, and refuses pageable memory. */
SIM_EXPORT int hipPointerGetAttributes(hip_pointer_attributes *attributes, void *address) {
    int (*current)(hip_pointer_attributes *, void *) =
        (int (*)(hip_pointer_attributes *, void *))dlsym(RTLD_NEXT, __func__);
    int code = current(attributes, address);
    if (code != hipSuccess || attributes->type == hipMemoryTypeUnregistered)
        return code != hipSuccess ? code : hipErrorInvalidValue;
    attributes->type = attributes->type == hipMemoryTypeDevice;
    return code;
}

#endif
