/* CUDA exports each call that can use the default stream twice: in the second form, stream 0 is the thread's.
 */
#ifndef SIM_CUDA_ENTRY_H
#define SIM_CUDA_ENTRY_H

#include "sim/core/entry.h"

#define SIM_CUDA_VERSION 13000
#define SIM_FIND_PER_THREAD 2

int cuGetErrorString(int code, const char **meaning);

/* What cuGetProcAddress() does. */
sim_code sim_cuda_find_function(const char *name, void **out_function, int version, uint64_t flags,
                                int *out_status);

#define STREAM_ENTRY(name, parameters, work) \
    ENTRY(name, parameters, work) ENTRY(name##_ptsz, parameters, work)
#define PLAIN_ENTRY(name, parameters, work) ENTRY(name, parameters, work) ENTRY(name##_ptds, parameters, work)

#endif
