/* towpath.copy(), fill(), explain() and copy_many(). */
#ifndef TPY_COPY_H
#define TPY_COPY_H

#include "binding.h"

PyObject *tpy_copy(PyObject *module, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords);
PyObject *tpy_fill(PyObject *module, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords);
PyObject *tpy_explain(PyObject *module, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords);

/* Copies each source to its row of an Array or, if they are ragged, to a corner of that row. */
PyObject *tpy_copy_rows(PyObject *module, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords);

/* Takes an Array, the shape of each row's corner, an item and a stream, and sets the rest to that item. */
PyObject *tpy_fill_margins(PyObject *module, PyObject *arguments);

PyObject *tpy_copy_many(PyObject *module, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords);

/* Copies an array to one that is made for it, without holding it as an Array would. */
PyObject *tpy_copy_to_new(PyObject *module, PyObject *arguments);

#endif
