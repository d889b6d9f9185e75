/* Reads the arguments of a batch of copies. */
#ifndef TPY_BATCH_H
#define TPY_BATCH_H

#include "conversion.h"
#include "request.h"

/* The parameters that every batch takes, one after the other in this order. */
#define TPY_BATCH_PARAMETERS \
    "dst_index", "src_index", "disjoint", "skip_index", "max_processors", TPY_CONVERSION_PARAMETERS

/* Start it as all zero, but for the job's stream and flags, and do not move it. */
typedef struct tpy_batch {
    tpy_job job; /* its operands are each pair's destination and source, and then indices and coefficients */
    tow_copy_pair *pairs;
    size_t count;
    tpy_conversion conversion;
    tpy_picks dst_picks;
    tpy_picks src_picks;
    int64_t skip_index;
    bool is_ragged; /* a source may fill only a corner of its row */
} tpy_batch;

/* `pairs` is a tuple of (dst, src). If `rows` is not null, it is instead a tuple of sources, one for each row
 * of that Array. Call tpy_batch_release() afterwards, also if it fails. */
bool tpy_batch_read(tpy_batch *batch, PyObject *pairs, PyObject *rows, PyObject *const *values);
void tpy_batch_release(tpy_batch *batch);

#endif
