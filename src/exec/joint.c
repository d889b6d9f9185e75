#include "exec/joint.h"

#include "exec/run.h"
#include "plan/tuning.h"

typedef struct joint_work {
    tow__work work; /* first, so that it stands for the whole */
    tow__joint_part **parts;
    size_t count;
} joint_work;

bool tow__joint_takes(const tow__plan *plan) {
    const tow__route *route = &plan->last.route;
    return plan->first == &plan->last && plan->temporary_count == 0 && route->stage_count > 1 &&
           (route->stages[0].engine == TOW__ENGINE_HOST ||
            route->stages[route->stage_count - 1].engine == TOW__ENGINE_HOST);
}

static bool is_same_site(tow__site a, tow__site b) {
    return a.runtime == b.runtime && a.device == b.device;
}

static bool have_same_stages(const tow__joint_part *first, const tow__joint_part *other) {
    const tow__route *a = &first->plan.last.route, *b = &other->plan.last.route;
    bool same = a->stage_count == b->stage_count &&
                first->request.facts.staging_limit == other->request.facts.staging_limit;
    for (int i = 0; same && i < a->stage_count; i++)
        same = a->stages[i].engine == b->stages[i].engine &&
               is_same_site(a->stages[i].site, b->stages[i].site) &&
               (i == 0 || tow__location_equals(&a->rings[i - 1].location, &b->rings[i - 1].location));
    return same;
}

/* A part of several chunks has them to itself. Parts of one chunk share it, for as long as they fit. */
static void cut(tow__work *work, int64_t slot_bytes) {
    joint_work *all = (joint_work *)work;
    int64_t used = slot_bytes;
    work->chunk_count = work->slot_bytes = 0;
    for (size_t i = 0; i < all->count; i++) {
        tow__joint_part *part = all->parts[i];
        tow__work *own = &part->work.work;
        own->shrink(own, slot_bytes);
        bool shares = own->chunk_count == 1 && used + own->slot_bytes <= slot_bytes;
        part->first_chunk = work->chunk_count - shares;
        part->offset = shares ? used : 0;
        used = part->offset + own->slot_bytes;
        work->slot_bytes = used > work->slot_bytes ? used : work->slot_bytes;
        work->chunk_count = part->first_chunk + own->chunk_count;
        used = own->chunk_count > 1 ? slot_bytes : used;
    }
}

static tow_status move(const tow__work *work, const tow__chunk_step *at) {
    const joint_work *all = (const joint_work *)work;
    for (size_t i = 0; i < all->count && all->parts[i]->first_chunk <= at->chunk; i++) {
        const tow__joint_part *part = all->parts[i];
        const tow__work *own = &part->work.work;
        if (at->chunk >= part->first_chunk + own->chunk_count)
            continue;
        tow__chunk_step step = *at;
        step.chunk -= part->first_chunk;
        if (at->step.stage_number < work->route->stage_count - 1)
            step.dst = (tow__slot){at->dst.address + (uint64_t)part->offset,
                                   own->route->rings[at->step.stage_number].packing};
        if (at->step.stage_number > 0)
            step.src = (tow__slot){at->src.address + (uint64_t)part->offset,
                                   own->route->rings[at->step.stage_number - 1].packing};
        TOW__TRY(own->move(own, &step));
    }
    return TOW_OK;
}

static tow_status run_together(tow__copy_call *call, tow__joint_part **parts, size_t count) {
    tow__route route = parts[0]->plan.last.route;
    joint_work all = {
        {.route = &route, .move = move, .least_slot_bytes = TOW__SLOT_LEAST_BYTES, .shrink = cut},
        parts,
        count};
    for (size_t i = 0; i < count; i++) {
        tow__joint_part *part = parts[i];
        part->bound = (tow__binding){&part->request, NULL};
        tow__pass_work_start(call, &part->bound, &part->plan.last, &part->work);
        if (__builtin_add_overflow(all.work.bytes, part->work.work.bytes, &all.work.bytes))
            all.work.bytes = INT64_MAX;
    }
    cut(&all.work, tow__route_chunk_budget(all.work.bytes, parts[0]->request.facts.staging_limit));
    tow__route_size_rings(&route, all.work.chunk_count);
    call->lacking = 0;
    tow_status status = tow__pipeline_run(call, &all.work);
    if (!call->lacking)
        return status;
    for (size_t i = 0; i < count; i++)
        TOW__TRY(tow__plan_run(call, &parts[i]->request, &parts[i]->plan));
    return TOW_OK;
}

tow_status tow__joint_run(tow__copy_call *call, tow__joint_part **parts, size_t count) {
    for (size_t first = 0, end; first < count; first = end) {
        end = first + 1;
        for (size_t i = end; i < count; i++) {
            tow__joint_part *part = parts[i];
            if (have_same_stages(parts[first], part)) {
                parts[i] = parts[end];
                parts[end++] = part;
            }
        }
        TOW__TRY(run_together(call, parts + first, end - first));
    }
    return TOW_OK;
}
