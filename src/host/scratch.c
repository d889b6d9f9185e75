#include "host/scratch.h"

#include "base/heap.h"
#include "base/lock.h"
#include "base/process.h"
#include "base/thread.h"

enum {
    CACHE_LINE = 64
};

static _Thread_local struct {
    tow__thread_exit hook;
    void *bytes;
} own;

static tow__lock spare_lock;
static _Alignas(CACHE_LINE) unsigned char spare[TOW__HOST_SCRATCH_BYTES];

static void unlock_in_child(void) {
    spare_lock = (tow__lock){0};
}

__attribute__((constructor)) static void watch_forks(void) {
    tow__process_on_fork(unlock_in_child);
}

static void free_own(tow__thread_exit *hook) {
    (void)hook;
    tow__heap_free(own.bytes);
    own.bytes = NULL;
}

void *tow__host_scratch_take(void) {
    if (own.bytes)
        return own.bytes;
    own.bytes = tow__heap_allocate_aligned(CACHE_LINE, TOW__HOST_SCRATCH_BYTES);
    if (!own.bytes) {
        tow__lock_acquire(&spare_lock);
        return spare;
    }
    own.hook.function = free_own;
    tow__thread_at_exit(&own.hook);
    return own.bytes;
}

void tow__host_scratch_release(void *scratch) {
    if (scratch == spare)
        tow__lock_release(&spare_lock);
}
