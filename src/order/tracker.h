/* Trackers: handles on the process-wide ledger of a range of addresses. Trackers of overlapping ranges share
 * a ledger, whoever attached them; others share nothing, not even a lock. */
#ifndef TOW_ORDER_TRACKER_H
#define TOW_ORDER_TRACKER_H

#include "order/mark.h"

typedef struct tow__ledger tow__ledger;

/* Embed it in whatever owns the memory, and do not move it while it is attached. */
typedef struct tow__tracker {
    /* Set these three yourself, at any time before a use; all null if nothing is to be kept alive. Leases,
     * exports and captures hold a reference. `release` is called with no lock of src/order/ held. */
    void *owner;
    void (*retain)(void *owner);
    void (*release)(void *owner);

    struct tow__group *group; /* of the owner, or null */
    bool is_sponsored; /* its close takes away access to these bytes, so it waits for all who use them */

    /* Set by tow__tracker_attach(). */
    uint64_t begin;
    uint64_t end;
    tow__ledger *ledger; /* null for 0 bytes */
} tow__tracker;

static inline void tow__tracker_retain_owner(const tow__tracker *tracker) {
    if (tracker->retain)
        tracker->retain(tracker->owner);
}

static inline void tow__tracker_release_owner(const tow__tracker *tracker) {
    if (tracker->release)
        tracker->release(tracker->owner);
}

/* Fails only for lack of memory. Takes a process-wide lock, so keep a cached block attached. */
tow_status tow__tracker_attach(tow__tracker *tracker, uint64_t address, uint64_t bytes);

/* Uses that are still pending stay in the ledger, for whoever attaches to those bytes next. */
void tow__tracker_detach(tow__tracker *tracker);

/* Call it when a block passes to a new owner: the old one's TOW_DISJOINT uses become ordinary ones, and its
 * reports are dropped. No driver call; one load if there are neither. */
void tow__tracker_renew(tow__tracker *tracker);

/* Whether a write to the whole range by `stream` might have to wait; with TOW_HOST, whether anything may be
 * pending. Goes by what is known already: no driver call. */
bool tow__tracker_would_wait(tow__tracker *tracker, const tow_stream *stream);

/* Asks the driver: TOW_OK if the range is idle, TOW_BUSY (with no message), or the error of a pending use. */
tow_status tow__tracker_poll(tow__tracker *tracker);

/* Adds the marks of the range's pending uses to `marks`. Open leases and exports are left out: they keep
 * their own owner alive, so they are uses of another wrap. No driver call. */
tow_status tow__tracker_snapshot(tow__tracker *tracker, tow__marks *marks);

/* Makes `stream`, or the host, wait for those marks. Takes no deferred error's report. */
tow_status tow__tracker_wait(tow__tracker *tracker, tow_stream *stream);

#endif
