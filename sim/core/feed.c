#include "sim/core/feed.h"

#include "check/events.h"
#include "check/support/map.h"
#include "sim/core/world.h"

#include <string.h>

#define SPANS_AT_ONCE 4096

/* Accesses that were not yet passed on. Neighbouring ones are joined first: kernels make very many. */
static struct {
    uint64_t work;
    check_span spans[SPANS_AT_ONCE];
    size_t count;
    check_span open[CHECK_MODES];
} gathered;

static check_span span_of(uint64_t address, uint64_t width, uint64_t pitch, uint64_t rows, check_mode mode) {
    return (check_span){
        .address = address, .width = width, .pitch = pitch, .rows = (uint32_t)rows, .mode = mode};
}

static check_launch launch_of(const sim_work *work) {
    sim_extent shape[] = {work->ptx.shape.grid, work->ptx.shape.block};
    if (work->kind == SIM_KERNEL) {
        shape[0] = (sim_extent){work->kernel.blocks, 1, 1};
        shape[1] = (sim_extent){work->kernel.code->threads, 1, 1};
    }
    /* Kernels of different modules may share a name. */
    uint64_t kernel = hash_bytes(work->name, strlen(work->name)) + work->data_bytes;
    return (check_launch){kernel, hash_bytes(shape, sizeof shape),
                          sim_extent_volume(shape[0]) * sim_extent_volume(shape[1]), work->data,
                          work->data_bytes};
}

void sim_feed_issue(sim_op *op, uint64_t lane, unsigned flags) {
    const sim_work *work = &op->work;
    if (!sim.is_checking || work->kind == SIM_MARK || work->kind == SIM_ALLOCATE || work->kind == SIM_FREE)
        return;
    check_work told = {.flags = flags | work->check_flags, .stream = lane, .name = work->name};
    LIST(check_span) spans = {0};
    check_launch launch;
    if (work->kind == SIM_COPY) {
        told.kind = work->copy.is_batch ? CHECK_BATCH : CHECK_COPY;
        for (const sim_rows *rows = work->data; spans.count < 2 * work->copy.count; rows++) {
            LIST_PUSH(spans, span_of(rows->src, rows->width, rows->src_pitch, rows->rows, CHECK_READ));
            LIST_PUSH(spans, span_of(rows->dst, rows->width, rows->dst_pitch, rows->rows, CHECK_WRITE));
        }
    } else if (work->kind == SIM_FILL) {
        told.kind = CHECK_FILL;
        LIST_PUSH(spans, span_of(work->fill.address, work->fill.items * work->fill.item_size,
                                 work->fill.pitch, work->fill.rows, CHECK_WRITE));
    } else if (work->kind == SIM_WAIT_VALUE || work->kind == SIM_WRITE_VALUE) {
        bool waits = work->kind == SIM_WAIT_VALUE;
        told.kind = waits ? CHECK_WAIT_VALUE : CHECK_WRITE_VALUE;
        LIST_PUSH(spans,
                  span_of(work->word.address, work->word.bytes, 0, 1, waits ? CHECK_POLL : CHECK_SIGNAL));
    } else if (work->kind == SIM_HOST_FUNCTION) {
        told.kind = CHECK_CALLBACK;
        told.flags |= CHECK_LATE;
    } else {
        launch = launch_of(work);
        told.kind = CHECK_KERNEL;
        told.launch = &launch;
        bool is_recorded = (flags & CHECK_IN_GRAPH) || check_wants_recording(lane, &launch);
        told.flags |= is_recorded ? CHECK_LATE : CHECK_PREDICTED | CHECK_MAY_WAIT;
    }
    told.captured_at = told.kind == CHECK_KERNEL ? 0 : work->captured_at;
    told.spans = spans.items;
    told.span_count = spans.count;
    uint64_t number = check_work_issue(&told);
    op->checked = told.flags & CHECK_LATE ? number : 0;
    free(spans.items);
}

static void close_span(check_span *span) {
    if (gathered.count == SPANS_AT_ONCE) {
        check_work_spans(gathered.work, gathered.spans, gathered.count);
        gathered.count = 0;
    }
    if (span->width)
        gathered.spans[gathered.count++] = *span;
    span->width = 0;
}

static void pass_on(void) {
    for (int mode = 0; mode < CHECK_MODES; mode++)
        close_span(&gathered.open[mode]);
    if (gathered.count)
        check_work_spans(gathered.work, gathered.spans, gathered.count);
    gathered.count = 0;
}

void sim_feed_access(const sim_op *op, uint64_t address, uint64_t bytes, check_mode mode) {
    if (gathered.work != op->checked)
        pass_on();
    gathered.work = op->checked;
    check_span *span = &gathered.open[mode];
    if (span->width && span->address + span->width == address) {
        span->width += bytes;
        return;
    }
    close_span(span);
    *span = span_of(address, bytes, 0, 1, mode);
}

void sim_feed_finish(const sim_op *op) {
    if (!op->checked)
        return;
    pass_on();
    check_work_done(op->checked, !sim.counts.fault);
}
