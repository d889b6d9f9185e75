/* Bad input to a copy gets a status and a message that names the cause, and nothing is written. */
#include "support/scene.h"

static void bad_views(scene *in) {
    scene_write(in->first, &in->b, 9);
    tow_view dst = in->a, src = in->b;
    CHECK_ERROR(tow_copy(NULL, &src, in->first, NULL), TOW_ERROR_ARGUMENT, "tow_copy: dst is null");
    CHECK_ERROR(tow_copy(&dst, NULL, in->first, NULL), TOW_ERROR_ARGUMENT, "src is null");
    CHECK_ERROR(tow_fill(&dst, NULL, in->first, NULL), TOW_ERROR_ARGUMENT, "tow_fill: item is null");
    src.buffer = NULL;
    CHECK_ERROR(tow_copy(&dst, &src, in->first, NULL), TOW_ERROR_ARGUMENT, "src");
    src = in->b;
    src.offset = 1;
    CHECK_ERROR(tow_copy(&dst, &src, in->first, NULL), TOW_ERROR_ARGUMENT, "src lies outside its buffer");
    src = in->b;
    src.strides[0] = INT64_MAX / 2;
    CHECK_ERROR(tow_copy(&dst, &src, in->first, NULL), TOW_ERROR_ARGUMENT, "overflows");
    src = scene_part(&in->b, 0, 96);
    CHECK_ERROR(tow_copy(&dst, &src, TOW_HOST, NULL), TOW_ERROR_ARGUMENT, "extent 4096 in dst but 96 in src");
    dst.strides[0] = 0;
    CHECK_ERROR(tow_copy(&dst, &in->b, in->first, NULL), TOW_ERROR_ARGUMENT, "dst may overlap itself");
    CHECK_ERROR(tow_fill(&dst, "x", in->first, NULL), TOW_ERROR_ARGUMENT, "dst may overlap itself");

    static const char constant[SCENE_BYTES];
    tow_wrap_options read_only = {.size = sizeof read_only, .flags = TOW_BUFFER_READ_ONLY};
    dst = in->a;
    CHECK_OK(tow_buffer_wrap(in->runtime, (void *)constant, SCENE_BYTES, &read_only, &dst.buffer));
    CHECK_ERROR(tow_copy(&dst, &in->b, in->first, NULL), TOW_ERROR_ARGUMENT, "read-only");
    tow_buffer_free(dst.buffer);
    CHECK_HOLDS(&in->a, 0);
}

static void bad_options(scene *in) {
    scene_write(in->first, &in->b, 9);
    tow_ticket *ticket = NULL;
    tow_copy_options options = {.size = sizeof options, .flags = 64, .out_ticket = &ticket};
    CHECK_ERROR(tow_copy(&in->a, &in->b, in->first, &options), TOW_ERROR_ARGUMENT, "unknown flags 0x40");
    options.flags = 0;
    options.src_index_count = 1;
    CHECK_ERROR(tow_copy(&in->a, &in->b, in->first, &options), TOW_ERROR_ARGUMENT, "src_index is null");
    tow_index index = {0, NULL};
    options.src_index = &index;
    CHECK_ERROR(tow_copy(&in->a, &in->b, in->first, &options), TOW_ERROR_ARGUMENT,
                "src_index[0].positions is null");
    index.positions = &in->c;
    CHECK_ERROR(tow_copy(&in->a, &in->b, in->first, &options), TOW_ERROR_ARGUMENT, "int32 or int64");
    CHECK_ERROR(tow_fill(&in->a, "x", in->first, &options), TOW_ERROR_ARGUMENT, "a fill has no source");
    CHECK_ERROR(
        tow_copy_many(NULL, 0, in->first,
                      &(tow_copy_options){.size = sizeof options, .src_index_count = TOW_MAX_RANK + 1}),
        TOW_ERROR_ARGUMENT, "more indices");
    options.src_index_count = 99;
    CHECK_ERROR(tow_copy(&in->a, &in->b, in->first, &options), TOW_ERROR_ARGUMENT, "src has rank 1");
    CHECK_ERROR(tow_explain(&in->a, &in->b, in->first, NULL, NULL), TOW_ERROR_ARGUMENT, "info");
    CHECK(!ticket);
    CHECK_HOLDS(&in->a, 0);
}

/* The bad pair follows good ones of the same buffers, which take a shorter path through the checks. */
static void bad_batches(scene *in) {
    scene_write(in->first, &in->b, 9);
    tow_view good[2] = {scene_part(&in->a, 0, 64), scene_part(&in->b, 0, 64)};
    tow_view bad[7] = {good[1], good[1], good[1], good[1], good[1], good[1], good[1]};
    bad[0].offset = SCENE_BYTES - 63;
    bad[1].offset = -1;
    bad[2].reserved[2] = 1;
    bad[3].shape[0] = 63;
    bad[4].rank = -1;
    bad[5].item_size = 0;
    bad[6].offset = INT64_MAX;
    for (int i = 0; i < 7; i++) {
        tow_copy_pair pairs[] = {{&good[0], &good[1]}, {&good[0], &good[1]}, {&good[0], &bad[i]}};
        CHECK_ERROR(tow_copy_many(pairs, 3, in->first, NULL), TOW_ERROR_ARGUMENT,
                    "tow_copy_many: pairs[2]: ");
    }
    tow_copy_pair holed[] = {{&good[0], &good[1]}, {NULL, &good[1]}};
    CHECK_ERROR(tow_copy_many(holed, 2, in->first, NULL), TOW_ERROR_ARGUMENT, "pairs[1]: dst is null");
    CHECK_ERROR(tow_copy_many(NULL, 2, in->first, NULL), TOW_ERROR_ARGUMENT, "pairs is null");
    CHECK_ERROR(tow_copy_many(holed, TOW_MAX_BATCH + 1, in->first, NULL), TOW_ERROR_ARGUMENT, "at most");
    CHECK_HOLDS(&in->a, 0);
}

static void bad_pointers(scene *in) {
    char bytes[2 * SCENE_BYTES] = {1};
    void *device = tow_view_address(&in->a);
    CHECK_ERROR(tow_memcpy(in->runtime, NULL, bytes, 1, 0), TOW_ERROR_ARGUMENT, "tow_memcpy: dst is null");
    CHECK_ERROR(tow_memcpy(in->runtime, device, NULL, 1, 0), TOW_ERROR_ARGUMENT, "src is null");
    CHECK_ERROR(tow_memcpy(in->runtime, device, bytes, 1, 2), TOW_ERROR_ARGUMENT, "unknown");
    CHECK_ERROR(tow_memcpy(in->runtime, device, bytes, UINT64_MAX, 0), TOW_ERROR_ARGUMENT, "overflows");
    CHECK_OK(tow_memcpy(in->runtime, NULL, NULL, 0, 0));
    CHECK_HOLDS(&in->a, 0);
}

static void own_lease(scene *in) {
    scene_write(in->first, &in->b, 9);
    tow_lease *lease = scene_acquire(in->second, &in->a, TOW_READ);
    CHECK_ERROR(tow_copy(&in->a, &in->b, in->first, NULL), TOW_ERROR_DEADLOCK, "lease");
    CHECK_OK(tow_release(lease));
    CHECK_HOLDS(&in->a, 0);
    CHECK_OK(tow_copy(&in->a, &in->b, in->first, NULL));
    CHECK_HOLDS(&in->a, 9);
}

static void no_memory_for_a_temporary(scene *in) {
    tow_view whole = {.item_size = 1, .rank = 1, .shape = {1 << 20}, .strides = {1}};
    CHECK_OK(tow_buffer_allocate(in->runtime, TOW_MEMORY_DEVICE, 0, 1 << 20, NULL, &whole.buffer));
    tow_view head = scene_part(&whole, 0, 2), rest = scene_part(&whole, 2, 1 << 20);
    tow_view front = scene_part(&whole, 0, -2);
    CHECK_OK(tow_fill(&head, "\1", in->first, NULL));
    CHECK_OK(tow_fill(&rest, "\2", TOW_HOST, NULL));
    CHECK_OK(tow_pool_set_limit(in->runtime, TOW_MEMORY_DEVICE, 0, 1));
    CHECK_OK(tow_pool_set_limit(in->runtime, TOW_MEMORY_PINNED, 0, 1));
    CHECK_OK(tow_pool_set_limit(in->runtime, TOW_MEMORY_PAGEABLE, 0, 1));
    CHECK_ERROR(tow_copy(&rest, &front, in->first, NULL), TOW_ERROR_OUT_OF_MEMORY, "needs a temporary");
    CHECK_OK(tow_pool_set_limit(in->runtime, TOW_MEMORY_PAGEABLE, 0, 0));
    tow_view start = scene_part(&whole, 2, SCENE_BYTES);
    CHECK_HOLDS(&start, 2);

    /* With room on the host alone, the temporary goes there. */
    CHECK_OK(tow_copy(&rest, &front, in->first, NULL));
    start = scene_part(&whole, 0, 4);
    CHECK_HOLDS(&start, 1);
    start = scene_part(&whole, 4, SCENE_BYTES);
    CHECK_HOLDS(&start, 2);
    tow_buffer_free(whole.buffer);
}

int main(void) {
    test_backend();
    SCENE_RUN(bad_views);
    SCENE_RUN(bad_options);
    SCENE_RUN(bad_batches);
    SCENE_RUN(bad_pointers);
    SCENE_RUN(own_lease);
    SCENE_RUN(no_memory_for_a_temporary);
    return 0;
}
