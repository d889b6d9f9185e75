/* The one loop that runs every route. Each chunk passes along the stages, through rings of staging. A route
 * of one stage has one chunk and no ring. */
#ifndef TOW_EXEC_PIPELINE_H
#define TOW_EXEC_PIPELINE_H

#include "exec/engines/engine.h"

/* One chunk at one stage. A slot counts unless the stage is the route's first (`src`) or last (`dst`). */
typedef struct tow__chunk_step {
    tow__step step;
    int64_t chunk;
    tow__slot dst;
    tow__slot src;
} tow__chunk_step;

/* What a pipeline moves: boxes of one transfer, or lists of a batch's copies. Embed it in your own state. */
typedef struct tow__work {
    const tow__route *route;
    bool is_waited; /* the host need not wait for the stream */
    int64_t chunk_count;
    tow_status (*move)(const struct tow__work *work, const tow__chunk_step *at);

    /* The rest counts only if the route has rings. */
    int64_t bytes;
    int64_t slot_bytes;
    int64_t least_slot_bytes;
    /* Cuts the work again for smaller slots, and updates `slot_bytes` and `chunk_count`. */
    void (*shrink)(struct tow__work *work, int64_t slot_bytes);
} tow__work;

/* If this fails for want of staging, nothing has moved and call->lacking names the memory. */
tow_status tow__pipeline_run(tow__copy_call *call, tow__work *work);

#endif
