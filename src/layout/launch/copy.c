/* Chooses the kernel for a copy, and its box. */
#include "layout/launch/tile.h"

#include <string.h>

_Static_assert(sizeof(tow__tile_plan) <= TOW__LAUNCH_ARGUMENT_BYTES, "the argument is too long");

enum {
    /* Up to this many units a copy takes no longer than its launch, however it is done. */
    SMALL_COPY_UNITS = 32768,
    /* Where the direct kernel, and the tile kernel for runs, overtake the others (H100). */
    LONG_ALIGNED_RUN_BYTES = 512,
    LONG_RUN_UNITS = 128,
    LONG_RUN_OF_BYTES = 32,
    /* A small copy takes smaller boxes, so that every processor has some. */
    SMALLEST_BOX_BYTES = 8192,
    BOXES_PER_PROCESSOR = 2,
    REMEMBERED_CHOICES = 64,
};

/* Searching takes several launches' time, and programs repeat their shapes. */
typedef struct choice {
    uint64_t key;
    tow__tile_box box;
    uint8_t swizzle_shift;
} choice;

static uint64_t mix(uint64_t key, int64_t value) {
    key = (key ^ (uint64_t)value) * 0x9e3779b97f4a7c15U;
    return key ^ key >> 29;
}

static uint64_t key_of(const tow__layout *layout, uint32_t seed) {
    uint64_t key = mix(mix(seed, layout->run), (int64_t)(layout->dst % 128 << 8 | layout->src % 128));
    for (int32_t a = 0; a < layout->rank; a++)
        key = mix(mix(mix(key, layout->axes[a].extent), layout->axes[a].dst_stride),
                  layout->axes[a].src_stride);
    return key | 1;
}

/* Two layouts may share a key, so a remembered box is only a suggestion. */
static bool fits(const tow__tile_problem *problem, const tow__tile_box *box,
                 tow__tile_geometry *out_geometry) {
    for (int32_t a = 0; a < problem->rank; a++)
        if (box->steps[a] == 0 || box->steps[a] > problem->axes[a].extent)
            return false;
    tow__tile_measure(problem, box, out_geometry);
    return out_geometry->demand <= TOW__TILE_BYTES;
}

static bool search(const tow__tile_problem *problem, int64_t capacity, tow__tile_box *out_box,
                   tow__tile_geometry *out_geometry) {
    float best = 0;
    for (size_t i = 0; i < sizeof TOW__TILE_ROW_LENGTHS / sizeof *TOW__TILE_ROW_LENGTHS; i++) {
        for (int skew = 0; skew <= 1; skew++) {
            tow__tile_box box;
            tow__tile_geometry geometry;
            if (!tow__tile_grow(problem, TOW__TILE_ROW_LENGTHS[i], capacity, skew, &box, &geometry))
                break;
            float cost = tow__tile_estimate(problem, &box, &geometry);
            if (best == 0 || cost < best) {
                best = cost;
                *out_box = box;
                *out_geometry = geometry;
            }
            if (geometry.dst_alignment == problem->sector)
                break;
        }
    }
    return best > 0;
}

uint32_t tow__tiles_plan(const tow__layout *layout, bool by_runs, tow__tile_stores stores, int64_t bytes,
                         uint32_t processors, tow__tile_plan *out_plan) {
    tow__tile_problem problem;
    if (processors == 0 || !tow__tile_problem_make(layout, by_runs, &problem))
        return 0;
    problem.sector = stores.sector;
    problem.group_bytes = stores.group_bytes;
    int64_t capacity = TOW__TILE_BYTES;
    while (capacity > SMALLEST_BOX_BYTES && bytes < capacity * BOXES_PER_PROCESSOR * processors)
        capacity /= 2;

    static _Thread_local choice choices[REMEMBERED_CHOICES];
    uint64_t key = key_of(layout, processors * stores.sector + stores.group_bytes);
    choice *chosen = &choices[(key >> 32) % REMEMBERED_CHOICES];
    tow__tile_geometry geometry;
    bool known = chosen->key == key && fits(&problem, &chosen->box, &geometry);
    if (!known && !search(&problem, capacity, &chosen->box, &geometry))
        return 0;
    uint32_t blocks = tow__tile_plan_make(&problem, &chosen->box, &geometry, out_plan);
    if (blocks == 0)
        return 0;
    if (!known) {
        chosen->key = key;
        chosen->swizzle_shift = (uint8_t)tow__tile_choose_swizzle(&problem, out_plan);
    }
    tow__tile_set_swizzle(&problem, chosen->swizzle_shift, out_plan);
    return blocks;
}

bool tow__tile_goes_by_runs(int64_t run, uint32_t width) {
    return run >= (width == 1 ? LONG_RUN_OF_BYTES : LONG_RUN_UNITS * width);
}

static bool launch_tiles(const tow__layout *layout, uint32_t width, int64_t bytes, uint32_t processors,
                         tow__launch *launch) {
    bool by_runs = tow__tile_goes_by_runs(layout->run, width);
    tow__tile_plan plan;
    uint32_t blocks = tow__tiles_plan(layout, by_runs, TOW__PLAIN_STORES, bytes, processors, &plan);
    if (blocks == 0)
        return false;
    tow__launch_shape(launch, tow__tile_kernel(width, by_runs), blocks, TOW__TILE_THREADS, sizeof plan);
    memcpy(launch->argument, &plan, sizeof plan);
    return true;
}

void tow__launch_copy(const tow__layout *layout, uint32_t processors, tow__launch *out_launch) {
    uint32_t width = tow__alignment(tow__layout_bits(layout), 16);
    int64_t bytes = layout->run;
    for (int32_t a = 0; a < layout->rank; a++)
        bytes *= layout->axes[a].extent;
    bool is_direct = bytes <= (int64_t)SMALL_COPY_UNITS * width ||
                     (layout->run >= LONG_ALIGNED_RUN_BYTES && tow__direct_width(layout) == 16);
    if (is_direct || !launch_tiles(layout, width, bytes, processors, out_launch))
        tow__launch_direct(layout, out_launch);
}
