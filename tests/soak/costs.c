/* Prints the host time of a call as buffers, streams, ranges and threads multiply, beside the bare event
 * record that it needs. TOWPATH_BACKEND chooses the back end, and an argument the rows whose names hold it.
 */
#include "base/thread.h"
#include "order/stream.h"
#include "support/check.h"
#include "support/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALLS 20000 /* in a round, shared out among the threads */
#define ROUNDS 9
#define WARMING_CALLS_PER_STREAM 32
#define RANGE_BYTES 256
#define MOST_THREADS 8

typedef struct workload workload;
typedef void step(workload *load, int64_t number);

typedef struct row {
    const char *name;
    step *call;
    int threads;
    int64_t stream_count;
    int64_t buffer_count;
    int64_t hot_count;   /* how many of the buffers are used; the others only live */
    int64_t range_count; /* in each buffer */
} row;

struct workload {
    _Alignas(64) const row *shape;
    tow_view view;
    tow_buffer **buffers;
    tow_stream **streams;
    tow__event *events; /* one for each stream: the least that could order them */
    test_random random;
    pthread_barrier_t *start;
    step *call;
    double nanoseconds;
};

/* ---- What is timed ---- */

static int64_t turn(const workload *load, int64_t number) {
    return (uint32_t)number % (uint32_t)load->shape->stream_count;
}

static void lease(workload *load, int64_t number, tow_buffer *buffer, int64_t range, tow_access access) {
    load->view.buffer = buffer;
    load->view.offset = range * RANGE_BYTES;
    tow_lease *held;
    CHECK_OK(tow_acquire(load->streams[turn(load, number)], &(tow_use){&load->view, access}, 1, &held));
    CHECK_OK(tow_release(held));
}

static void write_any(workload *load, int64_t number) {
    uint64_t lot = random_next(&load->random);
    lease(load, number, load->buffers[(uint32_t)lot % (uint32_t)load->shape->hot_count],
          (uint32_t)(lot >> 32) % (uint32_t)load->shape->range_count, TOW_WRITE);
}

static void read_one(workload *load, int64_t number) {
    lease(load, number, load->buffers[0], 0, TOW_READ);
}

static void write_own(workload *load, int64_t number) {
    lease(load, number, load->buffers[turn(load, number)], 0, TOW_WRITE);
}

static void write_own_range(workload *load, int64_t number) {
    lease(load, number, load->buffers[0], turn(load, number), TOW_WRITE);
}

static void write_new(workload *load, int64_t number) {
    tow_buffer *buffer;
    CHECK_OK(tow_buffer_allocate(NULL, TOW_MEMORY_DEVICE, 0, RANGE_BYTES, load->streams[turn(load, number)],
                                 &buffer));
    lease(load, number, buffer, 0, TOW_WRITE);
    tow_buffer_free(buffer);
}

static void record_bare(workload *load, int64_t number) {
    int64_t own = turn(load, number);
    CHECK_OK(tow__event_record(&load->events[own], &load->streams[own]->queue));
}

/* ---- Timing ---- */

static void set_up(workload *load) {
    const row *shape = load->shape;
    load->buffers = calloc((size_t)shape->buffer_count, sizeof(tow_buffer *));
    load->streams = calloc((size_t)shape->stream_count, sizeof(tow_stream *));
    load->events = calloc((size_t)shape->stream_count, sizeof(tow__event));
    CHECK(load->buffers && load->streams && load->events);
    for (int64_t i = 0; i < shape->stream_count; i++) {
        CHECK_OK(tow_stream_create(NULL, 0, &load->streams[i]));
        CHECK_OK(tow__event_create(load->streams[i]->queue.device, &load->events[i]));
    }
    for (int64_t i = 0; i < shape->buffer_count; i++)
        CHECK_OK(tow_buffer_allocate(NULL, TOW_MEMORY_DEVICE, 0, (uint64_t)shape->range_count * RANGE_BYTES,
                                     NULL, &load->buffers[i]));
}

static void tear_down(workload *load) {
    for (int64_t i = 0; i < load->shape->buffer_count; i++)
        tow_buffer_free(load->buffers[i]);
    for (int64_t i = 0; i < load->shape->stream_count; i++) {
        tow__event_destroy(&load->events[i]);
        tow_stream_free(load->streams[i]);
    }
    free(load->buffers);
    free(load->streams);
    free(load->events);
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void *time_rounds(void *context) {
    workload *load = context;
    const row *shape = load->shape;
    int64_t calls = CALLS / shape->threads, number = 0;
    while (number < WARMING_CALLS_PER_STREAM * shape->stream_count + 2 * shape->hot_count + calls)
        load->call(load, number++);
    double rounds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(load->start);
        int64_t start = tow__clock_nanoseconds();
        for (int64_t i = 0; i < calls; i++)
            load->call(load, number++);
        rounds[round] = (double)(tow__clock_nanoseconds() - start) / (double)calls;
    }
    qsort(rounds, ROUNDS, sizeof *rounds, compare);
    load->nanoseconds = rounds[ROUNDS / 2];
    return NULL;
}

/* The median round of each thread, averaged. */
static double measure(workload *loads, int threads, step *call) {
    tow__thread handles[MOST_THREADS];
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, (unsigned)threads);
    for (int i = 0; i < threads; i++) {
        loads[i].start = &start;
        loads[i].call = call;
        CHECK_OK(tow__thread_start("costs", time_rounds, &loads[i], &handles[i]));
    }
    double sum = 0;
    for (int i = 0; i < threads; i++) {
        tow__thread_join(handles[i]);
        sum += loads[i].nanoseconds;
    }
    pthread_barrier_destroy(&start);
    return sum / threads;
}

/* Each thread has buffers and streams of its own. */
static void print_row(const row *shape) {
    workload loads[MOST_THREADS];
    for (int i = 0; i < shape->threads; i++) {
        loads[i] = (workload){.shape = shape, .view = {.item_size = RANGE_BYTES}, .random = {1}};
        set_up(&loads[i]);
    }
    double ours = measure(loads, shape->threads, shape->call);
    printf("%-44s %18.0f %14.0f\n", shape->name, ours, measure(loads, shape->threads, record_bare));
    fflush(stdout);
    for (int i = 0; i < shape->threads; i++)
        tear_down(&loads[i]);
}

int main(int argc, char **argv) {
    static const row rows[] = {
        {"one buffer, one stream", write_any, 1, 1, 1, 1, 1},
        {"any of 100 ranges of one buffer", write_any, 1, 1, 1, 1, 100},
        {"any of 100,000 ranges of one buffer", write_any, 1, 1, 1, 1, 100000},
        {"2 threads, each with its own", write_any, 2, 1, 1, 1, 1},
        {"4 threads, each with its own", write_any, 4, 1, 1, 1, 1},
        {"8 threads, each with its own", write_any, 8, 1, 1, 1, 1},
        {"10 streams read one buffer", read_one, 1, 10, 1, 1, 1},
        {"1,000 streams read one buffer", read_one, 1, 1000, 1, 1, 1},
        {"10 streams write one buffer in turn", write_any, 1, 10, 1, 1, 1},
        {"1,000 streams write one buffer in turn", write_any, 1, 1000, 1, 1, 1},
        {"10 streams write a buffer each", write_own, 1, 10, 10, 1, 1},
        {"1,000 streams write a buffer each", write_own, 1, 1000, 1000, 1, 1},
        {"10 streams write a range each", write_own_range, 1, 10, 1, 1, 10},
        {"1,000 streams write a range each", write_own_range, 1, 1000, 1, 1, 1000},
        {"10 streams allocate, write and free", write_new, 1, 10, 1, 1, 1},
        {"1,000 streams allocate, write and free", write_new, 1, 1000, 1, 1, 1},
        {"one of 100,000 live buffers", write_any, 1, 1, 100000, 1, 1},
        {"any of 100,000 buffers", write_any, 1, 1, 100000, 100000, 1},
    };
    test_backend();
    printf("%-44s %18s %14s\n", "nanoseconds in each thread", "acquire + release", "bare record");
    for (const row *shape = rows; shape < rows + sizeof rows / sizeof *rows; shape++)
        if (argc < 2 || strstr(shape->name, argv[1]))
            print_row(shape);
    CHECK_OK(tow_close(NULL));
    return 0;
}
