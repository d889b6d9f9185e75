/* Reduces the views of a copy to a simple layout (see layout.h). Only axes below the rank are written, so
 * small ranks cost tens of nanoseconds. A `base` is the address of the view's buffer. */
#ifndef TOW_LAYOUT_SIMPLIFY_H
#define TOW_LAYOUT_SIMPLIFY_H

#include "layout/layout.h"

#include <stdbool.h>

/* Makes `layout` simple in place; its destination must not overlap itself. Returns false if it is empty, and
 * then leaves rank 0 and run 0. */
bool tow__layout_simplify(tow__layout *layout);

/* The simple layout of a copy between views of one shape and item size. Returns false if it is empty. */
bool tow__layout_from_views(tow__layout *out_layout, const tow_view *dst, uint64_t dst_base,
                            const tow_view *src, uint64_t src_base);

/* A fill is a copy from one item at address `item`: `run` is the item size and every source stride is 0. */
bool tow__layout_from_fill(tow__layout *out_layout, const tow_view *dst, uint64_t dst_base, uint64_t item);

/* The bytes that a layout moves. */
int64_t tow__layout_bytes(const tow__layout *layout);

/* One side of a copy that may have indices. */
typedef struct tow__operand {
    const tow_view *view;
    uint64_t base;
    const tow_index *index;
    const uint64_t *index_bases; /* for each index, the address of the buffer of its positions */
    uint32_t index_count;
} tow__operand;

/* Checks that each index has an axis of its own (negative counts from the end), and positions of 4 or 8
 * bytes. */
tow_status tow__operand_check_indices(const tow__operand *side, const char *name);

/* Checks that too, that the two sides agree in item size (unless both have a type), rank and (after indexing)
 * shape, and that the total size does not overflow. All views have passed tow__view_check(), and all
 * positions have rank
 * 1. `src` is null for a fill. Reads no base. `out_bytes`, if not null, receives the bytes to move. */
tow_status tow__operands_check(const tow__operand *dst, const tow__operand *src, int64_t *out_bytes);

/* The number of positions on an axis of a checked side, after indexing. */
int64_t tow__operand_extent(const tow__operand *side, int axis);

/* Sets the indexed axes of a checked copy alone. Returns a bit for each axis of the views that is among them.
 */
uint32_t tow__indexed_axes_from_operands(tow__indexed_layout *out_layout, const tow__operand *dst,
                                         const tow__operand *src);

/* The layout of a checked copy with at least one index. For a fill, `src->view` is null and `src->base` is
 * the item's address. Returns false if it is empty. */
bool tow__indexed_layout_from_operands(tow__indexed_layout *out_layout, const tow__operand *dst,
                                       const tow__operand *src);

int64_t tow__indexed_layout_bytes(const tow__indexed_layout *layout);

#endif
