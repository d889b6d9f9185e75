/* HIP: errors, devices, peer access and kernels. */
#include "sim/core/launch.h"
#include "sim/core/module.h"
#include "sim/hip/entry.h"

#include <stdio.h>

const sim_vendor sim_this_vendor = {
    .is_hip = true,
    .pageable_copies_block = true,
    .frees_wait = true,
    .destroying_stream_waits = true,
    .foreign_copies_leave_stream = true,
};

/* As from ROCm 7, a success does not clear it. */
static _Thread_local int last_error;

int sim_hip_remember(sim_code code) {
    if (code == SIM_PEER_ACCESS_UNSUPPORTED || code == SIM_INVALID_CONTEXT)
        code = hipErrorInvalidDevice;
    if (code == SIM_MISALIGNED_ADDRESS)
        code = hipErrorIllegalAddress;
    if (code != hipSuccess && code != hipErrorNotReady)
        last_error = code;
    return code;
}

SIM_EXPORT int hipPeekAtLastError(void) {
    return last_error;
}

SIM_EXPORT int hipGetLastError(void) {
    int code = last_error;
    last_error = hipSuccess;
    return code;
}

#define ERROR_ROW(name, value, meaning) {value, #name, meaning},
static const struct error_row {
    int code;
    const char *name, *meaning;
} errors[] = {SIM_HIP_ERRORS(ERROR_ROW)};

/* The last row is the unknown error. */
static const struct error_row *row_of(int code) {
    size_t i = 0;
    while (errors[i].code != code && i + 1 < sizeof errors / sizeof *errors)
        i++;
    return &errors[i];
}

SIM_EXPORT const char *hipGetErrorName(int code) {
    return row_of(code)->name;
}

SIM_EXPORT const char *hipGetErrorString(int code) {
    return row_of(code)->meaning;
}

static sim_code current_device(int *out_device) {
    sim_context *context;
    SIM_TRY(sim_context_current(&context));
    return ANSWER(int, out_device, context->device);
}

static sim_code describe_device(hip_properties *properties, int device) {
    SIM_NEED(properties);
    SIM_TRY(sim_device_check(device));
    *properties = (hip_properties){
        .totalGlobalMem = sim.settings.memory,
        .sharedMemPerBlock = 65536,
        .warpSize = 64,
        .memPitch = sim.settings.max_pitch,
        .maxThreadsPerBlock = 1024,
        .multiProcessorCount = 4,
        .l2CacheSize = 4 << 20,
    };
    snprintf(properties->name, sizeof properties->name, "Simulated AMD GPU %d", device);
    snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s:sramecc+:xnack-",
             sim.settings.hip_architecture);
    return SIM_OK;
}

static sim_code attribute_of_device(int *out_value, int attribute, int device) {
    hip_properties known;
    SIM_TRY(describe_device(&known, device));
    const int answers[][2] = {
        {3, 1}, /* maps host memory */
        {9, 1}, /* shares managed memory with the running host */
        {19, known.l2CacheSize},
        {24, 1}, /* managed memory */
        {56, known.maxThreadsPerBlock},
        {58, (int)known.memPitch},
        {63, known.multiProcessorCount},
        {74, (int)known.sharedMemPerBlock},
        {85, 1}, /* unified addressing */
        {87, known.warpSize},
        {88, sim.settings.has_pools},
    };
    for (size_t i = 0; i < sizeof answers / sizeof *answers; i++)
        if (answers[i][0] == attribute)
            return ANSWER(int, out_value, answers[i][1]);
    return sim_complain(SIM_NOT_SUPPORTED, "the simulator does not model device attribute %d", attribute);
}

static sim_code name_device(char *name, int capacity, int device) {
    hip_properties known;
    SIM_NEED(name && capacity > 0);
    SIM_TRY(describe_device(&known, device));
    snprintf(name, (size_t)capacity, "%s", known.name);
    return SIM_OK;
}

static sim_code reset_device(void) {
    sim_context *context;
    SIM_TRY(sim_context_current(&context));
    return sim_context_reset_primary(context->device);
}

static sim_code version(int *out_version) {
    return ANSWER(int, out_version,
                  HIP_VERSION_NUMBER(sim.settings.hip_version / 100, sim.settings.hip_version % 100));
}

HIP_ENTRY_NEEDING(SIM_NEEDS_NOTHING, hipDriverGetVersion, (int *number), version(number))
HIP_ENTRY_NEEDING(SIM_NEEDS_NOTHING, hipRuntimeGetVersion, (int *number), version(number))
CALM_HIP_ENTRY(hipInit, (unsigned flags), SIM_OK)
CALM_HIP_ENTRY(hipGetDeviceCount, (int *count), ANSWER(int, count, sim.settings.devices))
CALM_HIP_ENTRY(hipGetDevice, (int *device), current_device(device))
CALM_HIP_ENTRY(hipSetDevice, (int device), sim_context_choose_device(device))
CALM_HIP_ENTRY(hipGetDevicePropertiesR0600, (hip_properties * properties, int device),
               describe_device(properties, device))
CALM_HIP_ENTRY(hipDeviceGet, (int *device, int ordinal),
               THEN(sim_device_check(ordinal), ANSWER(int, device, ordinal)))
CALM_HIP_ENTRY(hipDeviceGetName, (char *name, int capacity, int device), name_device(name, capacity, device))
CALM_HIP_ENTRY(hipDeviceTotalMem, (size_t *bytes, int device),
               THEN(sim_device_check(device), ANSWER(size_t, bytes, sim.settings.memory)))
CALM_HIP_ENTRY(hipDeviceGetAttribute, (int *value, int attribute, int device),
               attribute_of_device(value, attribute, device))
CALM_HIP_ENTRY(hipDeviceReset, (void), reset_device())
HIP_ENTRY(hipSetDeviceFlags, (unsigned flags), SIM_OK)
HIP_ENTRY(hipDeviceSynchronize, (void), sim_context_synchronize(NULL))
CALM_HIP_ENTRY(hipDeviceCanAccessPeer, (int *can, int device, int owner),
               sim_device_ask_reach(can, device, owner))
HIP_ENTRY(hipDeviceEnablePeerAccess, (int owner, unsigned flags),
          THEN(sim_device_check(owner), sim_context_grant(sim_context_of_device(owner)->handle)))
HIP_ENTRY(hipDeviceDisablePeerAccess, (int owner),
          THEN(sim_device_check(owner), sim_context_revoke(sim_context_of_device(owner)->handle)))

HIP_ENTRY(hipModuleLoadData, (void **module, const void *image),
          image &&memcmp(image, "\177ELF", 4) != 0 ? sim_complain(SIM_INVALID_IMAGE, "that is no code object")
                                                   : sim_module_load(module, image, true))
HIP_ENTRY(hipModuleUnload, (void *module), sim_module_unload(module))
HIP_ENTRY(hipModuleGetFunction, (void **function, void *module, const char *name),
          sim_module_function(function, module, name))
HIP_ENTRY(hipModuleLaunchKernel,
          (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
           unsigned z, unsigned shared_bytes, void *stream, void **arguments, void **extra),
          sim_launch(&(sim_launch_request){.function = function,
                                           .shape = {.grid = {grid_x, grid_y, grid_z}, .block = {x, y, z}},
                                           .stream = stream,
                                           .arguments = arguments}))
HIP_ENTRY(hipLaunchKernel, (void), sim_call_unmodelled())

/* NOLINTBEGIN(bugprone-reserved-identifier): hipcc's own code calls these. A file may hold kernels that never
 * run. */
SIM_EXPORT void *__hipRegisterFatBinary(void *image) {
    return image;
}

SIM_EXPORT void __hipUnregisterFatBinary(void *image) {
}

SIM_EXPORT void __hipRegisterFunction(void *image) {
}

SIM_EXPORT void __hipRegisterVar(void *image) {
}

static void stop_at_launch(void) {
    sim_lock();
    sim_stop("a HIP kernel", "it is machine code for AMD's GPUs. Queue a host function in its place");
}

SIM_EXPORT void __hipPushCallConfiguration(void) {
    stop_at_launch();
}

SIM_EXPORT void __hipPopCallConfiguration(void) {
    stop_at_launch();
}
/* NOLINTEND(bugprone-reserved-identifier) */
