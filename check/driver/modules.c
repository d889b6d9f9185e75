#include "check/driver/modules.h"

#include "check/driver/embed.h"
#include "check/driver/mapped_access.h"
#include "check/driver/patching.h"
#include "check/events.h"
#include "check/support/heap.h"
#include "check/support/map.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct module_state {
    CUmodule handle;
    const gpu_context *context; /* null if its code cannot be read or patched */
    uint64_t image_hash;
    module_facts facts;
    number_map kernels; /* by handle */
    bool is_patched, loads_by_map;
} module_state;

/* The headers name this kind of instruction from 13.4 on. */
static const Sanitizer_InstructionId tensor_load = 43;

static const struct {
    Sanitizer_InstructionId instruction;
    const char *function;
} patches[] = {
    {SANITIZER_INSTRUCTION_GLOBAL_MEMORY_ACCESS, "towpath_check_access"},
    {SANITIZER_INSTRUCTION_MEMCPY_ASYNC, "towpath_check_async_copy"},
    {SANITIZER_INSTRUCTION_BULK_COPY_GLOBAL_TO_SHARED, "towpath_check_bulk_read"},
    {SANITIZER_INSTRUCTION_BULK_COPY_SHARED_TO_GLOBAL, "towpath_check_bulk_write"},
    {SANITIZER_INSTRUCTION_BULK_REDUCTION_SHARED_TO_GLOBAL, "towpath_check_bulk_update"},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static number_map modules; /* by handle */

static _Thread_local LIST(CUmodule) untold;

static bool patch(gpu_context *context, CUmodule module, bool loads_by_map) {
    static pthread_mutex_t patching = PTHREAD_MUTEX_INITIALIZER; /* the Sanitizer library demands it */
    pthread_mutex_lock(&patching);
    if (!context->has_patches)
        context->has_patches = REQUIRE(sanitizerAddPatches, embedded_patches, context->handle);
    /* An older library may not know the later kinds; no older GPU has them. */
    bool is_patched = context->has_patches && REQUIRE(sanitizerPatchInstructions, patches[0].instruction,
                                                      module, patches[0].function);
    for (size_t i = 1; is_patched && i < sizeof patches / sizeof *patches; i++)
        nvidia.sanitizerPatchInstructions(patches[i].instruction, module, patches[i].function);
    if (is_patched && loads_by_map)
        nvidia.sanitizerPatchInstructions(tensor_load, module, "towpath_check_tensor_load");
    is_patched = is_patched && REQUIRE(sanitizerPatchModule, module);
    pthread_mutex_unlock(&patching);
    return is_patched;
}

static void free_kernel(void *kernel) {
    free((void *)((known_kernel *)kernel)->flagged.items);
    free(((known_kernel *)kernel)->layout);
    free(kernel);
}

static void free_module(module_state *module) {
    if (!module)
        return;
    map_clear(&module->kernels, free_kernel);
    instructions_free(&module->facts);
    free(module);
}

void module_loaded(const Sanitizer_ResourceModuleData *loaded) {
    gpu_context *context = context_find(loaded->context);
    module_state *module = heap_zeroed(sizeof *module);
    module->handle = loaded->module;
    /* Code that cannot be read may carry flags unnoticed, and to judge it would risk false alarms. */
    bool is_usable = context && instructions_read(loaded->pCubin, loaded->cubinSize, &module->facts);
    module->image_hash = is_usable ? hash_bytes(loaded->pCubin, loaded->cubinSize) : 0;
    module->loads_by_map = mapped_access_needs_patch(&module->facts);
    bool is_steady = patching_try_call();
    if (is_usable && is_steady && !context->is_unpatched)
        is_usable = module->is_patched = patch(context, loaded->module, module->loads_by_map);
    module->context = is_usable ? context : NULL;
    if (module->facts.variables.count)
        LIST_PUSH(untold, loaded->module);
    pthread_mutex_lock(&lock);
    free_module(map_put(&modules, (uintptr_t)loaded->module, module));
    pthread_mutex_unlock(&lock);
    if (is_steady)
        patching_end_call();
    else if (is_usable)
        context->has_stragglers = true;
}

static void note_patched(CUmodule handle, bool is_patched) {
    pthread_mutex_lock(&lock);
    module_state *module = map_get(&modules, (uintptr_t)handle);
    for (size_t i = 0; module && i < module->kernels.room; i++) {
        known_kernel *kernel = module->kernels.entries[i].value;
        if (kernel) {
            kernel->is_patched = is_patched;
            kernel->marked_on = NULL; /* The code may have moved. */
        }
    }
    if (module)
        module->is_patched = is_patched;
    pthread_mutex_unlock(&lock);
}

void modules_set_patched(gpu_context *context, bool wants_patches) {
    LIST(module_state) changed = {0}; /* copies, since the lock is not held while they change */
    context->has_stragglers = false;
    context->is_unpatched = !wants_patches;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < modules.room; i++) {
        const module_state *module = modules.entries[i].value;
        if (module && module->context == context && module->is_patched != wants_patches)
            LIST_PUSH(changed, *module);
    }
    pthread_mutex_unlock(&lock);
    /* A module that keeps its patches is only slow, so that is no trouble. */
    for (size_t i = 0; i < changed.count; i++) {
        const module_state *module = &changed.items[i];
        if (wants_patches ? patch(context, module->handle, module->loads_by_map)
                          : nvidia.sanitizerUnpatchModule(module->handle) == SANITIZER_SUCCESS)
            note_patched(module->handle, wants_patches);
    }
    free(changed.items);
}

static void tell_variables(const gpu_context *context, CUmodule handle) {
    /* The lock is not held during a driver call, so the names are taken away from the module. */
    module_facts names = {0};
    pthread_mutex_lock(&lock);
    module_state *module = map_get(&modules, (uintptr_t)handle);
    if (module) {
        names.variables = module->facts.variables;
        memset(&module->facts.variables, 0, sizeof names.variables);
    }
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < names.variables.count; i++) {
        CUdeviceptr address;
        size_t bytes;
        const module_variable *variable = &names.variables.items[i];
        if (nvidia.cuModuleGetGlobal_v2(&address, &bytes, handle, variable->name) == CUDA_SUCCESS)
            check_allocate(&(check_memory){variable->is_managed ? CHECK_MEMORY_MANAGED : CHECK_MEMORY_DEVICE,
                                           context->device, address, bytes, .context = context->id});
    }
    instructions_free(&names);
}

void modules_tell_variables(const gpu_context *context) {
    if (!untold.count || !context)
        return;
    for (size_t i = 0; i < untold.count; i++)
        tell_variables(context, untold.items[i]);
    free((void *)untold.items);
    memset(&untold, 0, sizeof untold);
}

void module_unloading(const Sanitizer_ResourceModuleData *unloading) {
    pthread_mutex_lock(&lock);
    free_module(map_take(&modules, (uintptr_t)unloading->module));
    pthread_mutex_unlock(&lock);
}

static known_kernel *kernel_of(module_state *module, const Sanitizer_LaunchData *launch) {
    known_kernel *kernel = map_get(&module->kernels, (uintptr_t)launch->function);
    if (kernel)
        return kernel;
    map_put(&module->kernels, (uintptr_t)launch->function, kernel = heap_zeroed(sizeof *kernel));
    const char *name = launch->functionName;
    kernel->id = name ? module->image_hash + hash_bytes(name, strlen(name)) : fresh_ids(1);
    kernel->is_patched = module->is_patched;
    kernel->architecture = module->facts.architecture;
    for (size_t i = 0; i < module->facts.count; i++) {
        const code_facts *code = &module->facts.functions[i];
        if (code->is_kernel && name && strcmp(code->name, name) != 0)
            continue;
        kernel->traits |= code->traits;
        if (code->flag_count)
            LIST_PUSH(kernel->flagged, code);
    }
    return kernel;
}

known_kernel *module_find_kernel(const Sanitizer_LaunchData *launch) {
    pthread_mutex_lock(&lock);
    module_state *module = map_get(&modules, (uintptr_t)launch->module);
    known_kernel *kernel = module && module->context ? kernel_of(module, launch) : NULL;
    pthread_mutex_unlock(&lock);
    return kernel;
}

unsigned kernel_flags(const known_kernel *kernel) {
    unsigned flags = kernel->traits & CODE_COPIES_ASYNC ? CHECK_PADDED_READS : 0;
    if (!(kernel->traits & CODE_TRIGGERS_NEXT))
        flags |= CHECK_NEVER_TRIGGERS;
    if (kernel->traits & CODE_SYSTEM_ATOMICS)
        flags |= CHECK_SYSTEM_ATOMICS;
    if (kernel->flagged.count)
        flags |= CHECK_MAY_WAIT | (kernel->traits & CODE_MAY_POLL ? 0 : CHECK_POLLS_ARE_HINTS);
    return flags;
}

static void mark_flags(const known_kernel *kernel, const Sanitizer_LaunchData *launch,
                       Sanitizer_StreamHandle stream, recording *recorded) {
    for (size_t i = 0; i < kernel->flagged.count; i++) {
        const code_facts *code = kernel->flagged.items[i];
        uint64_t address, bytes;
        if (nvidia.sanitizerGetFunctionPcAndSize(launch->module, code->name, &address, &bytes) == 0)
            recording_mark(recorded, stream, address, bytes, code->flag_offsets, code->flag_count);
    }
}

void kernel_prepare_launch(known_kernel *kernel, const Sanitizer_LaunchData *launch,
                           Sanitizer_StreamHandle stream, recording *recorded) {
    bool is_marked = kernel->flagged.count;
    const void *word = recorded ? recording_word(recorded, is_marked) : NULL;
    if (recorded && is_marked && atomic_exchange(&kernel->marked_on, stream) != stream)
        mark_flags(kernel, launch, stream, recorded);
    REQUIRE(sanitizerSetLaunchCallbackData, launch->hLaunch, launch->function, launch->hStream, word);
}

void module_ignore_launch(const Sanitizer_LaunchData *launch) {
    known_kernel *kernel = module_find_kernel(launch);
    if (kernel && kernel->is_patched)
        kernel_prepare_launch(kernel, launch, NULL, NULL);
}

const argument_layout *kernel_layout(known_kernel *kernel, CUfunction function) {
    argument_layout *known = kernel->layout, *made = known ? NULL : arguments_lay_out(function);
    if (known || atomic_compare_exchange_strong(&kernel->layout, &known, made))
        return kernel->layout;
    free(made);
    return known;
}

void kernel_count_gaps(const known_kernel *kernel, bool is_followed) {
    if (!is_followed)
        check_unchecked(CHECK_GAP_UNSEEN_KERNEL);
    else if (kernel->traits & CODE_USES_TEXTURES)
        check_unchecked(CHECK_GAP_TENSOR_MAP);
}
