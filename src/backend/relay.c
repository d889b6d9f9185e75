#include "backend/relay.h"

#include "backend/state.h"
#include "base/error.h"
#include "base/heap.h"

static tow_status create(tow__device *device, tow__relay **out_relay) {
    tow__relay *relay = tow__heap_allocate(1, sizeof *relay);
    if (!relay)
        return TOW_ERROR_OUT_OF_MEMORY;
    tow_status status = tow__event_create(device, &relay->event);
    if (status == TOW_OK) {
        status = tow__queue_create(device, 0, &relay->queue);
        if (status != TOW_OK)
            tow__event_destroy(&relay->event);
    }
    if (status == TOW_OK)
        *out_relay = relay;
    else
        tow__heap_free(relay);
    return status;
}

static tow_status take(tow__device *device, tow__relay **out_relay) {
    tow__device_state *state = tow__device_state_of(device);
    tow__lock_acquire(&state->retired_lock);
    *out_relay = TOW__ITEM(tow__list_pop(&state->idle_relays), tow__relay, link);
    tow__lock_release(&state->retired_lock);
    if (!*out_relay)
        TOW__TRY(create(device, out_relay));
    tow__device_retain(device);
    return TOW_OK;
}

tow_status tow__relay_record(tow__relay **relay, const tow__event *event, const tow__queue *queue) {
    if (!*relay)
        TOW__TRY(take(queue->device, relay));
    TOW__TRY(tow__event_record(&(*relay)->event, queue));
    TOW__TRY(tow__queue_wait(&(*relay)->queue, &(*relay)->event));
    return tow__event_record(event, &(*relay)->queue);
}

void tow__relay_give_back(tow__relay *relay) {
    if (!relay)
        return;
    tow__device *device = relay->queue.device;
    tow__device_state *state = tow__device_state_of(device);
    tow__lock_acquire(&state->retired_lock);
    tow__list_append(&state->idle_relays, &relay->link);
    tow__lock_release(&state->retired_lock);
    tow__device_close(device);
}
