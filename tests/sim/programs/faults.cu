// Programs that go wrong, or that the simulator cannot run. test_programs.py says what each must report.
#include "cases.cuh"

#include <cassert>
#include <mma.h>

static __global__ void store(int *values, int index) {
    values[index] = 1; // the store
}

static __global__ void store_shared(int *out, int index) {
    __shared__ volatile int values[8];
    values[index] = 1; // the shared store
    *out = values[0];
}

static __global__ void insist(int value) {
    assert(value == 1);
}

static __global__ void wait_for_flag(volatile int *flag) {
    while (!*flag) { // the poll
    }
}

static __global__ void miss_the_shuffle(int *out) {
    if (threadIdx.x < 16)
        *out = __shfl_sync(~0u, *out, 0);
    __syncthreads();
}

static __global__ void multiply_tiles(const half *in, float *out) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, row_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
    load_matrix_sync(left, in, 16);
    load_matrix_sync(right, in, 16);
    mma_sync(sum, left, right, sum);
    store_matrix_sync(out, sum, 16, mem_row_major);
}

// Prints the error, and then shows that it is sticky.
static void report() {
    cudaError_t error = cudaDeviceSynchronize();
    puts(cudaGetErrorName(error));
    GIVES(error, cudaMemset(nullptr, 0, 0));
}

CASE(out_of_bounds) {
    store<<<1, 1>>>(on_device<int>(10), 10);
    report();
}

CASE(after_a_free) {
    int *values;
    MUST(cudaMallocAsync(&values, 40, nullptr));
    MUST(cudaFreeAsync(values, nullptr));
    store<<<1, 1>>>(values, 0);
    report();
}

CASE(without_a_grant) {
    int *values = on_device<int>(10);
    MUST(cudaSetDevice(1));
    store<<<1, 1>>>(values, 0);
    report();
}

CASE(misaligned) {
    store<<<1, 1>>>((int *)(on_device<char>(10) + 1), 0);
    report();
}

CASE(out_of_shared_bounds) {
    store_shared<<<1, 1>>>(on_device<int>(1), 8);
    report();
}

CASE(failed_assertion) {
    insist<<<1, 1>>>(2);
    report();
}

CASE(stuck_warp) {
    miss_the_shuffle<<<1, 32>>>(on_device<int>(1));
    report();
}

CASE(flag_never_set) {
    wait_for_flag<<<1, 1>>>(on_device<int>(1));
    report();
}

CASE(tensor_cores) {
    multiply_tiles<<<1, 32>>>(on_device<half>(256), on_device<float>(256));
    report();
}

CASE(texture) {
    cudaDestroyTextureObject(0);
}

CASE(programmatic_event) {
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticEvent};
    MUST(cudaEventCreateWithFlags(&early.val.programmaticEvent.event, cudaEventDisableTiming));
    cudaLaunchConfig_t config = {1, 1, 0, nullptr, &early, 1};
    MUST(cudaLaunchKernelEx(&config, store, on_device<int>(1), 0));
}

CASE(two_allocations) {
    for (int i = 0; i < 2; i++)
        puts(cudaGetErrorName(cudaMalloc(new void *, 8)));
}
