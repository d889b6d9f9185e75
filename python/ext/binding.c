#include "binding.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local struct {
    PyThreadState *state; /* while the thread is outside Python */
    enum {
        UNASKED,
        IS_MAIN,
        IS_OTHER
    } role;
} self;

static void ask_again_in_child(void) {
    self.role = UNASKED;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, ask_again_in_child);
}

/* If a handler raises, as that of Ctrl-C does, the exception stays set for tpy_check(). */
static int run_signal_handlers(void *Py_UNUSED(context)) {
    PyEval_RestoreThread(self.state);
    int failed = !PyErr_Occurred() && PyErr_CheckSignals() != 0;
    tpy_leave_python(); /* a handler may have called the package, which removes the check */
    return failed;
}

void tpy_leave_python(void) {
    if (self.role == UNASKED)
        self.role = syscall(SYS_gettid) == getpid() ? IS_MAIN : IS_OTHER;
    self.state = PyEval_SaveThread();
    if (self.role == IS_MAIN)
        tow_set_interrupt_check(run_signal_handlers, NULL);
}

bool tpy_return_to_python(tow_status status) {
    if (self.role == IS_MAIN)
        tow_set_interrupt_check(NULL, NULL);
    PyEval_RestoreThread(self.state);
    return tpy_check(status);
}

bool tpy_check(tow_status status) {
    /* The library may have finished by other means after an interruption. */
    if (PyErr_Occurred())
        return false;
    if (status == TOW_OK)
        return true;
    /* The C function's name means nothing to a Python caller. */
    const char *message = tow_error_message(), *colon = strstr(message, ": ");
    if (strncmp(message, "tow_", 4) == 0 && colon)
        message = colon + 2;
    PyObject *text = PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace");
    if (text)
        Py_XDECREF(tpy_hook("raise_status", "(iN)", status, text));
    return false;
}

bool tpy_fail(PyObject *type, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyErr_FormatV(type, format, values);
    va_end(values);
    return false;
}

bool tpy_fail_type(const char *what, const char *wanted, PyObject *object) {
    PyObject *name = PyType_GetName(Py_TYPE(object));
    if (name)
        tpy_fail(PyExc_TypeError, "%s must be %s, not %U", what, wanted, name);
    Py_XDECREF(name);
    return false;
}

PyObject *tpy_hook(const char *name, const char *format, ...) {
    static PyObject *hooks;
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    if (arguments && !hooks)
        hooks = PyImport_ImportModule("towpath._hooks");
    PyObject *function = arguments && hooks ? PyObject_GetAttrString(hooks, name) : NULL;
    PyObject *result = function ? PyObject_CallObject(function, arguments) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(arguments);
    return result;
}

void *tpy_allocate(size_t count, size_t size) {
    void *memory = calloc(count > 0 ? count : 1, size);
    if (!memory)
        PyErr_NoMemory();
    return memory;
}

PyObject *tpy_tuple_of(const int64_t *values, int32_t count) {
    PyObject *tuple = PyTuple_New(count);
    for (int32_t i = 0; tuple && i < count; i++) {
        PyObject *value = PyLong_FromLongLong(values[i]);
        if (!value || PyTuple_SetItem(tuple, i, value) != 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

bool tpy_read_integers(PyObject *tuple, const char *what, int64_t *values, int32_t *out_count) {
    if (!PyTuple_Check(tuple))
        return tpy_fail_type(what, "a tuple", tuple);
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count > TOW_MAX_RANK)
        return tpy_fail(PyExc_ValueError, "%s has %zd axes, but the most is %d", what, count, TOW_MAX_RANK);
    for (Py_ssize_t i = 0; i < count; i++) {
        int overflow;
        values[i] = PyLong_AsLongLongAndOverflow(PyTuple_GetItem(tuple, i), &overflow);
        if (overflow)
            return tpy_fail(PyExc_ValueError, "%s has a value that overflows 64 bits", what);
        if (values[i] == -1 && PyErr_Occurred())
            return false;
    }
    *out_count = (int32_t)count;
    return true;
}

static int parameter_named(const tpy_signature *signature, PyObject *keyword) {
    for (int i = 0; i < TPY_MAX_PARAMETERS && signature->names[i]; i++)
        if (PyUnicode_CompareWithASCIIString(keyword, signature->names[i]) == 0)
            return i;
    return -1;
}

bool tpy_read_arguments(const tpy_signature *signature, PyObject *const *arguments, Py_ssize_t count,
                        PyObject *keywords, PyObject *values[TPY_MAX_PARAMETERS]) {
    const char *function = signature->function;
    if (count > signature->positional)
        return tpy_fail(PyExc_TypeError, "%s() takes %d positional arguments but %zd were given", function,
                        signature->positional, count);
    for (Py_ssize_t i = 0; i < TPY_MAX_PARAMETERS; i++)
        values[i] = i < count ? arguments[i] : NULL;
    for (Py_ssize_t i = 0, named = keywords ? PyTuple_Size(keywords) : 0; i < named; i++) {
        PyObject *keyword = PyTuple_GetItem(keywords, i);
        int place = parameter_named(signature, keyword);
        if (place < 0)
            return tpy_fail(PyExc_TypeError, "%s() got an unexpected keyword argument %R", function, keyword);
        if (values[place])
            return tpy_fail(PyExc_TypeError, "%s() got multiple values for argument %R", function, keyword);
        values[place] = arguments[count + i];
    }
    for (int i = 0; i < TPY_MAX_PARAMETERS; i++) {
        if (i < signature->required && !values[i])
            return tpy_fail(PyExc_TypeError, "%s() is missing the argument '%s'", function,
                            signature->names[i]);
        if (i >= signature->required && values[i] == Py_None)
            values[i] = NULL;
    }
    return true;
}

bool tpy_read_flag(PyObject *value, bool *out_flag) {
    int truth = value ? PyObject_IsTrue(value) : 0;
    *out_flag = truth > 0;
    return truth >= 0;
}

static void drop_owner(PyObject *capsule) {
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

PyObject *tpy_capsule_into(void *pointer, const char *name, PyObject *owner) {
    PyObject *capsule = PyCapsule_New(pointer, name, drop_owner);
    if (capsule)
        PyCapsule_SetContext(capsule, Py_NewRef(owner));
    return capsule;
}

void *tpy_capsule_open(PyObject *capsule, const char *name) {
    if (PyCapsule_IsValid(capsule, name))
        return PyCapsule_GetPointer(capsule, name);
    tpy_fail(PyExc_TypeError, "expected a capsule named '%s', not %R", name, capsule);
    return NULL;
}

bool tpy_add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **out_type) {
    *out_type = (PyTypeObject *)PyType_FromSpec(spec);
    return *out_type && PyModule_AddType(module, *out_type) == 0;
}

void tpy_free_object(void *object) {
    PyTypeObject *type = Py_TYPE((PyObject *)object);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}
