/* With 1,000 streams a call asks no more of the driver than with 10, and each stream keeps few events. */
#include "support/scene.h"

#include <stdio.h>

enum {
    FEW = 10,
    LEAST = 200, /* that make a crowd, for scaled runs */
    MOST = 1000,
    WARMING_TURNS = 20,
    TURNS = 24,
    BYTES = 256,
};

static int64_t many;

typedef struct crowd {
    tow_runtime *runtime;
    tow_stream *streams[MOST];
    tow_view own[MOST];
    tow_view shared; /* has a range for each stream */
    tow_view pageable;
} crowd;

typedef void step(crowd *all, int64_t position);

static tow_view allocate(const crowd *all, int64_t bytes, tow_stream *first_user) {
    tow_view view = {.item_size = 1, .rank = 1, .shape = {bytes}, .strides = {1}};
    CHECK_OK(
        tow_buffer_allocate(all->runtime, TOW_MEMORY_DEVICE, 0, (uint64_t)bytes, first_user, &view.buffer));
    return view;
}

static void lease(tow_stream *stream, const tow_view *view, tow_access access) {
    CHECK_OK(tow_release(scene_acquire(stream, view, access)));
}

static void read_one_buffer(crowd *all, int64_t position) {
    lease(all->streams[position], &all->shared, TOW_READ);
}

static void write_one_buffer(crowd *all, int64_t position) {
    lease(all->streams[position], &all->shared, TOW_WRITE);
}

static void write_own_buffer(crowd *all, int64_t position) {
    lease(all->streams[position], &all->own[position], TOW_WRITE);
}

static void write_own_range(crowd *all, int64_t position) {
    tow_view range = scene_part(&all->shared, position * BYTES, (position + 1) * BYTES);
    lease(all->streams[position], &range, TOW_WRITE);
}

static void copy_from_one_buffer(crowd *all, int64_t position) {
    tow_view range = scene_part(&all->shared, 0, BYTES);
    CHECK_OK(tow_copy(&all->own[position], &range, all->streams[position], NULL));
}

static void upload(crowd *all, int64_t position) {
    CHECK_OK(tow_copy(&all->own[position], &all->pageable, all->streams[position], NULL));
}

static void allocate_write_and_free(crowd *all, int64_t position) {
    tow_view view = allocate(all, BYTES, all->streams[position]);
    lease(all->streams[position], &view, TOW_WRITE);
    scene_free(&view);
}

static void write_and_poll(crowd *all, int64_t position) {
    write_own_buffer(all, position);
    CHECK_OK(tow_poll(all->runtime, NULL));
}

static void open_crowd(crowd *all, int64_t count) {
    CHECK_OK(tow_open(NULL, &all->runtime));
    all->shared = allocate(all, count * BYTES, NULL);
    all->pageable = scene_part(&all->shared, 0, BYTES);
    CHECK_OK(tow_buffer_allocate(all->runtime, TOW_MEMORY_PAGEABLE, -1, BYTES, NULL, &all->pageable.buffer));
    for (int64_t i = 0; i < count; i++) {
        CHECK_OK(tow_stream_create(all->runtime, 0, &all->streams[i]));
        all->own[i] = allocate(all, BYTES, NULL);
    }
}

static void close_crowd(crowd *all, int64_t count) {
    scene_free(&all->shared);
    scene_free(&all->pageable);
    for (int64_t i = 0; i < count; i++) {
        scene_free(&all->own[i]);
        tow_stream_free(all->streams[i]);
    }
    CHECK_OK(tow_close(all->runtime));
}

/* The device keeps up with the host, as it does when the work is small. */
static void take_turns(crowd *all, int64_t count, step *call, int64_t calls) {
    for (int64_t i = 0; i < calls; i++) {
        call(all, i % count);
        native_simulator()->drain();
    }
}

/* Queries, waits, new events and new blocks for each call. */
static double extra_calls(step *call, int64_t count) {
    static crowd all;
    const tow_sim *sim = native_simulator();
    open_crowd(&all, count);
    take_turns(&all, count, call, WARMING_TURNS * many);
    CHECK(!sim->configure(""));
    take_turns(&all, count, call, TURNS * many);
    uint64_t calls = sim->calls("cuEventQuery") + sim->calls("cuStreamWaitEvent") +
                     sim->calls("cuEventCreate") + sim->calls("cuMemAllocFromPoolAsync") +
                     sim->calls("cuMemHostAlloc");
    close_crowd(&all, count);
    return (double)calls / (double)(TURNS * many);
}

static void compare(const char *name, step *call) {
    double with_few = extra_calls(call, FEW), with_many = extra_calls(call, many);
    printf("%s: %.3f with %d streams, %.3f with %d\n", name, with_few, FEW, with_many, (int)many);
    CHECK(with_many <= with_few + 0.1);
}
#define COMPARE(call) compare(#call, call)

static uint64_t events_after(int64_t count, int64_t turns) {
    static crowd all;
    tow_sim_counts counts = {.size = sizeof counts};
    open_crowd(&all, count);
    take_turns(&all, count, write_own_buffer, turns * count);
    native_simulator()->count(&counts);
    close_crowd(&all, count);
    return counts.events;
}

/* Its ring is polled in another way than a lone stream's. */
static void a_stalled_stream_in_a_crowd_loses_no_use(void) {
    static crowd all;
    open_crowd(&all, many);
    take_turns(&all, many, write_own_range, WARMING_TURNS * many);
    gate *stall = gate_close(all.streams[0]);
    for (int64_t i = 0; i < TURNS * many; i++)
        write_own_range(&all, i % many);
    tow_view stalled = scene_part(&all.shared, 0, BYTES), rest = scene_part(&all.shared, BYTES, many * BYTES);
    CHECK_OK(tow_wait(TOW_HOST, &(tow_use){&rest, TOW_WRITE}, 1));
    CHECK(scene_is_busy(&stalled, TOW_READ));
    write_one_buffer(&all, 1);
    CHECK(gate_holds(all.streams[1]));
    gate_open(stall);
    close_crowd(&all, many);
}

int main(void) {
    test_backend();
    many = test_scaled(MOST);
    many = many < LEAST ? LEAST : many > MOST ? MOST : many;
    COMPARE(read_one_buffer);
    COMPARE(write_one_buffer);
    COMPARE(write_own_buffer);
    COMPARE(write_own_range);
    COMPARE(copy_from_one_buffer);
    COMPARE(upload);
    COMPARE(allocate_write_and_free);
    COMPARE(write_and_poll);
    CHECK(events_after(many, 160) <= 20 * (uint64_t)many);
    a_stalled_stream_in_a_crowd_loses_no_use();
    return 0;
}
