#include "kernel.h"

#include <cstdio>
#include <cstdlib>

#include <cuda.h>
#include <cuda_runtime.h>

constexpr int threads = 256;

static __global__ void relax_cells(kernel_job job) {
    int64_t i = static_cast<int64_t>(blockIdx.x) * threads + threadIdx.x;
    if (i < job.rows * job.columns) {
        int64_t at = i / job.columns * job.pitch + i % job.columns;
        job.next[at] = RELAXED(job.now + at, job.pitch);
    }
}

static void require(bool has_worked, const char *problem) {
    if (!has_worked) {
        std::fprintf(stderr, "the kernel did not start: %s\n", problem);
        std::exit(2);
    }
}

void kernel_launch(tow_stream *stream, kernel_job job) {
    auto native = static_cast<cudaStream_t>(tow_stream_native(stream));
    /* A launch needs its stream's context to be current. cudaSetDevice() would do on real devices, but under
     * TOWPATH_SPLIT_DEVICE they are all contexts of one. */
    CUcontext context;
    require(cuStreamGetCtx(native, &context) == CUDA_SUCCESS && cuCtxPushCurrent(context) == CUDA_SUCCESS,
            "its stream has no usable context");
    auto blocks = static_cast<unsigned>((job.rows * job.columns + threads - 1) / threads);
    relax_cells<<<blocks, threads, 0, native>>>(job);
    cudaError_t error = cudaGetLastError();
    cuCtxPopCurrent(&context);
    require(error == cudaSuccess, cudaGetErrorString(error));
}
