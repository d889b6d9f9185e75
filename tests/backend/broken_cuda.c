/* A libcuda.so.1 that is broken in the way that BROKEN_CUDA names at the time of each call. The functions
 * that loading does not call are only there to be found. */
#include "backend/cuda/abi.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define CONSTANT(name, value) name = (value),
enum {
    TOW__CUDA_CONSTANTS(CONSTANT) CUDA_ERROR_SYSTEM_DRIVER_MISMATCH = 803
};

static bool is(const char *fault) {
    const char *chosen = getenv("BROKEN_CUDA");
    return chosen && strcmp(chosen, fault) == 0;
}

EXPORT int cuDriverGetVersion(int *version);
int cuDriverGetVersion(int *version) {
    *version = is("old-driver") ? 11080 : is("cuda-12.8") ? 12080 : is("cuda-13") ? 13000 : 12000;
    return is("stub") ? CUDA_ERROR_STUB_LIBRARY : CUDA_SUCCESS;
}

#ifndef WITHOUT_SYMBOLS
EXPORT int cuInit(unsigned flags);
int cuInit(unsigned flags) {
    (void)flags;
    return is("mismatch")    ? CUDA_ERROR_SYSTEM_DRIVER_MISMATCH
           : is("no-device") ? CUDA_ERROR_NO_DEVICE
                             : CUDA_SUCCESS;
}

EXPORT int cuDeviceGetCount(int *count);
int cuDeviceGetCount(int *count) {
    *count = is("none-counted") ? 0 : 1;
    return CUDA_SUCCESS;
}

EXPORT int cuDeviceGet(int *device, int ordinal);
int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return CUDA_SUCCESS;
}

EXPORT int cuDeviceGetAttribute(int *value, int attribute, int device);
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    (void)device;
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 7 : is("old-gpu") ? 0 : 5;
    return CUDA_SUCCESS;
}
#endif
