/* The kernels and variables that nvcc's start-up code registers, by their addresses on the host. A context
 * loads the code of one when it first needs it. */
#ifndef SIM_RUNTIME_SYMBOLS_H
#define SIM_RUNTIME_SYMBOLS_H

#include "sim/ptx/ptx.h"
#include "sim/runtime/entry.h"

/* `pointer` may also be a cudaKernel_t, or a handle of the driver's. */
sim_code sim_symbol_function(void **out_handle, const void *pointer);

/* The address of `bytes` at `offset` in a variable. `out_bytes`, which may be null, gets the variable's size.
 */
sim_code sim_symbol_address(uint64_t *out_address, size_t *out_bytes, const void *pointer, size_t offset,
                            size_t bytes);

/* The kernels and variables of a library, which have no addresses on the host. The two searches give a
 * `pointer` for the functions above, or null. */
typedef struct sim_program sim_program;
sim_program *sim_program_create(ptx_module *code);
void sim_program_destroy(sim_program *owner);
const void *sim_program_find(const sim_program *owner, const char *name, bool is_kernel);
const void *sim_program_kernel(const sim_program *owner, size_t place);

#endif
