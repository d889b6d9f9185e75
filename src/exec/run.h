/* Runs a plan on real buffers, inside a call that holds their uses. */
#ifndef TOW_EXEC_RUN_H
#define TOW_EXEC_RUN_H

#include "exec/request.h"

/* Runs `plan`, which was made for the request's problem. If memory that it needs cannot be had, the problem
 * says so from then on, and a plan for that takes the place of `plan`. The caller frees `plan` in any case.
 */
tow_status tow__plan_run(tow__copy_call *call, tow__request *request, tow__plan *plan);

/* Plans again for a problem that is found to lack `memory`. Returns false, changing nothing, if no plan could
 * do without it. */
bool tow__plan_do_without(tow_memory memory, tow__problem *problem, tow__plan *plan, tow_status *out_status);

#endif
