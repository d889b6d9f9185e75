#include "memory/lifetime.h"

#include "base/heap.h"
#include "base/ram.h"
#include "host/workers.h"
#include "memory/peers.h"
#include "memory/reclaim.h"
#include "memory/staging.h"
#include "memory/wrap.h"

#include <inttypes.h>

#define DEFAULT_STAGING_LIMIT (UINT64_C(256) << 20)
#define DEFAULT_PENDING_FREE_LIMIT (UINT64_C(4) << 30)
#define LEAST_STAGING_LIMIT 4096

enum {
    DRAIN_ERRORS = 3 /* rounds of polling that may fail before close leaves the rest for later */
};

static _Atomic(tow_runtime *) lingering;

static void forget_in_child(void) {
    atomic_store(&lingering, NULL);
}

__attribute__((constructor)) static void watch_forks(void) {
    tow__process_on_fork(forget_in_child);
}

static tow_status check_options(const tow_runtime_options *options) {
    uint32_t unknown =
        options->flags & ~(uint32_t)(TOW_RUNTIME_KEEP_GRANTS | TOW_RUNTIME_SPARE_DEFAULT_POOLS);
    if (unknown)
        return tow__fail(TOW_ERROR_ARGUMENT, "options->flags has the unknown bits 0x%x", unknown);
    if (options->peer_policy > TOW_PEERS_DISABLED)
        return tow__fail(TOW_ERROR_ARGUMENT, "options->peer_policy is %u, which is no TOW_PEERS_* value",
                         options->peer_policy);
    if (options->device_count > TOW_MAX_DEVICES)
        return tow__fail(TOW_ERROR_ARGUMENT, "options->device_count is %u, but the most is %d",
                         options->device_count, TOW_MAX_DEVICES);
    if (!options->devices != !options->device_count)
        return tow__fail(TOW_ERROR_ARGUMENT, "options->devices is %s, but options->device_count is %u",
                         options->devices ? "set" : "null", options->device_count);
    if (options->host_threads > TOW__MAX_THREADS)
        return tow__fail(TOW_ERROR_ARGUMENT, "options->host_threads is %u, but the most is %d",
                         options->host_threads, TOW__MAX_THREADS);
    if (options->staging_limit > 0 && options->staging_limit < LEAST_STAGING_LIMIT)
        return tow__fail(TOW_ERROR_ARGUMENT, "options->staging_limit is %" PRIu64 ", but the least is %d",
                         options->staging_limit, LEAST_STAGING_LIMIT);
    return TOW_OK;
}

static tow_status choose_devices(tow_runtime *runtime, const tow_runtime_options *options) {
    const tow__backend *backend = runtime->backend;
    int32_t visible = backend->device_count < TOW_MAX_DEVICES ? backend->device_count : TOW_MAX_DEVICES;
    uint32_t count = options->devices ? options->device_count : (uint32_t)visible;
    uint64_t seen = 0;
    for (uint32_t i = 0; i < count; i++) {
        int32_t ordinal = options->devices ? options->devices[i] : (int32_t)i;
        if (ordinal < 0 || ordinal >= visible)
            return tow__fail(TOW_ERROR_UNAVAILABLE, "device %d was asked for, but %d %s device%s visible%s%s",
                             ordinal, visible, backend->name, visible == 1 ? " is" : "s are",
                             backend->visible_variable ? "; see " : "",
                             backend->visible_variable ? backend->visible_variable : "");
        if (seen >> ordinal & 1)
            return tow__fail(TOW_ERROR_ARGUMENT, "options->devices names device %d twice", ordinal);
        seen |= UINT64_C(1) << ordinal;
        runtime->ordinals[i] = ordinal;
    }
    runtime->device_count = count;
    return TOW_OK;
}

static tow_status add_pool(tow_runtime *runtime, uint32_t position, tow_memory memory, tow__device *device,
                           uint64_t limit) {
    TOW__TRY(tow__pool_create(runtime, memory, device, limit, &runtime->pools[position]));
    return tow__staging_create(runtime->pools[position]);
}

static tow_status build(tow_runtime *runtime, const tow_runtime_options *options) {
    if (runtime->host_threads == 0)
        TOW__TRY(tow__workers_default_count(&runtime->host_threads));
    TOW__TRY(tow__backend_load(options->backend, &runtime->backend));
    TOW__TRY(choose_devices(runtime, options));
    uint32_t count = runtime->device_count;
    runtime->has_devices_open = true;
    for (uint32_t i = 0; i < count; i++) {
        int32_t ordinal = runtime->ordinals[i];
        TOW__TRY(tow__device_open(runtime->backend, ordinal, &runtime->devices[ordinal]));
        TOW__TRY(add_pool(runtime, i, TOW_MEMORY_DEVICE, runtime->devices[ordinal], options->device_limit));
        runtime->device_pools[ordinal] = runtime->pools[i];
    }
    uint64_t pinned_limit = options->pinned_limit ? options->pinned_limit : tow__ram_usable_bytes("") / 2;
    TOW__TRY(
        add_pool(runtime, count, TOW_MEMORY_PINNED, runtime->devices[runtime->ordinals[0]], pinned_limit));
    TOW__TRY(add_pool(runtime, count + 1, TOW_MEMORY_PAGEABLE, NULL, 0));
    TOW__TRY(tow__wraps_create(runtime, &runtime->wraps));
    TOW__TRY(tow__group_create(runtime, &runtime->group));
    return tow__peers_connect(runtime);
}

/* Gives back all that the drivers hold for a runtime with no buffer left. */
static void close_devices(tow_runtime *runtime) {
    if (!runtime->has_devices_open)
        return;
    runtime->has_devices_open = false;
    for (uint32_t i = 0; i < tow__runtime_pool_count(runtime) && runtime->pools[i]; i++)
        tow__source_close(&runtime->pools[i]->source);
    for (uint32_t i = runtime->device_count; i-- > 0;)
        if (runtime->devices[runtime->ordinals[i]])
            tow__device_close(runtime->devices[runtime->ordinals[i]]);
}

static void destroy(tow_runtime *runtime) {
    if (runtime->group)
        tow__group_release(runtime->group);
    close_devices(runtime);
    for (uint32_t i = 0; i < tow__runtime_pool_count(runtime) && runtime->pools[i]; i++) {
        tow__staging_destroy(runtime->pools[i]->staging);
        tow__pool_destroy(runtime->pools[i]);
    }
    tow__wraps_destroy(runtime->wraps);
    tow__heap_free(runtime);
}

tow_status tow__runtime_open(const tow_runtime_options *options, tow_runtime **out_runtime) {
    TOW__TRY(check_options(options));
    tow_runtime *runtime = tow__heap_allocate(1, sizeof *runtime);
    if (!runtime)
        return TOW_ERROR_OUT_OF_MEMORY;
    *runtime = (tow_runtime){
        .generation = tow__process_generation(),
        .flags = options->flags,
        .peer_policy = options->peer_policy,
        .host_threads = options->host_threads,
        .staging_limit = options->staging_limit ? options->staging_limit : DEFAULT_STAGING_LIMIT,
        .pending_free_limit =
            options->pending_free_limit ? options->pending_free_limit : DEFAULT_PENDING_FREE_LIMIT,
    };
    tow_status status = build(runtime, options);
    if (status == TOW_OK) {
        *out_runtime = runtime;
        return TOW_OK;
    }
    tow__error error;
    tow__error_save(&error, status);
    if (runtime->group)
        (void)tow__group_close(runtime->group);
    destroy(runtime);
    (void)tow__error_restore(&error);
    return status;
}

/* Destroys a closed runtime if nothing of it is left, and otherwise leaves it to a later sweep. */
static void dispose(tow_runtime *runtime) {
    bool empty = tow__wraps_are_gone(runtime->wraps);
    for (uint32_t i = 0; runtime->has_devices_open && i < tow__runtime_pool_count(runtime); i++) {
        (void)tow__pool_trim(runtime->pools[i], 0);
        empty = empty && atomic_load(&runtime->pools[i]->held_bytes) == 0;
    }
    if (empty)
        close_devices(runtime);
    if (empty && atomic_load(&runtime->references) == 0) {
        destroy(runtime);
        return;
    }
    runtime->next_closed = atomic_load(&lingering);
    while (!atomic_compare_exchange_weak(&lingering, &runtime->next_closed, runtime)) {
    }
}

void tow__runtime_sweep_closed(void) {
    if (!atomic_load_explicit(&lingering, memory_order_relaxed))
        return;
    for (tow_runtime *runtime = atomic_exchange(&lingering, NULL), *next; runtime; runtime = next) {
        next = runtime->next_closed;
        tow__reclaim(runtime, &(tow__progress){0});
        dispose(runtime);
    }
}

/* Freed buffers may also await the streams of other runtimes, which closing the group has not waited for. */
static void drain_freed(tow_runtime *runtime, tow__error *first_error) {
    for (uint32_t round = 0, errors = 0; errors < DRAIN_ERRORS;) {
        tow__progress progress = {0};
        tow__reclaim(runtime, &progress);
        if (first_error->status == TOW_OK && progress.status != TOW_OK)
            tow__error_save(first_error, progress.status);
        if (progress.waiting == 0)
            return;
        errors += progress.status != TOW_OK;
        (void)tow__progress_pause(&round); /* a close always runs to its end */
    }
}

tow_status tow__runtime_close(tow_runtime *runtime) {
    tow__error error;
    tow__error_save(&error, tow__group_close(runtime->group));
    atomic_store(&runtime->closed, true);

    drain_freed(runtime, &error);
    tow__peers_disconnect(runtime, runtime->flags & TOW_RUNTIME_KEEP_GRANTS);
    dispose(runtime);
    return error.status == TOW_OK ? TOW_OK : tow__error_restore(&error);
}
