#include "runtime.h"

#include <pthread.h>
#include <stdatomic.h>

static _Atomic(tow_runtime *) cpu_runtime;
static _Atomic(tow_stream *) streams[TOW_MAX_DEVICES][TPY_ROLES];
static atomic_bool uses_default;
static bool is_forked;

static void forget_in_child(void) {
    cpu_runtime = NULL;
    for (int device = 0; device < TOW_MAX_DEVICES; device++)
        for (int role = 0; role < TPY_ROLES; role++)
            streams[device][role] = NULL;
    uses_default = false;
    is_forked = true;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_in_child);
}

static tow_status open_cpu(tow_runtime **out_runtime) {
    *out_runtime = cpu_runtime;
    if (*out_runtime)
        return TOW_OK;
    tow_runtime *opened;
    TPY_TRY(tow_open(&(tow_runtime_options){.size = sizeof(tow_runtime_options), .backend = TOW_BACKEND_CPU},
                     &opened));
    if (!atomic_compare_exchange_strong(&cpu_runtime, out_runtime, opened))
        return tow_close(opened);
    *out_runtime = opened;
    return TOW_OK;
}

tow_status tpy_runtime_for(tpy_need need, tow_runtime **out_runtime) {
    *out_runtime = NULL;
    if (atomic_load_explicit(&uses_default, memory_order_relaxed))
        return TOW_OK;
    if (need == TPY_NEED_NOTHING || (need == TPY_NEED_ADVICE && is_forked))
        return open_cpu(out_runtime);
    TPY_TRY(tow_runtime_query(NULL, &(tow_runtime_info){.size = sizeof(tow_runtime_info)}));
    uses_default = true;
    return TOW_OK;
}

/* All zero if the runtime does not open, which the caller's next call reports. */
static tow_runtime_info runtime_info(void) {
    tow_runtime_info info = {.size = sizeof info};
    (void)tow_runtime_query(NULL, &info);
    return info;
}

int32_t tpy_runtime_first_device(void) {
    return runtime_info().devices[0];
}

void tpy_runtime_poll(void) {
    /* A fault is reported by the next call on its device. */
    (void)tow_poll(NULL, NULL);
    if (cpu_runtime)
        (void)tow_poll(cpu_runtime, NULL);
}

tow_status tpy_runtime_stream(int32_t device, tpy_role role, tow_stream **out_stream) {
    bool in_range = device >= 0 && device < TOW_MAX_DEVICES; /* if not, the library says so below */
    *out_stream = in_range ? atomic_load_explicit(&streams[device][role], memory_order_acquire) : NULL;
    if (*out_stream)
        return TOW_OK;
    tow_stream *made;
    TPY_TRY(role == TPY_ROLE_LEGACY ? tow_stream_wrap(NULL, device, TOW_NATIVE_LEGACY, &made)
                                    : tow_stream_create(NULL, device, &made));
    if (atomic_compare_exchange_strong(&streams[device][role], out_stream, made))
        *out_stream = made;
    else
        tow_stream_free(made);
    return TOW_OK;
}

bool tpy_runtime_owns(const tow_stream *stream) {
    for (int role = 0; stream && role < TPY_ROLE_LEGACY; role++)
        if (stream == streams[tow_stream_device(stream)][role])
            return true;
    return false;
}

tpy_foreign_stream tpy_foreign_stream_at(int32_t device, void *native) {
    return (tpy_foreign_stream){device, native ? native : TOW_NATIVE_LEGACY};
}

int32_t tpy_foreign_stream_find_device(void *native) {
    tow_runtime_info info = runtime_info();
    for (uint32_t i = 0; info.device_count > 1 && i < info.device_count; i++) {
        tow_stream *stream;
        if (tow_stream_wrap(NULL, info.devices[i], native, &stream) == TOW_OK) {
            tow_stream_free(stream);
            return info.devices[i];
        }
    }
    return info.devices[0];
}

bool tpy_foreign_stream_is(tpy_foreign_stream foreign, const tow_stream *stream) {
    return stream && foreign.device == tow_stream_device(stream) &&
           foreign.native == tpy_foreign_stream_at(foreign.device, tow_stream_native(stream)).native;
}

/* Only the legacy stream's wrap is kept: any other handle may come to mean a new stream. */
tow_status tpy_foreign_stream_open(tpy_foreign_stream foreign, tow_stream **out_stream) {
    if (foreign.native == TOW_NATIVE_LEGACY)
        return tpy_runtime_stream(foreign.device, TPY_ROLE_LEGACY, out_stream);
    return tow_stream_wrap(NULL, foreign.device, foreign.native, out_stream);
}

void tpy_foreign_stream_close(tow_stream *stream) {
    if (stream && stream != streams[tow_stream_device(stream)][TPY_ROLE_LEGACY])
        tow_stream_free(stream);
}

tow_status tpy_follow(tow_stream *follower, tow_stream *leader) {
    if (follower == leader || !leader)
        return TOW_OK;
    tow_ticket *ticket;
    TPY_TRY(tow_ticket_create(leader, &ticket));
    tow_status status = tow_ticket_wait(ticket, follower);
    tow_ticket_free(ticket);
    return status;
}
