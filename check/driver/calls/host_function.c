/* Host functions and stream callbacks. */
#include "check/driver/calls/call.h"
#include "check/driver/recorder.h"
#include "check/support/heap.h"

#include <stdlib.h>

/* The program's host function is replaced, in the call's parameters, by one that tells when it runs. */
typedef struct host_function {
    uint64_t work;
    CUhostFn plain;
    CUstreamCallback with_status;
    void *data;
} host_function;

static void run_with_status(CUstream stream, CUresult status, void *argument) {
    host_function function = *(host_function *)argument;
    free(argument);
    recorder_collect();
    check_callback_begin(function.work);
    if (function.plain)
        function.plain(function.data);
    else
        function.with_status(stream, status, function.data);
    check_callback_end(function.work);
}

static void run_plain(void *argument) {
    run_with_status(NULL, CUDA_SUCCESS, argument);
}

/* It is told before the call, since it may run before that returns. Null if it is to be left as it is. */
static host_function *issue_host_function(driver_call *call, host_function function) {
    uint64_t stream = function.plain || function.with_status ? call_stream(call) : 0;
    if (!stream)
        return NULL;
    call_watch_all();
    function.work = check_work_issue(&(check_work){CHECK_CALLBACK, 0, stream, .name = call->name});
    host_function *kept = heap_zeroed(sizeof *kept);
    *kept = function;
    call->kept = kept;
    return kept;
}

static void before_host_function(driver_call *call) {
    cuLaunchHostFunc_params *launch = call->parameters;
    if (issue_host_function(call, (host_function){.plain = launch->fn, .data = launch->userData})) {
        launch->fn = run_plain;
        launch->userData = call->kept;
    }
}

static void before_callback(driver_call *call) {
    cuStreamAddCallback_params *launch = call->parameters;
    if (issue_host_function(call,
                            (host_function){.with_status = launch->callback, .data = launch->userData})) {
        launch->callback = run_with_status;
        launch->userData = call->kept;
    }
}

static void after_host_function(driver_call *call) {
    if (call->result != CUDA_SUCCESS)
        free(call->kept);
}

const call_rule host_function_rules[] = {
    STREAM_RULE(cuLaunchHostFunc, hStream, RULE_EVEN_IF_FAILED, before_host_function, after_host_function),
    STREAM_RULE(cuStreamAddCallback, hStream, RULE_EVEN_IF_FAILED, before_callback, after_host_function),
    {0},
};
