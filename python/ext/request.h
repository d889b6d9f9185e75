/* Turns a copy's Python arguments into the library's views and indices, by NumPy's rules. */
#ifndef TPY_REQUEST_H
#define TPY_REQUEST_H

#include "operand.h"

/* One side's indices. They are measured first, and expanded only once the shapes are known to match. */
typedef struct tpy_picks {
    const char *name;
    PyObject *entries;     /* from towpath._indices, or null */
    tpy_operand *operands; /* one for each index; its memory is null until it has been read */
    uint32_t count;
    bool are_paired;
    bool are_shaped; /* they are paired, or one is not of rank 1; they are then expanded already */
    tow_index indices[TOW_MAX_RANK];
    int64_t lengths[TOW_MAX_RANK];
} tpy_picks;

/* Reads a mapping from axes to positions, which may be null, for `view`. Appends an operand for each axis, so
 * `operands` needs room for as many more as the view has axes. Release `out_picks->entries` afterwards. */
bool tpy_picks_measure(PyObject *mapping, const char *name, const tow_view *view, tow_stream *stream,
                       tpy_operand *operands, size_t *count, tpy_picks *out_picks);

/* Turns lists, ranges and narrow integers into what the library takes. */
bool tpy_picks_expand(tpy_picks *picks, tow_stream *stream);

/* Reads `skip_index`, which may be null, into `*storage`, and points the options there. */
bool tpy_read_skip_index(PyObject *given, int64_t *storage, tow_copy_options *options);

/* Reads `max_processors`, which may be null, into the options. */
bool tpy_read_max_processors(PyObject *given, tow_copy_options *options);

/* Points the options at both sides' indices. */
void tpy_picks_apply(const tpy_picks *dst, const tpy_picks *src, bool disjoint, tow_copy_options *options);

bool tpy_check_writable(const tpy_operand *operand, const char *name);

/* Checks that `src` may be copied to `dst`, and broadcasts it. Either picks may be null. */
bool tpy_match(tpy_operand *dst, tpy_picks *dst_picks, tpy_operand *src, tpy_picks *src_picks);

#endif
