/* Copies and fills: the bytes at each end, from the call's parameters. */
#include "check/driver/calls/call.h"
#include "check/support/heap.h"

#include <stdlib.h>

typedef LIST(check_span) span_list;

typedef struct box {
    size_t width, height, depth;
} box;

/* The leading parameters of all one-dimensional copies. */
typedef struct linear_copy {
    uint64_t destination, source;
    size_t bytes;
} linear_copy;

/* The newest batch calls, which the Sanitizer headers do not describe. */
typedef struct linear_batch {
    const CUdeviceptr *destinations, *sources;
    const size_t *sizes;
    size_t count;
    const CUmemcpyAttributes *attributes;
    const size_t *attribute_starts;
    size_t attribute_count;
    CUstream stream;
} linear_batch;

typedef struct box_batch {
    size_t count;
    const CUDA_MEMCPY3D_BATCH_OP *copies;
    unsigned long long flags;
    CUstream stream;
} box_batch;

/* The program asked that plain copies and fills, of some memory at least, be complete when they return. */
static atomic_bool plain_calls_wait;

static void add_box(span_list *spans, check_mode mode, uint64_t address, size_t pitch, size_t layer_rows,
                    box extent) {
    size_t layers = extent.width && extent.height ? extent.depth : 0, rows = extent.height;
    if (layers > 1 && layer_rows == rows && rows * layers <= UINT32_MAX) {
        rows *= layers;
        layers = 1;
    }
    for (size_t layer = 0; layer < layers; layer++) {
        check_span span = {address + layer * layer_rows * pitch, extent.width, pitch, (uint32_t)rows, mode};
        if (rows == 1 || pitch <= extent.width)
            span = (check_span){span.address, (rows - 1) * pitch + extent.width, .mode = mode};
        LIST_PUSH(*spans, span);
    }
}

static void add_run(span_list *spans, check_mode mode, uint64_t address, size_t bytes) {
    add_box(spans, mode, address, 0, 0, (box){bytes, 1, 1});
}

/* Tells the engine, and frees the spans. */
static void issue(const driver_call *call, check_work_kind kind, unsigned flags, span_list spans) {
    uint64_t stream = spans.count ? call_stream(call) : 0;
    bool is_plain = call->rule->flags & RULE_PLAIN;
    if (stream)
        check_work_issue(&(check_work){kind, flags | (is_plain ? CHECK_PLAIN : 0), stream, call->name,
                                       spans.items, .span_count = spans.count});
    if (stream && is_plain && plain_calls_wait)
        check_order(CHECK_STREAM(stream), CHECK_HOST);
    free(spans.items);
}

static span_list both_ends(uint64_t destination, uint64_t source, size_t bytes) {
    span_list spans = {0};
    add_run(&spans, CHECK_READ, source, bytes);
    add_run(&spans, CHECK_WRITE, destination, bytes);
    return spans;
}

static void after_linear(driver_call *call) {
    const linear_copy *copy = call->parameters;
    issue(call, CHECK_COPY, 0, both_ends(copy->destination, copy->source, copy->bytes));
}

/* The bytes of a CUDA array have no address. Its copies are left out, but for what they tell the host. */
static void after_array(driver_call *call) {
    check_unchecked(CHECK_GAP_ARRAY);
    if (call->rule->flags & RULE_PLAIN)
        check_order(CHECK_STREAM(call_stream(call)), CHECK_HOST);
}

/* A plain peer copy also takes its turn in the default streams of both ends' contexts. */
static void issue_peer(const driver_call *call, CUcontext destination, CUcontext source, span_list spans) {
    bool is_plain = call->rule->flags & RULE_PLAIN;
    check_point own = CHECK_STREAM(call_stream(call));
    gpu_context *ends[] = {context_find(destination), context_find(source)};
    for (int i = 0; i < 2; i++)
        if (is_plain && ends[i])
            check_order(CHECK_STREAM(ends[i]->legacy_stream), own);
    issue(call, CHECK_COPY, 0, spans);
    for (int i = 0; i < 2; i++)
        if (is_plain && ends[i])
            check_order(own, CHECK_STREAM(ends[i]->legacy_stream));
}

static void after_peer(driver_call *call) {
    const cuMemcpyPeer_params *copy = call->parameters;
    issue_peer(call, copy->dstContext, copy->srcContext,
               both_ends(copy->dstDevice, copy->srcDevice, copy->ByteCount));
}

/* The driver's three descriptions of a pitched copy share their fields' names, and nothing else. */
#define END_ADDRESS(copy, end)                                                                              \
    (((copy)->end##MemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)(copy)->end##Host : (copy)->end##Device) + \
     (copy)->end##Y * (copy)->end##Pitch + (copy)->end##XInBytes)
#define HAS_ARRAY(copy) \
    ((copy)->srcMemoryType == CU_MEMORYTYPE_ARRAY || (copy)->dstMemoryType == CU_MEMORYTYPE_ARRAY)
#define ADD_3D_END(spans, mode, copy, end)                                                                   \
    add_box(spans, mode, END_ADDRESS(copy, end) + (copy)->end##Z * (copy)->end##Height * (copy)->end##Pitch, \
            (copy)->end##Pitch, (copy)->end##Height,                                                         \
            (box){(copy)->WidthInBytes, (copy)->Height, (copy)->Depth})

static void after_2d(driver_call *call) {
    const CUDA_MEMCPY2D *copy = ((cuMemcpy2D_v2_params *)call->parameters)->pCopy;
    if (HAS_ARRAY(copy)) {
        after_array(call);
        return;
    }
    span_list spans = {0};
    box extent = {copy->WidthInBytes, copy->Height, 1};
    add_box(&spans, CHECK_READ, END_ADDRESS(copy, src), copy->srcPitch, 0, extent);
    add_box(&spans, CHECK_WRITE, END_ADDRESS(copy, dst), copy->dstPitch, 0, extent);
    issue(call, CHECK_COPY, 0, spans);
}

/* CUDA_MEMCPY3D is the peer form with null contexts. */
_Static_assert(sizeof(CUDA_MEMCPY3D) == sizeof(CUDA_MEMCPY3D_PEER) &&
                   offsetof(CUDA_MEMCPY3D, reserved1) == offsetof(CUDA_MEMCPY3D_PEER, dstContext),
               "the two forms have one layout");

static void after_3d(driver_call *call) {
    const CUDA_MEMCPY3D_PEER *copy = ((cuMemcpy3DPeer_params *)call->parameters)->pCopy;
    if (HAS_ARRAY(copy)) {
        after_array(call);
        return;
    }
    span_list spans = {0};
    ADD_3D_END(&spans, CHECK_READ, copy, src);
    ADD_3D_END(&spans, CHECK_WRITE, copy, dst);
    issue_peer(call, copy->dstContext, copy->srcContext, spans);
}

static void after_linear_batch(driver_call *call) {
    const linear_batch *batch = call->parameters;
    span_list spans = {0};
    size_t next = 0;
    for (size_t i = 0; i < batch->count; i++) {
        while (next < batch->attribute_count && batch->attribute_starts[next] <= i)
            next++;
        /* A source that may be read at any time is the program's promise that nothing writes it. */
        if (next && batch->attributes[next - 1].srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_STREAM)
            add_run(&spans, CHECK_READ, batch->sources[i], batch->sizes[i]);
        add_run(&spans, CHECK_WRITE, batch->destinations[i], batch->sizes[i]);
    }
    issue(call, CHECK_BATCH, CHECK_SOURCE_IN_ORDER, spans);
}

static void add_operand(span_list *spans, check_mode mode, const CUmemcpy3DOperand *end, box extent) {
    add_box(spans, mode, end->op.ptr.ptr, end->op.ptr.rowLength ? end->op.ptr.rowLength : extent.width,
            end->op.ptr.layerHeight ? end->op.ptr.layerHeight : extent.height, extent);
}

static void after_box_batch(driver_call *call) {
    const box_batch *batch = call->parameters;
    span_list spans = {0};
    for (size_t i = 0; i < batch->count; i++) {
        const CUDA_MEMCPY3D_BATCH_OP *copy = &batch->copies[i];
        box extent = {copy->extent.width, copy->extent.height, copy->extent.depth};
        if (copy->src.type != CU_MEMCPY_OPERAND_TYPE_POINTER ||
            copy->dst.type != CU_MEMCPY_OPERAND_TYPE_POINTER) {
            check_unchecked(CHECK_GAP_ARRAY);
            continue;
        }
        if (copy->srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_STREAM)
            add_operand(&spans, CHECK_READ, &copy->src, extent);
        add_operand(&spans, CHECK_WRITE, &copy->dst, extent);
    }
    issue(call, CHECK_BATCH, CHECK_SOURCE_IN_ORDER, spans);
}

/* A fill's value is padded, so its other parameters lie alike whatever the size of its elements. */
static void issue_fill(const driver_call *call, size_t element_bytes) {
    const cuMemsetD32_v2_params *fill = call->parameters;
    span_list spans = {0};
    add_run(&spans, CHECK_WRITE, fill->dstDevice, fill->N * element_bytes);
    issue(call, CHECK_FILL, 0, spans);
}

static void issue_fill_2d(const driver_call *call, size_t element_bytes) {
    const cuMemsetD2D32_v2_params *fill = call->parameters;
    span_list spans = {0};
    add_box(&spans, CHECK_WRITE, fill->dstDevice, fill->dstPitch, 0,
            (box){fill->Width * element_bytes, fill->Height, 1});
    issue(call, CHECK_FILL, 0, spans);
}

#define FILL_HANDLERS(bits)                               \
    static void after_fill_##bits(driver_call *call) {    \
        issue_fill(call, (bits) / 8);                     \
    }                                                     \
    static void after_fill_2d_##bits(driver_call *call) { \
        issue_fill_2d(call, (bits) / 8);                  \
    }
FILL_HANDLERS(8)
FILL_HANDLERS(16)
FILL_HANDLERS(32)

void copy_issue_node(const Sanitizer_GraphNodeLaunchData *node, uint64_t stream, uint64_t captured_at) {
    const Sanitizer_MemsetData *fill = &node->memsetData;
    const Sanitizer_MemcpyData *copy = &node->memcpyData;
    bool is_fill = node->nodeType == CU_GRAPH_NODE_TYPE_MEMSET;
    span_list spans = {0};
    if (is_fill) {
        add_box(&spans, CHECK_WRITE, fill->address, fill->pitch, 0,
                (box){fill->width, fill->height ? fill->height : 1, 1});
    } else if (copy->srcAddress && copy->dstAddress) {
        /* The distance between layers is not told, so only the first is known. */
        bool is_linear = copy->height <= 1 && copy->depth <= 1;
        box extent = {is_linear ? copy->size : copy->width, is_linear ? 1 : copy->height, 1};
        add_box(&spans, CHECK_READ, copy->srcAddress, copy->srcPitch, 0, extent);
        add_box(&spans, CHECK_WRITE, copy->dstAddress, copy->dstPitch, 0, extent);
    }
    if (!is_fill && (!spans.count || copy->depth > 1))
        check_unchecked(CHECK_GAP_GRAPH);
    check_work_issue(&(check_work){is_fill ? CHECK_FILL : CHECK_COPY, CHECK_IN_GRAPH, stream, "cuGraphLaunch",
                                   spans.items, spans.count, .captured_at = captured_at});
    free(spans.items);
}

static void after_pointer_attribute(driver_call *call) {
    if (((cuPointerSetAttribute_params *)call->parameters)->attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)
        plain_calls_wait = true;
}

static void after_context_flags(driver_call *call) {
    bool names_device = call->rule->id != CALL_ID(cuCtxSetFlags);
    if (((unsigned *)call->parameters)[names_device] & CU_CTX_SYNC_MEMOPS)
        plain_calls_wait = true;
}

#define COPY_RULES(plain, queued, after) \
    DEFAULT_STREAM_RULE(plain, NULL, after), STREAM_RULE(queued, hStream, 0, NULL, after)
#define FILL_RULES(bits)                                                         \
    COPY_RULES(cuMemsetD##bits##_v2, cuMemsetD##bits##Async, after_fill_##bits), \
        COPY_RULES(cuMemsetD2D##bits##_v2, cuMemsetD2D##bits##Async, after_fill_2d_##bits)

const call_rule copy_rules[] = {
    COPY_RULES(cuMemcpy, cuMemcpyAsync, after_linear),
    COPY_RULES(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, after_linear),
    COPY_RULES(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, after_linear),
    COPY_RULES(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, after_linear),
    COPY_RULES(cuMemcpyPeer, cuMemcpyPeerAsync, after_peer),
    COPY_RULES(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, after_2d),
    DEFAULT_STREAM_RULE(cuMemcpy2DUnaligned_v2, NULL, after_2d),
    COPY_RULES(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, after_3d),
    COPY_RULES(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, after_3d),
    COPY_RULES(cuMemcpyHtoA_v2, cuMemcpyHtoAAsync_v2, after_array),
    COPY_RULES(cuMemcpyAtoH_v2, cuMemcpyAtoHAsync_v2, after_array),
    DEFAULT_STREAM_RULE(cuMemcpyDtoA_v2, NULL, after_array),
    DEFAULT_STREAM_RULE(cuMemcpyAtoD_v2, NULL, after_array),
    DEFAULT_STREAM_RULE(cuMemcpyAtoA_v2, NULL, after_array),
    STREAM_RULE(cuMemcpyBatchAsync, hStream, 0, NULL, after_linear_batch),
    STREAM_RULE_AT(cuMemcpyBatchAsync_v2, offsetof(linear_batch, stream), 0, NULL, after_linear_batch),
    STREAM_RULE(cuMemcpy3DBatchAsync, hStream, 0, NULL, after_box_batch),
    STREAM_RULE_AT(cuMemcpy3DBatchAsync_v2, offsetof(box_batch, stream), 0, NULL, after_box_batch),
    FILL_RULES(8),
    FILL_RULES(16),
    FILL_RULES(32),
    RULE(cuPointerSetAttribute, 0, NULL, after_pointer_attribute),
    RULE(cuCtxSetFlags, 0, NULL, after_context_flags),
    RULE(cuDevicePrimaryCtxSetFlags_v2, 0, NULL, after_context_flags),
    {0},
};
