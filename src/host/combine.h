/* Combines indices on the CPU. The terms' arrays are in host memory. */
#ifndef TOW_HOST_COMBINE_H
#define TOW_HOST_COMBINE_H

#include "layout/launch/launch.h"

/* A bad index is described in `fault`, unless that is null. */
void tow__host_combine(const tow__combination *combination, int64_t *result, tow__index_fault *fault);

/* As tow__host_check_lookup(), for one term. */
tow_status tow__host_check_term(const tow__combination *combination, const tow__term *term);

#endif
