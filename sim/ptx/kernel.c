/* Prepares a kernel: decodes all that it may call, and lays out the shared variables that those name. */
#include "sim/ptx/module.h"

#include <stdlib.h>

enum {
    DYNAMIC_ALIGNMENT = 16,
    REPORTED_REGISTERS = 32, /* PTX has no limit on them, so its own count says nothing of a GPU's */
};

bool ptx_module_verify(ptx_module *module, ptx_error *error) {
    for (size_t i = 0; i < module->symbols.count; i++) {
        ptx_function *function = module->symbols.items[i]->function;
        if (function && !ptx_function_decode(function, error))
            return false;
    }
    return true;
}

typedef struct search {
    number_map seen;
    LIST(ptx_symbol *) found;
} search;

static void visit(search *all, ptx_symbol *symbol) {
    if (!map_put(&all->seen, symbol->number, symbol))
        LIST_PUSH(all->found, symbol);
}

static bool visit_body(search *all, ptx_function *function, bool *calls_pointers, ptx_error *error) {
    if (!ptx_function_decode(function, error))
        return false;
    const ptx_module *module = function->module;
    for (size_t i = 0; i < function->symbols.count; i++)
        visit(all, module->symbols.items[function->symbols.items[i]]);
    if (!function->calls_pointers || *calls_pointers)
        return true;
    /* The pointer may have come from another kernel, so it could be to any function. */
    *calls_pointers = true;
    for (size_t i = 0; i < module->symbols.count; i++)
        if (module->symbols.items[i]->function && !module->symbols.items[i]->function->is_kernel)
            visit(all, module->symbols.items[i]);
    return true;
}

/* Dynamic shared memory follows all the rest. */
static bool lay_out_shared(ptx_function *kernel, const search *all, ptx_error *error) {
    uint64_t end = PTX_FIRST_SHARED, alignment = DYNAMIC_ALIGNMENT;
    size_t count = kernel->module->symbols.count;
    uint32_t *addresses = heap_zeroed((count + 1) * sizeof *addresses);
    for (size_t i = 0; i < all->found.count && end <= PTX_MOST_SHARED_BYTES; i++) {
        const ptx_symbol *symbol = all->found.items[i];
        if (symbol->space == PTX_SHARED && symbol->is_defined) {
            addresses[symbol->number] = (uint32_t)ptx_align(end, symbol->alignment);
            end = addresses[symbol->number] + symbol->bytes;
        } else if (symbol->space == PTX_SHARED && symbol->alignment > alignment) {
            alignment = symbol->alignment;
        }
    }
    if (end > PTX_MOST_SHARED_BYTES) {
        free(addresses);
        *error = (ptx_error){.code = PTX_INVALID,
                             .text = "the kernel's shared variables are larger than any GPU's shared memory"};
        return false;
    }
    for (size_t i = 0; i < all->found.count; i++)
        if (all->found.items[i]->space == PTX_SHARED && !all->found.items[i]->is_defined)
            addresses[all->found.items[i]->number] = (uint32_t)(end = ptx_align(end, alignment));
    kernel->shared_addresses = addresses;
    kernel->shared_address_count = count;
    kernel->kernel.shared_bytes = (uint32_t)(end - PTX_FIRST_SHARED);
    kernel->kernel.local_bytes = kernel->frame_bytes;
    kernel->kernel.registers = REPORTED_REGISTERS;
    return true;
}

bool ptx_kernel_prepare(const ptx_kernel *kernel, ptx_error *error) {
    ptx_function *function = (ptx_function *)kernel;
    if (function->shared_addresses)
        return true;
    search all = {0};
    bool calls_pointers = false, ok = visit_body(&all, function, &calls_pointers, error);
    for (size_t i = 0; ok && i < all.found.count; i++) {
        ptx_function *callee = all.found.items[i]->function;
        ok = !callee || callee->is_kernel || visit_body(&all, callee, &calls_pointers, error);
        function->kernel.traits |= callee && !callee->is_kernel ? callee->traits : 0;
    }
    function->kernel.traits |= function->traits;
    ok = ok && lay_out_shared(function, &all, error);
    map_clear(&all.seen, NULL);
    free((void *)all.found.items);
    return ok;
}
