/* Chooses and plans the kernel for a conversion. */
#include "kernels/convert_plan.h"
#include "layout/launch/units.h"
#include "layout/transfer.h"

#include <string.h>

_Static_assert(sizeof(tow__convert_any_plan) <= TOW__LAUNCH_ARGUMENT_BYTES, "the argument is too long");

enum {
    SMALL_COPY_ITEMS = 32768, /* take no longer than their launch, however it is done */
    LONG_ROW_BYTES = 128,     /* on both sides: from here on the direct kernel needs no tiles */
    MOST_SECTOR_BYTES = 128,  /* as tiles plan it; a row's edges are counted in 8 bits */
};

static bool is_integer(tow_type type) {
    return type != TOW_TYPE_BOOL && !tow__scalar_is_float(type);
}

static bool wraps(tow__cast cast) {
    return is_integer(cast.dst) && !tow__scalar_is_float(cast.src) && !cast.affine && !cast.saturate;
}

/* Whether passing each value through 32 bits changes no result. */
static bool is_quick(tow__cast cast) {
    bool wide_dst = tow__scalar_bytes(cast.dst) == 8;
    if (cast.dst_swapped || cast.src_swapped || cast.in_double)
        return false;
    if (wraps(cast))
        return !wide_dst || tow__scalar_bytes(cast.src) < 8;
    if (cast.src == TOW_TYPE_FLOAT64 || cast.src == TOW_TYPE_INT32)
        return cast.dst == TOW_TYPE_FLOAT32;
    if (!tow__scalar_fits_float32(cast.src))
        return false;
    return wide_dst ? cast.dst == TOW_TYPE_FLOAT64 && !cast.saturate : cast.dst != TOW_TYPE_UINT32;
}

static tow__axis axis_of(const tow__indexed_layout *layout, int number) {
    int rank = layout->inner.rank;
    return number < rank ? layout->inner.axes[number] : layout->axes[number - rank].axis;
}

static tow__kernel_coefficient make_coefficient(const tow__coefficient *given, uint64_t period,
                                                uint64_t step) {
    if (!given->address)
        return (tow__kernel_coefficient){.value = given->value};
    return (tow__kernel_coefficient){given->address, given->stride, tow__divisor_make(period),
                                     tow__divisor_make(step), 0};
}

/* For the direct kernels, which number the items one after the other. */
static tow__kernel_coefficient count_by_number(const tow__indexed_layout *layout,
                                               const tow__coefficient *given) {
    if (given->axis == TOW__NO_AXIS)
        return make_coefficient(given, TOW__GROUP_ITEMS, TOW__GROUP_ITEMS);
    int axis =
        given->axis < TOW__INDEXED_AXIS ? given->axis : layout->inner.rank + given->axis - TOW__INDEXED_AXIS;
    uint64_t step = 1;
    for (int a = 0; a < axis; a++)
        step *= (uint64_t)axis_of(layout, a).extent;
    return make_coefficient(given, step * (uint64_t)axis_of(layout, axis).extent, step);
}

/* For the tile kernels, which know an item's distance from the first. Returns false if that does not tell its
 * position. */
static bool count_by_distance(const tow__layout *layout, const tow__coefficient *given,
                              tow__kernel_coefficient *out) {
    if (given->axis == TOW__NO_AXIS)
        return true;
    const tow__axis *axis = &layout->axes[given->axis], *outermost = &layout->axes[layout->rank - 1];
    int64_t period = axis == outermost ? axis->extent * axis->dst_stride : axis[1].dst_stride;
    for (const tow__axis *outer = axis + 1; outer <= outermost; outer++)
        if (outer->dst_stride % period != 0)
            return false;
    *out =
        make_coefficient(given, (uint64_t)(period / layout->run), (uint64_t)(axis->dst_stride / layout->run));
    return outermost->extent * (outermost->dst_stride / layout->run) <= INT32_MAX;
}

static bool is_even_along_rows(const tow__layout *planned, const tow__coefficient *given,
                               const tow__tile_plan *tiles) {
    return given->axis == TOW__NO_AXIS || planned->axes[given->axis].dst_stride > tiles->cut_bytes;
}

static bool only_halves(tow__cast cast) {
    bool is_half = cast.dst == TOW_TYPE_FLOAT16 || cast.dst == TOW_TYPE_BFLOAT16;
    return !cast.affine && !cast.saturate &&
           (cast.src == TOW_TYPE_FLOAT64 ? cast.dst == TOW_TYPE_FLOAT32
                                         : cast.src == TOW_TYPE_FLOAT32 && is_half);
}

static bool launch_tiles(const tow__layout *layout, const tow__conversion *conversion,
                         const tow__converter *converter, uint32_t processors, tow__launch *launch) {
    int64_t width = tow__scalar_bytes(conversion->src_type);
    tow__convert_tile_plan plan;
    plan.converter = *converter;
    if (!count_by_distance(layout, &conversion->scale, &plan.converter.scale) ||
        !count_by_distance(layout, &conversion->bias, &plan.converter.bias))
        return false;
    tow__layout planned = *layout;
    planned.run = width;
    planned.dst = layout->dst / (uint64_t)layout->run * (uint64_t)width;
    for (int a = 0; a < layout->rank; a++)
        planned.axes[a].dst_stride = layout->axes[a].dst_stride / layout->run * width;
    int64_t sector = TOW__SECTOR_BYTES * (width > layout->run ? width / layout->run : 1);
    plan.only_halves = only_halves(converter->cast);
    tow__tile_stores stores = {(uint32_t)(sector < MOST_SECTOR_BYTES ? sector : MOST_SECTOR_BYTES),
                               plan.only_halves || width == 8 ? 32 : 16};
    uint32_t blocks =
        tow__tiles_plan(&planned, false, stores, tow__layout_bytes(&planned), processors, &plan.tiles);
    if (blocks == 0)
        return false;
    plan.scales_by_row = (conversion->scale.address || conversion->bias.address) &&
                         is_even_along_rows(&planned, &conversion->scale, &plan.tiles) &&
                         is_even_along_rows(&planned, &conversion->bias, &plan.tiles);
    plan.tiles.prefetch_edges = false; /* the addresses are not the real ones */
    tow__launch_shape(launch, (tow__kernel)(TOW__KERNEL_CONVERT_TILE_1 + __builtin_ctzll((uint64_t)width)),
                      blocks, TOW__TILE_THREADS, sizeof plan);
    memcpy(launch->argument, &plan, sizeof plan);
    return true;
}

/* The alignment of one side's addresses, leaving out the first `skipped` axes. */
static uint32_t side_alignment(const tow__indexed_layout *layout, bool in_dst, int skipped) {
    uint64_t bits = in_dst ? layout->inner.dst : layout->inner.src;
    for (int a = skipped; a < layout->inner.rank + layout->count; a++)
        bits |= (uint64_t)(in_dst ? axis_of(layout, a).dst_stride : axis_of(layout, a).src_stride);
    return tow__alignment(bits, 32);
}

/* Whether the innermost axis falls into groups of `items` that are dense and aligned on both sides. */
static bool has_groups(const tow__indexed_layout *layout, int64_t items, uint32_t dst_size,
                       uint32_t src_size) {
    const tow__axis *row = &layout->inner.axes[0];
    return layout->inner.rank > 0 && row->extent % items == 0 && row->dst_stride == dst_size &&
           row->src_stride == src_size &&
           side_alignment(layout, true, 1) >= tow__alignment((uint64_t)items * dst_size, 16) &&
           side_alignment(layout, false, 1) >= tow__alignment((uint64_t)items * src_size, 16);
}

/* Chooses the kernel and the size of a group, for a layout that has groups. */
static tow__kernel choose_groups(const tow__indexed_layout *layout, tow__converter *converter) {
    converter->group_items = TOW__GROUP_ITEMS;
    if (layout->count > 0 || converter->scale.address || converter->bias.address || converter->src_unit == 8)
        return TOW__KERNEL_CONVERT_GROUPS;
    if (converter->dst_unit <= 2 && converter->src_unit <= 2 &&
        has_groups(layout, TOW__LONG_GROUP_ITEMS, converter->dst_unit, converter->src_unit))
        converter->group_items = TOW__LONG_GROUP_ITEMS;
    return TOW__KERNEL_CONVERT_RUNS;
}

static void launch_direct(const tow__indexed_layout *layout, const tow__converter *converter, uint64_t fault,
                          tow__kernel kernel, tow__launch *launch) {
    tow__indexed_plan plan;
    size_t bytes = tow__direct_plan_units(layout, fault, &plan);
    int64_t items = converter->group_items;
    if (items > 1) {
        tow__direct_axis *row = &plan.slots[0].axis;
        *row = (tow__direct_axis){tow__divisor_make((uint64_t)(layout->inner.axes[0].extent / items)),
                                  row->dst_stride * items, row->src_stride * items};
        plan.header.units /= (uint64_t)items;
    }
    int64_t blocks = tow__divide_up((int64_t)plan.header.units,
                                    (int64_t)TOW__DIRECT_THREADS * TOW__DIRECT_UNITS_PER_THREAD);
    size_t argument_bytes =
        kernel == TOW__KERNEL_CONVERT_ANY ? sizeof(tow__convert_any_plan) : sizeof(tow__convert_plan);
    plan.header.blocks =
        tow__launch_shape(launch, kernel, (uint64_t)blocks, TOW__DIRECT_THREADS, argument_bytes);
    memcpy(launch->argument, converter, sizeof *converter);
    memcpy(launch->argument + offsetof(tow__convert_plan, units), &plan, bytes);
}

/* The quick kernels count items, and step through coefficients, in 31 bits. */
static bool is_narrow(const tow__coefficient *coefficient, int64_t items) {
    return coefficient->axis == TOW__NO_AXIS ||
           (items <= INT32_MAX && coefficient->stride == (int32_t)coefficient->stride);
}

void tow__launch_convert(const tow__indexed_layout *layout, const tow__conversion *conversion, uint64_t fault,
                         uint32_t processors, tow__launch *out_launch) {
    const tow__layout *inner = &layout->inner;
    uint32_t dst_size = tow__scalar_bytes(conversion->dst_type),
             src_size = tow__scalar_bytes(conversion->src_type);
    tow__cast cast = tow__cast_of(conversion);
    tow__converter converter = {
        .cast = cast,
        .wraps = wraps(cast),
        .same_axis = conversion->scale.address && conversion->bias.address &&
                     conversion->scale.axis == conversion->bias.axis,
        .dst_unit = (uint8_t)(side_alignment(layout, true, 0) >= dst_size ? dst_size : 1),
        .src_unit = (uint8_t)(side_alignment(layout, false, 0) >= src_size ? src_size : 1),
        .scale_number = (float)conversion->scale.value,
        .bias_number = (float)conversion->bias.value,
        .scale = count_by_number(layout, &conversion->scale),
        .bias = count_by_number(layout, &conversion->bias),
    };
    int64_t items = tow__indexed_layout_bytes(layout) / dst_size;
    bool quick = is_quick(cast) && converter.dst_unit == dst_size && converter.src_unit == src_size &&
                 is_narrow(&conversion->scale, items) && is_narrow(&conversion->bias, items);
    bool is_short = inner->rank + 3 * layout->count <= TOW__DIRECT_SLOTS;
    bool groups = quick && is_short && has_groups(layout, TOW__GROUP_ITEMS, dst_size, src_size);
    bool has_long_rows =
        groups && inner->axes[0].extent * (dst_size < src_size ? dst_size : src_size) >= LONG_ROW_BYTES;
    /* Neighbouring boxes share items, so tiles cannot work in place. */
    if (quick && !has_long_rows && layout->count == 0 && items > SMALL_COPY_ITEMS &&
        inner->dst != inner->src && launch_tiles(inner, conversion, &converter, processors, out_launch))
        return;
    tow__kernel kernel = groups              ? choose_groups(layout, &converter)
                         : quick && is_short ? TOW__KERNEL_CONVERT_ITEMS
                                             : TOW__KERNEL_CONVERT_ANY;
    launch_direct(layout, &converter, fault, kernel, out_launch);
}
