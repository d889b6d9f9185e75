/* Streams, events, contexts and the host, and what each knows to come first. Call with the engine locked. */
#ifndef CHECK_ENGINE_ORDER_H
#define CHECK_ENGINE_ORDER_H

#include "check/engine/operation.h"

/* Gives `op` its lane and clocks as the next operation of a stream, or of the host for stream 0. False, and
 * nothing is done, if the stream is unknown. */
bool order_place(operation *op, uint64_t stream);

/* Whether the stream's next operation will come after all that has been issued. */
bool order_runs_alone(uint64_t stream);

/* What the host knows to be complete. Borrowed. */
vector_clock *order_known(void);

/* The host has learned that all of `clock` is complete. */
void order_learn(vector_clock *clock);

/* The driver has in practice waited for all of `clock`, or for a context, but does not promise to. */
void order_presume(vector_clock *clock);
void order_presume_context(uint64_t context);

#endif
