/* Moves a layout by the driver's dense and pitched copies. */
#include "exec/engines/engine.h"
#include "host/lookup.h"

typedef struct driver_walk {
    const tow__stage *stage;
    const tow__queue *queue;
    const tow__indexed_layout *layout;
    int rows; /* the axis that pitched copies take, or -1 */
} driver_walk;

static tow_status copy_run(const driver_walk *walk, uint64_t dst, uint64_t src) {
    const tow__stage *stage = walk->stage;
    uint64_t bytes = (uint64_t)walk->layout->inner.run;
    if (!stage->peer)
        return tow__queue_copy(walk->queue, (void *)dst, (const void *)src, bytes);
    return tow__queue_copy_peer(walk->queue, (void *)dst, stage->to_peer ? stage->peer : stage->site.device,
                                (const void *)src, stage->to_peer ? stage->site.device : stage->peer, bytes);
}

static tow_status copy_rows(const driver_walk *walk, uint64_t dst, uint64_t src) {
    if (walk->rows < 0)
        return copy_run(walk, dst, src);
    const tow__axis *rows = &walk->layout->inner.axes[walk->rows];
    tow__pitched_copy copy = {.dst = (void *)dst,
                              .src = (const void *)src,
                              .dst_pitch = (uint64_t)rows->dst_stride,
                              .src_pitch = (uint64_t)rows->src_stride,
                              .width = (uint64_t)walk->layout->inner.run,
                              .rows = (uint64_t)rows->extent};
    tow_status status = tow__queue_copy_pitched(walk->queue, &copy);
    if (status != TOW_ERROR_UNSUPPORTED)
        return status;
    for (uint64_t row = 0; row < copy.rows; row++)
        TOW__TRY(copy_run(walk, dst + row * copy.dst_pitch, src + row * copy.src_pitch));
    return TOW_OK;
}

static tow_status walk_plain(const driver_walk *walk, int rank, uint64_t dst, uint64_t src) {
    if (rank == 0)
        return copy_rows(walk, dst, src);
    const tow__axis *axis = &walk->layout->inner.axes[rank - 1];
    int64_t extent = rank - 1 == walk->rows ? 1 : axis->extent;
    for (int64_t i = 0; i < extent; i++)
        TOW__TRY(walk_plain(walk, rank - 1, dst + (uint64_t)(i * axis->dst_stride),
                            src + (uint64_t)(i * axis->src_stride)));
    return TOW_OK;
}

static tow_status walk_position(const void *context, uint64_t dst, uint64_t src) {
    const driver_walk *walk = context;
    return walk_plain(walk, walk->layout->inner.rank, dst, src);
}

tow_status tow__driver_engine_move(const tow__step *step, const tow__indexed_layout *layout) {
    int rows = step->stage->peer ? -1 : tow__pitched_axis(&layout->inner, step->queue->device->max_pitch);
    driver_walk walk = {step->stage, step->queue, layout, rows};
    return tow__lookup_each(layout, step->call->fault, walk_position, &walk);
}
