/* The work of one node, in one launch of a graph. */
#ifndef CHECK_DRIVER_CALLS_GRAPH_STEP_H
#define CHECK_DRIVER_CALLS_GRAPH_STEP_H

#include "check/driver/calls/graph_shape.h"
#include "check/driver/modules.h"

typedef struct graph_step {
    /* The driver will not say the same of an executable graph's own nodes. */
    Sanitizer_GraphNodeLaunchData told;
    const char *name; /* of a kernel */
    unsigned flags;
    known_kernel *kernel; /* or null */
    recording *recorded;  /* of a kernel, or null */

    /* The rest is for a kernel that uses tensor maps. */
    shape_position position; /* zero unless the graph is told by its edges */
    char *packed;            /* its arguments, or null */
    /* Launches that cannot be told apart are lookalikes, and each may have been given another's arguments. */
    struct graph_step *previous_lookalike, *next_lookalike;
    bool are_maps_told;
    mapped_access *maps; /* once it is told, or null */
} graph_step;

typedef LIST(graph_step) graph_steps;

static inline bool step_uses_maps(const graph_step *step) {
    return step->kernel && (step->kernel->traits & CODE_USES_MAPS);
}

#endif
