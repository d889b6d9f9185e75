#include "exec/pipeline.h"

#include "host/copy.h"
#include "host/demote.h"
#include "memory/allocate.h"
#include "plan/tuning.h"

enum {
    MAX_RINGS = TOW__MAX_STAGES - 1,
};

typedef struct pipeline {
    tow__copy_call *call;
    tow__work *work;
    const tow__route *route;
    int last; /* stage */

    int block_count;
    tow__scratch blocks[MAX_RINGS]; /* one in each memory */
    const tow_buffer *block_of[MAX_RINGS];

    tow__backlog backlog;

    int fork_count;
    tow__fork forks[TOW__MAX_STAGES];
    const tow__fork *fork_of[TOW__MAX_STAGES];       /* null for the host */
    tow__mark done[TOW__MAX_STAGES][TOW__MAX_SLOTS]; /* of each stage's latest chunks */
} pipeline;

static bool is_host_stage(const pipeline *pipe, int stage) {
    return pipe->route->stages[stage].engine == TOW__ENGINE_HOST;
}

/* ---- Staging ---- */

/* The next ring to find memory for: devices in rising order, then the host, so that takers form no cycle. */
static int next_ring(const pipeline *pipe) {
    int best = -1;
    int32_t best_rank = 0;
    for (int i = 0; i < pipe->last; i++) {
        const tow__location *location = &pipe->route->rings[i].location;
        int32_t rank = location->memory == TOW_MEMORY_DEVICE ? location->site.device->ordinal : INT32_MAX;
        if (!pipe->block_of[i] && (best < 0 || rank < best_rank)) {
            best = i;
            best_rank = rank;
        }
    }
    return best;
}

/* Under pressure a pipeline makes do with smaller slots, rather than wait for other streams' staging. */
static tow_status take_block(pipeline *pipe, int ring, uint32_t flags, tow__scratch *out_block) {
    tow__copy_call *call = pipe->call;
    tow__work *work = pipe->work;
    tow__location location = pipe->route->rings[ring].location;
    int64_t slots = tow__route_count_slots(pipe->route, ring), most = slots * work->slot_bytes;
    if (call->operation.capture_id)
        return tow__scratch_allocate(call, location, most, false, out_block);

    bool shrinks = !(flags & TOW__STAGING_TRY) && work->least_slot_bytes < work->slot_bytes;
    int64_t least = shrinks ? slots * work->least_slot_bytes : most;
    bool fills = ring == 0 && is_host_stage(pipe, 0);
    tow_buffer *buffer;
    TOW__TRY(tow__staging_take(location.site.runtime, location.memory,
                               location.memory == TOW_MEMORY_DEVICE ? location.site.device->ordinal : -1,
                               (uint64_t)least, (uint64_t)most, call->operation.queue.id,
                               flags | (fills ? TOW__STAGING_FOR_HOST : 0), &buffer));
    if (buffer->bytes < (uint64_t)most)
        work->shrink(work, (int64_t)buffer->bytes / slots / TOW__SLOT_ALIGNMENT * TOW__SLOT_ALIGNMENT);
    return tow__scratch_hold(call, buffer, fills, out_block);
}

static tow_status release_staging(pipeline *pipe, tow_status status) {
    while (pipe->block_count > 0)
        status = tow__scratch_release(pipe->call, &pipe->blocks[--pipe->block_count], status);
    for (int i = 0; i < pipe->last; i++)
        pipe->block_of[i] = NULL;
    return status;
}

static tow_status take_blocks(pipeline *pipe, uint32_t flags) {
    const tow__ring *rings = pipe->route->rings;
    for (int ring; (ring = next_ring(pipe)) >= 0;) {
        tow_status status = take_block(pipe, ring, flags, &pipe->blocks[pipe->block_count]);
        if (status == TOW_ERROR_OUT_OF_MEMORY)
            pipe->call->lacking = rings[ring].location.memory;
        if (status != TOW_OK)
            return release_staging(pipe, status);
        for (int i = 0; i < pipe->last; i++)
            if (tow__location_equals(&rings[i].location, &rings[ring].location))
                pipe->block_of[i] = pipe->blocks[pipe->block_count].buffer;
        pipe->block_count++;
    }
    return TOW_OK;
}

/* The host would sit on its staging while the stream is stalled, so it waits for the stream first, unless it
 * needs so little that it can have it from what is to spare. */
static tow_status take_staging(pipeline *pipe) {
    tow__copy_call *call = pipe->call;
    if (call->operation.stream && !pipe->work->is_waited &&
        (is_host_stage(pipe, 0) || is_host_stage(pipe, pipe->last))) {
        bool eager = pipe->last > 0 && pipe->work->bytes <= TOW__EAGER_MOST_BYTES && !call->strict &&
                     pipe->route->rings[0].location.site.device == call->operation.queue.device;
        tow_status status = eager ? take_blocks(pipe, TOW__STAGING_TRY) : TOW_BUSY;
        if (status != TOW_BUSY)
            return status;
        TOW__TRY(tow__copy_call_wait(call));
    }
    return take_blocks(pipe, 0);
}

/* The slot of a chunk, as `stage` addresses it. Rings in one memory lie one after the other in its block. */
static inline __attribute__((always_inline)) tow__slot find_slot(const pipeline *pipe, int ring,
                                                                 int64_t chunk, const tow__stage *stage) {
    const tow__ring *rings = pipe->route->rings;
    int64_t slot = chunk % rings[ring].slots;
    for (int i = 0; i < ring; i++)
        slot += pipe->block_of[i] == pipe->block_of[ring] ? rings[i].slots : 0;
    return (tow__slot){tow__engine_base(stage, pipe->block_of[ring]) +
                           (uint64_t)(slot * pipe->work->slot_bytes),
                       rings[ring].packing};
}

/* ---- Forks ---- */

static tow_status open_forks(pipeline *pipe) {
    for (int i = 0; i <= pipe->last; i++) {
        tow__site site = pipe->route->stages[i].site;
        if (!site.device)
            continue;
        if (i == 0 || site.device != pipe->route->stages[i - 1].site.device) {
            TOW__TRY(tow__fork_open(pipe->call, site, &pipe->forks[pipe->fork_count]));
            pipe->fork_count++;
        }
        pipe->fork_of[i] = &pipe->forks[pipe->fork_count - 1];
    }
    return TOW_OK;
}

static tow_status join_forks(pipeline *pipe, tow_status status) {
    for (int i = 0; i < pipe->fork_count; i++)
        status = tow__fork_join(pipe->call, &pipe->forks[i], status);
    return status;
}

/* ---- Chunks ---- */

/* Whether a chunk passes to another stream, or to or from the host, in the ring after `stage`. */
static bool hands_over(const pipeline *pipe, int stage) {
    return stage >= 0 && stage < pipe->last && pipe->fork_of[stage] != pipe->fork_of[stage + 1];
}

/* Holds `stage` back until `other` is done with `chunk`. What the host has done is done already. */
static tow_status follow(pipeline *pipe, int stage, int other, int64_t chunk) {
    if (chunk < 0 || !pipe->fork_of[other])
        return TOW_OK;
    tow_stream *follower = pipe->fork_of[stage] ? pipe->fork_of[stage]->stream : TOW_HOST;
    tow__mark mark = pipe->done[other][chunk % TOW__MAX_SLOTS];
    TOW__TRY(tow__stream_follow(follower, mark));
    if (!follower && pipe->fork_of[other]->stream == pipe->call->operation.stream)
        pipe->call->seen = mark;
    return TOW_OK;
}

static uint32_t host_flags(const pipeline *pipe, int stage) {
    if (pipe->last == 0)
        return 0;
    bool is_last = stage == pipe->last;
    bool streams = pipe->work->bytes >= (is_last ? TOW__STREAMING_DOWN_BYTES : TOW__STREAMING_UP_BYTES);
    bool is_small = pipe->work->slot_bytes < TOW__CACHED_SLOT_BYTES;
    bool demotes = is_small && pipe->work->bytes >= TOW__DEMOTING_BYTES && tow__host_can_demote();
    bool stays_cached = !is_last && (demotes || !is_small);
    uint32_t slot = is_last ? TOW__HOST_DEMOTE_SRC : TOW__HOST_DEMOTE_DST;
    return (streams ? TOW__HOST_STREAM : 0) | (stays_cached ? TOW__HOST_CACHE_LONG_RUNS : 0) |
           (demotes ? slot : 0);
}

static tow_status move_chunk(pipeline *pipe, int stage, int64_t chunk) {
    const tow__fork *fork = pipe->fork_of[stage];
    tow__chunk_step at = {.step = {pipe->call, &pipe->route->stages[stage], fork ? fork->queue : NULL,
                                   host_flags(pipe, stage), &pipe->backlog, pipe->work->chunk_count > 1,
                                   stage},
                          .chunk = chunk};
    if (stage < pipe->last)
        at.dst = find_slot(pipe, stage, chunk, at.step.stage);
    if (stage > 0)
        at.src = find_slot(pipe, stage - 1, chunk, at.step.stage);
    return pipe->work->move(pipe->work, &at);
}

/* The driver may read pageable memory when it is called, whatever its stream has yet to do. */
static tow_status await_pageable_slot(const pipeline *pipe, int stage) {
    const tow__fork *filler = stage > 0 ? pipe->fork_of[stage - 1] : NULL;
    if (!filler || pipe->route->stages[stage].engine != TOW__ENGINE_DRIVER ||
        pipe->route->rings[stage - 1].location.memory != TOW_MEMORY_PAGEABLE)
        return TOW_OK;
    return tow__stream_synchronize(filler->stream);
}

static tow_status run_stage(pipeline *pipe, int stage, int64_t chunk) {
    const tow__ring *rings = pipe->route->rings;
    bool receives = hands_over(pipe, stage - 1), gives = hands_over(pipe, stage);
    if (receives)
        TOW__TRY(follow(pipe, stage, stage - 1, chunk));
    if (gives)
        TOW__TRY(follow(pipe, stage, stage + 1, chunk - rings[stage].slots));
    TOW__TRY(await_pageable_slot(pipe, stage));
    TOW__TRY(move_chunk(pipe, stage, chunk));
    bool frees_slot = receives && chunk + rings[stage - 1].slots < pipe->work->chunk_count;
    if (pipe->fork_of[stage] && (gives || frees_slot))
        return tow__stream_mark(pipe->fork_of[stage]->stream, &pipe->done[stage][chunk % TOW__MAX_SLOTS]);
    return TOW_OK;
}

/* Queues a chunk at each stage that is not the host's. */
static tow_status queue_chunk(pipeline *pipe, int64_t chunk) {
    for (int stage = 0; stage <= pipe->last; stage++)
        if (!is_host_stage(pipe, stage))
            TOW__TRY(run_stage(pipe, stage, chunk));
    return TOW_OK;
}

/* Whether the host can start on a chunk at once. A failure will show when it waits. */
static bool host_may_start(const pipeline *pipe, int stage, int64_t chunk) {
    int64_t awaited = stage == 0 ? chunk - pipe->route->rings[0].slots : chunk;
    return awaited < 0 ||
           tow__mark_poll(pipe->done[stage == 0 ? 1 : stage - 1][awaited % TOW__MAX_SLOTS]) != TOW_BUSY;
}

/* The host has one end of the route, at most. Whichever side fills the slots may be a whole ring ahead of the
 * one that drains them. The caller feeds the link first and the threads second, and else works as one of
 * them. */
static tow_status run_chunks(pipeline *pipe) {
    tow__backlog *host = &pipe->backlog;
    int stage = is_host_stage(pipe, 0) ? 0 : pipe->last;
    bool has_host = is_host_stage(pipe, stage);
    int64_t count = pipe->work->chunk_count;
    int64_t slots = pipe->last > 0 ? pipe->route->rings[stage == 0 ? 0 : stage - 1].slots : 1;
    int64_t host_lead = stage == 0 ? slots : 0, link_lead = !has_host ? count : slots - host_lead;
    for (int64_t queued = 0; queued < count || (has_host && host->finished < count);) {
        if (queued < count && queued < host->finished + link_lead) {
            TOW__TRY(queue_chunk(pipe, queued++));
        } else if (host->closed < count && host->closed < queued + host_lead &&
                   (host->finished == host->closed || host_may_start(pipe, stage, host->closed))) {
            TOW__TRY(run_stage(pipe, stage, host->closed));
            tow__backlog_close_lot(host);
        } else {
            TOW__TRY(tow__backlog_help(host));
        }
        if (has_host)
            TOW__TRY(tow__backlog_collect(host));
    }
    return TOW_OK;
}

tow_status tow__pipeline_run(tow__copy_call *call, tow__work *work) {
    pipeline pipe;
    pipe.call = call;
    pipe.work = work;
    pipe.route = work->route;
    pipe.last = work->route->stage_count - 1;
    pipe.block_count = pipe.fork_count = 0;
    pipe.backlog = (tow__backlog){0};
    for (int i = 0; i < MAX_RINGS; i++)
        pipe.block_of[i] = NULL;
    for (int i = 0; i < TOW__MAX_STAGES; i++)
        pipe.fork_of[i] = NULL;

    TOW__TRY(take_staging(&pipe));
    tow_status status = open_forks(&pipe);
    if (status == TOW_OK)
        status = run_chunks(&pipe);
    tow__backlog_end(&pipe.backlog);
    status = join_forks(&pipe, status);
    if (status == TOW_OK && pipe.last > 0 && is_host_stage(&pipe, pipe.last))
        call->pending = false;
    return release_staging(&pipe, tow__kernel_engine_release_tables(call, status));
}
