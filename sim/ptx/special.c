/* The special registers. */
#include "sim/ptx/machine.h"

/* Those of the first line have the parts x, y and z. */
/* clang-format off */
#define SPECIAL_REGISTERS(X) \
    X(tid) X(ntid) X(ctaid) X(nctaid) X(clusterid) X(nclusterid) X(cluster_ctaid) X(cluster_nctaid) \
    X(laneid) X(warpid) X(nwarpid) X(smid) X(nsmid) X(gridid) X(cluster_ctarank) X(cluster_nctarank) \
    X(is_explicit_cluster) X(lanemask_eq) X(lanemask_le) X(lanemask_lt) X(lanemask_ge) X(lanemask_gt) \
    X(clock) X(clock64) X(clock_hi) X(globaltimer) X(globaltimer_lo) X(globaltimer_hi) \
    X(dynamic_smem_size) X(total_smem_size) X(aggr_smem_size) X(envreg0) X(envreg1) X(envreg2)
/* clang-format on */

#define CONSTANT(name) SPECIAL_##name,
enum {
    SPECIAL_REGISTERS(CONSTANT) SPECIAL_COUNT
};

enum {
    PARTS = 3,
    MOST_WARPS = 64,
    LONGEST_LEAP = 1 << 30
};

int64_t ptx_special_named(ptx_token name, ptx_token part) {
#define NAME(name) "%" #name,
    static const char *const names[] = {SPECIAL_REGISTERS(NAME)};
    int axis = part.length == 1 && part.text[0] >= 'x' && part.text[0] <= 'z' ? part.text[0] - 'x' : -1;
    for (int64_t i = 0; i < SPECIAL_COUNT; i++)
        if (ptx_token_is(name, names[i]))
            return i < SPECIAL_laneid ? (axis < 0 ? -1 : i * PARTS + axis) : part.length ? -1 : i * PARTS;
    return -1;
}

/* While a kernel only watches the clock, that runs ever faster, so a wait of seconds takes few steps. */
static uint64_t read_clock(ptx_launch *launch) {
    bool is_idle = launch->clock_progress == launch->progress;
    launch->clock_progress = launch->progress;
    launch->clock_leap = !is_idle ? 1
                         : launch->clock_leap < LONGEST_LEAP
                             ? launch->clock_leap + launch->clock_leap / 64 + 1
                             : LONGEST_LEAP;
    return *launch->options.clock += launch->clock_leap;
}

static uint64_t read_for_warp(ptx_warp *warp, int64_t which, int64_t axis) {
    ptx_launch *launch = warp->launch;
    const ptx_launch_options *options = &launch->options;
    const ptx_block *block = warp->block;
    uint64_t workspace = options->is_cooperative ? PTX_WINDOW(PTX_REGISTER) : 0;
    switch (which) {
    case SPECIAL_ntid:
        return options->block[axis];
    case SPECIAL_ctaid:
        return block->index[axis];
    case SPECIAL_nctaid:
        return options->grid[axis];
    case SPECIAL_clusterid:
        return block->cluster->index[axis];
    case SPECIAL_nclusterid:
        return options->grid[axis] / options->cluster[axis];
    case SPECIAL_cluster_ctaid:
        return block->index[axis] % options->cluster[axis];
    case SPECIAL_cluster_nctaid:
        return options->cluster[axis];
    case SPECIAL_warpid:
        return warp->number;
    case SPECIAL_nwarpid:
        return MOST_WARPS;
    case SPECIAL_smid:
        return (block->cluster->number * launch->cluster_blocks + block->rank) % options->multiprocessors;
    case SPECIAL_nsmid:
        return options->multiprocessors;
    case SPECIAL_gridid:
        return options->seed;
    case SPECIAL_cluster_ctarank:
        return block->rank;
    case SPECIAL_cluster_nctarank:
        return launch->cluster_blocks;
    case SPECIAL_is_explicit_cluster:
        return launch->has_clusters;
    case SPECIAL_clock:
    case SPECIAL_clock64:
    case SPECIAL_globaltimer:
    case SPECIAL_globaltimer_lo:
        return read_clock(launch);
    case SPECIAL_clock_hi:
    case SPECIAL_globaltimer_hi:
        return read_clock(launch) >> 32;
    case SPECIAL_dynamic_smem_size:
        return options->dynamic_shared_bytes;
    case SPECIAL_total_smem_size:
    case SPECIAL_aggr_smem_size:
        return launch->shared_bytes;
    case SPECIAL_envreg1:
        return workspace >> 32;
    case SPECIAL_envreg2:
        return (uint32_t)workspace;
    default:
        return 0;
    }
}

void ptx_special(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    int64_t which = in->value / PARTS, axis = in->value % PARTS;
    uint64_t *result = warp->frame->registers[in->results[0]], common = read_for_warp(warp, which, axis);
    PTX_EACH_LANE (lane, lanes) {
        uint32_t index[PARTS], own = UINT32_C(1) << lane, below = own - 1;
        const uint32_t masks[] = {own, own | below, below, ~below, ~(own | below)};
        if (which == SPECIAL_tid)
            ptx_thread_index(warp, lane, index);
        bool is_mask = which >= SPECIAL_lanemask_eq && which <= SPECIAL_lanemask_gt;
        result[lane] = which == SPECIAL_tid      ? index[axis]
                       : which == SPECIAL_laneid ? lane
                       : is_mask                 ? masks[which - SPECIAL_lanemask_eq]
                                                 : common;
    }
}
