/* fit_tile_cost [LAYOUTS [MIB]]: fits the constants of src/layout/launch/tile_cost.c to device 0.
 *
 * It times every candidate box of some random layouts, and fits the constants by least squares on the
 * logarithm of the time. Every other layout is held out. On those it shows what share of a dense copy's rate
 * the boxes reach that the old and the new constants choose. */
#include "layout/launch/tile.h"
#include "layout/simplify.h"
#include "memory/buffer.h"
#include "support/check.h"
#include "support/random.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    MOST_BOXES = 48,
    LAUNCHES = 4,
    MOST_RANK = 5,
    ROUNDS = 60
};

typedef struct sample {
    tow__tile_problem problem;
    int count;
    tow__tile_box boxes[MOST_BOXES];
    tow__tile_geometry geometries[MOST_BOXES];
    double times[MOST_BOXES]; /* where a dense copy takes 1 */
} sample;

typedef struct bench {
    tow_stream *stream;
    tow_buffer *dst;
    tow_buffer *src;
    int64_t bytes;
    double dense_rate;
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
                                            (uint64_t)on->bytes));
        best = fmin(best, (finish(on) - start) / LAUNCHES);
    }
    return best;
}

/* A permutation, of which either side may be a crop. Its extents are spread evenly on a logarithmic scale. */
static bool draw_layout(const bench *on, test_random *random, tow__layout *layout) {
    int rank = layout->rank = (int)random_between(random, 2, MOST_RANK), order[MOST_RANK] = {0};
    layout->run = INT64_C(1) << random_between(random, 0, 4);
    layout->dst = on->dst->address;
    layout->src = on->src->address;
    double items = (double)on->bytes / (double)layout->run;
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
        if (stride > 2 * on->bytes)
            return false;
    }
    return tow__layout_simplify(layout) && layout->rank > 0;
}

static bool measure(const bench *on, test_random *random, sample *out) {
    tow__layout layout;
    if (!draw_layout(on, random, &layout))
        return false;
    uint32_t width = tow__alignment(tow__layout_bits(&layout), 16);
    bool by_runs = tow__tile_goes_by_runs(layout.run, width);
    if (!tow__tile_problem_make(&layout, by_runs, &out->problem))
        return false;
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
        uint32_t blocks = tow__tile_plan_make(&out->problem, box, geometry, &plan);
        if (blocks == 0)
            continue;
        tow__tile_set_swizzle(&out->problem, tow__tile_choose_swizzle(&out->problem, &plan), &plan);
        out->times[out->count++] = time_copy(on, tow__tile_kernel(width, by_runs), blocks, &plan) *
                                   on->dense_rate / (double)tow__layout_bytes(&layout);
    }
    return out->count > 1;
}

static double estimate(const float *costs, const sample *layout, int box) {
    return log((double)tow__tile_estimate_with(costs, &layout->problem, &layout->boxes[box],
                                               &layout->geometries[box])) /
           4;
}

static double squared_error(const float *costs, const sample *samples, int count) {
    double sum = 0;
    for (int i = 0; i < count; i += 2)
        for (int box = 0; box < samples[i].count; box++)
            sum += pow(estimate(costs, &samples[i], box) - log(samples[i].times[box]), 2);
    return sum;
}

/* Scales one constant at a time while that helps, in steps that shrink. */
static void fit(float *costs, const sample *samples, int count) {
    double least = squared_error(costs, samples, count);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < TOW__COST_COUNT; i++) {
            float kept = costs[i];
            costs[i] *= powf(1 + 2.0F / (float)(round + 2), round % 2 ? 1 : -1);
            double error = squared_error(costs, samples, count);
            costs[i] = error < least ? costs[i] : kept;
            least = fmin(least, error);
        }
    }
}

/* With null `costs`, it chooses by the measured times. */
static void judge(const char *name, const float *costs, const sample *samples, int count) {
    double sum = 0, worst = INFINITY;
    int held_out = 0;
    for (const sample *layout = samples + 1; layout < samples + count; layout += 2, held_out++) {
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
    int count = (int)test_argument(argc, argv, 1, 400);
    bench on = {.bytes = test_argument(argc, argv, 2, 256) << 20};
    CHECK_THAT(count >= 2 && on.bytes > 0, "it takes 2 layouts or more, of 1 MiB or more");
    CHECK_OK(tow_stream_create(NULL, 0, &on.stream));
    if (!on.stream->queue.device->has_kernels)
        test_skip_without_gpu("device 0 has no kernels");
    CHECK_OK(tow_buffer_allocate(NULL, TOW_MEMORY_DEVICE, 0, 2 * (uint64_t)on.bytes, NULL, &on.dst));
    CHECK_OK(tow_buffer_allocate(NULL, TOW_MEMORY_DEVICE, 0, 2 * (uint64_t)on.bytes, NULL, &on.src));
    on.dense_rate = (double)on.bytes / time_copy(&on, TOW__KERNEL_DIRECT, 0, NULL);

    test_random random = {1};
    sample *samples = calloc((size_t)count, sizeof *samples);
    CHECK(samples);
    for (int i = 0; i < count;)
        i += measure(&on, &random, &samples[i]);
    float costs[TOW__COST_COUNT];
    memcpy(costs, tow__tile_costs(), sizeof costs);
    fit(costs, samples, count);

#define PRINT_COST(name) printf("    [TOW__COST_%s] = %#.3gF,\n", #name, (double)costs[TOW__COST_##name]);
    TOW__COST_LIST(PRINT_COST)
    judge("the old constants", tow__tile_costs(), samples, count);
    judge("these constants", costs, samples, count);
    judge("the best boxes", NULL, samples, count);
    free(samples);
    tow_buffer_free(on.dst);
    tow_buffer_free(on.src);
    tow_stream_free(on.stream);
    return 0;
}
