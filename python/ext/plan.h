/* towpath.Plan. */
#ifndef TPY_PLAN_H
#define TPY_PLAN_H

#include "binding.h"

bool tpy_plan_add_type(PyObject *module);
PyObject *tpy_prepare(PyObject *module, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords);

#endif
