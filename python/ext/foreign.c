#include "foreign.h"

#include "dtype.h"

_Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "shapes pass between the two as they are");

/* Completes an operand whose item size, rank and shape are set. `strides` count bytes, and are null if it is
 * dense. */
static bool place(tpy_operand *operand, const char *name, uintptr_t first_item, const int64_t *strides) {
    tow__import found;
    return tpy_memory_place(
        operand->memory, tow__import_strided(&operand->view, name, first_item, strides, 1, &found), &found);
}

/* The rare and the intricate are left to towpath._interfaces. */
static bool read_by_hook(PyObject *object, const char *name, tpy_operand *out) {
    tpy_memory *memory = out->memory;
    PyObject *facts = tpy_hook("describe", "(Os)", object, name), *owner, *shape, *strides;
    unsigned long long address, stream;
    int read_only, on_device;
    int64_t steps[TOW_MAX_RANK];
    int32_t step_count = 0;
    bool ok = facts &&
              PyArg_ParseTuple(facts, "OKOOOppK", &owner, &address, &shape, &strides, &out->dtype, &read_only,
                               &on_device, &stream) &&
              tpy_read_integers(shape, name, out->view.shape, &out->view.rank) &&
              (strides == Py_None || tpy_read_integers(strides, name, steps, &step_count)) &&
              tpy_dtype_size(out->dtype, &out->view.item_size);
    if (ok && strides != Py_None && step_count != out->view.rank)
        ok = tpy_fail(PyExc_ValueError, "%s has %d axes but %d strides", name, out->view.rank, step_count);
    if (ok) {
        memory->hold->object = Py_NewRef(owner);
        memory->hold->dtype = Py_NewRef(out->dtype);
        memory->info.flags |= read_only ? TOW_BUFFER_READ_ONLY : 0;
        memory->claims_device = on_device;
        memory->named_stream = (void *)(uintptr_t)stream;
        ok = place(out, name, (uintptr_t)address, strides == Py_None ? NULL : steps);
    }
    Py_XDECREF(facts);
    return ok;
}

static bool read_buffer(PyObject *object, const char *name, tpy_operand *out) {
    Py_buffer *buffer = &out->memory->hold->buffer;
    if (buffer->ndim > TOW_MAX_RANK)
        return tpy_fail(PyExc_ValueError, "%s has %d axes, but the most is %d", name, buffer->ndim,
                        TOW_MAX_RANK);
    out->dtype = out->memory->hold->dtype = tpy_dtype_of_buffer(object, buffer, name);
    if (!out->dtype)
        return false;
    out->view.item_size = buffer->itemsize;
    out->view.rank = buffer->ndim;
    for (int axis = 0; axis < buffer->ndim; axis++)
        out->view.shape[axis] = buffer->shape ? buffer->shape[axis] : buffer->len / buffer->itemsize;
    out->memory->info.flags |= buffer->readonly ? TOW_BUFFER_READ_ONLY : 0;
    return place(out, name, (uintptr_t)buffer->buf, (const int64_t *)buffer->strides);
}

bool tpy_foreign_read(PyObject *object, const char *name, tow_stream *stream, tpy_operand *out) {
    out->view = (tow_view){0};
    tpy_memory *memory = out->memory = tpy_memory_adopt(NULL);
    if (!memory || !(memory->framework = tpy_framework_of(object)) ||
        !(memory->hold = tpy_allocate(1, sizeof *memory->hold)))
        return false;
    const tpy_framework *framework = memory->framework;
    memory->claimed_device = -1;
    PyObject *checked = framework->check ? PyObject_CallFunction(framework->check, "Os", object, name) : NULL;
    if (framework->check && !checked)
        return false;
    Py_XDECREF(checked);
    memory->info.flags = framework->is_immutable ? TOW_BUFFER_READ_ONLY : 0;
    if (framework->exchange || framework->prefers_dlpack || PyCapsule_CheckExact(object))
        return tpy_foreign_read_dlpack(object, name, stream, out);
    if (framework->is_scalar)
        return read_by_hook(object, name, out);
    if (PyObject_CheckBuffer(object)) {
        if (PyObject_GetBuffer(object, &memory->hold->buffer, PyBUF_RECORDS_RO) == 0)
            return read_buffer(object, name, out);
        /* NumPy has no format for dates or bfloat16, and a GPU's array may have a buffer only at times. */
        memory->hold->buffer.obj = NULL;
        PyErr_Clear();
        if (PyObject_HasAttrString(object, "__array_interface__"))
            return read_by_hook(object, name, out);
    }
    if (PyObject_HasAttrString(object, "__dlpack__"))
        return tpy_foreign_read_dlpack(object, name, stream, out);
    return read_by_hook(object, name, out);
}
