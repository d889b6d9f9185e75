/* Reads single indices from host memory. */
#ifndef TOW_HOST_LOOKUP_H
#define TOW_HOST_LOOKUP_H

#include "layout/launch/launch.h"

/* Gives the place that the index for `position` names. If it is bad, says so in `fault` (unless null) and
 * returns -1. Padding gives -1 too. */
int64_t tow__lookup_read(const tow__lookup *lookup, int64_t position, bool in_dst, tow__index_fault *fault);

typedef tow_status (*tow__position_visitor)(const void *context, uint64_t dst, uint64_t src);

/* Calls `visit` with the two addresses of the inner layout, for each combination of positions that is not
 * skipped. */
tow_status tow__lookup_each(const tow__indexed_layout *layout, tow__index_fault *fault,
                            tow__position_visitor visit, const void *context);

#endif
