#include "check/driver/patching.h"

#include "check/driver/modules.h"
#include "check/driver/recorder.h"

#include <pthread.h>
#include <unistd.h>

enum {
    PAUSE_MICROSECONDS = 200,
    /* A kernel may be waiting for something that this thread has yet to do, so the wait must end. */
    PATIENCE_PAUSES = 10000,
    /* After a wait in vain, this many launches pass before the next one, and each time eight times more. */
    FIRST_DELAY = 64,
};

typedef struct patience {
    size_t recordings; /* that were still to come after the last pause */
    int pauses;        /* since one last came back */
} patience;

/* Shared by the program's calls, and held alone while code changes. It is only ever tried for that, so a
 * thread that shares it may share it again. */
static pthread_rwlock_t calls = PTHREAD_RWLOCK_INITIALIZER;

/* Held by the thread that wants to change code. New calls wait for it, since threads that feed a slow GPU are
 * seldom all outside a call at once. */
static pthread_mutex_t changer = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool has_changer, is_frozen;

void patching_begin_call(void) {
    if (has_changer) {
        pthread_mutex_lock(&changer);
        pthread_mutex_unlock(&changer);
    }
    pthread_rwlock_rdlock(&calls);
}

void patching_end_call(void) {
    pthread_rwlock_unlock(&calls);
}

bool patching_try_call(void) {
    return pthread_rwlock_tryrdlock(&calls) == 0;
}

bool patching_may_change(void) {
    return !is_frozen && nvidia.cuCtxRecordEvent && nvidia.cuFuncGetParamInfo;
}

/* False once it is time to give up. Patched kernels may be queued for much longer than the patience lasts, so
 * each one that ends renews it. */
static bool keep_waiting(patience *left) {
    usleep(PAUSE_MICROSECONDS);
    size_t recordings = recorder_collect();
    *left = (patience){recordings, recordings < left->recordings ? 0 : left->pauses + 1};
    return left->pauses < PATIENCE_PAUSES;
}

static void become_changer(void) {
    patching_end_call();
    pthread_mutex_lock(&changer);
    has_changer = true;
}

static void resume_call(void) {
    pthread_rwlock_rdlock(&calls);
    has_changer = false;
    pthread_mutex_unlock(&changer);
}

/* If this succeeds, the caller holds `calls` alone. */
static bool other_calls_end(void) {
    for (patience left = {0}; pthread_rwlock_trywrlock(&calls) != 0;)
        if (!keep_waiting(&left))
            return false;
    return true;
}

/* The engine is not told of this wait, since the program does not make it. */
static bool becomes_idle(const gpu_context *context) {
    CUevent event;
    if (nvidia.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return false;
    CUresult result = nvidia.cuCtxRecordEvent(context->handle, event);
    if (result == CUDA_SUCCESS)
        result = nvidia.cuEventQuery(event);
    for (patience left = {0}; result == CUDA_ERROR_NOT_READY && keep_waiting(&left);)
        result = nvidia.cuEventQuery(event);
    nvidia.cuEventDestroy_v2(event);
    return result == CUDA_SUCCESS;
}

/* The event for the wait must belong to the context itself, and not to another or to a green part of it. */
static bool change(gpu_context *context, bool wants_patches) {
    CUcontext popped;
    if (!context->handle || nvidia.cuCtxPushCurrent_v2(context->handle) != CUDA_SUCCESS)
        return false;
    bool is_idle = becomes_idle(context);
    if (is_idle) {
        recorder_collect();
        modules_set_patched(context, wants_patches);
    }
    nvidia.cuCtxPopCurrent_v2(&popped);
    return is_idle;
}

static bool needs_change(const gpu_context *context, bool wants_patches) {
    return patching_may_change() && (context->is_unpatched == wants_patches || context->has_stragglers);
}

void patching_follow(gpu_context *context, bool wants_patches) {
    if (!context || !needs_change(context, wants_patches) ||
        atomic_fetch_sub(&context->launches_to_pass, 1) > 0)
        return;
    become_changer();
    /* Another thread may have made the change meanwhile, or have tried in vain. */
    if (needs_change(context, wants_patches) && context->launches_to_pass <= 0) {
        bool is_alone = other_calls_end(), is_changed = is_alone && change(context, wants_patches);
        if (is_alone)
            pthread_rwlock_unlock(&calls);
        context->delay = is_changed ? 0 : context->delay ? 8 * context->delay : FIRST_DELAY;
        context->launches_to_pass = (int64_t)context->delay;
    }
    resume_call();
}

void patching_freeze(void) {
    if (!patching_may_change())
        return;
    become_changer();
    bool is_alone = false;
    gpu_context *context;
    for (size_t i = 0; (context = context_at(i)); i++) {
        if (!context->handle || !needs_change(context, true))
            continue;
        is_alone = is_alone || other_calls_end();
        if (!is_alone)
            break;
        change(context, true);
    }
    is_frozen = true;
    if (is_alone)
        pthread_rwlock_unlock(&calls);
    resume_call();
}
