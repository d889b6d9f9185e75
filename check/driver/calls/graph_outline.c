#include "check/driver/calls/graph_outline.h"

#include "check/driver/calls/events.h"
#include "check/driver/calls/graph_shape.h"

#include <pthread.h>
#include <stdlib.h>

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

typedef struct event_change {
    CUgraphExec executable;
    CUgraphNode node;
    CUevent event;
} event_change;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static number_map graphs; /* by executable graph */

static void read_graph(CUgraph graph, known_graph *known);

static void read_node(CUgraphNode node, known_graph *known) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    CUevent event;
    CUgraph child;
    CUDA_MEM_ALLOC_NODE_PARAMS made;
    nvidia.cuGraphNodeGetType(node, &type);
    known->outline.is_opaque |= type == CU_GRAPH_NODE_TYPE_GRAPH || type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
    if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
        nvidia.cuGraphChildGraphNodeGetGraph(node, &child) == CUDA_SUCCESS)
        read_graph(child, known);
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

static void read_graph(CUgraph graph, known_graph *known) {
    size_t count = 0;
    bool is_read = nvidia.cuGraphGetNodes(graph, NULL, &count) == CUDA_SUCCESS;
    CUgraphNode *nodes = (CUgraphNode *)heap_zeroed((count + 1) * sizeof(CUgraphNode));
    is_read = is_read && (!count || nvidia.cuGraphGetNodes(graph, nodes, &count) == CUDA_SUCCESS);
    graph_shape shape = {0};
    for (size_t i = 0; is_read && i < count; i++) {
        read_node(nodes[i], known);
        is_read = shape_add(&shape, nodes[i]);
    }
    known->outline.is_opaque |= !is_read;
    known->outline.edges = shape.edges;
    known->outline.is_chain = !known->outline.is_opaque && shape_is_chain(&shape);
    if (!known->outline.is_opaque)
        graph_arguments_read(&known->arguments, &shape);
    shape_clear(&shape);
    free((void *)nodes);
}

/* With a null graph, it forgets. */
static void learn(CUgraphExec executable, CUgraph graph) {
    known_graph *known = graph ? heap_zeroed(sizeof *known) : NULL;
    if (known) {
        read_graph(graph, known);
        known->outline.captured_at = check_now();
    }
    pthread_mutex_lock(&lock);
    known_graph *older =
        known ? map_put(&graphs, (uintptr_t)executable, known) : map_take(&graphs, (uintptr_t)executable);
    if (known && older)
        known->outline.was_launched = older->outline.was_launched;
    pthread_mutex_unlock(&lock);
    if (older) {
        free(older->events.items);
        free(older->allocations.items);
        graph_arguments_clear(&older->arguments);
    }
    free(older);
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
    const event_change *change = call->parameters;
    bool waits = call->rule->id == CALL_ID(cuGraphExecEventWaitNodeSetEvent);
    set_event(change->executable, (event_node){change->node, change->event, waits});
}

/* All such calls name the executable graph first. */
static void after_address_change(driver_call *call) {
    pthread_mutex_lock(&lock);
    known_graph *known = map_get(&graphs, *(const uintptr_t *)call->parameters);
    if (known)
        known->outline.captured_at = check_now();
    pthread_mutex_unlock(&lock);
}

static void after_kernel_change(driver_call *call) {
    pthread_mutex_lock(&lock);
    known_graph *known = map_get(&graphs, *(const uintptr_t *)call->parameters);
    if (known)
        graph_arguments_clear(&known->arguments);
    pthread_mutex_unlock(&lock);
}

static void after_node_change(driver_call *call) {
    after_address_change(call);
    const cuGraphExecNodeSetParams_params *change = call->parameters;
    const CUgraphNodeParams *node = change->nodeParams;
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL)
        after_kernel_change(call);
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

bool outline_get_arguments(CUgraphExec executable, graph_turn turn, char *packed) {
    pthread_mutex_lock(&lock);
    const known_graph *known = map_get(&graphs, (uintptr_t)executable);
    bool is_known = known && graph_arguments_get(&known->arguments, turn, packed);
    pthread_mutex_unlock(&lock);
    return is_known;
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
    RULE(cuGraphExecKernelNodeSetParams, 0, NULL, after_kernel_change),
    RULE(cuGraphExecKernelNodeSetParams_v2, 0, NULL, after_kernel_change),
    RULE(cuGraphExecMemcpyNodeSetParams, 0, NULL, after_address_change),
    RULE(cuGraphExecMemsetNodeSetParams, 0, NULL, after_address_change),
    RULE(cuGraphExecChildGraphNodeSetParams, 0, NULL, after_address_change),
    RULE(cuGraphExecDestroy, 0, before_destruction, NULL),
    {0},
};
