/* Operations: the one way in which work is ordered.
 *
 *     tow__operation operation;
 *     tow__operation_prepare(&operation, stream);          then read .capture_id; nothing to undo
 *     tow__operation_begin(&operation, uses, count, 0);    the stream now waits for what conflicts
 *     ... queue work on &operation.queue ...
 *     tow__operation_end(&operation, NULL);                later uses will wait for that work
 *
 * An open operation is a lease: conflicting ones of other threads wait for it, and one of its own thread
 * fails with TOW_ERROR_DEADLOCK. Any number may be open in a thread. In a pipeline, the outer one takes the
 * caller's views and inner ones take staging, on any stream; helpers fork from and join the outer stream with
 * tow__stream_follow_stream(). */
#ifndef TOW_ORDER_OPERATION_H
#define TOW_ORDER_OPERATION_H

#include "layout/region.h"
#include "order/stream.h"
#include "order/tracker.h"

/* Added to an access: the host touches this one, inside a stream's operation (a pageable end, host indices).
 * The host waits for its conflicts at the beginning, and it leaves no mark. Refused in a capture. */
#define TOW__BY_HOST 8U

typedef struct tow__use {
    tow__tracker *tracker;
    tow_access access;  /* TOW_READ or TOW_WRITE, with TOW_DISJOINT and TOW__BY_HOST */
    tow__region region; /* within the tracker's range; an empty one is ignored */
} tow__use;

enum {
    TOW__BEGIN_TRY = 1 << 0, /* TOW_BUSY, with nothing changed, rather than block the host */
    /* For an operation that outlives the call: retain each use's owner until the end. A capture always does,
     * for as long as its graph or a footprint lasts. */
    TOW__BEGIN_KEEP = 1 << 1,
    /* If the host waits for bytes that a failed deferred error is about, fail with its report. For the
     * caller's own views, not for staging. */
    TOW__BEGIN_REPORT = 1 << 2,
    TOW__BEGIN_NO_WAIT = 1 << 3,   /* the work is queued already: only remember the uses */
    TOW__BEGIN_ONLY_WAIT = 1 << 4, /* hold nothing, not even while the host waits; abandon it afterwards */
    TOW__BEGIN_AFTER_ALL = 1 << 5, /* wait for the earlier uses that do not conflict as well */
};

/* Private: bytes that a deferred error is about. */
typedef struct tow__subject {
    tow__ledger *ledger;
    tow__region region;
} tow__subject;

/* An error that can be told only once work is complete, such as a bad index on a device. Embed it in your own
 * state. */
typedef struct tow__deferred_error {
    /* Returns TOW_OK, or an error and its message. Runs when the work is first seen complete, on any thread,
     * under a lock: it only reads memory. In a capture it runs after each leased replay, so it must also
     * reset what it read. Does not run if the work never completes. */
    tow_status (*check)(struct tow__deferred_error *deferred_error, char message[TOW_TEXT_BYTES]);
    /* Runs once, last, under the same rules as tow_buffer_free(): no driver call, and only leaf locks. */
    void (*drop)(struct tow__deferred_error *deferred_error);

    /* The rest is private to src/order/. */
    atomic_uint references;
    size_t subject_count;
    tow__subject *subjects;
    tow__subject only; /* holds the subject if there is just one */
} tow__deferred_error;

/* Private: one entry of a ledger that an operation holds open. */
typedef struct tow__claim {
    tow__tracker *tracker;
    tow__ledger *ledger;
    struct tow__entry *entry;
    uint64_t stamp;
    bool supersedes;
} tow__claim;

#define TOW__CLAIMS_INLINE 6

/* Do not move it between its beginning and its end. */
typedef struct tow__operation {
    tow_stream *stream;  /* null for the host */
    tow__queue queue;    /* bound to the calling thread; all zero for the host */
    uint64_t capture_id; /* 0 outside a capture */

    /* The rest is private to src/order/. */
    tow__timeline *timeline;
    struct tow__capture *capture;
    struct tow__report *reports;
    uint64_t thread;
    atomic_bool awaited;
    uint32_t flags;
    size_t claim_count;
    tow__claim *claims;
    tow__claim few[TOW__CLAIMS_INLINE];
} tow__operation;

/* Checks the stream, binds it and asks whether it is capturing: the operation's one such query. */
tow_status tow__operation_prepare(tow__operation *operation, tow_stream *stream);

/* Takes all the uses at once, and makes the stream (or the host) wait for earlier ones that conflict. Uses of
 * one operation never conflict with each other, and `uses` is done with on return. A use of a range that has
 * many in this call costs a few nanoseconds, and stays exact. On failure there is nothing to end. */
tow_status tow__operation_begin(tow__operation *operation, const tow__use *uses, size_t count,
                                uint32_t flags);

/* Has `deferred_error` checked when the operation's work is complete; attach it before queueing that work. A
 * failure is reported once, by the next host wait for the stream, for a ticket, or for any bytes that the
 * stream writes in this operation. Only for an operation on a stream. On failure `drop` does not run;
 * otherwise it does, even if the operation is abandoned. */
tow_status tow__operation_attach(tow__operation *operation, tow__deferred_error *deferred_error);

/* Records one mark for all the uses, and ends the operation even if it fails: the bytes then stay unusable
 * until the stream is seen to have finished. Call it whenever any work may have been queued, also after an
 * error; it leaves the thread's message alone if it succeeds. Any thread may. `out_mark` may be null. */
tow_status tow__operation_end(tow__operation *operation, tow__mark *out_mark);

/* Ends an operation that queued nothing. */
void tow__operation_abandon(tow__operation *operation);

/* For footprints: attaches a deferred error that an operation of their capture had. */
tow_status tow__operation_attach_again(tow__operation *operation, tow__deferred_error *deferred_error);

/* For exports: until its end, the operation blocks nobody, and whoever conflicts with it waits for all that
 * its stream has been given by then. */
void tow__operation_export(tow__operation *operation);

#endif
