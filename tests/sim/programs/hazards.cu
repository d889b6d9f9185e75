// Four bugs that shipped in real libraries, as plain CUDA. Each gives wrong data or a fault, unless it is
// fixed.
#include "cases.cuh"

static void order(cudaStream_t earlier, cudaStream_t later, int device_of_earlier = 0) {
    cudaEvent_t event;
    MUST(cudaSetDevice(device_of_earlier));
    MUST(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    MUST(cudaEventRecord(event, earlier));
    MUST(cudaStreamWaitEvent(later, event));
    MUST(cudaEventDestroy(event));
    MUST(cudaSetDevice(0));
}

static __global__ void set(int *values, int first) {
    values[threadIdx.x] = first + (int)threadIdx.x;
}

static __global__ void pack(int *packed, const int *values) {
    const int picked[] = {1, 5, 8, 9};
    packed[threadIdx.x] = values[picked[threadIdx.x]];
}

static __global__ void copy(int *to, const int *from) {
    to[threadIdx.x] = from[threadIdx.x];
}

CASE(staging_freed_under_a_peer_copy) {
    MUST(cudaSetDevice(1));
    cudaStream_t receiver = new_stream();
    int *results = on_device<int>(16);
    MUST(cudaSetDevice(0));
    cudaStream_t sender = new_stream();
    int *values = on_device<int>(10), *staging;
    for (int round = 0; round < 4; round++) {
        set<<<1, 10, 0, sender>>>(values, 100 * round);
        MUST(cudaMallocAsync(&staging, 16, sender));
        pack<<<1, 4, 0, sender>>>(staging, values);
        order(sender, receiver);
        MUST(cudaMemcpyPeerAsync(results + 4 * round, 1, staging, 0, 16, receiver));
        if (is_fixed)
            order(receiver, sender, 1);
        MUST(cudaFreeAsync(staging, sender));
    }
    MUST(cudaStreamSynchronize(receiver));
    std::vector<int> found = download(results, 16);
    for (int round = 0; round < 4; round++)
        EXPECT(found[4 * round] == 100 * round + 1 && found[4 * round + 3] == 100 * round + 9);
}

CASE(half_a_peer_grant) {
    int *values;
    cudaMemPool_t pool;
    MUST(cudaMallocAsync(&values, 16, nullptr));
    set<<<1, 4>>>(values, 7);
    MUST(cudaDeviceSynchronize());
    MUST(cudaSetDevice(1));
    MUST(cudaDeviceEnablePeerAccess(0, 0));
    cudaMemAccessDesc grant = {{cudaMemLocationTypeDevice, 1}, cudaMemAccessFlagsProtReadWrite};
    MUST(cudaDeviceGetDefaultMemPool(&pool, 0));
    if (is_fixed)
        MUST(cudaMemPoolSetAccess(pool, &grant, 1));
    int *result = on_device<int>(4);
    copy<<<1, 4>>>(result, values);
    EXPECT(download(result, 4)[3] == 10);
}

CASE(a_blocking_copy_that_does_not_wait) {
    int *value = on_device<int>(1), found = 0;
    cudaStream_t stream = new_stream();
    set<<<1, 1, 0, stream>>>(value, 42);
    if (is_fixed)
        MUST(cudaStreamSynchronize(stream));
    MUST(cudaMemcpy(&found, value, sizeof found, cudaMemcpyDeviceToHost));
    MUST(cudaStreamSynchronize(stream));
    EXPECT(found == 42);
}

CASE(an_event_that_moved) {
    int *results = on_device<int>(8), *values, *reused;
    cudaStream_t users[] = {new_stream(), new_stream()}, owner = new_stream();
    cudaEvent_t last_use;
    MUST(cudaEventCreateWithFlags(&last_use, cudaEventDisableTiming));
    MUST(cudaMallocAsync(&values, 16, owner));
    set<<<1, 4, 0, owner>>>(values, 1);
    for (int i = 0; i < 2; i++) {
        order(owner, users[i]);
        copy<<<1, 4, 0, users[i]>>>(results + 4 * i, values);
        if (is_fixed)
            MUST(cudaStreamWaitEvent(users[i], last_use));
        MUST(cudaEventRecord(last_use, users[i]));
    }
    MUST(cudaStreamWaitEvent(owner, last_use));
    MUST(cudaFreeAsync(values, owner));
    MUST(cudaMallocAsync(&reused, 16, owner));
    EXPECT(reused == values);
    set<<<1, 4, 0, owner>>>(reused, 50);
    MUST(cudaStreamSynchronize(owner));
    EXPECT(download(results, 8) == (std::vector<int>{1, 2, 3, 4, 1, 2, 3, 4}));
}
