#include "order/timeline.h"

#include "base/assert.h"
#include "base/heap.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "order/report.h"
#include "order/tree.h"

#include <inttypes.h>
#include <string.h>

/* A full ring is polled once, in the middle. A query costs up to ten records, so a stream that has made many
 * marks gets a longer ring instead. */
#define FIRST_CAPACITY 16
#define BUSY_CAPACITY 256
#define BUSY_LAPS 8

/* But not while other rings with this many events between them take turns with it: so many no longer fit the
 * CPU's cache. */
#define CROWD_EVENTS 2048

/* About as many launches as a driver queues before it blocks. Beyond it, neighbouring marks share an event.
 */
#define MOST_CAPACITY 1024

/* Whoever waits holds a reference, so that the event is not recorded again under them. */
typedef struct tow__shared_event {
    tow__event event;
    atomic_uint references;
} shared_event;

static tow_status create_event(tow__device *device, shared_event **out_event) {
    shared_event *shared = tow__heap_allocate(1, sizeof *shared);
    if (!shared)
        return TOW_ERROR_OUT_OF_MEMORY;
    tow_status status = tow__event_create(device, &shared->event);
    if (status != TOW_OK) {
        tow__heap_free(shared);
        return status;
    }
    tow__device_retain(device);
    atomic_init(&shared->references, 1);
    *out_event = shared;
    return TOW_OK;
}

static void release_event(shared_event *shared) {
    if (!shared || atomic_fetch_sub_explicit(&shared->references, 1, memory_order_acq_rel) != 1)
        return;
    tow__event_destroy(&shared->event);
    tow__device_close(shared->event.device);
    tow__heap_free(shared);
}

static tow__ring_entry *slot_at(const tow__timeline *timeline, uint32_t position) {
    return &timeline->ring[position & (timeline->capacity - 1)];
}

void tow__timeline_validate(const tow__timeline *timeline) {
    uint64_t number = timeline->completed;
    TOW__VERIFY((timeline->capacity & (timeline->capacity - 1)) == 0 && timeline->capacity <= MOST_CAPACITY);
    TOW__VERIFY(timeline->tail - timeline->head <= timeline->capacity && number <= timeline->issued);
    for (uint32_t position = timeline->head; position != timeline->tail; position++) {
        const tow__ring_entry *slot = slot_at(timeline, position);
        TOW__VERIFY(number < slot->number && slot->number <= timeline->issued);
        TOW__VERIFY(slot->event && slot->event->references > 0);
        number = slot->number;
    }
}

/* The first slot that completes no earlier than `number`, or null. Under `lock`. */
static tow__ring_entry *find_slot(tow__timeline *timeline, uint64_t number) {
    uint32_t low = atomic_load_explicit(&timeline->head, memory_order_relaxed);
    uint32_t tail = atomic_load_explicit(&timeline->tail, memory_order_acquire);
    uint32_t high = tail;
    while (low != high) {
        uint32_t middle = low + (high - low) / 2;
        if (slot_at(timeline, middle)->number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low == tail ? NULL : slot_at(timeline, low);
}

/* Under `lock`. */
static void advance(tow__timeline *timeline, uint64_t number) {
    if (number <= atomic_load_explicit(&timeline->completed, memory_order_relaxed))
        return;
    /* Deferred errors come first, so that whoever sees the mark complete also finds its report. */
    if (timeline->awaiting)
        tow__reports_settle(timeline, number);
    uint32_t head = atomic_load_explicit(&timeline->head, memory_order_relaxed);
    uint32_t tail = atomic_load_explicit(&timeline->tail, memory_order_acquire);
    while (head != tail && slot_at(timeline, head)->number <= number)
        head++;
    atomic_store_explicit(&timeline->head, head, memory_order_release);
    atomic_store_explicit(&timeline->completed, number, memory_order_release);
}

/* Under `lock`. */
static tow_status query_slot(tow__timeline *timeline, const tow__ring_entry *slot) {
    TOW__TRY(tow__event_query(&slot->event->event));
    advance(timeline, slot->number);
    return TOW_OK;
}

void tow__mark_set_complete(tow__mark mark) {
    if (tow__mark_reached(mark))
        return;
    tow__lock_acquire(&mark.timeline->lock);
    advance(mark.timeline, mark.number);
    tow__lock_release(&mark.timeline->lock);
}

/* ---- Recording --------------------------------------------------------------------------------------- */

/* Keeps the later mark of each pair in a full ring. The other events move to the vacant half. */
static void thin(tow__timeline *timeline) {
    uint32_t head = timeline->head;
    for (uint32_t kept = 0; kept < timeline->capacity / 2; kept++) {
        tow__ring_entry later = *slot_at(timeline, head + 2 * kept + 1);
        *slot_at(timeline, head + 2 * kept + 1) = *slot_at(timeline, head + kept);
        *slot_at(timeline, head + kept) = later;
    }
    timeline->tail = head + timeline->capacity / 2;
}

static tow_status grow(tow__timeline *timeline) {
    uint32_t capacity = timeline->capacity ? 2 * timeline->capacity : FIRST_CAPACITY;
    tow__ring_entry *ring = tow__heap_allocate_zero(capacity, sizeof *ring);
    if (!ring)
        return TOW_ERROR_OUT_OF_MEMORY;
    for (uint32_t i = 0; i < timeline->capacity; i++)
        ring[i] = *slot_at(timeline, timeline->head + i);
    tow__heap_free(timeline->ring);
    timeline->ring = ring;
    timeline->head = 0;
    timeline->tail = timeline->capacity;
    timeline->capacity = capacity;
    return TOW_OK;
}

static bool is_full(const tow__timeline *timeline) {
    return atomic_load_explicit(&timeline->tail, memory_order_relaxed) -
               atomic_load_explicit(&timeline->head, memory_order_acquire) ==
           timeline->capacity;
}

/* Finds the latest complete mark among the oldest `count`, by halving. */
static void poll_oldest(tow__timeline *timeline, uint32_t count) {
    while (count > 0) {
        uint32_t half = count / 2;
        bool complete = query_slot(timeline, slot_at(timeline, timeline->head + half)) == TOW_OK;
        count = complete ? count - half - 1 : half;
    }
}

/* Whether other streams have recorded so many events since this ring was last full that its own have left the
 * CPU's cache. */
static bool is_among_crowd(tow__timeline *timeline) {
    static _Atomic uint64_t turnover; /* the sum of the capacities of all the rings that were found full */
    uint64_t before = atomic_fetch_add_explicit(&turnover, timeline->capacity, memory_order_relaxed);
    bool crowded = before - timeline->turnover_seen >= CROWD_EVENTS;
    timeline->turnover_seen = before + timeline->capacity;
    return crowded;
}

/* A failed query frees nothing, and a fault that lasts is reported by the record. */
static void poll_full_ring(tow__timeline *timeline) {
    bool crowded = is_among_crowd(timeline);
    if (!crowded && timeline->capacity < BUSY_CAPACITY &&
        timeline->tail >= (uint64_t)BUSY_LAPS * timeline->capacity)
        return;
    /* Where streams take turns, even the latest mark has had time to complete. */
    if (crowded && query_slot(timeline, slot_at(timeline, timeline->tail - 1)) == TOW_OK)
        return;
    (void)query_slot(timeline, slot_at(timeline, timeline->head + timeline->capacity / 2));
    /* A mark that is complete must not come to share the event of one that may be stalled. */
    if (is_full(timeline) && timeline->capacity == MOST_CAPACITY)
        poll_oldest(timeline, MOST_CAPACITY / 2);
}

static tow_status make_room(tow__timeline *timeline) {
    tow_status status = TOW_OK;
    tow__lock_acquire(&timeline->lock);
    if (is_full(timeline) && timeline->capacity > 0 && !timeline->capture_id)
        poll_full_ring(timeline);
    if (is_full(timeline)) {
        if (timeline->capacity < MOST_CAPACITY)
            status = grow(timeline);
        else
            thin(timeline);
    }
    TOW__VALIDATE(tow__timeline_validate(timeline));
    tow__lock_release(&timeline->lock);
    return status;
}

static tow_status record_event(tow__timeline *timeline, uint64_t number) {
    if (is_full(timeline))
        TOW__TRY(make_room(timeline));
    uint32_t tail = atomic_load_explicit(&timeline->tail, memory_order_relaxed);
    tow__ring_entry *slot = slot_at(timeline, tail);
    if (slot->event && atomic_load_explicit(&slot->event->references, memory_order_acquire) > 1) {
        release_event(slot->event);
        slot->event = NULL;
    }
    if (!slot->event)
        TOW__TRY(create_event(timeline->queue.device, &slot->event));
    if (!timeline->capture_id && tow__relay_is_needed(&timeline->queue))
        TOW__TRY(tow__relay_record(&timeline->relay, &slot->event->event, &timeline->queue));
    else
        TOW__TRY(tow__event_record(&slot->event->event, &timeline->queue));
    slot->number = number;
    atomic_store_explicit(&timeline->tail, tail + 1, memory_order_release);
    return TOW_OK;
}

/* Under `record_lock`, so that numbers rise in the stream's order. */
static tow_status record(tow__timeline *timeline, tow__mark *out_mark) {
    uint64_t number = atomic_load_explicit(&timeline->issued, memory_order_relaxed) + 1;
    atomic_store_explicit(&timeline->has_unmarked_wait, false, memory_order_relaxed);
    tow_status status = record_event(timeline, number);
    atomic_store_explicit(&timeline->issued, number, memory_order_release);
    *out_mark = (tow__mark){timeline, number};
    return status;
}

tow_status tow__timeline_record(tow__timeline *timeline, tow__mark *out_mark) {
    tow__lock_acquire(&timeline->record_lock);
    tow_status status = record(timeline, out_mark);
    tow__lock_release(&timeline->record_lock);
    if (status == TOW_OK || timeline->capture_id)
        return status;
    tow__log(TOW__LOG_WAITS, "the host waits for stream %" PRIu64 ", which could not be marked: %s",
             timeline->queue.id, tow__error_message());
    TOW__TRY(tow__queue_synchronize(&timeline->queue));
    tow__mark_set_complete(*out_mark);
    return TOW_OK;
}

static tow_status check_not_capturing(const tow__timeline *timeline) {
    uint64_t capture_id;
    TOW__TRY(tow__queue_capture_id(&timeline->queue, &capture_id));
    if (capture_id != 0)
        return tow__fail(TOW_ERROR_CAPTURE,
                         "stream %p began a capture while it held a lease or an export, so its earlier work "
                         "cannot be marked; end those first",
                         timeline->queue.native);
    return TOW_OK;
}

tow_status tow__timeline_record_checked(tow__timeline *timeline, tow__mark *out_mark) {
    tow_status status = check_not_capturing(timeline);
    if (status == TOW_OK)
        return tow__timeline_record(timeline, out_mark);
    *out_mark = tow__timeline_skip(timeline);
    return status;
}

void tow__timeline_record_if_durable(tow__timeline *timeline) {
    tow__mark mark;
    tow__lock_acquire(&timeline->record_lock);
    if (timeline->durable && check_not_capturing(timeline) == TOW_OK)
        (void)record(timeline, &mark); /* on failure the mark has no event, which its waiters report */
    tow__lock_release(&timeline->record_lock);
}

bool tow__timeline_is_capturing(tow__timeline *timeline) {
    tow__lock_acquire(&timeline->lock);
    bool capturing = timeline->durable && check_not_capturing(timeline) == TOW_ERROR_CAPTURE;
    tow__lock_release(&timeline->lock);
    return capturing;
}

tow__mark tow__timeline_skip(tow__timeline *timeline) {
    tow__lock_acquire(&timeline->record_lock);
    tow__mark mark = {timeline, ++timeline->issued};
    tow__lock_release(&timeline->record_lock);
    return mark;
}

/* ---- Waiting ----------------------------------------------------------------------------------------- */

/* What stands for a mark at the driver. The event is null if the mark is complete. */
typedef struct stand_in {
    shared_event *event;
    tow__mark mark;
    uint64_t stream_id;
    uint64_t capture_id;
} stand_in;

static tow_status try_hold(tow__mark mark, stand_in *held) {
    tow__timeline *timeline = mark.timeline;
    *held = (stand_in){0};
    tow__lock_acquire(&timeline->lock);
    bool pending = !tow__mark_reached(mark);
    tow__ring_entry *slot = pending ? find_slot(timeline, mark.number) : NULL;
    if (slot) {
        atomic_fetch_add_explicit(&slot->event->references, 1, memory_order_relaxed);
        *held = (stand_in){slot->event, {timeline, slot->number}, timeline->queue.id, timeline->capture_id};
    }
    tow__queue queue = timeline->queue;
    tow__lock_release(&timeline->lock);
    if (slot || !pending)
        return TOW_OK;
    TOW__TRY(tow__device_check(queue.device));
    return tow__fail(TOW_ERROR_DRIVER,
                     "earlier work on stream %p could not be marked, so nothing says when it ends; call "
                     "tow_stream_synchronize() on that stream",
                     queue.native);
}

static tow_status hold(tow__mark mark, stand_in *held) {
    if (try_hold(mark, held) == TOW_OK)
        return TOW_OK;
    tow__timeline_record_if_durable(mark.timeline);
    return try_hold(mark, held);
}

/* The same for the host, which can ask nothing about captured work. */
static tow_status hold_for_host(tow__mark mark, stand_in *held) {
    TOW__TRY(hold(mark, held));
    if (!held->capture_id)
        return TOW_OK;
    release_event(held->event);
    return tow__fail(TOW_ERROR_CAPTURE,
                     "captured work does not run until its graph is launched, so it has no end");
}

/* Lets go of a held event, given what the driver said of it. */
static tow_status conclude(const stand_in *held, tow_status answer) {
    if (answer == TOW_OK)
        tow__mark_set_complete(held->mark);
    release_event(held->event);
    return answer;
}

tow_status tow__mark_poll(tow__mark mark) {
    stand_in held;
    if (tow__mark_reached(mark))
        return TOW_OK;
    TOW__TRY(hold_for_host(mark, &held));
    return held.event ? conclude(&held, tow__event_query(&held.event->event)) : TOW_OK;
}

static tow_status wait_for_event(const tow__event *event) {
    if (!tow__interrupt_is_set())
        return tow__event_synchronize(event);
    for (bool eager = true;; eager = false) {
        tow_status status = tow__event_wait_for(event, TOW__INTERRUPT_NANOSECONDS, eager);
        if (status != TOW_BUSY)
            return status;
        TOW__TRY(tow__interrupt_check());
    }
}

tow_status tow__mark_wait(tow__mark mark) {
    stand_in held;
    if (tow__mark_reached(mark))
        return TOW_OK;
    TOW__TRY(hold_for_host(mark, &held));
    if (!held.event)
        return TOW_OK;
    tow__log(TOW__LOG_WAITS, "the host waits for mark %" PRIu64 " of stream %" PRIu64 " on device %d",
             held.mark.number, held.stream_id, held.event->event.device->ordinal);
    return conclude(&held, wait_for_event(&held.event->event));
}

static tow__mark *followed_slot(tow__timeline *timeline, tow__mark mark) {
    return &timeline->followed[tow__hash((uintptr_t)mark.timeline) % TOW__FOLLOWED_SLOTS];
}

bool tow__timeline_is_after(tow__timeline *timeline, tow__mark mark) {
    if (mark.timeline == timeline || tow__mark_reached(mark))
        return true;
    if (!timeline)
        return false;
    tow__lock_acquire(&timeline->lock);
    tow__mark followed = *followed_slot(timeline, mark);
    tow__lock_release(&timeline->lock);
    return followed.timeline == mark.timeline && followed.number >= mark.number;
}

bool tow__timeline_is_foreign(const tow__queue *queue, tow__mark mark) {
    tow__lock_acquire(&mark.timeline->lock);
    bool foreign = mark.timeline->queue.device->backend != queue->device->backend;
    tow__lock_release(&mark.timeline->lock);
    return foreign;
}

static tow_status queue_wait(tow__timeline *timeline, const tow__queue *queue, const stand_in *held) {
    tow__log(TOW__LOG_WAITS,
             "stream %" PRIu64 " on device %d waits for mark %" PRIu64 " of stream %" PRIu64 " on device %d",
             queue->id, queue->device->ordinal, held->mark.number, held->stream_id,
             held->event->event.device->ordinal);
    TOW__TRY(tow__queue_wait(queue, &held->event->event));
    /* A wait that draws the stream into a capture says nothing of the work that it really runs. */
    if (held->capture_id != timeline->capture_id)
        return TOW_OK;
    tow__lock_acquire(&timeline->lock);
    *followed_slot(timeline, held->mark) = held->mark;
    tow__lock_release(&timeline->lock);
    atomic_store_explicit(&timeline->has_unmarked_wait, true, memory_order_relaxed);
    return TOW_OK;
}

tow_status tow__timeline_follow(tow__timeline *timeline, const tow__queue *queue, tow__mark mark) {
    stand_in held;
    if (tow__timeline_is_after(timeline, mark))
        return TOW_OK;
    TOW__TRY(hold(mark, &held));
    if (!held.event)
        return TOW_OK;
    if (timeline->capture_id && !held.capture_id) {
        tow_status status = conclude(&held, tow__event_query(&held.event->event));
        return status != TOW_BUSY ? status
                                  : tow__fail(TOW_ERROR_CAPTURE, "a capturing stream cannot wait for work "
                                                                 "that is pending outside its capture");
    }
    if (timeline->capture_id && timeline->capture_id != held.capture_id) {
        release_event(held.event);
        return tow__fail(TOW_ERROR_CAPTURE, "a capturing stream cannot wait for the work of another capture");
    }
    if (held.event->event.device->backend != queue->device->backend) {
        release_event(held.event);
        return tow__mark_wait(mark);
    }
    tow_status status = queue_wait(timeline, queue, &held);
    release_event(held.event);
    return status;
}

/* ---- Lifetime ---------------------------------------------------------------------------------------- */

static void lock_both(tow__timeline *timeline) {
    tow__lock_acquire(&timeline->record_lock);
    tow__lock_acquire(&timeline->lock);
}

static void unlock_both(tow__timeline *timeline) {
    tow__lock_release(&timeline->lock);
    tow__lock_release(&timeline->record_lock);
}

void tow__timeline_start(tow__timeline *timeline, const tow__queue *queue, uint64_t capture_id) {
    lock_both(timeline);
    timeline->queue = *queue;
    timeline->device = queue->device;
    timeline->capture_id = capture_id;
    timeline->durable =
        !capture_id && (queue->native == TOW_NATIVE_LEGACY || queue->native == TOW_NATIVE_PER_THREAD);
    timeline->has_unmarked_wait = false;
    memset(timeline->followed, 0, sizeof timeline->followed);
    unlock_both(timeline);
}

void tow__timeline_set_durable(tow__timeline *timeline, bool durable) {
    lock_both(timeline);
    timeline->durable = durable;
    unlock_both(timeline);
}

void tow__timeline_retire(tow__timeline *timeline) {
    lock_both(timeline);
    TOW__VALIDATE(tow__timeline_validate(timeline));
    tow__reports_discard(timeline);
    advance(timeline, timeline->issued);
    tow__relay_give_back(timeline->relay);
    timeline->relay = NULL;
    for (uint32_t i = 0; i < timeline->capacity; i++)
        release_event(timeline->ring[i].event);
    tow__heap_free(timeline->ring);
    timeline->ring = NULL;
    timeline->capacity = 0;
    timeline->durable = false;
    unlock_both(timeline);
}
