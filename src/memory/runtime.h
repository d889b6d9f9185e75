/* What a runtime owns: its devices, their pools and the peer policy. lifetime.h opens and closes one.
 * Unless it says otherwise, a field is constant once the runtime is open. */
#ifndef TOW_MEMORY_RUNTIME_H
#define TOW_MEMORY_RUNTIME_H

#include "backend/backend.h"
#include "base/error.h"
#include "base/process.h"
#include "order/stream.h"

#include <stdatomic.h>

typedef struct tow__pool tow__pool;
typedef struct tow__peers tow__peers;
typedef struct tow__wraps tow__wraps;

struct tow_runtime {
    const tow__backend *backend;
    uint32_t generation; /* of the process that opened it */
    atomic_bool closed;
    uint32_t flags; /* TOW_RUNTIME_* */
    tow_peer_policy peer_policy;
    uint32_t host_threads;
    uint64_t staging_limit;
    uint64_t pending_free_limit;

    uint32_t device_count;
    int32_t ordinals[TOW_MAX_DEVICES];     /* in the order of enrolment */
    tow__device *devices[TOW_MAX_DEVICES]; /* by ordinal; null if not enrolled */

    tow__pool *pools[TOW_MAX_DEVICES + 2];    /* the devices' in the order of enrolment, pinned, pageable */
    tow__pool *device_pools[TOW_MAX_DEVICES]; /* by ordinal */
    tow__group *group;
    tow__wraps *wraps;
    tow__peers *peers;
    uint64_t direct[TOW_MAX_DEVICES]; /* by owner: a bit for each device with a proved grant, and its own */
    uint64_t failed[TOW_MAX_DEVICES]; /* by owner: a bit for each device whose grant or proof failed */

    _Atomic int64_t references; /* from streams, tickets and footprints; they count once it is closed */
    bool has_devices_open;
    struct tow_runtime *next_closed;
};

static inline uint32_t tow__runtime_pool_count(const tow_runtime *runtime) {
    return runtime->device_count + 2;
}

/* Keep the struct and its devices valid, not open. Release never blocks and makes no driver call. */
static inline void tow__runtime_retain(tow_runtime *runtime) {
    atomic_fetch_add_explicit(&runtime->references, 1, memory_order_relaxed);
}

static inline void tow__runtime_release(tow_runtime *runtime) {
    atomic_fetch_sub_explicit(&runtime->references, 1, memory_order_release);
}

/* TOW_ERROR_CLOSED after close, and in a forked child. */
static inline tow_status tow__runtime_check(const tow_runtime *runtime) {
    if (runtime->generation != tow__process_generation())
        return tow__fail(TOW_ERROR_CLOSED, "the runtime belongs to the parent of this forked process");
    if (atomic_load_explicit(&runtime->closed, memory_order_acquire))
        return tow__fail(TOW_ERROR_CLOSED, "the runtime is closed");
    return TOW_OK;
}

/* Fails, naming the enrolled devices, if `ordinal` is not one of them. */
tow_status tow__runtime_device(const tow_runtime *runtime, int32_t ordinal, tow__device **out_device);

/* Whether `device` has a proved grant on the plain and pool memory of `owner`, or is `owner`. Pairs are
 * proved when the runtime opens, so this never changes. Both are valid ordinals. */
static inline bool tow__runtime_is_direct(const tow_runtime *runtime, int32_t device, int32_t owner) {
    return runtime->direct[owner] >> device & 1;
}

/* Runs the release callbacks that are due. Call it after the host has waited, with no lock held. Costs a few
 * loads if there are none, and leaves the error message alone. */
void tow__runtime_collect(tow_runtime *runtime);

#endif
