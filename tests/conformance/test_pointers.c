/* Allocation and copies for code that has plain pointers and native streams. */
#include "support/buffers.h"

#include <string.h>

/* A size that the scene has no other block of. */
#define BYTES (UINT64_C(3) * SCENE_BYTES)

static void *allocate(const scene *in, const tow_stream *stream) {
    void *pointer;
    CHECK_OK(tow_malloc_async(in->runtime, &pointer, BYTES, 0, tow_stream_native(stream)));
    return pointer;
}

static void release(void *pointer, const tow_stream *stream) {
    CHECK_OK(tow_free_async(pointer, 0, tow_stream_native(stream)));
}

/* Returns a block that is written with ones, and leaves the pool no room for another. */
static void *take_last_block(scene *in) {
    tow_pool_info pool = {.size = sizeof pool};
    void *pointer = allocate(in, in->first);
    kernel_set(in->first, pointer, 1, SCENE_BYTES);
    CHECK_OK(tow_stream_synchronize(in->first));
    CHECK_OK(tow_pool_trim(in->runtime, TOW_MEMORY_DEVICE, 0, 0));
    CHECK_OK(tow_pool_query(in->runtime, TOW_MEMORY_DEVICE, 0, &pool));
    CHECK_OK(tow_pool_set_limit(in->runtime, TOW_MEMORY_DEVICE, 0,
                                pool.used_bytes + pool.pending_bytes + pool.cached_bytes));
    return pointer;
}

static void overwrite_behind(scene *in, const void *freed, gate *stall) {
    void *again = allocate(in, in->third);
    CHECK(again == freed);
    kernel_set(in->third, again, 2, SCENE_BYTES);
    CHECK(gate_holds(in->third));
    gate_open(stall);
    CHECK_OK(tow_stream_synchronize(in->third));
    CHECK_OK(tow_stream_synchronize(in->second));
    CHECK_HOLDS(&in->a, 1);
    release(again, in->third);
}

static void the_next_owner_waits_for_the_stream_of_the_free(scene *in) {
    if (!scene_has_driver())
        return;
    void *pointer = take_last_block(in);
    gate *stall = gate_close(in->second);
    kernel_copy(in->second, tow_view_address(&in->a), pointer, SCENE_BYTES);
    release(pointer, in->second);
    overwrite_behind(in, pointer, stall);
}

static void the_next_owner_waits_for_a_copy_on_another_stream(scene *in) {
    if (!scene_has_driver())
        return;
    void *pointer = take_last_block(in);
    gate *stall = gate_close(in->second);
    CHECK_OK(tow_memcpy_async(in->runtime, tow_view_address(&in->a), pointer, SCENE_BYTES, 0,
                              tow_stream_native(in->second)));
    release(pointer, in->first);
    overwrite_behind(in, pointer, stall);
}

static void a_copy_follows_declared_uses_and_does_not_block(scene *in) {
    if (!scene_has_driver())
        return;
    gate *stall = gate_close(in->first);
    scene_write(in->first, &in->a, 5);
    CHECK_OK(tow_memcpy_async(in->runtime, tow_view_address(&in->pinned), tow_view_address(&in->a),
                              SCENE_BYTES, 0, tow_stream_native(in->second)));
    CHECK(gate_holds(in->second));
    gate_open(stall);
    CHECK_HOLDS(&in->pinned, 5);
}

static void mistakes_are_refused_and_lose_nothing(scene *in) {
    char *pointer = (char *)in, host[8] = "towpath", back[8];
    CHECK_OK(tow_malloc_async(in->runtime, (void **)&pointer, 0, 0, NULL));
    CHECK(!pointer);
    CHECK_OK(tow_free_async(NULL, 0, NULL));
    CHECK(tow_malloc_async(in->runtime, NULL, 8, 0, NULL) == TOW_ERROR_ARGUMENT);
    CHECK(tow_malloc_async(in->runtime, (void **)&pointer, UINT64_C(1) << 60, 0, NULL) ==
          TOW_ERROR_OUT_OF_MEMORY);
    CHECK_OK(tow_malloc_async(in->runtime, (void **)&pointer, sizeof host, 0, NULL));
    CHECK(tow_free_async(pointer + 1, 0, NULL) == TOW_ERROR_ARGUMENT);
    CHECK(tow_free_async(pointer, TOW_MAX_DEVICES - 1, NULL) != TOW_OK);
    CHECK(tow_memcpy_async(in->runtime, pointer, NULL, sizeof host, 0, NULL) == TOW_ERROR_ARGUMENT);
    CHECK_OK(tow_memcpy_async(in->runtime, pointer, host, sizeof host, 0, NULL));
    CHECK_OK(tow_memcpy_async(in->runtime, back, pointer, sizeof host, 0, NULL));
    CHECK(memcmp(back, host, sizeof host) == 0);
    CHECK_OK(tow_free_async(pointer, 0, NULL));
    CHECK(tow_free_async(pointer, 0, NULL) == TOW_ERROR_ARGUMENT);
}

static void a_pointer_can_be_freed_after_its_runtime_has_closed(void) {
    tow_runtime *runtime;
    void *pointer;
    CHECK_OK(tow_open(NULL, &runtime));
    CHECK_OK(tow_malloc_async(runtime, &pointer, BYTES, 0, NULL));
    CHECK_OK(tow_close(runtime));
    CHECK(tow_free_async(pointer, 0, NULL) == TOW_ERROR_CLOSED);
    CHECK(tow_free_async(pointer, 0, NULL) == TOW_ERROR_ARGUMENT);
}

int main(void) {
    test_backend();
    SCENE_RUN(the_next_owner_waits_for_the_stream_of_the_free);
    SCENE_RUN(the_next_owner_waits_for_a_copy_on_another_stream);
    SCENE_RUN(a_copy_follows_declared_uses_and_does_not_block);
    SCENE_RUN(mistakes_are_refused_and_lose_nothing);
    a_pointer_can_be_freed_after_its_runtime_has_closed();
    return 0;
}
