/* Seeded random layouts, fills and indexed copies against a naive reference, with every instruction set. Most
 * arrays have a guard page against their first or last byte, and the bytes in their gaps must not change. */
#include "host/copy.h"
#include "host/plan.h"
#include "layout/simplify.h"
#include "support/check.h"
#include "support/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ARENA_BYTES = 16 << 20,
    MARGIN_BYTES = 256,
    MOST_INDICES = 1 << 17,
};

static unsigned char *source;
static unsigned char *target;
static unsigned char *expected;

static unsigned char *map_between_guards(size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    unsigned char *map =
        mmap(NULL, bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(map != MAP_FAILED && mprotect(map + page, bytes, PROT_READ | PROT_WRITE) == 0);
    return map + page;
}

/* ---- Random layouts ---- */

typedef struct trial {
    test_random random;
    uint64_t seed;
    int rank;
    tow_view dst;
    tow_view src;
    int64_t shape[TOW_MAX_RANK]; /* after indexing */
    int64_t *dst_indices[TOW_MAX_RANK];
    int64_t *src_indices[TOW_MAX_RANK];
    int64_t watched_begin;
    int64_t watched_bytes;
    uint32_t threads;
    uint32_t flags;
} trial;

static int64_t random_item_size(test_random *random) {
    static const int64_t sizes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 16, 3, 6, 12, 32, 64};
    if (random_one_in(random, 10))
        return random_between(random, 1, random_one_in(random, 4) ? 9000 : 140);
    return sizes[random_between(random, 0, sizeof sizes / sizeof sizes[0] - 1)];
}

static int random_shape(test_random *random, int64_t *shape, int64_t items) {
    int rank = (int)random_between(random, 1, random_one_in(random, 6) ? 12 : 4);
    for (int i = 0; i < rank; i++) {
        int64_t most = rank > 4 || random_one_in(random, 3) ? 5 : 1 << random_between(random, 4, 9);
        shape[i] = i == rank - 1 ? items : random_between(random, 1, most < items ? most : items);
        while (random_one_in(random, 2) && shape[i] & (shape[i] - 1))
            shape[i] &= shape[i] - 1;
        items /= shape[i];
    }
    return rank;
}

/* Some permutation, crop, step and reversal of a dense array; with `broadcast`, of one with fewer axes.
 * Returns its span, which begins at offset 0. */
static int64_t random_strides(test_random *random, tow_view *view, bool broadcast) {
    int order[TOW_MAX_RANK] = {0};
    for (int i = 0; i < view->rank; i++) {
        int other = (int)random_between(random, 0, i);
        order[i] = order[other];
        order[other] = i;
    }
    bool dense = random_one_in(random, 2);
    int64_t stride = view->item_size;
    int64_t span = view->item_size;
    for (int i = 0; i < view->rank; i++) {
        int axis = order[i];
        if (!dense && random_one_in(random, 5))
            stride *= random_between(random, 2, 3);
        if (!dense && random_one_in(random, 4))
            stride += random_between(random, 1, 5) * (random_one_in(random, 4) ? 1 : view->item_size);
        if (broadcast && random_one_in(random, 2))
            continue;
        bool reversed = random_one_in(random, 6);
        view->strides[axis] = reversed ? -stride : stride;
        view->offset += reversed ? stride * (view->shape[axis] - 1) : 0;
        span += stride * (view->shape[axis] - 1);
        stride *= view->shape[axis];
    }
    return span;
}

static bool make_view(trial *test, tow_view *view, bool is_dst) {
    test_random *random = &test->random;
    int64_t span = random_strides(random, view, !is_dst && random_one_in(random, 6));
    if (span > ARENA_BYTES / 4)
        return false;
    int64_t gap = random_one_in(random, 3) ? random_between(random, 0, 63) : 0;
    bool at_start = random_one_in(random, 2);
    view->offset += at_start ? gap : ARENA_BYTES - span - gap;
    if (is_dst) {
        test->watched_bytes = span + MARGIN_BYTES;
        test->watched_begin = at_start ? 0 : ARENA_BYTES - test->watched_bytes;
    }
    return true;
}

static void start_trial(trial *test, uint64_t seed) {
    *test = (trial){.random = {seed}, .seed = seed};
    test_random *random = &test->random;
    int64_t item_size = random_item_size(random);
    int64_t bytes =
        random_between(random, 1, 1 << random_between(random, 10, random_one_in(random, 6) ? 20 : 16));
    test->rank = random_shape(random, test->shape, bytes / item_size + 1);
    test->dst = (tow_view){.item_size = item_size, .rank = test->rank};
    memcpy(test->dst.shape, test->shape, sizeof test->shape);
    test->src = test->dst;
    test->threads = random_one_in(random, 2) ? 1 : (uint32_t)random_between(random, 2, 5);
    test->flags = random_one_in(random, 2) ? TOW__HOST_STREAM : 0;
    test->flags |= random_one_in(random, 2) ? TOW__HOST_CACHE_LONG_RUNS : 0;
    test->flags |=
        (uint32_t[]){0, 0, TOW__HOST_DEMOTE_DST, TOW__HOST_DEMOTE_SRC}[random_between(random, 0, 3)];
}

/* ---- The reference ---- */

static bool pick(const int64_t *indices, int64_t position, int64_t extent, int64_t *out) {
    *out = indices ? indices[position] : position;
    *out += *out < 0 ? extent : 0;
    return *out >= 0 && *out < extent;
}

static void copy_naively(const trial *test, int axis, int64_t dst, int64_t src) {
    if (axis == test->rank) {
        memcpy(expected + dst, source + src, (size_t)test->dst.item_size);
        return;
    }
    for (int64_t i = 0, to, from; i < test->shape[axis]; i++) {
        if (pick(test->dst_indices[axis], i, test->dst.shape[axis], &to) &&
            pick(test->src_indices[axis], i, test->src.shape[axis], &from))
            copy_naively(test, axis + 1, dst + to * test->dst.strides[axis],
                         src + from * test->src.strides[axis]);
    }
}

static void expect(const trial *test) {
    memset(expected + test->watched_begin, 0xa5, (size_t)test->watched_bytes);
    copy_naively(test, 0, test->dst.offset, test->src.offset);
}

/* Chooses the next instruction set and wipes the destination; false after the last. */
static bool prepare(const trial *test, int choice) {
    if (!tow__loops_available(choice))
        return false;
    tow__loops_choose(tow__loops_available(choice));
    memset(target + test->watched_begin, 0xa5, (size_t)test->watched_bytes);
    return true;
}

static void compare(const trial *test, const char *kind) {
    if (memcmp(target + test->watched_begin, expected + test->watched_begin, (size_t)test->watched_bytes) ==
        0)
        return;
    for (int i = 0; i < test->rank; i++)
        fprintf(stderr, "extent %lld, dst stride %lld, src stride %lld\n", (long long)test->shape[i],
                (long long)test->dst.strides[i], (long long)test->src.strides[i]);
    FAIL("%s, seed %llu: wrong bytes with %s, item size %lld, %u threads, flags %u", kind,
         (unsigned long long)test->seed, tow__host_architecture(), (long long)test->dst.item_size,
         test->threads, test->flags);
}

/* ---- Tests ---- */

/* Counts the trials that reach each loop, so that none goes untested unnoticed. */
static void note_loop(const tow__layout *layout, bool stream, int reached[2][5]) {
    static tow__host_plan plan;
    const tow__loops *loops = tow__loops_current();
    tow__loop *all[] = {loops->strided, loops->listed, loops->transpose, loops->splat,
                        tow__loops_available(0)->shuffle ? loops->shuffle : loops->strided};
    tow__host_plan_make(&plan, layout, stream);
    for (int i = 0; plan.method == TOW__HOST_TILES && plan.parts > 1 && i < 5; i++)
        reached[plan.tiling.stream][i] += plan.tiling.loop == all[i];
}

static void test_copies(void) {
    int reached[2][5] = {0};
    for (int64_t seed = 0; seed < 2500 || seed < test_scaled(2500); seed++) {
        trial test;
        start_trial(&test, (uint64_t)seed);
        if (!make_view(&test, &test.dst, true) || !make_view(&test, &test.src, false))
            continue;
        expect(&test);
        tow__layout layout;
        CHECK(tow__layout_from_views(&layout, &test.dst, (uintptr_t)target, &test.src, (uintptr_t)source));
        for (int choice = 0; prepare(&test, choice); choice++) {
            tow__host_copy(&layout, test.threads, test.flags);
            compare(&test, "copy");
            note_loop(&layout, test.flags, reached);
        }
    }
    for (int i = 0; i < 10; i++)
        CHECK_THAT(reached[i / 5][i % 5] > 0, "no trial reached loop %d with streaming %d", i % 5, i / 5);
}

static void test_fills(void) {
    for (int64_t seed = 0; seed < test_scaled(300); seed++) {
        trial test;
        start_trial(&test, (uint64_t)seed << 20);
        if (!make_view(&test, &test.dst, true))
            continue;
        test.src.offset = ARENA_BYTES - test.src.item_size;
        expect(&test);
        tow__layout layout;
        CHECK(tow__layout_from_fill(&layout, &test.dst, (uintptr_t)target, 0));
        for (int choice = 0; prepare(&test, choice); choice++) {
            tow__host_fill(&layout, source + test.src.offset, test.threads, test.flags);
            compare(&test, "fill");
        }
    }
}

typedef struct index_set {
    tow_index index[2];
    tow_view positions[2];
    uint64_t bases[2];
    uint32_t count;
    int64_t values[2][MOST_INDICES];
    unsigned char stored[2][MOST_INDICES * 9 + 1];
} index_set;

/* Indexes up to two axes of one side, with repeats, negatives and, if asked, bad values. Returns how many are
 * bad. */
static int add_indices(trial *test, index_set *set, tow_view *view, int64_t **by_axis, int count,
                       bool spoil) {
    test_random *random = &test->random;
    int bad = 0;
    for (set->count = 0; count > 0; count--) {
        int axis = (int)random_between(random, 0, test->rank - 1);
        if (by_axis[axis] || test->shape[axis] > MOST_INDICES)
            continue;
        uint32_t slot = set->count++;
        int64_t limit = view->shape[axis] = random_between(random, 1, test->shape[axis] + 3);
        int64_t size = random_one_in(random, 2) ? 4 : 8;
        int64_t stride = size + random_one_in(random, 3);
        by_axis[axis] = set->values[slot];
        for (int64_t i = 0; i < test->shape[axis]; i++) {
            int64_t value = random_between(random, -limit, limit - 1);
            if (spoil && random_one_in(random, 20)) {
                value = random_one_in(random, 2) ? limit : -limit - 1;
                bad++;
            }
            int32_t narrow = (int32_t)value;
            set->values[slot][i] = value;
            memcpy(&set->stored[slot][1 + i * stride], size == 4 ? (void *)&narrow : (void *)&value,
                   (size_t)size);
        }
        set->positions[slot] = (tow_view){
            .offset = 1, .item_size = size, .rank = 1, .shape = {test->shape[axis]}, .strides = {stride}};
        set->index[slot] = (tow_index){axis - (slot ? test->rank : 0), &set->positions[slot]};
        set->bases[slot] = (uintptr_t)set->stored[slot];
    }
    return bad;
}

static void check_fault(const trial *test, const tow__index_fault *fault, bool any_bad) {
    CHECK_EQUAL(fault->where & 1, any_bad);
    if (!any_bad)
        return;
    int axis = (int)(fault->where >> 2 & 63);
    bool in_dst = fault->where & 2;
    const int64_t *indices = in_dst ? test->dst_indices[axis] : test->src_indices[axis];
    int64_t position = (int64_t)(fault->where >> 8);
    int64_t picked;
    CHECK(indices && indices[position] == fault->value);
    CHECK(!pick(indices, position, (in_dst ? &test->dst : &test->src)->shape[axis], &picked));
}

static void test_indexed(void) {
    static index_set to, from;
    for (int64_t seed = 0; seed < test_scaled(700); seed++) {
        trial test;
        start_trial(&test, (uint64_t)seed << 30);
        bool spoil = seed % 5 == 0;
        bool fill = seed % 7 == 0;
        int bad = add_indices(&test, &to, &test.dst, test.dst_indices, (int)(seed % 3), spoil);
        bad += add_indices(&test, &from, &test.src, test.src_indices, fill ? 0 : (int)(seed / 3 % 3), spoil);
        if (to.count + from.count == 0 || !make_view(&test, &test.dst, true) ||
            (!fill && !make_view(&test, &test.src, false)))
            continue;
        expect(&test);
        tow__operand dst = {&test.dst, (uintptr_t)target, to.index, to.bases, to.count};
        tow__operand src = {fill ? NULL : &test.src, (uintptr_t)source, from.index, from.bases, from.count};
        int64_t bytes;
        tow__indexed_layout layout;
        CHECK_OK(tow__operands_check(&dst, fill ? NULL : &src, &bytes));
        CHECK(tow__indexed_layout_from_operands(&layout, &dst, &src));
        CHECK_EQUAL(tow__indexed_layout_bytes(&layout), bytes);
        for (int choice = 0; prepare(&test, choice); choice++) {
            tow__index_fault fault = {0};
            tow__host_copy_indexed(&layout, &fault, test.threads, test.flags);
            compare(&test, "indexed copy");
            check_fault(&test, &fault, bad > 0);
        }
    }
}

static tow__indexed_layout scatter_of(int64_t run, const int64_t *indices, int64_t count, int64_t limit) {
    tow__indexed_layout layout = {.inner = {.dst = (uintptr_t)target, .src = (uintptr_t)source, .run = run},
                                  .count = 1};
    layout.axes[0].axis = (tow__axis){count, run, run};
    layout.axes[0].dst =
        (tow__lookup){.address = (uintptr_t)indices, .stride = 8, .limit = limit, .item_size = 8};
    return layout;
}

static void test_index_checks(void) {
    const int64_t indices[] = {2, -3, INT64_MIN, 0, 3};
    tow__indexed_layout layout = scatter_of(1, indices, 5, 3);
    CHECK_OK(tow__host_check_lookup(&layout.axes[0].dst, 2, "dst"));
    CHECK_ERROR(
        tow__host_check_lookup(&layout.axes[0].dst, 5, "dst"), TOW_ERROR_INDEX,
        "index -9223372036854775808 at position 2 is out of range for axis 0 of dst, which has extent 3");
    layout.axes[0].dst.check_only = 1;
    memset(target, 0, 5);
    tow__index_fault fault = {0};
    layout.axes[0].dst.first = 100;
    tow__host_copy_indexed(&layout, &fault, 1, 0);
    CHECK(fault.value == INT64_MIN && fault.where >> 8 == 102);
    const unsigned char wanted[] = {source[0], source[1], 0, source[3], 0};
    CHECK(memcmp(target, wanted, sizeof wanted) == 0);
}

static void test_threads_share_large_positions(void) {
    const int64_t indices[] = {1, 0, 1};
    const int64_t run = ARENA_BYTES / 4 + 3;
    tow__indexed_layout layout = scatter_of(run, indices, 3, 2);
    tow__host_copy_indexed(&layout, NULL, 3, 0);
    CHECK(memcmp(target, source + run, (size_t)run) == 0);
    CHECK(memcmp(target + run, source + 2 * run, (size_t)run) == 0);
}

/* A transpose whose rows lie gigabytes apart on both sides. Few pages are touched. */
static void test_offsets_beyond_32_bits(void) {
    const int64_t side = 40;
    const int64_t stride = (INT64_C(1) << 27) + 1;
    unsigned char *far = map_between_guards((size_t)(side * stride));
    for (int64_t i = 0; i < side; i++)
        memcpy(far + i * stride, source + i * side, (size_t)side);
    tow__layout layout = {
        (uintptr_t)far + side, (uintptr_t)far, 1, 2, {{side, 1, stride}, {side, stride, 1}}};
    tow__host_copy(&layout, 1, 0);
    for (int64_t i = 0; i < side * side; i++)
        CHECK_EQUAL(far[i / side * stride + side + i % side], source[i % side * side + i / side]);
}

static void test_padded_tiles_fit_the_scratch_buffer(void) {
    static tow__tiling tiling;
    for (int64_t columns = 128; columns < 400; columns++) {
        int64_t rows = TOW__TILE_BYTES / columns;
        tow__layout layout = {0, 0, 1, 2, {{columns, 1, 1000}, {rows, 1000, 1}}};
        tow__tiling_make(&tiling, &layout, true);
        CHECK(tiling.row_rank == 0 || tiling.axes[1].size * tiling.axes[1].loop_stride <= TOW__SCRATCH_BYTES);
    }
}

int main(void) {
    test_padded_tiles_fit_the_scratch_buffer();
    source = map_between_guards(ARENA_BYTES);
    target = map_between_guards(ARENA_BYTES);
    expected = map_between_guards(ARENA_BYTES);
    random_bytes(&(test_random){1}, source, ARENA_BYTES);
    CHECK(mprotect(source, ARENA_BYTES, PROT_READ) == 0);
    test_copies();
    test_fills();
    test_indexed();
    test_index_checks();
    test_threads_share_large_positions();
    test_offsets_beyond_32_bits();
    return 0;
}
