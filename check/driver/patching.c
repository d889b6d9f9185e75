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

/* Shared by the program's calls, and held alone while code changes. It is only ever tried for that, so a
 * thread that shares it may share it again. */
static pthread_rwlock_t calls = PTHREAD_RWLOCK_INITIALIZER;
static atomic_bool is_frozen;

void patching_begin_call(void) {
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

/* The engine is not told of this wait, since the program does not make it. */
static bool becomes_idle(const gpu_context *context) {
    CUevent event;
    if (nvidia.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return false;
    CUresult result = nvidia.cuCtxRecordEvent(context->handle, event);
    if (result == CUDA_SUCCESS)
        result = nvidia.cuEventQuery(event);
    for (int pauses = 0; result == CUDA_ERROR_NOT_READY && pauses < PATIENCE_PAUSES; pauses++) {
        usleep(PAUSE_MICROSECONDS);
        result = nvidia.cuEventQuery(event);
    }
    nvidia.cuEventDestroy_v2(event);
    return result == CUDA_SUCCESS;
}

static void change(gpu_context *context, bool wants_patches) {
    if (becomes_idle(context)) {
        recorder_collect();
        modules_set_patched(context, wants_patches);
        context->delay = 0;
    } else {
        context->delay = context->delay ? 8 * context->delay : FIRST_DELAY;
        context->launches_to_pass = (int64_t)context->delay;
    }
}

void patching_follow(gpu_context *context, bool wants_patches) {
    if (!context || !patching_may_change() ||
        (context->is_unpatched != wants_patches && !context->has_stragglers))
        return;
    if (atomic_fetch_sub(&context->launches_to_pass, 1) > 0)
        return;
    patching_end_call();
    if (pthread_rwlock_trywrlock(&calls) == 0) {
        if (patching_may_change())
            change(context, wants_patches);
        pthread_rwlock_unlock(&calls);
    }
    patching_begin_call();
}

void patching_freeze(gpu_context *context) {
    if (context)
        context->launches_to_pass = 0;
    patching_follow(context, true);
    is_frozen = true;
}
