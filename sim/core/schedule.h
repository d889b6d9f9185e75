/* Queued work, and when it runs: as late as the program allows, and in an order that the seed picks. */
#ifndef SIM_CORE_SCHEDULE_H
#define SIM_CORE_SCHEDULE_H

#include "check/support/heap.h"
#include "sim/core/code.h"
#include "sim/core/work.h"

typedef struct sim_op sim_op;
typedef LIST(sim_op *) sim_ops;

struct sim_op {
    sim_work work;
    uint64_t number;  /* later work has a higher one */
    uint64_t checked; /* the checker's number for it, or 0 */
    uint64_t visit;
    double finished_at;
    int references, polls_left;
    size_t waiting; /* how many of `before` are not done */
    bool is_wanted, is_done;
    sim_ops before, after;
    struct sim_graph *graph; /* kept until it is done */

    /* Of a PTX kernel that has begun. */
    ptx_launch *launch;
    uint64_t slices;
    char *polls_at;      /* where it waits for memory to change, or null */
    uint64_t polled_era; /* the era in which it last did so */
};

/* Takes over the work's data. The operation starts once sim_op_start() is called and all that it was put
 * after is done. Null stands for finished work throughout. */
sim_op *sim_op_create(const sim_work *work);
void sim_op_put_after(sim_op *op, sim_op *earlier);
void sim_op_start(sim_op *op);

sim_op *sim_op_retain(sim_op *op);
void sim_op_release(sim_op *op);
void sim_op_replace(sim_op **slot, sim_op *op);

static inline bool sim_op_is_done(const sim_op *op) {
    return !op || op->is_done;
}

/* Whether only a write to memory can let it go on. */
static inline bool sim_op_awaits_word(const sim_op *op) {
    return op->work.kind == SIM_WAIT_VALUE || op->polls_at;
}

/* Whether `earlier` is done, or must be before `op` is. */
bool sim_op_follows(sim_op *op, const sim_op *earlier);

/* For a host function, which ends on another thread. */
void sim_op_finish(sim_op *op);

/* Runs work that is on no stream, once the current call is otherwise done. */
void sim_schedule_soon(const sim_work *work);
void sim_schedule_run_soon(void);

/* These let go of the lock at times, so only objects to which the caller holds a reference outlast them. */
sim_code sim_schedule_wait(sim_op *op);
sim_code sim_schedule_poll(sim_op *op); /* enough polls always lead to progress */
void sim_schedule_stir(void);           /* may run a little, as a GPU does between two calls */
void sim_schedule_drain(void);

/* Runs the kernels that the program never waited for, so that their faults and races are seen. Takes the
 * lock. */
void sim_schedule_run_at_exit(void);

/* Takes a temperament from the seed. */
void sim_schedule_restart(void);

/* Whether work with one of these flags follows nothing that is still pending. */
bool sim_schedule_has_ready(unsigned check_flags);

#endif
