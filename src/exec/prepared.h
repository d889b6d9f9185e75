/* Batches that a caller keeps, as towpath.h describes them. */
#ifndef TOW_EXEC_PREPARED_H
#define TOW_EXEC_PREPARED_H

#include "towpath.h"

tow_status tow__prepared_create(const tow_copy_pair *pairs, size_t count, const tow_copy_options *options,
                                tow_plan **out_plan);
tow_status tow__prepared_run(tow_plan *plan, tow_stream *stream, const tow_copy_options *options);
void tow__prepared_free(tow_plan *plan);

#endif
