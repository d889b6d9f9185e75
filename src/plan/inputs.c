#include "plan/inputs.h"

#include "base/heap.h"
#include "layout/casting.h"
#include "layout/type.h"
#include "plan/tuning.h"

/* A row of numbers, and the stage that will read it. */
typedef struct input {
    uint64_t *symbol;
    int64_t *stride;
    int64_t count;
    int64_t item_size;                 /* as the stage reads them */
    const tow__conversion *conversion; /* null if the array holds them so */
    const tow__stage *reader;
    bool may_cross_link; /* a kernel reads them so seldom that pinned memory will do */
    bool unaligned;
    const tow__layout *gather; /* if not null, the numbers are no row, and this makes them dense */
} input;

static bool can_stay(const tow__array *array, const input *row) {
    const tow__device *device = row->reader->site.device;
    bool on_host = !array->site.device;
    switch (row->reader->engine) {
    case TOW__ENGINE_KERNEL:
        return on_host ? row->may_cross_link && tow__array_is_pinned_for(array, device)
                       : tow__array_is_reached(array, device);
    case TOW__ENGINE_CALLBACK:
        return on_host && tow__array_is_pinned_for(array, device);
    case TOW__ENGINE_HOST:
    case TOW__ENGINE_DRIVER:
        break;
    }
    /* The calling thread reads them, and has waited only for those that are in the host's own memory. */
    return array->memory != TOW_MEMORY_DEVICE || (on_host && !device);
}

static tow_memory memory_for(const tow__setting *setting, const tow__array *array, const input *row) {
    if (row->reader->engine == TOW__ENGINE_CALLBACK)
        return setting->lacks_pinned ? TOW_MEMORY_PAGEABLE : TOW_MEMORY_PINNED;
    if (row->reader->engine != TOW__ENGINE_KERNEL)
        return TOW_MEMORY_PAGEABLE;
    bool prefers_pinned = row->may_cross_link && !array->site.device;
    return !setting->lacks_pinned && (prefers_pinned || setting->lacks_device_memory) ? TOW_MEMORY_PINNED
                                                                                      : TOW_MEMORY_DEVICE;
}

/* Appends a pass that gathers the row densely in a temporary, and points the row there. */
static tow_status add_copy(tow__draft *draft, const input *row, const char *purpose, tow__pass **out_pass) {
    int32_t source = tow__symbol_array(*row->symbol), temporary;
    tow__array array = tow__draft_array(draft, source);
    tow__location location = {memory_for(&draft->problem->setting, &array, row), row->reader->site};
    tow__temporary wanted = {.location = location,
                             .bytes = row->count * row->item_size,
                             .host_writes = location.memory != TOW_MEMORY_DEVICE,
                             .purpose = purpose};
    TOW__TRY(tow__draft_add_temporary(draft, wanted, &temporary));
    tow__pass *pass = tow__heap_allocate(1, sizeof *pass);
    if (!pass)
        return TOW_ERROR_OUT_OF_MEMORY;
    tow__pass_start(pass, temporary, source);
    tow__draft_append(draft, pass);

    tow__transfer *transfer = &pass->transfer;
    transfer->converts = row->conversion != NULL;
    if (row->conversion)
        transfer->conversion = *row->conversion;
    transfer->layout.count = 0;
    transfer->layout.inner = (tow__layout){
        0, tow__symbol_offset(*row->symbol), row->item_size, 1, {{row->count, row->item_size, *row->stride}}};
    if (row->gather) {
        transfer->layout.inner = *row->gather;
        transfer->layout.inner.src = tow__symbol_offset(*row->symbol);
    }
    tow__transfer_simplify(transfer);
    *row->symbol = tow__symbol(temporary, 0);
    *row->stride = row->count > 1 ? row->item_size : 0;
    *out_pass = pass;

    pass->is_waited =
        !draft->problem->setting.capturing && array.memory != TOW_MEMORY_DEVICE && wanted.host_writes;
    if (!pass->is_waited)
        return tow__draft_route(draft, pass);
    tow__route_single(TOW_ROUTE_HOST, (tow__site){0}, purpose, &pass->route);
    return TOW_OK;
}

static tow_status place(tow__draft *draft, const tow__pass *reader, const input *row, const char *purpose) {
    tow__array array = tow__draft_array(draft, tow__symbol_array(*row->symbol));
    tow__pass *copy;
    if (!row->conversion && !row->unaligned && !(array.overlaps_dst && reader->dst == TOW__DST) &&
        can_stay(&array, row))
        return TOW_OK;
    return add_copy(draft, row, purpose, &copy);
}

/* Kernels can write a fault only to pinned memory. With none, the host fetches the indices and looks. */
static tow_status check_on_host(tow__draft *draft, tow__lookup lookup, int64_t count, bool in_dst) {
    const tow__stage host = {.engine = TOW__ENGINE_HOST};
    input row = {&lookup.address, &lookup.stride, count, lookup.item_size, NULL, &host, false, false, NULL};
    tow__pass *copy;
    TOW__TRY(add_copy(draft, &row, "the host checks the indices", &copy));
    copy->check.lookup = lookup;
    copy->check.count = count;
    copy->check.in_dst = in_dst;
    return TOW_OK;
}

static tow_status place_indices(tow__draft *draft, const tow__pass *pass, tow__lookup *lookup, int64_t count,
                                bool in_dst, const tow__stage *reader) {
    const tow__problem *problem = draft->problem;
    if (!lookup->address)
        return TOW_OK;
    if (reader->engine == TOW__ENGINE_KERNEL && problem->may_fault && problem->setting.lacks_pinned &&
        !lookup->spans_buffers)
        TOW__TRY(check_on_host(draft, *lookup, count, in_dst));
    /* A large copy reads each index many times, or so many that the link's latency would show. */
    bool is_small = tow__transfer_widest_bytes(&pass->transfer) <= TOW__LINK_KERNEL_MOST_BYTES;
    input row = {&lookup->address, &lookup->stride, count, lookup->item_size, NULL, reader,
                 is_small,         false,           NULL};
    return place(draft, pass, &row, "the indices must be copied");
}

static tow_status place_coefficient(tow__draft *draft, tow__pass *pass, tow__coefficient *coefficient,
                                    tow__coefficient_form form) {
    if (!coefficient->address)
        return TOW_OK;
    const tow__indexed_layout *layout = &pass->transfer.layout;
    int32_t axis = coefficient->axis;
    int64_t count = axis == TOW__NO_AXIS       ? 1
                    : axis < TOW__INDEXED_AXIS ? layout->inner.axes[axis].extent
                                               : layout->axes[axis - TOW__INDEXED_AXIS].axis.extent;
    tow_type type = pass->transfer.conversion.in_double ? TOW_TYPE_FLOAT64 : TOW_TYPE_FLOAT32;
    tow__conversion conversion = tow__conversion_between(type, form.type, form.swapped);
    bool is_ready = form.type == type && !form.swapped;
    input row = {&coefficient->address,
                 &coefficient->stride,
                 count,
                 tow__type_size(type),
                 is_ready ? NULL : &conversion,
                 &pass->route.stages[pass->route.converter],
                 false,
                 !form.aligned,
                 NULL};
    return place(draft, pass, &row, "a coefficient must be copied");
}

tow_status tow__draft_place_inputs(tow__draft *draft, tow__pass *pass) {
    const tow__stage *first = &pass->route.stages[0], *last = first + pass->route.stage_count - 1;
    for (int i = 0; i < pass->transfer.layout.count; i++) {
        tow__indexed_axis *entry = &pass->transfer.layout.axes[i];
        TOW__TRY(place_indices(draft, pass, &entry->src, entry->axis.extent, false, first));
        TOW__TRY(place_indices(draft, pass, &entry->dst, entry->axis.extent, true, last));
        if (pass->guarded)
            TOW__TRY(place_indices(draft, pass, &pass->guards[i], entry->axis.extent, false, last));
    }
    if (!pass->transfer.converts)
        return TOW_OK;
    TOW__TRY(
        place_coefficient(draft, pass, &pass->transfer.conversion.scale, draft->problem->coefficients[0]));
    return place_coefficient(draft, pass, &pass->transfer.conversion.bias, draft->problem->coefficients[1]);
}

/* ---- Combined indices ---- */

/* The host combines what it has waited for already. Otherwise the stream does, if it can. */
static tow__stage choose_combiner(const tow__draft *draft, const tow__combination *combination) {
    const tow__setting *setting = &draft->problem->setting;
    tow__site site = setting->stream;
    bool host_has_all = !setting->capturing;
    for (int32_t t = 0; t < combination->term_count; t++) {
        tow__array array = tow__draft_array(draft, tow__symbol_array(combination->terms[t].lookup.address));
        host_has_all &= array.memory != TOW_MEMORY_DEVICE;
        site = array.site.device ? array.site : site;
    }
    if (host_has_all || !site.device || setting->lacks_pinned || setting->lacks_device_memory)
        return (tow__stage){.engine = TOW__ENGINE_HOST};
    if (site.device->has_kernels)
        return (tow__stage){.engine = TOW__ENGINE_KERNEL, .site = site};
    return site.device->host_addressable ? (tow__stage){.engine = TOW__ENGINE_CALLBACK, .site = site}
                                         : (tow__stage){.engine = TOW__ENGINE_HOST};
}

/* Brings a term to the stage that combines, if that cannot read it where it is. */
static tow_status place_term(tow__draft *draft, const tow__combination *combination, const tow__stage *stage,
                             tow__term *term) {
    tow__layout gather = {.run = term->lookup.item_size};
    int64_t dense_strides[TOW__COMBINE_AXES] = {0}, count = 1, stride;
    for (int32_t a = 0; a < combination->rank; a++) {
        if (term->strides[a] == 0)
            continue;
        dense_strides[a] = count * gather.run;
        gather.axes[gather.rank++] = (tow__axis){combination->extents[a], dense_strides[a], term->strides[a]};
        count *= combination->extents[a];
    }
    stride = gather.run;
    input row = {&term->lookup.address, &stride, count, gather.run, NULL, stage, true, false, &gather};
    tow__array array = tow__draft_array(draft, tow__symbol_array(term->lookup.address));
    if (can_stay(&array, &row))
        return TOW_OK;
    tow__pass *copy;
    memcpy(term->strides, dense_strides, sizeof dense_strides);
    return add_copy(draft, &row, "the indices must be copied", &copy);
}

typedef struct combining_pass {
    tow__pass pass; /* first, so that the plan frees the whole */
    tow__combination combination;
} combining_pass;

static tow_status add_combining_pass(tow__draft *draft, int32_t number) {
    combining_pass *whole = tow__heap_allocate(1, sizeof *whole);
    if (!whole)
        return TOW_ERROR_OUT_OF_MEMORY;
    tow__pass *pass = &whole->pass;
    tow__combination *combination = &whole->combination;
    *combination = draft->problem->combinations[number];
    tow__stage stage = choose_combiner(draft, combination);
    tow__pass_start(pass, TOW__MAX_ARRAYS + number, TOW__MAX_ARRAYS + number);
    pass->combination = combination;
    pass->is_waited = stage.engine == TOW__ENGINE_HOST;
    pass->transfer.converts = false;
    pass->transfer.layout.count = 0;
    pass->transfer.layout.inner = (tow__layout){.run = combination->count * (int64_t)sizeof(int64_t)};
    tow__route_single(stage.engine == TOW__ENGINE_KERNEL ? TOW_ROUTE_KERNEL : TOW_ROUTE_HOST, stage.site,
                      "the indices are combined", &pass->route);
    tow_status status = TOW_OK;
    for (int32_t t = 0; t < combination->term_count && status == TOW_OK; t++) {
        tow__term *term = &combination->terms[t];
        pass->is_waited &=
            tow__draft_array(draft, tow__symbol_array(term->lookup.address)).memory != TOW_MEMORY_DEVICE;
        status = place_term(draft, combination, &stage, term);
    }
    tow__draft_append(draft, pass);
    return status;
}

tow_status tow__draft_combine_indices(tow__draft *draft) {
    const tow__problem *problem = draft->problem;
    for (int32_t i = 0; i < problem->combination_count; i++) {
        tow__stage stage = choose_combiner(draft, &problem->combinations[i]);
        bool on_host = stage.engine == TOW__ENGINE_HOST;
        if (on_host && problem->setting.capturing)
            return tow__fail(
                TOW_ERROR_CAPTURE,
                "these indices must be combined, which a capture can do only with kernels and device memory");
        tow__temporary wanted = {.location = {on_host ? TOW_MEMORY_PAGEABLE : TOW_MEMORY_DEVICE, stage.site},
                                 .bytes = problem->combinations[i].count * (int64_t)sizeof(int64_t),
                                 .host_writes = on_host,
                                 .purpose = "the indices must be combined"};
        int32_t array;
        TOW__TRY(tow__draft_add_temporary(draft, wanted, &array));
    }
    for (int32_t i = 0; i < problem->combination_count; i++)
        TOW__TRY(add_combining_pass(draft, i));
    return TOW_OK;
}
