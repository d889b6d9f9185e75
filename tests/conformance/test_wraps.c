/* Wrapped memory: its kind, when its callback runs, registration, and the pending-free limit. */
#include "support/buffers.h"

#include <string.h>

static void count(void *releases) {
    ++*(int *)releases;
}

static tow_status try_wrap(tow_runtime *runtime, void *address, uint64_t bytes, uint32_t flags, int *releases,
                           tow_buffer **out_buffer) {
    tow_wrap_options options = {.size = sizeof options, .flags = flags, .release = releases ? count : NULL};
    options.context = releases;
    return tow_buffer_wrap(runtime, address, bytes, &options, out_buffer);
}

static tow_buffer *wrap(tow_runtime *runtime, void *address, uint64_t bytes, uint32_t flags, int *releases) {
    tow_buffer *buffer;
    CHECK_OK(try_wrap(runtime, address, bytes, flags, releases, &buffer));
    return buffer;
}

static tow_buffer_info described(const tow_buffer *buffer) {
    tow_buffer_info info = {.size = sizeof info};
    CHECK_OK(tow_buffer_query(buffer, &info));
    return info;
}

static tow_memory memory_at(tow_runtime *runtime, void *address, uint64_t bytes) {
    tow_buffer *buffer = wrap(runtime, address, bytes, 0, NULL);
    tow_buffer_info info = described(buffer);
    CHECK(info.address == address && info.bytes == bytes);
    tow_buffer_free(buffer);
    return info.memory;
}

static _Alignas(4096) uint8_t pages[4 * SCENE_BYTES];

static void the_driver_says_what_kind_it_is(scene *in) {
    CHECK_EQUAL(memory_at(in->runtime, (char *)tow_view_address(&in->a) + 5, 100), TOW_MEMORY_DEVICE);
    CHECK_EQUAL(memory_at(in->runtime, (char *)tow_view_address(&in->pinned) + 5, 100), TOW_MEMORY_PINNED);
    CHECK_EQUAL(memory_at(in->runtime, pages + 5, 100), TOW_MEMORY_PAGEABLE);
    CHECK_EQUAL(memory_at(in->runtime, NULL, 0), TOW_MEMORY_PAGEABLE);
}

static void a_failed_wrap_runs_no_callback(scene *in) {
    int releases = 0;
    tow_buffer *buffer = NULL;
    char *device = tow_view_address(&in->a);
    CHECK_ERROR(try_wrap(in->runtime, NULL, 8, 0, &releases, &buffer), TOW_ERROR_ARGUMENT, "address is null");
    CHECK_ERROR(try_wrap(in->runtime, pages, UINT64_MAX, 0, &releases, &buffer), TOW_ERROR_ARGUMENT,
                "overflow");
    CHECK_ERROR(try_wrap(in->runtime, pages, 8, 64, &releases, &buffer), TOW_ERROR_ARGUMENT, "0x40");
    CHECK_ERROR(try_wrap(in->runtime, pages, 8, 0, &releases, NULL), TOW_ERROR_ARGUMENT, "out_buffer");
    CHECK_ERROR(try_wrap(in->runtime, device, 1024 * MIB, 0, &releases, &buffer), TOW_ERROR_ARGUMENT,
                "past the end");
    CHECK_ERROR(try_wrap(in->runtime, device, 8, TOW_BUFFER_REGISTER, &releases, &buffer), TOW_ERROR_ARGUMENT,
                "for host memory");
    CHECK_ERROR(tow_buffer_wrap(in->runtime, pages, 8, &(tow_wrap_options){0}, &buffer), TOW_ERROR_ARGUMENT,
                "size is 0");
    CHECK(runtime_waiting(in->runtime) == 0 && releases == 0 && !buffer);
}

static void read_only_memory_refuses_writes(scene *in) {
    tow_view view = buffer_bytes(wrap(in->runtime, pages, 64, TOW_BUFFER_READ_ONLY, NULL));
    CHECK_EQUAL(described(view.buffer).flags, TOW_BUFFER_READ_ONLY);
    CHECK_OK(tow_wait(TOW_HOST, &(tow_use){&view, TOW_READ}, 1));
    CHECK_ERROR(tow_wait(TOW_HOST, &(tow_use){&view, TOW_WRITE}, 1), TOW_ERROR_ARGUMENT, "read-only");
    tow_buffer_free(view.buffer);
}

static void the_callback_runs_once_after_the_last_use(scene *in) {
    int releases = 0;
    tow_buffer *buffer = wrap(in->runtime, tow_view_address(&in->a), SCENE_BYTES, 0, &releases);
    gate *held = gate_close(in->first);
    buffer_free_pending(buffer, in->first);
    CHECK(runtime_waiting(in->runtime) == 1 && releases == 0);
    CHECK_OK(tow_stream_synchronize(in->second));
    CHECK_EQUAL(releases, 0);
    gate_open(held);
    CHECK_OK(tow_stream_synchronize(in->first));
    CHECK(releases == 1 && runtime_waiting(in->runtime) == 0 && releases == 1);

    tow_buffer_free(wrap(in->runtime, pages, 8, 0, &releases));
    CHECK_EQUAL(releases, 1);
    tow_buffer_free(buffer_new(in->runtime, TOW_MEMORY_PAGEABLE, 8, NULL));
    CHECK_EQUAL(releases, 2);
}

static void an_old_wrap_does_not_await_a_newer_ones_uses(scene *in) {
    int early = 0, late = 0;
    gate *first = gate_close(in->first), *second = gate_close(in->second);
    buffer_free_pending(wrap(in->runtime, tow_view_address(&in->a), SCENE_BYTES, 0, &early), in->first);
    buffer_free_pending(wrap(in->runtime, tow_view_address(&in->a), SCENE_BYTES, 0, &late), in->second);
    gate_open(first);
    CHECK_OK(tow_stream_synchronize(in->first));
    CHECK(runtime_waiting(in->runtime) == 1 && early == 1 && late == 0);
    gate_open(second);
    CHECK_OK(tow_stream_synchronize(in->second));
    CHECK_EQUAL(late, 1);
}

typedef struct chain {
    tow_runtime *runtime;
    tow_buffer *inner;
} chain;

static void call_back_in(void *context) {
    chain *link = context;
    tow_buffer_free(buffer_new(link->runtime, TOW_MEMORY_PAGEABLE, 8, NULL));
    CHECK_OK(tow_poll(link->runtime, NULL));
    tow_buffer_free(link->inner);
}

static void a_callback_may_call_towpath(scene *in) {
    int releases = 0;
    chain link = {in->runtime, wrap(in->runtime, pages, 8, 0, &releases)};
    tow_wrap_options options = {.size = sizeof options, .release = call_back_in, .context = &link};
    tow_buffer *outer;
    CHECK_OK(tow_buffer_wrap(in->runtime, pages, 8, &options, &outer));
    tow_buffer_free(outer);
    CHECK(runtime_waiting(in->runtime) == 0 && releases == 1);
}

static void read_and_forget(void *context) {
    const tow_view **view = context;
    CHECK_OK(tow_wait(TOW_HOST, &(tow_use){*view, TOW_READ}, 1));
    *view = NULL;
}

static void an_acquire_runs_no_callback_under_its_own_lease(scene *in) {
    const tow_view *view = &in->pinned;
    tow_wrap_options options = {.size = sizeof options, .release = read_and_forget, .context = (void *)&view};
    tow_buffer *buffer;
    CHECK_OK(tow_buffer_wrap(in->runtime, pages, 8, &options, &buffer));
    tow_buffer_free(buffer);
    CHECK(view);
    tow_lease *lease = scene_acquire(TOW_HOST, &in->pinned, TOW_WRITE);
    CHECK(!view);
    CHECK_OK(tow_release(lease));
}

static void registration_lasts_as_long_as_any_wrap_of_it(scene *in) {
    int releases = 0;
    tow_buffer *asker = wrap(in->runtime, pages, 2 * sizeof pages / 4, TOW_BUFFER_REGISTER, &releases),
               *refused;
    tow_buffer *again = wrap(in->runtime, pages, SCENE_BYTES, TOW_BUFFER_REGISTER, &releases);
    tow_view inside = scene_wrap(in->runtime, pages + SCENE_BYTES, NULL);
    CHECK(described(asker).memory == TOW_MEMORY_PINNED &&
          described(inside.buffer).memory == TOW_MEMORY_PINNED);
    CHECK_EQUAL(memory_at(in->runtime, pages + SCENE_BYTES, 2 * sizeof pages / 4), TOW_MEMORY_PAGEABLE);
    CHECK_ERROR(
        try_wrap(in->runtime, pages + SCENE_BYTES, 2 * sizeof pages / 4, TOW_BUFFER_REGISTER, NULL, &refused),
        TOW_ERROR_ARGUMENT, "overlap");
    tow_buffer_free(asker);
    tow_buffer_free(again);
    CHECK(runtime_waiting(in->runtime) == 0 && releases == 2);

    scene_write(in->first, &inside, 9);
    CHECK_OK(tow_wait(TOW_HOST, &(tow_use){&inside, TOW_READ}, 1));
    CHECK(pages[SCENE_BYTES] == 9 && pages[2 * SCENE_BYTES - 1] == 9);
    tow_buffer_free(inside.buffer);
    CHECK_EQUAL(memory_at(in->runtime, pages, SCENE_BYTES), TOW_MEMORY_PAGEABLE);
    tow_buffer_free(wrap(in->runtime, pages, sizeof pages, TOW_BUFFER_REGISTER, NULL));
}

static void read_only_registration_is_not_written_by_devices(scene *in) {
    tow_buffer *reader =
        wrap(in->runtime, pages, sizeof pages, TOW_BUFFER_REGISTER | TOW_BUFFER_READ_ONLY, NULL);
    CHECK_EQUAL(described(reader).memory, TOW_MEMORY_PINNED);
    CHECK_EQUAL(memory_at(in->runtime, pages, sizeof pages), TOW_MEMORY_PAGEABLE);
    tow_buffer_free(reader);
}

static void a_wait_never_unpins(scene *in) {
    int releases = 0;
    tow_buffer_free(wrap(in->runtime, pages, sizeof pages, TOW_BUFFER_REGISTER, &releases));
    gate *held = gate_close(in->first);
    CHECK_OK(tow_stream_synchronize(in->second));
    tow_buffer_free(buffer_new(in->runtime, TOW_MEMORY_PAGEABLE, 8, NULL));
    CHECK_EQUAL(releases, 0);
    gate_open(held);
    CHECK(runtime_waiting(in->runtime) == 0 && releases == 1);
}

static void wrapping_keeps_to_the_pending_free_limit(scene *in) {
    tow_runtime *runtime = runtime_open((tow_runtime_options){.pending_free_limit = SCENE_BYTES});
    int releases = 0;
    gate *held = gate_close(in->first);
    for (int i = 0; i < 20; i++) {
        buffer_free_pending(wrap(runtime, tow_view_address(&in->a), SCENE_BYTES, 0, &releases), in->first);
        buffer_free_pending(wrap(runtime, tow_view_address(&in->c), SCENE_BYTES, 0, NULL), in->first);
    }
    buffer_free_pending(wrap(runtime, tow_view_address(&in->b), SCENE_BYTES, 0, &releases), in->first);
    CHECK_EQUAL(releases, 0);
    gate_open_soon(held);
    tow_buffer_free(wrap(runtime, pages, SCENE_BYTES, 0, &releases));
    CHECK(gate_is_open(held) && releases > 0);
    gate_open(held);
    CHECK_OK(tow_close(runtime));
    CHECK_EQUAL(releases, 22);
}

int main(void) {
    test_backend();
    SCENE_RUN(the_driver_says_what_kind_it_is);
    SCENE_RUN(a_failed_wrap_runs_no_callback);
    SCENE_RUN(read_only_memory_refuses_writes);
    SCENE_RUN(the_callback_runs_once_after_the_last_use);
    SCENE_RUN(an_old_wrap_does_not_await_a_newer_ones_uses);
    SCENE_RUN(a_callback_may_call_towpath);
    SCENE_RUN(an_acquire_runs_no_callback_under_its_own_lease);
    SCENE_RUN(registration_lasts_as_long_as_any_wrap_of_it);
    SCENE_RUN(read_only_registration_is_not_written_by_devices);
    SCENE_RUN(a_wait_never_unpins);
    SCENE_RUN(wrapping_keeps_to_the_pending_free_limit);
    return 0;
}
