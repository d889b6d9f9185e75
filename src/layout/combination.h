/* A combination is the recipe for an array of indices that a copy needs and the caller has not got: the sums
 * that stand for paired indices, or for indices whose axes cannot be merged into one. */
#ifndef TOW_LAYOUT_COMBINATION_H
#define TOW_LAYOUT_COMBINATION_H

#include "kernels/combine_plan.h"
#include "layout/layout.h"

/* One of the caller's index arrays. */
typedef struct tow__term {
    tow__lookup lookup; /* its stride is strides[0] */
    int64_t weight;
    int64_t strides[TOW__COMBINE_AXES]; /* bytes between indices */
} tow__term;

/* The result at position (p0, p1, ...), with p0 fastest, is `start` + p0 * steps[0] + p1 * steps[1] + ...,
 * plus each term's index there times its weight. That lies in [0, limit). Where an index is bad or padding
 * the result is `skip`; a sum that happens to equal `skip` is counted from the end instead. */
typedef struct tow__combination {
    int64_t count;
    int64_t start;
    int64_t limit;
    int64_t skip;
    bool in_dst;
    int32_t rank; /* 1 or more */
    int32_t term_count;
    int64_t extents[TOW__COMBINE_AXES];
    int64_t steps[TOW__COMBINE_AXES];
    tow__term terms[TOW__COMBINE_TERMS];
} tow__combination;

#endif
