/* Streams, and the group of them that belongs to one runtime. */
#ifndef TOW_ORDER_STREAM_H
#define TOW_ORDER_STREAM_H

#include "backend/backend.h"
#include "order/mark.h"

#include <stdatomic.h>

typedef struct tow__group tow__group;

struct tow_stream {
    _Alignas(64) tow_runtime *runtime; /* only carried, for the layers above */
    tow__queue queue; /* to queue work, use an operation's: this one is not bound to a thread */

    /* The rest is private to src/order/. */
    tow__group *group;
    tow__timeline *timeline; /* null for the per-thread stream, which has one for each thread */
    atomic_uint references;
    bool owned;
    uint64_t served; /* a helper: the id of the stream that it last worked for */
    uint64_t served_capture;
    tow_stream *next_spare;
};

tow_status tow__group_create(tow_runtime *runtime, tow__group **out_group);

/* Waits for the work of all the group's streams, freed ones included, destroys the helpers, and lets go of
 * what its captures keep alive. Goes on after an error, and returns the first. From then on every operation
 * on its streams fails with TOW_ERROR_CLOSED; they can still be released. */
tow_status tow__group_close(tow__group *group);

/* Call it once, after tow__group_close(). The group lasts until its last stream is released. */
void tow__group_release(tow__group *group);

/* Lets go of what finished graphs and freed streams still hold. Call it from tow_poll(), and before giving up
 * on an allocation, with no lock held: it may release owners. */
void tow__group_collect(tow__group *group);

/* Whether a stream of `device` that the group created is capturing, or any blocking stream is. A wrapped
 * stream may be gone, so it cannot be asked. */
bool tow__group_is_capturing(tow__group *group, tow__device *device);

/* A stream keeps its device open. */
tow_status tow__stream_create(tow__group *group, tow__device *device, int32_t priority,
                              tow_stream **out_stream);
tow_status tow__stream_wrap(tow__group *group, tow__device *device, void *native, tow_stream **out_stream);
void tow__stream_retain(tow_stream *stream);
void tow__stream_release(tow_stream *stream); /* does not wait */

/* TOW_ERROR_CLOSED, or the device's remembered fault, or TOW_OK. No driver call. */
tow_status tow__stream_check(const tow_stream *stream);

/* The id of the capture that the stream is in, or 0. */
tow_status tow__stream_capture_id(const tow_stream *stream, uint64_t *out_id);

/* A mark for everything queued so far. One made in a capture can only be followed, by a stream that is in
 * that capture or is to be drawn into it. If the driver cannot record, this waits for the stream instead. */
tow_status tow__stream_mark(tow_stream *stream, tow__mark *out_mark);

/* Holds back the stream's later work until `mark`. With TOW_HOST, it is tow__mark_wait(). */
tow_status tow__stream_follow(tow_stream *stream, tow__mark mark);

/* Marks `leader` and has `stream`, or the host, follow: a fork or a join. */
tow_status tow__stream_follow_stream(tow_stream *stream, tow_stream *leader);

/* Blocks until everything queued so far is complete. Takes no deferred error's report. TOW_ERROR_CAPTURE,
 * with the capture unharmed, if the stream is in one. */
tow_status tow__stream_synchronize(tow_stream *stream);

/* The same, and then takes the oldest report on the stream. */
tow_status tow__stream_synchronize_and_report(tow_stream *stream);

/* Lends a helper stream of `device` that has no unrelated work ahead of it: it is idle, or all its pending
 * work was done for `client` (which may be TOW_HOST, for a blocking copy). Creates one if there is none. */
tow_status tow__stream_borrow(tow__group *group, tow__device *device, const tow_stream *client,
                              tow_stream **out_helper);

/* Gives a helper back, without waiting. Its last work must be covered by a mark, or synchronized. */
void tow__stream_give_back(tow_stream *helper);

#endif
