/* What the tests of the back ends share. They use nothing above src/backend/. */
#ifndef TOW_TESTS_BACKEND_FIXTURE_H
#define TOW_TESTS_BACKEND_FIXTURE_H

#include "backend/backend.h"
#include "base/error.h"
#include "base/thread.h"
#include "support/check.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Runs a test, unless the command line names another. */
#define RUN(test) \
    (argc > 1 && strcmp(argv[1], #test) != 0 ? (void)0 : ((void)puts(#test), (void)fflush(stdout), test()))

/* The back end that TOWPATH_BACKEND names; skips if it is absent. */
static inline const tow__backend *load_backend(void) {
    const tow__backend *backend = NULL;
    tow_status status = tow__backend_load(TOW_BACKEND_AUTO, &backend);
    if (status == TOW_ERROR_UNAVAILABLE)
        test_skip_without_gpu(tow_error_message());
    CHECK_OK(status);
    return backend;
}

static inline tow__device *open_device(int32_t ordinal) {
    tow__device *device = NULL;
    CHECK_OK(tow__device_open(load_backend(), ordinal, &device));
    return device;
}

static inline tow__queue new_queue(tow__device *device) {
    tow__queue queue;
    CHECK_OK(tow__queue_create(device, 0, &queue));
    return queue;
}

static inline tow__queue adopted(tow__device *device, void *native) {
    tow__queue queue;
    CHECK_OK(tow__queue_adopt(device, native, &queue));
    return queue;
}

static inline tow__event recorded(const tow__queue *queue) {
    tow__event event;
    CHECK_OK(tow__event_create(queue->device, &event));
    CHECK_OK(tow__event_record(&event, queue));
    return event;
}

static inline void finish_event(const tow__event *event) {
    CHECK_OK(tow__event_synchronize(event));
    CHECK_OK(tow__event_query(event));
    tow__event_destroy(event);
}

static inline void *new_plain(tow__device *device, uint64_t bytes) {
    void *address = NULL;
    CHECK_OK(tow__device_allocate(device, bytes, &address));
    return address;
}

static inline void *new_pinned(tow__device *device, uint64_t bytes) {
    void *address = NULL;
    CHECK_OK(tow__device_allocate_pinned(device, bytes, &address));
    return address;
}

static inline tow__pointer described(const tow__device *device, const void *address) {
    tow__pointer pointer;
    CHECK_OK(tow__backend_describe(device->backend, address, &pointer));
    return pointer;
}

static inline void await_flag(void *flag) {
    int64_t deadline = tow__clock_nanoseconds() + 60 * INT64_C(1000000000);
    while (!atomic_load((atomic_bool *)flag)) {
        CHECK_THAT(tow__clock_nanoseconds() < deadline, "a flag was not raised within a minute");
        tow__thread_sleep(100000);
    }
}

static inline void raise_flag(void *flag) {
    atomic_store((atomic_bool *)flag, true);
}

/* Holds the queue until the flag is raised. */
static inline void stall(const tow__queue *queue, atomic_bool *flag) {
    atomic_store(flag, false);
    CHECK_OK(tow__queue_call(queue, await_flag, flag));
}

/* Time enough for work that was wrongly let through to finish. */
static inline void check_stays_pending(const tow__event *event) {
    for (int i = 0; i < 50; i++) {
        CHECK_EQUAL(tow__event_query(event), TOW_BUSY);
        tow__thread_sleep(100000);
    }
}

static inline void on_another_thread(void *(*function)(void *), void *context) {
    tow__thread thread;
    CHECK_OK(tow__thread_start("test", function, context, &thread));
    tow__thread_join(thread);
}

static inline void in_forked_child(void (*function)(void *), void *context) {
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        alarm(60);
        function(context);
        _exit(0);
    }
    int status = -1;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    CHECK_EQUAL(status, 0);
}

#endif
