// Loops that outlast the checker's first window, which run.py makes short. Their results must be right
// whether their kernels ran with patches or without.
#include "support.cuh"

#include <atomic>
#include <thread>

static __global__ void add_through_shared(int *to) {
    extern __shared__ int staged[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    staged[20000 + threadIdx.x] = to[i];
    __syncthreads();
    to[i] = static_cast<volatile int *>(staged)[20000 + threadIdx.x] + 1;
}

static __global__ void note_cluster_size(int *to) {
    int blocks = 1;
#if __CUDA_ARCH__ >= 900
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
#endif
    to[blockIdx.x * blockDim.x + threadIdx.x] = blocks;
}

// Counts its launches in state[0], and only the last one raises the flag in state[1].
static __global__ void signal_at_last(int *state, int last) {
    if (blockIdx.x + threadIdx.x == 0 && ++state[0] == last) {
        __threadfence();
        atomicExch(&state[1], 1);
    }
}

static __global__ void await_flag(volatile int *flag) {
    while (!*flag) {
    }
}

constexpr int rounds = 3, times = 10;

template <typename Step> static void repeat(Step step) {
    for (int round = 0; round < rounds; round++) {
        MUST(cudaDeviceSynchronize());
        for (int i = 0; i < times; i++)
            step();
    }
}

static void expect_counted(scene &s) {
    MUST(cudaMemcpyAsync(s.pinned, s.a, bytes, cudaMemcpyDefault, s.one));
    MUST(cudaStreamSynchronize(s.one));
    for (int i = 0; i < count; i++)
        MUST(s.pinned[i] != rounds * times);
}

static __device__ int launches_seen;

static __global__ void count_in_variable(int *to) {
    *to = ++launches_seen;
}

static void variables_outlast_the_patches(scene &s) {
    repeat([&] { count_in_variable<<<1, 1, 0, s.one>>>(s.a); });
    increment<<<1, 1, 0, s.one>>>(s.b, s.a);
    MUST(cudaMemcpyAsync(s.pinned, s.b, sizeof(int), cudaMemcpyDefault, s.one));
    MUST(cudaStreamSynchronize(s.one));
    MUST(s.pinned[0] != rounds * times + 1);
}

static void graph_after_a_long_run(scene &s) {
    repeat([&] { fill<<<grid, block, 0, s.one>>>(s.a, 0); });
    s.begin_capture();
    increment<<<grid, block, 0, s.one>>>(s.a, s.a);
    cudaGraphExec_t graph = instantiate(s.end_capture());
    repeat([&] {
        MUST(cudaGraphLaunch(graph, s.one));
        fill<<<grid, block, 0, s.one>>>(s.b, 0);
    });
    expect_counted(s);
}

static void repeats_count(scene &s) {
    repeat([&] { increment<<<grid, block, 0, s.one>>>(s.a, s.a); });
    expect_counted(s);
}

static void repeats_with_much_shared_memory(scene &s) {
    constexpr int shared = 90000;
    MUST(cudaFuncSetAttribute(add_through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, shared));
    repeat([&] { add_through_shared<<<grid, block, shared, s.one>>>(s.a); });
    expect_counted(s);
}

static void repeats_obey_a_lowered_limit(scene &s) {
    constexpr int shared = 90000;
    MUST(cudaFuncSetAttribute(add_through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, shared));
    repeat([&] { add_through_shared<<<grid, block, shared, s.one>>>(s.a); });
    MUST(cudaFuncSetAttribute(add_through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, shared / 2));
    add_through_shared<<<grid, block, shared, s.one>>>(s.a);
    MUST(cudaGetLastError() == cudaSuccess);
    expect_counted(s);
}

static void repeats_obey_a_late_cluster_size(scene &s) {
    auto step = [&] { note_cluster_size<<<grid, block, 0, s.one>>>(s.a); };
    int has_clusters;
    MUST(cudaDeviceGetAttribute(&has_clusters, cudaDevAttrClusterLaunch, 0));
    repeat(step);
    if (!has_clusters)
        return;
    MUST(cudaFuncSetAttribute(note_cluster_size, cudaFuncAttributeRequiredClusterWidth, 2));
    MUST(cudaFuncSetAttribute(note_cluster_size, cudaFuncAttributeRequiredClusterHeight, 1));
    MUST(cudaFuncSetAttribute(note_cluster_size, cudaFuncAttributeRequiredClusterDepth, 1));
    step();
    MUST(cudaMemcpyAsync(s.pinned, s.a, sizeof(int), cudaMemcpyDefault, s.one));
    MUST(cudaStreamSynchronize(s.one));
    MUST(s.pinned[0] != 2);
}

static void only_a_repeat_signals(scene &s) {
    repeat([&] {
        fill<<<grid, block, 0, s.one>>>(s.b, 1);
        signal_at_last<<<grid, block, 0, s.one>>>(s.a, rounds * times);
    });
    await_flag<<<1, 1, 0, s.two>>>(s.a + 1);
    fill<<<grid, block, 0, s.two>>>(s.b, 2);
}

// A library's kernel runs in the stream's context, whichever is current.
static void repeats_on_a_stream_of_another_context(scene &s) {
    cudaKernel_t kernel;
    MUST(cudaGetKernel(&kernel, fill));
    int value = 1, *to = s.a;
    CUstream stream = s.one;
    auto step = [&] {
        void *arguments[] = {&to, &value};
        MUST(cuLaunchKernel((CUfunction)kernel, grid.x, 1, 1, block.x, 1, 1, 0, stream, arguments, nullptr));
    };
    repeat(step);
    MUST(cudaDeviceSynchronize());
    CUcontext second;
    MUST(cuCtxCreate(&second, nullptr, 0, 0));
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    MUST(cuMemAlloc((CUdeviceptr *)&to, bytes));
    step();
    MUST(cuCtxPopCurrent(&second));
    for (int i = 0; i < rounds * times; i++) {
        step();
        if (i % times == 0)
            MUST(cuStreamSynchronize(stream));
    }
    MUST(cuStreamSynchronize(stream));
    MUST(cuCtxDestroy(second));
}

static void repeats_beside_a_polling_thread(scene &s) {
    std::atomic<bool> is_over{false};
    std::thread poller([&] {
        for (; !is_over; std::this_thread::sleep_for(std::chrono::milliseconds(1)))
            cudaEventQuery(s.event);
    });
    for (int i = 0; i < times; i++)
        repeat([&] { fill<<<grid, block, 0, s.one>>>(s.a, 1); });
    is_over = true;
    poller.join();
}

static void repeats_across_a_reset(scene &s) {
    for (int life = 0; life < 2; life++) {
        MUST(cudaDeviceReset());
        MUST(cudaMalloc(&s.a, bytes));
        repeat([&] { fill<<<grid, block>>>(s.a, 1); });
    }
}

// Each step takes the next of four slots, so a prediction must follow the pointers.
static void pipeline(scene &s, int first_racy_step, int period) {
    for (int step = 0; step < 80; step++) {
        int *slot = s.a + step % 4 * 1024;
        fill<<<4, block, 0, s.one>>>(slot, step);
        if (s.fixed || step < first_racy_step || (step - first_racy_step) % period)
            s.order(s.one, s.two);
        increment<<<4, block, 0, s.two>>>(s.b, slot);
        MUST(cudaStreamSynchronize(s.two));
        MUST(cudaStreamSynchronize(s.one));
    }
}

static void late_race_at_each_step(scene &s) {
    pipeline(s, 40, 1);
}

static void late_race_now_and_then(scene &s) {
    pipeline(s, 25, 17);
}

static void late_race_once(scene &s) {
    pipeline(s, 40, 1000);
}

static void race_with_a_repeat(scene &s) {
    auto step = [&] { fill<<<grid, block, 0, s.one>>>(s.a, 1); };
    repeat(step);
    s.order(s.one, s.two);
    for (int i = 0; i < times; i++)
        step();
    s.order_if_fixed(s.one, s.two);
    increment<<<grid, block, 0, s.two>>>(s.b, s.a);
}

int main(int argc, char **argv) {
    return run_program(
        {
            PROGRAM(repeats_count, "none"),
            PROGRAM(repeats_with_much_shared_memory, "none"),
            PROGRAM(repeats_obey_a_lowered_limit, "none"),
            PROGRAM(repeats_obey_a_late_cluster_size, "none"),
            PROGRAM(only_a_repeat_signals, "none"),
            PROGRAM(repeats_on_a_stream_of_another_context, "none"),
            PROGRAM(repeats_beside_a_polling_thread, "none"),
            PROGRAM(repeats_across_a_reset, "none"),
            PROGRAM(variables_outlast_the_patches, "none"),
            PROGRAM(graph_after_a_long_run, "none"),
            PROGRAM(late_race_at_each_step, "race"),
            PROGRAM(late_race_now_and_then, "race"),
            PROGRAM(late_race_once, "suspected-race"),
            PROGRAM(race_with_a_repeat, "race"),
        },
        argc, argv);
}
