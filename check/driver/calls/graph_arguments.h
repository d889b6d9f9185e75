/* The kernels of an executable graph, with those of their arguments that may hold tensor maps. The driver
 * gives arguments only for the program's own graph, so they are read from that and kept up to date. */
#ifndef CHECK_DRIVER_CALLS_GRAPH_ARGUMENTS_H
#define CHECK_DRIVER_CALLS_GRAPH_ARGUMENTS_H

#include "check/driver/arguments.h"
#include "check/driver/calls/graph_shape.h"

typedef struct graph_kernel {
    CUgraphNode node; /* as the program names it */
    size_t place;     /* in the shape, of the node or of the child graph that holds it */
    CUfunction function;
    char *packed; /* null if the arguments are too short for a map */
    size_t bytes;
    bool is_disabled;
} graph_kernel;

typedef struct graph_arguments {
    graph_shape shape;
    LIST(graph_kernel) kernels; /* in an order that the edges allow, with those of child graphs */
    bool has_branches;          /* in the graph itself or in a child graph */
} graph_arguments;

/* It asks the driver, so hold no lock over it. `layouts` keeps each function's argument_layout from one
 * call to the next, and the caller frees its values. */
graph_kernel graph_kernel_read(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *given, number_map *layouts);

/* Takes over the new function and arguments of a node. If the node is not known, it forgets all kernels. */
void graph_arguments_set_kernel(graph_arguments *arguments, graph_kernel changed);

/* Swaps in the kernels of `child` for those of the child graph at `node`. It too forgets all kernels if the
 * node is not known.
 */
void graph_arguments_set_child(graph_arguments *arguments, CUgraphNode node, graph_arguments *child);

void graph_arguments_enable(graph_arguments *arguments, CUgraphNode node, bool is_enabled);

/* After an update from another graph, the program still names the nodes of the first, and those that were
 * disabled stay so. */
void graph_arguments_inherit(graph_arguments *updated, const graph_arguments *older);

void graph_arguments_clear(graph_arguments *arguments);

#endif
