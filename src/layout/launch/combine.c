/* Plans the kernel that combines indices. */
#include "layout/launch/units.h"

#include <string.h>

static tow__combine_term plan_term(const tow__combination *combination, const tow__term *term) {
    const tow__lookup *lookup = &term->lookup;
    tow__combine_term planned = {.weight = term->weight};
    uint64_t bits = lookup->address;
    for (int a = 0; a < combination->rank; a++) {
        planned.strides[a] = term->strides[a];
        bits |= (uint64_t)term->strides[a];
    }
    planned.lookup =
        (tow__direct_lookup){.address = lookup->address,
                             .limit = lookup->limit,
                             .report = (uint8_t)(lookup->axis << 2 | combination->in_dst << 1 | 1),
                             .item_size = lookup->item_size == 8 ? 8 : 4,
                             .skips = lookup->skips,
                             .aligned = bits % (uint64_t)lookup->item_size == 0};
    return planned;
}

void tow__launch_combine(const tow__combination *combination, uint64_t result, uint64_t fault,
                         tow__launch *out_launch) {
    tow__combine_plan plan = {.result = result,
                              .count = (uint64_t)combination->count,
                              .fault = fault,
                              .start = combination->start,
                              .limit = combination->limit,
                              .skip = combination->skip,
                              .rank = (uint16_t)combination->rank,
                              .term_count = (uint16_t)combination->term_count};
    for (int a = 0; a < combination->rank; a++) {
        plan.extents[a] = tow__divisor_make((uint64_t)combination->extents[a]);
        plan.steps[a] = combination->steps[a];
    }
    for (int t = 0; t < combination->term_count; t++)
        plan.terms[t] = plan_term(combination, &combination->terms[t]);
    plan.blocks = tow__launch_shape(out_launch, TOW__KERNEL_COMBINE,
                                    (uint64_t)tow__divide_up(combination->count, TOW__DIRECT_THREADS),
                                    TOW__DIRECT_THREADS, sizeof plan);
    memcpy(out_launch->argument, &plan, sizeof plan);
}
