/* Finds the DType for what a protocol says of an item. Each gives a new reference. */
#ifndef TPY_DTYPE_H
#define TPY_DTYPE_H

#include "binding.h"

PyObject *tpy_dtype_of_dlpack(tow_dlpack_type type, const char *name);
PyObject *tpy_dtype_of_buffer(PyObject *object, const Py_buffer *buffer, const char *name);

/* For a name, a DType, or a framework's own type. */
PyObject *tpy_dtype_named(PyObject *given);

bool tpy_dtype_size(PyObject *dtype, int64_t *out_bytes);

#endif
