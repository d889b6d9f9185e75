#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "cli/support/child.h"

#include "check/support/heap.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int spawn(char *const *argv, const sigset_t *mask, pid_t *out_child) {
    posix_spawnattr_t attributes;
    int error = posix_spawnattr_init(&attributes);
    if (error)
        return error;
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    error = posix_spawnp(out_child, argv[0], NULL, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static void await(pid_t child, const sigset_t *watched, cli_child_result *result) {
    int status = 0;
    /* Orphans that were adopted are collected too, since the program may be waiting for one to vanish. */
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) != child && ended >= 0;) {
        if (ended > 0)
            continue;
        /* The timeout covers a SIGCHLD that another thread took. */
        const struct timespec patience = {.tv_sec = 1};
        siginfo_t received;
        if (sigtimedwait(watched, &received, &patience) < 0 || received.si_signo == SIGCHLD)
            continue;
        result->interrupted = true;
        /* The terminal signals the whole group, so the child has had that one. */
        if (received.si_code != SI_KERNEL)
            kill(child, received.si_signo);
    }
    /* The request that ended the child may have come to this process at the same moment. */
    sigset_t requests = *watched;
    sigdelset(&requests, SIGCHLD);
    result->interrupted |= sigtimedwait(&requests, NULL, &(struct timespec){0}) > 0;
    result->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    result->status = result->signal ? 128 + result->signal : WEXITSTATUS(status);
}

cli_child_result cli_child_run(const char *who, char *const *argv) {
    static const int signals[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t watched, before;
    sigemptyset(&watched);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaddset(&watched, signals[i]);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the child's status would be thrown away */
    sigprocmask(SIG_BLOCK, &watched, &before);
    fflush(NULL);

    cli_child_result result = {0};
    pid_t child = 0;
    int error = spawn(argv, &before, &child);
    if (error) {
        fprintf(stderr, "%s: cannot run %s: %s\n", who, argv[0], strerror(error));
        result.status = error == ENOENT ? 127 : 126;
    } else {
        result.started = true;
        await(child, &watched, &result);
    }
    /* `timeout` signals its child and then the whole group, so a second request may be on its way. */
    if (!result.interrupted)
        sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}

/* The children that this process had when it began, as a shell's process substitution gives it. */
static LIST(long) inherited;

/* Counts the children that are not among those, and with `inherits` adds them. */
static size_t count_new_children(bool inherits) {
    glob_t found = {0};
    size_t count = 0;
    glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char line[512];
        FILE *file = fopen(found.gl_pathv[i], "re");
        /* The line is "pid (name) state parent ...", and the name may hold anything. */
        const char *name_end =
            file && fread(memset(line, 0, sizeof line), 1, sizeof line - 1, file) ? strrchr(line, ')') : NULL;
        if (file)
            fclose(file);
        if (!name_end || strlen(name_end) < strlen(") S 1") ||
            strtol(name_end + strlen(") S"), NULL, 10) != getpid())
            continue;
        long child = strtol(line, NULL, 10);
        bool is_new = true;
        for (size_t k = 0; k < inherited.count; k++)
            is_new &= inherited.items[k] != child;
        count += is_new;
        if (is_new && inherits)
            LIST_PUSH(inherited, child);
    }
    globfree(&found);
    return count;
}

void cli_child_adopt_orphans(void) {
    count_new_children(true);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

bool cli_child_await_orphans(int seconds) {
    enum {
        LOOKS_A_SECOND = 20
    };
    for (int looks = 0;; looks++) {
        pid_t ended;
        while ((ended = waitpid(-1, NULL, WNOHANG)) > 0)
            continue;
        if (ended < 0 || count_new_children(false) == 0)
            return true;
        if (looks == seconds * LOOKS_A_SECOND)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = 1000000000 / LOOKS_A_SECOND}, NULL);
    }
}

bool cli_environment_prepend(const char *name, const char *folder) {
    if (strpbrk(folder, ":;"))
        return false;
    const char *old = getenv(name);
    if (!old || !*old)
        return setenv(name, folder, 1) == 0;
    char *joined = NULL;
    if (asprintf(&joined, "%s:%s", folder, old) < 0)
        return false;
    bool set = setenv(name, joined, 1) == 0;
    free(joined);
    return set;
}

void cli_print_quoted(FILE *out, const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    if (*word && !word[strspn(word, plain)]) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\''", out);
        else
            fputc(*word, out);
    }
    fputc('\'', out);
}
