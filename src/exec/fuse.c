#include "exec/fuse.h"

#include "base/heap.h"
#include "plan/tuning.h"

#include <string.h>

/* The parts of mapped memory may differ in their grants. */
static bool is_same_memory(const tow_buffer *a, const tow_buffer *b) {
    return a->runtime == b->runtime && a->memory == b->memory && a->device == b->device &&
           a->flags == b->flags && a->kind == b->kind && a->kind != TOW__POINTER_MAPPED && !a->file &&
           !b->file && a->driver_pool == b->driver_pool && a->reached == b->reached &&
           a->kernel_address - a->address == b->kernel_address - b->address;
}

/* Fused pairs move in the units of the least aligned, and narrow units could tear an item of a scatter. */
static bool is_aligned(const tow_view *view) {
    uint64_t bits = view->buffer->address + (uint64_t)view->offset, widest = (uint64_t)view->item_size | 16;
    for (int axis = 0; axis < view->rank; axis++)
        bits |= view->shape[axis] > 1 ? (uint64_t)view->strides[axis] : 0;
    return (bits & ((widest & -widest) - 1)) == 0;
}

static bool is_alike(const tow_view *view, const tow_view *checked) {
    if (!view || !view->buffer || view->rank != checked->rank || view->item_size != checked->item_size ||
        memcmp(view->reserved, checked->reserved, sizeof view->reserved) != 0)
        return false;
    for (int axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] != checked->shape[axis] || view->strides[axis] != checked->strides[axis])
            return false;
    return is_same_memory(view->buffer, checked->buffer) && is_aligned(view);
}

bool tow__pair_is_alike(const tow_copy_pair *pair, const tow_copy_pair *checked) {
    return is_alike(pair->dst, checked->dst) && is_alike(pair->src, checked->src);
}

/* A graph could not keep the new indices. Without indices, a large copy has faster kernels of its own. */
bool tow__request_can_fuse(const tow__request *request, const tow_copy_pair *pair) {
    const tow__transfer *transfer = &request->problem.transfer;
    bool gains =
        transfer->layout.count > 0 || (transfer->converts && request->bytes <= TOW__BATCH_SHARED_BYTES);
    return gains && is_aligned(pair->dst) && is_aligned(pair->src) && !request->facts.capturing &&
           !request->problem.overlaps && pair->dst->rank <= TOW_MAX_RANK - 2 &&
           pair->src->rank <= TOW_MAX_RANK - 2 &&
           transfer->layout.count + transfer->layout.inner.rank < TOW_MAX_RANK;
}

/* Lists one side's distances from its lowest view, in the largest unit up to a vector that divides them all.
 * Returns that unit, and moves `*start` to the lowest view. */
static int64_t list_side(const tow_copy_pair *pairs, size_t count, bool in_dst, int64_t *indices,
                         uint64_t *start, int64_t *out_limit) {
    int64_t lowest = INT64_MAX, bits = 16;
    for (size_t i = 0; i < count; i++) {
        const tow_view *view = in_dst ? pairs[i].dst : pairs[i].src;
        indices[i] = (int64_t)(view->buffer->address + (uint64_t)view->offset);
        lowest = indices[i] < lowest ? indices[i] : lowest;
        bits |= indices[i] - indices[0];
    }
    *start -= (uint64_t)(indices[0] - lowest);
    *out_limit = 0;
    for (size_t i = 0; i < count; i++) {
        indices[i] = (indices[i] - lowest) >> __builtin_ctzll((uint64_t)bits);
        *out_limit = indices[i] < *out_limit ? *out_limit : indices[i] + 1;
    }
    return bits & -bits;
}

tow_status tow__request_fuse(tow__request *request, const tow_copy_pair *pairs, size_t count,
                             tow__fusion *out_fusion) {
    tow__problem *problem = &request->problem;
    tow__indexed_layout *layout = &problem->transfer.layout;
    int64_t *indices = out_fusion->indices = tow__heap_allocate(2 * count, sizeof *indices);
    if (!indices)
        return TOW_ERROR_OUT_OF_MEMORY;
    int32_t array = problem->array_count++;
    out_fusion->buffer.address = out_fusion->buffer.kernel_address = (uintptr_t)indices;
    request->buffers[array] = &out_fusion->buffer;
    problem->arrays[array] =
        (tow__array){.memory = TOW_MEMORY_PAGEABLE, .site.runtime = pairs->dst->buffer->runtime};

    tow__indexed_axis *entry = &layout->axes[layout->count++];
    entry->dst = entry->src = (tow__lookup){.address = tow__symbol(array, 0),
                                            .stride = sizeof *indices,
                                            .item_size = sizeof *indices,
                                            .axis = pairs->dst->rank,
                                            .spans_buffers = true};
    entry->src.address += count * sizeof *indices;
    entry->axis.extent = (int64_t)count;
    entry->axis.dst_stride = list_side(pairs, count, true, indices, &layout->inner.dst, &entry->dst.limit);
    entry->axis.src_stride =
        list_side(pairs, count, false, indices + count, &layout->inner.src, &entry->src.limit);
    return TOW_OK;
}
