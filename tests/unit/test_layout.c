/* The checks on views, the helpers that change them, and simplification. */
#include "layout/simplify.h"
#include "layout/view.h"
#include "memory/buffer.h"
#include "support/check.h"
#include "support/random.h"

#include <stdlib.h>

#define OPEN TOW_SLICE_OPEN
#define REFUSED(call, text) CHECK_ERROR(call, TOW_ERROR_ARGUMENT, text)

static tow_buffer buffer = {.address = 4096};

static tow_view matrix(int64_t rows, int64_t columns) {
    tow_view view;
    CHECK_OK(tow_view_dense(&view, &buffer, 4, 2, (int64_t[]){rows, columns}));
    return view;
}

static void test_bounds(void) {
    tow__span span;
    tow_view view = matrix(3, 5);
    CHECK_OK(tow_view_slice(&view, 0, OPEN, 0, -1));
    CHECK_OK(tow__view_check(&view, "src", 60, &span));
    CHECK(span.begin == 20 && span.end == 60 && span.bytes == 40);
    REFUSED(tow__view_check(&view, "src", 59, NULL),
            "src lies outside its buffer: it spans bytes 20 to 60, but the buffer has 59");
    view.offset = 19;
    REFUSED(tow__view_check(&view, "src", 60, NULL), "bytes -1 to 39");
    view.strides[1] = INT64_MIN;
    REFUSED(tow__view_check(&view, "src", 60, NULL), "overflows 64 bits at axis 1");
    view.shape[0] = 0;
    CHECK_OK(tow__view_check(&view, "src", 0, &span));
    CHECK(span.begin == 0 && span.end == 0 && span.bytes == 0);
    view = (tow_view){.item_size = 2, .rank = 2, .shape = {INT64_C(1) << 31, INT64_C(1) << 31}};
    REFUSED(tow__view_check(&view, "src", 60, NULL), "overflows");
    REFUSED(tow__view_check(&(tow_view){.offset = INT64_MAX, .item_size = 1}, "src", 60, NULL), "overflows");
}

static void test_form(void) {
    REFUSED(tow__view_check(NULL, "dst", 8, NULL), "dst is null");
    REFUSED(tow__view_check(&(tow_view){.item_size = 1, .rank = 33}, "dst", 8, NULL),
            "rank 33, but a rank is 0 to 32");
    REFUSED(tow__view_check(&(tow_view){.item_size = 1, .rank = -1}, "dst", 8, NULL), "rank -1");
    REFUSED(tow__view_check(&(tow_view){.item_size = 0}, "dst", 8, NULL), "item size 0");
    REFUSED(tow__view_check(&(tow_view){.item_size = 1, .reserved[2] = 7}, "dst", 8, NULL),
            "reserved[2] = 7");
    REFUSED(tow__view_check(&(tow_view){.item_size = 1, .rank = 2, .shape = {0, -2}}, "dst", 8, NULL),
            "-2 on axis 1");
}

static void test_slices(void) {
    /* Start, stop and step on ten items, and the first position and the count that Python gives. */
    static const int64_t slices[][5] = {
        {OPEN, OPEN, 1, 0, 10},     {OPEN, OPEN, -1, 9, 10},    {2, 9, 3, 2, 3},     {-3, OPEN, 1, 7, 3},
        {-99, 99, 4, 0, 3},         {99, -99, -4, 9, 3},        {5, 5, 1, 0, 0},     {3, 7, -1, 0, 0},
        {8, 0, -2, 8, 4},           {OPEN, -1, -1, 0, 0},       {10, OPEN, 1, 0, 0}, {-11, OPEN, -1, 0, 0},
        {4, OPEN, INT64_MAX, 4, 1}, {4, OPEN, INT64_MIN, 4, 1},
    };
    for (size_t i = 0; i < sizeof slices / sizeof slices[0]; i++) {
        const int64_t *slice = slices[i];
        tow_view view = matrix(2, 10);
        CHECK_OK(tow_view_slice(&view, -1, slice[0], slice[1], slice[2]));
        CHECK_THAT(view.offset == 4 * slice[3] && view.shape[1] == slice[4], "slice %zu", i);
        CHECK(view.shape[1] < 2 || view.strides[1] == 4 * slice[2]);
    }
}

static void test_helpers(void) {
    tow_view view = matrix(3, 5);
    REFUSED(tow_view_slice(&view, 2, 0, 1, 1), "tow_view_slice: there is no axis 2 in a view of rank 2");
    REFUSED(tow_view_slice(&view, 0, 0, 1, 0), "step is 0");
    CHECK_ERROR(tow_view_select(&view, 0, -4), TOW_ERROR_INDEX, "position -4 is out of range for axis 0");
    REFUSED(tow_view_permute(&view, (int32_t[]){1, -1}), "axes[1] names axis 1 a second time");
    REFUSED(tow_view_permute(&view, NULL), "axes is null");
    REFUSED(tow_view_broadcast(&view, 2, (int64_t[]){3, 6}), "extent 5 and cannot be broadcast to 6");
    REFUSED(tow_view_broadcast(&view, 1, (int64_t[]){5}), "lower rank 1");
    REFUSED(tow_view_dense(&view, NULL, 4, 0, NULL), "buffer is null");
    REFUSED(tow_view_dense(&view, &buffer, 4, 1, NULL), "shape is null");
    REFUSED(tow_view_dense(&view, &buffer, 4, 1, (int64_t[]){INT64_MAX}), "overflows");
    tow_view untouched = matrix(3, 5);
    CHECK(memcmp(&view, &untouched, sizeof view) == 0);

    CHECK_OK(tow_view_permute(&view, (int32_t[]){-1, 0}));
    CHECK(view.shape[0] == 5 && view.strides[0] == 4 && view.strides[1] == 20);
    CHECK_OK(tow_view_select(&view, 0, -2));
    CHECK(view.rank == 1 && view.shape[0] == 3 && view.strides[0] == 20);
    CHECK_EQUAL((uintptr_t)tow_view_address(&view), 4096 + 12);
    CHECK_OK(tow_view_broadcast(&view, 2, (int64_t[]){7, 3}));
    CHECK(view.rank == 2 && view.shape[0] == 7 && view.strides[0] == 0 && view.strides[1] == 20);
}

static void test_operands(void) {
    tow_view a = matrix(3, 5), b = matrix(4, 5);
    tow_view positions = {.item_size = 8, .rank = 1, .shape = {3}};
    tow_index index[] = {{0, &positions}, {-2, &positions}};
    tow__operand dst = {.view = &a}, src = {.view = &b, .index = index};
    REFUSED(tow__operands_check(&dst, &src, NULL), "axis 0 has extent 3 in dst but 4 in src");
    src.index_count = 1;
    CHECK_OK(tow__operands_check(&dst, &src, NULL));
    src.index_count = 2;
    REFUSED(tow__operands_check(&dst, &src, NULL), "src_index[0] and src_index[1] are both on axis 0");
    index[1].axis = 2;
    REFUSED(tow__operands_check(&dst, &src, NULL), "src_index[1] is on axis 2, but src has rank 2");
    positions.item_size = 2;
    REFUSED(tow__operands_check(&dst, &src, NULL), "positions has item size 2");
    b.rank = 1;
    REFUSED(tow__operands_check(&dst, &src, NULL), "the rank is 2 in dst but 1 in src");
    b.item_size = 2;
    REFUSED(tow__operands_check(&dst, &src, NULL), "the item size is 4 in dst but 2 in src");
}

static void check_simple(const tow__layout *layout) {
    for (int i = 0; i < layout->rank; i++) {
        const tow__axis *axis = &layout->axes[i];
        tow__axis inner = i > 0 ? axis[-1] : (tow__axis){layout->run, 1, 1};
        CHECK(axis->extent >= 2 && axis->dst_stride >= inner.dst_stride);
        CHECK(axis->dst_stride != inner.extent * inner.dst_stride ||
              axis->src_stride != inner.extent * inner.src_stride);
    }
}

static void test_sliced_arrays_are_distinct_and_simplify(void) {
    for (int64_t seed = 0; seed < test_scaled(5000); seed++) {
        test_random random = {(uint64_t)seed};
        int32_t rank = (int32_t)random_between(&random, 0, 8);
        int64_t shape[8];
        int32_t axes[8] = {0};
        for (int i = 0; i < rank; i++) {
            int64_t other = random_one_in(&random, 2) ? i : random_between(&random, 0, i);
            shape[i] = random_between(&random, 1, 9);
            axes[i] = axes[other];
            axes[other] = i;
        }
        tow_view view, dense;
        CHECK_OK(tow_view_dense(&view, &buffer, random_between(&random, 1, 5), rank, shape));
        for (int i = 0; i < rank; i++) {
            int64_t step = random_between(&random, -3, 6);
            CHECK_OK(tow_view_slice(&view, i, random_one_in(&random, 4) ? -2 : OPEN, OPEN,
                                    step == 0 || step > 3 ? 1 : step));
        }
        CHECK_OK(tow_view_permute(&view, axes));
        CHECK_OK(tow__view_check_distinct(&view, "dst"));
        CHECK_OK(tow_view_dense(&dense, &buffer, view.item_size, rank, view.shape));
        tow__span span;
        tow__layout layout;
        CHECK_OK(tow__view_check(&view, "dst", UINT64_MAX, &span));
        CHECK_EQUAL(tow__layout_from_views(&layout, &view, 0, &dense, 0), span.bytes > 0);
        CHECK_EQUAL(tow__layout_bytes(&layout), span.bytes);
        CHECK(span.bytes == 0 || (int64_t)layout.dst == span.begin);
        check_simple(&layout);
    }
}

static void test_self_overlap_is_found(void) {
    tow_view view = matrix(3, 5);
    view.strides[0] = -19;
    REFUSED(tow__view_check_distinct(&view, "dst"),
            "axis 0 has stride -19, but each of its positions spans 20 bytes");
    for (int64_t code = 0; code < INT64_C(25) * 25 * 25; code++) {
        view = (tow_view){.item_size = 2,
                          .rank = 3,
                          .shape = {2, 3, 2},
                          .strides = {code % 25 - 12, code / 25 % 25 - 12, code / 625 - 12}};
        int64_t offsets[12];
        bool is_accepted = tow__view_check_distinct(&view, "dst") == TOW_OK;
        for (int i = 0; is_accepted && i < 12; i++) {
            offsets[i] = i % 2 * view.strides[0] + i / 2 % 3 * view.strides[1] + i / 6 * view.strides[2];
            for (int j = 0; j < i; j++)
                CHECK(llabs(offsets[i] - offsets[j]) >= view.item_size);
        }
    }
}

int main(void) {
    test_bounds();
    test_form();
    test_slices();
    test_helpers();
    test_operands();
    test_sliced_arrays_are_distinct_and_simplify();
    test_self_overlap_is_found();
    return 0;
}
