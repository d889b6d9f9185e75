#include "sim/core/copy.h"

#include "sim/core/access.h"
#include "sim/core/capture.h"
#include "sim/core/coherence.h"
#include "sim/core/pool.h"

#include <inttypes.h>
#include <string.h>

#define STALE_READ_BYTES 64
#define IN_STREAM_ORDER 1

static bool is_on_device(const sim_block *block) {
    return block && block->kind <= SIM_MAPPED;
}

/* ---- Issuing ----------------------------------------------------------------------------------------- */

/* Finds the block that holds one end, or null for pageable memory. */
static sim_code check_end(uint64_t address, uint64_t pitch, uint64_t width, uint64_t rows, unsigned form,
                          const sim_block **out_block) {
    uint64_t bytes;
    const sim_block *block = *out_block = sim_block_at(address);
    if ((form & SIM_COPY_PITCHED) && rows > 1 && (pitch < width || pitch > sim.settings.max_pitch))
        return sim_complain(SIM_INVALID_VALUE, "the pitch %" PRIu64 " is under the width or over the limit",
                            pitch);
    if (!address || __builtin_mul_overflow(pitch, rows - 1, &bytes) ||
        __builtin_add_overflow(bytes, width, &bytes) || bytes > UINT64_MAX - address)
        return sim_complain(SIM_INVALID_VALUE, "an address is null, or a size overflows");
    if (block ? bytes > block->issued_bytes - (address - block->range.start) && block->kind != SIM_MAPPED
              : sim_block_in(address, bytes) || sim_addresses_hold(address))
        return sim_complain(SIM_INVALID_VALUE,
                            "the %" PRIu64 " bytes at 0x%" PRIx64 " are freed, or cross an allocation's edge",
                            bytes, address);
    return SIM_OK;
}

static sim_code check_context(const sim_stream *stream, const sim_block *block, unsigned form) {
    bool needs_context = block && block->pool && !(form & SIM_COPY_PEER) && !sim_this_vendor.is_hip;
    if (needs_context && sim_context_current_handle() != stream->context->handle)
        return sim_complain(SIM_INVALID_CONTEXT, "a copy of pool memory needs its stream's context current");
    return SIM_OK;
}

static void stage_source(sim_work *work, size_t index) {
    sim_rows rows = ((sim_rows *)work->data)[index];
    size_t at = work->data_bytes;
    work->data_bytes += rows.width * rows.rows;
    work->data = heap_resize(work->data, work->data_bytes);
    for (uint64_t row = 0; row < rows.rows; row++)
        memcpy((char *)work->data + at + row * rows.width,
               (void *)(uintptr_t)(rows.src + row * rows.src_pitch), rows.width);
    ((sim_rows *)work->data)[index].staged_at = at;
}

typedef enum copy_wait {
    NO_WAIT,
    WAIT_BEFORE, /* for the stream's earlier work alone */
    WAIT_AFTER,
} copy_wait;

static copy_wait wait_for(const sim_block *dst, const sim_block *src, unsigned form) {
    bool dst_is_host = !dst || sim_block_is_host(dst), src_is_host = !src || sim_block_is_host(src);
    if ((dst_is_host && src_is_host) || (sim_this_vendor.pageable_copies_block && (!dst || !src)))
        return WAIT_AFTER;
    if (!(form & SIM_COPY_PLAIN) || (is_on_device(dst) && is_on_device(src)))
        return NO_WAIT;
    return is_on_device(dst) && !src ? WAIT_BEFORE : WAIT_AFTER;
}

/* HIP runs a copy that has nothing to do with its stream's device on the null stream of the memory's. */
static sim_code reroute(sim_stream *stream, sim_work *work, int device) {
    sim_stream *detour = sim_stream_legacy(sim_context_of_device(device));
    SIM_TRY(sim_stream_submit(detour, work, stream->tail));
    return sim_stream_submit(stream, &(sim_work){.kind = SIM_MARK}, detour->tail);
}

static int foreign_device(const sim_stream *stream, const sim_block *dst, const sim_block *src) {
    const sim_block *end = is_on_device(dst) ? dst : src;
    bool is_peer_copy = is_on_device(dst) && is_on_device(src) && dst->device != src->device;
    bool leaves = sim_this_vendor.foreign_copies_leave_stream && !stream->capture && !is_peer_copy &&
                  is_on_device(end) && end->device != stream->context->device;
    return leaves ? end->device : -1;
}

static sim_code submit(sim_stream *stream, sim_work *work, int detour_device, copy_wait wait) {
    bool is_captured = sim_stream_defers(stream);
    SIM_TRY(detour_device < 0 ? sim_stream_submit(stream, work, NULL) : reroute(stream, work, detour_device));
    if (wait == NO_WAIT || is_captured)
        return SIM_OK;
    sim_op *op = sim_op_retain(stream->tail);
    sim_code code = wait == WAIT_AFTER ? sim_schedule_wait(op) : SIM_OK;
    for (size_t i = 0; i < op->before.count && code == SIM_OK; i++)
        code = sim_schedule_wait(op->before.items[i]);
    sim_op_release(op);
    sim_coherence_release();
    return code;
}

sim_code sim_copy(const void *stream_handle, const sim_rows *rows, size_t count, unsigned form) {
    sim_stream *stream;
    const sim_block *dst = NULL, *src = NULL;
    SIM_TRY(sim_stream_find(stream_handle, &stream));
    if (count == 1 && (rows->width == 0 || rows->rows == 0))
        return SIM_OK;
    for (const sim_rows *one = rows; one < rows + count; one++) {
        SIM_TRY(check_end(one->dst, one->dst_pitch, one->width, one->rows, form, &dst));
        SIM_TRY(check_end(one->src, one->src_pitch, one->width, one->rows, form, &src));
        SIM_TRY(check_context(stream, dst, form));
        SIM_TRY(check_context(stream, src, form));
        if (one->rows == 1 && one->dst < one->src + one->width && one->src < one->dst + one->width)
            return sim_complain(SIM_INVALID_VALUE, "the source and the destination overlap");
    }
    bool is_one = count == 1 || (form & SIM_COPY_PITCHED);
    copy_wait wait = is_one ? wait_for(dst, src, form) : NO_WAIT;
    bool reads_late = sim_stream_defers(stream) || wait == WAIT_AFTER || (form & SIM_COPY_SOURCE_IN_ORDER);
    sim_work work = {.kind = SIM_COPY, .copy = {count, !is_one}, .data_bytes = count * sizeof *rows};
    work.check_flags = (form & SIM_COPY_PLAIN ? CHECK_PLAIN : 0) |
                       (form & SIM_COPY_SOURCE_IN_ORDER ? CHECK_SOURCE_IN_ORDER : 0);
    work.data = memcpy(heap_zeroed(work.data_bytes), rows, work.data_bytes);
    for (size_t i = 0; i < count; i++) {
        sim_rows *one = (sim_rows *)work.data + i;
        one->dst_is_pageable = !sim_block_at(one->dst);
        one->src_is_pageable = !sim_block_at(one->src);
        if (one->src_is_pageable && !reads_late)
            stage_source(&work, i);
    }
    return submit(stream, &work, is_one ? foreign_device(stream, dst, src) : -1, wait);
}

sim_code sim_copy_run(const void *stream_handle, uint64_t dst, uint64_t src, uint64_t bytes, unsigned form) {
    return sim_copy(stream_handle, &(sim_rows){.dst = dst, .src = src, .width = bytes, .rows = 1}, 1, form);
}

sim_code sim_copy_peer(uint64_t dst, int dst_device, uint64_t src, int src_device, size_t bytes,
                       const void *stream, unsigned form) {
    SIM_TRY(sim_device_check(dst_device));
    SIM_TRY(sim_device_check(src_device));
    return sim_copy_run(stream, dst, src, bytes, form | SIM_COPY_PEER);
}

sim_code sim_copy_batch(const uint64_t *dsts, const uint64_t *srcs, const size_t *sizes, size_t count,
                        const sim_batch_attributes *attributes, size_t attribute_count, const void *stream) {
    SIM_NEED(dsts && srcs && sizes && attributes);
    if (count == 0 || attribute_count == 0)
        return sim_complain(SIM_INVALID_VALUE, "a batch needs a copy, and an attribute");
    unsigned form = SIM_COPY_SOURCE_IN_ORDER;
    for (size_t i = 0; i < attribute_count; i++)
        form = attributes[i].source_order == IN_STREAM_ORDER ? form : 0;
    sim_rows *rows = heap_zeroed(count * sizeof *rows);
    for (size_t i = 0; i < count; i++)
        rows[i] = (sim_rows){.dst = dsts[i], .src = srcs[i], .width = sizes[i], .rows = 1};
    sim_code code = sim_copy(stream, rows, count, form);
    free(rows);
    return code;
}

sim_code sim_fill(const void *stream_handle, uint64_t address, uint64_t pitch, uint32_t value,
                  uint32_t item_size, uint64_t items, uint64_t rows, unsigned form) {
    sim_stream *stream;
    const sim_block *block;
    SIM_TRY(sim_stream_find(stream_handle, &stream));
    if (items == 0 || rows == 0)
        return SIM_OK;
    uint64_t width = items <= UINT64_MAX / item_size ? items * item_size : UINT64_MAX;
    SIM_TRY(check_end(address, pitch, width, rows, SIM_COPY_PITCHED, &block));
    if (!block || address % item_size || pitch % item_size)
        return sim_complain(SIM_INVALID_VALUE, "0x%" PRIx64 " is pageable, or not aligned to its items",
                            address);
    sim_work work = {.kind = SIM_FILL,
                     .check_flags = form & SIM_COPY_PLAIN ? CHECK_PLAIN : 0,
                     .fill = {address, pitch, items, rows, value, item_size}};
    return submit(stream, &work, -1, (form & SIM_COPY_PLAIN) && !is_on_device(block) ? WAIT_AFTER : NO_WAIT);
}

/* ---- Running ----------------------------------------------------------------------------------------- */

/* The faulty runtime's cache of the latest small read. Only a pinned upload fails to empty it. */
static struct {
    uint64_t address, bytes, kernels;
    char held[STALE_READ_BYTES];
} stale;

static const char *through_stale_cache(const sim_rows *rows, const sim_block *src, const char *bytes) {
    if (!rows->dst_is_pageable || !is_on_device(src) || rows->width > STALE_READ_BYTES) {
        if (!src || !sim_block_is_host(src))
            stale.bytes = 0;
        return bytes;
    }
    if (stale.address != rows->src || stale.bytes != rows->width || stale.kernels != sim.counts.kernels)
        memcpy(stale.held, bytes, rows->width);
    stale.address = rows->src;
    stale.bytes = rows->width;
    stale.kernels = sim.counts.kernels;
    return stale.held;
}

static bool is_direct(const sim_block *dst, const sim_block *src) {
    const sim_block *ends[] = {dst, src};
    for (int i = 0; i < 2; i++) {
        const sim_block *near = ends[i], *far = ends[1 - i];
        uint64_t context = near->context ? near->context->id : sim_context_primary_id(near->device);
        if (sim_access_is_granted(context, near->device, far, far == dst))
            return true;
    }
    return false;
}

/* How much of `bytes` at `address` lies in one block: a copy may run on into the next mapping. */
static uint64_t piece_at(uint64_t address, uint64_t bytes) {
    const sim_block *block = sim_block_in(address, 1);
    bool is_cut = block && block->kind == SIM_MAPPED && block->range.end - address < bytes;
    return is_cut ? block->range.end - address : bytes;
}

static void copy_rows(const sim_work *work, const sim_rows *rows) {
    const sim_block *dst = rows->dst_is_pageable ? NULL : sim_block_in(rows->dst, 1);
    const sim_block *src = rows->src_is_pageable ? NULL : sim_block_in(rows->src, 1);
    bool is_lost = false;
    if (is_on_device(dst) && is_on_device(src) && dst->device != src->device) {
        bool goes_direct = is_direct(dst, src);
        *(goes_direct ? &sim.counts.direct_bytes : &sim.counts.staged_bytes) += rows->width * rows->rows;
        is_lost = goes_direct && sim.settings.lie == SIM_LIES_PEER_WRITES;
    }
    for (uint64_t done = 0, bytes; done < rows->width * rows->rows && !is_lost; done += bytes) {
        uint64_t row = done / rows->width, column = done % rows->width;
        uint64_t to = rows->dst + row * rows->dst_pitch + column,
                 from = rows->src + row * rows->src_pitch + column;
        bytes = piece_at(to, piece_at(from, rows->width - column));
        const char *source = rows->staged_at         ? (char *)work->data + rows->staged_at + done
                             : rows->src_is_pageable ? (char *)(uintptr_t)from
                                                     : sim_access_as_engine(work, from, bytes, false);
        char *target =
            rows->dst_is_pageable ? (char *)(uintptr_t)to : sim_access_as_engine(work, to, bytes, true);
        if (!source || !target)
            return;
        if (sim.settings.lie == SIM_LIES_STALE_READ && bytes == rows->width * rows->rows)
            source = through_stale_cache(rows, src, source);
        memmove(target, source, bytes);
    }
}

void sim_copy_execute(const sim_work *work) {
    size_t first = sim_draw(work->copy.count);
    for (size_t i = work->copy.count; i > 0; i--)
        copy_rows(work, (const sim_rows *)work->data + (first + i) % work->copy.count);
    sim.counts.copies++;
}
