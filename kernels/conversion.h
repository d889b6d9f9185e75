/* The definition of type conversion, one number at a time. It is plain C for NVIDIA, AMD and the host, and
 * every faster form must give the same bits, except that any NaN may stand for any other.
 *
 * | To      | Rule                                       | Out of range                 | With `saturate` |
 * |---------|--------------------------------------------|------------------------------|-----------------|
 * | a float | Rounds once, to nearest, ties to even      | Infinity; NaN in e4m3fn      | Clamps          |
 * | integer | From an integer: keeps the value           | Keeps the low bits           | Clamps          |
 * | integer | From a float, or affine: truncates         | Clamps, and NaN gives 0      | The same        |
 * | bool    | Whether the value is not zero; NaN is true |                              |                 |
 *
 * Saturation clamps infinities too, and keeps NaN. A bool that is read is 1 unless its byte is 0. */
#ifndef TOW_KERNELS_CONVERSION_H
#define TOW_KERNELS_CONVERSION_H

#include "towpath.h"

#include <stdbool.h>

/* The part of a conversion that is the same for every item. The types are real ones. */
typedef struct tow__cast {
    uint8_t dst; /* a tow_type */
    uint8_t src;
    bool dst_swapped; /* big-endian */
    bool src_swapped;
    bool saturate;
    bool affine;    /* the value is multiplied by a scale and added to a bias, with one rounding */
    bool in_double; /* that is done in float64, and otherwise in float32 */
} tow__cast;

#define TOW__SCALAR_INLINE static inline __attribute__((always_inline))

TOW__SCALAR_INLINE uint32_t tow__scalar_bytes(tow_type type) {
    /* A hexadecimal digit for each type, the first type's last. A table would be a variable on a GPU. */
    return (uint32_t)(0x8422118421842110U >> 4 * type) & 15;
}

TOW__SCALAR_INLINE bool tow__scalar_is_float(tow_type type) {
    return type >= TOW_TYPE_FLOAT8_E4M3FN;
}

TOW__SCALAR_INLINE bool tow__scalar_is_signed_integer(tow_type type) {
    return type >= TOW_TYPE_INT8 && type <= TOW_TYPE_INT64;
}

TOW__SCALAR_INLINE bool tow__scalar_fits_float32(tow_type type) {
    return tow__scalar_bytes(type) <= 2 || type == TOW_TYPE_FLOAT32;
}

/* Whether at most the order of the bytes changes. A NaN then keeps its payload. */
TOW__SCALAR_INLINE bool tow__cast_keeps_bits(tow__cast cast) {
    return cast.dst == cast.src && !cast.affine && !(cast.saturate && tow__scalar_is_float(cast.dst));
}

/* ---- Floats ------------------------------------------------------------------------------------------ */

typedef struct tow__float_format {
    uint32_t sign_bit;
    uint32_t fraction_bits;
    int32_t least_exponent; /* of a normal number */
    uint64_t largest; /* the bits of the largest finite number; those after it are what overflow gives */
    uint64_t nan;
} tow__float_format;

TOW__SCALAR_INLINE tow__float_format tow__float_format_of(tow_type type) {
    uint32_t fraction_bits = type == TOW_TYPE_FLOAT64         ? 52
                             : type == TOW_TYPE_FLOAT32       ? 23
                             : type == TOW_TYPE_FLOAT16       ? 10
                             : type == TOW_TYPE_BFLOAT16      ? 7
                             : type == TOW_TYPE_FLOAT8_E4M3FN ? 3
                                                              : 2;
    uint32_t sign_bit = 8 * tow__scalar_bytes(type) - 1;
    uint64_t infinity = ((uint64_t)1 << sign_bit) - ((uint64_t)1 << fraction_bits);
    bool has_infinity = type != TOW_TYPE_FLOAT8_E4M3FN;
    return (tow__float_format){
        .sign_bit = sign_bit,
        .fraction_bits = fraction_bits,
        .least_exponent = 2 - (1 << (sign_bit - fraction_bits - 1)),
        .largest = has_infinity ? infinity - 1 : 0x7e,
        .nan = has_infinity ? infinity | (uint64_t)1 << (fraction_bits - 1) : 0x7f,
    };
}

/* Any value of any type, exactly: `magnitude` times 2 to the power of `exponent`. */
typedef struct tow__number {
    uint64_t magnitude;
    int32_t exponent;
    bool is_negative;
    bool is_nan;
} tow__number;

/* An infinity is held as a number that is too large for every type. */
enum {
    TOW__INFINITE_EXPONENT = 1100
};

TOW__SCALAR_INLINE tow__number tow__number_from_float(tow_type type, uint64_t bits) {
    tow__float_format format = tow__float_format_of(type);
    uint64_t one = (uint64_t)1 << format.fraction_bits, rest = bits & (((uint64_t)1 << format.sign_bit) - 1);
    int32_t field = (int32_t)(rest >> format.fraction_bits);
    int32_t exponent = format.least_exponent + (field > 0 ? field - 1 : 0) - (int32_t)format.fraction_bits;
    return (tow__number){
        .magnitude = (rest & (one - 1)) | (field > 0 ? one : 0),
        .exponent = rest > format.largest ? TOW__INFINITE_EXPONENT : exponent,
        .is_negative = bits >> format.sign_bit & 1,
        .is_nan = rest > format.largest + 1 || rest == format.nan,
    };
}

/* Divides by 2 to the power of `shift`, which is 1 or more, and rounds to nearest, ties to even. */
TOW__SCALAR_INLINE uint64_t tow__shift_to_nearest(uint64_t value, int32_t shift) {
    if (shift > 64)
        return 0;
    uint64_t kept = value >> (shift - 1) >> 1, dropped = value << (64 - shift);
    return kept + ((dropped | (kept & 1)) > (uint64_t)1 << 63);
}

TOW__SCALAR_INLINE uint64_t tow__number_to_float(tow_type type, tow__number number, bool saturate) {
    tow__float_format format = tow__float_format_of(type);
    uint64_t sign = (uint64_t)number.is_negative << format.sign_bit;
    if (number.is_nan)
        return sign | format.nan;
    if (number.magnitude == 0)
        return sign;
    int32_t zeros = __builtin_clzll(number.magnitude);
    int32_t above_least = number.exponent + 63 - zeros - format.least_exponent;
    int32_t shift = 63 - (int32_t)format.fraction_bits - (above_least < 0 ? above_least : 0);
    /* The leading bit of a normal number adds the last 1 to the exponent's field, and so does a carry. */
    uint64_t bits = ((uint64_t)(above_least < 0 ? 0 : above_least) << format.fraction_bits) +
                    tow__shift_to_nearest(number.magnitude << zeros, shift);
    return sign | (bits > format.largest ? format.largest + !saturate : bits);
}

/* ---- Integers ---------------------------------------------------------------------------------------- */

TOW__SCALAR_INLINE uint64_t tow__scalar_mask(tow_type type) {
    /* NOLINTNEXTLINE(clang-analyzer-core.BitwiseShift): a real type has 1 to 8 bytes */
    return UINT64_MAX >> (64 - 8 * tow__scalar_bytes(type));
}

TOW__SCALAR_INLINE tow__number tow__number_from_integer(tow_type type, uint64_t bits) {
    uint64_t mask = tow__scalar_mask(type);
    bool is_negative = tow__scalar_is_signed_integer(type) && bits > mask / 2;
    uint64_t magnitude = is_negative ? (0 - bits) & mask : bits;
    return (tow__number){.magnitude = type == TOW_TYPE_BOOL ? bits != 0 : magnitude,
                         .is_negative = is_negative};
}

/* The whole part of the magnitude, or UINT64_MAX if it is more. */
TOW__SCALAR_INLINE uint64_t tow__number_truncate(tow__number number) {
    if (number.is_nan || number.magnitude == 0 || number.exponent <= -64)
        return 0;
    if (number.exponent <= 0)
        return number.magnitude >> -number.exponent;
    return number.exponent > __builtin_clzll(number.magnitude) ? UINT64_MAX
                                                               : number.magnitude << number.exponent;
}

TOW__SCALAR_INLINE uint64_t tow__number_to_integer(tow_type type, tow__number number, bool clamp) {
    if (type == TOW_TYPE_BOOL)
        return number.magnitude != 0;
    uint64_t mask = tow__scalar_mask(type), whole = tow__number_truncate(number);
    uint64_t most = tow__scalar_is_signed_integer(type) ? mask / 2 + number.is_negative
                    : number.is_negative                ? 0
                                                        : mask;
    whole = clamp && whole > most ? most : whole;
    return (number.is_negative ? 0 - whole : whole) & mask;
}

/* ---- The conversion ---------------------------------------------------------------------------------- */

TOW__SCALAR_INLINE uint64_t tow__scalar_swap(tow_type type, uint64_t bits) {
    return __builtin_bswap64(bits) >> (64 - 8 * tow__scalar_bytes(type));
}

TOW__SCALAR_INLINE tow__number tow__number_from_scalar(tow_type type, uint64_t bits) {
    return tow__scalar_is_float(type) ? tow__number_from_float(type, bits)
                                      : tow__number_from_integer(type, bits);
}

typedef union tow__float32 {
    uint32_t bits;
    float value;
} tow__float32;

typedef union tow__float64 {
    uint64_t bits;
    double value;
} tow__float64;

/* Only a 64-bit integer is rounded on its way in. */
TOW__SCALAR_INLINE tow__number tow__number_scale(tow__number number, bool in_double, double scale,
                                                 double bias) {
    if (in_double) {
        tow__float64 x = {tow__number_to_float(TOW_TYPE_FLOAT64, number, false)};
        x.value = __builtin_fma(x.value, scale, bias);
        return tow__number_from_float(TOW_TYPE_FLOAT64, x.bits);
    }
    tow__float32 x = {(uint32_t)tow__number_to_float(TOW_TYPE_FLOAT32, number, false)};
    x.value = __builtin_fmaf(x.value, (float)scale, (float)bias);
    return tow__number_from_float(TOW_TYPE_FLOAT32, x.bits);
}

/* Converts one scalar. Both `bits` and the result are its bytes as a little-endian load gives them, with
 * zeros above. `scale` and `bias` count only if the cast is affine. */
TOW__SCALAR_INLINE uint64_t tow__convert_scalar(tow__cast cast, uint64_t bits, double scale, double bias) {
    if (cast.src_swapped)
        bits = tow__scalar_swap(cast.src, bits);
    if (!tow__cast_keeps_bits(cast)) {
        tow__number number = tow__number_from_scalar(cast.src, bits);
        if (cast.affine)
            number = tow__number_scale(number, cast.in_double, scale, bias);
        bool clamp = cast.saturate || cast.affine || tow__scalar_is_float(cast.src);
        bits = tow__scalar_is_float(cast.dst) ? tow__number_to_float(cast.dst, number, cast.saturate)
                                              : tow__number_to_integer(cast.dst, number, clamp);
    }
    return cast.dst_swapped ? tow__scalar_swap(cast.dst, bits) : bits;
}

#endif
