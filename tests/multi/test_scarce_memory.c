/* Copies whose staging or scratch meets a limit. Under seed 0 the simulator runs only what is waited for. */
#include "support/buffers.h"

#include <stdlib.h>

#define PINNED_BYTES (64 * KIB)

/* With all pinned memory taken, the copy stops in pageable memory, which the driver reads at once. */
static void copy_with_no_pinned_staging(bool from_pinned) {
    tow_runtime *runtime = runtime_open((tow_runtime_options){.pinned_limit = PINNED_BYTES});
    tow_stream *stream = runtime_stream(runtime, 0);
    tow_view pinned = buffer_bytes(buffer_new(runtime, TOW_MEMORY_PINNED, PINNED_BYTES, NULL));
    tow_view near = buffer_bytes(buffer_new(runtime, TOW_MEMORY_DEVICE, PINNED_BYTES / 2, NULL));
    tow_buffer *buffer;
    CHECK_OK(tow_buffer_allocate(runtime, TOW_MEMORY_DEVICE, 1, PINNED_BYTES / 2, NULL, &buffer));
    tow_view far = buffer_bytes(buffer), src = near, dst = far;
    if (from_pinned) {
        src = (tow_view){
            .buffer = pinned.buffer, .item_size = 1, .rank = 2, .shape = {128, 256}, .strides = {2, 256}};
        CHECK_OK(tow_view_dense(&dst, far.buffer, 1, 2, src.shape));
    }
    CHECK_OK(tow_fill(from_pinned ? &pinned : &near, &(uint8_t){7}, TOW_HOST, NULL));
    CHECK_OK(tow_copy(&dst, &src, stream, NULL));
    CHECK_OK(tow_stream_synchronize(stream));
    const uint8_t *bytes = native_simulator()->memory(tow_view_address(&far), PINNED_BYTES / 2, false);
    for (size_t i = 0; i < PINNED_BYTES / 2; i++)
        CHECK_EQUAL(bytes[i], 7);
    scene_free(&pinned);
    scene_free(&near);
    scene_free(&far);
    tow_stream_free(stream);
    CHECK_OK(tow_close(runtime));
}

static void a_pageable_slot_is_filled_by_its_download_before_it_is_uploaded(void) {
    simulator_configure("seed=0 lie=peer-writes");
    copy_with_no_pinned_staging(false);
}

static void a_pageable_slot_is_packed_before_it_is_uploaded(void) {
    simulator_configure("seed=0");
    setenv("TOWPATH_KERNELS", "0", 1);
    copy_with_no_pinned_staging(true);
    unsetenv("TOWPATH_KERNELS");
}

/* A large item is written into pinned scratch, and the only block is still being uploaded. */
static void the_host_fills_scratch_only_after_its_last_owner_s_work(void) {
    static const uint8_t item[SCENE_BYTES];
    simulator_configure("seed=0");
    tow_runtime *runtime =
        runtime_open((tow_runtime_options){.pinned_limit = SCENE_BYTES, .peer_policy = TOW_PEERS_DISABLED});
    tow_stream *stream = runtime_stream(runtime, 0);
    tow_view pinned = buffer_bytes(buffer_new(runtime, TOW_MEMORY_PINNED, SCENE_BYTES, NULL));
    tow_view uploaded = buffer_bytes(buffer_new(runtime, TOW_MEMORY_DEVICE, SCENE_BYTES, NULL));
    tow_view filled = {.buffer = buffer_new(runtime, TOW_MEMORY_DEVICE, SCENE_BYTES, NULL),
                       .item_size = SCENE_BYTES};
    CHECK_OK(tow_fill(&pinned, &(uint8_t){7}, TOW_HOST, NULL));
    gate *closed = gate_close(stream);
    CHECK_OK(tow_copy(&uploaded, &pinned, stream, NULL));
    scene_free(&pinned);
    gate_open_soon(closed);
    CHECK_OK(tow_fill(&filled, item, stream, NULL));
    CHECK(gate_is_open(closed));
    gate_open(closed);
    CHECK_HOLDS(&uploaded, 7);
    scene_free(&uploaded);
    scene_free(&filled);
    tow_stream_free(stream);
    CHECK_OK(tow_close(runtime));
}

static void wait_for_view(void *view) {
    CHECK_OK(tow_wait(TOW_HOST, &(tow_use){view, TOW_READ}, 1));
    scene_free(view);
}

static void the_pending_free_limit_runs_no_callback_inside_a_copy(void) {
    static char wrapped[2 * MIB];
    simulator_configure("seed=0");
    tow_runtime *runtime = runtime_open((tow_runtime_options){.pending_free_limit = MIB});
    tow_stream *stream = runtime_stream(runtime, 0);
    tow_view whole = buffer_bytes(buffer_new(runtime, TOW_MEMORY_DEVICE, 8192, NULL));
    tow_view dst = scene_part(&whole, 0, 4096), src = scene_part(&whole, 2, 4098);
    tow_wrap_options options = {.size = sizeof options, .release = wait_for_view, .context = &whole};
    tow_buffer *wrap;
    CHECK_OK(tow_buffer_wrap(runtime, wrapped, sizeof wrapped, &options, &wrap));
    tow_buffer_free(wrap);
    CHECK_OK(tow_copy(&dst, &src, stream, NULL));
    CHECK_OK(tow_poll(runtime, NULL));
    CHECK(!whole.buffer);
    tow_stream_free(stream);
    CHECK_OK(tow_close(runtime));
}

/* The copy finds no room for its temporary, and does without. The callback, which waits for the copy's bytes,
 * runs once the copy has let go of them. */
static void exhausted_memory_runs_no_callback_inside_a_copy(void) {
    static char wrapped[64];
    simulator_configure("seed=0");
    tow_runtime *runtime =
        runtime_open((tow_runtime_options){.device_limit = 8192, .peer_policy = TOW_PEERS_DISABLED});
    tow_stream *stream = runtime_stream(runtime, 0);
    tow_view whole = buffer_bytes(buffer_new(runtime, TOW_MEMORY_DEVICE, 8192, NULL)), lent = whole;
    tow_view dst = scene_part(&whole, 0, 4096), src = scene_part(&whole, 2, 4098);
    CHECK_OK(tow_fill(&whole, &(uint8_t){1}, TOW_HOST, NULL));
    CHECK_OK(tow_fill(&src, &(uint8_t){7}, TOW_HOST, NULL));
    tow_wrap_options options = {.size = sizeof options, .release = wait_for_view, .context = &lent};
    tow_buffer *wrap;
    tow_buffer_retain(lent.buffer);
    CHECK_OK(tow_buffer_wrap(runtime, wrapped, sizeof wrapped, &options, &wrap));
    tow_buffer_free(wrap);
    CHECK_OK(tow_copy(&dst, &src, stream, NULL));
    CHECK(!lent.buffer);
    CHECK_HOLDS(&dst, 7);
    scene_free(&whole);
    tow_stream_free(stream);
    CHECK_OK(tow_close(runtime));
}

int main(void) {
    CHECK(test_backend() == TOW_BACKEND_CUDA && native_simulator());
    TEST_RUN(a_pageable_slot_is_filled_by_its_download_before_it_is_uploaded);
    TEST_RUN(a_pageable_slot_is_packed_before_it_is_uploaded);
    TEST_RUN(the_host_fills_scratch_only_after_its_last_owner_s_work);
    TEST_RUN(the_pending_free_limit_runs_no_callback_inside_a_copy);
    TEST_RUN(exhausted_memory_runs_no_callback_inside_a_copy);
    return 0;
}
