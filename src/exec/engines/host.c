/* Moves bytes with the host's threads. */
#include "base/heap.h"
#include "exec/engines/engine.h"
#include "host/combine.h"
#include "host/convert.h"
#include "host/copy.h"
#include "host/workers.h"
#include "plan/tuning.h"

#include <string.h>

enum {
    TASK_BYTES = 128 << 10, /* what a thread takes of a list at a time */
};

/* Queues `run`, which frees `work`. */
static tow_status queue_work(const tow__step *step, void (*run)(void *), void *work) {
    tow_status status = tow__queue_call(step->queue, run, work);
    if (status != TOW_OK)
        tow__heap_free(work);
    return status;
}

/* ---- One transfer ---- */

void tow__host_engine_run(const tow__transfer *transfer, tow__index_fault *fault, uint32_t threads,
                          uint32_t flags) {
    if (transfer->converts)
        tow__host_convert(transfer, fault, threads, flags);
    else if (transfer->layout.count > 0)
        tow__host_copy_indexed(&transfer->layout, fault, threads, flags);
    else
        tow__host_copy(&transfer->layout.inner, threads, flags);
}

typedef struct queued_move {
    tow__index_fault *fault;
    uint32_t threads;
    uint32_t flags;
    tow__transfer transfer;
} queued_move;

static void move_and_free(void *context) {
    queued_move *work = context;
    tow__host_engine_run(&work->transfer, work->fault, work->threads, work->flags);
    tow__heap_free(work);
}

static tow_status move_box(const tow__boxed_transfer *boxed, tow__box_mover *mover) {
    tow__box_transfer(&boxed->transfer, &mover->box, (tow__box_move){0}, &mover->part);
    tow__host_copy(&mover->part.layout.inner, 1, boxed->host_flags);
    return TOW_OK;
}

static tow_status add_to_backlog(const tow__step *step, const tow__transfer *transfer) {
    tow__boxed_transfer *boxed = tow__heap_allocate(1, sizeof *boxed);
    if (!boxed)
        return TOW_ERROR_OUT_OF_MEMORY;
    boxed->move = move_box;
    boxed->host_flags = step->host_flags;
    tow__transfer_assign(&boxed->transfer, transfer);
    tow__chunking_fit(transfer, (tow__packing){.like_dst = true}, TOW__CHUNK_MINOR_RUN_BYTES,
                      TOW__HOST_BOX_BYTES, &boxed->chunking);
    return tow__backlog_add(step->backlog, step->call, boxed);
}

/* A host function runs beside the calling thread, so it takes its stage's record, as a kernel does. */
static tow__index_fault *queued_fault(const tow__step *step) {
    return step->call->fault ? &step->call->fault[1 + step->stage_number] : NULL;
}

tow_status tow__host_engine_move(const tow__step *step, const tow__transfer *transfer) {
    const tow__copy_call *call = step->call;
    if (!step->queue) {
        /* Indexed copies and conversions share their work among the threads in ways of their own. */
        bool is_plain = !transfer->converts && transfer->layout.count == 0;
        if (is_plain && step->has_neighbours && call->runtime->host_threads > 1)
            return add_to_backlog(step, transfer);
        tow__host_engine_run(transfer, call->fault, call->runtime->host_threads, step->host_flags);
        return TOW_OK;
    }
    queued_move *work = tow__heap_allocate(1, sizeof *work);
    if (!work)
        return TOW_ERROR_OUT_OF_MEMORY;
    work->fault = queued_fault(step);
    work->threads = call->runtime->host_threads;
    work->flags = step->host_flags;
    tow__transfer_assign(&work->transfer, transfer);
    return queue_work(step, move_and_free, work);
}

tow_status tow__host_engine_fill(const tow__step *step, const tow__layout *layout, const void *item,
                                 int64_t item_size) {
    unsigned char kept[TOW__LAUNCH_FILL_ITEM_BYTES]; /* the caller's item may lie inside the destination */
    memcpy(kept, item, (size_t)item_size);
    tow__host_fill(layout, kept, step->call->runtime->host_threads, 0);
    return TOW_OK;
}

/* ---- Combined indices ---- */

typedef struct queued_combination {
    tow__combination combination;
    int64_t *result;
    tow__index_fault *fault;
} queued_combination;

static void combine_and_free(void *context) {
    queued_combination *work = context;
    tow__host_combine(&work->combination, work->result, work->fault);
    tow__heap_free(work);
}

tow_status tow__host_engine_combine(const tow__step *step, const tow__combination *combination,
                                    uint64_t result) {
    if (!step->queue) {
        tow__host_combine(combination, (int64_t *)result, step->call->fault);
        return TOW_OK;
    }
    queued_combination *work = tow__heap_allocate(1, sizeof *work);
    if (!work)
        return TOW_ERROR_OUT_OF_MEMORY;
    *work = (queued_combination){*combination, (int64_t *)result, queued_fault(step)};
    return queue_work(step, combine_and_free, work);
}

/* ---- Lists ---- */

/* The layouts, each cut off after its last axis, and where each task's share of them starts. */
typedef struct host_list {
    uint32_t threads;
    uint32_t flags;
    int64_t task_count;
    size_t *starts;
    unsigned char *layouts;
} host_list;

static size_t stored_bytes(int32_t rank) {
    return offsetof(tow__layout, axes) + (size_t)rank * sizeof(tow__axis);
}

static void run_task(void *context, int64_t task) {
    const host_list *work = context;
    tow__layout layout;
    for (size_t at = work->starts[task]; at < work->starts[task + 1]; at += stored_bytes(layout.rank)) {
        memcpy(&layout, work->layouts + at, stored_bytes(0));
        memcpy(&layout, work->layouts + at, stored_bytes(layout.rank));
        tow__host_copy(&layout, 1, work->flags);
    }
}

static void run_and_free(void *context) {
    host_list *work = context;
    tow__workers_run(work->task_count, work->threads, run_task, work);
    tow__heap_free(work);
}

static host_list *store(const tow__layout_list *list, uint32_t threads) {
    tow__layout layout;
    size_t head = sizeof(host_list) + (list->count + 1) * sizeof(size_t);
    size_t total = head;
    for (size_t i = 0; i < list->count; i++) {
        list->get(list, i, &layout);
        total += stored_bytes(layout.rank);
    }
    host_list *work = tow__heap_allocate(1, total);
    if (!work)
        return NULL;
    *work = (host_list){threads, 0, 0, (size_t *)(work + 1), (unsigned char *)work + head};
    size_t at = 0;
    int64_t bytes = TASK_BYTES;
    for (size_t i = 0; i < list->count; i++) {
        if (bytes >= TASK_BYTES) {
            work->starts[work->task_count++] = at;
            bytes = 0;
        }
        list->get(list, i, &layout);
        memcpy(work->layouts + at, &layout, stored_bytes(layout.rank));
        at += stored_bytes(layout.rank);
        bytes += tow__layout_bytes(&layout);
    }
    work->starts[work->task_count] = at;
    return work;
}

tow_status tow__host_engine_move_list(const tow__step *step, const tow__layout_list *list) {
    host_list *work = store(list, step->call->runtime->host_threads);
    if (!work)
        return TOW_ERROR_OUT_OF_MEMORY;
    work->flags = step->host_flags & (TOW__HOST_DEMOTE_DST | TOW__HOST_DEMOTE_SRC);
    if (step->queue)
        return queue_work(step, run_and_free, work);
    run_and_free(work);
    return TOW_OK;
}
