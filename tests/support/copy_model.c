#include "support/copy_model.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_POSITIONS = 1500,
    INDEX_ROOM = 16 << 10, /* the end of each arena */
    FILE_OFFSET = 100,
};

static int64_t pick(copy_model *model, int64_t least, int64_t most) {
    return random_between(&model->random, least, most);
}

static bool one_in(copy_model *model, int64_t n) {
    return random_one_in(&model->random, n);
}

/* ---- Arenas ---- */

static void add_arena(copy_model *model, tow_memory memory, int32_t device, bool wrapped) {
    model_arena *arena = &model->arenas[model->arena_count];
    size_t bytes = (size_t)model->arena_bytes;
    *arena = (model_arena){.memory = memory};
    if (wrapped) {
        tow_wrap_options options = {.size = sizeof options,
                                    .flags = memory == TOW_MEMORY_PINNED ? TOW_BUFFER_REGISTER : 0,
                                    .release = NULL,
                                    .context = NULL};
        CHECK(posix_memalign(&arena->own, 4096, bytes) == 0);
        CHECK_OK(tow_buffer_wrap(model->runtime, arena->own, bytes, &options, &arena->buffer));
    } else {
        tow_status status = tow_buffer_allocate(model->runtime, memory, device, bytes, NULL, &arena->buffer);
        if (status == TOW_ERROR_OUT_OF_MEMORY && memory == TOW_MEMORY_PINNED)
            return; /* the test has forbidden pinning */
        CHECK_OK(status);
    }
    arena->expected = malloc(bytes);
    CHECK(arena->expected);
    random_bytes(&model->random, arena->expected, bytes);
    CHECK_OK(tow_memcpy(model->runtime, tow_buffer_address(arena->buffer), arena->expected, bytes, 0));
    model->arena_count++;
}

static void add_file(copy_model *model) {
    model_arena *arena = &model->arenas[model->arena_count++];
    size_t bytes = (size_t)model->arena_bytes;
    *arena = (model_arena){.memory = TOW_MEMORY_FILE, .file = tmpfile(), .expected = malloc(bytes)};
    CHECK(arena->file && arena->expected);
    random_bytes(&model->random, arena->expected, bytes);
    CHECK(pwrite(fileno(arena->file), arena->expected, bytes, FILE_OFFSET) == (ssize_t)bytes);
    CHECK_OK(
        tow_buffer_wrap_file(model->runtime, fileno(arena->file), FILE_OFFSET, bytes, NULL, &arena->buffer));
}

void model_open(copy_model *model, const tow_runtime_options *options, uint64_t seed, int64_t arena_bytes) {
    *model = (copy_model){.seed = seed, .random = {seed}, .arena_bytes = arena_bytes};
    CHECK_OK(tow_open(options, &model->runtime));
    tow_runtime_info info = {.size = sizeof info};
    CHECK_OK(tow_runtime_query(model->runtime, &info));
    for (uint32_t i = 0; i < info.device_count && i < MODEL_MOST_DEVICES; i++) {
        add_arena(model, TOW_MEMORY_DEVICE, info.devices[i], false);
        CHECK_OK(tow_stream_create(model->runtime, info.devices[i], &model->streams[model->stream_count++]));
    }
    CHECK_OK(tow_stream_create(model->runtime, info.devices[0], &model->streams[model->stream_count++]));
    add_arena(model, TOW_MEMORY_DEVICE, info.devices[0], false);
    add_arena(model, TOW_MEMORY_PINNED, 0, false);
    add_arena(model, TOW_MEMORY_PINNED, 0, true);
    add_arena(model, TOW_MEMORY_PAGEABLE, 0, false);
    add_arena(model, TOW_MEMORY_PAGEABLE, 0, true);
    add_file(model);
}

void model_check(copy_model *model) {
    size_t bytes = (size_t)model->arena_bytes;
    unsigned char *got = malloc(bytes);
    CHECK(got);
    for (int i = 0; i < model->arena_count; i++) {
        const model_arena *arena = &model->arenas[i];
        if (arena->file)
            CHECK(pread(fileno(arena->file), got, bytes, FILE_OFFSET) == (ssize_t)bytes);
        else
            CHECK_OK(tow_memcpy(model->runtime, got, tow_buffer_address(arena->buffer), bytes, 0));
        if (memcmp(got, arena->expected, bytes) == 0)
            continue;
        size_t at = 0;
        while (got[at] == arena->expected[at])
            at++;
        FAIL("seed %" PRIu64 ", after step %" PRId64 ": byte %zu of arena %d (memory %u) is %d, not %d",
             model->seed, model->steps, at, i, arena->memory, got[at], arena->expected[at]);
    }
    free(got);
}

void model_close(copy_model *model) {
    model_check(model);
    tow_runtime_info info = {.size = sizeof info};
    CHECK_OK(tow_runtime_query(model->runtime, &info));
    for (int i = 0; i < model->arena_count; i++) {
        tow_buffer_info buffer = {.size = sizeof buffer};
        tow_pool_info pool = {.size = sizeof pool};
        CHECK_OK(tow_buffer_query(model->arenas[i].buffer, &buffer));
        if (buffer.memory != TOW_MEMORY_FILE)
            CHECK_OK(tow_pool_query(model->runtime, buffer.memory, buffer.device, &pool));
        CHECK(pool.staging_peak_bytes <= info.staging_limit);
        tow_buffer_free(model->arenas[i].buffer);
    }
    for (int i = 0; i < model->stream_count; i++)
        tow_stream_free(model->streams[i]);
    CHECK_OK(tow_close(model->runtime));
    for (int i = 0; i < model->arena_count; i++) {
        CHECK(!model->arenas[i].file || fclose(model->arenas[i].file) == 0);
        free(model->arenas[i].own);
        free(model->arenas[i].expected);
    }
}

static const model_arena *draw_arena(copy_model *model) {
    for (;;) {
        const model_arena *arena = &model->arenas[pick(model, 0, model->arena_count - 1)];
        if (!model->capturable || arena->memory < TOW_MEMORY_PAGEABLE)
            return arena;
    }
}

static unsigned char *expected_at(const copy_model *model, const tow_view *view) {
    int i = 0;
    while (model->arenas[i].buffer != view->buffer)
        i++;
    return model->arenas[i].expected + view->offset;
}

/* ---- Views ---- */

static void draw_shape(copy_model *model, int64_t bytes, tow_view *view) {
    static const int64_t items[] = {1, 1, 2, 2, 3, 4, 4, 4, 5, 8, 8, 12, 16, 24, 100, 257, 600};
    *view = (tow_view){.item_size = items[pick(model, 0, sizeof items / sizeof *items - 1)]};
    view->rank = (int32_t)(one_in(model, 16) ? pick(model, 28, TOW_MAX_RANK) : pick(model, 0, 4));
    int64_t room = bytes / view->item_size;
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t most = 1;
        while (most < room && (view->rank - axis == 1 || most * most < 2 * room))
            most *= 2;
        most = most > room ? room : most;
        view->shape[axis] = most < 1         ? 1
                            : view->rank > 4 ? pick(model, 1, most > 1 ? 2 : 1)
                                             : pick(model, (most + 1) / 2, most);
        room /= view->shape[axis];
    }
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t other = pick(model, 0, axis), extent = view->shape[axis];
        view->shape[axis] = view->shape[other];
        view->shape[other] = extent;
    }
    if (view->rank > 0 && one_in(model, 40))
        view->shape[pick(model, 0, view->rank - 1)] = 0;
}

/* Gives the axes strides, which are the stranger the lower `calm` is. Returns the bytes that they span. */
static int64_t draw_strides(copy_model *model, bool is_source, int64_t calm, tow_view *view) {
    int order[TOW_MAX_RANK];
    bool permuted = one_in(model, 2);
    for (int i = 0; i < view->rank; i++) {
        int other = permuted ? (int)pick(model, 0, i) : i;
        order[i] = view->rank - 1 - i;
        int axis = order[other];
        order[other] = order[i];
        order[i] = axis;
    }
    int64_t span = view->item_size;
    view->offset = 0;
    for (int i = 0; i < view->rank; i++) {
        int64_t stride = span, last = view->shape[order[i]] > 0 ? view->shape[order[i]] - 1 : 0;
        if (one_in(model, calm))
            stride += one_in(model, 3) ? pick(model, 1, 7) : view->item_size * pick(model, 1, 2);
        if (is_source && one_in(model, 3 * calm))
            stride = one_in(model, 4) ? stride / 2 : 0;
        span += stride * last;
        bool backwards = one_in(model, 2 * calm);
        view->strides[order[i]] = backwards ? -stride : stride;
        view->offset += backwards ? stride * last : 0;
    }
    return span;
}

static void draw_place(copy_model *model, const model_arena *arena, bool is_source, tow_view *view) {
    int64_t room = model->arena_bytes - (model->capturable ? INDEX_ROOM : 0);
    int64_t span;
    for (int64_t calm = one_in(model, 4) ? 50 : 3;
         (span = draw_strides(model, is_source, calm, view)) > room;)
        calm++;
    int64_t start = one_in(model, 8) ? (room - span) * pick(model, 0, 1) : pick(model, 0, room - span);
    view->offset += one_in(model, 4) ? start : start - start % 16;
    view->buffer = arena->buffer;
}

/* ---- Indices ---- */

static void write_positions(copy_model *model, const int64_t *values, int64_t count, bool on_device,
                            tow_view *view) {
    const model_arena *arena = draw_arena(model);
    while (arena->file || (on_device && arena->memory != TOW_MEMORY_DEVICE))
        arena = draw_arena(model);
    int64_t size = one_in(model, 2) ? 4 : 8, stride = size + (one_in(model, 4) ? 1 : 0);
    int64_t start = model->arena_bytes - INDEX_ROOM + model->index_bytes_used;
    bool backwards = count > 0 && one_in(model, 4);
    model->index_bytes_used += count * stride + 7 - (count * stride + 7) % 8;
    *view = (tow_view){.buffer = arena->buffer, .item_size = size, .rank = 1, .shape = {count}};
    view->offset = start + (backwards ? (count - 1) * stride : 0);
    view->strides[0] = backwards ? -stride : stride;
    for (int64_t i = 0; i < count; i++) {
        int32_t narrow = (int32_t)values[i];
        memcpy(expected_at(model, view) + i * view->strides[0],
               size == 4 ? (const void *)&narrow : &values[i], (size_t)size);
    }
    CHECK_OK(tow_memcpy(model->runtime, (char *)tow_buffer_address(arena->buffer) + start,
                        arena->expected + start, (uint64_t)(count * stride), 0));
}

/* Destination positions do not repeat, since the winner would be unspecified. */
static void draw_index(copy_model *model, model_step *step, int side, int axis, tow_view *view, uint32_t n) {
    static int64_t values[2 * MOST_POSITIONS];
    int64_t count = view->shape[axis];
    int64_t limit = side == 0 ? count + pick(model, 0, count / 4) : pick(model, 1, count + count / 4 + 1);
    for (int64_t i = 0; i < (side == 0 ? limit : count); i++) {
        int64_t other = pick(model, 0, i);
        values[i] = values[other];
        values[side == 0 ? other : i] =
            (side == 0 ? i : pick(model, 0, limit - 1)) - limit * one_in(model, 4);
    }
    bool bad = count > 0 && !model->capturable && one_in(model, 8);
    if (bad)
        values[pick(model, 0, count - 1)] = one_in(model, 2) ? limit + pick(model, 0, 99999) : -limit - 1;
    step->has_bad_index |= bad;
    view->shape[axis] = limit;
    write_positions(model, values, count, bad, &step->positions[side][n]);
    step->index[side][n] = (tow_index){axis - view->rank * one_in(model, 4), &step->positions[side][n]};
}

static uint32_t draw_indices(copy_model *model, model_step *step, int side, tow_view *view) {
    uint32_t count = 0;
    for (int axis = 0; axis < view->rank && count < MODEL_MOST_INDICES; axis++) {
        bool fits = view->shape[axis] <= MOST_POSITIONS &&
                    model->index_bytes_used + 9 * view->shape[axis] + 8 <= INDEX_ROOM;
        if (fits && one_in(model, 2))
            draw_index(model, step, side, axis, view, count++);
    }
    return count;
}

/* ---- Steps ---- */

/* Pages of two arenas, of which a few meet, or small copies of any kind between a few. */
static void draw_batch(copy_model *model, model_step *step) {
    const model_arena *to = draw_arena(model), *from = draw_arena(model);
    bool pages = one_in(model, 3);
    step->count = (int)pick(model, 0, MODEL_MOST_PAIRS);
    for (int i = 0; i < step->count; i++) {
        if (one_in(model, 12)) {
            to = draw_arena(model);
            from = draw_arena(model);
        }
        draw_shape(model, pick(model, 1, 600), &step->dst[i]);
        if (pages)
            step->dst[i] =
                (tow_view){.item_size = 4, .rank = 1, .shape = {pick(model, 1, 3) * 32}, .strides = {4}};
        step->src[i] = step->dst[i];
        if (pages) {
            step->dst[i].buffer = to->buffer;
            step->src[i].buffer = from->buffer;
            step->dst[i].offset = 128 * pick(model, 0, 200);
            step->src[i].offset = 128 * pick(model, 0, 200);
        } else {
            draw_place(model, to, false, &step->dst[i]);
            draw_place(model, from, true, &step->src[i]);
        }
    }
}

void model_draw(copy_model *model, model_step *step) {
    step->kind = one_in(model, 6) ? MODEL_FILL : one_in(model, 6) ? MODEL_BATCH : MODEL_COPY;
    step->options = (tow_copy_options){
        .size = sizeof step->options, .dst_index = step->index[0], .src_index = step->index[1]};
    step->has_bad_index = false;
    step->count = 1;
    if (!model->capturable)
        model->index_bytes_used = 0;
    if (step->kind == MODEL_BATCH) {
        draw_batch(model, step);
        return;
    }
    /* Indices may widen three axes by a quarter each, or double short ones. */
    bool indexed = one_in(model, 3);
    int64_t most = (model->arena_bytes - INDEX_ROOM) / (indexed ? 3 : 2);
    draw_shape(model, one_in(model, 4) ? pick(model, 1, 2000) : most, step->dst);
    step->src[0] = step->dst[0];
    if (indexed && one_in(model, 2))
        step->options.dst_index_count = draw_indices(model, step, 0, step->dst);
    if (indexed && step->kind == MODEL_COPY && (step->options.dst_index_count == 0 || one_in(model, 2)))
        step->options.src_index_count = draw_indices(model, step, 1, step->src);
    draw_place(model, draw_arena(model), false, step->dst);
    draw_place(model, draw_arena(model), true, step->src);
    random_bytes(&model->random, step->item, sizeof step->item);
}

tow_status model_issue(copy_model *model, const model_step *step, tow_stream *stream) {
    tow_copy_pair pairs[MODEL_MOST_PAIRS];
    tow_route_info info = {.size = sizeof info};
    model->steps++;
    switch (step->kind) {
    case MODEL_FILL:
        return tow_fill(step->dst, step->item, stream, &step->options);
    case MODEL_BATCH:
        for (int i = 0; i < step->count; i++)
            pairs[i] = (tow_copy_pair){&step->dst[i], &step->src[i]};
        return tow_copy_many(pairs, (size_t)step->count, stream, &step->options);
    case MODEL_COPY:
        break;
    }
    CHECK_OK(tow_explain(step->dst, step->src, stream, &step->options, &info));
    model->routes[info.route]++;
    model->overlaps += info.temporary_bytes > 0;
    return tow_copy(step->dst, step->src, stream, &step->options);
}

/* ---- The reference ---- */

#define SKIPPED INT64_MIN

/* Lists where each item of one side lies, in C order, relative to the view's offset. */
static int64_t *list_items(const copy_model *model, const tow_view *view, const tow_index *index,
                           uint32_t index_count, int64_t *out_count) {
    int64_t count = 1;
    int64_t *items = calloc(1, sizeof *items);
    for (int axis = 0; axis < view->rank; axis++) {
        const tow_view *positions = NULL;
        for (uint32_t i = 0; i < index_count; i++)
            if ((index[i].axis + view->rank) % view->rank == axis)
                positions = index[i].positions;
        int64_t limit = view->shape[axis], extent = positions ? positions->shape[0] : limit;
        int64_t *wider = calloc((size_t)(count * extent + 1), sizeof *wider);
        CHECK(items && wider);
        for (int64_t i = 0; i < extent; i++) {
            int64_t at = i;
            int32_t narrow;
            if (positions && positions->item_size == 4) {
                memcpy(&narrow, expected_at(model, positions) + i * positions->strides[0], sizeof narrow);
                at = narrow;
            } else if (positions) {
                memcpy(&at, expected_at(model, positions) + i * positions->strides[0], sizeof at);
            }
            at += at < 0 ? limit : 0;
            for (int64_t j = 0; j < count; j++)
                wider[j * extent + i] = items[j] == SKIPPED || at < 0 || at >= limit
                                            ? SKIPPED
                                            : items[j] + at * view->strides[axis];
        }
        free(items);
        items = wider;
        count *= extent;
    }
    *out_count = count;
    return items;
}

static int64_t apply_pair(const copy_model *model, const model_step *step, int pair) {
    const tow_view *dst = &step->dst[pair], *src = &step->src[pair];
    size_t size = (size_t)dst->item_size;
    int64_t count, to_count;
    int64_t *from = list_items(model, src, step->index[1], step->options.src_index_count, &count);
    int64_t *to = list_items(model, dst, step->index[0], step->options.dst_index_count, &to_count);
    CHECK_EQUAL(to_count, count);
    unsigned char *held = malloc((size_t)count * size + 1);
    CHECK(held);
    unsigned char *target = expected_at(model, dst), *source = expected_at(model, src);
    for (int64_t i = 0; i < count; i++)
        if (from[i] != SKIPPED)
            memcpy(held + (size_t)i * size, step->kind == MODEL_FILL ? step->item : source + from[i], size);
    for (int64_t i = 0; i < count; i++)
        if (from[i] != SKIPPED && to[i] != SKIPPED)
            memcpy(target + to[i], held + (size_t)i * size, size);
    free(held);
    free(to);
    free(from);
    return count;
}

void model_apply(copy_model *model, const model_step *step) {
    for (int pair = 0; pair < step->count; pair++)
        apply_pair(model, step, pair);
}

/* A bad index is reported exactly once: by the copy if that waited, else by the next wait. */
static void run_with_bad_index(copy_model *model, const model_step *step, tow_stream *stream) {
    tow_status status = model_issue(model, step, stream);
    if (status == TOW_OK && stream)
        status = tow_stream_synchronize(stream);
    if (apply_pair(model, step, 0) == 0) {
        CHECK_OK(status);
        return;
    }
    CHECK_ERROR(status, TOW_ERROR_INDEX, "out of range");
    if (stream)
        CHECK_OK(tow_stream_synchronize(stream));
    model->bad_indices++;
}

void model_run(copy_model *model, int64_t steps) {
    static model_step step;
    bool always_check = getenv("TOWPATH_TEST_CHECK_EACH_STEP");
    for (int64_t i = 0; i < steps; i++) {
        model_draw(model, &step);
        tow_stream *stream =
            one_in(model, 6) ? TOW_HOST : model->streams[pick(model, 0, model->stream_count - 1)];
        if (step.has_bad_index) {
            run_with_bad_index(model, &step, stream);
        } else {
            tow_status status = model_issue(model, &step, stream);
            CHECK_THAT(status == TOW_OK, "seed %" PRIu64 ", step %" PRId64 ": %s", model->seed, model->steps,
                       tow_error_message());
            model_apply(model, &step);
        }
        if (one_in(model, 12) || always_check)
            model_check(model);
    }
}
