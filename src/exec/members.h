/* Runs the copies of a batch that have one level and one route. */
#ifndef TOW_EXEC_MEMBERS_H
#define TOW_EXEC_MEMBERS_H

#include "exec/call.h"
#include "exec/index_report.h"
#include "plan/batch.h"

/* A checked batch. */
typedef struct tow__batch {
    tow__copy_call call;
    const tow_copy_pair *pairs;
    const tow_copy_options *options;
    /* A write and a read for each member, and then the reads of the indices and coefficients. */
    tow__use *uses;
    size_t use_count;
    bool lacks_pinned;
    bool delivers; /* some destination is pageable */
    bool has_indices;
    bool may_fault;
    tow_runtime *home; /* whose pinned memory the devices reach */
    tow__index_limits limits;
    tow__batch_schedule schedule;
} tow__batch;

/* Checks the indices that are in host memory against every member, once the host has waited for them. */
tow_status tow__members_check_indices(tow__batch *batch);

tow_status tow__members_run(tow__batch *batch, const tow__member *members, size_t count);

#endif
