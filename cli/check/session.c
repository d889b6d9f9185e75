#include "cli/check/session.h"

#include "cli/check/report.h"
#include "cli/check/suppress.h"
#include "cli/check/texts.h"
#include "cli/commands.h"
#include "cli/support/usage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct check_session {
    check_options options;
    suppression_list rules;
    char *folder;
};

const char check_options_help[] =
    "  --host-access    also catch the host's own reads and writes of pinned memory under a pending copy\n"
    "  --every-launch   record even a launch that repeats an earlier one; slower\n"
    "  --json FILE      write the findings as JSON\n"
    "  --trace FILE     write a timeline for https://ui.perfetto.dev, with an arrow for each finding\n"
    "  --suppress FILE  leave out the findings that match a line of FILE, such as \"race: my_kernel\"\n";

int check_options_parse(check_options *options, int argc, char **argv, int *index) {
    const struct {
        const char *name, **value;
    } paths[] = {
        {"--json", &options->json}, {"--trace", &options->trace}, {"--suppress", &options->suppress}};
    const char *word = argv[*index];
    bool *flag = text_is(word, "--host-access")    ? &options->host_access
                 : text_is(word, "--every-launch") ? &options->every_launch
                                                   : NULL;
    if (flag) {
        *flag = true;
        ++*index;
        return 1;
    }
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        size_t length = strlen(paths[i].name);
        if (!text_starts_with(word, paths[i].name) || (word[length] && word[length] != '='))
            continue;
        const char *value = word[length] ? word + length + 1 : ++*index < argc ? argv[*index] : "";
        bool is_missing = !*value || text_starts_with(value, "--");
        if (is_missing || *paths[i].value) {
            usage_error(argv[0], "%s %s", paths[i].name, is_missing ? "needs a file name" : "is given twice");
            return -1;
        }
        *paths[i].value = value;
        ++*index;
        return 1;
    }
    return 0;
}

/* Tries before the run, which may be long, and leaves what is there alone. */
static bool can_write(const char *path, problem *why) {
    struct stat facts;
    if (!path)
        return true;
    if (stat(path, &facts) == 0)
        return (!S_ISDIR(facts.st_mode) && access(path, W_OK) == 0) ||
               problem_set(why, "cannot write %s: %s", path,
                           strerror(S_ISDIR(facts.st_mode) ? EISDIR : errno));
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return errno == EEXIST || problem_set(why, "cannot write %s: %s", path, strerror(errno));
    close(file);
    unlink(path);
    return true;
}

static bool are_apart(const char *path, const char *other, problem *why) {
    struct stat a, b;
    bool is_same =
        text_is(path, other) || (path && other && stat(path, &a) == 0 && stat(other, &b) == 0 &&
                                 S_ISREG(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino);
    return !is_same ||
           problem_set(why, "%s is named by two options, and one would overwrite the other", path);
}

static bool make_folder(check_session *session, problem *why) {
    const char *parents[] = {getenv("TMPDIR"), "/tmp"};
    for (size_t i = 0; i < 2 && !session->folder; i++) {
        char *made =
            parents[i] && *parents[i] ? mkdtemp(text_of("%s/towpath-check-XXXXXX", parents[i])) : NULL;
        session->folder = made ? realpath(made, NULL) : NULL;
    }
    return session->folder ||
           problem_set(why, "cannot make a temporary folder: %s; set TMPDIR", strerror(errno));
}

static void set_variable(const char *name, const char *value) {
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

static void free_session(check_session *session) {
    if (session->folder)
        logs_remove(session->folder);
    free(session->folder);
    free(session->rules.items);
    free(session);
    texts_release();
}

check_session *check_session_begin(const check_options *options) {
    check_session *session = heap_zeroed(sizeof *session);
    session->options = *options;
    problem why;
    if ((options->suppress && !suppressions_read(options->suppress, &session->rules, &why)) ||
        !are_apart(options->json, options->trace, &why) ||
        !are_apart(options->json, options->suppress, &why) ||
        !are_apart(options->trace, options->suppress, &why) || !can_write(options->json, &why) ||
        !can_write(options->trace, &why) || !make_folder(session, &why)) {
        fprintf(stderr, "towpath check: %s\n", why.text);
        free_session(session);
        return NULL;
    }
    set_variable(LOG_FOLDER_VARIABLE, session->folder);
    set_variable(LOG_TRACE_VARIABLE, options->trace ? "1" : NULL);
    set_variable(LOG_HOST_ACCESS_VARIABLE, options->host_access ? "1" : NULL);
    set_variable(LOG_EVERY_LAUNCH_VARIABLE, options->every_launch ? "1" : NULL);
    return session;
}

static bool write_file(const char *path, void (*write_form)(FILE *, const run_results *),
                       const run_results *run) {
    if (!path)
        return true;
    FILE *file = fopen(path, "we");
    if (file) {
        write_form(file, run);
        bool has_failed = ferror(file);
        if (fclose(file) == 0 && !has_failed)
            return true;
    }
    fprintf(stderr, "towpath check: cannot write %s: %s\n", path, strerror(errno));
    return false;
}

static void note_unused_rules(const check_session *session) {
    for (size_t i = 0; i < session->rules.count; i++)
        if (!session->rules.items[i].is_used)
            fprintf(stderr, "towpath check: %s, line %u matched nothing\n", session->options.suppress,
                    session->rules.items[i].line);
}

int check_session_end(check_session *session, int program_status) {
    unsetenv(LOG_FOLDER_VARIABLE);
    run_results run = results_gather(session->folder, &session->rules);
    run.program_status = program_status;
    results_tally(&run);
    /* The files come first, since printing to a closed pipe ends the process. */
    bool is_written = write_file(session->options.json, report_json, &run);
    is_written &= write_file(session->options.trace, report_trace, &run);
    logs_remove(session->folder);
    report_findings(stderr, &run);
    if (run.errors)
        note_unused_rules(session);
    report_summary(stderr, &run);

    int status = program_status;
    if (run.errors)
        status = CLI_EXIT_FAILED;
    else if (!status && (!is_written || run.verdict == VERDICT_INCOMPLETE))
        status = CLI_EXIT_USAGE;
    results_free(&run);
    free_session(session);
    return status;
}

void check_session_cancel(check_session *session) {
    unsetenv(LOG_FOLDER_VARIABLE);
    free_session(session);
}
