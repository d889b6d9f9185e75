/* The interval tree, sets of marks and region sets, each against the obvious way of getting the same answer.
 */
#include "order/region_set.h"
#include "order/timeline.h"
#include "order/tree.h"
#include "support/check.h"
#include "support/random.h"

enum {
    NODES = 200,
    SPAN = 1024
};

static void check_search(tow__node *root, const tow__node *nodes, const bool *present, test_random *random) {
    uint64_t begin = (uint64_t)random_between(random, 0, SPAN);
    uint64_t end = begin + (uint64_t)random_between(random, 1, 40);
    int expected = 0;
    for (int i = 0; i < NODES; i++)
        expected += present[i] && nodes[i].begin < end && begin < nodes[i].end;
    uint64_t previous = 0;
    for (tow__node *node = tow__tree_first(root, begin, end); node; node = tow__tree_next(node, begin, end)) {
        CHECK(present[node - nodes] && node->begin < end && begin < node->end && node->begin >= previous);
        CHECK(tow__tree_find(root, node->begin, node->end, node->tag));
        CHECK(!tow__tree_find(root, node->begin, node->end, 99));
        previous = node->begin;
        expected--;
    }
    CHECK_EQUAL(expected, 0);
}

static void the_tree_finds_every_overlap(void) {
    test_random random = {1};
    tow__node nodes[NODES] = {0};
    bool present[NODES] = {0};
    tow__node *root = NULL;
    for (int round = 0; round < 20000; round++) {
        int64_t i = random_between(&random, 0, NODES - 1);
        if (present[i]) {
            tow__tree_remove(&root, &nodes[i]);
        } else {
            nodes[i].begin = (uint64_t)random_between(&random, 0, SPAN / 8) * 8;
            nodes[i].end =
                nodes[i].begin + (random_one_in(&random, 20) ? 400 : 4 + random_next(&random) % 2 * 20);
            nodes[i].tag = random_next(&random) % 2;
            tow__tree_insert(&root, &nodes[i]);
        }
        present[i] = !present[i];
        check_search(root, nodes, present, &random);
    }
}

static void a_set_keeps_the_latest_mark_of_each_stream(void) {
    static tow__timeline timelines[100];
    test_random random = {2};
    for (int streams = 1; streams <= 100; streams += 3) {
        uint64_t latest[100] = {0};
        tow__marks marks = {0};
        tow__mark mark;
        for (int i = 0; i < 4 * streams; i++) {
            int64_t stream = random_between(&random, 0, streams - 1);
            mark = (tow__mark){&timelines[stream], (uint64_t)random_between(&random, 0, 50)};
            latest[stream] = mark.number > latest[stream] ? mark.number : latest[stream];
            CHECK_OK(tow__marks_add(&marks, mark));
        }
        for (uint32_t cursor = 0; tow__marks_next(&marks, &cursor, &mark);) {
            CHECK_EQUAL(mark.number, latest[mark.timeline - timelines]);
            latest[mark.timeline - timelines] = 0;
        }
        for (int i = 0; i < streams; i++)
            CHECK_EQUAL(latest[i], 0);
        tow__marks_clear(&marks);
    }
}

enum {
    PIECES = 12,
    ROW = 256,
    ROWS = 32
};

/* Boxes and intervals of a ROWS by ROW array, each also painted on a map of its bytes. */
static tow__region_set *draw_region_set(test_random *random, tow__use *uses, bool *painted) {
    static tow__tracker tracker;
    for (int i = 0; i < PIECES; i++) {
        int64_t rows = random_between(random, 1, 3);
        int64_t width = random_between(random, 1, 3) * 4;
        int64_t offset = random_between(random, 0, ROWS - rows) * ROW;
        offset += random_between(random, 0, ROW - width);
        tow_view view = {.buffer = NULL,
                         .offset = offset,
                         .item_size = 1,
                         .rank = 2,
                         .shape = {rows, width},
                         .strides = {ROW, 1}};
        uses[i] = (tow__use){.tracker = &tracker, .access = TOW_WRITE};
        tow__region_from_view(&uses[i].region, &view, 4096);
        for (int64_t row = 0; row < rows; row++)
            memset(painted + offset + row * ROW, true, (size_t)width);
    }
    tow__use_group use_groups[PIECES];
    size_t count;
    static const void *const keys[PIECES];
    CHECK_OK(tow__use_groups_make(uses, keys, PIECES, use_groups, &count));
    CHECK(count == 1 && use_groups[0].region_set);
    return use_groups[0].region_set;
}

static void region_sets_overlap_when_their_bytes_do(void) {
    test_random random = {3};
    int overlaps = 0;
    for (int round = 0; round < 1000; round++) {
        bool painted[2][ROWS * ROW] = {0};
        tow__use uses[2][PIECES];
        tow__bytes a = {NULL, draw_region_set(&random, uses[0], painted[0])};
        tow__bytes b = {NULL, draw_region_set(&random, uses[1], painted[1])};
        bool expected = false;
        for (int i = 0; i < ROWS * ROW; i++)
            expected |= painted[0][i] && painted[1][i];
        bool by_pieces = false;
        for (int i = 0; i < PIECES; i++)
            by_pieces |= tow__bytes_may_overlap((tow__bytes){&uses[0][i].region, NULL}, b, true);
        CHECK_EQUAL(tow__bytes_may_overlap(a, b, round % 2), expected);
        CHECK_EQUAL(by_pieces, expected);
        overlaps += expected;
        tow__region_set_free(a.region_set);
        tow__region_set_free(b.region_set);
    }
    CHECK(overlaps > 100 && overlaps < 900);
}

int main(void) {
    the_tree_finds_every_overlap();
    a_set_keeps_the_latest_mark_of_each_stream();
    region_sets_overlap_when_their_bytes_do();
    return 0;
}
