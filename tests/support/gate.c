#include "support/gate.h"

#include "base/environment.h"
#include "base/lock.h"
#include "base/thread.h"
#include "support/check.h"
#include "support/kernel.h"
#include "support/native.h"

#include <stdatomic.h>
#include <time.h>

#define MILLISECOND 1000000LL
#define SECOND (1000 * MILLISECOND)

/* Long enough for a call that wrongly does not block to have returned, nearly always. */
#define SOON (10 * MILLISECOND)

/* How long work that nothing holds back is given, where there is no simulator to drain. */
#define SETTLING (3 * MILLISECOND)

#define GPU_FLAGS 1024

struct gate {
    tow__lock lock;
    tow__condition changed;
    bool is_open;
    int64_t opens_at; /* 0 unless it is to open soon */
    int64_t fails_at;
    int owners; /* the test, and a host function that waits */
    _Atomic uint32_t *flag;
    tow__thread keeper;
};

static void let_go(gate *self) {
    bool last = --self->owners == 0;
    tow__lock_release(&self->lock);
    if (last)
        free(self);
}

static void wait_in_stream(void *context) {
    gate *self = context;
    tow__lock_acquire(&self->lock);
    while (!self->is_open)
        tow__condition_wait(&self->changed, &self->lock);
    let_go(self);
}

static void open_locked(gate *self) {
    self->is_open = true;
    if (self->flag)
        *self->flag = 1;
    tow__condition_broadcast(&self->changed);
}

static void wait_for_change(gate *self, int64_t nanoseconds) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    nanoseconds += until.tv_nsec;
    until.tv_sec += nanoseconds / SECOND;
    until.tv_nsec = nanoseconds % SECOND;
    pthread_cond_timedwait(&self->changed.variable, &self->lock.mutex, &until);
}

static void *keep(void *context) {
    gate *self = context;
    tow__lock_acquire(&self->lock);
    while (!self->is_open) {
        int64_t left = (self->opens_at ? self->opens_at : self->fails_at) - tow__clock_nanoseconds();
        if (left > 0) {
            wait_for_change(self, left);
            continue;
        }
        open_locked(self);
        if (!self->opens_at && tow__environment("TOWPATH_TEST_UNDER_TOOL"))
            test_skip("the tool made the host wait for a stream that this test holds");
        CHECK_THAT(self->opens_at, "a gate was never opened: the test waits for the stream that it holds");
    }
    tow__lock_release(&self->lock);
    return NULL;
}

/* A driver may run all host functions on one thread, so on a GPU the stream waits for a word of host memory.
 * The words are registered once in each context, and never unregistered: that would wait for the device. */
static _Atomic uint32_t *close_on_gpu(tow_stream *stream) {
    static _Alignas(4096) _Atomic uint32_t flags[GPU_FLAGS];
    static atomic_uint used;
    const unsigned portable_and_mapped = 3;
    const unsigned at_least = 0;
    const int already_registered = 712;
    _Atomic uint32_t *flag = &flags[used++ % GPU_FLAGS];
    void *address;
    *flag = 0;
    kernel_load(stream);
    native_enter(stream);
    int code = NATIVE_CALL("cuMemHostRegister_v2", NULL, (void *, size_t, unsigned), flags, sizeof flags,
                           portable_and_mapped);
    native_check("cuMemHostRegister", code == already_registered ? 0 : code);
    NATIVE_CHECK("cuMemHostGetDevicePointer_v2", NULL, (void **, void *, unsigned), &address, flag, 0);
    NATIVE_CHECK("cuStreamWaitValue32_v2", NULL, (void *, void *, uint32_t, unsigned),
                 tow_stream_native(stream), address, 1, at_least);
    native_leave(stream);
    return flag;
}

gate *gate_close(tow_stream *stream) {
    int64_t seconds = 20;
    CHECK_OK(tow__environment_integer("TOWPATH_TEST_GATE_SECONDS", 1, 3600, &seconds));
    gate *self = calloc(1, sizeof *self);
    CHECK(self && stream);
    self->fails_at = tow__clock_nanoseconds() + seconds * SECOND;
    if (native_platform_in_use() == NATIVE_GPU) {
        self->owners = 1;
        self->flag = close_on_gpu(stream);
    } else {
        self->owners = 2;
        CHECK_OK(tow_stream_call(stream, wait_in_stream, self));
    }
    CHECK_OK(tow__thread_start("gate", keep, self, &self->keeper));
    return self;
}

void gate_open(gate *closed) {
    tow__lock_acquire(&closed->lock);
    if (!closed->is_open)
        open_locked(closed);
    tow__lock_release(&closed->lock);
    tow__thread_join(closed->keeper);
    tow__lock_acquire(&closed->lock);
    let_go(closed);
}

void gate_open_soon(gate *closed) {
    tow__lock_acquire(&closed->lock);
    closed->opens_at = tow__clock_nanoseconds() + SOON;
    tow__condition_broadcast(&closed->changed);
    tow__lock_release(&closed->lock);
}

bool gate_is_open(gate *closed) {
    tow__lock_acquire(&closed->lock);
    bool is_open = closed->is_open;
    tow__lock_release(&closed->lock);
    return is_open;
}

bool gate_holds(tow_stream *stream) {
    tow_ticket *ticket;
    CHECK_OK(tow_ticket_create(stream, &ticket));
    if (native_simulator())
        native_simulator()->drain();
    else
        tow__thread_sleep(SETTLING);
    tow_status status = tow_ticket_poll(ticket);
    tow_ticket_free(ticket);
    if (status != TOW_BUSY)
        CHECK_OK(status);
    return status == TOW_BUSY;
}
