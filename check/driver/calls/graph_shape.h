/* The edges of a graph, which the Sanitizer library does not tell. */
#ifndef CHECK_DRIVER_CALLS_GRAPH_SHAPE_H
#define CHECK_DRIVER_CALLS_GRAPH_SHAPE_H

#include "check/driver/symbols.h"
#include "check/support/heap.h"
#include "check/support/map.h"

typedef struct shape_node {
    CUgraphNode handle;
    LIST(size_t) after; /* places in `nodes` */
} shape_node;

typedef struct graph_shape {
    LIST(shape_node) nodes; /* each comes after those that it depends on */
    number_map places;      /* from a handle to its place, plus one */
    size_t edges;
} graph_shape;

/* These add a node and all that it depends on, or all of a graph. False if the driver will not say. */
bool shape_add(graph_shape *shape, CUgraphNode handle);
bool shape_add_graph(graph_shape *shape, CUgraph graph);

/* SIZE_MAX if the node is not there. */
size_t shape_place(const graph_shape *shape, CUgraphNode handle);
bool shape_is_chain(const graph_shape *shape);

/* Where a kernel lies among a graph's kernels. Each word stands for the longest run of kernels that leads to
 * it, or on from it, and so it does not depend on other nodes or on edges that repeat what others say.
 * `before` grows along every edge between kernels, and is under 2^63. */
typedef struct shape_position {
    uint64_t before, after;
} shape_position;

/* `functions` has the function at each place, or null for a node that launches none. The caller frees the
 * result, which has a position for each place. */
shape_position *shape_find_positions(const graph_shape *shape, const CUfunction *functions);

void shape_clear(graph_shape *shape);

#endif
