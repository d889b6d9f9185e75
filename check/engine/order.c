#include "check/engine/order.h"

#include "check/engine/engine.h"
#include "check/engine/gates.h"
#include "check/engine/guard.h"
#include "check/engine/log.h"
#include "check/engine/memory.h"
#include "check/engine/pinned.h"
#include "check/support/map.h"

#include <stdlib.h>

/* Every clock has an entry for each lane. Beyond this many, a new stream is put behind a destroyed one. */
enum {
    PLENTY_OF_LANES = 256
};

typedef struct context_state {
    vector_clock *all, *blocking, *legacy; /* the work of its streams of those kinds */
    vector_clock *awaited;                 /* what the context as a whole was made to wait for */
    vector_clock *own;                     /* the work of its streams but those of its green contexts */
    uint64_t whole;                        /* of a green context: the one that it is a part of */
} context_state;

typedef struct stream_state {
    log_stream label;
    uint64_t context, owner; /* The owner is the green context, if there is one, and else the context. */
    uint32_t lane;           /* HOST_LANE until its first operation */
    vector_clock *clock;
    uint64_t last_kernel;        /* its tick, if nothing has come after it, and else 0 */
    vector_clock *before_kernel; /* its clock before that kernel */
} stream_state;

typedef struct event_state {
    vector_clock *clock;
    operation *failed_record; /* the latest record, if that failed */
} event_state;

typedef struct lane_state {
    bool taken;
    vector_clock *last; /* of a free lane: the clock of the stream that left it */
} lane_state;

static number_map contexts, streams, events;
static LIST(lane_state) lanes;
static vector_clock *known, *presumed, *issued;

static context_state *context_of(uint64_t id) {
    context_state *context = map_get(&contexts, id);
    if (!context)
        map_put(&contexts, id, context = heap_zeroed(sizeof *context));
    return context;
}

static event_state *event_of(uint64_t id) {
    event_state *event = map_get(&events, id);
    if (!event)
        map_put(&events, id, event = heap_zeroed(sizeof *event));
    return event;
}

static bool is_blocking(const stream_state *stream) {
    return stream->label.kind == CHECK_STREAM_BLOCKING || stream->label.kind == CHECK_STREAM_PER_THREAD;
}

/* Adds what any call on the stream comes after without being told to. */
static void catch_up(stream_state *stream) {
    context_state *context = context_of(stream->context);
    clock_join(&stream->clock, known);
    clock_join(&stream->clock, context->awaited);
    if (is_blocking(stream))
        clock_join(&stream->clock, context->legacy);
    else if (stream->label.kind == CHECK_STREAM_LEGACY)
        clock_join(&stream->clock, context->blocking);
}

static void publish(stream_state *stream) {
    context_state *context = context_of(stream->context);
    clock_join(&context->all, stream->clock);
    clock_join(&(stream->owner == stream->context ? context : context_of(stream->owner))->own, stream->clock);
    if (is_blocking(stream))
        clock_join(&context->blocking, stream->clock);
    else if (stream->label.kind == CHECK_STREAM_LEGACY)
        clock_join(&context->legacy, stream->clock);
}

/* A lane passes to a stream that already comes after all that is on it. */
static uint32_t take_lane(stream_state *stream) {
    if (!lanes.count)
        LIST_PUSH(lanes, (lane_state){.taken = true});
    uint32_t chosen = HOST_LANE, oldest = HOST_LANE;
    for (uint32_t i = 1; i < lanes.count && !chosen; i++) {
        if (lanes.items[i].taken)
            continue;
        uint64_t last = clock_tick(lanes.items[i].last, i);
        if (clock_tick(stream->clock, i) >= last)
            chosen = i;
        else if (!oldest || last < clock_tick(lanes.items[oldest].last, oldest))
            oldest = i;
    }
    if (!chosen && oldest && lanes.count >= PLENTY_OF_LANES) {
        chosen = oldest;
        clock_join(&stream->clock, lanes.items[chosen].last);
        log_gap(CHECK_GAP_HISTORY);
    }
    if (!chosen) {
        chosen = (uint32_t)lanes.count;
        LIST_PUSH(lanes, (lane_state){0});
    }
    clock_release(lanes.items[chosen].last);
    lanes.items[chosen] = (lane_state){.taken = true};
    return chosen;
}

static log_stream label_of(stream_state *stream) {
    if (!stream->label.number)
        stream->label.number = (uint32_t)++log_counters()->streams;
    return stream->label;
}

static void give_up_lane(stream_state *stream) {
    if (stream->lane == HOST_LANE)
        clock_release(stream->clock);
    else
        lanes.items[stream->lane] = (lane_state){.last = stream->clock};
    stream->lane = HOST_LANE;
    stream->clock = NULL;
}

static void stamp(operation *op, vector_clock **clock) {
    clock_set(clock, op->lane, op->tick);
    op->clock = clock_retain(*clock);
    op->known = clock_retain(known);
    op->presumed = clock_retain(presumed);
    clock_set(&issued, op->lane, op->tick);
}

static void place_in_stream(operation *op, stream_state *stream) {
    catch_up(stream);
    vector_clock *earlier = clock_retain(stream->clock);
    /* A lane is in order throughout, so a kernel that overlaps the previous one needs another lane. */
    if ((op->flags & CHECK_OVERLAPS) && stream->last_kernel) {
        op->overlapped = stream->last_kernel;
        give_up_lane(stream);
        stream->clock = clock_retain(stream->before_kernel);
        catch_up(stream);
    }
    if (stream->lane == HOST_LANE)
        stream->lane = take_lane(stream);
    op->lane = stream->lane;
    op->stream = label_of(stream);
    stamp(op, &stream->clock);
    clock_join(&stream->clock, earlier);
    publish(stream);
    stream->last_kernel = op->kind == CHECK_KERNEL ? op->tick : 0;
    clock_release(stream->before_kernel);
    stream->before_kernel = earlier;
}

bool order_place(operation *op, uint64_t id) {
    stream_state *stream = map_get(&streams, id);
    if (id && !stream)
        return false;
    if (stream)
        place_in_stream(op, stream);
    else
        stamp(op, &known);
    log_step(op);
    return true;
}

bool order_runs_alone(uint64_t id) {
    stream_state *stream = map_get(&streams, id);
    if (stream)
        catch_up(stream);
    return stream && clock_covers(stream->clock, issued);
}

vector_clock *order_known(void) {
    return known;
}

void order_learn(vector_clock *clock) {
    if (clock_covers(known, clock))
        return;
    clock_retain(clock);
    guard_lift(clock);
    gates_look(clock);
    pinned_complete(clock);
    clock_join(&known, clock);
    clock_release(clock);
}

void order_presume(vector_clock *clock) {
    if (clock_covers(presumed, clock))
        return;
    pinned_presume(clock);
    clock_join(&presumed, clock);
}

void order_presume_context(uint64_t context) {
    order_presume(context_of(context)->all);
}

static void end_stream(stream_state *stream) {
    if (!stream)
        return;
    give_up_lane(stream);
    clock_release(stream->before_kernel);
    free(stream);
}

void check_stream_create(uint64_t id, check_stream_kind kind, uint64_t context, int device, uint64_t handle) {
    if (!engine_enter())
        return;
    stream_state *stream = heap_zeroed(sizeof *stream);
    stream->label = (log_stream){.handle = handle, .kind = kind, .device = device};
    if (handle && (kind == CHECK_STREAM_NON_BLOCKING || kind == CHECK_STREAM_BLOCKING))
        log_note_creation(&stream->label);
    stream->owner = context;
    stream->context = context_of(context)->whole ? context_of(context)->whole : context;
    end_stream(map_put(&streams, id, stream));
    engine_leave();
}

void check_context_nest(uint64_t green, uint64_t whole) {
    if (!engine_enter())
        return;
    context_of(green)->whole = whole;
    engine_leave();
}

void check_stream_destroy(uint64_t stream) {
    if (!engine_enter())
        return;
    end_stream(map_take(&streams, stream));
    engine_leave();
}

/* An operation that takes no place in any order, for a report or the timeline. */
static operation *remark(operation_kind kind, check_point at) {
    operation *op = operation_create(kind, NULL);
    stream_state *stream = at.kind == CHECK_AT_STREAM ? map_get(&streams, at.id) : NULL;
    if (stream)
        op->stream = label_of(stream);
    log_step(op);
    return op;
}

/* A program that waited for the stream instead has not ignored the failure. */
static void rely_on(event_state *event, check_point to) {
    operation *failed = event->failed_record;
    if (!failed || clock_covers(known, failed->clock))
        return;
    operation *use = remark(to.kind == CHECK_AT_STREAM ? OPERATION_WAIT : OPERATION_SYNCHRONIZE, to);
    log_finding_once(&(finding){.kind = FINDING_FAILED_RECORD, .first = failed, .second = use});
    operation_release(use);
}

/* Returns a clock for the caller to release. */
static vector_clock *held_at(check_point from, check_point to) {
    vector_clock *clock = NULL;
    stream_state *stream = from.kind == CHECK_AT_STREAM ? map_get(&streams, from.id) : NULL;
    event_state *event = from.kind == CHECK_AT_EVENT ? map_get(&events, from.id) : NULL;
    if (stream) {
        stream->last_kernel = 0;
        catch_up(stream);
        publish(stream);
        clock = clock_retain(stream->clock);
    } else if (event) {
        rely_on(event, to);
        clock = clock_retain(event->clock);
    } else if (from.kind == CHECK_AT_CONTEXT) {
        const context_state *context = context_of(from.id);
        clock = clock_retain(context->whole ? context->own : context->all);
        /* The default streams are not told apart by green context, so they count for each. */
        if (context->whole)
            clock_join(&clock, context_of(context->whole)->own);
    } else if (from.kind == CHECK_AT_OUTSIDE) {
        log_gap(CHECK_GAP_OTHER_PROCESS);
        for (size_t i = 0; i < contexts.room; i++)
            if (contexts.entries[i].value)
                clock_join(&clock, ((context_state *)contexts.entries[i].value)->all);
    }
    return clock;
}

static void trace_order(check_point from, check_point to, const vector_clock *clock) {
    if (to.kind == CHECK_AT_STREAM)
        operation_release(remark(OPERATION_WAIT, to));
    else if (to.kind == CHECK_AT_HOST && !clock_covers(known, clock))
        operation_release(remark(OPERATION_SYNCHRONIZE, to));
    else if (to.kind == CHECK_AT_EVENT && from.kind == CHECK_AT_STREAM)
        operation_release(remark(OPERATION_RECORD, from));
}

void check_order(check_point from, check_point to) {
    if (!engine_enter())
        return;
    vector_clock *clock = held_at(from, to);
    if (log_is_tracing())
        trace_order(from, to, clock);
    stream_state *stream = to.kind == CHECK_AT_STREAM ? map_get(&streams, to.id) : NULL;
    if (stream) {
        stream->last_kernel = 0;
        catch_up(stream);
        clock_join(&stream->clock, clock);
        publish(stream);
    } else if (to.kind == CHECK_AT_EVENT) {
        event_state *event = event_of(to.id);
        clock_release(event->clock);
        operation_release(event->failed_record);
        *event = (event_state){.clock = clock_retain(clock)};
    } else if (to.kind == CHECK_AT_CONTEXT) {
        context_state *context = context_of(context_of(to.id)->whole ? context_of(to.id)->whole : to.id);
        clock_join(&context->awaited, clock);
        clock_join(&context->all, clock);
        clock_join(&context->own, clock);
    } else if (to.kind == CHECK_AT_HOST) {
        order_learn(clock);
    }
    clock_release(clock);
    engine_leave();
}

void check_record_failed(uint64_t stream, uint64_t event_id, const char *reason) {
    if (!engine_enter())
        return;
    event_state *event = event_of(event_id);
    operation_release(event->failed_record);
    event->failed_record = remark(OPERATION_RECORD, CHECK_STREAM(stream));
    event->failed_record->name = intern_text(reason);
    event->failed_record->clock = held_at(CHECK_STREAM(stream), CHECK_HOST);
    engine_leave();
}

void check_event_destroy(uint64_t id) {
    if (!engine_enter())
        return;
    event_state *event = map_take(&events, id);
    if (event) {
        clock_release(event->clock);
        operation_release(event->failed_record);
        free(event);
    }
    engine_leave();
}

void check_context_destroy(uint64_t id) {
    if (!engine_enter())
        return;
    context_state *context = context_of(id);
    order_learn(context->all);
    memory_end_context(id);
    for (size_t i = 0; i < streams.room;) {
        const stream_state *stream = streams.entries[i].value;
        if (stream && stream->context == id)
            end_stream(map_take(&streams, streams.entries[i].key)); /* another may move into its entry */
        else
            i++;
    }
    clock_release(context->all);
    clock_release(context->blocking);
    clock_release(context->legacy);
    clock_release(context->awaited);
    clock_release(context->own);
    free(map_take(&contexts, id));
    engine_leave();
}
