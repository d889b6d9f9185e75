/* Carries out an operation whose turn has come. */
#ifndef SIM_CORE_EXECUTE_H
#define SIM_CORE_EXECUTE_H

#include "sim/core/schedule.h"

/* False for a wait on a word that does not yet hold its value. */
bool sim_execute_is_possible(const sim_op *op);

/* Anything but a host function. After a fault, it does nothing but keep the books on memory. Returns
 * false for a kernel that has more to do. */
bool sim_execute(sim_op *op);

#endif
