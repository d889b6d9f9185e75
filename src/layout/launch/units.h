/* What the kernels' planners share: units, and the size of a grid. */
#ifndef TOW_LAYOUT_LAUNCH_UNITS_H
#define TOW_LAYOUT_LAUNCH_UNITS_H

#include "kernels/direct_plan.h"
#include "kernels/tile_plan.h"
#include "layout/launch/launch.h"

/* AMD's limit: 2^32 threads in all. A kernel with more to do loops. */
enum {
    TOW__LAUNCH_MAX_BLOCKS = (1 << 24) - 1
};

/* The largest power of two, up to `most`, that divides each of the numbers that were or-ed into `bits`. */
static inline uint32_t tow__alignment(uint64_t bits, uint32_t most) {
    bits |= most;
    return (uint32_t)(bits & (0 - bits));
}

/* Every address, stride and length of the layout, or-ed together. */
static inline uint64_t tow__layout_bits(const tow__layout *layout) {
    uint64_t bits = layout->dst | layout->src | (uint64_t)layout->run;
    for (int32_t a = 0; a < layout->rank; a++)
        bits |= (uint64_t)(layout->axes[a].dst_stride | layout->axes[a].src_stride);
    return bits;
}

static inline int64_t tow__divide_up(int64_t dividend, int64_t divisor) {
    return (dividend + divisor - 1) / divisor;
}

/* Fills in all of a launch but its argument. Returns the number of blocks, which may be fewer than wanted. */
static inline uint32_t tow__launch_shape(tow__launch *launch, tow__kernel kernel, uint64_t blocks,
                                         uint32_t threads, size_t argument_bytes) {
    launch->kernel = kernel;
    launch->blocks = (uint32_t)(blocks < TOW__LAUNCH_MAX_BLOCKS ? blocks : TOW__LAUNCH_MAX_BLOCKS);
    launch->threads = threads;
    launch->argument_bytes = (uint32_t)argument_bytes;
    return launch->blocks;
}

/* The direct kernel, for any layout, and the bytes of its unit. */
uint32_t tow__direct_width(const tow__layout *layout);
void tow__launch_direct(const tow__layout *layout, tow__launch *out_launch);

/* Plans the units of a direct kernel for a layout whose run is one unit. Returns the bytes of the plan in
 * use. */
size_t tow__direct_plan_units(const tow__indexed_layout *layout, uint64_t fault, tow__indexed_plan *out_plan);

/* How a tile kernel writes its destination, in the bytes of its plan. */
typedef struct tow__tile_stores {
    uint32_t sector;      /* see tow__tile_plan */
    uint32_t group_bytes; /* that one thread gathers and stores together */
} tow__tile_stores;

static const tow__tile_stores TOW__PLAIN_STORES = {TOW__SECTOR_BYTES, 16};

/* Plans the tile kernel. Returns its number of blocks, or 0 if tiles do not suit the layout. */
uint32_t tow__tiles_plan(const tow__layout *layout, bool by_runs, tow__tile_stores stores, int64_t bytes,
                         uint32_t processors, tow__tile_plan *out_plan);

#endif
