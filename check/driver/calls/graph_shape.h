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

/* Adds a node and all that it depends on. False if the driver will not say. */
bool shape_add(graph_shape *shape, CUgraphNode handle);
size_t shape_place(const graph_shape *shape, CUgraphNode handle);
bool shape_is_chain(const graph_shape *shape);

/* Whether the edges put the node at the place `later` after the one at `earlier`, which is a lower place. */
bool shape_follows(const graph_shape *shape, size_t later, size_t earlier);

void shape_clear(graph_shape *shape);

#endif
