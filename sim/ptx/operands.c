/* Decodes operands. */
#include "sim/ptx/decoder.h"
#include "sim/ptx/handlers.h"
#include "sim/ptx/machine.h"

#include <stdlib.h>
#include <string.h>

ptx_instruction ptx_decoder_instruction(const ptx_decoder *decoder, ptx_handler *run) {
    ptx_instruction in = {.run = run,
                          .is.vector = 1,
                          .guard = PTX_ZERO,
                          .text = decoder->lexer.token.text,
                          .place = decoder->place,
                          .inlined_at = decoder->inlined_at};
    for (int i = 0; i < PTX_MOST_OPERANDS; i++)
        in.sources[i] = PTX_ZERO;
    return in;
}

const ptx_local_name *ptx_decoder_find(const ptx_decoder *decoder, ptx_token name, uint32_t *out_number) {
    for (size_t i = decoder->names.count; i-- > 0;) {
        const ptx_local_name *known = &decoder->names.items[i];
        uint32_t length = known->name.length;
        if (length > name.length || (length < name.length) != (known->range > 0) ||
            memcmp(known->name.text, name.text, length) != 0)
            continue;
        char *end = (char *)name.text + length;
        unsigned long number = known->range > 0 ? strtoul(end, &end, 10) : 0;
        if (end == name.text + name.length && (known->range == 0 || number < known->range)) {
            *out_number = known->place + (uint32_t)number;
            return known;
        }
    }
    return NULL;
}

int32_t ptx_decoder_constant(ptx_decoder *decoder, uint64_t value) {
    intptr_t operand = (intptr_t)map_get(&decoder->constants, value);
    if (operand)
        return (int32_t)operand;
    operand = ~(intptr_t)(decoder->function->constants.count / PTX_LANES);
    for (int lane = 0; lane < PTX_LANES; lane++)
        LIST_PUSH(decoder->function->constants, value);
    map_put(&decoder->constants, value, (void *)operand);
    return (int32_t)operand;
}

static void fail_for_name(ptx_decoder *decoder, ptx_token name, const char *fault) {
    ptx_lexer_fail(&decoder->lexer, "%.*s %s", name.length < 80 ? (int)name.length : 80, name.text, fault);
}

int32_t ptx_decoder_register(ptx_decoder *decoder) {
    uint32_t number;
    ptx_token name = ptx_lexer_name(&decoder->lexer);
    const ptx_local_name *known = ptx_decoder_find(decoder, name, &number);
    if (known && known->space == PTX_REGISTER)
        return (int32_t)number;
    if (!ptx_token_is(name, "_"))
        fail_for_name(decoder, name, "is no register");
    return PTX_SINK;
}

static int32_t compute(ptx_decoder *decoder, ptx_handler *run, int64_t value, int64_t second_value,
                       int32_t source) {
    if (decoder->next_temporary == PTX_FIRST_REGISTER) {
        ptx_lexer_fail(&decoder->lexer, "an instruction has too many operands");
        return PTX_SINK;
    }
    ptx_instruction in = ptx_decoder_instruction(decoder, run);
    in.results[0] = decoder->next_temporary++;
    in.sources[0] = source;
    in.value = value;
    in.second_value = second_value;
    LIST_PUSH(decoder->function->code, in);
    return in.results[0];
}

static void add_offset(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {
    PTX_EACH_LANE (lane, lanes)
        warp->frame->registers[in->results[0]][lane] =
            ptx_source(warp, in->sources[0])[lane] + (uint64_t)in->value;
}

static int64_t read_offset(ptx_lexer *lexer) {
    return ptx_lexer_sees(lexer, '+') || ptx_lexer_sees(lexer, '-') ? (int64_t)ptx_lexer_number(lexer).value
                                                                    : 0;
}

/* A variable in an address of no state space stands for its generic address. */
static int32_t read_name(ptx_decoder *decoder, bool is_generic) {
    ptx_lexer *lexer = &decoder->lexer;
    ptx_function *function = decoder->function;
    uint32_t place = 0;
    ptx_token name = ptx_lexer_name(lexer);
    const ptx_local_name *known = ptx_decoder_find(decoder, name, &place);
    const ptx_symbol *symbol = known ? NULL : ptx_module_find(function->module, function->unit, name);
    if (known && known->space == PTX_REGISTER)
        return (int32_t)place;
    if (!known && !symbol) {
        int64_t special = ptx_special_named(name, lexer->token.kind == PTX_DIRECTIVE ? ptx_lexer_take(lexer)
                                                                                     : (ptx_token){0});
        if (special < 0 && name.text[0] != '%')
            fail_for_name(decoder, name, "is not declared");
        return compute(decoder, special < 0 ? ptx_unsupported : ptx_special, special, 0, PTX_ZERO);
    }
    ptx_space space = known ? known->space : symbol->space;
    bool is_argument = space == PTX_PARAMETER && (place & PTX_KERNEL_PARAMETER);
    uint64_t offset =
        (uint64_t)read_offset(lexer) + (is_generic && space > PTX_CONSTANT ? PTX_WINDOW(space) : 0);
    if (is_argument)
        return ptx_decoder_constant(decoder, place + offset);
    if (space == PTX_LOCAL || space == PTX_PARAMETER)
        return compute(decoder, ptx_frame_address, (int64_t)(place + offset), 0, PTX_ZERO);
    place = symbol ? symbol->number : place;
    LIST_PUSH(function->symbols, place);
    return compute(decoder, ptx_symbol_address, (int64_t)offset, place, PTX_ZERO);
}

int32_t ptx_decoder_source(ptx_decoder *decoder, ptx_type type) {
    ptx_lexer *lexer = &decoder->lexer;
    bool is_negated = ptx_lexer_accept(lexer, '!');
    int32_t operand = lexer->token.kind == PTX_NAME && !ptx_token_is(lexer->token, "WARP_SZ")
                          ? read_name(decoder, false)
                          : ptx_decoder_constant(decoder, ptx_constant_bits(ptx_lexer_number(lexer), type));
    return is_negated ? compute(decoder, ptx_not, 0, 0, operand) : operand;
}

static void append(ptx_decoder *decoder, int32_t *operands, uint8_t *count, int32_t operand) {
    if (*count == PTX_MOST_OPERANDS)
        ptx_lexer_fail(&decoder->lexer, "an instruction has too many operands");
    else
        operands[(*count)++] = operand;
}

void ptx_decoder_add_results(ptx_decoder *decoder, ptx_instruction *in) {
    ptx_lexer *lexer = &decoder->lexer;
    bool is_list = ptx_lexer_accept(lexer, '{');
    do
        append(decoder, in->results, &in->result_count, ptx_decoder_register(decoder));
    while (ptx_lexer_accept(lexer, is_list ? ',' : '|'));
    if (is_list)
        ptx_lexer_expect(lexer, '}');
}

/* The first source's offset goes in `value`, and the second's in `second_value`. A later one's is added
 * first. */
static void add_address(ptx_decoder *decoder, ptx_instruction *in) {
    ptx_lexer *lexer = &decoder->lexer;
    int64_t further, *offset = in->source_count == 0   ? &in->value
                               : in->source_count == 1 ? &in->second_value
                                                       : &further;
    bool has_base = lexer->token.kind == PTX_NAME;
    append(decoder, in->sources, &in->source_count,
           has_base ? read_name(decoder, in->is.space == PTX_GENERIC) : PTX_ZERO);
    *offset = has_base ? read_offset(lexer) : (int64_t)ptx_lexer_number(lexer).value;
    if (offset == &further && further != 0)
        in->sources[in->source_count - 1] =
            compute(decoder, add_offset, further, 0, in->sources[in->source_count - 1]);
    ptx_lexer_expect(lexer, ']');
}

void ptx_decoder_add_sources(ptx_decoder *decoder, ptx_instruction *in) {
    ptx_lexer *lexer = &decoder->lexer;
    if (ptx_lexer_accept(lexer, '[')) {
        add_address(decoder, in);
        return;
    }
    bool is_list = ptx_lexer_accept(lexer, '{');
    /* slct names the type of its last source alone. */
    ptx_type type = in->run == ptx_select_by_sign && in->source_count < 2 ? in->is.type : in->is.source_type;
    do
        append(decoder, in->sources, &in->source_count, ptx_decoder_source(decoder, type));
    while (is_list && ptx_lexer_accept(lexer, ','));
    if (is_list)
        ptx_lexer_expect(lexer, '}');
}
