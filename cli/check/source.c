#include "cli/check/source.h"

#include "cli/check/stacks.h"
#include "cli/check/texts.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A variable, an attribute or an element of one. */
#define NAME "([A-Za-z_]([][A-Za-z0-9_.]|->)*)"

typedef LIST(char *) line_list;

/* The lines up to the frame's, or none if the file is shorter or cannot be read. The caller frees the list's
 * items. */
static line_list read_up_to(const source_frame *frame) {
    struct stat facts;
    line_list lines = {0};
    FILE *file = frame->file && stat(frame->file, &facts) == 0 && S_ISREG(facts.st_mode)
                     ? fopen(frame->file, "re")
                     : NULL;
    if (!file)
        return lines;
    char *line = NULL;
    for (size_t room = 0; lines.count < frame->line && getline(&line, &room, file) >= 0;)
        LIST_PUSH(lines, text_of("%s", line));
    free(line);
    fclose(file);
    lines.count = lines.count == frame->line ? lines.count : 0;
    return lines;
}

const char *source_line(const source_frame *frame) {
    line_list lines = read_up_to(frame);
    const char *line = lines.count ? text_trim(lines.items[lines.count - 1]) : NULL;
    free((void *)lines.items);
    return line && *line ? line : NULL;
}

/* The first group of the pattern in the line, or null. */
static const char *extract(const char *pattern, const char *line) {
    regex_t compiled;
    regmatch_t groups[2];
    if (!line || regcomp(&compiled, pattern, REG_EXTENDED) != 0)
        return NULL;
    bool is_found = regexec(&compiled, line, 2, groups, 0) == 0;
    regfree(&compiled);
    return is_found ? text_of("%.*s", (int)(groups[1].rm_eo - groups[1].rm_so), line + groups[1].rm_so)
                    : NULL;
}

/* Walks out of the blocks around a line of Python, as far as its function. */
static const char *name_in_enclosing_with(const source_frame *frame) {
    line_list lines = read_up_to(frame);
    const char *name = NULL;
    size_t depth = SIZE_MAX;
    for (size_t i = lines.count; i-- > 0 && !name;) {
        size_t indentation = strspn(lines.items[i], " \t");
        const char *line = lines.items[i] + indentation;
        if (indentation >= depth || strchr("#\r\n", *line))
            continue;
        if (text_starts_with(line, "def ") || text_starts_with(line, "async def "))
            break;
        name = depth == SIZE_MAX ? NULL : extract("^with .*cuda[.]stream[(]" NAME "[)]", line);
        depth = indentation;
    }
    free((void *)lines.items);
    return name;
}

/* A name inside a helper stands for every stream that the helper makes, so only an assignment is taken from a
 * caller. */
static const char *name_at_creation(const action *creation) {
    const source_frame *shown[MOST_SHOWN_FRAMES];
    size_t count = stack_shown(creation, shown);
    const char *name = NULL;
    for (size_t i = 0; i < count && i < 2; i++) {
        const char *line = source_line(shown[i]);
        const char *assigned = extract("^" NAME " = [A-Za-z0-9_.]*[Ss]tream[(][^()]*[)];?$", line);
        if (!assigned && i == 0)
            assigned = extract("StreamCreate[A-Za-z]*[(] *&" NAME, line);
        name = assigned ? assigned : name;
    }
    return name;
}

const char *source_stream_name(const action *use, const action *creation) {
    const char *name = name_at_creation(creation);
    bool is_created = use->logged.stream.kind == CHECK_STREAM_NON_BLOCKING ||
                      use->logged.stream.kind == CHECK_STREAM_BLOCKING;
    for (size_t i = 0; is_created && !name && i < use->stack.count; i++)
        if (use->stack.items[i].is_python)
            name = name_in_enclosing_with(&use->stack.items[i]);
    return name;
}
