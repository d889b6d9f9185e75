/* The arguments of the converting kernels. */
#ifndef TOW_KERNELS_CONVERT_PLAN_H
#define TOW_KERNELS_CONVERT_PLAN_H

#include "kernels/conversion.h"
#include "kernels/direct_plan.h"
#include "kernels/tile_plan.h"

enum {
    TOW__GROUP_ITEMS = 4
}; /* neighbours in the destination, which one thread stores together */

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

    uint8_t dst_unit; /* the bytes of one access of the kernel for any conversion: an item's, or 1 */
    uint8_t src_unit;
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
    tow__tile_plan tiles;
} tow__convert_tile_plan;

#endif
