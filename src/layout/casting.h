/* Decides from a copy's views and options whether it converts, and how. Pure functions. */
#ifndef TOW_LAYOUT_CASTING_H
#define TOW_LAYOUT_CASTING_H

#include "layout/transfer.h"

/* Sets `converts` and, if it does, the conversion. Fails for types that the casting forbids, and for a
 * coefficient of the wrong type or shape. The operands have passed tow__operands_check(), and the views of
 * the coefficients tow__view_check(). The address of a coefficient that is an array is left 0, and its axis
 * is the views'. */
tow_status tow__conversion_choose(const tow__operand *dst, const tow__operand *src,
                                  const tow_copy_options *options, tow__transfer *out_transfer);

/* The conversion between two real types, with no coefficients. */
tow__conversion tow__conversion_between(tow_type dst, tow_type src, bool src_swapped);

#endif
