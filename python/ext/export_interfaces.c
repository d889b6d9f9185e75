/* An Array's buffer protocol and __cuda_array_interface__. */
#include "array.h"

#include "dtype.h"
#include "use.h"

#include <stdlib.h>

/* One stream that a consumer may be working on. */
typedef struct tpy_interface_loan {
    tpy_loan loan;
    void *native;
    PyObject *stream; /* keeps that stream alive */
    struct tpy_interface_loan *next;
} interface_loan;

void tpy_array_end_interface_loans(tpy_array *self) {
    for (interface_loan *entry; (entry = self->interface_loans);) {
        self->interface_loans = entry->next;
        tpy_loan_end(&entry->loan);
        Py_XDECREF(entry->stream);
        free(entry);
    }
}

static bool is_lent_to(const tpy_array *self, const void *native) {
    const interface_loan *entry = self->interface_loans;
    while (entry && entry->native != native)
        entry = entry->next;
    return entry;
}

/* The stream waits for the array's earlier uses. If it `lasts`, later uses wait for it while the array lives.
 */
static bool lend_to(tpy_array *self, void *native, PyObject *stream, bool lasts) {
    interface_loan *entry = tpy_allocate(1, sizeof *entry);
    if (!entry || !tpy_loan_begin(&entry->loan, &self->operand, (tpy_consumer){TPY_TO_LANE, native})) {
        free(entry);
        return false;
    }
    if (!lasts || !entry->loan.lent || is_lent_to(self, native)) {
        tpy_loan_end(&entry->loan);
        free(entry);
        return true;
    }
    entry->native = native;
    entry->stream = Py_XNewRef(stream);
    entry->next = self->interface_loans;
    self->interface_loans = entry;
    return true;
}

/* PyTorch ignores the stream that the interface names, and any consumer goes on to work on its own. */
static bool lend_to_current_streams(tpy_array *self) {
    PyObject *streams = tpy_hook("current_streams", "(i)", self->operand.memory->info.device);
    bool ok = streams;
    for (Py_ssize_t i = 0; ok && i < PyList_Size(streams); i++) {
        unsigned long long native;
        PyObject *stream;
        int lasts;
        ok = PyArg_ParseTuple(PyList_GetItem(streams, i), "KOp", &native, &stream, &lasts) &&
             lend_to(self, (void *)(uintptr_t)native, stream, lasts);
    }
    Py_XDECREF(streams);
    return ok;
}

PyObject *tpy_array_cuda_interface(tpy_array *self, void *Py_UNUSED(closure)) {
    const tpy_operand *operand = &self->operand;
    if (!tpy_memory_is_on_gpu(operand->memory))
        return PyErr_Format(PyExc_AttributeError, "only an array on a GPU has __cuda_array_interface__");
    /* The consumer does not name its stream, nor say when it is done. It is told to follow the legacy stream,
     * and is taken to be working there, or on a framework's current stream, while it keeps this object. */
    void *native = TOW_NATIVE_LEGACY;
    tow_stream *leased = NULL;
    if (tpy_use_covers(operand, &leased) && leased &&
        tow_stream_device(leased) == operand->memory->info.device)
        native = tpy_foreign_stream_at(0, tow_stream_native(leased)).native;
    PyObject *interface = tpy_hook("cuda_interface", "(ON)", self, PyLong_FromVoidPtr(native));
    if (interface && !(lend_to(self, native, NULL, true) && lend_to_current_streams(self)))
        Py_CLEAR(interface);
    return interface;
}

static bool asks(int flags, int request) {
    return (flags & request) == request;
}

static bool check_request(const tpy_operand *operand, int flags) {
    const tow_view *view = &operand->view;
    if (tpy_memory_is_on_gpu(operand->memory))
        return tpy_fail(PyExc_BufferError, "an array on a GPU has no buffer; call .numpy() for a copy");
    if (asks(flags, PyBUF_WRITABLE) && tpy_memory_is_read_only(operand->memory))
        return tpy_fail(PyExc_BufferError, "the array is read-only");
    bool is_c = tpy_view_is_dense(view, 'C'), is_f = tpy_view_is_dense(view, 'F');
    if (((!asks(flags, PyBUF_STRIDES) || asks(flags, PyBUF_C_CONTIGUOUS)) && !is_c) ||
        (asks(flags, PyBUF_F_CONTIGUOUS) && !is_f) || (asks(flags, PyBUF_ANY_CONTIGUOUS) && !is_c && !is_f))
        return tpy_fail(PyExc_BufferError, "the array is not contiguous; see towpath.contiguous()");
    return true;
}

/* It lasts as long as the DType does. */
static const char *format_of(PyObject *dtype) {
    PyObject *format = tpy_hook("buffer_format", "(O)", dtype);
    const char *text = format ? PyBytes_AsString(format) : NULL;
    Py_XDECREF(format);
    return text;
}

int tpy_array_get_buffer(tpy_array *self, Py_buffer *buffer, int flags) {
    tpy_operand *operand = &self->operand;
    const char *format = NULL;
    buffer->obj = NULL;
    if (!check_request(operand, flags) ||
        (asks(flags, PyBUF_FORMAT) && !(format = format_of(operand->dtype))))
        return -1;
    tpy_loan *loan = tpy_allocate(1, sizeof *loan);
    if (!loan || !tpy_loan_begin(loan, operand, (tpy_consumer){.kind = TPY_TO_HOST})) {
        free(loan);
        return -1;
    }
    static char nothing; /* some consumers take a null pointer for a failure */
    tow_view *view = &operand->view;
    *buffer = (Py_buffer){
        .buf = tpy_view_items(view) > 0 ? tow_view_address(view) : &nothing,
        .obj = Py_NewRef((PyObject *)self),
        .len = tpy_view_items(view) * view->item_size,
        .itemsize = view->item_size,
        .readonly = tpy_memory_is_read_only(operand->memory),
        .ndim = asks(flags, PyBUF_ND) ? view->rank : 1,
        .format = (char *)format,
        .shape = asks(flags, PyBUF_ND) ? (Py_ssize_t *)view->shape : NULL,
        .strides = asks(flags, PyBUF_STRIDES) ? (Py_ssize_t *)view->strides : NULL,
        .internal = loan,
    };
    return 0;
}

void tpy_array_release_buffer(tpy_array *Py_UNUSED(self), Py_buffer *buffer) {
    tpy_loan_end(buffer->internal);
    free(buffer->internal);
}

PyObject *tpy_array_bytes(PyObject *Py_UNUSED(module), PyObject *array) {
    if (Py_TYPE(array) != tpy_array_type)
        return PyErr_Format(PyExc_TypeError, "expected a towpath.Array");
    tpy_operand operand = ((tpy_array *)array)->operand;
    tow_view *view = &operand.view;
    if (view->rank == TOW_MAX_RANK)
        return PyErr_Format(PyExc_ValueError, "an array of this dtype can have %d axes at most",
                            TOW_MAX_RANK - 1);
    view->shape[view->rank] = view->item_size;
    view->strides[view->rank++] = view->item_size = 1;
    operand.dtype = tpy_dtype_of_dlpack((tow_dlpack_type){.code = 1, .bits = 8, .lanes = 1}, "a byte");
    PyObject *bytes = operand.dtype ? (PyObject *)tpy_array_of(&operand) : NULL;
    Py_XDECREF(operand.dtype);
    return bytes;
}
