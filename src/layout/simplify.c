#include "layout/simplify.h"

#include "base/error.h"

#include <inttypes.h>

/* Adds an axis in its place by destination stride, turned so that this stride is positive. */
static inline void insert_axis(tow__layout *layout, tow__axis axis) {
    if (axis.extent == 1)
        return;
    if (axis.dst_stride < 0) {
        layout->dst += (uint64_t)axis.dst_stride * (uint64_t)(axis.extent - 1);
        layout->src += (uint64_t)axis.src_stride * (uint64_t)(axis.extent - 1);
        /* Unsigned, since the strides of a view that turns out to be empty are unchecked. */
        axis.dst_stride = (int64_t)-(uint64_t)axis.dst_stride;
        axis.src_stride = (int64_t)-(uint64_t)axis.src_stride;
    }
    int at = layout->rank++;
    for (; at > 0 && layout->axes[at - 1].dst_stride > axis.dst_stride; at--)
        layout->axes[at] = layout->axes[at - 1];
    layout->axes[at] = axis;
}

static inline bool continues(const tow__axis *inner, const tow__axis *outer) {
    return (uint64_t)inner->dst_stride * (uint64_t)inner->extent == (uint64_t)outer->dst_stride &&
           (uint64_t)inner->src_stride * (uint64_t)inner->extent == (uint64_t)outer->src_stride;
}

static inline bool merge_axes(tow__layout *layout) {
    int rank = 0;
    for (int i = 0; i < layout->rank; i++) {
        tow__axis axis = layout->axes[i];
        if (rank == 0 && axis.dst_stride == layout->run && axis.src_stride == layout->run)
            layout->run *= axis.extent;
        else if (rank > 0 && continues(&layout->axes[rank - 1], &axis))
            layout->axes[rank - 1].extent *= axis.extent;
        else
            layout->axes[rank++] = axis;
    }
    layout->rank = rank;
    return true;
}

static bool make_empty(tow__layout *layout) {
    layout->rank = 0;
    layout->run = 0;
    return false;
}

bool tow__layout_simplify(tow__layout *layout) {
    int rank = layout->rank;
    layout->rank = 0;
    for (int i = 0; i < rank; i++) {
        if (layout->axes[i].extent == 0)
            return make_empty(layout);
        insert_axis(layout, layout->axes[i]);
    }
    return layout->run == 0 ? make_empty(layout) : merge_axes(layout);
}

/* With a null `src` every source stride is zero. The axes in the mask `skipped` are left out. */
static inline bool from_views(tow__layout *layout, const tow_view *dst, uint64_t dst_base,
                              const tow_view *src, uint64_t src_base, uint32_t skipped) {
    layout->dst = dst_base + (uint64_t)dst->offset;
    layout->src = src_base + (src ? (uint64_t)src->offset : 0);
    layout->run = dst->item_size;
    layout->rank = 0;
    for (int axis = dst->rank - 1; axis >= 0; axis--) {
        if (skipped >> axis & 1)
            continue;
        if (dst->shape[axis] == 0)
            return make_empty(layout);
        insert_axis(layout, (tow__axis){dst->shape[axis], dst->strides[axis], src ? src->strides[axis] : 0});
    }
    return merge_axes(layout);
}

bool tow__layout_from_views(tow__layout *out_layout, const tow_view *dst, uint64_t dst_base,
                            const tow_view *src, uint64_t src_base) {
    return from_views(out_layout, dst, dst_base, src, src_base, 0);
}

bool tow__layout_from_fill(tow__layout *out_layout, const tow_view *dst, uint64_t dst_base, uint64_t item) {
    return from_views(out_layout, dst, dst_base, NULL, item, 0);
}

int64_t tow__layout_bytes(const tow__layout *layout) {
    int64_t bytes = layout->run;
    for (int i = 0; i < layout->rank; i++)
        bytes *= layout->axes[i].extent;
    return bytes;
}

/* ---- Indices ---- */

static int32_t axis_of(const tow__operand *side, uint32_t index) {
    int32_t axis = side->index[index].axis;
    return axis < 0 ? axis + side->view->rank : axis;
}

/* Which of the side's indices is on `axis`, or -1. */
static int find_index(const tow__operand *side, int axis) {
    for (uint32_t i = 0; i < side->index_count; i++)
        if (axis_of(side, i) == axis)
            return (int)i;
    return -1;
}

static int64_t indexed_extent(const tow__operand *side, int axis) {
    int index = find_index(side, axis);
    return index < 0 ? side->view->shape[axis] : side->index[index].positions->shape[0];
}

tow_status tow__operand_check_indices(const tow__operand *side, const char *name) {
    if (side->index_count > 0 && !side->index) {
        return tow__fail(TOW_ERROR_ARGUMENT, "%s_index is null, but %s_index_count is %u", name, name,
                         side->index_count);
    }
    for (uint32_t i = 0; i < side->index_count; i++) {
        const tow_view *positions = side->index[i].positions;
        int32_t axis = axis_of(side, i);
        if (axis < 0 || axis >= side->view->rank) {
            return tow__fail(TOW_ERROR_ARGUMENT, "%s_index[%u] is on axis %d, but %s has rank %d", name, i,
                             side->index[i].axis, name, side->view->rank);
        }
        if (find_index(side, axis) != (int)i) {
            return tow__fail(TOW_ERROR_ARGUMENT, "%s_index[%d] and %s_index[%u] are both on axis %d", name,
                             find_index(side, axis), name, i, axis);
        }
        if (!positions)
            return tow__fail(TOW_ERROR_ARGUMENT, "%s_index[%u].positions is null", name, i);
        if (positions->item_size != 4 && positions->item_size != 8) {
            return tow__fail(TOW_ERROR_ARGUMENT,
                             "%s_index[%u].positions has item size %" PRId64
                             ", but must be int32 or int64 (4 or 8)",
                             name, i, positions->item_size);
        }
    }
    return TOW_OK;
}

static tow_status check_source(const tow__operand *dst, const tow__operand *src) {
    if (dst->view->item_size != src->view->item_size && !(dst->view->type && src->view->type)) {
        return tow__fail(TOW_ERROR_ARGUMENT, "the item size is %" PRId64 " in dst but %" PRId64 " in src",
                         dst->view->item_size, src->view->item_size);
    }
    if (dst->view->rank != src->view->rank) {
        return tow__fail(TOW_ERROR_ARGUMENT, "the rank is %d in dst but %d in src", dst->view->rank,
                         src->view->rank);
    }
    tow_status status = tow__operand_check_indices(src, "src");
    for (int axis = 0; status == TOW_OK && axis < dst->view->rank; axis++) {
        if (indexed_extent(dst, axis) != indexed_extent(src, axis)) {
            return tow__fail(TOW_ERROR_ARGUMENT, "axis %d has extent %" PRId64 " in %s but %" PRId64 " in %s",
                             axis, indexed_extent(dst, axis), find_index(dst, axis) < 0 ? "dst" : "dst_index",
                             indexed_extent(src, axis), find_index(src, axis) < 0 ? "src" : "src_index");
        }
    }
    return status;
}

tow_status tow__operands_check(const tow__operand *dst, const tow__operand *src, int64_t *out_bytes) {
    tow_status status = tow__operand_check_indices(dst, "dst");
    if (status == TOW_OK && src)
        status = check_source(dst, src);
    if (status != TOW_OK)
        return status;
    int64_t bytes = dst->view->item_size;
    bool overflows = false;
    bool empty = false;
    for (int axis = 0; axis < dst->view->rank; axis++) {
        int64_t extent = indexed_extent(dst, axis);
        overflows |= __builtin_mul_overflow(bytes, extent, &bytes);
        empty |= extent == 0;
    }
    if (overflows && !empty)
        return tow__fail(TOW_ERROR_ARGUMENT, "the number of bytes that dst_index picks overflows 64 bits");
    if (out_bytes)
        *out_bytes = bytes;
    return TOW_OK;
}

static tow__lookup make_lookup(const tow__operand *side, int axis, int64_t extent) {
    int index = side->view ? find_index(side, axis) : -1;
    if (index < 0)
        return (tow__lookup){.limit = extent, .item_size = 8, .axis = axis};
    const tow_view *positions = side->index[index].positions;
    return (tow__lookup){
        .address = side->index_bases[index] + (uint64_t)positions->offset,
        .stride = extent > 1 ? positions->strides[0] : positions->item_size,
        .limit = side->view->shape[axis],
        .item_size = (int32_t)positions->item_size,
        .axis = axis,
    };
}

int64_t tow__operand_extent(const tow__operand *side, int axis) {
    return indexed_extent(side, axis);
}

uint32_t tow__indexed_axes_from_operands(tow__indexed_layout *out_layout, const tow__operand *dst,
                                         const tow__operand *src) {
    uint32_t indexed = 0;
    out_layout->count = 0;
    for (int axis = dst->view->rank - 1; axis >= 0; axis--) {
        int64_t extent = indexed_extent(dst, axis);
        if (find_index(dst, axis) < 0 && (!src->view || find_index(src, axis) < 0))
            continue;
        indexed |= UINT32_C(1) << axis;
        tow__indexed_axis *entry = &out_layout->axes[out_layout->count++];
        entry->dst = make_lookup(dst, axis, extent);
        entry->src = make_lookup(src, axis, extent);
        /* The stride of an axis with one position is arbitrary, and would spoil judgements of alignment. */
        entry->axis = (tow__axis){extent, entry->dst.limit > 1 ? dst->view->strides[axis] : 0,
                                  src->view && entry->src.limit > 1 ? src->view->strides[axis] : 0};
    }
    return indexed;
}

bool tow__indexed_layout_from_operands(tow__indexed_layout *out_layout, const tow__operand *dst,
                                       const tow__operand *src) {
    uint32_t indexed = tow__indexed_axes_from_operands(out_layout, dst, src);
    for (int i = 0; i < out_layout->count; i++)
        if (out_layout->axes[i].axis.extent == 0)
            return make_empty(&out_layout->inner);
    return from_views(&out_layout->inner, dst->view, dst->base, src->view, src->base, indexed);
}

int64_t tow__indexed_layout_bytes(const tow__indexed_layout *layout) {
    int64_t bytes = tow__layout_bytes(&layout->inner);
    for (int i = 0; i < layout->count; i++)
        bytes *= layout->axes[i].axis.extent;
    return bytes;
}
