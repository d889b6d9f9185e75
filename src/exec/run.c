#include "exec/run.h"

#include "base/heap.h"
#include "base/log.h"
#include "exec/pass.h"

#include <inttypes.h>
#include <string.h>

static tow_status take_temporary(tow__copy_call *call, const tow__temporary *wanted, const void *item,
                                 tow__scratch *out_scratch) {
    tow_status status =
        tow__scratch_allocate(call, wanted->location, wanted->bytes, wanted->host_writes, out_scratch);
    if (status == TOW_ERROR_OUT_OF_MEMORY)
        call->lacking = wanted->location.memory;
    if (status != TOW_OK)
        return tow__fail(status, "%s, which needs a temporary: %s", wanted->purpose, tow__error_message());
    if (wanted->holds_item)
        memcpy((void *)out_scratch->buffer->address, item, (size_t)wanted->bytes);
    return TOW_OK;
}

static tow_status run_once(tow__copy_call *call, const tow__request *request, const tow__plan *plan) {
    tow__binding bound = {request, NULL};
    if (plan->temporary_count > 0) {
        bound.temporaries = tow__heap_allocate((size_t)plan->temporary_count, sizeof *bound.temporaries);
        if (!bound.temporaries)
            return TOW_ERROR_OUT_OF_MEMORY;
    }
    if (plan->overlap_bytes)
        tow__log(TOW__LOG_ROUTES, "route: the views may overlap, so through a temporary of %" PRId64 " bytes",
                 plan->overlap_bytes);
    tow_status status = TOW_OK;
    int32_t taken = 0;
    for (; taken < plan->temporary_count && status == TOW_OK; taken += status == TOW_OK)
        status = take_temporary(call, &plan->temporaries[taken], request->item, &bound.temporaries[taken]);
    for (const tow__pass *pass = plan->first; pass && status == TOW_OK; pass = pass->next)
        status = tow__pass_run(call, &bound, pass);
    while (taken > 0)
        status = tow__scratch_release(call, &bound.temporaries[--taken], status);
    if (bound.temporaries)
        tow__heap_free(bound.temporaries);
    return status;
}

bool tow__plan_do_without(tow_memory memory, tow__problem *problem, tow__plan *plan, tow_status *out_status) {
    tow__setting *setting = &problem->setting;
    /* A graph would use pageable memory when the host is not there to keep it. */
    if (memory == TOW_MEMORY_PINNED && !setting->lacks_pinned && !setting->capturing)
        setting->lacks_pinned = true;
    else if (memory == TOW_MEMORY_DEVICE && !setting->lacks_device_memory)
        setting->lacks_device_memory = true;
    else
        return false;
    tow__log(TOW__LOG_ROUTES, "route: choosing again: %s", tow__error_message());
    tow__error shortage;
    tow__error_save(&shortage, TOW_ERROR_OUT_OF_MEMORY);
    tow__plan_free(plan);
    *out_status = tow__plan_make(problem, plan);
    /* The first plan could be captured, so the cause is the lack of memory. */
    if (*out_status == TOW_ERROR_CAPTURE)
        *out_status = tow__error_restore(&shortage);
    return true;
}

tow_status tow__plan_run(tow__copy_call *call, tow__request *request, tow__plan *plan) {
    for (;;) {
        call->lacking = 0;
        tow_status status = run_once(call, request, plan);
        if (status == TOW_OK || !tow__plan_do_without(call->lacking, &request->problem, plan, &status) ||
            status != TOW_OK)
            return status;
    }
}
