#include "backend/call.h"

#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

/* A fault that is no driver's code. */
#define GIVEN_UP ((tow__code) - 1)

enum {
    /* Enough to get past a failure that belongs to the moment; one that comes again is there to stay. */
    MOST_ATTEMPTS = 2
};

tow_status tow__backend_check(const tow__backend_state *state) {
    if (!tow__backend_is_closed(state))
        return TOW_OK;
    if (atomic_load(&state->has_shut_down))
        return tow__fail(TOW_ERROR_CLOSED, "the %s driver has shut down", state->backend.name);
    return tow__fail(TOW_ERROR_CLOSED,
                     "the %s driver was started before this process was forked, and cannot be used in it; "
                     "fork first, or start the child with exec (Python's \"spawn\")",
                     state->backend.name);
}

tow_status tow__device_check(const tow__device *device) {
    const tow__device_state *state = tow__device_state_of(device);
    TOW__TRY(tow__backend_check(state->owner));
    tow__code fault = atomic_load_explicit(&state->fault, memory_order_relaxed);
    if (fault == 0)
        return TOW_OK;
    char text[TOW_TEXT_BYTES] = "the driver failed every wait for its work";
    if (fault != GIVEN_UP)
        state->owner->driver->explain(fault, text, sizeof text);
    return tow__fail(TOW_ERROR_DEVICE_FAULT, "%s device %d has faulted: %s", device->backend->name,
                     device->ordinal, text);
}

void tow__device_give_up(tow__device *device) {
    tow__code none = 0;
    atomic_compare_exchange_strong(&tow__device_state_of(device)->fault, &none, GIVEN_UP);
}

static tow_status status_of(tow__outcome outcome) {
    switch (outcome) {
    case TOW__OUTCOME_OUT_OF_MEMORY:
        return TOW_ERROR_OUT_OF_MEMORY;
    case TOW__OUTCOME_UNSUPPORTED:
        return TOW_ERROR_UNSUPPORTED;
    case TOW__OUTCOME_CAPTURE:
        return TOW_ERROR_CAPTURE;
    case TOW__OUTCOME_FAULT:
        return TOW_ERROR_DEVICE_FAULT;
    case TOW__OUTCOME_SHUT_DOWN:
        return TOW_ERROR_CLOSED;
    default:
        return TOW_ERROR_DRIVER;
    }
}

tow_status tow__backend_fail(tow__backend_state *state, tow__code code, const char *action) {
    tow__outcome outcome = state->driver->classify(code);
    if (outcome == TOW__OUTCOME_SHUT_DOWN) {
        atomic_store(&state->has_shut_down, true);
        return tow__backend_check(state);
    }
    char text[TOW_TEXT_BYTES];
    state->driver->explain(code, text, sizeof text);
    return tow__fail(status_of(outcome), "%s failed on %s: %s", action, state->backend.name, text);
}

tow__outcome tow__call_outcome(const tow__call *call) {
    if (call->is_refused)
        return TOW__OUTCOME_FAILED;
    return call->code == 0 ? TOW__OUTCOME_SUCCESS : call->driver->classify(call->code);
}

/* Returns whether the failure is one that every later call would meet too. */
static bool remember_if_lasting(tow__call *call) {
    tow__outcome outcome = tow__call_outcome(call);
    tow__code none = 0;
    if (outcome == TOW__OUTCOME_FAULT)
        atomic_compare_exchange_strong(&call->state->fault, &none, call->code);
    if (outcome == TOW__OUTCOME_SHUT_DOWN)
        atomic_store(&call->state->owner->has_shut_down, true);
    return outcome == TOW__OUTCOME_FAULT || outcome == TOW__OUTCOME_SHUT_DOWN;
}

static bool relax(tow__call *call) {
    if (!call->driver->relax_capture)
        return true;
    call->code = call->driver->relax_capture(&call->capture_mode);
    call->is_relaxed = call->code == 0;
    return call->is_relaxed;
}

bool tow__call_link(tow__call *call, void *stream) {
    if (!call->visit.previous_context || !call->driver->link_default_streams)
        return true;
    if (!call->is_relaxed && !relax(call))
        return false;
    call->code = call->driver->link_default_streams(&call->state->place, &call->visit, stream, true);
    call->linked_stream = call->code == 0 ? stream : NULL;
    return call->code == 0;
}

/* The call itself has taken effect by now, so a failure here must not become its result. */
static void restore_thread(tow__call *call) {
    void *linked = call->linked_stream;
    call->linked_stream = NULL;
    if (linked && call->driver->link_default_streams(&call->state->place, &call->visit, linked, false) != 0)
        (void)call->driver->synchronize_stream(
            linked); /* the other way to keep the caller's later work back */
    for (int i = 0; call->visit.has_switched && i < MOST_ATTEMPTS; i++)
        call->visit.has_switched = call->driver->leave(&call->visit) != 0;
    for (int i = 0; call->is_relaxed && i < MOST_ATTEMPTS; i++)
        call->is_relaxed = call->driver->restore_capture(call->capture_mode) != 0;
    call->visit.has_switched = call->is_relaxed = false;
}

bool tow__call_begin(tow__call *call, tow__device *device) {
    return tow__call_admit(call, device) && relax(call) && tow__call_enter(call);
}

bool tow__call_begin_outside(tow__call *call, tow__device *device) {
    return tow__call_admit(call, device) && relax(call);
}

tow_status tow__call_conclude(tow__call *call, const char *action, ...) {
    restore_thread(call);
    if (call->code == 0 && !call->is_refused)
        return TOW_OK;
    const tow__device *device = &call->state->device;
    if (call->is_refused || remember_if_lasting(call))
        return tow__device_check(device);

    char doing[TOW_TEXT_BYTES], text[TOW_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, action);
    (void)vsnprintf(doing, sizeof doing, action, arguments);
    va_end(arguments);
    call->driver->explain(call->code, text, sizeof text);
    return tow__fail(status_of(tow__call_outcome(call)), "%s failed on %s device %d: %s", doing,
                     device->backend->name, device->ordinal, text);
}

tow_status tow__call_end_poll(tow__call *call, const char *action) {
    if (tow__call_outcome(call) != TOW__OUTCOME_NOT_READY)
        return tow__call_end(call, "%s", action);
    restore_thread(call);
    return TOW_BUSY;
}

tow__call tow__give_back(tow__device *device) {
    return tow__call_on(device);
}

static bool needs_attempt(tow__call *call, const char *action) {
    restore_thread(call);
    if (tow__backend_is_closed(call->state->owner))
        return false;
    if (call->attempts > 0 && (call->code == 0 || remember_if_lasting(call)))
        return false;
    if (call->attempts++ < MOST_ATTEMPTS)
        return true;
    char text[TOW_TEXT_BYTES];
    call->driver->explain(call->code, text, sizeof text);
    tow__warn("%s failed on %s device %d: %s", action, call->state->owner->backend.name,
              call->state->device.ordinal, text);
    return false;
}

bool tow__give_back_again(tow__call *call, const char *action) {
    while (needs_attempt(call, action))
        if (relax(call) && tow__call_enter(call))
            return true;
    return false;
}

bool tow__give_back_outside_again(tow__call *call, const char *action) {
    /* A faulted driver may refuse to relax, and must still be let go of. */
    while (needs_attempt(call, action))
        if (relax(call) || tow__call_outcome(call) == TOW__OUTCOME_FAULT)
            return true;
    return false;
}
