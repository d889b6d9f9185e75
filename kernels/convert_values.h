/* The quick conversions, in which every value passes through 32 bits. A thread converts several values at
 * once, so that each choice of type is made once for all of them. `count` is always a constant. The planner
 * sends only such conversions here as come out exactly as conversion.h defines them. */
#ifndef TOW_KERNELS_CONVERT_VALUES_H
#define TOW_KERNELS_CONVERT_VALUES_H

#include "kernels/convert_plan.h"
#include "kernels/formats.h"

enum {
    GROUP = TOW__GROUP_ITEMS
};

/* Replaces each of the `count` words `x` in `values`. */
#define REPLACE_EACH(expression)                \
    do {                                        \
        UNROLLED                                \
        for (int i = 0; i < count; i++) {       \
            const uint32_t x = values[i];       \
            values[i] = (uint32_t)(expression); \
        }                                       \
    } while (0)

/* In each of `units` units of `items` words, joins the first `joined` words two by two, as `x` and `y`. */
#define JOIN_PAIRS(joined, expression)                                                      \
    do {                                                                                    \
        UNROLLED                                                                            \
        for (int i = 0; i < units * items; i++) {                                           \
            const int j = i % items;                                                        \
            if (j == 0 || 2 * j < (joined)) {                                               \
                const uint32_t x = values[i + j], y = (joined) > 1 ? values[i + j + 1] : 0; \
                values[i] = (uint32_t)(expression);                                         \
            }                                                                               \
        }                                                                                   \
    } while (0)

/* An item of 8 bytes as a word: a float64 rounded to float32, or the low half of an integer. */
INLINE uint32_t shorten(tow_type type, uint32_t low, uint32_t high) {
    return type == TOW_TYPE_FLOAT64 ? tow__as_bits((float)(tow__float64){low | (uint64_t)high << 32}.value)
                                    : low;
}

/* Turns items of `width` bytes (0 if that is no constant) into float32, or into int32 if the conversion
 * wraps. */
INLINE void decode(const tow__converter *converter, uint32_t width, int count, uint32_t *values) {
    tow_type type = converter->cast.src;
    bool one = width <= 1, two = width == 0 || width == 2;
    if (two && type == TOW_TYPE_BFLOAT16) {
        REPLACE_EACH(x << 16);
    } else if (two && type == TOW_TYPE_FLOAT16) {
        REPLACE_EACH(tow__as_bits(widen_half(x)));
    } else if (one && type == TOW_TYPE_FLOAT8_E4M3FN) {
        REPLACE_EACH(tow__as_bits(widen_e4m3(x)));
    } else if (one && type == TOW_TYPE_FLOAT8_E5M2) {
        REPLACE_EACH(tow__as_bits(widen_half(x << 8)));
    } else if (!tow__scalar_is_float(type)) {
        if (one && type == TOW_TYPE_BOOL)
            REPLACE_EACH(x != 0);
        else if (one && type == TOW_TYPE_INT8)
            REPLACE_EACH((int8_t)x);
        else if (two && type == TOW_TYPE_INT16)
            REPLACE_EACH((int16_t)x);
        if (!converter->wraps)
            REPLACE_EACH(tow__as_bits((float)(int32_t)x));
    }
}

INLINE void encode_wide_float(tow__cast cast, int units, int items, uint32_t *values) {
    const int count = units * items;
    if (cast.saturate) {
        float limit = cast.dst == TOW_TYPE_FLOAT16    ? tow__largest_float(TOW_TYPE_FLOAT16)
                      : cast.dst == TOW_TYPE_BFLOAT16 ? tow__largest_float(TOW_TYPE_BFLOAT16)
                                                      : tow__largest_float(TOW_TYPE_FLOAT32);
        REPLACE_EACH(tow__as_bits(tow__clamp_float(tow__as_float(x), limit)));
    }
    if (cast.dst == TOW_TYPE_BFLOAT16)
        JOIN_PAIRS(items, narrow_bfloat16_pair(tow__as_float(x), tow__as_float(y)));
    else if (cast.dst == TOW_TYPE_FLOAT16)
        JOIN_PAIRS(items, narrow_half_pair(tow__as_float(x), tow__as_float(y)));
}

INLINE void encode_float8(tow_type type, bool saturate, int units, int items, uint32_t *values) {
    JOIN_PAIRS(items, narrow_float8_pair(type, tow__as_float(x), tow__as_float(y), saturate));
    JOIN_PAIRS(items / 2, x | y << 16);
}

INLINE void encode_integer(const tow__converter *converter, int units, int items, uint32_t *values) {
    const int count = units * items;
    tow_type type = converter->cast.dst;
    if (type == TOW_TYPE_BOOL) {
        REPLACE_EACH(x << 1 != 0);
    } else if (!converter->wraps) {
        bool is_signed = tow__scalar_is_signed_integer(type);
        int32_t most = (int32_t)(tow__scalar_mask(type) >> is_signed),
                least_value = is_signed ? -most - 1 : 0;
        REPLACE_EACH(tow__truncate_float(tow__as_float(x), least_value, most));
    }
    if (converter->dst_unit == 1) {
        JOIN_PAIRS(items, (x & 0xff) | (y & 0xff) << 8);
        JOIN_PAIRS(items / 2, x | y << 16);
    } else if (converter->dst_unit == 2) {
        JOIN_PAIRS(items, (x & 0xffff) | y << 16);
    }
}

/* The way back. Items of 1 and 2 bytes are packed into the first words of their unit. Those of 8 bytes are
 * widened when they are stored. */
INLINE void encode(const tow__converter *converter, int units, int items, uint32_t *values) {
    tow__cast cast = converter->cast;
    if (cast.dst >= TOW_TYPE_FLOAT16)
        encode_wide_float(cast, units, items, values);
    else if (cast.dst == TOW_TYPE_FLOAT8_E4M3FN)
        encode_float8(TOW_TYPE_FLOAT8_E4M3FN, cast.saturate, units, items, values);
    else if (cast.dst == TOW_TYPE_FLOAT8_E5M2)
        encode_float8(TOW_TYPE_FLOAT8_E5M2, cast.saturate, units, items, values);
    else
        encode_integer(converter, units, items, values);
}

/* ---- Coefficients. There are fewer than 2^31 items. ---- */

/* The positions of `items` items, from item `first` on. Returns whether they are all the first one. */
INLINE bool find_positions(const tow__kernel_coefficient *coefficient, uint32_t first, int items,
                           uint32_t *positions) {
    uint32_t period = (uint32_t)(coefficient->period.value_and_shift >> 8);
    uint32_t step = (uint32_t)(coefficient->step.value_and_shift >> 8);
    uint64_t number = first;
    number = tow__divide_narrow(&number, coefficient->period);
    uint32_t in_period = (uint32_t)number, in_step = tow__divide_narrow(&number, coefficient->step);
    positions[0] = (uint32_t)number;
    if (items == 1 || (in_step + GROUP <= step && in_period + GROUP <= period))
        return true;
    UNROLLED
    for (int j = 1; j < items; j++) {
        bool starts_again = ++in_period == period, advances = ++in_step == step;
        positions[j] = starts_again ? 0 : positions[j - 1] + advances;
        in_step = starts_again || advances ? 0 : in_step;
        in_period = starts_again ? 0 : in_period;
    }
    return false;
}

INLINE void load_coefficients(const tow__kernel_coefficient *coefficient, const uint32_t *positions,
                              bool all_first, int items, float *numbers) {
    UNROLLED
    for (int j = 0; j < items; j++) {
        if (j > 0 && all_first)
            numbers[j] = numbers[0];
        else
            numbers[j] =
                tow__as_float(GLOBAL(any32,
                                     coefficient->address + (uint64_t)((int64_t)(int32_t)positions[j] *
                                                                       (int32_t)coefficient->stride),
                                     false));
    }
}

/* Finds the coefficients of the `items` items that start at item `first`. */
INLINE void find_coefficients(const tow__converter *converter, uint32_t first, int items, float *scales,
                              float *biases) {
    uint32_t positions[GROUP] = {0};
    bool all_first = true;
    UNROLLED
    for (int j = 0; j < items; j++) {
        scales[j] = converter->scale_number;
        biases[j] = converter->bias_number;
    }
    if (converter->scale.address) {
        all_first = find_positions(&converter->scale, first, items, positions);
        load_coefficients(&converter->scale, positions, all_first, items, scales);
    }
    if (converter->bias.address) {
        if (!converter->same_axis)
            all_first = find_positions(&converter->bias, first, items, positions);
        load_coefficients(&converter->bias, positions, all_first, items, biases);
    }
}

INLINE void scale_evenly(float scale, float bias, int count, uint32_t *values) {
    REPLACE_EACH(tow__as_bits(__builtin_fmaf(tow__as_float(x), scale, bias)));
}

/* Applies any coefficients to `units` units of `items` each. Unit k starts at item `firsts[k]`, which is a
 * real one. */
INLINE void scale_units(const tow__converter *converter, int units, int items, const uint32_t *firsts,
                        uint32_t *values) {
    if (converter->scale.address || converter->bias.address) {
        UNROLLED
        for (int k = 0; k < units; k++) {
            float scales[GROUP], biases[GROUP];
            find_coefficients(converter, firsts[k], items, scales, biases);
            UNROLLED
            for (int j = 0; j < items; j++)
                scale_evenly(scales[j], biases[j], 1, &values[k * items + j]);
        }
    } else if (converter->cast.affine) {
        scale_evenly(converter->scale_number, converter->bias_number, units * items, values);
    }
}

/* Converts such units, whose items had `width` bytes (0 if that is no constant). */
INLINE void convert_values(const tow__converter *converter, uint32_t width, int units, int items,
                           const uint32_t *firsts, uint32_t *values) {
    decode(converter, width, units * items, values);
    scale_units(converter, units, items, firsts, values);
    encode(converter, units, items, values);
}

/* ---- Storing a unit ---- */

INLINE uint64_t lengthen(tow__cast cast, uint32_t value) {
    if (cast.dst == TOW_TYPE_FLOAT64)
        return (tow__float64){.value = tow__as_float(value)}.bits;
    return cast.src == TOW_TYPE_UINT32 ? value : (uint64_t)(int64_t)(int32_t)value;
}

INLINE void store_items(tow__cast cast, uint64_t address, uint32_t width, int items, const uint32_t *values) {
    const uint32_t bytes = (uint32_t)items * width;
    chunk packed[2] = {{0}, {0}};
    UNROLLED
    for (uint32_t word = 0; 4 * word < bytes; word++)
        packed[word / 4][word % 4] =
            width == 8 ? (uint32_t)(lengthen(cast, values[word / 2]) >> word % 2 * 32) : values[word];
    store_unit(address, bytes < 16 ? bytes : 16, packed[0]);
    if (bytes > 16)
        store_unit(address + 16, 16, packed[1]);
}

INLINE void store_units_of(tow__cast cast, uint32_t width, int units, int items, const uint64_t *addresses,
                           const bool *live, const uint32_t *values) {
    UNROLLED
    for (int k = 0; k < units; k++)
        if (live[k])
            store_items(cast, addresses[k], width, items, values + (ptrdiff_t)k * items);
}

/* A unit of more than a group has items of 1 or 2 bytes. */
INLINE void store_converted(const tow__converter *converter, int units, int items, const uint64_t *addresses,
                            const bool *live, const uint32_t *values) {
    uint32_t width = converter->dst_unit;
    if (width == 2)
        store_units_of(converter->cast, 2, units, items, addresses, live, values);
    else if (width == 1 || items > GROUP)
        store_units_of(converter->cast, 1, units, items, addresses, live, values);
    else if (width == 4)
        store_units_of(converter->cast, 4, units, items, addresses, live, values);
    else
        store_units_of(converter->cast, 8, units, items, addresses, live, values);
}

#endif
