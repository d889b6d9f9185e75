#include "exec/index_report.h"

#include "base/heap.h"
#include "memory/allocate.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The stages of a route run side by side, so each has a record of its own, after the calling thread's. */
enum {
    RECORDS = 1 + TOW__MAX_STAGES
};

struct tow__index_report {
    tow__deferred_error deferred_error; /* first, so that it stands for the whole */
    tow_buffer *pinned;                 /* holds the records; null if `spare` does */
    tow__index_fault *records;
    tow__index_fault spare[RECORDS];
    tow__index_limits limits;
};

void tow__index_limits_add(tow__index_limits *limits, const tow_view *dst, const tow_view *src) {
    for (int in_dst = 0; in_dst <= 1; in_dst++) {
        const tow_view *view = in_dst ? dst : src;
        for (int32_t axis = 0; view && axis < view->rank; axis++) {
            int64_t *extent = &limits->extents[in_dst][axis];
            *extent = !limits->is_set || *extent == view->shape[axis] ? view->shape[axis] : -1;
        }
    }
    limits->is_set = true;
}

static tow_status check(tow__deferred_error *deferred_error, char message[TOW_TEXT_BYTES]) {
    tow__index_report *report = (tow__index_report *)deferred_error;
    tow__index_fault fault = {0};
    for (int i = 0; i < RECORDS && fault.where == 0; i++)
        fault = report->records[i];
    if (fault.where == 0)
        return TOW_OK;
    memset(report->records, 0, sizeof report->spare);
    int axis = (int)(fault.where >> 2) % TOW_MAX_RANK;
    bool in_dst = fault.where >> 1 & 1;
    int64_t extent = report->limits.extents[in_dst][axis];
    int length = snprintf(message, TOW_TEXT_BYTES,
                          "a copy skipped index %" PRId64 " at position %" PRIu64
                          ", which is out of range for axis %d of %s",
                          fault.value, fault.where >> 8, axis, in_dst ? "dst" : "src");
    if (extent >= 0)
        snprintf(message + length, TOW_TEXT_BYTES - (size_t)length, ", of extent %" PRId64, extent);
    return TOW_ERROR_INDEX;
}

static void drop(tow__deferred_error *deferred_error) {
    tow__index_report *report = (tow__index_report *)deferred_error;
    tow__buffer_free(report->pinned);
    tow__heap_free(report);
}

static tow_status find_records(tow__copy_call *call, tow_runtime *runtime, tow__index_report *report) {
    report->records = report->spare;
    if (runtime->backend->kind == TOW_BACKEND_CPU)
        return TOW_OK;
    tow_status status = tow__buffer_allocate_scratch(runtime, TOW_MEMORY_PINNED, -1, sizeof report->spare,
                                                     NULL, &report->pinned);
    if (status == TOW_ERROR_OUT_OF_MEMORY && !call->operation.capture_id) {
        call->lacking = TOW_MEMORY_PINNED;
        return TOW_OK;
    }
    TOW__TRY(status);
    TOW__TRY(tow__tracker_wait(&report->pinned->tracker, TOW_HOST));
    report->records = (tow__index_fault *)report->pinned->address;
    memset(report->records, 0, sizeof report->spare);
    return TOW_OK;
}

tow_status tow__index_report_start(tow__copy_call *call, tow_runtime *runtime,
                                   const tow__index_limits *limits, bool deferred,
                                   tow__index_report **out_report) {
    tow__index_report *report = tow__heap_allocate_zero(1, sizeof *report);
    if (!report)
        return TOW_ERROR_OUT_OF_MEMORY;
    report->deferred_error.check = check;
    report->deferred_error.drop = drop;
    report->limits = *limits;
    tow_status status = find_records(call, runtime, report);
    if (status == TOW_OK && deferred)
        status = tow__operation_attach(&call->operation, &report->deferred_error);
    if (status != TOW_OK) {
        drop(&report->deferred_error);
        return status;
    }
    call->fault = report->records;
    call->kernel_faults = report->pinned ? report->pinned->kernel_address + sizeof(tow__index_fault) : 0;
    *out_report = deferred ? NULL : report;
    return TOW_OK;
}

/* What was queued before a failure may still write a record. An interrupted call must not wait for that, so
 * its operation takes the report over. */
static tow_status finish_after_failure(tow__copy_call *call, tow__index_report *report, tow_status status) {
    tow__error error;
    tow__error_save(&error, status);
    if (status != TOW_ERROR_INTERRUPTED ||
        tow__operation_attach(&call->operation, &report->deferred_error) != TOW_OK) {
        for (int attempts = 2; attempts > 0 && tow__copy_call_wait(call) != TOW_OK;)
            attempts--;
        drop(&report->deferred_error);
    }
    return tow__error_restore(&error);
}

tow_status tow__index_report_finish(tow__copy_call *call, tow__index_report *report, tow_status status) {
    char message[TOW_TEXT_BYTES];
    if (!report) {
        /* A deferred error needs a mark, even if the host has done all the work. */
        call->pending |= call->fault != NULL;
        return status;
    }
    /* A batch may have queued other copies after the last one that it delivered. */
    if (status == TOW_OK && call->pending)
        status = tow__copy_call_wait(call);
    if (status != TOW_OK && call->pending && call->operation.stream)
        return finish_after_failure(call, report, status);
    if (status == TOW_OK && check(&report->deferred_error, message) != TOW_OK)
        status = tow__fail(TOW_ERROR_INDEX, "%s", message);
    drop(&report->deferred_error);
    return status;
}
