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
    bool was_compared, is_wanted;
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

/* Shared by the program's calls, and held alone while loading, so that the GPU stays idle until that ends. */
static pthread_rwlock_t calls = PTHREAD_RWLOCK_INITIALIZER;

/* The Sanitizer library tells of modules from inside the driver, so that news waits under a lock of its own.
 */
typedef struct module_news {
    CUmodule handle;
    twin_module *offered; /* null if it was unloaded */
} module_news;

static pthread_mutex_t news_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST(module_news) news;
static LIST(twin_module *) withdrawn; /* with a twin still to be unloaded */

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

static void tell(module_news item) {
    pthread_mutex_lock(&news_lock);
    LIST_PUSH(news, item);
    pthread_mutex_unlock(&news_lock);
    if (enter()) /* or images would pile up in a program that only loads and unloads */
        pthread_mutex_unlock(&lock);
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
    if (module && module->context == context && !map_get(&kernels, key)) {
        twin_kernel *kernel = heap_zeroed(sizeof *kernel);
        *kernel =
            (twin_kernel){fresh_ids(1), module, launch->function, .name = heap_text(launch->functionName)};
        map_put(&kernels, key, kernel);
        LIST_PUSH(module->keys, key);
    }
    pthread_mutex_unlock(&lock);
}

static bool copy_attribute(const twin_kernel *kernel, CUfunction_attribute attribute) {
    int value, twins_value;
    return nvidia.cuFuncGetAttribute(&value, attribute, kernel->original) == CUDA_SUCCESS &&
           nvidia.cuFuncGetAttribute(&twins_value, attribute, kernel->twin) == CUDA_SUCCESS &&
           (value == twins_value ||
            nvidia.cuFuncSetAttribute(kernel->twin, attribute, value) == CUDA_SUCCESS);
}

/* The program may set its kernel's attributes between any two launches. */
static bool match_attributes(const twin_kernel *kernel) {
    int cluster_width = 0;
    nvidia.cuFuncGetAttribute(&cluster_width, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, kernel->original);
    return !cluster_width && copy_attribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) &&
           copy_attribute(kernel, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
}

static void load_kernel(twin_kernel *kernel) {
    twin_module *module = kernel->module;
    if (module->image && nvidia.cuModuleLoadData(&module->twin, module->image) != CUDA_SUCCESS)
        module->twin = NULL;
    free(module->image);
    module->image = NULL;
    if (!module->twin ||
        nvidia.cuModuleGetFunction(&kernel->twin, module->twin, kernel->name) != CUDA_SUCCESS ||
        !match_attributes(kernel))
        kernel->twin = NULL;
}

static void load_wanted(const gpu_context *context) {
    size_t kept = 0;
    for (size_t i = 0; i < wanted.count; i++) {
        twin_kernel *kernel = map_get(&kernels, wanted.items[i]);
        if (kernel && kernel->module->context != context)
            wanted.items[kept++] = wanted.items[i];
        else if (kernel && kernel->is_wanted)
            load_kernel(kernel);
    }
    wanted.count = kept;
}

/* Another context may be destroyed at any moment, and its twins go with it. */
static void unload_withdrawn(const gpu_context *context) {
    size_t kept = 0;
    for (size_t i = 0; i < withdrawn.count; i++) {
        twin_module *module = withdrawn.items[i];
        if (module->context == context)
            nvidia.cuModuleUnload(module->twin);
        if (module->context == context || !module->context->handle)
            free(module);
        else
            withdrawn.items[kept++] = module;
    }
    withdrawn.count = kept;
}

void twins_begin_call(void) {
    pthread_rwlock_rdlock(&calls);
}

void twins_end_call(const gpu_context *context) {
    pthread_rwlock_unlock(&calls);
    if (!context || !enter())
        return;
    if ((wanted.count || withdrawn.count) && pthread_rwlock_trywrlock(&calls) == 0) {
        if (!stream_any_is_capturing() && check_is_idle()) {
            load_wanted(context);
            unload_withdrawn(context);
        }
        pthread_rwlock_unlock(&calls);
    }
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
    if (kernel && !kernel->was_compared) {
        kernel->was_compared = true;
        find_arguments(kernel);
    }
    bool substitutes =
        kernel && is_repeat(kernel, stream, launch, out_series) && kernel->twin && match_attributes(kernel);
    if (kernel && *out_series && !kernel->is_wanted) {
        kernel->is_wanted = true;
        LIST_PUSH(wanted, key);
    }
    if (substitutes)
        launch->f = kernel->twin;
    pthread_mutex_unlock(&lock);
    return substitutes;
}
