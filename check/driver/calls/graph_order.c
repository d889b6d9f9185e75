#include "check/driver/calls/graph_order.h"

#include "check/driver/mapped_access.h"

#include <stdlib.h>

static check_work work_of(const graph_step *step, uint64_t stream) {
    return (check_work){CHECK_KERNEL, step->flags, stream, .name = step->name};
}

static void tell_step(const graph_launch *launch, graph_step *step, uint64_t stream) {
    if (step->told.nodeType == CU_GRAPH_NODE_TYPE_MEMCPY || step->told.nodeType == CU_GRAPH_NODE_TYPE_MEMSET)
        copy_issue_node(&step->told, stream, launch->outline.captured_at);
    if (step->told.nodeType != CU_GRAPH_NODE_TYPE_KERNEL)
        return;
    check_work work = work_of(step, stream);
    if (step_uses_maps(step) && !step->are_maps_told) {
        kernel_layout(step->kernel, step->told.launchData.function);
        step->maps = mapped_access_begin(step->kernel, step->packed, &work);
    }
    if (step->previous_lookalike)
        mapped_access_link(step->previous_lookalike->maps, step->maps);
    uint64_t number = check_work_issue(&work);
    if (step->recorded) {
        recording_add_part(step->recorded, step->told.launchData.gridId, number, step->maps);
        check_hold(number, !launch->outline.was_launched);
    }
}

/* Tells the arrays of one of cuBLAS's products ahead of the step's own work. */
static void tell_product(graph_step *step, uint64_t stream, bool is_guess) {
    check_work work = work_of(step, stream);
    kernel_layout(step->kernel, step->told.launchData.function);
    step->are_maps_told = mapped_access_tell_cublas(step->kernel, step->packed, &work, is_guess);
}

/* ---- In sequence ---- */

/* A product waits only for its own blocks. */
static bool has_waiter_among_lookalikes(const graph_step *first) {
    const graph_step *last = first;
    while (last->next_lookalike)
        last = last->next_lookalike;
    for (const graph_step *step = first; step < last; step++)
        if ((step->flags & CHECK_MAY_WAIT) && !mapped_access_is_cublas(step->kernel, step->name))
            return true;
    return false;
}

/* Any of these products may be the one that a flag announces to work outside the graph, so all of them are
 * told at the first. That is too early for one that waits for a flag, so then their arrays are a guess. */
static void tell_lookalike_products(graph_step *first, uint64_t stream) {
    bool is_guess = has_waiter_among_lookalikes(first);
    for (graph_step *step = first; step; step = step->next_lookalike)
        tell_product(step, stream, is_guess);
}

void graph_tell_in_sequence(graph_launch *launch) {
    outline_match(launch->executable, &launch->steps, false);
    for (size_t i = 0; i < launch->steps.count; i++) {
        graph_step *step = &launch->steps.items[i];
        if (step->next_lookalike && !step->previous_lookalike)
            tell_lookalike_products(step, launch->stream);
        tell_step(launch, step, launch->stream);
    }
    if (launch->recorded)
        recording_note_sequence(launch->recorded);
}

/* ---- By edges ---- */

/* Each chain of nodes is a stream, and each node's end an event. The arrays go by the places in `shape`. */
typedef struct branches {
    const graph_launch *launch;
    graph_shape shape;
    graph_step **steps; /* null for a node with no work */
    uint64_t *chains;   /* at their last nodes */
    uint64_t first_end;
} branches;

static void begin_node(branches *all, size_t place) {
    const shape_node *node = &all->shape.nodes.items[place];
    const driver_call *call = all->launch->call;
    uint64_t *chain = &all->chains[place];
    for (size_t i = 0; i < node->after.count && !*chain; i++) {
        *chain = all->chains[node->after.items[i]];
        all->chains[node->after.items[i]] = 0;
    }
    if (!*chain) {
        *chain = fresh_ids(1);
        check_stream_create(*chain, CHECK_STREAM_GRAPH, call->context->id, call->context->device,
                            (uintptr_t)call->stream);
        check_order(CHECK_STREAM(all->launch->stream), CHECK_STREAM(*chain));
    }
    for (size_t i = 0; i < node->after.count; i++)
        check_order(CHECK_EVENT(all->first_end + node->after.items[i]), CHECK_STREAM(*chain));
}

static void end_node(const branches *all, size_t place) {
    check_order(CHECK_STREAM(all->chains[place]), CHECK_EVENT(all->first_end + place));
}

static size_t place_of(const branches *all, const graph_step *step) {
    return shape_place(&all->shape, step->told.node);
}

/* Makes the chains of lookalikes wait for each other. */
static void join_chains(const branches *all, const graph_step *first) {
    check_point hub = CHECK_STREAM(all->chains[place_of(all, first)]);
    for (const graph_step *step = first->next_lookalike; step; step = step->next_lookalike)
        check_order(CHECK_STREAM(all->chains[place_of(all, step)]), hub);
    for (const graph_step *step = first->next_lookalike; step; step = step->next_lookalike)
        check_order(hub, CHECK_STREAM(all->chains[place_of(all, step)]));
}

/* Any of them may have any of the arguments, so they are taken to start together and to end together. That
 * can only hide a race. A product must not race with its own ordinary accesses either, on whichever chain. */
static void tell_lookalikes(branches *all, graph_step *first) {
    for (const graph_step *step = first; step; step = step->next_lookalike)
        begin_node(all, place_of(all, step));
    join_chains(all, first);
    for (graph_step *step = first; step; step = step->next_lookalike)
        tell_product(step, all->chains[place_of(all, step)], false);
    join_chains(all, first);
    for (graph_step *step = first; step; step = step->next_lookalike)
        tell_step(all->launch, step, all->chains[place_of(all, step)]);
    join_chains(all, first);
    for (const graph_step *step = first; step; step = step->next_lookalike)
        end_node(all, place_of(all, step));
    check_unchecked(CHECK_GAP_GRAPH);
}

static void tell_node(branches *all, size_t place) {
    graph_step *step = all->steps[place];
    if (step && step->previous_lookalike)
        return;
    if (step && step->next_lookalike) {
        tell_lookalikes(all, step);
        return;
    }
    begin_node(all, place);
    if (step)
        tell_step(all->launch, step, all->chains[place]);
    end_node(all, place);
}

typedef struct turn {
    uint64_t before;
    size_t place;
} turn;

static int compare_turns(const void *left, const void *right) {
    const turn *a = left, *b = right;
    if (a->before != b->before)
        return a->before < b->before ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

/* Gives the steps their positions, and returns the order in which to tell the nodes. Whatever any of some
 * lookalikes waits for comes before them all, and whatever waits for one comes after them all. */
static turn *find_turns(const branches *all) {
    size_t count = all->shape.nodes.count;
    CUfunction *functions = (CUfunction *)heap_zeroed((count + 1) * sizeof(CUfunction));
    for (size_t i = 0; i < count; i++)
        if (all->steps[i] && all->steps[i]->told.nodeType == CU_GRAPH_NODE_TYPE_KERNEL)
            functions[i] = all->steps[i]->told.launchData.function;
    shape_position *positions = shape_find_positions(&all->shape, functions);
    turn *turns = heap_zeroed((count + 1) * sizeof *turns);
    for (size_t i = 0; i < count; i++) {
        /* Other nodes have the position of the kernel before them. */
        turns[i] = (turn){2 * positions[i].before + !functions[i], i};
        if (functions[i])
            all->steps[i]->position = positions[i];
    }
    qsort(turns, count, sizeof *turns, compare_turns);
    free(positions);
    free((void *)functions);
    return turns;
}

static void tell_branches(branches *all, graph_launch *launch) {
    size_t count = all->shape.nodes.count;
    turn *turns = find_turns(all);
    outline_match(launch->executable, &launch->steps, true);
    all->first_end = fresh_ids(count);
    all->chains = heap_zeroed((count + 1) * sizeof *all->chains);
    for (size_t i = 0; i < count; i++)
        tell_node(all, turns[i].place);
    for (size_t i = 0; i < count; i++) {
        check_event_destroy(all->first_end + i);
        if (all->chains[i]) {
            check_order(CHECK_STREAM(all->chains[i]), CHECK_STREAM(launch->stream));
            check_stream_destroy(all->chains[i]);
        }
    }
    free(all->chains);
    free(turns);
}

bool graph_tell_by_edges(graph_launch *launch) {
    branches all = {.launch = launch};
    bool is_known = launch->call->context;
    for (size_t i = 0; is_known && i < launch->steps.count; i++)
        is_known = shape_add(&all.shape, launch->steps.items[i].told.node);
    is_known = is_known && all.shape.edges >= launch->outline.edges;
    all.steps = (graph_step **)heap_zeroed((all.shape.nodes.count + 1) * sizeof(graph_step *));
    for (size_t i = 0; is_known && i < launch->steps.count; i++) {
        graph_step **place = &all.steps[place_of(&all, &launch->steps.items[i])];
        is_known = !*place;
        *place = &launch->steps.items[i];
    }
    if (is_known)
        tell_branches(&all, launch);
    free((void *)all.steps);
    shape_clear(&all.shape);
    return is_known;
}
