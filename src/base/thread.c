#include "base/thread.h"

#include "base/error.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

enum {
    NANOSECONDS_PER_SECOND = 1000000000
};

tow_status tow__thread_start(const char *name, void *(*function)(void *), void *context,
                             tow__thread *out_thread) {
    sigset_t blocked, before;
    sigfillset(&blocked);
    /* A blocked fault would kill the process without running the program's handler. */
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGTRAP);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_t handle;
    int error = pthread_create(&handle, NULL, function, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error != 0)
        return tow__fail(TOW_ERROR_OUT_OF_MEMORY, "cannot start thread %s: %s", name, strerror(error));
    pthread_setname_np(handle, name);
    if (out_thread)
        out_thread->handle = handle;
    else
        pthread_detach(handle);
    return TOW_OK;
}

void tow__thread_join(tow__thread thread) {
    pthread_join(thread.handle, NULL);
}

uint64_t tow__thread_id(void) {
    static _Atomic uint64_t latest;
    static _Thread_local uint64_t id;
    if (id == 0)
        id = atomic_fetch_add(&latest, 1) + 1;
    return id;
}

static pthread_key_t exit_key;
static bool have_exit_key;

static void run_exit_hooks(void *first) {
    for (tow__thread_exit *hook = first, *next; hook; hook = next) {
        next = hook->next;
        hook->function(hook);
    }
}

static void create_exit_key(void) {
    have_exit_key = pthread_key_create(&exit_key, run_exit_hooks) == 0;
}

void tow__thread_at_exit(tow__thread_exit *hook) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_exit_key);
    if (!have_exit_key)
        return;
    hook->next = pthread_getspecific(exit_key);
    pthread_setspecific(exit_key, hook);
}

void tow__thread_yield(void) {
    sched_yield();
}

void tow__thread_sleep(int64_t nanoseconds) {
    struct timespec time = {nanoseconds / NANOSECONDS_PER_SECOND, nanoseconds % NANOSECONDS_PER_SECOND};
    nanosleep(&time, NULL);
}

int64_t tow__clock_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NANOSECONDS_PER_SECOND + now.tv_nsec;
}
