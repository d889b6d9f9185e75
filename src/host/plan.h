/* A host copy, planned once. It can then run in parts on several threads, or again at other addresses. */
#ifndef TOW_HOST_PLAN_H
#define TOW_HOST_PLAN_H

#include "host/tiling.h"

typedef enum tow__host_method {
    TOW__HOST_FEW_RUNS, /* too few to repay planning */
    TOW__HOST_LONG_RUNS,
    TOW__HOST_CACHED_RUNS, /* the same, by memcpy() */
    TOW__HOST_TILES,
} tow__host_method;

typedef struct tow__host_plan {
    const tow__layout *layout;
    tow__host_method method;
    bool stream;
    bool demotes_dst; /* of long runs */
    bool demotes_src;
    int64_t parts;
    tow__tiling tiling;
} tow__host_plan;

/* `layout` is simple, and outlives the plan. */
void tow__host_plan_make(tow__host_plan *plan, const tow__layout *layout, bool stream);

/* Runs the parts [first, end) with the layout placed at these addresses. With `stream`, a fence must follow.
 */
void tow__host_plan_run(const tow__host_plan *plan, uint64_t dst, uint64_t src, int64_t first, int64_t end);

/* Runs all of it on up to `threads` threads, fences included. */
void tow__host_plan_share(const tow__host_plan *plan, uint64_t dst, uint64_t src, uint32_t threads);

/* Whether to write a copy of this size, with these TOW__HOST_* flags, past the caches. */
bool tow__host_should_stream(int64_t bytes, uint32_t flags);

/* How many of `threads` are worth calling in to move `bytes`, in runs of `run`. */
uint32_t tow__host_thread_count(int64_t bytes, int64_t run, uint32_t threads);

/* How many tasks that many threads should make of work that has `parts`, and where task `index` of them
 * begins. */
int64_t tow__host_task_count(int64_t parts, uint32_t thread_count);

static inline int64_t tow__host_task_start(int64_t parts, int64_t tasks, int64_t index) {
    return parts / tasks * index + (index < parts % tasks ? index : parts % tasks);
}

#endif
