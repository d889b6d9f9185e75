#include "plan.h"

#include "batch.h"
#include "stream.h"
#include "tensor_address.h"

#include <stdlib.h>
#include <string.h>

/* A tensor can be given other memory, so each run looks where it is. */
typedef struct watched_tensor {
    PyObject *tensor;
    uintptr_t address;
    size_t pair;
} watched_tensor;

typedef struct plan_object {
    PyObject_HEAD tow_plan *plan;
    /* The first pair, and one operand for each other memory: all that ordering with the frameworks needs. */
    tpy_operand *operands;
    size_t count;
    watched_tensor *tensors;
    size_t tensor_count;
    bool disjoint;
} plan_object;

static PyTypeObject *plan_type;

/* The operands have been read, and still have a hold each. */
static bool watch_tensors(plan_object *self, const tpy_batch *batch) {
    self->tensors = tpy_allocate(batch->job.count + 1, sizeof *self->tensors);
    for (size_t i = 0; self->tensors && i < batch->job.count; i++) {
        const tpy_memory *memory = batch->job.operands[i].memory;
        if (!memory->hold || !memory->framework->is_torch || !memory->hold->storage)
            continue;
        watched_tensor *watched = &self->tensors[self->tensor_count++];
        *watched =
            (watched_tensor){Py_NewRef(memory->hold->object), 0, i < 2 * batch->count ? i / 2 : SIZE_MAX};
        if (!tpy_tensor_address(watched->tensor, &watched->address))
            return false;
    }
    return self->tensors;
}

static bool check_tensors(const plan_object *self) {
    static const char cause[] = "a tensor's memory has moved or been freed; prepare again";
    for (const watched_tensor *watched = self->tensors; watched < self->tensors + self->tensor_count;
         watched++) {
        uintptr_t address;
        if (tpy_tensor_address(watched->tensor, &address) && address == watched->address)
            continue;
        PyErr_Clear();
        return watched->pair == SIZE_MAX ? tpy_fail(PyExc_ValueError, "an index or a coefficient: %s", cause)
                                         : tpy_fail(PyExc_ValueError, "pairs[%zu]: %s", watched->pair, cause);
    }
    return true;
}

static bool keep_operands(plan_object *self, const tpy_job *job) {
    PyObject *seen = PySet_New(NULL);
    self->operands = seen ? tpy_allocate(job->count + 1, sizeof *self->operands) : NULL;
    bool ok = self->operands;
    for (size_t i = 0; ok && i < job->count; i++) {
        PyObject *key = PyLong_FromVoidPtr(job->operands[i].memory);
        Py_ssize_t before = PySet_Size(seen);
        ok = key && PySet_Add(seen, key) == 0;
        Py_XDECREF(key);
        if (ok && (i < 2 || PySet_Size(seen) > before)) {
            self->operands[self->count++] = job->operands[i];
            tpy_memory_retain(job->operands[i].memory);
        }
    }
    Py_XDECREF(seen);
    return ok;
}

PyObject *tpy_prepare(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count,
                      PyObject *keywords) {
    static const tpy_signature signature = {"prepare", 1, 1, {"pairs", TPY_BATCH_PARAMETERS}};
    enum {
        PAIRS,
        BATCH,
        DISJOINT = BATCH + 2
    };
    PyObject *values[TPY_MAX_PARAMETERS];
    if (!tpy_read_arguments(&signature, arguments, count, keywords, values))
        return NULL;
    tpy_batch batch = {.job.options.size = sizeof batch.job.options};
    PyObject *pairs = PySequence_Tuple(values[PAIRS]);
    plan_object *self = pairs ? (plan_object *)PyType_GenericAlloc(plan_type, 0) : NULL;
    bool ok = self && tpy_read_flag(values[DISJOINT], &self->disjoint) &&
              tpy_batch_read(&batch, pairs, NULL, &values[BATCH]) && watch_tensors(self, &batch) &&
              tpy_operands_wrap(batch.job.operands, batch.job.count, TPY_NEED_ADVICE, TPY_HOLDING) &&
              keep_operands(self, &batch.job) &&
              TPY_BLOCKING(tow_plan_create(batch.pairs, batch.count, &batch.job.options, &self->plan));
    tpy_batch_release(&batch);
    Py_XDECREF(pairs);
    if (!ok)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void plan_dealloc(plan_object *self) {
    tow_plan_free(self->plan);
    for (size_t i = 0; i < self->tensor_count; i++)
        Py_DECREF(self->tensors[i].tensor);
    tpy_operands_release(self->operands, self->count);
    free(self->operands);
    free(self->tensors);
    tpy_free_object(self);
}

static tow_status run_plan(const tpy_job *job, tow_stream *stream, const tow_copy_options *options) {
    return tow_plan_run(job->context, stream, options);
}

static PyObject *run_with_indices(const plan_object *self, tpy_job *job, PyObject *dst_index,
                                  PyObject *src_index) {
    tpy_picks dst_picks, src_picks;
    dst_picks.entries = src_picks.entries = NULL;
    tpy_operand *operands = job->operands =
        malloc(sizeof *operands * (self->count + (size_t)2 * TOW_MAX_RANK));
    if (!operands)
        return PyErr_NoMemory();
    memcpy(job->operands, self->operands, sizeof *job->operands * self->count);
    PyObject *result = NULL;
    if (tpy_picks_measure(dst_index, "dst_index", &job->operands[0].view, job->stream, job->operands,
                          &job->count, &dst_picks) &&
        tpy_picks_measure(src_index, "src_index", &job->operands[1].view, job->stream, job->operands,
                          &job->count, &src_picks) &&
        tpy_picks_expand(&dst_picks, job->stream) && tpy_picks_expand(&src_picks, job->stream)) {
        tpy_picks_apply(&dst_picks, &src_picks, self->disjoint, &job->options);
        result = tpy_dispatch(job);
    }
    tpy_operands_release(job->operands + self->count, job->count - self->count);
    free(operands);
    Py_XDECREF(dst_picks.entries);
    Py_XDECREF(src_picks.entries);
    return result;
}

static PyObject *run(plan_object *self, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    static const tpy_signature signature = {
        "run", 0, 0, {"dst_index", "src_index", "stream", "non_blocking"}};
    enum {
        DST_INDEX,
        SRC_INDEX,
        STREAM,
        NON_BLOCKING
    };
    PyObject *values[TPY_MAX_PARAMETERS];
    tpy_job job = {.run = run_plan, .context = self->plan, .operands = self->operands, .count = self->count};
    tpy_stream *stream;
    if (!tpy_read_arguments(&signature, arguments, count, keywords, values) || !check_tensors(self) ||
        !tpy_read_flag(values[NON_BLOCKING], &job.non_blocking) || !tpy_stream_read(values[STREAM], &stream))
        return NULL;
    job.stream = tpy_stream_handle(stream);
    job.stream_source = stream ? stream->source : NULL;
    PyObject *result = (values[DST_INDEX] || values[SRC_INDEX]) && self->count >= 2
                           ? run_with_indices(self, &job, values[DST_INDEX], values[SRC_INDEX])
                           : tpy_dispatch(&job);
    Py_XDECREF((PyObject *)stream);
    return result;
}

bool tpy_plan_add_type(PyObject *module) {
    static PyMethodDef methods[] = {
        {"run", TPY_METHOD(run), METH_FASTCALL | METH_KEYWORDS,
         "run($self, /, *, dst_index=None, src_index=None, stream=None, non_blocking=False)\n--\n\n"
         "Run the copies, as copy_many() would. Indices that are given here replace the prepared ones."},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_doc, "Copies whose arrays have been read, wrapped and checked. It keeps those arrays alive."},
        {Py_tp_dealloc, plan_dealloc},
        {Py_tp_methods, methods},
        {0},
    };
    static PyType_Spec spec = {"towpath.Plan", sizeof(plan_object), 0,
                               Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    return tpy_add_type(module, &spec, &plan_type);
}
