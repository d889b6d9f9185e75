/* What surrounds every call to a driver: the checks, the current device, the capture mode and the error.
 *
 *     tow__call call;
 *     if (tow__call_begin(&call, device))
 *         call.code = call.driver->allocate(bytes, &address);
 *     return tow__call_end(&call, "allocating %" PRIu64 " bytes", bytes); */
#ifndef TOWPATH_BACKEND_CALL_H
#define TOWPATH_BACKEND_CALL_H

#include "backend/state.h"
#include "base/error.h"

typedef struct tow__call {
    const tow__driver *driver;
    tow__device_state *state;
    tow__code code;
    bool is_refused; /* the driver was not called */
    bool is_relaxed;
    int capture_mode;
    int attempts;
    tow__visit visit;
    void *linked_stream; /* see tow__call_link() */
} tow__call;

static inline bool tow__backend_is_closed(const tow__backend_state *state) {
    return atomic_load_explicit(&state->is_inherited, memory_order_relaxed) ||
           atomic_load_explicit(&state->has_shut_down, memory_order_relaxed);
}

/* These three are the steps of a beginning. They are inline because a lease makes three calls. */
static inline tow__call tow__call_on(tow__device *device) {
    tow__device_state *state = tow__device_state_of(device);
    return (tow__call){.driver = state->owner->driver, .state = state};
}

static inline bool tow__call_admit(tow__call *call, tow__device *device) {
    *call = tow__call_on(device);
    call->is_refused = tow__backend_is_closed(call->state->owner) ||
                       atomic_load_explicit(&call->state->fault, memory_order_relaxed) != 0;
    return !call->is_refused;
}

static inline bool tow__call_enter(tow__call *call) {
    call->code = call->driver->enter(&call->state->place, &call->visit);
    return call->code == 0;
}

/* Makes the device current and the thread's capture mode relaxed. Call tow__call_end() whatever it returns.
 */
bool tow__call_begin(tow__call *call, tow__device *device);

/* The same, for the frequent calls that no capture mode bars. */
static inline bool tow__call_begin_quick(tow__call *call, tow__device *device) {
    return tow__call_admit(call, device) && tow__call_enter(call);
}

/* Only relaxes the mode, for calls that need no context, or that make or destroy one. */
bool tow__call_begin_outside(tow__call *call, tow__device *device);

/* After a successful begin, for work on a default stream: orders it both ways with the stream that the same
 * handle means to the caller, who may have another context of the device current. */
bool tow__call_link(tow__call *call, void *stream);

/* Puts the thread back as it was. A failure's message says that `action`, a printf format, failed. */
#define tow__call_end(call, ...) (tow__call_is_settled(call) ? TOW_OK : tow__call_conclude(call, __VA_ARGS__))
tow_status tow__call_conclude(tow__call *call, const char *action, ...) TOW__PRINTF(2);

static inline bool tow__call_is_settled(const tow__call *call) {
    return call->code == 0 && !(call->is_refused | call->is_relaxed | call->visit.has_switched);
}

/* The same for a query, where unfinished work is TOW_BUSY and no failure. */
tow_status tow__call_end_poll(tow__call *call, const char *action);

tow__outcome tow__call_outcome(const tow__call *call);

/* Giving something back has no caller to report to, so it is tried twice and then warned about:
 *
 *     for (tow__call call = tow__give_back(device); tow__give_back_again(&call, "freeing memory");)
 *         call.code = call.driver->free(address); */
tow__call tow__give_back(tow__device *device);
bool tow__give_back_again(tow__call *call, const char *action);

/* The same, with the device not made current. */
bool tow__give_back_outside_again(tow__call *call, const char *action);

/* TOW_ERROR_CLOSED in a forked child and after the driver has shut down. */
tow_status tow__backend_check(const tow__backend_state *state);

/* Reports a failed call that was aimed at no device. */
tow_status tow__backend_fail(tow__backend_state *state, tow__code code, const char *action);

#endif
