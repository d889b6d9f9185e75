/* Checks a launch against its kernel and the device, and queues it. */
#ifndef SIM_CORE_LAUNCH_H
#define SIM_CORE_LAUNCH_H

#include "sim/core/code.h"
#include "sim/core/work.h"

typedef struct sim_launch_request {
    const void *function; /* its handle */
    const void *given_as; /* the program's own pointer for it, or null if that is the handle */
    sim_shape shape;
    const void *stream;
    void **arguments, **extra; /* a pointer to each argument, or CUDA's list that gives them packed */
} sim_launch_request;

enum {
    SIM_COOPERATIVE_ATTRIBUTE = 2,
    SIM_CLUSTER_ATTRIBUTE = 4,
    SIM_OVERLAP_ATTRIBUTE = 6,
    SIM_PROGRAMMATIC_EVENT_ATTRIBUTE = 7,
    SIM_COMPLETION_EVENT_ATTRIBUTE = 12,
};

/* CUlaunchAttribute and cudaLaunchAttribute. */
typedef struct sim_launch_attribute {
    int id;
    union {
        char room[64];
        int flag;
        sim_extent cluster;
        const void *event;
    };
} sim_launch_attribute;

sim_code sim_launch(const sim_launch_request *request);
sim_code sim_launch_with(sim_launch_request request, const sim_launch_attribute *attributes, unsigned count);

/* How many blocks of the kernel fit on one multiprocessor. */
sim_code sim_launch_occupancy(int *out_blocks, const void *function, int threads, size_t shared_bytes);

#endif
