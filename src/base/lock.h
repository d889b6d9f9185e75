/* Locks and conditions. Both are ready when zeroed and need no destruction, so a forked child can reset one
 * by zeroing it. */
#ifndef TOW_BASE_LOCK_H
#define TOW_BASE_LOCK_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

typedef struct tow__lock {
    pthread_mutex_t mutex;
} tow__lock;

typedef struct tow__condition {
    pthread_cond_t variable;
} tow__condition;

static inline void tow__lock_acquire(tow__lock *lock) {
    pthread_mutex_lock(&lock->mutex);
}

static inline bool tow__lock_try(tow__lock *lock) {
    return pthread_mutex_trylock(&lock->mutex) == 0;
}

static inline void tow__lock_release(tow__lock *lock) {
    pthread_mutex_unlock(&lock->mutex);
}

/* May return for no reason: call it in a loop. */
static inline void tow__condition_wait(tow__condition *condition, tow__lock *lock) {
    pthread_cond_wait(&condition->variable, &lock->mutex);
}

/* The same for at most `nanoseconds`. Returns false if that time has passed. */
static inline bool tow__condition_wait_for(tow__condition *condition, tow__lock *lock, int64_t nanoseconds) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    nanoseconds += until.tv_nsec;
    until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    return pthread_cond_timedwait(&condition->variable, &lock->mutex, &until) == 0;
}

static inline void tow__condition_signal(tow__condition *condition) {
    pthread_cond_signal(&condition->variable);
}

static inline void tow__condition_broadcast(tow__condition *condition) {
    pthread_cond_broadcast(&condition->variable);
}

/* Runs a function once in the process. Ready when zeroed. */
typedef struct tow__once {
    pthread_once_t control;
} tow__once;

static inline void tow__once_run(tow__once *once, void (*function)(void)) {
    pthread_once(&once->control, function);
}

#endif
