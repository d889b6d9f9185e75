/* What to change, in the terms of the framework that the two operations came through. */
#include "cli/check/source.h"
#include "cli/check/stacks.h"
#include "cli/check/texts.h"
#include "cli/check/wording.h"

#include <inttypes.h>

typedef enum dialect {
    IN_CUDA,
    IN_TORCH,
    IN_CUPY
} dialect;

static dialect dialect_of(const result *found) {
    const action *sides[] = {&found->second, &found->first};
    for (int i = 0; i < 2; i++) {
        if (stack_passes_through(sides[i], "/cupy"))
            return IN_CUPY;
        if (stack_passes_through(sides[i], "/torch/"))
            return IN_TORCH;
    }
    return IN_CUDA;
}

static const char *own_name(const result *found, const action *side) {
    if (side->logged.stream.kind == CHECK_STREAM_LEGACY) {
        static const char *const defaults[] = {[IN_CUDA] = "cudaStreamLegacy",
                                               [IN_TORCH] = "torch.cuda.default_stream()",
                                               [IN_CUPY] = "cupy.cuda.Stream.null"};
        return defaults[dialect_of(found)];
    }
    return source_stream_name(side, side == &found->first ? &found->first_stream : &found->second_stream);
}

/* Two streams may have one name in the source, as in a loop. Their numbers then tell them apart. */
static const char *variable(const result *found, const action *side) {
    const char *name = own_name(found, side),
               *other = own_name(found, side == &found->first ? &found->second : &found->first);
    return name && !text_is(name, other) ? name : text_of("stream%" PRIu32, side->logged.stream.number);
}

static const char *wait_on_host(const result *found) {
    const char *advice = text_of("wait for A before the host %s:",
                                 found->second.logged.kind == OPERATION_FREE ? "frees the memory"
                                 : found->second.logged.mode == CHECK_READ   ? "reads the memory"
                                                                             : "writes the memory");

    if (found->first.logged.stream.kind == CHECK_STREAM_GRAPH)
        return text_of("%s synchronise the stream that the graph was launched in", advice);
    const char *form = dialect_of(found) == IN_CUDA
                           ? text_of("cudaStreamSynchronize(%s);", variable(found, &found->first))
                           : text_of("%s.synchronize()", variable(found, &found->first));
    return text_of("%s\n %s", advice, form);
}

static const char *wait_in_stream(const result *found) {
    const log_stream *first = &found->first.logged.stream, *second = &found->second.logged.stream;
    if (first->kind == CHECK_STREAM_GRAPH && second->kind == CHECK_STREAM_GRAPH)
        return "if A and B are in one graph, make B depend on A (in a capture, with an event record and a "
               "wait); "
               "if they are in two, make the stream of the second launch wait for the stream of the first";
    const char *from = variable(found, &found->first), *to = variable(found, &found->second);
    bool has_graph = first->kind == CHECK_STREAM_GRAPH || second->kind == CHECK_STREAM_GRAPH;
    const char *advice =
        text_of("make %s wait for %s, after A and before B%s:", word_stream(second), word_stream(first),
                has_graph ? " (for a graph, use the stream that it is launched in)" : "");
    dialect spoken = dialect_of(found);
    if (spoken == IN_CUDA)
        return text_of("%s\n cudaEventRecord(event, %s);\n cudaStreamWaitEvent(%s, event);", advice, from,
                       to);
    advice = spoken == IN_TORCH ? text_of("%s\n %s.wait_stream(%s)", advice, to, from)
                                : text_of("%s\n %s.wait_event(%s.record())", advice, to, from);
    if (found->logged.kind != FINDING_RACE || found->second.logged.mode != CHECK_WRITE)
        return advice;
    if (spoken == IN_CUPY)
        return text_of(
            "%s\nIf B's array is a new one, the pool has reused the block of A's: keep A's array alive "
            "until that wait",
            advice);
    return text_of(
        "%s\nIf B's tensor is a new one, the allocator has reused the memory of A's; before A's is dropped:"
        "\n tensor.record_stream(%s)",
        advice, from);
}

const char *word_cure(const result *found) {
    switch ((finding_kind)found->logged.kind) {
    case FINDING_AFTER_FREE:
        return found->second.logged.flags & CHECK_IN_GRAPH
                   ? "keep the memory for as long as the graph that uses it may be launched"
                   : "free the memory only after its last use, on a stream that has waited for that use";
    case FINDING_FAILED_RECORD:
        return "check what the record returns, and create the event on the device of the stream that records "
               "it";
    case FINDING_CALL_IN_CALLBACK:
        return "a callback may make no CUDA call, not even a free; hand the work to another thread";
    case FINDING_NO_POOL_GRANT:
        return text_of(
            "enabling peer access does not cover pools; grant this one too:\n cudaMemAccessDesc access = "
            "{{cudaMemLocationTypeDevice, %" PRId64 "}, cudaMemAccessFlagsProtReadWrite};\n "
            "cudaMemPoolSetAccess(pool, &access, 1);",
            found->second.logged.stream.device);
    default:
        if (found->first.logged.tick == found->second.logged.tick)
            return "put copies that depend on each other in separate calls";
        return found->second.logged.stream.number ? wait_in_stream(found) : wait_on_host(found);
    }
}
