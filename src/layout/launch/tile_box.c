/* Which boxes fit in a tile. */
#include "layout/launch/tile.h"

#include <stdlib.h>

enum {
    /* A gap this small is read with its neighbours anyway, being within their sectors. */
    SMALL_GAP_BYTES = TOW__SECTOR_BYTES,
    /* Shorter stretches of the destination are nearly all edge. */
    SHORTEST_LINE_BYTES = 32,
};

static int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static void sort_by_source(tow__tile_problem *problem) {
    for (int32_t a = 0; a < problem->rank; a++) {
        int32_t at = a;
        for (; at > 0 && llabs(problem->axes[problem->by_source[at - 1]].src_stride) >
                             llabs(problem->axes[a].src_stride);
             at--)
            problem->by_source[at] = problem->by_source[at - 1];
        problem->by_source[at] = (uint8_t)a;
    }
}

bool tow__tile_problem_make(const tow__layout *layout, bool by_runs, tow__tile_problem *problem) {
    uint32_t width = by_runs ? 1 : tow__alignment(tow__layout_bits(layout), 16);
    problem->width = width;
    problem->sector = TOW__PLAIN_STORES.sector;
    problem->group_bytes = TOW__PLAIN_STORES.group_bytes;
    problem->by_runs = by_runs;
    problem->dst = layout->dst;
    problem->src = layout->src;
    problem->rank = 0;
    if (layout->run > width)
        problem->axes[problem->rank++] = (tow__axis){layout->run >> __builtin_ctz(width), width, width};
    for (int32_t a = 0; a < layout->rank; a++)
        problem->axes[problem->rank++] = layout->axes[a];
    sort_by_source(problem);

    int32_t most = by_runs && problem->rank > 2 ? 2 : problem->rank;
    int64_t line_bytes = width;
    problem->line_rank = 0;
    while (problem->line_rank < most && problem->axes[problem->line_rank].dst_stride == line_bytes)
        line_bytes *= problem->axes[problem->line_rank++].extent;
    /* The kernel for runs takes the bytes of a run to be neighbours in shared memory too. */
    return line_bytes >= SHORTEST_LINE_BYTES && (!by_runs || layout->run >= 16);
}

static void measure_destination(const tow__tile_problem *problem, const tow__tile_box *box,
                                tow__tile_geometry *out) {
    const tow__axis *axes = problem->axes;
    int32_t cut = 0;
    uint32_t period = 1;
    while (cut + 1 < problem->line_rank && box->steps[cut] == axes[cut].extent && box->steps[cut + 1] > 1 &&
           (problem->by_runs || period * box->steps[cut] <= TOW__TILE_MAX_PERIOD))
        period *= box->steps[cut++];
    int64_t cut_bytes = axes[cut].dst_stride, row_bytes = cut_bytes * box->steps[cut], rows = 1;
    uint64_t bits = problem->dst | (uint64_t)row_bytes;
    for (int32_t a = cut + 1; a < problem->rank; a++) {
        rows *= box->steps[a];
        bits |= (uint64_t)axes[a].dst_stride;
    }
    out->halo = 0;
    if (box->skew) {
        uint32_t reach = problem->sector - tow__alignment(bits, problem->sector);
        uint32_t halo = (reach + (uint32_t)cut_bytes - 1) / (uint32_t)cut_bytes;
        out->halo = box->steps[cut] + halo <= axes[cut].extent ? halo : 0;
    }
    out->cut = cut;
    out->period = period;
    out->dst_row_bytes = (uint32_t)row_bytes;
    out->dst_rows = (uint32_t)rows;
    out->dst_alignment = tow__alignment(bits | (uint64_t)(cut_bytes * axes[cut].extent), problem->sector);
    out->dst_line_alignment = tow__alignment(bits, TOW__CACHE_LINE_BYTES);
    out->demand = larger(rows * larger(row_bytes, TOW__TILE_BYTES / TOW__TILE_MAX_DST_ROWS),
                         row_bytes + cut_bytes * out->halo);
}

/* Takes the axes into a source row for as long as they leave no more than small gaps. */
static int64_t measure_source_row(const tow__tile_problem *problem, const tow__tile_box *box,
                                  tow__tile_geometry *out) {
    int64_t span = problem->width, lead = 0;
    int32_t next = 0;
    for (; next < problem->rank; next++) {
        int32_t a = problem->by_source[next];
        int64_t stride = problem->axes[a].src_stride, further = tow__tile_loaded(box, out, a) - 1;
        if (further > 0 && (llabs(stride) > span + SMALL_GAP_BYTES || span > TOW__TILE_BYTES))
            break;
        out->shared_strides[a] = (uint32_t)stride;
        span += further * llabs(stride);
        lead += stride < 0 ? further * -stride : 0;
    }
    out->row_axes_from = (uint32_t)next;
    out->row_lead = (uint32_t)lead;
    out->row_span = (uint32_t)span;
    return span;
}

static uint32_t source_alignment(const tow__tile_problem *problem, const tow__tile_box *box,
                                 const tow__tile_geometry *geometry) {
    uint64_t bits = problem->src - geometry->row_lead;
    for (int32_t i = 0; i < problem->rank; i++) {
        int32_t a = problem->by_source[i];
        const tow__axis *axis = &problem->axes[a];
        int64_t last_origin = axis->extent - tow__tile_loaded(box, geometry, a);
        if (i >= (int32_t)geometry->row_axes_from)
            bits |= (uint64_t)axis->src_stride;
        else if (last_origin > 0)
            bits |= (uint64_t)(last_origin * axis->src_stride | box->steps[a] * axis->src_stride);
    }
    return tow__alignment(bits, TOW__CACHE_LINE_BYTES);
}

void tow__tile_measure(const tow__tile_problem *problem, const tow__tile_box *box, tow__tile_geometry *out) {
    measure_destination(problem, box, out);
    int64_t bytes = measure_source_row(problem, box, out), rows = 1;
    out->src_alignment = source_alignment(problem, box, out);
    /* Two rows must not share a chunk, at any alignment that they may have. */
    int64_t slack = 16 - smaller(out->src_alignment, 16), chunks = (bytes + slack + 15) / 16;
    for (int32_t i = (int32_t)out->row_axes_from; i < problem->rank; i++) {
        int32_t a = problem->by_source[i];
        int64_t loaded = tow__tile_loaded(box, out, a), stride = bytes + slack;
        stride += (problem->axes[a].src_stride - stride) & 15;
        out->shared_strides[a] = (uint32_t)stride;
        bytes += (loaded - 1) * stride;
        rows *= loaded;
    }
    out->src_rows = (uint32_t)rows;
    out->src_chunks = (uint32_t)chunks;
    out->demand = larger(larger(out->demand, bytes + slack),
                         rows * larger(16 * chunks, TOW__TILE_BYTES / TOW__TILE_MAX_SRC_ROWS));
}

typedef struct growth {
    const tow__tile_problem *problem;
    int64_t capacity;
    tow__tile_box *box;
    tow__tile_geometry *geometry;
} growth;

/* The positions of `stride` bytes that make whole `bytes`, a power of two. */
static int64_t granule(int64_t stride, uint32_t bytes) {
    return bytes >> __builtin_ctz(tow__alignment((uint64_t)stride, bytes));
}

/* The shortest step that cuts the axis into as few boxes as `most` does, and keeps their ends aligned. */
static int64_t even_step(const tow__axis *axis, int64_t most) {
    if (most >= axis->extent)
        return axis->extent;
    int64_t multiple = 1;
    for (uint32_t bytes = TOW__CACHE_LINE_BYTES; bytes > 1; bytes /= 2) {
        multiple = larger(granule(axis->dst_stride, bytes), granule(axis->src_stride, bytes));
        bool keeps_count = axis->extent <= tow__divide_up(axis->extent, most) * (most & -multiple);
        if (keeps_count || (most & (multiple - 1)) * 8 <= most)
            break;
        multiple = 1;
    }
    int64_t boxes = tow__divide_up(axis->extent, most & -multiple);
    return (tow__divide_up(axis->extent, boxes) + multiple - 1) & -multiple;
}

/* Lengthens the box along one axis, to `most` positions or as far as fits. Returns whether it then holds all.
 */
static bool extend(const growth *grown, int32_t a, int64_t most) {
    const tow__tile_problem *problem = grown->problem;
    tow__tile_box *box = grown->box;
    int64_t before = box->steps[a], others = problem->width;
    for (int32_t other = 0; other < problem->rank; other++)
        others *= other == a ? 1 : box->steps[other];
    most = smaller(most, grown->capacity / others);
    while (most > before) {
        int64_t step = even_step(&problem->axes[a], most);
        if (step <= before)
            break;
        box->steps[a] = (uint16_t)step;
        tow__tile_geometry geometry;
        tow__tile_measure(problem, box, &geometry);
        if (geometry.demand <= grown->capacity) {
            *grown->geometry = geometry;
            return step == problem->axes[a].extent;
        }
        most = step * grown->capacity / geometry.demand;
    }
    box->steps[a] = (uint16_t)before;
    return before == problem->axes[a].extent;
}

bool tow__tile_grow(const tow__tile_problem *problem, int64_t row_bytes, int64_t capacity, bool skew,
                    tow__tile_box *out_box, tow__tile_geometry *out_geometry) {
    *out_box = (tow__tile_box){.skew = skew};
    for (int32_t a = 0; a < problem->rank; a++)
        out_box->steps[a] = 1;
    tow__tile_measure(problem, out_box, out_geometry);
    if (out_geometry->demand > capacity)
        return false;
    growth grown = {problem, capacity, out_box, out_geometry};
    for (int32_t a = 0; a < problem->line_rank; a++) {
        int64_t wanted = tow__divide_up(row_bytes, problem->axes[a].dst_stride);
        if (!extend(&grown, a, wanted))
            break;
    }
    for (int32_t i = 0; i < problem->rank && extend(&grown, problem->by_source[i], INT64_MAX); i++)
        ;
    for (int32_t a = 0; a < problem->rank && extend(&grown, a, INT64_MAX); a++)
        ;
    return true;
}

int32_t tow__tile_order_grid(const tow__tile_problem *problem, const tow__tile_box *box, int32_t cut,
                             uint8_t *out_axes) {
    int32_t count = 0, along_source = cut;
    for (int32_t i = 0; box->order != TOW__TILE_DESTINATION_ORDER && along_source == cut && i < problem->rank;
         i++) {
        int32_t a = problem->by_source[i];
        along_source = box->steps[a] < problem->axes[a].extent ? a : cut;
    }
    bool source_first = box->order == TOW__TILE_SOURCE_FIRST;
    out_axes[count++] = (uint8_t)(source_first ? along_source : cut);
    if (along_source != cut)
        out_axes[count++] = (uint8_t)(source_first ? cut : along_source);
    for (int32_t a = cut + 1; a < problem->rank; a++)
        if (a != along_source && box->steps[a] < problem->axes[a].extent)
            out_axes[count++] = (uint8_t)a;
    return count;
}
