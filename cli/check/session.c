#include "cli/check/session.h"

#include "cli/check/report.h"
#include "cli/check/suppress.h"
#include "cli/check/texts.h"
#include "cli/commands.h"
#include "cli/support/child.h"
#include "cli/support/usage.h"

#include <towpath.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* For check_session_peek(), in a descendant. */
#define RULES_VARIABLE "TOWPATH_CHECK_RULES"

/* Helpers such as Python's resource tracker end a moment after their parent. */
#define ORPHAN_SECONDS 5

struct check_session {
    check_options options;
    suppression_list rules;
    char *folder;
};

const char check_options_help[] =
    "  --host-access    also catch the very write that changes the pinned source of a small upload\n"
    "  --no-host-access protect no pages, and so miss the host's early reads of pinned memory\n"
    "  --every-launch   record every launch, and predict none; far slower on a long run\n"
    "  --predict-after N  record N launches before predicting any; the simulator otherwise records all\n"
    "  --strict         also fail on a suspicion, if anything went unchecked, or if there was no CUDA call\n"
    "  --sarif FILE     write the findings as SARIF, for code review\n"
    "  --json FILE      write the findings as JSON\n"
    "  --trace FILE     write a timeline for https://ui.perfetto.dev, with an arrow for each finding\n"
    "  --suppress FILE  leave out the findings that match a line of FILE, such as \"race: my_kernel\"\n";

/* Returns null if the word at *index is not this option. Else it moves past the option and returns its value,
 * which is empty if there is none. */
static const char *take_value(const char *name, int argc, char **argv, int *index) {
    const char *word = argv[*index];
    size_t length = strlen(name);
    if (!text_starts_with(word, name) || (word[length] && word[length] != '='))
        return NULL;
    const char *value = word[length] ? word + length + 1 : ++*index < argc ? argv[*index] : "";
    ++*index;
    return value;
}

static bool read_launches(const char *command, const char *value, uint64_t *out_launches) {
    return usage_read_number(command, "--predict-after", value, UINT32_MAX, out_launches) &&
           (*out_launches || usage_error(command, "--predict-after needs at least 1 launch to learn from"));
}

int check_options_parse(check_options *options, int argc, char **argv, int *index) {
    const struct {
        const char *name, **value;
    } paths[] = {{"--json", &options->json},
                 {"--sarif", &options->sarif},
                 {"--trace", &options->trace},
                 {"--suppress", &options->suppress}};
    const struct {
        const char *name;
        bool *value;
    } flags[] = {{"--host-access", &options->host_access},
                 {"--no-host-access", &options->no_host_access},
                 {"--every-launch", &options->every_launch},
                 {"--strict", &options->strict}};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        if (!text_is(argv[*index], flags[i].name))
            continue;
        *flags[i].value = true;
        ++*index;
        return 1;
    }
    const char *launches = take_value("--predict-after", argc, argv, index);
    if (launches)
        return read_launches(argv[0], launches, &options->predict_after) ? 1 : -1;
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        const char *value = take_value(paths[i].name, argc, argv, index);
        if (!value)
            continue;
        bool is_missing = !*value || text_starts_with(value, "--");
        if (is_missing || *paths[i].value) {
            usage_error(argv[0], "%s %s", paths[i].name, is_missing ? "needs a file name" : "is given twice");
            return -1;
        }
        *paths[i].value = value;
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

static bool check_paths(const check_options *options, problem *why) {
    const char *paths[] = {options->suppress, options->json, options->sarif, options->trace};
    for (size_t i = 1; i < sizeof paths / sizeof *paths; i++)
        for (size_t k = 0; k < i; k++)
            if (!are_apart(paths[i], paths[k], why))
                return false;
    return can_write(options->json, why) && can_write(options->sarif, why) && can_write(options->trace, why);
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
        !check_paths(options, &why) || !make_folder(session, &why)) {
        fprintf(stderr, "towpath check: %s\n", why.text);
        free_session(session);
        return NULL;
    }
    set_variable(LOG_FOLDER_VARIABLE, session->folder);
    set_variable(LOG_TRACE_VARIABLE, options->trace ? "1" : NULL);
    set_variable(LOG_HOST_ACCESS_VARIABLE, options->no_host_access ? "0" : options->host_access ? "1" : NULL);
    set_variable(LOG_EVERY_LAUNCH_VARIABLE, options->every_launch ? "1" : NULL);
    bool predicts = options->predict_after && !options->every_launch;
    set_variable(LOG_PREDICT_AFTER_VARIABLE, predicts ? text_of("%" PRIu64, options->predict_after) : NULL);
    char *rules = options->suppress ? realpath(options->suppress, NULL) : NULL;
    set_variable(RULES_VARIABLE, rules);
    free(rules);
    cli_child_adopt_orphans();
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

/* Returns why no program could have been checked here, or null. */
static const char *find_obstacle(void) {
    tow_backend_info driver = {.size = sizeof driver};
    unsetenv(INJECTION_VARIABLE);
    if (tow_backend_query(TOW_BACKEND_CUDA, &driver) != TOW_OK)
        return text_of("%s", tow_error_message());
    return driver.status == TOW_OK ? NULL : text_of("%s", driver.reason);
}

static bool falls_short(const run_results *run, bool is_strict) {
    bool has_gaps = run->findings_left_out || run->suspicions;
    for (int gap = 0; gap < CHECK_GAPS; gap++)
        has_gaps |= run->gaps[gap] > 0;
    return run->verdict == VERDICT_INCOMPLETE || run->obstacle ||
           (is_strict && (has_gaps || run->verdict == VERDICT_NO_CUDA));
}

int check_session_peek(uint32_t process) {
    suppression_list rules = {0};
    problem why;
    const char *folder = getenv(LOG_FOLDER_VARIABLE), *path = getenv(RULES_VARIABLE);
    if (!folder || (path && !suppressions_read(path, &rules, &why))) {
        fprintf(stderr, "towpath check: %s\n",
                folder ? why.text : "--so-far is for a program that runs under the checker");
        free(rules.items);
        return CLI_EXIT_USAGE;
    }
    run_results run = results_gather(folder, &rules, process);
    results_tally(&run);
    report_json(stdout, &run);
    results_free(&run);
    free(rules.items);
    texts_release();
    return CLI_EXIT_OK;
}

int check_session_end(check_session *session, int program_status) {
    unsetenv(LOG_FOLDER_VARIABLE);
    bool has_orphans = !cli_child_await_orphans(ORPHAN_SECONDS);
    run_results run = results_gather(session->folder, &session->rules, 0);
    run.program_status = program_status;
    run.has_orphans = has_orphans;
    results_tally(&run);
    if (run.verdict == VERDICT_NO_CUDA && !session->options.is_simulated)
        run.obstacle = find_obstacle();
    /* The files come first, since printing to a closed pipe ends the process. */
    bool is_written = write_file(session->options.json, report_json, &run);
    is_written &= write_file(session->options.sarif, report_sarif, &run);
    is_written &= write_file(session->options.trace, report_trace, &run);
    logs_remove(session->folder);
    report_findings(stderr, &run);
    if (run.errors)
        note_unused_rules(session);
    report_summary(stderr, &run);

    int status = program_status;
    if (run.errors)
        status = CLI_EXIT_FAILED;
    else if (!status && (!is_written || falls_short(&run, session->options.strict)))
        status = CLI_EXIT_USAGE;
    if (!run.errors && falls_short(&run, session->options.strict) && !falls_short(&run, false))
        fputs("towpath check: --strict does not pass a run that leaves something suspected or unchecked\n",
              stderr);
    results_free(&run);
    free_session(session);
    return status;
}

void check_session_cancel(check_session *session) {
    unsetenv(LOG_FOLDER_VARIABLE);
    free_session(session);
}
