/* Runs the planners and the kernels' source on the host, for seeded random layouts, against a naive copy.
 * Every access must be aligned, every read within the source's span, and every write within the destination's
 * bytes. */
#include "kernels/host.h"
#include "layout/launch/tile.h"
#include "layout/simplify.h"
#include "support/check.h"
#include "support/random.h"

#include <stdlib.h>

enum {
    ARENA_BYTES = 1 << 22,
    DST_BASE = 1 << 24,
    SRC_BASE = 1 << 25,
    TABLE_BASE = 1 << 26,
    MAX_PIECES = 128
};

static _Alignas(16) unsigned char dst[ARENA_BYTES], src[ARENA_BYTES],
    table[MAX_PIECES * TOW__BATCH_PIECE_BYTES];
static unsigned char expected[ARENA_BYTES], writable[ARENA_BYTES];
static uint64_t src_begin, src_end, dst_end;
static int64_t seed, launches[TOW__KERNEL_COUNT], skewed;

void *tow__kernel_memory(uint64_t address, size_t bytes, bool write) {
    CHECK_THAT(address % bytes == 0, "seed %ld: a misaligned access of %zu bytes", seed, bytes);
    if (write) {
        bool inside = address >= DST_BASE && address + bytes <= dst_end;
        for (size_t i = 0; inside && i < bytes; i++)
            inside = writable[address - DST_BASE + i];
        CHECK_THAT(inside, "seed %ld: a write outside the destination", seed);
        return dst + (address - DST_BASE);
    }
    if (address >= TABLE_BASE && address < TABLE_BASE + sizeof table)
        return table + (address - TABLE_BASE);
    CHECK_THAT(address >= src_begin && address + bytes <= src_end, "seed %ld: a read outside the source",
               seed);
    return src + (address - SRC_BASE);
}

/* Lays the axes out in a random order, with some gaps, reversals and (in a source) broadcasts. Returns the
 * offset of the first item; `*span` receives the bytes from the lowest to the highest. */
static int64_t place_axes(test_random *random, const tow__layout *layout, bool is_source, int64_t grain,
                          int64_t *strides, int64_t *span) {
    int32_t order[TOW_MAX_RANK];
    bool shuffled = is_source && !random_one_in(random, 4);
    for (int32_t a = 0; a < layout->rank; a++) {
        int64_t other = shuffled ? random_between(random, 0, a) : a;
        order[a] = a;
        order[a] = order[other];
        order[other] = a;
    }
    int64_t first = 0;
    *span = layout->run;
    for (int32_t i = 0; i < layout->rank; i++) {
        int64_t further = layout->axes[order[i]].extent - 1, stride = *span;
        if (random_one_in(random, i == 0 ? 12 : 4))
            stride += grain * random_between(random, 1, 1 + stride / 4 / grain);
        if (is_source && random_one_in(random, 12))
            stride = grain * random_between(random, 0, 2);
        bool reversed = random_one_in(random, 6);
        strides[order[i]] = reversed ? -stride : stride;
        first += reversed ? further * stride : 0;
        *span += further * stride;
    }
    return first;
}

static bool random_layout(test_random *random, tow__layout *layout) {
    int64_t grain = (int64_t)1 << random_between(random, 0, 4);
    int64_t run_grains =
        random_one_in(random, 2) ? 1 : random_between(random, 1, (int64_t)2 << random_between(random, 0, 10));
    *layout = (tow__layout){.run = grain * run_grains};
    int64_t room = ((int64_t)1 << random_between(random, 8, 18)) / layout->run;
    int32_t rank = (int32_t)random_between(random, 1, random_one_in(random, 8) ? 14 : 4);
    for (; layout->rank < rank && room >= 2; layout->rank++) {
        int64_t bits =
            (63 - __builtin_clzll((uint64_t)room)) / (rank - layout->rank) + random_between(random, -2, 2);
        int64_t extent = (int64_t)1 << (bits < 1 ? 1 : bits);
        extent = random_one_in(random, 3) ? extent : random_between(random, 2, extent + 1);
        room /= layout->axes[layout->rank].extent = extent;
    }
    int64_t dst_strides[TOW_MAX_RANK], src_strides[TOW_MAX_RANK], dst_span, src_span;
    int64_t dst_lead = random_one_in(random, 2) * grain * random_between(random, 0, 40);
    src_begin = SRC_BASE + (uint64_t)(random_one_in(random, 2) * grain * random_between(random, 0, 40));
    layout->dst =
        DST_BASE + (uint64_t)(dst_lead + place_axes(random, layout, false, grain, dst_strides, &dst_span));
    layout->src = src_begin + (uint64_t)place_axes(random, layout, true, grain, src_strides, &src_span);
    src_end = src_begin + (uint64_t)src_span;
    dst_end = DST_BASE + (uint64_t)(dst_lead + dst_span);
    for (int32_t a = 0; a < layout->rank; a++) {
        layout->axes[a].dst_stride = dst_strides[a];
        layout->axes[a].src_stride = src_strides[a];
    }
    return dst_end - DST_BASE <= ARENA_BYTES && src_end - SRC_BASE <= ARENA_BYTES;
}

static void copy_naively(const tow__layout *layout, int32_t rank, uint64_t to, uint64_t from) {
    if (rank == 0) {
        memcpy(expected + to, src + from, (size_t)layout->run);
        memset(writable + to, 1, (size_t)layout->run);
        return;
    }
    const tow__axis *axis = &layout->axes[rank - 1];
    for (int64_t i = 0; i < axis->extent; i++)
        copy_naively(layout, rank - 1, to + (uint64_t)(i * axis->dst_stride),
                     from + (uint64_t)(i * axis->src_stride));
}

static void expect(const tow__layout *layout) {
    memset(expected, 0, dst_end - DST_BASE);
    memset(writable, 0, dst_end - DST_BASE);
    copy_naively(layout, layout->rank, layout->dst - DST_BASE, layout->src - SRC_BASE);
}

static void run_and_compare(const tow__launch *launch) {
    const tow__host_kernel *kernel = tow__host_kernel_find(tow__kernel_name(launch->kernel));
    CHECK(kernel->threads == launch->threads && kernel->argument_bytes == launch->argument_bytes);
    memset(dst, 0, dst_end - DST_BASE);
    for (uint32_t block = 0; block < launch->blocks; block++)
        kernel->run_block(launch->argument, block, launch->blocks);
    CHECK_THAT(memcmp(dst, expected, dst_end - DST_BASE) == 0, "seed %ld: %s gave wrong bytes", seed,
               kernel->name);
    launches[launch->kernel]++;
}

/* Any box that fits must be right, not only the one that the cost model likes today. */
static void try_some_box(test_random *random, const tow__layout *layout) {
    tow__tile_problem problem;
    tow__tile_box box;
    tow__tile_geometry geometry;
    if (!tow__tile_problem_make(layout, random_one_in(random, 3), &problem) ||
        !tow__tile_grow(&problem, random_between(random, 16, 700),
                        TOW__TILE_BYTES >> random_between(random, 0, 2), random_one_in(random, 2), &box,
                        &geometry))
        return;
    box.order = (uint8_t)random_between(random, 0, TOW__TILE_ORDER_COUNT - 1);
    tow__tile_plan plan;
    tow__launch launch;
    uint32_t blocks = tow__tile_plan_make(&problem, &box, &geometry, &plan);
    tow__tile_set_swizzle(&problem, tow__tile_choose_swizzle(&problem, &plan), &plan);
    tow__launch_shape(&launch, tow__tile_kernel(problem.width, problem.by_runs), blocks, TOW__TILE_THREADS,
                      sizeof plan);
    memcpy(launch.argument, &plan, sizeof plan);
    run_and_compare(&launch);
    skewed += plan.skew;
}

static void try_batch(const tow__layout *layout) {
    size_t pieces = tow__batch_count_pieces(layout);
    if (pieces == 0)
        return;
    CHECK(pieces <= MAX_PIECES && tow__batch_write_pieces(layout, table) == pieces);
    tow__launch launch;
    tow__launch_batch(TABLE_BASE, pieces, &launch);
    run_and_compare(&launch);
}

static void try_fill(tow__layout *layout) {
    if (layout->run > TOW__LAUNCH_FILL_ITEM_BYTES)
        return;
    layout->src = SRC_BASE;
    for (int32_t a = 0; a < layout->rank; a++)
        layout->axes[a].src_stride = 0;
    expect(layout);
    tow__launch launch;
    tow__launch_fill(layout, src, layout->run, &launch);
    run_and_compare(&launch);
}

int main(void) {
    random_bytes(&(test_random){1}, src, sizeof src);
    for (seed = 0; seed < test_scaled(3000); seed++) {
        test_random random = {(uint64_t)seed};
        tow__layout layout;
        if (!random_layout(&random, &layout))
            continue;
        expect(&layout);
        CHECK(tow__layout_simplify(&layout));
        tow__launch launch;
        tow__launch_copy(&layout, (uint32_t)random_between(&random, 1, 4), &launch);
        run_and_compare(&launch);
        tow__launch_copy(&layout, 0, &launch);
        tow__launch_confine_to_link(&launch, 4 * (uint32_t)(1 + seed % 2));
        if (launch.kernel == TOW__KERNEL_LINK)
            run_and_compare(&launch);
        try_some_box(&random, &layout);
        if (random_one_in(&random, 2))
            try_batch(&layout);
        else
            try_fill(&layout);
    }
    for (int kernel = 0; tow__kernel_module(kernel) == TOW__MODULE_COPY; kernel++)
        CHECK_THAT(launches[kernel] > 0 || kernel == TOW__KERNEL_UNALIGNED ||
                       kernel == TOW__KERNEL_COMBINE /* for indices only */,
                   "no layout reached %s", tow__kernel_name((tow__kernel)kernel));
    CHECK(skewed > 0);
    return 0;
}
