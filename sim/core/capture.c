#include "sim/core/capture.h"

#include "sim/core/handle.h"
#include "sim/core/world.h"

static LIST(sim_capture *) captures;

sim_capture *sim_capture_find(uint64_t id) {
    for (size_t i = 0; i < captures.count; i++)
        if (captures.items[i]->id == id)
            return captures.items[i];
    return NULL;
}

/* ---- What breaks a capture --------------------------------------------------------------------------- */

sim_code sim_capture_spoil(sim_capture *capture, sim_code code, const char *reason) {
    if (capture)
        capture->is_spoiled = true;
    return sim_complain(code, "%s%s", reason, capture ? "; the capture is invalidated" : "");
}

static sim_capture *capture_in(const sim_context *context, bool only_blocking) {
    for (size_t i = 0; i < captures.count; i++) {
        sim_capture *capture = captures.items[i];
        for (size_t k = 0; k < capture->streams.count; k++) {
            const sim_stream *stream = capture->streams.items[k];
            if (stream->context == context && !(only_blocking && stream->kind == CHECK_STREAM_NON_BLOCKING))
                return capture;
        }
    }
    return NULL;
}

static sim_capture *capture_that_legacy_would_follow(const sim_stream *stream) {
    return stream->kind == CHECK_STREAM_LEGACY ? capture_in(stream->context, true) : NULL;
}

sim_code sim_capture_admit(sim_stream *stream) {
    sim_capture *blocking = capture_that_legacy_would_follow(stream);
    if (blocking)
        return sim_capture_spoil(blocking, SIM_STREAM_CAPTURE_IMPLICIT,
                                 "the legacy stream is used while a blocking stream captures");
    return stream->capture && stream->capture->is_spoiled ? SIM_STREAM_CAPTURE_INVALIDATED : SIM_OK;
}

sim_code sim_capture_forbid_unsafe_call(void) {
    for (size_t i = 0; i < captures.count && sim_self.capture_mode != SIM_CAPTURE_RELAXED; i++) {
        sim_capture *capture = captures.items[i];
        bool is_barred = capture->thread == sim_self.id ? capture->mode != SIM_CAPTURE_RELAXED
                                                        : capture->mode == SIM_CAPTURE_GLOBAL &&
                                                              sim_self.capture_mode == SIM_CAPTURE_GLOBAL;
        if (is_barred)
            return sim_capture_spoil(capture, SIM_STREAM_CAPTURE_UNSUPPORTED,
                                     "this call is barred during a capture, unless its thread is relaxed");
    }
    return SIM_OK;
}

sim_code sim_capture_forbid_in_context(const sim_context *context) {
    sim_capture *capture = capture_in(context, false);
    return capture ? sim_capture_spoil(capture, SIM_STREAM_CAPTURE_UNSUPPORTED,
                                       "a stream of the context is capturing")
                   : SIM_OK;
}

sim_code sim_capture_exchange_mode(int *mode) {
    SIM_NEED(mode);
    int wanted = *mode;
    if (wanted < SIM_CAPTURE_GLOBAL || wanted > SIM_CAPTURE_RELAXED)
        return sim_complain(SIM_INVALID_VALUE, "unknown mode %d", wanted);
    *mode = sim_self.capture_mode;
    sim_self.capture_mode = wanted;
    return SIM_OK;
}

/* ---- Capturing --------------------------------------------------------------------------------------- */

static void enlist(sim_capture *capture, sim_stream *stream) {
    stream->capture = capture;
    stream->frontier.count = 0;
    LIST_PUSH(capture->streams, stream);
}

static sim_code begin(const void *stream_handle, int mode, sim_graph *graph, const sim_nodes *after) {
    sim_stream *stream;
    SIM_TRY(sim_stream_find(stream_handle, &stream));
    if (mode < SIM_CAPTURE_GLOBAL || mode > SIM_CAPTURE_RELAXED)
        return sim_complain(SIM_INVALID_VALUE, "unknown mode %d", mode);
    if (stream->kind == CHECK_STREAM_LEGACY)
        return sim_complain(SIM_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
    if (stream->capture)
        return sim_complain(SIM_ILLEGAL_STATE, "the stream is capturing already");
    sim_capture *capture = heap_zeroed(sizeof *capture);
    *capture = (sim_capture){
        .id = sim_new_id(), .thread = sim_self.id, .mode = (sim_capture_mode)mode, .origin = stream};
    capture->owns_graph = !graph;
    capture->graph = graph ? graph : sim_graph_create(&capture->graph_handle);
    capture->graph_handle = capture->graph->handle;
    capture->graph->references++;
    enlist(capture, stream);
    sim_nodes_add_all(&stream->frontier, after);
    LIST_PUSH(captures, capture);
    return SIM_OK;
}

sim_code sim_capture_begin(const void *stream_handle, int mode) {
    return begin(stream_handle, mode, NULL, &(sim_nodes){0});
}

sim_code sim_capture_begin_in(const void *stream_handle, int mode, const void *graph_handle,
                              const sim_nodes *after) {
    SIM_FIND(sim_graph, graph, SIM_GRAPH, graph_handle);
    SIM_TRY(sim_graph_check_nodes(graph, after));
    return begin(stream_handle, mode, graph, after);
}

sim_code sim_capture_set_frontier(const void *stream_handle, const sim_nodes *nodes, bool replaces) {
    sim_stream *stream;
    SIM_TRY(sim_stream_find(stream_handle, &stream));
    if (!stream->capture)
        return sim_complain(SIM_ILLEGAL_STATE, "the stream is not capturing");
    SIM_TRY(sim_graph_check_nodes(stream->capture->graph, nodes));
    /* `nodes` may be the frontier itself, as sim_capture_describe() gave it. */
    sim_nodes frontier = {0};
    if (!replaces)
        sim_nodes_add_all(&frontier, &stream->frontier);
    sim_nodes_add_all(&frontier, nodes);
    free((void *)stream->frontier.items);
    stream->frontier = frontier;
    return SIM_OK;
}

sim_code sim_capture_forbid_graph(const sim_graph *graph) {
    for (size_t i = 0; i < captures.count; i++)
        if (captures.items[i]->graph == graph)
            return sim_complain(SIM_STREAM_CAPTURE_UNSUPPORTED, "a stream is capturing into the graph");
    return SIM_OK;
}

void sim_capture_add(sim_stream *stream, const sim_work *work) {
    sim_graph *graph = stream->capture->graph;
    void *node = sim_graph_add(graph, work, &stream->frontier);
    graph->nodes.items[graph->nodes.count - 1]->is_captured = true;
    stream->frontier.count = 0;
    LIST_PUSH(stream->frontier, node);
}

sim_code sim_capture_join(sim_stream *stream, uint64_t id, const sim_nodes *frontier) {
    sim_capture *capture = sim_capture_find(id);
    if (!capture)
        return sim_capture_spoil(stream->capture,
                                 stream->capture ? SIM_STREAM_CAPTURE_ISOLATION : SIM_INVALID_VALUE,
                                 "the event was recorded in a capture that has ended");
    if (stream->kind == CHECK_STREAM_LEGACY)
        return sim_capture_spoil(capture, SIM_STREAM_CAPTURE_IMPLICIT,
                                 "the legacy stream cannot join a capture");
    if (stream->capture && stream->capture != capture) {
        capture->is_spoiled = true;
        return sim_capture_spoil(stream->capture, SIM_STREAM_CAPTURE_MERGE,
                                 "the event is of another capture");
    }
    if (!stream->capture)
        enlist(capture, stream);
    sim_nodes_add_all(&stream->frontier, frontier);
    return SIM_OK;
}

static void dissolve(sim_capture *capture) {
    for (size_t i = 0; i < capture->streams.count; i++)
        capture->streams.items[i]->capture = NULL;
    for (size_t i = 0; i < captures.count; i++)
        if (captures.items[i] == capture)
            captures.items[i] = captures.items[--captures.count];
    if (capture->is_spoiled && capture->owns_graph && capture->graph->handle)
        sim_graph_destroy(SIM_GRAPH, capture->graph_handle);
    sim_graph_release(capture->graph);
    free((void *)capture->streams.items);
    free(capture);
}

sim_code sim_capture_end(const void *stream_handle, void **out_graph) {
    sim_stream *stream;
    void *unwanted;
    SIM_TRY(sim_stream_find(stream_handle, &stream));
    sim_capture *capture = stream->capture;
    out_graph = !out_graph && capture && !capture->owns_graph ? &unwanted : out_graph;
    SIM_NEED(out_graph);
    *out_graph = NULL;
    if (!capture)
        return sim_complain(SIM_ILLEGAL_STATE, "the stream is not capturing");
    if (capture->origin != stream)
        return sim_capture_spoil(capture, SIM_STREAM_CAPTURE_UNMATCHED,
                                 "the capture began on another stream");
    sim_code code = SIM_OK;
    if (capture->mode != SIM_CAPTURE_RELAXED && capture->thread != sim_self.id)
        code =
            sim_capture_spoil(capture, SIM_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
    else if (capture->is_spoiled)
        code = SIM_STREAM_CAPTURE_INVALIDATED;
    else if (!sim_graph_ends_in(capture->graph, &stream->frontier, capture->id))
        code = sim_capture_spoil(capture, SIM_STREAM_CAPTURE_UNJOINED, "a stream's work has not rejoined");
    else
        *out_graph = capture->graph_handle;
    dissolve(capture);
    return code;
}

void sim_capture_abandon(sim_stream *stream) {
    sim_capture *capture = stream->capture;
    if (capture && capture->origin == stream) {
        capture->is_spoiled = true;
        dissolve(capture);
    } else if (capture) {
        for (size_t i = 0; i < capture->streams.count; i++)
            if (capture->streams.items[i] == stream)
                capture->streams.items[i] = capture->streams.items[--capture->streams.count];
        stream->capture = NULL;
    }
}

sim_code sim_capture_describe(const void *stream_handle, int *out_status, unsigned long long *out_id,
                              void **out_graph, void ***out_frontier, size_t *out_count) {
    sim_stream *stream;
    SIM_NEED(out_status);
    SIM_TRY(sim_stream_find(stream_handle, &stream));
    if (capture_that_legacy_would_follow(stream))
        return SIM_STREAM_CAPTURE_IMPLICIT;
    const sim_capture *capture = stream->capture;
    *out_status = capture ? 1 + capture->is_spoiled : 0;
    if (*out_status == 1 && out_id)
        *out_id = capture->id;
    if (*out_status == 1 && out_graph)
        *out_graph = capture->graph_handle;
    if (*out_status == 1 && out_frontier)
        *out_frontier = stream->frontier.items;
    if (*out_status == 1 && out_count)
        *out_count = stream->frontier.count;
    return SIM_OK;
}

sim_code sim_capture_describe_edges(const void *stream_handle, int *out_status, unsigned long long *out_id,
                                    void **out_graph, void ***out_frontier, const void **out_edges,
                                    size_t *out_count) {
    static LIST(uint64_t) zeros;
    size_t count = 0;
    SIM_TRY(sim_capture_describe(stream_handle, out_status, out_id, out_graph, out_frontier, &count));
    while (zeros.count <= count)
        LIST_PUSH(zeros, 0);
    if (out_edges)
        *out_edges = zeros.items;
    if (out_count)
        *out_count = count;
    return SIM_OK;
}
