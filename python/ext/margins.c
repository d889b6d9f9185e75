/* Pads the rows of a ragged batch. */
#include "array.h"
#include "copy.h"
#include "dispatch.h"
#include "stream.h"

#include <stdlib.h>

typedef struct margins {
    tow_view *views; /* of each margin, and then of the item at that shape */
    tow_copy_pair *pairs;
    size_t count;
} margins;

/* Adds the parts of `row` that lie outside its corner of this shape. No two overlap. */
static bool add_margins(margins *all, tow_view *row, PyObject *shape, const tow_view *item) {
    int64_t corner[TOW_MAX_RANK];
    int32_t rank;
    if (!tpy_read_integers(shape, "a shape", corner, &rank))
        return false;
    if (rank != row->rank)
        return tpy_fail(PyExc_ValueError, "a shape has %d axes, but its row has %d", rank, row->rank);
    for (int32_t axis = 0; axis < rank; axis++) {
        if (corner[axis] >= row->shape[axis])
            continue;
        tow_view *margin = &all->views[2 * all->count], *source = margin + 1;
        tpy_view_assign(margin, row);
        tpy_view_assign(source, item);
        if (!tpy_check(tow_view_slice(margin, axis, corner[axis], row->shape[axis], 1)) ||
            !tpy_check(tow_view_broadcast(source, margin->rank, margin->shape)))
            return false;
        all->pairs[all->count++] = (tow_copy_pair){margin, source};
        row->shape[axis] = corner[axis];
    }
    return true;
}

static tow_status run_margins(const tpy_job *job, tow_stream *stream, const tow_copy_options *options) {
    const margins *all = job->context;
    return tow_copy_many(all->pairs, all->count, stream, options);
}

PyObject *tpy_fill_margins(PyObject *Py_UNUSED(module), PyObject *arguments) {
    tpy_array *rows, *item;
    PyObject *shapes, *given_stream;
    tpy_stream *stream;
    if (!PyArg_ParseTuple(arguments, "O!O!O!O", tpy_array_type, &rows, &PyTuple_Type, &shapes, tpy_array_type,
                          &item, &given_stream) ||
        !tpy_stream_read(given_stream == Py_None ? NULL : given_stream, &stream))
        return NULL;
    tpy_operand operands[] = {rows->operand, item->operand};
    size_t most = (size_t)PyTuple_Size(shapes) * (size_t)operands[0].view.rank + 1;
    margins all = {malloc(2 * most * sizeof *all.views), malloc(most * sizeof *all.pairs), 0};
    bool ok = all.views && all.pairs;
    if (!ok)
        PyErr_NoMemory();
    for (Py_ssize_t place = 0; ok && place < PyTuple_Size(shapes); place++) {
        tow_view row;
        tpy_view_assign(&row, &operands[0].view);
        ok = tpy_check(tow_view_select(&row, 0, place)) &&
             add_margins(&all, &row, PyTuple_GetItem(shapes, place), &operands[1].view);
    }
    tpy_job job = {.run = run_margins, .context = &all, .operands = operands, .count = 2};
    job.stream = tpy_stream_handle(stream);
    PyObject *result = ok ? tpy_dispatch(&job) : NULL;
    free(all.views);
    free(all.pairs);
    Py_XDECREF((PyObject *)stream);
    return result;
}
