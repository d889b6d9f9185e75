/* What a queue can be given to do. */
#include "backend/queue.h"

#include <inttypes.h>

tow_status tow__queue_call(const tow__queue *queue, void (*function)(void *context), void *context) {
    void *stream;
    tow__call call;
    if (tow__call_begin(&call, queue->device) && tow__call_aim(&call, queue, &stream))
        call.code = call.driver->call(stream, function, context);
    return tow__call_end(&call, "queueing a host function");
}

tow_status tow__queue_copy(const tow__queue *queue, void *dst, const void *src, uint64_t bytes) {
    void *stream;
    tow__call call;
    if (tow__call_begin(&call, queue->device) && tow__call_aim(&call, queue, &stream))
        call.code = call.driver->copy(stream, dst, src, bytes);
    return tow__call_end(&call, "copying %" PRIu64 " bytes from %p to %p", bytes, src, dst);
}

tow_status tow__queue_copy_peer(const tow__queue *queue, void *dst, tow__device *dst_device, const void *src,
                                tow__device *src_device, uint64_t bytes) {
    TOW__TRY(tow__device_check(dst_device));
    TOW__TRY(tow__device_check(src_device));
    void *stream;
    tow__call call;
    if (tow__call_begin(&call, queue->device) && tow__call_aim(&call, queue, &stream))
        call.code = call.driver->copy_peer(stream, dst, &tow__device_state_of(dst_device)->place, src,
                                           &tow__device_state_of(src_device)->place, bytes);
    return tow__call_end(&call, "copying %" PRIu64 " bytes from device %d to device %d", bytes,
                         src_device->ordinal, dst_device->ordinal);
}

tow_status tow__queue_copy_pitched(const tow__queue *queue, const tow__pitched_copy *copy) {
    /* Checked here, because a driver's refusal would invalidate a capture. */
    uint64_t most = queue->device->max_pitch;
    if (copy->dst_pitch > most || copy->src_pitch > most || copy->dst_pitch < copy->width ||
        copy->src_pitch < copy->width)
        return tow__fail(TOW_ERROR_UNSUPPORTED,
                         "pitches of %" PRIu64 " and %" PRIu64 " bytes are not both from %" PRIu64
                         " to %" PRIu64,
                         copy->dst_pitch, copy->src_pitch, copy->width, most);
    void *stream;
    tow__call call;
    if (tow__call_begin(&call, queue->device) && tow__call_aim(&call, queue, &stream))
        call.code = call.driver->copy_pitched(stream, copy);
    tow_status status =
        tow__call_end(&call, "copying %" PRIu64 " rows of %" PRIu64 " bytes", copy->rows, copy->width);
    return tow__call_outcome(&call) == TOW__OUTCOME_INVALID_VALUE ? TOW_ERROR_UNSUPPORTED : status;
}

tow_status tow__queue_launch(const tow__queue *queue, uint32_t kernel, uint32_t blocks, uint32_t threads,
                             const void *argument, size_t bytes) {
    if (!queue->device->has_kernels)
        return tow__fail(TOW_ERROR_UNSUPPORTED, "%s device %d has no kernels", queue->device->backend->name,
                         queue->device->ordinal);
    void *stream;
    tow__call call;
    if (tow__call_begin_quick(&call, queue->device) && tow__call_aim(&call, queue, &stream))
        call.code =
            call.driver->launch(stream, call.state->kernels[kernel], blocks, threads, argument, bytes);
    return tow__call_end(&call, "launching %s on %u blocks", tow__kernel_name((tow__kernel)kernel), blocks);
}
