/* Frees where no driver call is allowed: in a stream callback, in a forked child, and at exit. */
#include "support/scene.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct owner {
    tow_buffer *buffer;
    pthread_mutex_t interpreter; /* what a release callback takes, as Python's does */
    pthread_t released_on;
    int releases;
} owner;

static void release_with_the_lock(void *context) {
    owner *self = context;
    pthread_mutex_lock(&self->interpreter);
    self->released_on = pthread_self();
    self->releases++;
    pthread_mutex_unlock(&self->interpreter);
}

static void drop(void *context) {
    tow_buffer_free(((owner *)context)->buffer);
}

static void a_stream_callback_drops_the_last_reference(scene *in) {
    owner last = {.interpreter = PTHREAD_MUTEX_INITIALIZER};
    tow_wrap_options options = {.size = sizeof options, .release = release_with_the_lock, .context = &last};
    tow_view wrap = in->a;
    CHECK_OK(tow_buffer_wrap(in->runtime, tow_view_address(&in->a), SCENE_BYTES, &options, &wrap.buffer));
    last.buffer = wrap.buffer;
    tow_ticket *ticket;
    pthread_mutex_lock(&last.interpreter);
    scene_write(in->first, &wrap, 1);
    CHECK_OK(tow_stream_call(in->first, drop, &last));
    CHECK_OK(tow_ticket_create(in->first, &ticket));
    tow_status status;
    while ((status = tow_ticket_poll(ticket)) == TOW_BUSY)
        usleep(100);
    CHECK_OK(status);
    CHECK_EQUAL(last.releases, 0);
    pthread_mutex_unlock(&last.interpreter);
    CHECK_OK(tow_poll(in->runtime, NULL));
    CHECK_EQUAL(last.releases, 1);
    CHECK(pthread_equal(last.released_on, pthread_self()));
    tow_ticket_free(ticket);
}

/* One of each thing that can be freed, with work pending on it. */
typedef struct belongings {
    tow_stream *stream;
    tow_view view;
    tow_ticket *ticket;
    tow_export *lent;
} belongings;

static belongings gather(tow_runtime *runtime) {
    belongings all;
    CHECK_OK(tow_stream_create(runtime, 0, &all.stream));
    all.view = scene_allocate(&(scene){.runtime = runtime}, TOW_MEMORY_DEVICE, 0, NULL);
    CHECK_OK(tow_release(scene_acquire(all.stream, &all.view, TOW_WRITE)));
    CHECK_OK(tow_ticket_create(all.stream, &all.ticket));
    CHECK_OK(tow_export_create(all.stream, &(tow_use){&all.view, TOW_READ}, &all.lent));
    return all;
}

static void free_all(belongings *all) {
    tow_export_free(all->lent);
    tow_ticket_free(all->ticket);
    scene_free(&all->view);
    tow_stream_free(all->stream);
}

static void a_forked_child_frees_what_it_inherited(scene *in) {
    belongings all = gather(in->runtime);
    gate *stall = gate_close(all.stream);
    scene_write(all.stream, &all.view, 1);
    tow_lease *lease = scene_acquire(in->first, &in->a, TOW_WRITE);
    CHECK(scene_is_busy(&all.view, TOW_READ));
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        alarm(20);
        CHECK_ERROR(tow_wait(TOW_HOST, &(tow_use){&all.view, TOW_READ}, 1), TOW_ERROR_CLOSED, "parent");
        CHECK_ERROR(tow_stream_synchronize(all.stream), TOW_ERROR_CLOSED, "parent");
        CHECK_ERROR(tow_ticket_wait(all.ticket, TOW_HOST), TOW_ERROR_CLOSED, "parent");
        CHECK_ERROR(tow_release(lease), TOW_ERROR_CLOSED, "parent");
        free_all(&all);
        _exit(0);
    }
    int status;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    CHECK_EQUAL(status, 0);
    gate_open(stall);
    CHECK_OK(tow_release(lease));
    CHECK_HOLDS(&all.view, 1);
    free_all(&all);
}

static belongings left_behind;

static void free_at_exit(void) {
    if (left_behind.stream)
        free_all(&left_behind);
}

int main(void) {
    /* Registered before the driver is loaded, so it runs after the driver's own handlers. */
    CHECK_EQUAL(atexit(free_at_exit), 0);
    test_backend();
    SCENE_RUN(a_stream_callback_drops_the_last_reference);
    SCENE_RUN(a_forked_child_frees_what_it_inherited);
    puts("an exit handler frees, with the runtime still open");
    left_behind = gather(NULL);
    return 0;
}
