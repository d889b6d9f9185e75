/* Converting copies on the CPU. What copy.h promises holds here too. */
#ifndef TOW_HOST_CONVERT_H
#define TOW_HOST_CONVERT_H

#include "layout/launch/launch.h"
#include "layout/transfer.h"

/* Runs a transfer that converts. Its indices and coefficients are in host memory, and its destination may
 * also be exactly its source. The other arguments are those of tow__host_copy_indexed(). */
void tow__host_convert(const tow__transfer *transfer, tow__index_fault *fault, uint32_t threads,
                       uint32_t flags);

#endif
