/* A report against ROCm 4.0, as a host-only HIP program: the second upload from pinned memory seemed lost. */
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <string.h>

enum {
    ITEMS = 3
};

static int describes_itself(void *on_device) {
    hipDeviceProp_t properties;
    hipPointerAttribute_t attributes;
    int warp_threads, type;
    if (hipGetDeviceProperties(&properties, 0) || hipPointerGetAttributes(&attributes, on_device) ||
        hipDeviceGetAttribute(&warp_threads, hipDeviceAttributeWarpSize, 0))
        return 0;
    memcpy(&type, &attributes, sizeof type); /* ROCm 6 renamed this first field. */
    return properties.warpSize == warp_threads && properties.memPitch > 0 &&
           strncmp(properties.gcnArchName, "gfx", 3) == 0 && type == hipMemoryTypeDevice;
}

int main(void) {
    double *pinned, *on_device, found[ITEMS];
    if (hipHostMalloc((void **)&pinned, sizeof found, 0) || hipMalloc((void **)&on_device, sizeof found) ||
        !describes_itself(on_device))
        return 2;
    for (int value = 1; value <= 2; value++) {
        for (int i = 0; i < ITEMS; i++)
            pinned[i] = value;
        if (hipMemcpyHtoD(on_device, pinned, sizeof found) ||
            hipMemcpy(found, on_device, sizeof found, hipMemcpyDeviceToHost))
            return 2;
        printf("%.1f\n", found[0]);
    }
    return found[0] == 2 ? 0 : 3;
}
