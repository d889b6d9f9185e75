/* The process's worker threads. They start when first needed, sleep when idle, and start afresh after fork.
 */
#ifndef TOW_HOST_WORKERS_H
#define TOW_HOST_WORKERS_H

#include "towpath.h"

#include <stdatomic.h>
#include <stdbool.h>

#define TOW__MAX_THREADS 256

/* Calls task(context, i) once for each i in [0, count), begun in rising order, on the calling thread and up
 * to `threads` - 1 workers. Returns when all have returned.
 *
 * A task may block, and may call this function. It may wait for a task with a lower index, but never for a
 * higher one: if no worker can be started, the caller runs them all in turn. Workers that are held by one
 * caller are not missed by another, for whom more are started. */
void tow__workers_run(int64_t count, uint32_t threads, void (*task)(void *context, int64_t index),
                      void *context);

/* `seat` is below the crew's threads, and no two tasks that run at once have the same. The owner's is 0. */
typedef void tow__crew_task(void *context, int64_t index, int seat);

/* Workers that stay for as long as their owner keeps adding tasks, so that none waits for the slowest between
 * two lots. Tasks are numbered from 0 and begun in that order. Its fields belong to workers.c. */
typedef struct tow__crew {
    _Alignas(64) _Atomic int64_t begun;
    _Alignas(64) _Atomic int64_t count;
    atomic_bool may_grow;
    tow__crew_task *task;
    void *context;
    _Alignas(64) struct tow__crew *next;
    int most_helpers;
    int seats; /* workers that may still join */
    atomic_int helpers;
    uint64_t taken_seats[TOW__MAX_THREADS / 64];
} tow__crew;

/* `threads` includes the calling thread, which is the owner. Only the owner calls the functions below. */
void tow__crew_start(tow__crew *crew, uint32_t threads, tow__crew_task *task, void *context);

void tow__crew_add(tow__crew *crew, int64_t tasks);

/* Runs the next task, or returns false if all have begun. No worker need ever come, so the owner must call
 * this. */
bool tow__crew_work(tow__crew *crew);

/* Runs the tasks that are left, and returns when all have returned. */
void tow__crew_finish(tow__crew *crew);

/* TOWPATH_THREADS if set, else the cores that affinity and cgroup limits leave: 1 to TOW__MAX_THREADS.
 * Fails if the variable is not such a number. Reads files, so keep the answer. */
tow_status tow__workers_default_count(uint32_t *out_count);

#endif
