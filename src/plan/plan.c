#include "plan/plan.h"

#include "base/heap.h"
#include "layout/launch/launch.h"
#include "plan/inputs.h"

#include <stdio.h>

/* Routes a pass whose transfer is set, and appends it after the passes that its inputs need. */
static tow_status add_pass(tow__draft *draft, tow__pass *pass) {
    tow_status status = tow__draft_route(draft, pass);
    if (status == TOW_OK)
        status = tow__draft_place_inputs(draft, pass);
    tow__draft_append(draft, pass);
    return status;
}

static tow_status plan_copy(tow__draft *draft, int32_t src) {
    tow__pass *pass = &draft->plan->last;
    tow__pass_start(pass, TOW__DST, src);
    tow__transfer_assign(&pass->transfer, &draft->problem->transfer);
    return add_pass(draft, pass);
}

/* An engine that can fill does; any other fill is a copy that broadcasts one item. */
static tow_status plan_fill(tow__draft *draft, const tow__facts *facts) {
    const tow__problem *problem = draft->problem;
    const tow__device *worker = facts->worker.device;
    if (facts->capturing && facts->dst.memory == TOW_MEMORY_PAGEABLE)
        return tow__fail(TOW_ERROR_CAPTURE, "dst is pageable, which cannot be captured; use pinned memory");
    if (problem->transfer.layout.count == 0 && problem->item_size <= TOW__LAUNCH_FILL_ITEM_BYTES &&
        (!worker || worker->has_kernels) && !problem->arrays[TOW__DST].is_file) {
        tow__pass *pass = &draft->plan->last;
        tow__pass_start(pass, TOW__DST, TOW__DST);
        pass->fills = true;
        tow__transfer_assign(&pass->transfer, &problem->transfer);
        tow__route_single(worker ? TOW_ROUTE_KERNEL : TOW_ROUTE_HOST, facts->worker, "a fill", &pass->route);
        tow__draft_append(draft, pass);
        return TOW_OK;
    }
    tow__location location = {worker && !facts->lacks_pinned ? TOW_MEMORY_PINNED : TOW_MEMORY_PAGEABLE,
                              {.runtime = facts->worker.runtime}};
    tow__temporary wanted = {location, problem->item_size, .host_writes = true, .holds_item = true,
                             .purpose = "the item must be copied"};
    int32_t item;
    TOW__TRY(tow__draft_add_temporary(draft, wanted, &item));
    return plan_copy(draft, item);
}

static tow__location locate_overlap(const tow__facts *facts) {
    if (facts->dst.memory == TOW_MEMORY_DEVICE && (!facts->lacks_device_memory || facts->capturing))
        return facts->dst;
    bool pinned = facts->dst.memory != TOW_MEMORY_DEVICE && facts->worker.device && !facts->lacks_pinned;
    return (tow__location){pinned ? TOW_MEMORY_PINNED : TOW_MEMORY_PAGEABLE, facts->worker};
}

/* The whole source goes to a temporary first, as it is. */
static tow_status plan_overlap(tow__draft *draft, const tow__facts *facts) {
    const tow__transfer *transfer = &draft->problem->transfer;
    const tow__slot slot = {0, {.like_dst = false, .collapsed = true}};
    if (facts->capturing && facts->dst.memory == TOW_MEMORY_PAGEABLE)
        return tow__fail(TOW_ERROR_CAPTURE, "dst is pageable, which cannot be captured; use pinned memory");
    tow__chunking whole;
    tow__chunking_whole(transfer, slot.packing, &whole);
    tow__temporary wanted = {locate_overlap(facts), whole.slot_bytes, .purpose = "dst and src may overlap"};
    wanted.host_writes = wanted.location.memory == TOW_MEMORY_PAGEABLE;
    int32_t temporary;
    TOW__TRY(tow__draft_add_temporary(draft, wanted, &temporary));
    draft->plan->overlap_bytes = whole.slot_bytes;

    tow__pass *pass = tow__heap_allocate(1, sizeof *pass);
    if (!pass)
        return TOW_ERROR_OUT_OF_MEMORY;
    tow__pass_start(pass, temporary, TOW__SRC);
    tow__whole_transfer(transfer, slot, false, NULL, &pass->transfer);
    TOW__TRY(add_pass(draft, pass));

    tow__lookup guards[TOW_MAX_RANK];
    tow__draft_guards(draft, &transfer->layout, guards);
    pass = &draft->plan->last;
    tow__pass_start(pass, TOW__DST, temporary);
    tow__whole_transfer(transfer, slot, true, guards, &pass->transfer);
    return add_pass(draft, pass);
}

static tow_status plan_passes(tow__draft *draft) {
    const tow__problem *problem = draft->problem;
    if (problem->combination_count > 0)
        TOW__TRY(tow__draft_combine_indices(draft));
    if (!problem->item_size && !problem->overlaps)
        return plan_copy(draft, TOW__SRC);
    tow__facts facts;
    TOW__TRY(
        tow__facts_derive(&problem->arrays[TOW__DST], &problem->arrays[TOW__SRC], &problem->setting, &facts));
    return problem->item_size ? plan_fill(draft, &facts) : plan_overlap(draft, &facts);
}

tow_status tow__plan_make(const tow__problem *problem, tow__plan *out_plan) {
    out_plan->first = NULL;
    out_plan->temporary_count = 0;
    out_plan->temporaries = NULL;
    out_plan->overlap_bytes = 0;
    out_plan->has_file = problem->arrays[TOW__DST].is_file || problem->arrays[TOW__SRC].is_file;
    tow__draft draft = {problem, out_plan, &out_plan->first};
    tow_status status = plan_passes(&draft);
    if (status != TOW_OK)
        tow__plan_free(out_plan);
    return status;
}

void tow__plan_free(tow__plan *plan) {
    while (plan->first && plan->first != &plan->last) {
        tow__pass *pass = plan->first;
        plan->first = pass->next;
        tow__heap_free(pass);
    }
    if (plan->temporaries)
        tow__heap_free(plan->temporaries);
    plan->temporaries = NULL;
}

void tow__plan_explain(const tow__plan *plan, tow_route_info *out_info) {
    const tow__route *route = &plan->last.route;
    *out_info = (tow_route_info){.route = route->kind, .temporary_bytes = (uint64_t)plan->overlap_bytes};
    for (int ring = 0; ring + 1 < route->stage_count; ring++) {
        uint64_t bytes = (uint64_t)(tow__route_count_slots(route, ring) * route->chunking.slot_bytes);
        out_info->staging_bytes = bytes > out_info->staging_bytes ? bytes : out_info->staging_bytes;
    }
    if (plan->last.transfer.converts)
        out_info->converted_by =
            route->stages[route->converter].engine == TOW__ENGINE_KERNEL ? TOW_ROUTE_KERNEL : TOW_ROUTE_HOST;
    snprintf(out_info->reason, sizeof out_info->reason, "%s%s%s", route->reason,
             plan->has_file ? "; the host's threads read or write the file in place of its memory" : "",
             plan->overlap_bytes ? "; the views may overlap, so it goes through a temporary" : "");
}
