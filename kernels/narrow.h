/* Conversion between float32 and the narrower types, in few instructions and with no branch, for GPUs and for
 * the host's vectors. It gives what conversion.h defines. Each `type` is a constant. */
#ifndef TOW_KERNELS_NARROW_H
#define TOW_KERNELS_NARROW_H

#include "kernels/conversion.h"

TOW__SCALAR_INLINE float tow__as_float(uint32_t bits) {
    return (tow__float32){.bits = bits}.value;
}

TOW__SCALAR_INLINE uint32_t tow__as_bits(float value) {
    return (tow__float32){.value = value}.bits;
}

/* The bits of the float32 that equals a positive, normal number of a narrow type. */
TOW__SCALAR_INLINE uint32_t tow__narrow_normal(tow__float_format format, uint32_t bits) {
    return (bits << (23 - format.fraction_bits)) + ((uint32_t)(126 + format.least_exponent) << 23);
}

/* For float16 and the two float8 types. */
TOW__SCALAR_INLINE float tow__widen_float(tow_type type, uint32_t bits) {
    tow__float_format format = tow__float_format_of(type);
    uint32_t one = 1U << format.fraction_bits, rest = bits & ((1U << format.sign_bit) - 1);
    uint32_t normal = tow__narrow_normal(format, rest);
    float small = tow__as_float(normal + (1U << 23)) - tow__as_float(tow__narrow_normal(format, one));
    uint32_t wide = (int32_t)rest < (int32_t)one ? tow__as_bits(small) : normal;
    wide |= (int32_t)rest > (int32_t)format.largest ? 0x7f800000 : 0;
    return tow__as_float(wide | (bits ^ rest) << (31 - format.sign_bit));
}

/* For the same types. Adding a power of two whose last place is the result's makes the hardware round. */
TOW__SCALAR_INLINE uint32_t tow__narrow_float(tow_type type, float value, bool saturate) {
    tow__float_format format = tow__float_format_of(type);
    uint32_t shift = 23 - format.fraction_bits;
    int32_t least = (int32_t)tow__narrow_normal(format, 1U << format.fraction_bits);
    float limit = tow__as_float(tow__narrow_normal(format, (uint32_t)format.largest + !saturate));
    float size = __builtin_fabsf(value) < limit ? __builtin_fabsf(value) : limit;
    int32_t exponent = (int32_t)(tow__as_bits(size) & 0x7f800000);
    exponent = exponent > least ? exponent : least;
    uint32_t power = (uint32_t)exponent + (shift << 23);
    uint32_t bits =
        tow__as_bits(size + tow__as_float(power)) - power + ((uint32_t)(exponent - least) >> shift);
    return (__builtin_isnan(value) ? (uint32_t)format.nan : bits) |
           tow__as_bits(value) >> 31 << format.sign_bit;
}

/* Clamps to the numbers from -limit to limit, and keeps NaN. */
TOW__SCALAR_INLINE float tow__clamp_float(float value, float limit) {
    value = value > limit ? limit : value;
    return value < -limit ? -limit : value;
}

/* The largest finite number of float16, bfloat16 or float32. */
TOW__SCALAR_INLINE float tow__largest_float(tow_type type) {
    tow__float_format format = tow__float_format_of(type);
    return tow__as_float(tow__narrow_normal(format, (uint32_t)format.largest));
}

TOW__SCALAR_INLINE uint32_t tow__narrow_bfloat16(float value) {
    uint32_t bits = tow__as_bits(value);
    return (__builtin_isnan(value) ? 0x7fc00000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* Truncates to an integer type that int32 holds, whose range is from `least` to `most`. */
TOW__SCALAR_INLINE int32_t tow__truncate_float(float value, int32_t least, int32_t most) {
    float low = value > (float)least ? value : (float)least;
    bool is_high = value >= (float)most;
    int32_t whole = (int32_t)(is_high || __builtin_isnan(value) ? 0 : low);
    return is_high ? most : whole;
}

#endif
