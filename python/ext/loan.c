#include "loan.h"

#include "handoff.h"
#include "use.h"

/* Inside a use() of the array an export would wait for the caller's own lease, so it follows that instead. */
typedef struct cover {
    bool exists;
    tow_stream *stream;
} cover;

static tow_status order(tpy_handoff *handoff, const tpy_operand *operand, tow_stream *consumer, cover lease,
                        tow_export **out_lent) {
    if (lease.exists)
        return tpy_follow(consumer, lease.stream);
    TPY_TRY(tpy_handoff_receive(handoff, consumer));
    tow_use use = {&operand->view, tpy_memory_is_read_only(operand->memory) ? TOW_READ : TOW_WRITE};
    return tow_export_create(consumer, &use, out_lent);
}

static tow_status order_consumer(tpy_handoff *handoff, const tpy_operand *operand, tpy_consumer consumer,
                                 cover lease, tow_export **out_lent) {
    tow_stream *stream = TOW_HOST;
    if (consumer.kind == TPY_TO_LANE)
        TPY_TRY(tpy_foreign_stream_open(tpy_foreign_stream_at(operand->memory->info.device, consumer.native),
                                        &stream));
    tow_status status = order(handoff, operand, stream, lease, out_lent);
    tpy_foreign_stream_close(stream);
    return status;
}

bool tpy_loan_begin(tpy_loan *loan, const tpy_operand *operand, tpy_consumer consumer) {
    *loan = (tpy_loan){.is_to_host = consumer.kind == TPY_TO_HOST};
    if (operand->memory->is_file)
        return tpy_fail(PyExc_BufferError,
                        "an array in a file has no address; read it with towpath.to() or .numpy()");
    if (consumer.kind != TPY_TO_NOBODY) {
        tpy_handoff handoff;
        cover lease = {0};
        lease.exists = tpy_use_covers(operand, &lease.stream);
        bool ok = tpy_handoff_gather(&handoff, operand, 1) &&
                  TPY_BLOCKING(order_consumer(&handoff, operand, consumer, lease, &loan->lent));
        tpy_handoff_close(&handoff);
        if (!ok)
            return false;
    }
    loan->memory = tpy_memory_retain(operand->memory);
    loan->memory->host_loans += loan->is_to_host;
    return true;
}

void tpy_loan_end(tpy_loan *loan) {
    if (!loan->memory)
        return;
    tow_export_free(loan->lent);
    loan->memory->host_loans -= loan->is_to_host;
    tpy_memory_release(loan->memory);
    loan->memory = NULL;
}
