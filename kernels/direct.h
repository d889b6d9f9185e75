/* The direct copy: consecutive threads take consecutive units of the destination. It serves any layout, and
 * is the fastest where runs are long and aligned, or the copy is small. It also follows index arrays. */
#ifndef TOW_KERNELS_DIRECT_H
#define TOW_KERNELS_DIRECT_H

#include "kernels/direct_plan.h"
#include "kernels/portable.h"

enum {
    UNITS = TOW__DIRECT_UNITS_PER_THREAD,
    BLOCK_UNITS = TOW__DIRECT_THREADS * UNITS
};

/* The units that one thread has in flight together. */
typedef struct unit_set {
    uint64_t dst[UNITS];
    uint64_t src[UNITS];
    bool live[UNITS];
} unit_set;

INLINE chunk load_halves(uint64_t address) {
    chunk low = load_unit(address, 8), high = load_unit(address + 8, 8);
    return (chunk){low[0], low[1], high[0], high[1]};
}

INLINE void move_units_of(const unit_set *set, uint32_t width, bool in_halves) {
    chunk values[UNITS] = {0};
    UNROLLED
    for (int k = 0; k < UNITS; k++)
        if (set->live[k])
            values[k] = in_halves ? load_halves(set->src[k]) : load_unit(set->src[k], width);
    UNROLLED
    for (int k = 0; k < UNITS; k++)
        if (set->live[k])
            store_unit(set->dst[k], width, values[k]);
}

/* Branches on the width once, so that all the loads are issued before the first is awaited. */
INLINE void move_units(const unit_set *set, uint32_t width, bool in_halves) {
    if (in_halves)
        move_units_of(set, 16, true);
    else if (width == 16)
        move_units_of(set, 16, false);
    else if (width == 8)
        move_units_of(set, 8, false);
    else if (width == 4)
        move_units_of(set, 4, false);
    else if (width == 2)
        move_units_of(set, 2, false);
    else
        move_units_of(set, 1, false);
}

INLINE int64_t load_unaligned_index(uint64_t address, uint32_t item_size) {
    uint64_t bits = 0;
    ROLLED
    for (uint32_t i = 0; i < item_size; i++)
        bits = bits >> 8 | (uint64_t)GLOBAL(uint8_t, address + i, false) << 56;
    return item_size == 8 ? (int64_t)bits : (int32_t)(bits >> 32);
}

INLINE void load_indices(const tow__direct_lookup *lookup, const uint64_t *positions, int64_t *indices) {
    uint64_t at[UNITS];
    UNROLLED
    for (int k = 0; k < UNITS; k++)
        at[k] = lookup->address + positions[k] * (uint64_t)lookup->stride;
    if (!lookup->aligned) {
        UNROLLED
        for (int k = 0; k < UNITS; k++)
            indices[k] = load_unaligned_index(at[k], lookup->item_size);
    } else if (lookup->item_size == 8) {
        UNROLLED
        for (int k = 0; k < UNITS; k++)
            indices[k] = (int64_t)GLOBAL(any64, at[k], false);
    } else {
        UNROLLED
        for (int k = 0; k < UNITS; k++)
            indices[k] = (int32_t)GLOBAL(any32, at[k], false);
    }
}

/* Adds one side's offsets along an indexed axis to `addresses`. A unit with a bad index, or in padding, is
 * dropped. */
INLINE void follow_lookup(const tow__direct_lookup *lookup, int64_t stride, const uint64_t *positions,
                          const tow__direct_header *plan, uint64_t *addresses, bool *live) {
    int64_t indices[UNITS] = {0};
    if (lookup->address)
        load_indices(lookup, positions, indices);
    UNROLLED
    for (int k = 0; k < UNITS; k++) {
        uint64_t place = positions[k];
        if (lookup->address) {
            uint64_t index = (uint64_t)indices[k], limit = (uint64_t)lookup->limit;
            uint64_t wrapped = indices[k] < 0 ? index + limit : index;
            if (lookup->skips && indices[k] == plan->skip) {
                live[k] = false;
            } else if (wrapped >= limit) {
                uint64_t where = (positions[k] << 8) + lookup->report;
                if (plan->fault)
                    store_unit(plan->fault, 16,
                               (chunk){(uint32_t)index, (uint32_t)(index >> 32), (uint32_t)where,
                                       (uint32_t)(where >> 32)});
                live[k] = false;
            }
            if (!lookup->check_only)
                place = wrapped;
        }
        addresses[k] += place * (uint64_t)stride;
    }
}

/* Gives a thread its units from `first` on, and leaves their numbers in `rest`. */
INLINE void begin_units(const tow__direct_header *plan, uint64_t first, uint64_t *rest, unit_set *set) {
    UNROLLED
    for (int k = 0; k < UNITS; k++) {
        rest[k] = first + (uint64_t)k * TOW__DIRECT_THREADS;
        set->live[k] = rest[k] < plan->units;
        set->dst[k] = plan->dst;
        set->src[k] = plan->src;
    }
}

INLINE uint64_t divide_unit(uint64_t *number, tow__divisor divisor, bool is_narrow) {
    return is_narrow ? tow__divide_narrow(number, divisor) : tow__divide(number, divisor);
}

INLINE uint64_t offset_at(uint64_t position, int64_t stride, bool is_narrow) {
    return is_narrow ? (uint64_t)((int64_t)(int32_t)position * (int32_t)stride) : position * (uint64_t)stride;
}

/* Turns the numbers in `rest` into addresses. */
INLINE void locate_units(const tow__direct_header *plan, const tow__direct_slot *slots, uint32_t indexed_axes,
                         bool is_narrow, uint64_t *rest, unit_set *set) {
    ROLLED
    for (uint32_t a = 0; a < plan->plain_axes; a++) {
        const tow__direct_axis *axis = &slots[a].axis;
        UNROLLED
        for (int k = 0; k < UNITS; k++) {
            uint64_t position = divide_unit(&rest[k], axis->extent, is_narrow);
            set->dst[k] += offset_at(position, axis->dst_stride, is_narrow);
            set->src[k] += offset_at(position, axis->src_stride, is_narrow);
        }
    }
    /* Units past the end wrap round to real positions, so their indices can be read like any other. */
    ROLLED
    for (uint32_t a = 0; a < indexed_axes; a++) {
        const tow__direct_slot *slot = &slots[plan->plain_axes + 3 * a];
        uint64_t positions[UNITS];
        UNROLLED
        for (int k = 0; k < UNITS; k++)
            positions[k] = divide_unit(&rest[k], slot->axis.extent, is_narrow);
        follow_lookup(&slot[1].lookup, slot->axis.dst_stride, positions, plan, set->dst, set->live);
        follow_lookup(&slot[2].lookup, slot->axis.src_stride, positions, plan, set->src, set->live);
    }
}

INLINE void direct_thread(const tow__direct_header *plan, const tow__direct_slot *slots,
                          uint32_t indexed_axes, uint32_t block, uint32_t thread) {
    ROLLED
    for (uint64_t first = (uint64_t)block * BLOCK_UNITS + thread; first < plan->units;
         first += (uint64_t)plan->blocks * BLOCK_UNITS) {
        unit_set set;
        uint64_t rest[UNITS];
        begin_units(plan, first, rest, &set);
        if (plan->is_narrow)
            locate_units(plan, slots, indexed_axes, true, rest, &set);
        else
            locate_units(plan, slots, indexed_axes, false, rest, &set);
        move_units(&set, plan->width, plan->in_halves);
    }
}

INLINE void direct_block(const tow__direct_plan *plan, uint32_t block) {
    PHASE(TOW__DIRECT_THREADS, direct_thread(&plan->header, plan->slots, 0, block, thread));
}

INLINE void indexed_block(const tow__indexed_plan *plan, uint32_t block) {
    PHASE(TOW__DIRECT_THREADS,
          direct_thread(&plan->header, plan->slots, plan->header.indexed_axes, block, thread));
}

/* The kernel for the link takes narrow plans with whole units of 16 bytes. Each of its blocks does the work
 * of several others, so that enough bytes are in flight on very few multiprocessors. */
INLINE void link_thread(const tow__indexed_plan *plan, uint32_t block, uint32_t thread) {
    const uint32_t share = TOW__LINK_THREADS * UNITS;
    ROLLED
    for (uint64_t first =
             block * share + thread / TOW__DIRECT_THREADS * BLOCK_UNITS + thread % TOW__DIRECT_THREADS;
         first < plan->header.units; first += (uint64_t)plan->header.blocks * share) {
        unit_set set;
        uint64_t rest[UNITS];
        begin_units(&plan->header, first, rest, &set);
        locate_units(&plan->header, plan->slots, plan->header.indexed_axes, true, rest, &set);
        move_units_of(&set, 16, false);
    }
}

INLINE void link_block(const tow__indexed_plan *plan, uint32_t block) {
    PHASE(TOW__LINK_THREADS, link_thread(plan, block, thread));
}

#endif
