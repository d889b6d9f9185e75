/* Marking a stream, and waiting for one. */
#include "base/interrupt.h"
#include "base/log.h"
#include "order/operation.h"
#include "order/timeline.h"

#include <inttypes.h>

/* An operation with no uses finds the right timeline, for this thread and for a capture. */
static tow_status begin_empty(tow__operation *operation, tow_stream *stream) {
    TOW__TRY(tow__operation_prepare(operation, stream));
    return tow__operation_begin(operation, NULL, 0, 0);
}

tow_status tow__stream_mark(tow_stream *stream, tow__mark *out_mark) {
    tow__operation operation;
    TOW__TRY(begin_empty(&operation, stream));
    return tow__operation_end(&operation, out_mark);
}

tow_status tow__stream_follow(tow_stream *stream, tow__mark mark) {
    if (!stream)
        return tow__mark_wait(mark);
    tow__operation operation;
    TOW__TRY(begin_empty(&operation, stream));
    tow_status status = tow__timeline_follow(operation.timeline, &operation.queue, mark);
    tow__operation_abandon(&operation);
    return status;
}

tow_status tow__stream_follow_stream(tow_stream *stream, tow_stream *leader) {
    tow__mark mark;
    if (stream == leader)
        return TOW_OK;
    TOW__TRY(tow__stream_mark(leader, &mark));
    return tow__stream_follow(stream, mark);
}

/* The driver's wait for a stream cannot be given up, but a wait for a mark can. */
static tow_status wait_interruptibly(tow__timeline *timeline) {
    tow__mark mark;
    if (!tow__interrupt_is_set())
        return TOW_OK;
    TOW__TRY(tow__timeline_record(timeline, &mark));
    return tow__mark_wait(mark);
}

static tow_status synchronize(tow_stream *stream, bool reporting) {
    tow__operation operation;
    TOW__TRY(tow__operation_prepare(&operation, stream));
    if (operation.capture_id != 0)
        return tow__fail(TOW_ERROR_CAPTURE, "the stream is capturing, so the host cannot wait for it");
    TOW__TRY(tow__operation_begin(&operation, NULL, 0, 0));
    tow__log(TOW__LOG_WAITS, "the host waits for stream %" PRIu64 " on device %d", operation.queue.id,
             operation.queue.device->ordinal);
    tow__mark latest = tow__timeline_latest(operation.timeline);
    tow_status status = reporting ? wait_interruptibly(operation.timeline) : TOW_OK;
    if (status == TOW_OK)
        status = tow__queue_synchronize(&operation.queue);
    if (status == TOW_OK) {
        atomic_store_explicit(&operation.timeline->has_unmarked_wait, false, memory_order_relaxed);
        tow__mark_set_complete(latest);
        status = reporting ? tow__mark_report(latest) : TOW_OK;
    }
    tow__operation_abandon(&operation);
    return status;
}

tow_status tow__stream_synchronize(tow_stream *stream) {
    return synchronize(stream, false);
}

tow_status tow__stream_synchronize_and_report(tow_stream *stream) {
    return synchronize(stream, true);
}
