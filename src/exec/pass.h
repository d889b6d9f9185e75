/* Runs one pass of a plan: cuts out each chunk, gives it real addresses, and hands it to an engine. */
#ifndef TOW_EXEC_PASS_H
#define TOW_EXEC_PASS_H

#include "exec/pipeline.h"
#include "exec/request.h"

/* The buffers that a plan's arrays stand for. */
typedef struct tow__binding {
    const tow__request *request;
    tow__scratch *temporaries;
} tow__binding;

typedef struct tow__pass_work {
    tow__work work; /* first, so that it stands for the whole */
    const tow__binding *bound;
    const tow__pass *pass;
    tow__chunking chunking;
} tow__pass_work;

/* Describes a pass as work for a pipeline. */
void tow__pass_work_start(const tow__copy_call *call, const tow__binding *bound, const tow__pass *pass,
                          tow__pass_work *out_work);

tow_status tow__pass_run(tow__copy_call *call, const tow__binding *bound, const tow__pass *pass);

#endif
