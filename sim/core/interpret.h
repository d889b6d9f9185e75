/* Runs the kernels that come as PTX, a slice at a time, so that other work can run between the slices. */
#ifndef SIM_CORE_INTERPRET_H
#define SIM_CORE_INTERPRET_H

#include "sim/core/schedule.h"

/* Returns true once the kernel has ended or faulted. Otherwise op->polls_at says where it waits, if it does.
 */
bool sim_interpret(sim_op *op);

#endif
