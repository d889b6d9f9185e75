#include "request.h"

#include <string.h>

static bool measure(PyObject *entry, tow_stream *stream, tpy_picks *picks, uint32_t i) {
    PyObject *given;
    long long length;
    if (!PyArg_ParseTuple(entry, "iOL", &picks->indices[i].axis, &given, &length))
        return false;
    picks->lengths[i] = length;
    if (length >= 0)
        return true;
    tpy_operand *operand = &picks->operands[i];
    if (!tpy_operand_read(given, picks->name, stream, operand))
        return false;
    picks->are_shaped |= operand->view.rank != 1;
    picks->lengths[i] = operand->view.rank == 1 ? operand->view.shape[0] : 0;
    return true;
}

static bool expand(tpy_picks *picks, uint32_t i, tow_stream *stream) {
    tpy_operand *operand = &picks->operands[i];
    PyObject *given = PyTuple_GetItem(PyList_GetItem(picks->entries, i), 1);
    PyObject *array =
        tpy_hook("expand_positions", "(OOs)", given, operand->memory ? operand->dtype : Py_None, picks->name);
    bool ok = array;
    if (ok && array != Py_None) {
        tpy_memory_release(operand->memory);
        ok = tpy_operand_read(array, picks->name, stream, operand);
    }
    Py_XDECREF(array);
    return ok;
}

/* Paired indices broadcast against each other, as in NumPy. */
static bool broadcast_pairs(tpy_picks *picks) {
    int64_t shape[TOW_MAX_RANK];
    int32_t rank = 0;
    for (int32_t axis = 0; axis < TOW_MAX_RANK; axis++)
        shape[axis] = 1;
    for (uint32_t i = 0; i < picks->count; i++) {
        const tow_view *view = &picks->operands[i].view;
        rank = view->rank > rank ? view->rank : rank;
        for (int32_t axis = 0; axis < view->rank; axis++)
            if (view->shape[axis] != 1)
                shape[TOW_MAX_RANK - view->rank + axis] = view->shape[axis];
    }
    for (uint32_t i = 0; i < picks->count; i++)
        if (tow_view_broadcast(&picks->operands[i].view, rank, shape + TOW_MAX_RANK - rank) != TOW_OK)
            return tpy_fail(PyExc_IndexError, "the paired indices in %s do not broadcast to one shape",
                            picks->name);
    return true;
}

bool tpy_picks_measure(PyObject *mapping, const char *name, const tow_view *view, tow_stream *stream,
                       tpy_operand *operands, size_t *count, tpy_picks *out_picks) {
    out_picks->name = name;
    out_picks->operands = &operands[*count];
    out_picks->count = 0;
    out_picks->entries = NULL;
    out_picks->are_paired = out_picks->are_shaped = false;
    if (!mapping)
        return true;
    PyObject *answer =
        tpy_hook("index_entries", "(OsN)", mapping, name, tpy_tuple_of(view->shape, view->rank));
    if (!answer)
        return false;
    out_picks->entries = Py_NewRef(PyTuple_GetItem(answer, 0));
    out_picks->are_paired = out_picks->are_shaped = PyTuple_GetItem(answer, 1) == Py_True;
    Py_DECREF(answer);
    bool ok = true;
    for (uint32_t i = 0; ok && i < PyList_Size(out_picks->entries); i++) {
        out_picks->operands[i].memory = NULL;
        out_picks->indices[i].positions = &out_picks->operands[i].view;
        out_picks->count++;
        ++*count;
        ok = measure(PyList_GetItem(out_picks->entries, i), stream, out_picks, i);
    }
    for (uint32_t i = 0; ok && out_picks->are_shaped && i < out_picks->count; i++)
        ok = expand(out_picks, i, stream);
    return ok && (!out_picks->are_paired || broadcast_pairs(out_picks));
}

bool tpy_picks_expand(tpy_picks *picks, tow_stream *stream) {
    for (uint32_t i = 0; i < picks->count && !picks->are_shaped; i++) {
        tow_view *view = &picks->operands[i].view;
        if (!expand(picks, i, stream))
            return false;
        if (view->shape[0] == 1) { /* it may have been broadcast */
            view->shape[0] = picks->lengths[i];
            view->strides[0] = 0;
        }
    }
    return true;
}

bool tpy_read_max_processors(PyObject *given, tow_copy_options *options) {
    if (!given)
        return true;
    long long most = PyLong_AsLongLong(given);
    if (most < 1)
        return !PyErr_Occurred() &&
               tpy_fail(PyExc_ValueError, "max_processors is %lld, but must be 1 or more", most);
    options->max_processors = most > UINT32_MAX ? UINT32_MAX : (uint32_t)most;
    return true;
}

bool tpy_read_skip_index(PyObject *given, int64_t *storage, tow_copy_options *options) {
    if (!given)
        return true;
    *storage = PyLong_AsLongLong(given);
    options->skip_index = storage;
    return *storage != -1 || !PyErr_Occurred();
}

void tpy_picks_apply(const tpy_picks *dst, const tpy_picks *src, bool disjoint, tow_copy_options *options) {
    options->dst_index_count = dst->count;
    options->src_index_count = src->count;
    options->dst_index = dst->count > 0 ? dst->indices : NULL;
    options->src_index = src->count > 0 ? src->indices : NULL;
    options->flags |=
        (dst->are_paired ? TOW_COPY_DST_PAIRED : 0) | (src->are_paired ? TOW_COPY_SRC_PAIRED : 0);
    if (disjoint)
        options->flags |=
            (dst->count > 0 ? TOW_COPY_DST_DISJOINT : 0) | (src->count > 0 ? TOW_COPY_SRC_DISJOINT : 0);
}

bool tpy_check_writable(const tpy_operand *operand, const char *name) {
    return !tpy_memory_is_read_only(operand->memory) || tpy_fail(PyExc_ValueError, "%s is read-only", name);
}

static int index_on(const tpy_picks *picks, int32_t axis) {
    for (uint32_t i = 0; picks && i < picks->count; i++)
        if (picks->indices[i].axis == axis)
            return (int)i;
    return -1;
}

static bool are_shaped(const tpy_picks *picks) {
    return picks && picks->are_shaped;
}

/* The axis of the view before which the shape of paired indices goes. See TOW_COPY_DST_PAIRED. */
static int32_t place_of_pairs(const tpy_picks *picks) {
    int32_t lowest = TOW_MAX_RANK, highest = 0;
    for (uint32_t i = 0; i < picks->count; i++) {
        lowest = picks->indices[i].axis < lowest ? picks->indices[i].axis : lowest;
        highest = picks->indices[i].axis > highest ? picks->indices[i].axis : highest;
    }
    return highest - lowest < (int32_t)picks->count ? lowest : 0;
}

static void append(int64_t *shape, int32_t *rank, const int64_t *extents, int32_t count) {
    for (int32_t i = 0; i < count; i++, ++*rank)
        if (*rank < TOW_MAX_RANK)
            shape[*rank] = extents[i];
}

/* Returns the rank, which may be more than `shape` holds. */
static int32_t picked_shape(const tow_view *view, const tpy_picks *picks, int64_t *shape) {
    if (!are_shaped(picks)) {
        memcpy(shape, view->shape, sizeof *shape * (size_t)view->rank);
        for (uint32_t i = 0; picks && i < picks->count; i++)
            shape[picks->indices[i].axis] = picks->lengths[i];
        return view->rank;
    }
    int32_t rank = 0;
    for (int32_t axis = 0; axis < view->rank; axis++) {
        int index = index_on(picks, axis);
        const tow_view *positions = picks->indices[index < 0 ? 0 : index].positions;
        if (picks->are_paired ? axis == place_of_pairs(picks) : index >= 0)
            append(shape, &rank, positions->shape, positions->rank);
        if (index < 0)
            append(shape, &rank, &view->shape[axis], 1);
    }
    return rank;
}

static bool can_broadcast(const int64_t *from, int32_t from_rank, const int64_t *to, int32_t to_rank) {
    for (int32_t axis = 0; axis < from_rank; axis++) {
        int32_t target = axis + to_rank - from_rank;
        if (from[axis] != 1 && (target < 0 || from[axis] != to[target]))
            return false;
    }
    return true;
}

static bool refuse_shapes(const int64_t *from, int32_t from_rank, const int64_t *to, int32_t to_rank) {
    PyObject *given = tpy_tuple_of(from, from_rank), *wanted = tpy_tuple_of(to, to_rank);
    if (given && wanted)
        tpy_fail(PyExc_ValueError, "could not broadcast src from shape %R into shape %R", given, wanted);
    Py_XDECREF(given);
    Py_XDECREF(wanted);
    return false;
}

static void add_leading_axes(tow_view *view, tpy_picks *picks, int32_t count) {
    view->rank += count;
    for (int32_t axis = view->rank - 1; axis >= 0; axis--) {
        view->shape[axis] = axis < count ? 1 : view->shape[axis - count];
        view->strides[axis] = axis < count ? 0 : view->strides[axis - count];
    }
    for (uint32_t i = 0; picks && i < picks->count; i++)
        picks->indices[i].axis += count;
}

bool tpy_match(tpy_operand *dst, tpy_picks *dst_picks, tpy_operand *src, tpy_picks *src_picks) {
    if (!tpy_check_writable(dst, "dst"))
        return false;

    tow_view *view = &src->view;
    int64_t to[TOW_MAX_RANK], from[TOW_MAX_RANK];
    int32_t rank = picked_shape(&dst->view, dst_picks, to), from_rank = picked_shape(view, src_picks, from);
    int32_t added = rank - from_rank;
    if (rank > TOW_MAX_RANK || from_rank > TOW_MAX_RANK)
        return tpy_fail(PyExc_IndexError, "with its indices, an array has more than %d axes", TOW_MAX_RANK);
    if (added == 0 && memcmp(to, from, sizeof *to * (size_t)rank) == 0)
        return true;
    if (are_shaped(src_picks) || (are_shaped(dst_picks) && added < 0) ||
        !can_broadcast(from, from_rank, to, rank))
        return refuse_shapes(from, from_rank, to, rank);
    if (added < 0) {
        add_leading_axes(&dst->view, dst_picks, -added);
        picked_shape(&dst->view, dst_picks, to);
        rank = view->rank;
        added = 0;
    }

    const tow_view given = *view;
    view->rank = rank;
    for (int32_t axis = 0; axis < rank; axis++) {
        int32_t old = axis - added;
        int index = index_on(src_picks, old);
        bool repeats = old < 0 || from[old] != to[axis];
        if (repeats && index >= 0)
            src_picks->lengths[index] = to[axis];
        view->shape[axis] = repeats && index < 0 ? to[axis] : given.shape[old];
        view->strides[axis] = repeats && index < 0 ? 0 : given.strides[old];
    }
    for (uint32_t i = 0; src_picks && i < src_picks->count; i++)
        src_picks->indices[i].axis += added;
    return true;
}
