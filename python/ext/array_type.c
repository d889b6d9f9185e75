/* The constructors, attributes and methods of towpath.Array. */
#include "array.h"

#include "dtype.h"
#include "handoff.h"
#include "stream.h"

static const char capsule_name[] = "towpath.view";

static PyObject *array_taking(tpy_operand *operand, bool ok) {
    PyObject *array = ok ? (PyObject *)tpy_array_of(operand) : NULL;
    tpy_operands_release(operand, 1);
    return array;
}

static void array_dealloc(tpy_array *self) {
    tpy_array_end_interface_loans(self);
    tpy_operands_release(&self->operand, 1);
    Py_DECREF(self->operand.dtype);
    tpy_free_object(self);
}

static tow_status allocate(tow_memory memory, int32_t device, uint64_t bytes, tow_stream *first_user,
                           tow_buffer **out_buffer) {
    tow_runtime *runtime;
    TPY_TRY(tpy_runtime_for(memory == TOW_MEMORY_PAGEABLE ? TPY_NEED_NOTHING : TPY_NEED_DEVICE, &runtime));
    if (memory == TOW_MEMORY_DEVICE && device < 0)
        device = tpy_runtime_first_device();
    return tow_buffer_allocate(runtime, memory, device, bytes, first_user, out_buffer);
}

PyObject *tpy_array_allocate(PyObject *Py_UNUSED(module), PyObject *arguments) {
    tpy_operand operand = {0};
    PyObject *shape_given, *stream_given;
    tow_memory memory;
    int32_t device, rank;
    int64_t shape[TOW_MAX_RANK], item_size;
    unsigned long long bytes;
    tpy_stream *stream;
    if (!PyArg_ParseTuple(arguments, "OOKIiO", &shape_given, &operand.dtype, &bytes, &memory, &device,
                          &stream_given) ||
        !tpy_read_integers(shape_given, "shape", shape, &rank) ||
        !tpy_dtype_size(operand.dtype, &item_size) || !tpy_stream_read(stream_given, &stream))
        return NULL;
    tow_buffer *buffer = NULL;
    bool ok = TPY_BLOCKING(allocate(memory, device, bytes, tpy_stream_handle(stream), &buffer)) &&
              (operand.memory = tpy_memory_adopt(buffer)) &&
              tpy_check(tow_view_dense(&operand.view, buffer, item_size, rank, shape));
    Py_XDECREF((PyObject *)stream);
    return array_taking(&operand, ok);
}

static tow_status wrap_file(int descriptor, uint64_t offset, uint64_t bytes, uint32_t flags,
                            tow_buffer **out_buffer) {
    tow_runtime *runtime;
    TPY_TRY(tpy_runtime_for(TPY_NEED_NOTHING, &runtime));
    return tow_buffer_wrap_file(runtime, descriptor, offset, bytes,
                                &(tow_wrap_options){.size = sizeof(tow_wrap_options), .flags = flags},
                                out_buffer);
}

PyObject *tpy_array_in_file(PyObject *Py_UNUSED(module), PyObject *arguments) {
    tpy_operand operand = {0};
    int descriptor, direct;
    unsigned long long offset, bytes;
    tow_buffer *buffer = NULL;
    bool ok =
        PyArg_ParseTuple(arguments, "iKKOp", &descriptor, &offset, &bytes, &operand.dtype, &direct) &&
        TPY_BLOCKING(wrap_file(descriptor, offset, bytes, direct ? 0 : TOW_BUFFER_NO_DIRECT_IO, &buffer)) &&
        (operand.memory = tpy_memory_adopt(buffer)) &&
        tpy_check(tow_view_dense(&operand.view, buffer, 1, 1, &(int64_t){(int64_t)bytes}));
    return array_taking(&operand, ok);
}

/* Puts the producer's pending work into the ledgers, for whoever is given the buffer. That work may be
 * writing even what we may only read, so it is declared through a second, writable wrap. */
static tow_status record_producer(tpy_handoff *handoff, const tpy_operand *operand) {
    tow_view view = operand->view;
    TPY_TRY(tow_buffer_wrap(NULL, operand->memory->info.address, operand->memory->info.bytes, NULL,
                            &view.buffer));
    tow_status status = tpy_handoff_record(handoff, &(tow_use){&view, TOW_WRITE}, 1);
    tow_buffer_free(view.buffer);
    return status;
}

/* An empty array has no address by which the driver could tell its device. */
static bool place_if_empty(tpy_operand *operand) {
    if (!operand->memory->claims_device || operand->memory->info.bytes > 0)
        return true;
    if (!TPY_BLOCKING(
            allocate(TOW_MEMORY_DEVICE, operand->memory->claimed_device, 0, NULL, &operand->view.buffer)))
        return false;
    tpy_memory_release(operand->memory);
    operand->memory = tpy_memory_adopt(operand->view.buffer);
    return operand->memory;
}

static bool declare_producer(tpy_operand *operand) {
    tpy_handoff handoff;
    bool ok = tpy_handoff_gather(&handoff, operand, 1) &&
              (handoff.count == 0 || TPY_BLOCKING(record_producer(&handoff, operand)));
    tpy_handoff_close(&handoff);
    operand->memory->arrival = (tpy_foreign_stream){0};
    return ok;
}

PyObject *tpy_asarray(PyObject *Py_UNUSED(module), PyObject *object) {
    if (Py_TYPE(object) == tpy_array_type)
        return Py_NewRef(object);
    tpy_operand operand;
    if (!tpy_operand_read(object, "the array", NULL, &operand))
        return array_taking(&operand, false);
    PyObject *dtype = Py_NewRef(operand.dtype); /* the hold that keeps it may go first */
    PyObject *array = array_taking(
        &operand, place_if_empty(&operand) && tpy_operands_wrap(&operand, 1, TPY_NEED_ADVICE, TPY_HOLDING) &&
                      declare_producer(&operand));
    Py_DECREF(dtype);
    return array;
}

PyObject *tpy_pin(PyObject *Py_UNUSED(module), PyObject *object) {
    if (Py_TYPE(object) == tpy_array_type)
        return tpy_hook("pin_array", "(O)", object);
    tpy_operand operand;
    if (!tpy_operand_read(object, "the array", NULL, &operand))
        return array_taking(&operand, false);
    operand.memory->info.flags |= TOW_BUFFER_REGISTER;
    PyObject *dtype = Py_NewRef(operand.dtype); /* the hold that keeps it may go first */
    PyObject *array = array_taking(&operand, tpy_operands_wrap(&operand, 1, TPY_NEED_DEVICE, TPY_HOLDING) &&
                                                 declare_producer(&operand));
    Py_DECREF(dtype);
    return array;
}

PyObject *tpy_describe(PyObject *Py_UNUSED(module), PyObject *object) {
    tpy_operand operand;
    bool ok = tpy_operand_read(object, "the array", NULL, &operand);
    PyObject *facts =
        ok ? Py_BuildValue("NO", tpy_tuple_of(operand.view.shape, operand.view.rank), operand.dtype) : NULL;
    tpy_memory_release(operand.memory);
    return facts;
}

PyObject *tpy_is_on_device(PyObject *Py_UNUSED(module), PyObject *object) {
    tpy_operand operand;
    bool ok = tpy_operand_read(object, "the array", NULL, &operand);
    PyObject *answer = ok ? PyBool_FromLong(operand.memory->claims_device ||
                                            operand.memory->info.memory == TOW_MEMORY_DEVICE)
                          : NULL;
    tpy_memory_release(operand.memory);
    return answer;
}

PyObject *tpy_array_review(PyObject *Py_UNUSED(module), PyObject *arguments) {
    tpy_array *array;
    PyObject *dtype, *shape, *strides;
    if (!PyArg_ParseTuple(arguments, "O!OOO", tpy_array_type, &array, &dtype, &shape, &strides))
        return NULL;
    tpy_operand operand = array->operand;
    operand.dtype = dtype;
    bool ok = tpy_read_integers(strides, "strides", operand.view.strides, &operand.view.rank) &&
              tpy_read_integers(shape, "shape", operand.view.shape, &operand.view.rank) &&
              tpy_dtype_size(dtype, &operand.view.item_size);
    return ok ? (PyObject *)tpy_array_of(&operand) : NULL;
}

static PyObject *array_view(PyObject *self, PyObject *dtype) {
    return tpy_hook("view_as", "(OO)", self, dtype);
}

static PyObject *array_reshape(PyObject *self, PyObject *arguments) {
    return tpy_hook("reshape", "(OO)", self, arguments);
}

static PyObject *to_capsule(tpy_array *self, PyObject *Py_UNUSED(unused)) {
    return tpy_capsule_into(&self->operand.view, capsule_name, (PyObject *)self);
}

static PyObject *array_on_view(const tow_view *view, PyObject *dtype) {
    tpy_operand operand = {.dtype = dtype};
    int64_t item_size;
    if (!tpy_dtype_size(dtype, &item_size))
        return NULL;
    if (item_size != view->item_size)
        return PyErr_Format(PyExc_TypeError, "the view has items of %lld bytes, but %S has %lld",
                            (long long)view->item_size, dtype, (long long)item_size);
    /* Broadcasting a view to its own shape checks its form. */
    operand.view = *view;
    if (!tpy_check(tow_view_broadcast(&operand.view, view->rank, view->shape)))
        return NULL;
    if (!view->buffer)
        return PyErr_Format(PyExc_ValueError, "the view has a null buffer");
    tow_buffer_retain(view->buffer);
    operand.memory = tpy_memory_adopt(view->buffer);
    int64_t lowest, end;
    bool ok = operand.memory;
    if (ok &&
        (!tpy_view_span(view, &lowest, &end) ||
         (end > 0 && (view->offset < -lowest || view->offset > (int64_t)operand.memory->info.bytes - end))))
        ok = tpy_fail(PyExc_ValueError, "the view reaches outside its buffer");
    return array_taking(&operand, ok);
}

static PyObject *from_capsule(PyObject *Py_UNUSED(type), PyObject *arguments) {
    PyObject *capsule, *given;
    if (!PyArg_ParseTuple(arguments, "OO:from_capsule", &capsule, &given))
        return NULL;
    const tow_view *view = tpy_capsule_open(capsule, capsule_name);
    PyObject *dtype = view ? tpy_dtype_named(given) : NULL;
    PyObject *array = dtype ? array_on_view(view, dtype) : NULL;
    Py_XDECREF(dtype);
    return array;
}

/* ---- Attributes ---- */

typedef enum attribute {
    SHAPE,
    STRIDES,
    DTYPE,
    NDIM,
    SIZE,
    ITEMSIZE,
    NBYTES,
    DEVICE,
    ADDRESS,
    READONLY,
    DENSE,
    T
} attribute;

static PyObject *get_attribute(tpy_array *self, void *which) {
    const tow_view *view = &self->operand.view;
    const tpy_memory *memory = self->operand.memory;
    switch ((attribute)(uintptr_t)which) {
    case SHAPE:
        return tpy_tuple_of(view->shape, view->rank);
    case STRIDES:
        return tpy_tuple_of(view->strides, view->rank);
    case DTYPE:
        return Py_NewRef(self->operand.dtype);
    case NDIM:
        return PyLong_FromLong(view->rank);
    case SIZE:
        return PyLong_FromLongLong(tpy_view_items(view));
    case ITEMSIZE:
        return PyLong_FromLongLong(view->item_size);
    case NBYTES:
        return PyLong_FromLongLong(tpy_view_items(view) * view->item_size);
    case DEVICE:
        return tpy_hook("memory_name", "(IIi)", memory->info.backend,
                        memory->is_file ? TOW_MEMORY_FILE : memory->info.memory, memory->info.device);
    case ADDRESS:
        return PyLong_FromVoidPtr(tow_view_address(view));
    case READONLY:
        return PyBool_FromLong(tpy_memory_is_read_only(memory));
    case DENSE:
        return PyBool_FromLong(tpy_view_is_dense(view, 'C'));
    default:
        return tpy_array_transpose(self, NULL);
    }
}

#define ATTRIBUTE(name, which, text) {name, (getter)get_attribute, NULL, text, (void *)(which)}

static PyGetSetDef attributes[] = {
    ATTRIBUTE("shape", SHAPE, "The extent of each axis."),
    ATTRIBUTE("strides", STRIDES, "The bytes from one item to the next, on each axis."),
    ATTRIBUTE("dtype", DTYPE, "The type of an item."),
    ATTRIBUTE("ndim", NDIM, "The number of axes."),
    ATTRIBUTE("size", SIZE, "The number of items."),
    ATTRIBUTE("itemsize", ITEMSIZE, "The bytes of one item."),
    ATTRIBUTE("nbytes", NBYTES, "The bytes of all the items."),
    ATTRIBUTE("device", DEVICE, "Where it lies: a device such as 'cuda:0', or 'pinned', 'cpu' or 'file'."),
    ATTRIBUTE("address", ADDRESS, "The address of the first item. Touch it only inside towpath.use()."),
    ATTRIBUTE("readonly", READONLY, "Whether writes are refused."),
    ATTRIBUTE("is_contiguous", DENSE, "Whether it is dense, in C order."),
    ATTRIBUTE("T", T, "A view with the axes reversed."),
    {"__cuda_array_interface__", (getter)tpy_array_cuda_interface, NULL, NULL, NULL},
    {0},
};

/* ---- Methods that towpath._hooks carries out ---- */

static PyObject *array_repr(PyObject *self) {
    return tpy_hook("array_repr", "(O)", self);
}

static PyObject *to_numpy(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return tpy_hook("to_numpy", "(O)", self);
}

static PyObject *numpy_protocol(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"dtype", "copy", NULL};
    PyObject *dtype = Py_None, *copy = Py_None;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|OO:__array__", names, &dtype, &copy))
        return NULL;
    return tpy_hook("numpy_protocol", "(OOO)", self, dtype, copy);
}

static int assign(PyObject *self, PyObject *key, PyObject *value) {
    if (!value)
        return tpy_fail(PyExc_ValueError, "cannot delete an array's items") - 1;
    PyObject *result = tpy_hook("assign", "(OOO)", self, key, value);
    Py_XDECREF(result);
    return result ? 0 : -1;
}

/* Python would otherwise parse the buffer as text, take the length for the truth, or compare by identity. */
static PyObject *convert(PyObject *self, PyObject *(*conversion)(PyObject *)) {
    PyObject *values = to_numpy(self, NULL);
    PyObject *result = values ? conversion(values) : NULL;
    Py_XDECREF(values);
    return result;
}

static PyObject *array_int(PyObject *self) {
    return convert(self, PyNumber_Long);
}

static PyObject *array_float(PyObject *self) {
    return convert(self, PyNumber_Float);
}

static PyObject *array_complex(PyObject *self, PyObject *Py_UNUSED(unused)) {
    PyObject *values = to_numpy(self, NULL);
    PyObject *result = values ? PyObject_CallMethod(values, "__complex__", NULL) : NULL;
    Py_XDECREF(values);
    return result;
}

static int array_truth(PyObject *self) {
    PyObject *values = to_numpy(self, NULL);
    int truth = values ? PyObject_IsTrue(values) : -1;
    Py_XDECREF(values);
    return truth;
}

static int array_contains(PyObject *self, PyObject *value) {
    PyObject *values = to_numpy(self, NULL);
    int found = values ? PySequence_Contains(values, value) : -1;
    Py_XDECREF(values);
    return found;
}

static Py_ssize_t array_length(tpy_array *self) {
    if (self->operand.view.rank > 0)
        return self->operand.view.shape[0];
    tpy_fail(PyExc_TypeError, "len() of an array with no axes");
    return -1;
}

static PyMethodDef methods[] = {
    {"transpose", TPY_METHOD(tpy_array_transpose), METH_VARARGS,
     "transpose($self, /, *axes)\n--\n\nA view with the axes in this order; reversed if none are given."},
    {"view", array_view, METH_O,
     "view($self, dtype, /)\n--\n\nThe same bytes as items of another dtype. If the size differs, the last "
     "axis must be dense."},
    {"reshape", array_reshape, METH_VARARGS,
     "reshape($self, /, *shape)\n--\n\nA view with another shape, in which one extent may be -1. It never "
     "copies."},
    {"numpy", to_numpy, METH_NOARGS,
     "numpy($self, /)\n--\n\nWait for its earlier uses, and give a NumPy array: a view of host memory, or a "
     "copy of a device's."},
    {"to_capsule", TPY_METHOD(to_capsule), METH_NOARGS,
     "to_capsule($self, /)\n--\n\nA pointer to its tow_view, in a capsule named 'towpath.view' that keeps it "
     "alive."},
    {"from_capsule", from_capsule, METH_VARARGS | METH_CLASS,
     "from_capsule($type, capsule, dtype, /)\n--\n\nAn array on the tow_view in a capsule. It retains the "
     "buffer."},
    {"__complex__", array_complex, METH_NOARGS, "__complex__($self, /)\n--\n\n"},
    {"__array__", TPY_METHOD(numpy_protocol), METH_VARARGS | METH_KEYWORDS,
     "__array__($self, /, dtype=None, copy=None)\n--\n\n"},
    {"__dlpack__", TPY_METHOD(tpy_array_dlpack), METH_VARARGS | METH_KEYWORDS,
     "__dlpack__($self, /, *, stream=None, max_version=None, dl_device=None, copy=None)\n--\n\n"},
    {"__dlpack_device__", TPY_METHOD(tpy_array_dlpack_device), METH_NOARGS,
     "__dlpack_device__($self, /)\n--\n\n"},
    {0},
};

bool tpy_array_add_type(PyObject *module) {
    static PyType_Slot slots[] = {
        {Py_tp_doc, "An array in device, pinned or pageable memory, whose uses Towpath orders. "
                    "See empty(), asarray() and to()."},
        {Py_tp_dealloc, array_dealloc},
        {Py_tp_repr, array_repr},
        {Py_tp_getset, attributes},
        {Py_tp_methods, methods},
        {Py_mp_subscript, tpy_array_subscript},
        {Py_mp_ass_subscript, assign},
        {Py_mp_length, array_length},
        {Py_sq_item, tpy_array_item},
        {Py_sq_contains, array_contains},
        {Py_nb_bool, array_truth},
        {Py_nb_int, array_int},
        {Py_nb_float, array_float},
        {Py_bf_getbuffer, tpy_array_get_buffer},
        {Py_bf_releasebuffer, tpy_array_release_buffer},
        {0},
    };
    static PyType_Spec spec = {"towpath.Array", sizeof(tpy_array), 0,
                               Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    return tpy_add_type(module, &spec, &tpy_array_type);
}
