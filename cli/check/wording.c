#include "cli/check/wording.h"

#include "cli/check/names.h"
#include "cli/check/texts.h"
#include "cli/support/units.h"

#include <inttypes.h>

static const struct term {
    const char *key, *words;
} operations[OPERATION_KINDS] = {
    [CHECK_KERNEL] = {"kernel", "a kernel"},
    [CHECK_COPY] = {"copy", "a copy"},
    [CHECK_BATCH] = {"batch-copy", "a batch of copies"},
    [CHECK_FILL] = {"fill", "a fill"},
    [CHECK_CALLBACK] = {"callback", "a stream callback"},
    [CHECK_WAIT_VALUE] = {"wait-value", "a wait for a value"},
    [CHECK_WRITE_VALUE] = {"write-value", "a store of a value"},
    [OPERATION_ALLOCATE] = {"allocate", "the allocation"},
    [OPERATION_FREE] = {"free", "the free"},
    [OPERATION_HOST_CHANGE] = {"host-change", "the host"},
    [OPERATION_HOST_ACCESS] = {"host-access", "the host"},
    [OPERATION_RECORD] = {"record", "an event record"},
    [OPERATION_WAIT] = {"wait", "a wait for the event"},
    [OPERATION_SYNCHRONIZE] = {"synchronize", "a wait for the event"},
    [OPERATION_DRIVER_CALL] = {"call", "a call to CUDA"},
};

static const struct term streams[] = {
    [CHECK_STREAM_NON_BLOCKING] = {"non-blocking", "non-blocking"},
    [CHECK_STREAM_BLOCKING] = {"blocking", "blocking"},
    [CHECK_STREAM_LEGACY] = {"legacy", "the default stream"},
    [CHECK_STREAM_PER_THREAD] = {"per-thread", "a thread's default stream"},
    [CHECK_STREAM_GRAPH] = {"graph", "a branch of a graph"},
};

static const struct term memories[] = {
    [CHECK_MEMORY_DEVICE] = {"device", "device memory"},
    [CHECK_MEMORY_POOL] = {"pool", "pool memory"},
    [CHECK_MEMORY_MANAGED] = {"managed", "managed memory"},
    [CHECK_MEMORY_PINNED] = {"pinned", "pinned host memory"},
    [CHECK_MEMORY_REGISTERED] = {"registered", "registered host memory"},
};

static const struct term gaps[CHECK_GAPS] = {
    [CHECK_GAP_UNSEEN_KERNEL] = {"unseen-kernel", "kernel launches whose accesses were not all seen"},
    [CHECK_GAP_TENSOR_MAP] = {"tensor-map", "kernel launches that may reach memory through tensor maps"},
    [CHECK_GAP_ARRAY] = {"array", "uses of CUDA arrays, textures or surfaces"},
    [CHECK_GAP_FLAGS] = {"flags", "conflicts that the program may order itself, through atomics or flags"},
    [CHECK_GAP_OTHER_PROCESS] = {"other-process", "uses of memory or events shared with another process"},
    [CHECK_GAP_HISTORY] = {"history", "operations judged against a history that was cut to stay bounded"},
    [CHECK_GAP_PINNED] = {"pinned", "copies whose host memory was watched only in part"},
    [CHECK_GAP_GRAPH] = {"graph", "graph nodes or launches that could not be followed"},
    [CHECK_GAP_UNKNOWN_MEMORY] = {"unknown-memory", "conflicts in memory that the program did not allocate"},
    [CHECK_GAP_INEXACT] = {"inexact", "conflicts for which the exact bytes are not known"},
    [CHECK_GAP_UNFINISHED] = {"unfinished", "kernel launches that had not finished when their process ended"},
    [CHECK_GAP_HOST] =
        {"host", "uses of pinned or managed memory during which the host's own accesses were not watched"},
    [CHECK_GAP_EARLY_LAUNCH] =
        {"early-launch", "launches that start or fire an event early, and were judged as if they did not"},
    [CHECK_GAP_CALL] = {"call", "driver calls whose effect on memory or order is not modelled"},
    [CHECK_GAP_REPEAT] = {"repeat",
                          "operations judged against predicted bytes, which only --every-launch records"},
};

const char *finding_key(finding_kind kind) {
    static const char *const keys[FINDING_KINDS] = {
        [FINDING_RACE] = "race",
        [FINDING_BEFORE_ALLOCATION] = "use-before-allocation",
        [FINDING_FREED_IN_USE] = "freed-in-use",
        [FINDING_AFTER_FREE] = "use-after-free",
        [FINDING_PINNED_FREED] = "pinned-freed",
        [FINDING_PINNED_CHANGED] = "pinned-changed",
        [FINDING_HOST_ACCESS] = "host-access",
        [FINDING_FAILED_RECORD] = "failed-record",
        [FINDING_CALL_IN_CALLBACK] = "call-in-callback",
        [FINDING_NO_POOL_GRANT] = "no-pool-grant",
    };
    return keys[kind];
}

const char *operation_key(uint32_t kind) {
    return operations[kind].key;
}

const char *stream_key(const log_stream *stream) {
    return streams[stream->kind].key;
}

const char *memory_key(check_memory_kind kind) {
    return memories[kind].key;
}

const char *gap_key(check_gap gap) {
    return gaps[gap].key;
}

const char *word_memory(check_memory_kind kind) {
    return memories[kind].words;
}

const char *word_gap(check_gap gap) {
    return gaps[gap].words;
}

static bool reads(const log_operation *op) {
    return op->mode == CHECK_READ || op->mode == CHECK_POLL;
}

const char *access_key(const log_operation *op) {
    bool is_host = op->kind == OPERATION_HOST_CHANGE || op->kind == OPERATION_HOST_ACCESS;
    if ((op->kind >= OPERATION_ALLOCATE && !is_host) || op->kind == CHECK_CALLBACK)
        return NULL;
    return reads(op) ? "read" : op->mode == CHECK_UPDATE || op->mode == CHECK_EXCHANGE ? "atomic" : "write";
}

static const char *verb(const log_operation *op, bool is_ongoing) {
    if (text_is(access_key(op), "atomic"))
        return is_ongoing ? "updating atomically" : "atomically updates";
    if (reads(op))
        return is_ongoing ? "reading" : "reads";
    return is_ongoing ? "writing" : "writes";
}

const char *word_stream(const log_stream *stream) {
    return stream->number ? text_of("stream %" PRIu32, stream->number) : "the host";
}

const char *word_stream_fully(const log_stream *stream) {
    if (!stream->number)
        return word_stream(stream);
    bool has_handle = stream->kind == CHECK_STREAM_NON_BLOCKING || stream->kind == CHECK_STREAM_BLOCKING;
    return text_of("%s (%s%s, device %" PRId64 ")", word_stream(stream), streams[stream->kind].words,
                   has_handle ? text_of(", handle 0x%" PRIx64, stream->handle) : "", stream->device);
}

const char *word_operation(const log_operation *op, const char *name) {
    enum {
        LONGEST_NAME = 64
    };
    if (name && (op->kind == CHECK_KERNEL || op->kind == OPERATION_DRIVER_CALL))
        return text_of("%s%s", op->kind == CHECK_KERNEL ? "kernel " : "",
                       text_printable(name_by_purpose(name), LONGEST_NAME));
    return operations[op->kind].words;
}

const char *word_deed(const action *side) {
    const char *subject = word_operation(&side->logged, side->name);
    if (side->logged.kind == OPERATION_RECORD)
        return text_of("%s fails", subject);
    return access_key(&side->logged) ? text_of("%s %s", subject, verb(&side->logged, false)) : subject;
}

const char *word_bytes(uint64_t bytes) {
    return bytes < KIB ? text_count(bytes, "byte") : text_of("%s", units_bytes((int64_t)bytes).text);
}

static const char *word_surprise(const result *found) {
    const log_operation *first = &found->first.logged, *second = &found->second.logged;
    if (found->logged.kind != FINDING_RACE && found->logged.kind != FINDING_HOST_ACCESS)
        return NULL;
    if ((first->flags & CHECK_PLAIN) && first->kind == CHECK_FILL)
        return "a fill of device memory returns before it has run, even in the form with no stream";
    if (first->flags & CHECK_PLAIN)
        return "a copy to device memory, from pageable or other device memory, may return before its bytes "
               "have landed, even in the form with no stream";
    if ((second->flags & CHECK_PLAIN) && second->stream.kind == CHECK_STREAM_LEGACY &&
        first->stream.kind == CHECK_STREAM_NON_BLOCKING)
        return "a call with no stream runs on the default stream, which does not wait for non-blocking "
               "streams";
    if (first->stream.kind == CHECK_STREAM_PER_THREAD && second->stream.kind == CHECK_STREAM_PER_THREAD)
        return "each thread has a default stream of its own, and nothing orders two of them";
    return NULL;
}

const char *word_severity(const result *found) {
    return excuse_is_suspicion(found->logged.excuse) ? "Suspected"
           : found->logged.excuse                    ? "Warning"
                                                     : "Error";
}

const char *word_note(const result *found) {
    if (found->logged.excuse == EXCUSE_PREDICTED)
        return "this rests on launches that were predicted from their arguments, and it did not recur while "
               "the program was recorded; --every-launch settles it";
    if (found->logged.excuse == EXCUSE_TENSOR_MAP)
        return "a store through a tensor map cannot be recorded, nor a load before NVIDIA's Sanitizer "
               "library 13.4, so "
               "these bytes are guessed from the arrays that the kernel's maps describe";
    if (found->logged.excuse == EXCUSE_GATE)
        return "one of the two is held back by a flag in host memory; if the host sets that flag to order "
               "them, all is well";
    if (found->logged.excuse != EXCUSE_BLOCKING)
        return word_surprise(found);
    return found->second.logged.kind == OPERATION_FREE && !found->second.logged.stream.number
               ? "this kind of free waits for the device today, but CUDA does not promise that"
               : "a call between the two (a free, or an asynchronous copy to pageable memory) waits for A "
                 "today, but CUDA does not promise that";
}

const char *word_finding(const result *found) {
    const log_operation *first = &found->first.logged, *second = &found->second.logged;
    const char *earlier = word_operation(first, found->first.name), *bytes = word_bytes(found->logged.bytes);
    const char *pending = text_of("%s may still be %s", earlier, verb(first, true));
    const char *deed = word_deed(&found->second);
    if (second->kind == OPERATION_FREE)
        deed = "the program frees";
    else if (second->kind == CHECK_CALLBACK && found->logged.kind != FINDING_CALL_IN_CALLBACK)
        deed = text_of("%s %s", deed, verb(second, false));
    switch ((finding_kind)found->logged.kind) {
    case FINDING_RACE:
        if (first->tick == second->tick)
            return text_of("two copies of one batch touch the same %s, and a batch has no order", bytes);
        return text_of("%s %s that %s", deed, bytes, pending);
    case FINDING_BEFORE_ALLOCATION:
        return text_of("%s %s that another stream may not have allocated yet", deed, bytes);
    case FINDING_FREED_IN_USE:
    case FINDING_PINNED_FREED:
        return text_of("%s is freed while %s it", word_memory(found->logged.block_kind), pending);
    case FINDING_AFTER_FREE:
        return text_of("%s %s of freed memory", deed, bytes);
    case FINDING_PINNED_CHANGED:
        return text_of("the host changes %s that %s", bytes, pending);
    case FINDING_HOST_ACCESS:
        return text_of("%s %s memory that %s", deed,
                       found->logged.block_kind == CHECK_MEMORY_MANAGED ? "managed" : "pinned", pending);
    case FINDING_FAILED_RECORD:
        return "the program relies on an event whose record failed";
    case FINDING_CALL_IN_CALLBACK:
        return text_of("a stream callback makes %s%s", found->second.name ? "the call " : "", deed);
    default:
        return text_of("%s pool memory of device %" PRId32
                       ", which its pool has not granted to device %" PRId64,
                       deed, found->logged.block_device, second->stream.device);
    }
}
