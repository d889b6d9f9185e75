#include "plan/draft.h"

#include "base/heap.h"

tow__array tow__draft_array(const tow__draft *draft, int32_t array) {
    const tow__problem *problem = draft->problem;
    if (array < TOW__MAX_ARRAYS)
        return problem->arrays[array];
    tow__location location = draft->plan->temporaries[array - TOW__MAX_ARRAYS].location;
    tow__array temporary = {.memory = location.memory, .site.runtime = location.site.runtime};
    if (location.memory == TOW_MEMORY_DEVICE) {
        temporary.reached_by[0] = location.site.device;
        temporary.site.device = location.site.device->host_addressable ? NULL : location.site.device;
        return temporary;
    }
    const tow__device *devices[] = {problem->arrays[TOW__DST].site.device,
                                    problem->arrays[TOW__SRC].site.device, problem->setting.stream.device};
    for (int i = 0; i < TOW__MAX_WORKERS; i++)
        if (devices[i] &&
            (devices[i]->host_addressable || devices[i]->backend == location.site.runtime->backend))
            temporary.reached_by[i] = devices[i];
    return temporary;
}

tow_status tow__draft_add_temporary(tow__draft *draft, tow__temporary temporary, int32_t *out_array) {
    tow__plan *plan = draft->plan;
    size_t count = (size_t)plan->temporary_count;
    tow__temporary *all = tow__heap_allocate(count + 1, sizeof *all);
    if (!all)
        return TOW_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++)
        all[i] = plan->temporaries[i];
    const tow__problem *problem = draft->problem;
    tow_runtime **runtime = &temporary.location.site.runtime;
    *runtime = *runtime ? *runtime : problem->setting.stream.runtime;
    *runtime = *runtime ? *runtime : problem->arrays[TOW__DST].site.runtime;
    all[count] = temporary;
    tow__heap_free(plan->temporaries);
    plan->temporaries = all;
    *out_array = TOW__MAX_ARRAYS + plan->temporary_count++;
    return TOW_OK;
}

void tow__pass_start(tow__pass *pass, int32_t dst, int32_t src) {
    pass->next = NULL;
    pass->dst = dst;
    pass->src = src;
    pass->fills = pass->is_waited = pass->guarded = false;
    pass->check.count = 0;
    pass->combination = NULL;
}

static bool is_on_device(const tow__draft *draft, const tow__lookup *lookup) {
    return lookup->address &&
           tow__draft_array(draft, tow__symbol_array(lookup->address)).memory == TOW_MEMORY_DEVICE;
}

tow_status tow__draft_route(const tow__draft *draft, tow__pass *pass) {
    const tow__indexed_layout *layout = &pass->transfer.layout;
    tow__array dst = tow__draft_array(draft, pass->dst), src = tow__draft_array(draft, pass->src);
    tow__facts facts;
    TOW__TRY(tow__facts_derive(&dst, &src, &draft->problem->setting, &facts));
    facts.guarded = layout->count > 0 && draft->problem->unchecked != 0;
    facts.host_has_indices = true;
    for (int i = 0; i < layout->count; i++)
        facts.host_has_indices &=
            !is_on_device(draft, &layout->axes[i].dst) && !is_on_device(draft, &layout->axes[i].src);
    TOW__TRY(tow__route_choose(&facts, &pass->transfer, &pass->route));
    pass->guarded = facts.guarded && pass->route.stage_count > 1;
    if (pass->guarded)
        tow__draft_guards(draft, layout, pass->guards);
    return TOW_OK;
}

void tow__draft_append(tow__draft *draft, tow__pass *pass) {
    *draft->end = pass;
    draft->end = &pass->next;
}

void tow__draft_guards(const tow__draft *draft, const tow__indexed_layout *layout, tow__lookup *out_guards) {
    for (int i = 0; i < layout->count; i++) {
        out_guards[i] = layout->axes[i].src;
        out_guards[i].check_only = 1;
        if (!(draft->problem->unchecked >> out_guards[i].axis & 1))
            out_guards[i].address = 0;
    }
}
