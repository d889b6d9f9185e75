#include "copy.h"

#include "batch.h"
#include "stream.h"

enum {
    PAIRS,
    STREAM,
    NON_BLOCKING,
    BATCH
};

static tow_status run_batch(const tpy_job *job, tow_stream *stream, const tow_copy_options *options) {
    const tpy_batch *batch = job->context;
    return tow_copy_many(batch->pairs, batch->count, stream, options);
}

static PyObject *read_and_run(PyObject *rows, bool is_ragged, PyObject *const *values) {
    tpy_batch batch = {.job = {.run = run_batch, .context = &batch}, .is_ragged = is_ragged};
    tpy_stream *stream;
    if (!tpy_read_flag(values[NON_BLOCKING], &batch.job.non_blocking) ||
        !tpy_stream_read(values[STREAM], &stream))
        return NULL;
    batch.job.stream = tpy_stream_handle(stream);
    batch.job.stream_source = stream ? stream->source : NULL;
    PyObject *pairs = PySequence_Tuple(values[PAIRS]);
    PyObject *result =
        pairs && tpy_batch_read(&batch, pairs, rows, &values[BATCH]) ? tpy_dispatch(&batch.job) : NULL;
    tpy_batch_release(&batch);
    Py_XDECREF(pairs);
    Py_XDECREF((PyObject *)stream);
    return result;
}

PyObject *tpy_copy_many(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count,
                        PyObject *keywords) {
    static const tpy_signature signature = {
        "copy_many", 1, 1, {"pairs", "stream", "non_blocking", TPY_BATCH_PARAMETERS}};
    PyObject *values[TPY_MAX_PARAMETERS];
    return tpy_read_arguments(&signature, arguments, count, keywords, values)
               ? read_and_run(NULL, false, values)
               : NULL;
}

PyObject *tpy_copy_rows(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count,
                        PyObject *keywords) {
    static const tpy_signature signature = {
        "copy_rows", 3, 3, {"rows", "ragged", "sources", "stream", "non_blocking", TPY_BATCH_PARAMETERS}};
    PyObject *values[TPY_MAX_PARAMETERS];
    return tpy_read_arguments(&signature, arguments, count, keywords, values)
               ? read_and_run(values[0], values[1] == Py_True, values + 2)
               : NULL;
}
