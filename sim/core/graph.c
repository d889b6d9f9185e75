#include "sim/core/graph.h"

#include "sim/core/capture.h"
#include "sim/core/graph_memory.h"
#include "sim/core/user_object.h"

#include <string.h>

enum {
    UPDATED,
    SHAPE_DIFFERS = 2,
    KIND_DIFFERS = 3,
};

void sim_nodes_add_all(sim_nodes *nodes, const sim_nodes *more) {
    for (size_t i = 0; i < more->count; i++) {
        bool is_there = false;
        for (size_t k = 0; k < nodes->count; k++)
            is_there |= nodes->items[k] == more->items[i];
        if (!is_there)
            LIST_PUSH(*nodes, more->items[i]);
    }
}

/* ---- Lifetime ---------------------------------------------------------------------------------------- */

static sim_graph *new_graph(sim_handle_kind kind) {
    sim_graph *graph = heap_zeroed(sizeof *graph);
    *graph = (sim_graph){.id = sim_new_id(), .references = 1};
    graph->handle = sim_handle_open(kind, graph);
    return graph;
}

sim_graph *sim_graph_create(void **out_handle) {
    sim_graph *graph = new_graph(SIM_GRAPH);
    *out_handle = graph->handle;
    sim.counts.graphs++;
    return graph;
}

void sim_node_release_work(sim_work *work) {
    free(work->data);
    if (work->kind == SIM_ALLOCATE || work->kind == SIM_FREE)
        sim_graph_memory_release(work->lifetime.block);
    if (work->kind == SIM_CHILD_GRAPH) {
        sim_handle_close(SIM_GRAPH, work->child->handle);
        sim_graph_release(work->child);
    }
}

void sim_node_free(sim_node *node) {
    sim_handle_close(SIM_NODE, node->handle);
    sim_node_release_work(&node->work);
    free((void *)node->after.items);
    free((void *)node->argument_places);
    free(node);
}

void sim_graph_release(sim_graph *graph) {
    if (!graph || --graph->references)
        return;
    for (size_t i = 0; i < graph->nodes.count; i++)
        sim_node_free(graph->nodes.items[i]);
    for (size_t i = 0; i < graph->objects.count; i++)
        sim_user_object_release(graph->objects.items[i], 1);
    if (graph->latest_launch)
        check_event_destroy(graph->id);
    sim_op_release(graph->latest_launch);
    free((void *)graph->nodes.items);
    free((void *)graph->objects.items);
    free(graph);
}

sim_code sim_graph_destroy(sim_handle_kind kind, const void *handle) {
    SIM_FIND(sim_graph, graph, kind, handle);
    if (graph->is_child)
        return sim_complain(SIM_INVALID_VALUE, "the graph belongs to a node of another");
    sim_handle_close(kind, handle);
    graph->handle = NULL;
    sim.counts.graphs--;
    sim_graph_release(graph);
    return SIM_OK;
}

sim_code sim_graph_check_nodes(const sim_graph *graph, const sim_nodes *nodes) {
    SIM_NEED(nodes->items || !nodes->count);
    for (size_t i = 0; i < nodes->count; i++) {
        const sim_node *node = sim_handle_object(SIM_NODE, nodes->items[i]);
        if (!node || node->graph != graph)
            return sim_complain(SIM_INVALID_VALUE, "%p is no node of this graph", nodes->items[i]);
    }
    return SIM_OK;
}

void *sim_graph_add(sim_graph *graph, const sim_work *work, const sim_nodes *after) {
    sim_node *node = heap_zeroed(sizeof *node);
    *node = (sim_node){.id = sim_new_id(), .graph = graph, .work = *work};
    node->handle = sim_handle_open(SIM_NODE, node);
    sim_nodes_add_all(&node->after, after);
    LIST_PUSH(graph->nodes, node);
    return node->handle;
}

/* ---- Order ------------------------------------------------------------------------------------------- */

static sim_node *before(const sim_node *node, size_t index) {
    return sim_handle_object(SIM_NODE, node->after.items[index]);
}

static void number_nodes(const sim_graph *graph) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        graph->nodes.items[i]->place = i;
        graph->nodes.items[i]->unvisited_followers = 0;
    }
}

sim_node **sim_graph_sort(const sim_graph *graph) {
    size_t count = graph->nodes.count, first = count;
    sim_node **sorted = (sim_node **)heap_zeroed((count + 1) * sizeof(sim_node *));
    number_nodes(graph);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < graph->nodes.items[i]->after.count; k++)
            before(graph->nodes.items[i], k)->unvisited_followers++;
    for (size_t i = count; i-- > 0;)
        if (graph->nodes.items[i]->unvisited_followers == 0)
            sorted[--first] = graph->nodes.items[i];
    for (size_t i = count; i-- > first;)
        for (size_t k = 0; k < sorted[i]->after.count; k++)
            if (--before(sorted[i], k)->unvisited_followers == 0)
                sorted[--first] = before(sorted[i], k);
    if (first == 0)
        return sorted;
    free((void *)sorted);
    return NULL;
}

bool sim_graph_ends_in(const sim_graph *graph, const sim_nodes *last, uint64_t since) {
    sim_node **sorted = sim_graph_sort(graph);
    bool *is_followed = heap_zeroed(graph->nodes.count + 1), is_whole = true;
    for (size_t i = 0; i < last->count; i++)
        is_followed[((const sim_node *)sim_handle_object(SIM_NODE, last->items[i]))->place] = true;
    for (size_t i = sorted ? graph->nodes.count : 0; i-- > 0;) {
        is_whole &= is_followed[sorted[i]->place] || !sorted[i]->is_captured || sorted[i]->id < since;
        for (size_t k = 0; k < sorted[i]->after.count; k++)
            is_followed[before(sorted[i], k)->place] = true;
    }
    free(is_followed);
    free((void *)sorted);
    return is_whole;
}

/* ---- Copies ------------------------------------------------------------------------------------------ */

static sim_graph *copy_graph(const sim_graph *original, sim_handle_kind kind);

static sim_work copy_work(const sim_work *original) {
    sim_work work = *original;
    work.data = work.data ? memcpy(heap_zeroed(work.data_bytes), work.data, work.data_bytes) : NULL;
    if (work.kind == SIM_ALLOCATE || work.kind == SIM_FREE)
        sim_graph_memory_retain(work.lifetime.block);
    if (work.kind == SIM_CHILD_GRAPH) {
        work.child = copy_graph(work.child, SIM_GRAPH);
        work.child->is_child = true;
    }
    return work;
}

static void share_objects(sim_graph *graph, const sim_graph *original) {
    for (size_t i = 0; i < original->objects.count; i++) {
        sim_user_object_retain(original->objects.items[i], 1);
        LIST_PUSH(graph->objects, original->objects.items[i]);
    }
}

static sim_graph *copy_graph(const sim_graph *original, sim_handle_kind kind) {
    sim_graph *graph = new_graph(kind);
    for (size_t i = 0; i < original->nodes.count; i++) {
        sim_work work = copy_work(&original->nodes.items[i]->work);
        sim_graph_add(graph, &work, &(sim_nodes){0});
        graph->nodes.items[i]->origin = original->nodes.items[i]->id;
    }
    number_nodes(original);
    for (size_t i = 0; i < original->nodes.count; i++)
        for (size_t k = 0; k < original->nodes.items[i]->after.count; k++)
            LIST_PUSH(graph->nodes.items[i]->after,
                      graph->nodes.items[before(original->nodes.items[i], k)->place]->handle);
    share_objects(graph, original);
    return graph;
}

sim_node *sim_graph_find_copy(const sim_graph *graph, const sim_node *original) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        sim_node *node = graph->nodes.items[i];
        if (node->origin == original->id)
            return node;
        node = node->work.kind == SIM_CHILD_GRAPH ? sim_graph_find_copy(node->work.child, original) : NULL;
        if (node)
            return node;
    }
    return NULL;
}

sim_code sim_graph_clone(void **out_handle, const void *graph_handle) {
    SIM_NEED(out_handle);
    SIM_FIND(sim_graph, graph, SIM_GRAPH, graph_handle);
    *out_handle = copy_graph(graph, SIM_GRAPH)->handle;
    sim.counts.graphs++;
    return SIM_OK;
}

static sim_code check_order_of(const sim_graph *graph) {
    sim_node **sorted = sim_graph_sort(graph);
    bool is_circular = !sorted;
    free((void *)sorted);
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->work.kind == SIM_CHILD_GRAPH)
            SIM_TRY(check_order_of(graph->nodes.items[i]->work.child));
    return is_circular ? sim_complain(SIM_INVALID_VALUE, "the graph's nodes follow each other in a circle")
                       : SIM_OK;
}

sim_code sim_graph_as_work(sim_work *out_work, const void *graph_handle) {
    SIM_FIND(sim_graph, graph, SIM_GRAPH, graph_handle);
    SIM_TRY(check_order_of(graph));
    *out_work = copy_work(&(sim_work){.kind = SIM_CHILD_GRAPH, .child = graph});
    return SIM_OK;
}

sim_code sim_graph_instantiate(void **out_handle, const void *graph_handle, uint64_t flags) {
    SIM_NEED(out_handle);
    SIM_FIND(sim_graph, graph, SIM_GRAPH, graph_handle);
    SIM_TRY(sim_capture_forbid_unsafe_call());
    SIM_TRY(check_order_of(graph));
    sim_graph *executable = copy_graph(graph, SIM_EXECUTABLE);
    executable->flags = flags;
    *out_handle = executable->handle;
    sim.counts.graphs++;
    return SIM_OK;
}

static int compare_shapes(const sim_graph *one, const sim_graph *other) {
    if (one->nodes.count != other->nodes.count)
        return SHAPE_DIFFERS;
    number_nodes(one);
    number_nodes(other);
    for (size_t i = 0; i < one->nodes.count; i++) {
        const sim_node *left = one->nodes.items[i], *right = other->nodes.items[i];
        if (left->after.count != right->after.count)
            return SHAPE_DIFFERS;
        for (size_t k = 0; k < left->after.count; k++)
            if (before(left, k)->place != before(right, k)->place)
                return SHAPE_DIFFERS;
        if (sim_node_type(&left->work) != sim_node_type(&right->work))
            return KIND_DIFFERS;
    }
    return UPDATED;
}

sim_code sim_graph_update(const void *executable_handle, const void *graph_handle, int *out_result) {
    SIM_NEED(out_result);
    SIM_FIND(sim_graph, executable, SIM_EXECUTABLE, executable_handle);
    SIM_FIND(sim_graph, graph, SIM_GRAPH, graph_handle);
    SIM_TRY(check_order_of(graph));
    *out_result = compare_shapes(executable, graph);
    if (*out_result != UPDATED)
        return SIM_GRAPH_EXEC_UPDATE_FAILURE;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        sim_work work = copy_work(&graph->nodes.items[i]->work);
        sim_node_release_work(&executable->nodes.items[i]->work);
        executable->nodes.items[i]->work = work;
    }
    share_objects(executable, graph);
    return SIM_OK;
}

sim_type_of_node sim_node_type(const sim_work *work) {
    static const sim_type_of_node types[] = {
        [SIM_KERNEL] = SIM_KERNEL_NODE,       [SIM_PTX_KERNEL] = SIM_KERNEL_NODE,
        [SIM_COPY] = SIM_COPY_NODE,           [SIM_FILL] = SIM_FILL_NODE,
        [SIM_HOST_FUNCTION] = SIM_HOST_NODE,  [SIM_CHILD_GRAPH] = SIM_CHILD_NODE,
        [SIM_MARK] = SIM_EMPTY_NODE,          [SIM_WAIT_EVENT] = SIM_WAIT_NODE,
        [SIM_RECORD_EVENT] = SIM_RECORD_NODE, [SIM_ALLOCATE] = SIM_ALLOCATION_NODE,
        [SIM_FREE] = SIM_FREE_NODE,           [SIM_WAIT_VALUE] = SIM_WORD_NODE,
        [SIM_WRITE_VALUE] = SIM_WORD_NODE,
    };
    return types[work->kind];
}
