/* Converting copies give the bits of the definition, on every route, in batches and in graphs. */
#include "support/buffers.h"
#include "support/conversion_model.h"

#include <stdlib.h>

static int64_t converted_by[TOW_ROUTE_PIPELINE + 1];

/* Conversions soon turn the arenas into zeros and infinities. */
static void refresh(copy_model *model, const tow_view *view) {
    model_arena *arena = model->arenas;
    while (arena->buffer != view->buffer)
        arena++;
    random_bytes(&model->random, arena->expected, (size_t)model->arena_bytes);
    tow_view to = buffer_bytes(arena->buffer), from = to;
    CHECK_OK(
        tow_buffer_wrap(model->runtime, arena->expected, (uint64_t)model->arena_bytes, NULL, &from.buffer));
    CHECK_OK(tow_copy(&to, &from, TOW_HOST, NULL));
    tow_buffer_free(from.buffer);
}

static void run_captured(const conversion_step *step, tow_stream *stream) {
    tow_footprint *footprint;
    tow_lease *lease;
    native_capture_begin(stream);
    CHECK_OK(tow_footprint_create(stream, &footprint));
    CHECK_OK(tow_copy(&step->dst, &step->src, stream, &step->options));
    void *graph = native_capture_end(stream);
    CHECK_OK(tow_footprint_acquire(footprint, stream, &lease));
    native_graph_launch(graph, stream);
    CHECK_OK(tow_release(lease));
    CHECK_OK(tow_stream_synchronize(stream));
    tow_footprint_free(footprint);
    native_graph_destroy(graph);
}

static void run_step(copy_model *model, int64_t items, bool may_capture) {
    static conversion_step step;
    model->capturable = may_capture && random_one_in(&model->random, 6);
    conversion_draw(model, items, &step);
    int64_t choice = random_between(&model->random, model->capturable ? 0 : -1, model->stream_count - 1);
    tow_stream *stream = choice < 0 ? TOW_HOST : model->streams[choice];
    tow_route_info info = {.size = sizeof info};
    CHECK_OK(tow_explain(&step.dst, &step.src, stream, &step.options, &info));
    converted_by[info.converted_by]++;
    if (model->capturable)
        run_captured(&step, stream);
    else if (!step.options.dst_index && !step.options.src_index && random_one_in(&model->random, 4))
        CHECK_OK(tow_copy_many(&(tow_copy_pair){&step.dst, &step.src}, 1, stream, &step.options));
    else
        CHECK_OK(tow_copy(&step.dst, &step.src, stream, &step.options));
    conversion_apply(model, &step);
    refresh(model, &step.dst);
}

static void random_steps(tow_runtime_options options, int64_t items, int64_t steps, bool may_capture) {
    copy_model model;
    options.size = sizeof options;
    model_open(&model, &options, (uint64_t)(items + steps), (128 << 10) + 8 * items);
    for (int64_t i = 0; i < test_scaled(steps); i++)
        run_step(&model, items, may_capture);
    model_close(&model);
}

/* The arenas hold all that the pools of one kind may, so each copy must find a route without such memory. */
static void steps_without(tow_memory memory, int64_t steps) {
    copy_model model;
    model_open(&model, NULL, memory, 1 << 20);
    for (int i = 0; i < model.stream_count; i++)
        CHECK_OK(tow_pool_set_limit(model.runtime, memory, tow_stream_device(model.streams[i]), 1));
    for (int64_t i = 0; i < test_scaled(steps); i++)
        run_step(&model, random_one_in(&model.random, 8) ? 100000 : 2000, false);
    model_close(&model);
}

static tow_view typed(const tow_view *bytes, tow_type type, int64_t size) {
    return (tow_view){.buffer = bytes->buffer,
                      .type = type,
                      .item_size = size,
                      .rank = 2,
                      .shape = {4, 8},
                      .strides = {8 * size, size}};
}

static void refusals_write_nothing(scene *in) {
    tow_view dst = typed(&in->a, TOW_TYPE_FLOAT16, 2), src = typed(&in->b, TOW_TYPE_FLOAT32, 4),
             other = typed(&in->c, TOW_TYPE_COMPLEX64, 8);
    tow_view values = typed(&in->pinned, TOW_TYPE_FLOAT32, 4);
    tow_coefficient coefficient = {.values = &values};
    tow_copy_options options = {.size = sizeof options, .casting = TOW_CASTING_SAFE};
    scene_write(in->first, &in->b, 0x42);
    CHECK_ERROR(tow_copy(&dst, &src, in->first, NULL), TOW_ERROR_CASTING,
                "float32 to float16 with the casting \"no\"");
    CHECK_ERROR(tow_copy(&dst, &src, in->first, &options), TOW_ERROR_CASTING, "it takes \"same_kind\"");
    options.casting = TOW_CASTING_UNSAFE + 1;
    CHECK_ERROR(tow_copy(&dst, &src, in->first, &options), TOW_ERROR_ARGUMENT, "casting 5");
    options.casting = TOW_CASTING_UNSAFE;
    tow_copy_pair pairs[] = {{&dst, &src}, {&other, &src}};
    CHECK_ERROR(tow_copy_many(pairs, 2, in->first, &options), TOW_ERROR_CASTING,
                "pairs[1]: cannot convert float32 to complex64");
    options.bias = &coefficient;
    CHECK_ERROR(tow_copy(&dst, &src, in->first, &options), TOW_ERROR_ARGUMENT,
                "bias varies along axes 0 and 1");
    values.shape[0] = 3;
    CHECK_ERROR(tow_copy(&dst, &src, in->first, &options), TOW_ERROR_ARGUMENT, "bias has extent 3");
    CHECK_ERROR(tow_copy(&other, &other, in->first, &options), TOW_ERROR_ARGUMENT, "take no bias");
    CHECK_ERROR(tow_copy(&in->a, &in->b, in->first, &options), TOW_ERROR_ARGUMENT, "dst has no type");
    CHECK_ERROR(tow_fill(&dst, "ab", in->first, &options), TOW_ERROR_ARGUMENT, "a fill takes none");
    CHECK_HOLDS(&in->a, 0);
    CHECK_HOLDS(&in->c, 0);
}

/* The stream that writes the scale is held back, so a copy that did not wait for it would read zeros. */
static void a_coefficient_is_ordered_like_any_read(scene *in) {
    tow_view dst = in->a, src = in->b, values = in->c;
    dst.type = src.type = values.type = TOW_TYPE_UINT8;
    tow_coefficient scale = {.values = &values};
    tow_copy_options options = {.size = sizeof options, .scale = &scale};
    CHECK_OK(tow_copy(&dst, &src, TOW_HOST, &options));
    scene_write(in->first, &in->b, 3);
    gate *closed = gate_close(in->second);
    scene_write(in->second, &in->c, 5);
    CHECK_OK(tow_copy(&dst, &src, in->first, &options));
    scene_write(in->third, &in->c, 7);
    CHECK(scene_is_busy(&in->a, TOW_READ));
    gate_open(closed);
    CHECK_HOLDS(&in->a, 15);
}

static void a_later_pair_reads_the_coefficient_that_an_earlier_wrote(scene *in) {
    tow_view dst = in->a, src = in->b, values = in->pinned;
    dst.type = src.type = values.type = TOW_TYPE_UINT8;
    tow_coefficient bias = {.values = &values};
    tow_copy_options options = {.size = sizeof options, .bias = &bias};
    scene_write(in->first, &in->b, 3);
    tow_copy_pair pairs[] = {{&values, &src}, {&values, &src}, {&dst, &src}};
    CHECK_OK(tow_copy_many(pairs, 3, in->first, &options));
    CHECK_HOLDS(&in->a, 9);
}

int main(void) {
    bool has_driver = test_backend() != TOW_BACKEND_CPU;
    SCENE_RUN(refusals_write_nothing);
    SCENE_RUN(a_coefficient_is_ordered_like_any_read);
    SCENE_RUN(a_later_pair_reads_the_coefficient_that_an_earlier_wrote);
    random_steps((tow_runtime_options){0}, 600, 1500, has_driver);
    random_steps((tow_runtime_options){0}, 200000, 100, has_driver);
    random_steps((tow_runtime_options){.peer_policy = TOW_PEERS_DISABLED, .staging_limit = 32768}, 5000, 300,
                 has_driver);
    CHECK(converted_by[TOW_ROUTE_HOST] > 0 && (!has_driver || converted_by[TOW_ROUTE_KERNEL] > 0));
    if (has_driver) {
        steps_without(TOW_MEMORY_PINNED, 150);
        steps_without(TOW_MEMORY_DEVICE, 150);
    }
    scene_disable_kernels();
    converted_by[TOW_ROUTE_KERNEL] = 0;
    random_steps((tow_runtime_options){.staging_limit = 32768}, 3000, 200, false);
    CHECK_EQUAL(converted_by[TOW_ROUTE_KERNEL], 0);
    return 0;
}
