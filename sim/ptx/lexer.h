/* Cuts PTX into tokens. After the first error it gives only PTX_END, so a parser needs few checks. */
#ifndef SIM_PTX_LEXER_H
#define SIM_PTX_LEXER_H

#include "sim/ptx/ptx.h"

typedef enum ptx_token_kind {
    PTX_END,
    PTX_NAME,
    PTX_DIRECTIVE, /* a word after a dot, which its text leaves out; modifiers too */
    PTX_INTEGER,
    PTX_FLOAT32, /* the value holds its bits */
    PTX_FLOAT64,
    PTX_STRING, /* its text leaves out the quotes */
    PTX_MARK,   /* the value is the character */
} ptx_token_kind;

typedef struct ptx_token {
    ptx_token_kind kind;
    uint32_t length;
    const char *text;
    uint64_t value;
} ptx_token;

typedef struct ptx_lexer {
    const char *start; /* of the whole text, for line numbers */
    const char *next;
    ptx_token token; /* the one that is yet to be taken */
    ptx_error *error;
    bool has_failed;
} ptx_lexer;

/* `start` ends with a zero byte. */
void ptx_lexer_start(ptx_lexer *lexer, const char *start, const char *at, ptx_error *error);
ptx_token ptx_lexer_take(ptx_lexer *lexer);
void ptx_lexer_fail(ptx_lexer *lexer, const char *format, ...) __attribute__((format(printf, 2, 3)));

bool ptx_token_is(ptx_token token, const char *text);

static inline bool ptx_lexer_sees(const ptx_lexer *lexer, char mark) {
    return lexer->token.kind == PTX_MARK && lexer->token.value == (uint64_t)mark;
}

/* Each of these takes the token if it is the one named. */
bool ptx_lexer_accept(ptx_lexer *lexer, char mark);
bool ptx_lexer_accept_directive(ptx_lexer *lexer, const char *name);

/* Each of these fails unless it is. */
void ptx_lexer_expect(ptx_lexer *lexer, char mark);
ptx_token ptx_lexer_name(ptx_lexer *lexer);
uint64_t ptx_lexer_count(ptx_lexer *lexer, uint64_t most);

/* A constant with its signs; an integer may be a sum. */
ptx_token ptx_lexer_number(ptx_lexer *lexer);

/* Takes all up to the next semicolon, or to the brace that matches the one that has just been taken. */
void ptx_lexer_skip_statement(ptx_lexer *lexer);
void ptx_lexer_skip_block(ptx_lexer *lexer);

#endif
