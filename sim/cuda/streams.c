/* CUDA: streams, events and graphs. */
#include "sim/core/capture.h"
#include "sim/core/event.h"
#include "sim/core/graph_launch.h"
#include "sim/core/user_object.h"
#include "sim/cuda/entry.h"

#define MOVE_FLAG 1

ENTRY(cuStreamCreate, (void **stream, unsigned flags), sim_stream_create(stream, flags, 0))
ENTRY(cuStreamCreateWithPriority, (void **stream, unsigned flags, int priority),
      sim_stream_create(stream, flags, priority))
ENTRY(cuStreamDestroy_v2, (void *stream), sim_stream_destroy(stream))
STREAM_ENTRY(cuStreamGetCtx, (void *stream, void *context),
             sim_stream_ask(stream, SIM_STREAM_CONTEXT, context))
STREAM_ENTRY(cuStreamGetDevice, (void *stream, int *device),
             sim_stream_ask(stream, SIM_STREAM_DEVICE, device))
STREAM_ENTRY(cuStreamGetPriority, (void *stream, int *priority),
             sim_stream_ask(stream, SIM_STREAM_PRIORITY, priority))
STREAM_ENTRY(cuStreamGetId, (void *stream, uint64_t *id), sim_stream_ask(stream, SIM_STREAM_ID, id))
STREAM_ENTRY(cuStreamGetFlags, (void *stream, unsigned *flags),
             sim_stream_ask(stream, SIM_STREAM_FLAGS, flags))
STREAM_ENTRY(cuStreamQuery, (void *stream), sim_stream_learn(stream, 0))
STREAM_ENTRY(cuStreamSynchronize, (void *stream), sim_stream_learn(stream, SIM_BLOCKS))
STREAM_ENTRY(cuStreamWaitEvent, (void *stream, void *event, unsigned flags),
             sim_event_wait(stream, event, flags))
STREAM_ENTRY(cuLaunchHostFunc, (void *stream, void (*run)(void *), void *context),
             sim_stream_call(stream, run, context))
STREAM_ENTRY(cuStreamAddCallback, (void *stream, sim_callback *run, void *context, unsigned flags),
             sim_stream_call_back(stream, run, context))
STREAM_ENTRY(cuStreamWaitValue32_v2, (void *stream, uint64_t address, uint32_t value, unsigned flags),
             sim_stream_word(stream, SIM_WAIT_VALUE, address, value, 4, flags))
STREAM_ENTRY(cuStreamWaitValue64_v2, (void *stream, uint64_t address, uint64_t value, unsigned flags),
             sim_stream_word(stream, SIM_WAIT_VALUE, address, value, 8, flags))
STREAM_ENTRY(cuStreamWriteValue32_v2, (void *stream, uint64_t address, uint32_t value, unsigned flags),
             sim_stream_word(stream, SIM_WRITE_VALUE, address, value, 4, 0))
STREAM_ENTRY(cuStreamWriteValue64_v2, (void *stream, uint64_t address, uint64_t value, unsigned flags),
             sim_stream_word(stream, SIM_WRITE_VALUE, address, value, 8, 0))

#define RECORD_ENTRY(name)                                                                                \
    SIM_EXPORT int name(void *event, void *stream) {                                                      \
        return sim_event_note_record(event, stream,                                                       \
                                     SIM_CALL(#name, SIM_NEEDS_HEALTH, sim_event_record(event, stream))); \
    }
RECORD_ENTRY(cuEventRecord)
RECORD_ENTRY(cuEventRecord_ptsz)
STREAM_ENTRY(cuEventRecordWithFlags, (void *event, void *stream, unsigned flags),
             sim_event_record_with_flags(event, stream, flags))
ENTRY(cuEventCreate, (void **event, unsigned flags), sim_event_create(event, flags, true))
ENTRY(cuEventDestroy_v2, (void *event), sim_event_destroy(event))
ENTRY(cuEventQuery, (void *event), sim_event_learn(event, 0))
ENTRY(cuEventSynchronize, (void *event), sim_event_learn(event, SIM_BLOCKS))
ENTRY(cuEventElapsedTime, (float *time, void *start, void *end), sim_event_elapsed(time, start, end))
ENTRY(cuEventElapsedTime_v2, (float *time, void *start, void *end), sim_event_elapsed(time, start, end))

STREAM_ENTRY(cuStreamBeginCapture_v2, (void *stream, int mode), sim_capture_begin(stream, mode))
STREAM_ENTRY(cuStreamEndCapture, (void *stream, void **graph), sim_capture_end(stream, graph))
STREAM_ENTRY(cuStreamIsCapturing, (void *stream, int *status),
             sim_capture_describe(stream, status, NULL, NULL, NULL, NULL))
STREAM_ENTRY(cuStreamGetCaptureInfo_v2,
             (void *stream, int *status, unsigned long long *id, void **graph, void ***nodes, size_t *count),
             sim_capture_describe(stream, status, id, graph, nodes, count))
STREAM_ENTRY(cuStreamGetCaptureInfo_v3,
             (void *stream, int *status, unsigned long long *id, void **graph, void ***nodes,
              const void **edges, size_t *count),
             sim_capture_describe_edges(stream, status, id, graph, nodes, edges, count))
CALM_ENTRY(cuThreadExchangeStreamCaptureMode, (int *mode), sim_capture_exchange_mode(mode))
ENTRY(cuGraphInstantiateWithFlags, (void **executable, void *graph, uint64_t flags),
      sim_graph_instantiate(executable, graph, flags))
STREAM_ENTRY(cuGraphLaunch, (void *executable, void *stream), sim_graph_launch(executable, stream))
ENTRY(cuGraphDestroy, (void *graph), sim_graph_destroy(SIM_GRAPH, graph))
ENTRY(cuGraphExecDestroy, (void *executable), sim_graph_destroy(SIM_EXECUTABLE, executable))
ENTRY(cuUserObjectCreate,
      (void **object, void *context, void (*destroy)(void *), unsigned count, unsigned flags),
      sim_user_object_create(object, context, destroy, count))
ENTRY(cuUserObjectRetain, (void *object, unsigned count), sim_user_object_retain(object, count))
ENTRY(cuUserObjectRelease, (void *object, unsigned count), sim_user_object_release(object, count))
ENTRY(cuGraphRetainUserObject, (void *graph, void *object, unsigned count, unsigned flags),
      sim_graph_keep(graph, object, count, flags == MOVE_FLAG))
