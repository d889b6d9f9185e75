/* Layouts that have broken other libraries' copies. Those of several GiB run on a real GPU only. */
#include "support/scene.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static tow_view bytes_in(const scene *in, tow_memory memory, int64_t count) {
    tow_view view = {.item_size = 1, .rank = 1, .shape = {count}, .strides = {1}};
    CHECK_OK(tow_buffer_allocate(in->runtime, memory, 0, (uint64_t)count, NULL, &view.buffer));
    return view;
}

/* Has no short period, so that an offset cut to 31 or 32 bits reads another value. */
static uint8_t pattern(int64_t position) {
    return (uint8_t)((uint64_t)position * 0x9e3779b97f4a7c15U >> 56);
}

static tow_view patterned(const scene *in, tow_memory memory, int64_t count) {
    tow_view host = bytes_in(in, TOW_MEMORY_PAGEABLE, count), view = bytes_in(in, memory, count);
    tow_lease *lease = scene_acquire(TOW_HOST, &host, TOW_WRITE);
    uint8_t *bytes = tow_view_address(&host);
    for (int64_t i = 0; i < count; i++)
        bytes[i] = pattern(i);
    CHECK_OK(tow_release(lease));
    CHECK_OK(tow_copy(&view, &host, in->first, NULL));
    tow_buffer_free(host.buffer);
    return view;
}

/* Item i of a view of single bytes must hold the pattern at first + i * step. */
static void check_pattern(const scene *in, const tow_view *view, int64_t first, int64_t step) {
    tow_view host = bytes_in(in, TOW_MEMORY_PAGEABLE, view->shape[0]);
    CHECK_OK(tow_copy(&host, view, TOW_HOST, NULL));
    const uint8_t *bytes = tow_view_address(&host);
    for (int64_t i = 0; i < view->shape[0]; i++)
        CHECK_THAT(bytes[i] == pattern(first + i * step), "byte %lld is wrong", (long long)i);
    tow_buffer_free(host.buffer);
}

static tow_route_info explain(const tow_view *dst, const tow_view *src, tow_stream *stream) {
    tow_route_info info = {.size = sizeof info};
    CHECK_OK(tow_explain(dst, src, stream, NULL, &info));
    CHECK(info.reason[0] != '\0');
    return info;
}

static void reverse(scene *in, int64_t count) {
    tow_view src = patterned(in, TOW_MEMORY_DEVICE, count), dst = bytes_in(in, TOW_MEMORY_DEVICE, count);
    CHECK_OK(tow_view_slice(&src, 0, TOW_SLICE_OPEN, TOW_SLICE_OPEN, -1));
    CHECK_OK(tow_copy(&dst, &src, in->second, NULL));
    check_pattern(in, &dst, count - 1, -1);
    tow_buffer_free(src.buffer);
    tow_buffer_free(dst.buffer);
}

static void negative_stride(scene *in) {
    reverse(in, 10007);
}

static void shifted_onto_itself(scene *in) {
    for (tow_memory memory = TOW_MEMORY_DEVICE; memory <= TOW_MEMORY_PAGEABLE; memory++) {
        tow_view whole = patterned(in, memory, 50000);
        tow_view front = scene_part(&whole, 0, -2), back = scene_part(&whole, 2, 50000);
        CHECK(explain(&back, &front, in->first).temporary_bytes >= 49998);
        CHECK_OK(tow_copy(&back, &front, in->first, NULL));
        check_pattern(in, &back, 0, 1);
        CHECK_OK(tow_copy(&front, &back, in->second, NULL));
        check_pattern(in, &front, 0, 1);
        CHECK_EQUAL(explain(&whole, &whole, in->first).route, TOW_ROUTE_NOTHING);
        tow_buffer_free(whole.buffer);
    }
}

static void empty(scene *in) {
    tow_view none = {.buffer = in->a.buffer, .offset = -77, .item_size = 4, .rank = 2, .shape = {5, 0}};
    tow_ticket *ticket;
    tow_copy_options options = {.size = sizeof options, .out_ticket = &ticket};
    CHECK_EQUAL(explain(&none, &none, in->first).route, TOW_ROUTE_NOTHING);
    CHECK_OK(tow_fill(&none, "abcd", in->first, &options));
    CHECK_OK(tow_ticket_poll(ticket));
    tow_ticket_free(ticket);
    CHECK_OK(tow_copy_many(&(tow_copy_pair){&none, &none}, 1, in->first, NULL));
    CHECK_HOLDS(&in->a, 0);
}

static void only_the_source_is_aligned(scene *in) {
    tow_view src = patterned(in, TOW_MEMORY_DEVICE, 2048);
    tow_view rows = {.buffer = src.buffer, .item_size = 16, .rank = 2, .shape = {8, 8}, .strides = {256, 16}};
    for (int64_t offset = 1; offset < 16; offset++) {
        tow_view dst = {.buffer = in->a.buffer,
                        .offset = offset,
                        .item_size = 16,
                        .rank = 2,
                        .shape = {8, 8},
                        .strides = {128, 16}};
        CHECK_OK(tow_copy(&dst, &rows, in->first, NULL));
        tow_view last_row = scene_part(&in->a, offset + 7L * 128, offset + 8L * 128);
        check_pattern(in, &last_row, 7L * 256, 1);
    }
    tow_buffer_free(src.buffer);
}

static void narrow_rows_take_a_kernel(scene *in) {
    if (!scene_has_driver())
        return;
    tow_view rows = {.buffer = in->a.buffer, .item_size = 4, .rank = 1, .shape = {256}, .strides = {16}};
    tow_view dense = {.buffer = in->pinned.buffer, .item_size = 4, .rank = 1, .shape = {256}, .strides = {4}};
    CHECK_EQUAL(explain(&dense, &rows, in->first).route, TOW_ROUTE_KERNEL);
    CHECK_EQUAL(explain(&in->pinned, &in->a, in->first).route, TOW_ROUTE_DRIVER);
}

static void wide_pitch(scene *in, int64_t pitch, tow_route route) {
    tow_view src = patterned(in, TOW_MEMORY_DEVICE, pitch + 4096),
             dst = bytes_in(in, TOW_MEMORY_PINNED, 8192);
    tow_view from = {.buffer = src.buffer, .item_size = 4096, .rank = 1, .shape = {2}, .strides = {pitch}};
    tow_view to = {.buffer = dst.buffer, .item_size = 4096, .rank = 1, .shape = {2}, .strides = {4096}};
    CHECK_EQUAL(explain(&to, &from, in->first).route, route);
    CHECK_OK(tow_copy(&to, &from, in->first, NULL));
    tow_view second = scene_part(&dst, 4096, 8192);
    check_pattern(in, &second, pitch, 1);
    tow_buffer_free(src.buffer);
    tow_buffer_free(dst.buffer);
}

static void pitch_at_the_simulators_limit(scene *in) {
    wide_pitch(in, 10000, TOW_ROUTE_PITCHED);
    wide_pitch(in, 70000, TOW_ROUTE_KERNEL);
}

static void pitch_beyond_two_gibibytes(scene *in) {
    wide_pitch(in, (INT64_C(1) << 31) + 4, TOW_ROUTE_KERNEL);
}

static void more_items_than_32_bits_count(scene *in) {
    reverse(in, (INT64_C(1) << 32) + 4099);
}

/* A broadcast source and a destination of one row make the count cheap to reach anywhere. */
static void counts_are_64_bits_wide(scene *in) {
    tow_view dst = {.buffer = in->a.buffer, .item_size = 1, .rank = 2, .shape = {1, 4096}, .strides = {0, 1}};
    tow_view src = {
        .buffer = in->b.buffer, .item_size = 1, .rank = 2, .shape = {1 << 21, 4096}, .strides = {0, 1}};
    tow_view zeros = {.buffer = in->c.buffer, .item_size = 4, .rank = 1, .shape = {1 << 21}};
    tow_index index = {0, &zeros};
    tow_copy_options options = {.size = sizeof options, .dst_index = &index, .dst_index_count = 1};
    tow_route_info info = {.size = sizeof info};
    CHECK_OK(tow_explain(&dst, &src, in->first, &options, &info));
    CHECK_EQUAL(info.bytes, INT64_C(1) << 33);
}

int main(void) {
    test_backend();
    SCENE_RUN(negative_stride);
    SCENE_RUN(shifted_onto_itself);
    SCENE_RUN(empty);
    SCENE_RUN(only_the_source_is_aligned);
    SCENE_RUN(narrow_rows_take_a_kernel);
    SCENE_RUN(counts_are_64_bits_wide);
    if (native_simulator()) {
        CHECK(!native_simulator()->configure("max-pitch=65535"));
        SCENE_RUN(pitch_at_the_simulators_limit);
    }
    if (native_platform_in_use() == NATIVE_GPU || getenv("TOWPATH_TEST_HUGE")) {
        SCENE_RUN(more_items_than_32_bits_count);
        if (native_platform_in_use() == NATIVE_GPU)
            SCENE_RUN(pitch_beyond_two_gibibytes);
    } else {
        puts("left out: arrays of several GiB (set TOWPATH_TEST_HUGE=1)");
    }
    return 0;
}
