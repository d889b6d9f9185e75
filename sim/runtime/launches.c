/* CUDA's runtime: launches, and questions about kernels. */
#include "sim/core/device.h"
#include "sim/core/module.h"
#include "sim/runtime/calls.h"
#include "sim/runtime/symbols.h"

/* The arguments of a launch may themselves launch kernels. */
#define DEEPEST_LAUNCHES 64

/* cudaLaunchConfig_t. */
typedef struct launch_config {
    sim_extent grid, block;
    size_t shared_bytes;
    const void *stream;
    const sim_launch_attribute *attributes;
    unsigned attribute_count;
} launch_config;

sim_code sim_runtime_launch(sim_launch_request request, const sim_launch_attribute *attributes,
                            unsigned count) {
    void *handle;
    SIM_TRY(sim_symbol_function(&handle, request.given_as));
    request.function = handle;
    sim_self.is_shape_invalid = false;
    sim_code code = sim_launch_with(request, attributes, count);
    return sim_self.is_shape_invalid && sim_runtime_version() < SIM_CUDA_VERSION ? SIM_INVALID_CONFIGURATION
                                                                                 : code;
}

static sim_code launch(const launch_config *config, const void *kernel, void **arguments,
                       bool is_cooperative) {
    SIM_NEED(config);
    sim_shape shape = {.grid = config->grid,
                       .block = config->block,
                       .shared_bytes = config->shared_bytes,
                       .is_cooperative = is_cooperative};
    return sim_runtime_launch((sim_launch_request){NULL, kernel, shape, config->stream, arguments, NULL},
                              config->attributes, config->attribute_count);
}

#define LAUNCH_ENTRY(symbol, name, is_cooperative)                                                 \
    SIM_EXPORT int symbol(const void *kernel, sim_extent grid, sim_extent block, void **arguments, \
                          size_t shared_bytes, void *stream) {                                     \
        const launch_config config = {grid, block, shared_bytes, stream, NULL, 0};                 \
        return RUNTIME_CALL(#name, SIM_NEEDS_HEALTH,                                               \
                            IN_CONTEXT(launch(&config, kernel, arguments, is_cooperative)));       \
    }
LAUNCH_ENTRY(cudaLaunchKernel, cudaLaunchKernel, false)
LAUNCH_ENTRY(cudaLaunchKernel_ptsz, cudaLaunchKernel_ptsz, false)
LAUNCH_ENTRY(cudaLaunchCooperativeKernel, cudaLaunchCooperativeKernel, true)
LAUNCH_ENTRY(cudaLaunchCooperativeKernel_ptsz, cudaLaunchCooperativeKernel_ptsz, true)
RUNTIME_STREAM_ENTRY(cudaLaunchKernelExC, (const launch_config *config, const void *kernel, void **arguments),
                     launch(config, kernel, arguments, false))

/* NOLINTBEGIN(bugprone-reserved-identifier): nvcc turns <<<...>>> into these calls. */
LAUNCH_ENTRY(__cudaLaunchKernel, cudaLaunchKernel, false)
LAUNCH_ENTRY(__cudaLaunchKernel_ptsz, cudaLaunchKernel_ptsz, false)

static _Thread_local launch_config pushed[DEEPEST_LAUNCHES];
static _Thread_local int depth;

SIM_EXPORT unsigned __cudaPushCallConfiguration(sim_extent grid, sim_extent block, size_t shared_bytes,
                                                void *stream) {
    if (depth == DEEPEST_LAUNCHES)
        return (unsigned)sim_runtime_remember(SIM_INVALID_CONFIGURATION);
    pushed[depth++] = (launch_config){grid, block, shared_bytes, stream, NULL, 0};
    return SIM_OK;
}

SIM_EXPORT int __cudaPopCallConfiguration(sim_extent *grid, sim_extent *block, size_t *shared_bytes,
                                          const void **stream) {
    if (depth == 0)
        return sim_runtime_remember(SIM_MISSING_CONFIGURATION);
    const launch_config *config = &pushed[--depth];
    *grid = config->grid;
    *block = config->block;
    *shared_bytes = config->shared_bytes;
    *stream = config->stream;
    return SIM_OK;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* The start of cudaFuncAttributes. */
typedef struct kernel_attributes {
    size_t shared_bytes, constant_bytes, local_bytes;
    int threads, registers, ptx_target, binary_target, cache_mode, dynamic_shared_bytes, carveout;
    int needs_cluster, cluster[3], cluster_policy, allows_large_clusters;
} kernel_attributes;

static sim_code describe_kernel(kernel_attributes *out, const void *kernel) {
    void *handle;
    SIM_NEED(out);
    SIM_TRY(sim_symbol_function(&handle, kernel));
    SIM_FIND(sim_function, function, SIM_FUNCTION, handle);
    const int *known = function->attributes;
    *out = (kernel_attributes){
        .shared_bytes = (size_t)known[SIM_KERNEL_SHARED_BYTES],
        .constant_bytes = (size_t)known[SIM_KERNEL_CONSTANT_BYTES],
        .local_bytes = (size_t)known[SIM_KERNEL_LOCAL_BYTES],
        .threads = known[SIM_KERNEL_THREADS],
        .registers = known[SIM_KERNEL_REGISTERS],
        .ptx_target = known[SIM_KERNEL_PTX_TARGET],
        .binary_target = known[SIM_KERNEL_BINARY_TARGET],
        .dynamic_shared_bytes = known[SIM_KERNEL_DYNAMIC_SHARED_BYTES],
        .carveout = known[SIM_KERNEL_CARVEOUT],
        .allows_large_clusters = known[SIM_KERNEL_ALLOWS_LARGE_CLUSTERS],
    };
    memcpy(out->cluster, &known[SIM_KERNEL_CLUSTER], sizeof out->cluster);
    return SIM_OK;
}

static sim_code set_attribute(const void *kernel, int attribute, int value) {
    void *handle;
    SIM_TRY(sim_symbol_function(&handle, kernel));
    return sim_function_attribute(handle, attribute, &value, true);
}

static sim_code occupancy(int *out_blocks, const void *kernel, int threads, size_t shared_bytes) {
    void *handle;
    SIM_TRY(sim_symbol_function(&handle, kernel));
    return sim_launch_occupancy(out_blocks, handle, threads, shared_bytes);
}

static sim_code spare_shared_bytes(size_t *out_bytes, const void *kernel, int blocks) {
    kernel_attributes known;
    SIM_TRY(describe_kernel(&known, kernel));
    if (blocks < 1)
        return sim_complain(SIM_INVALID_VALUE, "the count of blocks is %d", blocks);
    int spare = (SIM_MOST_SHARED_BYTES + SIM_RESERVED_SHARED_BYTES) / blocks - SIM_RESERVED_SHARED_BYTES -
                (int)known.shared_bytes;
    return ANSWER(size_t, out_bytes,
                  (size_t)(spare < 0                            ? 0
                           : spare < known.dynamic_shared_bytes ? spare
                                                                : known.dynamic_shared_bytes));
}

static sim_code count_clusters(int *out_clusters, const void *kernel, const launch_config *config) {
    int blocks;
    kernel_attributes known;
    SIM_NEED(config);
    SIM_TRY(describe_kernel(&known, kernel));
    SIM_TRY(occupancy(&blocks, kernel, (int)(config->block.x * config->block.y * config->block.z),
                      config->shared_bytes));
    int size = known.cluster[0] * known.cluster[1] * known.cluster[2];
    for (const sim_launch_attribute *each = config->attributes;
         each && each < config->attributes + config->attribute_count; each++)
        size = each->id == SIM_CLUSTER_ATTRIBUTE ? (int)(each->cluster.x * each->cluster.y * each->cluster.z)
                                                 : size;
    return size > 0 ? ANSWER(int, out_clusters, blocks *SIM_MULTIPROCESSORS / size)
                    : sim_complain(SIM_INVALID_CLUSTER_SIZE, "no size of cluster is given");
}

static sim_code describe_parameter(const void *kernel, size_t index, size_t *out_offset, size_t *out_bytes) {
    void *handle;
    SIM_TRY(sim_symbol_function(&handle, kernel));
    SIM_FIND(sim_function, function, SIM_FUNCTION, handle);
    if (!function->code || index >= function->code->parameter_count)
        return SIM_INVALID_VALUE;
    SIM_TRY(ANSWER(size_t, out_offset, function->code->parameters[index].offset));
    return out_bytes ? ANSWER(size_t, out_bytes, function->code->parameters[index].bytes) : SIM_OK;
}

RUNTIME_ENTRY(cudaFuncGetParamInfo, (const void *kernel, size_t index, size_t *offset, size_t *bytes),
              describe_parameter(kernel, index, offset, bytes))
RUNTIME_ENTRY(cudaOccupancyMaxActiveClusters,
              (int *clusters, const void *kernel, const launch_config *config),
              count_clusters(clusters, kernel, config))
RUNTIME_ENTRY(cudaOccupancyMaxPotentialClusterSize,
              (int *size, const void *kernel, const launch_config *config),
              THEN(sim_symbol_function(&(void *){0}, kernel), ANSWER(int, size, SIM_PORTABLE_CLUSTER)))
RUNTIME_ENTRY(cudaGetFuncBySymbol, (void **function, const void *kernel),
              function ? sim_symbol_function(function, kernel) : SIM_INVALID_VALUE)
RUNTIME_ENTRY(cudaFuncGetAttributes, (kernel_attributes * attributes, const void *kernel),
              describe_kernel(attributes, kernel))
RUNTIME_ENTRY(cudaFuncSetAttribute, (const void *kernel, int attribute, int value),
              set_attribute(kernel, attribute, value))
RUNTIME_ENTRY(cudaFuncSetCacheConfig, (const void *kernel, int preference),
              sim_symbol_function(&(void *){0}, kernel))
RUNTIME_ENTRY(cudaFuncSetSharedMemConfig, (const void *kernel, int banks),
              sim_symbol_function(&(void *){0}, kernel))
RUNTIME_ENTRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor,
              (int *blocks, const void *kernel, int threads, size_t shared_bytes),
              occupancy(blocks, kernel, threads, shared_bytes))
RUNTIME_ENTRY(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
              (int *blocks, const void *kernel, int threads, size_t shared_bytes, unsigned flags),
              occupancy(blocks, kernel, threads, shared_bytes))
RUNTIME_ENTRY(cudaOccupancyAvailableDynamicSMemPerBlock,
              (size_t *bytes, const void *kernel, int blocks, int threads),
              spare_shared_bytes(bytes, kernel, blocks))
