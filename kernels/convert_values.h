/* The quick conversions, in which every value passes through 32 bits. A thread converts several values at
 * once, so that each choice of type is made once for all of them. `count` is always a constant. The planner
 * sends only such conversions here as come out exactly as conversion.h defines them. */
#ifndef TOW_KERNELS_CONVERT_VALUES_H
#define TOW_KERNELS_CONVERT_VALUES_H

#include "kernels/convert_plan.h"
#include "kernels/narrow.h"
#include "kernels/portable.h"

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

INLINE float widen_half(uint32_t bits) {
#if defined(__NVPTX__)
    float value;
    __asm__("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((uint16_t)bits));
    return value;
#else
    return tow__widen_float(TOW_TYPE_FLOAT16, bits & 0xffff);
#endif
}

INLINE uint32_t narrow_half(float value) {
#if defined(__NVPTX__)
    uint16_t bits;
    __asm__("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
#else
    return tow__narrow_float(TOW_TYPE_FLOAT16, value, false);
#endif
}

/* Its fields are those of a float16 that is 256 times smaller, but for the NaN. */
INLINE float widen_e4m3(uint32_t bits) {
    float value = widen_half((uint32_t)(int8_t)bits << 7 & 0xbf80) * 256;
    return __builtin_fabsf(value) > 448 ? tow__as_float(0x7fc00000) : value;
}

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

/* The way back. A destination of 8 bytes is widened when it is stored. */
INLINE void encode(const tow__converter *converter, int count, uint32_t *values) {
    tow_type type = converter->cast.dst;
    bool saturate = converter->cast.saturate;
    if (type >= TOW_TYPE_FLOAT16) {
        if (saturate) {
            float limit = type == TOW_TYPE_FLOAT16    ? tow__largest_float(TOW_TYPE_FLOAT16)
                          : type == TOW_TYPE_BFLOAT16 ? tow__largest_float(TOW_TYPE_BFLOAT16)
                                                      : tow__largest_float(TOW_TYPE_FLOAT32);
            REPLACE_EACH(tow__as_bits(tow__clamp_float(tow__as_float(x), limit)));
        }
        if (type == TOW_TYPE_BFLOAT16)
            REPLACE_EACH(tow__narrow_bfloat16(tow__as_float(x)));
        else if (type == TOW_TYPE_FLOAT16)
            REPLACE_EACH(narrow_half(tow__as_float(x)));
    } else if (type == TOW_TYPE_FLOAT8_E4M3FN) {
        REPLACE_EACH(tow__narrow_float(TOW_TYPE_FLOAT8_E4M3FN, tow__as_float(x), saturate));
    } else if (type == TOW_TYPE_FLOAT8_E5M2) {
        REPLACE_EACH(tow__narrow_float(TOW_TYPE_FLOAT8_E5M2, tow__as_float(x), saturate));
    } else if (type == TOW_TYPE_BOOL) {
        REPLACE_EACH(x << 1 != 0);
    } else if (!converter->wraps) {
        bool is_signed = tow__scalar_is_signed_integer(type);
        int32_t most = (int32_t)(tow__scalar_mask(type) >> is_signed),
                least_value = is_signed ? -most - 1 : 0;
        REPLACE_EACH(tow__truncate_float(tow__as_float(x), least_value, most));
    }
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

/* Applies the coefficients to the `items` values that start at item `first`. */
INLINE void scale_items(const tow__converter *converter, uint32_t first, int items, uint32_t *values) {
    float scales[GROUP], biases[GROUP];
    uint32_t positions[GROUP] = {0};
    bool all_first = true;
    UNROLLED
    for (int j = 0; j < items; j++) {
        scales[j] = (float)converter->scale.value;
        biases[j] = (float)converter->bias.value;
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
    UNROLLED
    for (int j = 0; j < items; j++)
        values[j] = tow__as_bits(__builtin_fmaf(tow__as_float(values[j]), scales[j], biases[j]));
}

/* Converts `units` units of `items` each. Unit k starts at item `firsts[k]`, which is a real one. */
INLINE void convert_values(const tow__converter *converter, uint32_t width, int units, int items,
                           const uint32_t *firsts, uint32_t *values) {
    const int count = units * items;
    decode(converter, width, count, values);
    if (converter->scale.address || converter->bias.address) {
        UNROLLED
        for (int k = 0; k < units; k++)
            scale_items(converter, firsts[k], items, values + (ptrdiff_t)k * items);
    } else if (converter->cast.affine) {
        float scale = (float)converter->scale.value, bias = (float)converter->bias.value;
        REPLACE_EACH(tow__as_bits(__builtin_fmaf(tow__as_float(x), scale, bias)));
    }
    encode(converter, count, values);
}

/* ---- Loading and storing a unit ---- */

INLINE uint64_t lengthen(tow__cast cast, uint32_t value) {
    if (cast.dst == TOW_TYPE_FLOAT64)
        return (tow__float64){.value = tow__as_float(value)}.bits;
    return cast.src == TOW_TYPE_UINT32 ? value : (uint64_t)(int64_t)(int32_t)value;
}

INLINE void store_items(tow__cast cast, uint64_t address, uint32_t width, int items, const uint32_t *values) {
    chunk packed[2] = {{0}, {0}};
    UNROLLED
    for (int j = 0; j < items; j++) {
        uint32_t byte = (uint32_t)j * width;
        if (width == 8) {
            uint64_t wide = lengthen(cast, values[j]);
            packed[j / 2][j % 2 * 2] = (uint32_t)wide;
            packed[j / 2][j % 2 * 2 + 1] = (uint32_t)(wide >> 32);
        } else {
            packed[0][byte / 4] |= (values[j] & UINT32_MAX >> (32 - 8 * width)) << byte % 4 * 8;
        }
    }
    uint32_t bytes = (uint32_t)items * width;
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

INLINE void store_converted(tow__cast cast, int units, int items, const uint64_t *addresses, const bool *live,
                            const uint32_t *values) {
    uint32_t width = tow__scalar_bytes(cast.dst);
    if (width == 2)
        store_units_of(cast, 2, units, items, addresses, live, values);
    else if (width == 4)
        store_units_of(cast, 4, units, items, addresses, live, values);
    else if (width == 1)
        store_units_of(cast, 1, units, items, addresses, live, values);
    else
        store_units_of(cast, 8, units, items, addresses, live, values);
}

#endif
