/* One thing that the program did, with what was known to come before it. Shared by count. */
#ifndef CHECK_ENGINE_OPERATION_H
#define CHECK_ENGINE_OPERATION_H

#include "check/engine/clock.h"
#include "check/engine/intern.h"
#include "check/engine/span.h"
#include "check/log_format.h"
#include "check/support/heap.h"

enum {
    HOST_LANE = 0
};

typedef struct operation {
    uint32_t references, lane;
    uint64_t tick;
    vector_clock *clock;    /* itself, and all that comes before it */
    vector_clock *known;    /* what the host knew to be complete at its issue */
    vector_clock *presumed; /* what was complete by then if the driver blocked where it does not promise to */
    uint64_t captured_at;
    uint64_t overlapped;  /* the tick of the previous kernel, if this one is not ordered after it */
    uint64_t span_bytes;  /* of work that has CHECK_WRITES_A_PART, once it is judged */
    check_launch *launch; /* of a recorded kernel, with its arguments, until its pattern is learned */

    unsigned kind; /* operation_kind */
    unsigned flags;
    log_stream stream;
    uint64_t nanoseconds;
    interned *name, *native_stack, *python_stack;

    LIST(check_span) spans;        /* tidy; given up once they are in the history */
    LIST(uint64_t) guarded_blocks; /* of a kernel: where the blocks start that were guarded for it */
    bool spans_joined;
    bool has_unguarded_pointer; /* of a kernel: an argument points to host memory that has no guard for it */
    bool is_held;               /* of a kernel: the call that launched it is waiting for its spans */
    bool awaited;               /* more spans will come */
    bool passed_over;           /* later operations were judged without it */
    uint32_t conflict;          /* the judge's scratch */

    struct memory_block *block; /* of an allocation or a free, until it is judged */
    struct watch *watch;        /* of a change by the host, likewise */
    struct finding *suspicion;  /* of an access by the host, likewise */
    struct operation *next;     /* in the queue, and then in its lane's backlog */
} operation;

/* A new operation of the host, with the next tick and the caller's stack. Its clocks are still empty. */
operation *operation_create(unsigned kind, const char *name);

/* The same with only a Python stack, which costs far less than a native one. */
operation *operation_create_in_python(unsigned kind, const char *name);

uint64_t operation_last_tick(void);
operation *operation_retain(operation *op);
void operation_release(operation *op);

void operation_add_spans(operation *op, const check_span *spans, size_t count);
void operation_join_spans(operation *op);
void operation_drop_spans(operation *op);

static inline bool operation_is_in(const operation *op, const vector_clock *clock) {
    return clock_tick(clock, op->lane) >= op->tick;
}

/* Whether it may come after work that was not known to be complete at its issue, of a kind whose latest tick
 * on each lane is in `latest`. */
bool operation_may_follow(const operation *op, const vector_clock *latest);

/* The clock of what comes before it, for the caller to release. */
vector_clock *operation_predecessors(const operation *op);

/* Whether it is one of the kernels of Towpath's library. */
bool operation_is_towpaths(const operation *op);

#endif
