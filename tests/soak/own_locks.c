/* Threads with their own buffers and streams have no lock of the library in common. The linker sends the
 * library's locking through here; the simulator's is left alone. */
#include "base/thread.h"
#include "support/buffers.h"

#include <semaphore.h>

enum {
    THREADS = 8,
    PASSERS_BY = 15, /* threads that come and go before each of those */
    CALLS = 300,
    BYTES = 256,
    MOST_LOCKS = 256,
};

typedef struct worker {
    tow_runtime *runtime;
    tow__thread thread;
    tow_stream *stream;
    tow_view device[2];
    tow_view pinned;
    tow_view pageable;
    sem_t go;
    sem_t done;
    int lock_count;
    const pthread_mutex_t *locks[MOST_LOCKS];
} worker;

static _Thread_local worker *watched;

static bool has_taken(const worker *self, const pthread_mutex_t *lock) {
    for (int i = 0; i < self->lock_count; i++)
        if (self->locks[i] == lock)
            return true;
    return false;
}

int real_lock(pthread_mutex_t *lock) __asm__("__real_pthread_mutex_lock");
int noted_lock(pthread_mutex_t *lock) __asm__("__wrap_pthread_mutex_lock");

int noted_lock(pthread_mutex_t *lock) {
    if (watched && !has_taken(watched, lock)) {
        CHECK(watched->lock_count < MOST_LOCKS);
        watched->locks[watched->lock_count++] = lock;
    }
    return real_lock(lock);
}

static tow_view allocate(const worker *self, tow_memory memory) {
    return buffer_bytes(buffer_new(self->runtime, memory, BYTES, self->stream));
}

static void make_calls(worker *self) {
    for (int i = 0; i < CALLS; i++) {
        tow_view fresh = allocate(self, TOW_MEMORY_DEVICE);
        CHECK_OK(tow_release(scene_acquire(self->stream, &fresh, TOW_WRITE)));
        scene_free(&fresh);
        CHECK_OK(tow_copy(&self->device[0], &self->pageable, self->stream, NULL));
        CHECK_OK(tow_copy(&self->device[1], &self->device[0], self->stream, NULL));
        CHECK_OK(tow_copy(&self->pinned, &self->device[1], self->stream, NULL));
        CHECK_OK(tow_copy(&self->pageable, &self->device[1], self->stream, NULL));
        CHECK_OK(tow_stream_synchronize(self->stream));
    }
}

static void pause_until_told(worker *self) {
    sem_post(&self->done);
    sem_wait(&self->go);
}

static void *work(void *context) {
    worker *self = context;
    self->stream = runtime_stream(self->runtime, 0);
    self->device[0] = allocate(self, TOW_MEMORY_DEVICE);
    self->device[1] = allocate(self, TOW_MEMORY_DEVICE);
    self->pinned = allocate(self, TOW_MEMORY_PINNED);
    self->pageable = allocate(self, TOW_MEMORY_PAGEABLE);
    /* The pool grows only if no other thread has a block to spare, so each keeps its first until all have
     * one. */
    tow_view first = allocate(self, TOW_MEMORY_DEVICE), staging = allocate(self, TOW_MEMORY_PINNED);
    pause_until_told(self);
    scene_free(&first);
    scene_free(&staging);
    make_calls(self);
    watched = self;
    make_calls(self);
    watched = NULL;
    pause_until_told(self);
    scene_free(&self->device[0]);
    scene_free(&self->device[1]);
    scene_free(&self->pinned);
    scene_free(&self->pageable);
    tow_stream_free(self->stream);
    return NULL;
}

static void *pass_by(void *runtime) {
    tow_buffer_free(buffer_new(runtime, TOW_MEMORY_PAGEABLE, MIB, NULL));
    return NULL;
}

static void start(worker *self, tow_runtime *runtime) {
    for (int i = 0; i < PASSERS_BY; i++) {
        CHECK_OK(tow__thread_start("passer-by", pass_by, runtime, &self->thread));
        tow__thread_join(self->thread);
    }
    self->runtime = runtime;
    sem_init(&self->go, 0, 0);
    sem_init(&self->done, 0, 0);
    CHECK_OK(tow__thread_start("worker", work, self, &self->thread));
    sem_wait(&self->done);
}

int main(void) {
    static worker workers[THREADS];
    test_backend();
    tow_runtime *runtime = runtime_open((tow_runtime_options){0});
    for (int i = 0; i < THREADS; i++)
        start(&workers[i], runtime);
    for (int i = 0; i < THREADS; i++) {
        sem_post(&workers[i].go);
        sem_wait(&workers[i].done);
        CHECK(workers[i].lock_count > 0);
        for (int other = 0; other < i; other++)
            for (int k = 0; k < workers[i].lock_count; k++)
                CHECK_THAT(!has_taken(&workers[other], workers[i].locks[k]),
                           "threads %d and %d share the lock at %p", other, i,
                           (const void *)workers[i].locks[k]);
    }
    for (int i = 0; i < THREADS; i++) {
        sem_post(&workers[i].go);
        tow__thread_join(workers[i].thread);
    }
    CHECK_OK(tow_close(runtime));
    return 0;
}
