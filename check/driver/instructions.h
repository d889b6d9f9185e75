/* Reads from a kernel's machine code what the Sanitizer API does not tell: which accesses are volatile or
 * atomic enough to carry a flag from one kernel to another, whether it waits for the previous kernel, and
 * whether it reaches memory by means that cannot be patched. The encodings are those of compute
 * capability 7.0 to 12.0. */
#ifndef CHECK_DRIVER_INSTRUCTIONS_H
#define CHECK_DRIVER_INSTRUCTIONS_H

#include "check/support/heap.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CODE_LOADS_BY_MAP = 1,
    CODE_STORES_BY_MAP = 2,
    CODE_USES_TEXTURES = 4, /* or surfaces */
    CODE_COPIES_ASYNC = 8,
    CODE_AWAITS_PREVIOUS = 16, /* as cudaGridDependencySynchronize() does */
    /* It fences, or has a strong load that is volatile, atomic or perhaps in a loop. Otherwise its strong
     * loads may be only the hint of __ldcg(). */
    CODE_MAY_POLL = 32,
    CODE_TRIGGERS_NEXT = 64, /* as cudaTriggerProgrammaticLaunchCompletion() does */
    CODE_SYSTEM_ATOMICS = 128,
    CODE_REDUCES_BY_MAP = 256, /* Some of its stores through maps are atomic. */
    CODE_MULTIPLIES = 512,     /* It multiplies matrices with Hopper's wgmma instruction. */
    CODE_REDUCES = 1024,       /* It has atomics with no result, which alone may go to a multicast address. */
    CODE_USES_MAPS = CODE_LOADS_BY_MAP | CODE_STORES_BY_MAP,
};

typedef struct code_facts {
    char *name;
    bool is_kernel; /* else a function that any kernel of the module may call */
    unsigned traits;
    uint32_t *flag_offsets;
    size_t flag_count;
} code_facts;

typedef struct module_variable {
    char *name;
    bool is_managed;
} module_variable;

typedef struct module_facts {
    code_facts *functions; /* only those with something to tell */
    size_t count;
    LIST(module_variable) variables; /* those in global memory */
    int architecture;                /* 90 for compute capability 9.0 */
} module_facts;

/* Fills `facts` from a cubin; false, with no facts, if it is not one. */
bool instructions_read(const void *cubin, size_t bytes, module_facts *facts);
void instructions_free(module_facts *facts);

#endif
