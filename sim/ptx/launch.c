/* Runs a launch: admits its blocks, and gives their warps turns in an order that the seed picks.
 *
 * Few blocks are resident at first, since each holds its registers. More come while none makes progress.
 * Blocks start nearly in order, as on a GPU, because scans that look back at earlier blocks rely on that. */
#include "sim/ptx/machine.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHUFFLED_CLUSTERS = 4,
    POISON = 0xdb,
    /* One more cluster starts after this many steps with no progress, or with none that ends a block. */
    IDLE_STEPS = 2000,
    BUSY_STEPS = 4000000,
};

static uint64_t draw(ptx_launch *launch, uint64_t bound) {
    return hash_word(launch->random++) % bound;
}

ptx_launch *ptx_launch_start(const ptx_launch_options *options, ptx_error *error) {
    const ptx_kernel *kernel = options->kernel;
    if (!ptx_kernel_prepare(kernel, error))
        return NULL;
    if (!((const ptx_function *)kernel)->is_decoded) {
        *error = (ptx_error){.code = PTX_INVALID, .text = "a kernel's parameters cannot be registers"};
        return NULL;
    }
    ptx_launch *launch = heap_zeroed(sizeof *launch);
    launch->options = *options;
    launch->kernel = (const ptx_function *)kernel;
    launch->arguments = heap_zeroed(ptx_align(kernel->argument_bytes + 1, 16));
    if (kernel->argument_bytes > 0)
        memcpy(launch->arguments, options->arguments, kernel->argument_bytes);
    launch->has_clusters = options->cluster[0] || kernel->required_cluster[0];
    launch->threads = launch->cluster_blocks = 1;
    launch->cluster_count = 1;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t extent = options->cluster[0] ? options->cluster[axis] : kernel->required_cluster[axis];
        launch->cluster_blocks *= launch->options.cluster[axis] = extent ? extent : 1;
        launch->cluster_count *= options->grid[axis] / launch->options.cluster[axis];
        launch->threads *= options->block[axis];
    }
    launch->options.multiprocessors += options->multiprocessors == 0;
    launch->warp_count = (launch->threads + PTX_LANES - 1) / PTX_LANES;
    launch->shared_bytes = kernel->shared_bytes + options->dynamic_shared_bytes;
    launch->random = hash_word(options->seed);
    launch->quantum = UINT64_C(64) << 3 * draw(launch, 3);
    launch->shuffle = (uint32_t)draw(launch, SHUFFLED_CLUSTERS);
    launch->wanted_clusters = 1 + draw(launch, 2);
    return launch;
}

/* ---- Clusters ---- */

static ptx_cluster *make_cluster(ptx_launch *launch) {
    ptx_cluster *cluster = heap_zeroed(sizeof *cluster);
    for (ptx_block *block = cluster->blocks; block < cluster->blocks + launch->cluster_blocks; block++) {
        block->shared = heap_zeroed(launch->shared_bytes + 1);
        block->warps = heap_zeroed(launch->warp_count * sizeof *block->warps);
        for (ptx_warp *warp = block->warps; warp < block->warps + launch->warp_count; warp++) {
            warp->first_frame = ptx_frame_create(launch->kernel);
            warp->first_frame->base = PTX_FIRST_LOCAL;
            ptx_warp_reserve_local(warp, PTX_FIRST_LOCAL + launch->kernel->frame_bytes);
        }
    }
    return cluster;
}

static void free_cluster(const ptx_launch *launch, ptx_cluster *cluster) {
    for (ptx_block *block = cluster->blocks; block < cluster->blocks + launch->cluster_blocks; block++) {
        for (ptx_warp *warp = block->warps; warp < block->warps + launch->warp_count; warp++) {
            ptx_warp_unwind(warp, warp->live);
            free(warp->first_frame);
            free(warp->local);
        }
        free(block->warps);
        free(block->shared);
    }
    free(cluster);
}

static void start_block(ptx_launch *launch, ptx_cluster *cluster, uint32_t rank) {
    ptx_block *block = &cluster->blocks[rank];
    *block = (ptx_block){.cluster = cluster,
                         .rank = rank,
                         .live_warps = launch->warp_count,
                         .shared = block->shared,
                         .warps = block->warps};
    for (uint32_t axis = 0, rest = rank; axis < 3; rest /= launch->options.cluster[axis++])
        block->index[axis] =
            cluster->index[axis] * launch->options.cluster[axis] + rest % launch->options.cluster[axis];
    memset(block->shared, POISON, launch->shared_bytes);
    for (uint32_t number = 0; number < launch->warp_count; number++) {
        ptx_warp *warp = &block->warps[number];
        uint32_t threads = launch->threads - number * PTX_LANES;
        *warp = (ptx_warp){.launch = launch,
                           .block = block,
                           .number = number,
                           .first_frame = warp->first_frame,
                           .local = warp->local,
                           .local_bytes = warp->local_bytes,
                           .live = threads < PTX_LANES ? (UINT32_C(1) << threads) - 1 : UINT32_MAX};
        for (int lane = 0; lane < PTX_LANES; lane++)
            warp->frames[lane] = warp->first_frame;
    }
}

static void start_cluster(ptx_launch *launch) {
    ptx_cluster *cluster =
        launch->spare.count > 0 ? launch->spare.items[--launch->spare.count] : make_cluster(launch);
    uint64_t number = launch->next_cluster++;
    number ^= (number | (SHUFFLED_CLUSTERS - 1)) < launch->cluster_count ? launch->shuffle : 0;
    cluster->number = number;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t extent = launch->options.grid[axis] / launch->options.cluster[axis];
        cluster->index[axis] = (uint32_t)(number % extent);
        number /= extent;
    }
    cluster->live_threads = launch->threads * launch->cluster_blocks;
    cluster->arrived_threads = cluster->phase = 0;
    for (uint32_t rank = 0; rank < launch->cluster_blocks; rank++)
        start_block(launch, cluster, rank);
    LIST_PUSH(launch->resident, cluster);
    launch->idle_steps = launch->steps_since_a_start = 0;
    launch->progress++;
}

static void admit(ptx_launch *launch) {
    size_t most = launch->options.resident_blocks / launch->cluster_blocks;
    bool is_stuck =
        (launch->has_polled && launch->idle_steps > IDLE_STEPS) || launch->steps_since_a_start > BUSY_STEPS;
    if (is_stuck && launch->wanted_clusters < (most > SHUFFLED_CLUSTERS ? most : SHUFFLED_CLUSTERS))
        launch->wanted_clusters++;
    while (launch->resident.count < launch->wanted_clusters && launch->next_cluster < launch->cluster_count)
        start_cluster(launch);
}

/* ---- Turns ---- */

static void check_deadlock(const ptx_launch *launch, const ptx_block *block) {
    ptx_warp *stuck = NULL;
    for (ptx_warp *warp = block->warps; warp < block->warps + launch->warp_count; warp++) {
        if (warp->live & ~warp->in_collective & ~warp->at_barrier)
            return;
        stuck = warp->live && (!stuck || warp->in_collective) ? warp : stuck;
    }
    if (!stuck)
        return;
    uint32_t lane = (uint32_t)__builtin_ctz(stuck->in_collective ? stuck->in_collective : stuck->live);
    ptx_fault(stuck, ptx_lane_instruction(stuck, lane), lane, PTX_DEADLOCK,
              "all the threads of a block wait, and this one for %s that will never come",
              stuck->in_collective ? "lanes of its mask" : "threads at its barrier");
}

static uint64_t run_block(ptx_launch *launch, ptx_block *block) {
    uint64_t taken = 0, count = launch->warp_count, first = draw(launch, count),
             step = draw(launch, 2) ? 1 : count - 1;
    for (uint64_t i = 0; i < count; i++)
        taken += ptx_warp_run(&block->warps[(first + i * step) % count], launch->quantum);
    if (taken == 0)
        check_deadlock(launch, block);
    return taken;
}

static uint64_t run_round(ptx_launch *launch) {
    uint64_t taken = 1, before = launch->progress;
    for (size_t i = launch->resident.count; i-- > 0;) {
        ptx_cluster *cluster = launch->resident.items[i];
        for (uint32_t rank = 0; rank < launch->cluster_blocks; rank++)
            taken += run_block(launch, &cluster->blocks[rank]);
        if (cluster->live_threads == 0) {
            launch->resident.items[i] = launch->resident.items[--launch->resident.count];
            LIST_PUSH(launch->spare, cluster);
        }
    }
    launch->idle_steps = launch->progress == before ? launch->idle_steps + taken : 0;
    launch->steps_since_a_start += taken;
    *launch->options.clock += taken;
    return taken;
}

ptx_progress ptx_launch_run(ptx_launch *launch, uint64_t steps, ptx_error *error) {
    /* The program may have changed its thread's rounding, or have it flush small numbers. */
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    uint64_t before = launch->progress;
    launch->has_polled = false;
    admit(launch);
    for (uint64_t taken = 0; taken < steps && launch->resident.count > 0 && !launch->has_faulted;
         admit(launch))
        taken += run_round(launch);
    ptx_access_end_slice(launch);
    fesetenv(&callers);
    if (launch->has_faulted) {
        *error = launch->fault;
        return PTX_FAULTED;
    }
    if (launch->resident.count == 0)
        return PTX_FINISHED;
    if (!launch->has_polled || launch->progress != before)
        return PTX_RUNNING;
    memcpy(error->where, launch->polled_at, sizeof error->where);
    return PTX_WAITING;
}

void ptx_launch_free(ptx_launch *launch) {
    if (!launch)
        return;
    for (size_t i = 0; i < launch->resident.count; i++)
        free_cluster(launch, launch->resident.items[i]);
    for (size_t i = 0; i < launch->spare.count; i++)
        free_cluster(launch, launch->spare.items[i]);
    free((void *)launch->resident.items);
    free((void *)launch->spare.items);
    free(launch->arguments);
    free(launch);
}
