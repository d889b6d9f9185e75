/* A batch: check its pairs, take all their uses at once, and run them level by level. */
#ifndef TOW_EXEC_BATCH_H
#define TOW_EXEC_BATCH_H

#include "exec/members.h"

/* Reads the options, and checks what needs no look at the pairs. */
tow_status tow__batch_read_arguments(const tow_copy_pair *pairs, size_t count,
                                     const tow_copy_options *options, tow_copy_options *out_options);

/* Checks the pairs of a batch whose call is prepared, and orders them. The pairs and the options must outlive
 * the batch. On failure there is nothing to free. */
tow_status tow__batch_check(tow__batch *batch, const tow_copy_pair *pairs, size_t count,
                            const tow_copy_options *options);
void tow__batch_free(tow__batch *batch);

/* Runs a checked batch and ends its call. `uses` are the batch's own, or others of the same bytes. */
tow_status tow__batch_run(tow__batch *batch, const tow__use *uses, size_t use_count);

tow_status tow__copy_many(const tow_copy_pair *pairs, size_t count, tow_stream *stream,
                          const tow_copy_options *options);

#endif
