#include "exec/engines/file_runs.h"

#include "base/error.h"
#include "base/heap.h"
#include "host/copy.h"
#include "host/demote.h"
#include "host/lookup.h"
#include "plan/tuning.h"

#include <stdlib.h>

tow_status tow__file_workspace_take(tow__file_workspace *workspace, tow__file_room room, void **out_memory) {
    if (!workspace->rooms[room])
        workspace->rooms[room] = tow__heap_allocate_aligned(TOW__FILE_ALIGNMENT, TOW__FILE_BOUNCE_BYTES);
    *out_memory = workspace->rooms[room];
    return *out_memory ? TOW_OK : TOW_ERROR_OUT_OF_MEMORY;
}

void tow__file_workspace_free(tow__file_workspace *workspace) {
    for (int room = 0; room < TOW__ROOMS; room++)
        tow__heap_free(workspace->rooms[room]);
}

typedef struct file_walk {
    tow__file *file;
    bool writes;
    uint32_t flags;
    const tow__indexed_layout *layout;
    tow__file_workspace *workspace;
    /* The innermost axes that are read as one span, gaps and all. The outermost of them may take several. */
    int32_t span_rank;
    int64_t inner_span; /* the bytes that one position of that axis spans */
} file_walk;

static tow_status read_bytes(const file_walk *walk, uint64_t address, void *memory, uint64_t bytes) {
    void *bounce = NULL;
    if (tow__file_prefers_direct(walk->file, address, bytes))
        TOW__TRY(tow__file_workspace_take(walk->workspace, TOW__ROOM_BOUNCE, &bounce));
    return tow__file_read(walk->file, address, memory, bytes, bounce, walk->flags & TOW__RUNS_PINNED);
}

static void find_span(file_walk *walk) {
    const tow__layout *inner = &walk->layout->inner;
    int64_t span = inner->run;
    for (int32_t a = 0; a < inner->rank && span <= TOW__FILE_BOX_MOST_BYTES / 2; a++) {
        int64_t stride = llabs(inner->axes[a].src_stride);
        if (stride - span > TOW__FILE_GAP_BYTES)
            return;
        walk->span_rank = a + 1;
        walk->inner_span = span;
        span += stride * (inner->axes[a].extent - 1);
    }
}

static tow_status read_spans(const file_walk *walk, uint64_t dst, uint64_t src) {
    void *memory;
    TOW__TRY(tow__file_workspace_take(walk->workspace, TOW__ROOM_SPAN, &memory));
    tow__layout part = walk->layout->inner;
    part.rank = walk->span_rank;
    tow__axis *outer = &part.axes[part.rank - 1];
    int64_t extent = outer->extent, stride = llabs(outer->src_stride);
    int64_t most = stride > 0 ? (TOW__FILE_BOX_MOST_BYTES - walk->inner_span) / stride + 1 : extent;
    for (int64_t first = 0; first < extent; first += most) {
        outer->extent = extent - first < most ? extent - first : most;
        int64_t before = 0;
        for (int32_t a = 0; a < part.rank; a++)
            before -= part.axes[a].src_stride < 0 ? part.axes[a].src_stride * (part.axes[a].extent - 1) : 0;
        TOW__TRY(read_bytes(walk, src + (uint64_t)(first * outer->src_stride - before), memory,
                            (uint64_t)(walk->inner_span + stride * (outer->extent - 1))));
        part.dst = dst + (uint64_t)(first * outer->dst_stride);
        part.src = (uintptr_t)memory + (uint64_t)before;
        tow__host_copy(&part, 1, 0);
    }
    return TOW_OK;
}

static tow_status move_run(const file_walk *walk, uint64_t dst, uint64_t src, uint64_t bytes) {
    TOW__TRY(walk->writes
                 ? tow__file_write(walk->file, dst, (const void *)src, bytes, walk->flags & TOW__RUNS_PINNED)
                 : read_bytes(walk, src, (void *)dst, bytes));
    if (walk->flags & TOW__RUNS_DEMOTE)
        tow__host_demote(walk->writes ? src : dst, bytes);
    return TOW_OK;
}

static tow_status walk_plain(const file_walk *walk, int32_t rank, uint64_t dst, uint64_t src) {
    const tow__layout *inner = &walk->layout->inner;
    if (rank == 0)
        return move_run(walk, dst, src, (uint64_t)inner->run);
    if (rank == walk->span_rank)
        return read_spans(walk, dst, src);
    const tow__axis *axis = &inner->axes[rank - 1];
    for (int64_t i = 0; i < axis->extent; i++)
        TOW__TRY(walk_plain(walk, rank - 1, dst + (uint64_t)(i * axis->dst_stride),
                            src + (uint64_t)(i * axis->src_stride)));
    return TOW_OK;
}

static tow_status walk_position(const void *context, uint64_t dst, uint64_t src) {
    const file_walk *walk = context;
    return walk_plain(walk, walk->layout->inner.rank, dst, src);
}

tow_status tow__file_move_runs(tow__file *file, bool writes, uint32_t flags,
                               const tow__indexed_layout *layout, tow__file_workspace *workspace) {
    file_walk walk = {file, writes, flags, layout, workspace, 0, 0};
    if (!writes && layout->inner.run < TOW__FILE_LONG_RUN_BYTES)
        find_span(&walk);
    return tow__lookup_each(layout, &workspace->fault, walk_position, &walk);
}
