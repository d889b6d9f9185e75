/* The runtime's calls that can also describe a graph's node, by being given sim_draft_stream. */
#ifndef SIM_RUNTIME_CALLS_H
#define SIM_RUNTIME_CALLS_H

#include "sim/core/launch.h"
#include "sim/runtime/entry.h"

#define SIM_ANY_DIRECTION 4

/* cudaPos or cudaExtent, cudaPitchedPtr, and cudaMemcpy3DParms. */
typedef struct sim_box {
    size_t x, y, z;
} sim_box;

typedef struct sim_pitched {
    uint64_t address;
    size_t pitch, width, rows;
} sim_pitched;

typedef struct sim_box_end {
    const void *array;
    sim_box corner;
    sim_pitched memory;
} sim_box_end;

typedef struct sim_box_copy {
    sim_box_end src, dst;
    sim_box extent;
    unsigned direction;
} sim_box_copy;

/* `form` is as for sim_copy(). */
sim_code sim_runtime_copy(uint64_t dst, uint64_t src, size_t bytes, unsigned direction, const void *stream,
                          unsigned form);
sim_code sim_runtime_copy_box(const sim_box_copy *copy, const void *stream, unsigned form);
sim_code sim_runtime_copy_to_symbol(const void *symbol, uint64_t src, size_t bytes, size_t offset,
                                    unsigned direction, const void *stream, unsigned form);
sim_code sim_runtime_copy_from_symbol(uint64_t dst, const void *symbol, size_t bytes, size_t offset,
                                      unsigned direction, const void *stream, unsigned form);

/* The request names its kernel in `given_as`. */
sim_code sim_runtime_launch(sim_launch_request request, const sim_launch_attribute *attributes,
                            unsigned count);

#endif
