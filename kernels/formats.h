/* Conversion between float32 and the narrower floats in a kernel, by the GPU's own instructions where it has
 * them. Each gives what conversion.h defines. A pair's first number goes in the low bits. */
#ifndef TOW_KERNELS_FORMATS_H
#define TOW_KERNELS_FORMATS_H

#include "kernels/narrow.h"
#include "kernels/portable.h"

INLINE float widen_half(uint32_t bits) {
#if defined(__NVPTX__)
    float value;
    __asm__("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((uint16_t)bits));
    return value;
#else
    return tow__widen_float(TOW_TYPE_FLOAT16, bits & 0xffff);
#endif
}

INLINE float widen_e4m3(uint32_t bits) {
#if NVIDIA_ARCHITECTURE >= 900
    uint32_t halves;
    __asm__("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"((uint16_t)bits));
    return widen_half(halves);
#else
    /* Its fields are those of a float16 that is 256 times smaller, but for the NaN. */
    float value = widen_half((uint32_t)(int8_t)bits << 7 & 0xbf80) * 256;
    return __builtin_fabsf(value) > 448 ? tow__as_float(0x7fc00000) : value;
#endif
}

INLINE uint32_t narrow_half_pair(float first, float second) {
#if NVIDIA_ARCHITECTURE >= 900
    uint32_t pair;
    __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
#elif defined(__NVPTX__)
    uint16_t low, high;
    __asm__("cvt.rn.f16.f32 %0, %1;" : "=h"(low) : "f"(first));
    __asm__("cvt.rn.f16.f32 %0, %1;" : "=h"(high) : "f"(second));
    return low | (uint32_t)high << 16;
#else
    return tow__narrow_float(TOW_TYPE_FLOAT16, first, false) |
           tow__narrow_float(TOW_TYPE_FLOAT16, second, false) << 16;
#endif
}

INLINE uint32_t narrow_bfloat16_pair(float first, float second) {
#if NVIDIA_ARCHITECTURE >= 900
    uint32_t pair;
    __asm__("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
#else
    return tow__narrow_bfloat16(first) | tow__narrow_bfloat16(second) << 16;
#endif
}

/* `type` is a constant. */
INLINE uint32_t narrow_float8_pair(tow_type type, float first, float second, bool saturate) {
#if NVIDIA_ARCHITECTURE >= 900
    uint16_t pair;
    if (type == TOW_TYPE_FLOAT8_E4M3FN)
        __asm__("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(second), "f"(first));
    else
        __asm__("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(second), "f"(first));
    /* The instruction always saturates, and overflow gives the pattern after the largest number. */
    const float last_to_fit = type == TOW_TYPE_FLOAT8_E4M3FN ? 464 : 0x1.dffffep15F;
    const float limit = saturate ? __builtin_inff() : last_to_fit;
    uint32_t bits = pair;
    bits = __builtin_fabsf(first) > limit ? bits + 1 : bits;
    return __builtin_fabsf(second) > limit ? bits + 0x100 : bits;
#else
    return tow__narrow_float(type, first, saturate) | tow__narrow_float(type, second, saturate) << 8;
#endif
}

#endif
