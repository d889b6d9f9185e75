/* Seeded random converting copies, run through Towpath and, item by item, by the definition in
 * kernels/conversion.h. */
#ifndef TOW_TESTS_CONVERSION_MODEL_H
#define TOW_TESTS_CONVERSION_MODEL_H

#include "support/copy_model.h"

/* Do not move it. */
typedef struct conversion_step {
    tow_view dst;
    tow_view src;
    tow_copy_options options;
    tow_coefficient coefficients[2]; /* the scale and the bias */
    tow_view values[2];
    tow_index index[2]; /* of dst, then of src */
    tow_view positions[2];
} conversion_step;

/* Makes up a step of at most about `items` items in the model's arenas, and writes its inputs. */
void conversion_draw(copy_model *model, int64_t items, conversion_step *step);

/* Changes what the arenas should hold. Call it once Towpath's copy is complete: where both give NaN,
 * Towpath's bits count. */
void conversion_apply(copy_model *model, const conversion_step *step);

#endif
