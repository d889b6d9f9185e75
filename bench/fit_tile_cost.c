/* Fits the constants of src/layout/launch/tile_cost.c to one or more GPUs.
 *
 *     fit_tile_cost time [LAYOUTS [MIB]] > FILE    times each box of some random layouts on device 0
 *     fit_tile_cost fit FILE...                    fits the constants to those timings, with no GPU
 *
 * The constants are fitted so that the box with the least estimate is fast. Every fourth layout is held out.
 * On those it shows what share of a dense copy's rate the boxes reach that the old and the new constants
 * choose. */
#include "layout/launch/tile.h"
#include "layout/simplify.h"
#include "memory/buffer.h"
#include "support/check.h"
#include "support/random.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MOST_BOXES = 48,
    LAUNCHES = 2,
    MOST_SAMPLES = 8000,
    HELD_OUT_EVERY = 4,
    MOST_RANK = 5,
    ROUNDS = 60
};

static int64_t layout_bytes;

typedef struct sample {
    tow__tile_problem problem;
    int64_t bytes;
    int count;
    tow__tile_box boxes[MOST_BOXES];
    tow__tile_geometry geometries[MOST_BOXES];
    double times[MOST_BOXES]; /* where a dense copy takes 1 */
} sample;

typedef struct bench {
    tow_stream *stream;
    tow_buffer *dst;
    tow_buffer *src;
} bench;

static double finish(const bench *on) {
    struct timespec now;
    CHECK_OK(tow_stream_synchronize(on->stream));
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A null plan stands for the driver's dense copy. */
static double time_copy(const bench *on, tow__kernel kernel, uint32_t blocks, const tow__tile_plan *plan) {
    const tow__queue *queue = &on->stream->queue;
    double best = INFINITY;
    for (int trial = 0; trial < 2; trial++) {
        double start = finish(on);
        for (int i = 0; i < LAUNCHES; i++)
            CHECK_OK(plan ? tow__queue_launch(queue, kernel, blocks, TOW__TILE_THREADS, plan, sizeof *plan)
                          : tow__queue_copy(queue, (void *)on->dst->address, (void *)on->src->address,
                                            (uint64_t)layout_bytes));
        best = fmin(best, (finish(on) - start) / LAUNCHES);
    }
    return best;
}

/* A permutation, of which either side may be a crop. Its extents are spread evenly on a logarithmic scale. */
static bool draw_layout(test_random *random, tow__layout *layout) {
    int rank = layout->rank = (int)random_between(random, 2, MOST_RANK), order[MOST_RANK] = {0};
    layout->run = INT64_C(1) << random_between(random, 0, 4);
    layout->dst = layout->src = 0;
    double items = (double)layout_bytes / (double)layout->run;
    for (int i = 0; i < rank; i++) {
        int64_t extent =
            (int64_t)(i == rank - 1 ? items
                                    : pow(items, (double)random_between(random, 10, 160) / 100 / (rank - i)));
        extent = extent > 32 && random_one_in(random, 2) ? extent - extent % 32 : extent < 2 ? 2 : extent;
        layout->axes[i].extent = extent;
        items /= (double)extent;
    }
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < rank; i++) {
            int other = (int)random_between(random, 0, i);
            order[i] = order[other];
            order[other] = i;
        }
        int64_t stride = layout->run, margin = random_one_in(random, 4) ? random_between(random, 1, 9) : 0;
        for (int i = 0; i < rank; i++) {
            tow__axis *axis = &layout->axes[order[i]];
            *(side ? &axis->src_stride : &axis->dst_stride) = stride;
            stride *= axis->extent + (i == 0 ? margin : 0);
        }
        if (stride > 2 * layout_bytes)
            return false;
    }
    return tow__layout_simplify(layout) && layout->rank > 0;
}

static bool is_listed(const sample *layout, const tow__tile_box *box) {
    for (int i = 0; i < layout->count; i++)
        if (memcmp(layout->boxes[i].steps, box->steps, sizeof box->steps) == 0 &&
            layout->boxes[i].skew == box->skew && layout->boxes[i].order == box->order)
            return true;
    return false;
}

/* The layouts and their boxes follow from the seed alone, so a file need hold only the times. */
static bool draw_sample(test_random *random, sample *out) {
    tow__layout layout;
    if (!draw_layout(random, &layout))
        return false;
    uint32_t width = tow__alignment(tow__layout_bits(&layout), 16);
    if (!tow__tile_problem_make(&layout, tow__tile_goes_by_runs(layout.run, width), &out->problem))
        return false;
    out->bytes = tow__layout_bytes(&layout);
    out->count = 0;
    for (int i = 0; i < MOST_BOXES; i++) {
        tow__tile_box *box = &out->boxes[out->count];
        tow__tile_geometry *geometry = &out->geometries[out->count];
        bool skew = i / TOW__TILE_ORDER_COUNT % 2;
        if (!tow__tile_grow(&out->problem, TOW__TILE_ROW_LENGTHS[i / TOW__TILE_ORDER_COUNT / 2],
                            TOW__TILE_BYTES, skew, box, geometry) ||
            (skew && geometry->halo == 0))
            continue;
        box->order = (uint8_t)(i % TOW__TILE_ORDER_COUNT);
        tow__tile_plan plan;
        out->count += !is_listed(out, box) && tow__tile_plan_make(&out->problem, box, geometry, &plan) > 0;
    }
    return out->count > 1;
}

static void time_boxes(const bench *on, double dense_seconds, sample *layout) {
    tow__tile_problem *problem = &layout->problem;
    problem->dst = on->dst->address;
    problem->src = on->src->address;
    printf("%d", layout->count);
    for (int i = 0; i < layout->count; i++) {
        tow__tile_plan plan;
        uint32_t blocks = tow__tile_plan_make(problem, &layout->boxes[i], &layout->geometries[i], &plan);
        tow__tile_set_swizzle(problem, tow__tile_choose_swizzle(problem, &plan), &plan);
        double seconds = time_copy(on, tow__tile_kernel(problem->width, problem->by_runs), blocks, &plan);
        printf(" %.4f", seconds / dense_seconds * (double)layout_bytes / (double)layout->bytes);
    }
    printf("\n");
}

static void time_layouts(int64_t count) {
    bench on;
    CHECK_OK(tow_stream_create(NULL, 0, &on.stream));
    if (!on.stream->queue.device->has_kernels)
        test_skip_without_gpu("device 0 has no kernels");
    CHECK_OK(tow_buffer_allocate(NULL, TOW_MEMORY_DEVICE, 0, 2 * (uint64_t)layout_bytes, NULL, &on.dst));
    CHECK_OK(tow_buffer_allocate(NULL, TOW_MEMORY_DEVICE, 0, 2 * (uint64_t)layout_bytes, NULL, &on.src));
    double dense_seconds = time_copy(&on, TOW__KERNEL_DIRECT, 0, NULL);
    static sample layout;
    printf("%" PRId64 "\n", layout_bytes);
    for (test_random random = {1}; count > 0;)
        if (draw_sample(&random, &layout) && count--)
            time_boxes(&on, dense_seconds, &layout);
    tow_buffer_free(on.dst);
    tow_buffer_free(on.src);
    tow_stream_free(on.stream);
}

/* Returns how many samples there are now. */
static int read_times(const char *path, sample *samples, int count) {
    FILE *file = fopen(path, "re");
    char line[1024];
    CHECK_THAT(file && fgets(line, sizeof line, file), "%s cannot be read", path);
    layout_bytes = strtoll(line, NULL, 10);
    CHECK_THAT(layout_bytes >= 1 << 20, "%s holds no timings", path);
    test_random random = {1};
    for (char *at; count < MOST_SAMPLES && (at = fgets(line, sizeof line, file)); count++) {
        while (!draw_sample(&random, &samples[count]))
            ;
        CHECK_THAT(strtol(at, &at, 10) == samples[count].count, "%s was timed with other boxes", path);
        for (int i = 0; i < samples[count].count; i++)
            samples[count].times[i] = strtod(at, &at);
    }
    fclose(file);
    return count;
}

static double estimate(const float *costs, const sample *layout, int box) {
    return log((double)tow__tile_estimate_with(costs, &layout->problem, &layout->boxes[box],
                                               &layout->geometries[box])) /
           4;
}

/* The mean logarithm of the time if boxes were drawn with a strong preference for low estimates, which is
 * smooth where the best box's is not. A small share of the squared error keeps the estimates true to scale.
 */
static double loss(const float *costs, const sample *samples, int count) {
    const double sharpness = 150, error_share = 0.1;
    double sum = 0;
    for (int i = 0; i < count; i++) {
        if (i % HELD_OUT_EVERY == 0)
            continue;
        double weights = 0, weighted = 0, error = 0;
        for (int box = 0; box < samples[i].count; box++) {
            double guess = estimate(costs, &samples[i], box), truth = log(samples[i].times[box]);
            double weight = exp(-sharpness * guess);
            weights += weight;
            weighted += weight * truth;
            error += pow(guess - truth, 2);
        }
        sum += weighted / weights + error_share * error / samples[i].count;
    }
    return sum;
}

/* Scales one constant at a time while that helps, in steps that shrink. */
static void fit(float *costs, const sample *samples, int count) {
    double least = loss(costs, samples, count);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < TOW__COST_COUNT; i++) {
            float kept = costs[i];
            costs[i] *= powf(1 + 2.0F / (float)(round + 2), round % 2 ? 1 : -1);
            double error = loss(costs, samples, count);
            costs[i] = error < least ? costs[i] : kept;
            least = fmin(least, error);
        }
    }
}

/* With null `costs`, it chooses by the measured times. */
static void judge(const char *name, const float *costs, const sample *samples, int count) {
    double sum = 0, worst = INFINITY;
    int held_out = 0;
    for (const sample *layout = samples; layout < samples + count; layout += HELD_OUT_EVERY, held_out++) {
        int chosen = 0;
        for (int box = 1; box < layout->count; box++)
            if (costs ? estimate(costs, layout, box) < estimate(costs, layout, chosen)
                      : layout->times[box] < layout->times[chosen])
                chosen = box;
        sum -= log(layout->times[chosen]);
        worst = fmin(worst, 1 / layout->times[chosen]);
    }
    printf("%s: geomean %.3f, worst %.3f\n", name, exp(sum / held_out), worst);
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "time") == 0) {
        layout_bytes = test_argument(argc, argv, 3, 256) << 20;
        CHECK_THAT(layout_bytes > 0, "a layout needs 1 MiB or more");
        time_layouts(test_argument(argc, argv, 2, 1000));
        return 0;
    }
    CHECK_THAT(argc > 2 && strcmp(argv[1], "fit") == 0,
               "usage: fit_tile_cost time [LAYOUTS [MIB]] | fit FILE...");
    static sample samples[MOST_SAMPLES];
    int count = 0;
    for (int i = 2; i < argc; i++)
        count = read_times(argv[i], samples, count);
    CHECK_THAT(count >= 2, "there are too few layouts");
    float costs[TOW__COST_COUNT];
    memcpy(costs, tow__tile_costs(), sizeof costs);
    fit(costs, samples, count);

#define PRINT_COST(name) printf("    [TOW__COST_%s] = %#.3gF,\n", #name, (double)costs[TOW__COST_##name]);
    TOW__COST_LIST(PRINT_COST)
    judge("the old constants", tow__tile_costs(), samples, count);
    judge("these constants", costs, samples, count);
    judge("the best boxes", NULL, samples, count);
    return 0;
}
