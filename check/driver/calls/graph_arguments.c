#include "check/driver/calls/graph_arguments.h"

#include "check/driver/arguments.h"

#include <stdlib.h>
#include <string.h>

typedef struct function_launches {
    argument_layout *layout;
    LIST(char *) packed;
    size_t last_place; /* in the graph's shape */
    bool is_left_out;  /* Its arguments are too short for a map, or its launches have no fixed order. */
} function_launches;

static function_launches *launches_of(graph_arguments *arguments, CUfunction function) {
    function_launches *launches = map_get(&arguments->by_function, (uintptr_t)function);
    if (launches)
        return launches;
    map_put(&arguments->by_function, (uintptr_t)function, launches = heap_zeroed(sizeof *launches));
    launches->layout = arguments_lay_out(function);
    launches->is_left_out = launches->layout->bytes < sizeof(CUtensorMap);
    return launches;
}

void graph_arguments_read(graph_arguments *arguments, const graph_shape *shape) {
    for (size_t place = 0; place < shape->nodes.count; place++) {
        CUgraphNode handle = shape->nodes.items[place].handle;
        CUgraphNodeType type;
        CUDA_KERNEL_NODE_PARAMS node = {0};
        if (nvidia.cuGraphNodeGetType(handle, &type) != CUDA_SUCCESS || type != CU_GRAPH_NODE_TYPE_KERNEL ||
            nvidia.cuGraphKernelNodeGetParams_v2(handle, &node) != CUDA_SUCCESS || !node.func)
            continue;
        function_launches *launches = launches_of(arguments, node.func);
        if (!launches->is_left_out && launches->packed.count)
            launches->is_left_out = !shape_follows(shape, place, launches->last_place);
        if (launches->is_left_out)
            continue;
        char *packed = heap_zeroed(launches->layout->bytes);
        arguments_pack(launches->layout, node.kernelParams, node.extra, packed);
        LIST_PUSH(launches->packed, packed);
        launches->last_place = place;
    }
}

/* The counts differ once the program has disabled a node. */
bool graph_arguments_get(const graph_arguments *arguments, graph_turn turn, char *packed) {
    const function_launches *launches = map_get(&arguments->by_function, (uintptr_t)turn.function);
    if (!launches || launches->is_left_out || launches->packed.count != turn.count)
        return false;
    memcpy(packed, launches->packed.items[turn.index], launches->layout->bytes);
    return true;
}

static void free_launches(void *value) {
    function_launches *launches = value;
    for (size_t i = 0; i < launches->packed.count; i++)
        free(launches->packed.items[i]);
    free((void *)launches->packed.items);
    free(launches->layout);
    free(launches);
}

void graph_arguments_clear(graph_arguments *arguments) {
    map_clear(&arguments->by_function, free_launches);
}
