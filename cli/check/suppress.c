#include "cli/check/suppress.h"

#include "cli/cases/text.h"
#include "cli/check/names.h"
#include "cli/check/stacks.h"
#include "cli/check/texts.h"
#include "cli/check/wording.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MOST_FILE_BYTES = 16 << 20,
    LONGEST_QUOTE = 60
};

static char *read_text(const char *path, problem *why) {
    FILE *file = fopen(path, "re");
    if (!file) {
        problem_set(why, "%s", strerror(errno));
        return NULL;
    }
    unsigned char *bytes = heap_resize(NULL, MOST_FILE_BYTES);
    size_t count = fread(bytes, 1, MOST_FILE_BYTES, file);
    char *text = NULL;
    if (ferror(file) || count == MOST_FILE_BYTES)
        problem_set(why, "%s", strerror(ferror(file) ? errno : EFBIG));
    else
        text = texts_adopt(text_decode(bytes, count, why));
    free(bytes);
    fclose(file);
    return text;
}

static char *unquote(char *text) {
    text = text_trim(text);
    size_t length = strlen(text);
    if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0] ||
        strchr(text + 1, text[0]) != text + length - 1)
        return text;
    text[length - 1] = 0;
    return text_trim(text + 1);
}

static bool read_kind(char *word, finding_kind *out_kind, problem *why) {
    const char *quoted = text_printable(word, LONGEST_QUOTE), *known = "*";
    for (char *at = word; *at; at++)
        if (*at == '_' || *at == ' ')
            *at = '-';
    *out_kind = FINDING_KINDS;
    for (int kind = 0; kind < FINDING_KINDS; kind++) {
        known = text_of("%s, %s", known, finding_key((finding_kind)kind));
        if (strcasecmp(word, finding_key((finding_kind)kind)) == 0)
            *out_kind = (finding_kind)kind;
    }
    return *out_kind != FINDING_KINDS || text_is(word, "*") ||
           problem_set(why, "\"%s\" is not a kind of finding; the kinds are %s", quoted, known);
}

/* A # inside a word belongs to it, as in the name of a lambda. */
static void cut_comment(char *line) {
    for (char *at = line; *at; at++)
        if (*at == '#' && (at == line || isspace((unsigned char)at[-1]))) {
            *at = 0;
            return;
        }
}

static bool read_rule(char *line, unsigned number, suppression_list *rules, problem *why) {
    cut_comment(line);
    line = unquote(line);
    if (!*line)
        return true;
    if (strncasecmp(line, "version", strlen("version")) == 0) {
        const char *version = line + strlen("version");
        version += strspn(version, ":= \t");
        return text_is(version, "1") ||
               problem_set(why, "the version is \"%s\", and this Towpath reads version 1",
                           text_printable(version, LONGEST_QUOTE));
    }
    char *rest = strchr(line, ':');
    if (!rest)
        return problem_set(why, "\"%s\" is not a rule; write KIND: PATTERN, as in \"race: my_kernel\"",
                           text_printable(line, LONGEST_QUOTE));
    *rest++ = 0;
    char *other = strstr(rest, " && ");
    if (other)
        *other = 0;
    suppression rule = {.patterns = {unquote(rest), other ? unquote(other + strlen(" && ")) : "*"},
                        .line = number};
    if (!read_kind(text_trim(line), &rule.kind, why))
        return false;
    if (!*rule.patterns[0] || !*rule.patterns[1])
        return problem_set(why, "the rule has no pattern; * matches everything");
    LIST_PUSH(*rules, rule);
    return true;
}

bool suppressions_read(const char *path, suppression_list *rules, problem *why) {
    char *rest = read_text(path, why);
    if (!rest)
        return problem_set(why, "cannot read %s: %s", path, why->text);
    for (unsigned number = 1; rest; number++)
        if (!read_rule(strsep(&rest, "\n"), number, rules, why))
            return problem_set(why, "%s, line %u: %s", path, number, why->text);
    return true;
}

/* Only * is special, since the other wildcards of fnmatch() are common in C++ names. */
static bool matches(const char *pattern, const char *text) {
    const char *star = NULL, *resume = NULL;
    while (text && *text) {
        if (*pattern == '*') {
            star = ++pattern;
            resume = text;
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (star) {
            pattern = star;
            text = ++resume;
        } else {
            return false;
        }
    }
    return text && !pattern[strspn(pattern, "*")];
}

/* The whole text, or what follows any of its separators. */
static bool matches_tail(const char *pattern, const char *text, const char *separator) {
    while (text && !matches(pattern, text)) {
        text = strstr(text, separator);
        text = text ? text + strlen(separator) : NULL;
    }
    return text != NULL;
}

static bool matches_name(const char *pattern, const char *name) {
    return matches(pattern, name) || matches_tail(pattern, name_shorten(name), "::");
}

static bool matches_side(const char *pattern, const action *side) {
    bool is_match = text_is(pattern, "*") || matches_name(pattern, side->name);
    for (size_t i = 0; !is_match && i < side->stack.count; i++) {
        const source_frame *frame = &side->stack.items[i];
        is_match = matches_name(pattern, frame->function) || matches_tail(pattern, frame->binary, "/") ||
                   matches_tail(pattern, frame->file, "/") ||
                   (frame->file && matches_tail(pattern, text_of("%s:%u", frame->file, frame->line), "/"));
    }
    return is_match;
}

static bool matches_finding(const suppression *rule, const result *found) {
    /* A write under a pending upload has either kind, by how it was noticed. */
    bool is_change = found->logged.kind == FINDING_HOST_ACCESS && found->first.logged.mode == CHECK_READ;
    if (rule->kind != FINDING_KINDS && rule->kind != found->logged.kind &&
        !(is_change && rule->kind == FINDING_PINNED_CHANGED))
        return false;
    return (matches_side(rule->patterns[0], &found->first) &&
            matches_side(rule->patterns[1], &found->second)) ||
           (matches_side(rule->patterns[0], &found->second) &&
            matches_side(rule->patterns[1], &found->first));
}

/* cuFFT, for one, fills a plan's tables with a plain copy and takes that to be complete. The program never
 * sees that memory. */
static bool is_set_up_of_library(const result *found) {
    const log_operation *first = &found->first.logged;
    return found->logged.kind == FINDING_RACE && (first->kind == CHECK_COPY || first->kind == CHECK_FILL) &&
           (first->flags & CHECK_PLAIN) && stack_starts_in_nvidia_library(&found->allocation) &&
           stack_starts_in_nvidia_library(&found->first) && stack_starts_in_nvidia_library(&found->second);
}

bool suppressions_match(suppression_list *rules, const result *found) {
    /* PyTorch sets a graph's random seed on the capturing stream, and again on the replaying one with no
     * wait. */
    static const suppression torch_seed = {
        FINDING_RACE, {"at::CUDAGeneratorState::capture_prologue*", "*"}, 0, false};
    bool is_match = matches_finding(&torch_seed, found) || is_set_up_of_library(found);
    for (size_t i = 0; i < rules->count; i++)
        if (matches_finding(&rules->items[i], found))
            is_match = rules->items[i].is_used = true;
    return is_match;
}
