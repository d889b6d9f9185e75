#include "check/engine/callback.h"

#include "check/engine/engine.h"
#include "check/engine/guard.h"
#include "check/engine/log.h"
#include "check/engine/order.h"
#include "check/engine/pinned.h"
#include "check/support/map.h"

#include <string.h>

static number_map queued; /* by tick */
static LIST(operation *) running;
static vector_clock *unobserved; /* the latest such callback on each lane */
static _Thread_local operation *here;
static _Thread_local int device_depth_outside;

void callback_issue(operation *op) {
    if (op->flags & CHECK_UNOBSERVED)
        clock_set(&unobserved, op->lane, op->tick);
    else
        map_put(&queued, op->tick, operation_retain(op));
}

bool callback_may_prepare(const operation *op) {
    for (size_t i = 0; i < running.count; i++)
        if (operation_is_in(running.items[i], op->clock))
            return true;
    return callback_is_unseen_before(op);
}

bool callback_is_unseen_before(const operation *op) {
    return operation_may_follow(op, unobserved);
}

const operation *callback_here(void) {
    return here;
}

void check_callback_begin(uint64_t work) {
    if (!engine_enter())
        return;
    operation *op = map_take(&queued, work);
    if (op) {
        vector_clock *earlier = operation_predecessors(op);
        order_learn(earlier);
        clock_release(earlier);
        pinned_before_callback(op);
        guard_yield_to(op);
        LIST_PUSH(running, op);
        here = op;
        device_depth_outside = guard_swap_device_depth(0);
    }
    engine_leave();
}

void check_callback_end(uint64_t work) {
    if (!engine_enter())
        return;
    for (size_t i = 0; i < running.count; i++) {
        operation *op = running.items[i];
        if (op->tick != work)
            continue;
        running.items[i] = running.items[--running.count];
        here = NULL;
        guard_swap_device_depth(device_depth_outside);
        pinned_after_callback(op);
        operation_release(op);
        break;
    }
    engine_leave();
}

static bool only_looks_up(const char *name) {
    return strncmp(name, "cuGetError", strlen("cuGetError")) == 0 ||
           strncmp(name, "cuGetProcAddress", strlen("cuGetProcAddress")) == 0;
}

void check_driver_call(const char *name) {
    if (!engine_is_on())
        return;
    __atomic_fetch_add(&log_counters()->driver_calls, 1, __ATOMIC_RELAXED);
    if (!here || only_looks_up(name) || !engine_enter())
        return;
    operation *call = operation_create(OPERATION_DRIVER_CALL, name);
    log_step(call);
    log_finding_once(&(finding){.kind = FINDING_CALL_IN_CALLBACK, .first = here, .second = call});
    operation_release(call);
    engine_leave();
}
