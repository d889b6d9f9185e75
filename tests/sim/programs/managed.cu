// The host beside kernels and copies on managed and pinned memory. Each case has a race, unless it is fixed.
#include "cases.cuh"

#include <fcntl.h>
#include <unistd.h>

constexpr int count = 3000;

struct holder {
    int *values;
};

__managed__ int total;

static __global__ void double_up(int *values) {
    values[threadIdx.x] *= 2;
}

static __global__ void double_up_inside(const holder *held) {
    held->values[threadIdx.x] *= 2;
}

static __global__ void sum_up(const int *values) {
    atomicAdd(&total, values[threadIdx.x]);
}

template <class T> static T *managed(size_t items) {
    T *memory;
    MUST(cudaMallocManaged(&memory, items * sizeof(T)));
    memset(memory, 0, items * sizeof(T));
    return memory;
}

static int read_after(const volatile int *value) {
    if (is_fixed)
        MUST(cudaDeviceSynchronize());
    int seen = *value;
    MUST(cudaDeviceSynchronize());
    return seen;
}

CASE(a_result_is_read_early) {
    int *values = managed<int>(count);
    double_up<<<1, 8>>>(values + 2000);
    read_after(values + 2007);
}

CASE(through_a_pointer_in_memory) {
    holder *held = managed<holder>(1);
    int *values = held->values = managed<int>(count);
    double_up_inside<<<1, 8>>>(held);
    read_after(values);
}

CASE(a_managed_variable_is_read_early) {
    sum_up<<<1, 8>>>(on_device<int>(8));
    read_after(&total);
}

CASE(the_wrong_stream_is_waited_for) {
    int *values = managed<int>(count);
    cudaStream_t one = new_stream(), two = new_stream();
    double_up<<<1, 8, 0, one>>>(values);
    double_up<<<1, 8, 0, two>>>(values + 8);
    MUST(cudaStreamSynchronize(is_fixed ? one : two));
    *(volatile int *)values = 1;
    MUST(cudaDeviceSynchronize());
}

// The fixed form writes the next item, on the same page, and reads what the kernel only reads.
CASE(an_input_is_written_early) {
    volatile int *values = managed<int>(count);
    sum_up<<<1, 8>>>((int *)values);
    values[is_fixed ? 8 : 7] = values[0];
    MUST(cudaDeviceSynchronize());
}

// A prefetch on the default stream orders two blocking streams, as any work there does.
CASE(only_a_prefetch_orders_two_streams) {
    int *values = managed<int>(count);
    cudaStream_t one, two;
    MUST(cudaStreamCreate(&one));
    MUST(cudaStreamCreate(&two));
    double_up<<<1, 8, 0, one>>>(values);
    if (is_fixed)
        MUST(cudaMemPrefetchAsync(values, 32, {cudaMemLocationTypeDevice, 0}, 0, nullptr));
    MUST(cudaMemsetAsync(values + 2048, 0, 4, two));
    MUST(cudaStreamSynchronize(two));
    *(volatile int *)values = 1;
    MUST(cudaDeviceSynchronize());
}

static __global__ void count_up(int *counter) {
    atomicAdd_system(counter, 1);
}

static __global__ void count_up_on_the_device(int *counter) {
    atomicAdd(counter, 1);
}

// Only an atomic of the system's scope is atomic with the host's.
CASE(the_host_counts_beside_a_kernel) {
    int *counter = managed<int>(1);
    if (is_fixed)
        count_up<<<1, 8>>>(counter);
    else
        count_up_on_the_device<<<1, 8>>>(counter);
    __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
    MUST(cudaDeviceSynchronize());
}

template <class T> static __global__ void raise_flags(T *flags) {
    flags[threadIdx.x] = 1;
}

CASE(the_host_looks_at_one_of_a_row_of_flags) {
    int *flags = managed<int>(32);
    if (is_fixed)
        raise_flags<volatile int><<<1, 32>>>(flags);
    else
        raise_flags<int><<<1, 32>>>(flags);
    EXPECT(((volatile int *)flags)[20] <= 1);
    MUST(cudaDeviceSynchronize());
}

CASE(a_fill_is_read_early) {
    int *values = managed<int>(count);
    MUST(cudaMemsetAsync(values, 1, 64, new_stream()));
    read_after(values + 15);
}

CASE(a_kernels_pinned_result_is_read_early) {
    constexpr int items = 1 << 20;
    int *pinned;
    MUST(cudaMallocHost(&pinned, items * sizeof(int)));
    double_up<<<1, 8>>>(pinned + items / 2);
    ((volatile int *)pinned)[items / 2 + 8] = 1;
    read_after(pinned + items / 2 + 7);
}

CASE(registered_memory_is_read_early) {
    constexpr size_t bytes = 1 << 18;
    auto *values = (int *)malloc(bytes);
    MUST(cudaHostRegister(values, bytes, cudaHostRegisterDefault));
    int *middle = values + bytes / sizeof(int) / 2;
    double_up<<<1, 8>>>(middle);
    read_after(middle + 7);
}

CASE(a_host_pools_memory_is_read_early) {
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeHostNuma, 0}};
    cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
    cudaMemPool_t pool;
    int *values;
    MUST(cudaMemPoolCreate(&pool, &properties));
    MUST(cudaMemPoolSetAccess(pool, &access, 1));
    MUST(cudaMallocAsync(&values, 64, pool, nullptr));
    MUST(cudaDeviceSynchronize());
    double_up<<<1, 8>>>(values);
    read_after(values + 7);
}

// The fixed form only reads what the copy reads.
CASE(the_managed_source_of_a_copy_is_changed) {
    volatile int *values = managed<int>(count);
    MUST(cudaMemcpyAsync(on_device<int>(8), (int *)values, 32, cudaMemcpyDefault, new_stream()));
    EXPECT(write(fileno(tmpfile()), (int *)values, 32) == 32);
    values[is_fixed ? 8 : 7] = values[0];
    MUST(cudaDeviceSynchronize());
}

static void read_zeros(void *pinned) {
    usleep(100000);
    EXPECT(read(open("/dev/zero", O_RDONLY), pinned, 32) == 32);
}

// The callback rightly fills the kernel's input by a system call. The race is in another block.
CASE(beside_a_callback_that_reads_a_file) {
    int *input, *output;
    MUST(cudaMallocHost(&input, 64));
    MUST(cudaMallocHost(&output, 64));
    MUST(cudaLaunchHostFunc(nullptr, read_zeros, input));
    double_up<<<1, 8>>>(input);
    MUST(cudaDeviceSynchronize());
    double_up<<<1, 8>>>(output);
    read_after(output);
}

CASE(a_download_is_read_early) {
    int *pinned;
    MUST(cudaMallocHost(&pinned, 64));
    MUST(cudaMemcpyAsync(pinned, on_device<int>(16), 64, cudaMemcpyDeviceToHost));
    read_after(pinned + 15);
}

CASE(one_byte_of_a_large_upload_is_changed) {
    constexpr size_t bytes = 40 << 20;
    char *pinned;
    MUST(cudaMallocHost(&pinned, bytes));
    MUST(cudaMemcpyAsync(on_device<char>(bytes), pinned, bytes, cudaMemcpyHostToDevice));
    if (is_fixed)
        MUST(cudaDeviceSynchronize());
    ((volatile char *)pinned)[bytes / 3] = 1;
    MUST(cudaDeviceSynchronize());
}
