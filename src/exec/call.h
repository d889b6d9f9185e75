/* One call of the API while it runs: the operation on the caller's views, and the helper streams and scratch
 * memory that work inside it. */
#ifndef TOW_EXEC_CALL_H
#define TOW_EXEC_CALL_H

#include "layout/launch/launch.h"
#include "memory/buffer.h"
#include "plan/route.h"

typedef struct tow__copy_call {
    tow_runtime *runtime;
    tow__operation operation;
    const tow__use *uses;
    size_t use_count;
    bool pending;   /* the stream may hold work of this call that the host has not seen complete */
    bool strict;    /* the host waits for the stream before it touches pageable memory, however little */
    tow__mark seen; /* the latest point of the stream that the host has waited for */
    /* Where the calling thread writes a bad index, or null if there can be none. A record for each stage
     * follows. */
    tow__index_fault *fault;
    uint64_t kernel_faults;           /* the first stage's record as kernels address it, or 0 */
    tow_runtime *exhausted;           /* one that had no memory for scratch, or null */
    tow_memory lacking;               /* the kind of memory that the latest plan could not have, or 0 */
    struct tow__launch_table *tables; /* which the kernels of the current pass read */
    uint32_t max_processors;          /* 0 for all */
    int64_t host_started;             /* when its first backlog did, or 0 */
    tow_ticket **out_ticket;
    tow_ticket *ticket;
} tow__copy_call;

/* Checks the stream and finds out whether it captures. There is nothing to undo. */
tow_status tow__copy_call_prepare(tow__copy_call *call, tow_stream *stream, const tow_copy_options *options);

/* Ends a prepared call that has nothing to move. */
tow_status tow__copy_call_skip(tow__copy_call *call);

/* Takes the uses, which last until the end. `runtime` gives the host threads unless the stream does. On
 * failure there is nothing to end. */
tow_status tow__copy_call_begin(tow__copy_call *call, tow_runtime *runtime, const tow__use *uses,
                                size_t count);

/* Ends a call whose work gave `status`, and returns the first error. A call that `delivers` to pageable
 * memory has waited for its stream, so it reports that stream's bad indices. */
tow_status tow__copy_call_end(tow__copy_call *call, bool delivers, tow_status status);

/* Blocks until the stream has done all that it was given. Does nothing in a blocking call. */
tow_status tow__copy_call_wait(tow__copy_call *call);

/* A fork is a stream that works for a call on one device: the call's own, or a helper. */
typedef struct tow__fork {
    tow_stream *stream;
    const tow__queue *queue;
} tow__fork;

/* A helper starts after all that the call has done so far. */
tow_status tow__fork_open(tow__copy_call *call, tow__site site, tow__fork *out_fork);

/* What the call does next comes after the fork's work. Returns `status` if that is an error. */
tow_status tow__fork_join(tow__copy_call *call, const tow__fork *fork, tow_status status);

/* A buffer that is ordered like the caller's own while a call uses it. Do not move it while it is held. */
typedef struct tow__scratch {
    tow_buffer *buffer;
    tow__operation operation;
} tow__scratch;

/* Takes over `buffer`, even on failure. The call's work waits for its earlier uses, and so does the host if
 * it `fills` the buffer. */
tow_status tow__scratch_hold(tow__copy_call *call, tow_buffer *buffer, bool fills, tow__scratch *out_scratch);

/* Allocates and holds a temporary, which the staging limit does not bound. */
tow_status tow__scratch_allocate(tow__copy_call *call, tow__location location, int64_t bytes, bool fills,
                                 tow__scratch *out_scratch);

/* Frees the buffer, behind the work of every joined fork. Returns `status` if that is an error. */
tow_status tow__scratch_release(tow__copy_call *call, tow__scratch *scratch, tow_status status);

#endif
