#include "order/stream.h"

#include "base/heap.h"
#include "order/group.h"

static tow_status make_stream(tow__group *group, const tow__queue *queue, bool owned,
                              tow_stream **out_stream) {
    tow_stream *stream = tow__heap_allocate_aligned(_Alignof(tow_stream), sizeof *stream);
    if (!stream)
        return TOW_ERROR_OUT_OF_MEMORY;
    *stream = (tow_stream){.runtime = group->runtime, .queue = *queue, .group = group, .owned = owned};
    if (queue->native != TOW_NATIVE_PER_THREAD) {
        tow_status status = tow__group_obtain(group, queue, &stream->timeline);
        if (status != TOW_OK) {
            tow__heap_free(stream);
            return status;
        }
        if (owned)
            tow__timeline_set_durable(stream->timeline, true);
    }
    atomic_init(&stream->references, 1);
    tow__group_retain(group);
    tow__device_retain(queue->device);
    *out_stream = stream;
    return TOW_OK;
}

tow_status tow__stream_create(tow__group *group, tow__device *device, int32_t priority,
                              tow_stream **out_stream) {
    tow__queue queue;
    TOW__TRY(tow__group_check(group));
    TOW__TRY(tow__queue_create(device, priority, &queue));
    tow_status status = make_stream(group, &queue, true, out_stream);
    if (status != TOW_OK)
        tow__queue_destroy(&queue);
    return status;
}

tow_status tow__stream_wrap(tow__group *group, tow__device *device, void *native, tow_stream **out_stream) {
    tow__queue queue;
    TOW__TRY(tow__group_check(group));
    TOW__TRY(tow__queue_adopt(device, native, &queue));
    return make_stream(group, &queue, false, out_stream);
}

void tow__stream_retain(tow_stream *stream) {
    atomic_fetch_add_explicit(&stream->references, 1, memory_order_relaxed);
}

void tow__stream_release(tow_stream *stream) {
    if (tow__group_is_inherited(stream->group) ||
        atomic_fetch_sub_explicit(&stream->references, 1, memory_order_acq_rel) != 1)
        return;
    if (stream->owned) {
        /* The last chance to cover what was queued with no mark, for the close to wait for. */
        if (!stream->group->closed)
            tow__timeline_record_if_durable(stream->timeline);
        tow__timeline_set_durable(stream->timeline, false);
        tow__queue_destroy(&stream->queue);
    }
    if (stream->timeline)
        tow__timeline_table_release(stream->timeline);
    tow__device_close(stream->queue.device);
    tow__group_release(stream->group);
    tow__heap_free(stream);
}

tow_status tow__stream_check(const tow_stream *stream) {
    TOW__TRY(tow__group_check(stream->group));
    return tow__device_check(stream->queue.device);
}

tow_status tow__stream_capture_id(const tow_stream *stream, uint64_t *out_id) {
    tow__queue queue = tow__queue_bind(&stream->queue);
    return tow__queue_capture_id(&queue, out_id);
}
