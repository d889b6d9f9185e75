/* Runs a tow__shuffle: reversals, steps, and interleaving or separating a few channels. */
#ifndef TOW_HOST_LOOPS_SHUFFLE_H
#define TOW_HOST_LOOPS_SHUFFLE_H

#include "host/loops/vector.h"

#if LOOPS_CAN_SHUFFLE

/* A load takes in the bytes between the source's items. Another thread may be writing those, but they are
 * masked out, so ThreadSanitizer is not to see it. */
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define HIDE_GAPS
#endif
#endif
#if defined(__SANITIZE_THREAD__) || defined(HIDE_GAPS)
LOOP __attribute__((no_sanitize("thread"), noinline)) lane load_with_gaps(uint64_t address) {
    return *(const loose_lane *)address;
}
#else
#define load_with_gaps load_lane
#endif

/* What one vector of the shuffle takes. With a constant `count`, it all stays in registers. */
typedef struct recipe {
    int count;
    int64_t offsets[TOW__VECTOR_BYTES];
    vector masks[TOW__VECTOR_BYTES];
} recipe;

/* Makes that vector in one stretch for each lane; the second lies these steps from the first. */
INLINE void shuffle_lanes(const recipe *loads, uint64_t dst, int64_t dst_step, uint64_t src,
                          int64_t src_step) {
    vector value = {0};
    _Pragma("GCC unroll 4") for (int i = 0; i < loads->count; i++) {
        lane first = load_with_gaps(src + loads->offsets[i]);
        lane second = LANES > 1 ? load_with_gaps(src + src_step + loads->offsets[i]) : first;
        value |= pick_bytes(join_lanes(first, second), loads->masks[i]);
    }
    store_lane(dst, first_lane(value));
    if (LANES > 1)
        store_lane(dst + dst_step, last_lane(value));
}

/* Makes one of the shuffle's vectors in every stretch of a row. The last stretch steps back over its
 * neighbour. */
INLINE void shuffle_row(const tow__pattern *pattern, uint64_t dst, uint64_t src, int64_t length,
                        int first_load, int load_count, tow__prefetcher *ahead) {
    const int64_t positions = pattern->shuffle.positions;
    const int64_t dst_step = positions * pattern->dst_stride;
    const int64_t src_step = positions * pattern->src_stride;
    const uint64_t last_dst = dst + (length - positions) * pattern->dst_stride;
    const uint64_t last_src = src + (length - positions) * pattern->src_stride;
    recipe loads;
    loads.count = load_count;
    _Pragma("GCC unroll 4") for (int i = 0; i < load_count; i++) {
        lane mask = load_lane((uintptr_t)pattern->shuffle.masks[first_load + i]);
        loads.masks[i] = join_lanes(mask, mask);
        loads.offsets[i] = pattern->shuffle.offsets[first_load + i];
    }
    for (; length >= 8 * positions; length -= 8 * positions) {
        /* One line for the two that this makes: the rest are fetched as the tile is written out. */
        tow__prefetcher_step(ahead);
        UNROLLED
        for (int i = 0; i < 8; i += LANES, dst += LANES * dst_step, src += LANES * src_step)
            shuffle_lanes(&loads, dst, dst_step, src, src_step);
    }
    for (; length > positions; length -= positions, dst += dst_step, src += src_step)
        shuffle_lanes(&loads, dst, 0, src, 0);
    if (length > 0)
        shuffle_lanes(&loads, last_dst, 0, last_src, 0);
}

LOOP void loop_shuffle(const tow__pattern *pattern, const tow__loop_work *block, tow__prefetcher *ahead) {
    for (int64_t i = 0; i < block->repeat.extent; i++) {
        uint64_t src = block->src + i * block->repeat.src_stride;
        int first_load = 0;
        for (int j = 0; j < pattern->shuffle.vector_count; j++) {
            uint64_t dst = block->dst + i * block->repeat.dst_stride + pattern->shuffle.vectors[j].offset;
            int load_count = pattern->shuffle.vectors[j].load_count;
            if (load_count == 1)
                shuffle_row(pattern, dst, src, block->length, first_load, 1, ahead);
            else if (load_count == 2)
                shuffle_row(pattern, dst, src, block->length, first_load, 2, ahead);
            else if (load_count == 3)
                shuffle_row(pattern, dst, src, block->length, first_load, 3, ahead);
            else if (load_count == 4)
                shuffle_row(pattern, dst, src, block->length, first_load, 4, ahead);
            else
                shuffle_row(pattern, dst, src, block->length, first_load, load_count, ahead);
            first_load += load_count;
        }
    }
}

#endif
#endif
