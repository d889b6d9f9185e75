/* The direct kernels that convert: quick ones for aligned items and common types, and one for any
 * conversion. */
#ifndef TOW_KERNELS_CONVERT_DIRECT_H
#define TOW_KERNELS_CONVERT_DIRECT_H

#include "kernels/convert_values.h"
#include "kernels/direct.h"

INLINE void locate_set(const tow__direct_header *header, const tow__direct_slot *slots, uint32_t indexed_axes,
                       uint64_t first, unit_set *set) {
    uint64_t rest[UNITS];
    begin_units(header, first, rest, set);
    if (header->is_narrow)
        locate_units(header, slots, indexed_axes, true, rest, set);
    else
        locate_units(header, slots, indexed_axes, false, rest, set);
}

/* Loads units of `bytes`, which is 32 at most. */
INLINE void load_set(const unit_set *set, uint32_t bytes, chunk loaded[UNITS][2]) {
    UNROLLED
    for (int k = 0; k < UNITS; k++) {
        loaded[k][0] = loaded[k][1] = (chunk){0};
        if (set->live[k])
            loaded[k][0] = load_unit(set->src[k], bytes < 16 ? bytes : 16);
        if (set->live[k] && bytes > 16)
            loaded[k][1] = load_unit(set->src[k] + 16, 16);
    }
}

INLINE void unpack_unit(tow_type type, uint32_t width, int items, const chunk *unit, uint32_t *values) {
    UNROLLED
    for (uint32_t j = 0; j < (uint32_t)items; j++) {
        uint32_t byte = j * width;
        values[j] = width == 8 ? shorten(type, unit[j / 2][j % 2 * 2], unit[j / 2][j % 2 * 2 + 1])
                               : unit[0][byte / 4] >> byte % 4 * 8 & UINT32_MAX >> (32 - 8 * width);
    }
}

/* ---- The kernel for runs ----
 *
 * It takes groups with no indices and no arrays of coefficients. That leaves it few registers, so that many
 * threads wait for memory at once. */

INLINE void convert_runs_of(const tow__converter *converter, uint32_t width, int items, const unit_set *set) {
    chunk loaded[UNITS][2];
    load_set(set, width * (uint32_t)items, loaded);
    UNROLLED
    for (int k = 0; k < UNITS; k++) {
        uint32_t values[TOW__LONG_GROUP_ITEMS];
        unpack_unit(converter->cast.src, width, items, loaded[k], values);
        decode(converter, width, items, values);
        if (converter->cast.affine)
            scale_evenly(converter->scale_number, converter->bias_number, items, values);
        encode(converter, 1, items, values);
        store_converted(converter, 1, items, &set->dst[k], &set->live[k], values);
    }
}

INLINE void convert_runs_thread(const tow__convert_plan *plan, uint32_t block, uint32_t thread) {
    const tow__direct_header *header = &plan->units.header;
    const tow__converter *converter = &plan->converter;
    bool is_long = converter->group_items == TOW__LONG_GROUP_ITEMS;
    ROLLED
    for (uint64_t first = (uint64_t)block * BLOCK_UNITS + thread; first < header->units;
         first += (uint64_t)header->blocks * BLOCK_UNITS) {
        unit_set set;
        locate_set(header, plan->units.slots, 0, first, &set);
        if (converter->src_unit == 4)
            convert_runs_of(converter, 4, GROUP, &set);
        else if (converter->src_unit == 2 && is_long)
            convert_runs_of(converter, 2, TOW__LONG_GROUP_ITEMS, &set);
        else if (converter->src_unit == 2)
            convert_runs_of(converter, 2, GROUP, &set);
        else if (is_long)
            convert_runs_of(converter, 1, TOW__LONG_GROUP_ITEMS, &set);
        else
            convert_runs_of(converter, 1, GROUP, &set);
    }
}

INLINE void convert_runs_block(const tow__convert_plan *plan, uint32_t block) {
    PHASE(TOW__DIRECT_THREADS, convert_runs_thread(plan, block, thread));
}

/* ---- The kernels for single items and for groups ---- */

INLINE void load_units_of(tow_type type, uint32_t width, int items, const unit_set *set, uint32_t *values) {
    chunk loaded[UNITS][2];
    load_set(set, width * (uint32_t)items, loaded);
    UNROLLED
    for (int k = 0; k < UNITS; k++)
        unpack_unit(type, width, items, loaded[k], values + (ptrdiff_t)k * items);
}

INLINE void convert_set(const tow__converter *converter, int items, uint32_t first, const unit_set *set) {
    tow_type type = converter->cast.src;
    uint32_t width = converter->src_unit, values[UNITS * GROUP], firsts[UNITS];
    if (width == 4)
        load_units_of(type, 4, items, set, values);
    else if (width == 2)
        load_units_of(type, 2, items, set, values);
    else if (width == 1)
        load_units_of(type, 1, items, set, values);
    else
        load_units_of(type, 8, items, set, values);
    UNROLLED
    for (uint32_t k = 0; k < UNITS; k++)
        firsts[k] = set->live[k] ? (first + k * TOW__DIRECT_THREADS) * (uint32_t)items : 0;
    convert_values(converter, 0, UNITS, items, firsts, values);
    store_converted(converter, UNITS, items, set->dst, set->live, values);
}

INLINE void convert_thread(const tow__convert_plan *plan, int items, uint32_t block, uint32_t thread) {
    const tow__direct_header *header = &plan->units.header;
    ROLLED
    for (uint64_t first = (uint64_t)block * BLOCK_UNITS + thread; first < header->units;
         first += (uint64_t)header->blocks * BLOCK_UNITS) {
        unit_set set;
        locate_set(header, plan->units.slots, header->indexed_axes, first, &set);
        convert_set(&plan->converter, items, (uint32_t)first, &set);
    }
}

INLINE void convert_items_block(const tow__convert_plan *plan, uint32_t block) {
    PHASE(TOW__DIRECT_THREADS, convert_thread(plan, 1, block, thread));
}

INLINE void convert_groups_block(const tow__convert_plan *plan, uint32_t block) {
    PHASE(TOW__DIRECT_THREADS, convert_thread(plan, GROUP, block, thread));
}

/* ---- The kernel for any conversion ---- */

/* Reads `width` bytes, in accesses of `unit`. */
INLINE uint64_t load_item(uint64_t address, uint32_t width, uint32_t unit) {
    uint64_t bits = 0;
    ROLLED
    for (uint32_t byte = 0; byte < width && byte < 8; byte += unit) {
        chunk part = load_unit(address + byte, unit < 8 ? unit : 8);
        bits |= (part[0] | (uint64_t)part[1] << 32) << 8 * byte;
    }
    return bits;
}

INLINE double read_coefficient(const tow__kernel_coefficient *coefficient, uint64_t item, bool in_double) {
    if (!coefficient->address)
        return coefficient->value;
    uint64_t position = tow__divide(&item, coefficient->period);
    tow__divide(&position, coefficient->step);
    uint64_t address = coefficient->address + position * (uint64_t)coefficient->stride;
    return in_double ? (tow__float64){GLOBAL(any64, address, false)}.value
                     : tow__as_float(GLOBAL(any32, address, false));
}

INLINE void convert_item(const tow__converter *converter, uint64_t item, uint64_t dst, uint64_t bits) {
    tow__cast cast = converter->cast;
    bits = tow__convert_scalar(cast, bits, read_coefficient(&converter->scale, item, cast.in_double),
                               read_coefficient(&converter->bias, item, cast.in_double));
    ROLLED
    for (uint32_t byte = 0; byte < tow__scalar_bytes(cast.dst); byte += converter->dst_unit)
        store_unit(dst + byte, converter->dst_unit < 8 ? converter->dst_unit : 8,
                   (chunk){(uint32_t)(bits >> 8 * byte), (uint32_t)(bits >> 32)});
}

INLINE void convert_any_thread(const tow__convert_any_plan *plan, uint32_t block, uint32_t thread) {
    const tow__direct_header *header = &plan->units.header;
    const tow__converter *converter = &plan->converter;
    ROLLED
    for (uint64_t first = (uint64_t)block * BLOCK_UNITS + thread; first < header->units;
         first += (uint64_t)header->blocks * BLOCK_UNITS) {
        unit_set set;
        uint64_t bits[UNITS];
        locate_set(header, plan->units.slots, header->indexed_axes, first, &set);
        UNROLLED
        for (int k = 0; k < UNITS; k++)
            bits[k] = set.live[k]
                          ? load_item(set.src[k], tow__scalar_bytes(converter->cast.src), converter->src_unit)
                          : 0;
        /* The long conversion is compiled once. The units move up to it, so that they stay in registers. */
        ROLLED
        for (uint64_t item = first; item < first + BLOCK_UNITS; item += TOW__DIRECT_THREADS) {
            if (set.live[0])
                convert_item(converter, item, set.dst[0], bits[0]);
            UNROLLED
            for (int k = 1; k < UNITS; k++) {
                set.live[k - 1] = set.live[k];
                set.dst[k - 1] = set.dst[k];
                bits[k - 1] = bits[k];
            }
        }
    }
}

INLINE void convert_any_block(const tow__convert_any_plan *plan, uint32_t block) {
    PHASE(TOW__DIRECT_THREADS, convert_any_thread(plan, block, thread));
}

#endif
