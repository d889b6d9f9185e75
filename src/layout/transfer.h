/* A transfer is a layout together with what happens to each item on its way. Pure functions. */
#ifndef TOW_LAYOUT_TRANSFER_H
#define TOW_LAYOUT_TRANSFER_H

#include "kernels/conversion.h"
#include "layout/simplify.h"

#include <string.h>

typedef struct tow__transfer {
    bool converts; /* the layout is then an item layout (see layout.h) */
    tow__conversion conversion;
    tow__indexed_layout layout; /* may have no indexed axis */
} tow__transfer;

/* Copies the parts in use only, since a whole transfer is larger than many a copy. */
static inline void tow__transfer_assign(tow__transfer *to, const tow__transfer *from) {
    to->converts = from->converts;
    if (from->converts)
        to->conversion = from->conversion;
    const tow__layout *inner = &from->layout.inner;
    to->layout.inner.dst = inner->dst;
    to->layout.inner.src = inner->src;
    to->layout.inner.run = inner->run;
    to->layout.inner.rank = inner->rank;
    for (int i = 0; i < inner->rank; i++)
        to->layout.inner.axes[i] = inner->axes[i];
    to->layout.count = from->layout.count;
    for (int i = 0; i < from->layout.count; i++)
        to->layout.axes[i] = from->layout.axes[i];
}

/* The part of a conversion that is the same for every item. */
static inline tow__cast tow__cast_of(const tow__conversion *conversion) {
    return (tow__cast){(uint8_t)conversion->dst_type, (uint8_t)conversion->src_type, conversion->dst_swapped,
                       conversion->src_swapped,       conversion->saturate,          conversion->affine,
                       conversion->in_double};
}

/* The bytes that the source gives for one run. */
int64_t tow__transfer_src_run(const tow__transfer *transfer);

/* The bytes that a transfer reads or those that it writes, whichever are more. */
int64_t tow__transfer_widest_bytes(const tow__transfer *transfer);

/* Whether a coefficient differs between items. */
static inline bool tow__transfer_has_varying_coefficient(const tow__transfer *transfer) {
    const tow__conversion *conversion = &transfer->conversion;
    return transfer->converts &&
           (conversion->scale.axis != TOW__NO_AXIS || conversion->bias.axis != TOW__NO_AXIS);
}

/* Makes the plain axes of a transfer that is not empty simple, and keeps its coefficients on their axes. */
void tow__transfer_simplify(tow__transfer *transfer);

/* Lays out a checked copy whose conversion is set, with each coefficient's axis as the views number it. The
 * views of a complex conversion have a rank below TOW_MAX_RANK. The copy is not empty. */
void tow__transfer_lay_out_conversion(tow__transfer *transfer, const tow__operand *dst,
                                      const tow__operand *src);

#endif
