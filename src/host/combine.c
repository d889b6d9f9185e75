#include "host/combine.h"

#include "base/error.h"
#include "host/copy.h"
#include "host/lookup.h"

/* A row runs along axis 0. Returns the sum of its coordinates times the axes' factors. */
static int64_t row_offset(const tow__combination *combination, const int64_t *factors, int64_t row) {
    int64_t sum = 0;
    for (int a = 1; a < combination->rank; a++) {
        sum += row % combination->extents[a] * factors[a];
        row /= combination->extents[a];
    }
    return sum;
}

static tow__lookup row_lookup(const tow__combination *combination, const tow__term *term, int64_t row) {
    tow__lookup lookup = term->lookup;
    lookup.address += (uint64_t)row_offset(combination, term->strides, row);
    lookup.stride = term->strides[0];
    lookup.first = row * combination->extents[0];
    return lookup;
}

static void combine_row(const tow__combination *combination, int64_t row, int64_t *result,
                        tow__index_fault *fault) {
    tow__lookup lookups[TOW__COMBINE_TERMS];
    for (int t = 0; t < combination->term_count; t++)
        lookups[t] = row_lookup(combination, &combination->terms[t], row);
    int64_t start = combination->start + row_offset(combination, combination->steps, row),
            skip = combination->skip;
    for (int64_t i = 0; i < combination->extents[0]; i++) {
        int64_t sum = start + i * combination->steps[0];
        bool is_live = true;
        for (int t = 0; t < combination->term_count; t++) {
            int64_t index = tow__lookup_read(&lookups[t], i, combination->in_dst, fault);
            is_live &= index >= 0;
            sum += index >= 0 ? index * combination->terms[t].weight : 0;
        }
        result[i] = !is_live ? skip : sum == skip ? skip - combination->limit : sum;
    }
}

void tow__host_combine(const tow__combination *combination, int64_t *result, tow__index_fault *fault) {
    int64_t length = combination->extents[0];
    for (int64_t row = 0; row < combination->count / length; row++)
        combine_row(combination, row, result + row * length, fault);
}

tow_status tow__host_check_term(const tow__combination *combination, const tow__term *term) {
    int64_t length = combination->extents[0];
    for (int64_t row = 0; row < combination->count / length; row++) {
        tow__lookup lookup = row_lookup(combination, term, row);
        TOW__TRY(tow__host_check_lookup(&lookup, length, combination->in_dst ? "dst" : "src"));
    }
    return TOW_OK;
}
