#include "sim/core/event.h"

#include "sim/core/capture.h"
#include "sim/core/handle.h"
#include "sim/core/stream.h"
#include "sim/core/world.h"

#include <stdio.h>

typedef struct sim_event {
    void *handle;
    uint64_t id;
    const sim_context *context;
    bool is_timed, releases;
    sim_op *op;
    uint64_t capture; /* in which it was last recorded, or 0 */
    sim_nodes frontier;
    uint64_t stream; /* the id of the stream of its last record, or 0 */
} sim_event;

sim_code sim_event_check_stream(const void *handle, bool is_host_asking) {
    SIM_FIND(sim_event, event, SIM_EVENT, handle);
    if (!event->stream || event->capture)
        return SIM_OK;
    sim_stream *stream = sim_stream_with_id(event->context, event->stream);
    if (stream && stream->capture)
        return sim_capture_spoil(stream->capture, SIM_CAPTURED_EVENT,
                                 "the stream of the event's last record is capturing now");
    if (stream || !is_host_asking)
        return SIM_OK;
    return sim_complain(SIM_INVALID_HANDLE,
                        "this version of ROCm would read the event's stream, which was destroyed");
}

sim_code sim_event_create(void **out_handle, unsigned flags, bool releases) {
    sim_context *context;
    SIM_NEED(out_handle);
    SIM_TRY(sim_context_current(&context));
    sim_event *event = heap_zeroed(sizeof *event);
    *event = (sim_event){.id = sim_new_id(),
                         .context = context,
                         .is_timed = !(flags & SIM_EVENT_UNTIMED),
                         .releases = releases};
    *out_handle = event->handle = sim_handle_open(SIM_EVENT, event);
    sim.counts.events++;
    return SIM_OK;
}

sim_code sim_event_destroy(const void *handle) {
    SIM_FIND(sim_event, event, SIM_EVENT, handle);
    check_event_destroy(event->id);
    sim_handle_close(SIM_EVENT, handle);
    sim_op_release(event->op);
    free((void *)event->frontier.items);
    free(event);
    sim.counts.events--;
    return SIM_OK;
}

void sim_event_end_context(const sim_context *context) {
    size_t cursor = 0;
    for (const sim_event *event; (event = sim_handle_next(SIM_EVENT, &cursor));)
        if (event->context == context)
            sim_event_destroy(event->handle);
}

sim_code sim_event_record(const void *handle, const void *stream_handle) {
    sim_stream *stream;
    SIM_FIND(sim_event, event, SIM_EVENT, handle);
    SIM_TRY(sim_stream_find(stream_handle, &stream));
    if (event->context != stream->context)
        return sim_complain(SIM_INVALID_HANDLE,
                            "the event (of device %d) and the stream (of device %d) have different contexts",
                            event->context->device, stream->context->device);
    event->stream = stream->id;
    if (stream->capture) {
        SIM_TRY(sim_capture_admit(stream));
        event->capture = stream->capture->id;
        event->frontier.count = 0;
        sim_nodes_add_all(&event->frontier, &stream->frontier);
        return SIM_OK;
    }
    SIM_TRY(sim_stream_submit(stream, &(sim_work){.kind = SIM_MARK}, NULL));
    event->capture = 0;
    sim_op_replace(&event->op, stream->tail);
    check_order(CHECK_STREAM(stream->id), CHECK_EVENT(event->id));
    return SIM_OK;
}

sim_code sim_event_add_node(const void *handle, const void *stream_handle, sim_work_kind kind) {
    sim_stream *stream;
    SIM_FIND(sim_event, event, SIM_EVENT, handle);
    SIM_TRY(sim_stream_find(stream_handle, &stream));
    if (!sim_stream_defers(stream))
        return sim_complain(SIM_ILLEGAL_STATE, "an external event needs a stream that is capturing");
    return sim_stream_submit(stream, &(sim_work){.kind = kind, .event = handle}, NULL);
}

void sim_event_launch_node(const sim_work *work, sim_op *op, uint64_t lane) {
    sim_event *event = sim_handle_object(SIM_EVENT, work->event);
    if (event && work->kind == SIM_WAIT_EVENT) {
        sim_op_put_after(op, event->op);
        check_order(CHECK_EVENT(event->id), CHECK_STREAM(lane));
    } else if (event) {
        event->capture = event->stream = 0;
        sim_op_replace(&event->op, op);
        check_order(CHECK_STREAM(lane), CHECK_EVENT(event->id));
    }
}

sim_code sim_event_record_with_flags(const void *handle, const void *stream_handle, unsigned flags) {
    return flags ? sim_event_add_node(handle, stream_handle, SIM_RECORD_EVENT)
                 : sim_event_record(handle, stream_handle);
}

sim_code sim_event_note_record(const void *handle, const void *stream_handle, sim_code code) {
    if (code == SIM_OK || sim_is_forked() || !sim.is_checking)
        return code;
    sim_stream *stream;
    char reason[32];
    snprintf(reason, sizeof reason, "error %d", code);
    sim_lock();
    const sim_event *event = sim_handle_object(SIM_EVENT, handle);
    if (event && sim_stream_find(stream_handle, &stream) == SIM_OK)
        check_record_failed(stream->id, event->id, reason);
    sim_unlock();
    return code;
}

sim_code sim_event_wait(const void *stream_handle, const void *handle, unsigned flags) {
    sim_stream *stream;
    SIM_FIND(sim_event, event, SIM_EVENT, handle);
    SIM_TRY(sim_stream_find(stream_handle, &stream));
    if (flags)
        return sim_event_add_node(handle, stream_handle, SIM_WAIT_EVENT);
    SIM_TRY(sim_capture_admit(stream));
    if (event->capture)
        return sim_capture_join(stream, event->capture, &event->frontier);
    if (stream->capture && event->op)
        return sim_capture_spoil(stream->capture, SIM_STREAM_CAPTURE_ISOLATION,
                                 "the event was recorded outside the capture");
    if (stream->capture)
        return SIM_OK;
    SIM_TRY(sim_stream_submit(stream, &(sim_work){.kind = SIM_MARK}, event->op));
    check_order(CHECK_EVENT(event->id), CHECK_STREAM(stream->id));
    return SIM_OK;
}

sim_code sim_event_learn(const void *handle, unsigned how) {
    SIM_FIND(sim_event, event, SIM_EVENT, handle);
    if (event->capture)
        return sim_capture_spoil(sim_capture_find(event->capture), SIM_CAPTURED_EVENT,
                                 "the event was recorded in a capture");
    SIM_TRY(sim_capture_forbid_unsafe_call());
    return sim_host_learn(event->op, CHECK_EVENT(event->id), how | (event->releases ? SIM_RELEASES : 0));
}

sim_code sim_event_elapsed(float *out_milliseconds, const void *start_handle, const void *end_handle) {
    SIM_NEED(out_milliseconds);
    SIM_FIND(sim_event, start, SIM_EVENT, start_handle);
    SIM_FIND(sim_event, end, SIM_EVENT, end_handle);
    if (!start->op || !end->op || !start->is_timed || !end->is_timed)
        return sim_complain(SIM_INVALID_HANDLE, "both events must be timed, and recorded");
    /* This is a query of both, during which other threads may destroy them. */
    sim_op *first = sim_op_retain(start->op), *last = sim_op_retain(end->op);
    uint64_t start_id = start->id;
    sim_code code = sim_host_learn(last, CHECK_EVENT(end->id), 0);
    if (code == SIM_OK)
        code = sim_host_learn(first, CHECK_EVENT(start_id), 0);
    if (code == SIM_OK)
        *out_milliseconds = (float)((last->finished_at - first->finished_at) * 1e3);
    sim_op_release(first);
    sim_op_release(last);
    return code;
}
