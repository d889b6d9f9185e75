/* Stands in for NVIDIA's driver and its Sanitizer library, as far as the checker uses them, so that the
 * checker's part for a real driver runs with no GPU. A script plays the program: it says which calls are
 * made, and what each kernel touches. The process aborts if code is patched while a kernel runs, or once
 * there is a graph. */
#include "check/driver/device/recorder.h"
#include "check/events.h"

#include <dlfcn.h>
#include <sanitizer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)

enum {
    MOST_CALLS = 900,
    MOST_PARAMETERS = 8,
    MOST_CONTEXTS = 4,
    MOST_EDGES = 2,
    TENSOR_LOAD = 43,
    /* A slow GPU ends one kernel in this many queries. */
    QUERIES_PER_KERNEL = 150,
};

typedef struct module {
    bool is_patched, has_tensor_patch;
} module;

typedef struct kernel {
    module *module;
    const char *name;
    size_t parameter_bytes[MOST_PARAMETERS]; /* Each is aligned to 8 bytes, and 0 ends them. */
} kernel;

typedef struct stream {
    CUcontext context;
} stream;

typedef struct node {
    uint64_t type, address, bytes; /* A kernel has its handle and its arguments, and a child its graph. */
    uint64_t grid;                 /* a kernel's id */
    const check_span *touched;
    size_t touched_count;
    struct node *after[MOST_EDGES];
    struct node *told_before;
} node;

typedef struct graph {
    size_t count;
    CUgraphNode nodes[];
} graph;

/* The script reads and sets these. */
struct {
    uint64_t is_stuck, is_slow, refuses_events, refuses_launches, has_graph, patches, recorded_launches;
    CUcontext current;
} stand_in;

static Sanitizer_CallbackFunc subscriber;
static bool is_enabled[MOST_CALLS], tells_launches, is_busy;
static recorder_word launch_word;
static bool sees_tensor_loads;
static const check_span *touched; /* by the latest recorded kernel */
static size_t touched_count;
static node *last_node; /* of a graph that is being launched */
static recorder_run *ring;
static size_t ring_heads[MOST_CONTEXTS];
static uint32_t ended_ticket, queued_ticket; /* of a slow GPU */
static CUcontext pushed_over;

static void require(bool holds, const char *fault) {
    if (!holds) {
        fprintf(stderr, "stand-in driver: %s\n", fault);
        abort();
    }
}

/* ---- For the script ---- */

void stand_in_tell(Sanitizer_CallbackDomain domain, Sanitizer_CallbackId id, const void *data);
void stand_in_call(Sanitizer_CallbackId id, const char *name, const void *parameters, int site);
void stand_in_run(kernel *code, const check_span *spans, size_t count);
void stand_in_run_node(node *work);
bool stand_in_is_heard(Sanitizer_CallbackId id);

void stand_in_tell(Sanitizer_CallbackDomain domain, Sanitizer_CallbackId id, const void *data) {
    if (subscriber)
        subscriber(NULL, domain, id, data);
}

bool stand_in_is_heard(Sanitizer_CallbackId id) {
    return is_enabled[id];
}

void stand_in_call(Sanitizer_CallbackId id, const char *name, const void *parameters, int site) {
    CUresult result = CUDA_SUCCESS;
    if (is_enabled[id])
        stand_in_tell(SANITIZER_CB_DOMAIN_DRIVER_API, id,
                      &(Sanitizer_CallbackData){site, name, parameters, &result, NULL, stand_in.current});
}

static void send(recorder_run run) {
    ring[ring_heads[(uintptr_t)stand_in.current % MOST_CONTEXTS]++ % RECORDER_RING_RUNS] = run;
}

static recorder_word receipt_key(recorder_word ticket) {
    return ticket << RECORDER_TICKET_SHIFT | (recorder_word)RECORDER_RECEIPT << RECORDER_MODE_SHIFT;
}

static void send_receipt(uint32_t ticket) {
    send((recorder_run){receipt_key(ticket), RECORDER_WHOLE});
}

/* A span of the receipt's mode stands for a tensor map that the kernel made, and has the address of its
 * words. */
static void send_map(const recorder_reduction *job, const uint32_t *words) {
    for (unsigned i = 0; job->seeks_maps && i < RECORDER_MAP_WORDS; i++)
        send((recorder_run){receipt_key(job->ticket),
                            (recorder_word)words[i] << 32 | (RECORDER_MAP_WORD + i)});
}

static void send_span(check_span span, uint64_t grid) {
    if ((int)span.mode == RECORDER_MAPPED_READ && !sees_tensor_loads)
        return;
    for (uint64_t at = span.address, end = at + span.width, bytes; at < end; at += bytes) {
        uint64_t offset = at % RECORDER_PAGE_BYTES;
        bytes = end - at < RECORDER_PAGE_BYTES - offset ? end - at : RECORDER_PAGE_BYTES - offset;
        recorder_word key = RECORDER_WORD_OF_GRID(launch_word, grid) >> RECORDER_PART_SHIFT
                                                                            << RECORDER_PART_SHIFT |
                            (recorder_word)span.mode << RECORDER_MODE_SHIFT | at >> RECORDER_PAGE_SHIFT;
        send((recorder_run){key, 1ull << 48 | (bytes - 1) << 16 | offset});
    }
}

static Sanitizer_LaunchData launch_of(kernel *code) {
    return (Sanitizer_LaunchData){.context = stand_in.current,
                                  .module = (CUmodule)code->module,
                                  .function = (CUfunction)code,
                                  .functionName = code->name};
}

void stand_in_run(kernel *code, const check_span *spans, size_t count) {
    Sanitizer_LaunchData told = launch_of(code);
    launch_word = UINT64_MAX;
    if (tells_launches)
        stand_in_tell(SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_BEGIN, &told);
    is_busy = true;
    require(code->module->is_patched == (launch_word != UINT64_MAX),
            "only patched code, and all of it, needs data");
    if (!code->module->is_patched || !launch_word)
        return;
    stand_in.recorded_launches++;
    sees_tensor_loads = code->module->has_tensor_patch;
    touched = spans;
    touched_count = count;
}

void stand_in_run_node(node *work) {
    Sanitizer_GraphNodeLaunchData told = {.node = (CUgraphNode)work, .nodeType = (CUgraphNodeType)work->type};
    if (work->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        told.launchData = launch_of((kernel *)work->address);
        told.launchData.gridId = work->grid;
        sees_tensor_loads = ((kernel *)work->address)->module->has_tensor_patch;
        work->told_before = last_node;
        last_node = work;
    } else {
        told.memsetData = (Sanitizer_MemsetData){.address = work->address, .width = work->bytes};
    }
    stand_in_tell(SANITIZER_CB_DOMAIN_GRAPHS, SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN, &told);
}

/* NOLINTBEGIN(misc-unused-parameters,readability-inconsistent-declaration-parameter-name): NVIDIA's headers
 * fix these parameters. */

/* ---- The Sanitizer library ---- */

SanitizerResult sanitizerSubscribe(Sanitizer_SubscriberHandle *handle, Sanitizer_CallbackFunc callback,
                                   void *data) {
    subscriber = callback;
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerEnableCallback(uint32_t enable, Sanitizer_SubscriberHandle handle,
                                        Sanitizer_CallbackDomain domain, Sanitizer_CallbackId id) {
    if (id >= MOST_CALLS)
        return SANITIZER_ERROR_INVALID_PARAMETER;
    if (domain == SANITIZER_CB_DOMAIN_DRIVER_API)
        is_enabled[id] = enable;
    if (domain == SANITIZER_CB_DOMAIN_LAUNCH && id == SANITIZER_CBID_LAUNCH_BEGIN)
        tells_launches = enable;
    return SANITIZER_SUCCESS;
}

static SanitizerResult set_patched(CUmodule handle, bool is_patched) {
    module *changed = (module *)handle;
    require(changed->is_patched != is_patched, "a module was patched or unpatched twice");
    require(!is_busy && !stand_in.has_graph, "code was changed while it may be in use");
    changed->is_patched = is_patched;
    stand_in.patches += is_patched;
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerPatchInstructions(Sanitizer_InstructionId kind, CUmodule handle, const char *name) {
    ((module *)handle)->has_tensor_patch |= (int)kind == TENSOR_LOAD;
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerPatchModule(CUmodule handle) {
    return set_patched(handle, true);
}

SanitizerResult sanitizerUnpatchModule(CUmodule handle) {
    return set_patched(handle, false);
}

SanitizerResult sanitizerSetLaunchCallbackData(Sanitizer_LaunchHandle launch, CUfunction function,
                                               Sanitizer_StreamHandle handle, const void *data) {
    launch_word = (recorder_word)data;
    return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerGetFunctionPcAndSize(CUmodule handle, const char *name, uint64_t *address,
                                              uint64_t *bytes) {
    *address = *bytes = 1 << 16;
    return SANITIZER_SUCCESS;
}

/* ---- The driver ---- */

CUresult cuInit(unsigned flags) {
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *tool = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = NULL;
    if (tool)
        *(void **)&initialize = dlsym(tool, "InitializeInjection");
    return !path || (initialize && initialize()) ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

/* The checker launches only the kernel that ends a recording. */
CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream handle, void **arguments, void **extra) {
    const recorder_reduction *job = arguments[0];
    if (stand_in.refuses_launches) {
        touched_count = 0;
        return CUDA_ERROR_LAUNCH_FAILED;
    }
    ring = job->ring;
    for (; touched_count; touched_count--, touched++)
        if ((int)touched->mode == RECORDER_RECEIPT)
            send_map(job, (const uint32_t *)touched->address);
        else
            send_span(*touched, 1);
    /* As on a GPU, all the kernels of a chain get the word that was set last. */
    for (; last_node; last_node = last_node->told_before)
        for (size_t i = 0; i < last_node->touched_count; i++)
            send_span(last_node->touched[i], last_node->grid);
    if (stand_in.is_slow)
        queued_ticket = job->ticket;
    else
        send_receipt(job->ticket);
    return CUDA_SUCCESS;
}

/* An event's handle is that of its context. */
CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
    return (void *)context == (void *)event && !stand_in.refuses_events ? CUDA_SUCCESS
                                                                        : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventQuery(CUevent event) {
    static unsigned queries;
    if (ended_ticket < queued_ticket && ++queries % QUERIES_PER_KERNEL == 0)
        send_receipt(++ended_ticket);
    is_busy = stand_in.is_stuck || ended_ticket < queued_ticket;
    return is_busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *bytes) {
    const kernel *code = (const kernel *)function;
    *offset = 0;
    for (size_t i = 0; i < index; i++)
        *offset += (code->parameter_bytes[i] + 7) / 8 * 8;
    *bytes = index < MOST_PARAMETERS ? code->parameter_bytes[index] : 0;
    return *bytes ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* A green context's other handle is its own plus one. */
static CUgreenCtx green_of(CUstream handle) {
    uintptr_t context = (uintptr_t)((stream *)handle)->context;
    return (CUgreenCtx)(context % 2 ? context - 1 : 0);
}

/* It answers as the drivers for CUDA 12 do. */
CUresult cuStreamGetCtx(CUstream handle, CUcontext *context) {
    *context = ((stream *)handle)->context;
    return green_of(handle) ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

CUresult cuStreamGetCtx_v2(CUstream handle, CUcontext *context, CUgreenCtx *green) {
    *green = green_of(handle);
    *context = *green ? (CUcontext)1 : ((stream *)handle)->context;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode *nodes, size_t *count) {
    const graph *asked = (const graph *)handle;
    *count = asked->count;
    for (size_t i = 0; nodes && i < asked->count; i++)
        nodes[i] = asked->nodes[i];
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetDependencies_v2(CUgraphNode handle, CUgraphNode *nodes, CUgraphEdgeData *edges,
                                       size_t *count) {
    node *const *after = ((node *)handle)->after;
    for (*count = 0; *count < MOST_EDGES && after[*count]; ++*count) {
        if (nodes)
            nodes[*count] = (CUgraphNode)after[*count];
        if (edges)
            edges[*count] = (CUgraphEdgeData){0};
    }
    return CUDA_SUCCESS;
}

#define ANSWER(name, parameters, ...) \
    CUresult name parameters {        \
        __VA_ARGS__;                  \
        return CUDA_SUCCESS;          \
    }

ANSWER(cuCtxFromGreenCtx, (CUcontext * converted, CUgreenCtx green),
       *converted = (CUcontext)((char *)green + 1))
ANSWER(cuCtxPopCurrent_v2, (CUcontext * context), *context = stand_in.current, stand_in.current = pushed_over)
ANSWER(cuCtxPushCurrent_v2, (CUcontext context), pushed_over = stand_in.current, stand_in.current = context)
ANSWER(cuDevicePrimaryCtxRetain, (CUcontext * context, CUdevice device), *context = (CUcontext)1)
ANSWER(cuDeviceTotalMem_v2, (size_t *bytes, CUdevice device), *bytes = 1u << 30)
ANSWER(cuDriverGetVersion, (int *version), *version = 13000)
ANSWER(cuEventCreate, (CUevent * event, unsigned flags), *event = (CUevent)stand_in.current)
ANSWER(cuGraphChildGraphNodeGetGraph, (CUgraphNode handle, CUgraph *child),
       *child = (CUgraph)((node *)handle)->address)
ANSWER(cuGraphMemAllocNodeGetParams, (CUgraphNode handle, CUDA_MEM_ALLOC_NODE_PARAMS *made),
       *made = (CUDA_MEM_ALLOC_NODE_PARAMS){.dptr = ((node *)handle)->address,
                                            .bytesize = ((node *)handle)->bytes})
ANSWER(cuGraphKernelNodeGetParams_v2, (CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS *given),
       *given = (CUDA_KERNEL_NODE_PARAMS){.func = (CUfunction)((node *)handle)->address,
                                          .kernelParams = (void **)((node *)handle)->bytes})
ANSWER(cuGraphNodeGetType, (CUgraphNode handle, CUgraphNodeType *type),
       *type = (CUgraphNodeType)((node *)handle)->type)
ANSWER(cuKernelGetFunction, (CUfunction * function, CUkernel handle), *function = (CUfunction)handle)
ANSWER(cuMemAlloc_v2, (CUdeviceptr * address, size_t bytes), *address = 1ull << 32)
ANSWER(cuMemHostGetDevicePointer_v2, (CUdeviceptr * address, void *host, unsigned flags),
       *address = (uintptr_t)host)
ANSWER(cuStreamGetFlags, (CUstream handle, unsigned *flags), *flags = CU_STREAM_NON_BLOCKING)

/* NOLINTEND(misc-unused-parameters,readability-inconsistent-declaration-parameter-name) */

/* These have nothing to do here. Their names are given to the assembler, since the headers declare
 * parameters. */
#define IDLE(name)                        \
    int idle_##name(void) __asm__(#name); \
    int idle_##name(void) {               \
        return 0;                         \
    }

IDLE(sanitizerAddPatches)
IDLE(sanitizerEnableDomain)
IDLE(sanitizerMemcpyHostToDeviceAsync)
IDLE(cuDevicePrimaryCtxRelease_v2)
IDLE(cuEventDestroy_v2)
IDLE(cuGetErrorName)
IDLE(cuGraphEventRecordNodeGetEvent)
IDLE(cuGraphEventWaitNodeGetEvent)
IDLE(cuMemHostRegister_v2)
IDLE(cuMemsetD8Async)
IDLE(cuModuleGetFunction)
IDLE(cuModuleGetGlobal_v2)
IDLE(cuModuleLoadData)
IDLE(cuStreamCreate)
IDLE(cuStreamDestroy_v2)
IDLE(cuStreamIsCapturing)
IDLE(cuStreamSynchronize)
IDLE(cuThreadExchangeStreamCaptureMode)
