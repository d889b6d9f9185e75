#include "check/driver/streams.h"

#include "check/events.h"
#include "check/support/heap.h"
#include "check/support/map.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct known_stream {
    uint64_t id;
    const gpu_context *context;
} known_stream;

typedef struct green_context {
    uint64_t id;
    gpu_context *whole;
} green_context;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST(gpu_context *) contexts;
static number_map streams, greens; /* by handle */
static atomic_int captures;

static pthread_key_t per_thread_key; /* a number_map from contexts to that thread's default streams */
static pthread_once_t made_key = PTHREAD_ONCE_INIT;

uint64_t fresh_ids(uint64_t count) {
    static _Atomic uint64_t next = 1ull << 60;
    return atomic_fetch_add(&next, count);
}

void context_created(CUcontext handle, int device) {
    gpu_context *context = heap_zeroed(sizeof *context);
    context->handle = handle;
    context->id = fresh_ids(1);
    context->legacy_stream = fresh_ids(1);
    context->device = device;
    check_stream_create(context->legacy_stream, CHECK_STREAM_LEGACY, context->id, device, 0);
    pthread_mutex_lock(&lock);
    LIST_PUSH(contexts, context);
    free(map_take(&greens, (uintptr_t)handle));
    pthread_mutex_unlock(&lock);
}

/* The record itself stays, since a call on another thread may still hold it. */
void context_destroyed(CUcontext handle) {
    uint64_t id = 0;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < contexts.count; i++)
        if (contexts.items[i]->handle == handle) {
            contexts.items[i]->handle = NULL;
            id = contexts.items[i]->id;
        }
    pthread_mutex_unlock(&lock);
    if (id)
        check_context_destroy(id);
}

void context_add_green(CUgreenCtx green, CUcontext converted, gpu_context *whole) {
    const void *handles[] = {green, converted};
    uint64_t id = fresh_ids(1);
    check_context_nest(id, whole->id);
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < sizeof handles / sizeof *handles; i++) {
        green_context *added = heap_zeroed(sizeof *added);
        *added = (green_context){id, whole};
        free(map_put(&greens, (uintptr_t)handles[i], added));
    }
    pthread_mutex_unlock(&lock);
}

/* A handle that was never told of counts as the newest context. */
gpu_context *context_find(CUcontext handle) {
    pthread_mutex_lock(&lock);
    const green_context *green = map_get(&greens, (uintptr_t)handle);
    gpu_context *found = green && green->whole->handle ? green->whole : NULL;
    for (size_t i = contexts.count; handle && !green && i-- > 0;) {
        gpu_context *each = contexts.items[i];
        if (each->handle == handle || (each->handle && !found))
            found = each;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

gpu_context *context_at(size_t index) {
    pthread_mutex_lock(&lock);
    gpu_context *context = index < contexts.count ? contexts.items[index] : NULL;
    pthread_mutex_unlock(&lock);
    return context;
}

uint64_t context_green_id(const void *handle) {
    pthread_mutex_lock(&lock);
    const green_context *green = map_get(&greens, (uintptr_t)handle);
    uint64_t id = green ? green->id : 0;
    pthread_mutex_unlock(&lock);
    return id;
}

static void end_stream(void *stream) {
    if (stream)
        check_stream_destroy(((known_stream *)stream)->id);
    free(stream);
}

static known_stream *begin_stream(check_stream_kind kind, const gpu_context *context, uint64_t green,
                                  CUstream handle) {
    known_stream *stream = heap_zeroed(sizeof *stream);
    *stream = (known_stream){fresh_ids(1), context};
    check_stream_create(stream->id, kind, green ? green : context->id, context->device, (uintptr_t)handle);
    return stream;
}

static void end_thread(void *own_streams) {
    map_clear(own_streams, end_stream);
    free(own_streams);
}

static void make_key(void) {
    pthread_key_create(&per_thread_key, end_thread);
}

static uint64_t per_thread_stream(const gpu_context *context) {
    pthread_once(&made_key, make_key);
    number_map *own_streams = pthread_getspecific(per_thread_key);
    if (!own_streams)
        pthread_setspecific(per_thread_key, own_streams = heap_zeroed(sizeof *own_streams));
    known_stream *stream = map_get(own_streams, context->id);
    if (!stream) {
        stream = begin_stream(CHECK_STREAM_PER_THREAD, context, 0, CU_STREAM_PER_THREAD);
        map_put(own_streams, context->id, stream);
    }
    return stream->id;
}

/* Returns the stream's number, or 0 if it is new and `context` is null. */
static uint64_t look_up(CUstream handle, check_stream_kind kind, const gpu_context *context, uint64_t green) {
    pthread_mutex_lock(&lock);
    known_stream *stream = map_get(&streams, (uintptr_t)handle);
    if (stream && !stream->context->handle) {
        end_stream(map_take(&streams, (uintptr_t)handle));
        stream = NULL;
    }
    if (!stream && context)
        map_put(&streams, (uintptr_t)handle, stream = begin_stream(kind, context, green, handle));
    uint64_t id = stream ? stream->id : 0;
    pthread_mutex_unlock(&lock);
    return id;
}

/* A driver for CUDA 12 refuses the older call for a green context's stream. */
static CUresult find_owner(CUstream handle, CUcontext *owner, CUgreenCtx *green) {
    *green = NULL;
    return nvidia.cuStreamGetCtx_v2 ? nvidia.cuStreamGetCtx_v2(handle, owner, green)
                                    : nvidia.cuStreamGetCtx(handle, owner);
}

uint64_t stream_id(CUstream handle, gpu_context *current) {
    if (handle == CU_STREAM_LEGACY)
        return current ? current->legacy_stream : 0;
    if (handle == CU_STREAM_PER_THREAD)
        return current ? per_thread_stream(current) : 0;
    uint64_t id = look_up(handle, CHECK_STREAM_BLOCKING, NULL, 0);
    unsigned flags;
    CUcontext owner;
    CUgreenCtx green;
    if (id || nvidia.cuStreamGetFlags(handle, &flags) || find_owner(handle, &owner, &green))
        return id;
    return look_up(handle, flags & CU_STREAM_NON_BLOCKING ? CHECK_STREAM_NON_BLOCKING : CHECK_STREAM_BLOCKING,
                   context_find(owner), context_green_id(green ? (const void *)green : owner));
}

void stream_forget(CUstream handle) {
    pthread_mutex_lock(&lock);
    end_stream(map_take(&streams, (uintptr_t)handle));
    pthread_mutex_unlock(&lock);
}

void stream_count_capture(int change) {
    atomic_fetch_add(&captures, change);
}

bool stream_any_is_capturing(void) {
    return atomic_load(&captures) > 0;
}

bool stream_is_capturing(CUstream handle) {
    CUstreamCaptureStatus status;
    return stream_any_is_capturing() && handle != CU_STREAM_LEGACY &&
           nvidia.cuStreamIsCapturing(handle, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}
