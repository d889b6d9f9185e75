#include "exec/request.h"

#include "base/heap.h"
#include "base/sized.h"
#include "exec/arrays.h"
#include "host/combine.h"
#include "host/copy.h"
#include "layout/casting.h"

#include <stdio.h>

enum {
    FIRST_INDEX_ARRAY = TOW__SRC + 1
};

tow_status tow__options_read(const tow_copy_options *options, tow_copy_options *out_options) {
    *out_options = (tow_copy_options){0};
    if (!options)
        return TOW_OK;
    TOW__TRY(tow__sized_read(out_options, sizeof *out_options, options, "options"));
    uint32_t unknown =
        out_options->flags & ~(uint32_t)(TOW_COPY_DST_DISJOINT | TOW_COPY_SRC_DISJOINT | TOW_COPY_SATURATE |
                                         TOW_COPY_DST_PAIRED | TOW_COPY_SRC_PAIRED);
    if (unknown)
        return tow__fail(TOW_ERROR_ARGUMENT, "options has the unknown flags 0x%x", unknown);
    if (out_options->casting > TOW_CASTING_UNSAFE)
        return tow__fail(TOW_ERROR_ARGUMENT, "options has the casting %u, which is no TOW_CASTING_*",
                         out_options->casting);
    return TOW_OK;
}

/* ---- Checks ---- */

static tow_status check_positions(const tow__operand *side, const char *side_name, int32_t first_array,
                                  uint64_t *out_symbols) {
    if (side->index_count > (uint32_t)side->view->rank) {
        return tow__fail(TOW_ERROR_ARGUMENT, "%s_index_count is %u, but %s has rank %d", side_name,
                         side->index_count, side_name, side->view->rank);
    }
    for (uint32_t i = 0; side->index && i < side->index_count; i++) {
        const tow_view *positions = side->index[i].positions;
        if (tow__buffer_check_view(positions, "positions", TOW_READ, NULL) != TOW_OK) {
            char name[sizeof "dst_index[4294967295].positions"];
            snprintf(name, sizeof name, "%s_index[%u].positions", side_name, i);
            TOW__TRY(tow__buffer_check_view(positions, name, TOW_READ, NULL));
        }
        out_symbols[i] = tow__symbol(first_array + (int32_t)i, 0);
    }
    return tow__operand_check_indices(side, side_name);
}

static tow_status check_sides(const tow__operand *dst, const tow__operand *src,
                              const tow_copy_options *options, tow__request *request) {
    TOW__TRY(tow__operands_check(dst, src->view ? src : NULL, &request->bytes));
    return tow__conversion_choose(dst, src, options, &request->problem.transfer);
}

/* The results of the combinations are the plan's first temporaries. */
static tow_status flatten(const tow__operand *dst, const tow__operand *src, const tow_copy_options *options,
                          tow__request *request) {
    tow__flat_copy *flat = request->flat = tow__heap_allocate(1, tow__flat_copy_bytes(dst, src));
    if (!flat)
        return TOW_ERROR_OUT_OF_MEMORY;
    TOW__TRY(tow__flatten(dst, src, options, tow__symbol(TOW__MAX_ARRAYS, 0), tow__symbol(1, 0), flat));
    return check_sides(&flat->dst.operand, &flat->src.operand, &flat->options, request);
}

static tow_status check_operands(const tow__operand *dst, const tow__operand *src,
                                 const tow_copy_options *options, uint64_t symbols[2][TOW_MAX_RANK],
                                 tow__request *request) {
    TOW__TRY(tow__view_check_distinct(dst->view, "dst"));
    TOW__TRY(check_positions(dst, "dst", FIRST_INDEX_ARRAY, symbols[0]));
    if (src->view)
        TOW__TRY(check_positions(src, "src", FIRST_INDEX_ARRAY + (int32_t)dst->index_count, symbols[1]));
    else if (src->index_count > 0)
        return tow__fail(TOW_ERROR_ARGUMENT, "src_index_count is %u, but a fill has no source",
                         src->index_count);
    if (options->scale && options->scale->values)
        TOW__TRY(tow__buffer_check_view(options->scale->values, "scale", TOW_READ, NULL));
    if (options->bias && options->bias->values)
        TOW__TRY(tow__buffer_check_view(options->bias->values, "bias", TOW_READ, NULL));
    return (tow__needs_flattening(dst, src, options->flags) ? flatten : check_sides)(dst, src, options,
                                                                                     request);
}

/* ---- Indices and coefficients ---- */

static tow__use *add_use(tow__request *request, const tow_view *view, tow_access access) {
    tow__use *use = &request->uses[request->use_count++];
    tow__use_from_view(use, view, access);
    return use;
}

/* Describes the next array. */
static tow_status add_input(tow__request *request, const tow_view *view, const char *name,
                            tow__array **out_array) {
    tow__problem *problem = &request->problem;
    tow__region region, written;
    const tow_buffer *dst = request->buffers[TOW__DST];
    tow__region_from_view(&region, view, view->buffer->address);
    tow__region_from_range(&written, dst->address, dst->bytes);
    request->buffers[problem->array_count] = view->buffer;
    tow__array *array = *out_array = &problem->arrays[problem->array_count++];
    TOW__TRY(tow__describe_input((tow__range){view->buffer, region.begin, region.end}, name, problem, array));
    array->overlaps_dst = tow__region_may_overlap(&region, &written);
    return TOW_OK;
}

/* A graph reads its inputs when it is launched, so in a capture nothing that the host reads now would hold.
 */
static bool host_reads(const tow__array *array, const tow__setting *setting) {
    return array->memory != TOW_MEMORY_DEVICE && !setting->capturing;
}

/* Pinned memory may be read twice: by the host, at once, and by the stream. */
static void add_input_uses(tow__request *request, const tow_view *view, const tow__array *array) {
    const tow__setting *setting = &request->problem.setting;
    if (host_reads(array, setting) && setting->stream.device)
        add_use(request, view, TOW_READ | TOW__BY_HOST);
    if (array->memory != TOW_MEMORY_PAGEABLE || !setting->stream.device)
        add_use(request, view, TOW_READ);
}

static bool cannot_be_captured(const tow__array *array, const tow__setting *setting) {
    return setting->capturing && !array->site.device &&
           !tow__array_is_pinned_for(array, setting->stream.device);
}

static tow_status add_indices(tow__request *request, const tow__operand *side, bool in_dst) {
    tow__problem *problem = &request->problem;
    for (uint32_t i = 0; i < side->index_count; i++) {
        tow__array *array;
        TOW__TRY(add_input(request, side->index[i].positions, in_dst ? "dst_index" : "src_index", &array));
        if (cannot_be_captured(array, &problem->setting)) {
            return tow__fail(
                TOW_ERROR_CAPTURE,
                "%s_index[%u].positions is pageable, which cannot be captured; use pinned memory",
                in_dst ? "dst" : "src", i);
        }
        add_input_uses(request, side->index[i].positions, array);
        int32_t axis = side->index[i].axis + (side->index[i].axis < 0 ? side->view->rank : 0);
        bool checked = host_reads(array, &problem->setting);
        problem->may_fault |= !checked;
        problem->unchecked |= (uint32_t)(!checked && !in_dst) << axis;
    }
    return TOW_OK;
}

static tow_status add_coefficient(tow__request *request, const tow_coefficient *given, const char *name,
                                  tow__coefficient *coefficient, tow__coefficient_form *out_form) {
    if (!given || !given->values)
        return TOW_OK;
    const tow_view *view = given->values;
    tow__array *array;
    /* The layout may have moved the start already. */
    coefficient->address += tow__symbol(request->problem.array_count, (uint64_t)view->offset);
    TOW__TRY(add_input(request, view, name, &array));
    if (cannot_be_captured(array, &request->problem.setting))
        return tow__fail(TOW_ERROR_CAPTURE, "%s is pageable, which cannot be captured; use pinned memory",
                         name);
    add_input_uses(request, view, array);
    uint64_t bits =
        view->buffer->address | view->buffer->kernel_address | (uint64_t)(view->offset | coefficient->stride);
    *out_form = (tow__coefficient_form){view->type, view->byte_order == TOW_BIG_ENDIAN,
                                        bits % (uint64_t)view->item_size == 0};
    return TOW_OK;
}

/* Padding in the source leaves a hole in staging, so every stage must know of it, as of a bad index. */
static void mark_padding(tow__problem *problem, int64_t skip) {
    tow__indexed_layout *layout = &problem->transfer.layout;
    for (tow__indexed_axis *entry = layout->axes; entry < layout->axes + layout->count; entry++) {
        entry->dst.skips = entry->src.skips = true;
        entry->dst.skip = entry->src.skip = skip;
        problem->unchecked |= (uint32_t)(entry->src.address != 0) << entry->src.axis;
    }
}

/* Gives a lookup of a flattened copy the caller's number for its axis, and the padding of its combination. */
static void finish_lookup(const tow__flat_copy *flat, const tow__flat_side *side, tow__lookup *lookup) {
    if (!lookup->address)
        return;
    lookup->axis = side->given_axes[lookup->axis];
    int32_t combination = tow__symbol_array(lookup->address) - TOW__MAX_ARRAYS;
    if (combination >= 0) {
        lookup->skips = true;
        lookup->skip = flat->combinations[combination].skip;
    }
}

static void finish_flat_copy(const tow__flat_copy *flat, tow__problem *problem) {
    tow__indexed_layout *layout = &problem->transfer.layout;
    for (tow__indexed_axis *entry = layout->axes; entry < layout->axes + layout->count; entry++) {
        finish_lookup(flat, &flat->dst, &entry->dst);
        finish_lookup(flat, &flat->src, &entry->src);
    }
    problem->unchecked = problem->unchecked ? UINT32_MAX : 0;
    problem->combination_count = flat->combination_count;
    problem->combinations = flat->combinations;
}

static tow_status add_inputs(tow__request *request, const tow__operand *dst, const tow__operand *src,
                             const tow_copy_options *options) {
    tow__problem *problem = &request->problem;
    TOW__TRY(add_indices(request, dst, true));
    TOW__TRY(add_indices(request, src, false));
    request->index_use_count =
        request->use_count > TOW__USE_INPUTS ? request->use_count - TOW__USE_INPUTS : 0;
    if (options->skip_index)
        mark_padding(problem, *options->skip_index);
    if (request->flat)
        finish_flat_copy(request->flat, problem);
    TOW__TRY(add_coefficient(request, options->scale, "scale", &problem->transfer.conversion.scale,
                             &problem->coefficients[0]));
    return add_coefficient(request, options->bias, "bias", &problem->transfer.conversion.bias,
                           &problem->coefficients[1]);
}

/* Gives a lookup its real address, if it is of one of the caller's arrays and the host reads that. */
static bool resolve_for_host(const tow__request *request, tow__lookup *lookup) {
    int32_t array = tow__symbol_array(lookup->address);
    if (!lookup->address || array >= TOW__MAX_ARRAYS ||
        !host_reads(&request->problem.arrays[array], &request->problem.setting))
        return false;
    lookup->address = request->buffers[array]->address + tow__symbol_offset(lookup->address);
    return true;
}

static tow_status check_lookup(const tow__request *request, tow__lookup lookup, int64_t count,
                               const char *side) {
    return resolve_for_host(request, &lookup) ? tow__host_check_lookup(&lookup, count, side) : TOW_OK;
}

static tow_status check_terms(const tow__request *request, const tow__combination *combination) {
    for (int32_t t = 0; t < combination->term_count; t++) {
        tow__term term = combination->terms[t];
        if (resolve_for_host(request, &term.lookup))
            TOW__TRY(tow__host_check_term(combination, &term));
    }
    return TOW_OK;
}

tow_status tow__request_check_indices(const tow__request *request) {
    const tow__indexed_layout *layout = &request->problem.transfer.layout;
    for (int32_t i = 0; i < request->problem.combination_count; i++)
        TOW__TRY(check_terms(request, &request->problem.combinations[i]));
    for (int i = layout->count - 1; i >= 0; i--) {
        TOW__TRY(check_lookup(request, layout->axes[i].dst, layout->axes[i].axis.extent, "dst"));
        TOW__TRY(check_lookup(request, layout->axes[i].src, layout->axes[i].axis.extent, "src"));
    }
    return TOW_OK;
}

/* ---- The two ends ---- */

static void lay_out(const tow__operand *dst, const tow__operand *src, tow__transfer *transfer) {
    transfer->layout.count = 0;
    if (transfer->converts)
        tow__transfer_lay_out_conversion(transfer, dst, src);
    else if (dst->index_count > 0 || src->index_count > 0)
        tow__indexed_layout_from_operands(&transfer->layout, dst, src);
    else if (src->view)
        tow__layout_from_views(&transfer->layout.inner, dst->view, 0, src->view, 0);
    else
        tow__layout_from_fill(&transfer->layout.inner, dst->view, 0, 0);
}

/* Whether each item goes to the very bytes that it comes from. */
static bool is_in_place(const tow_view *dst, const tow_view *src, const tow__indexed_layout *layout) {
    const tow__layout *inner = &layout->inner;
    if (dst->buffer->address + inner->dst != src->buffer->address + inner->src || layout->count > 0 ||
        dst->item_size != src->item_size)
        return false;
    for (int i = 0; i < inner->rank; i++)
        if (inner->axes[i].dst_stride != inner->axes[i].src_stride)
            return false;
    return true;
}

static tow_status add_ends(tow__request *request, const tow_view *dst, const tow_view *src, uint32_t flags) {
    tow__problem *problem = &request->problem;
    tow__use *written = add_use(request, dst, TOW_WRITE | (flags & TOW_COPY_DST_DISJOINT ? TOW_DISJOINT : 0));
    tow__use *read =
        src ? add_use(request, src, TOW_READ | (flags & TOW_COPY_SRC_DISJOINT ? TOW_DISJOINT : 0)) : written;
    request->buffers[TOW__DST] = dst->buffer;
    request->buffers[TOW__SRC] = src ? src->buffer : dst->buffer;
    TOW__TRY(tow__describe_ends(
        (tow__range){dst->buffer, written->region.begin, written->region.end},
        (tow__range){request->buffers[TOW__SRC], read->region.begin, read->region.end}, problem));
    TOW__TRY(tow__facts_derive(&problem->arrays[TOW__DST], &problem->arrays[TOW__SRC], &problem->setting,
                               &request->facts));
    /* Pageable memory is the host's to touch, whatever the stream. */
    if (problem->setting.stream.device) {
        written->access |= request->facts.dst.memory == TOW_MEMORY_PAGEABLE ? TOW__BY_HOST : 0;
        read->access |= request->facts.src.memory == TOW_MEMORY_PAGEABLE ? TOW__BY_HOST : 0;
    }
    problem->overlaps = src && tow__region_may_overlap(&written->region, &read->region);
    return TOW_OK;
}

/* ---- The whole ---- */

static tow_status start(tow__request *request, const tow_copy_options *options,
                        const tow__operation *operation) {
    tow__problem *problem = &request->problem;
    problem->setting = (tow__setting){
        .stream = {operation->stream ? operation->stream->runtime : NULL, operation->queue.device},
        .capturing = operation->capture_id != 0,
        .is_confined = options->max_processors > 0};
    problem->combination_count = 0;
    problem->may_fault = false;
    problem->unchecked = 0;
    problem->array_count = FIRST_INDEX_ARRAY;
    size_t uses = TOW__USE_INPUTS + tow__options_most_input_uses(options);
    request->use_count = 0;
    request->uses = uses <= TOW__INLINE_USES ? request->few : tow__heap_allocate(uses, sizeof *request->uses);
    return request->uses ? TOW_OK : TOW_ERROR_OUT_OF_MEMORY;
}

static tow_status make(const tow_view *dst, const tow_view *src, const tow_copy_options *options,
                       const tow__operation *operation, tow__request *request) {
    tow__problem *problem = &request->problem;
    TOW__TRY(tow__buffer_check_view(dst, "dst", TOW_WRITE, NULL));
    if (src)
        TOW__TRY(tow__buffer_check_view(src, "src", TOW_READ, NULL));
    uint64_t symbols[2][TOW_MAX_RANK];
    tow__operand to = {dst, 0, options->dst_index, symbols[0], options->dst_index_count};
    tow__operand from = {src, 0, options->src_index, symbols[1], options->src_index_count};
    TOW__TRY(check_operands(&to, &from, options, symbols, request));
    if (request->bytes == 0)
        return TOW_OK;
    const tow__flat_copy *flat = request->flat;
    lay_out(flat ? &flat->dst.operand : &to, flat ? &flat->src.operand : &from, &problem->transfer);
    bool in_place = src && is_in_place(dst, src, &problem->transfer.layout);
    if (in_place && !problem->transfer.converts) {
        request->bytes = 0;
        return TOW_OK;
    }
    problem->item_size = src ? 0 : dst->item_size;
    TOW__TRY(start(request, options, operation));
    TOW__TRY(add_ends(request, dst, src, options->flags));
    problem->overlaps &= !in_place;
    return add_inputs(request, &to, &from, options);
}

tow_status tow__request_make(const tow_view *dst, const tow_view *src, const tow_copy_options *options,
                             const tow__operation *operation, tow__request *out_request) {
    out_request->uses = out_request->few;
    out_request->flat = NULL;
    out_request->ends[TOW__DST] = dst;
    out_request->ends[TOW__SRC] = src;
    tow_status status = make(dst, src, options, operation, out_request);
    if (status != TOW_OK)
        tow__request_free(out_request);
    return status;
}

void tow__request_free(tow__request *request) {
    if (request->uses != request->few)
        tow__heap_free(request->uses);
    if (request->flat)
        tow__heap_free(request->flat);
}

tow_status tow__request_load_kernels(const tow__request *request) {
    const tow__problem *problem = &request->problem;
    if (!problem->transfer.converts)
        return TOW_OK;
    if (request->facts.worker.device)
        TOW__TRY(tow__device_load_conversions(request->facts.worker.device));
    for (int32_t i = 0; i < problem->array_count; i++)
        if (problem->arrays[i].site.device)
            TOW__TRY(tow__device_load_conversions(problem->arrays[i].site.device));
    return TOW_OK;
}

tow_runtime *tow__request_gpu_runtime(const tow__request *request) {
    const tow__problem *problem = &request->problem;
    for (int32_t i = TOW__DST; i <= TOW__SRC; i++)
        if (problem->arrays[i].site.device)
            return problem->arrays[i].site.runtime;
    if (problem->setting.stream.device && !problem->setting.stream.device->host_addressable)
        return problem->setting.stream.runtime;
    /* Indices are combined where they are, even if both ends are the host's. */
    for (int32_t i = FIRST_INDEX_ARRAY; i < problem->array_count; i++)
        if (problem->arrays[i].site.device)
            return problem->arrays[i].site.runtime;
    return NULL;
}
