/* What a module holds: its symbols, and its functions as far as they have been decoded. */
#ifndef SIM_PTX_MODULE_H
#define SIM_PTX_MODULE_H

#include "check/support/heap.h"
#include "check/support/map.h"
#include "sim/ptx/instruction.h"
#include "sim/ptx/lexer.h"

/* A generic address tells its state space by its highest byte, which is 0 for global memory. */
#define PTX_WINDOW(space) ((uint64_t)(0xf0 | (space)) << 56)

enum {
    PTX_FIRST_SHARED = 1024, /* so that no variable has the null address */
    PTX_FIRST_LOCAL = 16,
    PTX_MOST_LOCAL_BYTES = 512 << 10,
    PTX_MOST_SHARED_BYTES = 1 << 20,
    PTX_MOST_ARGUMENT_BYTES = 32764,
    PTX_KERNEL_PARAMETER =
        1 << 30, /* marks an address in a kernel's arguments; other parameters are local memory */
};

/* What precedes a variable's name, and the array's size that follows it. */
typedef struct ptx_declaration {
    ptx_space space;
    ptx_type type;
    uint32_t item_bytes; /* with its vector */
    uint32_t alignment;
    bool is_managed;
    ptx_token name;
    uint64_t bytes; /* 0 for an array of no stated size */
    uint32_t range; /* the n of "%r<n>", or 0 */
} ptx_declaration;

/* A word of an initial value that holds an address, or one byte of one. */
typedef struct ptx_relocation {
    uint64_t offset;
    uint64_t addend;
    uint64_t mask; /* of that byte, or 0 */
    uint32_t bytes;
    uint32_t symbol;
} ptx_relocation;

typedef struct ptx_slot {
    ptx_token name;
    uint32_t offset; /* in the frame, or in a kernel's arguments */
    uint32_t bytes;
} ptx_slot;

typedef LIST(ptx_slot) ptx_slots;

/* The operands of a call, among the caller's parameter variables. */
typedef struct ptx_call_site {
    ptx_slots results;
    ptx_slots arguments;
} ptx_call_site;

typedef struct ptx_function {
    ptx_kernel kernel; /* first, so that it stands for the whole */
    struct ptx_module *module;
    uint32_t unit;
    bool is_kernel;
    bool has_register_parameters;
    const char *body; /* after its opening brace; null if it is only declared */
    ptx_slots results;
    ptx_slots parameters;

    bool is_decoded;
    bool calls_pointers;
    unsigned traits;
    uint32_t register_count;
    uint32_t frame_bytes;
    LIST(ptx_instruction) code;
    LIST(uint64_t) constants; /* PTX_LANES copies of each */
    LIST(ptx_call_site) call_sites;
    LIST(uint32_t) jump_targets;
    LIST(uint32_t) symbols; /* those that it names */

    /* For a prepared kernel: each shared variable's address, by its symbol. */
    uint32_t *shared_addresses;
    size_t shared_address_count;
} ptx_function;

typedef struct ptx_symbol {
    char *name;
    uint32_t number;
    ptx_space space;
    bool is_defined;
    uint64_t bytes;
    uint32_t alignment;
    int64_t variable; /* its place in ptx_contents.variables, or -1 */
    LIST(uint8_t) initial;
    LIST(ptx_relocation) relocations;
    ptx_function *function;
} ptx_symbol;

typedef struct ptx_unit {
    char *text;
    number_map files; /* names, by their numbers */
} ptx_unit;

struct ptx_module {
    ptx_contents contents;
    LIST(ptx_unit) units;
    LIST(ptx_symbol *) symbols;
    number_map by_name;
    LIST(const ptx_kernel *) kernels;
    LIST(ptx_variable) variables;
    LIST(uint32_t) variable_symbols;
};

/* declaration.c */
ptx_type ptx_type_named(ptx_token word);
bool ptx_space_named(ptx_token word, ptx_space *out_space);

/* Reads from the state space up to the first name. */
void ptx_declaration_begin(ptx_lexer *lexer, ptx_declaration *out_declaration);
void ptx_declaration_name(ptx_lexer *lexer, ptx_declaration *declaration);

/* The bits of a constant, as an operand of this type. */
uint64_t ptx_constant_bits(ptx_token number, ptx_type type);

static inline uint64_t ptx_align(uint64_t offset, uint64_t alignment) {
    return (offset + alignment - 1) / alignment * alignment;
}

/* module.c. A unit's own symbols hide those that all units see. */
ptx_symbol *ptx_module_find(const ptx_module *module, uint32_t unit, ptx_token name);

/* Adds a symbol that no name finds. */
ptx_symbol *ptx_module_add(ptx_module *module, ptx_token name, ptx_space space);

/* body.c. Decodes the function once. */
bool ptx_function_decode(ptx_function *function, ptx_error *error);
void ptx_function_clear(ptx_function *function);

#endif
