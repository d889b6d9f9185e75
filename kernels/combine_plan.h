/* The argument of the kernel that combines indices. src/layout/combination.h says what it computes. */
#ifndef TOW_KERNELS_COMBINE_PLAN_H
#define TOW_KERNELS_COMBINE_PLAN_H

#include "kernels/direct_plan.h"

enum {
    TOW__COMBINE_AXES = 8,
    TOW__COMBINE_TERMS = 8,
};

typedef struct tow__combine_term {
    tow__direct_lookup lookup;
    int64_t weight;
    int64_t strides[TOW__COMBINE_AXES];
} tow__combine_term;

typedef struct tow__combine_plan {
    uint64_t result;
    uint64_t count;
    uint64_t fault;
    int64_t start;
    int64_t limit;
    int64_t skip;
    uint32_t blocks;
    uint16_t rank;
    uint16_t term_count;
    tow__divisor extents[TOW__COMBINE_AXES];
    int64_t steps[TOW__COMBINE_AXES];
    tow__combine_term terms[TOW__COMBINE_TERMS];
} tow__combine_plan;

#endif
