/* A running launch: its resident blocks, their warps, and each lane's place in the code.
 *
 * Lanes have their own places, as on GPUs since Volta. Those at one place run together. */
#ifndef SIM_PTX_MACHINE_H
#define SIM_PTX_MACHINE_H

#include "sim/ptx/handlers.h"
#include "sim/ptx/module.h"

enum {
    PTX_BARRIERS = 16,
    PTX_MOST_CLUSTER_BLOCKS = 16,
    PTX_WINDOWS = 8,
    PTX_ACCESS_KINDS = 16,
    PTX_RECENT_POLLS = 1024,
    PTX_RANK_SHIFT =
        24, /* above it, a shared address holds the rank of its block plus 1, or 0 for the reader's own */
};

/* One call of a function, by the lanes that made it together. */
typedef struct ptx_frame {
    const ptx_function *function;
    struct ptx_frame *caller;
    uint32_t return_to; /* the instruction after the call */
    uint32_t lanes;     /* those that are still in it, or in what it called */
    uint32_t depth;
    uint32_t base; /* of its variables, in each lane's local memory */
    ptx_row registers[];
} ptx_frame;

struct ptx_warp {
    struct ptx_launch *launch;
    struct ptx_block *block;
    uint32_t number; /* in its block */

    ptx_frame *frame; /* of the lanes that are running */
    const ptx_row *constants;
    ptx_frame *frames[PTX_LANES];
    uint32_t places[PTX_LANES];
    ptx_frame *first_frame;
    uint8_t *local; /* `local_bytes` for each lane */
    uint32_t local_bytes;

    /* Sets of lanes. */
    uint32_t live;
    uint32_t in_collective;
    uint32_t at_barrier;
    uint32_t yielded; /* they spin, so the others go first */
    uint32_t arrived[PTX_BARRIERS];
    uint32_t waiting[PTX_BARRIERS];

    uint32_t counted; /* a bit for each barrier that has counted this warp */
    uint32_t cluster_phases[PTX_LANES];
    bool has_polled;      /* in vain, since it last went backwards */
    uint64_t steps_apart; /* for which some lanes have been kept waiting */
};

typedef struct ptx_barrier {
    uint32_t warps;
    uint32_t expected_warps; /* 0 for all that are live */
    uint32_t threads;
    uint32_t votes;
} ptx_barrier;

typedef struct ptx_block {
    struct ptx_cluster *cluster;
    uint32_t index[3];
    uint32_t rank; /* in its cluster */
    uint32_t live_warps;
    uint8_t *shared;
    ptx_barrier barriers[PTX_BARRIERS];
    ptx_warp *warps;
} ptx_block;

/* Blocks that are resident together. Without clusters, that is one. */
typedef struct ptx_cluster {
    uint64_t number;
    uint32_t index[3];
    uint32_t live_threads;
    uint32_t arrived_threads;
    uint32_t phase;
    ptx_block blocks[PTX_MOST_CLUSTER_BLOCKS];
} ptx_cluster;

struct ptx_launch {
    ptx_launch_options options; /* its cluster is never zeros */
    const ptx_function *kernel;
    uint8_t *arguments;
    uint32_t threads, warp_count, cluster_blocks, shared_bytes;
    bool has_clusters;
    uint64_t random;
    uint64_t quantum;

    uint64_t cluster_count, next_cluster;
    uint32_t shuffle;
    size_t wanted_clusters;
    LIST(ptx_cluster *) resident;
    LIST(ptx_cluster *) spare;

    uint64_t progress; /* counts what could end somebody's wait */
    uint64_t idle_steps, steps_since_a_start;
    bool has_polled; /* in vain, in this slice */
    uint64_t recent_polls[PTX_RECENT_POLLS];
    uint64_t clock_progress, clock_leap;
    _Alignas(8) uint8_t grid_workspace[16]; /* which grid.sync() counts in */

    ptx_window windows[2][PTX_WINDOWS]; /* for reading and for writing; the latest comes first */
    ptx_window
        runs[PTX_ACCESS_KINDS]; /* accesses that the host has not been told of; `place` is their window's */
    bool has_faulted;
    ptx_error fault;
    char polled_at[sizeof((ptx_error *)0)->where];
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `lane` is being declared. */
#define PTX_EACH_LANE(lane, lanes)             \
    for (uint32_t left_##lane = (lanes), lane; \
         left_##lane && (lane = (uint32_t)__builtin_ctz(left_##lane), true); left_##lane &= left_##lane - 1)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline const uint64_t *ptx_source(const ptx_warp *warp, int32_t operand) {
    return operand >= 0 ? warp->frame->registers[operand] : warp->constants[~operand];
}

/* An operand of a lane that need not be running. */
static inline uint64_t ptx_lane_source(const ptx_warp *warp, uint32_t lane, int32_t operand) {
    const ptx_frame *frame = warp->frames[lane];
    return operand >= 0 ? frame->registers[operand][lane]
                        : frame->function->constants.items[(size_t)~operand * PTX_LANES];
}

/* The instruction in which a blocked lane waits. */
static inline const ptx_instruction *ptx_lane_instruction(const ptx_warp *warp, uint32_t lane) {
    return &warp->frames[lane]->function->code.items[warp->places[lane] - 1];
}

/* Defines a handler that sets its one result to `expression`, of `is` and the sources `a`, `b`, `c` and `d`.
 */
#define PTX_EACH(name, expression)                                                                     \
    void name(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes) {                             \
        const ptx_modifiers is = in->is;                                                               \
        uint64_t *result = warp->frame->registers[in->results[0]];                                     \
        const uint64_t *rows[] = {ptx_source(warp, in->sources[0]), ptx_source(warp, in->sources[1]),  \
                                  ptx_source(warp, in->sources[2]), ptx_source(warp, in->sources[3])}; \
        PTX_EACH_LANE (lane, lanes) {                                                                  \
            uint64_t a = rows[0][lane], b = rows[1][lane], c = rows[2][lane], d = rows[3][lane];       \
            (void)is, (void)a, (void)b, (void)c, (void)d;                                              \
            result[lane] = (expression);                                                               \
        }                                                                                              \
    }

/* fault.c. Only the first fault counts. `in` is an instruction of the lane's present function. */
void ptx_fault(ptx_warp *warp, const ptx_instruction *in, uint32_t lane, ptx_code code, const char *format,
               ...) __attribute__((format(printf, 5, 6)));
void ptx_describe_place(const ptx_warp *warp, const ptx_instruction *in, uint32_t lane, char *text,
                        size_t room);
void ptx_thread_index(const ptx_warp *warp, uint32_t lane, uint32_t out_index[3]);

/* access.c. Gives where the bytes are, or raises the fault and gives null. `access` is PTX_READ and the like.
 */
uint8_t *ptx_access(ptx_warp *warp, const ptx_instruction *in, uint32_t lane, ptx_space space,
                    uint64_t address, uint32_t bytes, unsigned access);
void ptx_access_end_slice(ptx_launch *launch);

/* Tells of a read that a thread may be repeating until it changes. `seen` is a hash of what it read. */
void ptx_note_poll(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes, uint64_t seen);

/* warp.c. Runs the warp for at most `steps`, and returns how many it took. */
uint64_t ptx_warp_run(ptx_warp *warp, uint64_t steps);
ptx_frame *ptx_frame_create(const ptx_function *function);
void ptx_warp_reserve_local(ptx_warp *warp, uint32_t bytes);

/* Takes lanes out of all their calls. */
void ptx_warp_unwind(ptx_warp *warp, uint32_t lanes);

/* Lanes that exit no longer hold the others back. */
void ptx_barriers_settle(ptx_warp *warp);
void ptx_collectives_settle(ptx_warp *warp);

/* builtins.c. Runs a function that the driver provides, or returns false if there is none of this name. */
bool ptx_call_builtin(ptx_warp *warp, const ptx_instruction *in, uint32_t lane, const char *name,
                      const ptx_call_site *site);

/* floats.c. The sum of two floats of an atomic operation, or the least or the greatest. */
uint64_t ptx_float_atomic(ptx_modifiers is, uint64_t old, uint64_t operand, bool is_global);

/* Completes a comparison: combines it with the third source, and writes a predicate or a number. */
void ptx_write_comparison(ptx_warp *warp, const ptx_instruction *in, uint32_t lane, bool holds);

#endif
