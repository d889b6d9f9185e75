/* Planning the tile kernels (kernels/tile_plan.h has the scheme): find the boxes that fit, estimate the cost
 * of each, and write the argument for the best. */
#ifndef TOW_LAYOUT_LAUNCH_TILE_H
#define TOW_LAYOUT_LAUNCH_TILE_H

#include "kernels/tile_plan.h"
#include "layout/launch/units.h"

enum {
    TOW__TILE_MAX_RANK = TOW_MAX_RANK + 1
};

/* A layout as one kernel sees it: in units, with the run as an axis of its own. */
typedef struct tow__tile_problem {
    uint32_t width;
    uint32_t sector; /* see tow__tile_stores for these two */
    uint32_t group_bytes;
    bool by_runs;
    uint64_t dst;
    uint64_t src;
    int32_t rank;
    int32_t line_rank; /* the first axes, which are contiguous in the destination */
    tow__axis axes[TOW__TILE_MAX_RANK];
    uint8_t by_source[TOW__TILE_MAX_RANK]; /* the axes, from the smallest source stride up */
} tow__tile_problem;

/* Which way neighbouring blocks go. Along the destination is the fastest, unless the source's cache lines
 * that two boxes share would be evicted before the second one runs. */
typedef enum tow__tile_order {
    TOW__TILE_DESTINATION_ORDER,
    TOW__TILE_SOURCE_SECOND, /* the cut axis, then the axis that continues the source rows, then the rest */
    TOW__TILE_SOURCE_FIRST,
    TOW__TILE_ORDER_COUNT,
} tow__tile_order;

typedef struct tow__tile_box {
    uint16_t steps[TOW__TILE_MAX_RANK]; /* positions that the box owns, on each axis */
    bool skew;
    uint8_t order; /* a tow__tile_order */
} tow__tile_box;

/* What follows from a box. */
typedef struct tow__tile_geometry {
    int32_t cut;
    uint32_t halo;   /* positions loaded beyond the step on the cut axis; 0 without skew */
    uint32_t period; /* units */
    uint32_t dst_row_bytes;
    uint32_t dst_rows;
    uint32_t dst_alignment;      /* of the rows' ends, up to a sector */
    uint32_t dst_line_alignment; /* of the rows' starts, up to 128 */
    uint32_t row_axes_from;      /* in by_source: the axes before it lie within a source row */
    uint32_t row_lead;
    uint32_t row_span;
    uint32_t src_rows;
    uint32_t src_chunks;
    uint32_t src_alignment; /* of the rows' starts, up to 128 */
    uint32_t shared_strides[TOW__TILE_MAX_RANK];
    /* The box's bytes, or more where another of the tile's limits is nearer. It fits if this is within them.
     */
    int64_t demand;
} tow__tile_geometry;

/* Whether runs of this length, in units of `width`, are better off with the kernel for runs. */
bool tow__tile_goes_by_runs(int64_t run, uint32_t width);

static inline tow__kernel tow__tile_kernel(uint32_t width, bool by_runs) {
    return by_runs ? TOW__KERNEL_TILE_RUNS : (tow__kernel)(TOW__KERNEL_TILE_1 + __builtin_ctz(width));
}

/* Returns false if the destination has no contiguous stretch worth building. */
bool tow__tile_problem_make(const tow__layout *layout, bool by_runs, tow__tile_problem *out_problem);

void tow__tile_measure(const tow__tile_problem *problem, const tow__tile_box *box,
                       tow__tile_geometry *out_geometry);

static inline uint32_t tow__tile_loaded(const tow__tile_box *box, const tow__tile_geometry *geometry,
                                        int32_t axis) {
    return box->steps[axis] + (axis == geometry->cut ? geometry->halo : 0);
}

/* Finds a box with destination rows of about `row_bytes` or more, source rows as long as that leaves room
 * for, and a demand of `capacity` at most. Returns false if there is none. */
bool tow__tile_grow(const tow__tile_problem *problem, int64_t row_bytes, int64_t capacity, bool skew,
                    tow__tile_box *out_box, tow__tile_geometry *out_geometry);

/* Lists the axes of the grid, fastest first: the cut axis, and those that the box does not hold whole.
 * Returns their number. */
int32_t tow__tile_order_grid(const tow__tile_problem *problem, const tow__tile_box *box, int32_t cut,
                             uint8_t *out_axes);

/* The constants of the estimate; tile_cost.c has their meaning and their values. */
#define TOW__COST_LIST(X)                                                     \
    X(MEMORY_BASE)                                                            \
    X(LOADED_BYTE)                                                            \
    X(SRC_ROW)                                                                \
    X(SRC_ROW_ALONE) /* more, if no nearby block continues the row */         \
    X(UNALIGNED_SRC_ROW)                                                      \
    X(UNALIGNED_SRC_ROW_ALONE)                                                \
    X(DST_ROW)                                                                \
    X(DST_ROW_ALONE)                                                          \
    X(UNALIGNED_DST_ROW)                                                      \
    X(UNALIGNED_DST_ROW_ALONE)                                                \
    X(EDGED_ROW_IN_MEMORY)                                                    \
    X(EDGED_ROW_IN_CACHE)                                                     \
    X(GATHERED_UNIT)                                                          \
    X(UNEVEN_UNIT) /* more, where the rows' length defeats the swizzle */     \
    X(BOX)                                                                    \
    X(EDGE_UNITS) /* of a row, over the unit's width */                       \
    X(SRC_REACH)  /* the distance, in blocks, at which a row is half alone */ \
    X(DST_REACH)

#define TOW__COST_CONSTANT(name) TOW__COST_##name,
enum {
    TOW__COST_LIST(TOW__COST_CONSTANT) TOW__COST_COUNT
};
#undef TOW__COST_CONSTANT

const float *tow__tile_costs(void);

/* The fourth power of the time that these constants give a box in its own order, where a dense copy takes 1.
 */
float tow__tile_estimate_with(const float *costs, const tow__tile_problem *problem, const tow__tile_box *box,
                              const tow__tile_geometry *geometry);

/* The lengths of destination rows that the search tries. */
static const int16_t TOW__TILE_ROW_LENGTHS[] = {64, 128, 192, 256, 384, 512, 1024, 2048};

/* Sets the box's order to the best one, and returns a number that rises with the estimated time of the copy.
 */
float tow__tile_estimate(const tow__tile_problem *problem, tow__tile_box *box,
                         const tow__tile_geometry *geometry);

/* Writes the plan of a box that fits, with no swizzle. Returns its number of blocks, or 0 if the grid is too
 * large. */
uint32_t tow__tile_plan_make(const tow__tile_problem *problem, const tow__tile_box *box,
                             const tow__tile_geometry *geometry, tow__tile_plan *out_plan);

/* The swizzle's shift that gives the fewest bank conflicts, or 0 for none. */
uint32_t tow__tile_choose_swizzle(const tow__tile_problem *problem, const tow__tile_plan *plan);
void tow__tile_set_swizzle(const tow__tile_problem *problem, uint32_t shift, tow__tile_plan *plan);

#endif
