/* What the shared code remembers about each driver and device. */
#ifndef TOWPATH_BACKEND_STATE_H
#define TOWPATH_BACKEND_STATE_H

#include "backend/driver.h"
#include "base/list.h"
#include "base/lock.h"
#include "kernels/catalog.h"

#include <stdatomic.h>

typedef struct tow__backend_state tow__backend_state;

/* See relay.h. */
struct tow__relay {
    tow__queue queue;
    tow__event event; /* recorded on the other stream, waited for at once, and never asked about */
    tow__link link;
};

typedef struct tow__device_state {
    tow__device device; /* first, so that one pointer is both */
    tow__backend_state *owner;
    tow__lock lock; /* held through the first open and the last close */
    _Atomic uint32_t opens;
    _Atomic tow__code fault;

    tow__lock retired_lock; /* guards the next two */
    struct tow__retired_stream *retired;
    tow__list idle_relays;

    /* Constant while the device is open. */
    tow__place place;
    uint32_t serial; /* of this opening; it keeps the ids of default streams apart */
    /* Set once under `lock`. A module's kernels are set before it is. */
    _Atomic(void *) modules[TOW__MODULE_COUNT];
    void *kernels[TOW__KERNEL_COUNT];
} tow__device_state;

struct tow__backend_state {
    tow__backend backend; /* first, so that one pointer is both */
    const tow__driver *driver;
    tow__lock load_lock;
    bool is_split;
    _Atomic bool is_loaded;
    _Atomic bool is_inherited; /* loaded by the parent process, and of no use here */
    _Atomic bool has_shut_down;

    tow__lock split_lock; /* guards split_pools */
    struct tow__split_pool *split_pools;

    tow__device_state devices[TOW_MAX_DEVICES];
};

static inline tow__backend_state *tow__backend_state_of(const tow__backend *backend) {
    return (tow__backend_state *)backend;
}

static inline tow__device_state *tow__device_state_of(const tow__device *device) {
    return (tow__device_state *)device;
}

/* One more open, but only if the device is open already. */
bool tow__device_try_retain(tow__device_state *state);

#endif
