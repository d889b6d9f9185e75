/* CUDA: starting the driver, its errors, and finding its functions. */
#include "sim/cuda/entry.h"

#include <stdio.h>

const sim_vendor sim_this_vendor = {0};

static sim_code start(unsigned flags) {
    if (flags)
        return sim_complain(SIM_INVALID_VALUE, "the flags must be 0");
    sim.is_started = true;
    return SIM_OK;
}

CALM_ENTRY(cuDeviceGetCount, (int *count), ANSWER(int, count, sim.settings.devices))
ENTRY_NEEDING(SIM_NEEDS_NOTHING, cuInit, (unsigned flags), start(flags))
ENTRY_NEEDING(SIM_NEEDS_NOTHING, cuDriverGetVersion, (int *version), ANSWER(int, version, SIM_CUDA_VERSION))

#define ERROR_ROW(name, value, meaning) {value, "CUDA_ERROR_" #name, meaning},
static const struct {
    int code;
    const char *name, *meaning;
} errors[] = {{SIM_OK, "CUDA_SUCCESS", "no error"}, SIM_ERRORS(ERROR_ROW)};

static int describe_error(int code, const char **out_text, bool wants_name) {
    if (!out_text)
        return SIM_INVALID_VALUE;
    *out_text = NULL;
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].code == code)
            *out_text = wants_name ? errors[i].name : errors[i].meaning;
    return *out_text ? SIM_OK : SIM_INVALID_VALUE;
}

SIM_EXPORT int cuGetErrorName(int code, const char **name) {
    return describe_error(code, name, true);
}

SIM_EXPORT int cuGetErrorString(int code, const char **meaning) {
    return describe_error(code, meaning, false);
}

/* Functions whose signature changed after their _v2 form, or gained one late. The newest comes first. */
static const struct {
    const char *name;
    int since;
    const char *suffix;
} late_versions[] = {
    {"cuCtxCreate", 12050, "_v4"},        {"cuCtxCreate", 11040, "_v3"},
    {"cuCtxGetDevice", 13000, "_v2"},     {"cuCtxGetDevice", 0, ""},
    {"cuCtxSynchronize", 13000, "_v2"},   {"cuCtxSynchronize", 0, ""},
    {"cuGetProcAddress", 12000, "_v2"},   {"cuGetProcAddress", 0, ""},
    {"cuMemcpyBatchAsync", 13000, "_v2"}, {"cuMemcpyBatchAsync", 0, ""},
    {"cuStreamGetCtx", 12050, "_v2"},     {"cuStreamGetCaptureInfo", 12030, "_v3"},
};

static void *own_symbol(const char *name, const char *version, const char *stream_form) {
    static void *self;
    Dl_info library;
    char whole[128];
    if (!self && dladdr(&sim_this_vendor, &library))
        self = dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    snprintf(whole, sizeof whole, "%s%s%s", name, version, stream_form);
    return self ? dlsym(self, whole) : NULL;
}

static const char *suffix_of(const char *name, int version) {
    for (size_t i = 0; i < sizeof late_versions / sizeof *late_versions; i++)
        if (strcmp(late_versions[i].name, name) == 0 && version >= late_versions[i].since)
            return late_versions[i].suffix;
    return strcmp(name, "cuStreamGetCtx") != 0 && own_symbol(name, "_v2", "") ? "_v2" : "";
}

/* As on a real driver, an unknown name is no error, but gives null. */
sim_code sim_cuda_find_function(const char *name, void **out_function, int version, uint64_t flags,
                                int *out_status) {
    SIM_NEED(name && out_function);
    if (version > SIM_CUDA_VERSION)
        return SIM_INVALID_VALUE;
    const char *suffix = suffix_of(name, version);
    void *function = NULL;
    if (flags & SIM_FIND_PER_THREAD)
        function = own_symbol(name, suffix, "_ptsz");
    if (!function && (flags & SIM_FIND_PER_THREAD))
        function = own_symbol(name, suffix, "_ptds");
    *out_function = function ? function : own_symbol(name, suffix, "");
    if (out_status)
        *out_status = *out_function == NULL;
    /* A program that does not look at the answer is about to crash. */
    if (!*out_function && sim_self.is_in_runtime)
        sim_complain(SIM_NOT_FOUND, "%s is not modelled, so its address is null", name);
    return SIM_OK;
}

ENTRY_NEEDING(SIM_NEEDS_NOTHING, cuGetProcAddress,
              (const char *name, void **function, int version, uint64_t flags),
              sim_cuda_find_function(name, function, version, flags, NULL))
ENTRY_NEEDING(SIM_NEEDS_NOTHING, cuGetProcAddress_v2,
              (const char *name, void **function, int version, uint64_t flags, int *status),
              sim_cuda_find_function(name, function, version, flags, status))

/* NVRTC asks for a private table too, but compiles without it. So may NVIDIA's other compilers. */
static bool is_compiler(const char *path) {
    return strstr(path, "libnvrtc") || strstr(path, "libnvJitLink") || strstr(path, "libnvvm");
}

/* NVIDIA's own runtime and libraries begin by asking for the driver's private tables. */
SIM_EXPORT int cuGetExportTable(void) {
    Dl_info caller = {0};
    if (dladdr(__builtin_return_address(0), &caller) && is_compiler(caller.dli_fname))
        return SIM_NOT_FOUND;
    sim_lock();
    sim_stop(caller.dli_fname && *caller.dli_fname ? caller.dli_fname : "this program",
             "it holds NVIDIA's own runtime, which needs a real driver.\n"
             "  Link a program with \"nvcc -cudart shared\", or in CMake with CUDA_RUNTIME_LIBRARY Shared, "
             "and with no DT_RPATH to the toolkit.\n"
             "  Libraries such as cuBLAS, cuFFT and cuDNN cannot run here: test with a kernel of your own in "
             "their place.");
}

/* Any other function is missing from the library, which the loader reports. These are common enough that a
 * program may link them and never call them. */
#define UNMODELLED(name) ENTRY_NEEDING(SIM_NEEDS_NOTHING, name, (void), sim_call_unmodelled())
UNMODELLED(cuArrayCreate_v2)
UNMODELLED(cuArray3DCreate_v2)
UNMODELLED(cuArrayDestroy)
UNMODELLED(cuCtxRecordEvent)
UNMODELLED(cuCtxWaitEvent)
UNMODELLED(cuCtxFromGreenCtx)
UNMODELLED(cuDevResourceGenerateDesc)
UNMODELLED(cuDevSmResourceSplitByCount)
UNMODELLED(cuDeviceGetDevResource)
UNMODELLED(cuGreenCtxCreate)
UNMODELLED(cuGreenCtxStreamCreate)
UNMODELLED(cuGraphAddKernelNode_v2)
UNMODELLED(cuGraphCreate)
UNMODELLED(cuGraphExecUpdate_v2)
UNMODELLED(cuIpcCloseMemHandle)
UNMODELLED(cuIpcGetEventHandle)
UNMODELLED(cuIpcGetMemHandle)
UNMODELLED(cuIpcOpenEventHandle)
UNMODELLED(cuIpcOpenMemHandle_v2)
UNMODELLED(cuLinkCreate_v2)
UNMODELLED(cuMemAdvise_v2)
UNMODELLED(cuMemPrefetchAsync_v2)
UNMODELLED(cuMemcpy3DAsync_v2)
UNMODELLED(cuMemcpy3D_v2)
UNMODELLED(cuStreamBatchMemOp_v2)
UNMODELLED(cuStreamGetCtx_v2)
UNMODELLED(cuTensorMapEncodeIm2col)
UNMODELLED(cuTensorMapEncodeTiled)
UNMODELLED(cuTensorMapReplaceAddress)
