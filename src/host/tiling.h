/* Cuts a layout of short runs into tiles that fit the first-level cache and have long rows on both sides, and
 * picks the loop that moves a tile. Memory is slow unless it is read and written in long rows, so a tile is
 * usually put together in a scratch buffer and then written out, while the next one's source is being
 * fetched. */
#ifndef TOW_HOST_TILING_H
#define TOW_HOST_TILING_H

#include "host/loops/loops.h"

enum {
    TOW__TILE_BYTES = 32 * 1024, /* half of it is 15% slower for 1-byte items; four times is no faster */
    TOW__SCRATCH_BYTES = TOW__TILE_BYTES * 5 / 3, /* padding adds most to rows of 193 bytes: they take 320 */
};

typedef struct tow__tiled_axis {
    tow__axis whole;
    int64_t size;        /* positions in a tile */
    int64_t least;       /* no tile has fewer: the loop needs them */
    int64_t shift;       /* moves the cuts back onto the destination's cache lines */
    int64_t loop_stride; /* where the loop writes: in the scratch buffer, or else in the destination */
} tow__tiled_axis;

static inline int64_t tow__tiles_on_axis(const tow__tiled_axis *axis) {
    return (axis->whole.extent + axis->shift + axis->size - 1) / axis->size;
}

/* Some of the axes, innermost first. */
typedef struct tow__axis_list {
    int count;
    uint8_t axes[TOW_MAX_RANK];
} tow__axis_list;

typedef struct tow__tiling {
    const tow__loops *loops;
    tow__loop *loop;
    int64_t dst_start; /* from the layout's addresses to the first tile */
    int64_t src_start;
    int rank;
    tow__tiled_axis axes[TOW_MAX_RANK]; /* in the destination's order */

    /* The axes on which a tile has more than one position, by their part in a tow__loop_work. */
    tow__axis_list length;
    tow__axis_list width;
    tow__axis_list repeated;

    int row_rank; /* axes in a dense row of the destination; 0 if there is no scratch buffer */
    bool stream;

    tow__axis_list cut; /* the axes with several tiles, in the order of travel */
    int64_t tile_count;

    int64_t fetch_bytes; /* a tile's source, as rows to fetch ahead */
    int64_t fetch_count;
    int64_t fetch_offsets[TOW__LIST_LENGTH];

    tow__pattern pattern;
} tow__tiling;

/* Takes a simple layout of rank 1 or more, with runs of far less than a tile. */
void tow__tiling_make(tow__tiling *tiling, const tow__layout *layout, bool stream);

/* Moves the tiles [first, end) of that layout, placed at these addresses. */
void tow__tiling_run(const tow__tiling *tiling, uint64_t dst, uint64_t src, int64_t first, int64_t end);

#endif
