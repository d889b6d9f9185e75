#include "sim/core/context.h"

#include "check/events.h"
#include "sim/core/capture.h"
#include "sim/core/event.h"
#include "sim/core/handle.h"
#include "sim/core/memory.h"
#include "sim/core/module.h"
#include "sim/core/stream.h"
#include "sim/core/world.h"

#include <string.h>

#define DEEPEST_STACK 64

/* Contexts are never freed: other threads' stacks may still name them. */
static LIST(sim_context *) contexts;
static sim_context *primaries[SIM_MAX_DEVICES];
static _Thread_local sim_context *stack[DEEPEST_STACK];
static _Thread_local int depth;

sim_code sim_device_check(int device) {
    return device >= 0 && device < sim.settings.devices ? SIM_OK : SIM_INVALID_DEVICE;
}

bool sim_device_can_reach(int device, int owner) {
    return device != owner && (sim.settings.peers[device] >> owner & 1);
}

sim_code sim_device_ask_reach(int *out_can, int device, int owner) {
    SIM_TRY(sim_device_check(device));
    SIM_TRY(sim_device_check(owner));
    SIM_NEED(out_can);
    *out_can = sim_device_can_reach(device, owner);
    return SIM_OK;
}

/* ---- Lifetime ---------------------------------------------------------------------------------------- */

static sim_context *new_context(int device) {
    sim_context *context = heap_zeroed(sizeof *context);
    context->device = device;
    context->handle = sim_handle_open(SIM_CONTEXT, context);
    LIST_PUSH(contexts, context);
    return context;
}

static void activate(sim_context *context) {
    context->is_active = true;
    context->id = sim_new_id();
    static const size_t usual_limits[SIM_LIMITS] = {1024, 1 << 20, 8 << 20, 2, 2048, 64, 0};
    memcpy(context->limits, usual_limits, sizeof usual_limits);
    sim.counts.contexts += !sim_this_vendor.is_hip;
}

static bool remove_guest(sim_context *owner, sim_context *guest) {
    for (size_t i = 0; i < owner->guests.count; i++) {
        if (owner->guests.items[i] != guest->id)
            continue;
        owner->guests.items[i] = owner->guests.items[--owner->guests.count];
        guest->grants_held--;
        sim.counts.context_grants--;
        return true;
    }
    return false;
}

static void deactivate(sim_context *context) {
    sim.counts.blocking_calls++;
    sim_context_drain(context);
    if (!context->is_active)
        return;
    sim_schedule_stir();
    sim_module_end_context(context);
    sim_memory_end_context(context);
    context->heap_bytes = 0;
    sim_event_end_context(context);
    sim_stream_end_context(context);
    check_context_destroy(context->id);
    size_t cursor = 0;
    for (sim_context *other; (other = sim_handle_next(SIM_CONTEXT, &cursor));) {
        remove_guest(other, context);
        remove_guest(context, other);
    }
    context->is_active = false;
    sim.counts.contexts -= !sim_this_vendor.is_hip;
}

sim_context *sim_context_of_device(int device) {
    if (!primaries[device]) {
        primaries[device] = new_context(device);
        primaries[device]->is_primary = true;
    }
    if (!primaries[device]->is_active)
        activate(primaries[device]);
    return primaries[device];
}

uint64_t sim_context_primary_id(int device) {
    return primaries[device] && primaries[device]->is_active ? primaries[device]->id : 0;
}

sim_code sim_context_retain_primary(void **out_handle, int device) {
    SIM_NEED(out_handle);
    SIM_TRY(sim_device_check(device));
    sim_context *context = sim_context_of_device(device);
    context->retains++;
    *out_handle = context->handle;
    return SIM_OK;
}

sim_code sim_context_release_primary(int device) {
    sim_context *context = device >= 0 && device < SIM_MAX_DEVICES ? primaries[device] : NULL;
    if (!context || context->retains == 0)
        return sim_complain(SIM_INVALID_CONTEXT, "device %d's primary context is not retained", device);
    /* Another thread may retain it while this one waits. */
    if (context->retains == 1)
        sim_context_drain(context);
    if (--context->retains == 0 && context->is_active)
        deactivate(context);
    return SIM_OK;
}

sim_code sim_context_reset_primary(int device) {
    SIM_TRY(sim_device_check(device));
    if (sim_context_primary_id(device))
        deactivate(primaries[device]);
    return SIM_OK;
}

sim_code sim_context_create(void **out_handle, int device) {
    SIM_NEED(out_handle);
    SIM_TRY(sim_device_check(device));
    sim_context *context = new_context(device);
    activate(context);
    *out_handle = context->handle;
    return sim_context_push(context->handle);
}

sim_code sim_context_destroy(const void *handle) {
    SIM_FIND(sim_context, context, SIM_CONTEXT, handle);
    if (context->is_primary)
        return sim_complain(SIM_INVALID_CONTEXT, "a primary context is released, not destroyed");
    deactivate(context);
    sim_handle_close(SIM_CONTEXT, handle);
    depth -= depth && stack[depth - 1] == context;
    return SIM_OK;
}

/* ---- The current context ----------------------------------------------------------------------------- */

sim_code sim_context_choose_device(int device) {
    SIM_TRY(sim_device_check(device));
    stack[0] = sim_context_of_device(device);
    depth = 1;
    return SIM_OK;
}

sim_code sim_context_enter_primary(int device) {
    const sim_context *current = depth ? stack[depth - 1] : NULL;
    if (device < 0 && current && (current->is_active || !current->is_primary))
        return SIM_OK;
    sim_context *primary = sim_context_of_device(device >= 0 ? device : current ? current->device : 0);
    primary->retains += !primary->is_kept_by_runtime;
    primary->is_kept_by_runtime = true;
    return sim_context_set(primary->handle);
}

sim_context *sim_context_with_id(uint64_t id) {
    for (size_t i = 0; i < contexts.count; i++)
        if (contexts.items[i]->id == id && contexts.items[i]->is_active)
            return contexts.items[i];
    return NULL;
}

sim_code sim_context_limit(int limit, size_t *value, bool sets) {
    sim_context *context;
    SIM_NEED(value);
    SIM_TRY(sim_context_current(&context));
    if (limit < 0 || limit >= SIM_LIMITS)
        return sim_complain(SIM_INVALID_VALUE, "there is no limit %d", limit);
    *(sets ? &context->limits[limit] : value) = sets ? *value : context->limits[limit];
    return SIM_OK;
}

const sim_context *sim_context_peek(void) {
    return depth && stack[depth - 1]->is_active ? stack[depth - 1] : NULL;
}

sim_code sim_context_current(sim_context **out_context) {
    if (sim_this_vendor.is_hip) {
        int device = depth ? stack[0]->device : 0;
        SIM_TRY(sim_context_choose_device(device < sim.settings.devices ? device : 0));
    }
    *out_context = depth ? stack[depth - 1] : NULL;
    if (!*out_context) {
        sim_complain(SIM_INVALID_CONTEXT, "no context is current");
        return SIM_INVALID_CONTEXT;
    }
    return (*out_context)->is_active
               ? SIM_OK
               : sim_complain(SIM_CONTEXT_IS_DESTROYED, "the current context has ended");
}

void *sim_context_current_handle(void) {
    return depth ? stack[depth - 1]->handle : NULL;
}

sim_code sim_context_find(const void *handle, sim_context **out_context) {
    if (!handle)
        return sim_context_current(out_context);
    SIM_FIND(sim_context, context, SIM_CONTEXT, handle);
    *out_context = context;
    return context->is_active ? SIM_OK : sim_complain(SIM_CONTEXT_IS_DESTROYED, "the context has ended");
}

sim_code sim_context_push(const void *handle) {
    SIM_FIND(sim_context, context, SIM_CONTEXT, handle);
    if (depth == DEEPEST_STACK)
        return sim_complain(SIM_OUT_OF_MEMORY, "%d contexts were pushed and not popped", depth);
    stack[depth++] = context;
    return SIM_OK;
}

sim_code sim_context_pop(void **out_handle) {
    if (!depth)
        return sim_complain(SIM_INVALID_CONTEXT, "no context is current");
    if (out_handle)
        *out_handle = stack[depth - 1]->handle;
    depth--;
    return SIM_OK;
}

sim_code sim_context_set(const void *handle) {
    if (handle && !sim_handle_object(SIM_CONTEXT, handle))
        return SIM_INVALID_CONTEXT;
    depth -= depth > 0;
    return handle ? sim_context_push(handle) : SIM_OK;
}

/* ---- Waiting ----------------------------------------------------------------------------------------- */

static sim_op *end_of_work(const sim_context *context) {
    sim_op *end = sim_op_create(&(sim_work){.kind = SIM_MARK});
    for (size_t i = 0; i < context->streams.count; i++)
        sim_op_put_after(end, context->streams.items[i]->tail);
    sim_op_start(end);
    return end;
}

sim_code sim_context_drain(sim_context *context) {
    sim_op *end = end_of_work(context);
    sim_code code = sim_schedule_wait(end);
    sim_op_release(end);
    return code;
}

sim_code sim_context_synchronize(const void *handle) {
    sim_context *context;
    SIM_TRY(sim_context_find(handle, &context));
    SIM_TRY(sim_capture_forbid_in_context(context));
    sim_op *end = end_of_work(context);
    sim_code code = sim_host_learn(end, CHECK_CONTEXT(context->id), SIM_BLOCKS | SIM_RELEASES);
    sim_op_release(end);
    return code;
}

/* ---- Grants ------------------------------------------------------------------------------------------ */

bool sim_context_is_open_to(const sim_context *owner, uint64_t guest) {
    for (size_t i = 0; i < owner->guests.count; i++)
        if (owner->guests.items[i] == guest)
            return true;
    return false;
}

sim_code sim_context_grant(const void *owner_handle) {
    sim_context *guest, *owner;
    SIM_TRY(sim_context_current(&guest));
    SIM_TRY(sim_context_find(owner_handle, &owner));
    if (guest == owner)
        return sim_complain(SIM_INVALID_CONTEXT, "a context cannot be its own peer");
    if (!sim_device_can_reach(guest->device, owner->device))
        return SIM_PEER_ACCESS_UNSUPPORTED;
    if (sim_context_is_open_to(owner, guest->id))
        return SIM_PEER_ACCESS_ALREADY_ENABLED;
    if (guest->grants_held >= sim.settings.peer_limit && !sim_this_vendor.is_hip)
        return SIM_TOO_MANY_PEERS;
    LIST_PUSH(owner->guests, guest->id);
    guest->grants_held++;
    sim.counts.context_grants++;
    return SIM_OK;
}

sim_code sim_context_revoke(const void *owner_handle) {
    sim_context *guest, *owner;
    SIM_TRY(sim_context_current(&guest));
    SIM_TRY(sim_context_find(owner_handle, &owner));
    return remove_guest(owner, guest) ? SIM_OK : SIM_PEER_ACCESS_NOT_ENABLED;
}
