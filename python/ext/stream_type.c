/* The attributes and methods of towpath.Stream. */
#include "stream.h"

#include "runtime.h"

static const char capsule_name[] = "towpath.stream";

static PyObject *stream_new(PyTypeObject *Py_UNUSED(type), PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"device", "native", "priority", NULL};
    int priority = 0;
    PyObject *device = Py_None, *native = Py_None;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O$Oi:Stream", names, &device, &native, &priority))
        return NULL;
    if (Py_TYPE(device) == tpy_stream_type && native == Py_None && priority == 0)
        return Py_NewRef(device);
    return (PyObject *)tpy_stream_make(tpy_hook("new_stream", "(OOi)", device, native, priority), device);
}

static void stream_dealloc(tpy_stream *self) {
    if (self->stream && !self->is_borrowed) {
        tpy_leave_python(); /* HIP waits for a stream that it destroys */
        tow_stream_free(self->stream);
        tpy_return_to_python(TOW_OK);
    }
    Py_XDECREF(self->source);
    tpy_free_object(self);
}

static PyObject *get_device(tpy_stream *self, void *Py_UNUSED(closure)) {
    return tpy_hook("device_name", "(i)", tow_stream_device(self->stream));
}

static PyObject *get_native(tpy_stream *self, void *Py_UNUSED(closure)) {
    return PyLong_FromVoidPtr(tow_stream_native(self->stream));
}

static PyObject *stream_repr(PyObject *self) {
    return tpy_hook("stream_repr", "(O)", self);
}

static PyObject *synchronize(tpy_stream *self, PyObject *Py_UNUSED(unused)) {
    return TPY_BLOCKING(tow_stream_synchronize(self->stream)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *ticket(tpy_stream *self, PyObject *Py_UNUSED(unused)) {
    tow_ticket *made;
    return TPY_BLOCKING(tow_ticket_create(self->stream, &made)) ? tpy_ticket_adopt(made) : NULL;
}

static PyObject *cuda_stream(tpy_stream *self, PyObject *Py_UNUSED(unused)) {
    return Py_BuildValue("iN", 0, get_native(self, NULL));
}

static PyObject *to_capsule(tpy_stream *self, PyObject *Py_UNUSED(unused)) {
    return tpy_capsule_into(self->stream, capsule_name, (PyObject *)self);
}

static PyObject *from_capsule(PyObject *Py_UNUSED(type), PyObject *capsule) {
    tow_stream *stream = tpy_capsule_open(capsule, capsule_name);
    tpy_stream *self = stream ? (tpy_stream *)PyType_GenericAlloc(tpy_stream_type, 0) : NULL;
    if (self) {
        self->stream = stream;
        self->source = Py_NewRef(capsule);
        self->is_borrowed = true;
    }
    return (PyObject *)self;
}

static PyGetSetDef attributes[] = {
    {"device", (getter)get_device, NULL, "The device's name, such as 'cuda:0'.", NULL},
    {"native", (getter)get_native, NULL, "The driver's handle, as an integer.", NULL},
    {0},
};

static PyMethodDef methods[] = {
    {"synchronize", TPY_METHOD(synchronize), METH_NOARGS,
     "synchronize($self, /)\n--\n\nBlock until all the work queued so far is complete."},
    {"ticket", TPY_METHOD(ticket), METH_NOARGS,
     "ticket($self, /)\n--\n\nA Ticket for all the work queued so far."},
    {"__cuda_stream__", TPY_METHOD(cuda_stream), METH_NOARGS, "__cuda_stream__($self, /)\n--\n\n"},
    {"to_capsule", TPY_METHOD(to_capsule), METH_NOARGS,
     "to_capsule($self, /)\n--\n\nThe tow_stream pointer, in a capsule named 'towpath.stream' that keeps it "
     "alive."},
    {"from_capsule", from_capsule, METH_O | METH_CLASS,
     "from_capsule($type, capsule, /)\n--\n\nBorrow the tow_stream in a capsule, and keep the capsule "
     "alive."},
    {0},
};

bool tpy_stream_add_type(PyObject *module) {
    static PyType_Slot slots[] = {
        {Py_tp_doc,
         "Stream(device=None, *, native=None, priority=0)\n--\n\n"
         "A new queue of work on a device, or a wrap of a framework's stream or of a native handle.\n\n"
         "The kernels of a stream with a lower `priority` start first."},
        {Py_tp_new, stream_new},
        {Py_tp_dealloc, stream_dealloc},
        {Py_tp_repr, stream_repr},
        {Py_tp_getset, attributes},
        {Py_tp_methods, methods},
        {0},
    };
    static PyType_Spec spec = {"towpath.Stream", sizeof(tpy_stream), 0, Py_TPFLAGS_IMMUTABLETYPE, slots};
    return tpy_add_type(module, &spec, &tpy_stream_type);
}
