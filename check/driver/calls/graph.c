/* Graphs. The Sanitizer library tells of each node's work as a graph is launched, with any update applied.
 * Once the launch has succeeded, that work is told to the engine in the order of the graph's edges. */
#include "check/driver/calls/graph_order.h"
#include "check/driver/patching.h"
#include "check/driver/recorder.h"

#include <stdlib.h>

static _Thread_local graph_launch launching;

/* ---- Capturing ---- */

/* A capture would not survive the making of the recorder. */
static void before_graph(driver_call *call) {
    recorder_open(call->context);
    patching_freeze();
}

static void before_capture(driver_call *call) {
    before_graph(call);
    stream_count_capture(1);
}

static void after_capture_begins(driver_call *call) {
    if (call->result != CUDA_SUCCESS)
        stream_count_capture(-1);
}

static void before_capture_ends(driver_call *call) {
    call->kept = stream_is_capturing(call->stream) ? call : NULL;
}

static void after_capture_ends(driver_call *call) {
    if (call->kept && !stream_is_capturing(call->stream))
        stream_count_capture(-1);
}

/* ---- Gathering a launch's work ---- */

static void before_launch(driver_call *call) {
    recorder_open(call->context);
    call->kept = &launching;
    call_may_signal(call);
}

static graph_step kernel_step(const driver_call *call, const Sanitizer_LaunchData *launch) {
    known_kernel *kernel = module_find_kernel(launch);
    bool is_patched = kernel && kernel->is_patched;
    /* Another device may not reach this context's table. */
    bool can_record = is_patched && context_find(launch->context) == call->context;
    if (can_record && !launching.recorded)
        launching.recorded = recording_begin(call->context, true);
    recording *recorded = can_record ? launching.recorded : NULL;
    if (is_patched)
        kernel_prepare_launch(kernel, launch, launch->hApiStream, recorded);
    kernel_count_gaps(kernel, recorded);
    /* Code that could not be patched in time for the first graph may still order other work through flags. */
    unsigned seen = recorded ? CHECK_LATE : kernel && !is_patched ? CHECK_PREDICTED : 0;
    return (graph_step){.flags = CHECK_IN_GRAPH | (seen ? kernel_flags(kernel) | seen : 0),
                        .name = launch->functionName ? launch->functionName : "a kernel",
                        .kernel = kernel,
                        .recorded = recorded};
}

void graph_on_node(driver_call *call, const Sanitizer_GraphNodeLaunchData *node) {
    bool is_kernel = node->nodeType == CU_GRAPH_NODE_TYPE_KERNEL;
    if (node->isGraphUpload || !call || call->kept != &launching) {
        if (is_kernel)
            module_ignore_launch(&node->launchData);
        return;
    }
    graph_step next = is_kernel ? kernel_step(call, &node->launchData) : (graph_step){0};
    next.told = *node;
    LIST_PUSH(launching.steps, next);
}

/* ---- Telling it ---- */

static bool has_node(CUgraphNodeType type) {
    for (size_t i = 0; i < launching.steps.count; i++)
        if (launching.steps.items[i].told.nodeType == type)
            return true;
    return false;
}

static void tell_launch(const driver_call *call, uint64_t stream) {
    CUgraphExec executable = ((cuGraphLaunch_params *)call->parameters)->hGraph;
    graph_outline outline = outline_begin_launch(executable, call->context, stream);
    launching.call = call;
    launching.executable = executable;
    launching.stream = stream;
    launching.outline = outline;
    bool has_flags = has_node(CU_GRAPH_NODE_TYPE_BATCH_MEM_OP);
    if (has_flags || has_node(CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT))
        check_order(CHECK_OUTSIDE, CHECK_STREAM(stream));
    if (outline.is_chain || outline.is_opaque || has_flags || !graph_tell_by_edges(&launching)) {
        graph_tell_in_sequence(&launching);
        if (!outline.is_chain)
            check_unchecked(CHECK_GAP_GRAPH);
    }
    if (has_flags || has_node(CU_GRAPH_NODE_TYPE_HOST))
        check_work_issue(&(check_work){CHECK_CALLBACK, CHECK_IN_GRAPH | CHECK_UNOBSERVED, stream,
                                       .name = "a graph's host node"});
    outline_end_launch(executable, stream);
}

static void after_launch(driver_call *call) {
    uint64_t stream = call->result == CUDA_SUCCESS ? call_stream(call) : 0;
    if (stream)
        tell_launch(call, stream);
    if (stream && launching.recorded)
        recording_end(launching.recorded, call->stream);
    else
        recording_cancel(launching.recorded);
    recorder_await_held();
    for (size_t i = 0; i < launching.steps.count; i++)
        free(launching.steps.items[i].packed);
    free(launching.steps.items);
    launching = (graph_launch){0};
}

const call_rule graph_rules[] = {
    RULE(cuGraphCreate, 0, before_graph, NULL),
    STREAM_RULE(cuStreamBeginCapture, hStream, RULE_EVEN_IF_FAILED, before_capture, after_capture_begins),
    STREAM_RULE(cuStreamBeginCapture_v2, hStream, RULE_EVEN_IF_FAILED, before_capture, after_capture_begins),
    STREAM_RULE(cuStreamBeginCaptureToGraph, hStream, RULE_EVEN_IF_FAILED, before_capture,
                after_capture_begins),
    STREAM_RULE(cuStreamEndCapture, hStream, RULE_EVEN_IF_FAILED, before_capture_ends, after_capture_ends),
    STREAM_RULE(cuGraphLaunch, hStream, RULE_EVEN_IF_FAILED, before_launch, after_launch),
    {0},
};
