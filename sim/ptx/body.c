/* Decodes a function's body: its scopes, declarations and labels. */
#include "sim/ptx/decoder.h"
#include "sim/ptx/handlers.h"

#include <stdlib.h>

#define MOST_REGISTERS (1 << 18)
#define DEEPEST_SCOPE 256

typedef struct body {
    ptx_decoder decoder;
    LIST(uint32_t) parents; /* of each scope */
    number_map labels;      /* each one's instruction plus 1, by its scope and name */
    number_map inlinings;   /* the outermost place of each place that was inlined */
    /* A scope's registers and variables are free again after it. */
    uint32_t next_register;
    uint32_t next_offset;
} body;

static uint64_t label_key(ptx_token name, uint32_t scope) {
    return hash_bytes(name.text, name.length) ^ hash_word(scope);
}

static uint32_t place_variable(body *self, const ptx_declaration *declaration) {
    ptx_function *function = self->decoder.function;
    if (declaration->space == PTX_SHARED) {
        ptx_symbol *symbol = ptx_module_add(function->module, declaration->name, PTX_SHARED);
        symbol->bytes = declaration->bytes;
        symbol->alignment = declaration->alignment;
        symbol->is_defined = declaration->bytes > 0;
        return symbol->number;
    }
    bool is_register = declaration->space == PTX_REGISTER;
    uint32_t *next = is_register ? &self->next_register : &self->next_offset;
    uint32_t *most = is_register ? &function->register_count : &function->frame_bytes;
    uint64_t first = is_register ? *next : ptx_align(*next, declaration->alignment);
    uint64_t end = first + (!is_register ? declaration->bytes : declaration->range ? declaration->range : 1);
    if (declaration->space < PTX_SHARED)
        ptx_lexer_fail(&self->decoder.lexer, "a global variable is declared inside a function");
    else if (end > (is_register ? MOST_REGISTERS : PTX_MOST_LOCAL_BYTES))
        ptx_lexer_fail(&self->decoder.lexer, "a function has too many registers, or too much local memory");
    else
        *next = (uint32_t)end;
    *most = *next > *most ? *next : *most;
    return self->decoder.lexer.has_failed ? 0 : (uint32_t)first;
}

static void read_declarations(body *self) {
    ptx_lexer *lexer = &self->decoder.lexer;
    ptx_declaration declaration;
    ptx_declaration_begin(lexer, &declaration);
    do {
        ptx_declaration_name(lexer, &declaration);
        uint32_t place = place_variable(self, &declaration);
        LIST_PUSH(self->decoder.names,
                  (ptx_local_name){declaration.name, declaration.space,
                                   declaration.space == PTX_REGISTER ? declaration.range : 0, place,
                                   (uint32_t)declaration.bytes, declaration.type});
    } while (ptx_lexer_accept(lexer, ','));
    ptx_lexer_expect(lexer, ';');
}

static uint64_t read_place(ptx_lexer *lexer, ptx_place *out_place) {
    out_place->file = (uint32_t)ptx_lexer_count(lexer, UINT32_MAX);
    out_place->line = (uint32_t)ptx_lexer_count(lexer, UINT32_MAX);
    return hash_word((uint64_t)out_place->file << 32 | out_place->line) ^ ptx_lexer_count(lexer, UINT32_MAX);
}

static void read_location(body *self) {
    ptx_decoder *decoder = &self->decoder;
    ptx_lexer *lexer = &decoder->lexer;
    uint64_t key = read_place(lexer, &decoder->place);
    decoder->inlined_at = (ptx_place){0};
    while (ptx_lexer_accept(lexer, ',')) {
        if (ptx_token_is(ptx_lexer_name(lexer), "inlined_at")) {
            uint64_t outer = (uintptr_t)map_get(&self->inlinings, read_place(lexer, &decoder->inlined_at));
            decoder->inlined_at =
                outer ? (ptx_place){(uint32_t)(outer >> 32), (uint32_t)outer} : decoder->inlined_at;
            continue;
        }
        ptx_lexer_take(lexer);
        if (ptx_lexer_sees(lexer, '+'))
            ptx_lexer_number(lexer);
    }
    if (decoder->inlined_at.line)
        map_put(&self->inlinings, key,
                (void *)(uintptr_t)((uint64_t)decoder->inlined_at.file << 32 | decoder->inlined_at.line));
    else
        map_take(&self->inlinings, key);
}

/* A table of jump targets begins with its length. */
static void read_label(body *self, ptx_token name) {
    ptx_decoder *decoder = &self->decoder;
    ptx_lexer *lexer = &decoder->lexer;
    ptx_function *function = decoder->function;
    if (ptx_lexer_accept_directive(lexer, "callprototype") ||
        ptx_lexer_accept_directive(lexer, "calltargets")) {
        ptx_lexer_skip_statement(lexer);
    } else if (ptx_lexer_accept_directive(lexer, "branchtargets")) {
        uint32_t table = (uint32_t)function->jump_targets.count;
        LIST_PUSH(decoder->names, (ptx_local_name){name, PTX_CODE, 0, table, 0, PTX_NO_TYPE});
        LIST_PUSH(function->jump_targets, 0);
        do {
            LIST_PUSH(decoder->references, (ptx_reference){ptx_lexer_name(lexer), decoder->scope,
                                                           (uint32_t)function->jump_targets.count, true});
            LIST_PUSH(function->jump_targets, 0);
            function->jump_targets.items[table]++;
        } while (ptx_lexer_accept(lexer, ','));
        ptx_lexer_expect(lexer, ';');
    } else {
        map_put(&self->labels, label_key(name, decoder->scope), (void *)(function->code.count + 1));
    }
}

static void read_statement(body *self) {
    ptx_decoder *decoder = &self->decoder;
    ptx_lexer *lexer = &decoder->lexer;
    if (ptx_lexer_accept_directive(lexer, "loc")) {
        read_location(self);
    } else if (ptx_lexer_accept_directive(lexer, "pragma")) {
        ptx_lexer_skip_statement(lexer);
    } else if (lexer->token.kind == PTX_DIRECTIVE) {
        read_declarations(self);
    } else if (ptx_lexer_accept(lexer, '@')) {
        bool wants = !ptx_lexer_accept(lexer, '!');
        int32_t guard = ptx_decoder_register(decoder);
        ptx_decode_instruction(decoder, ptx_lexer_name(lexer), guard, wants);
    } else if (!ptx_lexer_accept(lexer, ';')) {
        ptx_token name = ptx_lexer_name(lexer);
        if (ptx_lexer_accept(lexer, ':'))
            read_label(self, name);
        else
            ptx_decode_instruction(decoder, name, PTX_ZERO, false);
    }
}

static void read_scope(body *self, int depth) {
    ptx_decoder *decoder = &self->decoder;
    uint32_t parent = decoder->scope, next_register = self->next_register, next_offset = self->next_offset;
    size_t name_count = decoder->names.count;
    decoder->scope = (uint32_t)self->parents.count;
    LIST_PUSH(self->parents, parent);
    while (!decoder->lexer.has_failed && !ptx_lexer_accept(&decoder->lexer, '}')) {
        if (depth < DEEPEST_SCOPE && ptx_lexer_accept(&decoder->lexer, '{'))
            read_scope(self, depth + 1);
        else
            read_statement(self);
    }
    decoder->scope = parent;
    decoder->names.count = name_count;
    self->next_register = next_register;
    self->next_offset = next_offset;
}

static void resolve_labels(body *self) {
    ptx_function *function = self->decoder.function;
    for (size_t i = 0; i < self->decoder.references.count && !self->decoder.lexer.has_failed; i++) {
        const ptx_reference *reference = &self->decoder.references.items[i];
        uint32_t scope = reference->scope;
        uintptr_t target;
        while (!(target = (uintptr_t)map_get(&self->labels, label_key(reference->label, scope))) && scope > 0)
            scope = self->parents.items[scope];
        self->decoder.lexer.token.text = reference->label.text;
        if (!target)
            ptx_lexer_fail(&self->decoder.lexer, "a branch goes to a label that is not there");
        else if (reference->is_in_table)
            function->jump_targets.items[reference->index] = (uint32_t)target - 1;
        else
            function->code.items[reference->index].value = (int64_t)target - 1;
    }
}

/* The compiler loads whole vectors of which it needs a part, and the rest is no access of the program's. */
static void find_used_results(ptx_function *function) {
    bool *is_read = heap_zeroed(function->register_count);
    ptx_instruction *code = function->code.items, *end = code + function->code.count;
    for (const ptx_instruction *in = code; in < end; in++)
        for (int i = 0; i < in->source_count; i++)
            if (in->sources[i] >= 0)
                is_read[in->sources[i]] = true;
    for (ptx_instruction *in = code; in < end; in++)
        for (int i = 0; i < in->result_count && i < 8; i++)
            in->used_results |= (uint8_t)(is_read[in->results[i]] << i);
    free(is_read);
}

static void declare_slots(ptx_decoder *decoder, const ptx_slots *slots) {
    uint32_t mark = decoder->function->is_kernel ? PTX_KERNEL_PARAMETER : 0;
    for (size_t i = 0; i < slots->count; i++)
        LIST_PUSH(decoder->names,
                  (ptx_local_name){slots->items[i].name, PTX_PARAMETER, 0, mark + slots->items[i].offset,
                                   slots->items[i].bytes, PTX_NO_TYPE});
}

void ptx_function_clear(ptx_function *function) {
    for (size_t i = 0; i < function->call_sites.count; i++) {
        free(function->call_sites.items[i].results.items);
        free(function->call_sites.items[i].arguments.items);
    }
    free(function->code.items);
    free(function->constants.items);
    free(function->call_sites.items);
    free(function->jump_targets.items);
    free(function->symbols.items);
}

bool ptx_function_decode(ptx_function *function, ptx_error *error) {
    if (function->is_decoded || !function->body || function->has_register_parameters)
        return true;
    ptx_function draft = *function;
    body self = {
        .decoder.function = &draft, .next_register = PTX_FIRST_REGISTER, .next_offset = draft.frame_bytes};
    ptx_decoder *decoder = &self.decoder;
    draft.register_count = PTX_FIRST_REGISTER;
    ptx_lexer_start(&decoder->lexer, draft.module->units.items[draft.unit].text, draft.body, error);
    ptx_decoder_constant(decoder, 0);
    declare_slots(decoder, &draft.results);
    declare_slots(decoder, &draft.parameters);
    read_scope(&self, 0);
    ptx_instruction last = ptx_decoder_instruction(decoder, ptx_return);
    last.flow = PTX_RESCHEDULES;
    LIST_PUSH(draft.code, last);
    resolve_labels(&self);

    draft.is_decoded = !decoder->lexer.has_failed;
    if (draft.is_decoded) {
        find_used_results(&draft);
        *function = draft;
    } else {
        ptx_function_clear(&draft);
    }
    map_clear(&self.labels, NULL);
    map_clear(&self.inlinings, NULL);
    map_clear(&decoder->constants, NULL);
    free(self.parents.items);
    free(decoder->names.items);
    free(decoder->references.items);
    return draft.is_decoded;
}
