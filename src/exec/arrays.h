/* Finds out what the planner must know about the caller's memory. This may ask the driver. */
#ifndef TOW_EXEC_ARRAYS_H
#define TOW_EXEC_ARRAYS_H

#include "memory/buffer.h"
#include "plan/plan.h"

/* Describes the two ends in a problem whose setting is set. Fails if no device may make the access, and for a
 * device that has faulted. */
tow_status tow__describe_ends(tow__range dst, tow__range src, tow__problem *problem);

/* The same for indices or a coefficient, once the ends are described. */
tow_status tow__describe_input(tow__range range, const char *name, const tow__problem *problem,
                               tow__array *out_array);

#endif
