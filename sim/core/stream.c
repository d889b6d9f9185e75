#include "sim/core/stream.h"

#include "sim/core/block.h"
#include "sim/core/capture.h"
#include "sim/core/coherence.h"
#include "sim/core/entry.h"
#include "sim/core/feed.h"
#include "sim/core/handle.h"
#include "sim/core/pool.h"
#include "sim/core/world.h"

#define NON_BLOCKING_FLAG 1
#define FIRST_HIP_WITH_LEGACY_HANDLE 602

const char sim_draft_stream;
static sim_stream drafter = {.kind = CHECK_STREAM_NON_BLOCKING};
static sim_work draft;

sim_work sim_stream_take_draft(void) {
    sim_work work = draft;
    draft = (sim_work){.kind = SIM_MARK};
    return work;
}

bool sim_stream_defers(const sim_stream *stream) {
    return stream->capture || stream == &drafter;
}

static void free_stream(sim_stream *stream) {
    sim_op_release(stream->tail);
    free((void *)stream->frontier.items);
    free(stream);
}

static void forget_finished(sim_context *context) {
    for (size_t i = context->streams.count; i-- > 0;) {
        sim_stream *stream = context->streams.items[i];
        if (!stream->is_destroyed || !sim_op_is_done(stream->tail))
            continue;
        context->streams.items[i] = context->streams.items[--context->streams.count];
        free_stream(stream);
    }
}

static sim_stream *new_stream(sim_context *context, check_stream_kind kind, bool has_handle) {
    sim_stream *stream = heap_zeroed(sizeof *stream);
    *stream = (sim_stream){.id = sim_new_id(), .kind = kind, .context = context, .thread = sim_self.id};
    stream->handle = has_handle ? sim_handle_open(SIM_STREAM, stream) : NULL;
    forget_finished(context);
    LIST_PUSH(context->streams, stream);
    check_stream_create(stream->id, kind, context->id, context->device, (uintptr_t)stream->handle);
    return stream;
}

sim_stream *sim_stream_legacy(sim_context *context) {
    if (!context->legacy)
        context->legacy = new_stream(context, CHECK_STREAM_LEGACY, false);
    return context->legacy;
}

sim_stream *sim_stream_with_id(const sim_context *context, uint64_t id) {
    for (size_t i = 0; i < context->streams.count; i++)
        if (context->streams.items[i]->id == id && !context->streams.items[i]->is_destroyed)
            return context->streams.items[i];
    return NULL;
}

static sim_stream *per_thread_stream(sim_context *context) {
    for (size_t i = 0; i < context->streams.count; i++) {
        sim_stream *stream = context->streams.items[i];
        if (stream->kind == CHECK_STREAM_PER_THREAD && stream->thread == sim_self.id)
            return stream;
    }
    return new_stream(context, CHECK_STREAM_PER_THREAD, false);
}

sim_code sim_stream_find(const void *handle, sim_stream **out_stream) {
    if (handle == &sim_draft_stream) {
        *out_stream = &drafter;
        return sim_context_current(&drafter.context);
    }
    bool has_legacy_handle =
        !sim_this_vendor.is_hip || sim.settings.hip_version >= FIRST_HIP_WITH_LEGACY_HANDLE;
    if (handle && handle != SIM_PER_THREAD_HANDLE && (handle != SIM_LEGACY_HANDLE || !has_legacy_handle)) {
        *out_stream = sim_handle_object(SIM_STREAM, handle);
        return *out_stream ? SIM_OK : SIM_INVALID_HANDLE;
    }
    sim_context *context;
    SIM_TRY(sim_context_current(&context));
    bool is_per_thread = handle ? handle == SIM_PER_THREAD_HANDLE : sim_self.zero_is_per_thread;
    *out_stream = is_per_thread ? per_thread_stream(context) : sim_stream_legacy(context);
    return SIM_OK;
}

sim_code sim_stream_create(void **out_handle, unsigned flags, int priority) {
    sim_context *context;
    SIM_NEED(out_handle);
    SIM_TRY(sim_context_current(&context));
    if (flags > NON_BLOCKING_FLAG)
        return sim_complain(SIM_INVALID_VALUE, "unknown flags %#x", flags);
    sim_stream *stream = new_stream(context, flags ? CHECK_STREAM_NON_BLOCKING : CHECK_STREAM_BLOCKING, true);
    stream->priority = priority > 0 ? 0 : priority < SIM_GREATEST_PRIORITY ? SIM_GREATEST_PRIORITY : priority;
    *out_handle = stream->handle;
    sim.counts.streams++;
    return SIM_OK;
}

sim_code sim_stream_priorities(int *out_least, int *out_greatest) {
    if (out_least)
        *out_least = 0;
    if (out_greatest)
        *out_greatest = SIM_GREATEST_PRIORITY;
    return SIM_OK;
}

static void retire(sim_stream *stream) {
    sim_capture_abandon(stream);
    if (stream->handle && !stream->is_destroyed) {
        sim_handle_close(SIM_STREAM, stream->handle);
        check_stream_destroy(stream->id);
        sim.counts.streams--;
    }
    stream->is_destroyed = true;
}

sim_code sim_stream_destroy(const void *handle) {
    SIM_FIND(sim_stream, stream, SIM_STREAM, handle);
    sim_op *tail = stream->tail;
    retire(stream);
    if (!sim_this_vendor.destroying_stream_waits)
        return SIM_OK;
    sim.counts.blocking_calls++;
    return sim_schedule_wait(tail);
}

void sim_stream_end_context(sim_context *context) {
    for (size_t i = 0; i < context->streams.count; i++) {
        retire(context->streams.items[i]);
        free_stream(context->streams.items[i]);
    }
    context->streams.count = 0;
    context->legacy = NULL;
}

sim_code sim_stream_ask(const void *handle, sim_stream_fact fact, void *out) {
    sim_stream *stream;
    SIM_TRY(sim_stream_find(handle, &stream));
    switch (fact) {
    case SIM_STREAM_CONTEXT:
        return ANSWER(void *, out, stream->context->handle);
    case SIM_STREAM_DEVICE:
        return ANSWER(int, out, stream->context->device);
    case SIM_STREAM_ID:
        return ANSWER(uint64_t, out, stream->id);
    case SIM_STREAM_PRIORITY:
        return ANSWER(int, out, stream->priority);
    default:
        return ANSWER(unsigned, out, stream->kind == CHECK_STREAM_NON_BLOCKING);
    }
}

/* ---- Queueing ---------------------------------------------------------------------------------------- */

static void add_implicit_order(const sim_stream *stream, sim_op *op) {
    const sim_context *context = stream->context;
    if (stream->kind == CHECK_STREAM_LEGACY) {
        for (size_t i = 0; i < context->streams.count; i++) {
            const sim_stream *other = context->streams.items[i];
            if (other != stream && other->kind != CHECK_STREAM_NON_BLOCKING)
                sim_op_put_after(op, other->tail);
        }
    } else if (stream->kind != CHECK_STREAM_NON_BLOCKING && context->legacy) {
        sim_op_put_after(op, context->legacy->tail);
    }
}

sim_code sim_stream_submit(sim_stream *stream, sim_work *work, sim_op *after) {
    work->context = stream->context->id;
    work->device = stream->context->device;
    work->stream = stream->id;
    work->name = work->name ? work->name : sim_self.call;
    sim_code code = sim_capture_admit(stream);
    if (code != SIM_OK) {
        free(work->data);
        return code;
    }
    work->captured_at = sim_stream_defers(stream) ? check_now() : 0;
    if (stream == &drafter) {
        draft = *work;
        return SIM_OK;
    }
    if (stream->capture) {
        sim_capture_add(stream, work);
        return SIM_OK;
    }
    sim_op *op = sim_op_create(work);
    sim_op_put_after(op, stream->tail);
    sim_op_put_after(op, after);
    add_implicit_order(stream, op);
    sim_op_release(stream->tail);
    stream->tail = op;
    sim_feed_issue(op, stream->id, 0);
    sim_op_start(op);
    return SIM_OK;
}

sim_code sim_stream_call(const void *handle, void (*run)(void *context), void *context) {
    sim_stream *stream;
    SIM_NEED(run);
    SIM_TRY(sim_stream_find(handle, &stream));
    return sim_stream_submit(stream, &(sim_work){.kind = SIM_HOST_FUNCTION, .function = {run, context}},
                             NULL);
}

typedef struct callback {
    sim_callback *run;
    void *stream, *context;
} callback;

static void call_back(void *context) {
    const callback *call = context;
    call->run(call->stream, SIM_OK, call->context);
}

sim_code sim_stream_call_back(void *handle, sim_callback *run, void *context) {
    sim_stream *stream;
    SIM_NEED(run);
    SIM_TRY(sim_stream_find(handle, &stream));
    if (stream->capture)
        return sim_capture_spoil(stream->capture, SIM_STREAM_CAPTURE_UNSUPPORTED,
                                 "a callback cannot be captured");
    callback *call = heap_zeroed(sizeof *call);
    *call = (callback){run, handle, context};
    return sim_stream_submit(
        stream, &(sim_work){.kind = SIM_HOST_FUNCTION, .data = call, .function = {call_back, call}}, NULL);
}

sim_code sim_stream_mark(const void *handle) {
    sim_stream *stream;
    SIM_TRY(sim_stream_find(handle, &stream));
    SIM_TRY(sim_stream_submit(stream, &(sim_work){.kind = SIM_MARK}, NULL));
    if (!sim_stream_defers(stream))
        check_order(CHECK_STREAM(stream->id), CHECK_STREAM(stream->id));
    return SIM_OK;
}

sim_code sim_stream_word(const void *handle, sim_work_kind kind, uint64_t address, uint64_t value,
                         uint32_t bytes, unsigned comparison) {
    sim_stream *stream;
    SIM_TRY(sim_stream_find(handle, &stream));
    if (!sim_block_at(address) || address % bytes)
        return sim_complain(SIM_INVALID_VALUE, "%p is no aligned word of device or pinned memory",
                            (void *)(uintptr_t)address);
    sim_work work = {.kind = kind, .word = {address, value, bytes, (sim_comparison)(comparison % 4)}};
    return sim_stream_submit(stream, &work, NULL);
}

/* ---- Waiting ----------------------------------------------------------------------------------------- */

sim_code sim_host_learn(sim_op *op, check_point point, unsigned how) {
    check_point moment = CHECK_EVENT(sim_new_id());
    check_order(point, moment);
    sim_code code = how & SIM_BLOCKS ? sim_schedule_wait(op) : sim_schedule_poll(op);
    if (code == SIM_OK && (how & SIM_RELEASES))
        sim_coherence_release();
    if (code == SIM_OK && (how & SIM_BLOCKS))
        sim_pool_release_excess();
    if (code == SIM_OK)
        check_order(moment, CHECK_HOST);
    check_event_destroy(moment.id);
    return code;
}

static bool has_blocking_work(const sim_context *context) {
    for (size_t i = 0; i < context->streams.count; i++) {
        const sim_stream *stream = context->streams.items[i];
        bool is_blocking = stream->kind == CHECK_STREAM_BLOCKING || stream->kind == CHECK_STREAM_PER_THREAD;
        if (is_blocking && !sim_op_follows(context->legacy->tail, stream->tail))
            return true;
    }
    return false;
}

sim_code sim_stream_learn(const void *handle, unsigned how) {
    sim_stream *stream;
    SIM_TRY(sim_stream_find(handle, &stream));
    SIM_TRY(sim_capture_admit(stream));
    if (stream->capture)
        return sim_capture_spoil(stream->capture, SIM_STREAM_CAPTURE_UNSUPPORTED, "the stream is capturing");
    SIM_TRY(sim_capture_forbid_unsafe_call());
    /* Asking about the legacy stream is itself an operation in it. */
    if (stream->kind == CHECK_STREAM_LEGACY && has_blocking_work(stream->context))
        SIM_TRY(sim_stream_submit(stream, &(sim_work){.kind = SIM_MARK}, NULL));
    return sim_host_learn(stream->tail, CHECK_STREAM(stream->id), how | SIM_RELEASES);
}
