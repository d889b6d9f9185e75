/* Finding NVIDIA's driver, and telling one that is absent from one that is broken. */
#include "backend/cuda/api.h"
#include "backend/symbols.h"
#include "base/error.h"

#include <stdio.h>

enum {
    OLDEST_DRIVER = 12000,  /* the first with stream ids */
    OLDEST_CAPABILITY = 75, /* what the kernels are compiled for */
};

static const char library_name[] = "libcuda.so.1";

tow__cuda_api tow__cuda;
CUdevice tow__cuda_devices[TOW_MAX_DEVICES];

tow__outcome tow__cuda_classify(tow__code code) {
    switch (code) {
    case CUDA_SUCCESS:
        return TOW__OUTCOME_SUCCESS;
    case CUDA_ERROR_NOT_READY:
        return TOW__OUTCOME_NOT_READY;
    case CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED:
    case CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED:
        return TOW__OUTCOME_ALREADY_DONE;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
        return TOW__OUTCOME_INVALID_VALUE;
    case CUDA_ERROR_OUT_OF_MEMORY:
        return TOW__OUTCOME_OUT_OF_MEMORY;
    case CUDA_ERROR_NOT_SUPPORTED:
    case CUDA_ERROR_PEER_ACCESS_UNSUPPORTED:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
        return TOW__OUTCOME_UNSUPPORTED;
    case CUDA_ERROR_DEINITIALIZED:
        return TOW__OUTCOME_SHUT_DOWN;
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED: /* someone reset the device, and our handles died with it */
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
        return TOW__OUTCOME_FAULT;
    default:
        if (code >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED && code <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD)
            return TOW__OUTCOME_CAPTURE;
        return TOW__OUTCOME_FAILED;
    }
}

void tow__cuda_explain(tow__code code, char *text, size_t capacity) {
    const char *name = NULL, *meaning = NULL;
    if (tow__cuda.cuGetErrorName(code, &name) != CUDA_SUCCESS || !name)
        (void)snprintf(text, capacity, "CUDA error %d", code);
    else if (tow__cuda.cuGetErrorString(code, &meaning) != CUDA_SUCCESS || !meaning)
        (void)snprintf(text, capacity, "%s", name);
    else
        (void)snprintf(text, capacity, "%s (%s)", name, meaning);
}

static tow_status started(CUresult code, const char *function) {
    if (code == CUDA_SUCCESS)
        return TOW_OK;
    if (code == CUDA_ERROR_NO_DEVICE)
        return tow__fail(TOW_ERROR_UNAVAILABLE, "the CUDA driver sees no device; see CUDA_VISIBLE_DEVICES");
    if (code == CUDA_ERROR_STUB_LIBRARY)
        return tow__fail(TOW_ERROR_DRIVER,
                         "%s is the CUDA toolkit's stub, not a driver; take its folder off "
                         "the library path",
                         library_name);
    if (code == CUDA_ERROR_DEINITIALIZED)
        return tow__fail(TOW_ERROR_CLOSED, "the CUDA driver has shut down");
    char text[TOW_TEXT_BYTES];
    tow__cuda_explain(code, text, sizeof text);
    return tow__fail(TOW_ERROR_DRIVER, "the CUDA driver is present, but %s failed: %s%s", function, text,
                     code == CUDA_ERROR_NOT_INITIALIZED ? "; was this process forked after CUDA was used?"
                                                        : "");
}

#define SYMBOL_SLOT(name, ...) {#name, &tow__cuda.name},
static const tow__symbol symbols[] = {TOW__CUDA_SYMBOLS(SYMBOL_SLOT)};
static const tow__symbol optional_symbols[] = {TOW__CUDA_OPTIONAL_SYMBOLS(SYMBOL_SLOT)};

static tow_status start_driver(uint32_t *out_version) {
    void *library;
    TOW__TRY(tow__library_open(library_name, &library));
    const char *missing = tow__symbols_resolve(library, symbols, sizeof symbols / sizeof *symbols);
    (void)tow__symbols_resolve(library, optional_symbols, sizeof optional_symbols / sizeof *optional_symbols);

    /* An old driver lacks symbols too, but its age is the better thing to report. */
    int version = 0;
    CUresult code = tow__cuda.cuDriverGetVersion ? tow__cuda.cuDriverGetVersion(&version) : CUDA_SUCCESS;
    *out_version = code == CUDA_SUCCESS ? (uint32_t)version : 0;
    if (*out_version > 0 && version < OLDEST_DRIVER)
        return tow__fail(TOW_ERROR_UNSUPPORTED,
                         "the driver is for CUDA %d.%d, and Towpath needs 12.0 or later", version / 1000,
                         version % 1000 / 10);
    if (missing)
        return tow__fail(TOW_ERROR_DRIVER, "%s is present, but lacks %s", library_name, missing);
    TOW__TRY(started(code, "cuDriverGetVersion"));
    return started(tow__cuda.cuInit(0), "cuInit");
}

static CUresult read_capability(CUdevice device, int *out_capability) {
    int major = 0, minor = 0;
    CUresult code =
        tow__cuda.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    if (code == CUDA_SUCCESS)
        code = tow__cuda.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    *out_capability = major * 10 + minor;
    return code;
}

/* An old GPU beside a new one does not spoil the machine: it serves without kernels. */
static tow_status list_devices(int32_t *out_count) {
    int count = 0, best = 0;
    TOW__TRY(started(tow__cuda.cuDeviceGetCount(&count), "cuDeviceGetCount"));
    if (count == 0)
        return started(CUDA_ERROR_NO_DEVICE, "cuDeviceGetCount");
    *out_count = count < TOW_MAX_DEVICES ? count : TOW_MAX_DEVICES;
    for (int i = 0; i < *out_count; i++) {
        CUdevice device;
        int capability;
        TOW__TRY(started(tow__cuda.cuDeviceGet(&device, i), "cuDeviceGet"));
        TOW__TRY(started(read_capability(device, &capability), "cuDeviceGetAttribute"));
        best = capability > best ? capability : best;
        /* Another thread may be opening the device, and reading this. */
        if (tow__cuda_devices[i] != device)
            tow__cuda_devices[i] = device;
    }
    if (best < OLDEST_CAPABILITY)
        return tow__fail(TOW_ERROR_UNSUPPORTED, "the newest GPU is sm_%d, and Towpath needs sm_%d or later",
                         best, OLDEST_CAPABILITY);
    return TOW_OK;
}

tow_status tow__cuda_load(uint32_t *out_version, int32_t *out_gpu_count) {
    static bool has_started;
    static uint32_t version;
    tow_status status = has_started ? TOW_OK : start_driver(&version);
    *out_version = version;
    TOW__TRY(status);
    has_started = true;
    return list_devices(out_gpu_count);
}

void tow__cuda_list_targets(char *text, size_t capacity) {
    (void)snprintf(text, capacity, "sm_%d+", OLDEST_CAPABILITY);
}

tow__code tow__cuda_describe_device(int32_t gpu, tow__device *device) {
    int processors = 0, shared_bytes = 0, cache_bytes = 0, max_pitch = 0, has_pools = 0, capability = 0;
    const struct {
        CUdevice_attribute attribute;
        int *value;
    } questions[] = {
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &processors},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, &shared_bytes},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &cache_bytes},
        {CU_DEVICE_ATTRIBUTE_MAX_PITCH, &max_pitch},
        {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, &has_pools},
    };
    CUdevice handle = tow__cuda_devices[gpu];
    size_t total_bytes = 0;
    CUresult code = read_capability(handle, &capability);
    for (size_t i = 0; i < sizeof questions / sizeof *questions && code == CUDA_SUCCESS; i++)
        code = tow__cuda.cuDeviceGetAttribute(questions[i].value, questions[i].attribute, handle);
    if (code == CUDA_SUCCESS)
        code = tow__cuda.cuDeviceTotalMem_v2(&total_bytes, handle);
    if (code == CUDA_SUCCESS)
        code = tow__cuda.cuDeviceGetName(device->name, sizeof device->name, handle);

    device->processors = (uint32_t)processors;
    device->shared_bytes = (uint32_t)shared_bytes;
    device->cache_bytes = (uint64_t)cache_bytes;
    device->total_bytes = total_bytes;
    device->max_pitch = (uint64_t)max_pitch;
    device->has_pools = has_pools != 0;
    device->capability = (uint32_t)capability;
    device->has_kernels = capability >= OLDEST_CAPABILITY;
    (void)snprintf(device->architecture, sizeof device->architecture, "sm_%d", capability);
    return code;
}
