// Loops whose launches repeat. Their results must be right whichever copy of a kernel ran. The module has no
// variables, unlike those of the other programs, so the checker may run its kernels without patches.
#include "support.cuh"

static __global__ void add_through_shared(int *to) {
    extern __shared__ int staged[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    staged[20000 + threadIdx.x] = to[i];
    __syncthreads();
    to[i] = static_cast<volatile int *>(staged)[20000 + threadIdx.x] + 1;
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

static void repeats_across_a_reset(scene &s) {
    for (int life = 0; life < 2; life++) {
        MUST(cudaDeviceReset());
        MUST(cudaMalloc(&s.a, bytes));
        repeat([&] { fill<<<grid, block>>>(s.a, 1); });
    }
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
            PROGRAM(repeats_across_a_reset, "none"),
            PROGRAM(race_with_a_repeat, "race"),
        },
        argc, argv);
}
