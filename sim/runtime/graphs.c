/* CUDA's runtime: whole graphs, their edges, and their launches. */
#include "sim/core/capture.h"
#include "sim/core/graph_launch.h"
#include "sim/core/graph_memory.h"
#include "sim/core/user_object.h"
#include "sim/runtime/entry.h"

#define MOVE_FLAG 1

/* cudaGraphInstantiateParams. */
typedef struct instantiation {
    uint64_t flags;
    void *upload_stream, *failed_node;
    int result;
} instantiation;

/* cudaGraphExecUpdateResultInfo. */
typedef struct update_result {
    int result;
    void *failed_node, *failed_from;
} update_result;

static sim_code create(void **out_graph) {
    SIM_NEED(out_graph);
    sim_graph_create(out_graph);
    return SIM_OK;
}

static sim_code instantiate(void **out_executable, const void *graph, instantiation *parameters) {
    SIM_NEED(parameters);
    sim_code code = sim_graph_instantiate(out_executable, graph, parameters->flags);
    parameters->failed_node = NULL;
    parameters->result = code != SIM_OK;
    return code;
}

static sim_code update(const void *executable, const void *graph, update_result *out) {
    SIM_NEED(out);
    *out = (update_result){.result = 1};
    return sim_graph_update(executable, graph, &out->result);
}

static sim_code flags_of(const void *handle, uint64_t *out_flags) {
    SIM_FIND(sim_graph, executable, SIM_EXECUTABLE, handle);
    return ANSWER(uint64_t, out_flags, executable->flags);
}

RUNTIME_ENTRY(cudaGraphCreate, (void **graph, unsigned flags), create(graph))
RUNTIME_ENTRY(cudaGraphClone, (void **clone, void *graph), sim_graph_clone(clone, graph))
RUNTIME_ENTRY(cudaGraphDestroy, (void *graph), sim_graph_destroy(SIM_GRAPH, graph))
RUNTIME_ENTRY(cudaGraphInstantiate, (void **executable, void *graph, uint64_t flags),
              sim_graph_instantiate(executable, graph, flags))
RUNTIME_ENTRY(cudaGraphInstantiateWithFlags, (void **executable, void *graph, uint64_t flags),
              sim_graph_instantiate(executable, graph, flags))
RUNTIME_STREAM_ENTRY(cudaGraphInstantiateWithParams,
                     (void **executable, void *graph, instantiation *parameters),
                     instantiate(executable, graph, parameters))
RUNTIME_ENTRY(cudaGraphExecGetFlags, (void *executable, uint64_t *flags), flags_of(executable, flags))
RUNTIME_ENTRY(cudaGraphExecUpdate, (void *executable, void *graph, update_result *result),
              update(executable, graph, result))
RUNTIME_ENTRY(cudaGraphExecDestroy, (void *executable), sim_graph_destroy(SIM_EXECUTABLE, executable))
RUNTIME_STREAM_ENTRY(cudaGraphUpload, (void *executable, void *stream),
                     THEN(flags_of(executable, &(uint64_t){0}), sim_stream_mark(stream)))
RUNTIME_STREAM_ENTRY(cudaGraphLaunch, (void *executable, void *stream), sim_graph_launch(executable, stream))
RUNTIME_ENTRY(cudaDeviceGraphMemTrim, (int device), sim_device_check(device))
RUNTIME_ENTRY(cudaDeviceGetGraphMemAttribute, (int device, int attribute, uint64_t *value),
              sim_graph_memory_attribute(device, attribute, value, false))
RUNTIME_ENTRY(cudaDeviceSetGraphMemAttribute, (int device, int attribute, uint64_t *value),
              sim_graph_memory_attribute(device, attribute, value, true))

RUNTIME_ENTRY(cudaUserObjectCreate,
              (void **object, void *context, void (*destroy)(void *), unsigned count, unsigned flags),
              sim_user_object_create(object, context, destroy, count))
RUNTIME_ENTRY(cudaUserObjectRetain, (void *object, unsigned count), sim_user_object_retain(object, count))
RUNTIME_ENTRY(cudaUserObjectRelease, (void *object, unsigned count), sim_user_object_release(object, count))
RUNTIME_ENTRY(cudaGraphRetainUserObject, (void *graph, void *object, unsigned count, unsigned flags),
              sim_graph_keep(graph, object, count, flags == MOVE_FLAG))
RUNTIME_ENTRY(cudaGraphReleaseUserObject, (void *graph, void *object, unsigned count),
              sim_graph_let_go(graph, object, count))

/* ---- Edges ------------------------------------------------------------------------------------------- */

/* Gives a list as CUDA does: with no `out`, only its length; otherwise as much as there is room for, and then
 * nulls. Every edge here is the usual kind, whose data is zeros. Frees the list. */
static sim_code give(sim_nodes list, void **out, uint64_t *out_edges, size_t *count) {
    for (size_t i = 0; count && out && i < *count; i++) {
        out[i] = i < list.count ? list.items[i] : NULL;
        if (out_edges)
            out_edges[i] = 0;
    }
    free((void *)list.items);
    SIM_NEED(count);
    *count = out && *count < list.count ? *count : list.count;
    return SIM_OK;
}

static size_t place_in(const sim_nodes *nodes, const void *handle) {
    size_t place = 0;
    while (place < nodes->count && nodes->items[place] != handle)
        place++;
    return place;
}

static bool remove_edge(sim_node *node, const void *earlier) {
    size_t place = place_in(&node->after, earlier);
    if (place == node->after.count)
        return false;
    memmove((void *)&node->after.items[place], (const void *)&node->after.items[place + 1],
            (--node->after.count - place) * sizeof(void *));
    return true;
}

static sim_code list_nodes(const void *handle, void **out, size_t *count, bool only_roots) {
    sim_nodes list = {0};
    SIM_FIND(sim_graph, graph, SIM_GRAPH, handle);
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (!only_roots || !graph->nodes.items[i]->after.count)
            LIST_PUSH(list, graph->nodes.items[i]->handle);
    return give(list, out, NULL, count);
}

static sim_code list_edges(const void *handle, void **out_from, void **out_to, uint64_t *out_edges,
                           size_t *count) {
    sim_nodes from = {0}, to = {0};
    SIM_NEED(count);
    SIM_FIND(sim_graph, graph, SIM_GRAPH, handle);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        for (size_t k = 0; k < graph->nodes.items[i]->after.count; k++) {
            LIST_PUSH(from, graph->nodes.items[i]->after.items[k]);
            LIST_PUSH(to, graph->nodes.items[i]->handle);
        }
    }
    give(from, out_from, out_edges, &(size_t){*count});
    return give(to, out_to, NULL, count);
}

static sim_code list_neighbours(const void *handle, void **out, uint64_t *out_edges, size_t *count,
                                bool wants_later) {
    sim_nodes list = {0};
    SIM_FIND(sim_node, node, SIM_NODE, handle);
    if (!wants_later)
        sim_nodes_add_all(&list, &node->after);
    for (size_t i = 0; wants_later && i < node->graph->nodes.count; i++) {
        const sim_node *other = node->graph->nodes.items[i];
        if (place_in(&other->after, handle) < other->after.count)
            LIST_PUSH(list, other->handle);
    }
    return give(list, out, out_edges, count);
}

static sim_code change_edges(const void *handle, void **from, void **to, size_t count, bool adds) {
    SIM_FIND(sim_graph, graph, SIM_GRAPH, handle);
    SIM_TRY(sim_graph_check_nodes(graph, &(sim_nodes){from, count, count}));
    SIM_TRY(sim_graph_check_nodes(graph, &(sim_nodes){to, count, count}));
    for (size_t i = 0; i < count; i++) {
        sim_node *later = sim_handle_object(SIM_NODE, to[i]);
        bool is_there = place_in(&later->after, from[i]) < later->after.count;
        if (is_there == adds || from[i] == to[i])
            return sim_complain(SIM_INVALID_VALUE, "edge %zu %s", i,
                                adds ? "is there already, or leads from a node to itself" : "is not there");
        if (adds)
            LIST_PUSH(later->after, from[i]);
        else
            remove_edge(later, from[i]);
    }
    return SIM_OK;
}

static sim_code destroy_node(const void *handle) {
    SIM_FIND(sim_node, node, SIM_NODE, handle);
    sim_graph *graph = node->graph;
    SIM_TRY(sim_capture_forbid_graph(graph));
    size_t kept = 0;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        remove_edge(graph->nodes.items[i], handle);
        if (graph->nodes.items[i] != node)
            graph->nodes.items[kept++] = graph->nodes.items[i];
    }
    graph->nodes.count = kept;
    sim_node_free(node);
    return SIM_OK;
}

RUNTIME_ENTRY(cudaGraphGetNodes, (void *graph, void **nodes, size_t *count),
              list_nodes(graph, nodes, count, false))
RUNTIME_ENTRY(cudaGraphGetRootNodes, (void *graph, void **nodes, size_t *count),
              list_nodes(graph, nodes, count, true))
RUNTIME_ENTRY(cudaGraphGetEdges_v2, (void *graph, void **from, void **to, uint64_t *edges, size_t *count),
              list_edges(graph, from, to, edges, count))
RUNTIME_ENTRY(cudaGraphNodeGetDependencies_v2, (void *node, void **nodes, uint64_t *edges, size_t *count),
              list_neighbours(node, nodes, edges, count, false))
RUNTIME_ENTRY(cudaGraphNodeGetDependentNodes_v2, (void *node, void **nodes, uint64_t *edges, size_t *count),
              list_neighbours(node, nodes, edges, count, true))
RUNTIME_ENTRY(cudaGraphAddDependencies_v2,
              (void *graph, void **from, void **to, const void *edges, size_t count),
              change_edges(graph, from, to, count, true))
RUNTIME_ENTRY(cudaGraphRemoveDependencies_v2,
              (void *graph, void **from, void **to, const void *edges, size_t count),
              change_edges(graph, from, to, count, false))
RUNTIME_ENTRY(cudaGraphDestroyNode, (void *node), destroy_node(node))
