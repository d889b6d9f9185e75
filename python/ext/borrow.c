#include "borrow.h"

/* A freed wrap waits for the uses that are pending on its bytes, and then queues the hold. */
static tow_status hold_until_idle(tpy_memory *memory) {
    tow_buffer *second;
    tow_wrap_options options = {.size = sizeof options,
                                .flags = TOW_BUFFER_READ_ONLY,
                                .release = tpy_hold_queue,
                                .context = memory->hold};
    memory->hold = NULL; /* if the wrap fails, a leak is better than memory that is freed under a copy */
    tow_buffer_free(memory->buffer);
    memory->buffer = NULL;
    TPY_TRY(tow_buffer_wrap(NULL, memory->info.address, memory->info.bytes, &options, &second));
    memory->buffer = second;
    return TOW_OK;
}

static bool may_be_in_use(const tpy_memory *memory) {
    return memory && memory->hold && memory->buffer && memory->info.bytes > 0 &&
           memory->info.memory != TOW_MEMORY_PAGEABLE;
}

static tow_status hold_all(tpy_operand *operands, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (may_be_in_use(operands[i].memory))
            (void)hold_until_idle(operands[i].memory); /* the caller has an error to report already */
    return TOW_OK;
}

void tpy_borrow_abandon(tpy_operand *operands, size_t count) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    (void)TPY_BLOCKING(hold_all(operands, count));
    PyErr_Restore(type, value, traceback);
}

/* PyTorch's object for a stream that its allocator can be told of, or None. Borrowed. */
static PyObject *torch_stream(tpy_foreign_stream foreign, const tpy_borrower *borrower) {
    static tpy_foreign_stream latest_foreign_stream;
    static PyObject *latest;
    if (latest && latest_foreign_stream.device == foreign.device &&
        latest_foreign_stream.native == foreign.native)
        return latest;
    PyObject *stream =
        tpy_hook("allocator_stream", "(iNOO)", foreign.device, PyLong_FromVoidPtr(foreign.native),
                 borrower->source ? borrower->source : Py_None, borrower->lasts ? Py_True : Py_False);
    /* An answer of None may not hold for the next stream with this handle. The hook keeps the others alive.
     */
    if (stream && stream != Py_None) {
        latest_foreign_stream = foreign;
        latest = stream;
    }
    Py_XDECREF(stream);
    return stream;
}

/* A storage that cannot be resized came from elsewhere, as by DLPack, and the allocator would ignore it. */
static bool record_stream(const tpy_hold *hold, PyObject *stream, bool *out_recorded) {
    static PyObject *resizable, *record;
    if ((!resizable && !(resizable = PyUnicode_InternFromString("resizable"))) ||
        (!record && !(record = PyUnicode_InternFromString("record_stream"))))
        return false;
    PyObject *answer = PyObject_CallMethodObjArgs(hold->storage, resizable, NULL);
    *out_recorded = answer == Py_True;
    if (*out_recorded) {
        Py_DECREF(answer);
        answer = PyObject_CallMethodObjArgs(hold->object, record, stream, NULL);
    }
    Py_XDECREF(answer);
    return answer;
}

static bool give_back_tensor(tpy_memory *memory, const tpy_borrower *borrower) {
    tpy_foreign_stream foreign;
    if (borrower->stream)
        foreign =
            tpy_foreign_stream_at(tow_stream_device(borrower->stream), tow_stream_native(borrower->stream));
    else if (!tpy_framework_stream(memory->framework, memory->info.backend, memory->info.device, &foreign))
        return false;
    PyObject *stream = torch_stream(foreign, borrower);
    if (!stream)
        return false;
    bool all_recorded = stream != Py_None;
    for (const tpy_hold *hold = memory->hold; all_recorded && hold; hold = hold->also)
        if (!record_stream(hold, stream, &all_recorded))
            return false;
    /* The default stream is ordered with every blocking one, which is as safe as PyTorch's own copy. */
    if (all_recorded || (!borrower->stream && foreign.native == TOW_NATIVE_LEGACY))
        return true;
    return TPY_BLOCKING(hold_until_idle(memory));
}

bool tpy_borrow_give_back(tpy_operand *operands, size_t count, const tpy_borrower *borrower) {
    for (size_t i = 0; i < count; i++) {
        tpy_memory *memory = operands[i].memory;
        if (!memory->is_borrowed || !memory->framework->is_torch || !may_be_in_use(memory))
            continue;
        if (!give_back_tensor(memory, borrower))
            return false;
        memory->is_borrowed = false; /* it may be another operand's too */
    }
    return true;
}
