/* The --suppress file: one rule to a line, "KIND: PATTERN" or "KIND: PATTERN && PATTERN". */
#ifndef CLI_CHECK_SUPPRESS_H
#define CLI_CHECK_SUPPRESS_H

#include "cli/check/results.h"
#include "cli/support/problem.h"

typedef struct suppression {
    finding_kind kind; /* FINDING_KINDS for any */
    const char *patterns[2];
    unsigned line;
    bool is_used;
} suppression;

typedef struct suppression_list {
    suppression *items;
    size_t count, room;
} suppression_list;

/* The patterns last until texts_release(). */
bool suppressions_read(const char *path, suppression_list *rules, problem *why);

/* Whether any rule matches, a built-in one included. Marks those that do as used. */
bool suppressions_match(suppression_list *rules, const result *found);

#endif
