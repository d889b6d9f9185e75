/* Streams and events behave alike on every back end. */
#include "../backend/fixture.h"

static tow__device *device;
static atomic_bool gate;

static void opens_are_counted(void) {
    CHECK(open_device(0) == device);
    tow__device_retain(device);
    tow__device_close(device);
    tow__device_close(device);

    uint64_t free_bytes = 0;
    CHECK_OK(tow__device_free_bytes(device, &free_bytes));
    CHECK(free_bytes > 0 && free_bytes <= device->total_bytes);
    CHECK(device->processors > 0 && device->max_pitch > 0 && *device->name && *device->architecture);
    CHECK_EQUAL(device->host_addressable, device->backend->kind == TOW_BACKEND_CPU);

    tow__device *absent;
    CHECK_ERROR(tow__device_open(device->backend, 99, &absent), TOW_ERROR_UNAVAILABLE, "device 99");
    CHECK_ERROR(tow__device_open(device->backend, -1, &absent), TOW_ERROR_UNAVAILABLE, "device -1");
}

static void ids_are_never_reused(void) {
    uint64_t ids[10] = {adopted(device, NULL).id, adopted(device, TOW_NATIVE_PER_THREAD).id};
    CHECK_EQUAL(adopted(device, TOW_NATIVE_LEGACY).id, ids[0]);
    for (int i = 2; i < 10; i++) {
        tow__queue queue = new_queue(device);
        ids[i] = queue.id;
        CHECK_EQUAL(tow__queue_bind(&queue).id, queue.id);
        if (device->backend->kind != TOW_BACKEND_HIP)
            CHECK_EQUAL(adopted(device, queue.native).id, queue.id);
        tow__queue_destroy(&queue);
    }
    for (int i = 0; i < 10; i++)
        for (int j = 0; j < i; j++)
            CHECK(ids[i] != 0 && ids[i] != ids[j]);
}

static void a_wait_holds_back_only_its_queue(void) {
    tow__queue stalled = new_queue(device), follower = new_queue(device), bystander = new_queue(device);
    uint32_t *word = new_plain(device, 4), *seen = new_pinned(device, 4), *given = new_pinned(device, 4);
    *given = 42;
    stall(&stalled, &gate);
    CHECK_OK(tow__queue_copy(&stalled, word, given, 4));
    tow__event written = recorded(&stalled);
    CHECK_OK(tow__queue_wait(&follower, &written));
    CHECK_OK(tow__queue_copy(&follower, seen, word, 4));
    tow__event read = recorded(&follower);

    /* Neither moving nor destroying the event undoes a wait that is queued. */
    CHECK_OK(tow__event_record(&written, &bystander));
    finish_event(&written);
    check_stays_pending(&read);
    CHECK_EQUAL(tow__queue_query(&follower), TOW_BUSY);
    CHECK_OK(tow__queue_query(&bystander));
    raise_flag(&gate);
    finish_event(&read);
    CHECK_EQUAL(*seen, 42);

    tow__queue_destroy(&stalled);
    tow__queue_destroy(&follower);
    tow__queue_destroy(&bystander);
    tow__device_free(device, word);
    tow__device_free_pinned(device, seen);
    tow__device_free_pinned(device, given);
}

static void a_destroyed_queue_still_runs(void) {
    atomic_bool has_run = false;
    tow__queue queue = new_queue(device);
    stall(&queue, &gate);
    CHECK_OK(tow__queue_call(&queue, raise_flag, &has_run));
    tow__event done = recorded(&queue);
    tow__queue_destroy(&queue);
    check_stays_pending(&done);
    raise_flag(&gate);
    finish_event(&done);
    CHECK(has_run);
}

static void default_streams_follow_each_other(void) {
    tow__queue defaults[] = {adopted(device, NULL), adopted(device, TOW_NATIVE_PER_THREAD)};
    tow__queue own = new_queue(device);
    for (int i = 0; i < 2; i++) {
        stall(&defaults[i], &gate);
        tow__event behind = recorded(&defaults[1 - i]), apart = recorded(&own);
        finish_event(&apart);
        check_stays_pending(&behind);
        raise_flag(&gate);
        finish_event(&behind);
    }
    tow__queue_destroy(&own);
}

static void *record_from_elsewhere(void *argument) {
    const tow__queue *theirs = argument;
    tow__queue mine = tow__queue_bind(theirs);
    CHECK(mine.id != theirs->id);
    tow__event apart = recorded(&mine);
    finish_event(&apart);

    CHECK_EQUAL(tow__queue_query(theirs), TOW_BUSY);
    tow__event behind = recorded(theirs);
    check_stays_pending(&behind);
    raise_flag(&gate);
    finish_event(&behind);
    return NULL;
}

static void a_bound_per_thread_stream_travels(void) {
    tow__queue queue = adopted(device, TOW_NATIVE_PER_THREAD);
    queue = tow__queue_bind(&queue);
    stall(&queue, &gate);
    on_another_thread(record_from_elsewhere, &queue);
}

static void nap_then_raise(void *flag) {
    tow__thread_sleep(5000000);
    raise_flag(flag);
}

static void synchronizing_waits(void) {
    tow__queue queue = new_queue(device);
    for (int whole_device = 0; whole_device < 2; whole_device++) {
        atomic_bool has_run = false;
        CHECK_OK(tow__queue_call(&queue, nap_then_raise, &has_run));
        CHECK_OK(whole_device ? tow__device_synchronize(device) : tow__queue_synchronize(&queue));
        CHECK(has_run);
    }
    uint64_t capture = 1;
    CHECK_OK(tow__queue_capture_id(&queue, &capture));
    CHECK_EQUAL(capture, 0);
    CHECK_ERROR(tow__queue_capture_keep(&queue, raise_flag, &gate), TOW_ERROR_CAPTURE, "not capturing");
    tow__queue_destroy(&queue);
}

enum {
    RELAY_QUEUES = 4,
    RELAY_STEPS = 100
};

static void count_step(void *steps) {
    ++*(int *)steps;
}

/* The count is a plain int: only the waits keep its increments apart. */
static void *relay(void *unused) {
    (void)unused;
    int steps = 0;
    tow__queue queues[RELAY_QUEUES] = {adopted(device, TOW_NATIVE_PER_THREAD), adopted(device, NULL),
                                       new_queue(device), new_queue(device)};
    tow__event baton = recorded(&queues[0]);
    for (int i = 0; i < RELAY_STEPS; i++) {
        const tow__queue *queue = &queues[(i + i / 7) % RELAY_QUEUES];
        CHECK_OK(tow__queue_wait(queue, &baton));
        CHECK_OK(tow__queue_call(queue, count_step, &steps));
        CHECK_OK(tow__event_record(&baton, queue));
    }
    finish_event(&baton);
    CHECK_EQUAL(steps, RELAY_STEPS);
    tow__queue_destroy(&queues[2]);
    tow__queue_destroy(&queues[3]);
    return NULL;
}

static void threads_relay_at_once(void) {
    tow__thread threads[4];
    for (int i = 0; i < 4; i++)
        CHECK_OK(tow__thread_start("relay", relay, NULL, &threads[i]));
    for (int i = 0; i < 4; i++)
        tow__thread_join(threads[i]);
}

int main(int argc, char **argv) {
    device = open_device(0);
    RUN(opens_are_counted);
    RUN(ids_are_never_reused);
    RUN(a_wait_holds_back_only_its_queue);
    RUN(a_destroyed_queue_still_runs);
    RUN(default_streams_follow_each_other);
    RUN(a_bound_per_thread_stream_travels);
    RUN(synchronizing_waits);
    RUN(threads_relay_at_once);
    tow__device_close(device);
    return 0;
}
