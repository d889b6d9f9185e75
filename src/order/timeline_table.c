#include "order/timeline_table.h"

#include "base/heap.h"
#include "base/process.h"
#include "order/tree.h"

#include <string.h>

#define SHARDS 64

#define CACHE_LINE 64

typedef struct shard {
    _Alignas(CACHE_LINE) tow__lock lock;
    tow__table live; /* by stream id plus one; those of captures are not listed */
    tow__timeline *retired;
} shard;

static shard shards[SHARDS];

static void forget_parent(void) {
    memset(shards, 0, sizeof shards);
}

static void watch_forks(void) {
    tow__process_on_fork(forget_parent);
}

static shard *lock_shard_of(uint64_t id) {
    static tow__once once;
    tow__once_run(&once, watch_forks);
    shard *home = &shards[tow__hash(id) % SHARDS];
    tow__lock_acquire(&home->lock);
    return home;
}

static tow__timeline *find(const shard *home, uint64_t id) {
    const tow__table_entry *entry = tow__table_find(&home->live, id + 1);
    return entry ? entry->pointer : NULL;
}

static tow_status create(shard *home, const tow__queue *queue, uint64_t capture_id,
                         tow__timeline **out_timeline) {
    tow__timeline *timeline = home->retired;
    if (timeline) {
        home->retired = timeline->next;
    } else {
        size_t bytes = (sizeof *timeline + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
        timeline = tow__heap_allocate_aligned(CACHE_LINE, bytes);
        if (!timeline)
            return TOW_ERROR_OUT_OF_MEMORY;
        memset(timeline, 0, sizeof *timeline);
        timeline->shard = (uint32_t)(home - shards);
    }
    if (!capture_id) {
        tow__table_entry *entry = tow__table_insert(&home->live, queue->id + 1);
        if (!entry) {
            timeline->next = home->retired;
            home->retired = timeline;
            return TOW_ERROR_OUT_OF_MEMORY;
        }
        entry->pointer = timeline;
    }
    tow__timeline_start(timeline, queue, capture_id);
    *out_timeline = timeline;
    return TOW_OK;
}

static bool is_kept(const tow__timeline *timeline) {
    return timeline->users > 0 || timeline->memberships;
}

static void retire_unless_kept(shard *home, tow__timeline *timeline) {
    if (is_kept(timeline))
        return;
    if (!timeline->capture_id)
        tow__table_remove(&home->live, timeline->queue.id + 1);
    if (home->live.count == 0)
        tow__table_clear(&home->live);
    tow__timeline_retire(timeline);
    timeline->next = home->retired;
    home->retired = timeline;
}

static tow_status join(tow__timeline *timeline, const void *group, tow__membership **out_joined) {
    *out_joined = NULL;
    for (const tow__membership *known = timeline->memberships; known; known = known->next_of_timeline)
        if (known->group == group)
            return TOW_OK;
    tow__membership *joined = tow__heap_allocate(1, sizeof *joined);
    if (!joined)
        return TOW_ERROR_OUT_OF_MEMORY;
    *joined = (tow__membership){group, timeline, timeline->memberships, {0}};
    *out_joined = timeline->memberships = joined;
    return TOW_OK;
}

tow_status tow__timeline_table_obtain(const tow__queue *queue, const void *group,
                                      tow__timeline **out_timeline, tow__membership **out_joined) {
    shard *home = lock_shard_of(queue->id);
    tow__timeline *timeline = find(home, queue->id);
    tow_status status = timeline ? TOW_OK : create(home, queue, 0, &timeline);
    if (status == TOW_OK)
        status = join(timeline, group, out_joined);
    if (status == TOW_OK) {
        timeline->users++;
        *out_timeline = timeline;
    } else if (timeline) {
        retire_unless_kept(home, timeline);
    }
    tow__lock_release(&home->lock);
    return status;
}

tow_status tow__timeline_table_create_captured(const tow__queue *queue, uint64_t capture_id,
                                               tow__timeline **out_timeline) {
    shard *home = lock_shard_of(queue->id);
    tow_status status = create(home, queue, capture_id, out_timeline);
    if (status == TOW_OK)
        (*out_timeline)->users++;
    tow__lock_release(&home->lock);
    return status;
}

tow__timeline *tow__timeline_table_find(uint64_t id) {
    shard *home = lock_shard_of(id);
    tow__timeline *timeline = find(home, id);
    if (timeline)
        timeline->users++;
    tow__lock_release(&home->lock);
    return timeline;
}

static shard *lock_home_of(const tow__timeline *timeline) {
    shard *home = &shards[timeline->shard];
    tow__lock_acquire(&home->lock);
    return home;
}

bool tow__timeline_table_retain(tow__timeline *timeline) {
    shard *home = lock_home_of(timeline);
    bool kept = is_kept(timeline);
    timeline->users += kept;
    tow__lock_release(&home->lock);
    return kept;
}

void tow__timeline_table_release(tow__timeline *timeline) {
    shard *home = lock_home_of(timeline);
    timeline->users--;
    retire_unless_kept(home, timeline);
    tow__lock_release(&home->lock);
}

bool tow__timeline_table_is_used(tow__timeline *timeline) {
    shard *home = lock_home_of(timeline);
    bool used = timeline->users > 0;
    tow__lock_release(&home->lock);
    return used;
}

bool tow__timeline_table_leave(tow__membership *membership, bool forced) {
    tow__timeline *timeline = membership->timeline;
    shard *home = lock_home_of(timeline);
    bool leaves = forced || (timeline->users == 0 && tow__mark_reached(tow__timeline_latest(timeline)));
    if (leaves) {
        tow__membership **link = &timeline->memberships;
        while (*link != membership)
            link = &(*link)->next_of_timeline;
        *link = membership->next_of_timeline;
        tow__heap_free(membership);
        retire_unless_kept(home, timeline);
    }
    tow__lock_release(&home->lock);
    return leaves;
}
