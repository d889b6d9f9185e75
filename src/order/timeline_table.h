/* The process-wide table of timelines, by stream id, so that every wrap of one stream shares one. It is split
 * into shards with a lock each.
 *
 * A timeline is kept by its users (streams, operations, tickets) and by its memberships: one for each group
 * that has queued work on it, which lasts until that work is complete. */
#ifndef TOW_ORDER_TIMELINE_TABLE_H
#define TOW_ORDER_TIMELINE_TABLE_H

#include "base/list.h"
#include "order/timeline.h"

typedef struct tow__membership {
    const void *group;
    tow__timeline *timeline;
    struct tow__membership *next_of_timeline;
    tow__link in_group;
} tow__membership;

/* Becomes a user of the queue's timeline. `out_joined` receives the group's membership if that is new, else
 * null. */
tow_status tow__timeline_table_obtain(const tow__queue *queue, const void *group,
                                      tow__timeline **out_timeline, tow__membership **out_joined);

/* Becomes the user of a new timeline, for one stream in one capture. */
tow_status tow__timeline_table_create_captured(const tow__queue *queue, uint64_t capture_id,
                                               tow__timeline **out_timeline);

/* Becomes a user of the timeline of this stream id, if there is one. */
tow__timeline *tow__timeline_table_find(uint64_t id);

/* Becomes a user, unless the timeline is retired, and so all its marks complete. */
bool tow__timeline_table_retain(tow__timeline *timeline);
void tow__timeline_table_release(tow__timeline *timeline);

/* Whether anybody uses the timeline, which a membership keeps. */
bool tow__timeline_table_is_used(tow__timeline *timeline);

/* Ends and frees a membership. Unless `forced`, only if the timeline is unused and known to be complete. */
bool tow__timeline_table_leave(tow__membership *membership, bool forced);

#endif
