#include "plan/batch.h"

#include "plan/levels.h"
#include "plan/tuning.h"

#include <stdlib.h>

static bool add_staged_end(tow__shared_route *route, const tow__location *end) {
    bool on_device = end->memory == TOW_MEMORY_DEVICE;
    route->engines[route->stage_count] = on_device ? TOW__ENGINE_KERNEL : TOW__ENGINE_HOST;
    route->sites[route->stage_count++] = end->site;
    return !on_device || end->site.device->has_kernels;
}

/* Returns false if copies with these facts travel alone. */
static bool choose(const tow__facts *facts, tow__shared_route *route) {
    const tow__device *worker = facts->worker.device;
    *route = (tow__shared_route){
        .stage_count = 1, .sites = {facts->worker}, .most_bytes = TOW__BATCH_SHARED_BYTES};
    if (worker && worker->has_kernels) {
        route->engines[0] = TOW__ENGINE_KERNEL;
        route->most_bytes = TOW__BATCH_TABLE_BYTES;
        return true;
    }
    if (facts->dst.memory != TOW_MEMORY_DEVICE && facts->src.memory != TOW_MEMORY_DEVICE) {
        route->engines[0] = worker ? TOW__ENGINE_CALLBACK : TOW__ENGINE_HOST;
        return !facts->capturing;
    }
    int64_t least_chunk = tow__route_chunk_budget(0, facts->staging_limit);
    route->most_bytes = route->most_bytes < least_chunk ? route->most_bytes : least_chunk;
    route->staging_limit = facts->staging_limit;
    route->stage_count = 0;
    return !worker && add_staged_end(route, &facts->src) && add_staged_end(route, &facts->dst);
}

static bool is_same(const tow__shared_route *a, const tow__shared_route *b) {
    bool same = a->stage_count == b->stage_count && a->staging_limit == b->staging_limit;
    for (int i = 0; same && i < a->stage_count; i++)
        same = a->engines[i] == b->engines[i] && a->sites[i].device == b->sites[i].device &&
               a->sites[i].runtime == b->sites[i].runtime;
    return same;
}

uint8_t tow__batch_find_route(tow__batch_schedule *schedule, const tow__facts *facts) {
    tow__shared_route route;
    if (!choose(facts, &route))
        return TOW__ALONE;
    for (int i = 0; i < schedule->route_count; i++)
        if (is_same(&schedule->routes[i], &route))
            return (uint8_t)i;
    if (schedule->route_count == TOW__MAX_SHARED_ROUTES)
        return TOW__ALONE;
    schedule->routes[schedule->route_count] = route;
    return (uint8_t)schedule->route_count++;
}

static uint64_t sort_key(const tow__member *member) {
    return (uint64_t)member->level << 8 | member->route;
}

static int compare_members(const void *left, const void *right) {
    const tow__member *a = left, *b = right;
    if (sort_key(a) != sort_key(b))
        return sort_key(a) < sort_key(b) ? -1 : 1;
    return (a->copy > b->copy) - (a->copy < b->copy);
}

size_t tow__batch_workspace_bytes(size_t count) {
    return tow__levels_workspace_bytes(count) + count * sizeof(uint64_t);
}

void tow__batch_order(tow__batch_schedule *schedule, const tow__use *uses, bool in_sequence,
                      void *workspace) {
    tow__member *members = schedule->members;
    uint32_t *levels =
        (uint32_t *)((unsigned char *)workspace + tow__levels_workspace_bytes(schedule->count));
    if (in_sequence || tow__levels_assign(uses, schedule->count, workspace, levels))
        for (size_t i = 0; i < schedule->count; i++)
            members[i].level = in_sequence ? (uint32_t)i : levels[i];
    for (size_t i = 1; i < schedule->count; i++) {
        if (sort_key(&members[i - 1]) > sort_key(&members[i])) {
            qsort(members, schedule->count, sizeof *members, compare_members);
            return;
        }
    }
}

size_t tow__batch_count_alike(const tow__batch_schedule *schedule, size_t first) {
    size_t next = first;
    while (next < schedule->count &&
           sort_key(&schedule->members[next]) == sort_key(&schedule->members[first]))
        next++;
    return next - first;
}

void tow__batch_make_route(const tow__shared_route *shared, tow__route *out_route) {
    out_route->stage_count = shared->stage_count;
    for (int i = 0; i < shared->stage_count; i++)
        out_route->stages[i] = (tow__stage){.engine = shared->engines[i], .site = shared->sites[i]};
    tow__location staging = {TOW_MEMORY_PINNED, shared->sites[shared->sites[0].device ? 0 : 1]};
    tow__packing packing = {.like_dst = shared->engines[0] != TOW__ENGINE_HOST, .collapsed = true};
    out_route->rings[0] = (tow__ring){staging, packing, 1};
}
