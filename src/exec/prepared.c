#include "exec/prepared.h"

#include "base/heap.h"
#include "exec/batch.h"
#include "exec/request.h"

#include <stdlib.h>
#include <string.h>

/* The checked batch for the streams of one device, or for the host. Nothing changes it once it is listed. */
typedef struct variant {
    struct variant *next;
    tow__site site;
    bool capturing;
    tow__batch batch;
    size_t use_count;
    tow__use uses[]; /* the batch's, with neighbours joined */
} variant;

struct tow_plan {
    size_t count;
    tow_copy_pair *pairs;
    tow_copy_options options;
    tow_index indices[2][TOW_MAX_RANK];
    tow_coefficient coefficients[2];
    int64_t skip_index;
    _Atomic(variant *) variants;
    bool has_one_runtime;
    size_t view_count;
    tow_view views[]; /* each keeps its buffer */
};

/* ---- Variants ---- */

static int compare_uses(const void *left, const void *right) {
    const tow__use *a = left, *b = right;
    if (a->tracker != b->tracker)
        return (uintptr_t)a->tracker < (uintptr_t)b->tracker ? -1 : 1;
    if (a->access != b->access)
        return a->access < b->access ? -1 : 1;
    return (a->region.begin > b->region.begin) - (a->region.begin < b->region.begin);
}

static bool is_interval(const tow__region *region) {
    return region->rank == 0 && region->exact;
}

/* Arrays that an allocator placed one after the other then cost each run one use. Returns the new count. */
static size_t join_neighbours(tow__use *uses, size_t count) {
    qsort(uses, count, sizeof *uses, compare_uses);
    size_t kept = 0;
    for (const tow__use *use = uses; use < uses + count; use++) {
        tow__use *last = kept > 0 ? &uses[kept - 1] : NULL;
        if (!last || last->tracker != use->tracker || last->access != use->access ||
            !is_interval(&last->region) || !is_interval(&use->region) || last->region.end < use->region.begin)
            uses[kept++] = *use;
        else if (last->region.end < use->region.end)
            tow__region_from_range(&last->region, last->region.begin, use->region.end - last->region.begin);
    }
    return kept;
}

static tow__site site_of(const tow__operation *operation) {
    return (tow__site){operation->stream ? operation->stream->runtime : NULL, operation->queue.device};
}

static const variant *find_variant(tow_plan *plan, const tow__operation *operation) {
    tow__site site = site_of(operation);
    for (const variant *each = plan->variants; each; each = each->next)
        if (each->site.runtime == site.runtime && each->site.device == site.device &&
            each->capturing == (operation->capture_id != 0))
            return each;
    return NULL;
}

/* `batch` has a prepared call. Two threads may add the same variant, which does no harm. */
static tow_status add_variant(tow_plan *plan, tow__batch *batch, const variant **out_variant) {
    TOW__TRY(tow__batch_check(batch, plan->pairs, plan->count, &plan->options));
    variant *made = tow__heap_allocate(1, sizeof *made + batch->use_count * sizeof *made->uses);
    if (!made) {
        tow__batch_free(batch);
        return TOW_ERROR_OUT_OF_MEMORY;
    }
    made->site = site_of(&batch->call.operation);
    made->capturing = batch->call.operation.capture_id != 0;
    made->batch = *batch;
    memcpy(made->uses, batch->uses, batch->use_count * sizeof *made->uses);
    made->use_count = join_neighbours(made->uses, batch->use_count);
    if (made->site.runtime)
        tow__runtime_retain(made->site.runtime);
    made->next = plan->variants;
    while (!atomic_compare_exchange_weak(&plan->variants, &made->next, made))
        ;
    *out_variant = made;
    return TOW_OK;
}

/* ---- Keeping the arguments ---- */

/* A null view, or one with no buffer, is left for the checks to name. */
static const tow_view *keep_view(tow_plan *plan, const tow_view *view) {
    if (!view || !view->buffer)
        return view;
    tow__buffer_retain(view->buffer);
    plan->views[plan->view_count] = *view;
    plan->has_one_runtime &= view->buffer->runtime == plan->views[0].buffer->runtime;
    return &plan->views[plan->view_count++];
}

static const tow_index *keep_indices(tow_plan *plan, const tow_index *given, uint32_t count,
                                     tow_index *kept) {
    for (uint32_t i = 0; given && i < count; i++)
        kept[i] = (tow_index){given[i].axis, keep_view(plan, given[i].positions)};
    return given ? kept : NULL;
}

static const tow_coefficient *keep_coefficient(tow_plan *plan, const tow_coefficient *given,
                                               tow_coefficient *kept) {
    if (given)
        *kept = (tow_coefficient){given->value, keep_view(plan, given->values)};
    return given ? kept : NULL;
}

static void keep_arguments(tow_plan *plan, const tow_copy_pair *pairs) {
    tow_copy_options *options = &plan->options;
    for (size_t i = 0; i < plan->count; i++) {
        plan->pairs[i].dst = keep_view(plan, pairs[i].dst);
        plan->pairs[i].src = keep_view(plan, pairs[i].src);
    }
    options->dst_index = keep_indices(plan, options->dst_index, options->dst_index_count, plan->indices[0]);
    options->src_index = keep_indices(plan, options->src_index, options->src_index_count, plan->indices[1]);
    options->scale = keep_coefficient(plan, options->scale, &plan->coefficients[0]);
    options->bias = keep_coefficient(plan, options->bias, &plan->coefficients[1]);
    if (options->skip_index) {
        plan->skip_index = *options->skip_index;
        options->skip_index = &plan->skip_index;
    }
}

tow_status tow__prepared_create(const tow_copy_pair *pairs, size_t count, const tow_copy_options *options,
                                tow_plan **out_plan) {
    tow_copy_options known;
    if (!out_plan)
        return tow__fail(TOW_ERROR_ARGUMENT, "out_plan is null");
    TOW__TRY(tow__batch_read_arguments(pairs, count, options, &known));
    if (known.out_ticket)
        return tow__fail(TOW_ERROR_ARGUMENT, "options asks for a ticket, which only a run can give");
    size_t views = 2 * count + tow__options_most_input_uses(&known);
    tow_plan *plan =
        tow__heap_allocate(1, sizeof *plan + views * sizeof *plan->views + count * sizeof *pairs);
    if (!plan)
        return TOW_ERROR_OUT_OF_MEMORY;
    *plan = (tow_plan){.count = count,
                       .pairs = (tow_copy_pair *)(plan->views + views),
                       .options = known,
                       .has_one_runtime = true};
    keep_arguments(plan, pairs);
    tow__batch batch;
    const variant *for_host;
    tow_status status = tow__copy_call_prepare(&batch.call, TOW_HOST, &known);
    if (status == TOW_OK)
        status = add_variant(plan, &batch, &for_host);
    if (status == TOW_OK)
        *out_plan = plan;
    else
        tow__prepared_free(plan);
    return status;
}

void tow__prepared_free(tow_plan *plan) {
    if (!plan)
        return;
    for (variant *each = plan->variants, *next; each; each = next) {
        next = each->next;
        if (each->site.runtime)
            tow__runtime_release(each->site.runtime);
        tow__batch_free(&each->batch);
        tow__heap_free(each);
    }
    for (size_t i = 0; i < plan->view_count; i++)
        tow__buffer_free(plan->views[i].buffer);
    tow__heap_free(plan);
}

/* ---- Running ---- */

static tow_status read_run_options(const tow_plan *plan, const tow_copy_options *options,
                                   tow_copy_options *out_options, bool *out_has_new_indices) {
    const uint32_t of_dst = TOW_COPY_DST_DISJOINT | TOW_COPY_DST_PAIRED,
                   of_src = TOW_COPY_SRC_DISJOINT | TOW_COPY_SRC_PAIRED;
    tow_copy_options given;
    TOW__TRY(tow__options_read(options, &given));
    uint32_t replaced = (given.dst_index_count > 0 ? of_dst : 0) | (given.src_index_count > 0 ? of_src : 0);
    if ((given.flags & ~replaced) || given.casting || given.max_processors || given.scale || given.bias ||
        given.skip_index)
        return tow__fail(
            TOW_ERROR_ARGUMENT,
            "options may hold only a ticket, new indices and their flags; the rest is the plan's");
    *out_options = plan->options;
    out_options->out_ticket = given.out_ticket;
    out_options->flags = (plan->options.flags & ~replaced) | given.flags;
    if (given.dst_index_count > 0) {
        out_options->dst_index = given.dst_index;
        out_options->dst_index_count = given.dst_index_count;
    }
    if (given.src_index_count > 0) {
        out_options->src_index = given.src_index;
        out_options->src_index_count = given.src_index_count;
    }
    *out_has_new_indices = replaced != 0;
    return TOW_OK;
}

static tow_status check_runtimes(const tow_plan *plan) {
    for (size_t i = 0; i < plan->view_count && (i == 0 || !plan->has_one_runtime); i++)
        TOW__TRY(tow__runtime_check(plan->views[i].buffer->runtime));
    return TOW_OK;
}

tow_status tow__prepared_run(tow_plan *plan, tow_stream *stream, const tow_copy_options *options) {
    tow_copy_options known;
    bool has_new_indices = false;
    if (!plan)
        return tow__fail(TOW_ERROR_ARGUMENT, "plan is null");
    TOW__TRY(read_run_options(plan, options, &known, &has_new_indices));
    known.size = sizeof known;
    if (has_new_indices)
        return tow__copy_many(plan->pairs, plan->count, stream, &known);
    TOW__TRY(check_runtimes(plan));
    tow__batch batch;
    TOW__TRY(tow__copy_call_prepare(&batch.call, stream, &known));
    const variant *chosen = find_variant(plan, &batch.call.operation);
    if (!chosen)
        TOW__TRY(add_variant(plan, &batch, &chosen));
    tow__copy_call call = batch.call;
    batch = chosen->batch;
    batch.call = call;
    return tow__batch_run(&batch, chosen->uses, chosen->use_count);
}
