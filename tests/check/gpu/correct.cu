// Correct programs that a careless checker would blame.
#include "support.cuh"

#include <atomic>
#include <cuda/atomic>
#include <cuda_pipeline.h>
#include <thread>

static void interleaved_columns(scene &s) {
    fill_columns<<<256, 128, 0, s.one>>>(s.a, 0, 2);
    fill_columns<<<256, 128, 0, s.two>>>(s.a, 1, 2);
}

static __global__ void add_up(int *totals, const int *from, int *tickets) {
    atomicAdd(&totals[threadIdx.x], from[threadIdx.x]);
    tickets[threadIdx.x] = atomicAdd(&totals[256], 1);
}

static void readers_and_atomics(scene &s) {
    add_up<<<1, 256, 0, s.one>>>(s.a, s.b, s.a + 1024);
    add_up<<<1, 256, 0, s.two>>>(s.a, s.b, s.a + 2048);
}

// The compiler loads all four members at once, though one is another kernel's.
static __global__ void read_three_members(int *to, const int4 *from) {
    int4 value = from[threadIdx.x];
    to[threadIdx.x] = value.x + value.y + value.w;
}

static void widened_load(scene &s) {
    read_three_members<<<1, 64, 0, s.one>>>(s.b, (int4 *)s.a);
    fill_columns<<<1, 64, 0, s.two>>>(s.a, 2, 4);
}

static __global__ void read_half_and_pad(int4 *to, const int4 *from, int padding) {
    __shared__ int4 tile;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"((int)__cvta_generic_to_shared(&tile)),
                 "l"(from), "r"(16 - padding));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    *to = tile;
}

static void padded_async_copy(scene &s) {
    read_half_and_pad<<<1, 1, 0, s.one>>>((int4 *)s.b, (int4 *)s.a, 8);
    fill<<<1, 2, 0, s.two>>>(s.a + 2, 1);
}

static __global__ void produce(int *data, int *flag) {
    *data = 7;
    cuda::atomic_ref<int, cuda::thread_scope_system>(*flag).store(1, cuda::memory_order_release);
}

static __global__ void consume(int *to, const int *data, int *flag) {
    while (!cuda::atomic_ref<int, cuda::thread_scope_device>(*flag).load(cuda::memory_order_acquire)) {
    }
    *to = *data;
}

static __global__ void consume_volatile(int *to, const int *data, const volatile int *flag) {
    while (!*flag) {
    }
    __threadfence();
    *to = *data;
}

static void kernels_pass_a_flag(scene &s) {
    produce<<<1, 1, 0, s.one>>>(s.a, s.a + 64);
    consume<<<1, 1, 0, s.two>>>(s.b, s.a, s.a + 64);
    consume_volatile<<<1, 1, 0, s.three>>>(s.b + 1, s.a, s.a + 64);
}

// The kernel with the flag is not the last of its graph, whose later kernel has none.
static void graph_waits_on_a_flag(scene &s) {
    s.begin_capture();
    consume<<<1, 1, 0, s.one>>>(s.b, s.a, s.a + 64);
    fill<<<1, block, 0, s.one>>>(s.b, 1);
    cudaGraphExec_t graph = instantiate(s.end_capture());
    produce<<<1, 1, 0, s.two>>>(s.a, s.a + 64);
    MUST(cudaGraphLaunch(graph, s.one));
}

static __global__ void add_under_lock(int *total, int *lock) {
    while (atomicCAS(lock, 0, 1)) {
    }
    __threadfence();
    *total += 1;
    __threadfence();
    atomicExch(lock, 0);
}

static void kernels_share_a_lock(scene &s) {
    for (cudaStream_t stream : {s.one, s.two, s.three, s.one})
        add_under_lock<<<4, 1, 0, stream>>>(s.a, s.a + 64);
}

static void host_polls_a_flag(scene &s) {
    produce<<<1, 1, 0, s.one>>>(s.a, s.pinned);
    while (!*(volatile int *)s.pinned) {
    }
    increment<<<1, 1, 0, s.two>>>(s.b, s.a);
}

static void streams_pass_a_value(scene &s) {
    fill<<<grid, block, 0, s.one>>>(s.a, 1);
    MUST(cuStreamWriteValue32(s.one, (CUdeviceptr)s.b, 5, 0));
    MUST(cuStreamWaitValue32(s.two, (CUdeviceptr)s.b, 5, CU_STREAM_WAIT_VALUE_EQ));
    fill<<<grid, block, 0, s.two>>>(s.a, 2);
}

static void host_learns_every_way(scene &s) {
    cudaEvent_t start, end;
    MUST(cudaEventCreate(&start));
    MUST(cudaEventCreate(&end));
    fill<<<grid, block, 0, s.one>>>(s.a, 1);
    while (cudaStreamQuery(s.one) == cudaErrorNotReady) {
    }
    fill<<<grid, block, 0, s.two>>>(s.a, 2);
    MUST(cudaEventRecord(start, s.two));
    while (cudaEventQuery(start) == cudaErrorNotReady) {
    }
    fill<<<grid, block, 0, s.one>>>(s.a, 3);
    MUST(cudaEventRecord(end, s.one));
    for (float elapsed; cudaEventElapsedTime(&elapsed, start, end) == cudaErrorNotReady;) {
    }
    fill<<<grid, block>>>(s.a, 4);
    MUST(cudaMemcpy(s.pinned, s.b, 4, cudaMemcpyDefault));
    fill<<<grid, block, 0, s.two>>>(s.a, 5);
    std::thread([&] { MUST(cudaStreamSynchronize(s.two)); }).join();
    fill<<<grid, block, 0, s.one>>>(s.a, 6);
}

static void callbacks_tell_the_host(scene &s) {
    static std::atomic<int> done;
    fill<<<grid, block, 0, s.one>>>(s.a, 1);
    MUST(cudaLaunchHostFunc(s.one, [](void *) { done = 1; }, nullptr));
    while (done != 1) {
    }
    fill<<<grid, block, 0, s.two>>>(s.a, 2);
    MUST(cudaStreamAddCallback(s.two, [](cudaStream_t, cudaError_t, void *) { done = 2; }, nullptr, 0));
    while (done != 2) {
    }
    fill<<<grid, block, 0, s.one>>>(s.a, 3);
}

static void upload_twice(scene &s) {
    for (int i = 0; i < 2; i++) {
        MUST(cudaLaunchHostFunc(s.one, [](void *pinned) { ++*(int *)pinned; }, s.pinned));
        MUST(cudaMemcpyAsync(s.a, s.pinned, bytes, cudaMemcpyDefault, s.one));
    }
}

static void callback_prepares_upload(scene &s) {
    upload_twice(s);
    s.begin_capture();
    upload_twice(s);
    MUST(cudaGraphLaunch(instantiate(s.end_capture()), s.one));
}

static void default_streams(scene &s) {
    cudaStream_t blocking;
    MUST(cudaStreamCreate(&blocking));
    for (cudaStream_t stream : {blocking, cudaStream_t(), cudaStreamPerThread, cudaStreamLegacy, blocking})
        fill<<<grid, block, 0, stream>>>(s.a, 1);
}

static void pool_reuse(scene &s) {
    for (int i = 0; i < 200; i++) {
        cudaStream_t stream = i % 3 ? s.one : s.two;
        int *scratch;
        MUST(cudaMallocAsync(&scratch, bytes << i % 4, stream));
        fill<<<grid, block, 0, stream>>>(scratch, i);
        MUST(cudaFreeAsync(scratch, stream));
    }
}

static __global__ void use_own_memory(int *to, int choice) {
    __shared__ int shared[32];
    int local[32], *heap = (int *)malloc(sizeof local);
    for (int *each : {shared, local, heap})
        each[threadIdx.x] = choice;
    *to = (choice == 0 ? shared : choice == 1 ? local : heap)[choice];
    printf("%d\n", *to);
    free(heap);
}

static void shared_local_and_heap(scene &s) {
    for (int i = 0; i < 6; i++)
        use_own_memory<<<1, 4, 0, i % 2 ? s.one : s.two>>>(s.a + i, i % 3);
}

static void graph_with_branches(scene &s) {
    int *scratch;
    s.begin_capture();
    MUST(cudaMallocAsync(&scratch, bytes, s.one));
    MUST(cudaMemsetAsync(scratch, 0, bytes, s.one));
    s.order(s.one, s.two);
    increment<<<grid, block, 0, s.one>>>(s.a, scratch);
    MUST(cudaMemcpy2DAsync(s.b, 1024, scratch, 512, 512, 256, cudaMemcpyDefault, s.two));
    fill_columns<<<256, 128, 0, s.one>>>(s.b, 128, 1);
    s.order(s.two, s.one);
    MUST(cudaFreeAsync(scratch, s.one));
    increment<<<grid, block, 0, s.one>>>(s.a, s.b);
    cudaGraphExec_t graph = instantiate(s.end_capture());
    // Launches of one graph take turns, whatever their streams.
    for (cudaStream_t stream : {s.one, s.two, s.three, s.one})
        MUST(cudaGraphLaunch(graph, stream));
}

static void graph_within_graph(scene &s) {
    s.begin_capture();
    fill<<<grid, block, 0, s.one>>>(s.a, 1);
    increment<<<grid, block, 0, s.one>>>(s.b, s.a);
    cudaGraph_t child = s.end_capture(), parent;
    cudaGraphNode_t first, second;
    MUST(cudaGraphCreate(&parent, 0));
    MUST(cudaGraphAddChildGraphNode(&first, parent, nullptr, 0, child));
    MUST(cudaGraphAddChildGraphNode(&second, parent, &first, 1, child));
    MUST(cudaGraphLaunch(instantiate(parent), s.two));
    fill<<<grid, block, 0, s.two>>>(s.b, 2);
}

static void graph_with_outside_events(scene &s) {
    cudaEvent_t done;
    MUST(cudaEventCreate(&done));
    s.begin_capture();
    MUST(cudaStreamWaitEvent(s.one, s.event, cudaEventWaitExternal));
    increment<<<grid, block, 0, s.one>>>(s.b, s.a);
    MUST(cudaEventRecordWithFlags(done, s.one, cudaEventRecordExternal));
    cudaGraphExec_t graph = instantiate(s.end_capture());
    for (int i = 0; i < 3; i++) {
        fill<<<grid, block, 0, s.two>>>(s.a, i);
        MUST(cudaEventRecord(s.event, s.two));
        MUST(cudaGraphLaunch(graph, s.one));
        MUST(cudaStreamWaitEvent(s.two, done));
    }
}

static __global__ void count_down(int *left, cudaGraphConditionalHandle again) {
    cudaGraphSetConditional(again, ++*left < 4);
}

static void graph_with_loop(scene &s) {
    cudaGraph_t graph;
    cudaGraphNode_t loop;
    cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
    MUST(cudaGraphCreate(&graph, 0));
    MUST(cudaGraphConditionalHandleCreate(&parameters.conditional.handle, graph, 1,
                                          cudaGraphCondAssignDefault));
    parameters.conditional.type = cudaGraphCondTypeWhile;
    parameters.conditional.size = 1;
    MUST(cudaGraphAddNode(&loop, graph, nullptr, nullptr, 0, &parameters));
    MUST(cudaStreamBeginCaptureToGraph(s.one, parameters.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                       cudaStreamCaptureModeGlobal));
    count_down<<<1, 1, 0, s.one>>>(s.a, parameters.conditional.handle);
    s.end_capture();
    MUST(cudaGraphLaunch(instantiate(graph), s.two));
    s.order(s.two, s.one);
    fill<<<grid, block, 0, s.one>>>(s.a, 1);
}

static void many_threads(scene &s) {
    std::vector<std::thread> threads;
    for (int t = 0; t < 8; t++)
        threads.emplace_back([&s, t] {
            for (int i = 0; i < 50; i++) {
                cudaStream_t stream;
                int *own;
                MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
                MUST(cudaMallocAsync(&own, bytes, stream));
                increment<<<grid, block, 0, stream>>>(own, s.a);
                MUST(cudaMemcpyAsync(s.pinned + t, own, sizeof(int), cudaMemcpyDefault, stream));
                MUST(cudaFreeAsync(own, stream));
                MUST(cudaStreamSynchronize(stream));
                MUST(cudaStreamDestroy(stream));
            }
        });
    for (std::thread &thread : threads)
        thread.join();
}

static void device_reset(scene &s) {
    fill<<<grid, block, 0, s.one>>>(s.a, 1);
    MUST(cudaDeviceReset());
    MUST(cudaMalloc(&s.a, bytes));
    fill<<<grid, block>>>(s.a, 2);
}

static __device__ char launches;

static __global__ void count_launch(int *to) {
    if (blockIdx.x + threadIdx.x == 0)
        *to = ++launches;
}

static void repeats_keep_their_variable(scene &s) {
    for (int i = 0; i < 40; i++) {
        count_launch<<<grid, block, 0, s.one>>>(s.a);
        if (i % 10 == 9)
            MUST(cudaDeviceSynchronize());
    }
    MUST(cudaMemcpy(s.pinned, s.a, sizeof(int), cudaMemcpyDefault));
    MUST(s.pinned[0] != 40);
}

int main(int argc, char **argv) {
    return run_program(
        {
            PROGRAM(interleaved_columns, "none"),
            PROGRAM(readers_and_atomics, "none"),
            PROGRAM(widened_load, "none"),
            PROGRAM(padded_async_copy, "none"),
            PROGRAM(kernels_pass_a_flag, "none"),
            PROGRAM(graph_waits_on_a_flag, "none"),
            PROGRAM(kernels_share_a_lock, "none"),
            PROGRAM(host_polls_a_flag, "none"),
            PROGRAM(streams_pass_a_value, "none"),
            PROGRAM(host_learns_every_way, "none"),
            PROGRAM(callbacks_tell_the_host, "none"),
            PROGRAM(callback_prepares_upload, "none"),
            PROGRAM(default_streams, "none"),
            PROGRAM(pool_reuse, "none"),
            PROGRAM(shared_local_and_heap, "none"),
            PROGRAM(graph_with_branches, "none"),
            PROGRAM(graph_within_graph, "none"),
            PROGRAM(graph_with_outside_events, "none"),
            PROGRAM(graph_with_loop, "none"),
            PROGRAM(many_threads, "none"),
            PROGRAM(repeats_keep_their_variable, "none"),
            PROGRAM(device_reset, "none"),
        },
        argc, argv);
}
