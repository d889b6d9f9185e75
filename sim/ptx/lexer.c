#include "sim/ptx/lexer.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void ptx_lexer_fail(ptx_lexer *lexer, const char *format, ...) {
    if (!lexer->has_failed) {
        unsigned line = 1;
        for (const char *at = lexer->start; at < lexer->token.text; at++)
            line += *at == '\n';
        *lexer->error = (ptx_error){.code = PTX_INVALID};
        int length =
            snprintf(lexer->error->text, sizeof lexer->error->text, "the PTX is damaged at line %u: ", line);
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(lexer->error->text + length, sizeof lexer->error->text - (size_t)length, format, arguments);
        va_end(arguments);
    }
    lexer->has_failed = true;
    lexer->token = (ptx_token){.kind = PTX_END, .text = lexer->next};
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_in_word(char c) {
    return is_digit(c) || ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_' || c == '$';
}

static const char *skip_space(const char *at) {
    for (;;) {
        at += strspn(at, " \t\r\n\f\v");
        if (at[0] == '/' && at[1] == '/') {
            at = strchrnul(at, '\n');
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr(at + 2, "*/");
            at = end ? end + 2 : at + strlen(at);
        } else {
            return at;
        }
    }
}

static uint64_t read_decimal_float(const char *text, char **out_end) {
    static locale_t plain; /* the program may have chosen a decimal comma */
    plain = plain ? plain : newlocale(LC_NUMERIC_MASK, "C", NULL);
    double number = strtod_l(text, out_end, plain);
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static const char *read_number(const char *at, ptx_token *token) {
    char *end;
    int letter = at[0] == '0' ? at[1] | ' ' : 0;
    const char *after_digits = at + strspn(at, "0123456789");
    token->kind = letter == 'f' ? PTX_FLOAT32 : letter == 'd' ? PTX_FLOAT64 : PTX_INTEGER;
    if (letter == 'f' || letter == 'd' || letter == 'x' || letter == 'b') {
        token->value = strtoull(at + 2, &end, letter == 'b' ? 2 : 16);
    } else if (*after_digits == '.' || (*after_digits | ' ') == 'e') {
        token->kind = PTX_FLOAT64;
        token->value = read_decimal_float(at, &end);
    } else {
        token->value = strtoull(at, &end, 0);
    }
    return end + (*end == 'U');
}

static void advance(ptx_lexer *lexer) {
    const char *at = skip_space(lexer->next), *end = at + 1;
    ptx_token token = {.kind = PTX_MARK, .text = at, .value = (unsigned char)*at};
    if (!*at) {
        token.kind = PTX_END;
        end = at;
    } else if (is_digit(*at)) {
        end = read_number(at, &token);
    } else if (is_in_word(*at) || ((*at == '%' || *at == '.') && is_in_word(at[1]))) {
        token.kind = *at == '.' ? PTX_DIRECTIVE : PTX_NAME;
        token.text += *at == '.';
        while (is_in_word(*end) || (token.kind == PTX_DIRECTIVE && end[0] == ':' && end[1] == ':'))
            end += *end == ':' ? 2 : 1;
    } else if (*at == '"') {
        token.kind = PTX_STRING;
        token.text++;
        end = strchrnul(end, '"');
    }
    token.length = (uint32_t)(end - token.text);
    lexer->token = token;
    lexer->next = end + (token.kind == PTX_STRING && *end);
}

void ptx_lexer_start(ptx_lexer *lexer, const char *start, const char *at, ptx_error *error) {
    *lexer = (ptx_lexer){.start = start, .next = at, .error = error};
    advance(lexer);
}

ptx_token ptx_lexer_take(ptx_lexer *lexer) {
    ptx_token token = lexer->token;
    if (token.kind == PTX_END)
        ptx_lexer_fail(lexer, "the text ends too early");
    else
        advance(lexer);
    return token;
}

bool ptx_token_is(ptx_token token, const char *text) {
    return token.length > 0 && token.text[0] == text[0] && strncmp(token.text, text, token.length) == 0 &&
           !text[token.length];
}

bool ptx_lexer_accept(ptx_lexer *lexer, char mark) {
    bool is_there = ptx_lexer_sees(lexer, mark);
    if (is_there)
        advance(lexer);
    return is_there;
}

bool ptx_lexer_accept_directive(ptx_lexer *lexer, const char *name) {
    bool is_there = lexer->token.kind == PTX_DIRECTIVE && ptx_token_is(lexer->token, name);
    if (is_there)
        advance(lexer);
    return is_there;
}

static void fail_for_lack(ptx_lexer *lexer, const char *wanted) {
    int shown = lexer->token.length < 40 ? (int)lexer->token.length : 40;
    ptx_lexer_fail(lexer, "%s is missing before \"%.*s\"", wanted, shown, lexer->token.text);
}

void ptx_lexer_expect(ptx_lexer *lexer, char mark) {
    if (!ptx_lexer_accept(lexer, mark))
        fail_for_lack(lexer, (char[]){'"', mark, '"', '\0'});
}

ptx_token ptx_lexer_name(ptx_lexer *lexer) {
    if (lexer->token.kind != PTX_NAME)
        fail_for_lack(lexer, "a name");
    return ptx_lexer_take(lexer);
}

uint64_t ptx_lexer_count(ptx_lexer *lexer, uint64_t most) {
    if (lexer->token.kind != PTX_INTEGER)
        fail_for_lack(lexer, "a number");
    else if (lexer->token.value > most)
        ptx_lexer_fail(lexer, "a number is larger than %llu", (unsigned long long)most);
    return ptx_lexer_take(lexer).value;
}

static ptx_token signed_number(ptx_lexer *lexer) {
    bool is_negative = false;
    while (ptx_lexer_sees(lexer, '-') || ptx_lexer_sees(lexer, '+'))
        is_negative ^= ptx_lexer_take(lexer).value == '-';
    bool is_inverted = ptx_lexer_accept(lexer, '~');
    if (ptx_token_is(lexer->token, "WARP_SZ"))
        lexer->token = (ptx_token){.kind = PTX_INTEGER, .text = lexer->token.text, .value = 32};
    if (lexer->token.kind < PTX_INTEGER || lexer->token.kind > PTX_FLOAT64)
        fail_for_lack(lexer, "a number");
    ptx_token number = ptx_lexer_take(lexer);
    number.value = is_inverted ? ~number.value : number.value;
    if (is_negative)
        number.value = number.kind == PTX_INTEGER
                           ? -number.value
                           : number.value ^ UINT64_C(1) << (number.kind == PTX_FLOAT32 ? 31 : 63);
    return number;
}

ptx_token ptx_lexer_number(ptx_lexer *lexer) {
    ptx_token sum = signed_number(lexer);
    while (sum.kind == PTX_INTEGER && (ptx_lexer_sees(lexer, '-') || ptx_lexer_sees(lexer, '+')))
        sum.value += signed_number(lexer).value;
    return sum;
}

void ptx_lexer_skip_statement(ptx_lexer *lexer) {
    while (!lexer->has_failed && !ptx_lexer_accept(lexer, ';'))
        ptx_lexer_take(lexer);
}

void ptx_lexer_skip_block(ptx_lexer *lexer) {
    for (int64_t depth = 1; depth > 0 && !lexer->has_failed; ptx_lexer_take(lexer))
        depth += ptx_lexer_sees(lexer, '{') - ptx_lexer_sees(lexer, '}');
}
