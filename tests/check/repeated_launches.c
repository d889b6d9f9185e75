/* A feed that tells the engine one story of repeated launches, chosen by its argument. Like the driver's, it
 * gives no spans for a launch that the engine takes for a repeat. */
#include "check/events.h"

#include <string.h>

enum {
    ONE = 1,
    TWO,
    EVENT,
    CONTEXT,
    BYTES = 4096,
    TIMES = 10
};

static const uint64_t array = 1ull << 40, other = 2ull << 40, flag = 3ull << 40;

typedef struct arguments {
    uint64_t pointer;
    uint32_t count, padding;
} arguments;

static void launch(arguments given, check_span touched) {
    check_work work = {.kind = CHECK_KERNEL, .stream = ONE, .name = "repeated"};
    bool repeats = check_launch_repeats(ONE, &(check_launch){1, &given, sizeof given}, &work.series);
    work.flags = repeats ? CHECK_REPEAT : CHECK_LATE;
    uint64_t number = check_work_issue(&work);
    if (!repeats) {
        check_work_spans(number, &touched, 1);
        check_work_done(number, true);
    }
}

static void write_array(int times, uint32_t count) {
    while (times-- > 0)
        launch((arguments){array, count, 0}, (check_span){array, count, .mode = CHECK_WRITE});
}

static void touch(uint64_t stream, uint64_t address, check_mode mode) {
    check_work_issue(&(check_work){CHECK_KERNEL, 0, stream, "single", .span_count = 1,
                                   .spans = &(check_span){address, 4, .mode = mode}});
}

static void signal_flag(int times) {
    while (times-- > 0)
        launch((arguments){flag, 0, 0}, (check_span){flag, 4, .mode = CHECK_UPDATE});
}

static bool tell(const char *story) {
    if (strcmp(story, "alone") == 0 || strcmp(story, "pinned") == 0) {
        write_array(TIMES, BYTES);
    } else if (strcmp(story, "padding varies") == 0) {
        for (uint32_t i = 0; i < TIMES; i++)
            launch((arguments){array, BYTES, i % 2}, (check_span){array, BYTES, .mode = CHECK_WRITE});
    } else if (strcmp(story, "the last step differs") == 0) {
        for (uint32_t step = 1; step <= TIMES; step++)
            launch((arguments){array, step, 0},
                   (check_span){step < TIMES ? array : other, BYTES, .mode = CHECK_WRITE});
        touch(TWO, other, CHECK_READ);
    } else if (strcmp(story, "read too early") == 0) {
        write_array(TIMES, BYTES);
        check_order(CHECK_STREAM(ONE), CHECK_HOST);
        write_array(TIMES, BYTES);
        touch(TWO, array, CHECK_READ);
    } else if (strcmp(story, "read after an earlier event") == 0) {
        write_array(TIMES, BYTES);
        check_order(CHECK_STREAM(ONE), CHECK_EVENT(EVENT));
        write_array(TIMES, BYTES);
        check_order(CHECK_EVENT(EVENT), CHECK_STREAM(TWO));
        touch(TWO, array, CHECK_READ);
    } else if (strcmp(story, "freed in between") == 0) {
        for (int i = 0; i < 2 * TIMES; i++) {
            launch((arguments){0}, (check_span){array, BYTES, .mode = CHECK_WRITE});
            if (i == TIMES)
                check_free(array, ONE);
        }
    } else if (strcmp(story, "a count changes") == 0) {
        write_array(TIMES, BYTES / 2);
        write_array(1, BYTES);
        touch(TWO, array + BYTES / 2, CHECK_READ);
    } else if (strcmp(story, "a repeat signals") == 0) {
        signal_flag(TIMES);
        touch(ONE, other, CHECK_WRITE);
        signal_flag(1);
        touch(TWO, flag, CHECK_POLL);
        touch(TWO, other, CHECK_READ);
    } else if (strcmp(story, "bytes move") == 0) {
        for (uint64_t i = 0; i < TIMES; i++)
            launch((arguments){array, 0, 0}, (check_span){array + i, 1, .mode = CHECK_WRITE});
    } else if (strcmp(story, "beside another stream") == 0) {
        touch(TWO, other, CHECK_WRITE);
        write_array(TIMES, BYTES);
    } else {
        return false;
    }
    return true;
}

int main(int argc, char **argv) {
    if (argc != 2 || !check_start("story"))
        return 2;
    check_driver_call("cuInit");
    check_stream_create(ONE, CHECK_STREAM_NON_BLOCKING, CONTEXT, 0, ONE);
    check_stream_create(TWO, CHECK_STREAM_NON_BLOCKING, CONTEXT, 0, TWO);
    check_memory_kind kind = strcmp(argv[1], "pinned") == 0 ? CHECK_MEMORY_PINNED : CHECK_MEMORY_POOL;
    for (uint64_t address = array; address <= flag; address += array)
        check_allocate(&(check_memory){kind, 0, address, BYTES, .context = CONTEXT});
    return tell(argv[1]) ? 0 : 2;
}
