/* Combines indices: a thread computes one result at a time. */
#ifndef TOW_KERNELS_COMBINE_H
#define TOW_KERNELS_COMBINE_H

#include "kernels/combine_plan.h"
#include "kernels/portable.h"

/* The sum over the axes of a position's coordinate times that axis's factor. */
INLINE uint64_t combine_offset(const tow__combine_plan *plan, const int64_t *factors, uint64_t position) {
    uint64_t sum = 0;
    ROLLED
    for (uint32_t a = 0; a < plan->rank; a++)
        sum += tow__divide(&position, plan->extents[a]) * (uint64_t)factors[a];
    return sum;
}

INLINE int64_t combine_read(const tow__direct_lookup *lookup, uint64_t address) {
    if (lookup->aligned)
        return lookup->item_size == 8 ? (int64_t)GLOBAL(any64, address, false)
                                      : (int32_t)GLOBAL(any32, address, false);
    uint64_t bits = 0;
    ROLLED
    for (uint32_t i = 0; i < lookup->item_size; i++)
        bits |= (uint64_t)GLOBAL(uint8_t, address + i, false) << 8 * i;
    return lookup->item_size == 8 ? (int64_t)bits : (int32_t)bits;
}

INLINE int64_t combine_position(const tow__combine_plan *plan, uint64_t position) {
    uint64_t sum = (uint64_t)plan->start + combine_offset(plan, plan->steps, position);
    bool is_live = true;
    ROLLED
    for (uint32_t t = 0; t < plan->term_count; t++) {
        const tow__combine_term *term = &plan->terms[t];
        int64_t value =
            combine_read(&term->lookup, term->lookup.address + combine_offset(plan, term->strides, position));
        uint64_t index = (uint64_t)value, limit = (uint64_t)term->lookup.limit;
        uint64_t wrapped = value < 0 ? index + limit : index, where = (position << 8) + term->lookup.report;
        bool is_padding = term->lookup.skips && value == plan->skip;
        if (!is_padding && wrapped >= limit && plan->fault)
            store_unit(
                plan->fault, 16,
                (chunk){(uint32_t)index, (uint32_t)(index >> 32), (uint32_t)where, (uint32_t)(where >> 32)});
        is_live &= !is_padding && wrapped < limit;
        sum += wrapped * (uint64_t)term->weight;
    }
    return !is_live ? plan->skip : (int64_t)sum == plan->skip ? plan->skip - plan->limit : (int64_t)sum;
}

INLINE void combine_thread(const tow__combine_plan *plan, uint32_t block, uint32_t thread) {
    uint64_t step = (uint64_t)plan->blocks * TOW__DIRECT_THREADS;
    ROLLED
    for (uint64_t i = (uint64_t)block * TOW__DIRECT_THREADS + thread; i < plan->count; i += step)
        GLOBAL(any64, plan->result + 8 * i, true) = (uint64_t)combine_position(plan, i);
}

INLINE void combine_block(const tow__combine_plan *plan, uint32_t block) {
    PHASE(TOW__DIRECT_THREADS, combine_thread(plan, block, thread));
}

#endif
