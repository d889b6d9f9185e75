// CUDA's runtime API. It must pass on a GPU and on the simulator alike, when built by CUDA 12 or 13.
#include "cases.cuh"

#include <thread>

#if CUDART_VERSION >= 13000
#define NO_EDGE_DATA nullptr,
#else
#define NO_EDGE_DATA
#endif

__device__ int table[4] = {1, 2, 3, 4};
__device__ int *into_table = &table[2];
__constant__ int factor = 3;
__managed__ int shared_with_host = 5;

static __global__ void step(int *value, int times, int plus) {
    *value = *value * times + plus;
}

static __global__ void use_variables() {
    shared_with_host += *into_table * factor;
    table[0] = -1;
}

static __global__ void __launch_bounds__(64) use_shared(int *out) {
    __shared__ int fixed[100];
    extern __shared__ int sized[];
    fixed[threadIdx.x] = sized[*out] = 7;
    __syncthreads();
    *out = fixed[0] + sized[*out];
}

CASE(properties_agree_with_attributes) {
    cudaDeviceProp properties;
    MUST(cudaGetDeviceProperties(&properties, 0));
    const struct {
        cudaDeviceAttr attribute;
        size_t value;
    } rows[] = {
#define ROW(attribute, field) {cudaDevAttr##attribute, (size_t)properties.field}
        ROW(MaxThreadsPerBlock, maxThreadsPerBlock),
        ROW(MaxBlockDimZ, maxThreadsDim[2]),
        ROW(MaxGridDimX, maxGridSize[0]),
        ROW(MaxSharedMemoryPerBlock, sharedMemPerBlock),
        ROW(WarpSize, warpSize),
        ROW(MaxPitch, memPitch),
        ROW(TotalConstantMemory, totalConstMem),
        ROW(ComputeCapabilityMajor, major),
        ROW(MultiProcessorCount, multiProcessorCount),
        ROW(CanMapHostMemory, canMapHostMemory),
        ROW(ConcurrentKernels, concurrentKernels),
        ROW(PciBusId, pciBusID),
        ROW(UnifiedAddressing, unifiedAddressing),
        ROW(L2CacheSize, l2CacheSize),
        ROW(ManagedMemory, managedMemory),
        ROW(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor),
        ROW(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor),
        ROW(CooperativeLaunch, cooperativeLaunch),
        ROW(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin),
        ROW(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor),
        ROW(MemoryPoolsSupported, memoryPoolsSupported),
        ROW(ClusterLaunch, clusterLaunch),
    };
    for (const auto &row : rows) {
        int value;
        MUST(cudaDeviceGetAttribute(&value, row.attribute, 0));
        EXPECT((size_t)value == row.value);
        EXPECT(value != 0 ||
               row.attribute == cudaDevAttrPciBusId); // A virtual machine's GPU may be on bus 0.
    }
    int version;
    MUST(cudaRuntimeGetVersion(&version));
    EXPECT(version / 1000 == CUDART_VERSION / 1000 && properties.totalGlobalMem > 0);
}

CASE(an_error_is_kept_for_its_thread_until_it_is_read) {
    EXPECT(cudaSetDevice(99) == cudaErrorInvalidDevice);
    MUST(cudaDeviceSynchronize());
    std::thread([] { MUST(cudaGetLastError()); }).join();
    EXPECT(cudaPeekAtLastError() == cudaErrorInvalidDevice && cudaGetLastError() == cudaErrorInvalidDevice);
    MUST(cudaGetLastError());
    EXPECT(strcmp(cudaGetErrorName(cudaErrorMemoryAllocation), "cudaErrorMemoryAllocation") == 0);
}

CASE(bad_arguments_are_refused) {
    int *value = on_device<int>(4), host[4];
    void *pointer = host;
    MUST(cudaMalloc(&pointer, 0));
    EXPECT(pointer == nullptr);
    GIVES(cudaErrorMemoryAllocation, cudaMalloc(&pointer, size_t{1} << 50));
    GIVES(cudaErrorInvalidValue, cudaFree(host));
    GIVES(cudaErrorInvalidValue, cudaMemcpy(value, host, 1 << 24, cudaMemcpyHostToDevice));
    GIVES(cudaErrorInvalidMemcpyDirection, cudaMemcpy(value, host, 4, (cudaMemcpyKind)9));
    GIVES(cudaErrorInvalidPitchValue, cudaMemcpy2D(value, 4, host, 8, 8, 2, cudaMemcpyHostToDevice));
    GIVES(cudaErrorInvalidSymbol, cudaMemcpyToSymbol((const void *)host, host, 4));
    GIVES(cudaErrorInvalidValue, cudaMemcpyToSymbol(table, host, sizeof host, 4));
    cudaError_t bad_shape = CUDART_VERSION >= 13000 ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration;
    step<<<0, 1>>>(value, 1, 1);
    GIVES(bad_shape, cudaGetLastError());
    step<<<1, 1025>>>(value, 1, 1);
    GIVES(bad_shape, cudaGetLastError());
    use_shared<<<1, 128, 4>>>(value);
    GIVES(cudaErrorInvalidValue, cudaGetLastError());
    EXPECT(download(value)[0] == 0);
}

CASE(variables_have_their_initial_values_and_symbols) {
    int seven = 7, found[4];
    size_t bytes;
    EXPECT(shared_with_host == 5);
    MUST(cudaMemcpyToSymbol(factor, &seven, sizeof seven));
    use_variables<<<1, 1>>>();
    MUST(cudaMemcpyFromSymbol(found, table, sizeof found));
    MUST(cudaGetSymbolSize(&bytes, table));
    EXPECT(shared_with_host == 26 && found[0] == -1 && found[3] == 4 && bytes == sizeof found);
}

CASE(much_shared_memory_must_be_asked_for) {
    int *value = on_device<int>(1), blocks;
    cudaFuncAttributes attributes;
    MUST(cudaFuncGetAttributes(&attributes, use_shared));
    EXPECT(attributes.sharedSizeBytes == 400 && attributes.maxThreadsPerBlock == 64 &&
           attributes.ptxVersion == 75);
    use_shared<<<1, 1, 60000>>>(value);
    GIVES(cudaErrorInvalidValue, cudaGetLastError());
    MUST(cudaFuncSetAttribute(use_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
    MUST(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, use_shared, 64, 60000));
    use_shared<<<1, 1, 60000>>>(value);
    EXPECT(blocks > 0 && blocks < 4 && download(value)[0] == 14);
}

CASE(pointers_are_told_apart) {
    int pageable, *pinned, *managed, *device = on_device<int>(2);
    MUST(cudaMallocHost(&pinned, 8));
    MUST(cudaMallocManaged(&managed, 8));
    const std::pair<int *, cudaMemoryType> rows[] = {{&pageable, cudaMemoryTypeUnregistered},
                                                     {pinned + 1, cudaMemoryTypeHost},
                                                     {device + 1, cudaMemoryTypeDevice},
                                                     {managed, cudaMemoryTypeManaged}};
    for (auto [pointer, type] : rows) {
        cudaPointerAttributes attributes;
        MUST(cudaPointerGetAttributes(&attributes, pointer));
        EXPECT(attributes.type == type &&
               attributes.devicePointer == (pointer == &pageable ? nullptr : pointer));
        EXPECT(attributes.hostPointer == (type == cudaMemoryTypeDevice ? nullptr : pointer));
    }
#if CUDART_VERSION >= 13000
    MUST(cudaMemPrefetchAsync(managed, 8, {cudaMemLocationTypeDevice, 0}, 0, cudaStreamPerThread));
#else
    MUST(cudaMemPrefetchAsync(managed, 8, 0, cudaStreamPerThread));
#endif
    MUST(cudaFreeHost(pinned));
    MUST(cudaFree(managed));
}

CASE(a_box_is_copied_between_pitched_arrays) {
    unsigned char host[3][4][5], back[3][4][5] = {};
    for (int i = 0; i < 60; i++)
        host[i / 20][i / 5 % 4][i % 5] = (unsigned char)i;
    cudaMemcpy3DParms copy = {};
    MUST(cudaMalloc3D(&copy.dstPtr, {5, 4, 3}));
    MUST(cudaMemset3D(copy.dstPtr, 99, {5, 4, 3}));
    copy.srcPtr = {host, 5, 5, 4};
    copy.srcPos = {1, 2, 0};
    copy.dstPos = {0, 1, 1};
    copy.extent = {3, 2, 2};
    copy.kind = cudaMemcpyDefault;
    MUST(cudaMemcpy3D(&copy));
    MUST(cudaMemcpy2D(back, 5, copy.dstPtr.ptr, copy.dstPtr.pitch, 5, 12, cudaMemcpyDeviceToHost));
    for (int z = 0; z < 3; z++)
        for (int y = 0; y < 4; y++)
            for (int x = 0; x < 5; x++)
                EXPECT(back[z][y][x] ==
                       (z >= 1 && (y == 1 || y == 2) && x < 3 ? host[z - 1][y + 1][x + 1] : 99));
}

CASE(callbacks_run_in_stream_order) {
    static int *value, seen[2];
    cudaStream_t stream = new_stream();
    MUST(cudaMallocHost(&value, sizeof *value));
    *value = 1;
    step<<<1, 1, 0, stream>>>(value, 2, 0);
    MUST(cudaStreamAddCallback(
        stream, [](cudaStream_t, cudaError_t status, void *) { seen[0] = *value + status; }, nullptr, 0));
    step<<<1, 1, 0, stream>>>(value, 2, 0);
    MUST(cudaLaunchHostFunc(stream, [](void *) { seen[1] = *value; }, nullptr));
    MUST(cudaStreamSynchronize(stream));
    EXPECT(seen[0] == 2 && seen[1] == 4);
}

CASE(a_pool_on_the_host_gives_pinned_memory) {
    cudaMemPool_t pool;
    cudaMemPoolProps properties = {
        cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeHostNuma, 0}};
    cudaMemAccessDesc grant = {{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
    MUST(cudaMemPoolCreate(&pool, &properties));
    MUST(cudaMemPoolSetAccess(pool, &grant, 1));
    for (int round = 0, *value; round < 2; round++) {
        MUST(cudaMallocFromPoolAsync(&value, sizeof *value, pool, nullptr));
        MUST(cudaStreamSynchronize(nullptr));
        *value = round;
        step<<<1, 1>>>(value, 10, 1);
        MUST(cudaStreamSynchronize(nullptr));
        EXPECT(*value == 10 * round + 1);
        MUST(cudaFreeAsync(value, nullptr));
    }
    MUST(cudaMemPoolDestroy(pool));
}

CASE(a_free_waits_for_the_device) {
    int *value = on_device<int>(1);
    step<<<1, 1, 0, new_stream()>>>(value, 2, 0);
    MUST(cudaFree(value));
    MUST(cudaDeviceSynchronize());
}

static cudaKernelNodeParams step_node(void **arguments) {
    return {(void *)step, 1, 1, 0, arguments, nullptr};
}

CASE(a_graph_follows_its_edges_and_can_be_changed) {
    int *value = on_device<int>(1), times = 10, plus = 1;
    void *arguments[] = {&value, &times, &plus};
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t last, first, clear;
    cudaKernelNodeParams kernel = step_node(arguments);
    cudaMemsetParams fill = {value, 0, 4, 4, 1, 1};
    MUST(cudaGraphCreate(&graph, 0));
    MUST(cudaGraphAddKernelNode(&last, graph, nullptr, 0, &kernel));
    MUST(cudaGraphAddMemsetNode(&clear, graph, nullptr, 0, &fill));
    plus = 2;
    MUST(cudaGraphAddKernelNode(&first, graph, &clear, 1, &kernel));
    MUST(cudaGraphAddDependencies(graph, &first, &last, NO_EDGE_DATA 1));
    size_t roots, edges;
    MUST(cudaGraphGetRootNodes(graph, nullptr, &roots));
    MUST(cudaGraphGetEdges(graph, nullptr, nullptr, NO_EDGE_DATA & edges));
    MUST(cudaGraphKernelNodeGetParams(last, &kernel));
    EXPECT(roots == 1 && edges == 2 && kernel.func == (void *)step && *(int *)kernel.kernelParams[2] == 1);
    MUST(cudaGraphInstantiate(&executable, graph));
    MUST(cudaGraphLaunch(executable, nullptr));
    EXPECT(download(value)[0] == 421);

    plus = 7;
    kernel = step_node(arguments);
    MUST(cudaGraphKernelNodeSetParams(first, &kernel));
    MUST(cudaGraphExecKernelNodeSetParams(executable, last, &kernel));
    MUST(cudaGraphLaunch(executable, nullptr));
    EXPECT(download(value)[0] == 427);

    cudaGraphExecUpdateResultInfo result;
    MUST(cudaGraphExecUpdate(executable, graph, &result));
    MUST(cudaGraphNodeSetEnabled(executable, clear, 0));
    MUST(cudaGraphLaunch(executable, nullptr));
    EXPECT(download(value)[0] == 42771);

    MUST(cudaGraphDestroyNode(clear));
    GIVES(cudaErrorGraphExecUpdateFailure, cudaGraphExecUpdate(executable, graph, &result));
    EXPECT(result.result == cudaGraphExecUpdateErrorTopologyChanged);
    MUST(cudaGraphAddDependencies(graph, &last, &first, NO_EDGE_DATA 1));
    GIVES(cudaErrorInvalidValue, cudaGraphInstantiate(&executable, graph));
}

template <class Work> static cudaGraph_t capture(cudaStream_t stream, Work work) {
    cudaGraph_t graph;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    MUST(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph) {
    cudaGraphExec_t executable;
    MUST(cudaGraphInstantiate(&executable, graph));
    MUST(cudaGraphDestroy(graph));
    return executable;
}

CASE(launches_of_one_graph_take_turns_and_children_keep_their_place) {
    int *value = on_device<int>(1);
    cudaStream_t one = new_stream(), two = new_stream();
    cudaGraph_t child = capture(one, [&] { step<<<1, 1, 0, one>>>(value, 10, 2); });
    cudaGraphExec_t executable = instantiate(capture(one, [&] {
        cudaStreamCaptureStatus status;
        cudaGraph_t graph;
        cudaGraphNode_t node;
        const cudaGraphNode_t *last;
        size_t count;
        step<<<1, 1, 0, one>>>(value, 10, 1);
        MUST(cudaStreamGetCaptureInfo(one, &status, nullptr, &graph, &last, NO_EDGE_DATA & count));
        MUST(cudaGraphAddChildGraphNode(&node, graph, last, count, child));
        MUST(cudaStreamUpdateCaptureDependencies(one, &node, NO_EDGE_DATA 1,
                                                 cudaStreamSetCaptureDependencies));
        step<<<1, 1, 0, one>>>(value, 10, 3);
    }));
    MUST(cudaGraphLaunch(executable, one));
    MUST(cudaGraphLaunch(executable, two));
    EXPECT(download(value)[0] == 123123);
}

CASE(a_graph_allocates_at_each_launch) {
    int *result = on_device<int>(1), *scratch, *kept;
    cudaStream_t stream = new_stream();
    cudaGraphExec_t executable = instantiate(capture(stream, [&] {
        MUST(cudaMallocAsync(&scratch, sizeof(int), stream));
        MUST(cudaMallocAsync(&kept, sizeof(int), stream));
        MUST(cudaMemcpyAsync(scratch, result, sizeof(int), cudaMemcpyDefault, stream));
        step<<<1, 1, 0, stream>>>(scratch, 10, 6);
        MUST(cudaMemcpyAsync(kept, scratch, sizeof(int), cudaMemcpyDefault, stream));
        MUST(cudaFreeAsync(scratch, stream));
    }));
    for (int launch = 0; launch < 2; launch++) {
        MUST(cudaGraphLaunch(executable, stream));
        GIVES(cudaErrorInvalidValue, cudaGraphLaunch(executable, stream));
        MUST(cudaMemcpyAsync(result, kept, sizeof(int), cudaMemcpyDefault, stream));
        MUST(cudaFreeAsync(kept, stream));
    }
    MUST(cudaGraphExecDestroy(executable));
    EXPECT(download(result)[0] == 66);
}

CASE(a_graph_s_memory_is_counted) {
    const size_t bytes = 64 << 20;
    size_t used = 0, peak = 0, zero = 0;
    void *scratch;
    cudaStream_t stream = new_stream();
    cudaGraphExec_t executable =
        instantiate(capture(stream, [&] { MUST(cudaMallocAsync(&scratch, bytes, stream)); }));
    MUST(cudaGraphLaunch(executable, stream));
    MUST(cudaStreamSynchronize(stream));
    MUST(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrUsedMemCurrent, &used));
    MUST(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemHigh, &peak));
    EXPECT(used >= bytes && peak >= used);
    MUST(cudaFree(scratch));
    MUST(cudaGraphExecDestroy(executable));
    MUST(cudaDeviceGraphMemTrim(0));
    MUST(cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrReservedMemHigh, &zero));
    MUST(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemHigh, &peak));
    EXPECT(peak < bytes);
}

static const char counter_ptx[] = R"(
.version 7.4
.target sm_75
.address_size 64
.visible .global .u32 counter = 40;
.visible .entry add(.param .u32 amount) {
    .reg .u32 %r;
    ld.param.u32 %r, [amount];
    red.global.add.u32 [counter], %r;
    ret;
})";

CASE(a_library_has_its_own_variables_on_each_device) {
    int devices, amount = 2, *counter;
    unsigned count = 0;
    size_t bytes = 0;
    void *arguments[] = {&amount};
    cudaLibrary_t library;
    cudaKernel_t kernel, listed = nullptr;
    MUST(cudaLibraryLoadData(&library, counter_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
    GIVES(cudaErrorSymbolNotFound, cudaLibraryGetKernel(&kernel, library, "counter"));
    MUST(cudaLibraryGetKernel(&kernel, library, "add"));
    MUST(cudaLibraryGetKernelCount(&count, library));
    MUST(cudaLibraryEnumerateKernels(&listed, 1, library));
    EXPECT(count == 1 && listed == kernel);
    MUST(cudaGetDeviceCount(&devices));
    for (int device = devices - 1; device >= 0; device--) {
        cudaFuncAttributes attributes;
        MUST(cudaKernelSetAttributeForDevice(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                             50000 + device, device));
        MUST(cudaSetDevice(device));
        MUST(cudaFuncGetAttributes(&attributes, (const void *)kernel));
        MUST(cudaLaunchKernel((const void *)kernel, 1, 1, arguments));
        MUST(cudaLibraryGetGlobal((void **)&counter, &bytes, library, "counter"));
        EXPECT(bytes == sizeof *counter && download(counter)[0] == 42);
        EXPECT(attributes.maxDynamicSharedSizeBytes == 50000 + device);
    }
    MUST(cudaLibraryUnload(library));
}

CASE(external_events_order_two_graphs) {
    int *value = on_device<int>(1);
    cudaStream_t one = new_stream(), two = new_stream();
    cudaEvent_t event;
    MUST(cudaEventCreate(&event));
    cudaGraphExec_t earlier = instantiate(capture(one, [&] {
        step<<<1, 1, 0, one>>>(value, 10, 1);
        MUST(cudaEventRecordWithFlags(event, one, cudaEventRecordExternal));
    }));
    cudaGraphExec_t later = instantiate(capture(two, [&] {
        MUST(cudaStreamWaitEvent(two, event, cudaEventWaitExternal));
        step<<<1, 1, 0, two>>>(value, 10, 2);
    }));
    MUST(cudaGraphLaunch(earlier, one));
    MUST(cudaGraphLaunch(later, two));
    EXPECT(download(value)[0] == 12);
}

CASE(a_reset_loads_the_variables_anew) {
    int found = 9;
    MUST(cudaMemcpyToSymbol(factor, &found, sizeof found));
    MUST(cudaDeviceReset());
    MUST(cudaMemcpyFromSymbol(&found, factor, sizeof found));
    EXPECT(found == 3);
}
