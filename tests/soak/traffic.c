#include "soak/traffic.h"

#define CELL_BYTES (SCENE_BYTES / SOAK_CELLS)

static tow_stream *any_stream(const traffic *self, test_random *random) {
    return self->streams[random_between(random, 0, SOAK_STREAMS - 1)];
}

static void add_one(tow_stream *stream, const tow_view *view) {
    kernel_launch(stream, (test_kernel){.dst = tow_view_address(view),
                                        .rows = 1,
                                        .width = (uint32_t)view->shape[0],
                                        .keep = 1,
                                        .add = 1});
}

static void increment(tow_stream *stream, const tow_view *view) {
    tow_lease *lease = scene_acquire(stream, view, TOW_WRITE);
    add_one(stream, view);
    CHECK_OK(tow_release(lease));
}

/* ---- Shared counters --------------------------------------------------------------------------------- */

static void count_release(void *self) {
    ((traffic *)self)->unreleased--;
}

static void increment_through_a_wrap(traffic *self, tow_stream *stream, const tow_view *cells) {
    tow_wrap_options options = {.size = sizeof options, .release = count_release, .context = self};
    tow_view alias = *cells;
    alias.offset = 0;
    self->unreleased++;
    CHECK_OK(tow_buffer_wrap(self->in->runtime, tow_view_address(cells), (uint64_t)cells->shape[0], &options,
                             &alias.buffer));
    increment(stream, &alias);
    scene_free(&alias);
}

static void increment_cells(traffic *self, int64_t counter, tow_stream *stream, test_random *random) {
    int64_t first = random_between(random, 0, SOAK_CELLS - 1);
    int64_t last = random_between(random, first, SOAK_CELLS - 1);
    tow_view cells = scene_part(&self->counters[counter], first * CELL_BYTES, (last + 1) * CELL_BYTES);
    if (random_one_in(random, 4))
        increment_through_a_wrap(self, stream, &cells);
    else
        increment(stream, &cells);
    for (int64_t cell = first; cell <= last; cell++)
        self->increments[counter][cell]++;
}

static void read_counter(const traffic *self, int64_t counter, tow_stream *stream, test_random *random) {
    if (random_one_in(random, 3)) {
        tow_view scratch = scene_allocate(self->in, TOW_MEMORY_DEVICE, 0, stream);
        tow_ticket *ticket;
        tow_copy_options options = {.size = sizeof options, .out_ticket = &ticket};
        CHECK_OK(tow_copy(&scratch, &self->counters[counter], stream, &options));
        tow_ticket_free(ticket);
        scene_free(&scratch);
        return;
    }
    int64_t start = random_between(random, 0, SCENE_BYTES - 1);
    tow_view part = scene_part(&self->counters[counter], start, start + 8);
    CHECK_OK(tow_release(scene_acquire(stream, &part, TOW_READ)));
}

/* ---- Journeys ---------------------------------------------------------------------------------------- */

static tow_view cells_of(const tow_view *view) {
    tow_view cells;
    CHECK_OK(tow_view_dense(&cells, view->buffer, CELL_BYTES, 1, (int64_t[]){SOAK_CELLS}));
    return cells;
}

/* Every byte of a parcel is the same, so any order of its cells will do. */
static void send(const traffic *self, const tow_view *dst, const tow_view *src, test_random *random) {
    tow_stream *stream = any_stream(self, random);
    tow_view to = cells_of(dst), from = cells_of(src);
    int64_t kind = random_between(random, 0, 7);
    if (kind == 0) {
        tow_copy_options options = {.size = sizeof options, .src_index_count = 1};
        options.src_index = &(tow_index){0, &self->reversal};
        CHECK_OK(tow_copy(&to, &from, stream, &options));
    } else if (kind == 1) {
        tow_view halves[] = {scene_part(&to, 0, SOAK_CELLS / 2), scene_part(&to, SOAK_CELLS / 2, SOAK_CELLS),
                             scene_part(&from, 0, SOAK_CELLS / 2)};
        tow_copy_pair pairs[] = {{&halves[0], &halves[2]}, {&halves[1], &halves[2]}};
        CHECK_OK(tow_copy_many(pairs, 2, stream, NULL));
    } else {
        CHECK_OK(tow_view_slice(&from, 0, TOW_SLICE_OPEN, TOW_SLICE_OPEN, kind % 2 ? 1 : -1));
        CHECK_OK(tow_copy(&to, &from, stream, NULL));
    }
}

static void increment_as_a_consumer(tow_stream *stream, const tow_view *view) {
    tow_export *lent;
    CHECK_OK(tow_export_create(stream, &(tow_use){view, TOW_WRITE}, &lent));
    add_one(stream, view);
    tow_export_free(lent);
}

static void journey(traffic *self, int thread, tow_stream *stream, test_random *random) {
    tow_memory memory = random_one_in(random, 8) ? TOW_MEMORY_PINNED : TOW_MEMORY_DEVICE;
    tow_view stop = scene_allocate(self->in, memory, 0, NULL);
    send(self, &stop, &self->parcels[thread], random);
    if (random_one_in(random, 4))
        increment_as_a_consumer(stream, &stop);
    else
        increment(stream, &stop);
    send(self, &self->parcels[thread], &stop, random);
    scene_free(&stop);
    self->journeys[thread]++;
}

/* ---- The whole --------------------------------------------------------------------------------------- */

int traffic_step(traffic *self, int thread, test_random *random) {
    tow_stream *stream = any_stream(self, random), *passing = NULL;
    if (random_one_in(random, 1000)) {
        CHECK_OK(tow_stream_create(self->in->runtime, 0, &passing));
        stream = passing;
    }
    int64_t counter = random_between(random, 0, SOAK_COUNTERS - 1);
    int64_t kind = random_between(random, 0, 7);
    if (kind == 0)
        journey(self, thread, stream, random);
    else if (kind <= 2)
        increment_cells(self, counter, stream, random);
    else
        read_counter(self, counter, stream, random);
    tow_stream_free(passing);
    return kind == 0 ? 3 : 1;
}

static tow_view zeroed(const scene *in) {
    tow_view view = scene_allocate(in, TOW_MEMORY_DEVICE, 0, NULL);
    scene_write(in->first, &view, 0);
    return view;
}

void traffic_open(traffic *self, scene *in) {
    int32_t positions[SOAK_CELLS];
    self->in = in;
    for (int i = 0; i < SOAK_STREAMS; i++)
        CHECK_OK(tow_stream_create(in->runtime, 0, &self->streams[i]));
    for (int i = 0; i < SOAK_COUNTERS; i++)
        self->counters[i] = zeroed(in);
    for (int i = 0; i < SOAK_THREADS; i++)
        self->parcels[i] = zeroed(in);
    for (int i = 0; i < SOAK_CELLS; i++)
        positions[i] = -1 - i;
    CHECK_OK(tow_view_dense(&self->reversal, in->a.buffer, sizeof *positions, 1, (int64_t[]){SOAK_CELLS}));
    CHECK_OK(tow_memcpy(in->runtime, tow_view_address(&in->a), positions, sizeof positions, 0));
}

void traffic_close(traffic *self) {
    for (int i = 0; i < SOAK_COUNTERS; i++) {
        for (int64_t cell = 0; cell < SOAK_CELLS; cell++) {
            tow_view part = scene_part(&self->counters[i], cell * CELL_BYTES, (cell + 1) * CELL_BYTES);
            CHECK_HOLDS(&part, (uint8_t)self->increments[i][cell]);
        }
        scene_free(&self->counters[i]);
    }
    for (int i = 0; i < SOAK_THREADS; i++) {
        CHECK_HOLDS(&self->parcels[i], (uint8_t)self->journeys[i]);
        scene_free(&self->parcels[i]);
    }
    for (int i = 0; i < SOAK_STREAMS; i++) {
        CHECK_OK(tow_stream_synchronize(self->streams[i]));
        tow_stream_free(self->streams[i]);
    }
    CHECK_OK(tow_poll(self->in->runtime, NULL));
    CHECK_EQUAL(self->unreleased, 0);
}
