/* Allocating, wrapping, freeing and describing buffers. */
#include "api/runtime.h"
#include "base/sized.h"
#include "memory/allocate.h"
#include "memory/wrap.h"

static tow_status allocate(tow_runtime *runtime, tow_memory memory, int32_t device, uint64_t bytes,
                           tow_stream *first_user, tow_buffer **out_buffer) {
    if (!out_buffer)
        return tow__fail(TOW_ERROR_ARGUMENT, "out_buffer is null");
    TOW__TRY(tow__runtime_resolve(&runtime));
    tow__wraps_nudge(runtime->wraps);
    return tow__buffer_allocate(runtime, memory, device, bytes, first_user, out_buffer);
}

tow_status tow_buffer_allocate(tow_runtime *runtime, tow_memory memory, int32_t device, uint64_t bytes,
                               tow_stream *first_user, tow_buffer **out_buffer) {
    return tow__api_return(__func__, allocate(runtime, memory, device, bytes, first_user, out_buffer));
}

static tow_status read_wrap_options(const tow_wrap_options *options, uint32_t allowed,
                                    tow_buffer **out_buffer, tow_wrap_options *out_options) {
    if (!out_buffer)
        return tow__fail(TOW_ERROR_ARGUMENT, "out_buffer is null");
    TOW__TRY(tow__sized_read(out_options, sizeof *out_options, options, "options"));
    if (out_options->flags & ~allowed)
        return tow__fail(TOW_ERROR_ARGUMENT, "options->flags has the unknown bits 0x%x",
                         out_options->flags & ~allowed);
    if (out_options->reserved)
        return tow__fail(TOW_ERROR_ARGUMENT, "options->reserved is %u, but must be zero",
                         out_options->reserved);
    return TOW_OK;
}

static tow_status wrap(tow_runtime *runtime, void *address, uint64_t bytes, const tow_wrap_options *options,
                       tow_buffer **out_buffer) {
    tow_wrap_options ours;
    TOW__TRY(read_wrap_options(options, TOW_BUFFER_READ_ONLY | TOW_BUFFER_REGISTER | TOW_BUFFER_ON_DEVICE,
                               out_buffer, &ours));
    TOW__TRY(tow__runtime_resolve(&runtime));
    return tow__buffer_wrap(runtime, address, bytes, &ours, "address", out_buffer);
}

tow_status tow_buffer_wrap(tow_runtime *runtime, void *address, uint64_t bytes,
                           const tow_wrap_options *options, tow_buffer **out_buffer) {
    return tow__api_return(__func__, wrap(runtime, address, bytes, options, out_buffer));
}

static tow_status wrap_file(tow_runtime *runtime, int descriptor, uint64_t offset, uint64_t bytes,
                            const tow_wrap_options *options, tow_buffer **out_buffer) {
    tow_wrap_options ours;
    TOW__TRY(read_wrap_options(options, TOW_BUFFER_READ_ONLY | TOW_BUFFER_NO_DIRECT_IO, out_buffer, &ours));
    TOW__TRY(tow__runtime_resolve(&runtime));
    return tow__wraps_add_file(runtime, descriptor, offset, bytes, &ours, out_buffer);
}

tow_status tow_buffer_wrap_file(tow_runtime *runtime, int descriptor, uint64_t offset, uint64_t bytes,
                                const tow_wrap_options *options, tow_buffer **out_buffer) {
    return tow__api_return(__func__, wrap_file(runtime, descriptor, offset, bytes, options, out_buffer));
}

void tow_buffer_retain(tow_buffer *buffer) {
    if (buffer)
        tow__buffer_retain(buffer);
}

void tow_buffer_free(tow_buffer *buffer) {
    tow__buffer_free(buffer);
}

static tow_status query(const tow_buffer *buffer, tow_buffer_info *info) {
    if (!buffer)
        return tow__fail(TOW_ERROR_ARGUMENT, "buffer is null");
    tow_buffer_info ours = {
        .flags = buffer->flags,
        .backend = buffer->runtime->backend->kind,
        .memory = buffer->file ? TOW_MEMORY_FILE : buffer->memory,
        .device = buffer->device,
        .address = tow_buffer_address(buffer),
        .bytes = buffer->bytes,
    };
    return tow__sized_write(info, &ours, sizeof ours, "info");
}

tow_status tow_buffer_query(const tow_buffer *buffer, tow_buffer_info *info) {
    return tow__api_return(__func__, query(buffer, info));
}

static tow_status query_allocation(tow_runtime *runtime, const void *address, tow_buffer_info *info) {
    tow__pointer pointer;
    TOW__TRY(tow__runtime_resolve(&runtime));
    TOW__TRY(tow__backend_describe(runtime->backend, address, &pointer));
    tow_buffer_info ours = {
        .backend = runtime->backend->kind,
        .memory = tow__memory_of(pointer.kind),
        .device = pointer.device,
        .address = pointer.base,
        .bytes = pointer.bytes,
    };
    return tow__sized_write(info, &ours, sizeof ours, "info");
}

tow_status tow_allocation_query(tow_runtime *runtime, const void *address, tow_buffer_info *info) {
    return tow__api_return(__func__, query_allocation(runtime, address, info));
}

void *tow_buffer_address(const tow_buffer *buffer) {
    return buffer && !buffer->file ? (void *)buffer->address : NULL;
}

static tow_status reach(const tow_buffer *buffer, int32_t ordinal) {
    if (!buffer)
        return tow__fail(TOW_ERROR_ARGUMENT, "buffer is null");
    TOW__TRY(tow__runtime_check(buffer->runtime));
    tow__device *device;
    if (tow__runtime_device(buffer->runtime, ordinal, &device) != TOW_OK)
        return TOW_ERROR_UNREACHABLE;
    return tow__range_check_reach(tow__range_of(buffer), device, TOW_READ, "the buffer");
}

tow_status tow_buffer_reach(tow_buffer *buffer, int32_t device) {
    return tow__api_return(__func__, reach(buffer, device));
}
