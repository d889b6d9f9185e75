/* The helper streams that a group lends. */
#include "order/group.h"

typedef struct request {
    const tow__device *device;
    uint64_t client_id;
    uint64_t capture_id;
} request;

static bool suits(tow_stream *helper, const request *wanted, bool polling) {
    if (helper->queue.device != wanted->device)
        return false;
    tow__mark latest = tow__timeline_latest(helper->timeline);
    bool related = wanted->client_id != 0 && helper->served == wanted->client_id;
    if (!related && !tow__mark_reached(latest) && !(polling && tow__mark_poll(latest) == TOW_OK))
        return false;
    if (helper->served_capture == 0 || helper->served_capture == wanted->capture_id)
        return true;
    /* A helper that was drawn into a capture stays in it until that ends. */
    uint64_t capture_id;
    return tow__queue_capture_id(&helper->queue, &capture_id) == TOW_OK && capture_id == 0;
}

static tow_stream *take_spare(tow__group *group, const request *wanted) {
    for (int polling = 0; polling < 2; polling++) {
        for (tow_stream **link = &group->spare_helpers; *link; link = &(*link)->next_spare) {
            tow_stream *helper = *link;
            if (suits(helper, wanted, polling)) {
                *link = helper->next_spare;
                return helper;
            }
        }
    }
    return NULL;
}

tow_status tow__stream_borrow(tow__group *group, tow__device *device, const tow_stream *client,
                              tow_stream **out_helper) {
    TOW__TRY(tow__group_check(group));
    request wanted = {device, 0, 0};
    if (client) {
        wanted.client_id = tow__queue_bind(&client->queue).id;
        TOW__TRY(tow__stream_capture_id(client, &wanted.capture_id));
    }
    tow__lock_acquire(&group->lock);
    tow_stream *helper = take_spare(group, &wanted);
    tow__lock_release(&group->lock);
    if (!helper)
        TOW__TRY(tow__stream_create(group, device, 0, &helper));
    helper->served = wanted.client_id;
    helper->served_capture = wanted.capture_id;
    *out_helper = helper;
    return TOW_OK;
}

void tow__stream_give_back(tow_stream *helper) {
    tow__group *group = helper->group;
    /* A wait with no mark after it would make a stalled helper look idle. */
    if (atomic_load_explicit(&helper->timeline->has_unmarked_wait, memory_order_relaxed))
        tow__timeline_record_if_durable(helper->timeline);
    tow__lock_acquire(&group->lock);
    bool closed = group->closed;
    if (!closed) {
        helper->next_spare = group->spare_helpers;
        group->spare_helpers = helper;
    }
    tow__lock_release(&group->lock);
    if (closed)
        tow__stream_release(helper);
}
