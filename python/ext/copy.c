#include "copy.h"

#include "conversion.h"
#include "dispatch.h"
#include "request.h"
#include "stream.h"

#include <stdlib.h>

/* The three calls on one destination take their parameters in this order. */
enum {
    DST,
    SRC,
    STREAM,
    DST_INDEX,
    NON_BLOCKING,
    DISJOINT,
    SKIP_INDEX,
    MAX_PROCESSORS,
    SRC_INDEX,
    CONVERSION
};

typedef struct call {
    tpy_job job;
    tpy_stream *stream;
    tpy_picks dst_picks;
    tpy_picks src_picks;
    tpy_conversion conversion;
    int64_t skip_index;
    tpy_operand plain[2 + TPY_COEFFICIENTS]; /* the operands, unless there are indices */
} call;

static bool read_operand(call *self, PyObject *object, const char *name) {
    return tpy_operand_read(object, name, self->job.stream, &self->job.operands[self->job.count++]);
}

static bool read_picks(call *self, PyObject *mapping, const char *name, size_t side, tpy_picks *picks) {
    tpy_job *job = &self->job;
    return tpy_picks_measure(mapping, name, &job->operands[side].view, job->stream, job->operands,
                             &job->count, picks);
}

/* Call finish() afterwards, also if it fails. */
static bool start(call *self, PyObject *const *values, bool has_source) {
    tpy_job *job = &self->job;
    *job = (tpy_job){.operands = self->plain};
    self->dst_picks.entries = self->src_picks.entries = NULL;
    bool disjoint;
    if (!tpy_stream_read(values[STREAM], &self->stream) ||
        !tpy_read_flag(values[NON_BLOCKING], &job->non_blocking) ||
        !tpy_read_flag(values[DISJOINT], &disjoint) ||
        !tpy_read_skip_index(values[SKIP_INDEX], &self->skip_index, &job->options) ||
        !tpy_read_max_processors(values[MAX_PROCESSORS], &job->options))
        return false;
    job->stream = tpy_stream_handle(self->stream);
    job->stream_source = self->stream ? self->stream->source : NULL;
    if ((values[DST_INDEX] || values[SRC_INDEX]) &&
        !(job->operands = malloc(sizeof(tpy_operand) * (2 + 2 * TOW_MAX_RANK + TPY_COEFFICIENTS))))
        return PyErr_NoMemory();
    if (!read_operand(self, values[DST], "dst") || (has_source && !read_operand(self, values[SRC], "src")) ||
        !read_picks(self, values[DST_INDEX], "dst_index", DST, &self->dst_picks) ||
        !read_picks(self, values[SRC_INDEX], "src_index", has_source ? SRC : DST, &self->src_picks))
        return false;
    tpy_picks_apply(&self->dst_picks, &self->src_picks, disjoint, &job->options);
    bool matches =
        has_source
            ? tpy_conversion_read(&values[CONVERSION], job, &self->conversion) &&
                  tpy_conversion_apply(&job->options, &job->operands[DST], &job->operands[SRC]) &&
                  tpy_match(&job->operands[DST], &self->dst_picks, &job->operands[SRC], &self->src_picks)
            : tpy_check_writable(&job->operands[DST], "dst");
    return matches && tpy_picks_expand(&self->dst_picks, job->stream) &&
           tpy_picks_expand(&self->src_picks, job->stream);
}

static PyObject *finish(call *self, PyObject *result) {
    tpy_operands_release(self->job.operands, self->job.count);
    if (self->job.operands != self->plain)
        free(self->job.operands);
    Py_XDECREF((PyObject *)self->stream);
    Py_XDECREF(self->dst_picks.entries);
    Py_XDECREF(self->src_picks.entries);
    return result;
}

static tow_status run_copy(const tpy_job *job, tow_stream *stream, const tow_copy_options *options) {
    return tow_copy(&job->operands[DST].view, &job->operands[SRC].view, stream, options);
}

PyObject *tpy_copy(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count,
                   PyObject *keywords) {
    static const tpy_signature signature = {"copy",
                                            2,
                                            2,
                                            {"dst", "src", "stream", "dst_index", "non_blocking", "disjoint",
                                             "skip_index", "max_processors", "src_index",
                                             TPY_CONVERSION_PARAMETERS}};
    PyObject *values[TPY_MAX_PARAMETERS];
    call self;
    if (!tpy_read_arguments(&signature, arguments, count, keywords, values))
        return NULL;
    if (!start(&self, values, true))
        return finish(&self, NULL);
    self.job.run = run_copy;
    return finish(&self, tpy_dispatch(&self.job));
}

/* Gives what `make` returns for the source's shape, dtype and memory. */
static PyObject *make_like(PyObject *make, const tpy_operand *source) {
    const tpy_memory *memory = source->memory;
    /* An empty array has no address by which the driver could tell its device. */
    bool is_placed = memory->claims_device && memory->info.bytes == 0;
    return PyObject_CallFunction(make, "NO(Ii)", tpy_tuple_of(source->view.shape, source->view.rank),
                                 source->dtype, is_placed ? TOW_MEMORY_DEVICE : memory->info.memory,
                                 is_placed ? memory->claimed_device : memory->info.device);
}

PyObject *tpy_copy_to_new(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *make, *source, *stream, *made = NULL, *done = NULL;
    int asks_driver;
    PyObject *values[4] = {0};
    int non_blocking = 0;
    if (!PyArg_ParseTuple(arguments, "OOOp|OOOOp", &make, &source, &stream, &asks_driver, &values[0],
                          &values[1], &values[2], &values[3], &non_blocking))
        return NULL;
    for (size_t i = 0; i < sizeof values / sizeof values[0]; i++)
        values[i] = values[i] == Py_None ? NULL : values[i];
    call self = {.job = {.run = run_copy, .operands = self.plain, .count = 2, .non_blocking = non_blocking}};
    tpy_job *job = &self.job;
    tpy_operand *dst = &self.plain[DST], *src = &self.plain[SRC];
    if (!tpy_stream_read(stream, &self.stream))
        return NULL;
    job->stream = tpy_stream_handle(self.stream);
    job->stream_source = self.stream ? self.stream->source : NULL;
    tpy_need need = job->stream ? TPY_NEED_DEVICE : asks_driver ? TPY_NEED_ADVICE : TPY_NEED_NOTHING;
    if (tpy_operand_read(source, "src", job->stream, src) &&
        tpy_operands_wrap(src, 1, need, tpy_job_term(job)) && (made = make_like(make, src)) &&
        tpy_operand_read(made, "dst", job->stream, dst) &&
        tpy_conversion_read(values, job, &self.conversion) && tpy_conversion_apply(&job->options, dst, src) &&
        tpy_match(dst, NULL, src, NULL))
        done = tpy_dispatch(job);
    if (!done)
        Py_CLEAR(made);
    Py_XDECREF(done);
    return finish(&self, made);
}

static tow_status run_fill(const tpy_job *job, tow_stream *stream, const tow_copy_options *options) {
    return tow_fill(&job->operands[DST].view, job->context, stream, options);
}

PyObject *tpy_fill(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count,
                   PyObject *keywords) {
    static const tpy_signature signature = {
        "fill",
        2,
        2,
        {"dst", "value", "stream", "dst_index", "non_blocking", "disjoint", "skip_index", "max_processors"}};
    PyObject *values[TPY_MAX_PARAMETERS], *result = NULL;
    call self;
    if (!tpy_read_arguments(&signature, arguments, count, keywords, values))
        return NULL;
    if (!start(&self, values, false))
        return finish(&self, NULL);
    PyObject *item = tpy_hook("encode", "(OO)", self.job.operands[DST].dtype, values[SRC]);
    self.job.run = run_fill;
    self.job.context = item ? PyBytes_AsString(item) : NULL;
    if (self.job.context)
        result = tpy_dispatch(&self.job);
    Py_XDECREF(item);
    return finish(&self, result);
}

static tow_status run_explain(const tpy_job *job, tow_stream *stream, const tow_copy_options *options) {
    return tow_explain(&job->operands[DST].view, &job->operands[SRC].view, stream, options, job->context);
}

PyObject *tpy_explain(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count,
                      PyObject *keywords) {
    static const tpy_signature signature = {"explain",
                                            2,
                                            2,
                                            {"dst", "src", "stream", "dst_index", "non_blocking", "disjoint",
                                             "skip_index", "max_processors", "src_index",
                                             TPY_CONVERSION_PARAMETERS}};
    PyObject *values[TPY_MAX_PARAMETERS];
    call self;
    if (!tpy_read_arguments(&signature, arguments, count, keywords, values))
        return NULL;
    if (!start(&self, values, true))
        return finish(&self, NULL);
    tow_route_info info = {.size = sizeof info};
    self.job.run = run_explain;
    self.job.context = &info;
    self.job.moves_nothing = true;
    PyObject *done = tpy_dispatch(&self.job);
    if (!done)
        return finish(&self, NULL);
    Py_DECREF(done);
    return finish(&self, tpy_hook("route", "(IIsKKK)", info.route, info.converted_by, info.reason, info.bytes,
                                  info.staging_bytes, info.temporary_bytes));
}
