/* Facts about views. */
#include "operand.h"

#include <stddef.h>
#include <string.h>

int64_t tpy_view_items(const tow_view *view) {
    uint64_t items = 1; /* may wrap around on the way to an extent of 0 */
    for (int32_t axis = 0; axis < view->rank; axis++)
        items *= (uint64_t)view->shape[axis];
    return (int64_t)items;
}

bool tpy_view_span(const tow_view *view, int64_t *out_lowest, int64_t *out_end) {
    int64_t lowest = 0, end = view->item_size, bytes = view->item_size, distance;
    bool overflow = false, empty = false;
    for (int32_t axis = 0; axis < view->rank; axis++) {
        empty |= view->shape[axis] == 0;
        overflow |= __builtin_mul_overflow(bytes, view->shape[axis], &bytes);
        overflow |= __builtin_mul_overflow(view->strides[axis], view->shape[axis] - 1, &distance);
        int64_t *edge = distance < 0 ? &lowest : &end;
        overflow |= __builtin_add_overflow(*edge, distance, edge);
    }
    *out_lowest = empty ? 0 : lowest;
    *out_end = empty ? 0 : end;
    return empty || !(overflow || __builtin_sub_overflow(end, lowest, &distance));
}

bool tpy_view_is_dense(const tow_view *view, char order) {
    if (tpy_view_items(view) == 0)
        return true;
    int64_t expected = view->item_size;
    for (int32_t i = 0; i < view->rank; i++) {
        int32_t axis = order == 'F' ? i : view->rank - 1 - i;
        if (view->shape[axis] > 1 && view->strides[axis] != expected)
            return false;
        expected *= view->shape[axis];
    }
    return true;
}

void tpy_view_assign(tow_view *to, const tow_view *from) {
    memcpy(to, from, offsetof(tow_view, shape));
    for (int32_t axis = 0; axis < from->rank; axis++) {
        to->shape[axis] = from->shape[axis];
        to->strides[axis] = from->strides[axis];
    }
}
