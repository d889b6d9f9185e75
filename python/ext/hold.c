#include "hold.h"

#include "recent.h"
#include "runtime.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

/* The pause doubles while nothing completes: a graph or an export may keep an array for hours. */
enum {
    SHORTEST_PAUSE_MS = 2,
    LONGEST_PAUSE_MS = 64
};

static _Atomic(tpy_hold *) queued;
static _Atomic int64_t expected; /* holds that the package has no more use for, and has not dropped */
static _Atomic uint64_t drops;
static atomic_bool is_watching;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool is_running;
    bool is_stopped;
} reaper = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* The parent's holds are left alone: a deleter might call its driver. */
static void forget_in_child(void) {
    queued = NULL;
    expected = 0;
    is_watching = false;
    reaper.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    reaper.changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    reaper.is_running = false;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_in_child);
}

static void drop_one(tpy_hold *hold) {
    if (hold->managed && hold->managed->deleter)
        hold->managed->deleter(hold->managed);
    if (hold->legacy && hold->legacy->deleter)
        hold->legacy->deleter(hold->legacy);
    if (hold->buffer.obj)
        PyBuffer_Release(&hold->buffer);
    Py_XDECREF(hold->object);
    Py_XDECREF(hold->dtype);
    Py_XDECREF(hold->storage);
    free(hold);
}

void tpy_hold_drop(tpy_hold *hold) {
    if (!hold)
        return;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    for (tpy_hold *also; hold; hold = also) {
        also = hold->also;
        drop_one(hold);
    }
    PyErr_Restore(type, value, traceback);
}

void tpy_hold_queue(void *hold) {
    tpy_hold *item = hold;
    item->next = queued;
    while (!atomic_compare_exchange_weak(&queued, &item->next, item))
        ;
}

void tpy_hold_drop_queued(void) {
    if (!atomic_load_explicit(&queued, memory_order_relaxed))
        return;
    int64_t count = 0;
    for (tpy_hold *hold = atomic_exchange(&queued, NULL), *next; hold; hold = next, count++) {
        next = hold->next;
        tpy_hold_drop(hold);
    }
    expected -= count;
    drops++;
}

/* Sleeps for a while, and then for as long as nothing is expected. Gives false once the thread must end. */
static bool rest(long milliseconds) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += milliseconds * 1000000;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    pthread_mutex_lock(&reaper.lock);
    if (!reaper.is_stopped)
        pthread_cond_timedwait(&reaper.changed, &reaper.lock, &until);
    /* The flag falls before each reading of the count, so that tpy_hold_expect() sees one or the other. */
    for (is_watching = false; expected <= 0 && tpy_recent_is_empty() && !reaper.is_stopped;
         is_watching = false)
        pthread_cond_wait(&reaper.changed, &reaper.lock);
    is_watching = true;
    bool goes_on = !reaper.is_stopped;
    pthread_mutex_unlock(&reaper.lock);
    return goes_on;
}

static void *reap(void *unused) {
    uint64_t seen = drops;
    for (long pause = SHORTEST_PAUSE_MS; rest(pause);) {
        tpy_runtime_poll();
        /* While calls are dropping holds, asking for the GIL would only slow them. */
        bool is_due = seen == drops && queued;
        if (is_due || !tpy_recent_is_empty()) {
            PyGILState_STATE state = PyGILState_Ensure();
            tpy_recent_clear();
            tpy_hold_drop_queued();
            PyGILState_Release(state);
        }
        pause = is_due ? SHORTEST_PAUSE_MS : pause < LONGEST_PAUSE_MS ? 2 * pause : pause;
        seen = drops;
    }
    return unused;
}

/* Signals are for the interpreter's threads. If no thread can be had, the next call tries again. */
static void start(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    reaper.is_running = pthread_create(&reaper.thread, NULL, reap, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void tpy_hold_expect(void) {
    expected++;
    tpy_hold_wake();
}

void tpy_hold_wake(void) {
    if (is_watching)
        return;
    pthread_mutex_lock(&reaper.lock);
    if (!reaper.is_running && !reaper.is_stopped)
        start();
    is_watching = reaper.is_running;
    pthread_cond_signal(&reaper.changed);
    pthread_mutex_unlock(&reaper.lock);
}

static tow_status stop(void) {
    pthread_mutex_lock(&reaper.lock);
    bool was_running = reaper.is_running;
    reaper.is_stopped = true;
    reaper.is_running = false;
    pthread_cond_signal(&reaper.changed);
    pthread_mutex_unlock(&reaper.lock);
    if (was_running)
        pthread_join(reaper.thread, NULL);
    return TOW_OK;
}

PyObject *tpy_hold_stop(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return TPY_BLOCKING(stop()) ? Py_NewRef(Py_None) : NULL;
}
