// What compute capability 9.0 adds. The program also holds older PTX, whose kernel is empty and must not be
// chosen.
#include "cases.cuh"

#include <cooperative_groups.h>
#include <cuda/barrier>

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace groups = cooperative_groups;

static __global__ void swap_in_cluster(int *values) {
#if __CUDA_ARCH__ >= 900
    __shared__ alignas(16) int staged[32];
    __shared__ cuda::barrier<cuda::thread_scope_block> arrived;
    auto cluster = groups::this_cluster();
    if (threadIdx.x == 0)
        init(&arrived, blockDim.x);
    __syncthreads();
    cuda::memcpy_async(groups::this_thread_block(), staged, values + 32 * blockIdx.x,
                       cuda::aligned_size_t<16>(sizeof staged), arrived);
    arrived.arrive_and_wait();
    cluster.sync();
    values[32 * blockIdx.x + threadIdx.x] =
        cluster.map_shared_rank(staged, cluster.block_rank() ^ 1)[threadIdx.x];
    cluster.sync();
#endif
}

CASE(blocks_of_a_cluster_read_what_the_other_copied_in_bulk) {
    int *values = on_device<int>(128), numbers[128];
    for (int i = 0; i < 128; i++)
        numbers[i] = i;
    MUST(cudaMemcpy(values, numbers, sizeof numbers, cudaMemcpyHostToDevice));
    cudaLaunchAttribute pairs = {cudaLaunchAttributeClusterDimension};
    pairs.val.clusterDim = {2, 1, 1};
    cudaLaunchConfig_t config = {4, 32, 0, nullptr, &pairs, 1};
    MUST(cudaLaunchKernelEx(&config, swap_in_cluster, values));
    std::vector<int> found = download(values, 128);
    for (int i = 0; i < 128; i++)
        EXPECT(found[i] == (i ^ 32));
}
