#include "layout/flatten.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The shape of the copy, as one side gives it. */
typedef struct shape {
    const tow__operand *side;
    const char *name;
    int32_t rank;
    int64_t extents[TOW_MAX_RANK];
    int64_t strides[TOW_MAX_RANK]; /* in the view; 0 on the axes of an index */
    int32_t starts[TOW_MAX_RANK];  /* for each index, the first axis that it spans */
    uint32_t joined; /* a bit for each axis that one index spans together with the axis before it */
    bool has_items;  /* if the view has none, its strides are unchecked */
} shape;

/* The axes [begin, end) of the copy's shape. The group with no axis holds the indices of rank 0. */
typedef struct group {
    int32_t begin;
    int32_t end;
    int64_t count;
} group;

typedef struct flattening {
    tow__flat_copy *flat;
    const int64_t *skip_index;
    uint64_t next_result;
    uint64_t result_step;
} flattening;

static int32_t axis_of(const tow__operand *side, uint32_t index) {
    int32_t axis = side->index[index].axis;
    return axis < 0 ? axis + side->view->rank : axis;
}

static bool is_flat(const tow__operand *side, bool is_paired) {
    for (uint32_t i = 0; i < side->index_count; i++)
        if (side->index[i].positions->rank != 1)
            return false;
    return !is_paired || side->index_count <= 1;
}

bool tow__needs_flattening(const tow__operand *dst, const tow__operand *src, uint32_t flags) {
    return !is_flat(dst, flags & TOW_COPY_DST_PAIRED) || !is_flat(src, flags & TOW_COPY_SRC_PAIRED);
}

size_t tow__flat_copy_bytes(const tow__operand *dst, const tow__operand *src) {
    /* Each group with a combination has an index, and at most two combinations. */
    return sizeof(tow__flat_copy) +
           2 * ((size_t)dst->index_count + src->index_count) * sizeof(tow__combination);
}

/* ---- The shape ---- */

static tow_status add_axis(shape *all, int64_t extent, int64_t stride) {
    if (all->rank == TOW_MAX_RANK - 1)
        return tow__fail(TOW_ERROR_ARGUMENT, "with its indices, %s has more than %d axes", all->name,
                         TOW_MAX_RANK - 1);
    all->extents[all->rank] = extent;
    all->strides[all->rank++] = all->has_items && extent > 1 ? stride : 0;
    return TOW_OK;
}

/* Appends the axes that the indices [first, end) share. */
static tow_status add_indices(shape *all, uint32_t first, uint32_t end) {
    const tow_view *positions = all->side->index[first].positions;
    for (uint32_t i = first; i < end; i++) {
        const tow_view *other = all->side->index[i].positions;
        if (other->rank != positions->rank ||
            memcmp(other->shape, positions->shape, (size_t)other->rank * sizeof *other->shape) != 0)
            return tow__fail(TOW_ERROR_ARGUMENT,
                             "%s_index[0] and %s_index[%u] are paired, but their positions differ in shape",
                             all->name, all->name, i);
        all->starts[i] = all->rank;
    }
    for (int32_t axis = 0; axis < positions->rank; axis++) {
        all->joined |= (uint32_t)(axis > 0) << all->rank;
        TOW__TRY(add_axis(all, positions->shape[axis], 0));
    }
    return TOW_OK;
}

static tow_status find_shape(const tow__operand *side, const char *name, bool is_paired, shape *out_shape) {
    const tow_view *view = side->view;
    *out_shape = (shape){.side = side, .name = name, .has_items = true};
    uint32_t numbers[TOW_MAX_RANK];
    uint64_t indexed = 0;
    for (uint32_t i = 0; i < side->index_count; i++) {
        numbers[axis_of(side, i)] = i;
        indexed |= UINT64_C(1) << axis_of(side, i);
    }
    for (int32_t axis = 0; axis < view->rank; axis++)
        out_shape->has_items &= view->shape[axis] > 0;
    int32_t lowest = indexed ? __builtin_ctzll(indexed) : -1;
    bool are_neighbours = ((indexed + (indexed & -indexed)) & indexed) == 0;
    for (int32_t axis = 0; axis < view->rank; axis++) {
        if (is_paired && axis == (are_neighbours ? lowest : 0))
            TOW__TRY(add_indices(out_shape, 0, side->index_count));
        if (!(indexed >> axis & 1))
            TOW__TRY(add_axis(out_shape, view->shape[axis], view->strides[axis]));
        else if (!is_paired)
            TOW__TRY(add_indices(out_shape, numbers[axis], numbers[axis] + 1));
    }
    return TOW_OK;
}

static tow_status check_agreement(const shape *dst, const shape *src) {
    if (dst->rank != src->rank)
        return tow__fail(TOW_ERROR_ARGUMENT, "after indexing, the rank is %d in dst but %d in src", dst->rank,
                         src->rank);
    for (int32_t axis = 0; axis < dst->rank; axis++)
        if (dst->extents[axis] != src->extents[axis])
            return tow__fail(TOW_ERROR_ARGUMENT,
                             "after indexing, axis %d has extent %" PRId64 " in dst but %" PRId64 " in src",
                             axis, dst->extents[axis], src->extents[axis]);
    return TOW_OK;
}

static bool is_empty(const shape *all) {
    for (int32_t axis = 0; axis < all->rank; axis++)
        if (all->extents[axis] == 0)
            return true;
    return false;
}

/* ---- One group on one side ---- */

static bool continues(int64_t inner_stride, int64_t inner_extent, int64_t stride) {
    return (uint64_t)inner_stride * (uint64_t)inner_extent == (uint64_t)stride;
}

/* Whether one stride walks through the whole group as `strides` do. */
static bool merge(const shape *all, group axes, const int64_t *strides, int64_t *out_stride) {
    int64_t extent = 1;
    *out_stride = 0;
    for (int32_t axis = axes.end - 1; axis >= axes.begin; axis--) {
        if (extent == 1)
            *out_stride = strides[axis];
        else if (all->extents[axis] > 1 && !continues(*out_stride, extent, strides[axis]))
            return false;
        extent *= all->extents[axis];
    }
    return true;
}

/* The indices of a side that lie in one group, with their strides along each axis of the copy. */
typedef struct members {
    int32_t count;
    uint32_t numbers[TOW__COMBINE_TERMS];
    int64_t strides[TOW__COMBINE_TERMS][TOW_MAX_RANK];
} members;

static tow_status find_members(const shape *all, group axes, members *out_members) {
    out_members->count = 0;
    for (uint32_t i = 0; i < all->side->index_count; i++) {
        const tow_view *positions = all->side->index[i].positions;
        if (positions->rank == 0 ? axes.begin < axes.end
                                 : all->starts[i] < axes.begin || all->starts[i] >= axes.end)
            continue;
        if (out_members->count == TOW__COMBINE_TERMS)
            return tow__fail(TOW_ERROR_UNSUPPORTED, "more than %d indices of %s would be read together",
                             TOW__COMBINE_TERMS, all->name);
        int64_t *strides = memset(out_members->strides[out_members->count], 0, sizeof *out_members->strides);
        for (int32_t axis = 0; axis < positions->rank; axis++)
            strides[all->starts[i] + axis] = positions->shape[axis] > 1 ? positions->strides[axis] : 0;
        out_members->numbers[out_members->count++] = i;
    }
    return TOW_OK;
}

static int64_t indexed_stride(const shape *all, uint32_t index) {
    const tow_view *view = all->side->view;
    int32_t axis = axis_of(all->side, index);
    return all->has_items && view->shape[axis] > 1 ? view->strides[axis] : 0;
}

static void add_view_axis(tow__flat_side *side, int64_t extent, int64_t stride) {
    side->view.shape[side->view.rank] = extent;
    side->view.strides[side->view.rank++] = stride;
}

/* Gives the side's latest axis an index. */
static void add_index(tow__flat_side *side, int32_t given_axis, uint64_t address, int64_t item_size,
                      int64_t count, int64_t stride) {
    uint32_t i = side->operand.index_count++;
    side->positions[i] = (tow_view){.item_size = item_size, .rank = 1, .shape = {count}, .strides = {stride}};
    side->index[i] = (tow_index){side->view.rank - 1, &side->positions[i]};
    side->index_bases[i] = address;
    side->given_axes[side->view.rank - 1] = given_axis;
}

static uint64_t address_of(const tow__operand *side, uint32_t index) {
    return side->index_bases[index] + (uint64_t)side->index[index].positions->offset;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return llabs(a);
}

/* Widens the range of a combination's results by a coordinate below `extent`, times `factor`. */
static void widen(tow__combination *combination, int64_t extent, int64_t factor) {
    int64_t reach = (extent - 1) * factor;
    combination->start -= reach < 0 ? reach : 0;
    combination->limit += llabs(reach);
}

/* Lists the group's axes from the innermost, and merges neighbours where all strides allow it. */
static tow_status add_combination_axes(const shape *all, group axes, const members *found, int64_t unit,
                                       tow__combination *combination) {
    for (int32_t axis = axes.end - 1; axis >= axes.begin; axis--) {
        if (all->extents[axis] == 1)
            continue;
        int64_t step = all->strides[axis] / unit;
        widen(combination, all->extents[axis], step);
        int32_t last = combination->rank - 1;
        bool merges = last >= 0 && continues(combination->steps[last], combination->extents[last], step);
        for (int32_t t = 0; merges && t < found->count; t++)
            merges = continues(combination->terms[t].strides[last], combination->extents[last],
                               found->strides[t][axis]);
        if (merges) {
            combination->extents[last] *= all->extents[axis];
            continue;
        }
        if (combination->rank == TOW__COMBINE_AXES)
            return tow__fail(
                TOW_ERROR_UNSUPPORTED,
                "the indices span more than %d axes of %s that cannot be merged; make the arrays dense",
                TOW__COMBINE_AXES, all->name);
        for (int32_t t = 0; t < found->count; t++)
            combination->terms[t].strides[combination->rank] = found->strides[t][axis];
        combination->steps[combination->rank] = step;
        combination->extents[combination->rank++] = all->extents[axis];
    }
    if (combination->rank == 0)
        combination->extents[combination->rank++] = 1;
    return TOW_OK;
}

static tow_status add_combination(flattening *work, const shape *all, group axes, const members *found,
                                  tow__flat_side *side) {
    int64_t unit = 0;
    for (int32_t axis = axes.begin; axis < axes.end; axis++)
        unit = common_divisor(unit, all->strides[axis]);
    for (int32_t t = 0; t < found->count; t++)
        unit = common_divisor(unit, indexed_stride(all, found->numbers[t]));
    unit = unit > 0 ? unit : 1;

    tow__combination *combination = &work->flat->combinations[work->flat->combination_count++];
    *combination = (tow__combination){.count = axes.count,
                                      .limit = 1,
                                      .skip = work->skip_index ? *work->skip_index : -1,
                                      .in_dst = side == &work->flat->dst,
                                      .term_count = found->count};
    for (int32_t t = 0; t < found->count; t++) {
        uint32_t i = found->numbers[t];
        tow__term *term = &combination->terms[t];
        int32_t axis = axis_of(all->side, i);
        term->lookup = (tow__lookup){.address = address_of(all->side, i),
                                     .limit = all->side->view->shape[axis],
                                     .item_size = (int32_t)all->side->index[i].positions->item_size,
                                     .axis = axis,
                                     .skip = combination->skip,
                                     .skips = work->skip_index != NULL};
        term->weight = indexed_stride(all, i) / unit;
        widen(combination, term->lookup.limit, term->weight);
    }
    TOW__TRY(add_combination_axes(all, axes, found, unit, combination));
    side->view.offset -= combination->start * unit;
    add_view_axis(side, combination->limit, unit);
    add_index(side, found->count > 0 ? combination->terms[0].lookup.axis : 0, work->next_result,
              sizeof(int64_t), axes.count, sizeof(int64_t));
    work->next_result += work->result_step;
    return TOW_OK;
}

static tow_status add_group(flattening *work, const shape *all, group axes, tow__flat_side *side) {
    members found;
    int64_t stride, index_stride;
    TOW__TRY(find_members(all, axes, &found));
    bool is_one_axis = merge(all, axes, all->strides, &stride);
    if (is_one_axis && found.count == 0) {
        add_view_axis(side, axes.count, stride);
        return TOW_OK;
    }
    if (!is_one_axis || stride != 0 || found.count != 1 || !merge(all, axes, found.strides[0], &index_stride))
        return add_combination(work, all, axes, &found, side);
    const tow__operand *given = all->side;
    uint32_t i = found.numbers[0];
    add_view_axis(side, given->view->shape[axis_of(given, i)], indexed_stride(all, i));
    add_index(side, axis_of(given, i), address_of(given, i), given->index[i].positions->item_size, axes.count,
              index_stride);
    return TOW_OK;
}

/* ---- Coefficients ---- */

static tow_status broadcast(const tow_view *values, const char *name, const shape *all,
                            int64_t *out_strides) {
    int32_t added = all->rank - values->rank;
    if (added < 0)
        return tow__fail(TOW_ERROR_ARGUMENT,
                         "%s has rank %d, so it does not broadcast to the copy, which has rank %d", name,
                         values->rank, all->rank);
    for (int32_t axis = 0; axis < all->rank; axis++) {
        int64_t extent = axis < added ? 1 : values->shape[axis - added];
        if (extent != 1 && extent != all->extents[axis])
            return tow__fail(
                TOW_ERROR_ARGUMENT,
                "%s has extent %" PRId64
                " on its axis %d, so it does not broadcast to axis %d of the copy, of extent %" PRId64,
                name, extent, axis - added, axis, all->extents[axis]);
        out_strides[axis] = extent > 1 ? values->strides[axis - added] : 0;
    }
    return TOW_OK;
}

/* Points `*coefficient` to one that has an axis for each group. */
static tow_status regroup(tow__flat_copy *flat, const shape *all, const group *groups, int32_t count,
                          const tow_coefficient **coefficient) {
    bool is_bias = coefficient == &flat->options.bias;
    const char *name = is_bias ? "bias" : "scale";
    if (!*coefficient || !(*coefficient)->values)
        return TOW_OK;
    int64_t strides[TOW_MAX_RANK];
    tow_view *values = &flat->coefficient_views[is_bias];
    *values = *(*coefficient)->values;
    TOW__TRY(broadcast(values, name, all, strides));
    values->rank = count;
    for (int32_t i = 0; i < count; i++) {
        values->shape[i] = groups[i].count;
        if (!merge(all, groups[i], strides, &values->strides[i]))
            return tow__fail(
                TOW_ERROR_ARGUMENT,
                "%s varies along the axes %d to %d, which an index spans, so it must be dense in all of them",
                name, groups[i].begin, groups[i].end - 1);
    }
    flat->coefficients[is_bias] = (tow_coefficient){.values = values};
    *coefficient = &flat->coefficients[is_bias];
    return TOW_OK;
}

/* ---- The whole ---- */

static tow_status find_groups(const shape *all, uint32_t joined, group *out_groups, int32_t *out_count) {
    int32_t count = 0;
    out_groups[count++] = (group){0, 0, 1};
    for (int32_t axis = 0; axis < all->rank; axis++) {
        if (!(joined >> axis & 1))
            out_groups[count++] = (group){axis, axis, 1};
        group *last = &out_groups[count - 1];
        last->end++;
        if (__builtin_mul_overflow(last->count, all->extents[axis], &last->count) ||
            last->count > INT64_MAX / 8)
            return tow__fail(TOW_ERROR_ARGUMENT,
                             "the number of positions that the indices pick overflows 60 bits");
    }
    *out_count = count;
    return TOW_OK;
}

static void start_side(const tow__operand *given, tow__flat_side *side) {
    side->operand =
        (tow__operand){given->view ? &side->view : NULL, given->base, side->index, side->index_bases, 0};
    if (given->view)
        side->view = *given->view;
    side->view.rank = 0;
}

tow_status tow__flatten(const tow__operand *dst, const tow__operand *src, const tow_copy_options *options,
                        uint64_t first_result, uint64_t result_step, tow__flat_copy *out_flat) {
    shape to, from = {0};
    TOW__TRY(find_shape(dst, "dst", options->flags & TOW_COPY_DST_PAIRED, &to));
    if (src->view) {
        TOW__TRY(find_shape(src, "src", options->flags & TOW_COPY_SRC_PAIRED, &from));
        TOW__TRY(check_agreement(&to, &from));
    }
    start_side(dst, &out_flat->dst);
    start_side(src, &out_flat->src);
    out_flat->options = *options;
    out_flat->combination_count = 0;
    group groups[TOW_MAX_RANK] = {{0}};
    int32_t count = 1;
    if (is_empty(&to)) {
        add_view_axis(&out_flat->dst, 0, 0);
        add_view_axis(&out_flat->src, 0, 0);
    } else {
        flattening work = {out_flat, options->skip_index, first_result, result_step};
        TOW__TRY(find_groups(&to, to.joined | from.joined, groups, &count));
        for (int32_t i = 0; i < count; i++) {
            TOW__TRY(add_group(&work, &to, groups[i], &out_flat->dst));
            if (src->view)
                TOW__TRY(add_group(&work, &from, groups[i], &out_flat->src));
        }
    }
    TOW__TRY(regroup(out_flat, &to, groups, count, &out_flat->options.scale));
    return regroup(out_flat, &to, groups, count, &out_flat->options.bias);
}
