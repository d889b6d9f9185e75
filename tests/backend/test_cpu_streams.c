/* The CPU back end's threads: started late, ended at close, never short, and usable after a fork. */
#include "base/heap.h"
#include "base/thread.h"
#include "fixture.h"

#include <dirent.h>

static atomic_bool gate;

static int stream_threads(void) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks != NULL);
    for (const struct dirent *task; (task = readdir(tasks));) {
        char path[300], name[32] = "";
        (void)snprintf(path, sizeof path, "/proc/self/task/%s/comm", task->d_name);
        FILE *file = fopen(path, "r");
        if (!file)
            continue;
        count += fgets(name, sizeof name, file) && strcmp(name, "towpath-stream\n") == 0;
        (void)fclose(file);
    }
    closedir(tasks);
    return count;
}

static void threads_are_only_for_running_work(void) {
    enum {
        FOLLOWERS = 100
    };
    tow__device *device = open_device(0);
    tow__queue leader = new_queue(device), followers[FOLLOWERS];
    CHECK_OK(tow__queue_synchronize(&leader));
    CHECK_EQUAL(stream_threads(), 0);

    stall(&leader, &gate);
    tow__event event = recorded(&leader);
    for (int i = 0; i < FOLLOWERS; i++) {
        followers[i] = new_queue(device);
        CHECK_OK(tow__queue_wait(&followers[i], &event));
        CHECK_OK(tow__event_record(&event, &followers[i]));
        tow__queue_destroy(&followers[i]);
    }
    CHECK_EQUAL(stream_threads(), 1);
    raise_flag(&gate);
    finish_event(&event);
    tow__queue_destroy(&leader);
    tow__device_close(device);
    /* A joined thread lingers in /proc for a moment. */
    for (int i = 0; i < 1000 && stream_threads() > 0; i++)
        tow__thread_sleep(1000000);
    CHECK_EQUAL(stream_threads(), 0);
}

static void stalled_streams_starve_no_other(void) {
    tow__device *device = open_device(0);
    for (int i = 0; i <= 40; i++) {
        tow__queue queue = new_queue(device);
        if (i < 40)
            stall(&queue, &gate);
        else
            CHECK_OK(tow__queue_call(&queue, raise_flag, &gate));
        tow__queue_destroy(&queue);
    }
    CHECK_OK(tow__device_synchronize(device));
    CHECK(gate);
    tow__device_close(device);
}

static void a_foreign_handle_is_refused(void) {
    tow__device *device = open_device(0);
    tow__queue queue;
    CHECK_ERROR(tow__queue_adopt(device, (void *)0x12340, &queue), TOW_ERROR_ARGUMENT, "not a live stream");
    tow__device_close(device);
}

typedef struct inheritance {
    tow__queue queue;
    tow__event event;
    void *plain;
} inheritance;

static void use_inheritance(void *argument) {
    const inheritance *from_parent = argument;
    tow__device *device = from_parent->queue.device;
    CHECK_OK(tow__event_query(&from_parent->event));
    CHECK_OK(tow__device_synchronize(device));
    CHECK_EQUAL(described(device, from_parent->plain).kind, TOW__POINTER_PLAIN);
#ifndef __SANITIZE_THREAD__ /* which forbids new threads after a fork */
    tow__queue queues[] = {from_parent->queue, adopted(device, NULL), new_queue(open_device(0))};
    for (uint32_t i = 0; i < 3; i++) {
        uint32_t value = i + 1;
        CHECK_OK(tow__queue_copy(&queues[i], from_parent->plain, &value, 4));
        CHECK_OK(tow__queue_synchronize(&queues[i]));
        CHECK_EQUAL(*(uint32_t *)from_parent->plain, i + 1);
    }
#endif
}

static void a_forked_child_carries_on(void) {
    tow__device *device = open_device(0);
    inheritance held = {.queue = new_queue(device), .plain = new_plain(device, 4)};
    tow__queue per_thread = adopted(device, TOW_NATIVE_PER_THREAD);
    stall(&held.queue, &gate);
    stall(&per_thread, &gate);
    held.event = recorded(&held.queue);
    check_stays_pending(&held.event);
    in_forked_child(use_inheritance, &held);
    CHECK_EQUAL(tow__event_query(&held.event), TOW_BUSY);
    raise_flag(&gate);
    CHECK_OK(tow__device_synchronize(device));
    finish_event(&held.event);
    tow__queue_destroy(&held.queue);
    tow__device_free(device, held.plain);
    tow__device_close(device);
}

static tow_status set_a_word(tow__device *device) {
    void *word;
    tow_status status = tow__device_allocate(device, 4, &word);
    if (status != TOW_OK)
        return status;
    tow__queue per_thread = adopted(device, TOW_NATIVE_PER_THREAD), own;
    uint32_t value = 9;
    status = tow__queue_copy(&per_thread, word, &value, 4);
    CHECK_OK(tow__device_synchronize(device));
    CHECK(status != TOW_OK || *(uint32_t *)word == 9);
    tow__device_free(device, word);
    if (status == TOW_OK)
        status = tow__queue_create(device, 0, &own);
    if (status == TOW_OK)
        tow__queue_destroy(&own);
    return status;
}

static void every_allocation_may_fail(void) {
    const tow__backend *backend = load_backend();
    for (int64_t nth = 1;; nth++) {
        tow__heap_fail_at(nth);
        tow__device *device;
        tow_status status = tow__device_open(backend, 0, &device);
        if (status == TOW_OK) {
            status = set_a_word(device);
            tow__device_close(device);
        }
        if (tow__heap_fail_at(0) > 0) {
            CHECK_OK(status);
            CHECK(nth > 5);
            return;
        }
        CHECK_ERROR(status, TOW_ERROR_OUT_OF_MEMORY, "out of host memory");
    }
}

static atomic_long queued, ran;

static void count_run(void *unused) {
    (void)unused;
    ran++;
}

enum {
    FLOOD = 40000 /* tasks: more than a queue holds */
};

static void *flood(void *queue) {
    for (; queued < FLOOD; queued++)
        CHECK_OK(tow__queue_call(queue, count_run, NULL));
    return NULL;
}

static void a_full_queue_holds_its_caller_back(void) {
    tow__device *device = open_device(0);
    tow__queue queue = new_queue(device);
    stall(&queue, &gate);
    tow__thread caller;
    CHECK_OK(tow__thread_start("flood", flood, &queue, &caller));
    for (long seen = -1; seen != queued || seen < 1000; tow__thread_sleep(100000000))
        seen = queued;
    CHECK(queued < 5000 && ran == 0); /* each could be a copy that holds 5 KiB */
    gate = true;
    tow__thread_join(caller);
    CHECK_OK(tow__queue_synchronize(&queue));
    CHECK_EQUAL(ran, FLOOD);
    tow__queue_destroy(&queue);
    tow__device_close(device);
}

int main(int argc, char **argv) {
    RUN(threads_are_only_for_running_work);
    RUN(stalled_streams_starve_no_other);
    RUN(a_full_queue_holds_its_caller_back);
    RUN(a_foreign_handle_is_refused);
    RUN(a_forked_child_carries_on);
    RUN(every_allocation_may_fail);
    return 0;
}
