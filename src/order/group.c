#include "order/group.h"

#include "base/heap.h"
#include "order/capture.h"
#include "order/report.h"

#include <string.h>

/* So many timelines stay even when idle, so that a caller who wraps a stream for each call keeps its events.
 */
#define KEPT_MEMBERS 16

/* Each new member has this many looked at, so the finished ones cannot pile up. */
#define MEMBERS_PER_LOOK 3

tow_status tow__group_create(tow_runtime *runtime, tow__group **out_group) {
    tow__group *group = tow__heap_allocate_aligned(_Alignof(tow__group), sizeof *group);
    if (!group)
        return TOW_ERROR_OUT_OF_MEMORY;
    memset(group, 0, sizeof *group);
    group->runtime = runtime;
    group->generation = tow__process_generation();
    atomic_init(&group->references, 1);
    *out_group = group;
    return TOW_OK;
}

void tow__group_retain(tow__group *group) {
    atomic_fetch_add_explicit(&group->references, 1, memory_order_relaxed);
}

void tow__group_release(tow__group *group) {
    if (atomic_fetch_sub_explicit(&group->references, 1, memory_order_acq_rel) == 1)
        tow__heap_free(group);
}

/* ---- Members ----------------------------------------------------------------------------------------- */

static void dismiss_finished_members(tow__group *group) {
    for (int i = 0; i < MEMBERS_PER_LOOK && group->members.count > KEPT_MEMBERS; i++) {
        tow__membership *member = TOW__ITEM(tow__list_pop(&group->members), tow__membership, in_group);
        tow__timeline *timeline = member->timeline;
        /* A report stays for the next wrap of that stream. */
        bool finished = !tow__timeline_table_is_used(timeline) &&
                        tow__mark_poll(tow__timeline_latest(timeline)) == TOW_OK &&
                        !tow__reports_are_due(timeline);
        if (!finished || !tow__timeline_table_leave(member, false))
            tow__list_append(&group->members, &member->in_group);
    }
}

tow_status tow__group_obtain(tow__group *group, const tow__queue *queue, tow__timeline **out_timeline) {
    tow__membership *joined;
    TOW__TRY(tow__timeline_table_obtain(queue, group, out_timeline, &joined));
    if (joined) {
        tow__lock_acquire(&group->lock);
        dismiss_finished_members(group);
        tow__list_append(&group->members, &joined->in_group);
        tow__lock_release(&group->lock);
    }
    return TOW_OK;
}

tow_status tow__group_watch(tow__group *group, const tow__queue *queue) {
    tow__timeline *timeline;
    if (group->closed)
        return TOW_OK;
    TOW__TRY(tow__group_obtain(group, queue, &timeline));
    tow__timeline_table_release(timeline);
    return TOW_OK;
}

void tow__group_collect(tow__group *group) {
    if (tow__group_is_inherited(group))
        return;
    if (tow__lock_try(&group->lock)) {
        dismiss_finished_members(group);
        tow__lock_release(&group->lock);
    }
    tow__captures_collect();
}

bool tow__group_is_capturing(tow__group *group, tow__device *device) {
    tow__queue legacy;
    uint64_t capture_id;
    bool capturing = tow__queue_adopt(device, TOW_NATIVE_LEGACY, &legacy) == TOW_OK &&
                     tow__queue_capture_id(&legacy, &capture_id) == TOW_ERROR_CAPTURE;
    tow__lock_acquire(&group->lock);
    TOW__EACH(member, &group->members, tow__membership, in_group) {
        capturing = capturing || (member->timeline->queue.device == device &&
                                  tow__timeline_is_capturing(member->timeline));
    }
    tow__lock_release(&group->lock);
    return capturing;
}
