/* The exported functions for code that has plain pointers and native streams. */
#include "api/runtime.h"
#include "base/lock.h"
#include "base/table.h"
#include "exec/copy.h"
#include "memory/allocate.h"
#include "memory/wrap.h"

#include <inttypes.h>

/* The stream is the runtime's for this one call, so it needs no reference to the runtime. */
static tow_status wrap_stream(tow_runtime *runtime, int32_t ordinal, void *native, tow_stream **out_stream) {
    tow__device *device;
    TOW__TRY(tow__runtime_device(runtime, ordinal, &device));
    return tow__stream_wrap(runtime->group, device, native, out_stream);
}

/* ---- Copies ---- */

static tow_status check_ends(const void *dst, const void *src, uint64_t bytes) {
    if (bytes > INT64_MAX)
        return tow__fail(TOW_ERROR_ARGUMENT, "bytes is %" PRIu64 ", which overflows 63 bits", bytes);
    if (bytes > 0 && (!dst || !src))
        return tow__fail(TOW_ERROR_ARGUMENT, "%s is null", dst ? "src" : "dst");
    return TOW_OK;
}

/* Any device may be working on pinned memory, and on the CPU back end on all memory. */
static uint64_t devices_of(const tow_buffer *buffer) {
    if (buffer->runtime->backend->kind == TOW_BACKEND_CPU)
        return UINT64_MAX;
    return buffer->memory == TOW_MEMORY_DEVICE ? UINT64_C(1) << buffer->device : 0;
}

static tow_status wait_for_devices(const tow_buffer *dst, const tow_buffer *src) {
    const tow_runtime *runtime = dst->runtime;
    uint64_t devices = devices_of(dst) | devices_of(src);
    if (devices == 0 && (dst->memory == TOW_MEMORY_PINNED || src->memory == TOW_MEMORY_PINNED))
        devices = UINT64_MAX;
    for (uint32_t i = 0; i < runtime->device_count; i++) {
        int32_t ordinal = runtime->ordinals[i];
        if ((devices >> ordinal & 1) && tow__group_is_capturing(runtime->group, runtime->devices[ordinal]))
            return tow__fail(TOW_ERROR_CAPTURE, "waiting for device %d would break a capture on it", ordinal);
    }
    for (uint32_t i = 0; i < runtime->device_count; i++)
        if (devices >> runtime->ordinals[i] & 1)
            TOW__TRY(tow__device_synchronize(runtime->devices[runtime->ordinals[i]]));
    return TOW_OK;
}

static tow_status copy_described(tow_buffer *dst, tow_buffer *src, uint64_t bytes, uint32_t flags) {
    tow_view to = {.buffer = dst, .item_size = (int64_t)bytes};
    tow_view from = {.buffer = src, .item_size = (int64_t)bytes};
    if (flags & TOW_MEMCPY_WAIT_DEVICES)
        TOW__TRY(wait_for_devices(dst, src));
    return tow__copy(&to, &from, TOW_HOST, NULL);
}

static tow_status copy_raw(tow_runtime *runtime, void *dst, const void *src, uint64_t bytes, uint32_t flags) {
    if (flags & ~(uint32_t)TOW_MEMCPY_WAIT_DEVICES)
        return tow__fail(TOW_ERROR_ARGUMENT, "flags is 0x%x, which has unknown bits", flags);
    TOW__TRY(check_ends(dst, src, bytes));
    TOW__TRY(tow__runtime_resolve(&runtime));
    if (bytes == 0)
        return TOW_OK;
    tow_buffer to, from;
    TOW__TRY(tow__buffer_describe(runtime, dst, bytes, "dst", &to));
    tow_status status = tow__buffer_describe(runtime, src, bytes, "src", &from);
    if (status == TOW_OK) {
        status = copy_described(&to, &from, bytes, flags);
        tow__buffer_forget(&from);
    }
    tow__buffer_forget(&to);
    return status;
}

tow_status tow_memcpy(tow_runtime *runtime, void *dst, const void *src, uint64_t bytes, uint32_t flags) {
    return tow__api_return(__func__, copy_raw(runtime, dst, src, bytes, flags));
}

/* A capture keeps the buffers of its copies, so these are real wraps. */
static tow_status queue_copy(tow_runtime *runtime, void *dst, const void *src, uint64_t bytes,
                             tow_stream *stream) {
    const tow_wrap_options options = {0};
    tow_view to = {.item_size = (int64_t)bytes}, from = to;
    TOW__TRY(tow__buffer_wrap(runtime, dst, bytes, &options, "dst", &to.buffer));
    tow_status status = tow__buffer_wrap(runtime, (void *)src, bytes, &options, "src", &from.buffer);
    if (status == TOW_OK)
        status = tow__copy(&to, &from, stream, NULL);
    tow__buffer_free(from.buffer);
    tow__buffer_free(to.buffer);
    return status;
}

static tow_status copy_async(tow_runtime *runtime, void *dst, const void *src, uint64_t bytes, int32_t device,
                             void *native) {
    tow_stream *stream;
    TOW__TRY(check_ends(dst, src, bytes));
    TOW__TRY(tow__runtime_resolve(&runtime));
    TOW__TRY(wrap_stream(runtime, device, native, &stream));
    tow_status status = bytes > 0 ? queue_copy(runtime, dst, src, bytes, stream) : TOW_OK;
    tow__stream_release(stream);
    return status;
}

tow_status tow_memcpy_async(tow_runtime *runtime, void *dst, const void *src, uint64_t bytes, int32_t device,
                            void *native) {
    return tow__api_return(__func__, copy_async(runtime, dst, src, bytes, device, native));
}

/* ---- Allocation ---- */

/* The buffers behind the pointers that were given out, by address. */
static struct {
    tow__lock lock;
    tow__table buffers;
    pthread_once_t once;
} given = {.once = PTHREAD_ONCE_INIT};

static void lock_given(void) {
    tow__lock_acquire(&given.lock);
}

static void unlock_given(void) {
    tow__lock_release(&given.lock);
}

static void hold_lock_over_forks(void) {
    pthread_atfork(lock_given, unlock_given, unlock_given);
}

/* Makes the stream wait for the buffer's earlier uses, or declares its queued work as a use, as `flags` say.
 * The stream need not reach the buffer: its work may be a copy between devices that are no peers. */
static tow_status order_whole(tow_buffer *buffer, tow_stream *stream, uint32_t flags) {
    tow__use use;
    tow__operation operation;
    tow__use_from_view(&use, &(tow_view){.buffer = buffer, .item_size = (int64_t)buffer->bytes}, TOW_WRITE);
    TOW__TRY(tow__operation_prepare(&operation, stream));
    TOW__TRY(tow__operation_begin(&operation, &use, 1, flags));
    if (flags & TOW__BEGIN_NO_WAIT)
        return tow__operation_end(&operation, NULL);
    tow__operation_abandon(&operation);
    return TOW_OK;
}

static tow_status remember(tow_buffer *buffer) {
    pthread_once(&given.once, hold_lock_over_forks);
    lock_given();
    tow__table_entry *entry = tow__table_insert(&given.buffers, buffer->address);
    if (entry)
        entry->pointer = buffer;
    unlock_given();
    return entry ? TOW_OK : TOW_ERROR_OUT_OF_MEMORY;
}

static tow_status allocate_for(tow_runtime *runtime, tow_stream *stream, uint64_t bytes, void **out_pointer) {
    uint64_t capture_id;
    tow_buffer *buffer;
    TOW__TRY(tow__stream_capture_id(stream, &capture_id));
    if (capture_id)
        return tow__fail(TOW_ERROR_CAPTURE,
                         "a capture cannot wait for a block's earlier uses, so allocate before it");
    tow__wraps_nudge(runtime->wraps);
    TOW__TRY(tow__buffer_allocate(runtime, TOW_MEMORY_DEVICE, stream->queue.device->ordinal, bytes, stream,
                                  &buffer));
    tow_status status = order_whole(buffer, stream, TOW__BEGIN_ONLY_WAIT);
    if (status == TOW_OK)
        status = remember(buffer);
    if (status == TOW_OK)
        *out_pointer = (void *)buffer->address;
    else
        tow__buffer_free(buffer);
    return status;
}

static tow_status allocate(tow_runtime *runtime, void **out_pointer, uint64_t bytes, int32_t device,
                           void *native) {
    tow_stream *stream;
    if (!out_pointer)
        return tow__fail(TOW_ERROR_ARGUMENT, "out_pointer is null");
    TOW__TRY(tow__runtime_resolve(&runtime));
    TOW__TRY(wrap_stream(runtime, device, native, &stream));
    tow_status status = TOW_OK;
    if (bytes > 0)
        status = allocate_for(runtime, stream, bytes, out_pointer);
    else
        *out_pointer = NULL;
    tow__stream_release(stream);
    return status;
}

tow_status tow_malloc_async(tow_runtime *runtime, void **out_pointer, uint64_t bytes, int32_t device,
                            void *native) {
    return tow__api_return(__func__, allocate(runtime, out_pointer, bytes, device, native));
}

/* Sets the buffer of a pointer that is in the table, and returns the one that it had. While a free is under
 * way the entry stays, with no buffer, so that a second free is refused and a failed one can put the buffer
 * back. */
static tow_buffer *exchange(const void *pointer, tow_buffer *buffer) {
    lock_given();
    tow__table_entry *entry = tow__table_find(&given.buffers, (uintptr_t)pointer);
    tow_buffer *old = entry ? entry->pointer : NULL;
    if (entry)
        entry->pointer = buffer;
    unlock_given();
    return old;
}

static tow_status record_last_use(tow_buffer *buffer, int32_t device, void *native) {
    tow_stream *stream;
    TOW__TRY(tow__runtime_check(buffer->runtime));
    TOW__TRY(wrap_stream(buffer->runtime, device, native, &stream));
    tow_status status = order_whole(buffer, stream, TOW__BEGIN_NO_WAIT);
    tow__stream_release(stream);
    return status;
}

static tow_status free_async(const void *pointer, int32_t device, void *native) {
    tow_buffer *buffer = exchange(pointer, NULL);
    if (!buffer)
        return tow__fail(TOW_ERROR_ARGUMENT, "%p is not from tow_malloc_async(), or is freed already",
                         pointer);
    tow_status status = record_last_use(buffer, device, native);
    if (status != TOW_OK && status != TOW_ERROR_CLOSED) {
        exchange(pointer, buffer);
        return status;
    }
    lock_given();
    tow__table_remove(&given.buffers, (uintptr_t)pointer);
    unlock_given();
    tow__buffer_free(buffer);
    return status;
}

tow_status tow_free_async(void *pointer, int32_t device, void *native) {
    return tow__api_return(__func__, pointer ? free_async(pointer, device, native) : TOW_OK);
}
