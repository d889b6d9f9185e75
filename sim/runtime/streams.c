/* CUDA's runtime: streams, events and capture. */
#include "sim/core/capture.h"
#include "sim/core/event.h"
#include "sim/runtime/entry.h"

RUNTIME_ENTRY(cudaStreamCreate, (void **stream), sim_stream_create(stream, 0, 0))
RUNTIME_ENTRY(cudaStreamCreateWithFlags, (void **stream, unsigned flags), sim_stream_create(stream, flags, 0))
RUNTIME_ENTRY(cudaStreamCreateWithPriority, (void **stream, unsigned flags, int priority),
              sim_stream_create(stream, flags, priority))
RUNTIME_ENTRY(cudaDeviceGetStreamPriorityRange, (int *least, int *greatest),
              sim_stream_priorities(least, greatest))
RUNTIME_ENTRY(cudaStreamDestroy, (void *stream), sim_stream_destroy(stream))
RUNTIME_STREAM_ENTRY(cudaStreamGetDevice, (void *stream, int *device),
                     sim_stream_ask(stream, SIM_STREAM_DEVICE, device))
RUNTIME_STREAM_ENTRY(cudaStreamGetPriority, (void *stream, int *priority),
                     sim_stream_ask(stream, SIM_STREAM_PRIORITY, priority))
RUNTIME_STREAM_ENTRY(cudaStreamGetId, (void *stream, uint64_t *id), sim_stream_ask(stream, SIM_STREAM_ID, id))
RUNTIME_STREAM_ENTRY(cudaStreamGetFlags, (void *stream, unsigned *flags),
                     sim_stream_ask(stream, SIM_STREAM_FLAGS, flags))
RUNTIME_STREAM_ENTRY(cudaStreamQuery, (void *stream), sim_stream_learn(stream, 0))
RUNTIME_STREAM_ENTRY(cudaStreamSynchronize, (void *stream), sim_stream_learn(stream, SIM_BLOCKS))
RUNTIME_STREAM_ENTRY(cudaStreamWaitEvent, (void *stream, void *event, unsigned flags),
                     sim_event_wait(stream, event, flags))
RUNTIME_STREAM_ENTRY(cudaLaunchHostFunc, (void *stream, void (*run)(void *), void *context),
                     sim_stream_call(stream, run, context))
RUNTIME_STREAM_ENTRY(cudaStreamAddCallback, (void *stream, sim_callback *run, void *context, unsigned flags),
                     sim_stream_call_back(stream, run, context))

/* A stream's attributes only tune a real GPU. */
RUNTIME_STREAM_ENTRY(cudaStreamSetAttribute, (void *stream, int attribute, const void *value),
                     sim_stream_find(stream, &(sim_stream *){0}))

#define RECORD_ENTRY(name, parameters, flags)                                                        \
    SIM_EXPORT int name parameters {                                                                 \
        sim_code code = RUNTIME_CALL(#name, SIM_NEEDS_HEALTH,                                        \
                                     IN_CONTEXT(sim_event_record_with_flags(event, stream, flags))); \
        return sim_event_note_record(event, stream, code);                                           \
    }
RECORD_ENTRY(cudaEventRecord, (void *event, void *stream), 0)
RECORD_ENTRY(cudaEventRecord_ptsz, (void *event, void *stream), 0)
RECORD_ENTRY(cudaEventRecordWithFlags, (void *event, void *stream, unsigned flags), flags)
RECORD_ENTRY(cudaEventRecordWithFlags_ptsz, (void *event, void *stream, unsigned flags), flags)
RUNTIME_ENTRY(cudaEventCreate, (void **event), sim_event_create(event, 0, true))
RUNTIME_ENTRY(cudaEventCreateWithFlags, (void **event, unsigned flags), sim_event_create(event, flags, true))
RUNTIME_ENTRY(cudaEventDestroy, (void *event), sim_event_destroy(event))
RUNTIME_ENTRY(cudaEventQuery, (void *event), sim_event_learn(event, 0))
RUNTIME_ENTRY(cudaEventSynchronize, (void *event), sim_event_learn(event, SIM_BLOCKS))
RUNTIME_ENTRY(cudaEventElapsedTime, (float *time, void *start, void *end),
              sim_event_elapsed(time, start, end))
RUNTIME_ENTRY(cudaEventElapsedTime_v2, (float *time, void *start, void *end),
              sim_event_elapsed(time, start, end))

RUNTIME_STREAM_ENTRY(cudaStreamBeginCapture, (void *stream, int mode), sim_capture_begin(stream, mode))
RUNTIME_STREAM_ENTRY(cudaStreamBeginCaptureToGraph,
                     (void *stream, void *graph, void **after, const void *edges, size_t count, int mode),
                     sim_capture_begin_in(stream, mode, graph, &(sim_nodes){after, count, count}))
RUNTIME_STREAM_ENTRY(cudaStreamEndCapture, (void *stream, void **graph), sim_capture_end(stream, graph))
RUNTIME_STREAM_ENTRY(cudaStreamIsCapturing, (void *stream, int *status),
                     sim_capture_describe(stream, status, NULL, NULL, NULL, NULL))
RUNTIME_STREAM_ENTRY(cudaStreamGetCaptureInfo_v2,
                     (void *stream, int *status, unsigned long long *id, void **graph, void ***nodes,
                      size_t *count),
                     sim_capture_describe(stream, status, id, graph, nodes, count))
RUNTIME_STREAM_ENTRY(cudaStreamGetCaptureInfo_v3,
                     (void *stream, int *status, unsigned long long *id, void **graph, void ***nodes,
                      const void **edges, size_t *count),
                     sim_capture_describe_edges(stream, status, id, graph, nodes, edges, count))
RUNTIME_STREAM_ENTRY(cudaStreamGetCaptureInfo,
                     (void *stream, int *status, unsigned long long *id, void **graph, void ***nodes,
                      const void **edges, size_t *count),
                     sim_capture_describe_edges(stream, status, id, graph, nodes, edges, count))
RUNTIME_STREAM_ENTRY(cudaStreamUpdateCaptureDependencies_v2,
                     (void *stream, void **nodes, const void *edges, size_t count, unsigned replaces),
                     sim_capture_set_frontier(stream, &(sim_nodes){nodes, count, count}, replaces))
CALM_RUNTIME_ENTRY(cudaThreadExchangeStreamCaptureMode, (int *mode), sim_capture_exchange_mode(mode))
