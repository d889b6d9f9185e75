#include "check/driver/calls/graph_arguments.h"

#include <stdlib.h>

graph_kernel graph_kernel_read(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *given, number_map *layouts) {
    graph_kernel kernel = {node, .function = given->func};
    if (!given->func && (!given->kern || nvidia.cuKernelGetFunction(&kernel.function, given->kern)))
        return kernel;
    argument_layout *layout = map_get(layouts, (uintptr_t)kernel.function);
    if (!layout)
        map_put(layouts, (uintptr_t)kernel.function, layout = arguments_lay_out(kernel.function));
    if (layout->bytes >= sizeof(CUtensorMap)) {
        kernel.bytes = layout->bytes;
        kernel.packed = heap_zeroed(kernel.bytes);
        arguments_pack(layout, given->kernelParams, given->extra, kernel.packed);
    }
    return kernel;
}

static graph_kernel *find(const graph_arguments *arguments, CUgraphNode node) {
    for (size_t i = 0; i < arguments->kernels.count; i++)
        if (arguments->kernels.items[i].node == node)
            return &arguments->kernels.items[i];
    return NULL;
}

static void forget_kernels(graph_arguments *arguments) {
    for (size_t i = 0; i < arguments->kernels.count; i++)
        free(arguments->kernels.items[i].packed);
    arguments->kernels.count = 0;
}

void graph_arguments_set_kernel(graph_arguments *arguments, graph_kernel changed) {
    graph_kernel *kernel = find(arguments, changed.node);
    if (!kernel) {
        free(changed.packed);
        forget_kernels(arguments);
        return;
    }
    free(kernel->packed);
    kernel->function = changed.function;
    kernel->packed = changed.packed;
    kernel->bytes = changed.bytes;
}

/* The driver pairs the nodes of two graphs by their edges. Only in a chain is that sure to be our order. */
static void inherit(graph_kernel *updated, const graph_kernel *older, bool has_branches) {
    if (has_branches && updated->node != older->node)
        return;
    updated->node = older->node;
    updated->is_disabled = older->is_disabled;
}

void graph_arguments_set_child(graph_arguments *arguments, CUgraphNode node, graph_arguments *child) {
    size_t place = shape_place(&arguments->shape, node), count = 0;
    for (size_t i = 0; i < arguments->kernels.count; i++) {
        graph_kernel *kernel = &arguments->kernels.items[i];
        if (kernel->place != place || count++ >= child->kernels.count)
            continue;
        graph_kernel older = *kernel, *given = &child->kernels.items[count - 1];
        *kernel = *given;
        kernel->place = place;
        inherit(kernel, &older, child->has_branches);
        given->packed = older.packed;
    }
    if (count != child->kernels.count)
        forget_kernels(arguments);
}

void graph_arguments_enable(graph_arguments *arguments, CUgraphNode node, bool is_enabled) {
    graph_kernel *kernel = find(arguments, node);
    if (kernel)
        kernel->is_disabled = !is_enabled;
}

void graph_arguments_inherit(graph_arguments *updated, const graph_arguments *older) {
    for (size_t i = 0; updated->kernels.count == older->kernels.count && i < older->kernels.count; i++)
        inherit(&updated->kernels.items[i], &older->kernels.items[i], updated->has_branches);
}

void graph_arguments_clear(graph_arguments *arguments) {
    forget_kernels(arguments);
    free(arguments->kernels.items);
    shape_clear(&arguments->shape);
}
