/* A plan while it is being made. */
#ifndef TOW_PLAN_DRAFT_H
#define TOW_PLAN_DRAFT_H

#include "plan/plan.h"

typedef struct tow__draft {
    const tow__problem *problem;
    tow__plan *plan;
    tow__pass **end; /* where the next pass is linked in */
} tow__draft;

/* Describes one of the caller's arrays, or a temporary. */
tow__array tow__draft_array(const tow__draft *draft, int32_t array);

tow_status tow__draft_add_temporary(tow__draft *draft, tow__temporary temporary, int32_t *out_array);

/* Starts a pass between two arrays, in memory of the caller's. Its transfer and route are still to be set. */
void tow__pass_start(tow__pass *pass, int32_t dst, int32_t src);

/* Chooses the route of a pass whose transfer is set. */
tow_status tow__draft_route(const tow__draft *draft, tow__pass *pass);

/* Makes `pass` the plan's latest. The plan then owns it. */
void tow__draft_append(tow__draft *draft, tow__pass *pass);

/* For each indexed axis, gives a lookup that only checks the source's indices; a null one if they leave
 * nothing out. */
void tow__draft_guards(const tow__draft *draft, const tow__indexed_layout *layout, tow__lookup *out_guards);

#endif
