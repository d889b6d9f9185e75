/* Uploads a table and reads it on another stream with no wait, as cuFFT does between a plan and its first
 * use. With any argument the upload is asynchronous. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    TABLE_BYTES = 8,
    NON_BLOCKING = 1
};

typedef int (*driver_call)(uint64_t, uint64_t, uint64_t, uint64_t);

static void call(const char *name, uint64_t first, uint64_t second, uint64_t third, uint64_t fourth) {
    void *symbol = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    driver_call function;
    memcpy(&function, (const void *)&symbol, sizeof function);
    if (!symbol || function(first, second, third, fourth) != 0)
        abort();
}

int main(int count, char **arguments) {
    (void)arguments;
    uint64_t context = 0, stream = 0, table = 0, result = 0, values = 0;
    call("cuInit", 0, 0, 0, 0);
    call("cuDevicePrimaryCtxRetain", (uintptr_t)&context, 0, 0, 0);
    call("cuCtxSetCurrent", context, 0, 0, 0);
    call("cuStreamCreate", (uintptr_t)&stream, NON_BLOCKING, 0, 0);
    call("cuMemAlloc_v2", (uintptr_t)&table, TABLE_BYTES, 0, 0);
    call("cuMemAlloc_v2", (uintptr_t)&result, TABLE_BYTES, 0, 0);
    call(count > 1 ? "cuMemcpyHtoDAsync_v2" : "cuMemcpyHtoD_v2", table, (uintptr_t)&values, TABLE_BYTES, 0);
    call("cuMemcpyAsync", result, table, TABLE_BYTES, stream);
    call("cuCtxSynchronize", 0, 0, 0, 0);
    return 0;
}
