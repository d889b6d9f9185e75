/* Random copies, fills and batches give the reference's bytes by every route, and touch no others. */
#include "support/copy_model.h"
#include "support/native.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct setting {
    const char *name;
    tow_runtime_options options;
    bool no_kernels;
    int64_t arena_bytes;
    int64_t steps;
} setting;

enum {
    SMALL = 48 << 10,
    LARGE = 2 << 20 /* so that copies outgrow the kernels that work straight on pinned memory */
};

static const setting settings[] = {
    {"defaults", {0}, false, SMALL, 500},
    {"no peers", {.peer_policy = TOW_PEERS_DISABLED}, false, SMALL, 200},
    {"tiny staging", {.peer_policy = TOW_PEERS_DISABLED, .staging_limit = 4096}, false, SMALL, 150},
    {"no pinning",
     {.peer_policy = TOW_PEERS_DISABLED, .pinned_limit = 1, .staging_limit = 32768},
     false,
     SMALL,
     150},
    {"no kernels", {.staging_limit = 32768}, true, SMALL, 100},
    {"no kernels or peers", {.peer_policy = TOW_PEERS_DISABLED}, true, SMALL, 60},
    {"large", {.peer_policy = TOW_PEERS_DISABLED, .staging_limit = 1 << 20}, false, LARGE, 30},
};

int main(int argc, char **argv) {
    tow_backend backend = test_backend();
    uint64_t first_seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    int64_t routes[TOW_ROUTE_PIPELINE + 1] = {0}, overlaps = 0, bad_indices = 0;
    if (native_platform_in_use() != NATIVE_SIMULATOR)
        native_split_device();
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        copy_model model;
        tow_runtime_options options = settings[i].options;
        options.size = sizeof options;
        setenv("TOWPATH_KERNELS", settings[i].no_kernels ? "0" : "1", 1);
        printf("%s\n", settings[i].name);
        fflush(stdout);
        model_open(&model, &options, first_seed + i, settings[i].arena_bytes);
        /* Few copies take the pitched route, and nearly all of those are made where there are no kernels. */
        model_run(&model, settings[i].no_kernels ? settings[i].steps : test_scaled(settings[i].steps));
        for (tow_route route = TOW_ROUTE_NOTHING; route <= TOW_ROUTE_PIPELINE; route++)
            routes[route] += model.routes[route];
        overlaps += model.overlaps;
        bad_indices += model.bad_indices;
        model_close(&model);
    }
    tow_route last = backend == TOW_BACKEND_CPU ? TOW_ROUTE_HOST : TOW_ROUTE_PIPELINE;
    for (tow_route route = TOW_ROUTE_NOTHING; route <= last; route++)
        CHECK_THAT(routes[route] > 0, "route %u was never taken", route);
    CHECK(overlaps > 0 && bad_indices > 0);
    return 0;
}
