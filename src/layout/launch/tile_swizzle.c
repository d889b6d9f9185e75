/* Picks a tile's swizzle, by counting the bank conflicts of a few warps under each. */
#include "layout/launch/tile.h"

enum {
    LANES = 32,
    BANK_BYTES = 4,
    ALL_BANKS_BYTES = LANES * BANK_BYTES,
    SAMPLED_WARPS = 3,
    WARP_SPACING = 5, /* odd, so that the samples differ in how they fall on the rows */
    LARGEST_SHIFT = 10,
};

/* Only narrow units make enough reads to pay for swizzling single words. */
static uint32_t swizzle_grain(const tow__tile_problem *problem) {
    return problem->width <= 2 ? BANK_BYTES : 16;
}

static uint32_t swizzle_mask(const tow__tile_problem *problem, uint32_t shift) {
    return shift == 0 ? 0 : (ALL_BANKS_BYTES - swizzle_grain(problem)) & (TOW__TILE_BYTES - 1) >> shift;
}

void tow__tile_set_swizzle(const tow__tile_problem *problem, uint32_t shift, tow__tile_plan *plan) {
    plan->swizzle_shift = shift;
    plan->swizzle_mask = swizzle_mask(problem, shift);
}

/* The words that a warp reads first, each once. Returns their number. */
static uint32_t sample_warp(const tow__tile_problem *problem, const tow__tile_plan *plan, uint32_t first,
                            uint32_t lanes, uint32_t *places) {
    uint64_t seen[TOW__TILE_BYTES / BANK_BYTES / 64] = {0};
    uint32_t count = 0, width_shift = (uint32_t)__builtin_ctz(problem->width);
    for (uint32_t number = first; number < first + lanes; number++) {
        uint32_t chunk = number * problem->group_bytes / 16;
        uint32_t row = tow__small_divide(chunk, plan->dst_chunks_multiplier),
                 column = chunk - row * plan->dst_chunks;
        tow__tile_offset offset = tow__tile_locate(&plan->dst_rows, row);
        uint32_t head = (0U - (uint32_t)(plan->dst + (uint64_t)offset.global)) % problem->sector;
        uint32_t place = (uint32_t)(plan->src - plan->row_lead) % 16 + plan->row_lead + offset.shared +
                         tow__tile_unit_offset(plan, (head + 16 * column) >> width_shift);
        uint32_t word = (place & (TOW__TILE_BYTES - 1)) / BANK_BYTES;
        places[count] = word * BANK_BYTES;
        count += !(seen[word / 64] >> word % 64 & 1);
        seen[word / 64] |= (uint64_t)1 << word % 64;
    }
    return count;
}

static uint32_t worst_bank(const uint32_t *places, uint32_t count, uint32_t shift, uint32_t mask) {
    uint8_t readers[LANES] = {0};
    uint32_t worst = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t depth = ++readers[tow__tile_swizzle(places[i], shift, mask) / BANK_BYTES % LANES];
        worst = depth > worst ? depth : worst;
    }
    return worst;
}

uint32_t tow__tile_choose_swizzle(const tow__tile_problem *problem, const tow__tile_plan *plan) {
    if (problem->by_runs || plan->dst_chunks == 0)
        return 0;
    /* Wide reads are served half or a quarter of a warp at a time. */
    uint32_t lanes = problem->width <= BANK_BYTES ? LANES : ALL_BANKS_BYTES / problem->width;
    /* The bits that choose the permutation must lie above those that it changes. */
    uint32_t smallest_shift = (uint32_t)__builtin_ctz(ALL_BANKS_BYTES / swizzle_grain(problem));
    uint32_t conflicts[LARGEST_SHIFT + 1] = {0};
    for (uint32_t warp = 0; warp < SAMPLED_WARPS; warp++) {
        uint32_t places[LANES] = {0};
        uint32_t count = sample_warp(problem, plan, warp * WARP_SPACING * lanes, lanes, places);
        for (uint32_t shift = 0; shift <= LARGEST_SHIFT; shift = shift ? shift + 1 : smallest_shift)
            conflicts[shift] += worst_bank(places, count, shift, swizzle_mask(problem, shift));
    }
    uint32_t best = 0;
    for (uint32_t shift = smallest_shift; shift <= LARGEST_SHIFT; shift++)
        best = conflicts[shift] < conflicts[best] ? shift : best;
    return best;
}
