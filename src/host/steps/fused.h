/* Fused multiply-add that needs no maths library. */
#ifndef TOW_HOST_STEPS_FUSED_H
#define TOW_HOST_STEPS_FUSED_H

#include "kernels/conversion.h"

#if defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__aarch64__)

TOW__SCALAR_INLINE float fused_float(float x, float scale, float bias) {
    return __builtin_fmaf(x, scale, bias);
}

TOW__SCALAR_INLINE double fused_double(double x, double scale, double bias) {
    return __builtin_fma(x, scale, bias);
}

#else

/* The product is exact in a wider type. The sum is rounded to odd there, by the sign of its error, so that
 * the second rounding gives what one alone would. The error of a sum that is not finite is NaN. */
#define FUSED(name, narrow, wide, wide_bits)                              \
    TOW__SCALAR_INLINE narrow name(narrow x, narrow scale, narrow bias) { \
        wide product = (wide)x * scale;                                   \
        union {                                                           \
            wide value;                                                   \
            wide_bits bits;                                               \
        } sum = {product + bias};                                         \
        wide part = sum.value - product;                                  \
        wide error = (product - (sum.value - part)) + (bias - part);      \
        if (error < 0 || error > 0)                                       \
            sum.bits = (sum.bits - ((error < 0) != (sum.value < 0))) | 1; \
        return (narrow)sum.value;                                         \
    }

__extension__ typedef __float128 quadruple;
__extension__ typedef unsigned __int128 quadruple_bits;
FUSED(fused_float, float, double, uint64_t)
FUSED(fused_double, double, quadruple, quadruple_bits)

#endif

#endif
