/* A copy reduced to addresses and strides: what the host copy and the kernels work from. */
#ifndef TOW_LAYOUT_LAYOUT_H
#define TOW_LAYOUT_LAYOUT_H

#include "towpath.h"

#include <stdbool.h>

typedef struct tow__axis {
    int64_t extent;
    int64_t dst_stride; /* bytes */
    int64_t src_stride;
} tow__axis;

/* Moves `run` bytes for each combination of positions on the axes. Rank 0 is one dense copy.
 *
 * A layout is *simple* when it is not empty, every extent is 2 or more, the destination strides are positive
 * and rise from axes[0] (the innermost), no two neighbouring axes could merge, and `run` is as long as it can
 * be: an innermost axis that is dense on both sides has been folded into it. */
typedef struct tow__layout {
    uint64_t dst; /* address of the run at position (0, 0, ...) */
    uint64_t src;
    int64_t run;
    int32_t rank;
    tow__axis axes[TOW_MAX_RANK];
} tow__layout;

/* One side's index array for an axis. With a null address, position i stands for itself. */
typedef struct tow__lookup {
    uint64_t address;
    int64_t stride;     /* bytes between indices; they need not be aligned */
    int64_t limit;      /* extent of the view's axis: -limit <= index < limit */
    int32_t item_size;  /* 4 or 8 */
    int32_t axis;       /* the view's axis, for the report of a bad index */
    int32_t check_only; /* a bad index still skips its position, but a good one is not used */
    int64_t first;      /* added to the position in that report, for an array that is run in parts */
    int64_t skip; /* if it `skips`: the index that marks a position to leave out, which is not reported */
    bool skips;
    bool spans_buffers; /* the positions lie in different allocations, so nothing between them may be read */
} tow__lookup;

typedef struct tow__indexed_axis {
    tow__axis axis; /* the extent is the number of positions; the strides multiply the looked-up index */
    tow__lookup dst;
    tow__lookup src;
} tow__indexed_axis;

/* Runs the simple layout `inner` once for each combination of positions on the indexed axes. */
typedef struct tow__indexed_layout {
    tow__layout inner;
    int32_t count; /* 1 or more; axes[0] varies fastest */
    tow__indexed_axis axes[TOW_MAX_RANK];
} tow__indexed_layout;

enum {
    TOW__NO_AXIS = -1,
    TOW__INDEXED_AXIS = TOW_MAX_RANK, /* plus k, names axes[k] of an indexed layout */
};

/* The scale or the bias of a conversion. An array holds aligned, little-endian numbers of the type in which
 * the conversion computes, in memory that whoever converts can read. */
typedef struct tow__coefficient {
    double value;     /* used if `address` is 0; exact in the type in which the conversion computes */
    uint64_t address; /* of the number for position 0 */
    int64_t stride;   /* bytes; may be negative, and is 0 with TOW__NO_AXIS */
    int32_t axis;     /* the layout's axis whose position (never a looked-up index) picks the number */
} tow__coefficient;

/* What happens to each item on its way. The types are real: a complex item is converted as two.
 *
 * A conversion goes with an *item layout*: its `run` is one item of `dst_type`, read from one item of
 * `src_type`, and no axis is folded into it, so rank 0 is a single item. Otherwise it is simple, except that
 * an axis along which a coefficient varies is never merged. Items need not be aligned. */
typedef struct tow__conversion {
    tow_type dst_type;
    tow_type src_type;
    bool dst_swapped; /* big-endian; never set for a type of one byte */
    bool src_swapped;
    bool saturate;
    bool affine;            /* each item becomes fma(item, scale, bias); if not, the rest is unused */
    bool in_double;         /* that is computed in float64, and otherwise in float32 */
    tow__coefficient scale; /* 1 if the caller gave none */
    tow__coefficient bias;  /* -0.0 if the caller gave none, which keeps the sign of a zero */
} tow__conversion;

#endif
