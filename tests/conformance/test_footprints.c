/* Stream capture: order inside a capture, footprints around replays, and captures that others must not harm.
 */
#include "support/buffers.h"

#include <pthread.h>
#include <unistd.h>

static tow_footprint *footprint_of(tow_stream *stream) {
    tow_footprint *footprint;
    CHECK_OK(tow_footprint_create(stream, &footprint));
    return footprint;
}

static void replay(void *graph, tow_footprint *footprint, tow_stream *stream) {
    tow_lease *lease;
    CHECK_OK(tow_footprint_acquire(footprint, stream, &lease));
    native_graph_launch(graph, stream);
    CHECK_OK(tow_release(lease));
}

static void follow(tow_stream *stream, tow_stream *leader) {
    tow_ticket *ticket;
    CHECK_OK(tow_ticket_create(leader, &ticket));
    CHECK_OK(tow_ticket_wait(ticket, stream));
    tow_ticket_free(ticket);
}

/* The driver lets go of a graph on a thread of its own. */
static void await_release(const scene *in, const int *releases) {
    for (int tries = 0; *releases == 0 && tries < 20000; tries++) {
        if (native_simulator())
            native_simulator()->drain();
        CHECK_OK(tow_poll(in->runtime, NULL));
        usleep(500);
    }
    CHECK_EQUAL(*releases, 1);
}

static void a_replay_is_ordered_both_ways(scene *in) {
    native_capture_begin(in->first);
    CHECK_OK(tow_copy(&in->b, &in->a, in->first, NULL));
    tow_footprint *footprint = footprint_of(in->first);
    CHECK_OK(tow_copy(&in->c, &in->b, in->first, NULL));
    CHECK(!scene_is_busy(&in->b, TOW_WRITE)); /* captured uses leave the ledgers alone */
    void *graph = native_capture_end(in->first);
    CHECK_HOLDS(&in->c, 0);
    replay(graph, footprint, in->first); /* a first launch may upload the graph, and wait for the device */
    for (uint8_t round = 1; round <= 3; round++) {
        gate *stall = gate_close(in->second);
        scene_write(in->second, &in->a, round);
        replay(graph, footprint, in->first);
        CHECK(gate_holds(in->first));
        CHECK(scene_is_busy(&in->c, TOW_READ));
        scene_write(in->third, &in->a, 99);
        gate_open(stall);
        CHECK_HOLDS(&in->c, round);
    }
    native_graph_destroy(graph);
    tow_footprint_free(footprint);
}

static void captured_uses_are_ordered_among_themselves(scene *in) {
    enum {
        STEPS = 40
    };
    const test_kernel step = {
        .dst = tow_view_address(&in->a), .rows = 1, .width = SCENE_BYTES, .keep = 3, .add = 1};
    const test_kernel other = {.dst = step.dst, .rows = 1, .width = SCENE_BYTES, .keep = 5, .add = 2};
    uint8_t expected = 0;
    native_capture_begin(in->first);
    tow_footprint *footprint = footprint_of(in->first);
    follow(in->second, in->first);
    for (int i = 0; i < STEPS; i++) {
        tow_stream *stream = i % 2 ? in->first : in->second;
        const test_kernel *kernel = i % 2 ? &step : &other;
        tow_lease *lease = scene_acquire(stream, &in->a, TOW_WRITE);
        kernel_launch_kept(stream, kernel);
        CHECK_OK(tow_release(lease));
        expected = (uint8_t)(expected * kernel->keep + kernel->add);
    }
    /* The last step's wait is all that joins the second stream: without it the capture cannot end. */
    void *graph = native_capture_end(in->first);
    replay(graph, footprint, in->third);
    CHECK_HOLDS(&in->a, expected);
    native_graph_destroy(graph);
    tow_footprint_free(footprint);
    scene_write(in->second, &in->a, 1);
    CHECK_HOLDS(&in->a, 1);
}

static void a_source_freed_before_the_launch_is_kept(scene *in) {
    for (int with_footprint = 0; with_footprint < 2; with_footprint++) {
        tow_view source = scene_allocate(in, TOW_MEMORY_PINNED, 0, NULL);
        scene_write(TOW_HOST, &source, (uint8_t)(7 + with_footprint));
        native_capture_begin(in->first);
        CHECK_OK(tow_copy(&in->a, &source, in->first, NULL));
        tow_footprint *footprint = with_footprint ? footprint_of(in->first) : NULL;
        void *graph = native_capture_end(in->first);
        void *freed = scene_free(&source);
        CHECK_OK(tow_poll(in->runtime, NULL));
        tow_view next = scene_allocate(in, TOW_MEMORY_PINNED, 0, NULL);
        CHECK(tow_view_address(&next) != freed);
        scene_write(TOW_HOST, &next, 99);
        native_graph_launch(graph, in->first);
        CHECK_OK(tow_stream_synchronize(in->first));
        CHECK_HOLDS(&in->a, 7 + with_footprint);
        scene_free(&next);
        native_graph_destroy(graph);
        tow_footprint_free(footprint);
    }
}

static void memory_goes_after_the_graph_and_the_footprint(scene *in) {
    int releases = 0;
    tow_view wrap = scene_wrap(in->runtime, tow_view_address(&in->a), &releases);
    native_capture_begin(in->first);
    CHECK_OK(tow_copy(&in->b, &wrap, in->first, NULL));
    tow_footprint *footprint = footprint_of(in->first);
    scene_free(&wrap);
    native_graph_destroy(native_capture_end(in->first));
    CHECK(!gate_holds(in->first));
    CHECK_OK(tow_poll(in->runtime, NULL));
    CHECK_EQUAL(releases, 0);
    tow_footprint_free(footprint);
    await_release(in, &releases);
}

typedef struct bystander {
    scene *in;
    tow_ticket *ticket;
    tow_export *lent;
} bystander;

static void *free_and_poll(void *context) {
    bystander *self = context;
    scene *in = self->in;
    CHECK_EQUAL(tow_ticket_poll(self->ticket), TOW_BUSY);
    scene_free(&in->c);
    uint64_t waiting = 0;
    CHECK_OK(tow_poll(in->runtime, &waiting));
    CHECK_EQUAL(waiting, 1);
    in->c = scene_allocate(in, TOW_MEMORY_DEVICE, 0, NULL);
    CHECK(scene_is_busy(&in->pinned, TOW_READ));
    tow_export_free(self->lent);
    return NULL;
}

static void another_thread_frees_and_polls_during_a_capture(scene *in) {
    bystander other = {.in = in};
    pthread_t thread;
    scene_write(in->first, &in->a, 5);
    CHECK_OK(tow_export_create(in->first, &(tow_use){&in->a, TOW_READ}, &other.lent));
    tow_view spare = scene_allocate(in, TOW_MEMORY_DEVICE, 0, NULL);
    scene_free(&spare);
    gate *stall = gate_close(in->second);
    scene_read(in->second, &in->pinned, &in->c);
    CHECK_OK(tow_ticket_create(in->second, &other.ticket));
    native_capture_begin(in->first);
    CHECK_OK(tow_copy(&in->b, &in->a, in->first, NULL));
    CHECK_EQUAL(pthread_create(&thread, NULL, free_and_poll, &other), 0);
    pthread_join(thread, NULL);
    tow_footprint *footprint = footprint_of(in->first);
    gate_open(stall);
    void *graph = native_capture_end(in->first);
    scene_write(in->third, &in->a, 6); /* the export that ended meanwhile is marked now */
    replay(graph, footprint, in->first);
    CHECK_HOLDS(&in->b, 6);
    native_graph_destroy(graph);
    tow_footprint_free(footprint);
    tow_ticket_free(other.ticket);
}

static void what_cannot_be_captured_is_refused_harmlessly(scene *in) {
    tow_footprint *footprint;
    tow_ticket *outside;
    tow_ticket *inside;
    tow_export *lent;
    tow_export *refused;
    tow_lease *lease;
    CHECK_ERROR(tow_footprint_create(in->first, &footprint), TOW_ERROR_CAPTURE, "not capturing");
    CHECK_OK(tow_export_create(in->first, &(tow_use){&in->c, TOW_READ}, &lent));
    gate *stall = gate_close(in->second);
    CHECK_OK(tow_ticket_create(in->second, &outside));
    native_capture_begin(in->first);
    footprint = footprint_of(in->first);
    CHECK_OK(tow_copy(&in->b, &in->a, in->first, NULL));
    CHECK_OK(tow_ticket_create(in->first, &inside));
    CHECK_ERROR(tow_ticket_poll(inside), TOW_ERROR_CAPTURE, "captured work");
    CHECK_ERROR(tow_ticket_wait(inside, TOW_HOST), TOW_ERROR_CAPTURE, "captured work");
    CHECK_ERROR(tow_ticket_wait(outside, in->first), TOW_ERROR_CAPTURE, "outside its capture");
    CHECK_ERROR(tow_stream_synchronize(in->first), TOW_ERROR_CAPTURE, "capturing");
    CHECK_ERROR(tow_export_create(in->first, &(tow_use){&in->a, TOW_READ}, &refused), TOW_ERROR_CAPTURE,
                "capturing");
    CHECK_ERROR(tow_wait(in->third, &(tow_use){&in->c, TOW_WRITE}, 1), TOW_ERROR_CAPTURE, "exported");
    CHECK_ERROR(tow_footprint_acquire(footprint, in->first, &lease), TOW_ERROR_CAPTURE, "has not ended");
    gate_open(stall);
    native_graph_destroy(native_capture_end(in->first));
    tow_export_free(lent);
    tow_ticket_free(inside);
    tow_ticket_free(outside);
    tow_footprint_free(footprint);
}

static void a_lease_that_straddles_a_capture_loses_nothing(scene *in) {
    void *native = native_stream_create(in->first);
    tow_stream *stream;
    CHECK_OK(tow_stream_wrap(in->runtime, 0, native, &stream));
    tow_lease *lease = scene_acquire(stream, &in->a, TOW_WRITE);
    kernel_set(stream, tow_view_address(&in->a), 1, SCENE_BYTES);
    native_capture_begin(in->first);
    follow(stream, in->first);
    CHECK_ERROR(tow_release(lease), TOW_ERROR_CAPTURE, "began a capture");
    lease = scene_acquire(stream, &in->b, TOW_WRITE);
    follow(in->first, stream);
    native_graph_destroy(native_capture_end(in->first));
    CHECK_OK(tow_release(lease));

    CHECK_ERROR(tow_wait(TOW_HOST, &(tow_use){&in->a, TOW_READ}, 1), TOW_ERROR_DRIVER, "could not be marked");
    CHECK_OK(tow_stream_synchronize(stream));
    CHECK_HOLDS(&in->a, 1);
    tow_stream_free(stream);
    native_stream_destroy(native);
}

static void a_footprint_can_only_be_freed_after_the_close(scene *in) {
    int releases = 0;
    tow_runtime *other;
    tow_stream *stream;
    tow_lease *lease;
    CHECK_OK(tow_open(NULL, &other));
    CHECK_OK(tow_stream_create(other, 0, &stream));
    tow_view wrap = scene_wrap(other, tow_view_address(&in->a), &releases);
    native_capture_begin(stream);
    CHECK_OK(tow_release(scene_acquire(stream, &wrap, TOW_READ)));
    tow_footprint *footprint = footprint_of(stream);
    void *graph = native_capture_end(stream);
    scene_free(&wrap);
    CHECK_OK(tow_close(other));
    CHECK_EQUAL(releases, 1);
    CHECK_ERROR(tow_footprint_acquire(footprint, in->first, &lease), TOW_ERROR_CLOSED, "closed");
    tow_footprint_free(footprint);
    native_graph_destroy(graph);
    tow_stream_free(stream);
}

static void a_footprint_is_refused_once_a_buffer_s_runtime_has_closed(scene *in) {
    tow_runtime *other = runtime_open((tow_runtime_options){0});
    tow_view src = buffer_bytes(buffer_new(other, TOW_MEMORY_DEVICE, SCENE_BYTES, NULL));
    native_capture_begin(in->first);
    CHECK_OK(tow_copy(&in->a, &src, in->first, NULL));
    tow_footprint *footprint = footprint_of(in->first);
    void *graph = native_capture_end(in->first);
    CHECK_OK(tow_close(other));
    tow_lease *lease;
    CHECK_ERROR(tow_footprint_acquire(footprint, in->first, &lease), TOW_ERROR_CLOSED, "buffers is closed");
    native_graph_destroy(graph);
    tow_footprint_free(footprint);
    scene_free(&src);
}

static void a_ticket_of_another_capture_is_refused_harmlessly(scene *in) {
    tow_ticket *ticket;
    native_capture_begin(in->first);
    CHECK_OK(tow_copy(&in->b, &in->a, in->first, NULL));
    CHECK_OK(tow_ticket_create(in->first, &ticket));
    native_capture_begin(in->second);
    CHECK_ERROR(tow_ticket_wait(ticket, in->second), TOW_ERROR_CAPTURE, "another capture");
    native_capture_discard(in->second);
    native_graph_destroy(native_capture_end(in->first));
    tow_ticket_free(ticket);
}

int main(void) {
    if (test_backend() == TOW_BACKEND_CPU)
        test_skip("the CPU back end has no stream capture");
    SCENE_RUN(a_replay_is_ordered_both_ways);
    SCENE_RUN(captured_uses_are_ordered_among_themselves);
    SCENE_RUN(a_source_freed_before_the_launch_is_kept);
    SCENE_RUN(memory_goes_after_the_graph_and_the_footprint);
    SCENE_RUN(another_thread_frees_and_polls_during_a_capture);
    SCENE_RUN(what_cannot_be_captured_is_refused_harmlessly);
    SCENE_RUN(a_lease_that_straddles_a_capture_loses_nothing);
    SCENE_RUN(a_ticket_of_another_capture_is_refused_harmlessly);
    SCENE_RUN(a_footprint_is_refused_once_a_buffer_s_runtime_has_closed);
    SCENE_RUN(a_footprint_can_only_be_freed_after_the_close);
    return 0;
}
