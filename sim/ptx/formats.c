#include "sim/ptx/formats.h"

#include <math.h>

typedef struct format {
    int exponent_bits;
    int fraction_bits;
    int padding_bits;  /* below the fraction */
    bool has_infinity; /* if not, only the largest pattern is special, and that is NaN */
} format;

static format format_of(ptx_type type) {
    switch (type) {
    case PTX_f16:
    case PTX_f16x2:
        return (format){5, 10, 0, true};
    case PTX_e4m3x2:
        return (format){4, 3, 0, false};
    case PTX_e5m2x2:
        return (format){5, 2, 0, true};
    case PTX_tf32:
        return (format){8, 10, 13, true};
    case PTX_f32:
        return (format){8, 23, 0, true};
    case PTX_f64:
        return (format){11, 52, 0, true};
    default:
        return (format){8, 7, 0, true};
    }
}

static int least_exponent(format self) {
    return 2 - (1 << (self.exponent_bits - 1));
}

static uint64_t sign_bit(format self) {
    return UINT64_C(1) << (self.exponent_bits + self.fraction_bits);
}

static uint64_t largest_finite(format self) {
    return sign_bit(self) - 1 - (self.has_infinity ? UINT64_C(1) << self.fraction_bits : 1);
}

double ptx_format_least_normal(ptx_type type) {
    return ldexp(1, least_exponent(format_of(type)));
}

double ptx_format_widen(ptx_type type, uint64_t bits) {
    format self = format_of(type);
    bits >>= self.padding_bits;
    uint64_t size = bits & (sign_bit(self) - 1), one = UINT64_C(1) << self.fraction_bits;
    int exponent = (int)(size >> self.fraction_bits);
    double value = size > largest_finite(self)
                       ? (self.has_infinity && size % one == 0 ? INFINITY : NAN)
                       : ldexp((double)(size % one + (exponent ? one : 0)),
                               least_exponent(self) + (exponent ? exponent - 1 : 0) - self.fraction_bits);
    return bits & sign_bit(self) ? -value : value;
}

uint64_t ptx_format_narrow(ptx_type type, double value, uint32_t flags) {
    format self = format_of(type);
    if (isnan(value))
        return (sign_bit(self) - 1) << self.padding_bits;
    bool is_negative = signbit(value);
    bool goes_out = flags & (is_negative ? PTX_FLAG(rm) : PTX_FLAG(rp));
    bool goes_in = flags & (PTX_FLAG(rz) | (is_negative ? PTX_FLAG(rp) : PTX_FLAG(rm)));
    uint64_t size = UINT64_MAX;
    if (isfinite(value)) {
        int exponent =
            value != 0 && ilogb(value) > least_exponent(self) ? ilogb(value) : least_exponent(self);
        double scaled = ldexp(fabs(value), self.fraction_bits - exponent), whole = floor(scaled),
               rest = scaled - whole;
        size = (uint64_t)whole + ((uint64_t)(exponent - least_exponent(self)) << self.fraction_bits);
        size += goes_out
                    ? rest > 0
                    : !goes_in && (rest > 0.5 || (rest == 0.5 && ((size & 1) || (flags & PTX_FLAG(rna)))));
    }
    if (size > largest_finite(self))
        size = largest_finite(self) + !((flags & PTX_FLAG(satfinite)) || (goes_in && isfinite(value)));
    if ((flags & PTX_FLAG(ftz)) && size >> self.fraction_bits == 0)
        size = 0;
    return (size | (is_negative ? sign_bit(self) : 0)) << self.padding_bits;
}

uint64_t ptx_format_carry_nan(ptx_type to, ptx_type from, uint64_t bits, bool quiets) {
    format source = format_of(from), target = format_of(to);
    uint64_t payload = bits << (64 - source.fraction_bits) | (uint64_t)quiets << 63;
    uint64_t result = (largest_finite(target) + 1) | payload >> (64 - target.fraction_bits);
    return (result | (bits & sign_bit(source) ? sign_bit(target) : 0)) << target.padding_bits;
}
