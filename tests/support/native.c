#include "support/native.h"

#include "support/check.h"

#include <pthread.h>
#include <string.h>

static struct {
    native_platform platform;
    bool is_hip;
    const tow_sim *simulator;
    void *library;
} driver;

static void find_driver(void) {
    const char *name = getenv("TOWPATH_BACKEND");
    if (!name || strcmp(name, "cpu") == 0)
        return;
    driver.is_hip = strcmp(name, "hip") == 0;
    driver.simulator = tow_sim_find();
    driver.platform = driver.simulator ? NATIVE_SIMULATOR : NATIVE_GPU;
    driver.library = dlopen(driver.is_hip ? "libamdhip64.so.7" : "libcuda.so.1", RTLD_NOW);
    if (!driver.library && driver.is_hip)
        driver.library = dlopen("libamdhip64.so.6", RTLD_NOW);
}

native_platform native_platform_in_use(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_driver);
    return driver.platform;
}

const tow_sim *native_simulator(void) {
    return native_platform_in_use() == NATIVE_SIMULATOR ? driver.simulator : NULL;
}

bool native_split_device(void) {
    return (native_platform_in_use() == NATIVE_CPU || !driver.is_hip) &&
           setenv("TOWPATH_SPLIT_DEVICE", "2", 1) == 0;
}

void *native_function(const char *cuda_name, const char *hip_name) {
    CHECK(native_platform_in_use() != NATIVE_CPU && driver.library);
    /* The library that forwards HIP to CUDA leads on to CUDA's own functions. */
    const char *name = driver.is_hip && hip_name ? hip_name : cuda_name;
    void *function = dlsym(driver.library, name);
    if (!function && driver.is_hip && !hip_name)
        test_skip("this test has no HIP form of %s", cuda_name);
    CHECK_THAT(function, "the driver has no %s", name);
    return function;
}

void native_check(const char *name, int code) {
    CHECK_THAT(code == 0, "%s gave error %d", name, code);
}

static bool is_default_stream(const tow_stream *stream) {
    return tow_stream_native(stream) == TOW_NATIVE_LEGACY ||
           tow_stream_native(stream) == TOW_NATIVE_PER_THREAD;
}

void native_enter(const tow_stream *stream) {
    int device = tow_stream_device(stream);
    void *context;
    if (native_platform_in_use() != NATIVE_CPU && driver.is_hip) {
        NATIVE_CHECK("hipSetDevice", "hipSetDevice", (int), device);
        return;
    }
    if (is_default_stream(stream))
        NATIVE_CHECK("cuDevicePrimaryCtxRetain", NULL, (void **, int), &context, device);
    else
        NATIVE_CHECK("cuStreamGetCtx", NULL, (void *, void **), tow_stream_native(stream), &context);
    NATIVE_CHECK("cuCtxPushCurrent_v2", NULL, (void *), context);
}

void native_leave(const tow_stream *stream) {
    void *context;
    if (driver.is_hip)
        return;
    NATIVE_CHECK("cuCtxPopCurrent_v2", NULL, (void **), &context);
    if (is_default_stream(stream))
        NATIVE_CHECK("cuDevicePrimaryCtxRelease_v2", NULL, (int), tow_stream_device(stream));
}

void *native_stream_create(const tow_stream *beside) {
    const unsigned non_blocking = 1;
    void *native;
    native_enter(beside);
    NATIVE_CHECK("cuStreamCreate", "hipStreamCreateWithFlags", (void **, unsigned), &native, non_blocking);
    native_leave(beside);
    return native;
}

void native_stream_destroy(void *native) {
    NATIVE_CHECK("cuStreamDestroy_v2", "hipStreamDestroy", (void *), native);
}

void native_capture_begin(const tow_stream *stream) {
    const int global_mode = 0;
    native_enter(stream);
    NATIVE_CHECK("cuStreamBeginCapture_v2", "hipStreamBeginCapture", (void *, int), tow_stream_native(stream),
                 global_mode);
    native_leave(stream);
}

static void *end_capture(const tow_stream *stream) {
    void *graph;
    NATIVE_CHECK("cuStreamEndCapture", "hipStreamEndCapture", (void *, void **), tow_stream_native(stream),
                 &graph);
    return graph;
}

void native_capture_discard(const tow_stream *stream) {
    native_enter(stream);
    NATIVE_CHECK("cuGraphDestroy", "hipGraphDestroy", (void *), end_capture(stream));
    native_leave(stream);
}

void *native_capture_end(const tow_stream *stream) {
    void *executable;
    native_enter(stream);
    void *graph = end_capture(stream);
    NATIVE_CHECK("cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags",
                 (void **, void *, unsigned long long), &executable, graph, 0);
    NATIVE_CHECK("cuGraphDestroy", "hipGraphDestroy", (void *), graph);
    native_leave(stream);
    return executable;
}

void native_graph_launch(void *graph, const tow_stream *stream) {
    native_enter(stream);
    NATIVE_CHECK("cuGraphLaunch", "hipGraphLaunch", (void *, void *), graph, tow_stream_native(stream));
    native_leave(stream);
}

void native_graph_destroy(void *graph) {
    NATIVE_CHECK("cuGraphExecDestroy", "hipGraphExecDestroy", (void *), graph);
}
