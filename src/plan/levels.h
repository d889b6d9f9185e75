/* Finds which copies of a batch may run together. */
#ifndef TOW_PLAN_LEVELS_H
#define TOW_PLAN_LEVELS_H

#include "order/operation.h"

/* Copy i writes the region of uses[2 * i] and reads that of uses[2 * i + 1]. Gives each a level above that of
 * every earlier copy that it conflicts with, so that running the levels in turn gives the result of running
 * the copies in turn. `workspace` has tow__levels_workspace_bytes(), aligned to 8. Returns false, leaving
 * `out_levels` alone, if no two conflict. */
bool tow__levels_assign(const tow__use *uses, size_t count, void *workspace, uint32_t *out_levels);

size_t tow__levels_workspace_bytes(size_t count);

#endif
