/* Runs the CPU back end's streams on a shared set of threads.
 *
 * A stream is only a list of tasks. It has a thread while a task of it runs, and none while it is idle or
 * waits for another stream. A task may block for as long as it likes, so a thread is started whenever a
 * stream can run and none is free.
 *
 * Call everything here with the scheduler locked. */
#ifndef TOWPATH_BACKEND_CPU_SCHEDULER_H
#define TOWPATH_BACKEND_CPU_SCHEDULER_H

#include "backend/cpu/code.h"

typedef struct tow__cpu_stream tow__cpu_stream;

/* A stream's work up to some moment. With a null stream it is no work at all. */
typedef struct tow__cpu_point {
    tow__cpu_stream *stream;
    uint64_t serial;
} tow__cpu_point;

void tow__cpu_lock(void);
void tow__cpu_unlock(void);

/* Null if out of memory. Queued work keeps a stream alive too. Retain and release ignore null. */
tow__cpu_stream *tow__cpu_stream_create(const void *context);
void tow__cpu_stream_retain(tow__cpu_stream *stream);
void tow__cpu_stream_release(tow__cpu_stream *stream);

uint64_t tow__cpu_stream_id(const tow__cpu_stream *stream);
tow__cpu_point tow__cpu_stream_now(tow__cpu_stream *stream); /* does not retain */
bool tow__cpu_point_is_reached(tow__cpu_point point);

/* Queues `run`, which will be given a copy of the payload. */
tow__code tow__cpu_stream_submit(tow__cpu_stream *stream, void (*run)(const void *payload),
                                 const void *payload, size_t bytes);
tow__code tow__cpu_stream_follow(tow__cpu_stream *stream, tow__cpu_point point);

/* If the stream's queue is full, waits for its first task and returns true. The stream may be gone by then.
 */
bool tow__cpu_stream_await_room(tow__cpu_stream *stream);

/* These, like the one above, unlock the scheduler while they wait. */
void tow__cpu_point_await(tow__cpu_point point);
bool tow__cpu_point_await_for(tow__cpu_point point, int64_t nanoseconds); /* false if the time ran out */
void tow__cpu_context_await(const void *context);
void tow__cpu_end_idle_threads(void);

/* Not locked. The parent's tasks are forgotten, so its points count as reached. */
void tow__cpu_scheduler_reset_in_child(void);

#endif
