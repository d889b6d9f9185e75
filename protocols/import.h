/* Reads another library's array as a view and the bytes that it spans. The library and the Python package
 * both import through these functions. Each returns false, with a message that calls the array `name`, if it
 * is malformed. */
#ifndef TOW_PROTOCOLS_IMPORT_H
#define TOW_PROTOCOLS_IMPORT_H

#include "protocols/dlpack.h"

#include <stdarg.h>
#include <stdio.h>

typedef struct tow__import {
    void *address; /* of the lowest byte, which the view's offset counts from; null if there are no items */
    uint64_t bytes;
    char message[TOW_TEXT_BYTES];
} tow__import;

__attribute__((format(printf, 2, 3))) static inline bool tow__import_fail(tow__import *found,
                                                                          const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(found->message, sizeof found->message, format, arguments);
    va_end(arguments);
    return false;
}

/* Completes a view whose item size, rank and shape are set. `strides` count units of `unit` bytes, and are
 * null for a dense array. */
static inline bool tow__import_strided(tow_view *view, const char *name, uintptr_t first_item,
                                       const int64_t *strides, int64_t unit, tow__import *found) {
    int64_t dense = view->item_size, lowest = 0, end = view->item_size, bytes = 0;
    bool overflow = false, empty = false;
    for (int32_t axis = view->rank - 1; axis >= 0; axis--) {
        int64_t extent = view->shape[axis], distance;
        if (extent < 0)
            return tow__import_fail(found, "%s has the negative extent %lld on axis %d", name,
                                    (long long)extent, axis);
        view->strides[axis] = dense;
        /* Producers put anything in the stride of an axis of one item. */
        if (strides && extent > 1)
            overflow |= !tow__dlpack_stride_bytes(strides[axis], unit, &view->strides[axis]);
        overflow |= __builtin_mul_overflow(dense, extent, &dense);
        overflow |= __builtin_mul_overflow(view->strides[axis], extent - 1, &distance);
        int64_t *edge = distance < 0 ? &lowest : &end;
        overflow |= __builtin_add_overflow(*edge, distance, edge);
        empty |= extent == 0;
    }
    if (!empty && (overflow || __builtin_sub_overflow(end, lowest, &bytes)))
        return tow__import_fail(
            found, "the shape and strides of %s overflow 64 bits, and leave the address space", name);
    view->offset = empty ? 0 : -lowest;
    if (!empty && first_item == 0)
        return tow__import_fail(found, "%s has items, but no memory: its data is null", name);
    if (first_item < (uintptr_t)view->offset)
        return tow__import_fail(found, "the shape and strides of %s leave the address space", name);
    found->address = empty ? NULL : (void *)(first_item - (uintptr_t)view->offset);
    found->bytes = (uint64_t)bytes;
    return true;
}

/* Sets all of a view but its buffer and type. The tensor's items are whole bytes. */
static inline bool tow__import_dlpack(tow_view *view, const char *name, const tow__dlpack_tensor *tensor,
                                      tow__import *found) {
    if (tensor->ndim < 0 || tensor->ndim > TOW_MAX_RANK)
        return tow__import_fail(found, "%s has %d axes, but the most is %d (its ndim is %d)", name,
                                tensor->ndim, TOW_MAX_RANK, tensor->ndim);
    if (tensor->ndim > 0 && !tensor->shape)
        return tow__import_fail(found, "%s has %d axes, but no shape: its shape is null", name, tensor->ndim);
    view->item_size = (int64_t)tensor->dtype.bits * tensor->dtype.lanes / 8;
    view->rank = tensor->ndim;
    for (int32_t axis = 0; axis < tensor->ndim; axis++)
        view->shape[axis] = tensor->shape[axis];
    uintptr_t first_item = 0;
    if (tensor->data && __builtin_add_overflow((uintptr_t)tensor->data, tensor->byte_offset, &first_item))
        return tow__import_fail(found, "the byte_offset of %s makes it leave the address space", name);
    return tow__import_strided(view, name, first_item, tensor->strides, view->item_size, found);
}

#endif
