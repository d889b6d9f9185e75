/* Reads from a kernel's machine code what the Sanitizer API does not tell: which accesses are volatile or
 * atomic enough to carry a flag from one kernel to another, and whether it reaches memory by means that
 * cannot be patched. The encodings are those of compute capability 7.0 to 12.0. */
#ifndef CHECK_DRIVER_INSTRUCTIONS_H
#define CHECK_DRIVER_INSTRUCTIONS_H

#include "check/support/heap.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct code_facts {
    char *name;
    bool is_kernel;       /* else a function that any kernel of the module may call */
    bool uses_tensor_map; /* or a texture or surface */
    bool has_async_copy;
    uint32_t *flag_offsets;
    size_t flag_count;
} code_facts;

typedef struct module_facts {
    code_facts *functions; /* only those with something to tell */
    size_t count;
    LIST(char *) variables; /* the names of those in global memory */
    bool has_state;         /* a second copy would differ: in a variable, a texture or a function's address */
} module_facts;

/* Fills `facts` from a cubin; false, with no facts, if it is not one. */
bool instructions_read(const void *cubin, size_t bytes, module_facts *facts);
void instructions_free(module_facts *facts);

#endif
