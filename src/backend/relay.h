/* Relays, for drivers whose events keep looking at the stream of their last record (ROCm 6.2 to 7.2). To
 * query or wait for such an event invalidates a later capture of that stream, and reads it after it is
 * destroyed.
 *
 * A relay is a private stream that only waits for one other stream. Events are recorded on the relay, which
 * never captures and lasts until its device closes. */
#ifndef TOWPATH_BACKEND_RELAY_H
#define TOWPATH_BACKEND_RELAY_H

#include "backend/backend.h"

typedef struct tow__relay tow__relay;

/* The legacy stream can neither capture nor be destroyed. */
static inline bool tow__relay_is_needed(const tow__queue *queue) {
    return queue->device->backend->events_read_streams && queue->native != TOW_NATIVE_LEGACY;
}

/* As tow__event_record(), for a queue that is not capturing. If `*relay` is null it takes one, which keeps
 * the device open. Use a relay for one queue, and from one thread at a time. */
tow_status tow__relay_record(tow__relay **relay, const tow__event *event, const tow__queue *queue);

/* Keeps a relay whose records are complete for the next queue. Null is ignored. */
void tow__relay_give_back(tow__relay *relay);

#endif
