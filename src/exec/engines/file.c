/* Moves a transfer to or from a file. Each thread takes a box at a time. Long runs go straight between the
 * file and memory. Any other box passes through the thread's own memory, where it is permuted or converted.
 */
#include "base/heap.h"
#include "exec/engines/engine.h"
#include "host/copy.h"
#include "plan/tuning.h"

typedef struct file_work {
    tow__boxed_transfer boxed; /* first, so that it stands for the whole */
    tow__file *dst;
    tow__file *src;
    uint32_t flags; /* TOW__RUNS_*, for runs that go straight */
    tow__lookup guards[TOW_MAX_RANK];
} file_work;

static bool goes_straight(const file_work *work, tow__box_mover *own) {
    if (work->boxed.transfer.converts || (work->dst && work->src))
        return false;
    tow__box_transfer(&work->boxed.transfer, &own->box, (tow__box_move){0}, &own->part);
    return own->part.layout.inner.rank == 0 || own->part.layout.inner.run >= TOW__FILE_LONG_RUN_BYTES;
}

static tow_status take_slot(tow__box_mover *own, tow__file_room room, tow__slot *out_slot) {
    void *memory;
    TOW__TRY(tow__file_workspace_take(&own->workspace, room, &memory));
    *out_slot = (tow__slot){(uintptr_t)memory, {.like_dst = room == TOW__ROOM_WRITTEN}};
    return TOW_OK;
}

static tow_status move_box(const tow__boxed_transfer *boxed, tow__box_mover *own) {
    const file_work *work = (const file_work *)boxed;
    const tow__indexed_layout *layout = &own->part.layout;
    if (goes_straight(work, own))
        return tow__file_move_runs(work->dst ? work->dst : work->src, work->dst, work->flags, layout,
                                   &own->workspace);
    tow__slot read, written;
    if (work->src) {
        TOW__TRY(take_slot(own, TOW__ROOM_READ, &read));
        tow__box_transfer(&work->boxed.transfer, &own->box,
                          (tow__box_move){.dst = &read, .phase = TOW__BEFORE_CONVERSION}, &own->part);
        TOW__TRY(tow__file_move_runs(work->src, false, 0, layout, &own->workspace));
    }
    if (work->dst)
        TOW__TRY(take_slot(own, TOW__ROOM_WRITTEN, &written));
    tow__box_move between = {work->dst ? &written : NULL, work->src ? &read : NULL, work->guards,
                             TOW__CONVERTS};
    tow__box_transfer(&work->boxed.transfer, &own->box, between, &own->part);
    tow__host_engine_run(&own->part, &own->workspace.fault, 1, work->dst ? 0 : work->boxed.host_flags);
    if (!work->dst)
        return TOW_OK;
    tow__box_transfer(&work->boxed.transfer, &own->box,
                      (tow__box_move){NULL, &written, work->guards, TOW__AFTER_CONVERSION}, &own->part);
    return tow__file_move_runs(work->dst, true, 0, layout, &own->workspace);
}

/* Two boxes for each thread even out their speeds. */
static int64_t box_bytes(const tow__transfer *transfer, uint32_t threads) {
    int64_t bytes = tow__transfer_widest_bytes(transfer) / (2 * (int64_t)threads);
    bytes = bytes < TOW__FILE_BOX_LEAST_BYTES ? TOW__FILE_BOX_LEAST_BYTES : bytes;
    return bytes > TOW__FILE_BOX_MOST_BYTES ? TOW__FILE_BOX_MOST_BYTES : bytes - bytes % TOW__FILE_ALIGNMENT;
}

tow_status tow__file_engine_move(const tow__step *step, const tow__transfer *transfer, tow__file *dst,
                                 tow__file *src, bool is_pinned) {
    file_work *work = tow__heap_allocate(1, sizeof *work);
    if (!work)
        return TOW_ERROR_OUT_OF_MEMORY;
    work->dst = dst;
    work->src = src;
    bool demotes = step->host_flags & (TOW__HOST_DEMOTE_DST | TOW__HOST_DEMOTE_SRC);
    work->flags = (demotes ? TOW__RUNS_DEMOTE : 0) | (is_pinned ? TOW__RUNS_PINNED : 0);
    work->boxed.move = move_box;
    work->boxed.host_flags = step->host_flags;
    tow__transfer_assign(&work->boxed.transfer, transfer);
    /* What a skipped source position left in a thread's memory must not move on. */
    for (int i = 0; i < transfer->layout.count; i++) {
        work->guards[i] = transfer->layout.axes[i].src;
        work->guards[i].check_only = 1;
    }
    tow__chunking_fit(transfer, (tow__packing){.like_dst = dst != NULL},
                      dst && src ? TOW__FILE_LONG_RUN_BYTES : TOW__CHUNK_MINOR_RUN_BYTES,
                      box_bytes(transfer, step->call->runtime->host_threads), &work->boxed.chunking);
    return tow__backlog_add(step->backlog, step->call, &work->boxed);
}
