#include "plan/route.h"

#include "base/error.h"
#include "layout/simplify.h"
#include "plan/tuning.h"

/* ---- What the driver's copies cost ---- */

int tow__pitched_axis(const tow__layout *layout, uint64_t max_pitch) {
    int best = -1;
    for (int i = 0; i < layout->rank; i++) {
        const tow__axis *axis = &layout->axes[i];
        bool fits = axis->dst_stride >= layout->run && (uint64_t)axis->dst_stride <= max_pitch &&
                    axis->src_stride >= layout->run && (uint64_t)axis->src_stride <= max_pitch;
        if (fits && (best < 0 || axis->extent > layout->axes[best].extent))
            best = i;
    }
    return best;
}

static int64_t bytes_in_a_call(const tow__layout *layout, uint64_t max_pitch) {
    int rows = tow__pitched_axis(layout, max_pitch);
    return layout->run * (rows < 0 ? 1 : layout->axes[rows].extent);
}

static bool is_dense(const tow__indexed_layout *layout) {
    return layout->count == 0 && layout->inner.rank == 0;
}

/* Whether the driver's copies alone would fill the link. */
static bool suits_driver(const tow__indexed_layout *layout, const tow__device *device) {
    if (layout->count > 0 || layout->inner.run < TOW__DRIVER_ROW_BYTES)
        return is_dense(layout);
    int64_t bytes = bytes_in_a_call(&layout->inner, device->max_pitch);
    return bytes >= TOW__DRIVER_CALL_BYTES || bytes == tow__layout_bytes(&layout->inner);
}

static bool is_shifted(const tow__facts *facts, const tow__layout *layout) {
    return layout->run >= TOW__SHIFTED_KERNEL_BYTES && (facts->shift + layout->dst - layout->src) % 4 != 0;
}

static bool broadcasts(const tow__layout *layout) {
    for (int i = 0; i < layout->rank; i++)
        if (layout->axes[i].src_stride == 0)
            return true;
    return false;
}

/* ---- Pipelines ---- */

static bool is_device(const tow__location *location) {
    return location->memory == TOW_MEMORY_DEVICE;
}

static bool is_bare(const tow__location *location) {
    return is_device(location) && !location->site.device->has_kernels;
}

static void add_stage(tow__route *route, tow__engine engine, tow__site site) {
    route->stages[route->stage_count++] = (tow__stage){.engine = engine, .site = site};
}

static void add_ring(tow__route *route, tow__location location, tow__packing packing) {
    route->rings[route->stage_count - 1] = (tow__ring){location, packing, 1};
}

/* Makes the latest stage the one that converts, if `converts`. */
static void convert_here(tow__route *route, bool converts) {
    route->converter = converts ? route->stage_count - 1 : route->converter;
}

int64_t tow__route_chunk_budget(int64_t bytes, int64_t staging_limit) {
    int64_t budget = bytes / TOW__CHUNKS_WANTED + TOW__SLOT_ALIGNMENT - 1;
    budget = budget < TOW__CHUNK_LEAST_BYTES ? TOW__CHUNK_LEAST_BYTES : budget;
    budget = budget > TOW__CHUNK_MOST_BYTES ? TOW__CHUNK_MOST_BYTES : budget;
    /* One copy has at most four slots in a memory, and may have half the limit. */
    budget = budget > staging_limit / 8 ? staging_limit / 8 : budget;
    return budget < TOW__SLOT_ALIGNMENT ? TOW__SLOT_ALIGNMENT : budget - budget % TOW__SLOT_ALIGNMENT;
}

static void begin_pipeline(const tow__facts *facts, const tow__transfer *transfer, tow__packing packing,
                           int64_t minor_run, tow__route *route) {
    /* Items that share a source need not share a value once they are converted. */
    packing.collapsed &= !tow__transfer_has_varying_coefficient(transfer);
    route->kind = TOW_ROUTE_PIPELINE;
    route->stage_count = route->converter = 0;
    route->minor_run = minor_run;
    int64_t budget = tow__route_chunk_budget(tow__transfer_widest_bytes(transfer), facts->staging_limit);
    tow__chunking_fit(transfer, packing, minor_run, budget, &route->chunking);
}

/* Stream order protects a slot that one stream both fills and drains; between two, slots take turns. */
void tow__route_size_rings(tow__route *route, int64_t chunks) {
    for (int i = 0; i + 1 < route->stage_count; i++) {
        const tow__device *fills = route->stages[i].site.device, *drains = route->stages[i + 1].site.device;
        int64_t slots = fills == drains ? 1 : fills && drains ? 2 : TOW__MAX_SLOTS;
        route->rings[i].slots = (int32_t)(slots < chunks ? slots : chunks);
    }
}

static tow_status end_pipeline(tow__route *route, const char *reason) {
    tow__route_size_rings(route, route->chunking.count);
    route->reason = reason;
    return TOW_OK;
}

/* Whether driver copies can move a chunk between one end and a slot, so that no kernel need pack it. With a
 * null `device` they go between two devices, where only dense ones are fast. */
static bool end_suits_driver(const tow__facts *facts, const tow__transfer *transfer, const tow__route *route,
                             bool at_dst, const tow__device *device) {
    if (at_dst && facts->guarded)
        return false;
    tow__box box;
    tow__transfer part;
    tow__slot slot = {.packing = route->chunking.packing};
    tow__box_move into = {.dst = &slot, .phase = TOW__BEFORE_CONVERSION};
    tow__box_move out_of = {.src = &slot, .phase = TOW__AFTER_CONVERSION};
    tow__chunking_box(&route->chunking, &transfer->layout, 0, &box);
    tow__box_transfer(transfer, &box, at_dst ? out_of : into, &part);
    return device ? suits_driver(&part.layout, device) : is_dense(&part.layout);
}

/* Whether a pipeline converts at its destination and not at its source. A kernel does it if one can, since
 * the host's threads narrow more slowly than the link carries. Of two kernels, the one does it that leaves
 * the link the narrower items. The host widens a download itself, which it must write out anyway. */
static bool converts_at_dst(const tow__facts *facts, const tow__transfer *transfer) {
    bool starved = facts->lacks_pinned && facts->lacks_device_memory;
    bool dst_can = is_device(&facts->dst) && !is_bare(&facts->dst) && !starved;
    bool src_can = is_device(&facts->src) && !is_bare(&facts->src) && !starved;
    bool widens = transfer->layout.inner.run > tow__transfer_src_run(transfer);
    if (src_can)
        return widens && (dst_can || facts->dst.memory == TOW_MEMORY_PAGEABLE);
    return dst_can || !is_device(&facts->dst);
}

/* Adds the stages between one end and the staging on the host. */
static void add_half(const tow__facts *facts, const tow__transfer *transfer, bool at_dst, tow__route *route) {
    const tow__location *end = at_dst ? &facts->dst : &facts->src;
    const tow__location *other = at_dst ? &facts->src : &facts->dst;
    bool small = tow__transfer_widest_bytes(transfer) <= TOW__LINK_KERNEL_MOST_BYTES;
    bool converts = transfer->converts && !is_bare(end) && converts_at_dst(facts, transfer) == at_dst;
    if (end->memory == TOW_MEMORY_PAGEABLE) {
        add_stage(route, TOW__ENGINE_HOST, (tow__site){0});
    } else if (end->memory == TOW_MEMORY_PINNED) {
        add_stage(route, TOW__ENGINE_CALLBACK, other->site);
    } else if (is_bare(end) ||
               (!converts && end_suits_driver(facts, transfer, route, at_dst, end->site.device))) {
        add_stage(route, TOW__ENGINE_DRIVER, end->site);
    } else if (!facts->lacks_pinned && (small || facts->lacks_device_memory)) {
        add_stage(route, TOW__ENGINE_KERNEL, end->site);
    } else {
        add_stage(route, at_dst ? TOW__ENGINE_DRIVER : TOW__ENGINE_KERNEL, end->site);
        convert_here(route, converts && !at_dst);
        add_ring(route, *end, route->chunking.packing);
        add_stage(route, at_dst ? TOW__ENGINE_KERNEL : TOW__ENGINE_DRIVER, end->site);
        converts &= at_dst;
    }
    convert_here(route, converts);
}

/* The slots keep the order of the side that is worse at permuting: a device with no kernels, else the host.
 */
static tow_status through_host(const tow__facts *facts, const tow__transfer *transfer, const char *reason,
                               tow__route *route) {
    bool bare_dst = is_bare(&facts->dst), bare_src = is_bare(&facts->src);
    /* Two ends in host memory come here only if the stream's device has no kernels. */
    if (facts->capturing && (bare_dst || bare_src || (!is_device(&facts->dst) && !is_device(&facts->src))))
        return tow__fail(TOW_ERROR_CAPTURE, "this copy cannot be captured on a device with no kernels");
    tow__packing packing = {bare_dst || (!bare_src && is_device(&facts->src)), !bare_dst, false};
    bool widens = transfer->layout.inner.run > tow__transfer_src_run(transfer);
    packing.is_narrow =
        transfer->converts && !bare_dst && !bare_src && converts_at_dst(facts, transfer) == widens;
    int64_t minor_run = bare_dst || bare_src ? TOW__DRIVER_ROW_BYTES : TOW__CHUNK_MINOR_RUN_BYTES;
    tow__location host = {facts->lacks_pinned ? TOW_MEMORY_PAGEABLE : TOW_MEMORY_PINNED,
                          is_device(&facts->dst) ? facts->dst.site : facts->src.site};
    begin_pipeline(facts, transfer, packing, minor_run, route);
    add_half(facts, transfer, false, route);
    if (bare_dst && bare_src) {
        add_ring(route, host, (tow__packing){.like_dst = false, .collapsed = true});
        add_stage(route, TOW__ENGINE_CALLBACK, facts->src.site);
        convert_here(route, true);
    }
    add_ring(route, host, route->chunking.packing);
    add_half(facts, transfer, true, route);
    return end_pipeline(route, reason);
}

static void aim_at_peer(const tow__facts *facts, tow__stage *stage) {
    stage->to_peer = stage->site.device == facts->src.site.device;
    stage->peer = stage->to_peer ? facts->dst.site.device : facts->src.site.device;
}

static tow_status through_driver(const tow__facts *facts, const tow__transfer *transfer, tow__route *route) {
    bool at_dst = transfer->converts && converts_at_dst(facts, transfer),
         at_src = transfer->converts && !at_dst;
    begin_pipeline(facts, transfer, (tow__packing){.like_dst = true, .collapsed = true},
                   TOW__CHUNK_MINOR_RUN_BYTES, route);
    if (at_src || !end_suits_driver(facts, transfer, route, false, NULL)) {
        add_stage(route, TOW__ENGINE_KERNEL, facts->src.site);
        add_ring(route, facts->src, route->chunking.packing);
    }
    add_stage(route, TOW__ENGINE_DRIVER, facts->dst.site);
    aim_at_peer(facts, &route->stages[route->stage_count - 1]);
    if (at_dst || !end_suits_driver(facts, transfer, route, true, NULL)) {
        add_ring(route, facts->dst, route->chunking.packing);
        add_stage(route, TOW__ENGINE_KERNEL, facts->dst.site);
        convert_here(route, at_dst);
    }
    return end_pipeline(route,
                        "neither device reaches the other's memory, so the driver carries dense chunks");
}

/* Moves pinned memory in its own order, and permutes and converts on the device. Returns false if the driver
 * would be slow at that. */
static bool through_device(const tow__facts *facts, const tow__transfer *transfer, tow__route *route) {
    bool down = is_device(&facts->src);
    begin_pipeline(facts, transfer, (tow__packing){.like_dst = down, .collapsed = !down},
                   TOW__CHUNK_MINOR_RUN_BYTES, route);
    if (!end_suits_driver(facts, transfer, route, down, facts->worker.device))
        return false;
    add_stage(route, down ? TOW__ENGINE_KERNEL : TOW__ENGINE_DRIVER, facts->worker);
    add_ring(route, down ? facts->src : facts->dst, route->chunking.packing);
    add_stage(route, down ? TOW__ENGINE_DRIVER : TOW__ENGINE_KERNEL, facts->worker);
    convert_here(route, !down);
    end_pipeline(route, transfer->converts
                            ? "the pinned side crosses the link as it is, and the device converts"
                            : "the pinned side crosses the link in its own order, and the device permutes");
    return true;
}

/* ---- The choice ---- */

void tow__route_single(tow_route kind, tow__site site, const char *reason, tow__route *out_route) {
    tow__engine on_host = site.device ? TOW__ENGINE_CALLBACK : TOW__ENGINE_HOST;
    tow__engine on_device = kind == TOW_ROUTE_KERNEL ? TOW__ENGINE_KERNEL : TOW__ENGINE_DRIVER;
    out_route->kind = kind;
    out_route->reason = reason;
    out_route->stage_count = out_route->converter = 0;
    add_stage(out_route, kind == TOW_ROUTE_HOST ? on_host : on_device, site);
}

static tow_status direct(const tow__facts *facts, tow_route kind, tow__site site, const char *reason,
                         tow__route *route) {
    tow__route_single(kind, site, reason, route);
    route->stages[0].crosses_link = !is_device(&facts->dst) || !is_device(&facts->src);
    if (is_device(&facts->dst) && is_device(&facts->src) && !tow__location_equals(&facts->dst, &facts->src))
        aim_at_peer(facts, &route->stages[0]);
    return TOW_OK;
}

static tow_status without_kernels(const tow__facts *facts, const tow__transfer *transfer, bool peers,
                                  tow__route *route) {
    const tow__indexed_layout *layout = &transfer->layout;
    if (transfer->converts)
        return through_host(facts, transfer, "the device has no kernels, so the host converts", route);
    int64_t call_bytes = bytes_in_a_call(&layout->inner, peers ? 0 : facts->worker.device->max_pitch);
    int64_t calls = tow__transfer_widest_bytes(transfer) / call_bytes;
    bool cheap = calls <= TOW__BARE_CALLS || call_bytes >= TOW__BARE_CALL_BYTES;
    if (facts->capturing ? layout->count > 0 : !cheap)
        return through_host(facts, transfer, "the device has no kernels, so the host packs", route);
    return direct(facts, call_bytes > layout->inner.run ? TOW_ROUTE_PITCHED : TOW_ROUTE_DRIVER, facts->worker,
                  "the device has no kernels, so the driver copies the rows", route);
}

static tow_status within_host(const tow__facts *facts, const tow__transfer *transfer, tow__route *route) {
    const tow__device *device = facts->worker.device;
    if (!device)
        return direct(facts, TOW_ROUTE_HOST, facts->worker, "both ends are in host memory", route);
    if (device->has_kernels)
        return direct(facts, TOW_ROUTE_KERNEL, facts->worker,
                      "both ends are pinned, and the driver's own copy would block the host", route);
    if (facts->capturing && transfer->converts)
        return tow__fail(TOW_ERROR_CAPTURE, "a conversion cannot be captured on a device with no kernels");
    if (facts->capturing)
        return without_kernels(facts, transfer, false, route);
    return direct(facts, TOW_ROUTE_HOST, facts->worker, "the CPU copies when the stream gets there", route);
}

static tow_status across_link(const tow__facts *facts, const tow__transfer *transfer, tow__route *route) {
    /* The run of a conversion is one item, so it never goes by the driver alone. */
    const tow__indexed_layout *layout = &transfer->layout;
    const tow__layout *inner = &layout->inner;
    if (inner->rank == 1 && tow__pitched_axis(inner, facts->worker.device->max_pitch) == 0 &&
        suits_driver(layout, facts->worker.device))
        return direct(facts, TOW_ROUTE_PITCHED, facts->worker, "long rows at one pitch cross the link",
                      route);
    /* A kernel would hold processors for as long as the link takes, and slow the program's own. */
    int64_t call_bytes = bytes_in_a_call(inner, facts->worker.device->max_pitch);
    if (inner->run >= TOW__DRIVER_ROW_BYTES && call_bytes >= TOW__DRIVER_CALL_BYTES &&
        (layout->count == 0 || (facts->host_has_indices && !facts->capturing)))
        return direct(facts, call_bytes > inner->run ? TOW_ROUTE_PITCHED : TOW_ROUTE_DRIVER, facts->worker,
                      "the pieces are large, so the driver's copy engines carry each", route);
    bool wasteful = inner->run < TOW__LINK_KERNEL_RUN_BYTES || (is_device(&facts->dst) && broadcasts(inner));
    if (wasteful && !facts->lacks_device_memory &&
        tow__transfer_widest_bytes(transfer) > TOW__LINK_KERNEL_MOST_BYTES &&
        through_device(facts, transfer, route))
        return TOW_OK;
    return direct(facts, TOW_ROUTE_KERNEL, facts->worker, "the device works straight on pinned memory",
                  route);
}

static tow_status without_access(const tow__facts *facts, const tow__transfer *transfer, tow__route *route) {
    if (facts->driver_stages && !transfer->converts && is_dense(&transfer->layout))
        return direct(facts, TOW_ROUTE_DRIVER, facts->dst.site,
                      "both sides are dense; with no peer access, the driver stages it", route);
    if (facts->driver_stages && !facts->lacks_device_memory && !is_bare(&facts->dst) && !is_bare(&facts->src))
        return through_driver(facts, transfer, route);
    return through_host(facts, transfer,
                        "neither device reaches the other's memory, so chunks pass through the host's",
                        route);
}

tow_status tow__route_choose(const tow__facts *facts, const tow__transfer *transfer, tow__route *out_route) {
    int devices = is_device(&facts->dst) + is_device(&facts->src);
    bool pageable = facts->dst.memory == TOW_MEMORY_PAGEABLE || facts->src.memory == TOW_MEMORY_PAGEABLE;
    if (pageable && facts->capturing) {
        return tow__fail(TOW_ERROR_CAPTURE, "%s is pageable, which cannot be captured; use pinned memory",
                         facts->dst.memory == TOW_MEMORY_PAGEABLE ? "dst" : "src");
    }
    if (devices == 0)
        return within_host(facts, transfer, out_route);
    if (pageable)
        return through_host(facts, transfer, "pageable memory passes through staging on the host", out_route);
    if (!facts->worker.device)
        return without_access(facts, transfer, out_route);

    bool peers = devices == 2 && !tow__location_equals(&facts->dst, &facts->src);
    bool has_kernels = facts->worker.device->has_kernels;
    /* Not every driver can capture its copy between devices. Within one, it may take every multiprocessor. */
    bool needs_kernel = has_kernels && (peers ? facts->capturing : devices == 2 && facts->is_confined);
    needs_kernel |= has_kernels && devices == 2 && !peers && is_shifted(facts, &transfer->layout.inner);
    if (!transfer->converts && is_dense(&transfer->layout) && !needs_kernel)
        return direct(facts, TOW_ROUTE_DRIVER, facts->worker, "both sides are dense", out_route);
    if (!has_kernels)
        return without_kernels(facts, transfer, peers, out_route);
    if (devices == 1)
        return across_link(facts, transfer, out_route);
    return direct(facts, TOW_ROUTE_KERNEL, facts->worker,
                  peers ? "one device reaches the other's memory" : "both ends are on one device", out_route);
}

int64_t tow__route_count_slots(const tow__route *route, int ring) {
    int64_t slots = 0;
    for (int i = 0; i + 1 < route->stage_count; i++)
        if (tow__location_equals(&route->rings[i].location, &route->rings[ring].location))
            slots += route->rings[i].slots;
    return slots;
}

const char *tow__route_name(tow_route kind) {
    static const char *const names[] = {
        [TOW_ROUTE_NOTHING] = "nothing", [TOW_ROUTE_HOST] = "host",     [TOW_ROUTE_DRIVER] = "driver",
        [TOW_ROUTE_PITCHED] = "pitched", [TOW_ROUTE_KERNEL] = "kernel", [TOW_ROUTE_PIPELINE] = "pipeline",
    };
    return names[kind];
}
