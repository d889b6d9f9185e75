/* The CUDA back end beside a program that uses the driver itself: its contexts, captures and memory. */
#include "backend/cuda/api.h"
#include "base/library.h"
#include "fixture.h"

#define CHECK_CUDA(call) CHECK_EQUAL(call, CUDA_SUCCESS)

/* Calls a driver function that the back end has no use for. */
#define DRIVER(name, parameters) \
    ((CUresult(*) parameters)function_named(#name)) /* NOLINT(bugprone-macro-parentheses) */

enum {
    CAPTURE_MODE_GLOBAL = 0,
    ATTACH_GLOBAL = 1,
    MAPPED_BYTES = 2 << 20,
};

static tow__device *device;
static CUcontext primary;

static void (*function_named(const char *name))(void) {
    void *address = tow__library_symbol(tow__library_find_loaded("libcuda.so.1"), name);
    CHECK_THAT(address, "the driver lacks %s", name);
    void (*function)(void);
    memcpy((void *)&function, (const void *)&address, sizeof function);
    return function;
}

static CUcontext current_context(void) {
    CUcontext context;
    CHECK_CUDA(tow__cuda.cuCtxGetCurrent(&context));
    return context;
}

static void *poll_and_allocate(void *unused) {
    (void)unused;
    CUcontext before = current_context();
    tow__queue queue = new_queue(device);
    void *plain = new_plain(device, 256), *pinned = new_pinned(device, 256), *pooled;
    CHECK(described(device, pinned).device_address == pinned);
    tow__driver_pool pool;
    CHECK_OK(tow__driver_pool_create(device, &pool));
    CHECK_OK(tow__driver_pool_allocate(&pool, &queue, 256, &pooled));
    CHECK_OK(tow__queue_copy(&queue, pooled, pinned, 256));
    tow__driver_pool_free(&queue, pooled);
    tow__event event = recorded(&queue);
    finish_event(&event);
    CHECK_OK(tow__queue_synchronize(&queue));
    CHECK_OK(tow__driver_pool_trim(&pool, 0));
    tow__driver_pool_destroy(&pool);
    tow__device_free(device, plain);
    tow__device_free_pinned(device, pinned);
    tow__queue_destroy(&queue);

    CHECK(current_context() == before);
    CUstreamCaptureMode mode = CAPTURE_MODE_GLOBAL;
    CHECK_CUDA(tow__cuda.cuThreadExchangeStreamCaptureMode(&mode));
    CHECK_EQUAL(mode, CAPTURE_MODE_GLOBAL);
    return NULL;
}

static void the_callers_context_stays(void) {
    on_another_thread(poll_and_allocate, NULL);
    CUcontext own;
    CUstream stream;
    tow__queue refused;
    CHECK_CUDA(tow__cuda.cuCtxCreate_v2(&own, 0, tow__cuda_devices[0]));
    poll_and_allocate(NULL);
    CHECK_CUDA(tow__cuda.cuStreamCreateWithPriority(&stream, 0, 0));
    CHECK_ERROR(tow__queue_adopt(device, stream, &refused), TOW_ERROR_ARGUMENT, "not to the primary context");
    CHECK(current_context() == own);
    CHECK_CUDA(tow__cuda.cuStreamDestroy_v2(stream));
    CHECK_CUDA(tow__cuda.cuCtxDestroy_v2(own));
}

static uint64_t begin_capture(const tow__queue *queue) {
    uint64_t id = 0;
    CHECK_CUDA(DRIVER(cuStreamBeginCapture_v2, (void *, int))(queue->native, CAPTURE_MODE_GLOBAL));
    CHECK_OK(tow__queue_capture_id(queue, &id));
    CHECK(id != 0);
    return id;
}

static CUresult end_capture(const tow__queue *queue) {
    CUgraph graph = NULL;
    CUresult code = DRIVER(cuStreamEndCapture, (void *, CUgraph *))(queue->native, &graph);
    if (graph)
        CHECK_CUDA(DRIVER(cuGraphDestroy, (CUgraph))(graph));
    return code;
}

static void a_capture_survives_us(void) {
    tow__queue queue = new_queue(device);
    uint64_t first = begin_capture(&queue), again = 0;
    poll_and_allocate(NULL);
    on_another_thread(poll_and_allocate, NULL);
    tow__queue wrap = adopted(device, queue.native);
    CHECK_OK(tow__queue_capture_id(&wrap, &again));
    CHECK_EQUAL(again, first);
    CHECK_CUDA(end_capture(&queue));

    CHECK(begin_capture(&queue) != first);
    CHECK_ERROR(tow__queue_synchronize(&queue), TOW_ERROR_CAPTURE, "waiting for stream");
    CHECK_ERROR(tow__queue_capture_id(&queue, &again), TOW_ERROR_CAPTURE, "invalidated");
    CHECK(end_capture(&queue) != CUDA_SUCCESS);
    tow__queue_destroy(&queue);
}

static void *try_to_record(void *queue) {
    tow__event event;
    CHECK_OK(tow__event_create(device, &event));
    CHECK_ERROR(tow__event_record(&event, queue), TOW_ERROR_CAPTURE, "recording");
    tow__event_destroy(&event);
    return NULL;
}

static void standing_in_for_a_thread_spares_its_capture(void) {
    tow__queue queue = adopted(device, TOW_NATIVE_PER_THREAD);
    begin_capture(&queue);
    on_another_thread(try_to_record, &queue);
    CHECK_CUDA(end_capture(&queue));
}

static void a_graph_keeps_what_it_is_given(void) {
    static atomic_bool is_released;
    tow__queue queue = new_queue(device);
    begin_capture(&queue);
    CHECK_OK(tow__queue_capture_keep(&queue, raise_flag, &is_released));
    tow__thread_sleep(5000000);
    CHECK(!is_released);
    CHECK_CUDA(end_capture(&queue));
    CHECK_OK(tow__device_synchronize(device));
    await_flag(&is_released);
    tow__queue_destroy(&queue);
}

static void managed_memory_is_recognised(void) {
    CUdeviceptr address;
    CHECK_CUDA(DRIVER(cuMemAllocManaged, (CUdeviceptr *, size_t, unsigned))(&address, 4096, ATTACH_GLOBAL));
    tow__pointer pointer = described(device, (char *)address + 8);
    CHECK_EQUAL(pointer.kind, TOW__POINTER_MANAGED);
    CHECK(pointer.device == 0 && pointer.base == (void *)address && pointer.bytes == 4096);
    CHECK_CUDA(tow__cuda.cuMemFree_v2(address));
}

static void mapped_memory_is_recognised(void) {
    const struct {
        int type, handle_types;
        CUmemLocation location;
        void *zero[2];
    } properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    uint64_t handle;
    CUdeviceptr address;
    CHECK_CUDA(DRIVER(cuMemCreate, (uint64_t *, size_t, const void *, uint64_t))(&handle, MAPPED_BYTES,
                                                                                 &properties, 0));
    CHECK_CUDA(DRIVER(cuMemAddressReserve, (CUdeviceptr *, size_t, size_t, CUdeviceptr, uint64_t))(
        &address, MAPPED_BYTES, 0, 0, 0));
    CHECK_CUDA(DRIVER(cuMemMap, (CUdeviceptr, size_t, size_t, uint64_t, uint64_t))(address, MAPPED_BYTES, 0,
                                                                                   handle, 0));

    const int flags[] = {CU_MEM_ACCESS_FLAGS_PROT_NONE, CU_MEM_ACCESS_FLAGS_PROT_READ,
                         CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    const tow_access wanted[] = {0, TOW_READ, TOW_WRITE};
    for (int i = 0; i < 3; i++) {
        CUmemAccessDesc grant = {properties.location, flags[i]};
        if (i > 0)
            CHECK_CUDA(DRIVER(cuMemSetAccess,
                              (CUdeviceptr, size_t, const void *, size_t))(address, MAPPED_BYTES, &grant, 1));
        tow_access access;
        CHECK_OK(tow__device_mapped_access(device, (uintptr_t)address + 8, 8, &access, NULL));
        CHECK_EQUAL(access, wanted[i]);
    }
    tow__pointer pointer = described(device, (char *)address + 8);
    CHECK_EQUAL(pointer.kind, TOW__POINTER_MAPPED);
    CHECK(pointer.device == 0 && pointer.base == (void *)address && pointer.bytes == MAPPED_BYTES);
    CHECK_CUDA(DRIVER(cuMemUnmap, (CUdeviceptr, size_t))(address, MAPPED_BYTES));
    CHECK_CUDA(DRIVER(cuMemRelease, (uint64_t))(handle));
    CHECK_CUDA(DRIVER(cuMemAddressFree, (CUdeviceptr, size_t))(address, MAPPED_BYTES));
}

static void a_graphs_allocation_is_within_reach(void) {
    if (getenv("TOWPATH_SIM")) {
        puts("  skipped: the simulator's graphs own no memory");
        return;
    }
    tow__queue queue = new_queue(device);
    CUdeviceptr address;
    CUgraph graph;
    void *executable;
    begin_capture(&queue);
    CHECK_CUDA(DRIVER(cuMemAllocAsync, (CUdeviceptr *, size_t, void *))(&address, 1000, queue.native));
    CHECK_CUDA(DRIVER(cuStreamEndCapture, (void *, CUgraph *))(queue.native, &graph));
    CHECK_CUDA(DRIVER(cuGraphInstantiateWithFlags, (void **, CUgraph, uint64_t))(&executable, graph, 0));
    CHECK_CUDA(DRIVER(cuGraphLaunch, (void *, void *))(executable, queue.native));
    CHECK_OK(tow__queue_synchronize(&queue));

    tow_access access;
    CHECK_EQUAL(described(device, (void *)address).kind, TOW__POINTER_MAPPED);
    CHECK_OK(tow__device_mapped_access(device, (uintptr_t)address, 8, &access, NULL));
    CHECK_EQUAL(access, TOW_WRITE);
    CHECK_CUDA(tow__cuda.cuMemFree_v2(address));
    CHECK_CUDA(DRIVER(cuGraphExecDestroy, (void *))(executable));
    CHECK_CUDA(DRIVER(cuGraphDestroy, (CUgraph))(graph));
    tow__queue_destroy(&queue);
}

static void find_everything_closed(void *argument) {
    const tow__queue *queue = argument;
    const tow__backend *backend;
    tow__pointer pointer;
    CHECK_ERROR(tow__queue_synchronize(queue), TOW_ERROR_CLOSED, "forked");
    CHECK_ERROR(tow__backend_load(TOW_BACKEND_AUTO, &backend), TOW_ERROR_CLOSED, "forked");
    CHECK_ERROR(tow__backend_describe(device->backend, &pointer, &pointer), TOW_ERROR_CLOSED, "forked");
    tow__queue_destroy(queue);
    tow__device_close(device);
    CHECK_OK(tow__backend_load(TOW_BACKEND_CPU, &backend));
}

static void a_forked_child_leaves_the_driver_alone(void) {
    tow__queue queue = new_queue(device);
    in_forked_child(find_everything_closed, &queue);
    CHECK_OK(tow__queue_synchronize(&queue));
    tow__queue_destroy(&queue);
}

int main(int argc, char **argv) {
    device = open_device(0);
    CHECK(current_context() == NULL);
    CHECK(device->has_kernels || getenv("TOWPATH_KERNELS"));
    CHECK_CUDA(tow__cuda.cuDevicePrimaryCtxRetain(&primary, tow__cuda_devices[0]));
    CHECK_CUDA(tow__cuda.cuCtxPushCurrent_v2(primary));
    RUN(the_callers_context_stays);
    RUN(a_capture_survives_us);
    RUN(standing_in_for_a_thread_spares_its_capture);
    RUN(a_graph_keeps_what_it_is_given);
    RUN(managed_memory_is_recognised);
    RUN(mapped_memory_is_recognised);
    RUN(a_graphs_allocation_is_within_reach);
    RUN(a_forked_child_leaves_the_driver_alone);
    tow__device_close(device);
    CHECK(current_context() == primary);
    return 0;
}
