/* To the checker each node of a launch is a stream of its own, a lane, named by its operation's number. */
#include "sim/core/graph_launch.h"

#include "sim/core/capture.h"
#include "sim/core/event.h"
#include "sim/core/feed.h"
#include "sim/core/graph_memory.h"

#include <string.h>

#define FREES_ON_LAUNCH 1

/* The operation, and the checker's stream, that some nodes of a launch begin after. */
typedef struct origin {
    sim_op *op;
    uint64_t lane;
} origin;

static void follow(sim_op *op, origin earlier) {
    sim_op_put_after(op, earlier.op);
    check_order(CHECK_STREAM(earlier.lane), CHECK_STREAM(op->number));
}

static origin end_of(sim_op *op) {
    return (origin){op, op->number};
}

static sim_op *create_op(sim_work work, const sim_stream *stream, origin start) {
    work.data = work.data ? memcpy(heap_zeroed(work.data_bytes), work.data, work.data_bytes) : NULL;
    work.stream = stream->id;
    if (!work.context) {
        work.context = stream->context->id;
        work.device = stream->context->device;
    }
    sim_op *op = sim_op_create(&work);
    check_stream_create(op->number, CHECK_STREAM_GRAPH, work.context, work.device, (uintptr_t)stream->handle);
    follow(op, start);
    return op;
}

static void retire(sim_op *op) {
    check_stream_destroy(op->number);
    sim_op_release(op);
}

static sim_op *start_graph(const sim_graph *graph, const sim_stream *stream, origin start);

static sim_op *start_node(const sim_node *node, const sim_stream *stream, origin start) {
    const sim_work *work = &node->work;
    bool is_mark = node->is_disabled || work->kind >= SIM_RECORD_EVENT;
    sim_op *op = create_op(is_mark ? (sim_work){.kind = SIM_MARK} : *work, stream, start);
    for (size_t i = 0; i < node->after.count; i++)
        follow(op, end_of(((const sim_node *)sim_handle_object(SIM_NODE, node->after.items[i]))->launched));
    if (work->kind == SIM_RECORD_EVENT || work->kind == SIM_WAIT_EVENT)
        sim_event_launch_node(work, op, op->number);
    if (work->kind == SIM_ALLOCATE || work->kind == SIM_FREE)
        sim_graph_memory_issue(work, op->number);
    sim_feed_issue(op, op->number, CHECK_IN_GRAPH);
    sim_op_start(op);
    if (work->kind != SIM_CHILD_GRAPH)
        return op;
    sim_op *end = start_graph(work->child, stream, end_of(op));
    retire(op);
    return end;
}

/* Returns a mark that follows every node. */
static sim_op *start_graph(const sim_graph *graph, const sim_stream *stream, origin start) {
    sim_node **sorted = sim_graph_sort(graph);
    for (size_t i = 0; i < graph->nodes.count; i++)
        sorted[i]->launched = start_node(sorted[i], stream, start);
    sim_op *end = create_op((sim_work){.kind = SIM_MARK}, stream, start);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        follow(end, end_of(sorted[i]->launched));
        retire(sorted[i]->launched);
    }
    free((void *)sorted);
    sim_op_start(end);
    return end;
}

static sim_code check_allocations(const sim_graph *graph) {
    for (size_t i = 0; i < graph->nodes.count && !(graph->flags & FREES_ON_LAUNCH); i++) {
        const sim_work *work = &graph->nodes.items[i]->work;
        if (work->kind == SIM_ALLOCATE && work->lifetime.block->is_given_out)
            return sim_complain(SIM_INVALID_VALUE, "what the graph's last launch allocated is not yet freed");
    }
    return SIM_OK;
}

sim_code sim_graph_launch(const void *handle, const void *stream_handle) {
    sim_stream *stream;
    SIM_FIND(sim_graph, graph, SIM_EXECUTABLE, handle);
    SIM_TRY(sim_stream_find(stream_handle, &stream));
    if (stream->capture)
        return sim_capture_spoil(stream->capture, SIM_STREAM_CAPTURE_UNSUPPORTED,
                                 "a graph cannot be launched into a capture");
    SIM_TRY(check_allocations(graph));
    /* The launches of one executable graph take turns, whatever their streams. */
    SIM_TRY(sim_stream_submit(stream, &(sim_work){.kind = SIM_MARK}, graph->latest_launch));
    check_order(CHECK_EVENT(graph->id), CHECK_STREAM(stream->id));
    sim_op *end = start_graph(graph, stream, (origin){stream->tail, stream->id});
    end->graph = graph;
    graph->references++;
    sim_op_replace(&graph->latest_launch, end);
    check_order(CHECK_STREAM(end->number), CHECK_EVENT(graph->id));
    check_order(CHECK_STREAM(end->number), CHECK_STREAM(stream->id));
    sim_code code = sim_stream_submit(stream, &(sim_work){.kind = SIM_MARK}, end);
    retire(end);
    return code;
}
