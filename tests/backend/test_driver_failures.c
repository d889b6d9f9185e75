/* On the simulator: a driver call that fails, a device that faults, and a driver that shuts down. */
#include "fixture.h"
#include "sim/towpath_sim.h"

static const tow_sim *sim;

static void configure(const char *settings) {
    const char *complaint = sim->configure(settings);
    CHECK_THAT(!complaint, "%s", complaint);
}

static tow_sim_counts counted(void) {
    tow_sim_counts counts = {.size = sizeof counts};
    sim->count(&counts);
    return counts;
}

/* Everything that is made, each null until it is. */
typedef struct belongings {
    tow__device *devices[2];
    tow__queue queue;
    tow__event event;
    tow__driver_pool pool;
    void *plain, *pinned;
    bool is_granted;
} belongings;

static tow_status acquire_everything(belongings *own) {
    const tow__backend *backend;
    TOW__TRY(tow__backend_load(TOW_BACKEND_AUTO, &backend));
    for (int32_t i = 0; i < 2; i++)
        TOW__TRY(tow__device_open(backend, i, &own->devices[i]));
    tow__device *device = own->devices[0];
    TOW__TRY(tow__device_grant(device, own->devices[1], &own->is_granted));
    TOW__TRY(tow__queue_create(device, 0, &own->queue));
    TOW__TRY(tow__event_create(device, &own->event));
    if (device->has_pools)
        TOW__TRY(tow__driver_pool_create(device, &own->pool));
    TOW__TRY(tow__device_allocate(device, 256, &own->plain));
    TOW__TRY(tow__device_allocate_pinned(device, 256, &own->pinned));
    TOW__TRY(tow__event_record(&own->event, &own->queue));
    return tow__event_synchronize(&own->event);
}

static void give_everything_back(const belongings *own) {
    if (own->pinned)
        tow__device_free_pinned(own->devices[0], own->pinned);
    if (own->plain)
        tow__device_free(own->devices[0], own->plain);
    if (own->pool.device)
        tow__driver_pool_destroy(&own->pool);
    if (own->event.device)
        tow__event_destroy(&own->event);
    if (own->queue.device)
        tow__queue_destroy(&own->queue);
    if (own->is_granted)
        tow__device_revoke(own->devices[0], own->devices[1]);
    /* Before the contexts go, and take any leak with them. */
    tow_sim_counts left = counted();
    CHECK_THAT(left.fault || left.streams + left.events + left.pools + left.device_allocations +
                                     left.host_allocations + left.context_grants ==
                                 0,
               "something leaked after %s failed", left.failed_call);
    for (int i = 0; i < 2; i++)
        if (own->devices[i])
            tow__device_close(own->devices[i]);
}

static void any_call_may_fail(void) {
    for (int nth = 1;; nth++) {
        char settings[64];
        (void)snprintf(settings, sizeof settings, "fail=any:%d", nth);
        configure(settings);
        belongings own = {0};
        tow_status status = acquire_everything(&own);
        tow__error failure;
        tow__error_save(&failure, status);
        give_everything_back(&own);

        tow_sim_counts left = counted();
        CHECK_THAT(left.contexts + left.modules + left.complaints == 0, "after %s failed", left.failed_call);
        if (status != TOW_OK)
            CHECK_THAT(strstr(tow_error_message(), "failed") &&
                           strcmp(failure.message, tow_error_message()) == 0,
                       "after %s failed, the message is \"%s\"", left.failed_call, tow_error_message());
        if (left.injected_failures == 0) {
            CHECK_OK(status);
            CHECK(nth > 50);
            return;
        }
    }
}

static void a_fault_is_remembered(void) {
    belongings own = {0};
    configure("");
    CHECK_OK(acquire_everything(&own));
    configure("fail=any:1+:700");
    CHECK_ERROR(tow__event_query(&own.event), TOW_ERROR_DEVICE_FAULT, "device 0 has faulted");

    configure("");
    CHECK_ERROR(tow__event_query(&own.event), TOW_ERROR_DEVICE_FAULT, "device 0 has faulted");
    CHECK_ERROR(tow__queue_synchronize(&own.queue), TOW_ERROR_DEVICE_FAULT, "device 0 has faulted");
    tow__queue other = adopted(own.devices[1], NULL);
    CHECK_ERROR(tow__queue_wait(&other, &own.event), TOW_ERROR_DEVICE_FAULT, "device 0 has faulted");
    give_everything_back(&own);
    CHECK_EQUAL(counted().contexts, 0);
}

static void kernels_can_be_done_without(void) {
    configure("");
    setenv("TOWPATH_KERNELS", "0", 1);
    tow__device *device = open_device(0);
    unsetenv("TOWPATH_KERNELS");
    tow__queue queue = adopted(device, NULL);
    CHECK(!device->has_kernels && counted().modules == 0);
    CHECK_ERROR(tow__queue_launch(&queue, 0, 1, 1, "", 1), TOW_ERROR_UNSUPPORTED, "no kernels");
    tow__device_close(device);

    configure("fail=cuModuleLoadDataEx:1:223"); /* as under CUDA_DISABLE_PTX_JIT=1 */
    device = open_device(0);
    CHECK(!device->has_kernels && counted().injected_failures == 1);
    tow__device_close(device);
}

/* Last, because it is for good. */
static void a_driver_that_has_shut_down_is_left_alone(void) {
    static belongings own;
    configure("");
    CHECK_OK(acquire_everything(&own));
    configure("fail=any:1+:4");
    tow__device_free(own.devices[0], own.plain);
    uint64_t calls = counted().calls;
    CHECK_ERROR(tow__event_query(&own.event), TOW_ERROR_CLOSED, "shut down");
    tow__queue_destroy(&own.queue);
    tow__device_close(own.devices[1]);
    CHECK_EQUAL(counted().calls, calls);
}

int main(int argc, char **argv) {
    sim = tow_sim_find();
    CHECK_THAT(sim, "run this under `towpath sim --devices 2`");
    RUN(any_call_may_fail);
    RUN(a_fault_is_remembered);
    RUN(kernels_can_be_done_without);
    RUN(a_driver_that_has_shut_down_is_left_alone);
    return 0;
}
