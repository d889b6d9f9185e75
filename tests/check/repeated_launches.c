/* A feed that tells the engine one story of repeated launches, chosen by its argument. Like the driver's, it
 * gives no spans for a launch that the engine takes for a repeat. */
#include "check/events.h"

#include <string.h>

enum {
    ONE = 1,
    TWO,
    EVENT,
    CONTEXT,
    POOL,
    PEER,
    BYTES = 4096,
    TIMES = 10
};

static const uint64_t array = 1ull << 40, other = 2ull << 40, flag = 3ull << 40;

typedef struct arguments {
    uint64_t pointer;
    uint32_t count, padding;
} arguments;

static unsigned kernel_flags;
static void (*other_thread)(void); /* runs between a launch's comparison and its issue */

static void launch(arguments given, check_span touched) {
    check_work work = {.kind = CHECK_KERNEL, .stream = ONE, .name = "repeated"};
    bool repeats = check_launch_repeats(ONE, &(check_launch){1, &given, sizeof given}, &work.series);
    work.flags = repeats ? CHECK_REPEAT : CHECK_LATE | kernel_flags;
    if (other_thread)
        other_thread();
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

static void read_after_wait(void) {
    check_order(CHECK_STREAM(ONE), CHECK_STREAM(TWO));
    touch(TWO, array, CHECK_READ);
}

/* Stories in which the last launch does what none before it did, with the same arguments. */
static bool tell_of_surprise(const char *story) {
    if (strcmp(story, "only a repeat signals") == 0) {
        write_array(TIMES, BYTES);
        launch((arguments){array, BYTES, 0}, (check_span){flag, 4, .mode = CHECK_SIGNAL});
        touch(TWO, flag, CHECK_POLL);
        touch(TWO, array, CHECK_READ);
    } else if (strcmp(story, "only a repeat waits") == 0) {
        kernel_flags = CHECK_MAY_WAIT;
        write_array(TIMES, BYTES);
        launch((arguments){array, BYTES, 0}, (check_span){flag, 4, .mode = CHECK_POLL});
        touch(ONE, other, CHECK_READ);
        touch(TWO, other, CHECK_UPDATE);
        touch(TWO, flag, CHECK_SIGNAL);
    } else if (strcmp(story, "a race before a repeat waits") == 0) {
        kernel_flags = CHECK_MAY_WAIT;
        write_array(TIMES, BYTES);
        touch(TWO, array, CHECK_WRITE);
    } else if (strcmp(story, "only a repeat tells the host") == 0) {
        check_allocate(&(check_memory){CHECK_MEMORY_PINNED, 0, flag, BYTES, .context = CONTEXT});
        for (int i = 0; i < TIMES; i++)
            launch((arguments){flag, 0, 0}, (check_span){array, BYTES, .mode = CHECK_WRITE});
        launch((arguments){flag, 0, 0}, (check_span){flag, 4, .mode = CHECK_SIGNAL});
        touch(TWO, array, CHECK_READ);
    } else if (strcmp(story, "the host frees under a repeat") == 0) {
        write_array(TIMES, BYTES);
        launch((arguments){array, BYTES, 0}, (check_span){other, BYTES, .mode = CHECK_WRITE});
        check_free(other, 0);
    } else if (strcmp(story, "bytes move later") == 0) {
        write_array(TIMES, BYTES);
        check_order(CHECK_STREAM(ONE), CHECK_HOST);
        launch((arguments){array, BYTES, 0}, (check_span){other, BYTES, .mode = CHECK_WRITE});
    } else {
        return false;
    }
    return true;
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
    } else if (strcmp(story, "another thread cuts in") == 0) {
        write_array(TIMES, BYTES);
        other_thread = read_after_wait;
        write_array(1, BYTES);
    } else if (strcmp(story, "a grant is revoked") == 0) {
        check_allocate(&(check_memory){CHECK_MEMORY_POOL, PEER, array, BYTES, CONTEXT, .pool = POOL});
        check_pool_access(POOL, 0, true);
        write_array(TIMES, BYTES);
        check_pool_access(POOL, 0, false);
        write_array(1, BYTES);
    } else if (strcmp(story, "a stream waits for another process") == 0) {
        bool was_idle = check_is_idle();
        check_order(CHECK_OUTSIDE, CHECK_STREAM(ONE));
        return was_idle && !check_is_idle();
    } else {
        return tell_of_surprise(story);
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
