/* The innermost loops of the host copy. They are written once, in the other headers of this folder, and
 * compiled for each instruction set by its own source file. Addresses are integers, as in a layout. */
#ifndef TOW_HOST_LOOPS_LOOPS_H
#define TOW_HOST_LOOPS_LOOPS_H

#include "layout/layout.h"

#include <stdbool.h>

enum {
    TOW__LINE_BYTES = 64,
    TOW__VECTOR_BYTES = 16,
    TOW__LIST_LENGTH = 512,
    TOW__SHUFFLE_VECTORS = 16,
    TOW__SHUFFLE_LOADS = 256,
};

/* Makes a dense stretch of the destination. Each of its vectors is put together from a few loads. */
typedef struct tow__shuffle {
    int64_t positions; /* how far along the pattern's axis the stretch goes */
    int32_t vector_count;
    struct {
        int32_t offset;
        int32_t load_count; /* it takes that many of the entries below, in turn */
    } vectors[TOW__SHUFFLE_VECTORS];
    int64_t offsets[TOW__SHUFFLE_LOADS];
    uint8_t masks[TOW__SHUFFLE_LOADS][TOW__VECTOR_BYTES]; /* the loaded byte to take, or 0x80 for none */
} tow__shuffle;

/* What all the blocks of a copy have in common. */
typedef struct tow__pattern {
    int64_t run;
    int64_t dst_stride;
    int64_t src_stride;
    union {
        struct {
            int64_t dst_offsets[TOW__LIST_LENGTH];
            int64_t src_offsets[TOW__LIST_LENGTH];
        };
        tow__shuffle shuffle;
    };
} tow__pattern;

/* One call's work: `length` positions of the pattern, for each position on `repeat`. */
typedef struct tow__loop_work {
    uint64_t dst;
    uint64_t src;
    int64_t length;
    int64_t width; /* of a transpose only */
    tow__axis repeat;
} tow__loop_work;

/* Walks the cache lines of the next tile's source, so that they arrive while this tile is worked on. */
typedef struct tow__prefetcher {
    uint64_t line;
    uint64_t row_end;
    uint64_t base;
    int64_t row_bytes;
    const int64_t *next_row; /* offsets from `base` */
    const int64_t *rows_end;
} tow__prefetcher;

/* Asks for one more line. Returns false if none is left. */
static inline __attribute__((always_inline)) bool tow__prefetcher_step(tow__prefetcher *ahead) {
    if (ahead->line >= ahead->row_end) {
        if (ahead->next_row == ahead->rows_end)
            return false;
        uint64_t row = ahead->base + (uint64_t)*ahead->next_row++;
        ahead->line = row & -(uint64_t)TOW__LINE_BYTES;
        ahead->row_end = row + (uint64_t)ahead->row_bytes;
    }
    __builtin_prefetch((const void *)ahead->line, 0, 2);
    ahead->line += TOW__LINE_BYTES;
    return true;
}

static inline __attribute__((always_inline)) void tow__prefetcher_take(tow__prefetcher *ahead,
                                                                       int64_t lines) {
    while (lines > 0 && tow__prefetcher_step(ahead))
        lines--;
}

/* A loop may write a destination byte twice, with the same value. Each store holds whole aligned items. */
typedef void tow__loop(const tow__pattern *pattern, const tow__loop_work *block, tow__prefetcher *ahead);

typedef struct tow__loops {
    const char *name;
    tow__loop *strided; /* runs at the pattern's strides */
    tow__loop *listed;  /* runs at its offsets */
    /* The same for offsets in no order, in the cache or not: it fetches the runs ahead of itself. */
    void (*scattered)(const tow__pattern *pattern, const tow__loop_work *block, bool stream);
    /* Runs of 1, 2, 4 or 8 bytes: item x of the source row at src_offsets[y] becomes item y of the
     * destination row at dst_offsets[x], for y below `length` and x below `width`. Each is a vector's worth
     * or more. */
    tow__loop *transpose;
    tow__loop *shuffle; /* `length` is the shuffle's positions or more; null where bytes cannot be shuffled */
    tow__loop *splat;   /* one run of 1, 2, 4 or 8 bytes to a dense row of a vector or more */
    /* Dense rows of `length` bytes. With `stream`, whole lines go past the caches. */
    void (*rows)(const tow__loop_work *block, bool stream, tow__prefetcher *ahead);
    void (*fence)(void); /* makes this thread's streamed lines visible */
} tow__loops;

/* The instruction sets that this processor has, best first; null beyond the last. */
const tow__loops *tow__loops_available(int choice);

/* The one in use: the best, unless a test has chosen another. */
const tow__loops *tow__loops_current(void);
void tow__loops_choose(const tow__loops *loops);

extern const tow__loops tow__loops_baseline;
extern const tow__loops tow__loops_avx2; /* on x86-64 */

#endif
