/* Regions against brute force: never a false 'disjoint' or 'covers', and exact for boxes of one array. */
#include "layout/region.h"
#include "support/check.h"
#include "support/random.h"

enum {
    SPACE = 8192,
    BASE = 1 << 20,
};

typedef struct shape {
    tow__region region;
    bool bytes[SPACE];
} shape;

static void mark(const tow_view *view, int axis, int64_t offset, bool *bytes) {
    if (axis == view->rank) {
        CHECK(offset >= 0 && offset + view->item_size <= SPACE);
        memset(bytes + offset, true, (size_t)view->item_size);
        return;
    }
    for (int64_t i = 0; i < view->shape[axis]; i++)
        mark(view, axis + 1, offset + i * view->strides[axis], bytes);
}

static void describe(shape *out, const tow_view *view) {
    memset(out->bytes, false, sizeof out->bytes);
    mark(view, 0, view->offset, out->bytes);
    tow__region_from_view(&out->region, view, BASE);
}

/* Marks the bytes that a region's value stands for. */
static void spell_out(const tow__region *region, bool *bytes) {
    tow_view view = {
        .offset = (int64_t)region->begin - BASE, .item_size = (int64_t)region->run, .rank = region->rank};
    for (int i = 0; i < region->rank; i++) {
        view.shape[i] = (int64_t)region->axes[i].extent;
        view.strides[i] = (int64_t)region->axes[i].stride;
    }
    memset(bytes, false, SPACE);
    mark(&view, 0, view.offset, bytes);
}

/* Whether some byte is in `a`, and is or is not in `b`. */
static bool any(const bool *a, const bool *b, bool in_b) {
    for (int i = 0; i < SPACE; i += sizeof(uint64_t)) {
        uint64_t x, y;
        memcpy(&x, a + i, sizeof x);
        memcpy(&y, b + i, sizeof y);
        if (x & (in_b ? y : ~y))
            return true;
    }
    return false;
}

static void make_anything(test_random *random, shape *out) {
    tow_view view = {.offset = SPACE / 2 + random_between(random, -20, 20),
                     .item_size = random_between(random, 1, 3),
                     .rank = (int32_t)random_between(random, 0, 6)};
    for (int i = 0; i < view.rank; i++) {
        view.shape[i] = random_one_in(random, 60) ? 0 : random_between(random, 1, view.rank > 3 ? 3 : 9);
        view.strides[i] = random_between(random, -12, 12) * random_between(random, 1, 8);
    }
    describe(out, &view);
}

static void test_any_views(void) {
    static shape a, b;
    static bool held[SPACE];
    int apart = 0;
    int covered = 0;
    for (int64_t seed = 0; seed < 8000 || seed < test_scaled(8000); seed++) {
        test_random random = {(uint64_t)seed};
        make_anything(&random, &a);
        make_anything(&random, &b);
        spell_out(&a.region, held);
        CHECK_THAT(!any(a.bytes, held, false) && !(a.region.exact && any(held, a.bytes, false)), "seed %d",
                   (int)seed);
        if (!tow__region_may_overlap(&a.region, &b.region)) {
            CHECK_THAT(!any(a.bytes, b.bytes, true), "seed %d: a false 'disjoint'", (int)seed);
            apart += a.region.begin < b.region.end && b.region.begin < a.region.end;
        }
        if (tow__region_covers(&a.region, &b.region)) {
            CHECK_THAT(!any(b.bytes, a.bytes, false), "seed %d: a false 'covers'", (int)seed);
            covered += a.region.rank > 0 && b.region.run > 0;
        }
        tow__region_merge(&a.region, &b.region);
        spell_out(&a.region, held);
        for (int i = 0; a.region.exact && i < SPACE; i++)
            CHECK(!held[i] || a.bytes[i] || b.bytes[i]);
        CHECK_THAT(!any(a.bytes, held, false) && !any(b.bytes, held, false), "seed %d: merge lost bytes",
                   (int)seed);
    }
    CHECK(apart > 100 && covered > 20);
}

static void make_box(test_random *random, const tow_view *array, shape *out) {
    tow_view view = *array;
    for (int i = 0; i < view.rank; i++) {
        if (random_one_in(random, 3))
            continue;
        int64_t first = random_between(random, 0, view.shape[i] - 1);
        view.shape[i] = random_between(random, 1, view.shape[i] - first);
        view.offset += first * view.strides[i];
    }
    describe(out, &view);
}

static void test_boxes_are_exact(void) {
    static shape a, b;
    for (int64_t seed = 0; seed < test_scaled(8000); seed++) {
        test_random random = {(uint64_t)seed};
        tow_view array = {.item_size = random_between(&random, 1, 2),
                          .rank = (int32_t)random_between(&random, 1, 5)};
        for (int64_t i = 0, stride = array.item_size; i < array.rank; stride *= array.shape[i++]) {
            array.shape[i] = random_between(&random, 2, array.rank > 3 ? 5 : 16);
            array.strides[i] = stride;
        }
        make_box(&random, &array, &a);
        make_box(&random, &array, &b);
        CHECK_THAT(tow__region_may_overlap(&a.region, &b.region) == any(a.bytes, b.bytes, true), "seed %d",
                   (int)seed);
        CHECK_THAT(tow__region_covers(&a.region, &b.region) == !any(b.bytes, a.bytes, false), "seed %d",
                   (int)seed);
    }
}

/* Of a cube of doubles with sides of 4098: for each axis, outermost first, the start, count and step. */
static tow__region cube_part(const int64_t slices[3][3]) {
    tow__layout layout = {.src = BASE, .run = 8, .rank = 3};
    for (int64_t i = 2, stride = 8; i >= 0; i--, stride *= 4098) {
        layout.src += (uint64_t)(slices[i][0] * stride);
        layout.axes[i] = (tow__axis){slices[i][1], 0, slices[i][2] * stride};
    }
    tow__region region;
    tow__region_from_src(&region, &layout);
    return region;
}

static void test_large_arrays(void) {
    static const struct {
        int64_t a[3][3], b[3][3];
        bool overlap;
    } pairs[] = {
        {{{1, 4096, 1}, {1, 4096, 1}, {1, 4096, 1}}, {{0, 4098, 1}, {0, 4098, 1}, {0, 1, 1}}, false},
        {{{1, 4096, 1}, {1, 4096, 1}, {1, 4096, 1}}, {{0, 4098, 1}, {4097, 1, 1}, {0, 4098, 1}}, false},
        {{{1, 4096, 1}, {1, 4096, 1}, {1, 4096, 1}}, {{0, 4098, 1}, {0, 4098, 1}, {4096, 1, 1}}, true},
        {{{0, 4098, 1}, {0, 4098, 1}, {0, 2049, 2}}, {{0, 4098, 1}, {9, 99, 1}, {4097, 999, -2}}, false},
        {{{0, 4098, 1}, {0, 2049, 2}, {0, 4098, 1}}, {{5, 4000, 1}, {1, 1000, 4}, {7, 100, 1}}, false},
        {{{0, 2000, 2}, {0, 100, 1}, {0, 3, 1}}, {{0, 1300, 3}, {100, 100, 1}, {0, 3, 1}}, false},
    };
    for (size_t i = 0; i < sizeof pairs / sizeof pairs[0]; i++) {
        tow__region a = cube_part(pairs[i].a);
        tow__region b = cube_part(pairs[i].b);
        CHECK_THAT(tow__region_may_overlap(&a, &b) == pairs[i].overlap, "pair %zu", i);
        CHECK_THAT(tow__region_may_overlap(&b, &a) == pairs[i].overlap, "pair %zu, turned", i);
    }
}

int main(void) {
    test_any_views();
    test_boxes_are_exact();
    test_large_arrays();
    return 0;
}
