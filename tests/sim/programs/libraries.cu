// Thrust, CUB and libcu++, on their own memory and on Towpath's. It must pass on a GPU and on the simulator
// alike.
#define LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE
#include "cases.cuh"

#include <cub/device/device_select.cuh>
#include <cuda/std/mdspan>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <towpath.hpp>

#include <algorithm>
#include <chrono>
#include <numeric>
#include <random>

static std::vector<int> random_numbers(size_t count) {
    std::mt19937 draws(7);
    std::vector<int> numbers(count);
    for (int &number : numbers)
        number = (int)draws();
    return numbers;
}

// This one is also the benchmark of the simulator's speed.
CASE(thrust_sorts) {
    std::vector<int> numbers = random_numbers(100000);
    thrust::device_vector<int> values(numbers.begin(), numbers.end());
    auto start = std::chrono::steady_clock::now();
    thrust::sort(values.begin(), values.end());
    MUST(cudaDeviceSynchronize());
    printf("sorted %zu integers in %.3f s\n", numbers.size(),
           std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    std::sort(numbers.begin(), numbers.end());
    EXPECT(download(values.data().get(), numbers.size()) == numbers);
}

CASE(thrust_scans_and_reduces_on_towpath_memory) {
    std::vector<int> drawn = random_numbers(30000);
    std::vector<unsigned> numbers(drawn.begin(), drawn.end());
    cudaStream_t stream = new_stream();
    towpath::thrust_resource on_default_stream, on_stream(0, stream);
    thrust::device_vector<unsigned, towpath::thrust_allocator<unsigned>> values(
        numbers.begin(), numbers.end(), &on_default_stream);
    MUST(cudaDeviceSynchronize());
    tow_pool_info before = {sizeof before}, after = before;
    towpath::check(tow_pool_query(nullptr, TOW_MEMORY_DEVICE, 0, &before));
    auto policy = thrust::cuda::par_nosync(&on_stream).on(stream);
    thrust::inclusive_scan(policy, values.begin(), values.end(), values.begin());
    unsigned sum = thrust::reduce(policy, values.begin(), values.end());
    std::partial_sum(numbers.begin(), numbers.end(), numbers.begin());
    EXPECT(sum == std::accumulate(numbers.begin(), numbers.end(), 0u) &&
           download(values.data().get(), numbers.size()) == numbers);
    towpath::check(tow_pool_query(nullptr, TOW_MEMORY_DEVICE, 0, &after));
    EXPECT(before.used_bytes >= 120000 && after.used_bytes == before.used_bytes &&
           after.allocations >= before.allocations + 2);
}

struct is_odd {
    __host__ __device__ bool operator()(int number) const {
        return number & 1;
    }
};

CASE(cub_selects_with_scratch_from_a_cccl_resource) {
    std::vector<int> numbers = random_numbers(30000), wanted;
    std::copy_if(numbers.begin(), numbers.end(), std::back_inserter(wanted), is_odd());
    int *in = on_device<int>(30000), *out = on_device<int>(30000), *count = on_device<int>(1);
    cudaStream_t stream = new_stream();
    towpath::check(tow_memcpy_async(nullptr, in, numbers.data(), 120000, 0, stream));
    towpath::memory_resource pool;
    static_assert(cuda::mr::resource_with<towpath::memory_resource, cuda::mr::device_accessible>);
    static_assert(!cuda::mr::resource_with<towpath::memory_resource, cuda::mr::host_accessible>);
    size_t bytes = 0;
    MUST(cub::DeviceSelect::If(nullptr, bytes, in, out, count, 30000, is_odd(), stream));
#if THRUST_VERSION < 300100
    cuda::mr::async_resource_ref<cuda::mr::device_accessible> any(pool);
#else
    towpath::memory_resource &any = pool;
#endif
    void *scratch = any.allocate_async(bytes, 256, cuda::stream_ref(stream));
    MUST(cub::DeviceSelect::If(scratch, bytes, in, out, count, 30000, is_odd(), stream));
    any.deallocate_async(scratch, bytes, 256, cuda::stream_ref(stream));
    EXPECT(download(out, (size_t)download(count)[0]) == wanted);
    pool.deallocate(pool.allocate(64), 64);
}

using matrix = cuda::std::mdspan<float, cuda::std::dextents<int, 2>>;
using strided = cuda::std::mdspan<float, cuda::std::dextents<int, 2>, cuda::std::layout_stride>;

static __global__ void number(strided values) {
    values(blockIdx.x, threadIdx.x) = (float)(10 * blockIdx.x + threadIdx.x);
}

template <class Work> static tow_status status_of(Work work) try {
    work();
    return TOW_OK;
} catch (const towpath::error &failure) {
    return failure.status();
}

CASE(views_convert_to_and_from_mdspan) {
    auto stream = towpath::stream::create(0);
    auto values = towpath::buffer<float>::on_device(0, {3, 2});
    towpath::view<float> turned = values.permute({1, 0});
    {
        towpath::lease held(stream, {towpath::write(turned)});
        number<<<2, 3, 0, stream.native<cudaStream_t>()>>>(turned.as_mdspan<strided>());
    }
    double found[6];
    cuda::std::mdspan<double, cuda::std::extents<int, 3, 2>, cuda::std::layout_left> by_columns(found);
    towpath::copy(towpath::view(by_columns), values, {}, TOW_CASTING_SAFE);
    EXPECT(found[1] == 1 && found[3] == 10 && found[5] == 12 && values.as_mdspan<matrix>().extent(0) == 3);
    EXPECT(status_of([&] { towpath::copy(towpath::view(by_columns), values); }) == TOW_ERROR_CASTING);
    EXPECT(status_of([&] { turned.as_mdspan<matrix>(); }) == TOW_ERROR_ARGUMENT);
    EXPECT(status_of([&] { values.select(0, 0).as_mdspan<matrix>(); }) == TOW_ERROR_ARGUMENT);
    EXPECT(status_of([&] { values.slice(0, -1, TOW_SLICE_OPEN, -1).as_mdspan<strided>(); }) ==
           TOW_ERROR_ARGUMENT);
}
