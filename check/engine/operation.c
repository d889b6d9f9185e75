#include "check/engine/operation.h"

#include "check/engine/log.h"
#include "check/engine/stack.h"
#include "check/support/monotonic.h"

#include <stdlib.h>
#include <string.h>

static uint64_t last_tick;

operation *operation_create_in_python(unsigned kind, const char *name) {
    operation *op = heap_zeroed(sizeof *op);
    op->references = 1;
    op->tick = ++last_tick;
    op->kind = kind;
    op->name = intern_text(name);
    op->python_stack = stack_python();
    if (log_is_tracing())
        op->nanoseconds = monotonic_nanoseconds();
    return op;
}

operation *operation_create(unsigned kind, const char *name) {
    operation *op = operation_create_in_python(kind, name);
    op->native_stack = kind == OPERATION_HOST_ACCESS ? stack_interrupted() : stack_native();
    return op;
}

uint64_t operation_last_tick(void) {
    return last_tick;
}

operation *operation_retain(operation *op) {
    op->references++;
    return op;
}

void operation_release(operation *op) {
    if (!op || --op->references)
        return;
    clock_release(op->clock);
    clock_release(op->known);
    clock_release(op->presumed);
    free(op->launch);
    free(op->spans.items);
    free(op->guarded_blocks.items);
    free(op);
}

void operation_add_spans(operation *op, const check_span *spans, size_t count) {
    for (size_t i = 0; i < count; i++) {
        check_span span = spans[i];
        if (span_tidy(&span))
            LIST_PUSH(op->spans, span);
    }
    op->spans_joined = false;
}

void operation_join_spans(operation *op) {
    if (!op->spans_joined)
        op->spans.count = spans_join(op->spans.items, op->spans.count);
    op->spans_joined = true;
}

void operation_drop_spans(operation *op) {
    free(op->spans.items);
    op->spans.items = NULL;
    op->spans.count = op->spans.room = 0;
}

bool operation_may_follow(const operation *op, const vector_clock *latest) {
    for (uint32_t lane = 0; latest && lane < latest->lanes; lane++) {
        uint64_t known = clock_tick(op->known, lane);
        if (latest->ticks[lane] > known && clock_tick(op->clock, lane) > known)
            return true;
    }
    return false;
}

vector_clock *operation_predecessors(const operation *op) {
    vector_clock *clock = clock_retain(op->clock);
    clock_set(&clock, op->lane, op->tick - 1);
    return clock;
}

bool operation_is_towpaths(const operation *op) {
    static const char prefix[] = "tow_";
    return op->name && strncmp(op->name->data, prefix, sizeof prefix - 1) == 0;
}
