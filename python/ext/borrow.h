/* Giving back the arrays that a copy has only borrowed.
 *
 * A framework's own copy keeps no array alive. Its allocator reuses memory in the order of a stream, and is
 * told of any other stream that uses a block. So a copy borrows a tensor, tells PyTorch's allocator which
 * stream is still using it, and lets go at once. Only where no allocator can be told is the array held until
 * its pending uses end. */
#ifndef TPY_BORROW_H
#define TPY_BORROW_H

#include "operand.h"

/* The stream that a copy's pending work is on, or is ordered before. */
typedef struct tpy_borrower {
    tow_stream *stream; /* null for each framework's current stream */
    PyObject *source;   /* the framework's own object for it, or null */
    bool lasts;         /* it is one of the package's, and is never destroyed */
} tpy_borrower;

/* For a copy that has been queued. */
bool tpy_borrow_give_back(tpy_operand *operands, size_t count, const tpy_borrower *borrower);

/* For one that failed or was interrupted, perhaps with work queued. An exception that is set stays so. */
void tpy_borrow_abandon(tpy_operand *operands, size_t count);

#endif
