/* Estimates how long a copy takes with a given box, where a dense copy takes 1.
 *
 * Three things work side by side, and the slowest sets the pace: the memory, the processors, and the cache's
 * merging of partial sectors. The estimate is the 4-norm of their times. A cost below is in bytes: the bytes
 * that a dense copy would move in as long. bench/fit_tile_cost.c fitted them to timings of every
 * candidate box of 900 random layouts on an H200. */
#include "layout/launch/tile.h"

#include <stdlib.h>

static const float fitted_costs[TOW__COST_COUNT] = {
    [TOW__COST_MEMORY_BASE] = 0.825F,
    [TOW__COST_LOADED_BYTE] = 0.142F,
    [TOW__COST_SRC_ROW] = 10.3F,
    [TOW__COST_SRC_ROW_ALONE] = 0.618F,
    [TOW__COST_UNALIGNED_SRC_ROW] = 16.8F,
    [TOW__COST_UNALIGNED_SRC_ROW_ALONE] = 56.8F,
    [TOW__COST_DST_ROW] = 8.40F,
    [TOW__COST_DST_ROW_ALONE] = 50.1F,
    [TOW__COST_UNALIGNED_DST_ROW] = 0.979F,
    [TOW__COST_UNALIGNED_DST_ROW_ALONE] = 24.1F,
    [TOW__COST_EDGED_ROW_IN_MEMORY] = 43.9F,
    [TOW__COST_EDGED_ROW_IN_CACHE] = 3.23F,
    [TOW__COST_GATHERED_UNIT] = 0.433F,
    [TOW__COST_UNEVEN_UNIT] = 0.0892F,
    [TOW__COST_BOX] = 13500.0F,
    [TOW__COST_EDGE_UNITS] = 162.0F,
    [TOW__COST_SRC_REACH] = 774.0F,
    [TOW__COST_DST_REACH] = 96.0F,
};

/* A box's work for each byte of the copy. */
typedef struct work {
    float counts[TOW__TILE_MAX_RANK]; /* of boxes, on each axis */
    float boxes;
    float src_rows;
    float dst_rows;
    float edged_rows;
    int32_t src_next; /* the axis whose next box continues the source rows, or -1 */
    int32_t dst_next;
} work;

static void find_continuations(const tow__tile_problem *problem, const tow__tile_box *box,
                               const tow__tile_geometry *geometry, work *out) {
    int32_t i = 0, a = geometry->cut;
    while (i < problem->rank && out->counts[problem->by_source[i]] == 1)
        i++;
    bool continues = i < problem->rank && llabs(problem->axes[problem->by_source[i]].src_stride) <=
                                              geometry->row_span + TOW__SECTOR_BYTES;
    out->src_next = continues ? problem->by_source[i] : -1;

    int64_t bytes = geometry->dst_row_bytes;
    for (; a < problem->rank && out->counts[a] == 1; a++)
        bytes *= a > geometry->cut ? box->steps[a] : 1;
    out->dst_next = a < problem->rank && problem->axes[a].dst_stride <= bytes + TOW__SECTOR_BYTES ? a : -1;
}

static void count_work(const tow__tile_problem *problem, const tow__tile_box *box,
                       const tow__tile_geometry *geometry, work *out) {
    out->boxes = 1 / (float)problem->width;
    for (int32_t a = 0; a < problem->rank; a++) {
        out->counts[a] = (float)tow__divide_up(problem->axes[a].extent, box->steps[a]);
        out->boxes *= out->counts[a] / (float)problem->axes[a].extent;
    }
    out->src_rows = out->boxes * (float)geometry->src_rows;
    out->dst_rows = out->boxes * (float)geometry->dst_rows;
    out->edged_rows = geometry->dst_alignment == problem->sector ? 0 : out->dst_rows;
    if (geometry->halo > 0)
        out->edged_rows /= out->counts[geometry->cut];
    find_continuations(problem, box, geometry, out);
}

/* From 0, if the next block is the neighbour along `axis`, to 1 if that one is far away or there is none. */
static float aloneness(const work *done, const uint8_t *grid, int32_t axis, float reach) {
    if (axis < 0)
        return 1;
    float distance = 1;
    for (; *grid != axis; grid++)
        distance *= done->counts[*grid];
    return distance / (distance + reach);
}

static float memory_time(const float *costs, const tow__tile_problem *problem, const tow__tile_box *box,
                         const tow__tile_geometry *geometry, const work *done) {
    uint8_t grid[TOW__TILE_MAX_RANK];
    tow__tile_order_grid(problem, box, geometry->cut, grid);
    float src_alone = aloneness(done, grid, done->src_next, costs[TOW__COST_SRC_REACH]);
    float unaligned = 1 - (float)geometry->src_alignment / TOW__CACHE_LINE_BYTES;
    float src_row = costs[TOW__COST_LOADED_BYTE] * (float)geometry->row_span + costs[TOW__COST_SRC_ROW] +
                    costs[TOW__COST_SRC_ROW_ALONE] * src_alone +
                    unaligned * (costs[TOW__COST_UNALIGNED_SRC_ROW] +
                                 costs[TOW__COST_UNALIGNED_SRC_ROW_ALONE] * src_alone);
    float dst_alone = aloneness(done, grid, done->dst_next, costs[TOW__COST_DST_REACH]);
    float dst_unaligned = 1 - (float)geometry->dst_line_alignment / TOW__CACHE_LINE_BYTES;
    float dst_row = costs[TOW__COST_DST_ROW] + costs[TOW__COST_DST_ROW_ALONE] * dst_alone +
                    dst_unaligned * (costs[TOW__COST_UNALIGNED_DST_ROW] +
                                     costs[TOW__COST_UNALIGNED_DST_ROW_ALONE] * dst_alone);
    return costs[TOW__COST_MEMORY_BASE] + done->src_rows * src_row + done->dst_rows * dst_row +
           done->edged_rows * costs[TOW__COST_EDGED_ROW_IN_MEMORY];
}

static float fourth_power(float x) {
    return (x * x) * (x * x);
}

static float total_time(const float *costs, const tow__tile_problem *problem,
                        const tow__tile_geometry *geometry, const work *done, float memory) {
    bool is_uneven = geometry->period == 1 && (geometry->dst_row_bytes & (geometry->dst_row_bytes - 1));
    float unit = costs[TOW__COST_GATHERED_UNIT] + (is_uneven ? costs[TOW__COST_UNEVEN_UNIT] : 0);
    float gathered = problem->by_runs ? 0 : done->dst_rows * (float)geometry->dst_row_bytes * unit;
    float processors = done->boxes * costs[TOW__COST_BOX] +
                       (gathered + done->edged_rows * costs[TOW__COST_EDGE_UNITS]) / (float)problem->width;
    return fourth_power(memory) + fourth_power(processors) +
           fourth_power(done->edged_rows * costs[TOW__COST_EDGED_ROW_IN_CACHE]);
}

const float *tow__tile_costs(void) {
    return fitted_costs;
}

float tow__tile_estimate_with(const float *costs, const tow__tile_problem *problem, const tow__tile_box *box,
                              const tow__tile_geometry *geometry) {
    work done;
    count_work(problem, box, geometry, &done);
    return total_time(costs, problem, geometry, &done, memory_time(costs, problem, box, geometry, &done));
}

float tow__tile_estimate(const tow__tile_problem *problem, tow__tile_box *box,
                         const tow__tile_geometry *geometry) {
    work done;
    count_work(problem, box, geometry, &done);
    float memory = 0;
    uint8_t best = 0;
    for (box->order = 0; box->order < (uint8_t)TOW__TILE_ORDER_COUNT; box->order++) {
        float time = memory_time(fitted_costs, problem, box, geometry, &done);
        if (memory == 0 || time < memory) {
            memory = time;
            best = box->order;
        }
    }
    box->order = best;
    return total_time(fitted_costs, problem, geometry, &done, memory);
}
