#include "batch.h"

#include <stdlib.h>

enum {
    DST_INDEX,
    SRC_INDEX,
    DISJOINT,
    SKIP_INDEX,
    MAX_PROCESSORS,
    CONVERSION
};

/* Indices count their axes as the first pair has them, so nothing broadcasts. The library compares the
 * shapes. */
static bool check_indexed_pair(const tpy_operand *first, const tpy_operand *dst, const tpy_operand *src) {
    if (dst->view.rank != first[0].view.rank || src->view.rank != first[1].view.rank)
        return tpy_fail(
            PyExc_ValueError,
            "dst has %d axes and src %d, but with indices they need the %d and %d of the first pair",
            dst->view.rank, src->view.rank, first[0].view.rank, first[1].view.rank);
    return tpy_check_writable(dst, "dst");
}

static bool read_indices(tpy_batch *batch, PyObject *const *values) {
    tpy_job *job = &batch->job;
    bool disjoint;
    if (!tpy_read_flag(values[DISJOINT], &disjoint) ||
        !tpy_read_skip_index(values[SKIP_INDEX], &batch->skip_index, &job->options) ||
        !tpy_picks_measure(values[DST_INDEX], "dst_index", &job->operands[0].view, job->stream, job->operands,
                           &job->count, &batch->dst_picks) ||
        !tpy_picks_measure(values[SRC_INDEX], "src_index", &job->operands[1].view, job->stream, job->operands,
                           &job->count, &batch->src_picks))
        return false;
    tpy_picks_apply(&batch->dst_picks, &batch->src_picks, disjoint, &job->options);
    return tpy_picks_expand(&batch->dst_picks, job->stream) &&
           tpy_picks_expand(&batch->src_picks, job->stream);
}

/* Appends a destination and a source that have no memory yet. */
static tpy_operand *add_operands(tpy_job *job) {
    tpy_operand *dst = &job->operands[job->count];
    dst[0].memory = dst[1].memory = NULL;
    job->count += 2;
    return dst;
}

static bool read_pair(tpy_job *job, PyObject *given, bool has_indices) {
    if (!PyTuple_Check(given) && !PyList_Check(given))
        return tpy_fail_type("a pair", "a tuple (dst, src)", given);
    PyObject *pair = PySequence_Tuple(given);
    if (!pair)
        return false;
    tpy_operand *dst = add_operands(job), *src = dst + 1;
    bool ok =
        (PyTuple_Size(pair) == 2 ||
         tpy_fail(PyExc_ValueError, "a pair must be (dst, src), but has %zd items", PyTuple_Size(pair))) &&
        tpy_operand_read(PyTuple_GetItem(pair, 0), "dst", job->stream, dst) &&
        tpy_operand_read(PyTuple_GetItem(pair, 1), "src", job->stream, src) &&
        (has_indices ? check_indexed_pair(job->operands, dst, src) : tpy_match(dst, NULL, src, NULL));
    Py_DECREF(pair);
    return ok;
}

/* A source of another shape than its row does not broadcast. */
static bool read_row(tpy_batch *batch, PyObject *rows, Py_ssize_t place, PyObject *source) {
    tpy_job *job = &batch->job;
    tpy_operand *dst = add_operands(job), *src = dst + 1;
    if (!tpy_operand_read(rows, "out", job->stream, dst) ||
        !tpy_check(tow_view_select(&dst->view, 0, place)) ||
        !tpy_operand_read(source, "src", job->stream, src))
        return false;
    bool fits = dst->view.rank == src->view.rank;
    for (int32_t axis = 0; fits && axis < dst->view.rank; axis++) {
        int64_t room = dst->view.shape[axis], extent = src->view.shape[axis];
        fits = batch->is_ragged ? extent <= room : extent == room;
        dst->view.shape[axis] = extent;
    }
    if (!fits)
        return tpy_fail(PyExc_ValueError, "src has another shape than its row");
    return tpy_check_writable(dst, "out");
}

/* Puts the pair's place into the exception that is set, and gives false. */
static bool blame(Py_ssize_t place) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    Py_XDECREF(tpy_hook("blame_pair", "(On)", value, place));
    PyErr_Restore(type, value, traceback);
    return false;
}

bool tpy_batch_read(tpy_batch *batch, PyObject *pairs, PyObject *rows, PyObject *const *values) {
    tpy_job *job = &batch->job;
    bool has_indices = values[DST_INDEX] || values[SRC_INDEX];
    Py_ssize_t count = PyTuple_Size(pairs);
    if (count > TOW_MAX_BATCH)
        return tpy_fail(PyExc_ValueError, "there are %zd pairs, but the most is %d", count, TOW_MAX_BATCH);
    batch->pairs = malloc(sizeof *batch->pairs * (size_t)(count + 1));
    job->operands = malloc(sizeof *job->operands *
                           (size_t)(2 * count + TPY_COEFFICIENTS + (has_indices ? 2 * TOW_MAX_RANK : 0)));
    if (!batch->pairs || !job->operands)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = PyTuple_GetItem(pairs, i);
        if (!(rows ? read_row(batch, rows, i, item) : read_pair(job, item, has_indices)))
            return blame(i);
        batch->pairs[i] = (tow_copy_pair){&job->operands[2 * i].view, &job->operands[2 * i + 1].view};
    }
    batch->count = (size_t)count;
    if ((count > 0 && !read_indices(batch, values)) ||
        !tpy_read_max_processors(values[MAX_PROCESSORS], &job->options) ||
        !tpy_conversion_read(&values[CONVERSION], job, &batch->conversion))
        return false;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!tpy_conversion_apply(&job->options, &job->operands[2 * i], &job->operands[2 * i + 1]))
            return blame(i);
    return true;
}

void tpy_batch_release(tpy_batch *batch) {
    tpy_operands_release(batch->job.operands, batch->job.count);
    free(batch->job.operands);
    free(batch->pairs);
    Py_XDECREF(batch->dst_picks.entries);
    Py_XDECREF(batch->src_picks.entries);
}
