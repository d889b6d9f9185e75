/* CUDA: modules and launches. */
#include "kernels/catalog.h"
#include "sim/core/device.h"
#include "sim/core/image.h"
#include "sim/core/launch.h"
#include "sim/core/module.h"
#include "sim/core/stream.h"
#include "sim/cuda/entry.h"
#include "sim/runtime/symbols.h"

#define RECOGNISED_BYTES 4096
#define WARP_THREADS 32

/* A test may load Towpath's own megabyte of text thousands of times, so at a known address only its start is
 * compared. */
static bool is_text(const char *image, const char *text, const char **known_at) {
    bool is_same = (image == *known_at ? strncmp(image, text, RECOGNISED_BYTES) : strcmp(image, text)) == 0;
    *known_at = is_same ? image : *known_at;
    return is_same;
}

static sim_code load(void **out_module, const void *image) {
    static const char *copying, *converting;
    SIM_NEED(image);
    unsigned capability = (unsigned)sim.settings.capability;
    bool is_own = is_text(image, tow__module_ptx(TOW__MODULE_COPY, capability), &copying) ||
                  is_text(image, tow__module_ptx(TOW__MODULE_CONVERT, capability), &converting);
    return sim_module_load(out_module, image, is_own && !sim.settings.interprets_own_kernels);
}

ENTRY(cuModuleLoad, (void **module, const char *path), sim_image_load_file(module, path, load))
ENTRY(cuModuleLoadData, (void **module, const void *image), load(module, image))
ENTRY(cuModuleLoadFatBinary, (void **module, const void *image), load(module, image))
ENTRY(cuModuleLoadDataEx, (void **module, const void *image, unsigned count, int *options, void **values),
      load(module, image))
ENTRY(cuModuleUnload, (void *module), sim_module_unload(module))
ENTRY(cuModuleGetFunction, (void **function, void *module, const char *name),
      sim_module_function(function, module, name))
ENTRY(cuModuleGetGlobal_v2, (uint64_t *address, size_t *bytes, void *module, const char *name),
      sim_module_variable(address, bytes, module, name))
ENTRY(cuFuncGetAttribute, (int *value, int attribute, void *function),
      sim_function_attribute(function, attribute, value, false))
ENTRY(cuFuncSetAttribute, (void *function, int attribute, int value),
      sim_function_attribute(function, attribute, &value, true))
ENTRY(cuFuncSetCacheConfig, (void *function, int preference),
      sim_handle_object(SIM_FUNCTION, function) ? SIM_OK : SIM_INVALID_HANDLE)
ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessor,
      (int *blocks, void *function, int threads, size_t shared_bytes),
      sim_launch_occupancy(blocks, function, threads, shared_bytes))

/* Of the sizes of block that keep the most threads on a multiprocessor, this gives the largest. */
static sim_code best_block(int *out_blocks, int *out_threads, const void *handle, size_t (*shared_for)(int),
                           size_t shared_bytes, int limit) {
    int most, best_blocks = 0, best_threads = 0;
    SIM_NEED(out_blocks && out_threads && limit >= 0);
    SIM_TRY(sim_function_attribute(handle, SIM_KERNEL_THREADS, &most, false));
    for (int threads = limit > 0 && limit < most ? limit : most, blocks; threads > 0;
         threads = (threads - 1) / WARP_THREADS * WARP_THREADS) {
        SIM_TRY(
            sim_launch_occupancy(&blocks, handle, threads, shared_for ? shared_for(threads) : shared_bytes));
        if (blocks * threads > best_blocks * best_threads) {
            best_blocks = blocks;
            best_threads = threads;
        }
    }
    *out_blocks = best_blocks * SIM_MULTIPROCESSORS;
    *out_threads = best_threads;
    return SIM_OK;
}

ENTRY(cuOccupancyMaxPotentialBlockSize,
      (int *blocks, int *threads, void *function, size_t (*shared_for)(int), size_t shared_bytes, int limit),
      best_block(blocks, threads, function, shared_for, shared_bytes, limit))

/* A cudaKernel_t belongs to no context, and runs in that of its stream. */
static sim_code submit(sim_launch_request request, const sim_launch_attribute *attributes, unsigned count) {
    sim_stream *stream;
    if (sim_handle_is_of(SIM_FUNCTION, request.function))
        return sim_launch_with(request, attributes, count);
    SIM_TRY(sim_stream_find(request.stream, &stream));
    SIM_TRY(sim_context_push(stream->context->handle));
    request.given_as = request.function;
    sim_code code = THEN(sim_symbol_function((void **)&request.function, request.given_as),
                         sim_launch_with(request, attributes, count));
    sim_context_pop(NULL);
    return code;
}

static sim_code launch(const void *function, const unsigned sizes[7], bool is_cooperative, const void *stream,
                       void **arguments, void **extra) {
    sim_shape shape = {.grid = {sizes[0], sizes[1], sizes[2]},
                       .block = {sizes[3], sizes[4], sizes[5]},
                       .shared_bytes = sizes[6],
                       .is_cooperative = is_cooperative};
    return submit((sim_launch_request){function, NULL, shape, stream, arguments, extra}, NULL, 0);
}

STREAM_ENTRY(cuLaunchKernel,
             (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
              unsigned z, unsigned shared_bytes, void *stream, void **arguments, void **extra),
             launch(function, (const unsigned[]){grid_x, grid_y, grid_z, x, y, z, shared_bytes}, false,
                    stream, arguments, extra))
STREAM_ENTRY(cuLaunchCooperativeKernel,
             (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
              unsigned z, unsigned shared_bytes, void *stream, void **arguments),
             launch(function, (const unsigned[]){grid_x, grid_y, grid_z, x, y, z, shared_bytes}, true, stream,
                    arguments, NULL))

/* CUlaunchConfig. */
typedef struct launch_config {
    sim_extent grid, block;
    unsigned shared_bytes;
    const void *stream;
    const sim_launch_attribute *attributes;
    unsigned attribute_count;
} launch_config;

static sim_code launch_with(const launch_config *config, const void *function, void **arguments,
                            void **extra) {
    SIM_NEED(config);
    sim_shape shape = {.grid = config->grid, .block = config->block, .shared_bytes = config->shared_bytes};
    return submit((sim_launch_request){function, NULL, shape, config->stream, arguments, extra},
                  config->attributes, config->attribute_count);
}

STREAM_ENTRY(cuLaunchKernelEx, (const launch_config *config, void *function, void **arguments, void **extra),
             launch_with(config, function, arguments, extra))
