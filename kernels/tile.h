/* The tile kernels: see tile_plan.h for the scheme. A block builds tables of its rows, loads, then stores. */
#ifndef TOW_KERNELS_TILE_H
#define TOW_KERNELS_TILE_H

#include "kernels/portable.h"
#include "kernels/tile_plan.h"

enum {
    THREADS = TOW__TILE_THREADS,
    SECTOR = TOW__SECTOR_BYTES,
    PLACE_MASK = TOW__TILE_BYTES - 1,
    MOST_LOADS = TOW__TILE_BYTES / 16 / THREADS, /* of a thread */
    MOST_COPIES = 8,
    /* A chunk may start at the period's last unit, and runs on for 15 more. */
    PERIOD_ENTRIES = TOW__TILE_MAX_PERIOD + 16,
};

/* The whole chunks of a source row. A chunk that reaches past an end of the source is left out, and flagged.
 */
enum {
    SRC_PLACE_BITS = 16,
    SRC_CUT_BEFORE = 1,
    SRC_CUT_AFTER = 2
};

/* The whole sectors of a destination row, and the bytes before and after them. */
typedef struct dst_row {
    _Alignas(16) uint64_t address;
    uint16_t place;      /* of the row's unit 0 */
    uint16_t first_unit; /* the one at `address` */
    uint16_t chunks;
    uint8_t head_bytes;
    uint8_t tail_bytes;
} dst_row;

/* The period's table gives the offsets of a chunk's units in one or two wide reads. For those to be aligned
 * it is kept in several copies, each starting one unit later. Two entries make a word: the first in bits 0 to
 * 14 and the second in bits 17 to 31, so that one addition serves both, and neither carries into the other.
 */
typedef struct tile_storage {
    _Alignas(128) uint8_t data[TOW__TILE_BYTES];
    uint16_t period_table[MOST_COPIES * PERIOD_ENTRIES];
    dst_row dst_rows[TOW__TILE_MAX_DST_ROWS];
    uint64_t src_addresses[TOW__TILE_MAX_SRC_ROWS];
    uint32_t src_extents[TOW__TILE_MAX_SRC_ROWS]; /* chunks << SRC_PLACE_BITS | place | SRC_CUT_* */
    bool at_source_end;
    bool has_edges;
} tile_storage;

SHARED_VARIABLE(tile_storage, shared);

/* What tells the kernels apart. Always a constant. */
typedef struct tile {
    uint32_t width; /* of a unit */
    bool by_runs; /* the period is 16 or more bytes that are contiguous in the source too, and needs no table
                   */
    uint32_t group; /* the most units that a thread converts as one; 0 if the kernel does not convert */
} tile;

/* Where a block's box is. It owns positions `begin` to `end` of what it loads of the cut axis. */
typedef struct box {
    uint64_t dst;
    uint64_t src;
    uint32_t begin;
    uint32_t end;
    bool is_first;
    bool reaches_last;
} box;

INLINE box find_box(const tow__tile_plan *plan, uint64_t block) {
    box found = {.dst = plan->dst, .src = plan->src};
    ROLLED
    for (uint32_t a = 0; a < plan->grid_rank; a++) {
        const tow__tile_grid_axis *axis = &plan->grid[a];
        uint64_t wanted = (uint64_t)tow__divide_narrow(&block, axis->boxes) * (uint32_t)axis->step,
                 last = axis->last_origin;
        uint64_t origin = wanted < last ? wanted : last;
        found.dst += origin * (uint64_t)axis->dst_stride;
        found.src += origin * (uint64_t)axis->src_stride;
        if (a == plan->cut_axis) {
            found.begin = (uint32_t)(wanted - origin);
            found.end = found.begin + axis->step;
            found.is_first = wanted == 0;
            found.reaches_last = origin == last;
        }
    }
    return found;
}

/* The place of the box's first unit: it has the alignment that it has in the source. */
INLINE uint32_t first_place(const tow__tile_plan *plan, const box *at) {
    return (uint32_t)(at->src - plan->row_lead) % 16 + plan->row_lead;
}

INLINE void describe_src_row(const tow__tile_plan *plan, const box *at, uint32_t row) {
    tow__tile_offset offset = tow__tile_locate(&plan->src_rows, row);
    uint64_t begin = at->src - plan->row_lead + (uint64_t)offset.global, address = begin & ~(uint64_t)15;
    uint32_t place = (first_place(plan, at) - plan->row_lead + offset.shared) & ~15U;
    uint32_t chunks = ((uint32_t)begin % 16 + plan->row_span + 15) / 16;
    if (address < plan->src_begin) {
        address += 16;
        place += 16 + SRC_CUT_BEFORE;
        chunks--;
    }
    if (chunks > 0 && address + 16 * (uint64_t)chunks > plan->src_end) {
        place += SRC_CUT_AFTER;
        chunks--;
    }
    shared.src_addresses[row] = address;
    shared.src_extents[row] = chunks << SRC_PLACE_BITS | place;
}

INLINE uint32_t least(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

/* The first offset from `offset` on that starts a sector of the row at `address`. */
INLINE uint32_t next_sector(const tow__tile_plan *plan, uint64_t address, uint32_t offset) {
    return offset + ((0U - (uint32_t)address - offset) & (plan->sector - 1));
}

INLINE void describe_dst_row(const tow__tile_plan *plan, tile t, const box *at, uint32_t row) {
    tow__tile_offset offset = tow__tile_locate(&plan->dst_rows, row);
    uint64_t address = at->dst + (uint64_t)offset.global;
    uint32_t begin = at->begin * plan->cut_bytes, end = at->end * plan->cut_bytes;
    if (plan->skew) {
        begin = at->is_first ? begin : next_sector(plan, address, begin);
        end = next_sector(plan, address, end);
    }
    end = least(end, plan->cut_loaded * plan->cut_bytes);
    begin = least(begin, end);
    uint32_t body = least(next_sector(plan, address, begin), end), tail = (end - body) & (plan->sector - 1);
    SHARED dst_row *entry = &shared.dst_rows[row];
    entry->address = address + body;
    entry->place = (uint16_t)(first_place(plan, at) + offset.shared);
    entry->first_unit = (uint16_t)(body / t.width);
    entry->chunks = (uint16_t)((end - body - tail) / 16);
    entry->head_bytes = (uint8_t)(body - begin);
    entry->tail_bytes = (uint8_t)tail;
    if (plan->prefetch_edges && body > begin)
        prefetch(address + begin);
    if (plan->prefetch_edges && tail > 0)
        prefetch(address + end - 1);
}

INLINE uint32_t table_copies(tile t) {
    return t.group && t.width > 4 ? t.group : least(16 / t.width, MOST_COPIES);
}

INLINE uint32_t most_gathered(tile t) {
    return t.group > 16 / t.width ? t.group : 16 / t.width;
}

INLINE void describe_unit(const tow__tile_plan *plan, tile t, uint32_t unit) {
    uint32_t offset = tow__tile_unit_offset(plan, unit) & PLACE_MASK;
    UNROLLED
    for (uint32_t copy = 0; copy < table_copies(t); copy++)
        if (unit >= copy)
            shared.period_table[copy * PERIOD_ENTRIES + unit - copy] =
                (uint16_t)(offset << (t.width < 16 ? (unit - copy) % 2 : 0));
}

/* The three tables start at different threads, so that they are mostly built side by side. */
INLINE void build_tables(const tow__tile_plan *plan, tile t, uint32_t block, uint32_t thread) {
    uint32_t from_last = THREADS - 1 - thread;
    if (thread < plan->src_rows.count || from_last < plan->dst_rows.count) {
        box at = find_box(plan, block);
        ROLLED
        for (uint32_t row = thread; row < plan->src_rows.count; row += THREADS)
            describe_src_row(plan, &at, row);
        if (from_last < plan->dst_rows.count)
            describe_dst_row(plan, t, &at, from_last);
        if (thread == 0) {
            shared.at_source_end = ((at.src + (uint64_t)plan->box_begin) & ~(uint64_t)15) < plan->src_begin ||
                                   ((at.src + (uint64_t)plan->box_end + 15) & ~(uint64_t)15) > plan->src_end;
            shared.has_edges = plan->has_edges && (!plan->skew || at.is_first || at.reaches_last);
        }
    }
    if (!t.by_runs) {
        ROLLED
        for (uint32_t unit = thread ^ THREADS / 2; unit < plan->period.count + most_gathered(t) - 1;
             unit += THREADS)
            describe_unit(plan, t, unit);
    }
}

INLINE uint32_t swizzled(const tow__tile_plan *plan, tile t, uint32_t place) {
    place &= PLACE_MASK;
    return t.by_runs ? place : tow__tile_swizzle(place, plan->swizzle_shift, plan->swizzle_mask);
}

INLINE void put_chunk(const tow__tile_plan *plan, tile t, uint32_t place, chunk value) {
    place = swizzled(plan, t, place);
    /* Narrow units are swizzled word by word, so the words of a chunk change places too. */
    if (t.width <= 2 && !t.by_runs) {
        value = place & 4 ? (chunk){value[1], value[0], value[3], value[2]} : value;
        value = place & 8 ? (chunk){value[2], value[3], value[0], value[1]} : value;
    }
    *(SHARED chunk *)(shared.data + (place & ~15U)) = value;
}

/* Loads, byte by byte, what the source has of the chunks that were left out. */
INLINE void load_cut_chunks(const tow__tile_plan *plan, tile t, uint32_t thread) {
    bool after = thread & 16;
    ROLLED
    for (uint32_t row = thread / 32; row < plan->src_rows.count; row += THREADS / 32) {
        uint32_t extent = shared.src_extents[row];
        if (!(extent & (after ? SRC_CUT_AFTER : SRC_CUT_BEFORE)))
            continue;
        int32_t offset = (int32_t)(thread % 16) + (after ? 16 * (int32_t)(extent >> SRC_PLACE_BITS) : -16);
        uint64_t address = shared.src_addresses[row] + (uint64_t)(int64_t)offset;
        if (address >= plan->src_begin && address < plan->src_end)
            shared.data[swizzled(plan, t, (extent & ~15U) + (uint32_t)offset)] =
                GLOBAL(uint8_t, address, false);
    }
}

/* Finds the box's chunk with this number, in the source and in shared memory. False if there is none. It
 * reads the tables even then if it `never_branches`. */
INLINE bool find_chunk(const tow__tile_plan *plan, uint32_t number, bool never_branches, uint64_t *address,
                       uint32_t *place) {
    uint32_t row = tow__small_divide(number, plan->src_chunks_multiplier);
    uint32_t column = number - row * plan->src_chunks;
    uint32_t entry = never_branches ? least(row, plan->src_rows.count - 1) : row;
    uint32_t extent = entry < plan->src_rows.count || never_branches ? shared.src_extents[entry] : 0;
    bool exists = row == entry && column < extent >> SRC_PLACE_BITS;
    if (exists || never_branches) {
        *address = shared.src_addresses[entry] + (uint64_t)(16 * column);
        *place = (extent & ~15U) + 16 * column;
    }
    return exists;
}

/* Issues all of a thread's loads before it waits for the first. */
INLINE void load_chunks(const tow__tile_plan *plan, tile t, uint32_t loads, bool whole_lines,
                        uint32_t thread) {
    enum {
        NOWHERE = 1
    };
    chunk values[MOST_LOADS];
    uint32_t places[MOST_LOADS];
    UNROLLED
    for (uint32_t k = 0; k < loads; k++) {
        uint64_t address;
        places[k] = NOWHERE;
        if (find_chunk(plan, k * THREADS + thread, false, &address, &places[k]))
            values[k] = whole_lines ? load_chunk_of_line(address) : load_unit(address, 16);
    }
    UNROLLED
    for (uint32_t k = 0; k < loads; k++) {
        if (places[k] != NOWHERE)
            put_chunk(plan, t, places[k], values[k]);
    }
}

/* A copy that follows a read of the tables must wait for it, so all the reads come first. */
INLINE void fetch_chunks(const tow__tile_plan *plan, tile t, uint32_t loads, uint32_t thread) {
    uint64_t addresses[MOST_LOADS];
    uint32_t places[MOST_LOADS];
    bool exists[MOST_LOADS];
    UNROLLED
    for (uint32_t k = 0; k < loads; k++)
        exists[k] = find_chunk(plan, k * THREADS + thread, true, &addresses[k], &places[k]);
    UNROLLED
    for (uint32_t k = 0; k < loads; k++)
        if (exists[k])
            fetch_chunk(shared.data + (swizzled(plan, t, places[k]) & ~15U), addresses[k]);
    await_chunks();
}

INLINE void load_rows(const tow__tile_plan *plan, tile t, uint32_t thread) {
    /* The short form takes a fifth off a copy of 1 MiB (H100), whose boxes are small. */
    bool is_short = plan->src_rows.count * plan->src_chunks <= MOST_LOADS / 2 * THREADS;
    bool may_fetch = HAS_ASYNC_COPIES && (t.width > 2 || t.by_runs || plan->swizzle_shift == 0);
    if (may_fetch && is_short)
        fetch_chunks(plan, t, MOST_LOADS / 2, thread);
    else if (may_fetch)
        fetch_chunks(plan, t, MOST_LOADS, thread);
    else if (is_short)
        load_chunks(plan, t, MOST_LOADS / 2, false, thread);
    else
        load_chunks(plan, t, MOST_LOADS, true, thread);
    if (shared.at_source_end)
        load_cut_chunks(plan, t, thread);
}

/* A unit of a destination row: the place of its period, and its number within that. */
typedef struct row_unit {
    uint32_t period_place;
    uint32_t within;
} row_unit;

INLINE row_unit find_unit(const tow__tile_plan *plan, uint32_t row_place, uint32_t unit) {
    uint32_t periods = tow__small_divide(unit, plan->period_multiplier);
    return (row_unit){row_place + periods * plan->period_stride, unit - periods * plan->period.count};
}

INLINE chunk gather_unit(const tow__tile_plan *plan, tile t, row_unit unit) {
    uint32_t offset = unit.within;
    if (!t.by_runs)
        offset = shared.period_table[unit.within] >> (t.width < 16 ? unit.within % 2 : 0);
    return load_shared_unit(shared.data + swizzled(plan, t, unit.period_place + offset), t.width);
}

INLINE chunk gather_units(const tow__tile_plan *plan, tile t, row_unit first) {
    const uint32_t both = 1 + (1U << 17), copies = table_copies(t), copy = first.within % copies;
    SHARED const uint8_t *entries =
        (SHARED const uint8_t *)&shared.period_table[copy * (PERIOD_ENTRIES - 1) + first.within];
    chunk offsets[2] = {load_shared_unit(entries, 2 * copies)};
    if (t.width == 1)
        offsets[1] = load_shared_unit(entries + 16, 16);
    uint32_t base = (first.period_place & PLACE_MASK) * both;
    chunk value = {0};
    UNROLLED
    for (uint32_t pair = 0; pair < 8 / t.width; pair++) {
        uint32_t places = tow__tile_swizzle(base + offsets[pair / 4][pair % 4], plan->swizzle_shift,
                                            plan->swizzle_mask * both);
        UNROLLED
        for (uint32_t half = 0; half < 2; half++) {
            chunk unit = load_shared_unit(shared.data + (places >> 17 * half & PLACE_MASK), t.width);
            uint32_t byte = (2 * pair + half) * t.width;
            value[byte / 4] += unit[0] << byte % 4 * 8;
            if (t.width == 8)
                value[byte / 4 + 1] = unit[1];
        }
    }
    return value;
}

/* A chunk lies in one run, or in the end of one and the start of the next. */
INLINE chunk gather_runs(const tow__tile_plan *plan, row_unit first) {
    uint32_t place = first.period_place + first.within, left = plan->period.count - first.within;
    chunk value = load_shared_unaligned(shared.data, place, PLACE_MASK);
    if (left < 16) {
        chunk next =
            load_shared_unaligned(shared.data, place + plan->period_stride - plan->period.count, PLACE_MASK);
        UNROLLED
        for (uint32_t i = 0; i < 4; i++) {
            uint32_t kept = left > 4 * i ? least(left - 4 * i, 4) : 0;
            uint32_t taken = (uint32_t)((uint64_t)0xffffffff << 8 * kept);
            value[i] = (value[i] & ~taken) | (next[i] & taken);
        }
    }
    return value;
}

INLINE void store_rows(const tow__tile_plan *plan, tile t, uint32_t thread) {
    ROLLED
    for (uint32_t number = thread; number < plan->dst_rows.count * plan->dst_chunks; number += THREADS) {
        uint32_t row = tow__small_divide(number, plan->dst_chunks_multiplier),
                 column = number - row * plan->dst_chunks;
        chunk entry = *(SHARED const chunk *)&shared.dst_rows[row]; /* one read for all its fields */
        if (column >= (uint16_t)entry[3])
            continue;
        row_unit first = find_unit(plan, entry[2], (entry[2] >> 16) + column * (16 / t.width));
        chunk value = t.by_runs       ? gather_runs(plan, first)
                      : t.width == 16 ? gather_unit(plan, t, first)
                                      : gather_units(plan, t, first);
        store_unit((entry[0] | (uint64_t)entry[1] << 32) + (uint64_t)(16 * column), 16, value);
    }
}

/* Stores the unit at `byte` of the sector after a row's whole ones, or of the one before them. */
INLINE void store_edge_unit(const tow__tile_plan *plan, tile t, uint32_t row, bool in_tail, uint32_t byte) {
    chunk entry = *(SHARED const chunk *)&shared.dst_rows[row];
    int32_t offset = (int32_t)byte + (in_tail ? 16 * (uint16_t)entry[3] : -SECTOR);
    row_unit unit = find_unit(plan, entry[2], ((entry[2] >> 16) * t.width + (uint32_t)offset) / t.width);
    store_unit((entry[0] | (uint64_t)entry[1] << 32) + (uint64_t)(int64_t)offset, t.width,
               gather_unit(plan, t, unit));
}

/* A thread to each unit of a partial sector, so that the sector is written by one instruction, once. A row's
 * head goes with the tail of the row before it, since a narrow gap leaves them in one sector. */
INLINE void store_edges(const tow__tile_plan *plan, tile t, uint32_t thread) {
    const uint32_t sector_threads = SECTOR / t.width, byte = thread * t.width % SECTOR;
    ROLLED
    for (uint32_t row = thread / sector_threads; row <= plan->dst_rows.count;
         row += THREADS / sector_threads) {
        uint32_t tail = row > 0 ? shared.dst_rows[row - 1].tail_bytes : 0;
        uint32_t head = row < plan->dst_rows.count ? shared.dst_rows[row].head_bytes : 0;
        bool in_tail = byte < tail, in_head = byte + head >= SECTOR, together = tail + head <= SECTOR;
        if (in_tail || (in_head && together))
            store_edge_unit(plan, t, row - in_tail, in_tail, byte);
        if (in_head && !together)
            store_edge_unit(plan, t, row, false, byte);
    }
}

INLINE void tile_block(const tow__tile_plan *plan, tile t, uint32_t block) {
    PHASE(THREADS, build_tables(plan, t, block, thread));
    BARRIER();
    PHASE(THREADS, load_rows(plan, t, thread));
    BARRIER();
    PHASE(THREADS, store_rows(plan, t, thread));
    if (shared.has_edges)
        PHASE(THREADS, store_edges(plan, t, thread));
}

INLINE void tile_1_block(const tow__tile_plan *plan, uint32_t block) {
    tile_block(plan, (tile){.width = 1}, block);
}

INLINE void tile_2_block(const tow__tile_plan *plan, uint32_t block) {
    tile_block(plan, (tile){.width = 2}, block);
}

INLINE void tile_4_block(const tow__tile_plan *plan, uint32_t block) {
    tile_block(plan, (tile){.width = 4}, block);
}

INLINE void tile_8_block(const tow__tile_plan *plan, uint32_t block) {
    tile_block(plan, (tile){.width = 8}, block);
}

INLINE void tile_16_block(const tow__tile_plan *plan, uint32_t block) {
    tile_block(plan, (tile){.width = 16}, block);
}

INLINE void tile_runs_block(const tow__tile_plan *plan, uint32_t block) {
    tile_block(plan, (tile){.width = 1, .by_runs = true}, block);
}

#endif
