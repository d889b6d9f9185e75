#include "check/driver/calls/graph_outline.h"

#include "check/driver/calls/events.h"
#include "check/driver/calls/graph_match.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct event_node {
    CUgraphNode node;
    CUevent event;
    bool waits;
} event_node;

typedef struct known_graph {
    graph_outline outline;
    LIST(event_node) events;
    LIST(check_memory) allocations;
    graph_arguments arguments;
} known_graph;

/* The leading parameters of all calls of a kind. */
typedef struct instantiation {
    const CUgraphExec *executable;
    CUgraph graph;
} instantiation;

typedef struct update {
    CUgraphExec executable;
    CUgraph graph;
} update;

typedef struct node_change {
    CUgraphExec executable;
    CUgraphNode node;
    void *given; /* its new parameters, event or child graph */
} node_change;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static number_map graphs; /* by executable graph */

typedef struct reading {
    known_graph *known;
    number_map layouts;
    size_t place; /* of the outermost graph's node that is being read */
} reading;

static void read_child(CUgraph graph, reading *into);

static void read_kernel(CUgraphNode node, reading *into) {
    CUDA_KERNEL_NODE_PARAMS given = {0};
    nvidia.cuGraphKernelNodeGetParams_v2(node, &given);
    graph_kernel kernel = graph_kernel_read(node, &given, &into->layouts);
    kernel.place = into->place;
    LIST_PUSH(into->known->arguments.kernels, kernel);
}

static void read_node(CUgraphNode node, reading *into) {
    known_graph *known = into->known;
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    CUevent event;
    CUgraph child;
    CUDA_MEM_ALLOC_NODE_PARAMS made;
    nvidia.cuGraphNodeGetType(node, &type);
    known->outline.is_opaque |= type == CU_GRAPH_NODE_TYPE_GRAPH || type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL)
        read_kernel(node, into);
    if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
        nvidia.cuGraphChildGraphNodeGetGraph(node, &child) == CUDA_SUCCESS)
        read_child(child, into);
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
        nvidia.cuGraphMemAllocNodeGetParams(node, &made) == CUDA_SUCCESS)
        LIST_PUSH(known->allocations, (check_memory){CHECK_MEMORY_POOL, made.poolProps.location.id, made.dptr,
                                                     .bytes = made.bytesize});
    if (type == CU_GRAPH_NODE_TYPE_WAIT_EVENT &&
        nvidia.cuGraphEventWaitNodeGetEvent(node, &event) == CUDA_SUCCESS)
        LIST_PUSH(known->events, (event_node){node, event, true});
    if (type == CU_GRAPH_NODE_TYPE_EVENT_RECORD &&
        nvidia.cuGraphEventRecordNodeGetEvent(node, &event) == CUDA_SUCCESS)
        LIST_PUSH(known->events, (event_node){node, event, false});
}

static graph_shape read_shape(CUgraph graph, known_graph *known) {
    graph_shape shape = {0};
    bool is_read = shape_add_graph(&shape, graph);
    known->outline.is_opaque |= !is_read;
    known->arguments.has_branches |= !is_read || !shape_is_chain(&shape);
    return shape;
}

static void read_child(CUgraph graph, reading *into) {
    graph_shape shape = read_shape(graph, into->known);
    for (size_t place = 0; place < shape.nodes.count; place++)
        read_node(shape.nodes.items[place].handle, into);
    shape_clear(&shape);
}

static known_graph *read_graph(CUgraph graph) {
    known_graph *known = heap_zeroed(sizeof *known);
    graph_shape shape = read_shape(graph, known);
    reading into = {.known = known};
    for (; into.place < shape.nodes.count; into.place++)
        read_node(shape.nodes.items[into.place].handle, &into);
    map_clear(&into.layouts, free);
    known->arguments.shape = shape;
    known->outline.edges = shape.edges;
    known->outline.is_chain = !known->outline.is_opaque && !known->arguments.has_branches;
    known->outline.captured_at = check_now();
    return known;
}

static void free_graph(known_graph *known) {
    if (!known)
        return;
    free(known->events.items);
    free(known->allocations.items);
    graph_arguments_clear(&known->arguments);
    free(known);
}

/* With a null graph, it forgets. */
static void learn(CUgraphExec executable, CUgraph graph) {
    known_graph *known = graph ? read_graph(graph) : NULL;
    pthread_mutex_lock(&lock);
    known_graph *older =
        known ? map_put(&graphs, (uintptr_t)executable, known) : map_take(&graphs, (uintptr_t)executable);
    if (known && older) {
        known->outline.was_launched = older->outline.was_launched;
        graph_arguments_inherit(&known->arguments, &older->arguments);
    }
    pthread_mutex_unlock(&lock);
    free_graph(older);
}

static void after_instantiation(driver_call *call) {
    const instantiation *made = call->parameters;
    learn(*made->executable, made->graph);
}

static void after_update(driver_call *call) {
    const update *change = call->parameters;
    learn(change->executable, change->graph);
}

static void before_destruction(driver_call *call) {
    CUgraphExec executable = ((cuGraphExecDestroy_params *)call->parameters)->hGraphExec;
    learn(executable, NULL);
    check_event_destroy((uintptr_t)executable);
}

static void set_event(CUgraphExec executable, event_node changed) {
    pthread_mutex_lock(&lock);
    known_graph *known = map_get(&graphs, (uintptr_t)executable);
    size_t place = 0;
    while (known && place < known->events.count && known->events.items[place].node != changed.node)
        place++;
    if (known && place == known->events.count)
        LIST_PUSH(known->events, changed);
    else if (known)
        known->events.items[place] = changed;
    pthread_mutex_unlock(&lock);
}

static void after_event_change(driver_call *call) {
    const node_change *change = call->parameters;
    bool waits = call->rule->id == CALL_ID(cuGraphExecEventWaitNodeSetEvent);
    set_event(change->executable, (event_node){change->node, change->given, waits});
}

/* All such calls name the executable graph first. */
static void after_address_change(driver_call *call) {
    pthread_mutex_lock(&lock);
    known_graph *known = map_get(&graphs, *(const uintptr_t *)call->parameters);
    if (known)
        known->outline.captured_at = check_now();
    pthread_mutex_unlock(&lock);
}

static void set_kernel(const node_change *change, const CUDA_KERNEL_NODE_PARAMS *given) {
    number_map layouts = {0};
    graph_kernel kernel = graph_kernel_read(change->node, given, &layouts);
    map_clear(&layouts, free);
    pthread_mutex_lock(&lock);
    known_graph *known = map_get(&graphs, (uintptr_t)change->executable);
    if (known)
        graph_arguments_set_kernel(&known->arguments, kernel);
    else
        free(kernel.packed);
    pthread_mutex_unlock(&lock);
}

static void after_kernel_change(driver_call *call) {
    const node_change *change = call->parameters;
    set_kernel(change, change->given);
}

/* The first version of the parameters is the beginning of the later ones. */
static void after_old_kernel_change(driver_call *call) {
    const node_change *change = call->parameters;
    CUDA_KERNEL_NODE_PARAMS given = {0};
    memcpy(&given, change->given, sizeof(CUDA_KERNEL_NODE_PARAMS_v1));
    set_kernel(change, &given);
}

static void set_child(const node_change *change, CUgraph graph) {
    known_graph *child = read_graph(graph);
    pthread_mutex_lock(&lock);
    known_graph *known = map_get(&graphs, (uintptr_t)change->executable);
    if (known)
        graph_arguments_set_child(&known->arguments, change->node, &child->arguments);
    pthread_mutex_unlock(&lock);
    free_graph(child);
}

static void after_child_change(driver_call *call) {
    const node_change *change = call->parameters;
    after_address_change(call);
    set_child(change, change->given);
}

static void after_enabling(driver_call *call) {
    const cuGraphNodeSetEnabled_params *change = call->parameters;
    pthread_mutex_lock(&lock);
    known_graph *known = map_get(&graphs, (uintptr_t)change->hGraphExec);
    if (known)
        graph_arguments_enable(&known->arguments, change->hNode, change->isEnabled);
    pthread_mutex_unlock(&lock);
}

static void after_node_change(driver_call *call) {
    after_address_change(call);
    const cuGraphExecNodeSetParams_params *change = call->parameters;
    const CUgraphNodeParams *node = change->nodeParams;
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL)
        set_kernel(call->parameters, &(CUDA_KERNEL_NODE_PARAMS){.func = node->kernel.func,
                                                                .kernelParams = node->kernel.kernelParams,
                                                                .extra = node->kernel.extra,
                                                                .kern = node->kernel.kern});
    else if (node->type == CU_GRAPH_NODE_TYPE_GRAPH)
        set_child(call->parameters, node->graph.graph);
    else if (node->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT)
        set_event(change->hGraphExec, (event_node){change->hNode, node->eventWait.event, true});
    else if (node->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD)
        set_event(change->hGraphExec, (event_node){change->hNode, node->eventRecord.event, false});
}

static graph_outline tell_events(CUgraphExec executable, bool waits, uint64_t stream) {
    pthread_mutex_lock(&lock);
    known_graph *known = map_get(&graphs, (uintptr_t)executable);
    for (size_t i = 0; known && i < known->events.count; i++)
        if (known->events.items[i].waits == waits)
            (waits ? event_wait : event_record)(known->events.items[i].event, CHECK_STREAM(stream));
    graph_outline outline = known ? known->outline : (graph_outline){.is_opaque = true, .was_launched = true};
    if (known)
        known->outline.was_launched = true;
    pthread_mutex_unlock(&lock);
    return outline;
}

/* The launches of one graph take turns, as if through an event of its own. */
graph_outline outline_begin_launch(CUgraphExec executable, const gpu_context *context, uint64_t stream) {
    check_order(CHECK_EVENT((uintptr_t)executable), CHECK_STREAM(stream));
    pthread_mutex_lock(&lock);
    const known_graph *known = map_get(&graphs, (uintptr_t)executable);
    for (size_t i = 0; known && i < known->allocations.count; i++) {
        check_memory memory = known->allocations.items[i];
        memory.context = context ? context->id : 0;
        memory.stream = stream;
        check_allocate(&memory);
    }
    pthread_mutex_unlock(&lock);
    return tell_events(executable, true, stream);
}

void outline_end_launch(CUgraphExec executable, uint64_t stream) {
    tell_events(executable, false, stream);
    check_order(CHECK_STREAM(stream), CHECK_EVENT((uintptr_t)executable));
}

void outline_match(CUgraphExec executable, graph_steps *steps, bool has_positions) {
    pthread_mutex_lock(&lock);
    const known_graph *known = map_get(&graphs, (uintptr_t)executable);
    if (known)
        graph_match(&known->arguments, steps, has_positions);
    pthread_mutex_unlock(&lock);
}

const call_rule outline_rules[] = {
    RULE(cuGraphInstantiate, 0, NULL, after_instantiation),
    RULE(cuGraphInstantiate_v2, 0, NULL, after_instantiation),
    RULE(cuGraphInstantiateWithFlags, 0, NULL, after_instantiation),
    RULE(cuGraphInstantiateWithParams, 0, NULL, after_instantiation),
    RULE(cuGraphInstantiateWithParams_ptsz, 0, NULL, after_instantiation),
    RULE(cuGraphExecUpdate, 0, NULL, after_update),
    RULE(cuGraphExecUpdate_v2, 0, NULL, after_update),
    RULE(cuGraphExecEventRecordNodeSetEvent, 0, NULL, after_event_change),
    RULE(cuGraphExecEventWaitNodeSetEvent, 0, NULL, after_event_change),
    RULE(cuGraphExecNodeSetParams, 0, NULL, after_node_change),
    RULE(cuGraphExecKernelNodeSetParams, 0, NULL, after_old_kernel_change),
    RULE(cuGraphExecKernelNodeSetParams_v2, 0, NULL, after_kernel_change),
    RULE(cuGraphExecMemcpyNodeSetParams, 0, NULL, after_address_change),
    RULE(cuGraphExecMemsetNodeSetParams, 0, NULL, after_address_change),
    RULE(cuGraphExecChildGraphNodeSetParams, 0, NULL, after_child_change),
    RULE(cuGraphNodeSetEnabled, 0, NULL, after_enabling),
    RULE(cuGraphExecDestroy, 0, before_destruction, NULL),
    {0},
};
