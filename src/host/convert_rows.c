#include "host/convert_rows.h"

#include "host/loops/loops.h"

enum {
    /* A row of this many items repays a call of each step, so it need not grow over a coefficient's axis. */
    LONG_ROW_ITEMS = 128,
    /* How far ahead a source that is not in the caches is fetched. On an EPYC, narrowing gains a tenth or
     * more. */
    AHEAD_BYTES = 8192,
};

/* The first `rank` axes of a layout, taken as one row. */
typedef struct row_shape {
    int rank;
    int64_t items;
} row_shape;

static row_shape find_row(const tow__transfer *transfer) {
    const tow__layout *layout = &transfer->layout.inner;
    const tow__conversion *conversion = &transfer->conversion;
    row_shape row = {0, 1};
    for (; row.rank < layout->rank; row.rank++) {
        const tow__axis *axis = &layout->axes[row.rank];
        bool varies = conversion->scale.axis == row.rank || conversion->bias.axis == row.rank;
        if (axis->dst_stride != row.items * layout->run ||
            axis->src_stride != row.items * tow__transfer_src_run(transfer) ||
            (varies && row.items >= LONG_ROW_ITEMS))
            break;
        row.items *= axis->extent;
    }
    return row;
}

int64_t tow__dense_row_items(const tow__transfer *transfer) {
    return transfer->layout.count > 0 ? 0 : find_row(transfer).items;
}

/* A coefficient, spelled out for the items of one piece of a row. */
typedef struct spelled {
    const tow__coefficient *given;
    int64_t step;     /* items of a row that share a number */
    int64_t extent;   /* 1 unless it varies within a row */
    uint64_t address; /* these two say what `numbers` holds */
    int64_t phase;
    union {
        float narrow[TOW__CHAIN_ITEMS];
        double wide[TOW__CHAIN_ITEMS];
    } numbers;
} spelled;

static void start_coefficient(spelled *coefficient, const tow__coefficient *given, const tow__layout *layout,
                              row_shape row) {
    bool within = given->axis != TOW__NO_AXIS && given->axis < row.rank;
    coefficient->given = given;
    coefficient->step = 1;
    coefficient->extent = within ? layout->axes[given->axis].extent : 1;
    coefficient->phase = -1;
    coefficient->address = 0;
    for (int i = 0; within && i < given->axis; i++)
        coefficient->step *= layout->axes[i].extent;
}

/* Gives `count` numbers, from item `first` of the row whose coefficients start at `address`. */
static const void *spell(spelled *coefficient, uint64_t address, int64_t first, int64_t count,
                         bool in_double) {
    const tow__coefficient *given = coefficient->given;
    int64_t size = in_double ? sizeof(double) : sizeof(float);
    int64_t phase = coefficient->extent > 1 ? first % (coefficient->step * coefficient->extent) : 0;
    if (address && coefficient->step == 1 && phase + count <= coefficient->extent &&
        (count == 1 || given->stride == size))
        return (const void *)(address + (uint64_t)(phase * given->stride));
    if (coefficient->phase == phase && coefficient->address == address)
        return &coefficient->numbers;
    coefficient->phase = phase;
    coefficient->address = address;
    for (int64_t i = 0, position = phase / coefficient->step, used = phase % coefficient->step; i < count;
         i++) {
        const void *at = (const void *)(address + (uint64_t)(position * given->stride));
        if (in_double)
            coefficient->numbers.wide[i] = address ? *(const double *)at : given->value;
        else
            coefficient->numbers.narrow[i] = address ? *(const float *)at : (float)given->value;
        if (++used == coefficient->step) {
            used = 0;
            position = position + 1 == coefficient->extent ? 0 : position + 1;
        }
    }
    return &coefficient->numbers;
}

typedef struct converter {
    const tow__chain *chain;
    const tow__layout *layout;
    const tow__loops *loops;
    row_shape row;
    int64_t piece; /* items */
    int64_t ahead; /* from a source byte to the one that is fetched with it, or 0 */
    bool stream;
    bool per_item;
    spelled coefficients[2];
} converter;

static void convert_row(converter *all, uint64_t dst, uint64_t src, const uint64_t *coefficients) {
    _Alignas(TOW__LINE_BYTES) double converted[TOW__CHAIN_ITEMS];
    tow__cast cast = all->chain->cast;
    int64_t dst_size = tow__scalar_bytes(cast.dst), src_size = tow__scalar_bytes(cast.src);
    tow__row_coefficients numbers = {.per_item = all->per_item};
    tow__prefetcher nothing = {0};
    /* The first piece ends where a line begins. Then no later store spans two, and whole lines can go past
     * the caches. */
    int64_t head = all->row.items > all->piece ? (int64_t)(dst % TOW__LINE_BYTES) / dst_size : 0;
    for (int64_t first = 0, count; first < all->row.items; first += count) {
        count = all->piece - (first == 0 ? head : 0);
        count = count < all->row.items - first ? count : all->row.items - first;
        if (cast.affine) {
            int64_t wanted = all->per_item ? (all->piece < all->row.items ? all->piece : all->row.items) : 1;
            numbers.scale = spell(&all->coefficients[0], coefficients[0], first, wanted, cast.in_double);
            numbers.bias = spell(&all->coefficients[1], coefficients[1], first, wanted, cast.in_double);
        }
        uint64_t to = dst + (uint64_t)(first * dst_size), from = src + (uint64_t)(first * src_size);
        for (int64_t at = 0; all->ahead && at < count * src_size; at += TOW__LINE_BYTES)
            __builtin_prefetch((const void *)(from + (uint64_t)(all->ahead + at)));
        bool buffered = all->stream || to == from;
        tow__chain_run(all->chain, buffered ? converted : (void *)to, (const void *)from, (size_t)count,
                       &numbers);
        if (buffered)
            all->loops->rows(&(tow__loop_work){to, (uintptr_t)converted, count * dst_size, 0, {1, 0, 0}},
                             all->stream, &nothing);
    }
}

static void walk(converter *all, int rank, uint64_t dst, uint64_t src, const uint64_t *coefficients) {
    if (rank == all->row.rank) {
        convert_row(all, dst, src, coefficients);
        return;
    }
    const tow__axis *axis = &all->layout->axes[rank - 1];
    uint64_t moved[2] = {coefficients[0], coefficients[1]};
    for (int64_t i = 0; i < axis->extent; i++) {
        walk(all, rank - 1, dst + (uint64_t)(i * axis->dst_stride), src + (uint64_t)(i * axis->src_stride),
             moved);
        for (int c = 0; c < 2; c++)
            moved[c] += all->coefficients[c].given->axis == rank - 1
                            ? (uint64_t)all->coefficients[c].given->stride
                            : 0;
    }
}

/* Short rows look some rows ahead, since the hardware does not follow their stride. */
static int64_t distance_ahead(const tow__transfer *transfer, row_shape row) {
    const tow__layout *layout = &transfer->layout.inner;
    int64_t row_bytes = row.items * tow__transfer_src_run(transfer);
    if (row.rank == layout->rank || row_bytes >= AHEAD_BYTES)
        return AHEAD_BYTES;
    const tow__axis *next = &layout->axes[row.rank];
    int64_t rows = AHEAD_BYTES / row_bytes, most = (next->extent + 3) / 4;
    return (rows < most ? rows : most) * next->src_stride;
}

void tow__convert_rows(const tow__chain *chain, const tow__transfer *transfer, bool stream) {
    const tow__conversion *conversion = &transfer->conversion;
    converter all;
    all.chain = chain;
    all.layout = &transfer->layout.inner;
    all.loops = tow__loops_current();
    all.row = find_row(transfer);
    all.stream = stream;
    all.ahead = stream ? distance_ahead(transfer, all.row) : 0;
    start_coefficient(&all.coefficients[0], &conversion->scale, all.layout, all.row);
    start_coefficient(&all.coefficients[1], &conversion->bias, all.layout, all.row);
    /* Pieces of whole periods are spelled out only once. */
    int64_t period = 1;
    for (const spelled *c = all.coefficients; c < all.coefficients + 2; c++)
        period = c->step * c->extent > period ? c->step * c->extent : period;
    all.per_item = period > 1;
    all.piece = period < TOW__CHAIN_ITEMS ? TOW__CHAIN_ITEMS - TOW__CHAIN_ITEMS % period : TOW__CHAIN_ITEMS;
    walk(&all, all.layout->rank, all.layout->dst, all.layout->src,
         (uint64_t[]){conversion->scale.address, conversion->bias.address});
}
