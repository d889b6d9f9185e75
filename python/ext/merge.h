/* A wrap, and each ledger that a call enters, cost as much as planning a small copy. So the arrays of one
 * call share a wrap where they overlap, or lie in one of the driver's allocations. */
#ifndef TPY_MERGE_H
#define TPY_MERGE_H

#include "operand.h"

/* Gives one memory to unwrapped operands that lie together and are alike in all else. */
bool tpy_operands_merge(tpy_operand *operands, size_t count);

#endif
