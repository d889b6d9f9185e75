/* Tells the engine of the work of one launch of a graph, in the order of the graph's edges. */
#ifndef CHECK_DRIVER_CALLS_GRAPH_ORDER_H
#define CHECK_DRIVER_CALLS_GRAPH_ORDER_H

#include "check/driver/calls/graph_outline.h"

typedef struct graph_launch {
    const driver_call *call;
    CUgraphExec executable;
    uint64_t stream;
    graph_outline outline;
    graph_steps steps;   /* in the order in which the Sanitizer library told them */
    recording *recorded; /* or null */
} graph_launch;

/* Tells the steps one after another, which can only hide a race among them. */
void graph_tell_in_sequence(graph_launch *launch);

/* False, with nothing told, unless all of the program's edges are found between the nodes that were launched.
 */
bool graph_tell_by_edges(graph_launch *launch);

#endif
