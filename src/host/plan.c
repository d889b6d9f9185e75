#include "host/plan.h"

#include "host/copy.h"
#include "host/cursor.h"
#include "host/workers.h"
#include "layout/simplify.h"

#include "host/demote.h"
#include <string.h>

enum {
    /* From here on tiles gain nothing: runs of 256 bytes are as fast either way, and of 100 half as fast
     * again in tiles. */
    LONG_RUN_BYTES = 512,
    /* Planning tiles takes about as long as moving this many runs. */
    FEW_RUNS = 256,
    /* Long runs are shared out in parts of this size. */
    PART_BYTES = 4096,
    /* So many parts are still in the core's own caches when they are demoted. */
    DEMOTED_PARTS = 4,
    /* From here on, a copy would push most of itself out of the caches before anyone read it. */
    STREAM_BYTES = 8 << 20,
    /* A thread's share takes a few microseconds at least, which is what calling in a spinning worker costs.
     */
    THREAD_BYTES = 64 << 10,
    /* A run costs as much as this many bytes of a long one. */
    RUN_COST_BYTES = 4,
    /* Small enough shares that a late or slow thread does not hold up the rest. */
    TASKS_PER_THREAD = 8,
};

void tow__host_plan_make(tow__host_plan *plan, const tow__layout *layout, bool stream) {
    int64_t bytes = tow__layout_bytes(layout);
    plan->layout = layout;
    plan->stream = stream;
    plan->demotes_dst = plan->demotes_src = false;
    if (layout->run >= LONG_RUN_BYTES) {
        plan->method = TOW__HOST_LONG_RUNS;
        plan->parts = (bytes + PART_BYTES - 1) / PART_BYTES;
    } else if (bytes <= FEW_RUNS * layout->run) {
        plan->method = TOW__HOST_FEW_RUNS;
        plan->parts = 1;
    } else {
        plan->method = TOW__HOST_TILES;
        tow__tiling_make(&plan->tiling, layout, stream);
        plan->parts = plan->tiling.tile_count;
    }
}

static void move_few_runs(const tow__layout *layout, uint64_t dst, uint64_t src) {
    const tow__axis single = {.extent = 1};
    const tow__axis *along = layout->rank > 0 ? &layout->axes[0] : &single;
    tow__pattern pattern;
    pattern.run = layout->run;
    pattern.dst_stride = along->dst_stride;
    pattern.src_stride = along->src_stride;
    tow__loop_work block = {.length = along->extent, .repeat = layout->rank > 1 ? layout->axes[1] : single};
    tow__loop *loop = tow__loops_current()->strided;
    tow__cursor cursor;
    tow__cursor_start(&cursor, &layout->axes[2], layout->rank - 2, 0);
    do {
        block.dst = dst + cursor.dst;
        block.src = src + cursor.src;
        loop(&pattern, &block, NULL);
    } while (tow__cursor_step(&cursor));
}

/* Moves the bytes [at, end), counted through the runs in the destination's order. */
static void move_long_runs(const tow__host_plan *plan, uint64_t dst, uint64_t src, int64_t at, int64_t end) {
    const int64_t run = plan->layout->run;
    tow__pattern pattern;
    tow__cursor cursor;
    tow__cursor_start(&cursor, plan->layout->axes, plan->layout->rank, at / run);
    while (at < end) {
        int64_t skipped = at % run;
        tow__loop_work block = {.dst = dst + skipped, .src = src + skipped, .repeat.extent = 1};
        pattern.run = run - skipped < end - at ? run - skipped : end - at;
        do {
            pattern.dst_offsets[block.length] = cursor.dst;
            pattern.src_offsets[block.length++] = cursor.src;
            tow__cursor_step(&cursor);
            at += pattern.run;
        } while (pattern.run == run && end - at >= run && block.length < TOW__LIST_LENGTH);
        if (plan->method == TOW__HOST_LONG_RUNS)
            tow__loops_current()->scattered(&pattern, &block, plan->stream);
        for (int64_t i = 0; plan->method == TOW__HOST_CACHED_RUNS && i < block.length; i++)
            memcpy((void *)(block.dst + pattern.dst_offsets[i]),
                   (const void *)(block.src + pattern.src_offsets[i]), (size_t)pattern.run);
        for (int64_t i = 0; (plan->demotes_dst || plan->demotes_src) && i < block.length; i++)
            tow__host_demote(plan->demotes_dst ? block.dst + pattern.dst_offsets[i]
                                               : block.src + pattern.src_offsets[i],
                             (uint64_t)pattern.run);
    }
}

static void move_parts(const tow__host_plan *plan, uint64_t dst, uint64_t src, int64_t first, int64_t end) {
    int64_t step = plan->demotes_dst || plan->demotes_src ? DEMOTED_PARTS : end - first;
    for (int64_t next; first < end; first = next) {
        next = first + step < end ? first + step : end;
        move_long_runs(plan, dst, src, first * PART_BYTES,
                       next < plan->parts ? next * PART_BYTES : tow__layout_bytes(plan->layout));
    }
}

void tow__host_plan_run(const tow__host_plan *plan, uint64_t dst, uint64_t src, int64_t first, int64_t end) {
    if (plan->method == TOW__HOST_FEW_RUNS)
        move_few_runs(plan->layout, dst, src);
    else if (plan->method == TOW__HOST_TILES)
        tow__tiling_run(&plan->tiling, dst, src, first, end);
    else
        move_parts(plan, dst, src, first, end);
}

bool tow__host_should_stream(int64_t bytes, uint32_t flags) {
    return flags & TOW__HOST_STREAM || bytes >= STREAM_BYTES;
}

uint32_t tow__host_thread_count(int64_t bytes, int64_t run, uint32_t threads) {
    if (threads <= 1)
        return 1;
    int64_t worth = bytes / THREAD_BYTES + bytes / run / (THREAD_BYTES / RUN_COST_BYTES);
    if (worth < 1)
        return 1;
    return worth < threads ? (uint32_t)worth : threads;
}

int64_t tow__host_task_count(int64_t parts, uint32_t thread_count) {
    int64_t tasks = thread_count > 1 ? (int64_t)thread_count * TASKS_PER_THREAD : 1;
    return tasks < parts ? tasks : parts;
}

typedef struct shared_copy {
    const tow__host_plan *plan;
    uint64_t dst;
    uint64_t src;
    int64_t tasks;
} shared_copy;

static void run_task(void *context, int64_t index) {
    const shared_copy *copy = context;
    int64_t parts = copy->plan->parts;
    tow__host_plan_run(copy->plan, copy->dst, copy->src, tow__host_task_start(parts, copy->tasks, index),
                       tow__host_task_start(parts, copy->tasks, index + 1));
    if (copy->plan->stream)
        tow__loops_current()->fence();
}

void tow__host_plan_share(const tow__host_plan *plan, uint64_t dst, uint64_t src, uint32_t threads) {
    int64_t bytes = tow__layout_bytes(plan->layout);
    uint32_t thread_count = tow__host_thread_count(bytes, plan->layout->run, threads);
    /* A task's first tile is not fetched ahead, so tasks stay long even if that makes them few. */
    int64_t most = bytes / THREAD_BYTES > thread_count ? bytes / THREAD_BYTES : thread_count;
    shared_copy copy = {plan, dst, src,
                        tow__host_task_count(plan->parts < most ? plan->parts : most, thread_count)};
    tow__workers_run(copy.tasks, thread_count, run_task, &copy);
}
