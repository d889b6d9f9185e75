/* Cuts a copy into boxes, and lays a box out densely in a slot of staging. Pure functions.
 *
 * A layout's *dimensions* are the bytes of its run, then its plain axes, then its indexed ones. A layout here
 * may have no indexed axis. */
#ifndef TOW_LAYOUT_CHUNK_H
#define TOW_LAYOUT_CHUNK_H

#include "layout/transfer.h"

#include <stdbool.h>

enum {
    TOW__MAX_DIMENSIONS = TOW_MAX_RANK + 1,
    TOW__SLOT_ALIGNMENT = 256,
};

/* How a box lies in a slot: in the order, and the direction, in which one side holds it. */
typedef struct tow__packing {
    bool like_dst;
    bool collapsed; /* an axis that the source broadcasts takes no room */
    bool is_narrow; /* a converted item has the smaller of its two sizes, in every slot of the route */
} tow__packing;

typedef struct tow__box {
    int64_t start[TOW__MAX_DIMENSIONS];
    int64_t extent[TOW__MAX_DIMENSIONS];
} tow__box;

typedef struct tow__chunking {
    tow__packing packing; /* boxes follow each other in this order too */
    int64_t count;
    int64_t slot_bytes; /* of the largest box, rounded up to TOW__SLOT_ALIGNMENT */
    int64_t step[TOW__MAX_DIMENSIONS];
} tow__chunking;

/* Chooses boxes of at most `budget` bytes, a multiple of TOW__SLOT_ALIGNMENT. They have runs of about
 * `minor_run` bytes on the side that `packing` does not follow, and the longest that fit on the side that it
 * does. A run is cut only at multiples of TOW__SLOT_ALIGNMENT. A converted item counts with the larger of its
 * two sizes, unless the packing is narrow. */
void tow__chunking_fit(const tow__transfer *transfer, tow__packing packing, int64_t minor_run, int64_t budget,
                       tow__chunking *out_chunking);

/* One box that holds all of the source's items. */
void tow__chunking_whole(const tow__transfer *transfer, tow__packing packing, tow__chunking *out_chunking);

void tow__chunking_box(const tow__chunking *chunking, const tow__indexed_layout *layout, int64_t number,
                       tow__box *out_box);

typedef struct tow__slot {
    uint64_t address;
    tow__packing packing;
} tow__slot;

/* Where one move of a box lies in a chain of moves, of which exactly one converts. */
typedef enum tow__phase {
    TOW__BEFORE_CONVERSION,
    TOW__CONVERTS,
    TOW__AFTER_CONVERSION
} tow__phase;

typedef struct tow__box_move {
    const tow__slot *dst; /* a null slot stands for that end of the transfer itself, with its indices */
    const tow__slot *src;
    /* Null, or one for each indexed axis. From a slot to the real destination they stand in for the source's
     * indices, so that what a bad one left in the slot is skipped. */
    const tow__lookup *guards;
    tow__phase phase; /* ignored if the transfer converts nothing */
} tow__box_move;

/* The transfer that makes one move of `box`. */
void tow__box_transfer(const tow__transfer *transfer, const tow__box *box, tow__box_move move,
                       tow__transfer *out_part);

/* The transfer that moves everything into `slot`, or out of it. It converts on the way out. */
void tow__whole_transfer(const tow__transfer *transfer, tow__slot slot, bool out_of_slot,
                         const tow__lookup *guards, tow__transfer *out_part);

#endif
