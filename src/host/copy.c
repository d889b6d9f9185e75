#include "host/copy.h"

#include "host/plan.h"
#include "layout/simplify.h"

#include <string.h>

enum {
    /* A fill copies a row of items over and over. It stays in the first-level cache. */
    FILL_ROW_BYTES = 8192,
    /* From here on glibc uses the processor's string moves. */
    CACHED_RUN_BYTES = 16384,
};

/* Copies the axes in use only, since a whole layout is larger than many a copy. */
static void assign(tow__layout *to, const tow__layout *from) {
    memcpy(to, from, offsetof(tow__layout, axes) + (size_t)from->rank * sizeof from->axes[0]);
}

static void copy_simple(const tow__layout *layout, uint32_t threads, bool stream) {
    if (layout->rank == 0 && !stream && tow__host_thread_count(layout->run, layout->run, threads) == 1) {
        memcpy((void *)layout->dst, (const void *)layout->src, (size_t)layout->run);
        return;
    }
    tow__host_plan plan;
    tow__host_plan_make(&plan, layout, stream);
    tow__host_plan_share(&plan, layout->dst, layout->src, threads);
}

static void copy_long_runs(const tow__layout *layout, uint32_t threads, bool stream, uint32_t flags) {
    bool is_cached = (flags & TOW__HOST_CACHE_LONG_RUNS) || !stream;
    tow__host_plan plan;
    tow__host_plan_make(&plan, layout, !is_cached);
    plan.method = is_cached ? TOW__HOST_CACHED_RUNS : plan.method;
    plan.demotes_dst = is_cached && (flags & TOW__HOST_DEMOTE_DST);
    plan.demotes_src = flags & TOW__HOST_DEMOTE_SRC;
    tow__host_plan_share(&plan, layout->dst, layout->src, threads);
}

static bool fills_dense_rows(const tow__layout *layout) {
    for (int i = 0; i < layout->rank; i++) {
        if (layout->axes[i].src_stride != 0)
            return false;
    }
    return layout->rank > 0 && layout->axes[0].dst_stride == layout->run && layout->run <= FILL_ROW_BYTES / 2;
}

/* Fills `pieces` stretches of `items` each, from item `first` on, in every row of the layout. */
static void fill_pieces(const tow__layout *layout, const void *row, int64_t first, int64_t items,
                        int64_t pieces, uint32_t threads, bool stream) {
    tow__layout part;
    assign(&part, layout);
    part.dst += first * layout->run;
    part.src = (uintptr_t)row;
    part.run *= items;
    part.axes[0] = (tow__axis){pieces, part.run, 0};
    if (tow__layout_simplify(&part))
        copy_simple(&part, threads, stream);
}

static void fill_dense_rows(const tow__layout *layout, uint32_t threads, bool stream) {
    _Alignas(TOW__LINE_BYTES) unsigned char row[FILL_ROW_BYTES];
    int64_t extent = layout->axes[0].extent;
    int64_t items = 1;
    memcpy(row, (const void *)layout->src, (size_t)layout->run);
    while (items < extent && 2 * items * layout->run <= FILL_ROW_BYTES) {
        int64_t added = items < extent - items ? items : extent - items;
        memcpy(row + items * layout->run, row, (size_t)(added * layout->run));
        items += added;
    }
    fill_pieces(layout, row, 0, items, extent / items, threads, stream);
    fill_pieces(layout, row, extent - extent % items, extent % items, 1, threads, stream);
}

static void simplify_and_copy(tow__layout *layout, uint32_t threads, uint32_t flags) {
    if (!tow__layout_simplify(layout))
        return;
    bool stream = tow__host_should_stream(tow__layout_bytes(layout), flags);
    if ((flags & ~(uint32_t)TOW__HOST_STREAM) && layout->run >= CACHED_RUN_BYTES)
        copy_long_runs(layout, threads, stream, flags);
    else if (fills_dense_rows(layout))
        fill_dense_rows(layout, threads, stream);
    else
        copy_simple(layout, threads, stream);
}

void tow__host_copy(const tow__layout *layout, uint32_t threads, uint32_t flags) {
    tow__layout copy;
    assign(&copy, layout);
    simplify_and_copy(&copy, threads, flags);
}

void tow__host_fill(const tow__layout *layout, const void *item, uint32_t threads, uint32_t flags) {
    tow__layout fill;
    assign(&fill, layout);
    fill.src = (uintptr_t)item;
    for (int i = 0; i < fill.rank; i++)
        fill.axes[i].src_stride = 0;
    simplify_and_copy(&fill, threads, flags);
}

const char *tow__host_architecture(void) {
    return tow__loops_current()->name;
}
