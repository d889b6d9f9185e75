/* Launches of kernels. One whose code has patches is recorded, and any other is predicted. */
#include "check/driver/calls/call.h"
#include "check/driver/calls/events.h"
#include "check/driver/mapped_access.h"
#include "check/driver/modules.h"
#include "check/driver/patching.h"
#include "check/support/map.h"

#include <pthread.h>
#include <stdlib.h>

/* What the calls that launch a kernel have in common. */
typedef struct launch_request {
    CUfunction handle;
    unsigned shape[6]; /* the grid, and then a block */
    void **arguments, **extra;
    const CUlaunchAttribute *attributes;
    unsigned attribute_count;
} launch_request;

typedef struct kernel_launch {
    launch_request request;
    check_launch told;
    /* The rest is set only if the kernel is really being launched. */
    const char *name;
    CUfunction function;
    known_kernel *kernel;
    recording *recording;
} kernel_launch;

/* The kernel that a handle came to last time. Before a launch, only the handle is known. */
typedef struct handle_hint {
    uint64_t kernel;
    size_t argument_bytes;
} handle_hint;

enum {
    MOST_HINTS = 1 << 16
};

/* The hint for a kernel whose code could not be read or patched. No window would teach anything about it. */
static const uint64_t unreadable = UINT64_MAX;

static _Thread_local kernel_launch launching;
static pthread_mutex_t hints_lock = PTHREAD_MUTEX_INITIALIZER;
static number_map hints;

static void recall_kernel(CUfunction handle, check_launch *told) {
    pthread_mutex_lock(&hints_lock);
    const handle_hint *hint = map_get(&hints, (uintptr_t)handle);
    told->kernel = hint ? hint->kernel : 0;
    told->bytes = hint ? hint->argument_bytes : 0;
    pthread_mutex_unlock(&hints_lock);
}

static void remember_kernel(const check_launch *told) {
    if (!patching_may_change() ||
        (told->kernel == launching.told.kernel && told->bytes == launching.told.bytes))
        return;
    handle_hint *hint = heap_zeroed(sizeof *hint);
    *hint = (handle_hint){told->kernel, told->bytes};
    pthread_mutex_lock(&hints_lock);
    if (hints.count == MOST_HINTS)
        map_clear(&hints, free);
    free(map_put(&hints, (uintptr_t)launching.request.handle, hint));
    pthread_mutex_unlock(&hints_lock);
}

static void begin_launch(driver_call *call, launch_request request) {
    recorder_open(call->context);
    launching = (kernel_launch){
        request, .told = {.shape = hash_bytes(request.shape, sizeof request.shape), .threads = 1}};
    for (size_t i = 0; i < sizeof request.shape / sizeof *request.shape; i++)
        launching.told.threads *= request.shape[i];
    call->kept = &launching;
    uint64_t stream = patching_may_change() ? call_stream(call) : 0;
    if (!stream)
        return;
    recall_kernel(request.handle, &launching.told);
    if (launching.told.kernel != unreadable)
        patching_follow(call->context, check_wants_recording(stream, &launching.told));
}

#define SHAPE_OF(launch)                                           \
    {(launch)->gridDimX,  (launch)->gridDimY,  (launch)->gridDimZ, \
     (launch)->blockDimX, (launch)->blockDimY, (launch)->blockDimZ}

static void before_plain(driver_call *call) {
    const cuLaunchKernel_params *launch = call->parameters;
    begin_launch(call,
                 (launch_request){launch->f, SHAPE_OF(launch), launch->kernelParams, .extra = launch->extra});
}

static void before_cooperative(driver_call *call) {
    const cuLaunchCooperativeKernel_params *launch = call->parameters;
    begin_launch(call, (launch_request){launch->f, SHAPE_OF(launch), .arguments = launch->kernelParams});
}

static void before_configured(driver_call *call) {
    const cuLaunchKernelEx_params *launch = call->parameters;
    const CUlaunchConfig *config = launch->config ? launch->config : &(CUlaunchConfig){0};
    call->stream = call_resolve(call, config->hStream);
    begin_launch(call, (launch_request){launch->f, SHAPE_OF(config), launch->kernelParams, launch->extra,
                                        config->attrs, config->numAttrs});
}

void launch_on_kernel(driver_call *call, const Sanitizer_LaunchData *launch) {
    if (!call || call->kept != &launching || launching.name) {
        module_ignore_launch(launch);
        check_unchecked(CHECK_GAP_UNSEEN_KERNEL);
        return;
    }
    launching.name = launch->functionName ? launch->functionName : "a kernel";
    launching.function = launch->function;
    launching.kernel = module_find_kernel(launch);
    if (!launching.kernel || launching.kernel->flagged.count || (launching.kernel->traits & CODE_MAY_POLL))
        call_may_signal(call);
    if (!launching.kernel || !launching.kernel->is_patched)
        return;
    launching.recording = recording_begin(context_find(launch->context), false);
    kernel_prepare_launch(launching.kernel, launch, launch->hStream, launching.recording);
}

static const CUlaunchAttributeValue *find_attribute(CUlaunchAttributeID id) {
    for (unsigned i = 0; i < launching.request.attribute_count; i++)
        if (launching.request.attributes[i].id == id)
            return &launching.request.attributes[i].value;
    return NULL;
}

/* What a kernel does before it waits for the previous one cannot be told from what it does afterwards.
 * One with tensor maps is told as two pieces of work, and only the first could overlap. */
static unsigned overlap_flag(const known_kernel *kernel) {
    const CUlaunchAttributeValue *asked =
        find_attribute(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
    if (!asked || !asked->programmaticStreamSerializationAllowed)
        return 0;
    if (!(kernel->traits & (CODE_AWAITS_PREVIOUS | CODE_USES_MAPS)))
        return CHECK_OVERLAPS;
    check_unchecked(CHECK_GAP_EARLY_LAUNCH);
    return 0;
}

static void issue_kernel(known_kernel *kernel, uint64_t stream) {
    const argument_layout *layout = kernel_layout(kernel, launching.function);
    static _Thread_local char packed[MOST_ARGUMENT_BYTES];
    arguments_pack(layout, launching.request.arguments, launching.request.extra, packed);
    check_launch told = {kernel->id, launching.told.shape, launching.told.threads, packed, layout->bytes};
    remember_kernel(&told);
    check_work work = {CHECK_KERNEL, kernel_flags(kernel) | overlap_flag(kernel), stream,
                       .name = launching.name, .launch = &told};
    work.flags |= launching.recording ? CHECK_LATE : kernel->is_patched ? 0 : CHECK_PREDICTED;
    work.flags |= patching_may_change() ? 0 : CHECK_NEVER_PREDICTED;
    mapped_access *maps = mapped_access_begin(kernel, packed, &work);
    kernel_count_gaps(kernel, launching.recording || !kernel->is_patched);
    uint64_t number = check_work_issue(&work);
    if (launching.recording) {
        recording_add_part(launching.recording, 0, number, maps);
        check_hold(number, !atomic_exchange(&kernel->was_recorded, true));
    }
}

/* A completion event fires as the kernel starts. A programmatic one fires at a point in the kernel that is
 * not known, and taking that for the end can only hide a race. */
static void after_launch(driver_call *call) {
    uint64_t stream = launching.name && call->result == CUDA_SUCCESS ? call_stream(call) : 0;
    if (!stream) {
        recording_cancel(launching.recording);
        return;
    }
    const CUlaunchAttributeValue *start = find_attribute(CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT),
                                 *middle = find_attribute(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT);
    if (start)
        event_record(start->launchCompletionEvent.event, CHECK_STREAM(stream));
    known_kernel *kernel = launching.kernel;
    if (kernel) {
        issue_kernel(kernel, stream);
    } else {
        remember_kernel(&(check_launch){.kernel = unreadable});
        check_work_issue(&(check_work){CHECK_KERNEL, 0, stream, .name = launching.name});
        check_unchecked(CHECK_GAP_UNSEEN_KERNEL);
    }
    if (launching.recording)
        recording_end(launching.recording, call->stream);
    if (middle) {
        check_unchecked(CHECK_GAP_EARLY_LAUNCH);
        event_record(middle->programmaticEvent.event, CHECK_STREAM(stream));
    }
    if (launching.recording)
        recorder_await_held();
}

const call_rule launch_rules[] = {
    STREAM_RULE(cuLaunchKernel, hStream, RULE_EVEN_IF_FAILED, before_plain, after_launch),
    STREAM_RULE(cuLaunchCooperativeKernel, hStream, RULE_EVEN_IF_FAILED, before_cooperative, after_launch),
    RULE(cuLaunchKernelEx, RULE_EVEN_IF_FAILED, before_configured, after_launch),
    RULE(cuLaunchKernelEx_ptsz, RULE_EVEN_IF_FAILED | RULE_PER_THREAD, before_configured, after_launch),
    /* These have rules only so that no code is being patched while they take it away. */
    RULE(cuModuleUnload, 0, NULL, NULL),
    RULE(cuLibraryUnload, 0, NULL, NULL),
    RULE(cuCtxDestroy, 0, NULL, NULL),
    RULE(cuCtxDestroy_v2, 0, NULL, NULL),
    RULE(cuDevicePrimaryCtxReset, 0, NULL, NULL),
    RULE(cuDevicePrimaryCtxReset_v2, 0, NULL, NULL),
    RULE(cuDevicePrimaryCtxRelease, 0, NULL, NULL),
    RULE(cuDevicePrimaryCtxRelease_v2, 0, NULL, NULL),
    {0},
};
