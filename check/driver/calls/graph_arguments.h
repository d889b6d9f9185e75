/* The arguments of a graph's kernels that may hold tensor maps. The driver gives them only for the program's
 * own graph, and nothing links its nodes to those of the executable graph. So the launches of each function
 * are matched by their order, where the graph's edges fix one. */
#ifndef CHECK_DRIVER_CALLS_GRAPH_ARGUMENTS_H
#define CHECK_DRIVER_CALLS_GRAPH_ARGUMENTS_H

#include "check/driver/calls/graph_shape.h"

typedef struct graph_arguments {
    number_map by_function;
} graph_arguments;

/* One of a function's launches in a graph. */
typedef struct graph_turn {
    CUfunction function;
    size_t index, count;
} graph_turn;

void graph_arguments_read(graph_arguments *arguments, const graph_shape *shape);

/* Fills `packed` as arguments_pack() does, or returns false if the arguments are not known. */
bool graph_arguments_get(const graph_arguments *arguments, graph_turn turn, char *packed);

void graph_arguments_clear(graph_arguments *arguments);

#endif
