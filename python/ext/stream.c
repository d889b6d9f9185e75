#include "stream.h"

#include "runtime.h"

PyTypeObject *tpy_stream_type;

static tow_status open_stream(int32_t device, bool wraps, void *native, int32_t priority,
                              tow_stream **out_stream) {
    tow_runtime *runtime;
    TPY_TRY(tpy_runtime_for(TPY_NEED_DEVICE, &runtime));
    return wraps ? tow_stream_wrap(runtime, device < 0 ? tpy_foreign_stream_find_device(native) : device,
                                   native, out_stream)
                 : tow_stream_create_with_priority(runtime, device, priority, out_stream);
}

/* Makes the stream that a hook's answer describes: a device or -1, a native handle or None, and perhaps a
 * priority. */
tpy_stream *tpy_stream_make(PyObject *answer, PyObject *source) {
    int device, priority = 0;
    PyObject *handle;
    tpy_stream *self = NULL;
    if (answer && PyArg_ParseTuple(answer, "iO|i", &device, &handle, &priority)) {
        void *native = handle == Py_None ? NULL : PyLong_AsVoidPtr(handle);
        self = PyErr_Occurred() ? NULL : (tpy_stream *)PyType_GenericAlloc(tpy_stream_type, 0);
        if (self && !TPY_BLOCKING(open_stream(device, handle != Py_None, native, priority, &self->stream)))
            Py_CLEAR(self);
        if (self && handle != Py_None)
            self->source = Py_NewRef(source);
    }
    Py_XDECREF(answer);
    return self;
}

bool tpy_stream_read(PyObject *given, tpy_stream **out_stream) {
    if (!given || given == Py_None)
        *out_stream = NULL;
    else if (Py_TYPE(given) == tpy_stream_type)
        *out_stream = (tpy_stream *)Py_NewRef(given);
    else
        *out_stream = tpy_stream_make(tpy_hook("foreign_stream", "(O)", given), given);
    return *out_stream || !PyErr_Occurred();
}
