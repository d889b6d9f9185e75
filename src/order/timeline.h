/* A timeline numbers the marks of one native stream and holds the events of those that are pending.
 *
 * Marks complete in order, so one number says which have. Timelines are recycled but never freed, and their
 * numbers never restart: that is why a mark needs no reference count.
 *
 * Locks are taken in this order: the ledgers' table, a ledger or a group, a shard of timelines,
 * `record_lock`, `lock`. */
#ifndef TOW_ORDER_TIMELINE_H
#define TOW_ORDER_TIMELINE_H

#include "backend/backend.h"
#include "backend/relay.h"
#include "base/lock.h"
#include "order/mark.h"

#include <stdatomic.h>

#define TOW__FOLLOWED_SLOTS 16

typedef struct tow__ring_entry {
    uint64_t number;
    struct tow__shared_event *event; /* stays in a vacant slot, to be recorded again */
} tow__ring_entry;

struct tow__timeline {
    _Atomic uint64_t completed; /* written under `lock` */
    _Atomic uint64_t issued;    /* written under `record_lock` */
    atomic_bool has_unmarked_wait;

    /* A record blocks while the driver's queue is full, so those who only ask take `lock`. */
    tow__lock record_lock;

    /* Pending marks, oldest first. Recording moves `tail`, completion moves `head`; the rest of the ring's
     * shape changes only under both locks. A number with no slot is stood in for by the next that has one. */
    tow__ring_entry *ring;
    uint32_t capacity;
    atomic_uint head;
    atomic_uint tail;

    /* Written under both locks. */
    tow__queue queue;
    uint64_t capture_id; /* if not 0, its events stand for nodes of a graph, and never complete */
    bool durable; /* `queue` may be used at any time: it is a default stream, or ours and not yet destroyed */
    tow__relay *relay; /* under `record_lock`; if set, the events are recorded through it */

    /* A record seldom reads anything from here on, so it touches two cache lines. */
    tow__lock lock;
    _Atomic(const tow__device *) device; /* that of `queue`, for those who hold no lock */

    /* Under `lock`. */
    uint64_t turnover_seen;                  /* when its ring was last full */
    tow__mark followed[TOW__FOLLOWED_SLOTS]; /* what the stream has been made to wait for lately */
    struct tow__report *awaiting;            /* by number */
    struct tow__report *last_awaiting;
    struct tow__report *failed;

    /* Under the lock of its shard (see timeline_table.h), which never changes. */
    uint32_t shard;
    uint32_t users;
    struct tow__membership *memberships;
    tow__timeline *next; /* among the retired ones */
};

static inline bool tow__mark_reached(tow__mark mark) {
    return !mark.timeline ||
           atomic_load_explicit(&mark.timeline->completed, memory_order_acquire) >= mark.number;
}

static inline tow__mark tow__timeline_latest(tow__timeline *timeline) {
    return (tow__mark){timeline, atomic_load_explicit(&timeline->issued, memory_order_acquire)};
}

/* How many of its marks have not been seen complete. */
static inline uint64_t tow__timeline_pending_count(tow__timeline *timeline) {
    uint64_t completed = atomic_load_explicit(&timeline->completed, memory_order_acquire);
    uint64_t issued = tow__timeline_latest(timeline).number;
    return issued > completed ? issued - completed : 0; /* a mark can complete before its record returns */
}

/* Gives a new or retired timeline its stream. */
void tow__timeline_start(tow__timeline *timeline, const tow__queue *queue, uint64_t capture_id);

/* Destroys its events and reports, and calls every mark complete. */
void tow__timeline_retire(tow__timeline *timeline);

void tow__timeline_set_durable(tow__timeline *timeline, bool durable);

/* Marks the work queued so far; the stream is alive, and in a capture only if the timeline is. If the driver
 * cannot record, it waits for the stream instead. `out_mark` is set even on failure, as by the next. */
tow_status tow__timeline_record(tow__timeline *timeline, tow__mark *out_mark);

/* The same for a stream that may have begun a capture since it was last asked about. */
tow_status tow__timeline_record_checked(tow__timeline *timeline, tow__mark *out_mark);

/* The same at any time, but only if the timeline is durable and its stream is not capturing. */
void tow__timeline_record_if_durable(tow__timeline *timeline);

/* False unless the timeline is durable. */
bool tow__timeline_is_capturing(tow__timeline *timeline);

/* A mark with no event. To wait for it is an error until a later one is recorded, or the stream synchronized.
 */
tow__mark tow__timeline_skip(tow__timeline *timeline);

/* The host has seen `mark` complete by other means. */
void tow__mark_set_complete(tow__mark mark);

/* Makes `queue` wait for `mark`, unless its order implies that already. `timeline` is the queue's own. Across
 * back ends the host waits instead. */
tow_status tow__timeline_follow(tow__timeline *timeline, const tow__queue *queue, tow__mark mark);

/* Whether tow__timeline_follow() is known to have nothing to do. No driver call. */
bool tow__timeline_is_after(tow__timeline *timeline, tow__mark mark);

/* Whether tow__timeline_follow() might block the host. */
bool tow__timeline_is_foreign(const tow__queue *queue, tow__mark mark);

/* Aborts unless the ring holds pending marks in rising order, each with an event. The caller holds both
 * locks. */
void tow__timeline_validate(const tow__timeline *timeline);

#endif
