/* Launches of kernels and of host functions. */
#include "check/driver/calls/call.h"
#include "check/driver/calls/events.h"
#include "check/driver/modules.h"
#include "check/driver/recorder.h"
#include "check/driver/twins.h"
#include "check/support/heap.h"

#include <stdlib.h>

typedef struct kernel_launch {
    const char *name; /* null unless the kernel is really being launched */
    recording *recording;
    unsigned flags;
    uint64_t series;
    CUfunction handle; /* as the program gave it, if the launch could go to a twin */
} kernel_launch;

static _Thread_local kernel_launch launching;

static void before_kernel(driver_call *call) {
    recorder_open(call->context);
    launching = (kernel_launch){0};
    call->kept = &launching;
}

static void before_plain_kernel(driver_call *call) {
    cuLaunchKernel_params *launch = call->parameters;
    before_kernel(call);
    launching.handle = launch->f;
    uint64_t stream = call_stream(call);
    if (stream && twins_substitute(call->context, stream, launch, &launching.series))
        launching.flags = CHECK_REPEAT;
}

void launch_on_kernel(driver_call *call, const Sanitizer_LaunchData *launch) {
    if (!call || call->kept != &launching || launching.name) {
        module_prepare_launch(launch, NULL, NULL);
        check_unchecked(CHECK_GAP_UNSEEN_KERNEL);
        return;
    }
    launching.name = launch->functionName ? launch->functionName : "a kernel";
    if (launching.flags & CHECK_REPEAT)
        return;
    /* A library's kernel runs in its stream's context, where the current one's twin cannot. */
    if (!call->context || launch->context != call->context->handle)
        launching.series = 0;
    if (launching.handle)
        twins_introduce(call->context, launching.handle, launch);
    launching.recording = recording_begin(context_find(launch->context));
    launching.flags = module_prepare_launch(launch, launch->hStream, launching.recording);
}

static void after_kernel(driver_call *call) {
    uint64_t stream = launching.name && call->result == CUDA_SUCCESS ? call_stream(call) : 0;
    if (!stream) {
        recording_cancel(launching.recording);
        return;
    }
    recording *recorded = launching.recording;
    uint64_t work =
        check_work_issue(&(check_work){CHECK_KERNEL, launching.flags | (recorded ? CHECK_LATE : 0), stream,
                                       .name = launching.name, .series = launching.series});
    if (recorded) {
        recording_set_work(recorded, 0, work);
        recording_end(recorded, call->stream);
    } else if (!(launching.flags & CHECK_REPEAT)) {
        check_unchecked(CHECK_GAP_UNSEEN_KERNEL);
    }
}

static void before_configured_kernel(driver_call *call) {
    const CUlaunchConfig *config = ((cuLaunchKernelEx_params *)call->parameters)->config;
    if (config)
        call->stream = call_resolve(call, config->hStream);
    before_kernel(call);
}

static bool is_early(const CUlaunchAttribute *attribute) {
    if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
        return attribute->value.programmaticStreamSerializationAllowed;
    return attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
           attribute->id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT;
}

/* An event that a launch carries fires before the kernel ends. Taking it for the end can only hide a race. */
static void after_configured_kernel(driver_call *call) {
    after_kernel(call);
    const CUlaunchConfig *config = ((cuLaunchKernelEx_params *)call->parameters)->config;
    for (unsigned i = 0; launching.name && call->result == CUDA_SUCCESS && i < config->numAttrs; i++) {
        const CUlaunchAttribute *attribute = &config->attrs[i];
        if (is_early(attribute))
            check_unchecked(CHECK_GAP_EARLY_LAUNCH);
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
            event_record(attribute->value.programmaticEvent.event, CHECK_STREAM(call_stream(call)));
        else if (attribute->id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            event_record(attribute->value.launchCompletionEvent.event, CHECK_STREAM(call_stream(call)));
    }
}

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

const call_rule launch_rules[] = {
    STREAM_RULE(cuLaunchKernel, hStream, RULE_EVEN_IF_FAILED, before_plain_kernel, after_kernel),
    STREAM_RULE(cuLaunchCooperativeKernel, hStream, RULE_EVEN_IF_FAILED, before_kernel, after_kernel),
    RULE(cuLaunchKernelEx, RULE_EVEN_IF_FAILED, before_configured_kernel, after_configured_kernel),
    RULE(cuLaunchKernelEx_ptsz, RULE_EVEN_IF_FAILED | RULE_PER_THREAD, before_configured_kernel,
         after_configured_kernel),
    STREAM_RULE(cuLaunchHostFunc, hStream, RULE_EVEN_IF_FAILED, before_host_function, after_host_function),
    STREAM_RULE(cuStreamAddCallback, hStream, RULE_EVEN_IF_FAILED, before_callback, after_host_function),
    {0},
};
