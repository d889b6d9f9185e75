/* Towpath: moves arrays between GPUs and the host, in any layout, without ordering bugs.
 *
 * The promise: calls made through Towpath give the bytes that they would give if each ran to its end before
 * the next began. Whatever does not conflict still overlaps, and the host waits only for memory that it
 * touches itself.
 *
 * Conventions
 *   - Every function may be called from any thread. From inside a stream callback, only tow_buffer_free(),
 *     tow_buffer_retain() and the functions that merely read a handle may be called.
 *   - A call that fails its checks changes nothing, and outputs are set only on success.
 *   - A null runtime is the default one, which opens at its first use, on TOWPATH_DEVICES or else all
 * devices.
 *   - A null stream, TOW_HOST, is the calling thread: the call is complete when it returns.
 *   - A device is named by the driver's ordinal, whichever devices the runtime has.
 *   - A struct that begins with `size` may grow. Set `size` to its sizeof; zero in any other field, or a null
 *     pointer for a whole struct of options, means the default.
 *   - A later release may give back statuses, routes, states and flags that are not listed here. */
#ifndef TOWPATH_H
#define TOWPATH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TOW_API __attribute__((visibility("default")))

#define TOW_VERSION_MAJOR 0
#define TOW_VERSION_MINOR 2
#define TOW_VERSION_PATCH 0

#define TOW_MAX_RANK 32
#define TOW_MAX_DEVICES 64
#define TOW_MAX_BATCH (1 << 24) /* copies in one tow_copy_many(), and uses in one lease */
#define TOW_TEXT_BYTES 256

typedef struct tow_runtime tow_runtime;
typedef struct tow_stream tow_stream;
typedef struct tow_buffer tow_buffer;
typedef struct tow_lease tow_lease;
typedef struct tow_ticket tow_ticket;
typedef struct tow_footprint tow_footprint;
typedef struct tow_export tow_export;
typedef struct tow_plan tow_plan;

/* ---- Errors ------------------------------------------------------------------------------------------ */

#define TOW_STATUS_LIST(X)                                                                \
    X(TOW_OK, 0, "success")                                                               \
    X(TOW_BUSY, 1, "not finished, or the call would have to wait")                        \
    X(TOW_ERROR_ARGUMENT, 2, "invalid argument")                                          \
    X(TOW_ERROR_INDEX, 3, "index out of range")                                           \
    X(TOW_ERROR_OUT_OF_MEMORY, 4, "out of memory")                                        \
    X(TOW_ERROR_DEADLOCK, 5, "leases would deadlock")                                     \
    X(TOW_ERROR_UNREACHABLE, 6, "the device cannot reach this memory")                    \
    X(TOW_ERROR_UNAVAILABLE, 7, "no such driver or device")                               \
    X(TOW_ERROR_UNSUPPORTED, 8, "not supported")                                          \
    X(TOW_ERROR_CAPTURE, 9, "not allowed in a stream capture")                            \
    X(TOW_ERROR_DRIVER, 10, "a driver call failed")                                       \
    X(TOW_ERROR_DEVICE_FAULT, 11, "the device has faulted; every later call on it fails") \
    X(TOW_ERROR_CLOSED, 12, "the runtime is closed, or belongs to the parent process")    \
    X(TOW_ERROR_INTERRUPTED, 13, "the caller's check ended a wait")                       \
    X(TOW_ERROR_CASTING, 14, "the change of type is not allowed")                         \
    X(TOW_ERROR_FILE, 15, "a file could not be read or written")

typedef int32_t tow_status;
enum {
#define TOW_STATUS_VALUE(name, value, text) name = (value),
    TOW_STATUS_LIST(TOW_STATUS_VALUE)
#undef TOW_STATUS_VALUE
};

/* What a status means, in a few words. */
TOW_API const char *tow_status_text(tow_status status);

/* The cause of the calling thread's latest TOW_ERROR_*; TOW_BUSY has none. Valid until that thread's next
 * Towpath call. */
TOW_API const char *tow_error_message(void);

/* The version of the loaded library, as "major.minor.patch". */
TOW_API const char *tow_version(void);

/* Lets the calling thread give up its waits, as on Ctrl-C. While a call of this thread waits for earlier
 * work, for a lease or for memory, or reads or writes a file, `check` runs about every 50 ms with no lock
 * held. If it returns nonzero, it is removed, and the call fails with TOW_ERROR_INTERRUPTED. A copy may then
 * be partly done; what it has queued stays ordered. A null `check` removes the current one. */
TOW_API void tow_set_interrupt_check(int (*check)(void *context), void *context);

/* ---- Runtimes ---------------------------------------------------------------------------------------- */

typedef uint32_t tow_backend;
enum {
    /* TOWPATH_BACKEND if set, else the first GPU driver with a device, else the CPU. A driver that is present
     * but broken is an error. */
    TOW_BACKEND_AUTO = 0,
    TOW_BACKEND_CPU = 1,
    TOW_BACKEND_CUDA = 2,
    TOW_BACKEND_HIP = 3,
};

typedef uint32_t tow_peer_policy;
enum {
    TOW_PEERS_BEST_EFFORT = 0, /* a pair that fails is rolled back, warned about once, and staged */
    TOW_PEERS_REQUIRED = 1,    /* a pair that the hardware connects but that fails, fails the open */
    TOW_PEERS_DISABLED = 2,    /* no grants; copies between devices are staged */
};

enum {
    TOW_RUNTIME_KEEP_GRANTS = 1 << 0,         /* close leaves the peer grants in place */
    TOW_RUNTIME_SPARE_DEFAULT_POOLS = 1 << 1, /* make no peer grant on the driver's default pools */
};

typedef struct tow_runtime_options {
    uint32_t size;
    uint32_t flags; /* TOW_RUNTIME_* */
    tow_backend backend;
    tow_peer_policy peer_policy;
    const int32_t *devices; /* the devices to open, in any order; default: all */
    uint32_t device_count;
    uint32_t host_threads;       /* threads of one copy; default: TOWPATH_THREADS, else the usable cores */
    uint64_t device_limit;       /* bytes that each device's pool may hold; default: no limit */
    uint64_t pinned_limit;       /* bytes that the pinned pool may hold; default: half the usable memory */
    uint64_t staging_limit;      /* bytes of staging in each memory; default: 256 MiB */
    uint64_t pending_free_limit; /* freed bytes that may await their last use; default: 4 GiB */
} tow_runtime_options;

/* Opens a runtime: its devices, their pools, and the peer grants between them. */
TOW_API tow_status tow_open(const tow_runtime_options *options, tow_runtime **out_runtime);

/* Waits for the runtime's work, runs the release callbacks that are due, revokes the grants that it added,
 * and closes it, even if it returns an error. Its buffers, streams, tickets and footprints can still be freed
 * afterwards, and nothing else. The default runtime opens again at its next use. */
TOW_API tow_status tow_close(tow_runtime *runtime);

/* Looks for completed work without waiting: recycles freed memory and runs the release callbacks that are
 * due. `out_waiting`, if not null, receives the number of freed buffers that still await a use. */
TOW_API tow_status tow_poll(tow_runtime *runtime, uint64_t *out_waiting);

typedef struct tow_backend_info {
    uint32_t size;
    tow_status status; /* TOW_OK; TOW_ERROR_UNAVAILABLE if absent or with no device; else it is broken */
    uint32_t device_count;
    uint32_t driver_version;     /* 1000 * major + 10 * minor; 0 if unknown */
    char name[16];               /* "cpu", "cuda" or "hip" */
    char reason[TOW_TEXT_BYTES]; /* why it cannot be used, or empty */
    char kernel_targets[128];    /* what this build has kernels for: "sm_75+", "gfx90a gfx942", or empty */
} tow_backend_info;

/* Loads a back end's driver and describes it. That it cannot be used is an answer, not a failure.
 * TOW_BACKEND_AUTO gives the one that tow_open() would choose. */
TOW_API tow_status tow_backend_query(tow_backend backend, tow_backend_info *info);

typedef struct tow_runtime_info {
    uint32_t size;
    tow_backend backend;
    tow_peer_policy peer_policy;
    uint32_t host_threads;
    uint64_t staging_limit;
    uint32_t device_count;
    int32_t devices[TOW_MAX_DEVICES];
    uint32_t reserved;
} tow_runtime_info;

TOW_API tow_status tow_runtime_query(tow_runtime *runtime, tow_runtime_info *info);

enum {
    TOW_DEVICE_HAS_POOLS = 1 << 0,   /* the driver's stream-ordered pools are in use */
    TOW_DEVICE_HAS_KERNELS = 1 << 1, /* without them, strided copies use driver copies and host packing */
};

typedef struct tow_device_info {
    uint32_t size;
    uint32_t flags; /* TOW_DEVICE_* */
    uint64_t total_bytes;
    uint64_t free_bytes;
    uint32_t processors; /* multiprocessors, compute units or cores */
    uint32_t reserved;
    char architecture[32]; /* "sm_90", "gfx942", "avx2" */
    char name[TOW_TEXT_BYTES];
} tow_device_info;

TOW_API tow_status tow_device_query(tow_runtime *runtime, int32_t device, tow_device_info *info);

typedef uint32_t tow_peer_state;
enum {
    TOW_PEER_SELF = 1,          /* a device reaches itself */
    TOW_PEER_DIRECT = 2,        /* granted, and proved by a small copy */
    TOW_PEER_NOT_CONNECTED = 3, /* the hardware cannot; copies are staged */
    TOW_PEER_DISABLED = 4,      /* by policy; copies are staged */
    TOW_PEER_FAILED = 5,        /* a grant or the proof failed and was rolled back; copies are staged */
    TOW_PEER_NOT_ENROLLED = 6,  /* one of the two is not in this runtime */
};

enum {
    /* With TOW_PEER_FAILED: every driver call succeeded, yet the proof's bytes did not arrive. */
    TOW_PEER_WRONG_BYTES = 1 << 0,
};

typedef struct tow_peer_info {
    uint32_t size;
    tow_peer_state state;
    char reason[TOW_TEXT_BYTES];
    uint32_t flags; /* TOW_PEER_WRONG_BYTES */
} tow_peer_info;

/* Says whether kernels on `device` reach the memory of `owner`, and why. May wait for the pair's proof. */
TOW_API tow_status tow_peer_query(tow_runtime *runtime, int32_t device, int32_t owner, tow_peer_info *info);

/* ---- Streams ----------------------------------------------------------------------------------------- */

#define TOW_HOST ((tow_stream *)0)

/* Native handles that tow_stream_wrap() takes besides real ones. A null handle is the legacy stream too. */
#define TOW_NATIVE_LEGACY ((void *)1)
#define TOW_NATIVE_PER_THREAD ((void *)2) /* the stream of whichever thread makes each call */

/* Creates a stream that has no implicit order with any other. */
TOW_API tow_status tow_stream_create(tow_runtime *runtime, int32_t device, tow_stream **out_stream);

/* The same with a priority, which the driver clamps to the device's range. Lower numbers run first, and 0 is
 * the default. It decides whose kernels start when processors fall free, and changes no ordering. */
TOW_API tow_status tow_stream_create_with_priority(tow_runtime *runtime, int32_t device, int32_t priority,
                                                   tow_stream **out_stream);

/* Wraps a CUstream, cudaStream_t or hipStream_t of `device`. It must be alive during each call that is given
 * the wrap; its work stays ordered after it is destroyed. */
TOW_API tow_status tow_stream_wrap(tow_runtime *runtime, int32_t device, void *native,
                                   tow_stream **out_stream);

/* Lets go of a stream, without waiting. Its queued work still runs, in order. Null is ignored. */
TOW_API void tow_stream_free(tow_stream *stream);

/* For TOW_HOST these give null and -1. */
TOW_API void *tow_stream_native(const tow_stream *stream);
TOW_API int32_t tow_stream_device(const tow_stream *stream);

enum {
    TOW_STREAM_CAPTURING = 1 << 0,
};

typedef struct tow_stream_info {
    uint32_t size;
    uint32_t flags; /* TOW_STREAM_* */
} tow_stream_info;

/* Describes a stream as it is now. Harms no capture. */
TOW_API tow_status tow_stream_query(tow_stream *stream, tow_stream_info *info);

/* Blocks until all the work queued on `stream` so far is complete. */
TOW_API tow_status tow_stream_synchronize(tow_stream *stream);

/* Queues a host function, which holds back the stream's later work until it returns. On the CPU back end this
 * is how a caller's own kernel runs. It must make no driver call. */
TOW_API tow_status tow_stream_call(tow_stream *stream, void (*function)(void *context), void *context);

/* ---- Buffers ----------------------------------------------------------------------------------------- */

typedef uint32_t tow_memory;
enum {
    TOW_MEMORY_DEVICE = 1,
    TOW_MEMORY_PINNED = 2,
    TOW_MEMORY_PAGEABLE = 3,
    TOW_MEMORY_FILE = 4, /* see tow_buffer_wrap_file() */
};

/* Allocates `bytes` (0 is allowed), aligned to 256 and not cleared. `device` matters for device memory only.
 *
 * The block may still be in use by its last owner, so touch it only through a copy, a lease or tow_wait(),
 * like any other. `first_user` is a hint and may be null: a block that would not hold that stream back is
 * preferred. Blocks only if memory, or the pending-free limit, is exhausted. */
TOW_API tow_status tow_buffer_allocate(tow_runtime *runtime, tow_memory memory, int32_t device,
                                       uint64_t bytes, tow_stream *first_user, tow_buffer **out_buffer);

enum {
    TOW_BUFFER_READ_ONLY = 1 << 0, /* a write is refused */
    TOW_BUFFER_REGISTER = 1 << 1,  /* pin this pageable memory for as long as it is wrapped */
    /* If the driver does not know the address, it is memory of options->device and not the host's. That is
     * so for what a graph allocates during its capture. */
    TOW_BUFFER_ON_DEVICE = 1 << 2,
    /* Read this file through the page cache, even where it is not cached yet. That pays if it will be read
     * again. */
    TOW_BUFFER_NO_DIRECT_IO = 1 << 3,
};

typedef struct tow_wrap_options {
    uint32_t size;
    uint32_t flags; /* TOW_BUFFER_* */
    /* Runs once, after the buffer is freed and its last use is complete, with no lock held, inside a later
     * allocate, wrap, wait, copy, tow_poll() or tow_close(). Does not run if the wrap fails. */
    void (*release)(void *context);
    void *context;
    int32_t device;    /* for TOW_BUFFER_ON_DEVICE */
    uint32_t reserved; /* must be zero */
} tow_wrap_options;

/* Wraps the caller's memory, of any kind: the driver says which. Wraps of the same bytes are ordered with
 * each other, also from two runtimes and after an earlier wrap was freed. */
TOW_API tow_status tow_buffer_wrap(tow_runtime *runtime, void *address, uint64_t bytes,
                                   const tow_wrap_options *options, tow_buffer **out_buffer);

/* Wraps `bytes` of a regular file or a block device, from `offset` on. The descriptor is duplicated, so the
 * caller may close it; it must not have O_APPEND or O_DIRECT. The buffer is read-only if the descriptor is.
 * Only a writable range may reach past the file's end.
 *
 * Its views can be either end of any copy, and are ordered with all other wraps of the file. Like pageable
 * memory, a file has been read or written when a copy returns; nothing is flushed to the disk. A read or
 * write that fails gives TOW_ERROR_FILE, and the copy may then be partly done. The buffer has no address, so
 * only the host can lease it, and it cannot be exported or hold indices or coefficients. */
TOW_API tow_status tow_buffer_wrap_file(tow_runtime *runtime, int descriptor, uint64_t offset, uint64_t bytes,
                                        const tow_wrap_options *options, tow_buffer **out_buffer);

/* Adds an owner. Each owner calls tow_buffer_free(). */
TOW_API void tow_buffer_retain(tow_buffer *buffer);

/* Lets go of a buffer, at once, whatever still uses it. Never blocks and makes no driver call, so it is safe
 * in a finalizer, a stream callback, an exit handler and a forked child. Null is ignored. */
TOW_API void tow_buffer_free(tow_buffer *buffer);

typedef struct tow_buffer_info {
    uint32_t size;
    uint32_t flags; /* TOW_BUFFER_* */
    tow_backend backend;
    tow_memory memory;
    int32_t device; /* -1 for host memory */
    uint32_t reserved;
    void *address;
    uint64_t bytes;
} tow_buffer_info;

TOW_API tow_status tow_buffer_query(const tow_buffer *buffer, tow_buffer_info *info);
TOW_API void *tow_buffer_address(const tow_buffer *buffer);

/* Describes the driver's allocation that `address` lies in, as a buffer around all of it would be described.
 * One wrap of an allocation costs less than a wrap of each of many arrays in it. For pageable memory, and
 * where the driver does not tell, `info->bytes` is 0. */
TOW_API tow_status tow_allocation_query(tow_runtime *runtime, const void *address, tow_buffer_info *info);

/* TOW_OK if a kernel on `device` may touch the buffer; else TOW_ERROR_UNREACHABLE, naming the missing grant.
 */
TOW_API tow_status tow_buffer_reach(tow_buffer *buffer, int32_t device);

typedef struct tow_pool_info {
    uint32_t size;
    uint32_t reserved;
    uint64_t used_bytes;    /* in live buffers, staging included, after rounding */
    uint64_t pending_bytes; /* freed, and awaiting their last use */
    uint64_t cached_bytes;  /* freed, and idle */
    uint64_t peak_bytes;    /* the most that those three have added up to */
    uint64_t limit_bytes;   /* 0 for none */
    uint64_t staging_bytes;
    uint64_t staging_peak_bytes;
    uint64_t allocations;
    uint64_t cache_hits; /* allocations that made no call to the driver's allocator */
} tow_pool_info;

/* A runtime has a pool for each device, one for pinned and one for pageable memory. */
TOW_API tow_status tow_pool_query(tow_runtime *runtime, tow_memory memory, int32_t device,
                                  tow_pool_info *info);

/* Sets the most that the pool may hold; 0 for no limit. Live buffers stay. */
TOW_API tow_status tow_pool_set_limit(tow_runtime *runtime, tow_memory memory, int32_t device,
                                      uint64_t limit_bytes);

/* Returns idle memory to the system, until at most `keep_bytes` of it are left. */
TOW_API tow_status tow_pool_trim(tow_runtime *runtime, tow_memory memory, int32_t device,
                                 uint64_t keep_bytes);

/* ---- Views ------------------------------------------------------------------------------------------- */

/* The type of a view's items. Only a copy that converts needs it. */
typedef uint32_t tow_type;
enum {
    TOW_TYPE_BYTES = 0, /* no type: items of any size, which are moved as they are */
    TOW_TYPE_BOOL = 1,  /* one byte; any value but 0 is true */
    TOW_TYPE_INT8 = 2,
    TOW_TYPE_INT16 = 3,
    TOW_TYPE_INT32 = 4,
    TOW_TYPE_INT64 = 5,
    TOW_TYPE_UINT8 = 6,
    TOW_TYPE_UINT16 = 7,
    TOW_TYPE_UINT32 = 8,
    TOW_TYPE_UINT64 = 9,
    TOW_TYPE_FLOAT8_E4M3FN = 10,
    TOW_TYPE_FLOAT8_E5M2 = 11,
    TOW_TYPE_FLOAT16 = 12,
    TOW_TYPE_BFLOAT16 = 13,
    TOW_TYPE_FLOAT32 = 14,
    TOW_TYPE_FLOAT64 = 15,
    TOW_TYPE_COMPLEX64 = 16,
    TOW_TYPE_COMPLEX128 = 17,
};

typedef uint32_t tow_byte_order;
enum {
    TOW_LITTLE_ENDIAN = 0, /* that of every supported host and device */
    TOW_BIG_ENDIAN = 1,
};

/* An array inside a buffer: a plain value that owns nothing. Item (i, j, ...) lies at
 * offset + i * strides[0] + j * strides[1] + ... Entries beyond `rank` are never read. */
typedef struct tow_view {
    tow_buffer *buffer;
    int64_t offset;    /* bytes from the buffer's start to item (0, 0, ...) */
    int64_t item_size; /* bytes, 1 or more */
    int32_t rank;
    __extension__ union {
        uint32_t reserved[3]; /* the three words below, by the name that version 0.1.0 gave them */
        __extension__ struct {
            tow_type type; /* unless it is TOW_TYPE_BYTES, `item_size` must be its size */
            tow_byte_order byte_order;
            uint32_t unused; /* must be zero */
        };
    };
    int64_t shape[TOW_MAX_RANK];
    int64_t strides[TOW_MAX_RANK]; /* bytes; may be negative, zero or unaligned */
} tow_view;

/* Makes a dense, C-ordered view at the start of `buffer`, with no type. Whether a view fits its buffer is
 * checked by each call that uses it. */
TOW_API tow_status tow_view_dense(tow_view *out_view, tow_buffer *buffer, int64_t item_size, int32_t rank,
                                  const int64_t *shape);

/* Stands for an omitted start or stop of a slice. */
#define TOW_SLICE_OPEN INT64_MIN

/* These four change `view` in place, by NumPy's rules; a negative axis or position counts from the end. */
TOW_API tow_status tow_view_slice(tow_view *view, int32_t axis, int64_t start, int64_t stop, int64_t step);
TOW_API tow_status tow_view_select(tow_view *view, int32_t axis, int64_t position); /* drops the axis */
TOW_API tow_status tow_view_permute(tow_view *view, const int32_t *axes);
TOW_API tow_status tow_view_broadcast(tow_view *view, int32_t rank, const int64_t *shape);

/* The address of item (0, 0, ...); null in a file. */
TOW_API void *tow_view_address(const tow_view *view);

/* ---- Ordering the caller's own work ------------------------------------------------------------------ */

typedef uint32_t tow_access;
enum {
    TOW_READ = 1,
    TOW_WRITE = 2, /* may read too, so TOW_READ | TOW_WRITE is the same */
    /* Added to either: the caller promises that this use touches only part of its view, and that no other use
     * with this bit races with that part. Two such uses never wait for each other. */
    TOW_DISJOINT = 4,
};

/* Two uses conflict if one writes and their bytes may overlap. */
typedef struct tow_use {
    const tow_view *view;
    tow_access access;
} tow_use;

/* Makes `stream` wait for every earlier use that conflicts with `uses`, and keeps their buffers alive.
 * Queue the work, then call tow_release(). With TOW_HOST it blocks until those uses are complete.
 *
 * Otherwise it blocks only while another thread holds a conflicting lease. If that lease is the calling
 * thread's own, or waiting would close a cycle, it fails with TOW_ERROR_DEADLOCK. Fails with
 * TOW_ERROR_UNREACHABLE for memory that the stream's device cannot touch. */
TOW_API tow_status tow_acquire(tow_stream *stream, const tow_use *uses, size_t count, tow_lease **out_lease);

/* The same, but returns TOW_BUSY, having changed nothing, where tow_acquire() would block. */
TOW_API tow_status tow_try_acquire(tow_stream *stream, const tow_use *uses, size_t count,
                                   tow_lease **out_lease);

/* Ends a lease, from any thread, even if it returns an error. Later conflicting uses wait for what the stream
 * has been given up to now. */
TOW_API tow_status tow_release(tow_lease *lease);

/* The first half of a lease alone: makes `stream`, or the host, wait for earlier conflicting uses. */
TOW_API tow_status tow_wait(tow_stream *stream, const tow_use *uses, size_t count);

/* The second half alone: declares that work already queued on `stream` makes these uses. Later uses wait for
 * it as well as for whatever they would have waited for before. */
TOW_API tow_status tow_record(tow_stream *stream, const tow_use *uses, size_t count);

/* A ticket for everything queued on `stream` so far. A copy gives one through its options. */
TOW_API tow_status tow_ticket_create(tow_stream *stream, tow_ticket **out_ticket);

/* TOW_OK if the work is complete, TOW_BUSY if not yet, or the error that it ended in. */
TOW_API tow_status tow_ticket_poll(tow_ticket *ticket);

/* Makes `stream`, or the host, wait for the work. */
TOW_API tow_status tow_ticket_wait(tow_ticket *ticket, tow_stream *stream);

/* Lets go of a ticket, without waiting. Null is ignored. */
TOW_API void tow_ticket_free(tow_ticket *ticket);

/* ---- Copies ------------------------------------------------------------------------------------------ */

/* Picks positions along one axis of a view. The axes of `positions` take the place of that axis in the shape
 * of the copy. Indices on several axes combine as in NumPy's ix_, unless they are paired. */
typedef struct tow_index {
    int32_t axis;
    /* Of any rank, of int32 or int64, in any memory; tracked like any other read. Negative ones count from
     * the end. A bad one in host memory fails the call. A bad one in device memory is skipped, and reported
     * as TOW_ERROR_INDEX by the next call in which the host waits for that stream or the destination's bytes.
     */
    const tow_view *positions;
} tow_index;

enum {
    /* An indexed axis counts as used from end to end. These make the promise of TOW_DISJOINT for one side. */
    TOW_COPY_DST_DISJOINT = 1 << 0,
    TOW_COPY_SRC_DISJOINT = 1 << 1,
    /* A converted value beyond the range of the destination's type, infinities included, becomes the nearest
     * finite one. Without this, a float overflows to infinity (or NaN, if the type has none), and an integer
     * that comes from an integer wraps. */
    TOW_COPY_SATURATE = 1 << 2,
    /* That side's indices have one shape, and are read together, position by position: a block and an offset
     * in it, say. As in NumPy, their shape takes the place of the indexed axes if those are neighbours, and
     * otherwise comes first. */
    TOW_COPY_DST_PAIRED = 1 << 3,
    TOW_COPY_SRC_PAIRED = 1 << 4,
};

/* Which changes of type a copy may make, in NumPy's words. It matters only if both views have a type. */
typedef uint32_t tow_casting;
enum {
    TOW_CASTING_NO = 0,    /* none */
    TOW_CASTING_EQUIV = 1, /* only the byte order */
    TOW_CASTING_SAFE = 2,  /* those that keep every value */
    TOW_CASTING_SAME_KIND =
        3, /* those, and any within a kind or to a later one: bool, unsigned, signed, float */
    TOW_CASTING_UNSAFE = 4, /* any; but a complex type converts only to and from a complex type */
};

/* The scale or the bias of a copy: one number, or an array of them. */
typedef struct tow_coefficient {
    double value; /* used if `values` is null */
    /* Of any type that is not complex, in any memory; tracked like any other read. It must broadcast to the
     * shape of the copy (the destination's, after indexing), and vary along one axis at most. */
    const tow_view *values;
} tow_coefficient;

typedef struct tow_copy_options {
    uint32_t size;
    uint32_t flags; /* TOW_COPY_* */
    /* Where destination positions repeat, the winner is unspecified and may differ from item to item; an
     * aligned item of 1, 2, 4, 8 or 16 bytes is never torn. */
    const tow_index *dst_index;
    const tow_index *src_index;
    uint32_t dst_index_count;
    uint32_t src_index_count;
    tow_ticket **out_ticket; /* if not null, receives a ticket for this call's work */
    tow_casting casting;
    /* The most multiprocessors that the copy may occupy at once; default: all. */
    uint32_t max_processors;
    /* With either, both views need a type, and each item becomes src * scale + bias by one fused
     * multiply-add. That is done in float64 if an end is float64, complex128 or an integer of 32 or 64 bits,
     * and otherwise in float32; the coefficients are first rounded to the same type. Complex items take a
     * scale, but no bias. */
    const tow_coefficient *scale;
    const tow_coefficient *bias;
    /* If not null, an index with this value marks padding: nothing moves at its position, and that is no
     * error. */
    const int64_t *skip_index;
} tow_copy_options;

/* Copies `src` to `dst`: any layouts of one shape, in any two memories, on a stream of any device.
 *
 * If both views have a type, items are converted as far as options->casting allows. Floats round to nearest
 * even, once. A float becomes an integer by truncation, clamped to the integer's range, and NaN becomes 0.
 * If either view has no type, the item sizes must agree, and bytes are moved as they are.
 *
 * It starts after the earlier uses that conflict with it. Between device and pinned memory it is only queued.
 * It has finished with pageable memory on return, so such a copy may wait for the stream's earlier work. With
 * TOW_HOST the copy is complete on return, and has waited for the earlier uses of its own bytes and nothing
 * else.
 *
 * The views may overlap, as in memmove(). `dst` must not overlap itself. No byte outside `dst` is written,
 * and none is read before the first byte of `src` or after its last. */
TOW_API tow_status tow_copy(const tow_view *dst, const tow_view *src, tow_stream *stream,
                            const tow_copy_options *options);

/* Sets every item of `dst` to the dst->item_size bytes at `item`, which are in host memory and are read
 * before the call returns. Ordered as tow_copy() is. Converts nothing, and takes no scale or bias. */
TOW_API tow_status tow_fill(const tow_view *dst, const void *item, tow_stream *stream,
                            const tow_copy_options *options);

typedef struct tow_copy_pair {
    const tow_view *dst;
    const tow_view *src;
} tow_copy_pair;

/* Gives the result of tow_copy() on each pair in order, in few launches. All are checked before any moves.
 * The options apply to every pair, the indices too, which no pair may overwrite. If memory runs out or the
 * driver fails midway, some pairs may have been copied. */
TOW_API tow_status tow_copy_many(const tow_copy_pair *pairs, size_t count, tow_stream *stream,
                                 const tow_copy_options *options);

/* Checks and plans a batch once, for many runs. The plan copies the views and the options, and keeps their
 * buffers alive. The values of indices and coefficients are read by each run. Grants on foreign
 * memory must last as long as the plan. */
TOW_API tow_status tow_plan_create(const tow_copy_pair *pairs, size_t count, const tow_copy_options *options,
                                   tow_plan **out_plan);

/* Runs the batch as tow_copy_many() would, on any stream and from any number of threads. `options` may ask
 * for a ticket, and may give new indices of any length for either side, with that side's flags. Its other
 * fields must be zero. */
TOW_API tow_status tow_plan_run(tow_plan *plan, tow_stream *stream, const tow_copy_options *options);

/* Lets go of a plan, without waiting for its runs. Null is ignored. */
TOW_API void tow_plan_free(tow_plan *plan);

enum {
    TOW_MEMCPY_WAIT_DEVICES = 1 << 0, /* first wait for all work on both ends' devices, declared or not */
};

/* A blocking copy between raw pointers of any kind, after the earlier declared uses of those bytes. */
TOW_API tow_status tow_memcpy(tow_runtime *runtime, void *dst, const void *src, uint64_t bytes,
                              uint32_t flags);

/* These three stand in for cudaMallocAsync(), cudaFreeAsync() and cudaMemcpyAsync(), or HIP's, in code that
 * has plain pointers and native streams. `native` is a stream of `device`, as for tow_stream_wrap(). */

/* Allocates memory of `device` that the stream's later work may use, with no lease. The stream waits for the
 * block's earlier uses if any are pending. Zero bytes give a null pointer. Fails with TOW_ERROR_CAPTURE in a
 * capture. */
TOW_API tow_status tow_malloc_async(tow_runtime *runtime, void **out_pointer, uint64_t bytes, int32_t device,
                                    void *native);

/* Frees what tow_malloc_async() gave, without waiting. The block is used again only after the work that this
 * stream has now, and after every use that Towpath knows of, on any stream. The stream may be of any device.
 * Null is ignored. If this fails on an open runtime, the memory stays allocated. */
TOW_API tow_status tow_free_async(void *pointer, int32_t device, void *native);

/* tow_copy() between raw pointers of any kind, which must stay valid until the copy is complete. */
TOW_API tow_status tow_memcpy_async(tow_runtime *runtime, void *dst, const void *src, uint64_t bytes,
                                    int32_t device, void *native);

typedef uint32_t tow_route;
enum {
    TOW_ROUTE_NOTHING = 1,  /* no item to move */
    TOW_ROUTE_HOST = 2,     /* the CPU copies */
    TOW_ROUTE_DRIVER = 3,   /* one dense driver copy */
    TOW_ROUTE_PITCHED = 4,  /* one pitched driver copy */
    TOW_ROUTE_KERNEL = 5,   /* one of Towpath's kernels */
    TOW_ROUTE_PIPELINE = 6, /* pack, transfer and unpack in chunks, through bounded staging */
};

typedef struct tow_route_info {
    uint32_t size;
    tow_route route;
    uint64_t bytes;           /* written to the destination */
    uint64_t staging_bytes;   /* the most that it holds at once, in any one memory */
    uint64_t temporary_bytes; /* a whole copy of the source, where the views overlap */
    char reason[TOW_TEXT_BYTES];
    tow_route converted_by; /* TOW_ROUTE_HOST or TOW_ROUTE_KERNEL; 0 if the copy converts nothing */
    uint32_t reserved;
} tow_route_info;

/* Checks a copy as tow_copy() does, and says which route it would take and why. Moves nothing. */
TOW_API tow_status tow_explain(const tow_view *dst, const tow_view *src, tow_stream *stream,
                               const tow_copy_options *options, tow_route_info *info);

/* ---- Stream capture ---------------------------------------------------------------------------------- */

/* Returns the footprint of the capture that `stream` is in now: every use made through Towpath in that
 * capture, before or after this call. It keeps their memory alive. Captured uses are ordered among themselves
 * only. */
TOW_API tow_status tow_footprint_create(tow_stream *stream, tow_footprint **out_footprint);

/* Acquires all of the footprint's uses for `stream`. Launch the graph there, then call tow_release(). */
TOW_API tow_status tow_footprint_acquire(tow_footprint *footprint, tow_stream *stream, tow_lease **out_lease);

/* Lets go of a footprint, without waiting for replays that were leased. Null is ignored. */
TOW_API void tow_footprint_free(tow_footprint *footprint);

/* ---- Handing memory to other libraries --------------------------------------------------------------- */

/* Lends a view to a consumer that will not declare its uses. The consumer's stream (or the host, now) waits
 * for every earlier use; later writes, and the free, wait for that stream, which must outlive the export. An
 * export keeps the memory alive but is no lease: it blocks nobody. */
TOW_API tow_status tow_export_create(tow_stream *consumer, const tow_use *use, tow_export **out_export);

/* Ends an export, from any thread, without waiting. Null is ignored. */
TOW_API void tow_export_free(tow_export *lent);

struct DLManagedTensorVersioned;

/* DLPack's DLDataType. Towpath moves bytes, and only carries this along. */
typedef struct tow_dlpack_type {
    uint8_t code;
    uint8_t bits;
    uint16_t lanes;
} tow_dlpack_type;

/* Wraps a DLPack 1.x tensor and takes it over: free out_view->buffer, and the tensor's deleter runs after the
 * last use. `ready_on` is the stream that the producer was asked to order its work on, or TOW_HOST if that
 * work is complete. `out_type` may be null. A tensor that is flagged as read-only, or as a copy, gives a
 * read-only buffer. */
TOW_API tow_status tow_dlpack_import(tow_runtime *runtime, struct DLManagedTensorVersioned *tensor,
                                     tow_stream *ready_on, tow_view *out_view, tow_dlpack_type *out_type);

/* tow_export_create() as a DLPack tensor, read-only for TOW_READ. Its deleter ends the export. */
TOW_API tow_status tow_dlpack_export(tow_stream *consumer, const tow_use *use, tow_dlpack_type type,
                                     struct DLManagedTensorVersioned **out_tensor);

#ifdef __cplusplus
}
#endif

#endif
