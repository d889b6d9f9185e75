/* A conversion on the host, as a chain of steps over rows that stay in the first-level cache. */
#ifndef TOW_HOST_CHAIN_H
#define TOW_HOST_CHAIN_H

#include "host/steps/steps.h"
#include "layout/transfer.h"

enum {
    TOW__CHAIN_ITEMS = 512, /* the most in a row */
    TOW__CHAIN_MOST_STEPS = 8,
};

typedef struct tow__chain {
    tow__cast cast;
    int count;                                    /* 1 or more */
    tow__step_loop *steps[TOW__CHAIN_MOST_STEPS]; /* null for the one that applies the coefficients */
    tow__scale_loop *scale;
} tow__chain;

/* The coefficients of one row, in the type in which the conversion computes. */
typedef struct tow__row_coefficients {
    const void *scale;
    const void *bias;
    bool per_item;
} tow__row_coefficients;

void tow__chain_make(const tow__conversion *conversion, tow__chain *out_chain);

/* Converts a dense row. The two rows do not overlap. */
void tow__chain_run(const tow__chain *chain, void *dst, const void *src, size_t count,
                    const tow__row_coefficients *coefficients);

#endif
