/* One copy or fill: check it, plan it, take its uses, run the plan, and leave a mark. */
#include "exec/copy.h"

#include "base/heap.h"
#include "base/thread.h"
#include "exec/index_report.h"
#include "exec/run.h"

/* It is too large for the smallest stacks that programs use. */
typedef struct job {
    tow__copy_call call;
    tow__request request;
    tow__plan plan; /* if the request moves anything */
} job;

/* A thread keeps its last job's memory. Asking malloc() for so large a block has it merge all its small free
 * ones, which slows the driver's own allocations too. */
static _Thread_local struct {
    tow__thread_exit hook;
    job *work;
} spare;

static void free_spare(tow__thread_exit *hook) {
    tow__heap_free(spare.work);
    spare.work = NULL;
    hook->function = NULL;
}

static job *take_job(void) {
    job *work = spare.work;
    spare.work = NULL;
    return work ? work : tow__heap_allocate(1, sizeof *work);
}

static void give_back_job(job *work) {
    if (!spare.hook.function) {
        spare.hook.function = free_spare;
        tow__thread_at_exit(&spare.hook);
    }
    tow__heap_free(spare.work); /* a callback may have copied meanwhile */
    spare.work = work;
}

/* On failure there is nothing to free. */
static tow_status check_and_plan(job *work, const tow_view *dst, const tow_view *src, tow_stream *stream,
                                 const tow_copy_options *given) {
    tow_copy_options options;
    TOW__TRY(tow__options_read(given, &options));
    TOW__TRY(tow__copy_call_prepare(&work->call, stream, &options));
    TOW__TRY(tow__request_make(dst, src, &options, &work->call.operation, &work->request));
    tow_status status =
        work->request.bytes > 0 ? tow__plan_make(&work->request.problem, &work->plan) : TOW_OK;
    if (status != TOW_OK)
        tow__request_free(&work->request);
    return status;
}

static tow_status make_job(const tow_view *dst, const tow_view *src, tow_stream *stream,
                           const tow_copy_options *options, job **out_work) {
    job *work = take_job();
    tow_status status = work ? check_and_plan(work, dst, src, stream, options) : TOW_ERROR_OUT_OF_MEMORY;
    if (status != TOW_OK)
        give_back_job(work);
    *out_work = work;
    return status;
}

static tow_status free_job(job *work, tow_status status) {
    if (work->request.bytes > 0)
        tow__plan_free(&work->plan);
    tow__request_free(&work->request);
    give_back_job(work);
    return status;
}

static tow_status run_with_indices(job *work, bool delivers) {
    tow__copy_call *call = &work->call;
    tow__problem *problem = &work->request.problem;
    tow__index_report *report = NULL;
    tow_status status = TOW_OK;
    TOW__TRY(tow__request_check_indices(&work->request));
    if (problem->may_fault) {
        tow__index_limits limits = {0};
        tow__index_limits_add(&limits, work->request.ends[TOW__DST], work->request.ends[TOW__SRC]);
        tow_runtime *home = tow__request_gpu_runtime(&work->request);
        TOW__TRY(tow__index_report_start(call, home ? home : call->runtime, &limits,
                                         call->operation.stream && !delivers, &report));
        tow__plan_do_without(call->lacking, problem, &work->plan, &status);
    }
    if (status == TOW_OK)
        status = tow__plan_run(call, &work->request, &work->plan);
    return tow__index_report_finish(call, report, status);
}

static tow_status run(job *work) {
    tow__request *request = &work->request;
    if (request->bytes == 0)
        return tow__copy_call_skip(&work->call);
    bool delivers = request->facts.dst.memory == TOW_MEMORY_PAGEABLE;
    TOW__TRY(tow__request_load_kernels(request));
    TOW__TRY(tow__copy_call_begin(&work->call, request->buffers[TOW__DST]->runtime, request->uses,
                                  request->use_count));
    tow_status status = request->problem.transfer.layout.count > 0
                            ? run_with_indices(work, delivers)
                            : tow__plan_run(&work->call, request, &work->plan);
    return tow__copy_call_end(&work->call, delivers, status);
}

tow_status tow__copy(const tow_view *dst, const tow_view *src, tow_stream *stream,
                     const tow_copy_options *options) {
    job *work;
    if (!src)
        return tow__fail(TOW_ERROR_ARGUMENT, "src is null");
    TOW__TRY(make_job(dst, src, stream, options, &work));
    work->request.item = NULL;
    return free_job(work, run(work));
}

tow_status tow__fill(const tow_view *dst, const void *item, tow_stream *stream,
                     const tow_copy_options *options) {
    job *work;
    if (!item)
        return tow__fail(TOW_ERROR_ARGUMENT, "item is null");
    TOW__TRY(make_job(dst, NULL, stream, options, &work));
    work->request.item = item;
    return free_job(work, run(work));
}

/* ---- Explaining ---- */

/* Holds only the inputs that the host reads, and only for as long as it does. */
static tow_status check_indices_alone(tow__request *request, const tow_stream *stream) {
    size_t count = 0;
    for (size_t i = TOW__USE_INPUTS; i < request->use_count; i++) {
        if (stream && !(request->uses[i].access & TOW__BY_HOST))
            continue;
        request->uses[count] = request->uses[i];
        request->uses[count++].access = TOW_READ;
    }
    if (count == 0 || request->problem.transfer.layout.count == 0)
        return TOW_OK;
    tow__operation reading;
    TOW__TRY(tow__operation_prepare(&reading, TOW_HOST));
    TOW__TRY(tow__operation_begin(&reading, request->uses, count, 0));
    tow_status status = tow__request_check_indices(request);
    tow__operation_abandon(&reading);
    return status;
}

tow_status tow__explain(const tow_view *dst, const tow_view *src, tow_stream *stream,
                        const tow_copy_options *options, tow_route_info *info) {
    job *work;
    if (!src)
        return tow__fail(TOW_ERROR_ARGUMENT, "src is null");
    TOW__TRY(make_job(dst, src, stream, options, &work));
    if (work->request.bytes == 0) {
        *info = (tow_route_info){.route = TOW_ROUTE_NOTHING,
                                 .reason = "the views are empty, or name the same items"};
        return free_job(work, TOW_OK);
    }
    tow__plan_explain(&work->plan, info);
    info->bytes = (uint64_t)work->request.bytes;
    return free_job(work, check_indices_alone(&work->request, stream));
}
