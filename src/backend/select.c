/* The list of back ends: loading one, and choosing among them. */
#include "backend/call.h"
#include "base/environment.h"
#include "base/process.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

/* In order of preference. */
static const struct {
    tow_backend kind;
    const char *name;
    const tow__driver *driver;
} vendors[] = {
    {TOW_BACKEND_CUDA, "cuda", &tow__cuda_driver},
    {TOW_BACKEND_HIP, "hip", &tow__hip_driver},
    {TOW_BACKEND_CPU, "cpu", &tow__cpu_driver},
};

enum {
    VENDOR_COUNT = sizeof vendors / sizeof *vendors
};

static tow__backend_state states[VENDOR_COUNT];

static void reset_in_child(void) {
    for (tow__backend_state *state = states; state < states + VENDOR_COUNT; state++) {
        state->load_lock = state->split_lock = (tow__lock){0};
        for (int i = 0; i < TOW_MAX_DEVICES; i++)
            state->devices[i].lock = state->devices[i].retired_lock = (tow__lock){0};
        if (state->is_loaded && state->backend.kind != TOW_BACKEND_CPU)
            state->is_inherited = true;
    }
}

static void prepare_states(void) {
    for (int i = 0; i < VENDOR_COUNT; i++) {
        tow__backend_state *state = &states[i];
        state->backend = (tow__backend){.kind = vendors[i].kind, .name = vendors[i].name};
        state->driver = vendors[i].driver;
        state->backend.visible_variable = state->driver->visible_variable;
        state->backend.peer_copy_leaves_stream = state->driver->peer_copy_leaves_stream;
    }
    tow__process_on_fork(reset_in_child);
}

static bool has_open_device(const tow__backend_state *state) {
    for (int32_t i = 0; i < state->backend.device_count; i++)
        if (atomic_load(&state->devices[i].opens) > 0)
            return true;
    return false;
}

static tow_status count_devices(tow__backend_state *state, uint32_t *out_version) {
    int32_t count = 0;
    TOW__TRY(state->driver->load(out_version, &count));
    atomic_store(&state->is_loaded, true);

    int64_t split = 1;
    TOW__TRY(tow__environment_integer("TOWPATH_SPLIT_DEVICE", 1, TOW_MAX_DEVICES, &split));
    if (split > 1 && !state->driver->can_split)
        return tow__fail(TOW_ERROR_UNSUPPORTED,
                         "the %s back end cannot split a device; unset TOWPATH_SPLIT_DEVICE",
                         state->backend.name);
    if (split > 1)
        count = (int32_t)split;

    /* Other threads read these without the lock, so an answer that has not changed is not written. */
    if (state->backend.device_count != count || state->is_split != (split > 1)) {
        state->backend.device_count = count;
        state->backend.driver_version = *out_version;
        state->backend.events_read_streams =
            state->driver->events_read_streams && state->driver->events_read_streams(*out_version);
        state->is_split = split > 1;
    }
    return TOW_OK;
}

static tow_status load(tow__backend_state *state, uint32_t *out_version) {
    TOW__TRY(tow__backend_check(state));
    tow__lock_acquire(&state->load_lock);
    *out_version = state->backend.driver_version;
    tow_status status = has_open_device(state) ? TOW_OK : count_devices(state, out_version);
    tow__lock_release(&state->load_lock);
    return status;
}

/* Leaves `out_state` null if the choice is ours. */
static tow_status find_requested(tow_backend kind, tow__backend_state **out_state) {
    static tow__once once;
    tow__once_run(&once, prepare_states);

    const char *name = kind == TOW_BACKEND_AUTO ? tow__environment("TOWPATH_BACKEND") : NULL;
    *out_state = NULL;
    if (kind == TOW_BACKEND_AUTO && (!name || strcasecmp(name, "auto") == 0))
        return TOW_OK;
    for (int i = 0; i < VENDOR_COUNT; i++) {
        if (name ? strcasecmp(name, vendors[i].name) == 0 : kind == vendors[i].kind) {
            *out_state = &states[i];
            return TOW_OK;
        }
    }
    if (name)
        return tow__fail(TOW_ERROR_ARGUMENT, "TOWPATH_BACKEND is \"%s\"; it must be cpu, cuda or hip", name);
    return tow__fail(TOW_ERROR_ARGUMENT, "backend is %u, which is none of TOW_BACKEND_*", kind);
}

/* Loads `*chosen`; if that is null, it becomes the first back end that is present, working or not. */
static tow_status load_chosen(tow__backend_state **chosen, uint32_t *out_version) {
    if (*chosen)
        return load(*chosen, out_version);
    tow_status status = TOW_ERROR_UNAVAILABLE;
    *chosen = &states[VENDOR_COUNT - 1];
    for (int i = 0; i < VENDOR_COUNT && status == TOW_ERROR_UNAVAILABLE; i++) {
        if (vendors[i].driver->may_have_device && !vendors[i].driver->may_have_device())
            continue;
        *chosen = &states[i];
        status = load(*chosen, out_version);
    }
    if (status == TOW_OK || status == TOW_ERROR_ARGUMENT)
        return status;
    return tow__fail(status, "%s; to run without a GPU, set TOWPATH_BACKEND=cpu", tow__error_message());
}

tow_status tow__backend_load(tow_backend kind, const tow__backend **out_backend) {
    tow__backend_state *state;
    uint32_t version;
    TOW__TRY(find_requested(kind, &state));
    TOW__TRY(load_chosen(&state, &version));
    *out_backend = &state->backend;
    return TOW_OK;
}

tow_status tow__backend_probe(tow_backend kind, tow_backend_info *info) {
    tow__backend_state *state;
    TOW__TRY(find_requested(kind, &state));
    *info = (tow_backend_info){.size = info->size};
    info->status = load_chosen(&state, &info->driver_version);
    (void)snprintf(info->name, sizeof info->name, "%s", state->backend.name);
    if (state->driver->list_targets)
        state->driver->list_targets(info->kernel_targets, sizeof info->kernel_targets);
    if (info->status == TOW_OK)
        info->device_count = (uint32_t)state->backend.device_count;
    else
        (void)snprintf(info->reason, sizeof info->reason, "%s", tow__error_message());
    return TOW_OK;
}
