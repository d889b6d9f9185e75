#include "exec/engines/backlog.h"

#include "base/heap.h"
#include "base/interrupt.h"
#include "base/thread.h"
#include "host/workers.h"
#include "plan/route.h"

#include <string.h>

enum {
    /* A box in memory ends within this time. One on a disk may not, and the caller then sleeps. */
    SPIN_NANOSECONDS = 500000,
    SLEEP_NANOSECONDS = 50000,
};

/* Its boxes are the crew's tasks from `first_task` to `end_task`. */
typedef struct lot {
    _Alignas(64) _Atomic int64_t boxes_left;
    _Alignas(64) _Atomic int64_t first_task;
    _Atomic int64_t end_task;
    tow__boxed_transfer *transfers;
} lot;

typedef struct tow__backlog_state {
    tow__crew crew;
    lot lots[TOW__MAX_SLOTS];
    tow__boxed_transfer **open_end; /* the last link of the open lot; null while that is empty */
    int64_t open_boxes;
    int64_t tasks;
    int64_t started;    /* the call may have had earlier backlogs */
    int64_t idle_since; /* 0 while the caller finds work */
    tow__index_fault *fault;

    _Alignas(64) atomic_bool is_stopped;
    atomic_bool has_error; /* set once `error` is whole */
    tow__error error;
    uint32_t threads;
    tow__box_mover *movers[TOW__MAX_THREADS];
} backlog_state;

/* The task's own lot stays until it ends, but an earlier one may be replaced meanwhile. A lot's end is
 * written last and read first, so that an old start is never taken with a new end. */
static lot *find_lot(backlog_state *state, int64_t task) {
    lot *each = state->lots;
    while (task >= each->end_task || task < each->first_task)
        each++;
    return each;
}

static tow_status move_box(const lot *own, int64_t number, tow__box_mover **mover) {
    if (!*mover) {
        *mover = tow__heap_allocate(1, sizeof **mover);
        if (!*mover)
            return TOW_ERROR_OUT_OF_MEMORY;
        (*mover)->workspace = (tow__file_workspace){0};
    }
    const tow__boxed_transfer *boxed = own->transfers;
    for (; number >= boxed->chunking.count; boxed = boxed->next)
        number -= boxed->chunking.count;
    tow__chunking_box(&boxed->chunking, &boxed->transfer.layout, number, &(*mover)->box);
    return boxed->move(boxed, *mover);
}

/* A box that fails or is given up stays among those left, so that its lot is never taken for finished. */
static void run_task(void *context, int64_t task, int seat) {
    backlog_state *state = context;
    if (state->is_stopped)
        return;
    lot *own = find_lot(state, task);
    tow_status status = move_box(own, task - own->first_task, &state->movers[seat]);
    if (status == TOW_OK) {
        own->boxes_left--;
    } else if (!atomic_exchange(&state->is_stopped, true)) {
        tow__error_save(&state->error, status);
        state->has_error = true;
    }
}

static backlog_state *start(tow__copy_call *call) {
    backlog_state *state = tow__heap_allocate_aligned(_Alignof(backlog_state), sizeof *state);
    if (!state)
        return NULL;
    memset(state, 0, sizeof *state);
    state->started = call->host_started = call->host_started ? call->host_started : tow__clock_nanoseconds();
    state->fault = call->fault;
    state->threads = call->runtime->host_threads;
    tow__crew_start(&state->crew, state->threads, run_task, state);
    return state;
}

tow_status tow__backlog_add(tow__backlog *backlog, tow__copy_call *call, tow__boxed_transfer *boxed) {
    backlog_state *state = backlog->state = backlog->state ? backlog->state : start(call);
    if (!state) {
        tow__heap_free(boxed);
        return TOW_ERROR_OUT_OF_MEMORY;
    }
    boxed->next = NULL;
    *(state->open_end ? state->open_end : &state->lots[backlog->closed % TOW__MAX_SLOTS].transfers) = boxed;
    state->open_end = &boxed->next;
    state->open_boxes += boxed->chunking.count;
    return TOW_OK;
}

void tow__backlog_close_lot(tow__backlog *backlog) {
    backlog_state *state = backlog->state;
    int64_t number = backlog->closed++;
    if (!state || !state->open_end)
        return;
    lot *closed = &state->lots[number % TOW__MAX_SLOTS];
    closed->boxes_left = state->open_boxes;
    closed->first_task = state->tasks;
    closed->end_task = state->tasks += state->open_boxes;
    tow__crew_add(&state->crew, state->open_boxes);
    state->open_end = NULL;
    state->open_boxes = 0;
}

static void free_transfers(lot *ended) {
    for (tow__boxed_transfer *next; ended->transfers; ended->transfers = next) {
        next = ended->transfers->next;
        tow__heap_free(ended->transfers);
    }
}

tow_status tow__backlog_collect(tow__backlog *backlog) {
    backlog_state *state = backlog->state;
    if (!state) {
        backlog->finished = backlog->closed;
        return TOW_OK;
    }
    for (; backlog->finished < backlog->closed; backlog->finished++) {
        lot *oldest = &state->lots[backlog->finished % TOW__MAX_SLOTS];
        if (oldest->boxes_left > 0)
            break;
        free_transfers(oldest);
        state->idle_since = 0;
    }
    return state->has_error ? tow__error_restore(&state->error) : TOW_OK;
}

tow_status tow__backlog_help(tow__backlog *backlog) {
    backlog_state *state = backlog->state;
    int64_t now = tow__clock_nanoseconds();
    /* The caller's check may have to wait for a lock, as Python's does, so a short call does without it. */
    if (now - state->started > TOW__INTERRUPT_NANOSECONDS)
        TOW__TRY(tow__interrupt_poll());
    if (tow__crew_work(&state->crew)) {
        state->idle_since = 0;
        return TOW_OK;
    }
    state->idle_since = state->idle_since ? state->idle_since : now;
    if (now - state->idle_since > SPIN_NANOSECONDS)
        tow__thread_sleep(SLEEP_NANOSECONDS);
    else
        tow__thread_yield();
    return TOW_OK;
}

void tow__backlog_end(tow__backlog *backlog) {
    backlog_state *state = backlog->state;
    if (!state)
        return;
    state->is_stopped = true;
    tow__crew_finish(&state->crew);
    for (int i = 0; i < TOW__MAX_SLOTS; i++)
        free_transfers(&state->lots[i]);
    for (uint32_t seat = 0; seat < state->threads; seat++) {
        tow__box_mover *mover = state->movers[seat];
        if (!mover)
            continue;
        if (mover->workspace.fault.where && state->fault)
            *state->fault = mover->workspace.fault;
        tow__file_workspace_free(&mover->workspace);
        tow__heap_free(mover);
    }
    tow__heap_free(state);
    backlog->state = NULL;
}
