/* The instructions that move, select and rearrange bits. A predicate is the lowest bit of its register. */
#include "sim/ptx/machine.h"

#include <math.h>
#include <string.h>

static inline unsigned bits_of(ptx_modifiers is) {
    return ptx_type_bits(is.type);
}

static inline uint64_t low_bits(unsigned count) {
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static inline uint64_t cut(ptx_modifiers is, uint64_t value) {
    return ptx_extend(value, bits_of(is), false);
}

/* With a list on one side, it packs or unpacks. */
void ptx_move(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    uint64_t *result = warp->frame->registers[in->results[0]];
    const uint64_t *source = ptx_source(warp, in->sources[0]);
    if (in->source_count == 1 && in->result_count == 1) {
        PTX_EACH_LANE (lane, lanes)
            result[lane] = source[lane];
        return;
    }
    unsigned source_bits = bits_of(in->is) / in->source_count,
             result_bits = bits_of(in->is) / in->result_count;
    PTX_EACH_LANE (lane, lanes) {
        uint64_t whole = 0;
        for (unsigned i = 0; i < in->source_count; i++)
            whole |= (ptx_source(warp, in->sources[i])[lane] & low_bits(source_bits))
                     << (source_bits * i & 63);
        for (unsigned i = 0; i < in->result_count; i++)
            warp->frame->registers[in->results[i]][lane] = whole >> result_bits * i;
    }
}

static bool is_not_negative(ptx_modifiers is, uint64_t value) {
    float number;
    memcpy(&number, &value, sizeof number);
    if (is.source_type != PTX_f32)
        return (int32_t)value >= 0;
    return number >= 0 || ((is.flags & PTX_FLAG(ftz)) && fpclassify(number) == FP_SUBNORMAL);
}

static uint64_t look_up(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
    uint64_t result = 0;
    for (unsigned i = 0; i < 8; i++)
        result |= table >> i & 1 ? (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c) : 0;
    return result;
}

static inline uint64_t shift_right(ptx_modifiers is, uint64_t a, uint32_t count) {
    if (ptx_type_is_signed(is.type))
        return (uint64_t)((int64_t)ptx_extend(a, bits_of(is), true) >> (count < 63 ? count : 63));
    return count < 64 ? cut(is, a) >> count : 0;
}

static inline uint32_t clamp_or_wrap(ptx_modifiers is, uint64_t count) {
    return is.flags & PTX_FLAG(clamp) && (uint32_t)count >= 32 ? 32 : count % 32;
}

static uint64_t funnel(ptx_modifiers is, uint64_t low, uint64_t high, uint64_t count) {
    uint64_t whole = high << 32 | (uint32_t)low;
    return is.mode == PTX_MODE_l ? whole << clamp_or_wrap(is, count) >> 32
                                 : whole >> clamp_or_wrap(is, count);
}

static unsigned count_zeros(ptx_modifiers is, uint64_t a) {
    return cut(is, a) ? (unsigned)__builtin_clzll(cut(is, a)) - (64 - bits_of(is)) : bits_of(is);
}

static uint64_t find_bit(ptx_modifiers is, uint64_t a) {
    bool is_negative = ptx_type_is_signed(is.type) && a >> (bits_of(is) - 1) & 1;
    unsigned zeros = count_zeros(is, is_negative ? ~a : a);
    return zeros == bits_of(is)            ? UINT32_MAX
           : is.flags & PTX_FLAG(shiftamt) ? zeros
                                           : bits_of(is) - 1 - zeros;
}

static uint64_t find_nth(uint32_t mask, uint32_t base, int64_t offset) {
    if (offset == 0)
        return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
    for (int64_t left = offset > 0 ? offset : -offset; base < 32; base += offset > 0 ? 1 : UINT32_MAX)
        if (mask >> base & 1 && --left == 0)
            return base;
    return UINT32_MAX;
}

static uint64_t reverse(ptx_modifiers is, uint64_t a) {
    uint64_t result = 0;
    for (unsigned i = 0; i < bits_of(is); i++)
        result = result << 1 | (a >> i & 1);
    return result;
}

static uint64_t extract(ptx_modifiers is, uint64_t a, uint8_t start, uint8_t length) {
    uint64_t field = shift_right(is, a, start);
    return length == 0 ? 0 : ptx_extend(field, length < 64 ? length : 64, ptx_type_is_signed(is.type));
}

static uint64_t insert(uint64_t field, uint64_t whole, uint8_t start, uint8_t length) {
    return start >= 64 ? whole : (whole & ~(low_bits(length) << start)) | (field & low_bits(length)) << start;
}

static uint64_t permute(ptx_modifiers is, uint64_t a, uint64_t b, uint64_t selector) {
    static const uint16_t modes[][4] = {{0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
                                        {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
                                        {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
    uint64_t bytes = b << 32 | (uint32_t)a, result = 0;
    if (is.mode >= PTX_MODE_f4e && is.mode <= PTX_MODE_rc16)
        selector = modes[is.mode - PTX_MODE_f4e][selector % 4];
    for (unsigned i = 0; i < 4; i++, selector >>= 4) {
        uint64_t byte = bytes >> 8 * (selector & 7) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

PTX_EACH(ptx_select, c & 1 ? a : b)
PTX_EACH(ptx_select_by_sign, is_not_negative(is, c) ? a : b)
PTX_EACH(ptx_and, (a & b))
PTX_EACH(ptx_or, a | b)
PTX_EACH(ptx_xor, a ^ b)
PTX_EACH(ptx_not, ~a)
PTX_EACH(ptx_logical_not, cut(is, a) == 0)
PTX_EACH(ptx_look_up, look_up(a, b, c, d))
PTX_EACH(ptx_shift_left, (uint32_t)b < 64 ? a << (uint32_t)b : 0)
PTX_EACH(ptx_shift_right, shift_right(is, a, (uint32_t)b))
PTX_EACH(ptx_funnel, funnel(is, a, b, c))
PTX_EACH(ptx_count_ones, (uint64_t)__builtin_popcountll(cut(is, a)))
PTX_EACH(ptx_count_zeros, count_zeros(is, a))
PTX_EACH(ptx_find_bit, find_bit(is, a))
PTX_EACH(ptx_find_nth, find_nth((uint32_t)a, (uint32_t)b, (int32_t)c))
PTX_EACH(ptx_reverse, reverse(is, a))
PTX_EACH(ptx_extract, extract(is, a, (uint8_t)b, (uint8_t)c))
PTX_EACH(ptx_insert, insert(a, b, (uint8_t)c, (uint8_t)d))
PTX_EACH(ptx_extend_field, extract(is, a, 0, (uint8_t)clamp_or_wrap(is, b)))
PTX_EACH(ptx_make_mask, low_bits(clamp_or_wrap(is, b)) << clamp_or_wrap(is, a))
PTX_EACH(ptx_permute, permute(is, a, b, c))

/* Of the video instructions, these are the ones that CUDA's intrinsics and CUB use: unsigned, on whole
 * registers. */
static bool is_plain_video(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    bool is_plain = in->is.type == PTX_u32 && in->is.source_type == PTX_u32 && !in->is.has_signed_type &&
                    !(in->is.flags & PTX_FLAG(sat)) &&
                    (in->is.mode == PTX_NO_MODE || in->is.mode == PTX_MODE_add);
    if (!is_plain)
        ptx_unsupported(warp, in, lanes);
    return is_plain;
}

static void differ_in_parts(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes, unsigned bits) {
    PTX_EACH_LANE (lane, is_plain_video(warp, in, lanes) ? lanes : 0) {
        uint64_t result = in->is.mode == PTX_MODE_add ? ptx_source(warp, in->sources[2])[lane] : 0;
        for (unsigned shift = 0; shift < 32; shift += bits) {
            uint64_t a = ptx_source(warp, in->sources[0])[lane] >> shift & low_bits(bits),
                     b = ptx_source(warp, in->sources[1])[lane] >> shift & low_bits(bits);
            result += (a > b ? a - b : b - a) << (in->is.mode == PTX_MODE_add ? 0 : shift);
        }
        warp->frame->registers[in->results[0]][lane] = result;
    }
}

void ptx_differ_in_halves(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    differ_in_parts(warp, in, lanes, 16);
}

void ptx_differ_in_bytes(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    differ_in_parts(warp, in, lanes, 8);
}

static void shift_and_add(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes, bool goes_left) {
    PTX_EACH_LANE (lane, is_plain_video(warp, in, lanes) ? lanes : 0) {
        uint64_t a = (uint32_t)ptx_source(warp, in->sources[0])[lane];
        uint32_t count = clamp_or_wrap(in->is, ptx_source(warp, in->sources[1])[lane]);
        warp->frame->registers[in->results[0]][lane] =
            (goes_left ? a << count : a >> count) +
            (in->is.mode == PTX_MODE_add ? ptx_source(warp, in->sources[2])[lane] : 0);
    }
}

void ptx_shift_left_and_add(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    shift_and_add(warp, in, lanes, true);
}

void ptx_shift_right_and_add(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    shift_and_add(warp, in, lanes, false);
}
