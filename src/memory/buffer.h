/* Buffers, ours and wrapped, and the views into them. */
#ifndef TOW_MEMORY_BUFFER_H
#define TOW_MEMORY_BUFFER_H

#include "base/file.h"
#include "base/list.h"
#include "layout/view.h"
#include "memory/runtime.h"
#include "order/operation.h"

/* Freed buffers that their keeper has not looked at yet: a stack that any thread pushes on without a lock. */
typedef _Atomic(tow_buffer *) tow__freed;

struct tow_buffer {
    /* Constant while the buffer has an owner. */
    tow_runtime *runtime;
    uint64_t address;        /* the caller's pointer: for the host, driver copies and the ledgers */
    uint64_t kernel_address; /* for kernels; differs only for some registered memory */
    uint64_t bytes;
    tow_memory memory;
    int32_t device; /* the owner's ordinal; -1 for host memory */
    uint32_t flags; /* TOW_BUFFER_* */
    tow__pointer_kind kind;
    void *driver_pool; /* for TOW__POINTER_POOL */
    uint64_t reached;  /* a bit for each device known to reach it; others may, see tow__buffer_reaches() */
    tow__file *file; /* if set, the addresses are the file's, and the rest describes it as pageable memory */
    tow__tracker tracker;

    /* The rest belongs to src/memory/. */
    _Atomic int64_t owners;
    tow__freed *home;
    tow_buffer *next;                       /* on the stack `home` */
    tow__link link;                         /* in a list of its keeper */
    struct tow__registration *registration; /* ours, if that is why it is pinned */
};

static inline tow_memory tow__memory_of(tow__pointer_kind kind) {
    return kind == TOW__POINTER_PAGEABLE ? TOW_MEMORY_PAGEABLE
           : kind == TOW__POINTER_PINNED ? TOW_MEMORY_PINNED
                                         : TOW_MEMORY_DEVICE;
}

/* Completes a buffer whose address, bytes, kind, device and driver pool are set, attaches its tracker, and
 * gives it one owner. */
tow_status tow__buffer_start(tow_buffer *buffer, tow_runtime *runtime);

static inline void tow__buffer_retain(tow_buffer *buffer) {
    atomic_fetch_add_explicit(&buffer->owners, 1, memory_order_relaxed);
}

/* Drops one owner; the last one queues the buffer. Lock-free, and calls nothing. Record the buffer's uses
 * first. Null is ignored. */
void tow__buffer_free(tow_buffer *buffer);

/* Describes raw memory in a buffer that the caller stores and does not move, and later passes to
 * tow__buffer_forget(). Refuses a range that runs past its allocation, and memory of a device that is not
 * enrolled. */
tow_status tow__buffer_describe(tow_runtime *runtime, const void *address, uint64_t bytes, const char *name,
                                tow_buffer *out_buffer);
void tow__buffer_forget(tow_buffer *buffer);

/* The same, for a buffer with the flags and the device of `options`. It registers nothing. */
tow_status tow__buffer_describe_as(tow_runtime *runtime, const void *address, uint64_t bytes,
                                   const tow_wrap_options *options, const char *name, tow_buffer *out_buffer);

/* Describes a range of a file in the same way. */
tow_status tow__buffer_describe_file(tow_runtime *runtime, int descriptor, uint64_t offset, uint64_t bytes,
                                     uint32_t flags, tow_buffer *out_buffer);

/* The addresses [begin, end) of a buffer. Its mappings may each have their own grants. */
typedef struct tow__range {
    const tow_buffer *buffer;
    uint64_t begin;
    uint64_t end;
} tow__range;

static inline tow__range tow__range_of(const tow_buffer *buffer) {
    return (tow__range){buffer, buffer->address, buffer->address + buffer->bytes};
}

/* Whether a kernel on `device` may make this access. Sets no message. It asks the driver only about foreign
 * pool and mapped memory that is another device's, or that its own may not write throughout. */
bool tow__range_is_reached(tow__range range, const tow__device *device, tow_access access);

/* The same as a check: TOW_ERROR_UNREACHABLE names the missing grant. */
tow_status tow__range_check_reach(tow__range range, const tow__device *device, tow_access access,
                                  const char *name);

/* Finds the device through which device memory can be given this access: its own, or else a peer that has the
 * grant. Fails with TOW_ERROR_ARGUMENT if it can only be read, and otherwise as the check above. */
tow_status tow__range_find_accessor(tow__range range, tow_access access, const char *name,
                                    tow__device **out_device);

/* Checks a caller's view against its buffer: null pointers, form and bounds, that the buffer's runtime is
 * open, and that a TOW_WRITE is allowed. Not reach, nor overlap with itself. `out_span` may be null. */
tow_status tow__buffer_check_view(const tow_view *view, const char *name, tow_access access,
                                  tow__span *out_span);

/* The use of a view that has passed that check. */
static inline void tow__use_from_view(tow__use *out_use, const tow_view *view, tow_access access) {
    out_use->tracker = &view->buffer->tracker;
    out_use->access = access;
    tow__region_from_view(&out_use->region, view, view->buffer->address);
}

#endif
