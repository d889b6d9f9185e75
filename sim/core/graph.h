/* Graphs and their nodes. An executable graph is a copy of the graph that it was made from. */
#ifndef SIM_CORE_GRAPH_H
#define SIM_CORE_GRAPH_H

#include "sim/core/handle.h"
#include "sim/core/schedule.h"

/* A set of nodes, by their handles. */
typedef LIST(void *) sim_nodes;
void sim_nodes_add_all(sim_nodes *nodes, const sim_nodes *more);

typedef struct sim_graph sim_graph;

typedef struct sim_node {
    void *handle;
    uint64_t id, origin; /* The origin is the id of the node that it is a copy of, or 0. */
    sim_graph *graph;
    sim_work work;
    sim_nodes after;
    bool is_captured, is_disabled;
    void **argument_places; /* for a program that asks for a kernel's arguments */

    /* For whoever walks the graph. */
    size_t place, unvisited_followers;
    sim_op *launched;
} sim_node;

struct sim_graph {
    void *handle; /* null once the program has destroyed it */
    uint64_t id, flags;
    int references;
    bool is_child;
    LIST(sim_node *) nodes;
    LIST(const void *) objects; /* a user object's handle for each reference */
    sim_op *latest_launch;
};

sim_graph *sim_graph_create(void **out_handle);
void sim_graph_release(sim_graph *graph); /* may be null */
sim_code sim_graph_destroy(sim_handle_kind kind, const void *handle);
sim_code sim_graph_clone(void **out_handle, const void *graph_handle);
sim_code sim_graph_instantiate(void **out_handle, const void *graph_handle, uint64_t flags);

/* Gives the executable graph the work of another of the same shape. `out_result` is CUDA's code for the
 * outcome. */
sim_code sim_graph_update(const void *executable_handle, const void *graph_handle, int *out_result);

/* Whether the nodes that a program names are all of this graph. */
sim_code sim_graph_check_nodes(const sim_graph *graph, const sim_nodes *nodes);

/* Takes over the work, and returns the node's handle. */
void *sim_graph_add(sim_graph *graph, const sim_work *work, const sim_nodes *after);

/* Describes a node that holds a copy of the graph. */
sim_code sim_graph_as_work(sim_work *out_work, const void *graph_handle);

/* Returns the nodes, each after all that it follows, or null if they form a circle. The caller frees the
 * array. */
sim_node **sim_graph_sort(const sim_graph *graph);

/* Whether every captured node with an id above `since` is among `last`, or comes before one of them. */
bool sim_graph_ends_in(const sim_graph *graph, const sim_nodes *last, uint64_t since);

/* The copy in `graph` of a node of another, or null. */
sim_node *sim_graph_find_copy(const sim_graph *graph, const sim_node *original);

/* As CUDA numbers them. */
typedef enum sim_type_of_node {
    SIM_KERNEL_NODE,
    SIM_COPY_NODE,
    SIM_FILL_NODE,
    SIM_HOST_NODE,
    SIM_CHILD_NODE,
    SIM_EMPTY_NODE,
    SIM_WAIT_NODE,
    SIM_RECORD_NODE,
    SIM_ALLOCATION_NODE = 10,
    SIM_FREE_NODE,
    SIM_WORD_NODE,
} sim_type_of_node;

sim_type_of_node sim_node_type(const sim_work *work);

/* Lets go of what a node's work holds. */
void sim_node_release_work(sim_work *work);
void sim_node_free(sim_node *node);

#endif
