/* The arguments of the converting kernels. */
#ifndef TOW_KERNELS_CONVERT_PLAN_H
#define TOW_KERNELS_CONVERT_PLAN_H

#include "kernels/conversion.h"
#include "kernels/direct_plan.h"
#include "kernels/tile_plan.h"

/* A group is neighbours in the destination, which one thread stores together. */
enum {
    TOW__GROUP_ITEMS = 4,
    TOW__LONG_GROUP_ITEMS = 8, /* for some of the destinations whose items have 1 or 2 bytes */
};

/* Item n takes the number at position n % period / step. Items count in the order of the destination's axes.
 */
typedef struct tow__kernel_coefficient {
    uint64_t address; /* 0 if `value` is the only number */
    int64_t stride;
    tow__divisor period;
    tow__divisor step;
    double value;
} tow__kernel_coefficient;

typedef struct tow__converter {
    tow__cast cast;
    bool wraps;     /* from one integer to another, whose low bits it keeps */
    bool same_axis; /* both coefficients are arrays, with one period and one step */
    /* The bytes of one access: an item's, or 1 if the items are not aligned, which only the kernel for any
     * conversion allows. */
    uint8_t dst_unit;
    uint8_t src_unit;
    uint8_t group_items; /* in a direct kernel that takes groups; otherwise 0 */
    float scale_number;  /* the coefficients' `value`, for the quick kernels */
    float bias_number;
    tow__kernel_coefficient scale;
    tow__kernel_coefficient bias;
} tow__converter;

/* For few axes: a shorter argument launches sooner. The short plan is the start of the long one. */
typedef struct tow__convert_plan {
    tow__converter converter;
    tow__direct_plan units;
} tow__convert_plan;

typedef struct tow__convert_any_plan {
    tow__converter converter;
    tow__indexed_plan units;
} tow__convert_any_plan;

/* The tiles are planned as if the destination's items had the size of the source's: each destination address
 * in `tiles` is the real one, times the source's item size, over the destination's. Items count by their
 * distance from `tiles.dst`. */
typedef struct tow__convert_tile_plan {
    tow__converter converter;
    uint32_t scales_by_row; /* a coefficient is an array, but neither changes along a destination row */
    uint32_t
        only_halves; /* a float becomes one of half its size, of 2 or 4 bytes, and nothing else is done */
    tow__tile_plan tiles;
} tow__convert_tile_plan;

#endif
