/* Index arrays: their ordering, their bad values, and repeated destinations. */
#include "support/buffers.h"

#include <string.h>

enum {
    ROWS = 8,
    ROW_BYTES = SCENE_BYTES / ROWS
};

static tow_view rows_of(const tow_view *array) {
    return (tow_view){
        .buffer = array->buffer, .item_size = ROW_BYTES, .rank = 1, .shape = {ROWS}, .strides = {ROW_BYTES}};
}

static tow_view positions_in(const scene *in, const tow_view *array, const int32_t *values, int64_t count) {
    CHECK_OK(tow_memcpy(in->runtime, tow_view_address(array), values, (uint64_t)count * sizeof *values, 0));
    return (tow_view){.buffer = array->buffer, .item_size = 4, .rank = 1, .shape = {count}, .strides = {4}};
}

static tow_status gather(const tow_view *dst, const tow_view *src, const tow_view *positions,
                         tow_stream *stream) {
    tow_view to = rows_of(dst), from = rows_of(src);
    tow_index index = {0, positions};
    tow_copy_options options = {.size = sizeof options, .src_index = &index, .src_index_count = 1};
    return tow_copy(&to, &from, stream, &options);
}

static const int32_t one_bad[ROWS] = {0, 1, 2, -8, 4, -9, 6, 7};
static const char report[] = "index -9 at position 5";

static void a_bad_host_index_moves_nothing(scene *in) {
    scene_write(in->first, &in->b, 9);
    tow_view positions = positions_in(in, &in->pinned, one_bad, ROWS);
    CHECK_ERROR(gather(&in->a, &in->b, &positions, in->first), TOW_ERROR_INDEX, report);
    tow_view to = rows_of(&in->a), from = rows_of(&in->b);
    tow_index index = {0, &positions};
    tow_copy_options options = {.size = sizeof options, .dst_index = &index, .dst_index_count = 1};
    tow_route_info info = {.size = sizeof info};
    CHECK_ERROR(tow_explain(&to, &from, in->first, &options, &info), TOW_ERROR_INDEX, "of dst");
    CHECK_OK(tow_stream_synchronize(in->first));
    CHECK_HOLDS(&in->a, 0);
}

static void a_bad_device_index_is_reported_once(scene *in) {
    uint8_t got[SCENE_BYTES];
    scene_write(in->first, &in->b, 9);
    tow_view positions = positions_in(in, &in->c, one_bad, ROWS);
    CHECK_OK(gather(&in->a, &in->b, &positions, in->first));
    CHECK_HOLDS(&in->b, 9);
    CHECK_OK(tow_stream_synchronize(in->second));
    CHECK_ERROR(tow_stream_synchronize(in->first), TOW_ERROR_INDEX, report);
    CHECK_OK(tow_memcpy(in->runtime, got, tow_view_address(&in->a), SCENE_BYTES, 0));
    for (int i = 0; i < SCENE_BYTES; i++)
        CHECK_EQUAL(got[i], i / ROW_BYTES == 5 ? 0 : 9);

    CHECK_OK(gather(&in->a, &in->b, &positions, in->first));
    CHECK_ERROR(tow_memcpy(in->runtime, got, tow_view_address(&in->a), 1, 0), TOW_ERROR_INDEX, report);
    CHECK_OK(tow_stream_synchronize(in->first));

    tow_view host = scene_wrap(in->runtime, got, NULL);
    for (int other_stream = 0; other_stream < 2; other_stream++) {
        CHECK_OK(gather(&in->a, &in->b, &positions, in->first));
        CHECK_ERROR(tow_copy(&host, &in->a, other_stream ? in->second : in->first, NULL), TOW_ERROR_INDEX,
                    report);
        CHECK_OK(tow_stream_synchronize(in->first));
    }
    CHECK_ERROR(gather(&host, &in->b, &positions, in->first), TOW_ERROR_INDEX, report);
    CHECK_ERROR(gather(&in->a, &in->b, &positions, TOW_HOST), TOW_ERROR_INDEX, report);
    CHECK_OK(tow_stream_synchronize(in->first));
    tow_buffer_free(host.buffer);
}

static tow_status gather_two(const tow_view *first, const tow_view *second, const tow_view *src,
                             const tow_view *positions, tow_stream *stream) {
    tow_view to[] = {rows_of(first), rows_of(second)}, from = rows_of(src);
    tow_index index = {0, positions};
    tow_copy_options options = {.size = sizeof options, .src_index = &index, .src_index_count = 1};
    return tow_copy_many((tow_copy_pair[]){{&to[0], &from}, {&to[1], &from}}, 2, stream, &options);
}

/* Index 7 is good for the download, and bad for the pair that is queued after it. */
static void a_batch_that_delivers_reports_every_pair(scene *in) {
    static const int32_t values[ROWS] = {[3] = 7};
    uint8_t got[SCENE_BYTES];
    tow_view host = scene_wrap(in->runtime, got, NULL), positions = positions_in(in, &in->c, values, ROWS);
    tow_view to[] = {rows_of(&host), rows_of(&in->a)}, from[] = {rows_of(&in->b), rows_of(&in->b)};
    from[1].shape[0] = 7;
    tow_index index = {0, &positions};
    tow_copy_options options = {.size = sizeof options, .src_index = &index, .src_index_count = 1};
    tow_copy_pair pairs[] = {{&to[0], &from[0]}, {&to[1], &from[1]}};
    CHECK_ERROR(tow_copy_many(pairs, 2, in->first, &options), TOW_ERROR_INDEX, "index 7 at position 3");
    CHECK_OK(tow_stream_synchronize(in->first));
    tow_buffer_free(host.buffer);
}

static void each_destination_of_a_batch_reports(scene *in) {
    uint8_t got;
    tow_view positions = positions_in(in, &in->c, one_bad, ROWS);
    const tow_view *written[] = {&in->a, &in->pinned};
    for (int i = 0; i < 2; i++) {
        CHECK_OK(gather_two(written[0], written[1], &in->b, &positions, in->first));
        CHECK_ERROR(tow_memcpy(in->runtime, &got, tow_view_address(written[i]), 1, 0), TOW_ERROR_INDEX,
                    report);
        CHECK_OK(tow_memcpy(in->runtime, &got, tow_view_address(written[1 - i]), 1, 0));
        CHECK_OK(tow_stream_synchronize(in->first));
    }
}

/* Only the indices are on the GPU, and a kernel there combines them. */
static void a_bad_index_is_reported_between_arrays_of_the_cpu(scene *in) {
    static uint8_t table[ROWS][ROWS], got[ROWS];
    tow_runtime *cpu = runtime_open((tow_runtime_options){.backend = TOW_BACKEND_CPU});
    tow_view dst = {.item_size = 1, .rank = 1, .shape = {ROWS}, .strides = {1}};
    tow_view src = {.item_size = 1, .rank = 2, .shape = {ROWS, ROWS}, .strides = {ROWS, 1}};
    CHECK_OK(tow_buffer_wrap(cpu, got, sizeof got, NULL, &dst.buffer));
    CHECK_OK(tow_buffer_wrap(cpu, table, sizeof table, NULL, &src.buffer));
    tow_view positions = positions_in(in, &in->c, one_bad, ROWS);
    tow_index indices[] = {{0, &positions}, {1, &positions}};
    tow_copy_options options = {
        .size = sizeof options, .flags = TOW_COPY_SRC_PAIRED, .src_index = indices, .src_index_count = 2};
    CHECK_ERROR(tow_copy(&dst, &src, TOW_HOST, &options), TOW_ERROR_INDEX, report);
    CHECK_ERROR(tow_copy_many(&(tow_copy_pair){&dst, &src}, 1, TOW_HOST, &options), TOW_ERROR_INDEX, report);
    tow_buffer_free(dst.buffer);
    tow_buffer_free(src.buffer);
    CHECK_OK(tow_close(cpu));
}

static void a_report_counts_from_the_first_chunk(void) {
    tow_runtime *runtime;
    static uint8_t table[64][256], got[1000][256];
    static int32_t values[1000] = {[777] = 64};
    CHECK_OK(tow_open(&(tow_runtime_options){.size = sizeof(tow_runtime_options), .staging_limit = 16384},
                      &runtime));
    tow_view device = {.item_size = 256, .rank = 1, .shape = {1000}, .strides = {256}}, host = device;
    tow_view positions = {.item_size = 4, .rank = 1, .shape = {1000}, .strides = {4}};
    CHECK_OK(tow_buffer_allocate(runtime, TOW_MEMORY_DEVICE, 0, sizeof got, NULL, &device.buffer));
    CHECK_OK(tow_buffer_allocate(runtime, TOW_MEMORY_DEVICE, 0, sizeof values, NULL, &positions.buffer));
    CHECK_OK(tow_buffer_wrap(runtime, got, sizeof got, NULL, &host.buffer));
    memset(table, 3, sizeof table);
    CHECK_OK(tow_memcpy(runtime, tow_view_address(&device), table, sizeof table, 0));
    CHECK_OK(tow_memcpy(runtime, tow_view_address(&positions), values, sizeof values, 0));
    tow_index index = {0, &positions};
    tow_copy_options options = {.size = sizeof options, .src_index = &index, .src_index_count = 1};
    device.shape[0] = 64;
    CHECK_ERROR(tow_copy(&host, &device, TOW_HOST, &options), TOW_ERROR_INDEX, "index 64 at position 777");
    for (int row = 0; row < 1000; row++)
        CHECK_EQUAL(got[row][255], row == 777 ? 0 : 3);
    tow_buffer_free(device.buffer);
    tow_buffer_free(positions.buffer);
    tow_buffer_free(host.buffer);
    CHECK_OK(tow_close(runtime));
}

static void indices_are_tracked(scene *in) {
    static const int32_t zeros[ROWS];
    tow_view first_row = scene_part(&in->b, 0, ROW_BYTES);
    scene_write(in->first, &first_row, 4);
    const tow_view *homes[] = {&in->c, &in->pinned};
    for (int i = 0; i < 2; i++) {
        tow_view positions = positions_in(in, homes[i], zeros, ROWS);
        CHECK_OK(gather(&in->a, &in->b, &positions, in->first));
        scene_write(in->first, &in->a, 0);
        gate *closed = gate_close(in->first);
        CHECK_OK(gather(&in->a, &in->b, &positions, in->first));
        CHECK_OK(tow_fill(&positions, &(int32_t){1}, in->second, NULL));
        CHECK(gate_holds(in->second));
        gate_open(closed);
        CHECK_HOLDS(&in->a, 4);

        closed = gate_close(in->second);
        CHECK_OK(tow_fill(&positions, &(int32_t){0}, in->second, NULL));
        scene_write(in->first, &in->a, 0);
        gate_open_soon(closed);
        CHECK_OK(gather(&in->a, &in->b, &positions, in->first));
        CHECK_HOLDS(&in->a, 4);
        gate_open(closed);
    }
}

/* The kernel reports a bad index in a small block of pinned memory, which the host clears first. */
static void a_recycled_block_is_not_cleared_under_its_last_use(scene *in) {
    static const int32_t zeros[ROWS];
    if (!scene_has_driver())
        return;
    tow_view positions = positions_in(in, &in->c, zeros, ROWS), part = scene_part(&in->b, 0, 256);
    CHECK_OK(tow_pool_trim(in->runtime, TOW_MEMORY_PINNED, -1, 0));
    tow_view small = buffer_bytes(buffer_new(in->runtime, TOW_MEMORY_PINNED, 256, NULL));
    CHECK_OK(tow_fill(&small, &(uint8_t){5}, TOW_HOST, NULL));
    CHECK_OK(tow_pool_set_limit(in->runtime, TOW_MEMORY_PINNED, -1,
                                pool_figures(in->runtime, TOW_MEMORY_PINNED).used_bytes));
    gate *closed = gate_close(in->first);
    CHECK_OK(tow_copy(&part, &small, in->first, NULL));
    scene_free(&small);
    gate_open_soon(closed);
    CHECK_OK(gather(&in->a, &in->pinned, &positions, in->second));
    CHECK(gate_is_open(closed));
    gate_open(closed);
    CHECK_OK(tow_pool_set_limit(in->runtime, TOW_MEMORY_PINNED, -1, 0));
    CHECK_HOLDS(&part, 5);
}

/* Every source item is one byte repeated, and all go to the same few places. */
static void repeated_destinations_tear_no_item(scene *in) {
    uint8_t bytes[SCENE_BYTES];
    int32_t values[SCENE_BYTES / 16];
    enum {
        COUNT = SCENE_BYTES / 16
    };
    for (int i = 0; i < COUNT; i++)
        values[i] = i % 3;
    tow_view positions = positions_in(in, &in->c, values, COUNT);
    tow_index index = {0, &positions};
    tow_copy_options options = {.size = sizeof options, .dst_index = &index, .dst_index_count = 1};
    for (int64_t size = 2; size <= 16; size *= 2) {
        for (int i = 0; i < SCENE_BYTES; i++)
            bytes[i] = (uint8_t)(i / size);
        CHECK_OK(tow_memcpy(in->runtime, tow_view_address(&in->b), bytes, SCENE_BYTES, 0));
        tow_view dst = {
            .buffer = in->a.buffer, .item_size = size, .rank = 1, .shape = {3}, .strides = {size}};
        tow_view src = {
            .buffer = in->b.buffer, .item_size = size, .rank = 1, .shape = {COUNT}, .strides = {size}};
        CHECK_OK(tow_copy(&dst, &src, in->first, &options));
        CHECK_OK(tow_memcpy(in->runtime, bytes, tow_view_address(&in->a), SCENE_BYTES, 0));
        for (int64_t i = 0; i < 3 * size; i++)
            CHECK(bytes[i] == bytes[i - i % size] && bytes[i] % 3 == i / size);
    }
}

int main(void) {
    test_backend();
    SCENE_RUN(a_bad_host_index_moves_nothing);
    SCENE_RUN(a_bad_device_index_is_reported_once);
    SCENE_RUN(a_batch_that_delivers_reports_every_pair);
    SCENE_RUN(each_destination_of_a_batch_reports);
    SCENE_RUN(a_bad_index_is_reported_between_arrays_of_the_cpu);
    SCENE_RUN(indices_are_tracked);
    SCENE_RUN(a_recycled_block_is_not_cleared_under_its_last_use);
    SCENE_RUN(repeated_destinations_tear_no_item);
    a_report_counts_from_the_first_chunk();
    return 0;
}
