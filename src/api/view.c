/* The helpers that make and change views. A view is checked against its buffer only when it is used. */
#include "layout/view.h"

#include "base/error.h"
#include "memory/buffer.h"

#include <inttypes.h>
#include <string.h>

static tow_status check_shape(int32_t rank, const int64_t *shape) {
    if (rank < 0 || rank > TOW_MAX_RANK)
        return tow__fail(TOW_ERROR_ARGUMENT, "rank is %d, but a rank is 0 to %d", rank, TOW_MAX_RANK);
    if (rank > 0 && !shape)
        return tow__fail(TOW_ERROR_ARGUMENT, "shape is null, but rank is %d", rank);
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0)
            return tow__fail(TOW_ERROR_ARGUMENT, "shape has the negative extent %" PRId64 " on axis %d",
                             shape[axis], axis);
    }
    return TOW_OK;
}

/* Checks the view too, and turns a negative axis into its number. */
static tow_status find_axis(const tow_view *view, int32_t *axis) {
    TOW__TRY(tow__view_check_form(view, "view"));
    if (*axis < -view->rank || *axis >= view->rank)
        return tow__fail(TOW_ERROR_ARGUMENT, "there is no axis %d in a view of rank %d", *axis, view->rank);
    *axis += *axis < 0 ? view->rank : 0;
    return TOW_OK;
}

static tow_status advance(tow_view *view, int32_t axis, int64_t position) {
    int64_t offset;
    if (__builtin_mul_overflow(position, view->strides[axis], &offset) ||
        __builtin_add_overflow(offset, view->offset, &offset))
        return tow__fail(TOW_ERROR_ARGUMENT,
                         "the offset overflows 64 bits at position %" PRId64
                         " of axis %d, which has stride %" PRId64,
                         position, axis, view->strides[axis]);
    view->offset = offset;
    return TOW_OK;
}

static tow_status make_dense(tow_view *out_view, tow_buffer *buffer, int64_t item_size, int32_t rank,
                             const int64_t *shape) {
    if (!out_view || !buffer)
        return tow__fail(TOW_ERROR_ARGUMENT, "%s is null", out_view ? "buffer" : "out_view");
    if (item_size < 1)
        return tow__fail(TOW_ERROR_ARGUMENT, "item_size is %" PRId64 ", but it must be 1 or more", item_size);
    TOW__TRY(check_shape(rank, shape));
    tow_view view = {.buffer = buffer, .item_size = item_size, .rank = rank};
    int64_t stride = item_size;
    for (int axis = rank - 1; axis >= 0; axis--) {
        view.shape[axis] = shape[axis];
        view.strides[axis] = stride;
        if (shape[axis] > 0 && __builtin_mul_overflow(stride, shape[axis], &stride))
            return tow__fail(TOW_ERROR_ARGUMENT,
                             "the size overflows 64 bits at axis %d, with extent %" PRId64, axis,
                             shape[axis]);
    }
    *out_view = view;
    return TOW_OK;
}

static int64_t clamp_bound(int64_t bound, int64_t extent, int64_t least, int64_t most) {
    bound += bound < 0 ? extent : 0;
    if (bound < least)
        return least;
    return bound > most ? most : bound;
}

static tow_status slice(tow_view *view, int32_t axis, int64_t start, int64_t stop, int64_t step) {
    TOW__TRY(find_axis(view, &axis));
    if (step == 0)
        return tow__fail(TOW_ERROR_ARGUMENT, "step is 0 on axis %d; to repeat items, use tow_view_broadcast",
                         axis);
    int64_t extent = view->shape[axis];
    int64_t least = step > 0 ? 0 : -1;
    int64_t most = extent + least;
    int64_t first = step > 0 ? least : most;
    int64_t end = step > 0 ? most : least;
    if (start != TOW_SLICE_OPEN)
        first = clamp_bound(start, extent, least, most);
    if (stop != TOW_SLICE_OPEN)
        end = clamp_bound(stop, extent, least, most);
    if (step > 0 ? end <= first : end >= first) {
        view->shape[axis] = 0;
        return TOW_OK;
    }
    int64_t count = (end - first + (step > 0 ? -1 : 1)) / step + 1;
    int64_t stride;
    if (__builtin_mul_overflow(view->strides[axis], step, &stride)) {
        if (count > 1)
            return tow__fail(TOW_ERROR_ARGUMENT,
                             "step %" PRId64 " times the stride %" PRId64 " of axis %d overflows 64 bits",
                             step, view->strides[axis], axis);
        stride = view->strides[axis];
    }
    TOW__TRY(advance(view, axis, first));
    view->shape[axis] = count;
    view->strides[axis] = stride;
    return TOW_OK;
}

static tow_status select_position(tow_view *view, int32_t axis, int64_t position) {
    TOW__TRY(find_axis(view, &axis));
    int64_t extent = view->shape[axis];
    if (position < -extent || position >= extent)
        return tow__fail(TOW_ERROR_INDEX,
                         "position %" PRId64 " is out of range for axis %d, which has extent %" PRId64,
                         position, axis, extent);
    TOW__TRY(advance(view, axis, position < 0 ? position + extent : position));
    view->rank--;
    for (; axis < view->rank; axis++) {
        view->shape[axis] = view->shape[axis + 1];
        view->strides[axis] = view->strides[axis + 1];
    }
    return TOW_OK;
}

static void set_axes(tow_view *view, int32_t rank, const int64_t *shape, const int64_t *strides) {
    view->rank = rank;
    if (rank == 0)
        return;
    memmove(view->shape, shape, (size_t)rank * sizeof *shape);
    memcpy(view->strides, strides, (size_t)rank * sizeof *strides);
}

static tow_status permute(tow_view *view, const int32_t *axes) {
    TOW__TRY(tow__view_check_form(view, "view"));
    if (view->rank > 0 && !axes)
        return tow__fail(TOW_ERROR_ARGUMENT, "axes is null, but the view has rank %d", view->rank);
    int64_t shape[TOW_MAX_RANK];
    int64_t strides[TOW_MAX_RANK];
    bool taken[TOW_MAX_RANK] = {false};
    for (int i = 0; i < view->rank; i++) {
        int32_t axis = axes[i];
        TOW__TRY(find_axis(view, &axis));
        if (taken[axis])
            return tow__fail(TOW_ERROR_ARGUMENT, "axes[%d] names axis %d a second time", i, axis);
        taken[axis] = true;
        shape[i] = view->shape[axis];
        strides[i] = view->strides[axis];
    }
    set_axes(view, view->rank, shape, strides);
    return TOW_OK;
}

static tow_status broadcast(tow_view *view, int32_t rank, const int64_t *shape) {
    TOW__TRY(tow__view_check_form(view, "view"));
    TOW__TRY(check_shape(rank, shape));
    if (rank < view->rank)
        return tow__fail(TOW_ERROR_ARGUMENT, "a view of rank %d cannot be broadcast to the lower rank %d",
                         view->rank, rank);
    int64_t strides[TOW_MAX_RANK] = {0};
    int added = rank - view->rank;
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->shape[axis] == shape[added + axis])
            strides[added + axis] = view->strides[axis];
        else if (view->shape[axis] != 1)
            return tow__fail(TOW_ERROR_ARGUMENT,
                             "axis %d has extent %" PRId64 " and cannot be broadcast to %" PRId64
                             "; only an extent of 1 can",
                             axis, view->shape[axis], shape[added + axis]);
    }
    set_axes(view, rank, shape, strides);
    return TOW_OK;
}

tow_status tow_view_dense(tow_view *out_view, tow_buffer *buffer, int64_t item_size, int32_t rank,
                          const int64_t *shape) {
    return tow__api_return(__func__, make_dense(out_view, buffer, item_size, rank, shape));
}

tow_status tow_view_slice(tow_view *view, int32_t axis, int64_t start, int64_t stop, int64_t step) {
    return tow__api_return(__func__, slice(view, axis, start, stop, step));
}

tow_status tow_view_select(tow_view *view, int32_t axis, int64_t position) {
    return tow__api_return(__func__, select_position(view, axis, position));
}

tow_status tow_view_permute(tow_view *view, const int32_t *axes) {
    return tow__api_return(__func__, permute(view, axes));
}

tow_status tow_view_broadcast(tow_view *view, int32_t rank, const int64_t *shape) {
    return tow__api_return(__func__, broadcast(view, rank, shape));
}

void *tow_view_address(const tow_view *view) {
    if (!view || !view->buffer || view->buffer->file)
        return NULL;
    return (void *)((uintptr_t)view->buffer->address + (uintptr_t)view->offset);
}
