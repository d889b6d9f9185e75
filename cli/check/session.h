/* One checked run: `towpath check` and `towpath sim --check` both wrap their child in a session. */
#ifndef CLI_CHECK_SESSION_H
#define CLI_CHECK_SESSION_H

#include <stdbool.h>
#include <stdint.h>

#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"

typedef struct check_options {
    const char *json, *sarif, *trace, *suppress; /* paths, or null */
    uint64_t predict_after;                      /* a number of launches, or 0 */
    bool host_access, no_host_access, every_launch, strict;
    bool is_simulated; /* Set by the command: the program runs on the simulator, so it has a driver. */
} check_options;

typedef struct check_session check_session;

/* The lines of --help for the options above. */
extern const char check_options_help[];

/* If argv[*index] is one of those options, stores it, moves *index past it and its
 * value, and returns 1. Returns 0 for any other word, and -1 after printing what is wrong. */
int check_options_parse(check_options *options, int argc, char **argv, int *index);

/* Sets this process's environment, so that the engine starts in every child that has a feed. Returns null
 * after printing why it cannot. Sessions may follow each other, but not overlap. */
check_session *check_session_begin(const check_options *options);

/* Prints the report on stderr, writes the files and frees the session. Returns the status to exit with: 1 on
 * a race, else `program_status` (2 in place of 0 if the check was incomplete or impossible, or a file could
 * not be written).
 */
int check_session_end(check_session *session, int program_status);

/* Prints, as JSON, what the session that this process runs under has found so far: in one process, or with 0
 * in all. Returns the status to exit with. */
int check_session_peek(uint32_t process);

/* Frees the session of a program that could not be started, and reports nothing. */
void check_session_cancel(check_session *session);

#endif
