/* Prepared batches, capped copies, priorities, and allocations. */
#include "support/buffers.h"

#include <string.h>

enum {
    PARTS = 16,
    PART_BYTES = SCENE_BYTES / PARTS
};

/* Copies the parts of `src` to those of `dst`, in reverse order. */
static tow_plan *plan_parts(const tow_view *dst, const tow_view *src) {
    static tow_view views[PARTS][2];
    tow_copy_pair pairs[PARTS];
    for (int64_t i = 0; i < PARTS; i++) {
        views[i][0] = scene_part(dst, i * PART_BYTES, (i + 1) * PART_BYTES);
        views[i][1] = scene_part(src, (PARTS - 1 - i) * PART_BYTES, (PARTS - i) * PART_BYTES);
        pairs[i] = (tow_copy_pair){&views[i][0], &views[i][1]};
    }
    tow_plan *plan;
    CHECK_OK(tow_plan_create(pairs, PARTS, NULL, &plan));
    memset(views, 0xee, sizeof views);
    return plan;
}

static void each_run_is_ordered(scene *in) {
    tow_plan *plan = plan_parts(&in->a, &in->b);
    CHECK_OK(tow_plan_run(plan, in->first, NULL));
    tow_view last = scene_part(&in->b, SCENE_BYTES - 1, SCENE_BYTES);
    for (uint8_t round = 1; round <= 2; round++) {
        gate *closed = gate_close(in->second);
        scene_write(in->second, &in->b, round);
        CHECK_OK(tow_plan_run(plan, in->first, NULL));
        CHECK(gate_holds(in->first));
        scene_write(in->third, &last, 9);
        CHECK(gate_holds(in->third));
        gate_open(closed);
        CHECK_HOLDS(&in->a, round);
    }
    scene_write(in->second, &in->b, 5);
    scene_free(&in->b);
    CHECK_OK(tow_plan_run(plan, TOW_HOST, NULL));
    tow_plan_free(plan);
    CHECK_HOLDS(&in->a, 5);
}

static void a_run_takes_only_indices_and_a_ticket(scene *in) {
    tow_plan *plan = plan_parts(&in->a, &in->b);
    tow_ticket *ticket;
    tow_copy_options options = {.size = sizeof options, .out_ticket = &ticket, .casting = TOW_CASTING_SAFE};
    CHECK_ERROR(tow_plan_run(plan, in->first, &options), TOW_ERROR_ARGUMENT, "the rest is the plan's");
    options.casting = TOW_CASTING_NO;
    CHECK_OK(tow_plan_run(plan, in->first, &options));
    CHECK_OK(tow_ticket_wait(ticket, TOW_HOST));
    tow_ticket_free(ticket);
    tow_plan_free(plan);
    tow_view half = scene_part(&in->b, 0, SCENE_BYTES / 2);
    tow_copy_pair pairs[] = {{&in->a, &in->b}, {&in->c, &half}, {&in->c, NULL}};
    CHECK_ERROR(tow_plan_create(pairs, 1, &options, &plan), TOW_ERROR_ARGUMENT, "only a run");
    CHECK_ERROR(tow_plan_create(pairs, 2, NULL, &plan), TOW_ERROR_ARGUMENT, "pairs[1]: axis 0");
    CHECK_ERROR(tow_plan_create(pairs + 2, 1, NULL, &plan), TOW_ERROR_ARGUMENT, "src is null");
}

static void a_captured_run_reads_paired_indices_at_each_replay(scene *in) {
    if (!scene_has_driver())
        return;
    tow_view grid = {
        .buffer = in->b.buffer, .item_size = 1, .rank = 2, .shape = {64, 64}, .strides = {64, 1}};
    tow_view row = {.buffer = in->pinned.buffer, .item_size = 4, .rank = 1, .shape = {1}}, column = row;
    column.buffer = in->c.buffer;
    tow_view first = scene_part(&in->a, 0, 1), marked = scene_part(&in->b, 3 * 64 + 5, 3 * 64 + 6);
    tow_index indices[] = {{0, &row}, {1, &column}};
    tow_copy_options options = {
        .size = sizeof options, .flags = TOW_COPY_SRC_PAIRED, .src_index = indices, .src_index_count = 2};
    tow_plan *plan;
    tow_footprint *footprint;
    tow_lease *lease;
    scene_write(in->first, &marked, 8);
    CHECK_OK(tow_fill(&column, &(int32_t){5}, in->first, NULL));
    CHECK_OK(tow_plan_create(&(tow_copy_pair){&first, &grid}, 1, &options, &plan));
    native_capture_begin(in->first);
    CHECK_OK(tow_footprint_create(in->first, &footprint));
    CHECK_OK(tow_plan_run(plan, in->first, NULL));
    void *graph = native_capture_end(in->first);
    tow_plan_free(plan);
    for (int32_t round = 2; round <= 4; round++) {
        CHECK_OK(tow_fill(&row, &round, TOW_HOST, NULL));
        CHECK_OK(tow_footprint_acquire(footprint, in->second, &lease));
        native_graph_launch(graph, in->second);
        CHECK_OK(tow_release(lease));
        CHECK_HOLDS(&first, round == 3 ? 8 : 0);
    }
    tow_footprint_free(footprint);
    native_graph_destroy(graph);
}

/* Without the cap, these go by the driver's copy and by a tile kernel. */
static void a_capped_copy_loops_in_few_blocks(scene *in) {
    enum {
        SIDE = 512
    };
    static uint32_t values[SIDE][SIDE], got[SIDE][SIDE];
    tow_view dst, src;
    CHECK_OK(tow_view_dense(&dst, buffer_new(in->runtime, TOW_MEMORY_DEVICE, sizeof got, NULL), 4, 2,
                            (int64_t[]){SIDE, SIDE}));
    src = dst;
    src.buffer = buffer_new(in->runtime, TOW_MEMORY_DEVICE, sizeof got, NULL);
    for (uint32_t i = 0; i < SIDE * SIDE; i++)
        values[i / SIDE][i % SIDE] = i;
    CHECK_OK(tow_memcpy(in->runtime, tow_view_address(&src), values, sizeof values, 0));
    tow_copy_options options = {.size = sizeof options, .max_processors = 2};
    for (int turned = 0; turned < 2; turned++) {
        if (native_simulator())
            simulator_configure("%s", "");
        CHECK_OK(tow_copy(&dst, &src, in->first, &options));
        CHECK_OK(tow_stream_synchronize(in->first));
        CHECK(!native_simulator() || (simulator_counts().copies == 0 && simulator_counts().blocks == 2));
        CHECK_OK(tow_memcpy(in->runtime, got, tow_view_address(&dst), sizeof got, 0));
        for (int i = 0; i < SIDE * SIDE; i++)
            CHECK_EQUAL(got[i / SIDE][i % SIDE],
                        turned ? values[i % SIDE][i / SIDE] : values[i / SIDE][i % SIDE]);
        CHECK_OK(tow_view_permute(&src, (int32_t[]){1, 0}));
    }
    tow_buffer_free(dst.buffer);
    tow_buffer_free(src.buffer);
}

static void a_gather_across_the_link_leaves_the_gpu_free(scene *in) {
    enum {
        ROWS = 101,
        WORDS = 2044
    };
    static uint32_t got[ROWS][WORDS];
    int64_t rows[ROWS], padding = -1;
    tow_view dst, src, positions = {.item_size = 8, .rank = 1, .shape = {ROWS}, .strides = {8}};
    CHECK_OK(tow_view_dense(&src, buffer_new(in->runtime, TOW_MEMORY_PINNED, sizeof got, NULL), 4, 2,
                            (int64_t[]){ROWS, WORDS}));
    dst = src;
    dst.buffer = buffer_new(in->runtime, TOW_MEMORY_DEVICE, sizeof got, NULL);
    uint32_t *values = tow_view_address(&src);
    for (uint32_t i = 0; i < ROWS * WORDS; i++)
        values[i] = 1 + i;
    for (int i = 0; i < ROWS; i++)
        rows[i] = i % 9 ? i * 7 % ROWS : padding;
    CHECK_OK(tow_buffer_wrap(in->runtime, rows, sizeof rows, NULL, &positions.buffer));
    tow_copy_options options = {.size = sizeof options,
                                .src_index = &(tow_index){0, &positions},
                                .src_index_count = 1,
                                .skip_index = &padding};
    for (; options.max_processors < 4; options.max_processors += 3) {
        CHECK_OK(tow_fill(&dst, &(uint32_t){0}, TOW_HOST, NULL));
        if (native_simulator())
            simulator_configure("%s", "");
        CHECK_OK(tow_copy(&dst, &src, in->first, &options));
        CHECK_OK(tow_stream_synchronize(in->first));
        if (native_simulator())
            CHECK_EQUAL(simulator_counts().blocks, options.max_processors ? 3 : 4);
        CHECK_OK(tow_memcpy(in->runtime, got, tow_view_address(&dst), sizeof got, 0));
        for (int i = 0; i < ROWS * WORDS; i++)
            CHECK_EQUAL(got[i / WORDS][i % WORDS],
                        rows[i / WORDS] < 0 ? 0 : 1 + rows[i / WORDS] * WORDS + i % WORDS);
    }
    tow_buffer_free(positions.buffer);
    tow_buffer_free(dst.buffer);
    tow_buffer_free(src.buffer);
}

/* One launch moves all its pairs in the units of the least aligned, which could tear the others' items. */
static void a_misaligned_pair_does_not_share_a_scatter(scene *in) {
    if (!native_simulator())
        return;
    int64_t twice[] = {1, 1};
    tow_view positions = {.item_size = 8, .rank = 1, .shape = {2}, .strides = {8}}, views[3][2];
    CHECK_OK(tow_buffer_wrap(in->runtime, twice, sizeof twice, NULL, &positions.buffer));
    tow_copy_options options = {
        .size = sizeof options, .dst_index = &(tow_index){0, &positions}, .dst_index_count = 1};
    for (int shift = 0; shift < 2; shift++) {
        tow_copy_pair pairs[3];
        for (int64_t i = 0; i < 3; i++) {
            views[i][0] = views[i][1] = positions;
            views[i][0].buffer = in->a.buffer;
            views[i][1].buffer = in->b.buffer;
            views[i][0].offset = 64 * i;
            views[i][1].offset = 64 * i + (i == 2 ? shift : 0);
            pairs[i] = (tow_copy_pair){&views[i][0], &views[i][1]};
        }
        CHECK_OK(tow_stream_synchronize(in->first));
        simulator_configure("%s", "");
        CHECK_OK(tow_copy_many(pairs, 3, in->first, &options));
        CHECK_OK(tow_stream_synchronize(in->first));
        CHECK_EQUAL(simulator_counts().kernels, 1 + shift);
    }
    tow_buffer_free(positions.buffer);
}

static void a_stream_has_its_priority(scene *in) {
    tow_stream *urgent;
    CHECK_OK(tow_stream_create_with_priority(in->runtime, 0, -1, &urgent));
    CHECK_OK(tow_fill(&in->a, "\3", urgent, NULL));
    CHECK_HOLDS(&in->a, 3);
    if (test_backend() == TOW_BACKEND_CUDA) {
        int priority = 0;
        native_enter(urgent);
        NATIVE_CHECK("cuStreamGetPriority", "", (void *, int *), tow_stream_native(urgent), &priority);
        native_leave(urgent);
        CHECK_EQUAL(priority, -1);
    }
    tow_stream_free(urgent);
}

static void an_allocation_is_found_from_inside(scene *in) {
    tow_buffer_info info = {.size = sizeof info};
    uintptr_t start = (uintptr_t)tow_view_address(&in->a);
    CHECK_OK(tow_allocation_query(in->runtime, (void *)(start + 100), &info));
    CHECK(info.memory == TOW_MEMORY_DEVICE && info.device == 0);
    CHECK((uintptr_t)info.address <= start && start + SCENE_BYTES <= (uintptr_t)info.address + info.bytes);
    CHECK_OK(tow_allocation_query(in->runtime, &info, &info));
    CHECK(info.memory == TOW_MEMORY_PAGEABLE && info.bytes == 0);
}

int main(void) {
    test_backend();
    SCENE_RUN(each_run_is_ordered);
    SCENE_RUN(a_run_takes_only_indices_and_a_ticket);
    SCENE_RUN(a_captured_run_reads_paired_indices_at_each_replay);
    SCENE_RUN(a_capped_copy_loops_in_few_blocks);
    SCENE_RUN(a_gather_across_the_link_leaves_the_gpu_free);
    SCENE_RUN(a_misaligned_pair_does_not_share_a_scatter);
    SCENE_RUN(a_stream_has_its_priority);
    SCENE_RUN(an_allocation_is_found_from_inside);
    return 0;
}
