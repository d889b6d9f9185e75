#include "check/driver/modules.h"

#include "check/driver/embed.h"
#include "check/driver/instructions.h"
#include "check/driver/twins.h"
#include "check/events.h"
#include "check/support/heap.h"
#include "check/support/map.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct kernel_state {
    LIST(const code_facts *) flagged; /* its own code, and functions that it may call */
    bool uses_tensor_map, has_async_copy;
    Sanitizer_StreamHandle marked_on; /* a stream on which its marks are known to be in place */
} kernel_state;

typedef struct module_state {
    module_facts facts;
    number_map kernels; /* by handle */
    bool is_patched;
} module_state;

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

static bool patch(gpu_context *context, CUmodule module) {
    static pthread_mutex_t patching = PTHREAD_MUTEX_INITIALIZER; /* the Sanitizer library demands it */
    pthread_mutex_lock(&patching);
    if (!context->has_patches)
        context->has_patches = REQUIRE(sanitizerAddPatches, embedded_patches, context->handle);
    /* An older library may not know the later kinds; no older GPU has them. */
    bool is_patched = context->has_patches && REQUIRE(sanitizerPatchInstructions, patches[0].instruction,
                                                      module, patches[0].function);
    for (size_t i = 1; is_patched && i < sizeof patches / sizeof *patches; i++)
        nvidia.sanitizerPatchInstructions(patches[i].instruction, module, patches[i].function);
    is_patched = is_patched && REQUIRE(sanitizerPatchModule, module);
    pthread_mutex_unlock(&patching);
    return is_patched;
}

static void free_kernel(void *kernel) {
    free(((kernel_state *)kernel)->flagged.items);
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
    /* Code that cannot be read may carry flags unnoticed, and to judge it would risk false alarms. */
    module->is_patched = context && instructions_read(loaded->pCubin, loaded->cubinSize, &module->facts) &&
                         patch(context, loaded->module);
    if (module->is_patched && !module->facts.has_state)
        twins_offer(context, loaded);
    else
        twins_withdraw(loaded->module); /* the driver reuses handles */
    if (module->facts.variables.count)
        LIST_PUSH(untold, loaded->module);
    pthread_mutex_lock(&lock);
    free_module(map_put(&modules, (uintptr_t)loaded->module, module));
    pthread_mutex_unlock(&lock);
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
        if (nvidia.cuModuleGetGlobal_v2(&address, &bytes, handle, names.variables.items[i]) == CUDA_SUCCESS)
            check_allocate(&(check_memory){CHECK_MEMORY_DEVICE, context->device, address, bytes,
                                           .context = context->id});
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
    twins_withdraw(unloading->module);
    pthread_mutex_lock(&lock);
    free_module(map_take(&modules, (uintptr_t)unloading->module));
    pthread_mutex_unlock(&lock);
}

static kernel_state *kernel_of(module_state *module, const Sanitizer_LaunchData *launch) {
    kernel_state *kernel = map_get(&module->kernels, (uintptr_t)launch->function);
    if (kernel)
        return kernel;
    map_put(&module->kernels, (uintptr_t)launch->function, kernel = heap_zeroed(sizeof *kernel));
    for (size_t i = 0; i < module->facts.count; i++) {
        const code_facts *code = &module->facts.functions[i];
        if (code->is_kernel && (!launch->functionName || strcmp(code->name, launch->functionName) != 0))
            continue;
        kernel->uses_tensor_map |= code->uses_tensor_map;
        kernel->has_async_copy |= code->has_async_copy;
        if (code->flag_count)
            LIST_PUSH(kernel->flagged, code);
    }
    return kernel;
}

static void mark_flags(const kernel_state *kernel, const Sanitizer_LaunchData *launch,
                       Sanitizer_StreamHandle stream, recording *recorded) {
    for (size_t i = 0; i < kernel->flagged.count; i++) {
        const code_facts *code = kernel->flagged.items[i];
        uint64_t address, bytes;
        if (nvidia.sanitizerGetFunctionPcAndSize(launch->module, code->name, &address, &bytes) == 0)
            recording_mark(recorded, stream, address, bytes, code->flag_offsets, code->flag_count);
    }
}

unsigned module_prepare_launch(const Sanitizer_LaunchData *launch, Sanitizer_StreamHandle stream,
                               recording *recorded) {
    pthread_mutex_lock(&lock);
    module_state *module = map_get(&modules, (uintptr_t)launch->module);
    kernel_state *kernel = module && module->is_patched ? kernel_of(module, launch) : NULL;
    bool is_marked = kernel && kernel->flagged.count;
    bool needs_marks = recorded && is_marked && kernel->marked_on != stream;
    if (needs_marks)
        kernel->marked_on = stream;
    pthread_mutex_unlock(&lock);
    const void *word = recorded ? recording_add_part(recorded, is_marked) : NULL;
    if (needs_marks)
        mark_flags(kernel, launch, stream, recorded);
    if (kernel)
        REQUIRE(sanitizerSetLaunchCallbackData, launch->hLaunch, launch->function, launch->hStream, word);
    if (recorded && (!kernel || kernel->uses_tensor_map))
        check_unchecked(kernel ? CHECK_GAP_TENSOR_MAP : CHECK_GAP_UNSEEN_KERNEL);
    return (kernel && kernel->has_async_copy ? CHECK_PADDED_READS : 0) | (is_marked ? CHECK_MAY_WAIT : 0);
}
