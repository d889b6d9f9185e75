#include "memory/progress.h"
#include "base/interrupt.h"

enum {
    YIELDING_ROUNDS = 16,
    PAUSE_STEP_NANOSECONDS = 10000,
    LONGEST_PAUSE_STEPS = 50, /* half a millisecond: an idle wait costs well under 1% of a core */
    ROUNDS_PER_INTERRUPT_CHECK = TOW__INTERRUPT_NANOSECONDS / LONGEST_PAUSE_STEPS / PAUSE_STEP_NANOSECONDS,
};

typedef struct tenancy {
    tow__thread_exit hook; /* first, so that it stands for the whole */
    uint32_t shard;
} tenancy;

static atomic_uint tenants[TOW__SHARDS];

static void move_out(tow__thread_exit *hook) {
    atomic_fetch_sub(&tenants[((tenancy *)hook)->shard], 1);
}

static uint32_t move_in(void) {
    for (unsigned fewest = 0;; fewest++) {
        for (uint32_t shard = 0; shard < TOW__SHARDS; shard++) {
            unsigned count = atomic_load(&tenants[shard]);
            if (count <= fewest && atomic_compare_exchange_strong(&tenants[shard], &count, count + 1))
                return shard;
        }
    }
}

uint32_t tow__shard_of_thread(void) {
    static _Thread_local tenancy own;
    if (!own.hook.function) {
        own = (tenancy){.hook.function = move_out, .shard = move_in()};
        tow__thread_at_exit(&own.hook);
    }
    return own.shard;
}

void tow__gauge_raise(tow__gauge *peak, uint64_t value) {
    uint64_t seen = tow__gauge_read(peak);
    while (seen < value && !atomic_compare_exchange_weak(peak, &seen, value)) {
    }
}

bool tow__gauge_reserve(tow__gauge *total, uint64_t bytes, uint64_t limit, tow__gauge *peak) {
    uint64_t seen = tow__gauge_read(total);
    do {
        if (bytes > limit || seen > limit - bytes)
            return false;
    } while (!atomic_compare_exchange_weak(total, &seen, seen + bytes));
    if (peak)
        tow__gauge_raise(peak, seen + bytes);
    return true;
}

bool tow__progress_note(tow__progress *progress, const tow_runtime *runtime, tow_status answer) {
    if (answer == TOW_OK)
        return true;
    if (answer != TOW_BUSY)
        progress->status = answer;
    return tow__status_is_dead(answer) && atomic_load(&runtime->closed);
}

void tow__sweep_run(tow__list *pending, tow__sweep sweep, tow__progress *progress) {
    bool may_query = sweep.patience > 0;
    for (size_t left = pending->count; left > 0; left--) {
        tow_buffer *buffer = TOW__ITEM(pending->first, tow_buffer, link);
        tow_status answer = sweep.poll ? sweep.poll(buffer, may_query) : tow__tracker_poll(&buffer->tracker);
        if (tow__progress_note(progress, buffer->runtime, answer)) {
            tow__list_pop(pending);
            if (!sweep.reclaim(sweep.keeper, buffer))
                return;
            continue;
        }
        if (may_query && !sweep.in_order)
            tow__list_append(pending, tow__list_pop(pending));
        if (!may_query || --sweep.patience == 0)
            return;
    }
}

tow_status tow__progress_pause(uint32_t *round) {
    if (++*round <= YIELDING_ROUNDS) {
        tow__thread_yield();
        return TOW_OK;
    }
    uint32_t steps = *round - YIELDING_ROUNDS;
    tow__thread_sleep((int64_t)(steps < LONGEST_PAUSE_STEPS ? steps : LONGEST_PAUSE_STEPS) *
                      PAUSE_STEP_NANOSECONDS);
    return steps % ROUNDS_PER_INTERRUPT_CHECK == 0 ? tow__interrupt_check() : TOW_OK;
}
