/* The host's part of a pipeline, cut into boxes that its threads take one at a time.
 *
 * The transfers of one chunk make a *lot*. Threads go straight from one lot to the next, while the caller
 * hands the finished ones on. Only the thread that runs the pipeline calls these functions. */
#ifndef TOW_EXEC_ENGINES_BACKLOG_H
#define TOW_EXEC_ENGINES_BACKLOG_H

#include "exec/call.h"
#include "exec/engines/file_runs.h"

/* What one thread keeps from box to box. It is too large for the smallest stacks that programs use. */
typedef struct tow__box_mover {
    tow__box box;
    tow__transfer part;
    tow__file_workspace workspace;
} tow__box_mover;

/* A transfer that waits to be moved. Put it first in a block of the heap, which the backlog frees. */
typedef struct tow__boxed_transfer {
    struct tow__boxed_transfer *next;
    /* Moves `mover->box`, on any thread. */
    tow_status (*move)(const struct tow__boxed_transfer *boxed, tow__box_mover *mover);
    uint32_t host_flags;
    tow__chunking chunking;
    tow__transfer transfer;
} tow__boxed_transfer;

/* Start it as all zero. It takes no memory and no thread until it is given a transfer. */
typedef struct tow__backlog {
    struct tow__backlog_state *state;
    int64_t closed; /* lots */
    int64_t finished;
} tow__backlog;

/* Adds a transfer to the open lot. It must not conflict with any that is not finished. Frees it on failure.
 */
tow_status tow__backlog_add(tow__backlog *backlog, tow__copy_call *call, tow__boxed_transfer *boxed);

/* Lets the threads start on the open lot, which may be empty. At most TOW__MAX_SLOTS may be unfinished, the
 * open one included. */
void tow__backlog_close_lot(tow__backlog *backlog);

/* Counts the lots that have finished, in their order. Fails if a box did. */
tow_status tow__backlog_collect(tow__backlog *backlog);

/* Moves one box, or pauses if all have been taken. */
tow_status tow__backlog_help(tow__backlog *backlog);

/* Gives up the boxes that have not begun, and waits for the others. Nothing is touched once this returns. */
void tow__backlog_end(tow__backlog *backlog);

#endif
