/* Reads the declaration of a variable, a register or a parameter. */
#include "sim/ptx/module.h"

#define MOST_BYTES (UINT64_C(1) << 40)
#define MOST_REGISTERS (1 << 20)

ptx_type ptx_type_named(ptx_token word) {
#define TYPE_NAME(name, bits) #name,
    static const char *const names[] = {"", PTX_TYPES(TYPE_NAME)};
    for (int type = 1; type < PTX_TYPE_COUNT; type++)
        if (ptx_token_is(word, names[type]))
            return (ptx_type)type;
    return PTX_NO_TYPE;
}

bool ptx_space_named(ptx_token word, ptx_space *out_space) {
    static const struct {
        const char *name;
        ptx_space space;
    } spaces[] = {{"global", PTX_GLOBAL},          {"const", PTX_CONSTANT},
                  {"shared", PTX_SHARED},          {"shared::cta", PTX_SHARED},
                  {"shared::cluster", PTX_SHARED}, {"local", PTX_LOCAL},
                  {"param", PTX_PARAMETER},        {"param::entry", PTX_PARAMETER},
                  {"param::func", PTX_PARAMETER},  {"reg", PTX_REGISTER}};
    for (size_t i = 0; i < sizeof spaces / sizeof *spaces; i++) {
        if (ptx_token_is(word, spaces[i].name)) {
            *out_space = spaces[i].space;
            return true;
        }
    }
    return false;
}

static uint32_t read_alignment(ptx_lexer *lexer) {
    uint64_t alignment = ptx_lexer_count(lexer, 1 << 16);
    if (alignment == 0 || (alignment & (alignment - 1)))
        ptx_lexer_fail(lexer, "an alignment is no power of two");
    return lexer->has_failed ? 1 : (uint32_t)alignment;
}

void ptx_declaration_begin(ptx_lexer *lexer, ptx_declaration *out_declaration) {
    ptx_declaration made = {.alignment = 1};
    uint32_t vector = 1;
    bool describes_pointee = false;
    ptx_space pointee;
    if (lexer->token.kind != PTX_DIRECTIVE || !ptx_space_named(ptx_lexer_take(lexer), &made.space))
        ptx_lexer_fail(lexer, "a declaration has no state space");
    while (lexer->token.kind == PTX_DIRECTIVE) {
        ptx_token word = ptx_lexer_take(lexer);
        if (ptx_token_is(word, "align")) {
            uint32_t alignment = read_alignment(lexer);
            made.alignment = describes_pointee ? made.alignment : alignment;
        } else if (ptx_token_is(word, "attribute")) {
            while (!lexer->has_failed && !ptx_lexer_accept(lexer, ')'))
                made.is_managed |= ptx_token_is(ptx_lexer_take(lexer), "managed");
        } else if (ptx_token_is(word, "v2") || ptx_token_is(word, "v4")) {
            vector = (uint32_t)(word.text[1] - '0');
        } else if (ptx_token_is(word, "ptr")) {
            describes_pointee = true;
        } else if (ptx_token_is(word, "texref") || ptx_token_is(word, "surfref") ||
                   ptx_token_is(word, "samplerref")) {
            made.type = PTX_b64;
        } else if (ptx_type_named(word)) {
            made.type = ptx_type_named(word);
        } else if (!ptx_space_named(word, &pointee)) {
            ptx_lexer_fail(lexer, "a declaration has the unknown word .%.*s", (int)word.length, word.text);
        }
    }
    if (made.type == PTX_NO_TYPE)
        ptx_lexer_fail(lexer, "a declaration has no type");
    made.item_bytes = (ptx_type_bits(made.type) + 7) / 8 * vector;
    made.alignment = made.alignment > made.item_bytes ? made.alignment : made.item_bytes;
    *out_declaration = made;
}

void ptx_declaration_name(ptx_lexer *lexer, ptx_declaration *declaration) {
    declaration->name = ptx_lexer_name(lexer);
    declaration->bytes = declaration->item_bytes;
    declaration->range = 0;
    if (ptx_lexer_accept(lexer, '<')) {
        declaration->range = (uint32_t)ptx_lexer_count(lexer, MOST_REGISTERS);
        ptx_lexer_expect(lexer, '>');
    }
    while (ptx_lexer_accept(lexer, '[')) {
        uint64_t most = declaration->bytes ? MOST_BYTES / declaration->bytes : MOST_BYTES;
        declaration->bytes *= ptx_lexer_sees(lexer, ']') ? 0 : ptx_lexer_count(lexer, most);
        ptx_lexer_expect(lexer, ']');
    }
}

uint64_t ptx_constant_bits(ptx_token number, ptx_type type) {
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } given = {number.value}, result = {0};
    if (type == PTX_f32 && number.kind != PTX_FLOAT32)
        result.narrow = number.kind == PTX_FLOAT64 ? (float)given.wide : (float)(int64_t)given.bits;
    else if (type == PTX_f64 && number.kind != PTX_FLOAT64)
        result.wide = number.kind == PTX_FLOAT32 ? given.narrow : (double)(int64_t)given.bits;
    else
        result = given;
    return result.bits;
}
