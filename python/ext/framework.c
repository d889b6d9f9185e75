#include "framework.h"

#include <stdlib.h>

static PyObject *by_type; /* from weak references to types, to their frameworks' addresses */
static PyObject
    *by_facts; /* the same from what is known of a type, so that types which are alike share one */
static PyObject *latest_type;
static const tpy_framework *latest;

static const tow__dlpack_exchange *exchange_of(PyObject *type) {
    static const char name[] = "dlpack_exchange_api";
    PyObject *capsule = PyObject_GetAttrString(type, "__dlpack_c_exchange_api__");
    const tow__dlpack_exchange *table =
        PyCapsule_IsValid(capsule, name) ? PyCapsule_GetPointer(capsule, name) : NULL;
    Py_XDECREF(capsule);
    PyErr_Clear();
    while (table && table->major != TOW__DLPACK_MAJOR)
        table = table->older;
    return table && table->export_object && table->current_stream ? table : NULL;
}

static PyObject *kept_or_null(PyObject *object) {
    return object == Py_None ? NULL : Py_NewRef(object);
}

/* Gives the address of a new framework. */
static PyObject *make(PyObject *facts, const tow__dlpack_exchange *exchange) {
    PyObject *current_stream, *check;
    int prefers_dlpack, is_immutable, is_torch, is_scalar;
    if (!PyArg_ParseTuple(facts, "OOpppp", &current_stream, &check, &prefers_dlpack, &is_immutable, &is_torch,
                          &is_scalar))
        return NULL;
    tpy_framework *framework = tpy_allocate(1, sizeof *framework);
    if (!framework)
        return NULL;
    *framework = (tpy_framework){
        .exchange = exchange,
        .current_stream = kept_or_null(current_stream),
        .check = kept_or_null(check),
        .prefers_dlpack = prefers_dlpack,
        .is_immutable = is_immutable,
        .is_torch = is_torch,
        .is_scalar = is_scalar,
    };
    return PyLong_FromVoidPtr(framework);
}

static PyObject *learn(PyObject *type) {
    const tow__dlpack_exchange *exchange = exchange_of(type);
    PyObject *facts = tpy_hook("framework_of", "(O)", type);
    PyObject *key = facts ? Py_BuildValue("ON", facts, PyLong_FromVoidPtr((void *)exchange)) : NULL;
    PyObject *address = key ? Py_XNewRef(PyDict_GetItemWithError(by_facts, key)) : NULL;
    if (!address && !PyErr_Occurred() && (address = make(facts, exchange)) &&
        PyDict_SetItem(by_facts, key, address) != 0)
        Py_CLEAR(address);
    Py_XDECREF(key);
    Py_XDECREF(facts);
    return address;
}

/* The entry removes itself when the type dies. Programs make types without end: ctypes has one for each
 * length.
 */
static bool remember(PyObject *type, PyObject *address) {
    PyObject *forget = PyObject_GetAttrString(by_type, "pop");
    PyObject *key = forget ? PyWeakref_NewRef(type, forget) : NULL;
    bool ok = key && PyDict_SetItem(by_type, key, address) == 0;
    Py_XDECREF(key);
    Py_XDECREF(forget);
    return ok;
}

static const tpy_framework *look_up(PyObject *type) {
    if ((!by_type && !(by_type = PyDict_New())) || (!by_facts && !(by_facts = PyDict_New())))
        return NULL;
    PyObject *key = PyWeakref_NewRef(type, NULL);
    PyObject *address = key ? Py_XNewRef(PyDict_GetItemWithError(by_type, key)) : NULL;
    if (!address && !PyErr_Occurred() && (address = learn(type)) && !remember(type, address))
        Py_CLEAR(address);
    const tpy_framework *framework = address ? PyLong_AsVoidPtr(address) : NULL;
    Py_XDECREF(address);
    Py_XDECREF(key);
    return framework;
}

const tpy_framework *tpy_framework_of(PyObject *array) {
    PyObject *type = (PyObject *)Py_TYPE(array);
    if (type == latest_type)
        return latest;
    const tpy_framework *framework = look_up(type);
    if (framework) {
        PyObject *previous = latest_type;
        latest_type = Py_NewRef(type);
        latest = framework;
        Py_XDECREF(previous);
    }
    return framework;
}

bool tpy_framework_stream(const tpy_framework *framework, tow_backend backend, int32_t device,
                          tpy_foreign_stream *out_foreign) {
    *out_foreign = (tpy_foreign_stream){0};
    if (framework->exchange && device >= 0) {
        void *native;
        if (framework->exchange->current_stream(
                backend == TOW_BACKEND_HIP ? TOW__DLPACK_ROCM : TOW__DLPACK_CUDA, device, &native) != 0)
            return false;
        *out_foreign = tpy_foreign_stream_at(device, native);
        return true;
    }
    if (!framework->current_stream)
        return true;
    PyObject *answer = PyObject_CallFunction(framework->current_stream, "i", device);
    unsigned long long native = 0;
    bool ok = answer && (answer == Py_None || PyArg_ParseTuple(answer, "iK", &device, &native));
    if (ok && answer != Py_None)
        *out_foreign = tpy_foreign_stream_at(device, (void *)(uintptr_t)native);
    Py_XDECREF(answer);
    return ok;
}
