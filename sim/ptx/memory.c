/* The instructions that access memory, and those that compute addresses. */
#include "sim/ptx/machine.h"

#include <inttypes.h>
#include <string.h>

#define STRONG_FLAGS (PTX_FLAG(volatile) | PTX_FLAG(relaxed) | PTX_FLAG(acquire) | PTX_FLAG(release))

static bool check_alignment(ptx_warp *warp, const ptx_instruction *in, uint32_t lane, uint64_t address,
                            uint32_t bytes) {
    if (address & (bytes - 1))
        ptx_fault(warp, in, lane, PTX_MISALIGNED_ADDRESS, "%u bytes at 0x%" PRIx64 " are misaligned", bytes,
                  address);
    return !(address & (bytes - 1));
}

/* The host's threads may use the same word. */
static uint64_t read_item(const uint8_t *place, uint32_t bytes) {
    switch (bytes) {
    case 4:
        return __atomic_load_n((const uint32_t *)place, __ATOMIC_ACQUIRE);
    case 8:
        return __atomic_load_n((const uint64_t *)place, __ATOMIC_ACQUIRE);
    case 2:
        return __atomic_load_n((const uint16_t *)place, __ATOMIC_ACQUIRE);
    default:
        return __atomic_load_n(place, __ATOMIC_ACQUIRE);
    }
}

static void write_item(uint8_t *place, uint32_t bytes, uint64_t value) {
    if (bytes == 4)
        __atomic_store_n((uint32_t *)place, (uint32_t)value, __ATOMIC_RELEASE);
    else if (bytes == 8)
        __atomic_store_n((uint64_t *)place, value, __ATOMIC_RELEASE);
    else if (bytes == 2)
        __atomic_store_n((uint16_t *)place, (uint16_t)value, __ATOMIC_RELEASE);
    else
        __atomic_store_n(place, (uint8_t)value, __ATOMIC_RELEASE);
}

static uint32_t item_bytes(const ptx_instruction *in) {
    return (ptx_type_bits(in->is.type) + 7) / 8;
}

/* Most of a tiled kernel's time goes to plain loads of one word from its block's shared memory. Returns the
 * lanes whose addresses need more care. */
static uint32_t load_shared_words(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    const uint64_t *bases = ptx_source(warp, in->sources[0]);
    uint64_t *result = warp->frame->registers[in->results[0]];
    const uint8_t *shared = warp->block->shared;
    const uint32_t shift = (uint32_t)in->value - PTX_FIRST_SHARED, words = warp->launch->shared_bytes / 4;
    const bool is_signed = ptx_type_is_signed(in->is.type);
    uint32_t left = 0;
    PTX_EACH_LANE (lane, lanes) {
        uint32_t offset = (uint32_t)bases[lane] + shift;
        if (offset % 4 == 0 && offset / 4 < words)
            result[lane] = ptx_extend(*(const uint32_t *)(shared + offset), 32, is_signed);
        else
            left |= 1U << lane;
    }
    return left;
}

void ptx_load(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    const ptx_modifiers is = in->is;
    if (is.space == PTX_SHARED && is.vector == 1 && item_bytes(in) == 4 && !(is.flags & STRONG_FLAGS))
        lanes = load_shared_words(warp, in, lanes);
    const uint64_t *bases = ptx_source(warp, in->sources[0]);
    uint32_t bytes = item_bytes(in);
    unsigned access = PTX_READ | (is.flags & STRONG_FLAGS ? PTX_STRONG : 0);
    bool is_signed = ptx_type_is_signed(is.type);
    uint64_t seen = 0;
    PTX_EACH_LANE (lane, lanes) {
        uint64_t address = bases[lane] + (uint64_t)in->value;
        if (!check_alignment(warp, in, lane, address, bytes * is.vector))
            return;
        for (uint32_t i = 0; i < is.vector; i++) {
            if (is.vector > 1 && !(in->used_results >> i & 1))
                continue;
            const uint8_t *place =
                ptx_access(warp, in, lane, is.space, address + (uint64_t)i * bytes, bytes, access);
            if (!place)
                return;
            uint64_t value = read_item(place, bytes);
            warp->frame->registers[in->results[i]][lane] = ptx_extend(value, 8 * bytes, is_signed);
            seen = seen * 31 + (value ^ address);
        }
    }
    if (access & PTX_STRONG)
        ptx_note_poll(warp, in, lanes, seen);
}

static bool is_private(ptx_space space, uint64_t address) {
    return space >= PTX_LOCAL || (space == PTX_GENERIC && address >> 32 == PTX_WINDOW(PTX_LOCAL) >> 32);
}

void ptx_store(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    const ptx_modifiers is = in->is;
    const uint64_t *bases = ptx_source(warp, in->sources[0]);
    uint32_t bytes = item_bytes(in);
    unsigned access = PTX_WRITE | (is.flags & STRONG_FLAGS ? PTX_STRONG : 0);
    bool changes = false;
    PTX_EACH_LANE (lane, lanes) {
        uint64_t address = bases[lane] + (uint64_t)in->value;
        uint8_t *place = check_alignment(warp, in, lane, address, bytes * is.vector)
                             ? ptx_access(warp, in, lane, is.space, address, bytes * is.vector, access)
                             : NULL;
        if (!place)
            return;
        for (uint32_t i = 0; i < is.vector; i++, place += bytes) {
            uint64_t value = ptx_extend(ptx_source(warp, in->sources[1 + i])[lane], 8 * bytes, false);
            changes = changes || (!is_private(is.space, address) && read_item(place, bytes) != value);
            write_item(place, bytes, value);
        }
    }
    warp->launch->progress += changes;
}

static uint64_t apply_atomic(ptx_modifiers is, uint64_t old, uint64_t b, uint64_t c, bool is_global) {
    unsigned bits = ptx_type_bits(is.type);
    bool is_signed = ptx_type_is_signed(is.type);
    if (ptx_type_is_float(is.type))
        return ptx_float_atomic(is, old, b, is_global);
    b = ptx_extend(b, bits, false);
    bool is_less =
        is_signed ? (int64_t)ptx_extend(old, bits, true) < (int64_t)ptx_extend(b, bits, true) : old < b;
    switch (is.mode) {
    case PTX_MODE_and:
        return old & b;
    case PTX_MODE_or:
        return old | b;
    case PTX_MODE_xor:
        return old ^ b;
    case PTX_MODE_exch:
        return b;
    case PTX_MODE_cas:
        return old == b ? c : old;
    case PTX_MODE_inc:
        return old >= b ? 0 : old + 1;
    case PTX_MODE_dec:
        return old == 0 || old > b ? b : old - 1;
    case PTX_MODE_min:
        return is_less ? old : b;
    case PTX_MODE_max:
        return is_less ? b : old;
    default:
        return old + b;
    }
}

static bool exchange(uint8_t *place, uint32_t bytes, uint64_t old, uint64_t value) {
    if (bytes == 4)
        return __sync_bool_compare_and_swap((uint32_t *)place, (uint32_t)old, (uint32_t)value);
    if (bytes == 8)
        return __sync_bool_compare_and_swap((uint64_t *)place, old, value);
    write_item(place, bytes, value);
    return true;
}

void ptx_atomic(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    const ptx_modifiers is = in->is;
    uint32_t bytes = item_bytes(in);
    unsigned access = PTX_READ | PTX_WRITE | PTX_STRONG | (in->used_results ? PTX_RESULT_USED : 0);
    uint64_t seen = 0;
    PTX_EACH_LANE (lane, lanes) {
        uint64_t address = ptx_source(warp, in->sources[0])[lane] + (uint64_t)in->value;
        uint8_t *place = check_alignment(warp, in, lane, address, bytes * is.vector)
                             ? ptx_access(warp, in, lane, is.space, address, bytes * is.vector, access)
                             : NULL;
        if (!place)
            return;
        bool is_global = is.space != PTX_SHARED && address >> 56 == 0;
        for (uint32_t i = 0; i < is.vector; i++, place += bytes) {
            uint64_t b = ptx_source(warp, in->sources[1 + i])[lane],
                     c = ptx_source(warp, in->sources[2])[lane], old, value;
            do {
                old = read_item(place, bytes);
                value = ptx_extend(apply_atomic(is, old, b, c, is_global), 8 * bytes, false);
            } while (!exchange(place, bytes, old, value));
            warp->frame->registers[in->results[i]][lane] = old;
            warp->launch->progress += value != old;
            seen = seen * 31 + (old ^ address);
        }
    }
    if (in->used_results)
        ptx_note_poll(warp, in, lanes, seen);
}

/* cp.async is complete at once. */
void ptx_copy_to_shared(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    PTX_EACH_LANE (lane, lanes) {
        uint64_t to = ptx_source(warp, in->sources[0])[lane] + (uint64_t)in->value;
        uint64_t from = ptx_source(warp, in->sources[1])[lane] + (uint64_t)in->second_value;
        uint32_t bytes = (uint32_t)ptx_source(warp, in->sources[2])[lane],
                 fourth = (uint32_t)ptx_source(warp, in->sources[3])[lane];
        uint32_t read = in->source_count < 4      ? bytes
                        : in->is.type != PTX_pred ? fourth
                        : fourth & 1              ? 0
                                                  : bytes;
        if (read > bytes || (bytes != 4 && bytes != 8 && bytes != 16)) {
            ptx_fault(warp, in, lane, PTX_ILLEGAL_INSTRUCTION, "cp.async is to read %u of %u bytes", read,
                      bytes);
            return;
        }
        if (!check_alignment(warp, in, lane, to, bytes) ||
            (read > 0 && !check_alignment(warp, in, lane, from, bytes)))
            return;
        uint8_t *target = ptx_access(warp, in, lane, PTX_SHARED, to, bytes, PTX_WRITE);
        const uint8_t *source =
            read > 0 ? ptx_access(warp, in, lane, PTX_GLOBAL, from, read, PTX_READ) : target;
        if (!target || !source)
            return;
        memmove(target, source, read);
        memset(target + read, 0, bytes - read);
    }
    warp->launch->progress++;
}

/* ---- Addresses ---- */

static uint64_t convert_address(ptx_modifiers is, uint64_t address) {
    if (is.space <= PTX_CONSTANT)
        return address;
    return (uint32_t)address + (is.flags & PTX_FLAG(to) ? 0 : PTX_WINDOW(is.space));
}

/* Constants lie in global memory, and count as that. */
static bool is_in_space(const ptx_warp *warp, ptx_modifiers is, uint64_t address) {
    uint32_t mark = (uint32_t)address >> PTX_RANK_SHIFT;
    if (is.space == PTX_SHARED && !(is.flags & PTX_FLAG(cluster)) && mark > 0 &&
        mark != warp->block->rank + 1)
        return false;
    return address >> 56 == (is.space == PTX_GLOBAL ? 0 : PTX_WINDOW(is.space) >> 56);
}

static uint64_t rank_of_address(const ptx_warp *warp, uint64_t address) {
    uint32_t mark = (uint32_t)address >> PTX_RANK_SHIFT;
    return mark > 0 ? mark - 1 : warp->block->rank;
}

PTX_EACH(ptx_convert_address, convert_address(is, a))
PTX_EACH(ptx_is_in_space, is_in_space(warp, is, a))
PTX_EACH(ptx_map_to_block, (a & ~(UINT64_C(0xff) << PTX_RANK_SHIFT)) | (uint64_t)(uint8_t)(b + 1)
                                                                           << PTX_RANK_SHIFT)
PTX_EACH(ptx_rank_of_address, rank_of_address(warp, a))
PTX_EACH(ptx_frame_address, warp->frame->base + (uint64_t)in->value)

void ptx_symbol_address(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    const ptx_launch *launch = warp->launch;
    const ptx_symbol *symbol = launch->kernel->module->symbols.items[in->second_value];
    uint64_t address = 0;
    if (symbol->function)
        address = PTX_WINDOW(PTX_CODE) + symbol->number;
    else if (symbol->variable >= 0)
        address = launch->options.addresses[symbol->variable];
    else if (symbol->space == PTX_SHARED && symbol->number < launch->kernel->shared_address_count)
        address = launch->kernel->shared_addresses[symbol->number];
    else
        ptx_fault(warp, in, (uint32_t)__builtin_ctz(lanes), PTX_UNSUPPORTED,
                  "the variable %.200s is not defined in this module", symbol->name);
    PTX_EACH_LANE (lane, lanes)
        warp->frame->registers[in->results[0]][lane] = address + (uint64_t)in->value;
}
