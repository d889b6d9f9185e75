/* Reads a module's declarations, and links its units. */
#include "sim/ptx/module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EVERY_UNIT UINT32_MAX
#define DEEPEST_INITIALIZER 64

typedef struct reader {
    ptx_lexer lexer;
    ptx_module *module;
    uint32_t unit;
    bool is_shared; /* the declaration is one that other units see */
    bool is_extern;
} reader;

/* ---- Symbols ---- */

static uint64_t key_of(uint32_t unit, ptx_token name) {
    return hash_bytes(name.text, name.length) ^ hash_word(unit);
}

static ptx_symbol *find_in(const ptx_module *module, uint32_t unit, ptx_token name) {
    ptx_symbol *symbol = map_get(&module->by_name, key_of(unit, name));
    return symbol && ptx_token_is(name, symbol->name) ? symbol : NULL;
}

ptx_symbol *ptx_module_find(const ptx_module *module, uint32_t unit, ptx_token name) {
    ptx_symbol *own = find_in(module, unit, name);
    return own ? own : find_in(module, EVERY_UNIT, name);
}

static char *text_of(ptx_token token) {
    return memcpy(heap_zeroed((size_t)token.length + 1), token.text, token.length);
}

ptx_symbol *ptx_module_add(ptx_module *module, ptx_token name, ptx_space space) {
    ptx_symbol *symbol = heap_zeroed(sizeof *symbol);
    *symbol = (ptx_symbol){.name = text_of(name),
                           .number = (uint32_t)module->symbols.count,
                           .space = space,
                           .alignment = 1,
                           .variable = -1};
    LIST_PUSH(module->symbols, symbol);
    return symbol;
}

/* Gives null after a failure. */
static ptx_symbol *declare(reader *in, ptx_token name, ptx_space space) {
    uint32_t unit = in->is_shared ? EVERY_UNIT : in->unit;
    ptx_symbol *symbol = find_in(in->module, unit, name);
    if (symbol && symbol->space != space)
        ptx_lexer_fail(&in->lexer, "%.80s is declared as two different things", symbol->name);
    if (in->lexer.has_failed)
        return NULL;
    if (!symbol)
        map_put(&in->module->by_name, key_of(unit, name), symbol = ptx_module_add(in->module, name, space));
    return symbol;
}

/* ---- Variables ---- */

static void read_address(reader *in, ptx_symbol *symbol, uint32_t bytes, uint64_t mask) {
    ptx_lexer *lexer = &in->lexer;
    ptx_token name = ptx_lexer_name(lexer);
    bool is_wrapped = ptx_token_is(name, "generic") && ptx_lexer_accept(lexer, '(');
    const ptx_symbol *target =
        ptx_module_find(in->module, in->unit, is_wrapped ? ptx_lexer_name(lexer) : name);
    if (is_wrapped)
        ptx_lexer_expect(lexer, ')');
    uint64_t addend =
        ptx_lexer_sees(lexer, '+') || ptx_lexer_sees(lexer, '-') ? ptx_lexer_number(lexer).value : 0;
    if (target)
        LIST_PUSH(symbol->relocations,
                  (ptx_relocation){symbol->initial.count, addend, mask, bytes, target->number});
    else
        ptx_lexer_fail(lexer, "the value of %.80s names something that is not declared", symbol->name);
}

static void read_initial_value(reader *in, ptx_symbol *symbol, ptx_type type, int depth) {
    ptx_lexer *lexer = &in->lexer;
    if (depth < DEEPEST_INITIALIZER && ptx_lexer_accept(lexer, '{')) {
        while (!lexer->has_failed && !ptx_lexer_accept(lexer, '}')) {
            read_initial_value(in, symbol, type, depth + 1);
            if (!ptx_lexer_sees(lexer, '}'))
                ptx_lexer_expect(lexer, ',');
        }
        return;
    }
    uint32_t bytes = (ptx_type_bits(type) + 7) / 8;
    uint64_t bits = lexer->token.kind == PTX_NAME ? 0 : ptx_constant_bits(ptx_lexer_number(lexer), type);
    bool is_mask = ptx_lexer_accept(lexer, '(');
    if (is_mask || lexer->token.kind == PTX_NAME)
        read_address(in, symbol, bytes < 8 ? bytes : 8, bits);
    if (is_mask)
        ptx_lexer_expect(lexer, ')');
    for (uint32_t i = 0; i < bytes; i++)
        LIST_PUSH(symbol->initial, i < 8 ? (uint8_t)(bits >> 8 * i) : 0);
}

static void define(reader *in, ptx_symbol *symbol, const ptx_declaration *declaration) {
    symbol->is_defined = true;
    symbol->bytes = declaration->bytes;
    if (ptx_lexer_accept(&in->lexer, '='))
        read_initial_value(in, symbol, declaration->type, 0);
    symbol->bytes = symbol->bytes ? symbol->bytes : symbol->initial.count;
    if (symbol->initial.count > symbol->bytes)
        ptx_lexer_fail(&in->lexer, "the value of %.80s is too long", symbol->name);
    if (symbol->space != PTX_GLOBAL && symbol->space != PTX_CONSTANT)
        return;
    ptx_variable_kind kind = declaration->is_managed         ? PTX_VARIABLE_MANAGED
                             : symbol->space == PTX_CONSTANT ? PTX_VARIABLE_CONSTANT
                                                             : PTX_VARIABLE_GLOBAL;
    symbol->variable = (int64_t)in->module->variables.count;
    LIST_PUSH(in->module->variables,
              (ptx_variable){symbol->name, kind, symbol->bytes, declaration->alignment});
    LIST_PUSH(in->module->variable_symbols, symbol->number);
}

static void read_variables(reader *in) {
    ptx_lexer *lexer = &in->lexer;
    ptx_declaration declaration;
    ptx_declaration_begin(lexer, &declaration);
    if (declaration.space > PTX_SHARED)
        ptx_lexer_fail(lexer, "a variable outside a function must be global, constant or shared");
    do {
        ptx_declaration_name(lexer, &declaration);
        ptx_symbol *symbol = declare(in, declaration.name, declaration.space);
        if (!symbol)
            return;
        symbol->alignment =
            declaration.alignment > symbol->alignment ? declaration.alignment : symbol->alignment;
        if (symbol->is_defined && ptx_lexer_sees(lexer, '=')) { /* the first of several weak ones counts */
            ptx_lexer_skip_statement(lexer);
            return;
        }
        if (!in->is_extern && !symbol->is_defined)
            define(in, symbol, &declaration);
    } while (ptx_lexer_accept(lexer, ','));
    ptx_lexer_expect(lexer, ';');
}

/* ---- Functions ---- */

static void read_slots(ptx_lexer *lexer, ptx_function *function, ptx_slots *slots) {
    if (!ptx_lexer_accept(lexer, '('))
        return;
    while (!lexer->has_failed && !ptx_lexer_accept(lexer, ')')) {
        ptx_declaration declaration;
        ptx_declaration_begin(lexer, &declaration);
        ptx_declaration_name(lexer, &declaration);
        uint64_t offset = ptx_align(function->frame_bytes, declaration.alignment);
        if (offset + declaration.bytes >
            (function->is_kernel ? PTX_MOST_ARGUMENT_BYTES : PTX_MOST_LOCAL_BYTES)) {
            ptx_lexer_fail(lexer, "a function's parameters are too large");
            return;
        }
        function->has_register_parameters |= declaration.space != PTX_PARAMETER;
        function->frame_bytes = (uint32_t)(offset + declaration.bytes);
        LIST_PUSH(*slots, (ptx_slot){declaration.name, (uint32_t)offset, (uint32_t)declaration.bytes});
        if (!ptx_lexer_sees(lexer, ')'))
            ptx_lexer_expect(lexer, ',');
    }
}

static void read_attributes(ptx_lexer *lexer, ptx_kernel *kernel) {
    while (lexer->token.kind == PTX_DIRECTIVE) {
        ptx_token word = ptx_lexer_take(lexer);
        uint32_t extents[3] = {1, 1, 1};
        if (ptx_token_is(word, "pragma"))
            ptx_lexer_skip_statement(lexer);
        for (int i = 0; i < 3 && lexer->token.kind == PTX_INTEGER; i++) {
            extents[i] = (uint32_t)ptx_lexer_count(lexer, 1024);
            ptx_lexer_accept(lexer, ',');
        }
        if (ptx_token_is(word, "maxntid"))
            kernel->max_threads = extents[0] * extents[1] * extents[2];
        if (ptx_token_is(word, "reqntid"))
            memcpy(kernel->required_block, extents, sizeof extents);
        if (ptx_token_is(word, "reqnctapercluster"))
            memcpy(kernel->required_cluster, extents, sizeof extents);
    }
}

static void free_function(ptx_function *function) {
    if (!function)
        return;
    ptx_function_clear(function);
    free(function->results.items);
    free(function->parameters.items);
    free((void *)function->kernel.parameters);
    free(function->shared_addresses);
    free(function);
}

static void publish_kernel(ptx_module *module, ptx_function *function) {
    ptx_parameter *parameters = heap_zeroed((function->parameters.count + 1) * sizeof *parameters);
    for (size_t i = 0; i < function->parameters.count; i++)
        parameters[i] =
            (ptx_parameter){function->parameters.items[i].offset, function->parameters.items[i].bytes};
    function->kernel.parameters = parameters;
    function->kernel.parameter_count = (uint32_t)function->parameters.count;
    function->kernel.argument_bytes = function->frame_bytes;
    function->frame_bytes = 0;
    LIST_PUSH(module->kernels, &function->kernel);
}

static void read_function(reader *in, bool is_kernel) {
    ptx_lexer *lexer = &in->lexer;
    ptx_function *function = heap_zeroed(sizeof *function);
    *function = (ptx_function){.module = in->module, .unit = in->unit, .is_kernel = is_kernel};
    if (!is_kernel)
        read_slots(lexer, function, &function->results);
    ptx_token name = ptx_lexer_name(lexer);
    read_slots(lexer, function, &function->parameters);
    read_attributes(lexer, &function->kernel);
    if (ptx_lexer_sees(lexer, '{')) {
        function->body = ptx_lexer_take(lexer).text + 1;
        ptx_lexer_skip_block(lexer);
    } else {
        ptx_lexer_expect(lexer, ';');
    }
    ptx_symbol *symbol = declare(in, name, PTX_CODE);
    if (!symbol || symbol->is_defined) {
        free_function(function);
        return;
    }
    free_function(symbol->function);
    symbol->function = function;
    symbol->is_defined = function->body != NULL;
    function->kernel.name = symbol->name;
    if (is_kernel && function->body)
        publish_kernel(in->module, function);
}

/* ---- The module ---- */

static void read_file_name(reader *in) {
    ptx_lexer *lexer = &in->lexer;
    uint64_t number = ptx_lexer_count(lexer, UINT32_MAX);
    free(map_put(&in->module->units.items[in->unit].files, number, text_of(ptx_lexer_take(lexer))));
    while (ptx_lexer_accept(lexer, ','))
        ptx_lexer_take(lexer);
}

static void read_header(reader *in) {
    ptx_lexer *lexer = &in->lexer;
    ptx_contents *contents = &in->module->contents;
    if (!ptx_lexer_accept_directive(lexer, "version"))
        ptx_lexer_fail(lexer, "it does not begin with .version");
    char *dot;
    contents->version = (uint32_t)strtoul(ptx_lexer_take(lexer).text, &dot, 10) * 10;
    contents->version += *dot == '.' ? (uint32_t)strtoul(dot + 1, NULL, 10) : 0;
    if (!ptx_lexer_accept_directive(lexer, "target"))
        ptx_lexer_fail(lexer, "it has no .target");
    do {
        ptx_token word = ptx_lexer_name(lexer);
        if (strncmp(word.text, "sm_", 3) == 0)
            contents->target = (uint32_t)strtoul(word.text + 3, NULL, 10);
    } while (ptx_lexer_accept(lexer, ','));
    if (!ptx_lexer_accept_directive(lexer, "address_size") || ptx_lexer_count(lexer, 64) != 64)
        ptx_lexer_fail(lexer, "its .address_size is not 64");
}

static void read_statement(reader *in) {
    ptx_lexer *lexer = &in->lexer;
    in->is_extern = ptx_lexer_accept_directive(lexer, "extern");
    in->is_shared = in->is_extern || ptx_lexer_accept_directive(lexer, "visible") ||
                    ptx_lexer_accept_directive(lexer, "weak") || ptx_lexer_accept_directive(lexer, "common");
    if (ptx_lexer_accept_directive(lexer, "entry")) {
        read_function(in, true);
    } else if (ptx_lexer_accept_directive(lexer, "func")) {
        read_function(in, false);
    } else if (ptx_lexer_accept_directive(lexer, "file")) {
        read_file_name(in);
    } else if (ptx_lexer_accept_directive(lexer, "section")) {
        ptx_lexer_take(lexer);
        ptx_lexer_expect(lexer, '{');
        ptx_lexer_skip_block(lexer);
    } else if (ptx_lexer_accept_directive(lexer, "pragma") || ptx_lexer_accept_directive(lexer, "alias")) {
        ptx_lexer_skip_statement(lexer);
    } else {
        read_variables(in);
    }
}

ptx_module *ptx_module_parse(const char *const *texts, size_t count, ptx_error *error) {
    ptx_module *module = heap_zeroed(sizeof *module);
    for (size_t i = 0; i < count; i++) {
        char *text = heap_text(texts[i]);
        LIST_PUSH(module->units, (ptx_unit){.text = text});
        reader in = {.module = module, .unit = (uint32_t)i};
        ptx_lexer_start(&in.lexer, text, text, error);
        read_header(&in);
        while (in.lexer.token.kind != PTX_END)
            read_statement(&in);
        if (in.lexer.has_failed) {
            ptx_module_free(module);
            return NULL;
        }
    }
    module->contents.kernels = module->kernels.items;
    module->contents.kernel_count = module->kernels.count;
    module->contents.variables = module->variables.items;
    module->contents.variable_count = module->variables.count;
    return module;
}

void ptx_module_free(ptx_module *module) {
    if (!module)
        return;
    for (size_t i = 0; i < module->symbols.count; i++) {
        ptx_symbol *symbol = module->symbols.items[i];
        free_function(symbol->function);
        free(symbol->initial.items);
        free(symbol->relocations.items);
        free(symbol->name);
        free(symbol);
    }
    for (size_t i = 0; i < module->units.count; i++) {
        map_clear(&module->units.items[i].files, free);
        free(module->units.items[i].text);
    }
    map_clear(&module->by_name, NULL);
    free(module->units.items);
    free((void *)module->symbols.items);
    free((void *)module->kernels.items);
    free(module->variables.items);
    free(module->variable_symbols.items);
    free(module);
}

const ptx_contents *ptx_module_contents(const ptx_module *module) {
    return &module->contents;
}

const ptx_kernel *ptx_module_find_kernel(const ptx_module *module, const char *name) {
    for (size_t i = 0; i < module->kernels.count; i++)
        if (strcmp(module->kernels.items[i]->name, name) == 0)
            return module->kernels.items[i];
    return NULL;
}

void ptx_variable_initialize(const ptx_module *module, size_t index, const uint64_t *addresses, void *place) {
    const ptx_symbol *symbol = module->symbols.items[module->variable_symbols.items[index]];
    memset(place, 0, symbol->bytes);
    if (symbol->initial.count > 0)
        memcpy(place, symbol->initial.items, symbol->initial.count);
    for (size_t i = 0; i < symbol->relocations.count; i++) {
        const ptx_relocation *relocation = &symbol->relocations.items[i];
        const ptx_symbol *target = module->symbols.items[relocation->symbol];
        uint64_t address = target->function        ? PTX_WINDOW(PTX_CODE) + target->number
                           : target->variable >= 0 ? addresses[target->variable]
                                                   : 0;
        address += relocation->addend;
        if (relocation->mask)
            address = (address & relocation->mask) >> __builtin_ctzll(relocation->mask);
        memcpy((char *)place + relocation->offset, &address, relocation->bytes);
    }
}
