/* What the library asks of a driver: one set of operations for the CPU, CUDA and HIP, with no policy in it.
 *
 * Every operation
 *   - may be called from any thread, but not from inside a host function;
 *   - makes the right context current itself, and leaves the caller's as it was;
 *   - never harms a capture that it was not aimed at (polling, allocating and freeing run in relaxed mode);
 *   - fails with a status and a message, and sets its outputs only on success;
 *   - fails with TOW_ERROR_DEVICE_FAULT once its device has faulted, so a loop that polls always ends;
 *   - fails with TOW_ERROR_CLOSED, without calling the driver, on a GPU in a forked child or once the driver
 *     has shut down. The CPU back end works again in a child; what the parent had queued counts as complete.
 * Those that return nothing give something back: they work on a faulted device, do nothing where others
 * would be TOW_ERROR_CLOSED, and leave the thread's error message alone.
 *
 * driver.h has the table that each vendor fills. */
#ifndef TOWPATH_BACKEND_BACKEND_H
#define TOWPATH_BACKEND_BACKEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "towpath.h"

/* ---- Back ends --------------------------------------------------------------------------------------- */

/* One for each driver in the process; never freed. A load counts the devices again while none is open. */
typedef struct tow__backend {
    tow_backend kind;
    const char *name;             /* "cpu", "cuda" or "hip" */
    const char *visible_variable; /* "CUDA_VISIBLE_DEVICES", for messages; null on the CPU */
    int32_t device_count;
    uint32_t driver_version;      /* 1000 * major + 10 * minor; 0 if unknown */
    bool peer_copy_leaves_stream; /* HIP: without a grant, a peer copy is not ordered by its queue */
    bool events_read_streams;     /* see relay.h */
} tow__backend;

/* Loads the driver, once. TOW_BACKEND_AUTO is resolved as towpath.h says. TOW_ERROR_UNAVAILABLE means absent
 * or with no device; TOW_ERROR_DRIVER or TOW_ERROR_UNSUPPORTED, present but broken or too old. */
tow_status tow__backend_load(tow_backend kind, const tow__backend **out_backend);

/* The same as an answer. Fills every field of `info` but `size`; fails only for an unknown `kind`. */
tow_status tow__backend_probe(tow_backend kind, tow_backend_info *info);

/* ---- Devices ----------------------------------------------------------------------------------------- */

/* One for each ordinal of a back end; never freed, so its address is its identity. Read-only to callers, and
 * filled in by the first open. */
typedef struct tow__device {
    const tow__backend *backend;
    int32_t ordinal;
    uint32_t processors;
    uint32_t shared_bytes; /* static shared memory that one block may have */
    uint64_t cache_bytes;  /* the last-level cache; 0 if unknown */
    uint64_t total_bytes;
    uint64_t max_pitch;    /* the largest pitch that tow__queue_copy_pitched() takes */
    bool has_pools;        /* tow__driver_pool_*() work */
    bool has_kernels;      /* tow__queue_launch() works; false on the CPU, and under TOWPATH_KERNELS=0 */
    bool host_addressable; /* the CPU: the host, and host functions, may touch device and pageable memory */
    uint32_t capability;   /* CUDA: 10 * major + minor */
    char architecture[32];
    char name[TOW_TEXT_BYTES];
} tow__device;

/* Counted. The first open retains the primary context and loads every kernel, which may wait for the device.
 * Destroy all that was made on a device (pinned memory too) before its last close. */
tow_status tow__device_open(const tow__backend *backend, int32_t ordinal, tow__device **out_device);
void tow__device_retain(tow__device *device); /* one more open of an open device; no driver call */
void tow__device_close(tow__device *device);

/* The remembered fault or TOW_ERROR_CLOSED, with its message; else TOW_OK. No driver call: a few loads. */
tow_status tow__device_check(const tow__device *device);

tow_status tow__device_free_bytes(tow__device *device, uint64_t *out_bytes);

/* Waits for all the work on the device, whoever queued it. Invalidates any capture on it. */
tow_status tow__device_synchronize(tow__device *device);

/* Makes the converting kernels ready, if the device has kernels. The first call may wait for the device. */
tow_status tow__device_load_conversions(tow__device *device);

/* From now on the device counts as faulted. */
void tow__device_give_up(tow__device *device);

/* ---- Queues: the driver's streams -------------------------------------------------------------------- */

/* A plain value; copy it freely. */
typedef struct tow__queue {
    tow__device *device;
    void *native; /* never null: the legacy stream is TOW_NATIVE_LEGACY */
    uint64_t id;  /* never 0, and never the same for two streams in a process, whatever their back end */
} tow__queue;

/* A stream with no implicit order with any other. Creating one may wait for all the device's work, when the
 * driver has to make room for more. Destroying it does not wait, and its work still runs. */
tow_status tow__queue_create(tow__device *device, int32_t priority, tow__queue *out_queue);
void tow__queue_destroy(const tow__queue *queue);

/* What the caller may pass to the vendor's functions. */
void *tow__queue_handle(const tow__queue *queue);

/* Describes the caller's stream; there is nothing to undo. Refuses one of another device or context by name.
 * Where the driver has no stream ids, or while the stream captures, each adoption gets a new id, so equal ids
 * always mean one stream, but one stream may have several ids. */
tow_status tow__queue_adopt(tow__device *device, void *native, tow__queue *out_queue);

/* An adopted TOW_NATIVE_PER_THREAD is a different stream on each thread: bind it at the start of each call.
 * The result has the id of the calling thread's stream, and keeps meaning that stream. Another thread may
 * record an event on it (to release a lease): that goes through the legacy stream, which is ordered both ways
 * with every per-thread stream. Any other queue is copied unchanged. No driver call, and cannot fail. */
tow__queue tow__queue_bind(const tow__queue *queue);

/* Both invalidate a capture that the queue is in. The query gives TOW_OK if all the queue's work is complete,
 * TOW_BUSY (with no message), or an error. */
tow_status tow__queue_query(const tow__queue *queue);
tow_status tow__queue_synchronize(const tow__queue *queue);

/* Queues a host function. After a device fault it may never run. */
tow_status tow__queue_call(const tow__queue *queue, void (*function)(void *context), void *context);

/* The id of the capture that the queue is in, unique in the process, or 0. TOW_ERROR_CAPTURE if the capture
 * is already invalid, or for the legacy stream while a blocking stream captures. Harms no capture. */
tow_status tow__queue_capture_id(const tow__queue *queue, uint64_t *out_id);

/* Has `release` called once the graph that the queue is capturing, its instantiations and their launches are
 * all gone. It runs on a thread of the driver, under the rules of a host function; not at all on failure. */
tow_status tow__queue_capture_keep(const tow__queue *queue, void (*release)(void *context), void *context);

/* ---- Events ------------------------------------------------------------------------------------------ */

/* A plain value. Recorded only on queues of its own device; waited for by queues of any. */
typedef struct tow__event {
    tow__device *device;
    void *native;
} tow__event;

tow_status tow__event_create(tow__device *device, tow__event *out_event);
void tow__event_destroy(const tow__event *event); /* does not wait; waits already queued stand */
tow_status tow__event_record(const tow__event *event, const tow__queue *queue);
tow_status tow__event_query(const tow__event *event); /* TOW_OK, TOW_BUSY (with no message) or an error */
tow_status tow__event_synchronize(const tow__event *event);

/* Waits as tow__event_synchronize() does, but gives TOW_BUSY after about `nanoseconds`. Where the driver has
 * no such wait it polls: without a pause if the caller is `eager`, as the drivers' own waits do. */
tow_status tow__event_wait_for(const tow__event *event, int64_t nanoseconds, bool eager);

/* Holds back the queue's later work. TOW_ERROR_UNSUPPORTED for an event of another back end: wait for that
 * one on the host. */
tow_status tow__queue_wait(const tow__queue *queue, const tow__event *event);

/* ---- Memory ------------------------------------------------------------------------------------------ */

/* Allocations are of 1 byte or more, aligned to 256, and fail with TOW_ERROR_OUT_OF_MEMORY. Allocating and
 * freeing plain or pinned memory, and unregistering, may wait for all the device's work, but promise nothing:
 * free only what is idle. */
tow_status tow__device_allocate(tow__device *device, uint64_t bytes, void **out_address);
void tow__device_free(tow__device *device, void *address);

/* Every device of the back end reaches pinned memory, at the host's address. It dies with `device`. */
tow_status tow__device_allocate_pinned(tow__device *device, uint64_t bytes, void **out_address);
void tow__device_free_pinned(tow__device *device, void *address);

/* Pins the caller's memory for every device; tow__backend_describe() then gives its device address.
 * TOW_ERROR_ARGUMENT if part of it is pinned already. */
tow_status tow__device_register(tow__device *device, void *address, uint64_t bytes, bool read_only);
void tow__device_unregister(tow__device *device, void *address);

/* A stream-ordered pool of the driver. A plain value. */
typedef struct tow__driver_pool {
    tow__device *device;
    void *native;
} tow__driver_pool;

/* The pool keeps what is freed until it is trimmed, and never adds a hidden wait to reuse a block. */
tow_status tow__driver_pool_create(tow__device *device, tow__driver_pool *out_pool);
void tow__driver_pool_destroy(const tow__driver_pool *pool);
tow_status tow__driver_pool_default(tow__device *device, tow__driver_pool *out_pool);

/* Both take effect in the order of `queue`, which is of the pool's device and not capturing. */
tow_status tow__driver_pool_allocate(const tow__driver_pool *pool, const tow__queue *queue, uint64_t bytes,
                                     void **out_address);
void tow__driver_pool_free(const tow__queue *queue, void *address);

/* Gives back only frees that the host has seen complete: synchronize their queue first. */
tow_status tow__driver_pool_trim(const tow__driver_pool *pool, uint64_t keep_bytes);

typedef enum tow__pointer_kind {
    TOW__POINTER_PAGEABLE, /* unknown to the driver */
    TOW__POINTER_PINNED,   /* allocated pinned, or registered */
    TOW__POINTER_PLAIN,    /* peers reach it through tow__device_grant() */
    TOW__POINTER_POOL,     /* peers reach it through tow__driver_pool_grant() on `pool` */
    TOW__POINTER_MAPPED,   /* virtual memory management, or a graph's; see tow__device_mapped_access() */
    TOW__POINTER_MANAGED,  /* every device, and the host, reaches it */
} tow__pointer_kind;

typedef struct tow__pointer {
    tow__pointer_kind kind;
    int32_t device;       /* the owner's ordinal; -1 for pageable and pinned memory */
    void *pool;           /* the `native` of its pool; null for other kinds */
    void *device_address; /* what a kernel must use for the address asked about; null if pageable */
    void *base;           /* the allocation around it (if mapped, the reserved range); null if pageable */
    uint64_t bytes;       /* 0 if pageable, or unknown */
    bool is_read_only;    /* pinned memory that devices may not write */
} tow__pointer;

/* Says what lies at `address`. Needs an open device only for the device address of pinned memory. */
tow_status tow__backend_describe(const tow__backend *backend, const void *address, tow__pointer *out_pointer);

/* What `device` may do with all the mappings from `address` up to `bytes` later, or up to the first gap: 0,
 * TOW_READ or TOW_WRITE (which reads too). `out_has_gap` may be null. */
tow_status tow__device_mapped_access(tow__device *device, uint64_t address, uint64_t bytes,
                                     tow_access *out_access, bool *out_has_gap);

/* ---- Peers: `device` reaching the memory of `owner`, one way ----------------------------------------- */

tow_status tow__device_can_reach(tow__device *device, tow__device *owner, bool *out_possible);

/* Covers plain allocations only, and is not counted. `out_added` is false if the grant was already there. */
tow_status tow__device_grant(tow__device *device, tow__device *owner, bool *out_added);
void tow__device_revoke(tow__device *device, tow__device *owner);

/* Covers one pool. Ask tow__device_can_reach() first: a grant to a non-peer can spoil the pool. */
tow_status tow__driver_pool_grant(const tow__driver_pool *pool, tow__device *device);
void tow__driver_pool_revoke(const tow__driver_pool *pool, tow__device *device);
tow_status tow__driver_pool_granted(const tow__driver_pool *pool, tow__device *device, bool *out_granted);

/* ---- Work -------------------------------------------------------------------------------------------- */

/* A dense copy between ranges that do not overlap. With a pageable end, or two host ends, it may block, and
 * the pageable end is done with only when the queue has reached it. */
tow_status tow__queue_copy(const tow__queue *queue, void *dst, const void *src, uint64_t bytes);

/* A dense copy between two devices' memory, on a queue of any. Without a grant the driver stages it. */
tow_status tow__queue_copy_peer(const tow__queue *queue, void *dst, tow__device *dst_device, const void *src,
                                tow__device *src_device, uint64_t bytes);

/* `rows` runs of `width` bytes. Each pitch is at least `width` and at most the device's max_pitch. */
typedef struct tow__pitched_copy {
    void *dst;
    const void *src;
    uint64_t dst_pitch;
    uint64_t src_pitch;
    uint64_t width;
    uint64_t rows;
} tow__pitched_copy;

/* TOW_ERROR_UNSUPPORTED, with nothing queued, if the driver refuses the geometry. */
tow_status tow__queue_copy_pitched(const tow__queue *queue, const tow__pitched_copy *copy);

/* Launches an `enum tow__kernel` of kernels/catalog.h. Its one argument is copied before the call returns. */
tow_status tow__queue_launch(const tow__queue *queue, uint32_t kernel, uint32_t blocks, uint32_t threads,
                             const void *argument, size_t bytes);

#endif
