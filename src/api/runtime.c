/* Opening, closing and polling runtimes, and the default one. That is never closed at exit: the driver may be
 * gone by then, and other libraries may be relying on its peer grants. */
#include "api/runtime.h"

#include "base/environment.h"
#include "base/lock.h"
#include "base/sized.h"
#include "memory/lifetime.h"
#include "memory/reclaim.h"

#include <stdlib.h>

static _Atomic(tow_runtime *) default_runtime;
static tow__lock default_lock;

static void forget_in_child(void) {
    atomic_store(&default_runtime, NULL);
    default_lock = (tow__lock){0};
}

__attribute__((constructor)) static void watch_forks(void) {
    tow__process_on_fork(forget_in_child);
}

/* Reads a list such as "2,3". It has no repeats, so it fits TOW_MAX_DEVICES entries. */
static bool read_devices(const char *text, int32_t *devices, uint32_t *count) {
    uint64_t seen = 0;
    for (char *end;; text = end + 1) {
        long ordinal = strtol(text, &end, 10);
        if (end == text || ordinal < 0 || ordinal >= TOW_MAX_DEVICES || (seen >> ordinal & 1))
            return false;
        seen |= UINT64_C(1) << ordinal;
        devices[(*count)++] = (int32_t)ordinal;
        if (*end != ',')
            return *end == '\0';
    }
}

static tow_status open_from_environment(tow_runtime **out_runtime) {
    const char *text = tow__environment("TOWPATH_DEVICES");
    int32_t devices[TOW_MAX_DEVICES];
    tow_runtime_options options = {.devices = text ? devices : NULL};
    if (text && !read_devices(text, devices, &options.device_count))
        return tow__fail(TOW_ERROR_ARGUMENT,
                         "TOWPATH_DEVICES is \"%s\"; it must be different numbers from 0 to %d, as in 2,3",
                         text, TOW_MAX_DEVICES - 1);
    tow_status status = tow__runtime_open(&options, out_runtime);
    if (text && status == TOW_ERROR_UNAVAILABLE)
        return tow__fail(status, "TOWPATH_DEVICES is \"%s\": %s", text, tow__error_message());
    return status;
}

static tow_status open_default(tow_runtime **out_runtime) {
    tow__lock_acquire(&default_lock);
    tow_runtime *runtime = atomic_load(&default_runtime);
    tow_status status = runtime ? TOW_OK : open_from_environment(&runtime);
    atomic_store(&default_runtime, runtime);
    tow__lock_release(&default_lock);
    *out_runtime = runtime;
    return status;
}

tow_status tow__runtime_resolve(tow_runtime **runtime) {
    if (!*runtime)
        *runtime = atomic_load_explicit(&default_runtime, memory_order_acquire);
    return *runtime ? tow__runtime_check(*runtime) : open_default(runtime);
}

static tow_status open_runtime(const tow_runtime_options *options, tow_runtime **out_runtime) {
    if (!out_runtime)
        return tow__fail(TOW_ERROR_ARGUMENT, "out_runtime is null");
    tow_runtime_options ours;
    TOW__TRY(tow__sized_read(&ours, sizeof ours, options, "options"));
    tow__runtime_sweep_closed();
    return tow__runtime_open(&ours, out_runtime);
}

tow_status tow_open(const tow_runtime_options *options, tow_runtime **out_runtime) {
    return tow__api_return(__func__, open_runtime(options, out_runtime));
}

static tow_status close_runtime(tow_runtime *runtime) {
    tow__runtime_sweep_closed();
    if (!runtime) {
        tow__lock_acquire(&default_lock);
        runtime = atomic_exchange(&default_runtime, NULL);
        tow__lock_release(&default_lock);
        if (!runtime)
            return TOW_OK;
    }
    TOW__TRY(tow__runtime_check(runtime));
    return tow__runtime_close(runtime);
}

tow_status tow_close(tow_runtime *runtime) {
    return tow__api_return(__func__, close_runtime(runtime));
}

static tow_status poll_runtime(tow_runtime *runtime, uint64_t *out_waiting) {
    /* A default runtime that is not open has nothing to find, and a poll is no reason to start a driver. */
    if (!runtime)
        runtime = atomic_load(&default_runtime);
    if (runtime)
        TOW__TRY(tow__runtime_check(runtime));
    tow__runtime_sweep_closed();
    tow__progress progress = {0};
    if (runtime)
        tow__reclaim(runtime, &progress);
    TOW__TRY(progress.status);
    if (out_waiting)
        *out_waiting = progress.waiting + progress.releasing;
    return TOW_OK;
}

tow_status tow_poll(tow_runtime *runtime, uint64_t *out_waiting) {
    return tow__api_return(__func__, poll_runtime(runtime, out_waiting));
}
