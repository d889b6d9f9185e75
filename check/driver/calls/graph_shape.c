#include "check/driver/calls/graph_shape.h"

#include <stdlib.h>

typedef LIST(CUgraphNode) node_list;

/* An edge that fires early is taken for a whole one, which can only hide a race. */
static bool read_dependencies(CUgraphNode handle, node_list *out) {
    if (nvidia.cuGraphNodeGetDependencies_v2(handle, NULL, NULL, &out->count) != CUDA_SUCCESS)
        return false;
    out->items =
        (CUgraphNode *)heap_reserve((void *)out->items, &out->room, out->count + 1, sizeof(CUgraphNode));
    CUgraphEdgeData *kinds = heap_zeroed((out->count + 1) * sizeof *kinds);
    bool is_read = !out->count || nvidia.cuGraphNodeGetDependencies_v2(handle, out->items, kinds,
                                                                       &out->count) == CUDA_SUCCESS;
    free(kinds);
    return is_read;
}

size_t shape_place(const graph_shape *shape, CUgraphNode handle) {
    return (uintptr_t)map_get(&shape->places, (uintptr_t)handle) - 1;
}

static bool has(const graph_shape *shape, CUgraphNode handle) {
    return map_get(&shape->places, (uintptr_t)handle);
}

static void append(graph_shape *shape, CUgraphNode handle, const node_list *before) {
    shape_node node = {.handle = handle};
    for (size_t i = 0; i < before->count; i++)
        LIST_PUSH(node.after, shape_place(shape, before->items[i]));
    LIST_PUSH(shape->nodes, node);
    map_put(&shape->places, (uintptr_t)handle, (void *)shape->nodes.count);
    shape->edges += before->count;
}

bool shape_add(graph_shape *shape, CUgraphNode handle) {
    node_list wanted = {0}, before = {0};
    bool is_read = true;
    LIST_PUSH(wanted, handle);
    while (wanted.count && is_read) {
        size_t depth = wanted.count;
        CUgraphNode next = wanted.items[depth - 1];
        if (has(shape, next)) {
            wanted.count--;
            continue;
        }
        is_read = read_dependencies(next, &before);
        for (size_t i = 0; is_read && i < before.count; i++)
            if (!has(shape, before.items[i]))
                LIST_PUSH(wanted, before.items[i]);
        if (is_read && wanted.count == depth)
            append(shape, next, &before);
    }
    free((void *)wanted.items);
    free((void *)before.items);
    return is_read;
}

bool shape_add_graph(graph_shape *shape, CUgraph graph) {
    size_t count = 0;
    bool is_read = nvidia.cuGraphGetNodes(graph, NULL, &count) == CUDA_SUCCESS;
    CUgraphNode *nodes = (CUgraphNode *)heap_zeroed((count + 1) * sizeof(CUgraphNode));
    is_read = is_read && (!count || nvidia.cuGraphGetNodes(graph, nodes, &count) == CUDA_SUCCESS);
    for (size_t i = 0; is_read && i < count; i++)
        is_read = shape_add(shape, nodes[i]);
    free((void *)nodes);
    return is_read;
}

bool shape_is_chain(const graph_shape *shape) {
    for (size_t i = 1; i < shape->nodes.count; i++)
        if (shape->nodes.items[i].after.count != 1 || shape->nodes.items[i].after.items[0] != i - 1)
            return false;
    return true;
}

/* The high half counts the run's kernels, and the low half is a hash of their functions. */
static uint64_t extend_run(uint64_t run, CUfunction function) {
    return function ? ((run >> 32) + 1) << 32 | (uint32_t)hash_word(run ^ hash_word((uintptr_t)function))
                    : run;
}

static void keep_longer(uint64_t *run, uint64_t other) {
    *run = other > *run ? other : *run;
}

shape_position *shape_find_positions(const graph_shape *shape, const CUfunction *functions) {
    shape_position *positions = heap_zeroed((shape->nodes.count + 1) * sizeof *positions);
    for (size_t place = 0; place < shape->nodes.count; place++) {
        const shape_node *node = &shape->nodes.items[place];
        for (size_t i = 0; i < node->after.count; i++)
            keep_longer(&positions[place].before, positions[node->after.items[i]].before);
        positions[place].before = extend_run(positions[place].before, functions[place]);
    }
    for (size_t place = shape->nodes.count; place-- > 0;) {
        const shape_node *node = &shape->nodes.items[place];
        positions[place].after = extend_run(positions[place].after, functions[place]);
        for (size_t i = 0; i < node->after.count; i++)
            keep_longer(&positions[node->after.items[i]].after, positions[place].after);
    }
    return positions;
}

void shape_clear(graph_shape *shape) {
    for (size_t i = 0; i < shape->nodes.count; i++)
        free(shape->nodes.items[i].after.items);
    free(shape->nodes.items);
    map_clear(&shape->places, NULL);
}
