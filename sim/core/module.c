#include "sim/core/module.h"

#include "sim/core/capture.h"
#include "sim/core/device.h"
#include "sim/core/handle.h"
#include "sim/core/image.h"
#include "sim/core/memory.h"

#include <string.h>

/* The PTX does not say how many registers a GPU would give a thread. This many never limit a launch. */
#define REGISTERS 32

/* ---- Variables --------------------------------------------------------------------------------------- */

static size_t variable_count(const sim_module *module) {
    return module->code ? ptx_module_contents(module->code)->variable_count : 0;
}

static void free_variables(const sim_module *module) {
    for (size_t i = 0; i < variable_count(module); i++) {
        sim_block *block = sim_block_at(module->addresses[i]);
        if (block && (block->kind != SIM_MANAGED || module->owns_managed)) {
            sim_block_note_free(block, 0);
            sim_memory_discard(block);
        }
    }
    free(module->addresses);
}

/* Each variable is an allocation of its own, so that running off its end is a fault. */
static sim_code allocate_variables(sim_module *module, uint64_t *managed) {
    const ptx_contents *contents = ptx_module_contents(module->code);
    module->addresses = heap_zeroed((contents->variable_count + 1) * sizeof *module->addresses);
    for (size_t i = 0; i < contents->variable_count; i++) {
        const ptx_variable *variable = &contents->variables[i];
        module->addresses[i] = managed ? managed[i] : 0;
        if (module->addresses[i])
            continue;
        uint64_t bytes = variable->bytes ? variable->bytes : 1;
        sim_block *block = sim_memory_take(variable->kind == PTX_VARIABLE_MANAGED ? SIM_MANAGED : SIM_PLAIN,
                                           module->context->device, bytes);
        if (!block)
            return SIM_OUT_OF_MEMORY;
        block->context = block->kind == SIM_MANAGED ? NULL : module->context;
        block->is_variable = true;
        sim_block_note_allocation(block, bytes, 0);
        module->addresses[i] = block->range.start;
    }
    check_device_begin();
    for (size_t i = 0; i < contents->variable_count; i++) {
        if (managed && managed[i])
            continue;
        ptx_variable_initialize(module->code, i, module->addresses,
                                sim_block_at(module->addresses[i])->bytes);
        if (managed && contents->variables[i].kind == PTX_VARIABLE_MANAGED)
            managed[i] = module->addresses[i];
    }
    check_device_end();
    return SIM_OK;
}

sim_code sim_module_variable(uint64_t *out_address, size_t *out_bytes, const void *module_handle,
                             const char *name) {
    SIM_NEED(name);
    SIM_FIND(sim_module, module, SIM_MODULE, module_handle);
    for (size_t i = 0; i < variable_count(module); i++) {
        const ptx_variable *variable = &ptx_module_contents(module->code)->variables[i];
        if (strcmp(variable->name, name) != 0)
            continue;
        if (out_address)
            *out_address = module->addresses[i];
        if (out_bytes)
            *out_bytes = variable->bytes;
        return SIM_OK;
    }
    return SIM_NOT_FOUND;
}

/* ---- Lifetime ---------------------------------------------------------------------------------------- */

sim_code sim_module_create(sim_module **out_module, ptx_module *code, uint64_t *managed) {
    sim_context *context;
    SIM_TRY(sim_context_current(&context));
    sim_module *module = heap_zeroed(sizeof *module);
    *module = (sim_module){.context = context, .code = code, .owns_managed = !managed};
    if (code && allocate_variables(module, managed) != SIM_OK) {
        free_variables(module);
        free(module);
        return SIM_OUT_OF_MEMORY;
    }
    module->handle = sim_handle_open(SIM_MODULE, module);
    sim.counts.modules++;
    sim.counts.blocking_calls++;
    *out_module = module;
    return SIM_OK;
}

sim_code sim_module_load(void **out_handle, const void *image, bool is_own) {
    sim_context *context;
    sim_module *module;
    ptx_module *code = NULL;
    SIM_NEED(out_handle && image);
    SIM_TRY(sim_context_current(&context));
    SIM_TRY(sim_capture_forbid_unsafe_call());
    if (!is_own)
        SIM_TRY(sim_image_read_whole(&code, image, "a module"));
    SIM_TRY(sim_module_create(&module, code, NULL));
    *out_handle = module->handle;
    return SIM_OK;
}

static void unload(sim_module *module) {
    for (size_t i = 0; i < module->functions.count; i++) {
        sim_handle_close(SIM_FUNCTION, module->functions.items[i]->handle);
        free(module->functions.items[i]);
    }
    free_variables(module);
    free((void *)module->functions.items);
    free(module);
    sim.counts.modules--;
    sim.counts.blocking_calls++;
}

sim_code sim_module_unload(const void *handle) {
    SIM_FIND(sim_module, module, SIM_MODULE, handle);
    sim_handle_close(SIM_MODULE, handle);
    if (variable_count(module))
        sim_context_drain(module->context);
    unload(module);
    return SIM_OK;
}

void sim_module_end_context(const sim_context *context) {
    size_t cursor = 0;
    for (sim_module *module; (module = sim_handle_next(SIM_MODULE, &cursor));) {
        if (module->context != context)
            continue;
        sim_handle_close(SIM_MODULE, module->handle);
        unload(module);
    }
}

/* ---- Kernels ----------------------------------------------------------------------------------------- */

static void set_attributes(sim_function *function) {
    int *attributes = function->attributes;
    const ptx_kernel *code = function->code;
    attributes[SIM_KERNEL_THREADS] = code && code->max_threads && code->max_threads < SIM_BLOCK_THREADS
                                         ? (int)code->max_threads
                                         : SIM_BLOCK_THREADS;
    attributes[SIM_KERNEL_REGISTERS] = REGISTERS;
    attributes[SIM_KERNEL_BINARY_TARGET] = sim.settings.capability;
    attributes[SIM_KERNEL_CARVEOUT] = -1;
    if (!code)
        return;
    const ptx_contents *contents = ptx_module_contents(function->module->code);
    attributes[SIM_KERNEL_PTX_TARGET] = (int)contents->target;
    attributes[SIM_KERNEL_SHARED_BYTES] = (int)code->shared_bytes;
    attributes[SIM_KERNEL_LOCAL_BYTES] = (int)code->local_bytes;
    attributes[SIM_KERNEL_DYNAMIC_SHARED_BYTES] =
        code->shared_bytes < SIM_USUAL_SHARED_BYTES ? SIM_USUAL_SHARED_BYTES - (int)code->shared_bytes : 0;
    for (size_t i = 0; i < contents->variable_count; i++)
        attributes[SIM_KERNEL_CONSTANT_BYTES] +=
            contents->variables[i].kind == PTX_VARIABLE_CONSTANT ? (int)contents->variables[i].bytes : 0;
    for (int axis = 0; axis < 3; axis++)
        attributes[SIM_KERNEL_CLUSTER + axis] = (int)code->required_cluster[axis];
}

sim_code sim_module_function(void **out_handle, const void *module_handle, const char *name) {
    ptx_error error;
    SIM_NEED(out_handle && name);
    SIM_FIND(sim_module, module, SIM_MODULE, module_handle);
    sim_function found = {.module = module,
                          .host_code = module->code ? NULL : tow__host_kernel_find(name),
                          .code = module->code ? ptx_module_find_kernel(module->code, name) : NULL};
    if (!found.host_code && !module->code)
        sim_stop(name, "it is machine code for AMD's GPUs. Queue a host function in its place");
    if (!found.host_code && !found.code)
        return SIM_NOT_FOUND;
    for (size_t i = 0; i < module->functions.count; i++) {
        *out_handle = module->functions.items[i]->handle;
        if (module->functions.items[i]->code == found.code &&
            module->functions.items[i]->host_code == found.host_code)
            return SIM_OK;
    }
    *out_handle = NULL;
    if (found.code && !ptx_kernel_prepare(found.code, &error))
        return sim_complain(SIM_INVALID_PTX, "%s, at %s", error.text, error.where);
    sim_function *function = memcpy(heap_zeroed(sizeof found), &found, sizeof found);
    set_attributes(function);
    *out_handle = function->handle = sim_handle_open(SIM_FUNCTION, function);
    LIST_PUSH(module->functions, function);
    return SIM_OK;
}

sim_code sim_function_attribute(const void *handle, int attribute, int *value, bool sets) {
    SIM_NEED(value);
    SIM_FIND(sim_function, function, SIM_FUNCTION, handle);
    if (attribute < (sets ? SIM_KERNEL_DYNAMIC_SHARED_BYTES : 0) || attribute >= SIM_KERNEL_ATTRIBUTES)
        return sim_complain(SIM_INVALID_VALUE, "a kernel has no attribute %d that can be %s", attribute,
                            sets ? "set" : "read");
    if (sets && attribute == SIM_KERNEL_DYNAMIC_SHARED_BYTES &&
        (*value < 0 || *value > SIM_MOST_SHARED_BYTES - function->attributes[SIM_KERNEL_SHARED_BYTES]))
        return sim_complain(SIM_INVALID_VALUE, "a block can have at most %d bytes of shared memory",
                            SIM_MOST_SHARED_BYTES);
    *(sets ? &function->attributes[attribute] : value) = sets ? *value : function->attributes[attribute];
    return SIM_OK;
}
