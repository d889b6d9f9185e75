#include "sim/core/graph.h"

#include "sim/core/capture.h"
#include "sim/core/feed.h"
#include "sim/core/world.h"

#include <string.h>

typedef struct graph_node {
    sim_work work;
    sim_nodes after;
} graph_node;

typedef struct user_object {
    unsigned references;
    void (*destroy)(void *context);
    void *context;
} user_object;

struct sim_graph {
    int references;
    LIST(graph_node) nodes;
    LIST(const void *) objects; /* a handle for each reference */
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

/* ---- User objects ------------------------------------------------------------------------------------ */

sim_code sim_user_object_create(void **out_handle, void *context, void (*destroy)(void *context),
                                unsigned references) {
    SIM_NEED(out_handle && destroy);
    if (references == 0)
        return sim_complain(SIM_INVALID_VALUE, "an object needs a reference");
    user_object *object = heap_zeroed(sizeof *object);
    *object = (user_object){references, destroy, context};
    *out_handle = sim_handle_open(SIM_USER_OBJECT, object);
    return SIM_OK;
}

sim_code sim_user_object_retain(const void *handle, unsigned count) {
    SIM_FIND(user_object, object, SIM_USER_OBJECT, handle);
    object->references += count;
    return SIM_OK;
}

sim_code sim_user_object_release(const void *handle, unsigned count) {
    SIM_FIND(user_object, object, SIM_USER_OBJECT, handle);
    if (count > object->references)
        return sim_complain(SIM_INVALID_VALUE, "the object has only %u references", object->references);
    object->references -= count;
    if (object->references)
        return SIM_OK;
    sim_handle_close(SIM_USER_OBJECT, handle);
    sim_schedule_soon(&(sim_work){
        .kind = SIM_HOST_FUNCTION, .name = "a destructor", .function = {object->destroy, object->context}});
    free(object);
    return SIM_OK;
}

sim_code sim_graph_keep(const void *graph_handle, const void *object_handle, unsigned count, bool moves) {
    SIM_FIND(sim_graph, graph, SIM_GRAPH, graph_handle);
    SIM_TRY(sim_user_object_retain(object_handle, moves ? 0 : count));
    for (unsigned i = 0; i < count; i++)
        LIST_PUSH(graph->objects, object_handle);
    return SIM_OK;
}

/* ---- Graphs ------------------------------------------------------------------------------------------ */

sim_graph *sim_graph_create(void **out_handle) {
    sim_graph *graph = heap_zeroed(sizeof *graph);
    graph->references = 1;
    *out_handle = sim_handle_open(SIM_GRAPH, graph);
    sim.counts.graphs++;
    return graph;
}

void sim_graph_release(sim_graph *graph) {
    if (!graph || --graph->references)
        return;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        free(graph->nodes.items[i].work.data);
        free(graph->nodes.items[i].after.items);
    }
    for (size_t i = 0; i < graph->objects.count; i++)
        sim_user_object_release(graph->objects.items[i], 1);
    free(graph->nodes.items);
    free((void *)graph->objects.items);
    free(graph);
}

size_t sim_graph_add(sim_graph *graph, const sim_work *work, const sim_nodes *after) {
    graph_node node = {.work = *work};
    sim_nodes_add_all(&node.after, after);
    LIST_PUSH(graph->nodes, node);
    return graph->nodes.count - 1;
}

bool sim_graph_ends_in(const sim_graph *graph, const sim_nodes *last) {
    bool *is_followed = heap_zeroed(graph->nodes.count), is_whole = true;
    for (size_t i = 0; i < last->count; i++)
        is_followed[last->items[i]] = true;
    for (size_t i = graph->nodes.count; i-- > 0;) {
        is_whole &= is_followed[i];
        for (size_t k = 0; k < graph->nodes.items[i].after.count; k++)
            is_followed[graph->nodes.items[i].after.items[k]] = true;
    }
    free(is_followed);
    return is_whole;
}

sim_code sim_graph_instantiate(void **out_handle, const void *graph_handle) {
    SIM_NEED(out_handle);
    SIM_FIND(sim_graph, graph, SIM_GRAPH, graph_handle);
    SIM_TRY(sim_capture_forbid_unsafe_call());
    graph->references++;
    *out_handle = sim_handle_open(SIM_EXECUTABLE, graph);
    sim.counts.graphs++;
    return SIM_OK;
}

sim_code sim_graph_destroy(sim_handle_kind kind, const void *handle) {
    SIM_FIND(sim_graph, graph, kind, handle);
    sim_handle_close(kind, handle);
    sim.counts.graphs--;
    sim_graph_release(graph);
    return SIM_OK;
}

/* ---- Launching --------------------------------------------------------------------------------------- */

/* To the checker each node is a stream of its own, named by its operation's number. */
static sim_op *start_node(const graph_node *node, const sim_stream *stream, sim_op *const *started) {
    sim_work work = node->work;
    work.data = work.data ? memcpy(heap_zeroed(work.data_bytes), work.data, work.data_bytes) : NULL;
    work.stream = stream->id;
    sim_op *op = sim_op_create(&work);
    check_stream_create(op->number, CHECK_STREAM_GRAPH, work.context, work.device, (uintptr_t)stream->handle);
    check_order(CHECK_STREAM(stream->id), CHECK_STREAM(op->number));
    sim_op_put_after(op, stream->tail);
    for (size_t i = 0; i < node->after.count; i++) {
        sim_op *earlier = started[node->after.items[i]];
        sim_op_put_after(op, earlier);
        check_order(CHECK_STREAM(earlier->number), CHECK_STREAM(op->number));
    }
    sim_feed_issue(op, op->number, CHECK_IN_GRAPH);
    sim_op_start(op);
    return op;
}

sim_code sim_graph_launch(const void *handle, const void *stream_handle) {
    sim_stream *stream;
    SIM_FIND(sim_graph, graph, SIM_EXECUTABLE, handle);
    SIM_TRY(sim_stream_find(stream_handle, &stream));
    if (stream->capture)
        return sim_capture_spoil(stream->capture, SIM_STREAM_CAPTURE_UNSUPPORTED,
                                 "a graph cannot be launched into a capture");
    SIM_TRY(sim_stream_submit(stream, &(sim_work){.kind = SIM_MARK}, NULL));
    sim_op **started = (sim_op **)heap_zeroed(graph->nodes.count * sizeof(sim_op *));
    for (size_t i = 0; i < graph->nodes.count; i++)
        started[i] = start_node(&graph->nodes.items[i], stream, started);

    sim_op *end = sim_op_create(&(sim_work){.kind = SIM_MARK});
    end->graph = graph;
    graph->references++;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        sim_op_put_after(end, started[i]);
        check_order(CHECK_STREAM(started[i]->number), CHECK_STREAM(stream->id));
        check_stream_destroy(started[i]->number);
        sim_op_release(started[i]);
    }
    free((void *)started);
    sim_op_start(end);
    sim_code code = sim_stream_submit(stream, &(sim_work){.kind = SIM_MARK}, end);
    sim_op_release(end);
    return code;
}
