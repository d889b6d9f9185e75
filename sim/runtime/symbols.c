#include "sim/runtime/symbols.h"

#include "check/support/map.h"
#include "sim/core/block.h"
#include "sim/core/image.h"
#include "sim/core/memory.h"
#include "sim/core/module.h"

/* The device code of one source file, or of all that were linked together, or of a library. */
typedef struct sim_program {
    const void *image;
    bool is_unregistered;
    ptx_module *code;
    uint64_t *managed;
    number_map modules; /* their handles, by the context's id */
    LIST(struct symbol *) symbols;
} program;

typedef struct symbol {
    program *owner;
    const char *name;
    bool is_kernel;
    void **managed_pointer; /* through which the host reaches a managed variable */
    struct symbol *earlier; /* Several files may register the same instance of a template. */
} symbol;

/* What nvcc's code registers is never freed, since the destructors of static objects may still use it. */
static LIST(program *) programs;
static number_map symbols;

static symbol *find(const void *pointer) {
    symbol *found = map_get(&symbols, (uintptr_t)pointer);
    while (found && found->owner->is_unregistered && found->earlier)
        found = found->earlier;
    return found;
}

static void add(program *owner, const void *pointer, symbol fields) {
    symbol *added = memcpy(heap_zeroed(sizeof fields), &fields, sizeof fields);
    added->owner = owner;
    added->earlier = pointer ? map_put(&symbols, (uintptr_t)pointer, added) : NULL;
    map_put(&symbols, (uintptr_t)added, added);
    LIST_PUSH(owner->symbols, added);
}

static sim_code load(void **out_module, const symbol *wanted) {
    sim_context *context;
    sim_module *module;
    program *owner = wanted->owner;
    SIM_TRY(sim_context_current(&context));
    *out_module = map_get(&owner->modules, context->id);
    if (*out_module)
        return SIM_OK;
    if (!owner->code) {
        char *name = sim_readable_name(wanted->name);
        sim_code code = sim_image_read(&owner->code, owner->image, name);
        free(name);
        SIM_TRY(code);
    }
    if (!owner->managed)
        owner->managed =
            heap_zeroed((ptx_module_contents(owner->code)->variable_count + 1) * sizeof *owner->managed);
    SIM_TRY(sim_module_create(&module, owner->code, owner->managed));
    map_put(&owner->modules, context->id, module->handle);
    *out_module = module->handle;
    return SIM_OK;
}

sim_code sim_symbol_function(void **out_handle, const void *pointer) {
    void *module;
    const symbol *kernel = find(pointer);
    *out_handle = (void *)pointer;
    if (sim_handle_is_of(SIM_FUNCTION, pointer))
        return SIM_OK;
    if (!kernel || !kernel->is_kernel)
        return sim_complain(sim_self.is_in_runtime ? SIM_INVALID_FUNCTION : SIM_INVALID_HANDLE,
                            "%p is no kernel", pointer);
    SIM_TRY(load(&module, kernel));
    sim_code code = sim_module_function(out_handle, module, kernel->name);
    if (code == SIM_NOT_FOUND)
        sim_stop(sim_readable_name(kernel->name),
                 "the program's PTX does not hold it. Compile every file with -arch=sm_75");
    return code;
}

sim_code sim_symbol_address(uint64_t *out_address, size_t *out_bytes, const void *pointer, size_t offset,
                            size_t bytes) {
    void *module;
    size_t size;
    const symbol *variable = find(pointer);
    const sim_block *managed = sim_block_at((uintptr_t)pointer);
    SIM_NEED(out_address);
    if (variable && !variable->is_kernel) {
        SIM_TRY(load(&module, variable));
        if (sim_module_variable(out_address, &size, module, variable->name) != SIM_OK)
            return sim_complain(SIM_INVALID_SYMBOL, "the program's PTX does not hold %s", variable->name);
    } else if (managed && managed->is_variable && managed->kind == SIM_MANAGED) {
        *out_address = managed->range.start;
        size = managed->issued_bytes;
    } else {
        return sim_complain(SIM_INVALID_SYMBOL, "%p is no variable on the device", pointer);
    }
    if (offset > size || bytes > size - offset)
        return sim_complain(SIM_INVALID_VALUE, "the variable has only %zu bytes", size);
    *out_address += offset;
    if (out_bytes)
        *out_bytes = size;
    return SIM_OK;
}

static sim_code find_kernel(const void **out_kernel, const void *pointer) {
    const symbol *kernel = find(pointer);
    SIM_NEED(out_kernel);
    *out_kernel = kernel;
    return kernel && kernel->is_kernel ? SIM_OK
                                       : sim_complain(SIM_INVALID_FUNCTION, "%p is no kernel", pointer);
}

static sim_code name_kernel(const char **out_name, const void *pointer) {
    const void *kernel;
    SIM_TRY(find_kernel(&kernel, pointer));
    return ANSWER(const char *, out_name, ((const symbol *)kernel)->name);
}

RUNTIME_ENTRY(cudaGetKernel, (const void **kernel, const void *pointer), find_kernel(kernel, pointer))
RUNTIME_ENTRY(cudaFuncGetName, (const char **name, const void *pointer), name_kernel(name, pointer))

/* ---- Libraries --------------------------------------------------------------------------------------- */

sim_program *sim_program_create(ptx_module *code) {
    const ptx_contents *contents = ptx_module_contents(code);
    program *owner = heap_zeroed(sizeof *owner);
    owner->code = code;
    for (size_t i = 0; i < contents->kernel_count; i++)
        add(owner, NULL, (symbol){.name = contents->kernels[i]->name, .is_kernel = true});
    for (size_t i = 0; i < contents->variable_count; i++)
        add(owner, NULL, (symbol){.name = contents->variables[i].name});
    return owner;
}

void sim_program_destroy(sim_program *owner) {
    size_t cursor = 0;
    for (const sim_context *context; (context = sim_handle_next(SIM_CONTEXT, &cursor));) {
        const void *module = map_get(&owner->modules, context->id);
        if (module && sim_context_with_id(context->id))
            sim_module_unload(module);
    }
    for (size_t i = 0; owner->managed && i < ptx_module_contents(owner->code)->variable_count; i++) {
        sim_block *block = owner->managed[i] ? sim_block_at(owner->managed[i]) : NULL;
        if (block) {
            sim_block_note_free(block, 0);
            sim_memory_discard(block);
        }
    }
    for (size_t i = 0; i < owner->symbols.count; i++)
        free(map_take(&symbols, (uintptr_t)owner->symbols.items[i]));
    map_clear(&owner->modules, NULL);
    free((void *)owner->symbols.items);
    free(owner->managed);
    free(owner);
}

const void *sim_program_find(const sim_program *owner, const char *name, bool is_kernel) {
    for (size_t i = 0; i < owner->symbols.count; i++)
        if (owner->symbols.items[i]->is_kernel == is_kernel &&
            strcmp(owner->symbols.items[i]->name, name) == 0)
            return owner->symbols.items[i];
    return NULL;
}

const void *sim_program_kernel(const sim_program *owner, size_t place) {
    return place < ptx_module_contents(owner->code)->kernel_count ? owner->symbols.items[place] : NULL;
}

/* ---- What nvcc's own code calls ---------------------------------------------------------------------- */

static void register_symbol(program *owner, const void *pointer, symbol fields) {
    sim_lock();
    add(owner, pointer, fields);
    sim_unlock();
}

static sim_code place_managed_variables(const program *owner) {
    SIM_TRY(sim_context_enter_primary(-1));
    for (size_t i = 0; i < owner->symbols.count; i++) {
        const symbol *variable = owner->symbols.items[i];
        if (variable->managed_pointer)
            SIM_TRY(sim_symbol_address((uint64_t *)variable->managed_pointer, NULL, variable, 0, 0));
    }
    return SIM_OK;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names. */
SIM_EXPORT program *__cudaRegisterFatBinary(const void *image) {
    sim_lock();
    program *added = heap_zeroed(sizeof *added);
    added->image = image;
    LIST_PUSH(programs, added);
    sim_unlock();
    return added;
}

SIM_EXPORT void __cudaRegisterFatBinaryEnd(program *owner) {
}

SIM_EXPORT void __cudaUnregisterFatBinary(program *owner) {
    if (sim_is_forked())
        return;
    sim_lock();
    owner->is_unregistered = true;
    sim_unlock();
}

SIM_EXPORT void __cudaRegisterFunction(program *owner, const void *stub, const char *entry,
                                       const char *name) {
    register_symbol(owner, stub, (symbol){.name = name, .is_kernel = true});
}

SIM_EXPORT void __cudaRegisterVar(program *owner, const void *shadow, const char *address, const char *name) {
    register_symbol(owner, shadow, (symbol){.name = name});
}

SIM_EXPORT void __cudaRegisterManagedVar(program *owner, void **pointer, const char *address,
                                         const char *name) {
    register_symbol(owner, (const void *)pointer, (symbol){.name = name, .managed_pointer = pointer});
}

/* A variable that only the host has needs nothing here. */
SIM_EXPORT void __cudaRegisterHostVar(program *owner) {
}

SIM_EXPORT char __cudaInitModule(const program *owner) {
    sim_lock();
    sim_self.call = "a managed variable";
    sim.is_started = true;
    if (place_managed_variables(owner) != SIM_OK)
        sim_stop("the program", "its managed variables cannot be allocated");
    sim_unlock();
    return 1;
}

/* It is asked once for each kernel, and its answer is kept, so no injected failure may reach it. */
SIM_EXPORT int __cudaGetKernel(const void **out_kernel, const void *stub) {
    *out_kernel = stub;
    return SIM_OK;
}
/* NOLINTEND(bugprone-reserved-identifier) */
