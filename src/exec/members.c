#include "exec/members.h"

#include "base/heap.h"
#include "base/log.h"
#include "exec/fuse.h"
#include "exec/joint.h"
#include "exec/pipeline.h"
#include "exec/run.h"
#include "plan/tuning.h"

#include <string.h>

enum {
    MOST_JOINT_PARTS = 256
};

/* The planned copies that wait to run together, and then the memory for later ones. */
typedef struct lone_copies {
    size_t waiting;
    size_t allocated;
    tow__joint_part *parts[MOST_JOINT_PARTS];
} lone_copies;

/* The members from the first on that are alike, and follow each other in the caller's array. */
static size_t count_fusable(const tow__member *members, size_t count) {
    size_t alike = 1;
    while (alike < count && members[alike].alike && members[alike].pair == members[0].pair + alike)
        alike++;
    return alike;
}

/* Runs the waiting copies unless `status` is an error, and frees their plans. */
static tow_status flush(tow__batch *batch, lone_copies *copies, tow_status status) {
    if (status == TOW_OK)
        status = tow__joint_run(&batch->call, copies->parts, copies->waiting);
    while (copies->waiting > 0) {
        tow__joint_part *part = copies->parts[--copies->waiting];
        tow__plan_free(&part->plan);
        tow__request_free(&part->request);
    }
    return status;
}

/* Plans `count` pairs that are alike as one copy, and runs it unless it can wait for others. */
static tow_status plan_and_run(tow__batch *batch, const tow_copy_pair *pairs, size_t count,
                               lone_copies *copies) {
    if (copies->waiting == copies->allocated) {
        copies->parts[copies->allocated] = tow__heap_allocate(1, sizeof(tow__joint_part));
        if (!copies->parts[copies->allocated])
            return TOW_ERROR_OUT_OF_MEMORY;
        copies->allocated++;
    }
    tow__request *request = &copies->parts[copies->waiting]->request;
    tow__plan *plan = &copies->parts[copies->waiting]->plan;
    TOW__TRY(tow__request_make(pairs->dst, pairs->src, batch->options, &batch->call.operation, request));
    request->item = NULL;
    request->problem.setting.lacks_pinned = batch->lacks_pinned;
    tow__fusion fusion = {0};
    tow_status status = count > 1 ? tow__request_fuse(request, pairs, count, &fusion) : TOW_OK;
    if (status == TOW_OK)
        status = tow__plan_make(&request->problem, plan);
    if (status == TOW_OK && count == 1 && tow__joint_takes(plan))
        return ++copies->waiting < MOST_JOINT_PARTS ? TOW_OK : flush(batch, copies, TOW_OK);
    if (status == TOW_OK) {
        status = tow__plan_run(&batch->call, request, plan);
        tow__plan_free(plan);
    }
    tow__heap_free(fusion.indices);
    tow__request_free(request);
    return status;
}

static tow_status run_alone(tow__batch *batch, const tow__member *members, size_t count) {
    lone_copies copies;
    copies.waiting = copies.allocated = 0;
    tow_status status = TOW_OK;
    for (size_t i = 0, fused; i < count && status == TOW_OK; i += fused) {
        fused = count_fusable(&members[i], count - i);
        status = plan_and_run(batch, &batch->pairs[members[i].pair], fused, &copies);
    }
    status = flush(batch, &copies, status);
    for (size_t i = 0; i < copies.allocated; i++)
        tow__heap_free(copies.parts[i]);
    return status;
}

tow_status tow__members_check_indices(tow__batch *batch) {
    const tow__member *members = batch->schedule.members;
    for (const tow__member *member = members; member < members + batch->schedule.count; member++) {
        const tow_copy_pair *pair = &batch->pairs[member->pair];
        tow__request request;
        if (member->alike)
            continue;
        TOW__TRY(tow__request_make(pair->dst, pair->src, batch->options, &batch->call.operation, &request));
        tow_status status = tow__request_check_indices(&request);
        tow__request_free(&request);
        if (status != TOW_OK)
            return tow__fail(status, "pairs[%u]: %s", member->pair, tow__error_message());
    }
    return TOW_OK;
}

typedef struct shared_work {
    tow__work work; /* first, so that it stands for the whole */
    const tow__batch *batch;
    const tow__member *members;
    size_t count;
    /* Only for a route with a ring. */
    int64_t *offsets; /* of each member and of the end, if all were packed one after the other */
    int64_t *starts;  /* the first member of each chunk, and then `count` */
} shared_work;

/* The members of one chunk at one stage. */
typedef struct member_list {
    tow__layout_list list; /* first, so that it stands for the whole */
    const shared_work *all;
    const tow__chunk_step *at;
    size_t first;
} member_list;

static void lay_out(const tow__batch *batch, const tow__member *member, const tow__stage *stage,
                    tow__layout *out_layout) {
    if (member->dense) {
        const tow__use *written = &batch->uses[2 * (size_t)member->copy], *read = written + 1;
        out_layout->dst = written->region.begin;
        out_layout->src = read->region.begin;
        out_layout->run = (int64_t)(written->region.end - written->region.begin);
        out_layout->rank = 0;
        return;
    }
    const tow_view *dst = batch->pairs[member->pair].dst, *src = batch->pairs[member->pair].src;
    tow__layout_from_views(out_layout, dst, tow__engine_base(stage, dst->buffer), src,
                           tow__engine_base(stage, src->buffer));
}

static void get_whole(const tow__layout_list *list, size_t i, tow__layout *out_layout) {
    const member_list *chunk = (const member_list *)list;
    lay_out(chunk->all->batch, &chunk->all->members[i], chunk->at->step.stage, out_layout);
}

static void lay_out_transfer(const shared_work *all, size_t member, const tow__stage *stage,
                             tow__transfer *out_transfer) {
    out_transfer->converts = false;
    out_transfer->layout.count = 0;
    lay_out(all->batch, &all->members[member], stage, &out_transfer->layout.inner);
}

static void get_half(const tow__layout_list *list, size_t i, tow__layout *out_layout) {
    const member_list *chunk = (const member_list *)list;
    const shared_work *all = chunk->all;
    bool unpacks = chunk->at->step.stage_number == 1;
    tow__slot slot = unpacks ? chunk->at->src : chunk->at->dst;
    slot.address += (uint64_t)(all->offsets[chunk->first + i] - all->offsets[chunk->first]);
    tow__transfer whole, half;
    lay_out_transfer(all, chunk->first + i, chunk->at->step.stage, &whole);
    tow__whole_transfer(&whole, slot, unpacks, NULL, &half);
    memcpy(out_layout, &half.layout.inner,
           offsetof(tow__layout, axes) + (size_t)half.layout.inner.rank * sizeof(tow__axis));
}

static tow_status move(const tow__work *work, const tow__chunk_step *at) {
    const shared_work *all = (const shared_work *)work;
    member_list chunk = {{all->count, get_whole}, all, at, 0};
    if (all->starts) {
        chunk.first = (size_t)all->starts[at->chunk];
        chunk.list = (tow__layout_list){(size_t)all->starts[at->chunk + 1] - chunk.first, get_half};
    }
    return at->step.stage->engine == TOW__ENGINE_KERNEL ? tow__kernel_engine_move_list(&at->step, &chunk.list)
                                                        : tow__host_engine_move_list(&at->step, &chunk.list);
}

/* Cuts the members into chunks that fit `slot_bytes`, as the largest member does. */
static void cut(tow__work *work, int64_t slot_bytes) {
    shared_work *all = (shared_work *)work;
    work->slot_bytes = slot_bytes;
    work->chunk_count = 1;
    all->starts[0] = 0;
    for (size_t i = 1; i < all->count; i++)
        if (all->offsets[i + 1] - all->offsets[all->starts[work->chunk_count - 1]] > slot_bytes)
            all->starts[work->chunk_count++] = (int64_t)i;
    all->starts[work->chunk_count] = (int64_t)all->count;
}

static __attribute__((noinline)) void measure(shared_work *all, int64_t staging_limit) {
    tow__work *work = &all->work;
    all->offsets[0] = 0;
    for (size_t i = 0; i < all->count; i++) {
        tow__transfer whole;
        tow__chunking chunking;
        lay_out_transfer(all, i, &work->route->stages[0], &whole);
        tow__chunking_whole(&whole, work->route->rings[0].packing, &chunking);
        all->offsets[i + 1] = all->offsets[i] + chunking.slot_bytes;
        work->least_slot_bytes =
            chunking.slot_bytes > work->least_slot_bytes ? chunking.slot_bytes : work->least_slot_bytes;
    }
    work->bytes = all->offsets[all->count];
    int64_t budget = tow__route_chunk_budget(work->bytes, staging_limit);
    cut(work, budget < work->bytes ? budget : work->bytes);
}

tow_status tow__members_run(tow__batch *batch, const tow__member *members, size_t count) {
    if (members->route == TOW__ALONE || count == 1)
        return run_alone(batch, members, count);
    const tow__shared_route *shared = &batch->schedule.routes[members->route];
    tow__route route;
    tow__batch_make_route(shared, &route);
    shared_work all = {.work = {.route = &route,
                                .chunk_count = 1,
                                .move = move,
                                .least_slot_bytes = TOW__SLOT_LEAST_BYTES,
                                .shrink = cut},
                       .batch = batch,
                       .members = members,
                       .count = count};
    tow__log(TOW__LOG_ROUTES, "route: batch, %zu copies together%s", count,
             route.stage_count > 1 ? ", through staging on the host" : "");
    if (route.stage_count > 1) {
        all.offsets = tow__heap_allocate(count + 1, 2 * sizeof *all.offsets);
        if (!all.offsets)
            return TOW_ERROR_OUT_OF_MEMORY;
        all.starts = all.offsets + count + 1;
        measure(&all, shared->staging_limit);
        tow__route_size_rings(&route, all.work.chunk_count);
    }
    batch->call.lacking = 0;
    tow_status status = tow__pipeline_run(&batch->call, &all.work);
    tow__heap_free(all.offsets);
    return batch->call.lacking ? run_alone(batch, members, count) : status;
}
