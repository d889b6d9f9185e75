#include "memory/progress.h"

enum {
    YIELDING_ROUNDS = 16,
    PAUSE_STEP_NANOSECONDS = 10000,
    LONGEST_PAUSE_STEPS = 50, /* half a millisecond: an idle wait costs well under 1% of a core */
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
    bool dead = answer == TOW_ERROR_DEVICE_FAULT || answer == TOW_ERROR_CLOSED;
    return dead && atomic_load(&runtime->closed);
}

void tow__progress_pause(uint32_t *round) {
    if (*round < YIELDING_ROUNDS + LONGEST_PAUSE_STEPS)
        ++*round;
    if (*round <= YIELDING_ROUNDS)
        tow__thread_yield();
    else
        tow__thread_sleep((int64_t)(*round - YIELDING_ROUNDS) * PAUSE_STEP_NANOSECONDS);
}
