/* Reports the bad indices of a call that only its stream will see. */
#ifndef TOW_EXEC_INDEX_REPORT_H
#define TOW_EXEC_INDEX_REPORT_H

#include "exec/call.h"

typedef struct tow__index_report tow__index_report;

/* The extents of the indexed axes, for the message. Start it as all zero. */
typedef struct tow__index_limits {
    bool is_set;
    int64_t extents[2][TOW_MAX_RANK]; /* of src, then of dst; -1 where the pairs of a batch differ */
} tow__index_limits;

/* `src` is null for a fill. */
void tow__index_limits_add(tow__index_limits *limits, const tow_view *dst, const tow_view *src);

/* Gives the call its fault records, in pinned memory of `runtime`; if there is none, call->lacking says so.
 * If the report is `deferred`, the call's operation takes it over, and `*out_report` is null. */
tow_status tow__index_report_start(tow__copy_call *call, tow_runtime *runtime,
                                   const tow__index_limits *limits, bool deferred,
                                   tow__index_report **out_report);

/* Ends a report, which may be null. Returns `status` if that is an error. Otherwise it waits for the call's
 * work, and returns TOW_ERROR_INDEX if an index was bad. */
tow_status tow__index_report_finish(tow__copy_call *call, tow__index_report *report, tow_status status);

#endif
