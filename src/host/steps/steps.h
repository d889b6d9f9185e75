/* The loops from which the host builds a conversion. Each step turns a row of one type into a row of another.
 * They are written once, in table.h, and compiled for each instruction set by its own source file. Rows need
 * not be aligned, and do not overlap. */
#ifndef TOW_HOST_STEPS_STEPS_H
#define TOW_HOST_STEPS_STEPS_H

#include "kernels/conversion.h"

#include <stddef.h>

enum {
    TOW__REAL_TYPES = TOW_TYPE_FLOAT64 + 1
};

typedef void tow__step_loop(void *restrict dst, const void *restrict src, size_t count, tow__cast cast);

/* A coefficient is one number, or with `per_item` one for each item. */
typedef void tow__scale_loop(void *restrict dst, const void *restrict src, size_t count, const void *scale,
                             const void *bias, bool per_item);

typedef struct tow__steps {
    /* By destination, then source; null where a pair has no loop of its own. They take the cast's `saturate`
     * for the float8 types and float16 only. An integer from an integer keeps its low bits, and is listed as
     * unsigned. */
    tow__step_loop *convert[TOW__REAL_TYPES][TOW__REAL_TYPES];
    tow__step_loop *round_to_odd; /* float64 to float32, such that rounding once more is as good as once */
    tow__step_loop *clamp[2];     /* float32 or float64, to the finite range of the cast's destination */
    tow__step_loop *swap[3];      /* the bytes of items of 2, 4 or 8 */
    tow__scale_loop *scale[2];    /* in float32 or float64 */
    tow__step_loop *any;          /* by the definition, for a cast that is not affine */
} tow__steps;

extern const tow__steps tow__steps_baseline;
extern const tow__steps tow__steps_avx2; /* on x86-64, with fused multiply-add */

#endif
