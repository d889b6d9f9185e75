/* What every file of the extension needs: the limited API, exceptions, and the way to the package's Python
 * half.
 *
 * A function needs the GIL unless it says otherwise. One that returns bool or a pointer has set an exception
 * if it gives false or null. One that returns a tow_status needs no GIL, may block, and sets none. */
#ifndef TPY_BINDING_H
#define TPY_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "towpath.h"

#include <stdbool.h>

#define TPY_TRY(call)              \
    do {                           \
        tow_status tried = (call); \
        if (tried != TOW_OK)       \
            return tried;          \
    } while (0)

/* Evaluates `call`, which gives a tow_status, with the GIL released, and then is tpy_check() of it. */
#define TPY_BLOCKING(call) (tpy_leave_python(), tpy_return_to_python(call))
void tpy_leave_python(void);
bool tpy_return_to_python(tow_status status);

/* Raises what a status other than TOW_OK stands for, with the library's message. */
bool tpy_check(tow_status status);

/* Raises, and gives false. The format is PyErr_Format()'s. */
bool tpy_fail(PyObject *type, const char *format, ...);

/* Raises TypeError: "`what` must be `wanted`, not <the object's type>". */
bool tpy_fail_type(const char *what, const char *wanted, PyObject *object);

/* Calls a function of towpath._hooks. The format is Py_BuildValue()'s, for a tuple. */
PyObject *tpy_hook(const char *name, const char *format, ...);

/* Zeroed memory for free(), which unlike Python's may be given back with no GIL. */
void *tpy_allocate(size_t count, size_t size);

PyObject *tpy_tuple_of(const int64_t *values, int32_t count);

/* Reads a tuple of at most TOW_MAX_RANK integers. */
bool tpy_read_integers(PyObject *tuple, const char *what, int64_t *values, int32_t *out_count);

/* The parameters of a METH_FASTCALL | METH_KEYWORDS function. */
enum {
    TPY_MAX_PARAMETERS = 14
};
typedef struct tpy_signature {
    const char *function;
    int required;
    int positional;
    const char *names[TPY_MAX_PARAMETERS];
} tpy_signature;

/* Puts each argument at its parameter's place in `values`, borrowed. One that is absent, or an optional one
 * that is None, is null. */
bool tpy_read_arguments(const tpy_signature *signature, PyObject *const *arguments, Py_ssize_t count,
                        PyObject *keywords, PyObject *values[TPY_MAX_PARAMETERS]);

/* The truth of an optional argument. */
bool tpy_read_flag(PyObject *value, bool *out_flag);

/* A capsule of a pointer that `owner` keeps valid. It keeps `owner` alive. */
PyObject *tpy_capsule_into(void *pointer, const char *name, PyObject *owner);
void *tpy_capsule_open(PyObject *capsule, const char *name);

/* Makes a type and adds it to the module. */
bool tpy_add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **out_type);

/* The last step of a tp_dealloc. */
void tpy_free_object(void *object);

#define TPY_METHOD(function) ((PyCFunction)(void (*)(void))(function))

#endif
