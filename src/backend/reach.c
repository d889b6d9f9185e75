/* What lies at an address, and which devices reach it. */
#include "backend/call.h"
#include "backend/split.h"

/* A driver gives the device address of pinned memory only for a current device, and any will do. */
static tow_status find_device_address(tow__backend_state *state, const void *address, tow__pointer *pointer) {
    for (int32_t i = 0; i < state->backend.device_count; i++) {
        tow__device *device = &state->devices[i].device;
        if (!tow__device_try_retain(&state->devices[i]))
            continue;
        void *context;
        tow__call call;
        if (tow__call_begin_quick(&call, device))
            call.code = call.driver->describe_pointer(address, pointer, &context);
        tow_status status = tow__call_end(&call, "looking up address %p", address);
        tow__device_close(device);
        return status;
    }
    return TOW_OK;
}

tow_status tow__backend_describe(const tow__backend *backend, const void *address,
                                 tow__pointer *out_pointer) {
    tow__backend_state *state = tow__backend_state_of(backend);
    TOW__TRY(tow__backend_check(state));
    tow__pointer pointer;
    void *context = NULL;
    tow__code code = state->driver->describe_pointer(address, &pointer, &context);
    if (code != 0)
        return tow__backend_fail(state, code, "looking up an address");
    if (pointer.kind == TOW__POINTER_PINNED && !pointer.device_address)
        TOW__TRY(find_device_address(state, address, &pointer));
    tow__split_find_owner(state, context, &pointer);
    *out_pointer = pointer;
    return TOW_OK;
}

static int32_t gpu_of(const tow__device *device) {
    return tow__device_state_of(device)->place.gpu;
}

tow_status tow__device_mapped_access(tow__device *device, uint64_t address, uint64_t bytes,
                                     tow_access *out_access, bool *out_has_gap) {
    tow_access least = TOW_WRITE;
    uint64_t next = address;
    tow__call call;
    bool goes_on = tow__call_begin(&call, device) && call.driver->mapped_access;
    while (goes_on && next - address < bytes) {
        tow__mapping mapping = {0};
        call.code = call.driver->mapped_access(gpu_of(device), (void *)next, &mapping);
        goes_on = call.code == 0 && mapping.end > next;
        if (goes_on) {
            least = mapping.access < least ? mapping.access : least;
            next = mapping.end;
        }
    }
    TOW__TRY(tow__call_end(&call, "asking for the access to mapped memory at %p", (void *)address));
    *out_access = next == address && bytes > 0 ? 0 : least;
    if (out_has_gap)
        *out_has_gap = next - address < bytes;
    return TOW_OK;
}

tow_status tow__device_can_reach(tow__device *device, tow__device *owner, bool *out_possible) {
    bool is_possible = device == owner;
    tow__call call;
    /* The parts of a split GPU are never peers. */
    if (tow__call_begin(&call, device) && call.driver->can_reach && gpu_of(device) != gpu_of(owner))
        call.code = call.driver->can_reach(gpu_of(device), gpu_of(owner), &is_possible);
    TOW__TRY(tow__call_end(&call, "asking whether device %d is a peer", owner->ordinal));
    *out_possible = is_possible;
    return TOW_OK;
}

static tow_status check_separate(const tow__device *device, const tow__device *owner) {
    if (tow__device_state_of(device)->owner->driver->grant && gpu_of(device) != gpu_of(owner))
        return TOW_OK;
    return tow__fail(TOW_ERROR_UNSUPPORTED, "%s device %d cannot be a peer of device %d",
                     device->backend->name, device->ordinal, owner->ordinal);
}

tow_status tow__device_grant(tow__device *device, tow__device *owner, bool *out_added) {
    TOW__TRY(check_separate(device, owner));
    tow__call call;
    if (tow__call_begin(&call, device))
        call.code = call.driver->grant(&tow__device_state_of(owner)->place);
    bool was_there = tow__call_outcome(&call) == TOW__OUTCOME_ALREADY_DONE;
    if (was_there)
        call.code = 0;
    TOW__TRY(tow__call_end(&call, "enabling peer access to device %d", owner->ordinal));
    *out_added = !was_there;
    return TOW_OK;
}

void tow__device_revoke(tow__device *device, tow__device *owner) {
    for (tow__call call = tow__give_back(device); tow__give_back_again(&call, "revoking a context grant");)
        call.code = call.driver->revoke(&tow__device_state_of(owner)->place);
}

tow_status tow__driver_pool_grant(const tow__driver_pool *pool, tow__device *device) {
    TOW__TRY(check_separate(device, pool->device));
    tow__call call;
    if (tow__call_begin(&call, pool->device))
        call.code = call.driver->set_pool_access(pool->native, gpu_of(device), true);
    return tow__call_end(&call, "the pool grant to device %d", device->ordinal);
}

void tow__driver_pool_revoke(const tow__driver_pool *pool, tow__device *device) {
    for (tow__call call = tow__give_back(pool->device); tow__give_back_again(&call, "revoking a pool grant");)
        call.code = call.driver->set_pool_access(pool->native, gpu_of(device), false);
}

tow_status tow__driver_pool_granted(const tow__driver_pool *pool, tow__device *device, bool *out_granted) {
    bool is_granted = device == pool->device;
    tow__call call;
    /* The owner is asked about too: an imported pool grants it nothing by itself. */
    if (tow__call_begin(&call, pool->device) && call.driver->get_pool_access && pool->native &&
        (is_granted || gpu_of(device) != gpu_of(pool->device)))
        call.code = call.driver->get_pool_access(pool->native, gpu_of(device), &is_granted);
    TOW__TRY(tow__call_end(&call, "asking whether device %d has a pool grant", device->ordinal));
    *out_granted = is_granted;
    return TOW_OK;
}
