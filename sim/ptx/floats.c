/* Arithmetic, comparisons and conversions of floats. All are computed in double, which rounds a second time
 * without harm for all but a fused multiply-add. An approximate instruction gets the exact answer, so its
 * last bits may differ from a GPU's. */
#include "sim/ptx/formats.h"
#include "sim/ptx/machine.h"

#include <fenv.h>
#include <float.h>
#include <math.h>

#define DIRECTED (PTX_FLAG(rz) | PTX_FLAG(rm) | PTX_FLAG(rp))
#define INTEGRAL (PTX_FLAG(rni) | PTX_FLAG(rzi) | PTX_FLAG(rmi) | PTX_FLAG(rpi))
#define FLOAT32_NAN 0x7fffffff
#define FLOAT64_QUIET (UINT64_C(1) << 51)

typedef union pun {
    uint64_t bits;
    double wide;
    float narrow;
} pun;

static inline bool is_packed(ptx_type type) {
    return type == PTX_f16x2 || type == PTX_bf16x2 || type == PTX_e4m3x2 || type == PTX_e5m2x2;
}

static inline double widen(ptx_type type, uint32_t flags, uint64_t bits) {
    double value = type == PTX_f32   ? (pun){bits}.narrow
                   : type == PTX_f64 ? (pun){bits}.wide
                                     : ptx_format_widen(type, bits);
    if (!(flags & PTX_FLAG(ftz)))
        return value;
    double least = type == PTX_f32 ? FLT_MIN : type == PTX_f64 ? DBL_MIN : ptx_format_least_normal(type);
    return fabs(value) < least ? copysign(0, value) : value;
}

static inline uint64_t narrow(ptx_type type, uint32_t flags, double value) {
    if (flags & PTX_FLAG(sat))
        value = value > 1 ? 1 : value > 0 ? value : 0;
    if ((flags & PTX_FLAG(relu)) && value <= 0)
        value = 0;
    bool flushes = flags & PTX_FLAG(ftz);
    pun result = {0};
    if (type == PTX_f64) {
        result.wide = flushes && fabs(value) < DBL_MIN ? copysign(0, value) : value;
    } else if (type != PTX_f32) {
        result.bits = ptx_format_narrow(type, value, flags);
    } else if (isnan(value)) {
        result.bits = FLOAT32_NAN;
    } else {
        result.narrow = (float)value;
        result.bits &= flushes && fabsf(result.narrow) < FLT_MIN ? UINT32_C(1) << 31 : UINT32_MAX;
    }
    return result.bits;
}

static void set_rounding(uint32_t flags, bool is_over) {
    if (flags & DIRECTED)
        fesetround(is_over                ? FE_TONEAREST
                   : flags & PTX_FLAG(rz) ? FE_TOWARDZERO
                   : flags & PTX_FLAG(rm) ? FE_DOWNWARD
                                          : FE_UPWARD);
}

typedef double operation(ptx_modifiers is, double a, double b, double c);

static inline __attribute__((always_inline)) uint64_t apply(operation *compute, ptx_modifiers is, uint64_t a,
                                                            uint64_t b, uint64_t c) {
    uint64_t result = 0;
    for (unsigned shift = 0; shift <= (is_packed(is.type) ? 16 : 0); shift += 16)
        result |= narrow(is.type, is.flags,
                         compute(is, widen(is.type, is.flags, a >> shift),
                                 widen(is.type, is.flags, b >> shift), widen(is.type, is.flags, c >> shift)))
                  << shift;
    return result;
}

/* The commonest form gets a loop of its own, in which all the choices above fall away. */
#define FLOAT_EACH(name, expression)                                                                  \
    static inline double name##_of(ptx_modifiers is, double a, double b, double c) {                  \
        (void)is, (void)b, (void)c;                                                                   \
        return (expression);                                                                          \
    }                                                                                                 \
    static PTX_EACH(name##_plain, apply(name##_of, (ptx_modifiers){.type = PTX_f32}, a, b, c)) static \
        __attribute__((noinline))                                                                     \
        PTX_EACH(name##_any, apply(name##_of, is, a, b, c)) void name(                                \
            ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {                              \
        set_rounding(in->is.flags, false);                                                            \
        (in->is.type == PTX_f32 && !in->is.flags ? name##_plain : name##_any)(warp, in, lanes);       \
        set_rounding(in->is.flags, true);                                                             \
    }

/* Makes the last bit odd if the exact value is `error` away. A second rounding then gives what a single one
 * would. */
static double round_to_odd(double value, double error) {
    return error != 0 && isfinite(error) && !((pun){.wide = value}.bits & 1)
               ? nextafter(value, copysign(INFINITY, error))
               : value;
}

static inline double fuse(ptx_modifiers is, double a, double b, double c) {
    if (is.type == PTX_f32)
        return fmaf((float)a, (float)b, (float)c);
    if (is.type == PTX_f64)
        return fma(a, b, c);
    double product = a * b, sum = product + c, part = sum - product;
    return round_to_odd(sum, (product - (sum - part)) + (c - part));
}

static inline double divide(ptx_modifiers is, double a, double b) {
    if ((is.flags & PTX_FLAG(approx)) && fabs(b) > 0x1p126)
        return a * copysign(0, b);
    /* A quotient is flushed before it is rounded up. */
    double quotient = a / b;
    bool is_flushed = (is.flags & PTX_FLAG(ftz)) && (is.flags & DIRECTED) && fabs(quotient) < FLT_MIN;
    return is_flushed ? copysign(0, quotient) : quotient;
}

/* Arithmetic on a float64 NaN gives it back quiet, with its sign and payload. */
static inline double unless_nan(double operand, double result) {
    return isnan(operand) ? (pun){(pun){.wide = operand}.bits | FLOAT64_QUIET}.wide : result;
}

static inline double choose(ptx_modifiers is, double a, double b, bool wants_least) {
    bool is_negative = !signbit(a) != !signbit(b);
    if (is.flags & PTX_FLAG(abs)) {
        a = fabs(a);
        b = fabs(b);
    }
    bool is_less = a < b || (a == b && signbit(a));
    double chosen = isunordered(a, b)        ? (is.flags & PTX_FLAG(NaN) ? NAN
                                                : isnan(a)               ? unless_nan(b, b)
                                                                         : a)
                    : is_less == wants_least ? a
                                             : b;
    return is.flags & PTX_FLAG(xorsign) ? copysign(chosen, is_negative ? -1 : 1) : chosen;
}

/* The quick forms for float64 read and write only the upper word. */
static inline double coarse(ptx_modifiers is, double value) {
    uint32_t quick = PTX_FLAG(approx) | PTX_FLAG(ftz);
    return is.type == PTX_f64 && (is.flags & quick) == quick
               ? (pun){(pun){.wide = value}.bits >> 32 << 32}.wide
               : value;
}

FLOAT_EACH(ptx_float_add, a + b)
FLOAT_EACH(ptx_float_subtract, a - b)
FLOAT_EACH(ptx_float_multiply, (a * b))
FLOAT_EACH(ptx_float_fuse, fuse(is, a, b, c))
FLOAT_EACH(ptx_float_divide, divide(is, a, b))
FLOAT_EACH(ptx_float_absolute, unless_nan(a, fabs(a)))
FLOAT_EACH(ptx_float_negate, unless_nan(a, -a))
FLOAT_EACH(ptx_float_least, choose(is, a, b, true))
FLOAT_EACH(ptx_float_greatest, choose(is, a, b, false))
FLOAT_EACH(ptx_reciprocal, coarse(is, 1 / coarse(is, a)))
FLOAT_EACH(ptx_root, sqrt(a))
FLOAT_EACH(ptx_reciprocal_root, coarse(is, 1 / sqrt(coarse(is, a))))
FLOAT_EACH(ptx_sine, sin(a))
FLOAT_EACH(ptx_cosine, cos(a))
FLOAT_EACH(ptx_logarithm, log2(a))
FLOAT_EACH(ptx_power, exp2(a))
FLOAT_EACH(ptx_tanh, tanh(a))

uint64_t ptx_float_atomic(ptx_modifiers is, uint64_t old, uint64_t operand, bool is_global) {
    is.flags = is_global && is.type == PTX_f32 ? PTX_FLAG(ftz) : 0;
    if (is.type == PTX_f64 && is_global && (isnan((pun){operand}.wide) || isnan((pun){old}.wide)))
        return isnan((pun){operand}.wide) ? operand : old;
    if (is.mode == PTX_MODE_add)
        return apply(ptx_float_add_of, is, old, operand, 0);
    return apply(is.mode == PTX_MODE_min ? ptx_float_least_of : ptx_float_greatest_of, is, old, operand, 0);
}

static uint64_t copy_sign(ptx_modifiers is, uint64_t from, uint64_t to) {
    uint64_t sign = UINT64_C(1) << (ptx_type_bits(is.type) - 1);
    return (from & sign) | (to & ~sign);
}

/* PTX counts zero as normal. */
static bool classify(ptx_modifiers is, uint64_t bits) {
    double value = widen(is.type, 0, bits);
    bool is_subnormal = value != 0 && widen(is.type, PTX_FLAG(ftz), bits) == 0;
    switch (is.mode) {
    case PTX_MODE_finite:
        return isfinite(value);
    case PTX_MODE_infinite:
        return isinf(value);
    case PTX_MODE_number:
        return !isnan(value);
    case PTX_MODE_notanumber:
        return isnan(value);
    case PTX_MODE_normal:
        return isfinite(value) && !is_subnormal;
    default:
        return is_subnormal;
    }
}

PTX_EACH(ptx_copy_sign, copy_sign(is, a, b))
PTX_EACH(ptx_classify, classify(is, a))

/* ---- Comparisons ---- */

static bool compare(ptx_modifiers is, uint64_t a, uint64_t b) {
    /* A bit each for less, equal, greater and unordered. */
    static const uint8_t outcomes[] = {
        [PTX_MODE_eq] = 2,  [PTX_MODE_ne] = 5,   [PTX_MODE_lt] = 1,   [PTX_MODE_le] = 3,
        [PTX_MODE_gt] = 4,  [PTX_MODE_ge] = 6,   [PTX_MODE_equ] = 10, [PTX_MODE_neu] = 13,
        [PTX_MODE_ltu] = 9, [PTX_MODE_leu] = 11, [PTX_MODE_gtu] = 12, [PTX_MODE_geu] = 14,
        [PTX_MODE_num] = 7, [PTX_MODE_nan] = 8};
    double x = widen(is.source_type, is.flags, a), y = widen(is.source_type, is.flags, b);
    return is.mode < sizeof outcomes && outcomes[is.mode] >> (isunordered(x, y) ? 3 : (x >= y) + (x > y)) & 1;
}

/* Packed halves give two predicates, or the two halves of one result. */
void ptx_float_compare(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    const uint64_t *a = ptx_source(warp, in->sources[0]), *b = ptx_source(warp, in->sources[1]);
    uint64_t *first = warp->frame->registers[in->results[0]],
             *second = warp->frame->registers[in->results[1]];
    PTX_EACH_LANE (lane, lanes) {
        bool low = compare(in->is, a[lane], b[lane]);
        if (!is_packed(in->is.source_type)) {
            ptx_write_comparison(warp, in, lane, low);
            continue;
        }
        ptx_write_comparison(warp, in, lane, compare(in->is, a[lane] >> 16, b[lane] >> 16));
        uint64_t high = first[lane];
        ptx_write_comparison(warp, in, lane, low);
        first[lane] = (first[lane] & 0xffff) | high << 16;
        second[lane] = high;
    }
}

/* ---- Conversions ---- */

static double round_to_whole(uint32_t flags, double value) {
    return !(flags & INTEGRAL)     ? value
           : flags & PTX_FLAG(rzi) ? trunc(value)
           : flags & PTX_FLAG(rmi) ? floor(value)
           : flags & PTX_FLAG(rpi) ? ceil(value)
                                   : nearbyint(value);
}

static uint64_t to_integer(ptx_modifiers is, double value) {
    unsigned bits = ptx_type_bits(is.type);
    bool is_signed = ptx_type_is_signed(is.type);
    uint64_t top = UINT64_C(1) << (bits - 1), most = is_signed ? top - 1 : top - 1 + top;
    if (isnan(value))
        return is.source_type == PTX_f64 || bits == 64 ? ptx_extend(top, bits, is_signed) : 0;
    if (value >= (double)most)
        return most;
    if (!is_signed)
        return value > 0 ? (uint64_t)value : 0;
    return value <= -(double)top ? -top : (uint64_t)(int64_t)value;
}

static double from_integer(ptx_modifiers is, uint64_t bits) {
    bool is_signed = ptx_type_is_signed(is.source_type);
    bits = ptx_extend(bits, ptx_type_bits(is.source_type), is_signed);
    long double exact = is_signed ? (long double)(int64_t)bits : (long double)bits;
    double value = (double)exact;
    return bits == 0 ? 0 : is.type == PTX_f64 ? value : round_to_odd(value, (double)(exact - value));
}

/* Most conversions give one fixed NaN. Those to or from float64, and those that only move bits, keep the sign
 * and as much of the payload as fits. */
static uint64_t convert_nan(ptx_modifiers is, uint64_t bits) {
    bool only_moves = (is.source_type == PTX_bf16 && is.type == PTX_f32) || (is.flags & PTX_FLAG(rna));
    bool is_wide = is.source_type == PTX_f64 || is.type == PTX_f64;
    if ((is.flags & PTX_FLAG(sat)) || (!is_wide && !only_moves))
        return narrow(is.type, is.flags, NAN);
    if (is.source_type == PTX_f32 && (is.flags & PTX_FLAG(ftz)))
        bits = FLOAT32_NAN;
    return ptx_format_carry_nan(is.type, is.source_type, bits, is_wide);
}

static uint64_t convert_one(ptx_modifiers is, uint64_t bits) {
    /* Here .ftz is only for the end that is float32. */
    uint32_t flags = is.flags & ~PTX_FLAG(ftz);
    double value =
        ptx_type_is_float(is.source_type)
            ? round_to_whole(flags, widen(is.source_type, is.source_type == PTX_f32 ? is.flags : flags, bits))
            : from_integer(is, bits);
    if (isnan(value) && ptx_type_is_float(is.type))
        return convert_nan(is, bits);
    return ptx_type_is_float(is.type) ? narrow(is.type, is.type == PTX_f32 ? is.flags : flags, value)
                                      : to_integer(is, value);
}

/* Of two sources, the first gives the upper half. */
static uint64_t convert(ptx_modifiers is, uint64_t a, uint64_t b) {
    if (!is_packed(is.type))
        return convert_one(is, a);
    bool has_one_source = is_packed(is.source_type);
    uint64_t high = has_one_source ? a >> ptx_type_bits(is.source_type) / 2 : a;
    return convert_one(is, high) << ptx_type_bits(is.type) / 2 | convert_one(is, has_one_source ? a : b);
}

static __attribute__((noinline)) PTX_EACH(convert_lanes, convert(is, a, b))

    void ptx_convert_float(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    set_rounding(in->is.flags, false);
    convert_lanes(warp, in, lanes);
    set_rounding(in->is.flags, true);
}
