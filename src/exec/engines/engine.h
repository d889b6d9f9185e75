/* The engines. Each moves bytes in one way, and leaves all ordering to its caller. The addresses that one is
 * given, those of indices and coefficients too, are the ones that it uses. */
#ifndef TOW_EXEC_ENGINES_ENGINE_H
#define TOW_EXEC_ENGINES_ENGINE_H

#include "exec/engines/backlog.h"

/* One stage's turn to work. */
typedef struct tow__step {
    tow__copy_call *call;
    const tow__stage *stage;
    const tow__queue *queue; /* null for TOW__ENGINE_HOST */
    uint32_t host_flags;     /* TOW__HOST_* */
    tow__backlog *backlog;
    bool has_neighbours; /* other chunks come before or after this one */
    int stage_number;    /* in its route */
} tow__step;

/* Many small layouts that do not conflict. */
typedef struct tow__layout_list {
    size_t count;
    /* Gives the simple layout of one member. */
    void (*get)(const struct tow__layout_list *list, size_t member, tow__layout *out_layout);
} tow__layout_list;

/* The address of a buffer's first byte for the engine of `stage`. */
static inline uint64_t tow__engine_base(const tow__stage *stage, const tow_buffer *buffer) {
    return stage->engine == TOW__ENGINE_KERNEL ? buffer->kernel_address : buffer->address;
}

tow_status tow__kernel_engine_move(const tow__step *step, const tow__transfer *transfer);
tow_status tow__kernel_engine_fill(const tow__step *step, const tow__layout *layout, const void *item,
                                   int64_t item_size);
tow_status tow__kernel_engine_combine(const tow__step *step, const tow__combination *combination,
                                      uint64_t result);
/* Leaves its tables with the call. Release them once every fork is joined; that returns `status` if it is an
 * error. */
tow_status tow__kernel_engine_move_list(const tow__step *step, const tow__layout_list *list);
tow_status tow__kernel_engine_release_tables(tow__copy_call *call, tow_status status);

/* The transfer converts nothing, and its indices are in host memory. */
tow_status tow__driver_engine_move(const tow__step *step, const tow__indexed_layout *layout);

/* These work at once, or from a host function if the step has a queue. A fill has none. A plain transfer
 * whose chunk has neighbours is added to the step's backlog instead. */
tow_status tow__host_engine_move(const tow__step *step, const tow__transfer *transfer);
tow_status tow__host_engine_fill(const tow__step *step, const tow__layout *layout, const void *item,
                                 int64_t item_size);
tow_status tow__host_engine_combine(const tow__step *step, const tow__combination *combination,
                                    uint64_t result);
tow_status tow__host_engine_move_list(const tow__step *step, const tow__layout_list *list);

/* Moves a transfer at once, on up to `threads` threads. */
void tow__host_engine_run(const tow__transfer *transfer, tow__index_fault *fault, uint32_t threads,
                          uint32_t flags);

/* Adds to the step's backlog. One side or both are in a file; the other's is null, and `is_pinned` says
 * whether a device may use that side's memory. */
tow_status tow__file_engine_move(const tow__step *step, const tow__transfer *transfer, tow__file *dst,
                                 tow__file *src, bool is_pinned);

#endif
