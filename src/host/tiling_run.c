/* Carries out a tiling. */
#include "host/cursor.h"
#include "host/scratch.h"
#include "host/tiling.h"

typedef struct tile {
    uint64_t dst;
    uint64_t src;
    int64_t extents[TOW_MAX_RANK];
} tile;

/* Where tile `index` of an axis begins. */
static int64_t find_cut(const tow__tiled_axis *axis, int64_t index) {
    int64_t cut = index * axis->size - axis->shift;
    if (index == 0)
        return 0;
    if (cut >= axis->whole.extent)
        return axis->whole.extent;
    if (cut < axis->least)
        return axis->least;
    return cut < axis->whole.extent - axis->least ? cut : axis->whole.extent - axis->least;
}

static void locate(tile *out, const tow__tiling *tiling, const tow__cursor *travel, uint64_t dst,
                   uint64_t src) {
    out->dst = dst + tiling->dst_start;
    out->src = src + tiling->src_start;
    for (int i = 0; i < tiling->cut.count; i++) {
        const tow__tiled_axis *axis = &tiling->axes[tiling->cut.axes[i]];
        int64_t begin = find_cut(axis, travel->positions[i]);
        out->extents[tiling->cut.axes[i]] = find_cut(axis, travel->positions[i] + 1) - begin;
        out->dst += begin * axis->whole.dst_stride;
        out->src += begin * axis->whole.src_stride;
    }
}

static int64_t count_positions(const tile *current, const tow__axis_list *list) {
    int64_t count = 1;
    for (int i = 0; i < list->count; i++)
        count *= current->extents[list->axes[i]];
    return count;
}

/* The first of `axes` is for the loop to repeat on, and the cursor takes the others. */
static tow__axis share_axes(tow__cursor *cursor, const tow__axis *axes, int count) {
    tow__cursor_start(cursor, axes + 1, count > 0 ? count - 1 : 0, 0);
    return count > 0 ? axes[0] : (tow__axis){.extent = 1};
}

static void build_tile(const tow__tiling *tiling, const tile *current, uint64_t target,
                       tow__prefetcher *ahead) {
    tow__axis axes[TOW_MAX_RANK];
    for (int i = 0; i < tiling->repeated.count; i++) {
        int index = tiling->repeated.axes[i];
        const tow__tiled_axis *axis = &tiling->axes[index];
        axes[i] = (tow__axis){current->extents[index], axis->loop_stride, axis->whole.src_stride};
    }
    tow__cursor cursor;
    tow__loop_work block = {
        .length = count_positions(current, &tiling->length),
        .width = count_positions(current, &tiling->width),
        .repeat = share_axes(&cursor, axes, tiling->repeated.count),
    };
    do {
        block.dst = target + cursor.dst;
        block.src = current->src + cursor.src;
        tiling->loop(&tiling->pattern, &block, ahead);
    } while (tow__cursor_step(&cursor));
}

static void write_tile(const tow__tiling *tiling, const tile *current, uint64_t scratch,
                       tow__prefetcher *ahead) {
    tow__axis axes[TOW_MAX_RANK];
    int count = 0;
    for (int i = tiling->row_rank; i < tiling->rank; i++) {
        if (current->extents[i] > 1)
            axes[count++] = (tow__axis){current->extents[i], tiling->axes[i].whole.dst_stride,
                                        tiling->axes[i].loop_stride};
    }
    int last = tiling->row_rank - 1;
    tow__cursor cursor;
    tow__loop_work block = {
        .length = current->extents[last] * tiling->axes[last].whole.dst_stride,
        .repeat = share_axes(&cursor, axes, count),
    };
    do {
        block.dst = current->dst + cursor.dst;
        block.src = scratch + cursor.src;
        tiling->loops->rows(&block, tiling->stream, ahead);
    } while (tow__cursor_step(&cursor));
}

void tow__tiling_run(const tow__tiling *tiling, uint64_t dst, uint64_t src, int64_t first, int64_t end) {
    _Static_assert((int)TOW__SCRATCH_BYTES <= (int)TOW__HOST_SCRATCH_BYTES, "a tile must fit the scratch");
    void *scratch = tiling->row_rank > 0 ? tow__host_scratch_take() : NULL;
    tow__axis counts[TOW_MAX_RANK];
    for (int i = 0; i < tiling->cut.count; i++)
        counts[i] = (tow__axis){.extent = tow__tiles_on_axis(&tiling->axes[tiling->cut.axes[i]])};
    tow__cursor travel = {0};
    tow__cursor_start(&travel, counts, tiling->cut.count, first);
    tile tiles[2];
    for (int i = 0; i < tiling->rank; i++)
        tiles[0].extents[i] = tiles[1].extents[i] = tiling->axes[i].size;
    locate(&tiles[first % 2], tiling, &travel, dst, src);
    for (int64_t index = first; index < end; index++) {
        const tile *current = &tiles[index % 2];
        tile *next = &tiles[(index + 1) % 2];
        tow__cursor_step(&travel);
        locate(next, tiling, &travel, dst, src);
        tow__prefetcher ahead = {
            .base = next->src,
            .row_bytes = tiling->fetch_bytes,
            .next_row = tiling->fetch_offsets,
            .rows_end = tiling->fetch_offsets + (index + 1 < end ? tiling->fetch_count : 0),
        };
        build_tile(tiling, current, tiling->row_rank > 0 ? (uintptr_t)scratch : current->dst, &ahead);
        if (tiling->row_rank > 0)
            write_tile(tiling, current, (uintptr_t)scratch, &ahead);
        tow__prefetcher_take(&ahead, INT64_MAX);
    }
    tow__host_scratch_release(scratch);
}
