/* CUDA: devices, contexts and peer access. */
#include "sim/core/context.h"
#include "sim/core/device.h"
#include "sim/core/stream.h"
#include "sim/cuda/entry.h"

CALM_ENTRY(cuDeviceGet, (int *device, int ordinal),
           THEN(sim_device_check(ordinal), ANSWER(int, device, ordinal)))
CALM_ENTRY(cuDeviceGetName, (char *name, int capacity, int device),
           sim_device_name(name, capacity > 0 ? (size_t)capacity : 0, device))
CALM_ENTRY(cuDeviceGetUuid_v2, (char *uuid, int device), sim_device_uuid(uuid, device))
CALM_ENTRY(cuDeviceGetUuid, (char *uuid, int device), sim_device_uuid(uuid, device))
CALM_ENTRY(cuDeviceGetPCIBusId, (char *text, int capacity, int device),
           sim_device_bus_id(text, capacity, device))
CALM_ENTRY(cuDeviceGetByPCIBusId, (int *device, const char *text), sim_device_with_bus_id(device, text))
CALM_ENTRY(cuDeviceGetP2PAttribute, (int *value, int attribute, int device, int owner),
           sim_device_peer_attribute(value, attribute, device, owner))
CALM_ENTRY(cuDeviceGetAttribute, (int *value, int attribute, int device),
           sim_device_attribute(value, attribute, device))
CALM_ENTRY(cuDeviceTotalMem_v2, (size_t *bytes, int device),
           THEN(sim_device_check(device), ANSWER(size_t, bytes, sim.settings.memory)))
CALM_ENTRY(cuDeviceCanAccessPeer, (int *can, int device, int owner), sim_device_ask_reach(can, device, owner))

static sim_code primary_state(int device, unsigned *out_flags, int *out_active) {
    SIM_TRY(sim_device_check(device));
    SIM_TRY(ANSWER(unsigned, out_flags, 0));
    return ANSWER(int, out_active, sim_context_primary_id(device) != 0);
}

static sim_code device_of_context(int *out_device, const void *handle) {
    sim_context *context;
    SIM_TRY(sim_context_find(handle, &context));
    return ANSWER(int, out_device, context->device);
}

static sim_code id_of_context(const void *handle, uint64_t *out_id) {
    sim_context *context;
    SIM_TRY(sim_context_find(handle, &context));
    return ANSWER(uint64_t, out_id, context->id);
}

ENTRY(cuDevicePrimaryCtxRetain, (void **context, int device), sim_context_retain_primary(context, device))
CALM_ENTRY(cuDevicePrimaryCtxRelease_v2, (int device), sim_context_release_primary(device))
CALM_ENTRY(cuDevicePrimaryCtxReset_v2, (int device), sim_context_reset_primary(device))
CALM_ENTRY(cuDevicePrimaryCtxGetState, (int device, unsigned *flags, int *active),
           primary_state(device, flags, active))
ENTRY(cuCtxCreate_v2, (void **context, unsigned flags, int device), sim_context_create(context, device))
ENTRY(cuCtxCreate_v3, (void **context, void *affinity, int count, unsigned flags, int device),
      count ? sim_call_unmodelled() : sim_context_create(context, device))
ENTRY(cuCtxCreate_v4, (void **context, void *parameters, unsigned flags, int device),
      sim_context_create(context, device))
CALM_ENTRY(cuCtxDestroy_v2, (void *context), sim_context_destroy(context))
CALM_ENTRY(cuCtxGetCurrent, (void **context), ANSWER(void *, context, sim_context_current_handle()))
CALM_ENTRY(cuCtxSetCurrent, (void *context), sim_context_set(context))
CALM_ENTRY(cuCtxPushCurrent_v2, (void *context), sim_context_push(context))
CALM_ENTRY(cuCtxPopCurrent_v2, (void **context), sim_context_pop(context))
CALM_ENTRY(cuCtxGetDevice, (int *device), device_of_context(device, NULL))
CALM_ENTRY(cuCtxGetDevice_v2, (int *device, void *context), device_of_context(device, context))
CALM_ENTRY(cuCtxGetId, (void *context, uint64_t *id), id_of_context(context, id))
ENTRY(cuCtxSynchronize, (void), sim_context_synchronize(NULL))
ENTRY(cuCtxSynchronize_v2, (void *context), sim_context_synchronize(context))
ENTRY(cuCtxEnablePeerAccess, (void *owner, unsigned flags),
      flags ? sim_complain(SIM_INVALID_VALUE, "the flags must be 0") : sim_context_grant(owner))
ENTRY(cuCtxDisablePeerAccess, (void *owner), sim_context_revoke(owner))

ENTRY(cuCtxGetLimit, (size_t *value, int limit), sim_context_limit(limit, value, false))
ENTRY(cuCtxSetLimit, (int limit, size_t value), sim_context_limit(limit, &value, true))
ENTRY(cuCtxGetStreamPriorityRange, (int *least, int *greatest), sim_stream_priorities(least, greatest))
