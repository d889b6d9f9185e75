/* Restates a copy whose indices are paired, or not of rank 1, as one whose indices each have rank 1 and an
 * axis of their own. Pure functions.
 *
 * The axes of the copy's shape that one index spans, on either side, form a group, and each group becomes one
 * axis. A side whose strides do not allow that reads its positions on the new axis from a combination. */
#ifndef TOW_LAYOUT_FLATTEN_H
#define TOW_LAYOUT_FLATTEN_H

#include "layout/combination.h"
#include "layout/simplify.h"

typedef struct tow__flat_side {
    tow__operand operand;
    /* It names bytes that the caller's view does not, so it serves only to lay the copy out. */
    tow_view view;
    tow_index index[TOW_MAX_RANK];
    tow_view positions[TOW_MAX_RANK];
    uint64_t index_bases[TOW_MAX_RANK];
    int32_t given_axes[TOW_MAX_RANK]; /* for each axis of `view` that has an index: an axis of the caller's
                                         view */
} tow__flat_side;

/* Do not move it. */
typedef struct tow__flat_copy {
    tow__flat_side dst;
    tow__flat_side src;
    tow_copy_options options; /* the caller's, with coefficients that fit the new shape */
    tow_coefficient coefficients[2];
    tow_view coefficient_views[2];
    int32_t combination_count;
    tow__combination combinations[];
} tow__flat_copy;

/* The sides have passed tow__operand_check_indices(). */
bool tow__needs_flattening(const tow__operand *dst, const tow__operand *src, uint32_t flags);

/* The room that the result needs. */
size_t tow__flat_copy_bytes(const tow__operand *dst, const tow__operand *src);

/* Checks that the two sides agree in shape. `src->view` is null for a fill. The results of combination i get
 * the address `first_result` + i * `result_step`. */
tow_status tow__flatten(const tow__operand *dst, const tow__operand *src, const tow_copy_options *options,
                        uint64_t first_result, uint64_t result_step, tow__flat_copy *out_flat);

#endif
