#include "support/scene.h"

#include <stdio.h>
#include <stdlib.h>

tow_view scene_allocate(const scene *in, tow_memory memory, int32_t device, tow_stream *first_user) {
    tow_buffer *buffer;
    tow_view view;
    CHECK_OK(tow_buffer_allocate(in->runtime, memory, device, SCENE_BYTES, first_user, &buffer));
    CHECK_OK(tow_view_dense(&view, buffer, 1, 1, (int64_t[]){SCENE_BYTES}));
    return view;
}

tow_view scene_reuse(const scene *in, tow_memory memory, int32_t device, const void *freed) {
    /* A pool hands a block that is still in use to a stranger only when it may hold no more. */
    tow_pool_info pool = {.size = sizeof pool};
    CHECK_OK(tow_pool_query(in->runtime, memory, device, &pool));
    CHECK_OK(tow_pool_set_limit(in->runtime, memory, device,
                                pool.used_bytes + pool.pending_bytes + pool.cached_bytes));
    /* Idle blocks are held, not trimmed: the driver's free may wait for the stalled stream. */
    tow_buffer *idle[64];
    size_t held = 0;
    tow_view view = scene_allocate(in, memory, device, NULL);
    for (; tow_view_address(&view) != freed && held < 64; view = scene_allocate(in, memory, device, NULL))
        idle[held++] = view.buffer;
    while (held)
        tow_buffer_free(idle[--held]);
    CHECK_OK(tow_pool_set_limit(in->runtime, memory, device, pool.limit_bytes));
    CHECK_THAT(tow_view_address(&view) == freed, "the race was not reached: the block was not reused");
    CHECK_THAT(scene_is_busy(&view, TOW_WRITE), "the block's last owner has no use pending");
    return view;
}

void *scene_free(tow_view *view) {
    void *address = tow_view_address(view);
    tow_buffer_free(view->buffer);
    view->buffer = NULL;
    return address;
}

static void count_release(void *releases) {
    ++*(int *)releases;
}

tow_view scene_wrap(tow_runtime *runtime, void *address, int *releases) {
    tow_wrap_options options = {.size = sizeof options, .release = releases ? count_release : NULL};
    options.context = releases;
    tow_buffer *buffer;
    tow_view view;
    CHECK_OK(tow_buffer_wrap(runtime, address, SCENE_BYTES, &options, &buffer));
    CHECK_OK(tow_view_dense(&view, buffer, 1, 1, (int64_t[]){SCENE_BYTES}));
    return view;
}

tow_view scene_part(const tow_view *view, int64_t start, int64_t stop) {
    tow_view part = *view;
    CHECK_OK(tow_view_slice(&part, 0, start, stop, 1));
    return part;
}

tow_lease *scene_acquire(tow_stream *stream, const tow_view *view, tow_access access) {
    tow_lease *lease;
    CHECK_OK(tow_acquire(stream, &(tow_use){view, access}, 1, &lease));
    return lease;
}

void scene_write(tow_stream *stream, const tow_view *dst, uint8_t value) {
    tow_lease *lease = scene_acquire(stream, dst, TOW_WRITE);
    kernel_set(stream, tow_view_address(dst), value, (uint32_t)dst->shape[0]);
    CHECK_OK(tow_release(lease));
}

void scene_read(tow_stream *stream, const tow_view *dst, const tow_view *src) {
    tow_lease *lease;
    CHECK_OK(tow_acquire(stream, (tow_use[]){{dst, TOW_WRITE}, {src, TOW_READ}}, 2, &lease));
    kernel_copy(stream, tow_view_address(dst), tow_view_address(src), (uint32_t)src->shape[0]);
    CHECK_OK(tow_release(lease));
}

bool scene_is_busy(const tow_view *view, tow_access access) {
    tow_lease *lease;
    tow_status status = tow_try_acquire(TOW_HOST, &(tow_use){view, access}, 1, &lease);
    if (status == TOW_BUSY)
        return true;
    CHECK_OK(status);
    CHECK_OK(tow_release(lease));
    return false;
}

static tow_runtime *running;

void scene_check(const char *file, int line, const char *name, const tow_view *view, uint8_t value) {
    uint8_t bytes[SCENE_BYTES];
    CHECK(view->rank == 1 && view->shape[0] <= SCENE_BYTES);
    tow_status status = tow_memcpy(running, bytes, tow_view_address(view), (uint64_t)view->shape[0], 0);
    if (status != TOW_OK)
        check_fail(file, line, "reading %s: %s", name, tow_error_message());
    for (int64_t i = 0; i < view->shape[0]; i++)
        if (bytes[i] != value)
            check_fail(file, line, "byte %lld of %s is %d, not %d", (long long)i, name, bytes[i], value);
}

bool scene_has_driver(void) {
    if (native_platform_in_use() == NATIVE_CPU)
        printf("    left out: it needs a GPU driver\n");
    return native_platform_in_use() != NATIVE_CPU;
}

void scene_not_reached(const char *why) {
    CHECK_THAT(!native_simulator(), "the race was not reached: %s", why);
    printf("    SKIPPED, the race was not reached: %s\n", why);
}

/* A GPU's context takes a second to create, so one runtime keeps it from scene to scene. */
static tow_runtime *keeper;

void scene_disable_kernels(void) {
    if (keeper)
        CHECK_OK(tow_close(keeper));
    keeper = NULL;
    CHECK(setenv("TOWPATH_KERNELS", "0", 1) == 0);
}

void scene_run(const char *name, void (*test)(scene *)) {
    printf("%s\n", name);
    fflush(stdout);
    if (native_platform_in_use() == NATIVE_GPU && !keeper)
        CHECK_OK(tow_open(NULL, &keeper));
    scene in;
    tow_stream **streams[] = {&in.first, &in.second, &in.third};
    tow_view *views[] = {&in.a, &in.b, &in.c, &in.pinned};
    CHECK_OK(tow_open(NULL, &in.runtime));
    running = in.runtime;
    for (int i = 0; i < 3; i++)
        CHECK_OK(tow_stream_create(in.runtime, 0, streams[i]));
    for (int i = 0; i < 4; i++) {
        *views[i] =
            scene_allocate(&in, views[i] == &in.pinned ? TOW_MEMORY_PINNED : TOW_MEMORY_DEVICE, 0, NULL);
        scene_write(in.first, views[i], 0);
        CHECK_HOLDS(views[i], 0);
    }
    test(&in);
    for (int i = 0; i < 4; i++)
        tow_buffer_free(views[i]->buffer);
    for (int i = 0; i < 3; i++)
        tow_stream_free(*streams[i]);
    if (in.runtime)
        CHECK_OK(tow_close(in.runtime));
}
