/* The calls that a random program is made of. */
#include "programs/world.h"

#include "support/kernel.h"
#include "support/native.h"

#include <unistd.h>

#define MOST_PAIRS 12

/* One step's cast: two arrays, which may be one, and two streams, either of which may be the host. */
typedef struct step {
    world *in;
    test_random *random;
    array *dst;
    array *src;
    tow_stream *stream;
    tow_stream *other;
    tow_buffer *borrowed[2 * MOST_PAIRS + 2 * RANK]; /* freed as soon as the call returns */
    int borrowed_count;
} step;

static int64_t between(const step *self, int64_t least, int64_t most) {
    return random_between(self->random, least, most);
}

static bool one_in(const step *self, int64_t n) {
    return random_one_in(self->random, n);
}

/* The array's own buffer, or now and then a wrap of the same bytes. */
static tow_buffer *buffer_of(step *self, const array *place) {
    if (!one_in(self, 8))
        return place->buffer;
    tow_buffer *alias;
    CHECK_OK(
        tow_buffer_wrap(self->in->runtime, tow_buffer_address(place->buffer), self->in->bytes, NULL, &alias));
    return self->borrowed[self->borrowed_count++] = alias;
}

/* ---- Views ------------------------------------------------------------------------------------------- */

static void shuffle(const step *self, int64_t *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        int64_t other = between(self, 0, i);
        values[i] = other == i ? i : values[other];
        values[other] = i;
    }
}

static void draw_shape(const step *self, int64_t shape[RANK]) {
    for (int axis = 0; axis < RANK; axis++)
        shape[axis] = one_in(self, 2) ? SIDE : one_in(self, 60) ? 0 : between(self, 1, SIDE);
}

static void select_from(step *self, selection *side, array *place, const int64_t shape[RANK],
                        bool is_source) {
    int64_t order[RANK] = {2, 1, 0};
    bool plain = one_in(self, 3);
    if (!plain)
        shuffle(self, order, RANK);
    side->shadow = place->shadow;
    side->view = (tow_view){.buffer = buffer_of(self, place), .item_size = self->in->item_size, .rank = RANK};
    for (int axis = 0; axis < RANK; axis++) {
        int64_t stride = self->in->item_size * (order[axis] == 0 ? 1 : order[axis] == 1 ? SIDE : SIDE * SIDE);
        int64_t last = shape[axis] > 0 ? shape[axis] - 1 : 0;
        int64_t pace = plain                           ? 1
                       : is_source && one_in(self, 10) ? 0
                       : 2 * last < SIDE               ? between(self, 1, 2)
                                                       : 1;
        bool reversed = !plain && one_in(self, 4);
        side->view.offset +=
            (between(self, 0, SIDE - 1 - pace * last) + (reversed ? pace * last : 0)) * stride;
        side->view.strides[axis] = (reversed ? -pace : pace) * stride;
        side->view.shape[axis] = side->counts[axis] = shape[axis];
        for (int64_t i = 0; i < SIDE; i++)
            side->positions[axis][i] = i;
    }
}

typedef struct indexed {
    selection side;
    tow_view positions[RANK];
    tow_index index[RANK];
    uint32_t count;
} indexed;

/* Puts the positions in any memory, by a copy on the other stream that may still be pending. */
static void store_positions(step *self, tow_view *view, const int64_t *positions, int64_t count) {
    int32_t narrow[SIDE];
    for (int64_t i = 0; i < count; i++)
        narrow[i] = (int32_t)positions[i];
    int64_t size = one_in(self, 2) ? 4 : 8;
    tow_memory memory;
    tow_buffer *buffer =
        world_allocate(self->in, SIDE * sizeof *positions, self->other, self->random, &memory);
    world_upload(self->in, buffer, size == 4 ? (const void *)narrow : positions, (uint64_t)(size * count),
                 self->other);
    CHECK_OK(tow_view_dense(view, buffer, size, 1, &count));
    self->borrowed[self->borrowed_count++] = buffer;
}

static void select_indexed(step *self, indexed *out, array *place, const int64_t shape[RANK],
                           bool is_source) {
    bool has_index[RANK];
    int64_t extents[RANK];
    bool any = one_in(self, 5);
    for (int axis = 0; axis < RANK; axis++) {
        has_index[axis] = any && one_in(self, 2);
        extents[axis] = has_index[axis] ? SIDE : shape[axis];
    }
    select_from(self, &out->side, place, extents, is_source);
    out->count = 0;
    for (int32_t axis = 0; axis < RANK; axis++) {
        if (!has_index[axis])
            continue;
        int64_t *positions = out->side.positions[axis];
        shuffle(self, positions, SIDE); /* a destination's must not repeat */
        for (int64_t i = 0; i < SIDE; i++)
            positions[i] =
                (is_source ? between(self, 0, SIDE - 1) : positions[i]) - (one_in(self, 4) ? SIDE : 0);
        out->side.counts[axis] = shape[axis];
        store_positions(self, &out->positions[axis], positions, shape[axis]);
        out->index[out->count++] = (tow_index){axis, &out->positions[axis]};
    }
}

/* ---- Copies ------------------------------------------------------------------------------------------ */

static void copy(step *self) {
    int64_t shape[RANK];
    indexed dst;
    indexed src;
    tow_ticket *ticket = NULL;
    draw_shape(self, shape);
    select_indexed(self, &dst, self->dst, shape, false);
    select_indexed(self, &src, self->src, shape, true);
    tow_copy_options options = {.size = sizeof options,
                                .dst_index = dst.index,
                                .src_index = src.index,
                                .dst_index_count = dst.count,
                                .src_index_count = src.count};
    options.out_ticket = one_in(self, 10) ? &ticket : NULL;
    CHECK_OK(tow_copy(&dst.side.view, &src.side.view, self->stream, &options));
    oracle_copy(&dst.side, &src.side);
    if (ticket)
        CHECK_OK(tow_ticket_wait(ticket, self->other));
    tow_ticket_free(ticket);
}

static void fill(step *self) {
    int64_t shape[RANK];
    indexed dst;
    uint8_t item[MOST_ITEM_SIZE];
    random_bytes(self->random, item, sizeof item);
    draw_shape(self, shape);
    select_indexed(self, &dst, self->dst, shape, false);
    tow_copy_options options = {.size = sizeof options, .dst_index = dst.index, .dst_index_count = dst.count};
    CHECK_OK(tow_fill(&dst.side.view, item, self->stream, &options));
    oracle_fill(&dst.side, item);
    memset(item, 0xee, sizeof item);
}

/* Directly, or through a plan that is freed while its work is pending. */
static void issue_batch(step *self, const tow_copy_pair *pairs, int64_t count, tow_copy_options options) {
    options.size = sizeof options;
    options.max_processors = one_in(self, 4) ? (uint32_t)between(self, 1, 3) : 0;
    if (one_in(self, 2)) {
        CHECK_OK(tow_copy_many(pairs, (size_t)count, self->stream, &options));
        return;
    }
    tow_plan *plan;
    CHECK_OK(tow_plan_create(pairs, (size_t)count, &options, &plan));
    tow_copy_options again = {.size = sizeof again,
                              .flags = options.flags & TOW_COPY_SRC_PAIRED,
                              .src_index = options.src_index,
                              .src_index_count = options.src_index_count};
    CHECK_OK(tow_plan_run(plan, self->stream, one_in(self, 2) ? &again : NULL));
    tow_plan_free(plan);
}

/* Narrows a side to one position on each of its first two axes. */
static selection pick_row(const selection *side, int64_t first, int64_t second) {
    selection row = *side;
    row.counts[0] = row.counts[1] = 1;
    row.positions[0][0] = first;
    row.positions[1][0] = second;
    return row;
}

/* A batch whose pairs share paired indices with padding: (block, offset) on both sides. */
static void copy_paired(step *self) {
    enum {
        MOST_LAYERS = 3,
        PADDING = -1
    };
    int64_t rows = between(self, 1, SIDE), values[2][2][SIDE], cells[SIDE * SIDE];
    tow_view positions[2][2];
    tow_index indices[2][2];
    for (int side = 0; side < 2; side++) {
        shuffle(self, cells, (int64_t)SIDE * SIDE);
        for (int axis = 0; axis < 2; axis++) {
            for (int64_t i = 0; i < rows; i++)
                values[side][axis][i] = one_in(self, 12) ? PADDING
                                        : axis == 0      ? cells[i] / SIDE
                                                         : cells[i] % SIDE;
            store_positions(self, &positions[side][axis], values[side][axis], rows);
            indices[side][axis] = (tow_index){axis, &positions[side][axis]};
        }
    }
    selection sides[MOST_LAYERS][2];
    tow_copy_pair pairs[MOST_LAYERS];
    /* With one array, the rows of a pair could overwrite each other's sources, which the oracle does not
     * follow. */
    int64_t count = self->dst == self->src ? 0 : between(self, 1, MOST_LAYERS),
            shape[RANK] = {SIDE, SIDE, between(self, 1, 2)};
    for (int64_t k = 0; k < count; k++) {
        select_from(self, &sides[k][0], self->dst, shape, false);
        select_from(self, &sides[k][1], self->src, shape, true);
        pairs[k] = (tow_copy_pair){&sides[k][0].view, &sides[k][1].view};
        for (int64_t i = 0; i < rows; i++) {
            selection to = pick_row(&sides[k][0], values[0][0][i], values[0][1][i]);
            selection from = pick_row(&sides[k][1], values[1][0][i], values[1][1][i]);
            if ((values[0][0][i] | values[0][1][i] | values[1][0][i] | values[1][1][i]) != PADDING)
                oracle_copy(&to, &from);
        }
    }
    issue_batch(self, pairs, count,
                (tow_copy_options){.flags = TOW_COPY_DST_PAIRED | TOW_COPY_SRC_PAIRED,
                                   .dst_index = indices[0],
                                   .src_index = indices[1],
                                   .dst_index_count = 2,
                                   .src_index_count = 2,
                                   .skip_index = &(int64_t){PADDING}});
}

static void copy_many(step *self) {
    selection sides[MOST_PAIRS][2];
    tow_copy_pair pairs[MOST_PAIRS];
    int64_t count = between(self, 1, one_in(self, 3) ? MOST_PAIRS : 3);
    for (int64_t i = 0; i < count; i++) {
        int64_t shape[RANK];
        bool backwards = one_in(self, 4);
        draw_shape(self, shape);
        shape[0] = between(self, 1, 2); /* thin, so that many pairs are independent */
        select_from(self, &sides[i][0], backwards ? self->src : self->dst, shape, false);
        select_from(self, &sides[i][1], backwards ? self->dst : self->src, shape, true);
        pairs[i] = (tow_copy_pair){&sides[i][0].view, &sides[i][1].view};
        oracle_copy(&sides[i][0], &sides[i][1]);
    }
    issue_batch(self, pairs, count, (tow_copy_options){0});
}

static void copy_raw(step *self) {
    int64_t bytes = between(self, 0, (int64_t)self->in->bytes);
    int64_t to = between(self, 0, (int64_t)self->in->bytes - bytes);
    int64_t from = between(self, 0, (int64_t)self->in->bytes - bytes);
    CHECK_OK(tow_memcpy(self->in->runtime, (uint8_t *)tow_buffer_address(self->dst->buffer) + to,
                        (uint8_t *)tow_buffer_address(self->src->buffer) + from, (uint64_t)bytes, 0));
    memmove(self->dst->shadow + to, self->src->shadow + from, (size_t)bytes);
}

/* ---- The program's own kernels ----------------------------------------------------------------------- */

static bool reaches(tow_stream *stream, const array *place) {
    return stream ? tow_buffer_reach(place->buffer, tow_stream_device(stream)) == TOW_OK
                  : place->memory != TOW_MEMORY_DEVICE;
}

typedef struct launch {
    tow_view dst;
    tow_view src;
    tow_use uses[2];
    size_t use_count;
    test_kernel real;
    test_kernel shadow;
} launch;

static tow_view draw_box(step *self, const array *place, int64_t rows, int64_t width) {
    int64_t pitch = self->in->item_size * SIDE * SIDE;
    int64_t offset = between(self, 0, SIDE - rows) * pitch;
    offset += between(self, 0, pitch - width);
    return (tow_view){.buffer = buffer_of(self, place),
                      .offset = offset,
                      .item_size = 1,
                      .rank = 2,
                      .shape = {rows, width},
                      .strides = {pitch, 1}};
}

/* False if the stream cannot touch the destination. */
static bool draw_launch(step *self, launch *out) {
    if (!reaches(self->stream, self->dst))
        return false;
    int64_t rows = between(self, 1, SIDE);
    int64_t width = between(self, 1, self->in->item_size * SIDE * SIDE);
    out->dst = draw_box(self, self->dst, rows, width);
    out->src = draw_box(self, self->src, rows, width);
    out->uses[0] = (tow_use){&out->dst, TOW_WRITE};
    out->uses[1] = (tow_use){&out->src, TOW_READ};
    out->use_count = self->src != self->dst && reaches(self->stream, self->src) ? 2 : 1;
    uint32_t add = (uint32_t)between(self, 1, 255);
    out->real = (test_kernel){tow_view_address(&out->dst),
                              NULL,
                              out->dst.strides[0],
                              out->src.strides[0],
                              (uint32_t)rows,
                              (uint32_t)width,
                              3,
                              add};
    out->shadow = out->real;
    out->shadow.dst = self->dst->shadow + out->dst.offset;
    if (out->use_count == 2) {
        out->real.src = tow_view_address(&out->src);
        out->shadow.src = self->src->shadow + out->src.offset;
    }
    return true;
}

static void run(const step *self, const launch *work) {
    kernel_launch(self->stream, work->real);
    kernel_apply(&work->shadow);
}

static void lease(step *self) {
    launch work;
    tow_lease *held;
    if (!draw_launch(self, &work))
        return;
    tow_status status =
        one_in(self, 4) ? tow_try_acquire(self->stream, work.uses, work.use_count, &held) : TOW_BUSY;
    CHECK_OK(status == TOW_BUSY ? tow_acquire(self->stream, work.uses, work.use_count, &held) : status);
    run(self, &work);
    CHECK_OK(tow_release(held));
}

static void lease_by_halves(step *self) {
    launch work;
    if (!draw_launch(self, &work))
        return;
    CHECK_OK(tow_wait(self->stream, work.uses, work.use_count));
    run(self, &work);
    CHECK_OK(tow_record(self->stream, work.uses, work.use_count));
}

static void lend(step *self) {
    launch work;
    tow_export *lent[2] = {0};
    if (!draw_launch(self, &work))
        return;
    for (size_t i = 0; i < work.use_count; i++)
        CHECK_OK(tow_export_create(self->stream, &work.uses[i], &lent[i]));
    run(self, &work);
    if (one_in(self, 3))
        world_check_array(self->in, self->dst, self->other);
    tow_export_free(lent[0]);
    tow_export_free(lent[1]);
}

/* ---- The rest ---------------------------------------------------------------------------------------- */

static void replace_array(step *self) {
    world_replace_array(self->in, self->dst, self->other, self->stream, self->random);
}

static void check(step *self) {
    world_check_array(self->in, self->dst, self->stream);
}

static void housekeep(step *self) {
    if (one_in(self, 3))
        CHECK_OK(tow_stream_synchronize(self->stream));
    else if (one_in(self, 2))
        CHECK_OK(tow_poll(self->in->runtime, NULL));
    else
        CHECK_OK(tow_pool_trim(self->in->runtime, self->dst->memory, self->in->devices[0], 0));
}

static void dawdle(void *unused) {
    (void)unused;
    usleep(150);
}

/* The simulator runs work late by itself. */
static void hold_back(step *self) {
    if (self->stream && !native_simulator())
        CHECK_OK(tow_stream_call(self->stream, dawdle, NULL));
}

static const struct {
    void (*take)(step *);
    int weight;
} kinds[] = {
    {copy, 26},     {copy_paired, 4},     {fill, 6}, {copy_many, 8},      {copy_raw, 2},
    {lease, 18},    {lease_by_halves, 4}, {lend, 4}, {replace_array, 10}, {check, 3},
    {housekeep, 3}, {hold_back, 12},
};

/* Two of one kind, by address, and once if they are the same. */
static void lock_pair(pthread_rwlock_t *a, pthread_rwlock_t *b, int (*lock)(pthread_rwlock_t *)) {
    lock(a < b ? a : b);
    if (a != b)
        lock(a < b ? b : a);
}

void world_step(world *self, test_random *random) {
    lane *first = &self->lanes[random_between(random, 0, STREAMS - 1)];
    lane *second = &self->lanes[random_between(random, 0, STREAMS - 1)];
    if (random_one_in(random, 25)) {
        pthread_rwlock_wrlock(&first->lock);
        world_replace_stream(self, first, random);
        pthread_rwlock_unlock(&first->lock);
        return;
    }
    size_t kind = 0;
    for (int64_t lot = random_between(random, 0, 99); lot >= kinds[kind].weight; kind++)
        lot -= kinds[kind].weight;
    step cast = {.in = self, .random = random};
    cast.dst = &self->arrays[random_between(random, 0, ARRAYS - 1)];
    cast.src = &self->arrays[random_between(random, 0, ARRAYS - 1)];
    lock_pair(&first->lock, &second->lock, pthread_rwlock_rdlock);
    lock_pair(&cast.dst->lock, &cast.src->lock,
              kinds[kind].take == lease ? pthread_rwlock_rdlock : pthread_rwlock_wrlock);
    cast.stream = random_one_in(random, 12) ? TOW_HOST : first->stream;
    cast.other = random_one_in(random, 12) ? TOW_HOST : second->stream;
    kinds[kind].take(&cast);
    for (int i = 0; i < cast.borrowed_count; i++)
        tow_buffer_free(cast.borrowed[i]);
    lock_pair(&cast.dst->lock, &cast.src->lock, pthread_rwlock_unlock);
    lock_pair(&first->lock, &second->lock, pthread_rwlock_unlock);
}
