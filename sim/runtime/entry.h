/* Defines the functions of CUDA's runtime API. They are in the simulated driver's library, beside the core
 * that they share with it. libcudart.so.12 and .13 load that library, and add the few functions in which they
 * differ. */
#ifndef SIM_RUNTIME_ENTRY_H
#define SIM_RUNTIME_ENTRY_H

#include "sim/core/context.h"
#include "sim/cuda/entry.h"

/* The errors that only the runtime has. The rest have the driver's numbers. */
enum {
    SIM_INVALID_CONFIGURATION = 9,
    SIM_INVALID_PITCH = 12,
    SIM_INVALID_SYMBOL = 13,
    SIM_INVALID_DIRECTION = 21,
    SIM_MISSING_CONFIGURATION = 52,
    SIM_INVALID_FUNCTION = 98,
    SIM_UNSUPPORTED_LIMIT = 215,
};

/* Of the libcudart that the program loaded, such as 13000. */
int sim_runtime_version(void);

/* Keeps an error for cudaGetLastError(), and returns it. */
int sim_runtime_remember(sim_code code);

#define LISTED(...) __VA_ARGS__
#define RUNTIME_CALL(name, needs, work) sim_runtime_remember(SIM_CALL(name, needs, work))
#define IN_CONTEXT(work) THEN(sim_context_enter_primary(-1), work)

/* For the calls that need no context, and still work after a sticky fault. */
#define CALM_RUNTIME_ENTRY(name, parameters, work)          \
    SIM_EXPORT int name parameters {                        \
        return RUNTIME_CALL(#name, SIM_NEEDS_DRIVER, work); \
    }

#define RUNTIME_ENTRY(name, parameters, work)                           \
    SIM_EXPORT int name parameters {                                    \
        return RUNTIME_CALL(#name, SIM_NEEDS_HEALTH, IN_CONTEXT(work)); \
    }

#define RUNTIME_STREAM_ENTRY(name, parameters, work) \
    RUNTIME_ENTRY(name, parameters, work) RUNTIME_ENTRY(name##_ptsz, parameters, work)
#define RUNTIME_PLAIN_ENTRY(name, parameters, work) \
    RUNTIME_ENTRY(name, parameters, work) RUNTIME_ENTRY(name##_ptds, parameters, work)

#endif
