/* towpath.Array. */
#ifndef TPY_ARRAY_H
#define TPY_ARRAY_H

#include "loan.h"

typedef struct tpy_array {
    PyObject_HEAD tpy_operand operand;
    struct tpy_interface_loan *interface_loans; /* to whoever read __cuda_array_interface__ */
} tpy_array;

extern PyTypeObject *tpy_array_type;

bool tpy_array_add_type(PyObject *module);

/* A new array that shares the operand's memory, which must be wrapped. */
tpy_array *tpy_array_of(const tpy_operand *operand);

PyObject *tpy_array_allocate(PyObject *module, PyObject *arguments);
PyObject *tpy_asarray(PyObject *module, PyObject *object);
PyObject *tpy_pin(PyObject *module, PyObject *object);

/* Gives any array's shape and dtype, without wrapping it. */
PyObject *tpy_describe(PyObject *module, PyObject *object);

PyObject *tpy_is_on_device(PyObject *module, PyObject *object);

/* An Array of the bytes in a range of a file. */
PyObject *tpy_array_in_file(PyObject *module, PyObject *arguments);

/* A view from an Array's first item, with the dtype, shape and strides that towpath._views has worked out. */
PyObject *tpy_array_review(PyObject *module, PyObject *arguments);

/* Views: slicing.c. */
PyObject *tpy_array_subscript(tpy_array *self, PyObject *key);
PyObject *tpy_array_item(tpy_array *self, Py_ssize_t position);
PyObject *tpy_array_transpose(tpy_array *self, PyObject *arguments);

/* Handing it to other libraries: export_dlpack.c and export_interfaces.c. */
PyObject *tpy_array_dlpack(tpy_array *self, PyObject *arguments, PyObject *keywords);
PyObject *tpy_array_dlpack_device(tpy_array *self, PyObject *unused);
PyObject *tpy_array_cuda_interface(tpy_array *self, void *closure);
void tpy_array_end_interface_loans(tpy_array *self);
int tpy_array_get_buffer(tpy_array *self, Py_buffer *buffer, int flags);
void tpy_array_release_buffer(tpy_array *self, Py_buffer *buffer);

/* A view of the same memory as bytes, with one more axis. */
PyObject *tpy_array_bytes(PyObject *module, PyObject *array);

#endif
