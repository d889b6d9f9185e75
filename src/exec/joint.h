/* Runs copies that do not conflict, and pass through the same stages, in one pipeline. So the link does not
 * idle between the tensors of a state dict, and each chunk is full however small they are. */
#ifndef TOW_EXEC_JOINT_H
#define TOW_EXEC_JOINT_H

#include "exec/pass.h"

/* A planned copy. Do not move it. */
typedef struct tow__joint_part {
    tow__request request;
    tow__plan plan;

    /* The rest is private. */
    tow__binding bound;
    tow__pass_work work;
    int64_t first_chunk; /* among those of the whole pipeline */
    int64_t offset;      /* in each slot */
} tow__joint_part;

/* Whether the plan is one pipeline with the host's threads at an end. */
bool tow__joint_takes(const tow__plan *plan);

/* Runs such copies, one pipeline for each list of stages. It reorders `parts`. */
tow_status tow__joint_run(tow__copy_call *call, tow__joint_part **parts, size_t count);

#endif
