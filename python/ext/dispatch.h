/* Runs one copy, fill or batch: picks its stream, and orders it with the libraries whose arrays it touches.
 */
#ifndef TPY_DISPATCH_H
#define TPY_DISPATCH_H

#include "operand.h"

typedef struct tpy_job tpy_job;
struct tpy_job {
    /* The library's call. It runs with no GIL. */
    tow_status (*run)(const tpy_job *job, tow_stream *stream, const tow_copy_options *options);
    void *context;
    tpy_operand *operands; /* the first is a destination */
    size_t count;
    tow_copy_options options;
    tow_stream *stream;      /* the caller's choice, or null for none */
    PyObject *stream_source; /* the framework's object that it wraps, or null */
    bool non_blocking;
    bool moves_nothing; /* so there is nothing to order */
};

/* Wraps the operands and runs the job. Gives None, or a Ticket if it is non-blocking. */
PyObject *tpy_dispatch(tpy_job *job);

static inline tpy_term tpy_job_term(const tpy_job *job) {
    return job->non_blocking ? TPY_NON_BLOCKING_COPY : TPY_BLOCKING_COPY;
}

#endif
