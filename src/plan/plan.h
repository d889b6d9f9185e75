/* Turns a checked copy or fill into a plan. Pure functions.
 *
 * A plan is a list of temporaries and a list of passes. Each pass moves one transfer between two arrays,
 * along one route. Most plans have one pass. Earlier ones bring indices and coefficients to the stage that
 * reads them, or put an overlapping source aside. Only the last pass writes the destination.
 *
 * A plan holds no address. Arrays are known by number. A layout's two addresses are offsets in the arrays of
 * its pass, and every other address is a symbol, which holds an array's number and an offset. */
#ifndef TOW_PLAN_PLAN_H
#define TOW_PLAN_PLAN_H

#include "layout/combination.h"
#include "plan/route.h"

enum {
    TOW__DST,
    TOW__SRC,
    TOW__MAX_ARRAYS =
        2 + 2 + 2 * TOW_MAX_RANK, /* the ends, two coefficients and the indices; temporaries follow */
    TOW__SYMBOL_SHIFT = 52,
};

static inline uint64_t tow__symbol(int32_t array, uint64_t offset) {
    return ((uint64_t)array << TOW__SYMBOL_SHIFT) + offset;
}

static inline int32_t tow__symbol_array(uint64_t symbol) {
    return (int32_t)(symbol >> TOW__SYMBOL_SHIFT);
}

static inline uint64_t tow__symbol_offset(uint64_t symbol) {
    return symbol - tow__symbol(tow__symbol_array(symbol), 0);
}

/* How the caller's array of a coefficient holds its numbers. */
typedef struct tow__coefficient_form {
    tow_type type;
    bool swapped;
    bool aligned;
} tow__coefficient_form;

/* All that a plan depends on. */
typedef struct tow__problem {
    tow__setting setting;
    int64_t item_size;  /* of a fill, whose transfer broadcasts one item; else 0 */
    bool overlaps;      /* the two ends may share bytes, other than each item with itself */
    bool may_fault;     /* only the stream can tell whether some index is bad */
    uint32_t unchecked; /* a bit for each axis of the views whose source indices may leave a position out */
    tow__coefficient_form coefficients[2]; /* the scale's and the bias's, if they are arrays */
    int32_t combination_count;             /* the results of combination i are temporary i */
    const tow__combination *combinations;
    int32_t array_count;
    tow__array arrays[TOW__MAX_ARRAYS]; /* a fill's source is its destination again */
    tow__transfer transfer;
} tow__problem;

typedef struct tow__temporary {
    tow__location location;
    int64_t bytes;
    bool host_writes;    /* the host must wait for the memory's earlier uses */
    bool holds_item;     /* it starts as a copy of the fill's item */
    const char *purpose; /* for the message if it cannot be had */
} tow__temporary;

typedef struct tow__pass {
    struct tow__pass *next;
    int32_t dst;
    int32_t src;
    bool fills;                          /* the engine writes the fill's item, and there is no source */
    const tow__combination *combination; /* if set, the pass writes its results, and moves nothing */
    bool is_waited; /* the host has waited for both ends, so it need not wait for the stream */
    bool guarded;
    /* Indices that the host checks once this pass has fetched them; the count is 0 if there are none. */
    struct {
        tow__lookup lookup;
        int64_t count;
        bool in_dst;
    } check;
    tow__route route;
    tow__transfer transfer;
    tow__lookup guards[TOW_MAX_RANK]; /* if `guarded`: see tow__box_move */
} tow__pass;

/* Do not move it. Nothing changes it once it is made. */
typedef struct tow__plan {
    tow__pass *first;
    int32_t temporary_count;
    tow__temporary *temporaries; /* temporary i is array TOW__MAX_ARRAYS + i */
    int64_t overlap_bytes;       /* of the temporary that holds an overlapping source, or 0 */
    bool has_file;
    tow__pass last;
} tow__plan;

/* Fails with TOW_ERROR_CAPTURE for a copy that cannot be captured, and if the heap is exhausted. There is
 * then nothing to free. */
tow_status tow__plan_make(const tow__problem *problem, tow__plan *out_plan);
void tow__plan_free(tow__plan *plan);

/* Describes a plan as tow_explain() does, but for `size` and `bytes`. */
void tow__plan_explain(const tow__plan *plan, tow_route_info *out_info);

#endif
