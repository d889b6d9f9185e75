// What kernels do beyond arithmetic. It must pass on a GPU and on the simulator alike.
#include "cases.cuh"

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda/barrier>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace groups = cooperative_groups;

#define MATHS(X) X(sin) X(cos) X(tan) X(exp) X(log) X(log1p) X(cbrt) X(atan) X(tanh) X(erf) X(lgamma) X(rint)

template <class Real> __host__ __device__ void evaluate(Real x, Real *out) {
#define EVALUATE(name) *out++ = name(x);
    MATHS(EVALUATE)
    *out++ = pow(x, Real(1.7));
    *out++ = fmod(x, Real(0.3));
    *out++ = sin(x * Real(1e9)); // The reduction of a large argument reads a table and fills a local array.
}

template <class Real> __global__ void maths(Real *out) {
    evaluate<Real>(Real(0.375) * Real(threadIdx.x + 1), out + threadIdx.x * 15);
}

template <class Real> static void compare_maths(double tolerance) {
    Real *out = on_device<Real>(40 * 15), wanted[15];
    maths<<<1, 40>>>(out);
    std::vector<Real> found = download(out, 40 * 15);
    for (int i = 0; i < 40; i++) {
        evaluate<Real>(Real(0.375) * Real(i + 1), wanted);
        for (int k = 0; k < 15; k++)
            EXPECT(std::abs(found[i * 15 + k] - wanted[k]) <= tolerance * std::fmax(1, std::abs(wanted[k])));
    }
}

CASE(the_maths_library_is_accurate) {
    compare_maths<float>(2e-6);
    compare_maths<double>(4e-15);
}

static __global__ void halves(float *out) {
    __half2 pair =
        __hfma2(__floats2half2_rn(1.5f, -2), __float2half2_rn((float)threadIdx.x), __float2half2_rn(0.25f));
    atomicAdd(out, __low2float(pair) + __high2float(pair));
    atomicAdd(out + 1, (float)(__nv_bfloat16((float)threadIdx.x) * __nv_bfloat16(2.0f)));
}

CASE(halves_and_float_atomics_add_up) {
    float *out = on_device<float>(2);
    halves<<<2, 16>>>(out);
    EXPECT(download(out, 2) == (std::vector<float>{-104, 480}));
}

struct shape {
    __device__ virtual int corners() const {
        return 0;
    }
    __device__ virtual ~shape() {
    }
};

struct polygon : shape {
    int count;
    __device__ explicit polygon(int count) : count(count) {
    }
    __device__ int corners() const override {
        return count;
    }
};

struct record {
    char tag;
    double weight;
    short digits[5];
};

static __device__ __noinline__ int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static __device__ __noinline__ record reweigh(record given, int digit) {
    given.weight += given.digits[digit % 5] + given.tag;
    return given;
}

static __global__ void calls(int *out, record given) {
    int i = (int)threadIdx.x;
    shape *made = i % 3 ? new polygon(i) : new shape;
    out[i] = made->corners() * 10000 + fibonacci(i % 9) * 100 + (int)reweigh(given, i).weight;
    delete made;
}

CASE(calls_recurse_diverge_and_use_the_heap) {
    const int numbers[] = {0, 1, 1, 2, 3, 5, 8, 13, 21};
    int *out = on_device<int>(50);
    calls<<<1, 50>>>(out, {10, 20, {1, 2, 3, 4, 5}});
    std::vector<int> found = download(out, 50);
    for (int i = 0; i < 50; i++)
        EXPECT(found[i] == (i % 3 ? i : 0) * 10000 + numbers[i % 9] * 100 + 31 + i % 5);
}

static __global__ void collectives(int *out) {
    __shared__ int staged[96];
    auto block = groups::this_thread_block();
    int i = (int)block.thread_rank();
    groups::memcpy_async(block, staged, out, sizeof staged);
    groups::wait(block);
    int odd = __syncthreads_count(i & 1),
        sum = groups::reduce(groups::tiled_partition<8>(block), i + staged[i], groups::plus<int>());
    if (i >= 64)
        return; // A warp that has ended holds no barrier back.
    staged[i] = sum;
    __syncthreads();
    unsigned thirds = __ballot_sync(~0u, i % 3 == 0);
    int neighbour = i % 3 == 0 ? __shfl_sync(thirds, i, __ffs((int)thirds) - 1)
                               : __popc(__match_any_sync(~thirds, i % 3));
    out[i] = odd * 100000 + staged[63 - i] * 100 + neighbour;
}

CASE(threads_meet_at_barriers_and_shuffles) {
    int *out = on_device<int>(96);
    collectives<<<1, dim3(8, 4, 3)>>>(out);
    std::vector<int> found = download(out, 96);
    for (int i = 0; i < 64; i++) {
        int first = i / 32 * 32, alike = 0;
        for (int k = first; k < first + 32; k++)
            alike += k % 3 == i % 3;
        EXPECT(found[i] == 4800000 + ((63 - i) / 8 * 64 + 28) * 100 + (i % 3 ? alike : (first + 2) / 3 * 3));
    }
}

static __global__ void count_under_lock(int *lock, volatile int *count) {
    __shared__ cuda::barrier<cuda::thread_scope_block> all_counted;
    if (threadIdx.x == 0)
        init(&all_counted, blockDim.x);
    __syncthreads();
    while (atomicCAS(lock, 0, 1) != 0) {
    }
    *count = *count + 1;
    __threadfence();
    atomicExch(lock, 0);
    all_counted.arrive_and_wait();
}

CASE(the_lanes_of_a_warp_share_a_lock) {
    int *words = on_device<int>(2);
    count_under_lock<<<3, 40>>>(words, words + 1);
    EXPECT(download(words, 2)[1] == 120);
}

static __global__ void rotate(int *values) {
    auto grid = groups::this_grid();
    for (int round = 0; round < 3; round++) {
        int next = values[(grid.thread_rank() + 64) % grid.size()];
        grid.sync();
        values[grid.thread_rank()] = next + (int)blockIdx.x;
        grid.sync();
    }
}

CASE(a_cooperative_grid_synchronises) {
    int *values = on_device<int>(12 * 64);
    void *arguments[] = {&values};
    MUST(cudaLaunchCooperativeKernel((void *)rotate, 12, 64, arguments));
    std::vector<int> found = download(values, 12 * 64);
    for (int block = 0; block < 12; block++)
        EXPECT(found[block * 64] == block + (block + 1) % 12 + (block + 2) % 12);
    GIVES(cudaErrorCooperativeLaunchTooLarge,
          cudaLaunchCooperativeKernel((void *)rotate, 100000, 64, arguments));
}

// Takes every other turn. With `tries`, it changes memory even while it waits.
static __global__ void take_turns(volatile int *turn, int first, int *tries) {
    for (int mine = first; mine < 6; mine += 2) {
        while (*turn != mine)
            if (tries)
                atomicAdd(tries, 1);
        *turn = mine + 1;
    }
}

CASE(kernels_wait_for_each_other_through_a_flag) {
    for (bool counts : {false, true}) {
        int *words = on_device<int>(2);
        cudaStream_t waited_for = new_stream();
        take_turns<<<1, 1, 0, waited_for>>>(words, 1, counts ? words + 1 : nullptr);
        take_turns<<<1, 1, 0, new_stream()>>>(words, 0, nullptr);
        MUST(cudaStreamSynchronize(waited_for));
        EXPECT(download(words)[0] == 6);
    }
}

CASE(a_kernel_and_the_host_wait_for_each_other) {
    volatile int *turn;
    cudaStream_t stream = new_stream();
    MUST(cudaMallocHost((int **)&turn, sizeof(int)));
    *turn = 0;
    take_turns<<<1, 1, 0, stream>>>(turn, 0, nullptr);
    for (int mine = 1; mine < 5; mine += 2) {
        while (*turn != mine)
            if (mine > 1) // At first the host makes no call while it waits.
                EXPECT(cudaStreamQuery(stream) == cudaErrorNotReady);
        *turn = mine + 1;
    }
    MUST(cudaStreamSynchronize(stream));
    EXPECT(*turn == 5);
}

static __global__ void answer_the_host(int *answers) {
    atomicAdd_system(answers, 1);
}

CASE(the_host_waits_for_an_atomic_again_and_again) {
    volatile int *answers;
    MUST(cudaMallocHost((int **)&answers, sizeof(int)));
    *answers = 0;
    for (int asked = 1; asked <= 10; asked++) {
        answer_the_host<<<1, 1>>>((int *)answers);
        while (*answers != asked)
            continue;
    }
    MUST(cudaDeviceSynchronize());
    EXPECT(*answers == 10);
}

static __global__ void speak(const char *word) {
    printf("%s|%5d|%-4u|%#llx|%.2f|%e|%c|%%|%s\n", "text", -12, threadIdx.x, 1ULL << 40, 1.005f, 2.5e-7, 'z',
           word);
}

CASE(a_kernel_prints) {
    char *word = on_device<char>(8);
    MUST(cudaMemcpy(word, "global", 7, cudaMemcpyHostToDevice));
    speak<<<1, 1>>>(word);
    MUST(cudaDeviceSynchronize());
}
