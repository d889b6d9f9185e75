/* The library orders the views of one buffer as a set, but those of overlapping buffers each against each. A
 * call on a matrix's columns, wrapped one by one, would take time by the square of their number. */
#ifndef TPY_MERGE_H
#define TPY_MERGE_H

#include "operand.h"

/* Gives one memory to unwrapped operands that overlap and are alike in all else. */
bool tpy_operands_merge(tpy_operand *operands, size_t count);

#endif
