#include "cli/check/texts.h"

#include "check/support/heap.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static LIST(void *) kept;

void *texts_adopt(void *block) {
    LIST_PUSH(kept, block);
    return block;
}

char *text_of(const char *format, ...) {
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    size_t bytes = length < 0 ? 1 : (size_t)length + 1;
    char *text = heap_zeroed(bytes);
    vsnprintf(text, bytes, format, again);
    va_end(again);
    va_end(arguments);
    return texts_adopt(text);
}

void texts_release(void) {
    while (kept.count)
        free(kept.items[--kept.count]);
}

const char *text_number(uint64_t number) {
    return number < 1000 ? text_of("%" PRIu64, number)
                         : text_of("%s,%03" PRIu64, text_number(number / 1000), number % 1000);
}

const char *text_count(uint64_t count, const char *noun) {
    return text_of("%s %s%s", text_number(count), noun,
                   count == 1                    ? ""
                   : strrchr(noun, 0)[-1] == 's' ? "es"
                                                 : "s");
}

const char *text_printable(const char *text, int most) {
    int length = (int)strnlen(text, (size_t)most + 1);
    bool is_cut = length > most;
    if (is_cut)
        for (length = most - 3; length > 0 && ((unsigned char)text[length] & 0xc0) == 0x80;)
            length--;
    char *printable = text_of("%.*s%s", length, text, is_cut ? "..." : "");
    for (unsigned char *at = (unsigned char *)printable; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) /* the second set of control codes */
            at[0] = at[1] = '?';
        else if (iscntrl(*at))
            *at = *at == '\t' ? ' ' : '?';
    }
    return printable;
}

bool text_is(const char *text, const char *other) {
    return text && other && strcmp(text, other) == 0;
}

bool text_starts_with(const char *text, const char *prefix) {
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_holds(const char *text, const char *part) {
    return text && strstr(text, part);
}

const char *text_base_name(const char *path) {
    const char *slash = path ? strrchr(path, '/') : NULL;
    return slash ? slash + 1 : path;
}

char *text_trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = strchr(text, 0); end > text && isspace((unsigned char)end[-1]);)
        *--end = 0;
    return text;
}

const char *text_relative_path(const char *path) {
    char folder[PATH_MAX];
    bool is_inside =
        getcwd(folder, sizeof folder) && text_starts_with(path, folder) && path[strlen(folder)] == '/';
    return is_inside ? path + strlen(folder) + 1 : path;
}
