#include "check/driver/twins.h"

#include "check/support/heap.h"
#include "check/support/map.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A smaller launch is over in about the time that it takes to compare its arguments. */
    FEWEST_THREADS = 1 << 14,
    MOST_ARGUMENT_BYTES = 4096,
};

typedef struct argument_place {
    size_t offset, bytes;
} argument_place;

typedef struct twin_kernel {
    uint64_t id;
    struct twin_module *module;
    CUfunction original, twin;
    char *name;
    bool was_asked_for;
    int most_shared_bytes;
    size_t argument_bytes;
    LIST(argument_place) arguments;
} twin_kernel;

typedef struct twin_module {
    const gpu_context *context;
    void *image; /* until it is loaded */
    CUmodule twin;
    LIST(uint64_t) keys; /* of its kernels */
} twin_module;

/* Held during driver calls, so it is only ever tried. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static number_map modules, kernels;
static LIST(uint64_t) wanted; /* keys of kernels */

/* The Sanitizer library tells of modules from inside the driver, so that news waits under a lock of its own.
 */
typedef struct module_news {
    CUmodule handle;
    twin_module *offered; /* null if it was unloaded */
} module_news;

static pthread_mutex_t news_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST(module_news) news;
static LIST(twin_module *) withdrawn; /* with a twin still to be unloaded */

static void tell(module_news item) {
    pthread_mutex_lock(&news_lock);
    LIST_PUSH(news, item);
    pthread_mutex_unlock(&news_lock);
}

void twins_offer(const gpu_context *context, const Sanitizer_ResourceModuleData *loaded) {
    twin_module *module = heap_zeroed(sizeof *module);
    module->context = context;
    module->image = memcpy(heap_resize(NULL, loaded->cubinSize), loaded->pCubin, loaded->cubinSize);
    tell((module_news){loaded->module, module});
}

void twins_withdraw(CUmodule module) {
    tell((module_news){module, NULL});
}

static void forget_module(twin_module *module) {
    if (!module)
        return;
    for (size_t i = 0; i < module->keys.count; i++) {
        twin_kernel *kernel = map_take(&kernels, module->keys.items[i]);
        free(kernel->name);
        free(kernel->arguments.items);
        free(kernel);
    }
    free(module->keys.items);
    free(module->image);
    if (module->twin)
        LIST_PUSH(withdrawn, module);
    else
        free(module);
}

/* False if another thread is busy here, and then this one does without. */
static bool enter(void) {
    if (pthread_mutex_trylock(&lock) != 0)
        return false;
    pthread_mutex_lock(&news_lock);
    for (size_t i = 0; i < news.count; i++) {
        uintptr_t handle = (uintptr_t)news.items[i].handle;
        twin_module *offered = news.items[i].offered;
        forget_module(offered ? map_put(&modules, handle, offered) : map_take(&modules, handle));
    }
    news.count = 0;
    pthread_mutex_unlock(&news_lock);
    return true;
}

/* One handle may stand for a kernel in every context. */
static uint64_t key_of(const gpu_context *context, CUfunction handle) {
    return hash_bytes((uint64_t[]){context->id, (uintptr_t)handle}, 2 * sizeof(uint64_t));
}

void twins_introduce(const gpu_context *context, CUfunction handle, const Sanitizer_LaunchData *launch) {
    bool has_clusters = launch->clusterDim_x * launch->clusterDim_y * launch->clusterDim_z > 1;
    if (!context || launch->context != context->handle || !launch->functionName || has_clusters || !enter())
        return;
    uint64_t key = key_of(context, handle);
    twin_module *module = map_get(&modules, (uintptr_t)launch->module);
    if (module && !map_get(&kernels, key)) {
        twin_kernel *kernel = heap_zeroed(sizeof *kernel);
        *kernel =
            (twin_kernel){fresh_ids(1), module, launch->function, .name = heap_text(launch->functionName)};
        map_put(&kernels, key, kernel);
        LIST_PUSH(module->keys, key);
    }
    pthread_mutex_unlock(&lock);
}

static void load_kernel(twin_kernel *kernel) {
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    twin_module *module = kernel->module;
    CUfunction twin;
    if (module->image && nvidia.cuModuleLoadData(&module->twin, module->image) != CUDA_SUCCESS)
        module->twin = NULL;
    free(module->image);
    module->image = NULL;
    if (module->twin && nvidia.cuModuleGetFunction(&twin, module->twin, kernel->name) == CUDA_SUCCESS &&
        nvidia.cuFuncGetAttribute(&kernel->most_shared_bytes, limit, kernel->original) == CUDA_SUCCESS &&
        nvidia.cuFuncSetAttribute(twin, limit, kernel->most_shared_bytes) == CUDA_SUCCESS)
        kernel->twin = twin;
}

static void catch_up(const gpu_context *context) {
    size_t kept = 0;
    for (size_t i = 0; i < wanted.count; i++) {
        twin_kernel *kernel = map_get(&kernels, wanted.items[i]);
        if (kernel && kernel->module->context != context)
            wanted.items[kept++] = wanted.items[i];
        else if (kernel && kernel->was_asked_for)
            load_kernel(kernel);
    }
    wanted.count = kept;
    while (withdrawn.count) {
        twin_module *module = withdrawn.items[--withdrawn.count];
        if (module->context->handle) /* or it went with its context */
            nvidia.cuModuleUnload(module->twin);
        free(module);
    }
}

void twins_load(const gpu_context *context) {
    if (!context || !enter())
        return;
    if ((wanted.count || withdrawn.count) && !stream_any_is_capturing() && check_is_idle())
        catch_up(context);
    pthread_mutex_unlock(&lock);
}

static void find_arguments(twin_kernel *kernel) {
    argument_place place;
    while (nvidia.cuFuncGetParamInfo(kernel->original, kernel->arguments.count, &place.offset,
                                     &place.bytes) == CUDA_SUCCESS) {
        LIST_PUSH(kernel->arguments, place);
        kernel->argument_bytes = place.offset + place.bytes;
    }
}

static bool is_repeat(const twin_kernel *kernel, uint64_t stream, const cuLaunchKernel_params *launch,
                      uint64_t *out_series) {
    char arguments[MOST_ARGUMENT_BYTES];
    if (!kernel->argument_bytes || kernel->argument_bytes > sizeof arguments)
        return false;
    memset(arguments, 0, kernel->argument_bytes);
    for (size_t i = 0; i < kernel->arguments.count; i++) {
        const argument_place *place = &kernel->arguments.items[i];
        if (!launch->kernelParams[i])
            return false;
        memcpy(arguments + place->offset, launch->kernelParams[i], place->bytes);
    }
    const uint64_t shape[] = {kernel->id,        launch->gridDimX,      launch->gridDimY,
                              launch->gridDimZ,  launch->blockDimX,     launch->blockDimY,
                              launch->blockDimZ, launch->sharedMemBytes};
    return check_launch_repeats(
        stream, &(check_launch){hash_bytes(shape, sizeof shape), arguments, kernel->argument_bytes},
        out_series);
}

bool twins_substitute(const gpu_context *context, uint64_t stream, cuLaunchKernel_params *launch,
                      uint64_t *out_series) {
    uint64_t blocks = (uint64_t)launch->gridDimX * launch->gridDimY * launch->gridDimZ;
    uint64_t threads = blocks * launch->blockDimX * launch->blockDimY * launch->blockDimZ;
    if (!context || !nvidia.cuFuncGetParamInfo || threads < FEWEST_THREADS || !launch->kernelParams ||
        launch->extra || !enter())
        return false;
    uint64_t key = key_of(context, launch->f);
    twin_kernel *kernel = map_get(&kernels, key);
    if (kernel && !kernel->was_asked_for) {
        kernel->was_asked_for = true;
        find_arguments(kernel);
        LIST_PUSH(wanted, key);
    }
    bool substitutes = kernel && is_repeat(kernel, stream, launch, out_series) && kernel->twin &&
                       launch->sharedMemBytes <= (unsigned)kernel->most_shared_bytes;
    if (substitutes)
        launch->f = kernel->twin;
    pthread_mutex_unlock(&lock);
    return substitutes;
}
