/* Plans the direct, the indexed and the unaligned kernel. */
#include "kernels/convert_plan.h"
#include "layout/launch/units.h"

#include <string.h>

_Static_assert(sizeof(tow__unaligned_plan) <= TOW__LAUNCH_ARGUMENT_BYTES, "the argument is too long");

enum {
    /* From this many narrow units to a run, the unaligned kernel is the faster. */
    UNALIGNED_RUN_UNITS = 16,
};

static tow__direct_slot axis_slot(const tow__axis *axis, tow__direct_header *header) {
    header->units *= (uint64_t)axis->extent;
    return (tow__direct_slot){
        .axis = {tow__divisor_make((uint64_t)axis->extent), axis->dst_stride, axis->src_stride}};
}

static tow__direct_slot lookup_slot(const tow__lookup *lookup, bool in_destination) {
    if (!lookup->address)
        return (tow__direct_slot){.lookup = {0}};
    uint32_t size = (uint32_t)lookup->item_size;
    uint64_t report =
        (uint64_t)lookup->first << 8 | (uint64_t)lookup->axis << 2 | (uint64_t)in_destination << 1 | 1;
    return (tow__direct_slot){
        .lookup = {
            .address = lookup->address,
            .stride = lookup->stride,
            .limit = lookup->limit,
            .report = report,
            .item_size = size,
            .skips = lookup->skips,
            .aligned = tow__alignment(lookup->address | (uint64_t)lookup->stride, size) == size,
            .check_only = lookup->check_only != 0,
        }};
}

static void plan_plain_axes(const tow__layout *layout, uint32_t width, tow__indexed_plan *plan) {
    tow__direct_header *header = &plan->header;
    *header = (tow__direct_header){.dst = layout->dst, .src = layout->src, .units = 1, .width = width};
    if (layout->run > width)
        plan->slots[header->plain_axes++] =
            axis_slot(&(tow__axis){layout->run / width, width, width}, header);
    for (int32_t a = 0; a < layout->rank; a++)
        plan->slots[header->plain_axes++] = axis_slot(&layout->axes[a], header);
}

static size_t bytes_in_use(const tow__direct_header *header) {
    return sizeof *header + (header->plain_axes + 3 * header->indexed_axes) * sizeof(tow__direct_slot);
}

static bool is_narrow(const tow__indexed_plan *plan) {
    /* The last block's idle threads number their units too. */
    bool fits = plan->header.units <= INT32_MAX - TOW__DIRECT_THREADS * TOW__DIRECT_UNITS_PER_THREAD;
    for (const tow__direct_slot *slot = plan->slots; slot < plan->slots + plan->header.plain_axes; slot++)
        fits &= slot->axis.dst_stride == (int32_t)slot->axis.dst_stride &&
                slot->axis.src_stride == (int32_t)slot->axis.src_stride;
    return fits;
}

static void shape_launch(tow__launch *launch, tow__kernel kernel, size_t argument_bytes,
                         tow__indexed_plan *plan) {
    tow__direct_header *header = &plan->header;
    header->is_narrow = is_narrow(plan);
    int64_t blocks =
        tow__divide_up((int64_t)header->units, (int64_t)TOW__DIRECT_THREADS * TOW__DIRECT_UNITS_PER_THREAD);
    header->blocks = tow__launch_shape(launch, kernel, (uint64_t)blocks, TOW__DIRECT_THREADS, argument_bytes);
}

/* The short plan is the start of the long one. */
static void finish(tow__indexed_plan *plan, tow__launch *launch) {
    tow__direct_header *header = &plan->header;
    bool is_short = header->indexed_axes == 0 && header->plain_axes <= TOW__DIRECT_SLOTS;
    shape_launch(launch, is_short ? TOW__KERNEL_DIRECT : TOW__KERNEL_INDEXED,
                 is_short ? sizeof(tow__direct_plan) : sizeof *plan, plan);
    memcpy(launch->argument, plan, bytes_in_use(header));
}

static uint64_t dst_bits_of(const tow__layout *layout) {
    uint64_t bits = layout->dst | (uint64_t)layout->run;
    for (int32_t a = 0; a < layout->rank; a++)
        bits |= (uint64_t)layout->axes[a].dst_stride;
    return bits;
}

uint32_t tow__direct_width(const tow__layout *layout) {
    uint32_t width = tow__alignment(tow__layout_bits(layout), 16);
    return width == 8 ? tow__alignment(dst_bits_of(layout), 16) : width;
}

void tow__launch_direct(const tow__layout *layout, tow__launch *out_launch) {
    tow__indexed_plan plan;
    plan_plain_axes(layout, tow__direct_width(layout), &plan);
    plan.header.in_halves = tow__layout_bits(layout) % plan.header.width != 0;
    finish(&plan, out_launch);
}

static void plan_indexed_axes(const tow__indexed_layout *layout, uint64_t fault, tow__indexed_plan *plan) {
    plan->header.fault = fault;
    plan->header.indexed_axes = (uint32_t)layout->count;
    tow__direct_slot *slot = &plan->slots[plan->header.plain_axes];
    for (int32_t a = 0; a < layout->count; a++) {
        const tow__lookup *skipping = layout->axes[a].dst.skips ? &layout->axes[a].dst : &layout->axes[a].src;
        plan->header.skip = skipping->skips ? skipping->skip : plan->header.skip;
        *slot++ = axis_slot(&layout->axes[a].axis, &plan->header);
        *slot++ = lookup_slot(&layout->axes[a].dst, true);
        *slot++ = lookup_slot(&layout->axes[a].src, false);
    }
}

size_t tow__direct_plan_units(const tow__indexed_layout *layout, uint64_t fault,
                              tow__indexed_plan *out_plan) {
    plan_plain_axes(&layout->inner, (uint32_t)layout->inner.run, out_plan);
    plan_indexed_axes(layout, fault, out_plan);
    out_plan->header.is_narrow = is_narrow(out_plan);
    return bytes_in_use(&out_plan->header);
}

static void widen_source(tow__unaligned_plan *plan, int64_t extent, int64_t stride) {
    *(stride < 0 ? &plan->src_begin : &plan->src_end) += (uint64_t)((extent - 1) * stride);
}

static void launch_unaligned(const tow__indexed_layout *layout, uint32_t dst_width, uint64_t fault,
                             tow__launch *launch) {
    const tow__layout *inner = &layout->inner;
    uint64_t units_per_run = (uint64_t)tow__divide_up(inner->run + 16 - dst_width, 16);
    tow__unaligned_plan plan;
    plan.run = inner->run;
    plan.units_per_run = tow__divisor_make(units_per_run);
    plan.src_begin = inner->src;
    plan.src_end = inner->src + (uint64_t)inner->run;
    tow__direct_header *header = &plan.runs.header;
    *header = (tow__direct_header){
        .dst = inner->dst, .src = inner->src, .units = units_per_run, .width = dst_width};
    for (int32_t a = 0; a < inner->rank; a++) {
        plan.runs.slots[header->plain_axes++] = axis_slot(&inner->axes[a], header);
        widen_source(&plan, inner->axes[a].extent, inner->axes[a].src_stride);
    }
    plan_indexed_axes(layout, fault, &plan.runs);
    for (const tow__indexed_axis *entry = layout->axes; entry < layout->axes + layout->count; entry++)
        widen_source(&plan,
                     entry->src.address && !entry->src.check_only ? entry->src.limit : entry->axis.extent,
                     entry->axis.src_stride);
    shape_launch(launch, TOW__KERNEL_UNALIGNED, sizeof plan, &plan.runs);
    memcpy(launch->argument, &plan, offsetof(tow__unaligned_plan, runs) + bytes_in_use(header));
}

void tow__launch_indexed(const tow__indexed_layout *layout, uint64_t fault, tow__launch *out_launch) {
    const tow__layout *inner = &layout->inner;
    uint64_t dst_bits = dst_bits_of(inner), src_bits = tow__layout_bits(inner);
    bool may_read_gaps = true;
    for (int32_t a = 0; a < layout->count; a++) {
        may_read_gaps &= !layout->axes[a].src.spans_buffers;
        dst_bits |= (uint64_t)layout->axes[a].axis.dst_stride;
        src_bits |= (uint64_t)layout->axes[a].axis.src_stride;
    }
    uint32_t width = tow__alignment(dst_bits | src_bits, 16), dst_width = tow__alignment(dst_bits, 16);
    /* Units narrower than the destination's could tear an item that two positions write. */
    if (may_read_gaps &&
        (width < dst_width || (width < 16 && inner->run >= (int64_t)UNALIGNED_RUN_UNITS * width))) {
        launch_unaligned(layout, dst_width, fault, out_launch);
        return;
    }
    tow__indexed_plan plan;
    plan_plain_axes(inner, width, &plan);
    plan_indexed_axes(layout, fault, &plan);
    finish(&plan, out_launch);
}

/* Where a kernel's argument holds the size of the grid that the kernel loops over; 0 if it does not loop. */
static size_t place_of_blocks(tow__kernel kernel) {
    switch (kernel) {
    case TOW__KERNEL_DIRECT:
    case TOW__KERNEL_INDEXED:
    case TOW__KERNEL_LINK:
        return offsetof(tow__direct_header, blocks);
    case TOW__KERNEL_UNALIGNED:
        return offsetof(tow__unaligned_plan, runs.header.blocks);
    case TOW__KERNEL_FILL:
        return offsetof(tow__fill_plan, blocks);
    case TOW__KERNEL_BATCH:
        return offsetof(tow__batch_plan, blocks);
    case TOW__KERNEL_COMBINE:
        return offsetof(tow__combine_plan, blocks);
    case TOW__KERNEL_CONVERT_ANY:
    case TOW__KERNEL_CONVERT_ITEMS:
    case TOW__KERNEL_CONVERT_GROUPS:
    case TOW__KERNEL_CONVERT_RUNS:
        return offsetof(tow__convert_plan, units) + offsetof(tow__direct_header, blocks);
    default:
        return 0;
    }
}

void tow__launch_confine(tow__launch *launch, uint32_t blocks) {
    size_t place = place_of_blocks(launch->kernel);
    if (launch->blocks <= blocks || place == 0)
        return;
    memcpy(launch->argument + place, &blocks, sizeof blocks);
    launch->blocks = blocks;
}

void tow__launch_confine_to_link(tow__launch *launch, uint32_t blocks) {
    tow__direct_header header;
    memcpy(&header, launch->argument, sizeof header);
    bool is_direct = launch->kernel == TOW__KERNEL_DIRECT || launch->kernel == TOW__KERNEL_INDEXED;
    if (is_direct && launch->blocks > blocks && header.width == 16 && !header.in_halves && header.is_narrow) {
        memset(launch->argument + launch->argument_bytes, 0,
               sizeof(tow__indexed_plan) - launch->argument_bytes);
        tow__launch_shape(launch, TOW__KERNEL_LINK, launch->blocks, TOW__LINK_THREADS,
                          sizeof(tow__indexed_plan));
        blocks /= TOW__LINK_THREADS / TOW__DIRECT_THREADS;
    }
    tow__launch_confine(launch, blocks);
}
