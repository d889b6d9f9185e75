/* The tile kernels that convert. They load a box as the plain ones do, and convert it as they store it. There
 * is one for each size of the source's items. */
#ifndef TOW_KERNELS_CONVERT_TILE_H
#define TOW_KERNELS_CONVERT_TILE_H

#include "kernels/convert_values.h"
#include "kernels/tile.h"

enum {
    TILE_GROUPS = 2
}; /* that a thread converts together */

INLINE void gather_group(const tow__convert_tile_plan *plan, tile t, uint32_t row_place, uint32_t unit,
                         uint32_t *values) {
    const tow__tile_plan *tiles = &plan->tiles;
    if (t.width == 8) {
        UNROLLED
        for (uint32_t j = 0; j < GROUP; j += 2) {
            chunk pair = gather_units(tiles, t, find_unit(tiles, row_place, unit + j));
            values[j] = shorten(plan->converter.cast.src, pair[0], pair[1]);
            values[j + 1] = shorten(plan->converter.cast.src, pair[2], pair[3]);
        }
        return;
    }
    row_unit first = find_unit(tiles, row_place, unit);
    const uint32_t both = 1 + (1U << 17), copy = first.within % GROUP;
    chunk offsets = load_shared_unit(
        (SHARED const uint8_t *)&shared.period_table[copy * (PERIOD_ENTRIES - 1) + first.within], 2 * GROUP);
    uint32_t base = (first.period_place & PLACE_MASK) * both;
    UNROLLED
    for (uint32_t j = 0; j < GROUP; j++) {
        uint32_t places =
            tow__tile_swizzle(base + offsets[j / 2], tiles->swizzle_shift, tiles->swizzle_mask * both);
        values[j] = load_shared_unit(shared.data + (places >> 17 * (j % 2) & PLACE_MASK), t.width)[0];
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

INLINE void convert_rows(const tow__convert_tile_plan *plan, tile t, uint32_t thread) {
    const tow__tile_plan *tiles = &plan->tiles;
    const uint32_t group_bytes = GROUP * t.width, row_groups = tiles->dst_chunks * 16 / group_bytes;
    ROLLED
    for (uint32_t first = thread; first < tiles->dst_rows.count * row_groups;
         first += TILE_GROUPS * THREADS) {
        uint32_t values[TILE_GROUPS * GROUP], firsts[TILE_GROUPS], rows[TILE_GROUPS];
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
            addresses[k] = real_address(&plan->converter, t, planned);
            firsts[k] = live[k] ? item_at(plan, t, planned) : 0;
            /* A group that is not stored reads whatever shared memory holds. */
            gather_group(plan, t, entry[2], (entry[2] >> 16) + column * GROUP, values + (size_t)k * GROUP);
        }
        decode(&plan->converter, t.width, TILE_GROUPS * GROUP, values);
        if (plan->scales_by_row)
            scale_by_rows(rows, values);
        else
            scale_units(&plan->converter, TILE_GROUPS, GROUP, firsts, values);
        encode(&plan->converter, TILE_GROUPS, GROUP, values);
        store_converted(&plan->converter, TILE_GROUPS, GROUP, addresses, live, values);
    }
}

/* A thread to each item of the partial sectors before and after a row's whole ones. */
INLINE void convert_edges(const tow__convert_tile_plan *plan, tile t, uint32_t thread) {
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
                 address = real_address(&plan->converter, t, planned);
        uint32_t value = t.width == 8 ? shorten(plan->converter.cast.src, item[0], item[1]) : item[0];
        uint32_t first = item_at(plan, t, planned);
        convert_values(&plan->converter, t.width, 1, 1, &first, &value);
        store_converted(&plan->converter, 1, 1, &address, &live, &value);
    }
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
    PHASE(THREADS, convert_rows(plan, t, thread));
    if (shared.has_edges)
        PHASE(THREADS, convert_edges(plan, t, thread));
}

INLINE void convert_tile_1_block(const tow__convert_tile_plan *plan, uint32_t block) {
    convert_tile_block(plan, (tile){.width = 1}, block);
}

INLINE void convert_tile_2_block(const tow__convert_tile_plan *plan, uint32_t block) {
    convert_tile_block(plan, (tile){.width = 2}, block);
}

INLINE void convert_tile_4_block(const tow__convert_tile_plan *plan, uint32_t block) {
    convert_tile_block(plan, (tile){.width = 4}, block);
}

INLINE void convert_tile_8_block(const tow__convert_tile_plan *plan, uint32_t block) {
    convert_tile_block(plan, (tile){.width = 8}, block);
}

#endif
