/* Graphs. The Sanitizer library tells of each node's work as a graph is launched, with any update applied.
 * Once the launch has succeeded, that work is told to the engine in the order of the graph's edges. */
#include "check/driver/calls/graph_outline.h"
#include "check/driver/calls/graph_shape.h"
#include "check/driver/mapped_access.h"
#include "check/driver/modules.h"
#include "check/driver/patching.h"
#include "check/driver/recorder.h"

#include <stdlib.h>

typedef struct step {
    Sanitizer_GraphNodeLaunchData
        told;         /* the driver will not say the same of an executable graph's own nodes */
    const char *name; /* of a kernel */
    unsigned flags;
    known_kernel *kernel; /* or null */
    recording *recorded;  /* of a kernel, or null */
} step;

typedef struct graph_launch {
    LIST(step) steps;
    recording *recorded; /* or null */
    uint64_t captured_at;
    CUgraphExec executable;
    bool is_first; /* of that graph */
    /* For each function that uses tensor maps, how many steps launch it and how many of those are told. */
    number_map turns, turns_told;
} graph_launch;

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

/* Returns the count as it was. */
static size_t count_one(number_map *counts, CUfunction function) {
    uintptr_t count = (uintptr_t)map_get(counts, (uintptr_t)function);
    map_put(counts, (uintptr_t)function, (void *)(count + 1));
    return count;
}

static bool uses_maps(const known_kernel *kernel) {
    return kernel && (kernel->traits & CODE_USES_MAPS);
}

static step kernel_step(const driver_call *call, const Sanitizer_LaunchData *launch) {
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
    if (uses_maps(kernel))
        count_one(&launching.turns, launch->function);
    /* Code that could not be patched in time for the first graph may still order other work through flags. */
    unsigned seen = recorded ? CHECK_LATE : kernel && !is_patched ? CHECK_PREDICTED : 0;
    return (step){.flags = CHECK_IN_GRAPH | (seen ? kernel_flags(kernel) | seen : 0),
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
    step next = is_kernel ? kernel_step(call, &node->launchData) : (step){0};
    next.told = *node;
    LIST_PUSH(launching.steps, next);
}

/* ---- Telling it ---- */

static mapped_access *begin_maps(const step *work, const check_work *told) {
    static _Thread_local char packed[MOST_ARGUMENT_BYTES];
    CUfunction function = work->told.launchData.function;
    graph_turn turn = {function, count_one(&launching.turns_told, function),
                       (uintptr_t)map_get(&launching.turns, (uintptr_t)function)};
    bool is_known =
        outline_get_arguments(launching.executable, turn, packed) && kernel_layout(work->kernel, function);
    return mapped_access_begin(work->kernel, is_known ? packed : NULL, told);
}

static void issue(const step *work, uint64_t stream) {
    if (work->told.nodeType == CU_GRAPH_NODE_TYPE_MEMCPY || work->told.nodeType == CU_GRAPH_NODE_TYPE_MEMSET)
        copy_issue_node(&work->told, stream, launching.captured_at);
    if (work->told.nodeType != CU_GRAPH_NODE_TYPE_KERNEL)
        return;
    check_work told = {CHECK_KERNEL, work->flags, stream, .name = work->name};
    mapped_access *maps = uses_maps(work->kernel) ? begin_maps(work, &told) : NULL;
    uint64_t number = check_work_issue(&told);
    if (work->recorded) {
        recording_add_part(work->recorded, work->told.launchData.gridId, number, maps);
        check_hold(number, launching.is_first);
    }
}

/* Each chain of nodes is a stream, and each node's end an event. */
static void issue_branches(const driver_call *call, const graph_shape *shape, const step *const *steps,
                           uint64_t stream) {
    size_t count = shape->nodes.count;
    uint64_t ends = fresh_ids(count),
             *chains = heap_zeroed((count + 1) * sizeof *chains); /* at their last nodes */
    for (size_t i = 0; i < count; i++) {
        const shape_node *node = &shape->nodes.items[i];
        for (size_t k = 0; k < node->after.count && !chains[i]; k++) {
            chains[i] = chains[node->after.items[k]];
            chains[node->after.items[k]] = 0;
        }
        if (!chains[i]) {
            chains[i] = fresh_ids(1);
            check_stream_create(chains[i], CHECK_STREAM_GRAPH, call->context->id, call->context->device,
                                (uintptr_t)call->stream);
            check_order(CHECK_STREAM(stream), CHECK_STREAM(chains[i]));
        }
        for (size_t k = 0; k < node->after.count; k++)
            check_order(CHECK_EVENT(ends + node->after.items[k]), CHECK_STREAM(chains[i]));
        if (steps[i])
            issue(steps[i], chains[i]);
        check_order(CHECK_STREAM(chains[i]), CHECK_EVENT(ends + i));
    }
    for (size_t i = 0; i < count; i++) {
        check_event_destroy(ends + i);
        if (chains[i]) {
            check_order(CHECK_STREAM(chains[i]), CHECK_STREAM(stream));
            check_stream_destroy(chains[i]);
        }
    }
    free(chains);
}

/* False, with nothing told, unless all of the program's edges are found between the nodes that were launched.
 */
static bool issue_by_edges(const driver_call *call, size_t edges, uint64_t stream) {
    graph_shape shape = {0};
    bool is_known = call->context;
    for (size_t i = 0; is_known && i < launching.steps.count; i++)
        is_known = shape_add(&shape, launching.steps.items[i].told.node);
    is_known = is_known && shape.edges >= edges;
    const step **steps = (const step **)heap_zeroed((shape.nodes.count + 1) * sizeof(step *));
    for (size_t i = 0; is_known && i < launching.steps.count; i++) {
        const step **place = &steps[shape_place(&shape, launching.steps.items[i].told.node)];
        is_known = !*place;
        *place = &launching.steps.items[i];
    }
    if (is_known)
        issue_branches(call, &shape, steps, stream);
    free((void *)steps);
    shape_clear(&shape);
    return is_known;
}

static bool has_node(CUgraphNodeType type) {
    for (size_t i = 0; i < launching.steps.count; i++)
        if (launching.steps.items[i].told.nodeType == type)
            return true;
    return false;
}

static void tell_launch(const driver_call *call, uint64_t stream) {
    CUgraphExec executable = ((cuGraphLaunch_params *)call->parameters)->hGraph;
    graph_outline outline = outline_begin_launch(executable, call->context, stream);
    launching.captured_at = outline.captured_at;
    launching.executable = executable;
    launching.is_first = !outline.was_launched;
    bool has_flags = has_node(CU_GRAPH_NODE_TYPE_BATCH_MEM_OP);
    if (has_flags || has_node(CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT))
        check_order(CHECK_OUTSIDE, CHECK_STREAM(stream));
    if (outline.is_chain || outline.is_opaque || has_flags || !issue_by_edges(call, outline.edges, stream)) {
        for (size_t i = 0; i < launching.steps.count; i++)
            issue(&launching.steps.items[i], stream);
        if (launching.recorded)
            recording_note_sequence(launching.recorded);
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
    free(launching.steps.items);
    map_clear(&launching.turns, NULL);
    map_clear(&launching.turns_told, NULL);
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
