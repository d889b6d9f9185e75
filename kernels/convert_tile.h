/* The tile kernels that convert. They load a box as the plain ones do, and convert it as they store it. There
 * is one for each size of the source's items. */
#ifndef TOW_KERNELS_CONVERT_TILE_H
#define TOW_KERNELS_CONVERT_TILE_H

#include "kernels/convert_values.h"
#include "kernels/tile.h"

enum {
    TILE_GROUPS = 2
}; /* that a thread converts together */

INLINE void gather_group(const tow__tile_plan *tiles, tile t, tow_type type, uint32_t items,
                         uint32_t row_place, uint32_t unit, uint32_t *values) {
    row_unit first = find_unit(tiles, row_place, unit);
    const uint32_t both = 1 + (1U << 17), copy = first.within % GROUP;
    SHARED const uint16_t *entries = &shared.period_table[copy * (PERIOD_ENTRIES - 1) + first.within];
    uint32_t base = (first.period_place & PLACE_MASK) * both;
    UNROLLED
    for (uint32_t j = 0; j < items; j++) {
        chunk offsets = load_shared_unit((SHARED const uint8_t *)(entries + j - j % GROUP), 2 * GROUP);
        uint32_t places = tow__tile_swizzle(base + offsets[j % GROUP / 2], tiles->swizzle_shift,
                                            tiles->swizzle_mask * both);
        chunk item = load_shared_unit(shared.data + (places >> 17 * (j % 2) & PLACE_MASK), t.width);
        values[j] = t.width == 8 ? shorten(type, item[0], item[1]) : item[0];
    }
}

/* The real address for one that is planned with the source's item size. */
INLINE uint64_t real_address(const tow__converter *converter, tile t, uint64_t planned) {
    return planned / t.width * converter->dst_unit;
}

INLINE uint32_t item_at(const tow__convert_tile_plan *plan, tile t, uint64_t planned) {
    return (uint32_t)((planned - plan->tiles.dst) / t.width);
}

/* Once the box is loaded, the table of source rows is free to hold each destination row's scale and bias. */
INLINE void find_row_coefficients(const tow__convert_tile_plan *plan, tile t, uint32_t row) {
    if (row >= plan->tiles.dst_rows.count || shared.dst_rows[row].chunks == 0)
        return;
    float scale, bias;
    find_coefficients(&plan->converter, item_at(plan, t, shared.dst_rows[row].address), 1, &scale, &bias);
    shared.src_addresses[row] = tow__as_bits(scale) | (uint64_t)tow__as_bits(bias) << 32;
}

INLINE void scale_by_rows(const uint32_t *rows, uint32_t *values) {
    UNROLLED
    for (uint32_t k = 0; k < TILE_GROUPS; k++) {
        uint64_t both = shared.src_addresses[rows[k]];
        scale_evenly(tow__as_float((uint32_t)both), tow__as_float((uint32_t)(both >> 32)), GROUP,
                     values + (size_t)k * GROUP);
    }
}

/* A group has `items`, which are more than GROUP only if the converter has no coefficients. */
INLINE void convert_rows(const tow__convert_tile_plan *plan, const tow__converter *converter, tile t,
                         int items, uint32_t thread) {
    const tow__tile_plan *tiles = &plan->tiles;
    const uint32_t group_bytes = (uint32_t)items * t.width, row_groups = tiles->dst_chunks * 16 / group_bytes;
    ROLLED
    for (uint32_t first = thread; first < tiles->dst_rows.count * row_groups;
         first += TILE_GROUPS * THREADS) {
        uint32_t values[TILE_GROUPS * TOW__LONG_GROUP_ITEMS], firsts[TILE_GROUPS], rows[TILE_GROUPS];
        uint64_t addresses[TILE_GROUPS];
        bool live[TILE_GROUPS];
        UNROLLED
        for (uint32_t k = 0; k < TILE_GROUPS; k++) {
            uint32_t number = first + k * THREADS;
            uint32_t row = tow__small_divide(number * group_bytes / 16, tiles->dst_chunks_multiplier);
            uint32_t column = number - row * row_groups;
            rows[k] = least(row, tiles->dst_rows.count - 1);
            chunk entry = *(SHARED const chunk *)&shared.dst_rows[rows[k]];
            uint64_t planned = (entry[0] | (uint64_t)entry[1] << 32) + (uint64_t)(column * group_bytes);
            live[k] = row < tiles->dst_rows.count && column * group_bytes < 16U * (uint16_t)entry[3];
            addresses[k] = real_address(converter, t, planned);
            firsts[k] = live[k] ? item_at(plan, t, planned) : 0;
            /* A group that is not stored reads whatever shared memory holds. */
            gather_group(tiles, t, converter->cast.src, (uint32_t)items, entry[2],
                         (entry[2] >> 16) + column * (uint32_t)items, values + (size_t)k * (size_t)items);
        }
        decode(converter, t.width, TILE_GROUPS * items, values);
        if (converter->cast.affine && plan->scales_by_row)
            scale_by_rows(rows, values);
        else
            scale_units(converter, TILE_GROUPS, GROUP, firsts, values);
        encode(converter, TILE_GROUPS, items, values);
        store_converted(converter, TILE_GROUPS, items, addresses, live, values);
    }
}

/* A thread to each item of the partial sectors before and after a row's whole ones. */
INLINE void convert_edges(const tow__convert_tile_plan *plan, const tow__converter *converter, tile t,
                          uint32_t thread) {
    const uint32_t sector = plan->tiles.sector, row_bits = (uint32_t)__builtin_ctz(2 * sector / t.width);
    const uint32_t byte = thread * t.width & (sector - 1);
    const bool in_tail = thread * t.width & sector, live = true;
    ROLLED
    for (uint32_t row = thread >> row_bits; row < plan->tiles.dst_rows.count; row += THREADS >> row_bits) {
        SHARED const dst_row *entry = &shared.dst_rows[row];
        if (in_tail ? byte >= entry->tail_bytes : byte + entry->head_bytes < sector)
            continue;
        int32_t offset = (int32_t)byte + (in_tail ? 16 * entry->chunks : -(int32_t)sector);
        uint32_t unit = (entry->first_unit * t.width + (uint32_t)offset) / t.width;
        chunk item = gather_unit(&plan->tiles, t, find_unit(&plan->tiles, entry->place, unit));
        uint64_t planned = entry->address + (uint64_t)(int64_t)offset,
                 address = real_address(converter, t, planned);
        uint32_t value = t.width == 8 ? shorten(converter->cast.src, item[0], item[1]) : item[0];
        uint32_t first = item_at(plan, t, planned);
        convert_values(converter, t.width, 1, 1, &first, &value);
        store_converted(converter, 1, 1, &address, &live, &value);
    }
}

INLINE void convert_box(const tow__convert_tile_plan *plan, const tow__converter *converter, tile t,
                        int items) {
    PHASE(THREADS, convert_rows(plan, converter, t, items, thread));
    if (shared.has_edges)
        PHASE(THREADS, convert_edges(plan, converter, t, thread));
}

/* With constant types nothing is left to choose in the loops, and each thread stores 16 bytes at once. */
INLINE void halve_box(const tow__convert_tile_plan *plan, tile t, tow_type dst) {
    const tow__converter converter = {
        .cast = {.dst = dst, .src = t.width == 8 ? TOW_TYPE_FLOAT64 : TOW_TYPE_FLOAT32},
        .dst_unit = (uint8_t)(t.width / 2)};
    convert_box(plan, &converter, t, (int)t.group);
}

INLINE void convert_tile_block(const tow__convert_tile_plan *plan, tile t, uint32_t block) {
    PHASE(THREADS, build_tables(&plan->tiles, t, block, thread));
    BARRIER();
    PHASE(THREADS, load_rows(&plan->tiles, t, thread));
    BARRIER();
    if (plan->scales_by_row) {
        PHASE(THREADS, find_row_coefficients(plan, t, thread));
        BARRIER();
    }
    if (t.width < 4 || !plan->only_halves)
        convert_box(plan, &plan->converter, t, GROUP);
    else if (t.width == 8)
        halve_box(plan, t, TOW_TYPE_FLOAT32);
    else if (plan->converter.cast.dst == TOW_TYPE_BFLOAT16)
        halve_box(plan, t, TOW_TYPE_BFLOAT16);
    else
        halve_box(plan, t, TOW_TYPE_FLOAT16);
}

INLINE void convert_tile_1_block(const tow__convert_tile_plan *plan, uint32_t block) {
    convert_tile_block(plan, (tile){.width = 1, .group = GROUP}, block);
}

INLINE void convert_tile_2_block(const tow__convert_tile_plan *plan, uint32_t block) {
    convert_tile_block(plan, (tile){.width = 2, .group = GROUP}, block);
}

INLINE void convert_tile_4_block(const tow__convert_tile_plan *plan, uint32_t block) {
    convert_tile_block(plan, (tile){.width = 4, .group = TOW__LONG_GROUP_ITEMS}, block);
}

INLINE void convert_tile_8_block(const tow__convert_tile_plan *plan, uint32_t block) {
    convert_tile_block(plan, (tile){.width = 8, .group = GROUP}, block);
}

#endif
