#include "exec/call.h"

#include "memory/allocate.h"
#include "order/ticket.h"

/* Runs a clean-up that may fail too, and keeps the first error with its message. */
#define CLEAN_UP(status, call)                                   \
    do {                                                         \
        tow__error first;                                        \
        bool failed = (status) != TOW_OK;                        \
        if (failed)                                              \
            tow__error_save(&first, (status));                   \
        tow_status second = (call);                              \
        (status) = failed ? tow__error_restore(&first) : second; \
    } while (0)

tow_status tow__copy_call_prepare(tow__copy_call *call, tow_stream *stream, const tow_copy_options *options) {
    call->pending = call->strict = false;
    call->seen = (tow__mark){0};
    call->fault = NULL;
    call->kernel_faults = 0;
    call->exhausted = NULL;
    call->lacking = 0;
    call->tables = NULL;
    call->host_started = 0;
    call->max_processors = options->max_processors;
    call->out_ticket = options->out_ticket;
    call->ticket = NULL;
    TOW__TRY(tow__operation_prepare(&call->operation, stream));
    if (call->out_ticket && call->operation.capture_id)
        return tow__fail(TOW_ERROR_CAPTURE, "captured work does not run yet, so it can have no ticket");
    return TOW_OK;
}

tow_status tow__copy_call_skip(tow__copy_call *call) {
    return call->out_ticket ? tow__ticket_create(call->out_ticket) : TOW_OK;
}

tow_status tow__copy_call_begin(tow__copy_call *call, tow_runtime *runtime, const tow__use *uses,
                                size_t count) {
    call->runtime = call->operation.stream ? call->operation.stream->runtime : runtime;
    call->uses = uses;
    call->use_count = count;
    if (call->out_ticket)
        TOW__TRY(tow__ticket_create(&call->ticket));
    tow_status status = tow__operation_begin(&call->operation, uses, count, TOW__BEGIN_REPORT);
    if (status != TOW_OK && call->ticket)
        tow__ticket_free(call->ticket);
    return status;
}

/* Work that the host has seen complete needs no mark, and later users no wait. */
static tow_status end_operation(const tow__copy_call *call, tow__operation *operation, tow__mark *out_mark) {
    if (call->pending || !operation->stream)
        return tow__operation_end(operation, out_mark);
    tow__operation_abandon(operation);
    return TOW_OK;
}

/* The host has waited for the stream, and through it for the bytes that the call read. */
static tow_status take_reports(const tow__copy_call *call) {
    tow__operation waited;
    if (call->seen.timeline)
        TOW__TRY(tow__mark_report(call->seen));
    TOW__TRY(tow__operation_prepare(&waited, TOW_HOST));
    tow_status status = tow__operation_begin(&waited, call->uses, call->use_count,
                                             TOW__BEGIN_TRY | TOW__BEGIN_ONLY_WAIT | TOW__BEGIN_REPORT);
    if (status == TOW_OK)
        tow__operation_abandon(&waited);
    /* The copy is done, whatever else stands in the way; a report then stays for the next wait. */
    return status == TOW_ERROR_INDEX ? status : TOW_OK;
}

tow_status tow__copy_call_end(tow__copy_call *call, bool delivers, tow_status status) {
    tow_stream *stream = call->operation.stream;
    tow__mark mark = {0};
    if (status != TOW_OK && !stream)
        tow__operation_abandon(&call->operation);
    else
        CLEAN_UP(status, end_operation(call, &call->operation, &mark));
    if (status == TOW_OK && delivers && stream)
        status = take_reports(call);
    if (call->ticket && status == TOW_OK) {
        tow__ticket_set(call->ticket, stream, mark);
        *call->out_ticket = call->ticket;
    } else if (call->ticket) {
        tow__ticket_free(call->ticket);
    }
    if (!stream || delivers)
        tow__runtime_collect(call->runtime);
    /* A callback that frees device memory would ruin a capture. */
    if (call->exhausted && !call->operation.capture_id)
        tow__runtime_collect(call->exhausted);
    return status;
}

tow_status tow__copy_call_wait(tow__copy_call *call) {
    tow__mark mark;
    if (!call->operation.stream)
        return TOW_OK;
    TOW__TRY(tow__stream_mark(call->operation.stream, &mark));
    TOW__TRY(tow__mark_wait(mark));
    call->seen = mark;
    call->pending = false;
    return TOW_OK;
}

/* ---- Forks ---- */

tow_status tow__fork_open(tow__copy_call *call, tow__site site, tow__fork *out_fork) {
    tow_stream *stream = call->operation.stream;
    call->pending = true;
    if (site.device == call->operation.queue.device) {
        *out_fork = (tow__fork){stream, &call->operation.queue};
        return TOW_OK;
    }
    tow_stream *helper;
    TOW__TRY(tow__stream_borrow(site.runtime->group, site.device, stream, &helper));
    tow_status status = stream ? tow__stream_follow_stream(helper, stream) : TOW_OK;
    if (status != TOW_OK) {
        tow__stream_give_back(helper);
        return status;
    }
    *out_fork = (tow__fork){helper, &helper->queue};
    return TOW_OK;
}

/* Work that no way of waiting can see to its end must not meet a later use, so the device is given up. */
static tow_status wait_by_any_means(tow_stream *helper) {
    if (tow__stream_synchronize(helper) == TOW_OK || tow__stream_follow_stream(TOW_HOST, helper) == TOW_OK)
        return TOW_OK;
    tow_status status = tow__device_synchronize(helper->queue.device);
    if (status != TOW_OK)
        tow__device_give_up(helper->queue.device);
    return status;
}

/* If the join fails the host waits instead, or the helper's work would outlive the call's uses. */
static tow_status join(const tow__copy_call *call, tow_stream *helper) {
    tow_stream *stream = call->operation.stream;
    tow_status status = stream ? tow__stream_follow_stream(stream, helper) : tow__stream_synchronize(helper);
    if (status != TOW_OK && !call->operation.capture_id)
        CLEAN_UP(status, wait_by_any_means(helper));
    return status;
}

tow_status tow__fork_join(tow__copy_call *call, const tow__fork *fork, tow_status status) {
    if (fork->stream == call->operation.stream)
        return status;
    CLEAN_UP(status, join(call, fork->stream));
    tow__stream_give_back(fork->stream);
    return status;
}

/* ---- Scratch ---- */

static tow_status begin_scratch(const tow__copy_call *call, tow_buffer *buffer, bool fills,
                                tow__operation *operation) {
    tow__use use = {.tracker = &buffer->tracker, .access = TOW_WRITE};
    tow__region_from_range(&use.region, buffer->address, buffer->bytes);
    /* A capture waits for nothing outside itself, so what it keeps must be idle. */
    if (fills || call->operation.capture_id)
        TOW__TRY(tow__tracker_wait(&buffer->tracker, TOW_HOST));
    TOW__TRY(tow__operation_prepare(operation, call->operation.stream));
    return tow__operation_begin(operation, &use, 1, 0);
}

tow_status tow__scratch_hold(tow__copy_call *call, tow_buffer *buffer, bool fills,
                             tow__scratch *out_scratch) {
    tow_status status = begin_scratch(call, buffer, fills, &out_scratch->operation);
    if (status == TOW_OK)
        out_scratch->buffer = buffer;
    else
        tow__buffer_free(buffer);
    return status;
}

tow_status tow__scratch_allocate(tow__copy_call *call, tow__location location, int64_t bytes, bool fills,
                                 tow__scratch *out_scratch) {
    tow_buffer *buffer;
    const tow_stream *first_user = fills || call->operation.capture_id ? NULL : call->operation.stream;
    tow_runtime *runtime = location.site.runtime;
    int32_t device = location.memory == TOW_MEMORY_DEVICE ? location.site.device->ordinal : -1;
    tow_status status =
        tow__buffer_allocate_scratch(runtime, location.memory, device, (uint64_t)bytes, first_user, &buffer);
    if (status == TOW_ERROR_OUT_OF_MEMORY)
        call->exhausted = runtime;
    TOW__TRY(status);
    return tow__scratch_hold(call, buffer, fills, out_scratch);
}

tow_status tow__scratch_release(tow__copy_call *call, tow__scratch *scratch, tow_status status) {
    CLEAN_UP(status, end_operation(call, &scratch->operation, NULL));
    tow__buffer_free(scratch->buffer);
    return status;
}
