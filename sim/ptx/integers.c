/* Arithmetic, comparisons and conversions of integers. */
#include "sim/ptx/machine.h"

__extension__ typedef __int128 wide;
__extension__ typedef unsigned __int128 unsigned_wide;

static inline wide read_as(ptx_type type, uint64_t value) {
    bool is_signed = ptx_type_is_signed(type);
    value = ptx_extend(value, ptx_type_bits(type), is_signed);
    return is_signed ? (wide)(int64_t)value : (wide)value;
}

static inline wide clamp_to(unsigned bits, bool is_signed, wide value) {
    wide most = ((wide)1 << (bits - is_signed)) - 1, least = is_signed ? -most - 1 : 0;
    return value > most ? most : value < least ? least : value;
}

static inline bool is_packed(ptx_modifiers is) {
    return is.type == PTX_u16x2 || is.type == PTX_s16x2;
}

/* Sets a lane's carry if the instruction asks for that. A borrow is a carry too. */
static inline uint64_t carry_out(ptx_warp *warp, uint32_t lane, ptx_modifiers is, wide sum) {
    if (is.flags & PTX_FLAG(cc))
        warp->frame->registers[PTX_CARRY][lane] = (sum >> ptx_type_bits(is.type)) != 0;
    return (uint64_t)sum;
}

static inline uint64_t add(ptx_warp *warp, uint32_t lane, ptx_modifiers is, uint64_t a, uint64_t b, int sign,
                           bool takes_carry) {
    if (is_packed(is))
        return ((a + b) & 0xffff) | ((a & 0xffff0000) + (b & 0xffff0000));
    if (!is.flags && !takes_carry)
        return sign > 0 ? a + b : a - b;
    if (is.flags & PTX_FLAG(sat))
        return (uint64_t)clamp_to(32, true, read_as(PTX_s32, a) + sign * read_as(PTX_s32, b));
    unsigned bits = ptx_type_bits(is.type);
    wide carry = takes_carry ? warp->frame->registers[PTX_CARRY][lane] : 0;
    return carry_out(warp, lane, is,
                     (wide)ptx_extend(a, bits, false) + sign * ((wide)ptx_extend(b, bits, false) + carry));
}

static inline uint64_t multiply_add(ptx_warp *warp, uint32_t lane, ptx_modifiers is, uint64_t a, uint64_t b,
                                    uint64_t c, bool takes_carry) {
    uint64_t product = a * b;
    if (is.mode != PTX_MODE_lo) {
        unsigned_wide whole = (unsigned_wide)read_as(is.type, a) * (unsigned_wide)read_as(is.type, b);
        product = (uint64_t)(is.mode == PTX_MODE_hi ? whole >> ptx_type_bits(is.type) : whole);
    }
    return add(warp, lane, is, product, c, 1, takes_carry);
}

static uint64_t multiply_add_24(ptx_warp *warp, uint32_t lane, ptx_modifiers is, uint64_t a, uint64_t b,
                                uint64_t c) {
    bool is_signed = ptx_type_is_signed(is.type);
    uint64_t product = ptx_extend(a, 24, is_signed) * ptx_extend(b, 24, is_signed);
    return add(warp, lane, is, is.mode == PTX_MODE_hi ? product >> 16 : product, c, 1, false);
}

static uint64_t difference(ptx_modifiers is, uint64_t a, uint64_t b) {
    return read_as(is.type, a) < read_as(is.type, b) ? b - a : a - b;
}

/* PTX leaves the result of a division by zero open. Here it is all ones. */
static uint64_t divide(ptx_modifiers is, uint64_t a, uint64_t b, bool wants_remainder) {
    wide dividend = read_as(is.type, a), divisor = read_as(is.type, b);
    return divisor == 0 ? UINT64_MAX : (uint64_t)(wants_remainder ? dividend % divisor : dividend / divisor);
}

static inline uint64_t choose_one(ptx_modifiers is, ptx_type type, uint64_t a, uint64_t b, bool wants_least) {
    wide x = read_as(type, a), y = read_as(type, b), chosen = (x < y) == wants_least ? x : y;
    return chosen < 0 && (is.flags & PTX_FLAG(relu)) ? 0 : (uint64_t)chosen;
}

static inline uint64_t choose(ptx_modifiers is, uint64_t a, uint64_t b, bool wants_least) {
    if (!is_packed(is))
        return choose_one(is, is.type, a, b, wants_least);
    ptx_type half = is.type == PTX_s16x2 ? PTX_s16 : PTX_u16;
    return (choose_one(is, half, a, b, wants_least) & 0xffff) |
           choose_one(is, half, a >> 16, b >> 16, wants_least) << 16;
}

static uint64_t dot(ptx_modifiers is, uint64_t a, uint64_t b, unsigned count) {
    uint64_t sum = 0;
    b >>= is.mode == PTX_MODE_hi ? 16 : 0;
    for (unsigned i = 0; i < count; i++)
        sum += ptx_extend(a >> 32 / count * i, 32 / count, ptx_type_is_signed(is.type)) *
               ptx_extend(b >> 8 * i, 8, ptx_type_is_signed(is.source_type));
    return sum;
}

static inline uint64_t convert(ptx_modifiers is, uint64_t a) {
    unsigned bits = ptx_type_bits(is.type);
    bool is_signed = ptx_type_is_signed(is.type);
    wide value = read_as(is.source_type, a);
    return ptx_extend((uint64_t)(is.flags & PTX_FLAG(sat) ? clamp_to(bits, is_signed, value) : value), bits,
                      is_signed);
}

static uint64_t pack_saturated(ptx_modifiers is, uint64_t a, uint64_t b, uint64_t c) {
    unsigned bits = ptx_type_bits(is.type) == 8 ? 8 : 16;
    bool is_signed = ptx_type_is_signed(is.type);
    uint64_t high = ptx_extend((uint64_t)clamp_to(bits, is_signed, read_as(PTX_s32, a)), bits, false);
    return (c << bits | high) << bits |
           ptx_extend((uint64_t)clamp_to(bits, is_signed, read_as(PTX_s32, b)), bits, false);
}

PTX_EACH(ptx_add, add(warp, lane, is, a, b, 1, false))
PTX_EACH(ptx_subtract, add(warp, lane, is, a, b, -1, false))
PTX_EACH(ptx_add_with_carry, add(warp, lane, is, a, b, 1, true))
PTX_EACH(ptx_subtract_with_borrow, add(warp, lane, is, a, b, -1, true))
PTX_EACH(ptx_multiply_add, multiply_add(warp, lane, is, a, b, c, false))
PTX_EACH(ptx_multiply_add_with_carry, multiply_add(warp, lane, is, a, b, c, true))
PTX_EACH(ptx_multiply_add_24, multiply_add_24(warp, lane, is, a, b, c))
PTX_EACH(ptx_add_difference, c + difference(is, a, b))
PTX_EACH(ptx_divide, divide(is, a, b, false))
PTX_EACH(ptx_remainder, divide(is, a, b, true))
PTX_EACH(ptx_absolute, difference(is, a, 0))
PTX_EACH(ptx_negate, -a)
PTX_EACH(ptx_least, choose(is, a, b, true))
PTX_EACH(ptx_greatest, choose(is, a, b, false))
PTX_EACH(ptx_dot_4, c + dot(is, a, b, 4))
PTX_EACH(ptx_dot_2, c + dot(is, a, b, 2))
PTX_EACH(ptx_convert_integer, convert(is, a))
PTX_EACH(ptx_pack_saturated, pack_saturated(is, a, b, c))

/* ---- Comparisons ---- */

static inline bool combine(ptx_mode mode, bool holds, bool other) {
    return !mode                  ? holds
           : mode == PTX_MODE_and ? holds && other
           : mode == PTX_MODE_or  ? holds || other
                                  : holds != other;
}

void ptx_write_comparison(ptx_warp *warp, const ptx_instruction *in, uint32_t lane, bool holds) {
    static const uint64_t truths[PTX_TYPE_COUNT] = {[PTX_f32] = 0x3f800000,
                                                    [PTX_f16] = 0x3c00,
                                                    [PTX_f16x2] = 0x3c00,
                                                    [PTX_bf16] = 0x3f80,
                                                    [PTX_bf16x2] = 0x3f80};
    bool other = ptx_source(warp, in->sources[2])[lane] & 1;
    ptx_row *registers = warp->frame->registers;
    registers[in->results[1]][lane] = combine(in->is.second_mode, !holds, other);
    registers[in->results[0]][lane] = !combine(in->is.second_mode, holds, other) ? 0
                                      : truths[in->is.type]                      ? truths[in->is.type]
                                                                                 : UINT64_MAX;
}

void ptx_compare(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    /* A bit each for less, equal and greater. */
    static const uint8_t outcomes[] = {
        [PTX_MODE_eq] = 2, [PTX_MODE_ne] = 5, [PTX_MODE_lt] = 1, [PTX_MODE_le] = 3, [PTX_MODE_gt] = 4,
        [PTX_MODE_ge] = 6, [PTX_MODE_lo] = 1, [PTX_MODE_ls] = 3, [PTX_MODE_hi] = 4, [PTX_MODE_hs] = 6};
    const uint64_t *a = ptx_source(warp, in->sources[0]), *b = ptx_source(warp, in->sources[1]);
    uint64_t *result = warp->frame->registers[in->results[0]];
    unsigned wanted = in->is.mode < sizeof outcomes ? outcomes[in->is.mode] : 0,
             unused = (64 - ptx_type_bits(in->is.source_type)) & 63;
    uint64_t sign = (uint64_t)ptx_type_is_signed(in->is.source_type) << 63;
    bool is_plain = in->is.type == PTX_pred && !in->is.second_mode && in->result_count == 1;
    PTX_EACH_LANE (lane, lanes) {
        uint64_t x = a[lane] << unused ^ sign, y = b[lane] << unused ^ sign;
        bool holds = wanted >> ((x >= y) + (x > y)) & 1;
        if (is_plain)
            result[lane] = holds;
        else
            ptx_write_comparison(warp, in, lane, holds);
    }
}
