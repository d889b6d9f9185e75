/* Checks on a caller's views. `name` is how a message calls the argument: "dst", "uses[2].view". */
#ifndef TOW_LAYOUT_VIEW_H
#define TOW_LAYOUT_VIEW_H

#include "towpath.h"

#include <stdbool.h>

/* The bytes [begin, end) of its buffer that a view lies in, and how many of them it names (broadcast items
 * count each time). All are zero for a view with no items. */
typedef struct tow__span {
    int64_t begin;
    int64_t end;
    int64_t bytes;
} tow__span;

/* Checks what needs no buffer: a null `view`, the rank, type, item size and negative extents. */
tow_status tow__view_check_form(const tow_view *view, const char *name);

/* Checks the form, overflow, and that every item lies within `buffer_bytes`. Never looks at view->buffer.
 * A view with no items may have any offset and strides. `out_span` may be null.
 * Every other function of this layer takes views that have passed. */
tow_status tow__view_check(const tow_view *view, const char *name, uint64_t buffer_bytes,
                           tow__span *out_span);

/* Fails, naming the axis, if two items share a byte or cannot cheaply be shown not to. Whatever slicing and
 * permuting a dense array can give passes. */
tow_status tow__view_check_distinct(const tow_view *view, const char *name);

#endif
