#include "exec/batch.h"

#include "base/heap.h"
#include "exec/fuse.h"
#include "exec/request.h"

#include <string.h>

enum {
    /* A view is far larger than the three cache lines that are read of it, so the hardware sees no pattern.
     */
    PREFETCH_PAIRS = 8,
};

/* What the checks have shown so far. */
typedef struct findings {
    size_t input_use_count;
    size_t index_use_count; /* the first of them */
    tow__use *input_uses;

    /* The latest pair that took every check, if later ones that are like it can be fused with it. */
    const tow_copy_pair *fusable;

    /* The latest pair that took every check, if what they showed holds for the whole of its two buffers. */
    const tow_view *dst;
    const tow_view *src;
    tow_access dst_access;
    tow_access src_access;
    uint8_t route;
} findings;

/* Kernels take the buffer's addresses as they are. */
static bool is_unshifted(const tow_buffer *buffer) {
    return buffer->kernel_address == buffer->address;
}

/* The parts of mapped memory may differ in their grants. */
static bool is_uniform(const tow_buffer *buffer) {
    return is_unshifted(buffer) && buffer->kind != TOW__POINTER_MAPPED;
}

static tow_status check_plan(const tow__request *request) {
    tow__plan plan;
    TOW__TRY(tow__plan_make(&request->problem, &plan));
    tow__plan_free(&plan);
    return TOW_OK;
}

static void add_member(tow__batch *batch, size_t pair, const tow__request *request, findings *found) {
    const tow_view *dst = batch->pairs[pair].dst, *src = batch->pairs[pair].src;
    const tow__problem *problem = &request->problem;
    bool is_plain = !problem->transfer.converts && problem->transfer.layout.count == 0 &&
                    !dst->buffer->file && !src->buffer->file;
    uint8_t route = is_plain ? tow__batch_find_route(&batch->schedule, &request->facts) : TOW__ALONE;
    memcpy(&batch->uses[2 * batch->schedule.count], request->uses, 2 * sizeof *request->uses);
    tow__batch_add(&batch->schedule, pair, problem->overlaps ? TOW__ALONE : route, request->bytes,
                   is_unshifted(dst->buffer) && is_unshifted(src->buffer) &&
                       problem->transfer.layout.inner.rank == 0);

    batch->delivers |= request->facts.dst.memory == TOW_MEMORY_PAGEABLE;
    batch->may_fault |= problem->may_fault;
    found->input_use_count = request->use_count - TOW__USE_INPUTS;
    found->index_use_count = request->index_use_count;
    memcpy(found->input_uses, request->uses + TOW__USE_INPUTS,
           found->input_use_count * sizeof *request->uses);
    if (problem->may_fault)
        tow__index_limits_add(&batch->limits, dst, src);
    tow_runtime *home = tow__request_gpu_runtime(request);
    batch->home = home ? home : batch->home;
    found->fusable = tow__request_can_fuse(request, &batch->pairs[pair]) ? &batch->pairs[pair] : NULL;
    if (is_plain && is_uniform(dst->buffer) && is_uniform(src->buffer)) {
        found->dst = dst;
        found->src = src;
        found->dst_access = request->uses[TOW__USE_DST].access;
        found->src_access = request->uses[TOW__USE_SRC].access;
        found->route = route;
    }
}

static tow_status add_pair(tow__batch *batch, size_t pair, findings *found) {
    tow__request request;
    if (!batch->pairs[pair].src)
        return tow__fail(TOW_ERROR_ARGUMENT, "src is null");
    TOW__TRY(tow__request_make(batch->pairs[pair].dst, batch->pairs[pair].src, batch->options,
                               &batch->call.operation, &request));
    tow_status status = TOW_OK;
    if (request.bytes > 0) {
        /* Outside a capture, a plan cannot be refused. */
        status = request.facts.capturing ? check_plan(&request) : TOW_OK;
        if (status == TOW_OK)
            status = tow__request_load_kernels(&request);
        add_member(batch, pair, &request, found);
    }
    tow__request_free(&request);
    return status;
}

static bool lies_inside(const tow_view *view, int64_t bytes) {
    return view->offset >= 0 && (uint64_t)view->offset + (uint64_t)bytes <= view->buffer->bytes;
}

/* The size of a good copy between two C-ordered dense views; 0 for any other. */
static int64_t dense_bytes(const tow_view *dst, const tow_view *src) {
    int64_t bytes = dst->item_size;
    if (bytes < 1 || src->item_size != bytes || src->rank != dst->rank || (uint32_t)dst->rank > TOW_MAX_RANK)
        return 0;
    for (int axis = dst->rank - 1; axis >= 0; axis--) {
        int64_t extent = dst->shape[axis];
        if (extent < 1 || src->shape[axis] != extent || dst->strides[axis] != bytes ||
            src->strides[axis] != bytes || __builtin_mul_overflow(bytes, extent, &bytes))
            return 0;
    }
    return lies_inside(dst, bytes) && lies_inside(src, bytes) ? bytes : 0;
}

static void use_range(tow__use *use, const tow_view *view, tow_access access, int64_t bytes) {
    use->tracker = &view->buffer->tracker;
    use->access = access;
    use->region.begin = view->buffer->address + (uint64_t)view->offset;
    use->region.end = use->region.begin + (uint64_t)bytes;
    use->region.run = (uint64_t)bytes;
    use->region.rank = 0;
    use->region.exact = true;
}

static bool is_like(const tow_view *view, const tow_view *checked) {
    return view && view->buffer == checked->buffer &&
           memcmp(view->reserved, checked->reserved, sizeof view->reserved) == 0 &&
           (view->type == TOW_TYPE_BYTES || view->item_size == checked->item_size);
}

/* Pages of the same two buffers need few checks. Returns false, having added nothing, for any other pair. */
static bool add_page(tow__batch *batch, size_t pair, findings *found) {
    const tow_view *dst = batch->pairs[pair].dst, *src = batch->pairs[pair].src;
    if (!found->dst || !is_like(dst, found->dst) || !is_like(src, found->src))
        return false;
    int64_t bytes = dense_bytes(dst, src);
    if (bytes == 0)
        return false;
    tow__use *written = &batch->uses[2 * batch->schedule.count], *read = written + 1;
    use_range(written, dst, found->dst_access, bytes);
    use_range(read, src, found->src_access, bytes);
    if (written->region.begin < read->region.end && read->region.begin < written->region.end)
        return false;
    tow__batch_add(&batch->schedule, pair, found->route, bytes, true);
    found->fusable = NULL;
    return true;
}

/* A pair that is like the one before it needs few checks. Returns false, having added nothing, for any other.
 */
static bool add_alike(tow__batch *batch, size_t pair, const findings *found) {
    const tow_view *dst = batch->pairs[pair].dst, *src = batch->pairs[pair].src;
    tow__batch_schedule *schedule = &batch->schedule;
    if (!found->fusable || !tow__pair_is_alike(&batch->pairs[pair], found->fusable) ||
        tow__buffer_check_view(dst, "dst", TOW_WRITE, NULL) != TOW_OK ||
        tow__buffer_check_view(src, "src", TOW_READ, NULL) != TOW_OK)
        return false;
    tow__use *written = &batch->uses[2 * schedule->count], *read = written + 1;
    tow__use_from_view(written, dst, written[-2].access);
    tow__use_from_view(read, src, read[-2].access);
    if (tow__region_may_overlap(&written->region, &read->region))
        return false;
    tow__batch_add(schedule, pair, TOW__ALONE, 0, false);
    schedule->members[schedule->count - 1].alike = true;
    return true;
}

static void prefetch(const tow_view *view) {
    if (!view)
        return;
    __builtin_prefetch(view);
    __builtin_prefetch(view->shape);
    __builtin_prefetch(view->strides);
}

static __attribute__((noinline)) tow_status add_pairs(tow__batch *batch, size_t count, findings *found) {
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_PAIRS < count) {
            prefetch(batch->pairs[i + PREFETCH_PAIRS].dst);
            prefetch(batch->pairs[i + PREFETCH_PAIRS].src);
        }
        tow_status status =
            add_page(batch, i, found) || add_alike(batch, i, found) ? TOW_OK : add_pair(batch, i, found);
        if (status != TOW_OK)
            return tow__fail(status, "pairs[%zu]: %s", i, tow__error_message());
    }
    return TOW_OK;
}

static tow_status run_levels(tow__batch *batch) {
    const tow__batch_schedule *schedule = &batch->schedule;
    for (size_t first = 0, count; first < schedule->count; first += count) {
        count = tow__batch_count_alike(schedule, first);
        batch->call.strict = schedule->members[first].level > 0;
        TOW__TRY(tow__members_run(batch, &schedule->members[first], count));
    }
    return TOW_OK;
}

static tow_status run_with_indices(tow__batch *batch) {
    tow__copy_call *call = &batch->call;
    tow__index_report *report = NULL;
    TOW__TRY(tow__members_check_indices(batch));
    if (batch->may_fault)
        TOW__TRY(tow__index_report_start(call, batch->home ? batch->home : call->runtime, &batch->limits,
                                         call->operation.stream && !batch->delivers, &report));
    batch->lacks_pinned = call->lacking == TOW_MEMORY_PINNED;
    return tow__index_report_finish(call, report, run_levels(batch));
}

/* The first member that may write one of these inputs, or null. */
static const tow__member *find_overwriter(const tow__batch *batch, const tow__use *inputs, size_t count) {
    for (const tow__use *input = inputs; input < inputs + count; input++)
        for (size_t i = 0; i < batch->schedule.count; i++)
            if (tow__region_may_overlap(&batch->uses[2 * i].region, &input->region))
                return &batch->schedule.members[i];
    return NULL;
}

/* The uses have room for those of `count` pairs and for `inputs` more. The workspace and the members follow.
 */
static tow_status check_and_order(tow__batch *batch, size_t count, size_t inputs) {
    tow__batch_schedule *schedule = &batch->schedule;
    findings found = {.input_uses = batch->uses + 2 * count};
    unsigned char *workspace = (unsigned char *)(found.input_uses + inputs);
    schedule->members = (tow__member *)(workspace + tow__batch_workspace_bytes(count));
    TOW__TRY(add_pairs(batch, count, &found));
    if (schedule->count == 0)
        return TOW_OK;

    /* Indices are checked once, so they must not change. Coefficients may, if the pairs then run one at a
     * time. */
    const tow__member *overwriter = find_overwriter(batch, found.input_uses, found.index_use_count);
    if (overwriter)
        return tow__fail(TOW_ERROR_ARGUMENT, "pairs[%u]: dst may overlap the batch's indices",
                         overwriter->pair);
    tow__batch_order(schedule, batch->uses,
                     find_overwriter(batch, found.input_uses, found.input_use_count) != NULL, workspace);
    memmove(batch->uses + 2 * schedule->count, found.input_uses, found.input_use_count * sizeof *batch->uses);
    batch->use_count = 2 * schedule->count + found.input_use_count;
    batch->has_indices = found.index_use_count > 0;
    return TOW_OK;
}

tow_status tow__batch_check(tow__batch *batch, const tow_copy_pair *pairs, size_t count,
                            const tow_copy_options *options) {
    batch->pairs = pairs;
    batch->options = options;
    batch->use_count = batch->schedule.count = 0;
    batch->schedule.route_count = 0;
    batch->lacks_pinned = batch->delivers = batch->has_indices = batch->may_fault = batch->limits.is_set =
        false;
    batch->home = NULL;
    size_t inputs = tow__options_most_input_uses(options);
    batch->uses = tow__heap_allocate(
        count + inputs + 1, 2 * sizeof(tow__use) + tow__batch_workspace_bytes(1) + sizeof(tow__member));
    tow_status status = batch->uses ? check_and_order(batch, count, inputs) : TOW_ERROR_OUT_OF_MEMORY;
    if (status != TOW_OK)
        tow__batch_free(batch);
    return status;
}

void tow__batch_free(tow__batch *batch) {
    tow__heap_free(batch->uses);
}

tow_status tow__batch_run(tow__batch *batch, const tow__use *uses, size_t use_count) {
    if (batch->schedule.count == 0)
        return tow__copy_call_skip(&batch->call);
    tow_runtime *runtime = batch->pairs[batch->schedule.members[0].pair].dst->buffer->runtime;
    TOW__TRY(tow__copy_call_begin(&batch->call, runtime, uses, use_count));
    return tow__copy_call_end(&batch->call, batch->delivers,
                              batch->has_indices ? run_with_indices(batch) : run_levels(batch));
}

tow_status tow__batch_read_arguments(const tow_copy_pair *pairs, size_t count,
                                     const tow_copy_options *options, tow_copy_options *out_options) {
    TOW__TRY(tow__options_read(options, out_options));
    if (out_options->dst_index_count > TOW_MAX_RANK || out_options->src_index_count > TOW_MAX_RANK)
        return tow__fail(TOW_ERROR_ARGUMENT,
                         "options has more indices for one side than a view has axes, which is %d at most",
                         TOW_MAX_RANK);
    if (count > TOW_MAX_BATCH)
        return tow__fail(TOW_ERROR_ARGUMENT, "count is %zu, but a batch holds at most %d", count,
                         TOW_MAX_BATCH);
    if (count > 0 && !pairs)
        return tow__fail(TOW_ERROR_ARGUMENT, "pairs is null, but count is %zu", count);
    return TOW_OK;
}

tow_status tow__copy_many(const tow_copy_pair *pairs, size_t count, tow_stream *stream,
                          const tow_copy_options *options) {
    tow_copy_options known;
    tow__batch batch;
    TOW__TRY(tow__batch_read_arguments(pairs, count, options, &known));
    TOW__TRY(tow__copy_call_prepare(&batch.call, stream, &known));
    TOW__TRY(tow__batch_check(&batch, pairs, count, &known));
    tow_status status = tow__batch_run(&batch, batch.uses, batch.use_count);
    tow__batch_free(&batch);
    return status;
}
