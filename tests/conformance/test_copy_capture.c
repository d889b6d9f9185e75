/* Copies, fills and batches in a graph give at each replay what they would give if called then. */
#include "support/copy_model.h"
#include "support/scene.h"

#include <stdlib.h>

enum {
    STEPS = 8
};

static void replay(void *graph, tow_footprint *footprint, tow_stream *stream) {
    tow_lease *lease;
    CHECK_OK(tow_footprint_acquire(footprint, stream, &lease));
    native_graph_launch(graph, stream);
    CHECK_OK(tow_release(lease));
}

static void capture_random_steps(copy_model *model, tow_stream *stream) {
    static model_step steps[STEPS];
    tow_footprint *footprint;
    model->capturable = true;
    model->index_bytes_used = 0;
    for (int i = 0; i < STEPS; i++)
        model_draw(model, &steps[i]);
    native_capture_begin(stream);
    CHECK_OK(tow_footprint_create(stream, &footprint));
    for (int i = 0; i < STEPS; i++)
        CHECK_OK(model_issue(model, &steps[i], stream));
    void *graph = native_capture_end(stream);
    model_check(model);
    for (int round = 0; round < 2; round++) {
        /* Other copies in between would spoil any scratch that the graph had let go of. */
        static model_step between;
        model_draw(model, &between);
        CHECK_OK(model_issue(model, &between, model->streams[model->stream_count - 1]));
        model_apply(model, &between);
        replay(graph, footprint, stream);
        for (int i = 0; i < STEPS; i++)
            model_apply(model, &steps[i]);
    }
    model_check(model);
    tow_footprint_free(footprint);
    native_graph_destroy(graph);
}

static void random_graphs(const tow_runtime_options *options, int64_t arena_bytes, int64_t graphs) {
    copy_model model;
    model_open(&model, options, (uint64_t)graphs, arena_bytes);
    for (int64_t i = 0; i < test_scaled(graphs); i++)
        capture_random_steps(&model, model.streams[i % model.stream_count]);
    model_close(&model);
}

static void refusals_leave_the_capture_whole(scene *in) {
    static uint8_t bytes[SCENE_BYTES];
    tow_view host = scene_wrap(in->runtime, bytes, NULL);
    tow_view positions = {.buffer = host.buffer, .item_size = 4, .rank = 1, .shape = {SCENE_BYTES}};
    tow_index index = {0, &positions};
    tow_copy_options indexed = {.size = sizeof indexed, .src_index = &index, .src_index_count = 1};
    tow_copy_pair pairs[] = {{&in->c, &in->a}, {&host, &in->a}};
    tow_footprint *footprint;
    native_capture_begin(in->first);
    CHECK_OK(tow_footprint_create(in->first, &footprint));
    CHECK_OK(tow_fill(&in->a, "\7", in->first, NULL));
    CHECK_ERROR(tow_copy(&in->b, &host, in->first, NULL), TOW_ERROR_CAPTURE, "src is pageable");
    CHECK_ERROR(tow_fill(&host, "\1", in->first, NULL), TOW_ERROR_CAPTURE, "dst is pageable");
    CHECK_ERROR(tow_copy(&in->b, &in->a, in->first, &indexed), TOW_ERROR_CAPTURE, "positions is pageable");
    CHECK_ERROR(tow_copy_many(pairs, 2, in->first, NULL), TOW_ERROR_CAPTURE, "pairs[1]: dst is pageable");
    CHECK_ERROR(tow_memcpy(in->runtime, bytes, tow_view_address(&in->b), 1, TOW_MEMCPY_WAIT_DEVICES),
                TOW_ERROR_CAPTURE, "break a capture");
    CHECK_OK(tow_copy(&in->b, &in->a, in->first, NULL));
    void *graph = native_capture_end(in->first);
    replay(graph, footprint, in->second);
    CHECK_HOLDS(&in->b, 7);
    CHECK_HOLDS(&in->c, 0);
    tow_footprint_free(footprint);
    native_graph_destroy(graph);
    tow_buffer_free(host.buffer);
}

static void each_replay_reads_and_checks_its_indices(scene *in) {
    tow_view positions = {.buffer = in->pinned.buffer, .item_size = 4, .rank = 1, .shape = {1}};
    tow_view first = scene_part(&in->a, 0, 1), marked = scene_part(&in->b, 5, 6);
    tow_index index = {0, &positions};
    tow_copy_options indexed = {.size = sizeof indexed, .src_index = &index, .src_index_count = 1};
    tow_footprint *footprint;
    scene_write(in->first, &marked, 8);
    native_capture_begin(in->first);
    CHECK_OK(tow_footprint_create(in->first, &footprint));
    CHECK_OK(tow_copy(&first, &in->b, in->first, &indexed));
    void *graph = native_capture_end(in->first);
    for (int32_t round = 0; round < 4; round++) {
        CHECK_OK(tow_fill(&positions, &(int32_t){round % 2 ? SCENE_BYTES : 5}, TOW_HOST, NULL));
        replay(graph, footprint, in->first);
        if (round % 2)
            CHECK_ERROR(tow_stream_synchronize(in->first), TOW_ERROR_INDEX, "index 4096 at position 0");
        CHECK_HOLDS(&first, 8);
    }
    tow_footprint_free(footprint);
    native_graph_destroy(graph);
}

/* The plan that does without device memory cannot be captured, but that is not the caller's mistake. */
static void a_lack_of_memory_is_named(scene *in) {
    tow_view grid = {
        .buffer = in->b.buffer, .item_size = 1, .rank = 2, .shape = {64, 64}, .strides = {64, 1}};
    tow_view positions = {.buffer = in->c.buffer, .item_size = 4, .rank = 1, .shape = {SCENE_BYTES}};
    tow_index indices[] = {{0, &positions}, {1, &positions}};
    tow_copy_options options = {
        .size = sizeof options, .flags = TOW_COPY_SRC_PAIRED, .src_index = indices, .src_index_count = 2};
    CHECK_OK(tow_pool_set_limit(in->runtime, TOW_MEMORY_DEVICE, 0, 1));
    native_capture_begin(in->first);
    CHECK_ERROR(tow_copy(&in->a, &grid, in->first, &options), TOW_ERROR_OUT_OF_MEMORY, "its limit is 1");
    native_graph_destroy(native_capture_end(in->first));
    CHECK_OK(tow_pool_set_limit(in->runtime, TOW_MEMORY_DEVICE, 0, 0));
}

/* The host would have to read the indices, which it cannot do at a replay. */
static void indices_need_kernels(scene *in) {
    tow_view dst = scene_part(&in->pinned, 8, 12), src = scene_part(&in->pinned, 16, 32);
    tow_view positions = {.buffer = in->pinned.buffer, .item_size = 4, .rank = 1, .shape = {4}};
    tow_index index = {0, &positions};
    tow_copy_options gathers = {.size = sizeof gathers, .src_index = &index, .src_index_count = 1};
    tow_copy_options scatters = {.size = sizeof scatters, .dst_index = &index, .dst_index_count = 1};
    native_capture_begin(in->first);
    CHECK_ERROR(tow_copy(&dst, &src, in->first, &gathers), TOW_ERROR_CAPTURE, "no kernels");
    CHECK_ERROR(tow_fill(&dst, "\1", in->first, &scatters), TOW_ERROR_CAPTURE, "no kernels");
    native_graph_destroy(native_capture_end(in->first));
}

int main(void) {
    if (native_platform_in_use() == NATIVE_GPU)
        native_split_device();
    if (test_backend() == TOW_BACKEND_CPU)
        test_skip("the CPU back end has no captures");
    SCENE_RUN(refusals_leave_the_capture_whole);
    SCENE_RUN(each_replay_reads_and_checks_its_indices);
    SCENE_RUN(a_lack_of_memory_is_named);
    tow_runtime_options staged = {
        .size = sizeof staged, .peer_policy = TOW_PEERS_DISABLED, .staging_limit = 32768};
    random_graphs(NULL, 64 << 10, 12);
    random_graphs(&staged, 64 << 10, 10);
    staged.staging_limit = 1 << 20;
    random_graphs(&staged, 2 << 20, 1);
    scene_disable_kernels();
    SCENE_RUN(indices_need_kernels);
    return 0;
}
