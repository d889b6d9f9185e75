#include "layout/chunk.h"

#include "layout/simplify.h"

#include <stdlib.h>

/* Boxes that start at multiples of this many items keep the kernels' and the host's vectors aligned. */
enum {
    STEP_ALIGNMENT = 32
};

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t divide_up(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

static int dimension_count(const tow__indexed_layout *layout) {
    return 1 + layout->inner.rank + layout->count;
}

static const tow__indexed_axis *indexed_axis(const tow__indexed_layout *layout, int dimension) {
    return dimension > layout->inner.rank ? &layout->axes[dimension - layout->inner.rank - 1] : NULL;
}

static tow__axis axis_of(const tow__indexed_layout *layout, int dimension) {
    if (dimension == 0)
        return (tow__axis){layout->inner.run, 1, 1};
    if (dimension <= layout->inner.rank)
        return layout->inner.axes[dimension - 1];
    return indexed_axis(layout, dimension)->axis;
}

static int64_t stride_of(const tow__indexed_layout *layout, int dimension, bool in_dst) {
    tow__axis axis = axis_of(layout, dimension);
    return in_dst ? axis.dst_stride : axis.src_stride;
}

static bool has_lookup(const tow__indexed_layout *layout, int dimension, bool in_dst) {
    const tow__indexed_axis *entry = indexed_axis(layout, dimension);
    return entry && (in_dst ? entry->dst.address : entry->src.address);
}

static bool takes_no_room(const tow__indexed_layout *layout, int dimension, tow__packing packing) {
    return packing.collapsed && stride_of(layout, dimension, false) == 0 &&
           !has_lookup(layout, dimension, false);
}

/* Lists the dimensions from the innermost of one side to its outermost. Broadcast ones come last. */
static int sort_dimensions(const tow__indexed_layout *layout, bool in_dst, int order[TOW__MAX_DIMENSIONS]) {
    uint64_t keys[TOW__MAX_DIMENSIONS];
    int count = dimension_count(layout);
    keys[0] = order[0] = 0;
    for (int dimension = 1; dimension < count; dimension++) {
        uint64_t key = (uint64_t)llabs(stride_of(layout, dimension, in_dst)) - 1;
        const tow__indexed_axis *entry = indexed_axis(layout, dimension);
        if (entry && (in_dst ? entry->dst.spans_buffers : entry->src.spans_buffers))
            key = UINT64_MAX; /* its stride is only the unit of its indices */
        int at = dimension;
        for (; at > 1 && keys[at - 1] > key; at--) {
            keys[at] = keys[at - 1];
            order[at] = order[at - 1];
        }
        keys[at] = key;
        order[at] = dimension;
    }
    return count;
}

/* Widens the steps along one side's order, until that side has runs of `run` bytes or the box is full. */
static void grow(const tow__indexed_layout *layout, bool in_dst, int64_t run, int64_t budget,
                 tow__chunking *chunking) {
    int order[TOW__MAX_DIMENSIONS];
    int count = sort_dimensions(layout, in_dst, order);
    int64_t walked = chunking->step[0];
    for (int i = 1; i < count && walked < run; i++) {
        if (takes_no_room(layout, order[i], chunking->packing))
            continue;
        int64_t extent = axis_of(layout, order[i]).extent;
        int64_t *step = &chunking->step[order[i]];
        int64_t others = chunking->slot_bytes / *step;
        int64_t wanted = least(extent, least(divide_up(run, walked), budget / others));
        if (wanted < extent && wanted > 2L * STEP_ALIGNMENT)
            wanted -= wanted % STEP_ALIGNMENT;
        if (wanted > *step)
            *step = wanted;
        chunking->slot_bytes = others * *step;
        if (*step < extent)
            return;
        walked *= extent;
    }
}

static void round_slot(tow__chunking *chunking) {
    /* A size that cannot be rounded cannot be allocated either. */
    if (chunking->slot_bytes <= INT64_MAX - TOW__SLOT_ALIGNMENT)
        chunking->slot_bytes = divide_up(chunking->slot_bytes, TOW__SLOT_ALIGNMENT) * TOW__SLOT_ALIGNMENT;
}

void tow__chunking_fit(const tow__transfer *transfer, tow__packing packing, int64_t minor_run, int64_t budget,
                       tow__chunking *out_chunking) {
    const tow__indexed_layout *layout = &transfer->layout;
    int count = dimension_count(layout);
    int64_t run = layout->inner.run, src_run = tow__transfer_src_run(transfer);
    int64_t widest = run > src_run ? run : src_run,
            ratio = packing.is_narrow ? widest / least(run, src_run) : 1;
    budget *= ratio;
    out_chunking->packing = packing;
    out_chunking->slot_bytes = out_chunking->step[0] = least(widest, budget);
    for (int i = 1; i < count; i++)
        out_chunking->step[i] = takes_no_room(layout, i, packing) ? axis_of(layout, i).extent : 1;
    while (minor_run * minor_run > budget)
        minor_run /= 2;
    grow(layout, !packing.like_dst, minor_run, budget, out_chunking);
    grow(layout, packing.like_dst, budget, budget, out_chunking);
    out_chunking->slot_bytes /= ratio;
    round_slot(out_chunking);
    out_chunking->count = 1;
    for (int i = 0; i < count; i++)
        out_chunking->count *= divide_up(axis_of(layout, i).extent, out_chunking->step[i]);
}

void tow__chunking_whole(const tow__transfer *transfer, tow__packing packing, tow__chunking *out_chunking) {
    const tow__indexed_layout *layout = &transfer->layout;
    out_chunking->packing = packing;
    out_chunking->count = 1;
    out_chunking->step[0] = layout->inner.run;
    out_chunking->slot_bytes = tow__transfer_src_run(transfer);
    for (int i = 1; i < dimension_count(layout); i++) {
        out_chunking->step[i] = axis_of(layout, i).extent;
        out_chunking->slot_bytes *= takes_no_room(layout, i, packing) ? 1 : out_chunking->step[i];
    }
    round_slot(out_chunking);
}

void tow__chunking_box(const tow__chunking *chunking, const tow__indexed_layout *layout, int64_t number,
                       tow__box *out_box) {
    int order[TOW__MAX_DIMENSIONS];
    int count = sort_dimensions(layout, chunking->packing.like_dst, order);
    for (int i = 0; i < count; i++) {
        int64_t extent = axis_of(layout, order[i]).extent;
        int64_t step = chunking->step[order[i]];
        if (step >= extent) {
            out_box->start[order[i]] = 0;
            out_box->extent[order[i]] = extent;
            continue;
        }
        int64_t steps = divide_up(extent, step);
        out_box->start[order[i]] = number % steps * step;
        out_box->extent[order[i]] = least(step, extent - out_box->start[order[i]]);
        number /= steps;
    }
}

/* Where a box lies at one end of a move. */
typedef struct placement {
    uint64_t address;
    int64_t strides[TOW__MAX_DIMENSIONS];
} placement;

static void place_in_slot(const tow__indexed_layout *layout, const tow__box *box, const tow__slot *slot,
                          int64_t run, placement *out) {
    int order[TOW__MAX_DIMENSIONS];
    bool in_dst = slot->packing.like_dst;
    int count = sort_dimensions(layout, in_dst, order);
    int64_t bytes = run;
    out->address = slot->address;
    for (int i = 1; i < count; i++) {
        int dimension = order[i];
        out->strides[dimension] = 0;
        if (takes_no_room(layout, dimension, slot->packing))
            continue;
        bool backwards = stride_of(layout, dimension, in_dst) < 0 && !has_lookup(layout, dimension, in_dst);
        out->strides[dimension] = backwards ? -bytes : bytes;
        out->address += backwards ? (uint64_t)(bytes * (box->extent[dimension] - 1)) : 0;
        bytes *= box->extent[dimension];
    }
}

static void place_in_end(const tow__indexed_layout *layout, const tow__box *box, bool in_dst,
                         placement *out) {
    out->address = in_dst ? layout->inner.dst : layout->inner.src;
    for (int i = 0; i < dimension_count(layout); i++) {
        const tow__indexed_axis *entry = indexed_axis(layout, i);
        out->strides[i] = stride_of(layout, i, in_dst);
        if (!has_lookup(layout, i, in_dst) || (!in_dst && entry->src.check_only))
            out->address += (uint64_t)(box->start[i] * out->strides[i]);
    }
}

/* The part of an index array from `start` on; with none, the lookup of positions that stand for themselves.
 */
static tow__lookup advance(const tow__lookup *lookup, int32_t axis, int64_t start, int64_t extent) {
    if (!lookup || !lookup->address)
        return (tow__lookup){.limit = extent, .item_size = sizeof(int64_t), .axis = axis};
    tow__lookup part = *lookup;
    part.address += (uint64_t)(start * part.stride);
    part.first += start;
    return part;
}

/* Moves a coefficient to the start of the box. `numbers` gives the new number of each dimension's axis. */
static void follow_box(tow__coefficient *coefficient, int rank, const tow__box *box, const int32_t *numbers) {
    if (coefficient->axis == TOW__NO_AXIS)
        return;
    int32_t axis = coefficient->axis;
    int dimension = 1 + (axis < TOW__INDEXED_AXIS ? axis : rank + axis - TOW__INDEXED_AXIS);
    coefficient->address += (uint64_t)(box->start[dimension] * coefficient->stride);
    coefficient->axis = numbers[dimension];
}

static void add_axes(const tow__indexed_layout *layout, const tow__box *box, tow__box_move move,
                     const placement *to, const placement *from, int32_t *out_numbers,
                     tow__indexed_layout *part) {
    for (int i = 1; i < dimension_count(layout); i++) {
        if (move.dst && takes_no_room(layout, i, move.dst->packing))
            continue;
        tow__indexed_axis next = {.axis = {box->extent[i], to->strides[i], from->strides[i]}};
        const tow__indexed_axis *entry = indexed_axis(layout, i);
        if (entry) {
            const tow__lookup *guard = move.guards && !move.dst ? &move.guards[entry - layout->axes] : NULL;
            next.dst = advance(move.dst ? NULL : &entry->dst, entry->dst.axis, box->start[i], box->extent[i]);
            next.src =
                advance(move.src ? guard : &entry->src, entry->src.axis, box->start[i], box->extent[i]);
        }
        bool is_indexed = next.dst.address || next.src.address;
        out_numbers[i] = is_indexed ? TOW__INDEXED_AXIS + part->count : part->inner.rank;
        if (is_indexed)
            part->axes[part->count++] = next;
        else
            part->inner.axes[part->inner.rank++] = next.axis;
    }
}

void tow__box_transfer(const tow__transfer *transfer, const tow__box *box, tow__box_move move,
                       tow__transfer *out_part) {
    const tow__indexed_layout *layout = &transfer->layout;
    int64_t dst_run = box->extent[0], src_run = box->extent[0];
    if (transfer->converts && move.phase != TOW__AFTER_CONVERSION)
        src_run = tow__transfer_src_run(transfer);
    if (move.phase == TOW__BEFORE_CONVERSION)
        dst_run = src_run;
    placement to, from;
    move.dst ? place_in_slot(layout, box, move.dst, dst_run, &to) : place_in_end(layout, box, true, &to);
    move.src ? place_in_slot(layout, box, move.src, src_run, &from) : place_in_end(layout, box, false, &from);

    int32_t numbers[TOW__MAX_DIMENSIONS] = {0};
    tow__layout *inner = &out_part->layout.inner;
    inner->dst = to.address;
    inner->src = from.address;
    inner->run = dst_run;
    inner->rank = out_part->layout.count = 0;
    add_axes(layout, box, move, &to, &from, numbers, &out_part->layout);
    out_part->converts = transfer->converts && move.phase == TOW__CONVERTS;
    if (out_part->converts) {
        out_part->conversion = transfer->conversion;
        follow_box(&out_part->conversion.scale, layout->inner.rank, box, numbers);
        follow_box(&out_part->conversion.bias, layout->inner.rank, box, numbers);
    }
    tow__transfer_simplify(out_part);
}

void tow__whole_transfer(const tow__transfer *transfer, tow__slot slot, bool out_of_slot,
                         const tow__lookup *guards, tow__transfer *out_part) {
    tow__box box;
    box.start[0] = 0;
    box.extent[0] = transfer->layout.inner.run;
    for (int i = 1; i < dimension_count(&transfer->layout); i++) {
        box.start[i] = 0;
        box.extent[i] = axis_of(&transfer->layout, i).extent;
    }
    tow__box_move into = {.dst = &slot, .phase = TOW__BEFORE_CONVERSION};
    tow__box_move out_of = {.src = &slot, .guards = guards, .phase = TOW__CONVERTS};
    tow__box_transfer(transfer, &box, out_of_slot ? out_of : into, out_part);
}
