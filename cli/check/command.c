/* towpath check: runs a program on the real driver, with the checker injected. */
#include "check/log_format.h"
#include "cli/check/sanitizer.h"
#include "cli/check/session.h"
#include "cli/check/texts.h"
#include "cli/commands.h"
#include "cli/support/child.h"
#include "cli/support/installed.h"
#include "cli/support/usage.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void print_help(void) {
    printf(
        "Usage: towpath check [OPTIONS] -- PROGRAM [ARGUMENTS]\n"
        "       towpath check --so-far [PID]   inside a checked program: the findings until now, as JSON\n\n"
        "Runs a CUDA program and its children, unchanged, and reports work that touches the same bytes with\n"
        "nothing to order it, whether or not the race did harm this time. Without a GPU, see towpath sim "
        "--check.\n\n"
        "Options:\n%s\n"
        "Exit status: 1 if an error was found, else the program's own; 2 if it could not be checked.\n",
        check_options_help);
}

static bool inject(void) {
    char *path = cli_installed_path("check/libtowpath-check.so");
    const char *other = getenv(INJECTION_VARIABLE);
    if (!path) {
        fputs(
            "towpath check: this Towpath was built without the part that attaches to the driver. Install it "
            "with\n"
            "  pip, or see what towpath info says that it needs. towpath sim --check works without it.\n",
            stderr);
        return false;
    }
    if (other && *other && !text_is(other, path))
        fprintf(stderr, "towpath check: the driver takes one tool at a time, so %s will not be loaded\n",
                other);
    setenv(INJECTION_VARIABLE, path, 1);
    free(path);
    return true;
}

static int run(const check_options *options, char **command) {
    check_session *session = check_session_begin(options);
    if (!session)
        return CLI_EXIT_USAGE;
    cli_child_result child = {.status = CLI_EXIT_USAGE};
    if (inject() && sanitizer_offer(command[0]))
        child = cli_child_run("towpath check", command);
    if (child.started)
        return check_session_end(session, child.status);
    check_session_cancel(session);
    return child.status;
}

int cli_check(int argc, char **argv) {
    check_options options = {0};
    int index = 1;
    uint64_t process = 0;
    if ((argc == 2 || argc == 3) && text_is(argv[1], "--so-far"))
        return argc == 2 || usage_read_number(argv[0], "--so-far", argv[2], INT32_MAX, &process)
                   ? check_session_peek((uint32_t)process)
                   : CLI_EXIT_USAGE;
    while (index < argc && argv[index][0] == '-' && !text_is(argv[index], "--")) {
        if (text_is(argv[index], "--help") || text_is(argv[index], "-h")) {
            print_help();
            return CLI_EXIT_OK;
        }
        int parsed = check_options_parse(&options, argc, argv, &index);
        if (!parsed)
            usage_error(argv[0], "unknown option \"%s\"", argv[index]);
        if (parsed <= 0)
            return CLI_EXIT_USAGE;
    }
    index += index < argc && text_is(argv[index], "--");
    if (index == argc) {
        usage_error(argv[0], "name the program to check, as in \"towpath check -- python train.py\"");
        return CLI_EXIT_USAGE;
    }
    return run(&options, argv + index);
}
