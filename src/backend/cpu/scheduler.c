#include "backend/cpu/scheduler.h"

#include "base/heap.h"
#include "base/lock.h"
#include "base/process.h"
#include "base/thread.h"

#include <string.h>

/* Like a GPU's driver, a stream makes its caller wait once it is this far behind. A queued copy holds up to 5
 * KiB. */
#define MOST_QUEUED_TASKS 4096

typedef struct task {
    struct task *next;
    uint64_t serial;                  /* rises through all streams */
    void (*run)(const void *payload); /* null for a wait */
    tow__cpu_point awaited;
    max_align_t payload[];
} task;

/* A stream with tasks is in the busy list, and is one of: ready, running, or among another's followers. */
struct tow__cpu_stream {
    const void *context;
    uint64_t id;
    uint32_t references;
    uint32_t generation;
    uint32_t waiting_hosts;
    size_t queued_tasks;
    task *first; /* stays here until it has finished */
    task *last;
    tow__cpu_stream *followers;
    tow__cpu_stream *next_in_line; /* in the ready list, or among the followers */
    tow__cpu_stream *next_busy;
    tow__cpu_stream **busy_link;
};

typedef struct worker {
    struct worker *next;
    tow__thread thread;
    bool is_running_stream;
    bool must_end;
} worker;

static struct {
    tow__lock lock;
    tow__condition has_work;
    tow__condition has_progress;
    uint64_t latest_serial;
    tow__cpu_stream *busy;
    tow__cpu_stream *ready;
    tow__cpu_stream *last_ready;
    size_t ready_count;
    worker *workers;
    size_t free_workers;
} scheduler;

void tow__cpu_lock(void) {
    tow__lock_acquire(&scheduler.lock);
}

void tow__cpu_unlock(void) {
    tow__lock_release(&scheduler.lock);
}

void tow__cpu_scheduler_reset_in_child(void) {
    uint64_t latest_serial = scheduler.latest_serial;
    memset(&scheduler, 0, sizeof scheduler);
    scheduler.latest_serial = latest_serial;
}

/* A stream's lists may have been half changed when the process forked, so they are dropped unread. */
static void forget_parents_work(tow__cpu_stream *stream) {
    if (stream->generation != tow__process_generation())
        *stream = (tow__cpu_stream){.context = stream->context,
                                    .id = stream->id,
                                    .references = stream->references,
                                    .generation = tow__process_generation()};
}

tow__cpu_stream *tow__cpu_stream_create(const void *context) {
    tow__cpu_stream *stream = tow__heap_allocate(1, sizeof *stream);
    if (stream)
        *stream = (tow__cpu_stream){.context = context,
                                    .id = ++scheduler.latest_serial,
                                    .references = 1,
                                    .generation = tow__process_generation()};
    return stream;
}

void tow__cpu_stream_retain(tow__cpu_stream *stream) {
    if (stream)
        stream->references++;
}

void tow__cpu_stream_release(tow__cpu_stream *stream) {
    if (stream && --stream->references == 0)
        tow__heap_free(stream);
}

uint64_t tow__cpu_stream_id(const tow__cpu_stream *stream) {
    return stream->id;
}

tow__cpu_point tow__cpu_stream_now(tow__cpu_stream *stream) {
    return (tow__cpu_point){stream, scheduler.latest_serial};
}

bool tow__cpu_point_is_reached(tow__cpu_point point) {
    if (!point.stream)
        return true;
    forget_parents_work(point.stream);
    return !point.stream->first || point.stream->first->serial > point.serial;
}

/* ---- Running ----------------------------------------------------------------------------------------- */

static void *work(void *argument);

/* Sees that one more ready stream would find a free thread. */
static tow__code provide_worker(void) {
    if (scheduler.free_workers > scheduler.ready_count)
        return TOW__CPU_SUCCESS;
    worker *self = tow__heap_allocate_zero(1, sizeof *self);
    if (!self)
        return TOW__CPU_OUT_OF_MEMORY;
    if (tow__thread_start("towpath-stream", work, self, &self->thread) != TOW_OK) {
        tow__heap_free(self);
        return TOW__CPU_NO_THREAD;
    }
    self->next = scheduler.workers;
    scheduler.workers = self;
    scheduler.free_workers++;
    return TOW__CPU_SUCCESS;
}

static void make_ready(tow__cpu_stream *stream) {
    stream->next_in_line = NULL;
    *(scheduler.ready ? &scheduler.last_ready->next_in_line : &scheduler.ready) = stream;
    scheduler.last_ready = stream;
    scheduler.ready_count++;
    tow__condition_signal(&scheduler.has_work);
}

static void park(tow__cpu_stream *stream) {
    tow__cpu_stream *leader = stream->first->awaited.stream;
    stream->next_in_line = leader->followers;
    leader->followers = stream;
}

static void wake_followers(tow__cpu_stream *leader) {
    for (tow__cpu_stream **link = &leader->followers, *follower; (follower = *link);) {
        if (!tow__cpu_point_is_reached(follower->first->awaited)) {
            link = &follower->next_in_line;
            continue;
        }
        *link = follower->next_in_line;
        /* If no thread can be had, this one takes the follower when it is next free. */
        (void)provide_worker();
        make_ready(follower);
    }
    if (leader->waiting_hosts > 0)
        tow__condition_broadcast(&scheduler.has_progress);
}

static void join_busy_list(tow__cpu_stream *stream) {
    tow__cpu_stream_retain(stream);
    stream->next_busy = scheduler.busy;
    stream->busy_link = &scheduler.busy;
    if (scheduler.busy)
        scheduler.busy->busy_link = &stream->next_busy;
    scheduler.busy = stream;
}

static void leave_busy_list(tow__cpu_stream *stream) {
    *stream->busy_link = stream->next_busy;
    if (stream->next_busy)
        stream->next_busy->busy_link = stream->busy_link;
    tow__cpu_stream_release(stream);
}

/* Until the stream is empty, or has to wait. */
static void run_stream(tow__cpu_stream *stream) {
    for (task *current; (current = stream->first);) {
        if (current->run) {
            tow__cpu_unlock();
            current->run(current->payload);
            tow__cpu_lock();
        } else if (!tow__cpu_point_is_reached(current->awaited)) {
            park(stream);
            return;
        }
        stream->first = current->next;
        stream->queued_tasks--;
        tow__cpu_stream_release(current->awaited.stream);
        tow__heap_free(current);
        wake_followers(stream);
    }
    leave_busy_list(stream);
}

static void *work(void *argument) {
    worker *self = argument;
    tow__cpu_lock();
    while (!self->must_end) {
        tow__cpu_stream *stream = scheduler.ready;
        if (!stream) {
            tow__condition_wait(&scheduler.has_work, &scheduler.lock);
            continue;
        }
        scheduler.ready = stream->next_in_line;
        scheduler.ready_count--;
        scheduler.free_workers--;
        self->is_running_stream = true;
        run_stream(stream);
        self->is_running_stream = false;
        scheduler.free_workers++;
    }
    tow__cpu_unlock();
    return NULL;
}

void tow__cpu_end_idle_threads(void) {
    worker *ending = NULL;
    for (worker **link = &scheduler.workers, *one;
         (one = *link) && scheduler.free_workers > scheduler.ready_count;) {
        if (one->is_running_stream) {
            link = &one->next;
            continue;
        }
        *link = one->next;
        one->next = ending;
        one->must_end = true;
        ending = one;
        scheduler.free_workers--;
    }
    tow__condition_broadcast(&scheduler.has_work);
    tow__cpu_unlock();
    for (worker *next; ending; ending = next) {
        next = ending->next;
        tow__thread_join(ending->thread);
        tow__heap_free(ending);
    }
    tow__cpu_lock();
}

/* ---- Queueing and waiting ---------------------------------------------------------------------------- */

/* Returns whether the stream was idle, and so needs starting. */
static bool append(tow__cpu_stream *stream, task *added) {
    bool was_idle = !stream->first;
    added->serial = ++scheduler.latest_serial;
    *(was_idle ? &stream->first : &stream->last->next) = added;
    stream->last = added;
    stream->queued_tasks++;
    if (was_idle)
        join_busy_list(stream);
    return was_idle;
}

tow__code tow__cpu_stream_submit(tow__cpu_stream *stream, void (*run)(const void *payload),
                                 const void *payload, size_t bytes) {
    forget_parents_work(stream);
    tow__code code = stream->first ? TOW__CPU_SUCCESS : provide_worker();
    if (code != TOW__CPU_SUCCESS)
        return code;
    task *added = tow__heap_allocate(1, sizeof *added + bytes);
    if (!added)
        return TOW__CPU_OUT_OF_MEMORY;
    *added = (task){.run = run};
    memcpy(added->payload, payload, bytes);
    if (append(stream, added))
        make_ready(stream);
    return TOW__CPU_SUCCESS;
}

tow__code tow__cpu_stream_follow(tow__cpu_stream *stream, tow__cpu_point point) {
    if (point.stream == stream || tow__cpu_point_is_reached(point))
        return TOW__CPU_SUCCESS;
    forget_parents_work(stream);
    task *added = tow__heap_allocate(1, sizeof *added);
    if (!added)
        return TOW__CPU_OUT_OF_MEMORY;
    *added = (task){.awaited = point};
    tow__cpu_stream_retain(point.stream);
    if (append(stream, added))
        park(stream);
    return TOW__CPU_SUCCESS;
}

bool tow__cpu_point_await_for(tow__cpu_point point, int64_t nanoseconds) {
    if (tow__cpu_point_is_reached(point))
        return true;
    int64_t began = tow__clock_nanoseconds();
    tow__cpu_stream_retain(point.stream);
    point.stream->waiting_hosts++;
    for (int64_t left = nanoseconds; !tow__cpu_point_is_reached(point) && left > 0;
         left = nanoseconds - (tow__clock_nanoseconds() - began)) {
        if (nanoseconds == INT64_MAX)
            tow__condition_wait(&scheduler.has_progress, &scheduler.lock);
        else
            tow__condition_wait_for(&scheduler.has_progress, &scheduler.lock, left);
    }
    bool is_reached = tow__cpu_point_is_reached(point);
    point.stream->waiting_hosts--;
    tow__cpu_stream_release(point.stream);
    return is_reached;
}

void tow__cpu_point_await(tow__cpu_point point) {
    tow__cpu_point_await_for(point, INT64_MAX);
}

bool tow__cpu_stream_await_room(tow__cpu_stream *stream) {
    forget_parents_work(stream);
    if (stream->queued_tasks < MOST_QUEUED_TASKS)
        return false;
    tow__cpu_point_await((tow__cpu_point){stream, stream->first->serial});
    return true;
}

void tow__cpu_context_await(const void *context) {
    tow__cpu_point point = {scheduler.busy, scheduler.latest_serial};
    while (point.stream) {
        if (point.stream->context != context || tow__cpu_point_is_reached(point)) {
            point.stream = point.stream->next_busy;
            continue;
        }
        tow__cpu_point_await(point);
        /* The list has changed meanwhile. */
        point.stream = scheduler.busy;
    }
}
