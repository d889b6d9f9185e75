/* Plans the way of index arrays and coefficients to the stages that read them. */
#ifndef TOW_PLAN_INPUTS_H
#define TOW_PLAN_INPUTS_H

#include "plan/draft.h"

/* Points the lookups and coefficients of a routed pass at arrays that its stages can read. Appends a pass for
 * each one that is out of reach, has the wrong type, or may be overwritten. */
tow_status tow__draft_place_inputs(tow__draft *draft, tow__pass *pass);

/* Starts a plan with the passes that compute the problem's combinations. */
tow_status tow__draft_combine_indices(tow__draft *draft);

#endif
