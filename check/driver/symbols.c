#include "check/driver/symbols.h"

#include "check/events.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    REASON_BYTES = 512
};

nvidia_symbols nvidia;

static bool refuse(const char *advice) {
    char reason[REASON_BYTES];
    snprintf(reason, sizeof reason, "%s; %s", dlerror(), advice);
    check_trouble(reason);
    return false;
}

static bool find_all(void *library, const char *const *names, void **const *places, size_t count) {
    for (size_t i = 0; library && i < count; i++) {
        *places[i] = dlsym(library, names[i]);
        if (!*places[i])
            return false;
    }
    return library;
}

#define NAME(name) #name,
#define PLACE(name) (void **)&nvidia.name,
#define FIND_ALL(library, SYMBOLS)                                                            \
    find_all(library, (const char *const[]){SYMBOLS(NAME)}, (void **const[]){SYMBOLS(PLACE)}, \
             sizeof((const char *[]){SYMBOLS(NAME)}) / sizeof(char *))

bool symbols_load(void) {
    const char *path = getenv("TOWPATH_SANITIZER_LIBRARY");
    if (!FIND_ALL(dlopen(path && path[0] ? path : "libsanitizer-public.so", RTLD_NOW), SANITIZER_SYMBOLS))
        return refuse("install NVIDIA's Sanitizer library with: pip install 'towpath[check]'");
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!FIND_ALL(driver, DRIVER_SYMBOLS))
        return refuse("the checker needs a driver for CUDA 12.3 or later");
#define FIND(name) *(void **)&nvidia.name = dlsym(driver, #name);
    LATER_SYMBOLS(FIND)
    return true;
}

bool symbols_succeeded(const char *function, int result) {
    if (result == 0)
        return true;
    char reason[REASON_BYTES];
    snprintf(reason, sizeof reason, "the checker's own call to %s failed with error %d", function, result);
    check_trouble(reason);
    return false;
}
