/* The arguments of the kernels that move each unit straight from its source to its destination: the direct
 * copy (with or without indices), the fill and the batch. A unit is an aligned 1, 2, 4, 8 or 16 bytes. */
#ifndef TOW_KERNELS_DIRECT_PLAN_H
#define TOW_KERNELS_DIRECT_PLAN_H

#include "kernels/divide.h"

enum {
    TOW__DIRECT_THREADS = 256,
    TOW__LINK_THREADS = 1024,
    TOW__DIRECT_UNITS_PER_THREAD = 4,
    TOW__DIRECT_MAX_AXES = 33, /* a view's, and one for the units of a run */
    TOW__DIRECT_SLOTS = 7,
    TOW__INDEXED_SLOTS = 1 + 3 * 32,
    TOW__FILL_MAX_ITEM = 256,
    TOW__BATCH_THREADS = 128,
    TOW__BATCH_AXES = 3,
    TOW__BATCH_MAX_UNITS = 2048, /* in a piece */
};

typedef struct tow__direct_axis {
    tow__divisor extent;
    int64_t dst_stride;
    int64_t src_stride;
} tow__direct_axis;

typedef struct tow__direct_lookup {
    uint64_t address; /* 0 if this side has no index */
    int64_t stride;
    int64_t limit;
    uint64_t report : 56; /* a fault's `where` for position 0 */
    uint64_t item_size : 5;
    uint64_t skips : 1;
    uint64_t aligned : 1;
    uint64_t check_only : 1;
} tow__direct_lookup;

typedef union tow__direct_slot {
    tow__direct_axis axis;
    tow__direct_lookup lookup;
} tow__direct_slot;

typedef struct tow__direct_header {
    uint64_t dst;
    uint64_t src;
    uint64_t units;
    uint64_t fault;
    int64_t skip; /* the index that marks padding, in a lookup that skips */
    uint32_t blocks;
    uint8_t width;
    uint8_t in_halves;     /* a unit of 16 bytes is read as two of 8 */
    uint16_t is_narrow;    /* the units' numbers and the plain axes' strides fit in 31 bits */
    uint32_t plain_axes;   /* a slot each, innermost first */
    uint32_t indexed_axes; /* then three slots each: the axis, the destination's lookup, the source's */
} tow__direct_header;

/* For few axes and no indices: a shorter argument launches sooner, and the kernel needs fewer registers. */
typedef struct tow__direct_plan {
    tow__direct_header header;
    tow__direct_slot slots[TOW__DIRECT_SLOTS];
} tow__direct_plan;

typedef struct tow__indexed_plan {
    tow__direct_header header;
    tow__direct_slot slots[TOW__INDEXED_SLOTS];
} tow__indexed_plan;

/* For indexed runs of any alignment. A unit is the part of a run in one aligned chunk of the destination. */
typedef struct tow__unaligned_plan {
    int64_t run;
    tow__divisor units_per_run;
    uint64_t src_begin; /* nothing outside these two is read */
    uint64_t src_end;
    tow__indexed_plan runs; /* its axes lead to the start of a run, and its width divides the destination's */
} tow__unaligned_plan;

/* A thread takes one aligned unit of one run. A run's first and last unit may be partly outside it. */
typedef struct tow__fill_plan {
    uint64_t dst;
    uint64_t units;
    int64_t run;
    tow__divisor units_per_run;
    tow__divisor item_size;
    uint32_t blocks;
    uint16_t width;
    uint16_t rank;
    struct {
        tow__divisor extent;
        int64_t stride;
    } axes[TOW__DIRECT_MAX_AXES];
    uint32_t pattern[TOW__FILL_MAX_ITEM / 4 + 5]; /* the item, repeated */
} tow__fill_plan;

/* One block's work in a batch. Unused axes have extent 1. */
typedef struct tow__batch_piece {
    _Alignas(16) uint64_t dst;
    uint64_t src;
    uint32_t width;
    uint32_t units;
    uint32_t run_units;
    struct {
        uint32_t extent;
        int32_t dst_stride;
        int32_t src_stride;
    } axes[TOW__BATCH_AXES];
} tow__batch_piece;

typedef struct tow__batch_plan {
    uint64_t table;
    uint32_t pieces;
    uint32_t blocks;
} tow__batch_plan;

#endif
