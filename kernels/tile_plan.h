/* The argument of the tile kernels, and the arithmetic that the planner shares with them.
 *
 * A block moves one box of the array through shared memory. It loads the box's *source rows* (stretches of
 * the source without large gaps) as aligned 16-byte chunks, and builds the box's *destination rows*
 * (contiguous stretches of the destination) from them, again as aligned chunks.
 *
 * In shared memory every axis has a stride that equals its source stride modulo 16. So an aligned chunk lands
 * aligned, whatever the row's alignment, and a unit's place is a plain sum over the axes. Reversed, broadcast
 * and slightly gapped axes keep their source strides, and need no code of their own.
 *
 * A destination row is some whole axes, which make its *period*, times a stretch of one more, the *cut axis*.
 *
 * Every box has the same shape: the last along an axis is moved back to fit. */
#ifndef TOW_KERNELS_TILE_PLAN_H
#define TOW_KERNELS_TILE_PLAN_H

#include "kernels/divide.h"

enum {
    TOW__TILE_THREADS = 256,
    /* On an H100, tiles of half this size lost 0.01 to 0.07 of the dense rate, the most with narrow units. */
    TOW__TILE_BYTES = 32768,
    TOW__TILE_MAX_SRC_ROWS = 512,
    TOW__TILE_MAX_DST_ROWS = 256,
    TOW__TILE_MAX_PERIOD = 248, /* units */
    TOW__TILE_MAX_GRID_AXES = 24,
    TOW__TILE_MAX_BOX_AXES = 9,
    /* Memory is written in sectors. Writing part of one takes as long as copying 85 bytes (H200), each time.
     */
    TOW__SECTOR_BYTES = 32,
    TOW__CACHE_LINE_BYTES = 128,
};

typedef struct tow__tile_grid_axis {
    tow__divisor boxes;
    int64_t dst_stride;
    int64_t src_stride;
    uint64_t last_origin : 48;
    uint64_t step : 16;
} tow__tile_grid_axis;

typedef struct tow__tile_box_axis {
    int64_t stride; /* in global memory */
    uint32_t multiplier;
    uint16_t extent;
    uint16_t shared_stride; /* like all places in shared memory, modulo the tile's size */
} tow__tile_box_axis;

/* The axes that number the source rows, or the destination rows, or the units of a period. */
typedef struct tow__tile_axes {
    uint32_t rank;
    uint32_t count; /* the product of the extents */
    tow__tile_box_axis axes[TOW__TILE_MAX_BOX_AXES];
} tow__tile_axes;

typedef struct tow__tile_plan {
    uint64_t dst;
    uint64_t src;
    uint64_t src_begin; /* the source's first byte: none before it may be read */
    uint64_t src_end;
    int64_t box_begin; /* the bytes that a box spans in the source, from its first unit */
    int64_t box_end;

    uint32_t row_lead; /* bytes of a source row before its first unit: more than 0 if an axis is reversed */
    uint32_t row_span;
    uint32_t src_chunks; /* the most in a row */
    uint32_t src_chunks_multiplier;
    uint32_t dst_chunks;
    uint32_t dst_chunks_multiplier;
    uint32_t period_multiplier;
    uint32_t period_stride; /* of the cut axis, in shared memory */

    /* With `skew`, a box hands the end of each row, up to the next sector, over from its neighbour on the cut
     * axis, so that neither writes part of a sector. It loads that much more of the cut axis than its step.
     */
    uint32_t skew;
    uint32_t cut_bytes;  /* of a destination row, for each position on the cut axis */
    uint32_t cut_loaded; /* positions */
    uint32_t sector;     /* in the bytes of this plan, of which a conversion that narrows has more than 32 */
    uint32_t has_edges;  /* a row may begin or end inside a sector */
    uint32_t prefetch_edges;

    uint32_t swizzle_shift;
    uint32_t swizzle_mask;

    uint32_t grid_rank;
    uint32_t cut_axis; /* in the grid */
    tow__tile_axes src_rows;
    tow__tile_axes dst_rows;
    tow__tile_axes period;
    tow__tile_grid_axis grid[TOW__TILE_MAX_GRID_AXES];
} tow__tile_plan;

typedef struct tow__tile_offset {
    int64_t global;
    uint32_t shared;
} tow__tile_offset;

static inline __attribute__((always_inline)) tow__tile_offset tow__tile_locate(const tow__tile_axes *axes,
                                                                               uint32_t number) {
    tow__tile_offset offset = {0, 0};
    for (uint32_t a = 0; a < axes->rank; a++) {
        const tow__tile_box_axis *axis = &axes->axes[a];
        uint32_t rest = tow__small_divide(number, axis->multiplier), position = number - rest * axis->extent;
        offset.global += position * axis->stride;
        offset.shared += position * axis->shared_stride;
        number = rest;
    }
    return offset;
}

/* Where a unit of a destination row is in shared memory, from the row's first. */
static inline __attribute__((always_inline)) uint32_t tow__tile_unit_offset(const tow__tile_plan *plan,
                                                                            uint32_t unit) {
    uint32_t periods = tow__small_divide(unit, plan->period_multiplier);
    return periods * plan->period_stride +
           tow__tile_locate(&plan->period, unit - periods * plan->period.count).shared;
}

/* Permutes each 128 bytes of shared memory by some higher bits of the place, to spread a warp over the banks.
 */
static inline uint32_t tow__tile_swizzle(uint32_t place, uint32_t shift, uint32_t mask) {
    return place ^ (place >> shift & mask);
}

#endif
