#include "check/engine/engine.h"

#include "check/engine/deferral.h"
#include "check/engine/flags.h"
#include "check/engine/guard.h"
#include "check/engine/log.h"
#include "check/engine/pinned.h"
#include "check/engine/queue.h"
#include "check/engine/stack.h"
#include "check/engine/window.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_on;
static bool is_forked, is_exiting;
static int callers_errno;
static _Thread_local volatile bool held_here;

bool engine_is_on(void) {
    return atomic_load_explicit(&is_on, memory_order_acquire);
}

bool engine_is_held_here(void) {
    return held_here;
}

bool engine_lock(void) {
    if (!engine_is_on())
        return false;
    pthread_mutex_lock(&lock);
    held_here = true;
    callers_errno = errno;
    return true;
}

void engine_unlock(void) {
    if (is_exiting) {
        deferral_catch_up();
        queue_advance(true);
        log_flush();
    }
    guard_restore();
    errno = callers_errno;
    held_here = false;
    pthread_mutex_unlock(&lock);
}

bool engine_enter(void) {
    if (!engine_lock())
        return false;
    deferral_catch_up();
    return true;
}

void engine_leave(void) {
    queue_advance(false);
    engine_unlock();
}

/* The engine stays on, for the calls that later exit handlers make. */
static void finish(void) {
    if (!engine_enter())
        return;
    bool saw_everything = log_counters()->gaps[CHECK_GAP_UNFINISHED] == 0;
    guard_lift_all();
    pinned_finish(saw_everything);
    queue_advance(true);
    flags_finish(saw_everything);
    is_exiting = true;
    engine_leave();
}

static void stop_in_child(void) {
    is_forked = true;
    atomic_store(&is_on, false);
}

static bool host_access_is(const char *value) {
    const char *setting = getenv(LOG_HOST_ACCESS_VARIABLE);
    return setting && strcmp(setting, value) == 0;
}

bool check_start(const char *feed) {
    const char *folder = getenv(LOG_FOLDER_VARIABLE);
    if (!folder || !folder[0])
        return false;
    static pthread_once_t looked_for_python = PTHREAD_ONCE_INIT;
    pthread_once(&looked_for_python, stack_find_python);
    if (is_forked)
        return false;
    pthread_mutex_lock(&lock);
    if (!engine_is_on() && log_open(folder, feed, getenv(LOG_TRACE_VARIABLE) != NULL)) {
        if (host_access_is("1"))
            guard_enable(GUARD_DOWNLOADS | GUARD_UPLOADS);
        const char *first_launches = getenv(LOG_PREDICT_AFTER_VARIABLE);
        if (first_launches)
            window_allow_closing(strtoull(first_launches, NULL, 10));
        pthread_atfork(NULL, NULL, stop_in_child);
        atexit(finish);
        atomic_store(&is_on, true);
    }
    pthread_mutex_unlock(&lock);
    return engine_is_on();
}

void check_watch_host(bool is_managed_ordinary) {
    if (!engine_enter())
        return;
    if (!host_access_is("0"))
        guard_enable(GUARD_DOWNLOADS | GUARD_MANAGED_BY_KEY | (is_managed_ordinary ? GUARD_MANAGED : 0));
    engine_leave();
}

void check_allow_prediction(void) {
    if (!engine_enter())
        return;
    if (!getenv(LOG_EVERY_LAUNCH_VARIABLE) && !window_may_close())
        window_allow_closing(0);
    engine_leave();
}

uint64_t check_now(void) {
    if (!engine_enter())
        return 0;
    uint64_t now = operation_last_tick();
    engine_leave();
    return now;
}

void check_unchecked(check_gap gap) {
    if (!engine_lock())
        return;
    log_gap(gap);
    engine_unlock();
}

void check_trouble(const char *reason) {
    if (!engine_enter())
        return;
    log_header *header = log_counters();
    if (!header->trouble[0])
        snprintf(header->trouble, sizeof header->trouble, "%s", reason);
    engine_leave();
}
