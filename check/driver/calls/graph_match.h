/* Gives a graph's launched kernels their arguments. Nothing links the nodes that the Sanitizer library tells
 * of to the program's own, so they are matched by their functions and their positions. */
#ifndef CHECK_DRIVER_CALLS_GRAPH_MATCH_H
#define CHECK_DRIVER_CALLS_GRAPH_MATCH_H

#include "check/driver/calls/graph_arguments.h"
#include "check/driver/calls/graph_step.h"

/* Fills in the arguments and the lookalikes of each step that uses tensor maps. Unless the steps have
 * positions, the launches of each function are matched in their order. */
void graph_match(const graph_arguments *arguments, graph_steps *steps, bool has_positions);

#endif
