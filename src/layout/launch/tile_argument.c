/* Writes a tile kernel's argument. */
#include "layout/launch/tile.h"

static void add_box_axis(tow__tile_axes *axes, uint32_t extent, int64_t stride, uint32_t shared_stride) {
    if (extent == 1)
        return;
    axes->axes[axes->rank++] = (tow__tile_box_axis){stride, tow__small_multiplier(extent), (uint16_t)extent,
                                                    (uint16_t)shared_stride};
    axes->count *= extent;
}

static void plan_rows(const tow__tile_problem *problem, const tow__tile_box *box,
                      const tow__tile_geometry *geometry, tow__tile_plan *plan) {
    plan->src_rows.rank = plan->dst_rows.rank = plan->period.rank = 0;
    plan->src_rows.count = plan->dst_rows.count = plan->period.count = 1;
    /* Rows are numbered in the other side's order, so that neighbouring threads stay close on both. */
    for (int32_t i = 0; i < problem->rank; i++) {
        int32_t a = problem->by_source[i];
        if (i >= (int32_t)geometry->row_axes_from)
            add_box_axis(&plan->src_rows, tow__tile_loaded(box, geometry, a), problem->axes[a].src_stride,
                         geometry->shared_strides[a]);
        if (a > geometry->cut)
            add_box_axis(&plan->dst_rows, box->steps[a], problem->axes[a].dst_stride,
                         geometry->shared_strides[a]);
    }
    for (int32_t a = 0; a < geometry->cut; a++)
        add_box_axis(&plan->period, box->steps[a], 0, geometry->shared_strides[a]);
    /* A row that is part of one run has no second run to step to. */
    if (problem->by_runs && geometry->cut == 0)
        plan->period.count = 2 * TOW__TILE_BYTES;
    plan->period_multiplier = tow__small_multiplier(plan->period.count);
    plan->period_stride = geometry->shared_strides[geometry->cut];

    plan->row_lead = geometry->row_lead;
    plan->row_span = geometry->row_span;
    plan->src_chunks = geometry->src_chunks;
    plan->src_chunks_multiplier = tow__small_multiplier(plan->src_chunks);
    plan->skew = geometry->halo > 0;
    plan->dst_chunks = (geometry->dst_row_bytes + (plan->skew ? problem->sector - 1 : 0)) / problem->sector *
                       (problem->sector / 16);
    plan->sector = problem->sector;
    plan->dst_chunks_multiplier = plan->dst_chunks > 0 ? tow__small_multiplier(plan->dst_chunks) : 0;
    plan->cut_bytes = geometry->period * problem->width;
    plan->cut_loaded = tow__tile_loaded(box, geometry, geometry->cut);
    plan->has_edges = geometry->dst_alignment < problem->sector;
    plan->prefetch_edges = plan->has_edges && !plan->skew;
}

static void plan_source_bounds(const tow__tile_problem *problem, const tow__tile_box *box,
                               const tow__tile_geometry *geometry, tow__tile_plan *plan) {
    plan->src_begin = problem->src;
    plan->src_end = problem->src + problem->width;
    plan->box_begin = 0;
    plan->box_end = problem->width;
    for (int32_t a = 0; a < problem->rank; a++) {
        int64_t stride = problem->axes[a].src_stride;
        *(stride < 0 ? &plan->src_begin : &plan->src_end) +=
            (uint64_t)((problem->axes[a].extent - 1) * stride);
        *(stride < 0 ? &plan->box_begin : &plan->box_end) +=
            (tow__tile_loaded(box, geometry, a) - 1) * stride;
    }
}

uint32_t tow__tile_plan_make(const tow__tile_problem *problem, const tow__tile_box *box,
                             const tow__tile_geometry *geometry, tow__tile_plan *out_plan) {
    uint8_t order[TOW__TILE_MAX_RANK];
    int32_t rank = tow__tile_order_grid(problem, box, geometry->cut, order);
    if (rank > TOW__TILE_MAX_GRID_AXES)
        return 0;
    int64_t blocks = 1;
    for (int32_t i = 0; i < rank; i++) {
        int32_t a = order[i];
        const tow__axis *axis = &problem->axes[a];
        int64_t boxes = tow__divide_up(axis->extent, box->steps[a]);
        out_plan->grid[i] = (tow__tile_grid_axis){
            tow__divisor_make((uint64_t)boxes), axis->dst_stride, axis->src_stride,
            (uint64_t)(axis->extent - tow__tile_loaded(box, geometry, a)), box->steps[a]};
        blocks *= boxes;
    }
    if (blocks > TOW__LAUNCH_MAX_BLOCKS)
        return 0;
    out_plan->grid_rank = (uint32_t)rank;
    out_plan->cut_axis = order[0] == geometry->cut ? 0 : 1;
    out_plan->dst = problem->dst;
    out_plan->src = problem->src;
    plan_rows(problem, box, geometry, out_plan);
    plan_source_bounds(problem, box, geometry, out_plan);
    tow__tile_set_swizzle(problem, 0, out_plan);
    return (uint32_t)blocks;
}
