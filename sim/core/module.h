/* Device code that a context has loaded: its kernels and its variables. */
#ifndef SIM_CORE_MODULE_H
#define SIM_CORE_MODULE_H

#include "sim/core/context.h"
#include "sim/core/work.h"

/* CUDA numbers a kernel's attributes from 0. */
enum {
    SIM_KERNEL_THREADS,
    SIM_KERNEL_SHARED_BYTES,
    SIM_KERNEL_CONSTANT_BYTES,
    SIM_KERNEL_LOCAL_BYTES,
    SIM_KERNEL_REGISTERS,
    SIM_KERNEL_PTX_TARGET,
    SIM_KERNEL_BINARY_TARGET,
    SIM_KERNEL_DYNAMIC_SHARED_BYTES = 8,
    SIM_KERNEL_CARVEOUT,
    SIM_KERNEL_NEEDS_CLUSTER,
    SIM_KERNEL_CLUSTER, /* and the next two */
    SIM_KERNEL_ALLOWS_LARGE_CLUSTERS = 14,
    SIM_KERNEL_ATTRIBUTES = 16,
};

typedef struct sim_function {
    void *handle;
    struct sim_module *module;
    const tow__host_kernel *host_code; /* One of these two is null. */
    const ptx_kernel *code;
    int attributes[SIM_KERNEL_ATTRIBUTES];
} sim_function;

typedef struct sim_module {
    void *handle;
    sim_context *context;
    ptx_module *code;    /* null for Towpath's own kernels, compiled for the host */
    uint64_t *addresses; /* of its variables */
    bool owns_managed;
    LIST(sim_function *) functions;
} sim_module;

/* Loads into the current context. `managed` may be null. Otherwise it has a place for each variable, and
 * keeps the addresses of the managed ones, so that every device's module shares them. */
sim_code sim_module_create(sim_module **out_module, ptx_module *code, uint64_t *managed);

/* `is_own` says that the image holds Towpath's kernels, which are then taken as compiled for the host. */
sim_code sim_module_load(void **out_handle, const void *image, bool is_own);
sim_code sim_module_unload(const void *handle);
void sim_module_end_context(const sim_context *context);

sim_code sim_module_function(void **out_handle, const void *module_handle, const char *name);

/* Either output may be null. */
sim_code sim_module_variable(uint64_t *out_address, size_t *out_bytes, const void *module_handle,
                             const char *name);

sim_code sim_function_attribute(const void *handle, int attribute, int *value, bool sets);

#endif
