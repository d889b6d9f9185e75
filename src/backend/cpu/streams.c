#include "backend/cpu/streams.h"

#include "backend/cpu/registry.h"
#include "backend/cpu/scheduler.h"
#include "base/heap.h"
#include "base/process.h"
#include "base/thread.h"

/* An idle stream has no state, so a thread's default stream exists only while it has work. */
typedef struct thread_stream {
    struct thread_stream *next;
    uint64_t thread;
    tow__cpu_stream *stream;
} thread_stream;

typedef struct cpu_context {
    tow__cpu_stream *legacy;
    thread_stream *per_thread;
    uint32_t generation; /* of the process that `per_thread` belongs to */
} cpu_context;

static _Thread_local cpu_context *current;
static size_t open_contexts; /* under the scheduler's lock */
static tow__cpu_registry created_streams;

void tow__cpu_streams_reset_in_child(void) {
    tow__cpu_scheduler_reset_in_child();
    tow__cpu_registry_reset_in_child(&created_streams);
}

/* ---- Default streams --------------------------------------------------------------------------------- */

static void drop_thread_streams(cpu_context *context, bool busy_ones_too) {
    if (context->generation != tow__process_generation())
        *context = (cpu_context){.legacy = context->legacy, .generation = tow__process_generation()};
    for (thread_stream **link = &context->per_thread, *entry; (entry = *link);) {
        if (!busy_ones_too && !tow__cpu_point_is_reached(tow__cpu_stream_now(entry->stream))) {
            link = &entry->next;
            continue;
        }
        *link = entry->next;
        tow__cpu_stream_release(entry->stream);
        tow__heap_free(entry);
    }
}

static tow__cpu_stream *this_threads_stream(void) {
    for (const thread_stream *entry = current->per_thread; entry; entry = entry->next)
        if (entry->thread == tow__thread_id())
            return entry->stream;
    thread_stream *entry = tow__heap_allocate(1, sizeof *entry);
    tow__cpu_stream *stream = entry ? tow__cpu_stream_create(current) : NULL;
    if (!stream) {
        tow__heap_free(entry);
        return NULL;
    }
    *entry = (thread_stream){.next = current->per_thread, .thread = tow__thread_id(), .stream = stream};
    current->per_thread = entry;
    return stream;
}

/* Finds the stream behind a handle, for one operation. The legacy stream first waits for the per-thread ones,
 * and each of those for it. */
static tow__code resolve(void *handle, tow__cpu_stream **out_stream) {
    *out_stream = handle;
    if (handle != TOW_NATIVE_LEGACY && handle != TOW_NATIVE_PER_THREAD)
        return TOW__CPU_SUCCESS;
    drop_thread_streams(current, false);
    if (handle == TOW_NATIVE_PER_THREAD) {
        *out_stream = this_threads_stream();
        return *out_stream ? tow__cpu_stream_follow(*out_stream, tow__cpu_stream_now(current->legacy))
                           : TOW__CPU_OUT_OF_MEMORY;
    }
    *out_stream = current->legacy;
    tow__code code = TOW__CPU_SUCCESS;
    for (const thread_stream *entry = current->per_thread; entry && code == TOW__CPU_SUCCESS;
         entry = entry->next)
        code = tow__cpu_stream_follow(current->legacy, tow__cpu_stream_now(entry->stream));
    return code;
}

/* The same for an operation that adds to the stream's queue, which is bounded. */
static tow__code resolve_with_room(void *handle, tow__cpu_stream **out_stream) {
    tow__code code = resolve(handle, out_stream);
    while (code == TOW__CPU_SUCCESS && tow__cpu_stream_await_room(*out_stream))
        code = resolve(handle, out_stream);
    return code;
}

/* ---- Contexts ---------------------------------------------------------------------------------------- */

tow__code tow__cpu_open_context(tow__place *place) {
    cpu_context *context = tow__heap_allocate_zero(1, sizeof *context);
    if (!context)
        return TOW__CPU_OUT_OF_MEMORY;
    tow__cpu_lock();
    context->legacy = tow__cpu_stream_create(context);
    open_contexts += context->legacy != NULL;
    tow__cpu_unlock();
    if (!context->legacy) {
        tow__heap_free(context);
        return TOW__CPU_OUT_OF_MEMORY;
    }
    place->context = context;
    return TOW__CPU_SUCCESS;
}

tow__code tow__cpu_close_context(const tow__place *place) {
    cpu_context *context = place->context;
    tow__cpu_lock();
    drop_thread_streams(context, true);
    tow__cpu_stream_release(context->legacy);
    if (--open_contexts == 0)
        tow__cpu_end_idle_threads();
    tow__cpu_unlock();
    tow__heap_free(context);
    return TOW__CPU_SUCCESS;
}

/* Nobody else has a current CPU context, so there is none to put back. */
tow__code tow__cpu_enter(const tow__place *place, tow__visit *visit) {
    (void)visit;
    current = place->context;
    return TOW__CPU_SUCCESS;
}

void *tow__cpu_current_context(void) {
    return current;
}

tow__code tow__cpu_synchronize(void) {
    tow__cpu_lock();
    tow__cpu_context_await(current);
    tow__cpu_unlock();
    return TOW__CPU_SUCCESS;
}

/* ---- Streams ----------------------------------------------------------------------------------------- */

tow__code tow__cpu_create_stream(int32_t priority, void **out_stream) {
    (void)priority; /* a stream that has work gets a thread at once */
    tow__cpu_lock();
    tow__cpu_stream *stream = tow__cpu_stream_create(current);
    tow__cpu_unlock();
    if (!stream)
        return TOW__CPU_OUT_OF_MEMORY;
    tow__cpu_range range = {.start = (uintptr_t)stream, .bytes = 1, .context = current};
    tow__code code = tow__cpu_registry_add(&created_streams, range);
    if (code == TOW__CPU_SUCCESS)
        *out_stream = stream;
    else
        tow__cpu_destroy_stream(stream);
    return code;
}

tow__code tow__cpu_destroy_stream(void *stream) {
    tow__cpu_registry_remove(&created_streams, stream);
    tow__cpu_lock();
    tow__cpu_stream_release(stream);
    tow__cpu_unlock();
    return TOW__CPU_SUCCESS;
}

tow__code tow__cpu_locate_stream(void *stream, int32_t *out_gpu, void **out_context) {
    tow__cpu_range range;
    if (!tow__cpu_registry_find(&created_streams, stream, &range))
        return TOW__CPU_NOT_A_STREAM;
    *out_gpu = 0;
    *out_context = range.context;
    return TOW__CPU_SUCCESS;
}

tow__code tow__cpu_identify_stream(void *stream, uint64_t *out_id) {
    tow__cpu_lock();
    *out_id = tow__cpu_stream_id(stream);
    tow__cpu_unlock();
    return TOW__CPU_SUCCESS;
}

tow__code tow__cpu_submit(void *stream, void (*run)(const void *payload), const void *payload, size_t bytes) {
    tow__cpu_stream *resolved;
    tow__cpu_lock();
    tow__code code = resolve_with_room(stream, &resolved);
    if (code == TOW__CPU_SUCCESS)
        code = tow__cpu_stream_submit(resolved, run, payload, bytes);
    tow__cpu_unlock();
    return code;
}

tow__code tow__cpu_query_stream(void *stream) {
    tow__cpu_stream *resolved;
    tow__cpu_lock();
    tow__code code = resolve(stream, &resolved);
    if (code == TOW__CPU_SUCCESS && !tow__cpu_point_is_reached(tow__cpu_stream_now(resolved)))
        code = TOW__CPU_NOT_READY;
    tow__cpu_unlock();
    return code;
}

tow__code tow__cpu_synchronize_stream(void *stream) {
    tow__cpu_stream *resolved;
    tow__cpu_lock();
    tow__code code = resolve(stream, &resolved);
    if (code == TOW__CPU_SUCCESS)
        tow__cpu_point_await(tow__cpu_stream_now(resolved));
    tow__cpu_unlock();
    return code;
}

/* ---- Events: each is a point, which retains its stream ----------------------------------------------- */

tow__code tow__cpu_create_event(void **out_event) {
    *out_event = tow__heap_allocate_zero(1, sizeof(tow__cpu_point));
    return *out_event ? TOW__CPU_SUCCESS : TOW__CPU_OUT_OF_MEMORY;
}

tow__code tow__cpu_destroy_event(void *event) {
    tow__cpu_lock();
    tow__cpu_stream_release(((tow__cpu_point *)event)->stream);
    tow__cpu_unlock();
    tow__heap_free(event);
    return TOW__CPU_SUCCESS;
}

tow__code tow__cpu_record(void *event, void *stream) {
    tow__cpu_point *point = event;
    tow__cpu_stream *resolved;
    tow__cpu_lock();
    tow__code code = resolve(stream, &resolved);
    if (code == TOW__CPU_SUCCESS) {
        tow__cpu_stream_retain(resolved);
        tow__cpu_stream_release(point->stream);
        *point = tow__cpu_stream_now(resolved);
    }
    tow__cpu_unlock();
    return code;
}

tow__code tow__cpu_wait(void *stream, void *event) {
    tow__cpu_stream *resolved;
    tow__cpu_lock();
    tow__code code = resolve_with_room(stream, &resolved);
    if (code == TOW__CPU_SUCCESS)
        code = tow__cpu_stream_follow(resolved, *(tow__cpu_point *)event);
    tow__cpu_unlock();
    return code;
}

tow__code tow__cpu_query_event(void *event) {
    tow__cpu_lock();
    bool is_reached = tow__cpu_point_is_reached(*(tow__cpu_point *)event);
    tow__cpu_unlock();
    return is_reached ? TOW__CPU_SUCCESS : TOW__CPU_NOT_READY;
}

tow__code tow__cpu_synchronize_event(void *event) {
    tow__cpu_lock();
    tow__cpu_point_await(*(tow__cpu_point *)event);
    tow__cpu_unlock();
    return TOW__CPU_SUCCESS;
}

tow__code tow__cpu_wait_for_event(void *event, int64_t nanoseconds) {
    tow__cpu_lock();
    bool is_reached = tow__cpu_point_await_for(*(tow__cpu_point *)event, nanoseconds);
    tow__cpu_unlock();
    return is_reached ? TOW__CPU_SUCCESS : TOW__CPU_NOT_READY;
}
