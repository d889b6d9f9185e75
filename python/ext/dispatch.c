#include "dispatch.h"

#include "borrow.h"
#include "handoff.h"
#include "stream.h"

static const tow_buffer_info *first_on_device(const tpy_job *job) {
    for (size_t i = 0; i < job->count; i++)
        if (job->operands[i].memory->info.memory == TOW_MEMORY_DEVICE)
            return &job->operands[i].memory->info;
    return NULL;
}

static bool is_all_pinned(const tpy_job *job) {
    for (size_t i = 0; i < job->count; i++)
        if (job->operands[i].memory->info.memory != TOW_MEMORY_PINNED)
            return false;
    return job->count > 0;
}

static tpy_role side_role(const tpy_job *job) {
    if (job->operands[0].memory->info.memory != TOW_MEMORY_DEVICE)
        return TPY_ROLE_DOWN;
    return job->count > 1 && job->operands[1].memory->info.memory != TOW_MEMORY_DEVICE ? TPY_ROLE_UP
                                                                                       : TPY_ROLE_ACROSS;
}

static tow_status choose_stream(const tpy_job *job, tpy_handoff *handoff, bool host_waits,
                                tow_stream **out_stream) {
    *out_stream = job->stream;
    if (*out_stream)
        return TOW_OK;
    /* In a capture a side stream would have to be joined again, which a framework's own copy does not ask. */
    tow_stream_info lead = {.size = sizeof lead};
    TPY_TRY(tpy_handoff_lead(handoff, out_stream));
    if (*out_stream && job->non_blocking)
        TPY_TRY(tow_stream_query(*out_stream, &lead));
    if (*out_stream && (!job->non_blocking || (lead.flags & TOW_STREAM_CAPTURING)))
        return TOW_OK;
    *out_stream = NULL;
    const tow_buffer_info *device = first_on_device(job);
    if (!device)
        return job->non_blocking && is_all_pinned(job)
                   ? tpy_runtime_stream(tpy_runtime_first_device(), TPY_ROLE_ACROSS, out_stream)
                   : TOW_OK;
    /* A copy that the host must see complete anyway waits for less with no stream. */
    if (host_waits || job->operands[0].memory->info.memory == TOW_MEMORY_PAGEABLE)
        return TOW_OK;
    return tpy_runtime_stream(device->device, job->non_blocking ? side_role(job) : TPY_ROLE_MAIN, out_stream);
}

static tow_status run_blocking(tpy_job *job, tpy_handoff *handoff, tow_stream *stream, bool host_waits) {
    tow_ticket *ticket = NULL;
    job->options.out_ticket = host_waits && stream ? &ticket : NULL;
    tow_status status = job->run(job, stream, &job->options);
    job->options.out_ticket = NULL;
    /* Also after a failure: a stream that was drawn into a capture must join it again. */
    tow_status given_back = tpy_handoff_give_back(handoff, stream);
    tow_status waited = ticket ? tow_ticket_wait(ticket, TOW_HOST) : TOW_OK;
    tow_ticket_free(ticket);
    return status != TOW_OK ? status : given_back != TOW_OK ? given_back : waited;
}

static tow_status run(tpy_job *job, tpy_handoff *handoff, tpy_borrower *out_borrower,
                      tow_ticket **out_ticket) {
    bool host_waits =
        !job->non_blocking && (handoff->shares_pinned || (handoff->has_stranger && !job->stream));
    tow_stream *stream;
    TPY_TRY(choose_stream(job, handoff, host_waits, &stream));
    if (job->moves_nothing)
        return job->run(job, stream, &job->options);
    TPY_TRY(tpy_handoff_receive(handoff, stream));
    if (!job->non_blocking)
        return run_blocking(job, handoff, stream, host_waits);
    *out_borrower = (tpy_borrower){stream, job->stream_source, tpy_runtime_owns(stream)};
    tow_status status = job->run(job, stream, &job->options);
    if (status == TOW_OK)
        return tow_ticket_create(stream, out_ticket);
    (void)tpy_handoff_give_back(handoff, stream);
    return status;
}

PyObject *tpy_dispatch(tpy_job *job) {
    if (!tpy_operands_wrap(job->operands, job->count, job->stream ? TPY_NEED_DEVICE : TPY_NEED_NOTHING,
                           tpy_job_term(job)))
        return NULL;
    tpy_handoff handoff;
    tpy_borrower borrower = {0};
    tow_ticket *ticket = NULL;
    job->options.size = sizeof job->options;
    bool ok = tpy_handoff_gather(&handoff, job->operands, job->count) &&
              TPY_BLOCKING(run(job, &handoff, &borrower, &ticket)) &&
              (job->moves_nothing || tpy_borrow_give_back(job->operands, job->count, &borrower));
    tpy_handoff_close(&handoff);
    if (ok)
        return job->non_blocking ? tpy_ticket_adopt(ticket) : Py_NewRef(Py_None);
    tow_ticket_free(ticket);
    if (!job->moves_nothing)
        tpy_borrow_abandon(job->operands, job->count);
    return NULL;
}
