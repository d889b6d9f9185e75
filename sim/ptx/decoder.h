/* The state in which one function's body is decoded. */
#ifndef SIM_PTX_DECODER_H
#define SIM_PTX_DECODER_H

#include "sim/ptx/module.h"

/* Something that the body declares, or a parameter. */
typedef struct ptx_local_name {
    ptx_token name;
    ptx_space space;
    uint32_t range; /* of registers, or 0 */
    uint32_t place; /* a register's number, an offset in the frame or the arguments, or a shared variable's
                       symbol */
    uint32_t bytes;
    ptx_type type; /* of a register */
} ptx_local_name;

/* A use of a label, which may come before it. */
typedef struct ptx_reference {
    ptx_token label;
    uint32_t scope;
    uint32_t index; /* of the branch, or among the jump targets */
    bool is_in_table;
} ptx_reference;

typedef struct ptx_decoder {
    ptx_lexer lexer;
    ptx_function *function;
    LIST(ptx_local_name) names;
    LIST(ptx_reference) references;
    number_map constants; /* their operands, by their values */
    uint32_t scope;
    ptx_place place;
    ptx_place inlined_at;
    int32_t next_temporary;
} ptx_decoder;

/* operands.c */

/* An instruction at the present place, with no guard and no operands. */
ptx_instruction ptx_decoder_instruction(const ptx_decoder *decoder, ptx_handler *run);
const ptx_local_name *ptx_decoder_find(const ptx_decoder *decoder, ptx_token name, uint32_t *out_number);
int32_t ptx_decoder_constant(ptx_decoder *decoder, uint64_t value);
int32_t ptx_decoder_register(ptx_decoder *decoder);

/* Reading an operand that is neither a register nor a constant first adds an instruction that computes it. */
int32_t ptx_decoder_source(ptx_decoder *decoder, ptx_type type);

/* Each appends one operand, or those of a list in braces. */
void ptx_decoder_add_results(ptx_decoder *decoder, ptx_instruction *in);
void ptx_decoder_add_sources(ptx_decoder *decoder, ptx_instruction *in);

/* opcodes.c. Decodes one instruction, whose guard has been read, up to its semicolon. */
void ptx_decode_instruction(ptx_decoder *decoder, ptx_token first, int32_t guard, bool guard_wants);

#endif
