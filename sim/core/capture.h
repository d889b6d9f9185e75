/* Stream capture, and the calls that break one. */
#ifndef SIM_CORE_CAPTURE_H
#define SIM_CORE_CAPTURE_H

#include "sim/core/stream.h"

typedef enum sim_capture_mode {
    SIM_CAPTURE_GLOBAL,
    SIM_CAPTURE_THREAD_LOCAL,
    SIM_CAPTURE_RELAXED,
} sim_capture_mode;

typedef struct sim_capture {
    uint64_t id, thread;
    sim_capture_mode mode;
    bool is_spoiled, owns_graph;
    sim_stream *origin;
    LIST(sim_stream *) streams;
    sim_graph *graph;
    void *graph_handle;
} sim_capture;

sim_code sim_capture_begin(const void *stream_handle, int mode);
/* The nodes go to a graph that exists, and the first follow `after`. */
sim_code sim_capture_begin_in(const void *stream_handle, int mode, const void *graph_handle,
                              const sim_nodes *after);

/* Adds to the nodes that the stream's next work follows, or replaces them. */
sim_code sim_capture_set_frontier(const void *stream_handle, const sim_nodes *nodes, bool replaces);

sim_code sim_capture_end(const void *stream_handle, void **out_graph);
sim_code sim_capture_exchange_mode(int *mode);

/* Any of the outputs but the first may be null. The status is 0 for none, 1 active, 2 invalidated. */
sim_code sim_capture_describe(const void *stream_handle, int *out_status, unsigned long long *out_id,
                              void **out_graph, void ***out_frontier, size_t *out_count);

/* The same, with CUDA's data for each edge. Every edge here is the usual kind, whose data is zeros. */
sim_code sim_capture_describe_edges(const void *stream_handle, int *out_status, unsigned long long *out_id,
                                    void **out_graph, void ***out_frontier, const void **out_edges,
                                    size_t *out_count);

/* Null once the capture has ended. */
sim_capture *sim_capture_find(uint64_t id);

/* Invalidates the capture, if there is one, and complains. */
sim_code sim_capture_spoil(sim_capture *capture, sim_code code, const char *reason);

/* Each returns the error, and invalidates whatever captures the call breaks. */
sim_code sim_capture_admit(sim_stream *stream);
sim_code sim_capture_forbid_unsafe_call(void);
sim_code sim_capture_forbid_in_context(const sim_context *context);

void sim_capture_add(sim_stream *stream, const sim_work *work);
sim_code sim_capture_join(sim_stream *stream, uint64_t id, const sim_nodes *frontier);

/* For a node, and for a stream, that is being destroyed. */
sim_code sim_capture_forbid_graph(const sim_graph *graph);
void sim_capture_abandon(sim_stream *stream);

#endif
