/* A fault ends the work of one device. Memory that another device or runtime still uses must not be released.
 */
#include "support/scene.h"

#include <stdlib.h>

static gate *survivors_gate;
static int releases;

static void release(void *memory) {
    CHECK_THAT(gate_is_open(survivors_gate), "the memory was released under a pending use");
    releases++;
    free(memory);
}

static void fault(void *unused) {
    (void)unused;
    native_simulator()->memory((void *)64, 8, 1);
}

static tow_runtime *open_on(tow_backend backend, int32_t device) {
    tow_runtime *runtime;
    tow_runtime_options options = {
        .size = sizeof options, .backend = backend, .devices = &device, .device_count = 1};
    CHECK_OK(tow_open(&options, &runtime));
    return runtime;
}

static void test_close_waits_for_the_survivor(void) {
    tow_runtime *dying = open_on(TOW_BACKEND_CUDA, 1), *living = open_on(TOW_BACKEND_CPU, 0);
    tow_stream *on_dying, *on_living;
    CHECK_OK(tow_stream_create(dying, 1, &on_dying));
    CHECK_OK(tow_stream_create(living, 0, &on_living));
    tow_buffer *buffer;
    tow_view view;
    void *memory = aligned_alloc(SCENE_BYTES, SCENE_BYTES);
    tow_wrap_options options = {
        .size = sizeof options, .flags = TOW_BUFFER_REGISTER, .release = release, .context = memory};
    CHECK_OK(tow_buffer_wrap(dying, memory, SCENE_BYTES, &options, &buffer));
    CHECK_OK(tow_view_dense(&view, buffer, SCENE_BYTES, 0, NULL));

    survivors_gate = gate_close(on_living);
    CHECK_OK(tow_release(scene_acquire(on_living, &view, TOW_READ)));
    CHECK_OK(tow_stream_call(on_dying, fault, NULL));
    CHECK_OK(tow_release(scene_acquire(on_dying, &view, TOW_READ)));
    tow_buffer_free(buffer);
    gate_open_soon(survivors_gate);
    int before = releases;
    CHECK_EQUAL(tow_close(dying), TOW_ERROR_DEVICE_FAULT);
    CHECK_EQUAL(releases, before + 1);
    gate_open(survivors_gate);
    tow_stream_free(on_dying);
    tow_stream_free(on_living);
    CHECK_OK(tow_close(living));
}

int main(void) {
    test_backend();
    test_close_waits_for_the_survivor();
    return 0;
}
