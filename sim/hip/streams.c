/* HIP: streams, events and graphs. */
#include "sim/core/capture.h"
#include "sim/core/event.h"
#include "sim/core/graph_launch.h"
#include "sim/core/user_object.h"
#include "sim/hip/entry.h"

#define MOVE_FLAG 1
#define FIRST_WITH_STREAM_IDS 701
#define FIRST_WHOSE_EVENTS_READ_STREAMS 602
#define LAST_WHOSE_EVENTS_READ_STREAMS 702

static sim_code check_event(const void *event, bool is_host_asking) {
    int version = sim.settings.hip_version;
    return version >= FIRST_WHOSE_EVENTS_READ_STREAMS && version <= LAST_WHOSE_EVENTS_READ_STREAMS
               ? sim_event_check_stream(event, is_host_asking)
               : SIM_OK;
}

static sim_code wait_for_event(const void *stream, const void *event, unsigned flags) {
    SIM_TRY(check_event(event, false));
    return sim_event_wait(stream, event, flags);
}

static sim_code learn_of_event(const void *event, unsigned how) {
    SIM_TRY(check_event(event, true));
    return sim_event_learn(event, how);
}

static sim_code id_of_stream(const void *handle, uint64_t *out_id) {
    if (sim.settings.hip_version < FIRST_WITH_STREAM_IDS)
        return sim_complain(SIM_NOT_SUPPORTED, "this version of HIP has no such function");
    return sim_stream_ask(handle, SIM_STREAM_ID, out_id);
}

HIP_ENTRY(hipStreamCreate, (void **stream), sim_stream_create(stream, 0, 0))
HIP_ENTRY(hipStreamCreateWithFlags, (void **stream, unsigned flags), sim_stream_create(stream, flags, 0))
HIP_ENTRY(hipStreamCreateWithPriority, (void **stream, unsigned flags, int priority),
          sim_stream_create(stream, flags, priority))
HIP_ENTRY(hipStreamDestroy, (void *stream), sim_stream_destroy(stream))
HIP_ENTRY(hipStreamGetDevice, (void *stream, int *device), sim_stream_ask(stream, SIM_STREAM_DEVICE, device))
HIP_ENTRY(hipStreamGetFlags, (void *stream, unsigned *flags), sim_stream_ask(stream, SIM_STREAM_FLAGS, flags))
HIP_ENTRY(hipStreamGetPriority, (void *stream, int *priority),
          sim_stream_ask(stream, SIM_STREAM_PRIORITY, priority))
HIP_ENTRY(hipDeviceGetStreamPriorityRange, (int *least, int *greatest),
          sim_stream_priorities(least, greatest))
HIP_ENTRY(hipStreamAddCallback, (void *stream, sim_callback *run, void *context, unsigned flags),
          sim_stream_call_back(stream, run, context))
HIP_ENTRY(hipStreamGetId, (void *stream, uint64_t *id), id_of_stream(stream, id))
HIP_ENTRY(hipStreamQuery, (void *stream), sim_stream_learn(stream, 0))
HIP_ENTRY(hipStreamSynchronize, (void *stream), sim_stream_learn(stream, SIM_BLOCKS))
HIP_ENTRY(hipStreamWaitEvent, (void *stream, void *event, unsigned flags),
          wait_for_event(stream, event, flags))
HIP_ENTRY(hipLaunchHostFunc, (void *stream, void (*run)(void *), void *context),
          sim_stream_call(stream, run, context))

SIM_EXPORT int hipEventRecord(void *event, void *stream) {
    sim_code code = SIM_CALL("hipEventRecord", SIM_NEEDS_HEALTH, sim_event_record(event, stream));
    return sim_hip_remember(sim_event_note_record(event, stream, code));
}

HIP_ENTRY(hipEventCreate, (void **event), sim_event_create(event, 0, false))
HIP_ENTRY(hipEventCreateWithFlags, (void **event, unsigned flags),
          sim_event_create(event, flags, (flags & hipEventReleaseToSystem) != 0))
HIP_ENTRY(hipEventDestroy, (void *event), sim_event_destroy(event))
HIP_ENTRY(hipEventQuery, (void *event), learn_of_event(event, 0))
HIP_ENTRY(hipEventSynchronize, (void *event), learn_of_event(event, SIM_BLOCKS))
HIP_ENTRY(hipEventElapsedTime, (float *time, void *start, void *end), sim_event_elapsed(time, start, end))

HIP_ENTRY(hipStreamBeginCapture, (void *stream, int mode), sim_capture_begin(stream, mode))
HIP_ENTRY(hipStreamEndCapture, (void *stream, void **graph), sim_capture_end(stream, graph))
HIP_ENTRY(hipStreamIsCapturing, (void *stream, int *status),
          sim_capture_describe(stream, status, NULL, NULL, NULL, NULL))
HIP_ENTRY(hipStreamGetCaptureInfo_v2,
          (void *stream, int *status, unsigned long long *id, void **graph, void ***nodes, size_t *count),
          sim_capture_describe(stream, status, id, graph, nodes, count))
CALM_HIP_ENTRY(hipThreadExchangeStreamCaptureMode, (int *mode), sim_capture_exchange_mode(mode))
HIP_ENTRY(hipGraphInstantiateWithFlags, (void **executable, void *graph, uint64_t flags),
          sim_graph_instantiate(executable, graph, flags))
HIP_ENTRY(hipGraphInstantiate, (void **executable, void *graph), sim_graph_instantiate(executable, graph, 0))
HIP_ENTRY(hipGraphLaunch, (void *executable, void *stream), sim_graph_launch(executable, stream))
HIP_ENTRY(hipGraphDestroy, (void *graph), sim_graph_destroy(SIM_GRAPH, graph))
HIP_ENTRY(hipGraphExecDestroy, (void *executable), sim_graph_destroy(SIM_EXECUTABLE, executable))
HIP_ENTRY(hipUserObjectCreate,
          (void **object, void *context, void (*destroy)(void *), unsigned count, unsigned flags),
          sim_user_object_create(object, context, destroy, count))
HIP_ENTRY(hipUserObjectRelease, (void *object, unsigned count), sim_user_object_release(object, count))
HIP_ENTRY(hipGraphRetainUserObject, (void *graph, void *object, unsigned count, unsigned flags),
          sim_graph_keep(graph, object, count, flags == MOVE_FLAG))
