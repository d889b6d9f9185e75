#include "sim/core/schedule.h"

#include "sim/core/execute.h"
#include "sim/core/graph.h"
#include "sim/core/stall.h"
#include "sim/core/worker.h"
#include "sim/core/world.h"

/* A driver's queues are finite too; this keeps a program that never waits from growing without end. */
#define LONGEST_BACKLOG 4096
#define WORD_POLL_MICROSECONDS 500

/* After this many slices, a kernel may be waiting for other work or for the host without seeming to. */
#define LONG_RUN_SLICES 32
#define LONG_RUNS_AT_EXIT 8

static sim_ops ready, soon;

/* Advances whenever memory may have changed. A kernel that polls is given one slice in each era. */
static uint64_t era;
static bool is_exiting;

/* How this seed misbehaves. Chances are out of 16. */
static struct {
    bool is_chosen, prefers_newest;
    uint64_t chance_between_calls, chance_during_waits, most_polls;
} mood;

void sim_schedule_restart(void) {
    static const uint64_t between_calls[] = {0, 0, 1, 6}, during_waits[] = {0, 0, 4, 12},
                          polls[] = {2, 4, 16};
    sim_restart_draws();
    mood.is_chosen = true;
    mood.prefers_newest = sim_draw(2);
    mood.chance_between_calls = between_calls[sim_draw(4)];
    mood.chance_during_waits = during_waits[sim_draw(4)];
    mood.most_polls = polls[sim_draw(3)];
    /* A host function that ran early would tell the checker's host of an order that nobody asked for. */
    if (sim.settings.seed == 0 || sim.is_checking) {
        mood.prefers_newest = true;
        mood.chance_between_calls = mood.chance_during_waits = 0;
    }
}

/* ---- Operations -------------------------------------------------------------------------------------- */

sim_op *sim_op_create(const sim_work *work) {
    if (!mood.is_chosen)
        sim_schedule_restart();
    sim_op *op = heap_zeroed(sizeof *op);
    op->work = *work;
    op->number = sim_new_id();
    op->references = 1;
    op->polls_left = 1 + (int)sim_draw(mood.most_polls);
    return op;
}

sim_op *sim_op_retain(sim_op *op) {
    if (op)
        op->references++;
    return op;
}

void sim_op_release(sim_op *op) {
    if (op && --op->references == 0)
        free(op);
}

void sim_op_replace(sim_op **slot, sim_op *op) {
    sim_op *old = *slot;
    *slot = sim_op_retain(op);
    sim_op_release(old);
}

void sim_op_put_after(sim_op *op, sim_op *earlier) {
    if (sim_op_is_done(earlier))
        return;
    LIST_PUSH(op->before, sim_op_retain(earlier));
    LIST_PUSH(earlier->after, op);
    op->waiting++;
}

void sim_op_start(sim_op *op) {
    sim_op_retain(op);
    if (op->waiting == 0)
        LIST_PUSH(ready, op);
    sim.counts.pending_operations++;
    sim_stall_watch();
}

void sim_op_finish(sim_op *op) {
    op->is_done = true;
    op->finished_at = sim_stall_seconds();
    for (size_t i = 0; i < op->after.count; i++)
        if (--op->after.items[i]->waiting == 0)
            LIST_PUSH(ready, op->after.items[i]);
    for (size_t i = 0; i < op->before.count; i++)
        sim_op_release(op->before.items[i]);
    free((void *)op->before.items);
    free((void *)op->after.items);
    free(op->work.data);
    op->before = op->after = (sim_ops){0};
    op->work.data = NULL;
    sim_graph_release(op->graph);
    sim.counts.pending_operations--;
    sim_op_release(op);
    sim_wake();
}

bool sim_op_follows(sim_op *op, const sim_op *earlier) {
    static sim_ops stack;
    if (sim_op_is_done(earlier) || !op)
        return sim_op_is_done(earlier);
    uint64_t visit = sim_new_id();
    stack.count = 0;
    LIST_PUSH(stack, op);
    while (stack.count) {
        sim_op *next = stack.items[--stack.count];
        if (next == earlier)
            return true;
        if (next->number < earlier->number || next->visit == visit)
            continue;
        next->visit = visit;
        for (size_t i = 0; i < next->before.count; i++)
            LIST_PUSH(stack, next->before.items[i]);
    }
    return false;
}

static void want(sim_op *op) {
    static sim_ops stack;
    LIST_PUSH(stack, op);
    while (stack.count) {
        sim_op *next = stack.items[--stack.count];
        if (next->is_wanted)
            continue;
        next->is_wanted = true;
        for (size_t i = 0; i < next->before.count; i++)
            LIST_PUSH(stack, next->before.items[i]);
    }
}

/* ---- Running ----------------------------------------------------------------------------------------- */

typedef enum choice {
    ANY_WORK,
    WANTED_WORK,
    UNWANTED_WORK,
} choice;

/* The functions and the pageable memory of a program that is exiting may be gone. */
static bool needs_program(const sim_work *work) {
    const sim_rows *rows = work->data;
    for (size_t i = 0; work->kind == SIM_COPY && i < work->copy.count; i++)
        if (rows[i].dst_is_pageable || (rows[i].src_is_pageable && !rows[i].staged_at))
            return true;
    return work->kind == SIM_HOST_FUNCTION;
}

static bool can_run(const sim_op *op) {
    if (is_exiting && needs_program(&op->work))
        return false;
    return (!op->polls_at || op->polled_era != era || sim.counts.fault) && sim_execute_is_possible(op);
}

/* A kernel that has run for long gives way to those that have not, since it may be waiting for one of them.
 */
static bool is_preferred(const sim_op *op, const sim_op *other) {
    uint64_t turns = op->slices / LONG_RUN_SLICES, other_turns = other->slices / LONG_RUN_SLICES;
    return turns != other_turns ? turns < other_turns : op->number > other->number;
}

/* Removes and returns an operation that can run now, or null. */
static sim_op *choose(choice among) {
    size_t first = ready.count > 1 ? sim_draw(ready.count) : 0, best = SIZE_MAX;
    for (size_t i = 0; i < ready.count && (best == SIZE_MAX || mood.prefers_newest); i++) {
        size_t at = (first + i) % ready.count;
        const sim_op *op = ready.items[at];
        if ((among == ANY_WORK || op->is_wanted == (among == WANTED_WORK)) &&
            (best == SIZE_MAX || is_preferred(op, ready.items[best])) && can_run(op))
            best = at;
    }
    if (best == SIZE_MAX)
        return NULL;
    sim_op *op = ready.items[best];
    ready.items[best] = ready.items[--ready.count];
    return op;
}

typedef enum outcome {
    NOTHING_RAN,
    SOMETHING_RAN,
    LONG_KERNEL_RAN,
} outcome;

static outcome step(choice among) {
    sim_op *op = choose(among);
    if (!op)
        return NOTHING_RAN;
    if (op->work.kind == SIM_HOST_FUNCTION && !sim.counts.fault) {
        sim_worker_run(op);
    } else if (sim_execute(op)) {
        sim_op_finish(op);
    } else {
        LIST_PUSH(ready, op);
        era += !op->polls_at;
        op->polled_era = era;
        if (++op->slices % LONG_RUN_SLICES)
            return SOMETHING_RAN;
        sim_sleep(1); /* Other threads may make their calls. */
        return LONG_KERNEL_RAN;
    }
    era++;
    return SOMETHING_RAN;
}

/* A query returns after a long kernel has had its turn, since that kernel may be waiting for this thread. */
static void run_wanted_until(const sim_op *op, bool is_query) {
    while (!op->is_done && !sim.counts.fault) {
        if (mood.chance_during_waits && sim_draw(16) < mood.chance_during_waits && step(ANY_WORK))
            continue;
        outcome ran = step(WANTED_WORK);
        if (ran == LONG_KERNEL_RAN)
            step(UNWANTED_WORK);
        if (ran == NOTHING_RAN || (ran == LONG_KERNEL_RAN && is_query))
            return;
    }
}

static bool is_a_word_awaited(void) {
    for (size_t i = 0; i < ready.count; i++)
        if (ready.items[i]->is_wanted && sim_op_awaits_word(ready.items[i]))
            return true;
    return false;
}

sim_code sim_schedule_wait(sim_op *op) {
    if (sim_op_is_done(op))
        return (sim_code)sim.counts.fault;
    sim_waiter waiter;
    sim_stall_enter(&waiter, sim_op_retain(op));
    want(op);
    era++;
    for (run_wanted_until(op, false); !op->is_done && !sim.counts.fault; run_wanted_until(op, false)) {
        /* A word may be written by work that nobody waits for, or by the host, which tells nobody. */
        bool is_on_word = is_a_word_awaited();
        if (is_on_word && step(ANY_WORK))
            continue;
        if (is_on_word && !sim_worker_is_busy())
            sim_stall_judge(&waiter, &ready);
        sim_sleep(is_on_word ? WORD_POLL_MICROSECONDS : 0);
        era++;
    }
    sim_stall_leave(&waiter);
    sim_op_release(op);
    return (sim_code)sim.counts.fault;
}

sim_code sim_schedule_poll(sim_op *op) {
    bool is_done = sim_op_is_done(op);
    if (!is_done && op->polls_left > 0) {
        op->polls_left--;
    } else if (!is_done) {
        want(sim_op_retain(op));
        era++;
        run_wanted_until(op, true);
        if (!op->is_done && is_a_word_awaited())
            step(ANY_WORK);
        is_done = op->is_done;
        sim_op_release(op);
    }
    return sim.counts.fault ? (sim_code)sim.counts.fault : is_done ? SIM_OK : SIM_NOT_READY;
}

void sim_schedule_stir(void) {
    if (ready.count && mood.chance_between_calls && sim_draw(16) < mood.chance_between_calls)
        step(ANY_WORK);
    if (sim.counts.pending_operations > LONGEST_BACKLOG)
        while (sim.counts.pending_operations > LONGEST_BACKLOG / 2 && step(ANY_WORK))
            continue;
    /* After a fault, what was queued is dropped. */
    while (sim.counts.fault && step(ANY_WORK))
        continue;
}

void sim_schedule_soon(const sim_work *work) {
    LIST_PUSH(soon, sim_op_create(work));
    sim.counts.pending_operations++;
}

void sim_schedule_run_soon(void) {
    while (soon.count)
        sim_worker_run(soon.items[--soon.count]);
}

bool sim_schedule_has_ready(unsigned check_flags) {
    for (size_t i = 0; i < ready.count; i++)
        if (ready.items[i]->work.check_flags & check_flags)
            return true;
    return false;
}

void sim_schedule_drain(void) {
    era++;
    for (bool has_run = true; has_run;) {
        sim_worker_settle();
        has_run = false;
        while (step(ANY_WORK))
            has_run = true;
        sim_schedule_run_soon();
    }
}

void sim_schedule_run_at_exit(void) {
    if (sim_is_forked())
        return;
    sim_lock();
    is_exiting = true;
    era++;
    for (int long_runs = 0; long_runs < LONG_RUNS_AT_EXIT;) {
        outcome ran = step(ANY_WORK);
        long_runs += ran == NOTHING_RAN ? LONG_RUNS_AT_EXIT : ran == LONG_KERNEL_RAN;
    }
    is_exiting = false;
    sim_unlock();
}
