/* A set of addresses as a small plain value, for ledgers: an interval, or a strided box inside one. */
#ifndef TOW_LAYOUT_REGION_H
#define TOW_LAYOUT_REGION_H

#include "layout/layout.h"

#include <stdbool.h>

/* With the run, enough for any box of a five-dimensional array. Inner axes beyond it count as dense. */
#define TOW__REGION_RANK 4

typedef struct tow__region {
    uint64_t begin; /* every byte lies in [begin, end); the two are equal if there is none */
    uint64_t end;
    uint64_t run; /* bytes at each position */
    int32_t rank; /* 0: the whole interval */
    bool exact;   /* false: it holds more bytes than were asked for, so it covers nothing */
    struct {
        uint64_t extent;
        uint64_t stride; /* positive and rising */
    } axes[TOW__REGION_RANK];
} tow__region;

void tow__region_from_range(tow__region *out_region, uint64_t address, uint64_t bytes);

/* The bytes of a view that has passed tow__view_check(), in a buffer at address `base`. */
void tow__region_from_view(tow__region *out_region, const tow_view *view, uint64_t base);

/* The bytes that a layout, simple or not, reads. */
void tow__region_from_src(tow__region *out_region, const tow__layout *layout);

static inline bool tow__region_is_empty(const tow__region *region) {
    return region->begin == region->end;
}

/* False only if no byte is in both. It is false for disjoint intervals, for disjoint boxes of one array and
 * for interleaved rows or columns; where a bounded search cannot tell, it is true. */
bool tow__region_may_overlap(const tow__region *a, const tow__region *b);

/* True only if every byte of `inner` is one that `outer` was asked to hold. */
bool tow__region_covers(const tow__region *outer, const tow__region *inner);

/* Whether the two are the same value, exact or not. */
bool tow__region_equals(const tow__region *a, const tow__region *b);

/* Grows `region` to hold `other` too: unless one holds the other, to the interval around both. */
void tow__region_merge(tow__region *region, const tow__region *other);

#endif
