/* One call that the program makes to the driver, and the tables that say what each kind of call means. */
#ifndef CHECK_DRIVER_CALLS_CALL_H
#define CHECK_DRIVER_CALLS_CALL_H

#include "check/driver/streams.h"
#include "check/events.h"

#include <generated_cuda_meta.h>

/* cuda.h renames these to their newest forms, but programs that were built earlier call the old ones. */
#undef cuCtxDestroy
#undef cuDevicePrimaryCtxRelease
#undef cuDevicePrimaryCtxReset
#undef cuEventDestroy
#undef cuEventElapsedTime
#undef cuGraphExecKernelNodeSetParams
#undef cuGraphExecUpdate
#undef cuGraphInstantiate
#undef cuIpcOpenMemHandle
#undef cuMemHostRegister
#undef cuMemPrefetchAsync
#undef cuMemcpy3DBatchAsync
#undef cuMemcpyBatchAsync
#undef cuStreamBatchMemOp
#undef cuStreamBeginCapture
#undef cuStreamDestroy
#undef cuStreamWaitValue32
#undef cuStreamWaitValue64
#undef cuStreamWriteValue32
#undef cuStreamWriteValue64

typedef struct driver_call {
    const struct call_rule *rule;
    const char *name;
    void *parameters;
    gpu_context *context; /* the current one, or null */
    CUstream stream;      /* never null: a default stream has its explicit handle */
    CUresult result;
    bool may_signal; /* See call_may_signal(). */
    void *kept;      /* for a rule to pass from `before` to `after` */
} driver_call;

enum {
    RULE_PER_THREAD = 1, /* the null stream is the calling thread's */
    RULE_PLAIN = 2,      /* takes no stream */
    RULE_EVEN_IF_FAILED = 4,
    RULE_ONLY_WAITS = 8, /* It queues nothing and may take long, so code may be patched during it. */
};

typedef struct call_rule {
    Sanitizer_CallbackId id;
    unsigned flags;
    size_t stream_offset; /* in the parameters, unless the rule is plain */
    void (*before)(driver_call *call);
    void (*after)(driver_call *call); /* only if the call succeeded, unless the flags say otherwise */
} call_rule;

#define CALL_ID(name) SANITIZER_CBID_DRIVER_API_##name

/* A call with no stream; one with a twin for per-thread default streams; and one with a stream parameter. */
#define RULE(name, flags, ...) {CALL_ID(name), RULE_PLAIN | (flags), 0, __VA_ARGS__}
#define DEFAULT_STREAM_RULE(name, ...) \
    RULE(name, 0, __VA_ARGS__), RULE(name##_ptds, RULE_PER_THREAD, __VA_ARGS__)
#define STREAM_RULE_AT(name, offset, flags, ...)                             \
    {CALL_ID(name), flags, offset, __VA_ARGS__}, {                           \
        CALL_ID(name##_ptsz), RULE_PER_THREAD | (flags), offset, __VA_ARGS__ \
    }
#define STREAM_RULE(name, field, flags, ...) \
    STREAM_RULE_AT(name, offsetof(name##_params, field), flags, __VA_ARGS__)

/* The Sanitizer headers do not describe these calls. Each parameter before the stream takes eight bytes. */
#define PREFETCH_BATCH_STREAM (7 * sizeof(uint64_t))
#define DECOMPRESS_BATCH_STREAM (4 * sizeof(uint64_t))
#define DISCARD_BATCH_STREAM (4 * sizeof(uint64_t))

/* Each ends with a rule whose id is 0. */
extern const call_rule copy_rules[], graph_rules[], host_function_rules[], launch_rules[], memory_rules[],
    order_rules[], outline_rules[], unmodelled_rules[];

/* Counts a call that is newer than the tables, unless its name shows that it only asks. */
void call_count_if_unknown(Sanitizer_CallbackId id, const char *name);

/* The number of the first call that came after CUDA 13.0. */
#define FIRST_UNKNOWN_CALL 807

/* The stream that `handle` means in this call. */
static inline CUstream call_resolve(const driver_call *call, CUstream handle) {
    if (handle)
        return handle;
    return call->rule->flags & RULE_PER_THREAD ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

/* The number of the call's stream, or 0 if its work is only being captured. */
static inline uint64_t call_stream(const driver_call *call) {
    return stream_is_capturing(call->stream) ? 0 : stream_id(call->stream, call->context);
}

/* Call this, before the driver has queued it, for work that may raise a flag or run a function on the host.
 */
void call_may_signal(driver_call *call);

/* For work that touches no bytes, which still takes its place in the default stream's implicit order. */
void order_empty_work(driver_call *call);

/* Tells the work of a graph's copy or fill. */
void copy_issue_node(const Sanitizer_GraphNodeLaunchData *node, uint64_t stream, uint64_t captured_at);

/* From now on, hears of calls that have no rule too. They cost time, and matter only inside a host function.
 */
void call_watch_all(void);

/* What the Sanitizer library tells during a call. `call` is null if no rule covers that. */
void launch_on_kernel(driver_call *call, const Sanitizer_LaunchData *launch);
void graph_on_node(driver_call *call, const Sanitizer_GraphNodeLaunchData *node);
void memory_on_resource(Sanitizer_CallbackId id, const void *data);

#endif
