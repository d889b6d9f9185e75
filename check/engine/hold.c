#include "check/engine/hold.h"

#include "check/engine/engine.h"
#include "check/engine/flags.h"
#include "check/engine/guard_kernel.h"
#include "check/engine/memory.h"
#include "check/engine/order.h"
#include "check/engine/queue.h"
#include "check/support/map.h"
#include "check/support/monotonic.h"

#include <stdlib.h>

/* What a kernel's recordings have shown. */
typedef enum habit {
    NOTHING_HIDDEN,
    REACHES_HIDDEN_MEMORY,
    /* The host may rightly use its memory while it runs, even in a system call, which a guard would fail. */
    SHARES_FLAGS,
} habit;

/* A kernel may not end until the held thread goes on. Each wait in vain doubles the number of launches that
 * are then let through. */
typedef struct patience {
    uint64_t milliseconds, delay, launches_to_pass;
} patience;

static patience for_plain_work = {.milliseconds = 2000}, behind_a_waiter = {.milliseconds = 50};
/* The latest work on each lane that may wait for the host, or was held in vain. */
static vector_clock *waiters;
static number_map habits; /* by the kernel's name */

static _Thread_local struct {
    LIST(operation *) kernels;
    patience *patience;
    uint64_t since;
} held;

static habit habit_of(const operation *kernel) {
    return (habit)(uintptr_t)map_get(&habits, (uintptr_t)kernel->name);
}

/* Towpath's own kernels use one slot of a block while its threads read a file into the next. */
static bool may_be_guarded(const operation *op) {
    return op->kind == CHECK_KERNEL && !(op->flags & CHECK_THROUGH_MAPS) && !operation_is_towpaths(op);
}

static void note_waiter(const operation *op) {
    if (clock_tick(waiters, op->lane) < op->tick)
        clock_set(&waiters, op->lane, op->tick);
}

void hold_note_issue(operation *op) {
    bool may_spin = (op->flags & CHECK_MAY_WAIT) && !(op->flags & CHECK_POLLS_ARE_HINTS);
    if (may_spin || op->kind == CHECK_WAIT_VALUE || op->kind == CHECK_CALLBACK)
        note_waiter(op);
    if ((op->flags & OPERATION_REACHES_HOST) && habit_of(op) == REACHES_HIDDEN_MEMORY)
        guard_add_touched(op);
}

static bool shares_flags(const operation *kernel) {
    const memory_block *block = NULL;
    for (size_t i = 0; i < kernel->spans.count; i++) {
        const check_span *span = &kernel->spans.items[i];
        if (!block || span->address - block->memory.address >= block->memory.bytes)
            block = memory_live_at(span->address);
        if (flags_may_be_hosts(kernel, span, block))
            return true;
    }
    return false;
}

void hold_note_done(operation *kernel) {
    if (!may_be_guarded(kernel) || !guard_has_more_for(kernel))
        return;
    flags_unmask_hints(kernel);
    habit shown = shares_flags(kernel) ? SHARES_FLAGS : REACHES_HIDDEN_MEMORY;
    map_put(&habits, (uintptr_t)kernel->name, (void *)(uintptr_t)shown);
    if (shown == REACHES_HIDDEN_MEMORY && kernel->is_held && !operation_is_in(kernel, order_known()))
        guard_add_touched(kernel);
}

static bool is_worth_holding(const operation *kernel, bool is_new) {
    if (!may_be_guarded(kernel) || !guard_watches_kernels())
        return false;
    habit known = habit_of(kernel);
    return is_new || known == REACHES_HIDDEN_MEMORY ||
           (known == NOTHING_HIDDEN && kernel->has_unguarded_pointer);
}

void check_hold(uint64_t work, bool is_new) {
    if (!engine_enter())
        return;
    operation *kernel = queue_find_awaited(work);
    if (kernel && is_worth_holding(kernel, is_new)) {
        patience *left = operation_may_follow(kernel, waiters) ? &behind_a_waiter : &for_plain_work;
        if (left->launches_to_pass) {
            left->launches_to_pass--;
        } else {
            held.patience = held.kernels.count && held.patience == &behind_a_waiter ? held.patience : left;
            held.since = monotonic_nanoseconds();
            kernel->is_held = true;
            LIST_PUSH(held.kernels, operation_retain(kernel));
        }
    }
    engine_leave();
}

static void let_go(void) {
    for (size_t i = 0; i < held.kernels.count; i++) {
        held.kernels.items[i]->is_held = false;
        operation_release(held.kernels.items[i]);
    }
    free((void *)held.kernels.items);
    held.kernels = (__typeof__(held.kernels)){0};
}

bool check_is_holding(void) {
    if (!held.kernels.count || !engine_enter())
        return false;
    bool is_pending = false;
    for (size_t i = held.kernels.count; !is_pending && i-- > 0;)
        is_pending = held.kernels.items[i]->awaited;
    bool is_in_vain =
        is_pending && (monotonic_nanoseconds() - held.since) / 1000000 > held.patience->milliseconds;
    if (is_in_vain) {
        for (size_t i = 0; i < held.kernels.count; i++)
            note_waiter(held.kernels.items[i]);
        held.patience->launches_to_pass = held.patience->delay;
        held.patience->delay = 2 * held.patience->delay + 1;
    }
    if (!is_pending || is_in_vain)
        let_go();
    engine_leave();
    return is_pending && !is_in_vain;
}
