#include "sim/core/world.h"

#include "check/events.h"
#include "check/support/heap.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MILLION 1000000

sim_world sim = {.lock = PTHREAD_MUTEX_INITIALIZER};
_Thread_local sim_thread sim_self;

static pthread_cond_t changed;
static bool is_forked;
static uint64_t last_id, draws;

static void note_fork(void) {
    is_forked = sim.is_started;
}

static void set_up(void) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&changed, &monotonic);
    pthread_atfork(NULL, NULL, note_fork);

    char problem[SIM_PROBLEM_BYTES];
    const char *text = getenv(SIM_SETTINGS_VARIABLE);
    sim.settings = sim_settings_default();
    if (text && !sim_settings_read(&sim.settings, text, problem)) {
        fprintf(stderr, "towpath sim: in " SIM_SETTINGS_VARIABLE ", %s\n", problem);
        _exit(TOW_SIM_EXIT_STATUS);
    }
    sim_restart_draws();
    sim.is_checking = check_start("simulator");
    check_watch_host(true);
}

void sim_lock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    pthread_mutex_lock(&sim.lock);
    if (!sim_self.id)
        sim_self.id = sim_new_id();
}

void sim_unlock(void) {
    pthread_mutex_unlock(&sim.lock);
}

bool sim_is_forked(void) {
    return is_forked;
}

void sim_sleep(uint64_t microseconds) {
    if (!microseconds) {
        pthread_cond_wait(&changed, &sim.lock);
        return;
    }
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    microseconds += (uint64_t)until.tv_nsec / 1000;
    until.tv_sec += (time_t)(microseconds / MILLION);
    until.tv_nsec = (long)(microseconds % MILLION * 1000);
    pthread_cond_timedwait(&changed, &sim.lock, &until);
}

void sim_wake(void) {
    pthread_cond_broadcast(&changed);
}

void sim_start_thread(void *(*run)(void *), void *context) {
    sigset_t blocked, before;
    pthread_t thread;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGTRAP);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = pthread_create(&thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        fprintf(stderr, "towpath sim: cannot start a thread: %s\n", strerror(error));
        _exit(TOW_SIM_EXIT_STATUS);
    }
    pthread_detach(thread);
}

uint64_t sim_new_id(void) {
    return ++last_id;
}

/* SplitMix64. */
uint64_t sim_draw(uint64_t bound) {
    uint64_t bits = draws += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (bits ^ bits >> 31) % bound;
}

void sim_restart_draws(void) {
    draws = sim.settings.seed;
}

__attribute__((format(printf, 2, 0))) static void describe(const char *subject, const char *format,
                                                           va_list arguments) {
    char text[2048];
    vsnprintf(text, sizeof text, format, arguments);
    fprintf(stderr, "towpath sim: %s: %s\n", subject, text);
    sim.counts.complaints++;
}

sim_code sim_complain(sim_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    describe(sim_self.call, format, arguments);
    va_end(arguments);
    if (code == SIM_NOT_SUPPORTED) {
        char reason[SIM_PROBLEM_BYTES];
        snprintf(reason, sizeof reason, "the simulator refused a call to %s", sim_self.call);
        check_trouble(reason);
    }
    return code;
}

char *sim_readable_name(const char *symbol) {
    char *(*demangle)(const char *, char *, size_t *, int *) =
        (char *(*)(const char *, char *, size_t *, int *))dlsym(RTLD_DEFAULT, "__cxa_demangle");
    char *name = demangle && strncmp(symbol, "_Z", 2) == 0 ? demangle(symbol, NULL, NULL, NULL) : NULL;
    return name ? name : heap_text(symbol);
}

void sim_stop(const char *subject, const char *format, ...) {
    char heading[SIM_PROBLEM_BYTES];
    snprintf(heading, sizeof heading, "cannot run %s", subject);
    fflush(stdout);
    va_list arguments;
    va_start(arguments, format);
    check_trouble("the simulator could not run all of it");
    describe(heading, format, arguments);
    va_end(arguments);
    _exit(TOW_SIM_EXIT_STATUS);
}

void sim_fault(sim_code code, const char *name, const char *format, ...) {
    if (sim.counts.fault)
        return;
    char subject[SIM_PROBLEM_BYTES];
    snprintf(subject, sizeof subject, "fault in %s", name);
    va_list arguments;
    va_start(arguments, format);
    describe(subject, format, arguments);
    va_end(arguments);
    sim.counts.fault = (uint64_t)code;
    sim_wake();
}
