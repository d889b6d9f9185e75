/* Opening and closing a device: its context and its kernels. */
#include "backend/call.h"
#include "backend/retired.h"
#include "base/environment.h"
#include "base/heap.h"
#include "base/log.h"

static void unload_module(tow__device_state *state, void *module) {
    if (!module)
        return;
    for (tow__call call = tow__give_back(&state->device); tow__give_back_again(&call, "unloading kernels");)
        call.code = call.driver->unload_module(module);
}

/* All at once, because a kernel's first use may wait for the device, where a stream may be waiting for us. */
static tow_status load_kernels(tow__device_state *state, tow__module which) {
    char log[TOW_TEXT_BYTES] = "";
    void *module = NULL;
    tow__call call;
    if (tow__call_begin(&call, &state->device))
        call.code = call.driver->load_module(&state->device, which, &module, log, sizeof log);
    tow_status status = tow__call_end(&call, "loading Towpath's kernels");
    if (status != TOW_OK)
        return tow__fail(status, "%s%s%s", tow__error_message(), *log ? ": " : "", log);

    if (tow__call_begin(&call, &state->device))
        for (tow__kernel i = 0; i < TOW__KERNEL_COUNT && call.code == 0; i++)
            if (tow__kernel_module(i) == which)
                call.code = call.driver->find_kernel(module, tow__kernel_name(i), &state->kernels[i]);
    status = tow__call_end(&call, "preparing Towpath's kernels");
    if (status == TOW_OK)
        atomic_store(&state->modules[which], module);
    else
        unload_module(state, module);
    return status;
}

tow_status tow__device_load_conversions(tow__device *device) {
    tow__device_state *state = tow__device_state_of(device);
    if (!device->has_kernels || atomic_load(&state->modules[TOW__MODULE_CONVERT]))
        return TOW_OK;
    tow__lock_acquire(&state->lock);
    tow_status status =
        atomic_load(&state->modules[TOW__MODULE_CONVERT]) ? TOW_OK : load_kernels(state, TOW__MODULE_CONVERT);
    tow__lock_release(&state->lock);
    return status;
}

static tow_status offer_kernels(tow__device_state *state) {
    int64_t is_wanted = 1;
    TOW__TRY(tow__environment_integer("TOWPATH_KERNELS", 0, 1, &is_wanted));
    state->device.has_kernels = state->device.has_kernels && is_wanted;
    tow_status status = state->device.has_kernels ? load_kernels(state, TOW__MODULE_COPY) : TOW_OK;
    if (status != TOW_ERROR_UNSUPPORTED)
        return status;
    tow__warn("%s; strided copies will be slow", tow__error_message());
    state->device.has_kernels = false;
    return TOW_OK;
}

static void shut(tow__device_state *state) {
    for (struct tow__relay *relay;
         (relay = TOW__ITEM(tow__list_pop(&state->idle_relays), struct tow__relay, link));) {
        tow__event_destroy(&relay->event);
        tow__queue_destroy(&relay->queue);
        tow__heap_free(relay);
    }
    tow__retired_finish(&state->device);
    for (int i = 0; i < TOW__MODULE_COUNT; i++)
        unload_module(state, atomic_exchange(&state->modules[i], NULL));
    for (tow__call call = tow__give_back(&state->device); tow__give_back_outside_again(&call, "closing");)
        call.code = call.driver->close_context(&state->place);
}

static tow_status open_first(tow__backend_state *owner, int32_t ordinal) {
    static _Atomic uint32_t latest_serial;
    tow__device_state *state = &owner->devices[ordinal];
    state->owner = owner;
    state->device = (tow__device){.backend = &owner->backend, .ordinal = ordinal};
    state->place =
        (tow__place){.gpu = owner->is_split ? 0 : ordinal, .is_own_context = owner->is_split && ordinal > 0};
    state->serial = atomic_fetch_add(&latest_serial, 1) + 1;
    /* If a fault has outlived the last close, the driver will report it again. */
    atomic_store(&state->fault, 0);

    tow__call call;
    if (tow__call_begin_outside(&call, &state->device))
        call.code = call.driver->describe_device(state->place.gpu, &state->device);
    if (tow__call_outcome(&call) == TOW__OUTCOME_SUCCESS)
        call.code = call.driver->open_context(&state->place);
    TOW__TRY(tow__call_end(&call, "opening a context"));

    tow_status status = offer_kernels(state);
    if (status != TOW_OK)
        shut(state);
    return status;
}

/* Adds `change` to the count of opens if it is above `floor`. */
static bool count_if_above(tow__device_state *state, uint32_t floor, int change) {
    uint32_t opens = atomic_load(&state->opens);
    while (opens > floor)
        if (atomic_compare_exchange_weak(&state->opens, &opens, opens + (uint32_t)change))
            return true;
    return false;
}

bool tow__device_try_retain(tow__device_state *state) {
    return count_if_above(state, 0, 1);
}

tow_status tow__device_open(const tow__backend *backend, int32_t ordinal, tow__device **out_device) {
    tow__backend_state *owner = tow__backend_state_of(backend);
    if (ordinal < 0 || ordinal >= backend->device_count)
        return tow__fail(TOW_ERROR_UNAVAILABLE, "device %d was asked for, but %s has %d, counted from 0%s%s",
                         ordinal, backend->name, backend->device_count,
                         backend->visible_variable ? "; see " : "",
                         backend->visible_variable ? backend->visible_variable : "");
    TOW__TRY(tow__backend_check(owner));

    tow__device_state *state = &owner->devices[ordinal];
    tow__lock_acquire(&state->lock);
    tow_status status = atomic_load(&state->opens) == 0 ? open_first(owner, ordinal) : TOW_OK;
    if (status == TOW_OK)
        atomic_fetch_add(&state->opens, 1);
    tow__lock_release(&state->lock);
    if (status == TOW_OK)
        *out_device = &state->device;
    return status;
}

void tow__device_retain(tow__device *device) {
    atomic_fetch_add(&tow__device_state_of(device)->opens, 1);
}

void tow__device_close(tow__device *device) {
    tow__device_state *state = tow__device_state_of(device);
    if (count_if_above(state, 1, -1))
        return;
    tow__lock_acquire(&state->lock);
    if (atomic_fetch_sub(&state->opens, 1) == 1)
        shut(state);
    tow__lock_release(&state->lock);
}

tow_status tow__device_free_bytes(tow__device *device, uint64_t *out_bytes) {
    tow__call call;
    if (tow__call_begin(&call, device))
        call.code = call.driver->free_bytes(out_bytes);
    return tow__call_end(&call, "asking for the free memory");
}

tow_status tow__device_synchronize(tow__device *device) {
    tow__call call;
    if (tow__call_begin(&call, device))
        call.code = call.driver->synchronize();
    return tow__call_end(&call, "waiting for all work");
}
