/* CUDA's runtime: the work of a graph's nodes. Each kind is described by making the ordinary call on the
 * draft stream. */
#include "sim/core/copy.h"
#include "sim/core/event.h"
#include "sim/core/graph_memory.h"
#include "sim/runtime/calls.h"

#define DRAFT (&sim_draft_stream)

/* cudaKernelNodeParams, cudaMemsetParams, cudaHostNodeParams and cudaMemAllocNodeParams. */
typedef struct kernel_node {
    const void *kernel;
    sim_extent grid, block;
    unsigned shared_bytes;
    void **arguments, **extra;
} kernel_node;

typedef struct fill_node {
    uint64_t address;
    size_t pitch;
    unsigned value, item_size;
    size_t items, rows;
} fill_node;

typedef struct host_node {
    void (*run)(void *context);
    void *context;
} host_node;

typedef struct allocation_node {
    sim_placement placement;
    char other_properties[72];
    const sim_grant *grants;
    size_t grant_count, bytes;
    uint64_t address;
} allocation_node;

/* cudaGraphNodeParams. */
typedef struct any_node {
    int type, reserved[3];
    union {
        kernel_node kernel;
        struct {
            int flags[4];
            sim_box_copy copy;
        };
        fill_node fill;
        host_node host;
        allocation_node allocation;
        void *handle;
        uint64_t address;
    };
} any_node;

/* ---- Describing work --------------------------------------------------------------------------------- */

static sim_code draft_kernel(const kernel_node *node) {
    SIM_NEED(node);
    sim_shape shape = {.grid = node->grid, .block = node->block, .shared_bytes = node->shared_bytes};
    return sim_runtime_launch(
        (sim_launch_request){NULL, node->kernel, shape, DRAFT, node->arguments, node->extra}, NULL, 0);
}

static sim_code draft_fill(const fill_node *node) {
    SIM_NEED(node);
    if (node->item_size != 1 && node->item_size != 2 && node->item_size != 4)
        return sim_complain(SIM_INVALID_VALUE, "an item has 1, 2 or 4 bytes, not %u", node->item_size);
    return sim_fill(DRAFT, node->address, node->rows > 1 ? node->pitch : 0, node->value, node->item_size,
                    node->items, node->rows, 0);
}

static sim_code draft_host(const host_node *node) {
    SIM_NEED(node);
    return sim_stream_call(DRAFT, node->run, node->context);
}

static sim_code draft_child(const void *graph) {
    sim_stream *stream;
    sim_work work;
    SIM_TRY(sim_stream_find(DRAFT, &stream));
    SIM_TRY(sim_graph_as_work(&work, graph));
    return sim_stream_submit(stream, &work, NULL);
}

static sim_code draft_allocation(allocation_node *node) {
    sim_stream *stream;
    SIM_NEED(node && (node->grants || !node->grant_count));
    SIM_TRY(sim_location_check(&node->placement.location));
    SIM_TRY(sim_stream_find(DRAFT, &stream));
    if (!node->bytes)
        return sim_complain(SIM_INVALID_VALUE, "the size is 0");
    sim_pool like = {.device = node->placement.location.id};
    like.access[like.device] = SIM_MAY_WRITE;
    for (size_t i = 0; i < node->grant_count; i++) {
        SIM_TRY(sim_grant_check(&node->grants[i], like.device));
        like.access[node->grants[i].location.id] = (uint8_t)node->grants[i].flags;
    }
    return sim_graph_memory_allocate(&node->address, node->bytes, &like, stream);
}

static sim_code draft_any(any_node *node) {
    SIM_NEED(node);
    switch (node->type) {
    case SIM_KERNEL_NODE:
        return draft_kernel(&node->kernel);
    case SIM_COPY_NODE:
        return sim_runtime_copy_box(&node->copy, DRAFT, 0);
    case SIM_FILL_NODE:
        return draft_fill(&node->fill);
    case SIM_HOST_NODE:
        return draft_host(&node->host);
    case SIM_CHILD_NODE:
        return draft_child(node->handle);
    case SIM_EMPTY_NODE:
        return SIM_OK;
    case SIM_WAIT_NODE:
    case SIM_RECORD_NODE:
        return sim_event_add_node(node->handle, DRAFT,
                                  node->type == SIM_WAIT_NODE ? SIM_WAIT_EVENT : SIM_RECORD_EVENT);
    case SIM_ALLOCATION_NODE:
        return draft_allocation(&node->allocation);
    case SIM_FREE_NODE:
        return sim_pool_free(node->address, DRAFT);
    default:
        sim_stop("a graph",
                 "its conditional and semaphore nodes are not modelled. Launch their work from the host");
    }
}

/* ---- Giving the draft to a node ---------------------------------------------------------------------- */

static sim_code check_place(void **out_node, const void *graph_handle, const sim_nodes *after) {
    SIM_NEED(out_node);
    SIM_FIND(sim_graph, graph, SIM_GRAPH, graph_handle);
    return sim_graph_check_nodes(graph, after);
}

static sim_code add_draft(void **out_node, const void *graph_handle, void **after, size_t count) {
    const sim_nodes earlier = {after, count, count};
    sim_work work = sim_stream_take_draft();
    sim_code code = check_place(out_node, graph_handle, &earlier);
    if (code == SIM_OK)
        *out_node = sim_graph_add(sim_handle_object(SIM_GRAPH, graph_handle), &work, &earlier);
    else
        sim_node_release_work(&work);
    return code;
}

/* With a graph of `kind`, this is that graph's copy of the node. */
static sim_code find_node(sim_node **out_node, sim_handle_kind kind, const void *graph_handle,
                          const void *handle) {
    SIM_FIND(sim_node, node, SIM_NODE, handle);
    *out_node = node;
    if (kind == SIM_NODE)
        return SIM_OK;
    SIM_FIND(sim_graph, graph, kind, graph_handle);
    *out_node = sim_graph_find_copy(graph, node);
    return *out_node ? SIM_OK : sim_complain(SIM_INVALID_VALUE, "the graph was not made from that node's");
}

static sim_code set_draft(sim_handle_kind kind, const void *graph_handle, const void *handle) {
    sim_node *node;
    sim_work work = sim_stream_take_draft();
    sim_code code = find_node(&node, kind, graph_handle, handle);
    if (code == SIM_OK && sim_node_type(&work) != sim_node_type(&node->work))
        code = sim_complain(SIM_INVALID_VALUE, "the node is of another type");
    sim_node_release_work(code == SIM_OK ? &node->work : &work);
    if (code == SIM_OK)
        node->work = work;
    return code;
}

#define ADD_ENTRY(name, parameters, draft)                                                   \
    RUNTIME_ENTRY(cudaGraphAdd##name,                                                        \
                  (void **node, void *graph, void **after, size_t count, LISTED parameters), \
                  THEN(draft, add_draft(node, graph, after, count)))
#define SET_ENTRIES(name, parameters, draft)                                              \
    RUNTIME_ENTRY(cudaGraph##name, (void *node, LISTED parameters),                       \
                  THEN(draft, set_draft(SIM_NODE, NULL, node)))                           \
    RUNTIME_ENTRY(cudaGraphExec##name, (void *executable, void *node, LISTED parameters), \
                  THEN(draft, set_draft(SIM_EXECUTABLE, executable, node)))
#define NODE_ENTRIES(adder, setter, parameters, draft) \
    ADD_ENTRY(adder, parameters, draft) SET_ENTRIES(setter, parameters, draft)

NODE_ENTRIES(KernelNode, KernelNodeSetParams, (const kernel_node *kernel), draft_kernel(kernel))
NODE_ENTRIES(MemcpyNode, MemcpyNodeSetParams, (const sim_box_copy *copy),
             sim_runtime_copy_box(copy, DRAFT, 0))
NODE_ENTRIES(MemcpyNode1D, MemcpyNodeSetParams1D,
             (uint64_t dst, uint64_t src, size_t bytes, unsigned direction),
             sim_runtime_copy(dst, src, bytes, direction, DRAFT, 0))
NODE_ENTRIES(MemcpyNodeToSymbol, MemcpyNodeSetParamsToSymbol,
             (const void *symbol, uint64_t src, size_t bytes, size_t offset, unsigned direction),
             sim_runtime_copy_to_symbol(symbol, src, bytes, offset, direction, DRAFT, 0))
NODE_ENTRIES(MemcpyNodeFromSymbol, MemcpyNodeSetParamsFromSymbol,
             (uint64_t dst, const void *symbol, size_t bytes, size_t offset, unsigned direction),
             sim_runtime_copy_from_symbol(dst, symbol, bytes, offset, direction, DRAFT, 0))
NODE_ENTRIES(MemsetNode, MemsetNodeSetParams, (const fill_node *fill), draft_fill(fill))
NODE_ENTRIES(HostNode, HostNodeSetParams, (const host_node *host), draft_host(host))
NODE_ENTRIES(ChildGraphNode, ChildGraphNodeSetParams, (void *child), draft_child(child))
NODE_ENTRIES(EventRecordNode, EventRecordNodeSetEvent, (void *event),
             sim_event_add_node(event, DRAFT, SIM_RECORD_EVENT))
NODE_ENTRIES(EventWaitNode, EventWaitNodeSetEvent, (void *event),
             sim_event_add_node(event, DRAFT, SIM_WAIT_EVENT))
ADD_ENTRY(MemAllocNode, (allocation_node * allocation), draft_allocation(allocation))
ADD_ENTRY(MemFreeNode, (uint64_t address), sim_pool_free(address, DRAFT))
SET_ENTRIES(NodeSetParams, (any_node * any), draft_any(any))
RUNTIME_ENTRY(cudaGraphAddEmptyNode, (void **node, void *graph, void **after, size_t count),
              add_draft(node, graph, after, count))
RUNTIME_ENTRY(cudaGraphAddNode_v2,
              (void **node, void *graph, void **after, const void *edges, size_t count, any_node *any),
              THEN(draft_any(any), add_draft(node, graph, after, count)))

/* ---- Asking ------------------------------------------------------------------------------------------ */

static kernel_node kernel_of(sim_node *node) {
    const sim_work *work = &node->work;
    const ptx_kernel *code = work->ptx.code;
    node->argument_places =
        (void **)heap_resize((void *)node->argument_places, (code->parameter_count + 1) * sizeof(void *));
    for (uint32_t i = 0; i < code->parameter_count; i++)
        node->argument_places[i] = (char *)work->data + work->ptx.arguments_at + code->parameters[i].offset;
    return (kernel_node){work->ptx.given_as,    work->ptx.shape.grid,
                         work->ptx.shape.block, (unsigned)work->ptx.shape.shared_bytes,
                         node->argument_places, NULL};
}

static sim_box_copy copy_of(const sim_work *work) {
    const sim_rows *first = work->data, *second = work->copy.count > 1 ? first + 1 : NULL;
    sim_pitched src = {first->src, first->src_pitch, first->width,
                       second && first->src_pitch ? (second->src - first->src) / first->src_pitch
                                                  : first->rows};
    sim_pitched dst = {first->dst, first->dst_pitch, first->width,
                       second && first->dst_pitch ? (second->dst - first->dst) / first->dst_pitch
                                                  : first->rows};
    return (sim_box_copy){
        {.memory = src}, {.memory = dst}, {first->width, first->rows, work->copy.count}, SIM_ANY_DIRECTION};
}

static sim_code describe(const void *handle, sim_work_kind kind, void *out) {
    SIM_NEED(out);
    SIM_FIND(sim_node, node, SIM_NODE, handle);
    const sim_work *work = &node->work;
    if (work->kind != kind)
        return sim_complain(SIM_INVALID_VALUE, "the node is of another type");
    if (kind == SIM_PTX_KERNEL)
        *(kernel_node *)out = kernel_of(node);
    else if (kind == SIM_COPY)
        *(sim_box_copy *)out = copy_of(work);
    else if (kind == SIM_FILL)
        *(fill_node *)out = (fill_node){work->fill.address,   work->fill.pitch, work->fill.value,
                                        work->fill.item_size, work->fill.items, work->fill.rows};
    else if (kind == SIM_HOST_FUNCTION)
        *(host_node *)out = (host_node){work->function.run, work->function.context};
    else if (kind == SIM_ALLOCATE)
        *(allocation_node *)out = (allocation_node){.placement = {1, 0, {1, work->lifetime.block->device}},
                                                    .bytes = work->lifetime.bytes,
                                                    .address = work->lifetime.block->range.start};
    else if (kind == SIM_FREE)
        *(uint64_t *)out = work->lifetime.block->range.start;
    else
        *(const void **)out = kind == SIM_CHILD_GRAPH ? work->child->handle : work->event;
    return SIM_OK;
}

static sim_code type_of(const void *handle, int *out_type) {
    SIM_FIND(sim_node, node, SIM_NODE, handle);
    return ANSWER(int, out_type, (int)sim_node_type(&node->work));
}

static sim_code find_in_clone(void **out_handle, const void *handle, const void *clone) {
    sim_node *node;
    SIM_TRY(find_node(&node, SIM_GRAPH, clone, handle));
    return ANSWER(void *, out_handle, node->handle);
}

static sim_code access_enabled(const void *executable, const void *handle, unsigned *is_enabled, bool sets) {
    sim_node *node;
    SIM_NEED(is_enabled);
    SIM_TRY(find_node(&node, SIM_EXECUTABLE, executable, handle));
    if (sim_node_type(&node->work) > SIM_FILL_NODE)
        return sim_complain(SIM_INVALID_VALUE, "only kernels, copies and fills can be disabled");
    node->is_disabled = sets ? !*is_enabled : node->is_disabled;
    *is_enabled = !node->is_disabled;
    return SIM_OK;
}

#define GET_ENTRY(name, kind) \
    RUNTIME_ENTRY(cudaGraph##name, (void *node, void *out), describe(node, kind, out))
GET_ENTRY(KernelNodeGetParams, SIM_PTX_KERNEL)
GET_ENTRY(MemcpyNodeGetParams, SIM_COPY)
GET_ENTRY(MemsetNodeGetParams, SIM_FILL)
GET_ENTRY(HostNodeGetParams, SIM_HOST_FUNCTION)
GET_ENTRY(MemAllocNodeGetParams, SIM_ALLOCATE)
GET_ENTRY(MemFreeNodeGetParams, SIM_FREE)
GET_ENTRY(ChildGraphNodeGetGraph, SIM_CHILD_GRAPH)
GET_ENTRY(EventRecordNodeGetEvent, SIM_RECORD_EVENT)
GET_ENTRY(EventWaitNodeGetEvent, SIM_WAIT_EVENT)
RUNTIME_ENTRY(cudaGraphNodeGetType, (void *node, int *type), type_of(node, type))
RUNTIME_ENTRY(cudaGraphNodeFindInClone, (void **found, void *node, void *clone),
              find_in_clone(found, node, clone))
RUNTIME_ENTRY(cudaGraphNodeSetEnabled, (void *executable, void *node, unsigned is_enabled),
              access_enabled(executable, node, &is_enabled, true))
RUNTIME_ENTRY(cudaGraphNodeGetEnabled, (void *executable, void *node, unsigned *is_enabled),
              access_enabled(executable, node, is_enabled, false))
