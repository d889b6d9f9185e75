/* Closing a group of streams. */
#include "order/capture.h"
#include "order/group.h"

static tow_status drain(tow__timeline *timeline) {
    /* On a stream of ours, work that was never declared is the runtime's too. */
    if (timeline->queue.native != TOW_NATIVE_LEGACY && timeline->queue.native != TOW_NATIVE_PER_THREAD)
        tow__timeline_record_if_durable(timeline);
    tow__mark latest = tow__timeline_latest(timeline);
    if (tow__mark_wait(latest) == TOW_OK)
        return TOW_OK;
    /* The memory is about to be freed, so any way of knowing that the work is over will do. */
    TOW__TRY(tow__device_synchronize(timeline->queue.device));
    tow__mark_set_complete(latest);
    return TOW_OK;
}

tow_status tow__group_close(tow__group *group) {
    if (tow__group_is_inherited(group))
        return tow__group_check(group);
    tow__lock_acquire(&group->lock);
    group->closed = true;
    tow__list members = tow__list_take(&group->members);
    tow_stream *helpers = group->spare_helpers;

    group->spare_helpers = NULL;
    tow__lock_release(&group->lock);

    tow__error first = {TOW_OK, ""};
    TOW__EACH(member, &members, tow__membership, in_group) {
        tow_status status = drain(member->timeline);
        if (status != TOW_OK && first.status == TOW_OK)
            tow__error_save(&first, status);
        tow__timeline_table_leave(member, true);
    }
    for (tow_stream *helper = helpers, *next; helper; helper = next) {
        next = helper->next_spare;
        tow__stream_release(helper);
    }
    tow__captures_close(group);
    return first.status == TOW_OK ? TOW_OK : tow__error_restore(&first);
}
