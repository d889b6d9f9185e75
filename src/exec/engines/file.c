/* Moves a transfer to or from a file. Each thread takes a box at a time. Long runs go straight between the
 * file and memory. Any other box passes through the thread's own memory, where it is permuted or converted.
 */
#include "base/heap.h"
#include "base/interrupt.h"
#include "exec/engines/engine.h"
#include "exec/engines/file_runs.h"
#include "host/copy.h"
#include "host/workers.h"
#include "plan/tuning.h"

typedef struct tow__file_work {
    struct tow__file_work *next;
    tow__file *dst;
    tow__file *src;
    uint32_t host_flags;
    tow__chunking chunking;
    tow__lookup guards[TOW_MAX_RANK];
    _Atomic int64_t next_box;
    tow__transfer transfer;
} file_work;

/* What the threads that run one backlog share. */
typedef struct file_job {
    file_work *first;
    atomic_bool has_failed;
    tow__error error;
    atomic_bool has_fault;
    tow__index_fault *fault;
} file_job;

/* It is too large for the smallest stacks that programs use. */
typedef struct file_thread {
    tow__file_workspace workspace;
    tow__box box;
    tow__transfer part;
} file_thread;

static bool goes_straight(const file_work *work, file_thread *own) {
    if (work->transfer.converts || (work->dst && work->src))
        return false;
    tow__box_transfer(&work->transfer, &own->box, (tow__box_move){0}, &own->part);
    return own->part.layout.inner.rank == 0 || own->part.layout.inner.run >= TOW__FILE_LONG_RUN_BYTES;
}

static tow_status take_slot(file_thread *own, tow__file_room room, tow__slot *out_slot) {
    void *memory;
    TOW__TRY(tow__file_workspace_take(&own->workspace, room, &memory));
    *out_slot = (tow__slot){(uintptr_t)memory, {.like_dst = room == TOW__ROOM_WRITTEN}};
    return TOW_OK;
}

static tow_status move_box(const file_work *work, file_thread *own) {
    const tow__indexed_layout *layout = &own->part.layout;
    if (goes_straight(work, own))
        return tow__file_move_runs(work->dst ? work->dst : work->src, work->dst,
                                   work->host_flags & TOW__HOST_DEMOTE_SRC, layout, &own->workspace);
    tow__slot read, written;
    if (work->src) {
        TOW__TRY(take_slot(own, TOW__ROOM_READ, &read));
        tow__box_transfer(&work->transfer, &own->box,
                          (tow__box_move){.dst = &read, .phase = TOW__BEFORE_CONVERSION}, &own->part);
        TOW__TRY(tow__file_move_runs(work->src, false, false, layout, &own->workspace));
    }
    if (work->dst)
        TOW__TRY(take_slot(own, TOW__ROOM_WRITTEN, &written));
    tow__box_move between = {work->dst ? &written : NULL, work->src ? &read : NULL, work->guards,
                             TOW__CONVERTS};
    tow__box_transfer(&work->transfer, &own->box, between, &own->part);
    tow__host_engine_run(&own->part, &own->workspace.fault, 1, work->dst ? 0 : work->host_flags);
    if (!work->dst)
        return TOW_OK;
    tow__box_transfer(&work->transfer, &own->box,
                      (tow__box_move){NULL, &written, work->guards, TOW__AFTER_CONVERSION}, &own->part);
    return tow__file_move_runs(work->dst, true, false, layout, &own->workspace);
}

static tow_status move_boxes(file_job *job, file_thread *own) {
    for (file_work *work = job->first; work; work = work->next) {
        for (int64_t number; !job->has_failed && (number = work->next_box++) < work->chunking.count;) {
            TOW__TRY(tow__interrupt_poll());
            tow__chunking_box(&work->chunking, &work->transfer.layout, number, &own->box);
            TOW__TRY(move_box(work, own));
        }
    }
    if (own->workspace.fault.where && job->fault && !atomic_exchange(&job->has_fault, true))
        *job->fault = own->workspace.fault;
    return TOW_OK;
}

static void run_thread(void *context, int64_t unused) {
    (void)unused;
    file_job *job = context;
    file_thread *own = tow__heap_allocate(1, sizeof *own);
    tow_status status = TOW_ERROR_OUT_OF_MEMORY;
    if (own) {
        own->workspace = (tow__file_workspace){0};
        status = move_boxes(job, own);
        tow__file_workspace_free(&own->workspace);
        tow__heap_free(own);
    }
    if (status != TOW_OK && !atomic_exchange(&job->has_failed, true))
        tow__error_save(&job->error, status);
}

tow_status tow__file_engine_run(const tow__copy_call *call, tow__file_backlog *backlog, tow_status status) {
    if (!backlog->first)
        return status;
    file_job job = {.first = backlog->first, .fault = call->fault};
    int64_t boxes = 0, threads = call->runtime->host_threads;
    for (const file_work *work = job.first; work && boxes < threads; work = work->next)
        boxes += work->chunking.count;
    if (status == TOW_OK)
        tow__workers_run(boxes < threads ? boxes : threads, (uint32_t)threads, run_thread, &job);
    for (file_work *work = job.first, *next; work; work = next) {
        next = work->next;
        tow__heap_free(work);
    }
    *backlog = (tow__file_backlog){0};
    return job.has_failed ? tow__error_restore(&job.error) : status;
}

/* Two boxes for each thread even out their speeds. */
static int64_t box_bytes(const tow__transfer *transfer, uint32_t threads) {
    int64_t bytes = tow__transfer_widest_bytes(transfer) / (2 * (int64_t)threads);
    bytes = bytes < TOW__FILE_BOX_LEAST_BYTES ? TOW__FILE_BOX_LEAST_BYTES : bytes;
    return bytes > TOW__FILE_BOX_MOST_BYTES ? TOW__FILE_BOX_MOST_BYTES : bytes - bytes % TOW__FILE_ALIGNMENT;
}

tow_status tow__file_engine_move(const tow__step *step, const tow__transfer *transfer, tow__file *dst,
                                 tow__file *src) {
    file_work *work = tow__heap_allocate(1, sizeof *work);
    if (!work)
        return TOW_ERROR_OUT_OF_MEMORY;
    work->next = NULL;
    work->dst = dst;
    work->src = src;
    work->host_flags = step->host_flags;
    atomic_init(&work->next_box, 0);
    tow__transfer_assign(&work->transfer, transfer);
    /* What a skipped source position left in a thread's memory must not move on. */
    for (int i = 0; i < transfer->layout.count; i++) {
        work->guards[i] = transfer->layout.axes[i].src;
        work->guards[i].check_only = 1;
    }
    tow__chunking_fit(transfer, (tow__packing){.like_dst = dst != NULL},
                      dst && src ? TOW__FILE_LONG_RUN_BYTES : TOW__CHUNK_MINOR_RUN_BYTES,
                      box_bytes(transfer, step->call->runtime->host_threads), &work->chunking);
    tow__file_backlog own = {0}, *backlog = step->backlog ? step->backlog : &own;
    *(backlog->first ? &backlog->last->next : &backlog->first) = work;
    backlog->last = work;
    return tow__file_engine_run(step->call, &own, TOW_OK);
}
