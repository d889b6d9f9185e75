#include "plan/facts.h"

static tow__location locate(const tow__array *array, const tow__device *worker) {
    if (array->site.device)
        return (tow__location){TOW_MEMORY_DEVICE, array->site};
    return (tow__location){.memory = tow__array_is_pinned_for(array, worker) ? TOW_MEMORY_PINNED
                                                                             : TOW_MEMORY_PAGEABLE};
}

static bool has_failed(const tow_runtime *runtime, int32_t a, int32_t b) {
    return (runtime->failed[a] >> b & 1) || (runtime->failed[b] >> a & 1);
}

/* One of the two devices works if it can, the stream's own first; a third would send the bytes over two
 * links. */
static tow_status derive_for_peers(const tow__array *dst, const tow__array *src, tow__site stream,
                                   tow__facts *facts) {
    const tow__device *to = dst->site.device, *from = src->site.device;
    if (to->backend != from->backend) {
        return tow__fail(TOW_ERROR_UNSUPPORTED,
                         "dst is %s memory but src is %s memory; copy through the host", to->backend->name,
                         from->backend->name);
    }
    bool pulls = tow__array_is_reached(src, to);
    if ((!pulls || stream.device == from) && tow__array_is_reached(dst, from))
        facts->worker = src->site;
    else if (!pulls)
        facts->worker = (tow__site){0};
    /* Between a pair that failed its proof, the driver's copy may write nothing. */
    facts->driver_stages = !facts->capturing && !to->backend->peer_copy_leaves_stream &&
                           !has_failed(dst->site.runtime, to->ordinal, from->ordinal) &&
                           !has_failed(src->site.runtime, to->ordinal, from->ordinal);
    return TOW_OK;
}

tow_status tow__facts_derive(const tow__array *dst, const tow__array *src, const tow__setting *setting,
                             tow__facts *out_facts) {
    tow__site to = dst->site, from = src->site;
    tow__site worker = to.device ? to : from.device ? from : setting->stream;
    uint64_t limit = (to.device || !from.device ? to : from).runtime->staging_limit;
    if (from.device && from.runtime->staging_limit < limit)
        limit = from.runtime->staging_limit;
    *out_facts = (tow__facts){
        .dst = locate(dst, worker.device),
        .src = locate(src, worker.device),
        .worker = worker,
        .capturing = setting->capturing,
        .is_confined = setting->is_confined,
        .lacks_pinned = setting->lacks_pinned,
        .lacks_device_memory = setting->lacks_device_memory,
        .shift = (uint8_t)(dst->low_bits - src->low_bits),
        .staging_limit = limit > INT64_MAX ? INT64_MAX : (int64_t)limit,
    };
    if (out_facts->dst.memory == TOW_MEMORY_PAGEABLE || out_facts->src.memory == TOW_MEMORY_PAGEABLE)
        out_facts->worker = (tow__site){0};
    if (to.device && from.device && to.device != from.device)
        return derive_for_peers(dst, src, setting->stream, out_facts);
    return TOW_OK;
}
