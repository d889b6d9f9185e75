/* The steps of steps.h, as plain loops for the compiler to vectorise. Define STEPS as the name of the table
 * first. */
#ifndef TOW_HOST_STEPS_TABLE_H
#define TOW_HOST_STEPS_TABLE_H

#include "host/steps/fused.h"
#include "host/steps/steps.h"
#include "kernels/narrow.h"

#include <string.h>

/* Defines a step that stores `expression` for each item `x`. */
#define STEP(name, dst_type, src_type, expression)                                                 \
    static void name(void *restrict dst, const void *restrict src, size_t count, tow__cast cast) { \
        (void)cast;                                                                                \
        for (size_t i = 0; i < count; i++) {                                                       \
            src_type x;                                                                            \
            memcpy(&x, (const char *)src + i * sizeof x, sizeof x);                                \
            dst_type y = (dst_type)(expression);                                                   \
            memcpy((char *)dst + i * sizeof y, &y, sizeof y);                                      \
        }                                                                                          \
    }

/* X(constant, C type, the value of item x) */
#define INTEGERS(X)          \
    X(BOOL, uint8_t, x != 0) \
    X(INT8, int8_t, x)       \
    X(INT16, int16_t, x)     \
    X(INT32, int32_t, x)     \
    X(INT64, int64_t, x)     \
    X(UINT8, uint8_t, x)     \
    X(UINT16, uint16_t, x)   \
    X(UINT32, uint32_t, x)   \
    X(UINT64, uint64_t, x)

/* X(constant, C type, least, most) */
#define SMALL_INTEGERS(X)                   \
    X(INT8, int8_t, INT8_MIN, INT8_MAX)     \
    X(INT16, int16_t, INT16_MIN, INT16_MAX) \
    X(INT32, int32_t, INT32_MIN, INT32_MAX) \
    X(UINT8, uint8_t, 0, UINT8_MAX)         \
    X(UINT16, uint16_t, 0, UINT16_MAX)

#define WIDE_INTEGERS(X)                    \
    X(INT64, int64_t, INT64_MIN, INT64_MAX) \
    X(UINT32, uint32_t, 0, UINT32_MAX)      \
    X(UINT64, uint64_t, 0, UINT64_MAX)

#define SMALL_FLOATS(X) X(FLOAT8_E4M3FN, uint8_t) X(FLOAT8_E5M2, uint8_t) X(FLOAT16, uint16_t)

#define FROM_INTEGER(name, type, value)           \
    STEP(name##_to_BOOL, uint8_t, type, x != 0)   \
    STEP(name##_to_UINT8, uint8_t, type, value)   \
    STEP(name##_to_UINT16, uint16_t, type, value) \
    STEP(name##_to_UINT32, uint32_t, type, value) \
    STEP(name##_to_UINT64, uint64_t, type, value) \
    STEP(name##_to_FLOAT32, float, type, value)   \
    STEP(name##_to_FLOAT64, double, type, value)
INTEGERS(
    FROM_INTEGER) /* NOLINT(bugprone-signed-char-misuse): int8 is a number, and its sign is meant to extend */

#define FROM_FLOAT32(name, type, least, most) \
    STEP(FLOAT32_to_##name, type, float, tow__truncate_float(x, least, most))
SMALL_INTEGERS(FROM_FLOAT32)

#define FROM_FLOAT64(name, type, least, most)                   \
    STEP(FLOAT64_to_##name, type, double,                       \
         x >= (double)(most) ? (most)                           \
                             : (type)(__builtin_isnan(x)    ? 0 \
                                      : x > (double)(least) ? x \
                                                            : (double)(least)))
SMALL_INTEGERS(FROM_FLOAT64)
WIDE_INTEGERS(FROM_FLOAT64)

#define BOTH_WAYS(name, type)                                                  \
    STEP(name##_to_FLOAT32, float, type, tow__widen_float(TOW_TYPE_##name, x)) \
    STEP(FLOAT32_to_##name, type, float, tow__narrow_float(TOW_TYPE_##name, x, cast.saturate))
SMALL_FLOATS(BOTH_WAYS)

STEP(BFLOAT16_to_FLOAT32, uint32_t, uint16_t, (uint32_t)x << 16)
STEP(FLOAT32_to_BFLOAT16, uint16_t, float, tow__narrow_bfloat16(x))
STEP(FLOAT32_to_BOOL, uint8_t, float, x != 0)
STEP(FLOAT64_to_BOOL, uint8_t, double, x != 0)
STEP(FLOAT32_to_FLOAT64, double, float, x)
STEP(FLOAT64_to_FLOAT32, float, double, x)

TOW__SCALAR_INLINE uint32_t to_odd(double x) {
    float near = (float)x;
    return (tow__as_bits(near) - (__builtin_fabs((double)near) > __builtin_fabs(x))) | ((double)near != x);
}

STEP(round_to_odd, uint32_t, double, to_odd(x))
STEP(clamp_float, float, float,
     tow__clamp_float(x, cast.dst == TOW_TYPE_BFLOAT16 ? tow__largest_float(TOW_TYPE_BFLOAT16) : __FLT_MAX__))
STEP(clamp_double, double, double, x > __DBL_MAX__ ? __DBL_MAX__ : x < -__DBL_MAX__ ? -__DBL_MAX__ : x)
STEP(swap_2, uint16_t, uint16_t, __builtin_bswap16(x))
STEP(swap_4, uint32_t, uint32_t, __builtin_bswap32(x))
STEP(swap_8, uint64_t, uint64_t, __builtin_bswap64(x))

#define SCALE_STEP(name, type, fused)                                                               \
    static void name(void *restrict dst, const void *restrict src, size_t count, const void *scale, \
                     const void *bias, bool per_item) {                                             \
        const type *scales = scale, *biases = bias, one_scale = *scales, one_bias = *biases;        \
        for (size_t i = 0; i < count; i++) {                                                        \
            type x;                                                                                 \
            memcpy(&x, (const char *)src + i * sizeof x, sizeof x);                                 \
            x = per_item ? fused(x, scales[i], biases[i]) : fused(x, one_scale, one_bias);          \
            memcpy((char *)dst + i * sizeof x, &x, sizeof x);                                       \
        }                                                                                           \
    }
SCALE_STEP(scale_float, float, fused_float)
SCALE_STEP(scale_double, double, fused_double)

static void by_definition(void *restrict dst, const void *restrict src, size_t count, tow__cast given) {
    const tow__cast cast = {.dst = given.dst, .src = given.src, .saturate = given.saturate};
    size_t dst_size = tow__scalar_bytes(cast.dst), src_size = tow__scalar_bytes(cast.src);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, (const char *)src + i * src_size, src_size);
        bits = tow__convert_scalar(cast, bits, 1, 0);
        memcpy((char *)dst + i * dst_size, &bits, dst_size);
    }
}

#define ENTRY(dst, src) [TOW_TYPE_##dst][TOW_TYPE_##src] = src##_to_##dst,
#define INTEGER_ENTRIES(name, type, value) \
    ENTRY(BOOL, name)                      \
    ENTRY(UINT8, name)                     \
    ENTRY(UINT16, name) ENTRY(UINT32, name) ENTRY(UINT64, name) ENTRY(FLOAT32, name) ENTRY(FLOAT64, name)
#define SMALL_INTEGER_ENTRIES(name, type, least, most) ENTRY(name, FLOAT32) ENTRY(name, FLOAT64)
#define WIDE_INTEGER_ENTRIES(name, type, least, most) ENTRY(name, FLOAT64)
#define FLOAT_ENTRIES(name, type) ENTRY(name, FLOAT32) ENTRY(FLOAT32, name)

const tow__steps STEPS = {
    /* clang-format off */
    .convert = {
        INTEGERS(INTEGER_ENTRIES)
        SMALL_INTEGERS(SMALL_INTEGER_ENTRIES)
        WIDE_INTEGERS(WIDE_INTEGER_ENTRIES)
        SMALL_FLOATS(FLOAT_ENTRIES)
        FLOAT_ENTRIES(BFLOAT16, uint16_t)
        FLOAT_ENTRIES(FLOAT64, double)
        ENTRY(BOOL, FLOAT32)
        ENTRY(BOOL, FLOAT64)
    },
    /* clang-format on */
    .round_to_odd = round_to_odd,
    .clamp = {clamp_float, clamp_double},
    .swap = {swap_2, swap_4, swap_8},
    .scale = {scale_float, scale_double},
    .any = by_definition,
};

#endif
