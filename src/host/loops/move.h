/* Loops that move whole runs. */
#ifndef TOW_HOST_LOOPS_MOVE_H
#define TOW_HOST_LOOPS_MOVE_H

#include "host/loops/vector.h"

/* How far ahead memory is fetched. Measured on one core of an EPYC (Zen 3). */
enum {
    FETCH_AHEAD_BYTES = 1024,     /* within a run; 4096 is 6% slower */
    LONG_RUNS_AHEAD_BYTES = 3072, /* across runs; with 1024, a gather of 512-byte rows is 15% slower */
    SHORT_RUNS_AHEAD = 32,        /* with 8, a gather of 16-byte rows is 15% slower */
    ROWS_AHEAD = 8,               /* for the lines that rows share; 4 to 16 are alike, and 64 is 5% slower */
};

/* `size` is a power of two, up to a line. */
INLINE void move_fixed(uint64_t dst, uint64_t src, int size) {
    if (size >= (int)sizeof(vector)) {
        UNROLLED
        for (int i = 0; i < size; i += (int)sizeof(vector))
            store_vector(dst + i, load_vector(src + i));
    } else {
        memcpy((void *)dst, (const void *)src, (size_t)size);
    }
}

/* Moves `bytes` in pieces of `size`, the last of which overlaps the one before. Below a line, two will do. */
INLINE void move_in_pieces(uint64_t dst, uint64_t src, int64_t bytes, int size) {
    int64_t last = bytes - size;
    move_fixed(dst, src, size);
    for (int64_t at = size; size == TOW__LINE_BYTES && at < last; at += size)
        move_fixed(dst + at, src + at, size);
    move_fixed(dst + last, src + last, size);
}

/* Less than a line. Unlike memcpy(), it promises that no store splits an aligned item. */
INLINE void move_short(uint64_t dst, uint64_t src, int64_t bytes) {
    if (bytes >= 32)
        move_in_pieces(dst, src, bytes, 32);
    else if (bytes >= 16)
        move_in_pieces(dst, src, bytes, 16);
    else if (bytes >= 8)
        move_in_pieces(dst, src, bytes, 8);
    else if (bytes >= 4)
        move_in_pieces(dst, src, bytes, 4);
    else if (bytes >= 2)
        move_in_pieces(dst, src, bytes, 2);
    else
        move_fixed(dst, src, 1);
}

INLINE void stream_line(uint64_t dst, uint64_t src) {
    UNROLLED
    for (int i = 0; i < TOW__LINE_BYTES; i += (int)sizeof(vector))
        stream_vector(dst + i, load_vector(src + i));
}

/* Moves a row line by line. With each it fetches the prefetcher's next line or, without one, a line from
 * `fetched` on. A line that the row only shares gets ordinary stores: streaming part of one is very slow. */
INLINE void move_row(uint64_t dst, uint64_t src, int64_t bytes, bool stream, tow__prefetcher *ahead,
                     uint64_t fetched) {
    int64_t at = (int64_t)(-dst % TOW__LINE_BYTES);
    at = at < bytes ? at : bytes;
    if (at > 0)
        move_short(dst, src, at);
    for (; at + TOW__LINE_BYTES <= bytes; at += TOW__LINE_BYTES) {
        if (ahead)
            tow__prefetcher_step(ahead);
        else
            __builtin_prefetch((const void *)(fetched + at), 0, 2);
        if (stream)
            stream_line(dst + at, src + at);
        else
            move_fixed(dst + at, src + at, TOW__LINE_BYTES);
    }
    if (at < bytes)
        move_short(dst + at, src + at, bytes - at);
}

INLINE void fetch_shared_lines(uint64_t dst, int64_t bytes) {
    if (dst % TOW__LINE_BYTES != 0)
        __builtin_prefetch((const void *)dst, 1);
    if ((dst + bytes) % TOW__LINE_BYTES != 0)
        __builtin_prefetch((const void *)(dst + bytes), 1);
}

LOOP void loop_rows(const tow__loop_work *shared, bool stream, tow__prefetcher *shared_ahead) {
    /* Copies, here and in every loop, since a store of bytes could change anything that has an address. */
    const tow__loop_work block = *shared;
    tow__prefetcher ahead = *shared_ahead;
    int64_t fetched = 0;
    for (int64_t i = 0; i < block.repeat.extent; i++) {
        uint64_t dst = block.dst + i * block.repeat.dst_stride;
        for (; fetched < block.repeat.extent && fetched <= i + ROWS_AHEAD; fetched++)
            fetch_shared_lines(block.dst + fetched * block.repeat.dst_stride, block.length);
        move_row(dst, block.src + i * block.repeat.src_stride, block.length, stream, &ahead, 0);
    }
    *shared_ahead = ahead;
}

typedef enum spacing {
    STRIDED,
    LISTED,
    SCATTERED
} spacing;

/* The run is `size` bytes if `exact`, and otherwise more. */
INLINE void move_runs(const tow__pattern *pattern, const tow__loop_work *shared, spacing kind, int size,
                      bool exact) {
    const tow__loop_work block = *shared;
    const int64_t run = pattern->run;
    const int64_t dst_stride = kind == STRIDED ? pattern->dst_stride : 0;
    const int64_t src_stride = kind == STRIDED ? pattern->src_stride : 0;
    const int64_t lead = SHORT_RUNS_AHEAD;
    for (int64_t i = 0; i < block.repeat.extent; i++) {
        uint64_t dst = block.dst + i * block.repeat.dst_stride;
        uint64_t src = block.src + i * block.repeat.src_stride;
        _Pragma("GCC unroll 4") for (int64_t j = 0; j < block.length; j++) {
            if (kind == SCATTERED && j + lead < block.length) {
                __builtin_prefetch((const void *)(src + pattern->src_offsets[j + lead]), 0, 2);
                __builtin_prefetch((const void *)(dst + pattern->dst_offsets[j + lead]), 1);
            }
            uint64_t to = dst + (kind == STRIDED ? j * dst_stride : pattern->dst_offsets[j]);
            uint64_t from = src + (kind == STRIDED ? j * src_stride : pattern->src_offsets[j]);
            if (exact)
                move_fixed(to, from, size);
            else
                move_in_pieces(to, from, run, size);
        }
    }
}

INLINE void move_runs_from(const tow__pattern *pattern, const tow__loop_work *block, spacing kind, int size) {
    if (pattern->run == size)
        move_runs(pattern, block, kind, size, true);
    else
        move_runs(pattern, block, kind, size, false);
}

INLINE void move_runs_of_any_size(const tow__pattern *pattern, const tow__loop_work *block, spacing kind) {
    if (pattern->run == 1)
        move_runs(pattern, block, kind, 1, true);
    else if (pattern->run < 4)
        move_runs_from(pattern, block, kind, 2);
    else if (pattern->run < 8)
        move_runs_from(pattern, block, kind, 4);
    else if (pattern->run < 16)
        move_runs_from(pattern, block, kind, 8);
    else if (pattern->run < 32)
        move_runs_from(pattern, block, kind, 16);
    else if (pattern->run < 64)
        move_runs_from(pattern, block, kind, 32);
    else
        move_runs_from(pattern, block, kind, TOW__LINE_BYTES);
}

LOOP void loop_strided(const tow__pattern *pattern, const tow__loop_work *block, tow__prefetcher *ahead) {
    (void)ahead;
    move_runs_of_any_size(pattern, block, STRIDED);
}

LOOP void loop_listed(const tow__pattern *pattern, const tow__loop_work *block, tow__prefetcher *ahead) {
    (void)ahead;
    move_runs_of_any_size(pattern, block, LISTED);
}

/* Streams the line that holds the last `tail` bytes of one run and the start of the next. */
INLINE void stream_shared_line(uint64_t line, uint64_t first_end, int64_t tail, uint64_t second) {
    _Alignas(TOW__LINE_BYTES) unsigned char both[2 * TOW__LINE_BYTES];
    uint64_t seam = (uintptr_t)both + TOW__LINE_BYTES;
    move_fixed(seam - TOW__LINE_BYTES, first_end - TOW__LINE_BYTES, TOW__LINE_BYTES);
    move_fixed(seam, second, TOW__LINE_BYTES);
    stream_line(line, seam - tail);
}

/* Fetches `later` line for line as it goes. A run that is longer than the lead first fetches itself. */
INLINE void move_long_run(uint64_t dst, uint64_t src, int64_t bytes, bool stream, uint64_t later) {
    int64_t early = 0;
    if (bytes >= 2 * (int64_t)FETCH_AHEAD_BYTES) {
        early = bytes - FETCH_AHEAD_BYTES - (int64_t)((dst + bytes) % TOW__LINE_BYTES);
        move_row(dst, src, early, stream, NULL, src + FETCH_AHEAD_BYTES);
    }
    move_row(dst + early, src + early, bytes - early, stream, NULL, later);
}

/* Runs of a line or more. */
INLINE void move_long_runs(const tow__pattern *pattern, uint64_t dst, uint64_t src, int64_t count,
                           bool stream) {
    const int64_t *dst_offsets = pattern->dst_offsets;
    const int64_t *src_offsets = pattern->src_offsets;
    const int64_t run = pattern->run;
    const int64_t lead = run < 2 * (int64_t)FETCH_AHEAD_BYTES ? LONG_RUNS_AHEAD_BYTES / run + 1 : 1;
    int64_t head = 0; /* bytes of this run that went out with the one before */
    for (int64_t j = 0; j < count; j++) {
        int64_t later = j + lead < count ? j + lead : j;
        uint64_t to = dst + dst_offsets[j];
        uint64_t from = src + src_offsets[j];
        bool joins = stream && j + 1 < count && dst_offsets[j + 1] == dst_offsets[j] + run;
        int64_t tail = joins ? (int64_t)((to + run) % TOW__LINE_BYTES) : 0;
        if (!joins)
            fetch_shared_lines(dst + dst_offsets[later], run);
        for (int64_t at = 0; !stream && at < run && at < FETCH_AHEAD_BYTES; at += TOW__LINE_BYTES)
            __builtin_prefetch((const void *)(dst + dst_offsets[later] + at), 1);
        __builtin_prefetch((const void *)(src + src_offsets[later]), 0, 2);
        move_long_run(to + head, from + head, run - head - tail, stream, src + src_offsets[later] + head);
        __builtin_prefetch((const void *)(src + src_offsets[later] + run - 1), 0, 2);
        if (tail > 0)
            stream_shared_line(to + run - tail, from + run, tail, src + src_offsets[j + 1]);
        head = tail > 0 ? TOW__LINE_BYTES - tail : 0;
    }
}

LOOP void loop_scattered(const tow__pattern *pattern, const tow__loop_work *block, bool stream) {
    if (pattern->run < TOW__LINE_BYTES) {
        move_runs_of_any_size(pattern, block, SCATTERED);
        return;
    }
    for (int64_t i = 0; i < block->repeat.extent; i++)
        move_long_runs(pattern, block->dst + i * block->repeat.dst_stride,
                       block->src + i * block->repeat.src_stride, block->length, stream);
}

INLINE void splat_rows(const tow__loop_work *shared, int size) {
    const tow__loop_work block = *shared;
    const int64_t last = block.length * size - TOW__VECTOR_BYTES;
    for (int64_t i = 0; i < block.repeat.extent; i++) {
        uint64_t dst = block.dst + i * block.repeat.dst_stride;
        lane item = {0};
        memcpy(&item, (const void *)(block.src + i * block.repeat.src_stride), (size_t)size);
        vector items = join_lanes(item, item);
        UNROLLED
        for (int step = 0; step < 4; step++)
            items = size << step < TOW__VECTOR_BYTES ? zip(items, items, size, false) : items;
        _Pragma("GCC unroll 4") for (int64_t at = 0; at < last; at += TOW__VECTOR_BYTES)
            store_lane(dst + at, first_lane(items));
        store_lane(dst + last, first_lane(items));
    }
}

LOOP void loop_splat(const tow__pattern *pattern, const tow__loop_work *block, tow__prefetcher *ahead) {
    (void)ahead;
    if (pattern->run == 1)
        splat_rows(block, 1);
    else if (pattern->run == 2)
        splat_rows(block, 2);
    else if (pattern->run == 4)
        splat_rows(block, 4);
    else
        splat_rows(block, 8);
}

#endif
