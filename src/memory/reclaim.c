#include "memory/reclaim.h"

#include "base/log.h"
#include "memory/staging.h"
#include "memory/wrap.h"

#include <inttypes.h>

static void poll_pool(tow__pool *pool, tow__progress *progress) {
    tow__staging_poll(pool->staging, progress);
    tow__pool_poll(pool, progress);
}

/* Graphs let go of buffers, and so do callbacks: hence this order, here and below. */
void tow__reclaim(tow_runtime *runtime, tow__progress *progress) {
    tow__group_collect(runtime->group);
    tow__wraps_poll(runtime->wraps, progress);
    for (uint32_t i = 0; i < tow__runtime_pool_count(runtime); i++) {
        poll_pool(runtime->pools[i], progress);
        tow__pool_shed(runtime->pools[i]);
    }
}

void tow__reclaim_for(tow__pool *pool, uint64_t capacity, tow__progress *progress) {
    tow__wraps *wraps = pool->runtime->wraps;
    tow__progress of_wraps = {0};
    tow__group_collect(pool->runtime->group);
    tow__wraps_poll(wraps, &of_wraps);
    poll_pool(pool, progress);
    /* A release gives memory back to the system, which does nothing for a pool that is at its own limit. */
    if (tow__pool_excess(pool, capacity) == 0 && tow__wraps_pending_bytes(wraps) > 0) {
        progress->waiting += of_wraps.waiting;
        progress->status = progress->status != TOW_OK ? progress->status : of_wraps.status;
    }
}

void tow__reclaim_pool(tow__pool *pool, tow__progress *progress) {
    tow__group_collect(pool->runtime->group);
    poll_pool(pool, progress);
}

static uint64_t pending_bytes(tow_runtime *runtime) {
    uint64_t sum = tow__wraps_pending_bytes(runtime->wraps);
    for (uint32_t i = 0; i < tow__runtime_pool_count(runtime); i++)
        sum += tow__pool_pending_bytes(runtime->pools[i]);
    return sum;
}

bool tow__reclaim_is_over_limit(tow_runtime *runtime) {
    if (pending_bytes(runtime) <= runtime->pending_free_limit)
        return false;
    tow__progress progress = {0};
    tow__reclaim(runtime, &progress);
    return pending_bytes(runtime) > runtime->pending_free_limit;
}

bool tow__reclaim_pools_over_limit(tow_runtime *runtime) {
    if (pending_bytes(runtime) <= runtime->pending_free_limit)
        return false;
    for (uint32_t i = 0; i < tow__runtime_pool_count(runtime); i++)
        poll_pool(runtime->pools[i], &(tow__progress){0});
    return pending_bytes(runtime) > runtime->pending_free_limit;
}

tow_status tow__reclaim_down_to_limit(tow_runtime *runtime) {
    tow__log(TOW__LOG_WAITS, "the host waits: more than %" PRIu64 " freed bytes await their last use",
             runtime->pending_free_limit);
    for (uint32_t round = 0;;) {
        tow__progress progress = {0};
        tow__reclaim(runtime, &progress);
        if (pending_bytes(runtime) <= runtime->pending_free_limit)
            return TOW_OK;
        TOW__TRY(progress.status);
        TOW__TRY(tow__progress_pause(&round));
    }
}
