/* towpath._core. */
#include "allocator.h"
#include "array.h"
#include "copy.h"
#include "queries.h"
#include "stream.h"
#include "use.h"

static PyObject *take_block(PyObject *Py_UNUSED(module), PyObject *arguments) {
    unsigned long long bytes, stream;
    int device;
    void *address;
    if (!PyArg_ParseTuple(arguments, "KiK", &bytes, &device, &stream) ||
        !TPY_BLOCKING(tpy_allocator_take(bytes, device, (void *)(uintptr_t)stream, &address)))
        return NULL;
    return PyLong_FromVoidPtr(address);
}

static PyObject *give_back_block(PyObject *Py_UNUSED(module), PyObject *number) {
    void *address = PyLong_AsVoidPtr(number);
    if (PyErr_Occurred())
        return NULL;
    tpy_allocator_give_back(address);
    return Py_NewRef(Py_None);
}

static PyMethodDef functions[] = {
    {"copy", TPY_METHOD(tpy_copy), METH_FASTCALL | METH_KEYWORDS,
     "copy($module, /, dst, src, *, stream=None, dst_index=None, src_index=None, non_blocking=False, "
     "disjoint=False)\n--\n\n"
     "Copy `src` to `dst`: any layouts of one dtype, in any two memories. `src` broadcasts as in NumPy.\n\n"
     "The copy follows the pending work of the arrays' frameworks, and their later work follows it.\n"
     "Host memory that is not Towpath's own is done with on return. With `non_blocking` neither the\n"
     "frameworks nor the host wait, and the call returns a Ticket.\n\n"
     "An index maps axes to lists or arrays of positions. `disjoint` vouches that the indexed copies\n"
     "which pass it touch different positions, so that they need not wait for each other."},
    {"fill", TPY_METHOD(tpy_fill), METH_FASTCALL | METH_KEYWORDS,
     "fill($module, /, dst, value, *, stream=None, dst_index=None, non_blocking=False, "
     "disjoint=False)\n--\n\n"
     "Set every item of `dst` to a number, or to the bytes of one item. Ordered as copy() is."},
    {"copy_many", TPY_METHOD(tpy_copy_many), METH_FASTCALL | METH_KEYWORDS,
     "copy_many($module, /, pairs, *, stream=None, non_blocking=False)\n--\n\n"
     "Give the result of copy() on each (dst, src) in turn, in few launches. All are checked before any "
     "moves."},
    {"explain", TPY_METHOD(tpy_explain), METH_FASTCALL | METH_KEYWORDS,
     "explain($module, /, dst, src, *, stream=None, dst_index=None, src_index=None, non_blocking=False, "
     "disjoint=False)\n--\n\n"
     "Check a copy as copy() does, and give the Route that it would take. Moves nothing."},
    {"asarray", tpy_asarray, METH_O,
     "asarray($module, array, /)\n--\n\n"
     "Wrap any array as an Array, without copying. It stays ordered with its own framework."},
    {"allocate", tpy_array_allocate, METH_VARARGS, NULL},
    {"as_source", tpy_as_source, METH_O, NULL},
    {"bytes_of", tpy_array_bytes, METH_O, NULL},
    {"take_block", take_block, METH_VARARGS, NULL},
    {"give_back_block", give_back_block, METH_O, NULL},
    {"stop", tpy_hold_stop, METH_NOARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "towpath._core", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddFunctions(module, tpy_query_functions) != 0 || !tpy_array_add_type(module) ||
                   !tpy_stream_add_type(module) || !tpy_ticket_add_type(module) || !tpy_use_add_type(module)))
        Py_CLEAR(module);
    return module;
}
