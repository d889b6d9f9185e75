/* Calls that order work, or that tell the host how far it has got. */
#include "check/driver/calls/call.h"
#include "check/driver/calls/events.h"

/* The leading parameters of all calls of a kind. */
typedef struct event_first {
    CUevent event;
} event_first;

typedef struct event_second {
    void *other;
    CUevent event;
} event_second;

static void after_record(driver_call *call) {
    CUevent event = ((event_first *)call->parameters)->event;
    uint64_t stream = call_stream(call);
    const char *reason = "an error";
    if (stream && call->result == CUDA_SUCCESS) {
        event_record(event, CHECK_STREAM(stream));
    } else if (stream && event) {
        nvidia.cuGetErrorName(call->result, &reason);
        check_record_failed(stream, (uintptr_t)event, reason ? reason : "an error");
    }
}

static void after_wait(driver_call *call) {
    uint64_t stream = call_stream(call);
    if (stream)
        event_wait(((event_second *)call->parameters)->event, CHECK_STREAM(stream));
}

/* The context that a call names first, or else the current one. For a green context it is the whole. */
static check_point named_context(const driver_call *call) {
    bool names_context = call->rule->id != CALL_ID(cuCtxSynchronize);
    gpu_context *context = names_context ? context_find(*(CUcontext *)call->parameters) : NULL;
    context = context ? context : call->context;
    return CHECK_CONTEXT(context ? context->id : fresh_ids(1));
}

static void after_context_record(driver_call *call) {
    const event_second *record = call->parameters;
    uint64_t green = context_green_id(record->other);
    event_record(record->event, green ? CHECK_CONTEXT(green) : named_context(call));
}

/* A green context holds its device's primary context, so retaining that starts nothing. */
static void after_green_context(driver_call *call) {
    const cuGreenCtxCreate_params *made = call->parameters;
    CUcontext converted, primary;
    if (!nvidia.cuCtxFromGreenCtx || nvidia.cuCtxFromGreenCtx(&converted, *made->phCtx) != CUDA_SUCCESS ||
        nvidia.cuDevicePrimaryCtxRetain(&primary, made->dev) != CUDA_SUCCESS)
        return;
    gpu_context *whole = context_find(primary);
    if (whole)
        context_add_green(*made->phCtx, converted, whole);
    nvidia.cuDevicePrimaryCtxRelease_v2(made->dev);
}

static void after_context_wait(driver_call *call) {
    event_wait(((event_second *)call->parameters)->event, named_context(call));
}

/* Other threads may queue more while this one blocks, so what it waits for is noted beforehand. */
static check_point awaited(void) {
    static _Thread_local uint64_t spare_event;
    if (!spare_event)
        spare_event = fresh_ids(1);
    return CHECK_EVENT(spare_event);
}

static void before_stream_wait(driver_call *call) {
    check_order(CHECK_STREAM(call_stream(call)), awaited());
}

static void before_event_wait(driver_call *call) {
    event_wait(((event_first *)call->parameters)->event, awaited());
}

static void before_context_wait(driver_call *call) {
    check_order(named_context(call), awaited());
}

static void after_host_wait(driver_call *call) {
    if (call->result == CUDA_SUCCESS)
        check_order(awaited(), CHECK_HOST);
    check_event_destroy(awaited().id);
}

/* It fails unless both events are complete. */
static void after_elapsed_time(driver_call *call) {
    const cuEventElapsedTime_params *parameters = call->parameters;
    event_wait(parameters->hStart, CHECK_HOST);
    event_wait(parameters->hEnd, CHECK_HOST);
}

static void before_event_destroy(driver_call *call) {
    event_forget(((event_first *)call->parameters)->event);
}

static void after_event_export(driver_call *call) {
    event_share(((cuIpcGetEventHandle_params *)call->parameters)->event);
}

static void after_event_import(driver_call *call) {
    event_share(*((cuIpcOpenEventHandle_params *)call->parameters)->phEvent);
}

static void after_outside_wait(driver_call *call) {
    check_order(CHECK_OUTSIDE, CHECK_STREAM(call_stream(call)));
}

static void before_stream_destroy(driver_call *call) {
    stream_forget(((cuStreamDestroy_v2_params *)call->parameters)->hStream);
}

static void issue_value(const driver_call *call, check_work_kind kind, CUdeviceptr address, size_t bytes) {
    check_span span = {address, bytes, .mode = kind == CHECK_WAIT_VALUE ? CHECK_POLL : CHECK_SIGNAL};
    uint64_t stream = call_stream(call);
    if (stream)
        check_work_issue(&(check_work){kind, 0, stream, call->name, &span, .span_count = 1});
}

static CUdeviceptr value_address(const driver_call *call) {
    return ((cuStreamWaitValue32_v2_params *)call->parameters)->addr;
}

static void after_wait_32(driver_call *call) {
    issue_value(call, CHECK_WAIT_VALUE, value_address(call), 4);
}

static void after_wait_64(driver_call *call) {
    issue_value(call, CHECK_WAIT_VALUE, value_address(call), 8);
}

static void after_write_32(driver_call *call) {
    issue_value(call, CHECK_WRITE_VALUE, value_address(call), 4);
}

static void after_write_64(driver_call *call) {
    issue_value(call, CHECK_WRITE_VALUE, value_address(call), 8);
}

static void after_value_batch(driver_call *call) {
    const cuStreamBatchMemOp_v2_params *batch = call->parameters;
    for (unsigned i = 0; i < batch->count; i++) {
        const CUstreamBatchMemOpParams *each = &batch->paramArray[i];
        CUstreamBatchMemOpType type = each->operation;
        if (type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WAIT_VALUE_64)
            issue_value(call, CHECK_WAIT_VALUE, each->waitValue.address,
                        type == CU_STREAM_MEM_OP_WAIT_VALUE_32 ? 4 : 8);
        else if (type == CU_STREAM_MEM_OP_WRITE_VALUE_32 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64)
            issue_value(call, CHECK_WRITE_VALUE, each->writeValue.address,
                        type == CU_STREAM_MEM_OP_WRITE_VALUE_32 ? 4 : 8);
    }
}

#define VALUE_RULES(name, before, after) \
    STREAM_RULE(name, stream, 0, before, after), STREAM_RULE(name##_v2, stream, 0, before, after)

void order_empty_work(driver_call *call) {
    uint64_t stream = call_stream(call);
    if (stream)
        check_order(CHECK_STREAM(stream), CHECK_STREAM(stream));
}

enum {
    HOST_WAIT = RULE_EVEN_IF_FAILED | RULE_ONLY_WAITS
};

const call_rule order_rules[] = {
    STREAM_RULE(cuMemPrefetchAsync, hStream, 0, NULL, order_empty_work),
    STREAM_RULE(cuMemPrefetchAsync_v2, hStream, 0, NULL, order_empty_work),
    STREAM_RULE(cuStreamAttachMemAsync, hStream, 0, NULL, order_empty_work),
    STREAM_RULE_AT(cuMemPrefetchBatchAsync, PREFETCH_BATCH_STREAM, 0, NULL, order_empty_work),
    STREAM_RULE(cuSignalExternalSemaphoresAsync, stream, 0, NULL, order_empty_work),
    STREAM_RULE(cuGraphUpload, hStream, 0, NULL, order_empty_work),
    STREAM_RULE(cuEventRecord, hStream, RULE_EVEN_IF_FAILED, NULL, after_record),
    STREAM_RULE(cuEventRecordWithFlags, hStream, RULE_EVEN_IF_FAILED, NULL, after_record),
    STREAM_RULE(cuStreamWaitEvent, hStream, 0, NULL, after_wait),
    RULE(cuGreenCtxCreate, 0, NULL, after_green_context),
    RULE(cuCtxRecordEvent, 0, NULL, after_context_record),
    RULE(cuGreenCtxRecordEvent, 0, NULL, after_context_record),
    RULE(cuCtxWaitEvent, 0, NULL, after_context_wait),
    RULE(cuGreenCtxWaitEvent, 0, NULL, after_context_wait),
    STREAM_RULE(cuStreamSynchronize, hStream, HOST_WAIT, before_stream_wait, after_host_wait),
    STREAM_RULE(cuStreamQuery, hStream, HOST_WAIT, before_stream_wait, after_host_wait),
    RULE(cuEventSynchronize, HOST_WAIT, before_event_wait, after_host_wait),
    RULE(cuEventQuery, HOST_WAIT, before_event_wait, after_host_wait),
    RULE(cuCtxSynchronize, HOST_WAIT, before_context_wait, after_host_wait),
    RULE(cuCtxSynchronize_v2, HOST_WAIT, before_context_wait, after_host_wait),
    RULE(cuEventElapsedTime, 0, NULL, after_elapsed_time),
    RULE(cuEventElapsedTime_v2, 0, NULL, after_elapsed_time),
    RULE(cuEventDestroy, 0, before_event_destroy, NULL),
    RULE(cuEventDestroy_v2, 0, before_event_destroy, NULL),
    RULE(cuIpcGetEventHandle, 0, NULL, after_event_export),
    RULE(cuIpcOpenEventHandle, 0, NULL, after_event_import),
    STREAM_RULE(cuWaitExternalSemaphoresAsync, stream, 0, NULL, after_outside_wait),
    RULE(cuStreamDestroy, 0, before_stream_destroy, NULL),
    RULE(cuStreamDestroy_v2, 0, before_stream_destroy, NULL),
    VALUE_RULES(cuStreamWaitValue32, NULL, after_wait_32),
    VALUE_RULES(cuStreamWaitValue64, NULL, after_wait_64),
    VALUE_RULES(cuStreamWriteValue32, call_may_signal, after_write_32),
    VALUE_RULES(cuStreamWriteValue64, call_may_signal, after_write_64),
    VALUE_RULES(cuStreamBatchMemOp, call_may_signal, after_value_batch),
    {0},
};
