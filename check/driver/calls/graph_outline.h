/* What is read from the program's own graph as it is instantiated or updated: the executable graph's nodes do
 * not give the program's handles for their events, nor say which came from a child graph. */
#ifndef CHECK_DRIVER_CALLS_GRAPH_OUTLINE_H
#define CHECK_DRIVER_CALLS_GRAPH_OUTLINE_H

#include "check/driver/calls/call.h"
#include "check/driver/calls/graph_step.h"

typedef struct graph_outline {
    size_t edges;
    uint64_t captured_at; /* check_now() when it was instantiated or last changed */
    bool was_launched;
    bool is_chain;
    bool is_opaque; /* it holds other graphs, whose nodes' order is not known */
} graph_outline;

/* A graph is taken to do all its waiting at its start and its recording at its end, which can only hide a
 * race. Its own memory is taken to be allocated at its start too, and to outlast it. */
graph_outline outline_begin_launch(CUgraphExec executable, const gpu_context *context, uint64_t stream);
void outline_end_launch(CUgraphExec executable, uint64_t stream);

/* As graph_match(), for an executable graph. */
void outline_match(CUgraphExec executable, graph_steps *steps, bool has_positions);

#endif
