/* Tells the race checker of queued work. All of it does nothing unless the checker listens. */
#ifndef SIM_CORE_FEED_H
#define SIM_CORE_FEED_H

#include "check/events.h"
#include "sim/core/schedule.h"

/* `lane` is the checker's stream: the work's own, or one branch of a graph. */
void sim_feed_issue(sim_op *op, uint64_t lane, unsigned flags);

/* What a kernel or a host function touches, and the end of that. */
void sim_feed_access(const sim_op *op, uint64_t address, uint64_t bytes, check_mode mode);
void sim_feed_finish(const sim_op *op);

#endif
