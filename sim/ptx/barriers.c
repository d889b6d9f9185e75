/* The barriers of a block, which count whole warps, and that of a cluster, which counts threads. */
#include "sim/ptx/machine.h"

static void release(ptx_block *block, uint32_t warp_count, uint32_t number) {
    const ptx_barrier done = block->barriers[number];
    block->barriers[number] = (ptx_barrier){0};
    for (ptx_warp *warp = block->warps; warp < block->warps + warp_count; warp++) {
        if (!(warp->counted >> number & 1))
            continue;
        PTX_EACH_LANE (lane, warp->waiting[number]) {
            const ptx_instruction *in = ptx_lane_instruction(warp, lane);
            warp->frames[lane]->registers[in->results[0]][lane] = in->is.mode == PTX_MODE_popc ? done.votes
                                                                  : in->is.mode == PTX_MODE_and
                                                                      ? done.votes == done.threads
                                                                      : done.votes > 0;
        }
        warp->at_barrier &= ~warp->waiting[number];
        warp->waiting[number] = 0;
        warp->counted &= ~(UINT32_C(1) << number);
    }
}

static void settle(ptx_warp *warp, uint32_t number) {
    ptx_block *block = warp->block;
    ptx_barrier *barrier = &block->barriers[number];
    if (warp->arrived[number] && !(warp->live & ~warp->arrived[number])) {
        warp->arrived[number] = 0;
        warp->counted |= UINT32_C(1) << number;
        barrier->warps++;
    }
    if (barrier->warps > 0 &&
        barrier->warps >= (barrier->expected_warps ? barrier->expected_warps : block->live_warps))
        release(block, warp->launch->warp_count, number);
}

static void settle_cluster(ptx_warp *warp) {
    ptx_cluster *cluster = warp->block->cluster;
    if (cluster->arrived_threads > 0 && cluster->arrived_threads >= cluster->live_threads) {
        cluster->arrived_threads = 0;
        cluster->phase++;
        warp->launch->progress++;
    }
}

void ptx_barriers_settle(ptx_warp *warp) {
    for (uint32_t number = 0; number < PTX_BARRIERS; number++)
        settle(warp, number);
    settle_cluster(warp);
}

static void arrive(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes, bool waits) {
    int count = in->source_count - (in->result_count > 0); /* without the predicate of a reduction */
    uint32_t touched = 0;
    PTX_EACH_LANE (lane, lanes) {
        uint32_t number = (uint32_t)ptx_source(warp, in->sources[0])[lane] % PTX_BARRIERS, own = UINT32_C(1)
                                                                                                 << lane;
        ptx_barrier *barrier = &warp->block->barriers[number];
        barrier->expected_warps =
            count > 1 ? (uint32_t)ptx_source(warp, in->sources[1])[lane] / PTX_LANES : 0;
        barrier->threads++;
        barrier->votes += ptx_source(warp, in->sources[count])[lane] & 1;
        warp->arrived[number] |= own;
        warp->waiting[number] |= waits ? own : 0;
        touched |= UINT32_C(1) << number;
    }
    warp->at_barrier |= waits ? lanes : 0;
    PTX_EACH_LANE (number, touched)
        settle(warp, number);
}

void ptx_barrier_wait(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    arrive(warp, in, lanes, true);
}

void ptx_barrier_arrive(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    arrive(warp, in, lanes, false);
}

void ptx_cluster_arrive(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    (void)in;
    ptx_cluster *cluster = warp->block->cluster;
    PTX_EACH_LANE (lane, lanes)
        warp->cluster_phases[lane] = cluster->phase + 1;
    cluster->arrived_threads += (uint32_t)__builtin_popcount(lanes);
    settle_cluster(warp);
}

/* A lane that is early tries the instruction again later. */
void ptx_cluster_wait(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    uint32_t early = 0;
    PTX_EACH_LANE (lane, lanes) {
        bool is_early = warp->cluster_phases[lane] > warp->block->cluster->phase;
        warp->places[lane] -= is_early;
        early |= (uint32_t)is_early << lane;
    }
    warp->yielded |= early;
    if (early)
        ptx_note_poll(warp, in, early, warp->block->cluster->phase);
}
