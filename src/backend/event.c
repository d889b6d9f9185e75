/* Events, and the waits for them. */
#include "backend/queue.h"
#include "base/thread.h"

enum {
    POLLING_PAUSE_NANOSECONDS = 100000
};

tow_status tow__event_create(tow__device *device, tow__event *out_event) {
    tow__event event = {.device = device};
    tow__call call;
    if (tow__call_begin(&call, device))
        call.code = call.driver->create_event(&event.native);
    TOW__TRY(tow__call_end(&call, "creating an event"));
    *out_event = event;
    return TOW_OK;
}

void tow__event_destroy(const tow__event *event) {
    for (tow__call call = tow__give_back(event->device); tow__give_back_again(&call, "destroying an event");)
        call.code = call.driver->destroy_event(event->native);
}

tow_status tow__event_record(const tow__event *event, const tow__queue *queue) {
    if (event->device != queue->device)
        return tow__fail(TOW_ERROR_ARGUMENT, "an event of %s device %d cannot be recorded on %s device %d",
                         event->device->backend->name, event->device->ordinal, queue->device->backend->name,
                         queue->device->ordinal);
    void *stream;
    tow__call call;
    if (tow__call_begin_quick(&call, queue->device) && tow__call_aim(&call, queue, &stream))
        call.code = call.driver->record(event->native, stream);
    return tow__call_end(&call, "recording an event on stream %p", queue->native);
}

tow_status tow__event_query(const tow__event *event) {
    tow__call call;
    if (tow__call_begin(&call, event->device))
        call.code = call.driver->query_event(event->native);
    return tow__call_end_poll(&call, "polling an event");
}

tow_status tow__event_synchronize(const tow__event *event) {
    tow__call call;
    if (tow__call_begin(&call, event->device))
        call.code = call.driver->synchronize_event(event->native);
    return tow__call_end(&call, "waiting for an event");
}

static tow__code poll_event(const tow__driver *driver, void *event, int64_t nanoseconds, bool eager) {
    int64_t deadline = tow__clock_nanoseconds() + nanoseconds;
    for (;;) {
        tow__code code = driver->query_event(event);
        if (code == 0 || driver->classify(code) != TOW__OUTCOME_NOT_READY ||
            tow__clock_nanoseconds() > deadline)
            return code;
        if (!eager)
            tow__thread_sleep(POLLING_PAUSE_NANOSECONDS);
    }
}

tow_status tow__event_wait_for(const tow__event *event, int64_t nanoseconds, bool eager) {
    tow__call call;
    if (tow__call_begin(&call, event->device))
        call.code = call.driver->wait_for_event ? call.driver->wait_for_event(event->native, nanoseconds)
                                                : poll_event(call.driver, event->native, nanoseconds, eager);
    return tow__call_end_poll(&call, "waiting for an event");
}

tow_status tow__queue_wait(const tow__queue *queue, const tow__event *event) {
    if (event->device->backend != queue->device->backend)
        return tow__fail(TOW_ERROR_UNSUPPORTED, "a %s stream cannot wait for a %s event",
                         queue->device->backend->name, event->device->backend->name);
    /* The work that it stands for may never have run. */
    TOW__TRY(tow__device_check(event->device));
    void *stream;
    tow__call call;
    if (tow__call_begin_quick(&call, queue->device) && tow__call_aim(&call, queue, &stream))
        call.code = call.driver->wait(stream, event->native);
    return tow__call_end(&call, "making stream %p wait for an event", queue->native);
}
