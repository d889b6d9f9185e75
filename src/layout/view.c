#include "layout/view.h"

#include "base/error.h"
#include "layout/type.h"

#include <inttypes.h>

static tow_status check_type(const tow_view *view, const char *name) {
    if (view->unused != 0) {
        return tow__fail(TOW_ERROR_ARGUMENT, "%s has reserved[2] = %u, but that word must be zero", name,
                         view->unused);
    }
    if (view->type >= TOW__TYPE_COUNT)
        return tow__fail(TOW_ERROR_ARGUMENT, "%s has type %u, which is no TOW_TYPE_*", name, view->type);
    if (view->byte_order > TOW_BIG_ENDIAN) {
        return tow__fail(TOW_ERROR_ARGUMENT,
                         "%s has byte order %u, which is neither TOW_LITTLE_ENDIAN nor TOW_BIG_ENDIAN", name,
                         view->byte_order);
    }
    if (view->type == TOW_TYPE_BYTES && view->byte_order != TOW_LITTLE_ENDIAN)
        return tow__fail(TOW_ERROR_ARGUMENT, "%s has a byte order but no type", name);
    if (view->type != TOW_TYPE_BYTES && view->item_size != tow__type_size(view->type)) {
        return tow__fail(TOW_ERROR_ARGUMENT, "%s has item size %" PRId64 ", but its type, %s, has size %d",
                         name, view->item_size, tow__type_name(view->type), tow__type_size(view->type));
    }
    return TOW_OK;
}

tow_status tow__view_check_form(const tow_view *view, const char *name) {
    if (!view)
        return tow__fail(TOW_ERROR_ARGUMENT, "%s is null", name);
    if (view->rank < 0 || view->rank > TOW_MAX_RANK) {
        return tow__fail(TOW_ERROR_ARGUMENT, "%s has rank %d, but a rank is 0 to %d", name, view->rank,
                         TOW_MAX_RANK);
    }
    if (view->type | view->byte_order | view->unused)
        TOW__TRY(check_type(view, name));
    if (view->item_size < 1) {
        return tow__fail(TOW_ERROR_ARGUMENT, "%s has item size %" PRId64 ", but it must be 1 or more", name,
                         view->item_size);
    }
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->shape[axis] < 0) {
            return tow__fail(TOW_ERROR_ARGUMENT, "%s has the negative extent %" PRId64 " on axis %d", name,
                             view->shape[axis], axis);
        }
    }
    return TOW_OK;
}

static bool is_empty(const tow_view *view) {
    for (int axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] == 0)
            return true;
    return false;
}

static tow_status measure(const tow_view *view, const char *name, tow__span *span) {
    span->begin = view->offset;
    span->bytes = view->item_size;
    if (__builtin_add_overflow(view->offset, view->item_size, &span->end)) {
        return tow__fail(TOW_ERROR_ARGUMENT,
                         "%s overflows 64 bits: offset %" PRId64 " and item size %" PRId64, name,
                         view->offset, view->item_size);
    }
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t *edge = view->strides[axis] < 0 ? &span->begin : &span->end;
        int64_t reach;
        if (__builtin_mul_overflow(span->bytes, view->shape[axis], &span->bytes) ||
            __builtin_mul_overflow(view->strides[axis], view->shape[axis] - 1, &reach) ||
            __builtin_add_overflow(*edge, reach, edge)) {
            return tow__fail(TOW_ERROR_ARGUMENT,
                             "%s overflows 64 bits at axis %d, with extent %" PRId64 " and stride %" PRId64,
                             name, axis, view->shape[axis], view->strides[axis]);
        }
    }
    return TOW_OK;
}

tow_status tow__view_check(const tow_view *view, const char *name, uint64_t buffer_bytes,
                           tow__span *out_span) {
    tow__span span = {0};
    tow_status status = tow__view_check_form(view, name);
    if (status == TOW_OK && !is_empty(view))
        status = measure(view, name, &span);
    if (status != TOW_OK)
        return status;
    if (span.begin < 0 || (uint64_t)span.end > buffer_bytes) {
        return tow__fail(TOW_ERROR_ARGUMENT,
                         "%s lies outside its buffer: it spans bytes %" PRId64 " to %" PRId64
                         ", but the buffer has %" PRIu64,
                         name, span.begin, span.end, buffer_bytes);
    }
    if (out_span)
        *out_span = span;
    return TOW_OK;
}

/* Returns the first axis, by rising stride, that does not step over all that lies within it; or -1. */
static int find_crowded_axis(const tow_view *view, int64_t *out_inner_bytes) {
    int order[TOW_MAX_RANK];
    int64_t steps[TOW_MAX_RANK];
    int count = 0;
    if (is_empty(view))
        return -1;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        if (view->shape[axis] == 1)
            continue;
        int64_t step = view->strides[axis] < 0 ? -view->strides[axis] : view->strides[axis];
        int at = count++;
        for (; at > 0 && steps[at - 1] > step; at--) {
            steps[at] = steps[at - 1];
            order[at] = order[at - 1];
        }
        steps[at] = step;
        order[at] = axis;
    }
    int64_t inner_bytes = view->item_size;
    for (int i = 0; i < count; i++) {
        if (steps[i] < inner_bytes) {
            *out_inner_bytes = inner_bytes;
            return order[i];
        }
        inner_bytes += steps[i] * (view->shape[order[i]] - 1);
    }
    return -1;
}

tow_status tow__view_check_distinct(const tow_view *view, const char *name) {
    int64_t inner_bytes;
    int axis = find_crowded_axis(view, &inner_bytes);
    if (axis < 0)
        return TOW_OK;
    return tow__fail(TOW_ERROR_ARGUMENT,
                     "%s may overlap itself: axis %d has stride %" PRId64
                     ", but each of its positions spans %" PRId64 " bytes",
                     name, axis, view->strides[axis], inner_bytes);
}
