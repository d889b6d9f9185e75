// Programs with one ordering bug each, and the step that cures it.
#include "support.cuh"

#include <cuda_pipeline.h>
#include <dlfcn.h>
#include <thread>

// For a call that the driver at link time may lack.
#define DRIVER(name) ((decltype(&name))dlsym(RTLD_DEFAULT, #name))

static void staging_freed_early(scene &s) {
    int *staging, *next;
    MUST(cudaMallocAsync(&staging, bytes, s.one));
    fill<<<grid, block, 0, s.one>>>(staging, 1);
    s.order(s.one, s.two);
    s.stall(s.two);
    MUST(cudaMemcpyAsync(s.a, staging, bytes, cudaMemcpyDefault, s.two));
    s.order_if_fixed(s.two, s.one);
    MUST(cudaFreeAsync(staging, s.one));
    MUST(cudaMallocAsync(&next, bytes, s.one));
    fill<<<grid, block, 0, s.one>>>(next, 2);
}

static void blocking_copy_stale(scene &s) {
    int first;
    s.stall(s.one);
    fill<<<grid, block, 0, s.one>>>(s.a, 1);
    if (s.fixed)
        MUST(cudaStreamSynchronize(s.one));
    MUST(cudaMemcpy(&first, s.a, sizeof first, cudaMemcpyDeviceToHost));
}

static void pinned_overwritten(scene &s) {
    s.stall(s.one);
    MUST(cudaMemcpyAsync(s.a, s.pinned, bytes, cudaMemcpyDefault, s.one));
    if (s.fixed)
        MUST(cudaStreamSynchronize(s.one));
    s.pinned[count / 3] = 2;
}

static void event_moved(scene &s) {
    int *shared, *next;
    MUST(cudaMallocAsync(&shared, bytes, s.three));
    s.order(s.three, s.one);
    s.stall(s.one);
    fill<<<grid, block, 0, s.one>>>(shared, 1);
    MUST(cudaEventRecord(s.event, s.one));
    if (s.fixed)
        MUST(cudaStreamWaitEvent(s.two, s.event));
    s.order(s.two, s.three);
    MUST(cudaFreeAsync(shared, s.three));
    MUST(cudaMallocAsync(&next, bytes, s.three));
    fill<<<grid, block, 0, s.three>>>(next, 2);
}

static void write_after_read(scene &s) {
    fill<<<grid, block, 0, s.one>>>(s.a, 1);
    s.order(s.one, s.two);
    s.stall(s.two);
    increment<<<grid, block, 0, s.two>>>(s.b, s.a);
    s.order_if_fixed(s.two, s.one);
    fill<<<grid, block, 0, s.one>>>(s.a, 2);
}

static void used_before_allocation(scene &s) {
    int *fresh;
    MUST(cudaMallocAsync(&fresh, bytes, s.one));
    s.order_if_fixed(s.one, s.two);
    fill<<<grid, block, 0, s.two>>>(fresh, 1);
}

static void one_column_shared(scene &s) {
    fill_columns<<<256, 100, 0, s.one>>>(s.a, 0, 1);
    fill_columns<<<256, 100, 0, s.two>>>(s.a, s.fixed ? 100 : 99, 1);
}

static __global__ void set_byte(char *to) {
    *to = 1;
}

static void one_byte_shared(scene &s) {
    MUST(cudaMemsetAsync(s.a, 0, 70001, s.one));
    set_byte<<<1, 1, 0, s.two>>>((char *)s.a + (s.fixed ? 70001 : 70000));
}

static void pitched_copy_overlaps(scene &s) {
    MUST(cudaMemcpy2DAsync(s.a + 8, 1024, s.pinned, 64, 64, 256, cudaMemcpyDefault, s.one));
    fill_columns<<<256, 8, 0, s.two>>>(s.a, s.fixed ? 24 : 23, 1);
}

static void batch_unordered(scene &s) {
    void *to[] = {s.b, s.b + 100}, *from[] = {s.a, s.a + 500};
    size_t sizes[] = {64, 64}, start = 0;
    cudaMemcpyAttributes attributes = {cudaMemcpySrcAccessOrderStream};
    fill<<<grid, block, 0, s.one>>>(s.a, 1);
    s.order_if_fixed(s.one, s.two);
    MUST(cudaMemcpyBatchAsync(to, from, sizes, 2, &attributes, &start, 1, s.two));
}

static void plain_fill_returns_early(scene &s) {
    MUST(cudaMemset(s.a, 0, bytes));
    s.order_if_fixed(cudaStreamLegacy, s.one);
    increment<<<grid, block, 0, s.one>>>(s.b, s.a);
}

static void per_thread_streams(scene &s) {
    std::thread([&] {
        fill<<<grid, block, 0, cudaStreamPerThread>>>(s.a, 1);
        if (s.fixed)
            MUST(cudaStreamSynchronize(cudaStreamPerThread));
    }).join();
    fill<<<grid, block, 0, cudaStreamPerThread>>>(s.a, 2);
}

static void stream_handle_reused(scene &s) {
    fill<<<grid, block, 0, s.one>>>(s.a, 1);
    if (s.fixed)
        MUST(cudaStreamSynchronize(s.one));
    MUST(cudaStreamDestroy(s.one));
    MUST(cudaStreamCreateWithFlags(&s.one, cudaStreamNonBlocking));
    fill<<<grid, block, 0, s.one>>>(s.a, 2);
}

static void pinned_freed(scene &s) {
    MUST(cudaMemcpyAsync(s.a, s.pinned, bytes, cudaMemcpyDefault, s.one));
    if (s.fixed)
        MUST(cudaStreamSynchronize(s.one));
    MUST(cudaFreeHost(s.pinned));
}

static void download_read_early(scene &s) {
    s.stall(s.one);
    MUST(cudaMemcpyAsync(s.pinned, s.a, bytes, cudaMemcpyDefault, s.one));
    if (s.fixed)
        MUST(cudaStreamSynchronize(s.one));
    printf("%d\n", s.pinned[count / 2]);
}

static void call_in_callback(scene &s) {
    auto release = [](void *block) { cudaFree(block); };
    MUST(cudaLaunchHostFunc(s.one, s.fixed ? +[](void *) {} : +release, s.a));
}

static __device__ int table[256];

static __global__ void fill_table(int value) {
    table[threadIdx.x] = value;
}

static void module_variable(scene &s) {
    fill_table<<<1, 256, 0, s.one>>>(1);
    s.order_if_fixed(s.one, s.two);
    MUST(cudaMemcpyFromSymbolAsync(s.b, table, 16, 0, cudaMemcpyDefault, s.two));
}

static void managed_memory(scene &s) {
    int *managed;
    MUST(cudaMallocManaged(&managed, bytes));
    fill<<<grid, block, 0, s.one>>>(managed, 1);
    s.order_if_fixed(s.one, s.two);
    increment<<<grid, block, 0, s.two>>>(s.b, managed);
}

static __global__ void count_into(int *total) {
    atomicAdd(total, 1);
}

static void atomic_against_fill(scene &s) {
    MUST(cudaMemsetAsync(s.a, 0, sizeof(int), s.one));
    s.order_if_fixed(s.one, s.two);
    count_into<<<grid, block, 0, s.two>>>(s.a);
}

static __global__ void copy_through_shared(int4 *to, const int4 *from) {
    __shared__ int4 tile[256];
    __pipeline_memcpy_async(&tile[threadIdx.x], &from[threadIdx.x], sizeof(int4));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    to[threadIdx.x] = tile[threadIdx.x];
}

static void read_by_async_copy(scene &s) {
    fill<<<grid, block, 0, s.one>>>(s.a, 1);
    s.order_if_fixed(s.one, s.two);
    copy_through_shared<<<1, 256, 0, s.two>>>((int4 *)s.b, (int4 *)s.a);
}

static void graph_against_stream(scene &s) {
    s.begin_capture();
    fill<<<grid, block, 0, s.one>>>(s.a, 1);
    cudaGraphExec_t graph = instantiate(s.end_capture());
    for (int i = 0; i < 3; i++) {
        MUST(cudaGraphLaunch(graph, s.one));
        MUST(cudaDeviceSynchronize());
    }
    MUST(cudaGraphLaunch(graph, s.one));
    s.order_if_fixed(s.one, s.two);
    increment<<<grid, block, 0, s.two>>>(s.b, s.a);
}

static void graph_lacks_edge(scene &s) {
    s.begin_capture();
    s.order(s.one, s.two);
    fill<<<grid, block, 0, s.one>>>(s.a, 1);
    s.order_if_fixed(s.one, s.two);
    MUST(cudaMemcpyAsync(s.b, s.a, bytes, cudaMemcpyDefault, s.two));
    s.order(s.two, s.one);
    MUST(cudaGraphLaunch(instantiate(s.end_capture()), s.three));
}

static void graph_updated_into_race(scene &s) {
    auto capture = [&](size_t filled) {
        s.begin_capture();
        MUST(cudaMemsetAsync(s.a + filled, 0, 64, s.one));
        return s.end_capture();
    };
    cudaGraphExec_t graph = instantiate(capture(1000));
    cudaGraphExecUpdateResultInfo outcome;
    MUST(cudaGraphExecUpdate(graph, capture(s.fixed ? 256 : 255), &outcome));
    fill<<<1, 256, 0, s.two>>>(s.a, 1);
    MUST(cudaGraphLaunch(graph, s.one));
}

static __global__ void copy_with_hints(int *to, const int *from) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    __stcg(to + i, __ldcg(from + i));
}

static void cache_hints(scene &s) {
    copy_with_hints<<<grid, block, 0, s.one>>>(s.a, s.b);
    s.order_if_fixed(s.one, s.two);
    copy_with_hints<<<grid, block, 0, s.two>>>(s.b, s.a);
}

static __global__ void increment_after_wait(int *to, const int *from) {
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
    to[threadIdx.x] = from[threadIdx.x] + 1;
}

template <typename... Parameters, typename... Arguments>
static void launch_with(scene &s, cudaLaunchAttribute attribute, void (*kernel)(Parameters...),
                        Arguments... arguments) {
    int major;
    MUST(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
    if (major < 9)
        exit(77);
    cudaLaunchConfig_t config = {1, block, 0, s.one, &attribute, 1};
    MUST(cudaLaunchKernelEx(&config, kernel, arguments...));
}

static void early_launch_never_waits(scene &s) {
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    fill<<<grid, block, 0, s.one>>>(s.a, 1);
    launch_with(s, early, s.fixed ? increment_after_wait : increment, s.b, s.a);
}

static __global__ void increment_after_trigger(int *to, const int *from) {
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
    to[threadIdx.x] = from[threadIdx.x] + 1;
}

// With no trigger, the next kernel starts only once this one's reads are over.
static void early_launch_overwrites_input(scene &s) {
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    auto reader = s.fixed ? increment : increment_after_trigger;
    reader<<<1, block, 0, s.one>>>(s.b, s.a);
    launch_with(s, early, fill, s.a, 1);
}

static void start_taken_for_end(scene &s) {
    cudaLaunchAttribute start = {cudaLaunchAttributeLaunchCompletionEvent};
    start.val.launchCompletionEvent.event = s.event;
    launch_with(s, start, fill, s.a, 1);
    MUST(cudaStreamWaitEvent(s.two, s.event));
    s.order_if_fixed(s.one, s.two);
    increment<<<grid, block, 0, s.two>>>(s.b, s.a);
}

static void memory_of_a_graph(scene &s) {
    int *made;
    s.begin_capture();
    MUST(cudaMallocAsync(&made, 2 * bytes, s.one));
    MUST(cudaGraphLaunch(instantiate(s.end_capture()), s.one));
    MUST(cudaDeviceSynchronize());
    MUST(cudaMemcpyAsync(made, made + count, bytes, cudaMemcpyDefault, s.one));
    s.order_if_fixed(s.one, s.two);
    increment<<<grid, block, 0, s.two>>>(s.b, made);
}

static void two_addresses_of_one_memory(scene &s) {
    constexpr size_t size = 2 << 20;
    CUmemAllocationProp kind = {CU_MEM_ALLOCATION_TYPE_PINNED};
    kind.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle memory;
    CUdeviceptr start;
    MUST(cuMemCreate(&memory, size, &kind, 0));
    MUST(cuMemAddressReserve(&start, 2 * size, 0, 0, 0));
    for (CUdeviceptr address : {start, start + size})
        MUST(cuMemMap(address, size, 0, memory, 0));
    MUST(cuMemSetAccess(start, 2 * size, &access, 1));
    fill<<<grid, block, 0, s.one>>>((int *)start, 1);
    s.order_if_fixed(s.one, s.two);
    increment<<<grid, block, 0, s.two>>>(s.b, (int *)(start + size));
}

static void event_of_another_green_context(scene &s) {
    CUdevResource whole, halves[2];
    CUgreenCtx greens[2];
    CUstream stream;
    unsigned parts = 2;
    MUST(DRIVER(cuDeviceGetDevResource)(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    MUST(DRIVER(cuDevSmResourceSplitByCount)(halves, &parts, &whole, nullptr, 0, 8));
    for (int i = 0; i < 2; i++) {
        CUdevResourceDesc description;
        MUST(DRIVER(cuDevResourceGenerateDesc)(&description, &halves[i], 1));
        MUST(DRIVER(cuGreenCtxCreate)(&greens[i], description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    }
    MUST(DRIVER(cuGreenCtxStreamCreate)(&stream, greens[0], CU_STREAM_NON_BLOCKING, 0));
    fill<<<grid, block, 0, stream>>>(s.a, 1);
    MUST(DRIVER(cuGreenCtxRecordEvent)(greens[s.fixed ? 0 : 1], s.event));
    MUST(cudaStreamWaitEvent(s.two, s.event));
    increment<<<grid, block, 0, s.two>>>(s.b, s.a);
}

static void host_pool_overwritten(scene &s) {
    cudaMemPoolProps kind = {cudaMemAllocationTypePinned};
    kind.location = {cudaMemLocationTypeHostNuma, 0};
    cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
    cudaMemPool_t pool;
    int *staging;
    MUST(cudaMemPoolCreate(&pool, &kind));
    MUST(cudaMemPoolSetAccess(pool, &access, 1));
    MUST(cudaMallocFromPoolAsync(&staging, bytes, pool, s.one));
    MUST(cudaStreamSynchronize(s.one));
    staging[0] = 1;
    MUST(cudaMemcpyAsync(s.a, staging, bytes, cudaMemcpyDefault, s.one));
    if (s.fixed)
        MUST(cudaStreamSynchronize(s.one));
    staging[0] = 2;
}

static void race_after_long_run(scene &s) {
    for (int i = 0; i < 20000; i++)
        fill<<<1, 256, 0, s.one>>>(s.b, i);
    fill<<<grid, block, 0, s.one>>>(s.a, 1);
    s.order_if_fixed(s.one, s.two);
    fill<<<grid, block, 0, s.two>>>(s.a, 2);
}

static void exit_without_waiting(scene &s) {
    s.stall(s.one);
    fill<<<grid, block, 0, s.one>>>(s.a, 1);
    s.order_if_fixed(s.one, s.two);
    fill<<<grid, block, 0, s.two>>>(s.a, 2);
    exit(0);
}

static void read_pinned_result(scene &s) {
    if (s.fixed)
        MUST(cudaStreamSynchronize(s.one));
    s.pinned[count - 1] = ((volatile int *)s.pinned)[100];
}

struct long_arguments {
    int *to, values[256];
};

static __global__ void fill_from_arguments(long_arguments given) {
    given.to[threadIdx.x] = given.values[threadIdx.x];
}

static void pinned_behind_long_arguments(scene &s) {
    fill_from_arguments<<<1, block, 0, s.one>>>({s.a});
    s.stall(s.one);
    fill_from_arguments<<<1, block, 0, s.one>>>({s.pinned});
    read_pinned_result(s);
}

static __global__ void fill_indirectly(int *const *table) {
    (*table)[threadIdx.x] = 1;
}

static void pinned_behind_a_stored_pointer(scene &s) {
    MUST(cudaMemcpy(s.a, &s.pinned, sizeof s.pinned, cudaMemcpyHostToDevice));
    MUST(cudaDeviceSynchronize());
    fill_indirectly<<<1, block, 0, s.one>>>((int **)s.a);
    read_pinned_result(s);
}

static void pinned_under_a_graph(scene &s) {
    s.begin_capture();
    fill<<<1, block, 0, s.one>>>(s.pinned, 1);
    MUST(cudaGraphLaunch(instantiate(s.end_capture()), s.one));
    read_pinned_result(s);
}

int main(int argc, char **argv) {
    return run_program(
        {
            PROGRAM(staging_freed_early, "freed-in-use"),
            PROGRAM(blocking_copy_stale, "race"),
            PROGRAM(pinned_overwritten, "pinned-changed"),
            PROGRAM(event_moved, "freed-in-use"),
            PROGRAM(write_after_read, "race"),
            PROGRAM(used_before_allocation, "use-before-allocation"),
            PROGRAM(one_column_shared, "race"),
            PROGRAM(one_byte_shared, "race"),
            PROGRAM(pitched_copy_overlaps, "race"),
            PROGRAM(batch_unordered, "race"),
            PROGRAM(plain_fill_returns_early, "race"),
            PROGRAM(per_thread_streams, "race"),
            PROGRAM(stream_handle_reused, "race"),
            PROGRAM(pinned_freed, "pinned-freed"),
            PROGRAM(download_read_early, "host-access"),
            PROGRAM(pinned_behind_long_arguments, "host-access"),
            PROGRAM(pinned_behind_a_stored_pointer, "host-access"),
            PROGRAM(pinned_under_a_graph, "host-access"),
            PROGRAM(call_in_callback, "call-in-callback"),
            PROGRAM(module_variable, "race"),
            PROGRAM(managed_memory, "race"),
            PROGRAM(atomic_against_fill, "race"),
            PROGRAM(read_by_async_copy, "race"),
            PROGRAM(graph_against_stream, "race"),
            PROGRAM(graph_lacks_edge, "race"),
            PROGRAM(graph_updated_into_race, "race"),
            PROGRAM(cache_hints, "race"),
            PROGRAM(early_launch_never_waits, "race"),
            PROGRAM(early_launch_overwrites_input, "race"),
            PROGRAM(start_taken_for_end, "race"),
            PROGRAM(memory_of_a_graph, "race"),
            PROGRAM(two_addresses_of_one_memory, "race"),
            PROGRAM(event_of_another_green_context, "race"),
            PROGRAM(host_pool_overwritten, "pinned-changed"),
            PROGRAM(race_after_long_run, "race"),
            PROGRAM(exit_without_waiting, "race"),
        },
        argc, argv);
}
