/* The exported functions for streams. */
#include "order/stream.h"
#include "api/runtime.h"
#include "base/sized.h"

static tow_status make(tow_runtime *runtime, int32_t ordinal, bool wrapping, void *native, int32_t priority,
                       tow_stream **out_stream) {
    if (!out_stream)
        return tow__fail(TOW_ERROR_ARGUMENT, "out_stream is null");
    tow__device *device;
    TOW__TRY(tow__runtime_resolve(&runtime));
    TOW__TRY(tow__runtime_device(runtime, ordinal, &device));
    TOW__TRY(wrapping ? tow__stream_wrap(runtime->group, device, native, out_stream)
                      : tow__stream_create(runtime->group, device, priority, out_stream));
    tow__runtime_retain(runtime);
    return TOW_OK;
}

tow_status tow_stream_create(tow_runtime *runtime, int32_t device, tow_stream **out_stream) {
    return tow__api_return(__func__, make(runtime, device, false, NULL, 0, out_stream));
}

tow_status tow_stream_create_with_priority(tow_runtime *runtime, int32_t device, int32_t priority,
                                           tow_stream **out_stream) {
    return tow__api_return(__func__, make(runtime, device, false, NULL, priority, out_stream));
}

tow_status tow_stream_wrap(tow_runtime *runtime, int32_t device, void *native, tow_stream **out_stream) {
    return tow__api_return(__func__, make(runtime, device, true, native, 0, out_stream));
}

void tow_stream_free(tow_stream *stream) {
    if (!stream)
        return;
    tow_runtime *runtime = stream->runtime;
    tow__stream_release(stream);
    tow__runtime_release(runtime);
}

void *tow_stream_native(const tow_stream *stream) {
    return stream ? tow__queue_handle(&stream->queue) : NULL;
}

int32_t tow_stream_device(const tow_stream *stream) {
    return stream ? stream->queue.device->ordinal : -1;
}

static tow_status query(tow_stream *stream, tow_stream_info *info) {
    uint64_t capture_id = 0;
    TOW__TRY(tow__sized_check(info, "info"));
    if (stream) {
        TOW__TRY(tow__stream_check(stream));
        TOW__TRY(tow__stream_capture_id(stream, &capture_id));
    }
    tow_stream_info ours = {.flags = capture_id ? TOW_STREAM_CAPTURING : 0};
    return tow__sized_write(info, &ours, sizeof ours, "info");
}

tow_status tow_stream_query(tow_stream *stream, tow_stream_info *info) {
    return tow__api_return(__func__, query(stream, info));
}

tow_status tow_stream_synchronize(tow_stream *stream) {
    if (!stream)
        return TOW_OK;
    tow_status status = tow__stream_synchronize_and_report(stream);
    if (status != TOW_ERROR_CLOSED)
        tow__runtime_collect(stream->runtime);
    return tow__api_return(__func__, status);
}

static tow_status call(tow_stream *stream, void (*function)(void *context), void *context) {
    if (!function)
        return tow__fail(TOW_ERROR_ARGUMENT, "function is null");
    if (!stream) {
        function(context);
        return TOW_OK;
    }
    TOW__TRY(tow__stream_check(stream));
    tow__queue queue = tow__queue_bind(&stream->queue);
    return tow__queue_call(&queue, function, context);
}

tow_status tow_stream_call(tow_stream *stream, void (*function)(void *context), void *context) {
    return tow__api_return(__func__, call(stream, function, context));
}
