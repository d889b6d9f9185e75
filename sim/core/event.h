/* Events: each record replaces the last, and a wait binds to the record of its own time. */
#ifndef SIM_CORE_EVENT_H
#define SIM_CORE_EVENT_H

#include "sim/core/context.h"
#include "sim/core/schedule.h"

enum {
    SIM_EVENT_UNTIMED = 2,
};

/* `releases`: a wait for it shows the host what was written to non-coherent memory. */
sim_code sim_event_create(void **out_handle, unsigned flags, bool releases);
sim_code sim_event_destroy(const void *handle);
void sim_event_end_context(const sim_context *context);

/* In a capture, an external record or wait is a node, and takes effect at each launch. This gives
 * such a node of `kind` to a stream that defers its work. */
sim_code sim_event_add_node(const void *handle, const void *stream_handle, sim_work_kind kind);

/* Carries out such a node for a launch, whose operation and lane stand for it. */
void sim_event_launch_node(const sim_work *work, sim_op *op, uint64_t lane);

sim_code sim_event_record_with_flags(const void *handle, const void *stream_handle, unsigned flags);
sim_code sim_event_record(const void *handle, const void *stream_handle);

/* Tells the checker of a record that returned `code`, which it returns. Takes the lock itself. */
sim_code sim_event_note_record(const void *handle, const void *stream_handle, sim_code code);

/* From ROCm 6.2 to 7.2 an event looks at the stream of its last record whenever it is queried or waited for.
 * That invalidates a capture of the stream, and the host's questions read the stream even if it is gone. */
sim_code sim_event_check_stream(const void *handle, bool is_host_asking);

sim_code sim_event_wait(const void *stream_handle, const void *handle, unsigned flags);
sim_code sim_event_learn(const void *handle, unsigned how);

/* The time between the moments at which the simulator came to the two records. */
sim_code sim_event_elapsed(float *out_milliseconds, const void *start_handle, const void *end_handle);

#endif
