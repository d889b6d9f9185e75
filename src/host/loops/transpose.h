/* Transposes in squares whose side is one lane. */
#ifndef TOW_HOST_LOOPS_TRANSPOSE_H
#define TOW_HOST_LOOPS_TRANSPOSE_H

#include "host/loops/vector.h"

enum {
    /* Two squares of narrower items do not fit the registers, and are a fifth slower than one at a time. */
    STACKED_ITEM_BYTES = 4,
};

/* Each round zips row i with the row half a square below it; after log2(side) rounds, rows are columns. */
INLINE void transpose_lanes(vector *rows, int size) {
    const int side = TOW__VECTOR_BYTES / size;
    const int rounds = __builtin_ctz(side);
    UNROLLED
    for (int round = 0; round < rounds; round++) {
        vector zipped[TOW__VECTOR_BYTES];
        UNROLLED
        for (int i = 0; i < side; i++)
            zipped[i] = zip(rows[i / 2], rows[i / 2 + side / 2], size, i % 2);
        UNROLLED
        for (int i = 0; i < side; i++)
            rows[i] = zipped[i];
    }
}

/* Loads and transposes `across` squares that lie side by side in the source, one to a lane. */
INLINE void load_squares(vector *rows, uint64_t src, const int64_t *src_offsets, int size, int across) {
    const int side = TOW__VECTOR_BYTES / size;
    UNROLLED
    for (int i = 0; i < side; i++) {
        uint64_t row = src + src_offsets[i];
        rows[i] = across == LANES ? load_vector(row) : join_lanes(load_lane(row), (lane){0});
    }
    transpose_lanes(rows, size);
}

/* Moves `across` by `down` squares, as they lie in the source. Each is 1 or LANES. */
INLINE void move_squares(uint64_t dst, const int64_t *dst_offsets, uint64_t src, const int64_t *src_offsets,
                         int size, int across, int down) {
    const int side = TOW__VECTOR_BYTES / size;
    vector upper[TOW__VECTOR_BYTES];
    vector lower[TOW__VECTOR_BYTES];
    load_squares(upper, src, src_offsets, size, across);
    if (down > 1)
        load_squares(lower, src, src_offsets + side, size, across);
    UNROLLED
    for (int i = 0; i < side; i++) {
        if (down > 1)
            store_vector(dst + dst_offsets[i], first_lanes(upper[i], lower[i]));
        else
            store_lane(dst + dst_offsets[i], first_lane(upper[i]));
        if (across > 1 && down > 1)
            store_vector(dst + dst_offsets[side + i], last_lanes(upper[i], lower[i]));
        else if (across > 1)
            store_lane(dst + dst_offsets[side + i], last_lane(upper[i]));
    }
}

/* At a ragged edge, the last squares step back over their neighbours. */
INLINE void transpose_block(const tow__pattern *pattern, const tow__loop_work *shared,
                            tow__prefetcher *shared_ahead, int size, int across, int down) {
    const tow__loop_work block = *shared;
    tow__prefetcher ahead = *shared_ahead;
    const int64_t step_y = down * TOW__VECTOR_BYTES / size;
    const int64_t step_x = across * TOW__VECTOR_BYTES / size;
    const int64_t last_y = block.length - step_y;
    const int64_t last_x = block.width - step_x;
    for (int64_t i = 0; i < block.repeat.extent; i++) {
        uint64_t dst = block.dst + i * block.repeat.dst_stride;
        uint64_t src = block.src + i * block.repeat.src_stride;
        for (int64_t next_y = 0; next_y < block.length; next_y += step_y) {
            int64_t y = next_y < last_y ? next_y : last_y;
            /* Half as many lines as this strip has: the rest are fetched as the tile is written out. */
            tow__prefetcher_take(&ahead, block.width * step_y * size / TOW__LINE_BYTES / 2);
            for (int64_t next_x = 0; next_x < block.width; next_x += step_x) {
                int64_t x = next_x < last_x ? next_x : last_x;
                move_squares(dst + y * size, &pattern->dst_offsets[x], src + x * size,
                             &pattern->src_offsets[y], size, across, down);
            }
        }
    }
    *shared_ahead = ahead;
}

INLINE void transpose_items(const tow__pattern *pattern, const tow__loop_work *block, tow__prefetcher *ahead,
                            int size) {
    const int64_t two_lanes = 2 * (int64_t)TOW__VECTOR_BYTES;
    if (LANES == 1 || block->width * size < two_lanes)
        transpose_block(pattern, block, ahead, size, 1, 1);
    else if (size < STACKED_ITEM_BYTES || block->length * size < two_lanes)
        transpose_block(pattern, block, ahead, size, 2, 1);
    else
        transpose_block(pattern, block, ahead, size, 2, 2);
}

LOOP void loop_transpose(const tow__pattern *pattern, const tow__loop_work *block, tow__prefetcher *ahead) {
    if (pattern->run == 1)
        transpose_items(pattern, block, ahead, 1);
    else if (pattern->run == 2)
        transpose_items(pattern, block, ahead, 2);
    else if (pattern->run == 4)
        transpose_items(pattern, block, ahead, 4);
    else
        transpose_items(pattern, block, ahead, 8);
}

#endif
