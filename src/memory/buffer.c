#include "memory/buffer.h"

#include "memory/pool.h"
#include "memory/registration.h"

#include <inttypes.h>

void tow__buffer_free(tow_buffer *buffer) {
    if (!buffer)
        return;
    /* A sole owner has nobody to race with, and saves an atomic write. */
    if (atomic_load_explicit(&buffer->owners, memory_order_acquire) != 1 &&
        atomic_fetch_sub_explicit(&buffer->owners, 1, memory_order_acq_rel) != 1)
        return;
    tow__freed *home = buffer->home;
    tow_buffer *top = atomic_load_explicit(home, memory_order_relaxed);
    do
        buffer->next = top;
    while (!atomic_compare_exchange_weak_explicit(home, &top, buffer, memory_order_release,
                                                  memory_order_relaxed));
}

static void retain_owner(void *buffer) {
    tow__buffer_retain(buffer);
}

static void release_owner(void *buffer) {
    tow__buffer_free(buffer);
}

/* Whether the owner of foreign pool or mapped memory may write all of it. If not, or if the driver does not
 * say, each use asks about its own bytes. */
static bool is_wholly_granted(const tow_buffer *buffer) {
    tow__device *device = buffer->runtime->devices[buffer->device];
    if (buffer->kind == TOW__POINTER_POOL) {
        bool granted;
        tow__driver_pool pool = {device, buffer->driver_pool};
        return tow__driver_pool_granted(&pool, device, &granted) == TOW_OK && granted;
    }
    tow_access access;
    bool has_gap;
    return tow__device_mapped_access(device, buffer->address, buffer->bytes, &access, &has_gap) == TOW_OK &&
           access == TOW_WRITE && !has_gap;
}

static uint64_t devices_known_to_reach(const tow_buffer *buffer) {
    const tow_runtime *runtime = buffer->runtime;
    switch (buffer->kind) {
    case TOW__POINTER_PAGEABLE:
        return runtime->devices[runtime->ordinals[0]]->host_addressable && !buffer->file ? UINT64_MAX : 0;
    case TOW__POINTER_PINNED:
    case TOW__POINTER_MANAGED:
        return UINT64_MAX;
    case TOW__POINTER_PLAIN:
        return runtime->direct[buffer->device];
    default:
        break;
    }
    void *ours = runtime->device_pools[buffer->device]->source.driver_pool.native;
    if (ours && buffer->driver_pool == ours)
        return runtime->direct[buffer->device];
    return (buffer->flags & TOW_BUFFER_ON_DEVICE) || is_wholly_granted(buffer) ? UINT64_C(1) << buffer->device
                                                                               : 0;
}

tow_status tow__buffer_start(tow_buffer *buffer, tow_runtime *runtime) {
    buffer->runtime = runtime;
    buffer->memory = tow__memory_of(buffer->kind);
    buffer->reached = devices_known_to_reach(buffer);
    atomic_init(&buffer->owners, 1);
    bool has_peers = buffer->memory == TOW_MEMORY_DEVICE &&
                     runtime->direct[buffer->device] != UINT64_C(1) << buffer->device;
    buffer->tracker = (tow__tracker){.owner = buffer,
                                     .retain = retain_owner,
                                     .release = release_owner,
                                     .group = runtime->group,
                                     .is_sponsored = has_peers};
    return tow__tracker_attach(&buffer->tracker, buffer->address, buffer->bytes);
}

static bool runs_past(const tow__pointer *pointer, uint64_t address, uint64_t bytes) {
    return pointer->bytes > 0 && address + bytes > (uintptr_t)pointer->base + pointer->bytes;
}

static tow_status check_device_range(const tow_runtime *runtime, tow__pointer *pointer, uint64_t address,
                                     uint64_t bytes, const char *name) {
    if (runs_past(pointer, address, bytes))
        return tow__fail(TOW_ERROR_ARGUMENT,
                         "%s: %" PRIu64 " bytes at 0x%" PRIx64
                         " run past the end of their allocation, %" PRIu64 " bytes at %p",
                         name, bytes, address, pointer->bytes, pointer->base);
    tow__device *device;
    if (tow__runtime_device(runtime, pointer->device, &device) == TOW_OK)
        return tow__device_check(device);
    if (pointer->kind != TOW__POINTER_MANAGED)
        return tow__fail(TOW_ERROR_UNAVAILABLE, "%s is device memory, and %s", name, tow__error_message());
    pointer->device = runtime->ordinals[0]; /* it moves to whichever device touches it */
    return TOW_OK;
}

static tow_status check_range(const void *address, uint64_t bytes, const char *name) {
    uint64_t begin = (uintptr_t)address;
    if (!address && bytes > 0)
        return tow__fail(TOW_ERROR_ARGUMENT, "%s is null, but bytes is %" PRIu64, name, bytes);
    if (bytes > INT64_MAX || begin + bytes < begin)
        return tow__fail(TOW_ERROR_ARGUMENT, "%s: %" PRIu64 " bytes at %p overflow the address space", name,
                         bytes, address);
    return TOW_OK;
}

tow_status tow__buffer_describe_as(tow_runtime *runtime, const void *address, uint64_t bytes,
                                   const tow_wrap_options *options, const char *name,
                                   tow_buffer *out_buffer) {
    TOW__TRY(check_range(address, bytes, name));
    uint32_t flags = options->flags;
    uint64_t begin = (uintptr_t)address;
    tow__pointer pointer = {.kind = TOW__POINTER_PAGEABLE, .device = -1};
    tow__registration *registration = NULL;
    if (address)
        TOW__TRY(tow__registration_describe(runtime->backend, begin, &pointer, &registration));
    /* The buffer keeps this flag only if it is all that says where the memory is. */
    if (pointer.kind != TOW__POINTER_PAGEABLE || !address || runtime->backend->kind == TOW_BACKEND_CPU)
        flags &= ~(uint32_t)TOW_BUFFER_ON_DEVICE;
    if (flags & TOW_BUFFER_ON_DEVICE)
        pointer = (tow__pointer){.kind = TOW__POINTER_MAPPED, .device = options->device};
    if (pointer.kind == TOW__POINTER_PINNED) {
        /* An array may start in pinned memory and leave it; and devices cannot write what was pinned for
         * reading. The CPU can do both. */
        bool unwritable =
            pointer.is_read_only || (registration && tow__registration_is_read_only(registration));
        if (runs_past(&pointer, begin, bytes) || (unwritable && !(flags & TOW_BUFFER_READ_ONLY)))
            pointer = (tow__pointer){.kind = TOW__POINTER_PAGEABLE, .device = -1};
    } else if (pointer.kind != TOW__POINTER_PAGEABLE) {
        TOW__TRY(check_device_range(runtime, &pointer, begin, bytes, name));
    }

    *out_buffer = (tow_buffer){
        .address = begin,
        .kernel_address = pointer.device_address ? (uintptr_t)pointer.device_address : begin,
        .bytes = bytes,
        .device = pointer.device,
        .flags = flags,
        .kind = pointer.kind,
        .driver_pool = pointer.pool,
        .registration = registration,
    };
    tow_status status = tow__buffer_start(out_buffer, runtime);
    if (status != TOW_OK)
        tow__registration_release(registration);
    return status;
}

tow_status tow__buffer_describe(tow_runtime *runtime, const void *address, uint64_t bytes, const char *name,
                                tow_buffer *out_buffer) {
    return tow__buffer_describe_as(runtime, address, bytes, &(tow_wrap_options){0}, name, out_buffer);
}

tow_status tow__buffer_describe_file(tow_runtime *runtime, int descriptor, uint64_t offset, uint64_t bytes,
                                     uint32_t flags, tow_buffer *out_buffer) {
    tow__file *file;
    TOW__TRY(tow__file_open(descriptor, offset, bytes, &flags, &file));
    *out_buffer = (tow_buffer){.address = tow__file_address(file),
                               .kernel_address = tow__file_address(file),
                               .bytes = bytes,
                               .device = -1,
                               .flags = flags,
                               .kind = TOW__POINTER_PAGEABLE,
                               .file = file};
    tow_status status = tow__buffer_start(out_buffer, runtime);
    if (status != TOW_OK)
        tow__file_close(file);
    return status;
}

void tow__buffer_forget(tow_buffer *buffer) {
    tow__tracker_detach(&buffer->tracker);
    tow__file_close(buffer->file);
    tow__registration_release(buffer->registration);
}

tow_status tow__buffer_check_view(const tow_view *view, const char *name, tow_access access,
                                  tow__span *out_span) {
    if (!view)
        return tow__fail(TOW_ERROR_ARGUMENT, "%s is null", name);
    const tow_buffer *buffer = view->buffer;
    if (!buffer)
        return tow__fail(TOW_ERROR_ARGUMENT, "%s has a null buffer", name);
    TOW__TRY(tow__runtime_check(buffer->runtime));
    if ((access & TOW_WRITE) && (buffer->flags & TOW_BUFFER_READ_ONLY))
        return tow__fail(TOW_ERROR_ARGUMENT, "%s would be written, but its buffer is read-only", name);
    return tow__view_check(view, name, buffer->bytes, out_span);
}
