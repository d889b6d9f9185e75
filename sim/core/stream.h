/* Streams: the order within one, and the legacy stream's order with the others. */
#ifndef SIM_CORE_STREAM_H
#define SIM_CORE_STREAM_H

#include "check/events.h"
#include "sim/core/context.h"
#include "sim/core/graph.h"
#include "sim/core/schedule.h"

#define SIM_LEGACY_HANDLE ((void *)1)
#define SIM_PER_THREAD_HANDLE ((void *)2)

#define SIM_GREATEST_PRIORITY (-5)

typedef struct sim_stream {
    void *handle; /* null for a default stream */
    uint64_t id;
    check_stream_kind kind;
    uint64_t thread; /* of a per-thread stream */
    bool is_destroyed;
    int priority; /* only remembered: a hostile schedule favours nobody */
    sim_context *context;
    sim_op *tail;

    struct sim_capture *capture;
    sim_nodes frontier; /* what its next captured work follows */
} sim_stream;

/* Work that is given to this handle is not queued. It is kept for sim_stream_take_draft(), which is how a
 * graph's node gets the checks of the ordinary call. A call that gave no work leaves a mark. */
extern const char sim_draft_stream;
sim_work sim_stream_take_draft(void);

/* Whether work that the stream is given goes to a graph. */
bool sim_stream_defers(const sim_stream *stream);

sim_code sim_stream_find(const void *handle, sim_stream **out_stream);
sim_stream *sim_stream_legacy(sim_context *context);
sim_stream *sim_stream_with_id(const sim_context *context, uint64_t id); /* null once it is destroyed */

sim_code sim_stream_create(void **out_handle, unsigned flags, int priority);
sim_code sim_stream_priorities(int *out_least, int *out_greatest); /* Either may be null. */
sim_code sim_stream_destroy(const void *handle);
void sim_stream_end_context(sim_context *context);

/* Queues the work, or captures it. Takes over its data, even on failure. `after` may be null. */
sim_code sim_stream_submit(sim_stream *stream, sim_work *work, sim_op *after);

enum {
    SIM_BLOCKS = 1,   /* else it is a query */
    SIM_RELEASES = 2, /* non-coherent memory to the host */
};

/* Every synchronisation and query ends here. `point` is the same moment as `op`, in the checker's terms. */
sim_code sim_host_learn(sim_op *op, check_point point, unsigned how);

sim_code sim_stream_learn(const void *handle, unsigned how);
sim_code sim_stream_call(const void *handle, void (*run)(void *context), void *context);

/* The older form of a host function, which is told its stream. */
typedef void sim_callback(void *stream, int status, void *context);
sim_code sim_stream_call_back(void *handle, sim_callback *run, void *context);

/* Queues something that has no effect here but its order. */
sim_code sim_stream_mark(const void *handle);

typedef enum sim_stream_fact {
    SIM_STREAM_CONTEXT,
    SIM_STREAM_DEVICE,
    SIM_STREAM_ID,
    SIM_STREAM_FLAGS,
    SIM_STREAM_PRIORITY,
} sim_stream_fact;

sim_code sim_stream_ask(const void *handle, sim_stream_fact fact, void *out);

/* Waits for a word to compare so with `value`, or writes it. */
sim_code sim_stream_word(const void *handle, sim_work_kind kind, uint64_t address, uint64_t value,
                         uint32_t bytes, unsigned comparison);

#endif
