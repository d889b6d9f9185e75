/* Streams: making them, telling them apart, and their captures. */
#include "backend/queue.h"

#include "backend/retired.h"
#include "base/thread.h"

/* The top byte of an id says where the rest came from: a back end's kind for the driver's own ids, or one of
 * these. A default stream has its device's serial above bit 32, and a per-thread one its thread below. */
enum {
    ORIGIN_LEGACY = 0x10,
    ORIGIN_PER_THREAD = 0x11,
    ORIGIN_COUNTER = 0x12,
    ORIGIN_SHIFT = 56,
    SERIAL_SHIFT = 32,
};

static uint64_t tagged(uint64_t origin, uint64_t value) {
    return origin << ORIGIN_SHIFT | (value & (((uint64_t)1 << ORIGIN_SHIFT) - 1));
}

static uint64_t default_stream_id(const tow__device *device, const void *native) {
    uint64_t serial = (uint64_t)tow__device_state_of(device)->serial << SERIAL_SHIFT;
    if (native == TOW_NATIVE_LEGACY)
        return tagged(ORIGIN_LEGACY, serial);
    return tagged(ORIGIN_PER_THREAD, serial | (uint32_t)tow__thread_id());
}

static uint64_t fresh_id(void) {
    static _Atomic uint64_t latest;
    return tagged(ORIGIN_COUNTER, atomic_fetch_add(&latest, 1));
}

tow__queue tow__queue_bind(const tow__queue *queue) {
    tow__queue bound = *queue;
    if (bound.native == TOW_NATIVE_PER_THREAD)
        bound.id = default_stream_id(bound.device, bound.native);
    return bound;
}

static tow__code query_capture(const tow__driver *driver, void *stream, tow__capture_state *capture) {
    *capture = (tow__capture_state){0};
    return driver->query_capture ? driver->query_capture(stream, capture) : 0;
}

static bool find_handle(tow__call *call, const tow__queue *queue, void **out_stream) {
    *out_stream = queue->native;
    if (queue->native != TOW_NATIVE_PER_THREAD ||
        queue->id == default_stream_id(queue->device, queue->native))
        return true;
    /* Another thread's stream has no handle here. The legacy stream stands in, unless a blocking stream is
     * capturing: then this query fails, where a use would ruin the capture. */
    tow__capture_state capture;
    *out_stream = TOW_NATIVE_LEGACY;
    call->code = query_capture(call->driver, TOW_NATIVE_LEGACY, &capture);
    return call->code == 0;
}

bool tow__call_aim(tow__call *call, const tow__queue *queue, void **out_stream) {
    bool is_default = queue->native == TOW_NATIVE_LEGACY || queue->native == TOW_NATIVE_PER_THREAD;
    return find_handle(call, queue, out_stream) && (!is_default || tow__call_link(call, *out_stream));
}

static tow__code identify(const tow__driver *driver, tow__queue *queue) {
    tow__capture_state capture;
    tow__code code = query_capture(driver, queue->native, &capture);
    if (code != 0)
        return code;
    /* Asking a capturing stream for its id is refused, and ends the capture. */
    if (driver->stream_id && capture.id == 0 && !capture.is_invalid) {
        code = driver->stream_id(queue->native, &queue->id);
        queue->id = tagged(queue->device->backend->kind, queue->id);
        if (driver->classify(code) != TOW__OUTCOME_UNSUPPORTED)
            return code;
    }
    queue->id = fresh_id();
    return 0;
}

tow_status tow__queue_create(tow__device *device, int32_t priority, tow__queue *out_queue) {
    tow__retired_sweep(device);
    tow__queue queue = {.device = device};
    tow__call call;
    if (tow__call_begin(&call, device))
        call.code = call.driver->create_stream(priority, &queue.native);
    bool exists = tow__call_outcome(&call) == TOW__OUTCOME_SUCCESS;
    if (exists)
        call.code = identify(call.driver, &queue);
    tow_status status = tow__call_end(&call, "creating a stream");
    if (status == TOW_OK)
        *out_queue = queue;
    else if (exists)
        tow__queue_destroy(&queue);
    return status;
}

void tow__queue_destroy(const tow__queue *queue) {
    tow__retired_add(queue->device, queue->native);
}

void *tow__queue_handle(const tow__queue *queue) {
    bool is_null = tow__device_state_of(queue->device)->owner->driver->legacy_stream_is_null;
    return is_null && queue->native == TOW_NATIVE_LEGACY ? NULL : queue->native;
}

static tow_status check_home(tow__device *device, void *native) {
    int32_t gpu = -1;
    void *context = NULL;
    tow__call call;
    if (tow__call_begin(&call, device))
        call.code = call.driver->locate_stream(native, &gpu, &context);
    tow_status status = tow__call_end(&call, "looking up stream %p", native);
    if (tow__call_outcome(&call) == TOW__OUTCOME_INVALID_VALUE)
        return TOW_ERROR_ARGUMENT;
    TOW__TRY(status);

    const tow__place *place = &call.state->place;
    if (gpu >= 0 && gpu != place->gpu)
        return tow__fail(TOW_ERROR_ARGUMENT, "stream %p belongs to device %d, not to device %d", native, gpu,
                         device->ordinal);
    if (context != place->context)
        return tow__fail(TOW_ERROR_ARGUMENT,
                         "stream %p belongs to context %p, not to the %scontext of device %d, "
                         "which Towpath uses",
                         native, context, place->is_own_context ? "" : "primary ", device->ordinal);
    return TOW_OK;
}

tow_status tow__queue_adopt(tow__device *device, void *native, tow__queue *out_queue) {
    tow__queue queue = {.device = device, .native = native ? native : TOW_NATIVE_LEGACY};
    if (queue.native == TOW_NATIVE_LEGACY || queue.native == TOW_NATIVE_PER_THREAD) {
        TOW__TRY(tow__device_check(device));
        queue.id = default_stream_id(device, queue.native);
    } else {
        TOW__TRY(check_home(device, native));
        tow__call call;
        if (tow__call_begin(&call, device))
            call.code = identify(call.driver, &queue);
        TOW__TRY(tow__call_end(&call, "asking for the id of stream %p", native));
    }
    *out_queue = queue;
    return TOW_OK;
}

tow_status tow__queue_query(const tow__queue *queue) {
    void *stream;
    tow__call call;
    if (tow__call_begin(&call, queue->device) && tow__call_aim(&call, queue, &stream))
        call.code = call.driver->query_stream(stream);
    return tow__call_end_poll(&call, "polling a stream");
}

tow_status tow__queue_synchronize(const tow__queue *queue) {
    void *stream;
    tow__call call;
    if (tow__call_begin(&call, queue->device) && tow__call_aim(&call, queue, &stream))
        call.code = call.driver->synchronize_stream(stream);
    return tow__call_end(&call, "waiting for stream %p", queue->native);
}

static tow_status find_capture(const tow__queue *queue, tow__capture_state *capture) {
    *capture = (tow__capture_state){0};
    void *stream;
    tow__call call;
    if (tow__call_begin_quick(&call, queue->device) && find_handle(&call, queue, &stream))
        call.code = query_capture(call.driver, stream, capture);
    TOW__TRY(tow__call_end(&call, "asking whether stream %p is capturing", queue->native));
    if (capture->is_invalid)
        return tow__fail(TOW_ERROR_CAPTURE,
                         "the capture on stream %p was invalidated by an earlier error; end it",
                         queue->native);
    return TOW_OK;
}

tow_status tow__queue_capture_id(const tow__queue *queue, uint64_t *out_id) {
    tow__capture_state capture;
    TOW__TRY(find_capture(queue, &capture));
    *out_id = capture.id ? tagged(queue->device->backend->kind, capture.id) : 0;
    return TOW_OK;
}

tow_status tow__queue_capture_keep(const tow__queue *queue, void (*release)(void *context), void *context) {
    tow__capture_state capture;
    TOW__TRY(find_capture(queue, &capture));
    if (capture.id == 0)
        return tow__fail(TOW_ERROR_CAPTURE, "stream %p is not capturing", queue->native);
    tow__call call;
    if (tow__call_begin(&call, queue->device))
        call.code = call.driver->keep_with_graph(capture.graph, release, context);
    return tow__call_end(&call, "tying memory to a captured graph");
}
