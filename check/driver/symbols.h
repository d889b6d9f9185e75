/* The functions of NVIDIA's driver and Sanitizer library that the feed calls. Both are the user's own copies,
 * found at run time. */
#ifndef CHECK_DRIVER_SYMBOLS_H
#define CHECK_DRIVER_SYMBOLS_H

#include <sanitizer.h>
#include <stdbool.h>

#define SANITIZER_SYMBOLS(X)            \
    X(sanitizerAddPatches)              \
    X(sanitizerEnableCallback)          \
    X(sanitizerEnableDomain)            \
    X(sanitizerGetFunctionPcAndSize)    \
    X(sanitizerMemcpyHostToDeviceAsync) \
    X(sanitizerPatchInstructions)       \
    X(sanitizerPatchModule)             \
    X(sanitizerSetLaunchCallbackData)   \
    X(sanitizerSubscribe)               \
    X(sanitizerUnpatchModule)

#define DRIVER_SYMBOLS(X)             \
    X(cuCtxPopCurrent_v2)             \
    X(cuCtxPushCurrent_v2)            \
    X(cuDevicePrimaryCtxRelease_v2)   \
    X(cuDevicePrimaryCtxRetain)       \
    X(cuDeviceTotalMem_v2)            \
    X(cuEventCreate)                  \
    X(cuEventDestroy_v2)              \
    X(cuEventQuery)                   \
    X(cuGetErrorName)                 \
    X(cuGraphChildGraphNodeGetGraph)  \
    X(cuGraphEventRecordNodeGetEvent) \
    X(cuGraphEventWaitNodeGetEvent)   \
    X(cuGraphNodeGetDependencies_v2)  \
    X(cuGraphGetNodes)                \
    X(cuGraphKernelNodeGetParams_v2)  \
    X(cuGraphMemAllocNodeGetParams)   \
    X(cuGraphNodeGetType)             \
    X(cuKernelGetFunction)            \
    X(cuLaunchKernel)                 \
    X(cuMemAlloc_v2)                  \
    X(cuMemHostGetDevicePointer_v2)   \
    X(cuMemHostRegister_v2)           \
    X(cuMemsetD8Async)                \
    X(cuModuleGetFunction)            \
    X(cuModuleGetGlobal_v2)           \
    X(cuModuleLoadData)               \
    X(cuStreamCreate)                 \
    X(cuStreamDestroy_v2)             \
    X(cuStreamGetCtx)                 \
    X(cuStreamGetFlags)               \
    X(cuStreamIsCapturing)            \
    X(cuStreamSynchronize)            \
    X(cuThreadExchangeStreamCaptureMode)

/* These are null on a driver before CUDA 12.4 or 12.5. */
#define LATER_SYMBOLS(X)  \
    X(cuCtxFromGreenCtx)  \
    X(cuCtxRecordEvent)   \
    X(cuFuncGetParamInfo) \
    X(cuStreamGetCtx_v2)

typedef struct nvidia_symbols {
#define MEMBER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    SANITIZER_SYMBOLS(MEMBER)
    DRIVER_SYMBOLS(MEMBER)
    LATER_SYMBOLS(MEMBER)
#undef MEMBER
} nvidia_symbols;

extern nvidia_symbols nvidia;

/* Fills `nvidia`, or tells the engine why it cannot. */
bool symbols_load(void);

/* Calls a function that the feed cannot do without. If it fails, the run is not called clean. */
#define REQUIRE(function, ...) symbols_succeeded(#function, (int)nvidia.function(__VA_ARGS__))
bool symbols_succeeded(const char *function, int result);

#endif
