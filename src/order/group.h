/* The inside of a group of streams; stream.h has what other layers call. */
#ifndef TOW_ORDER_GROUP_H
#define TOW_ORDER_GROUP_H

#include "base/error.h"
#include "base/process.h"
#include "order/stream.h"
#include "order/timeline_table.h"

struct tow__group {
    /* Read by every operation, so kept apart from what is written. */
    tow_runtime *runtime;
    uint32_t generation;
    atomic_bool closed;

    _Alignas(64) tow__lock lock;
    atomic_uint references;
    tow__list members;         /* a queue: each is looked at in turn, to see whether it can leave */
    tow_stream *spare_helpers; /* the latest first */
};

void tow__group_retain(tow__group *group);

/* Whether the group came through a fork. Nothing of such a group may be touched, not even to free it. */
static inline bool tow__group_is_inherited(const tow__group *group) {
    return group->generation != tow__process_generation();
}

/* TOW_ERROR_CLOSED if it is closed or inherited. */
static inline tow_status tow__group_check(const tow__group *group) {
    if (tow__group_is_inherited(group))
        return tow__fail(TOW_ERROR_CLOSED, "the stream belongs to the parent process");
    if (atomic_load_explicit(&group->closed, memory_order_relaxed))
        return tow__fail(TOW_ERROR_CLOSED, "the stream's runtime is closed");
    return TOW_OK;
}

/* Becomes a user of the queue's timeline, whose work the group will wait for when it closes. */
tow_status tow__group_obtain(tow__group *group, const tow__queue *queue, tow__timeline **out_timeline);

/* Only has the close wait for that work. Does nothing if the group is closed already. */
tow_status tow__group_watch(tow__group *group, const tow__queue *queue);

#endif
