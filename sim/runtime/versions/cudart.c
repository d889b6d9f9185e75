/* libcudart.so.12 and .13, by the value of MAJOR. Each has the functions whose arguments differ between the
 * two. The rest, and the _v2 forms that these call, are in the simulated driver's library, which the loader
 * finds them in. */
#include "sim/core/pool.h"
#include "sim/runtime/entry.h"

void tow_sim_set_runtime_version(int version);

__attribute__((constructor)) static void announce(void) {
    tow_sim_set_runtime_version(MAJOR == 12 ? 12080 : SIM_CUDA_VERSION);
}

/* CUDA 13 has the _v2 form under the plain name. CUDA 12 has older parameters there, and `filled` passes them
 * on. */
#if MAJOR == 12
#define FORWARD(name, suffix, parameters, arguments, old_parameters, filled) \
    int name##_v2##suffix parameters;                                        \
    SIM_EXPORT int name##suffix old_parameters {                             \
        return name##_v2##suffix filled;                                     \
    }
#else
#define FORWARD(name, suffix, parameters, arguments, old_parameters, filled) \
    int name##_v2##suffix parameters;                                        \
    SIM_EXPORT int name##suffix parameters {                                 \
        return name##_v2##suffix arguments;                                  \
    }
#endif

#define PLAIN(name, ...) FORWARD(name, , __VA_ARGS__)
#define WITH_STREAM(name, ...) FORWARD(name, , __VA_ARGS__) FORWARD(name, _ptsz, __VA_ARGS__)

#define EDGE_ENTRY(name)                                                                      \
    PLAIN(name, (void *graph, void *from, void *to, void *edges, size_t count),               \
          (graph, from, to, edges, count), (void *graph, void *from, void *to, size_t count), \
          (graph, from, to, NULL, count))
EDGE_ENTRY(cudaGraphAddDependencies)
EDGE_ENTRY(cudaGraphRemoveDependencies)

#define NEIGHBOUR_ENTRY(name)                                                                       \
    PLAIN(name, (void *node, void *nodes, void *edges, size_t *count), (node, nodes, edges, count), \
          (void *node, void *nodes, size_t *count), (node, nodes, NULL, count))
NEIGHBOUR_ENTRY(cudaGraphNodeGetDependencies)
NEIGHBOUR_ENTRY(cudaGraphNodeGetDependentNodes)

PLAIN(cudaGraphGetEdges, (void *graph, void *from, void *to, void *edges, size_t *count),
      (graph, from, to, edges, count), (void *graph, void *from, void *to, size_t *count),
      (graph, from, to, NULL, count))
PLAIN(cudaGraphAddNode, (void *node, void *graph, void *after, void *edges, size_t count, void *any),
      (node, graph, after, edges, count, any),
      (void *node, void *graph, void *after, size_t count, void *any), (node, graph, after, NULL, count, any))
WITH_STREAM(cudaStreamUpdateCaptureDependencies,
            (void *stream, void *nodes, void *edges, size_t count, unsigned flags),
            (stream, nodes, edges, count, flags), (void *stream, void *nodes, size_t count, unsigned flags),
            (stream, nodes, NULL, count, flags))
WITH_STREAM(cudaMemPrefetchAsync,
            (void *address, size_t bytes, sim_location location, unsigned flags, void *stream),
            (address, bytes, location, flags, stream),
            (void *address, size_t bytes, int device, void *stream),
            (address, bytes, (sim_location){1, device}, 0, stream))
WITH_STREAM(cudaMemcpyBatchAsync,
            (void *dsts, void *srcs, void *sizes, size_t count, void *attributes, void *firsts,
             size_t attribute_count, void *stream),
            (dsts, srcs, sizes, count, attributes, firsts, attribute_count, stream),
            (void *dsts, void *srcs, void *sizes, size_t count, void *attributes, void *firsts,
             size_t attribute_count, size_t *failed, void *stream),
            (dsts, srcs, sizes, count, attributes, firsts, attribute_count, stream))
