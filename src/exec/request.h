/* Checks a caller's copy or fill, and splits it into the planner's problem, the buffers, and the uses that
 * order it. */
#ifndef TOW_EXEC_REQUEST_H
#define TOW_EXEC_REQUEST_H

#include "exec/call.h"
#include "layout/flatten.h"
#include "plan/plan.h"

enum {
    TOW__USE_DST,
    TOW__USE_SRC,
    TOW__USE_INPUTS, /* of indices, and then of coefficients */
    TOW__INLINE_USES = 8,
};

/* Do not move it. */
typedef struct tow__request {
    int64_t bytes;    /* written; if 0, there is nothing to move and the rest is not set */
    const void *item; /* of a fill */
    tow__facts facts; /* of the two ends */
    size_t use_count;
    size_t index_use_count;
    tow__use *uses;
    tow__use few[TOW__INLINE_USES];
    tow__flat_copy *flat; /* null unless the indices are paired, or not of rank 1 */
    const tow_view *ends[2];
    const tow_buffer *buffers[TOW__MAX_ARRAYS];
    tow__problem problem;
} tow__request;

/* Reads the caller's options, which may be null. */
tow_status tow__options_read(const tow_copy_options *options, tow_copy_options *out_options);

/* Each index array and coefficient may be read twice. */
static inline size_t tow__options_most_input_uses(const tow_copy_options *options) {
    return 2 * ((size_t)options->dst_index_count + options->src_index_count + (options->scale != NULL) +
                (options->bias != NULL));
}

/* Makes every check that needs no look at the indices' values. `operation` is prepared. For a fill `src` is
 * null, and the caller sets `item`. On failure there is nothing to free. */
tow_status tow__request_make(const tow_view *dst, const tow_view *src, const tow_copy_options *options,
                             const tow__operation *operation, tow__request *out_request);
void tow__request_free(tow__request *request);

/* Loads the kernels that a converting request may need. That can wait for the device, so no use is held yet.
 */
tow_status tow__request_load_kernels(const tow__request *request);

/* A runtime whose pinned memory the copy's kernels reach, or null if it involves no GPU. */
tow_runtime *tow__request_gpu_runtime(const tow__request *request);

/* Checks the indices that are in host memory, once the host has waited for them. */
tow_status tow__request_check_indices(const tow__request *request);

#endif
