/* Of two copies of a batch that conflict, the later has the higher level; others share one where they can. */
#include "plan/levels.h"
#include "support/check.h"
#include "support/random.h"

#include <stdlib.h>

enum {
    MOST_COPIES = 300
};

static tow__use uses[2 * MOST_COPIES];
static uint32_t levels[MOST_COPIES];

/* Checks the levels against every pair of uses, and returns the highest. */
static uint32_t assign(size_t count) {
    void *workspace = malloc(tow__levels_workspace_bytes(count));
    CHECK(workspace);
    memset(levels, 0, sizeof levels);
    tow__levels_assign(uses, count, workspace, levels);
    free(workspace);
    uint32_t top = 0;
    for (size_t later = 0; later < 2 * count; later++) {
        top = levels[later / 2] > top ? levels[later / 2] : top;
        for (size_t earlier = 0; earlier / 2 < later / 2; earlier++)
            if ((earlier % 2 == 0 || later % 2 == 0) &&
                tow__region_may_overlap(&uses[earlier].region, &uses[later].region))
                CHECK(levels[earlier / 2] < levels[later / 2]);
    }
    return top;
}

static void random_batches(void) {
    test_random random = {1};
    for (int64_t round = 0; round < test_scaled(150); round++) {
        size_t count = (size_t)random_between(&random, 1, MOST_COPIES);
        int64_t room = INT64_C(1) << random_between(&random, 6, 20);
        for (size_t i = 0; i < 2 * count; i++) {
            uint64_t base = (uint64_t)random_between(&random, 0, 2) << 45;
            int64_t bytes = random_between(&random, 1, random_one_in(&random, 100) ? room : 40);
            tow__region_from_range(&uses[i].region, base + (uint64_t)random_between(&random, 0, room),
                                   (uint64_t)bytes);
        }
        assign(count);
    }
}

static void readers_and_columns_share_a_level(void) {
    enum {
        COLUMNS = 200,
        SOME_COLUMNS = 50
    };
    for (size_t i = 0; i < COLUMNS; i++) {
        tow__layout read = {.run = 4, .rank = 1, .axes = {{100, 0, 4}}};
        tow__layout written = {.src = 4096 + 4 * i, .run = 4, .rank = 1, .axes = {{100, 0, 4L * COLUMNS}}};
        tow__region_from_src(&uses[2 * i].region, &written);
        tow__region_from_src(&uses[2 * i + 1].region, &read);
    }
    CHECK_EQUAL(assign(COLUMNS), 0);
    /* The last column now falls on the first one's next row. */
    uses[2 * COLUMNS - 2].region.begin += 4;
    uses[2 * COLUMNS - 2].region.end += 4;
    CHECK(assign(COLUMNS) > 0);
    uses[2 * SOME_COLUMNS - 2].region = uses[0].region;
    CHECK_EQUAL(assign(SOME_COLUMNS), 1);
}

int main(void) {
    random_batches();
    readers_and_columns_share_a_level();
    return 0;
}
