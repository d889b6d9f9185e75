#include "check/driver/calls/graph_match.h"

#include <stdlib.h>
#include <string.h>

/* The launches of one function at one position, in the program's graph and in this launch of it. */
typedef struct launch_group {
    LIST(const graph_kernel *) kernels;
    LIST(graph_step *) steps;
} launch_group;

static uint64_t key_of(CUfunction function, shape_position position) {
    const uint64_t words[] = {(uintptr_t)function, position.before, position.after};
    return hash_bytes(words, sizeof words);
}

static shape_position *find_positions(const graph_arguments *arguments) {
    CUfunction *functions =
        (CUfunction *)heap_zeroed((arguments->shape.nodes.count + 1) * sizeof(CUfunction));
    for (size_t i = 0; i < arguments->kernels.count; i++)
        if (!arguments->kernels.items[i].is_disabled)
            functions[arguments->kernels.items[i].place] = arguments->kernels.items[i].function;
    shape_position *positions = shape_find_positions(&arguments->shape, functions);
    free((void *)functions);
    return positions;
}

static bool have_same_arguments(const launch_group *group) {
    const char *first = group->steps.items[0]->packed;
    for (size_t i = 1; i < group->steps.count; i++) {
        const char *other = group->steps.items[i]->packed;
        if (first && other ? memcmp(first, other, group->kernels.items[0]->bytes) != 0 : first != other)
            return false;
    }
    return true;
}

/* With fewer steps than kernels, a node was disabled that we do not know, and any of them may be that one.
 * With more, the rest come from the bodies of conditional nodes, which cannot be read. */
static void match(const launch_group *group, bool has_branches) {
    if (!group->kernels.count || group->steps.count < group->kernels.count)
        return;
    for (size_t i = 0; i < group->kernels.count; i++) {
        const graph_kernel *kernel = group->kernels.items[i];
        if (kernel->packed)
            group->steps.items[i]->packed = memcpy(heap_zeroed(kernel->bytes), kernel->packed, kernel->bytes);
    }
    if ((!has_branches && group->steps.count == group->kernels.count) || have_same_arguments(group))
        return;
    for (size_t i = 1; i < group->steps.count; i++) {
        group->steps.items[i]->previous_lookalike = group->steps.items[i - 1];
        group->steps.items[i - 1]->next_lookalike = group->steps.items[i];
    }
}

/* A node that was disabled without our knowing would shift the positions of others. */
static bool has_every_kernel(const graph_arguments *arguments, const graph_steps *steps) {
    size_t enabled = 0, launched = 0;
    for (size_t i = 0; i < arguments->kernels.count; i++)
        enabled += !arguments->kernels.items[i].is_disabled;
    for (size_t i = 0; i < steps->count; i++)
        launched += steps->items[i].told.nodeType == CU_GRAPH_NODE_TYPE_KERNEL;
    return enabled == launched;
}

void graph_match(const graph_arguments *arguments, graph_steps *steps, bool has_positions) {
    if (has_positions && !has_every_kernel(arguments, steps))
        return;
    number_map by_key = {0};
    LIST(launch_group *) groups = {0};
    for (size_t i = 0; i < steps->count; i++) {
        graph_step *step = &steps->items[i];
        if (!step_uses_maps(step))
            continue;
        uint64_t key = key_of(step->told.launchData.function, step->position);
        launch_group *group = map_get(&by_key, key);
        if (!group) {
            map_put(&by_key, key, group = heap_zeroed(sizeof *group));
            LIST_PUSH(groups, group);
        }
        LIST_PUSH(group->steps, step);
    }
    shape_position *positions = has_positions && groups.count ? find_positions(arguments) : NULL;
    for (size_t i = 0; groups.count && i < arguments->kernels.count; i++) {
        const graph_kernel *kernel = &arguments->kernels.items[i];
        launch_group *group = map_get(
            &by_key, key_of(kernel->function, positions ? positions[kernel->place] : (shape_position){0}));
        if (group && !kernel->is_disabled)
            LIST_PUSH(group->kernels, kernel);
    }
    for (size_t i = 0; i < groups.count; i++) {
        match(groups.items[i], arguments->has_branches);
        free((void *)groups.items[i]->kernels.items);
        free((void *)groups.items[i]->steps.items);
    }
    free(positions);
    free((void *)groups.items);
    map_clear(&by_key, free);
}
