#include "exec/pass.h"

#include "base/assert.h"
#include "base/log.h"
#include "host/lookup.h"
#include "plan/tuning.h"

#include <inttypes.h>

static const tow_buffer *buffer_of(const tow__binding *bound, int32_t array) {
    return array < TOW__MAX_ARRAYS ? bound->request->buffers[array]
                                   : bound->temporaries[array - TOW__MAX_ARRAYS].buffer;
}

static uint64_t base_of(const tow__binding *bound, int32_t array, const tow__stage *stage) {
    return tow__engine_base(stage, buffer_of(bound, array));
}

/* Replaces a symbol by its address. */
static void resolve(const tow__binding *bound, const tow__stage *stage, uint64_t *symbol) {
    if (*symbol)
        *symbol = base_of(bound, tow__symbol_array(*symbol), stage) + tow__symbol_offset(*symbol);
}

static void shrink(tow__work *work, int64_t slot_bytes) {
    tow__pass_work *all = (tow__pass_work *)work;
    tow__chunking_fit(&all->pass->transfer, all->chunking.packing, work->route->minor_run, slot_bytes,
                      &all->chunking);
    work->slot_bytes = all->chunking.slot_bytes;
    work->chunk_count = all->chunking.count;
}

/* The transfer of one chunk at one stage, with real addresses. */
static void cut_part(const tow__pass_work *all, const tow__chunk_step *at, tow__transfer *part) {
    const tow__pass *pass = all->pass;
    const tow__stage *stage = at->step.stage;
    bool first = at->step.stage_number == 0, last = at->step.stage_number == pass->route.stage_count - 1;
    if (first && last) {
        tow__transfer_assign(part, &pass->transfer);
    } else {
        int converter = pass->route.converter;
        tow__box_move move = {last ? NULL : &at->dst, first ? NULL : &at->src,
                              pass->guarded ? pass->guards : NULL,
                              at->step.stage_number < converter   ? TOW__BEFORE_CONVERSION
                              : at->step.stage_number > converter ? TOW__AFTER_CONVERSION
                                                                  : TOW__CONVERTS};
        tow__box box;
        tow__chunking_box(&all->chunking, &pass->transfer.layout, at->chunk, &box);
        tow__box_transfer(&pass->transfer, &box, move, part);
    }
    part->layout.inner.dst += last ? base_of(all->bound, pass->dst, stage) : 0;
    part->layout.inner.src += first ? base_of(all->bound, pass->src, stage) : 0;
    for (int i = 0; i < part->layout.count; i++) {
        resolve(all->bound, stage, &part->layout.axes[i].dst.address);
        resolve(all->bound, stage, &part->layout.axes[i].src.address);
    }
    if (part->converts) {
        resolve(all->bound, stage, &part->conversion.scale.address);
        resolve(all->bound, stage, &part->conversion.bias.address);
    }
}

static tow_status move(const tow__work *work, const tow__chunk_step *at) {
    const tow__pass_work *all = (const tow__pass_work *)work;
    const tow__request *request = all->bound->request;
    tow__engine engine = at->step.stage->engine;
    tow__transfer part;
    cut_part(all, at, &part);
    if (all->pass->fills) {
        return (engine == TOW__ENGINE_KERNEL ? tow__kernel_engine_fill : tow__host_engine_fill)(
            &at->step, &part.layout.inner, request->item, request->problem.item_size);
    }
    if (engine == TOW__ENGINE_HOST) {
        tow__file *dst = at->step.stage_number == work->route->stage_count - 1
                             ? buffer_of(all->bound, all->pass->dst)->file
                             : NULL;
        tow__file *src = at->step.stage_number == 0 ? buffer_of(all->bound, all->pass->src)->file : NULL;
        if (dst || src) {
            const tow_buffer *other = buffer_of(all->bound, dst ? all->pass->src : all->pass->dst);
            bool is_pinned = work->route->stage_count > 1 || other->memory != TOW_MEMORY_PAGEABLE;
            return tow__file_engine_move(&at->step, &part, dst, src, is_pinned);
        }
    }
    TOW__ASSERT(engine != TOW__ENGINE_DRIVER || !part.converts);
    if (engine == TOW__ENGINE_DRIVER)
        return tow__driver_engine_move(&at->step, &part.layout);
    return engine == TOW__ENGINE_KERNEL ? tow__kernel_engine_move(&at->step, &part)
                                        : tow__host_engine_move(&at->step, &part);
}

static tow_status combine(const tow__work *work, const tow__chunk_step *at) {
    const tow__pass_work *all = (const tow__pass_work *)work;
    const tow__stage *stage = at->step.stage;
    tow__combination combination = *all->pass->combination;
    for (int32_t t = 0; t < combination.term_count; t++)
        resolve(all->bound, stage, &combination.terms[t].lookup.address);
    return (stage->engine == TOW__ENGINE_KERNEL ? tow__kernel_engine_combine : tow__host_engine_combine)(
        &at->step, &combination, base_of(all->bound, all->pass->dst, stage));
}

static void check_fetched_indices(const tow__copy_call *call, const tow__binding *bound,
                                  const tow__pass *pass) {
    tow__lookup lookup = pass->check.lookup;
    resolve(bound, &(tow__stage){.engine = TOW__ENGINE_HOST}, &lookup.address);
    for (int64_t i = 0; i < pass->check.count; i++)
        tow__lookup_read(&lookup, i, pass->check.in_dst, call->fault);
}

void tow__pass_work_start(const tow__copy_call *call, const tow__binding *bound, const tow__pass *pass,
                          tow__pass_work *out_work) {
    const tow__route *route = &pass->route;
    tow__work *work = &out_work->work;
    *work = (tow__work){.route = route,
                        .is_waited = pass->is_waited && !call->strict,
                        .chunk_count = 1,
                        .move = pass->combination ? combine : move};
    out_work->bound = bound;
    out_work->pass = pass;
    if (route->stage_count > 1) {
        out_work->chunking = route->chunking;
        work->chunk_count = route->chunking.count;
        work->bytes = tow__transfer_widest_bytes(&pass->transfer);
        work->slot_bytes = route->chunking.slot_bytes;
        work->least_slot_bytes = TOW__SLOT_LEAST_BYTES;
        work->shrink = shrink;
    }
    if (!pass->is_waited) {
        tow__log(TOW__LOG_ROUTES, "route: %s, %" PRId64 " bytes: %s", tow__route_name(route->kind),
                 tow__indexed_layout_bytes(&pass->transfer.layout), route->reason);
    }
}

tow_status tow__pass_run(tow__copy_call *call, const tow__binding *bound, const tow__pass *pass) {
    tow__pass_work all;
    tow__pass_work_start(call, bound, pass, &all);
    TOW__TRY(tow__pipeline_run(call, &all.work));
    if (pass->check.count > 0)
        check_fetched_indices(call, bound, pass);
    return TOW_OK;
}
