/* Apart from check.c, so that a unit test links no more of the library than it uses. */
#include "support/check.h"

#include <stdlib.h>
#include <string.h>

tow_backend test_backend(void) {
    const char *name = getenv("TOWPATH_BACKEND");
    CHECK_THAT(name, "set TOWPATH_BACKEND to cpu, cuda or hip");
    tow_backend backend = strcmp(name, "cuda") == 0  ? TOW_BACKEND_CUDA
                          : strcmp(name, "hip") == 0 ? TOW_BACKEND_HIP
                                                     : TOW_BACKEND_CPU;
    /* With the default of 8 hardware queues, a stalled stream holds up others that share its queue. */
    CHECK(setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0) == 0);
    tow_backend_info info = {.size = sizeof info};
    CHECK_OK(tow_backend_query(backend, &info));
    if (info.status == TOW_ERROR_UNAVAILABLE)
        test_skip_without_gpu(info.reason);
    CHECK_THAT(info.status == TOW_OK, "%s", info.reason);
    return backend;
}
