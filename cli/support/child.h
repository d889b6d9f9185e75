/* Runs the user's command, and shows it back to them. */
#ifndef TOWPATH_CLI_CHILD_H
#define TOWPATH_CLI_CHILD_H

#include <stdbool.h>
#include <stdio.h>

typedef struct cli_child_result {
    int status;   /* as a shell gives it: the exit status, 128 + a signal, 127 not found, 126 not runnable */
    int signal;   /* the signal that ended it, or 0 */
    bool started; /* if not, the cause is already on stderr */
    bool interrupted; /* this process was asked to stop meanwhile */
} cli_child_result;

/* Runs `argv` (null-terminated; looked up in PATH, with no shell) in this process's environment, and waits.
 * A request to stop goes to the child, so the caller lives to report, and after one, later ones are held
 * back. `who` ("towpath sim") begins messages.
 */
cli_child_result cli_child_run(const char *who, char *const *argv);

/* From now on, the descendants that outlive their parents become this process's children. */
void cli_child_adopt_orphans(void);

/* Waits for them to end, for at most `seconds`. Returns false if one is still running. */
bool cli_child_await_orphans(int seconds);

/* Puts `folder` at the front of the colon-separated variable `name`. False if it cannot, as when the folder's
 * own name holds a separator. */
bool cli_environment_prepend(const char *name, const char *folder);

/* Prints `word` so that a shell reads it back as one word. */
void cli_print_quoted(FILE *out, const char *word);

#endif
