/* CUDA's runtime: the latest error of a thread, and the names of errors. */
#include "sim/runtime/entry.h"

#define UNRECOGNIZED "unrecognized error code"

static _Thread_local int last_error;

int sim_runtime_remember(sim_code code) {
    if (code != SIM_OK && code != SIM_NOT_READY)
        last_error = code;
    return code;
}

SIM_EXPORT int cudaPeekAtLastError(void) {
    return last_error;
}

SIM_EXPORT int cudaGetLastError(void) {
    int code = last_error;
    last_error = SIM_OK;
    return code;
}

/* An error with no meaning here has that of the driver's error of the same number. */
static const struct error_row {
    int code;
    const char *name, *meaning;
} errors[] = {
    {0, "cudaSuccess", "no error"},
    {1, "cudaErrorInvalidValue", NULL},
    {2, "cudaErrorMemoryAllocation", NULL},
    {3, "cudaErrorInitializationError", NULL},
    {4, "cudaErrorCudartUnloading", NULL},
    {9, "cudaErrorInvalidConfiguration", "the launch has an invalid configuration"},
    {12, "cudaErrorInvalidPitchValue", "invalid pitch"},
    {13, "cudaErrorInvalidSymbol", "no such variable on the device"},
    {21, "cudaErrorInvalidMemcpyDirection", "invalid direction of a copy"},
    {52, "cudaErrorMissingConfiguration", "a kernel was called with no configuration"},
    {98, "cudaErrorInvalidDeviceFunction", "no such kernel"},
    {100, "cudaErrorNoDevice", NULL},
    {101, "cudaErrorInvalidDevice", NULL},
    {200, "cudaErrorInvalidKernelImage", NULL},
    {201, "cudaErrorDeviceUninitialized", NULL},
    {215, "cudaErrorUnsupportedLimit", "no such limit"},
    {217, "cudaErrorPeerAccessUnsupported", NULL},
    {218, "cudaErrorInvalidPtx", NULL},
    {223, "cudaErrorJitCompilationDisabled", NULL},
    {301, "cudaErrorFileNotFound", NULL},
    {400, "cudaErrorInvalidResourceHandle", NULL},
    {401, "cudaErrorIllegalState", NULL},
    {500, "cudaErrorSymbolNotFound", NULL},
    {600, "cudaErrorNotReady", NULL},
    {700, "cudaErrorIllegalAddress", NULL},
    {701, "cudaErrorLaunchOutOfResources", NULL},
    {702, "cudaErrorLaunchTimeout", NULL},
    {704, "cudaErrorPeerAccessAlreadyEnabled", NULL},
    {705, "cudaErrorPeerAccessNotEnabled", NULL},
    {709, "cudaErrorContextIsDestroyed", NULL},
    {710, "cudaErrorAssert", NULL},
    {711, "cudaErrorTooManyPeers", NULL},
    {712, "cudaErrorHostMemoryAlreadyRegistered", NULL},
    {713, "cudaErrorHostMemoryNotRegistered", NULL},
    {714, "cudaErrorHardwareStackError", NULL},
    {715, "cudaErrorIllegalInstruction", NULL},
    {716, "cudaErrorMisalignedAddress", NULL},
    {718, "cudaErrorInvalidPc", NULL},
    {719, "cudaErrorLaunchFailure", NULL},
    {720, "cudaErrorCooperativeLaunchTooLarge", NULL},
    {800, "cudaErrorNotPermitted", NULL},
    {801, "cudaErrorNotSupported", NULL},
    {900, "cudaErrorStreamCaptureUnsupported", NULL},
    {901, "cudaErrorStreamCaptureInvalidated", NULL},
    {902, "cudaErrorStreamCaptureMerge", NULL},
    {903, "cudaErrorStreamCaptureUnmatched", NULL},
    {904, "cudaErrorStreamCaptureUnjoined", NULL},
    {905, "cudaErrorStreamCaptureIsolation", NULL},
    {906, "cudaErrorStreamCaptureImplicit", NULL},
    {907, "cudaErrorCapturedEvent", NULL},
    {908, "cudaErrorStreamCaptureWrongThread", NULL},
    {910, "cudaErrorGraphExecUpdateFailure", NULL},
    {912, "cudaErrorInvalidClusterSize", NULL},
    {999, "cudaErrorUnknown", NULL},
};

static const struct error_row *row_of(int code) {
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].code == code)
            return &errors[i];
    return NULL;
}

SIM_EXPORT const char *cudaGetErrorName(int code) {
    return row_of(code) ? row_of(code)->name : UNRECOGNIZED;
}

SIM_EXPORT const char *cudaGetErrorString(int code) {
    const char *meaning = row_of(code) ? row_of(code)->meaning : UNRECOGNIZED;
    if (!meaning)
        cuGetErrorString(code, &meaning);
    return meaning;
}
