#include "check/engine/work.h"

#include "check/engine/callback.h"
#include "check/engine/deferral.h"
#include "check/engine/engine.h"
#include "check/engine/gates.h"
#include "check/engine/guard.h"
#include "check/engine/guard_kernel.h"
#include "check/engine/hold.h"
#include "check/engine/log.h"
#include "check/engine/memory.h"
#include "check/engine/order.h"
#include "check/engine/pinned.h"
#include "check/engine/prediction.h"
#include "check/engine/queue.h"
#include "check/engine/snapshot.h"
#include "check/engine/stack.h"
#include "check/engine/window.h"

#include <stdlib.h>

enum {
    ON_DEVICE = 1,
    IN_PINNED = 2,
    IN_PAGEABLE = 4,
    IN_MANAGED = 8,
    ON_HOST = IN_PINNED | IN_PAGEABLE
};

enum {
    RECENT_KERNELS = 1024
};

typedef struct copy_ends {
    unsigned source, destination;  /* sets of the places above */
    LIST(check_span) host_sources; /* that are read after the call returns */
} copy_ends;

static unsigned place_of(uint64_t address) {
    const memory_block *block = memory_live_at(address);
    if (!block)
        return IN_PAGEABLE;
    if (block->memory.kind == CHECK_MEMORY_MANAGED)
        return IN_MANAGED;
    return memory_is_pinned(block->memory.kind) ? IN_PINNED : ON_DEVICE;
}

/* The driver is done with a pageable end at a time that it does not tell, so that end takes part in no race.
 * What was once an allocation is kept where it may show a use after the free. */
static bool is_judged(const operation *op, const check_span *span, unsigned place) {
    return place != IN_PAGEABLE || (op->flags & CHECK_IN_GRAPH) || memory_was_in_pool(span->address);
}

static copy_ends sort_out_ends(operation *op) {
    copy_ends ends = {0};
    size_t kept = 0;
    for (size_t i = 0; i < op->spans.count; i++) {
        check_span span = op->spans.items[i];
        unsigned place = place_of(span.address);
        *(mode_writes(span.mode) ? &ends.destination : &ends.source) |= place;
        bool is_read_late =
            place == IN_PINNED || (place == IN_PAGEABLE && (op->flags & CHECK_SOURCE_IN_ORDER));
        if (!mode_writes(span.mode) && is_read_late)
            LIST_PUSH(ends.host_sources, span);
        if (is_judged(op, &span, place))
            op->spans.items[kept++] = span;
    }
    op->spans.count = kept;
    return ends;
}

static bool is_complete_on_return(const operation *op, const copy_ends *ends) {
    if (op->flags & CHECK_PLAIN)
        return ends->destination != ON_DEVICE || (ends->source & (IN_PINNED | IN_MANAGED));
    bool is_within_host = ends->source && !((ends->source | ends->destination) & ~(unsigned)ON_HOST);
    return op->kind == CHECK_COPY && is_within_host && !(op->flags & CHECK_IN_GRAPH);
}

/* Comparing a sample of a large source adds nothing to a guard on all of it. */
static void watch_host_memory(operation *op, const copy_ends *ends) {
    uint64_t bytes = 0, guarded = guard_add(op);
    for (size_t i = 0; i < ends->host_sources.count; i++)
        bytes += ends->host_sources.items[i].width * ends->host_sources.items[i].rows;
    if (bytes <= SNAPSHOT_WHOLE_BYTES || guarded < bytes)
        pinned_watch(op, ends->host_sources.items, ends->host_sources.count);
}

static void issue_transfer(operation *op) {
    copy_ends ends = sort_out_ends(op);
    queue_push(op);
    if (is_complete_on_return(op, &ends)) {
        order_learn(op->clock);
    } else if (op->flags & CHECK_PLAIN) {
        /* An upload from pageable memory waits for the stream, but not for its own data to land. */
        vector_clock *earlier = ends.source & IN_PAGEABLE ? operation_predecessors(op) : NULL;
        order_learn(earlier);
        clock_release(earlier);
    } else {
        watch_host_memory(op, &ends);
        if ((ends.destination & IN_PAGEABLE) && !(op->flags & CHECK_IN_GRAPH))
            order_presume(op->clock);
    }
    free(ends.host_sources.items);
}

/* A framework's own thread runs no Python. But PyTorch's backward pass, for one, follows straight on a kernel
 * from the line that began it. */
static void share_python_stack(operation *op) {
    static interned *latest;
    if (op->python_stack)
        latest = op->python_stack;
    else if (latest)
        op->flags |= OPERATION_BORROWED_STACK;
    op->python_stack = latest;
}

static void issue_kernel(operation *op, const check_launch *launch) {
    if (!(op->flags & CHECK_PREDICTED) || (op->flags & OPERATION_REACHES_HOST))
        guard_add_kernel(op, launch->arguments, launch->bytes);
    if (op->flags & CHECK_PREDICTED) {
        log_counters()->repeats++;
        prediction_apply(op, launch);
    } else if (op->awaited && window_may_close() && !(op->flags & CHECK_NEVER_PREDICTED)) {
        prediction_expect(op, launch);
    }
}

/* A kernel's name often has hundreds of bytes, and its id stands for it. */
static interned *name_of(const check_work *work) {
    static struct {
        uint64_t kernel;
        interned *name;
    } recent[RECENT_KERNELS];
    if (!work->launch)
        return intern_text(work->name);
    size_t slot = work->launch->kernel % RECENT_KERNELS;
    if (!recent[slot].name || recent[slot].kernel != work->launch->kernel) {
        recent[slot].kernel = work->launch->kernel;
        recent[slot].name = intern_text(work->name);
    }
    return recent[slot].name;
}

bool work_place(operation *op, uint64_t stream, const check_launch *launch) {
    if (!stream || !order_place(op, stream)) {
        operation_release(op);
        return false;
    }
    log_counters()->operations += !(op->flags & CHECK_THROUGH_MAPS);
    if (op->kind == CHECK_CALLBACK)
        callback_issue(op);
    if (launch)
        issue_kernel(op, launch);
    hold_note_issue(op);
    if (op->kind == CHECK_WAIT_VALUE)
        gates_watch(op);
    if (op->kind == CHECK_COPY || op->kind == CHECK_BATCH || op->kind == CHECK_FILL)
        issue_transfer(op);
    else
        queue_push(op);
    return true;
}

/* Nothing is known of the arguments of a graph's kernel that has no launch. */
static bool is_predicted_to_reach_host(const check_work *work) {
    return (work->flags & CHECK_PREDICTED) &&
           (work->launch ? prediction_reaches_host(work->launch) : work->flags & CHECK_IN_GRAPH);
}

static operation *create_operation(const check_work *work) {
    operation *op = operation_create_in_python(work->kind, NULL);
    op->name = name_of(work);
    op->flags = work->flags | (is_predicted_to_reach_host(work) ? OPERATION_REACHES_HOST : 0);
    op->captured_at = work->captured_at;
    share_python_stack(op);
    if (!op->python_stack || !(work->flags & (CHECK_PREDICTED | CHECK_THROUGH_MAPS)))
        op->native_stack = stack_native();
    op->awaited = work->flags & CHECK_LATE;
    operation_add_spans(op, work->spans, work->span_count);
    return op;
}

uint64_t check_work_issue(const check_work *work) {
    if (!engine_lock())
        return 0;
    operation *op = create_operation(work);
    uint64_t number = op->tick;
    if ((op->flags & CHECK_PREDICTED) &&
        !(op->flags & (CHECK_LATE | CHECK_OVERLAPS | OPERATION_REACHES_HOST))) {
        deferral_add(op, work->stream, work->launch);
        engine_unlock();
        return number;
    }
    deferral_catch_up();
    bool is_placed = work_place(op, work->stream, work->launch);
    engine_leave();
    return is_placed ? number : 0;
}
