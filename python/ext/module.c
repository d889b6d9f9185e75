/* towpath._core. */
#include "allocator.h"
#include "array.h"
#include "copy.h"
#include "plan.h"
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
     "disjoint=False, casting='no', scale=None, bias=None, saturate=False, skip_index=None, "
     "max_processors=None)\n--\n\n"
     "Copy `src` to `dst`: any layouts, in any two memories. `src` broadcasts as in NumPy.\n\n"
     "The copy follows the pending work of the arrays' frameworks, and their later work follows it.\n"
     "Host memory that is not Towpath's own is done with on return. With `non_blocking` neither the\n"
     "frameworks nor the host wait, and the call returns a Ticket.\n\n"
     "An index maps axes to lists or arrays of positions. `disjoint` vouches that the indexed copies\n"
     "which pass it touch different positions, so that they need not wait for each other.\n"
     "A position whose index is `skip_index` is padding, and is left out. An array of positions may\n"
     "have any rank, and {(0, 1): (blocks, offsets)} indexes two axes by pairs.\n\n"
     "`max_processors` is the most multiprocessors that the copy may occupy.\n\n"
     "`casting` allows a change of dtype, in NumPy's words. With `scale` or `bias`, each item becomes\n"
     "src * scale + bias; they are numbers, or arrays that vary along one axis. `saturate` clamps\n"
     "what would overflow."},
    {"fill", TPY_METHOD(tpy_fill), METH_FASTCALL | METH_KEYWORDS,
     "fill($module, /, dst, value, *, stream=None, dst_index=None, non_blocking=False, "
     "disjoint=False, skip_index=None, max_processors=None)\n--\n\n"
     "Set every item of `dst` to a number, or to the bytes of one item. Ordered as copy() is."},
    {"copy_many", TPY_METHOD(tpy_copy_many), METH_FASTCALL | METH_KEYWORDS,
     "copy_many($module, /, pairs, *, stream=None, non_blocking=False, dst_index=None, src_index=None, "
     "disjoint=False, casting='no', scale=None, bias=None, "
     "saturate=False, skip_index=None, max_processors=None)\n--\n\n"
     "Give the result of copy() on each (dst, src) in turn, in few launches. All are checked before any "
     "moves."},
    {"prepare", TPY_METHOD(tpy_prepare), METH_FASTCALL | METH_KEYWORDS,
     "prepare($module, /, pairs, *, dst_index=None, src_index=None, skip_index=None, disjoint=False, "
     "casting='no', scale=None, bias=None, saturate=False, max_processors=None)\n--\n\n"
     "Read, wrap and check the arguments of copy_many() once, for a batch that will run many times."},
    {"explain", TPY_METHOD(tpy_explain), METH_FASTCALL | METH_KEYWORDS,
     "explain($module, /, dst, src, *, stream=None, dst_index=None, src_index=None, non_blocking=False, "
     "disjoint=False, casting='no', scale=None, bias=None, saturate=False, skip_index=None, "
     "max_processors=None)\n--\n\n"
     "Check a copy as copy() does, and give the Route that it would take. Moves nothing."},
    {"asarray", tpy_asarray, METH_O,
     "asarray($module, array, /)\n--\n\n"
     "Wrap any array as an Array, without copying. It stays ordered with its own framework."},
    {"pin", tpy_pin, METH_O,
     "pin($module, array, /)\n--\n\n"
     "Pin an array's host memory where it is, and give an Array on it. It stays pinned for as long as that "
     "lives."},
    {"describe", tpy_describe, METH_O, NULL},
    {"is_on_device", tpy_is_on_device, METH_O, NULL},
    {"in_file", tpy_array_in_file, METH_VARARGS, NULL},
    {"review", tpy_array_review, METH_VARARGS, NULL},
    {"allocate", tpy_array_allocate, METH_VARARGS, NULL},
    {"copy_to_new", tpy_copy_to_new, METH_VARARGS, NULL},
    {"copy_rows", TPY_METHOD(tpy_copy_rows), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"fill_margins", tpy_fill_margins, METH_VARARGS, NULL},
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
                   !tpy_stream_add_type(module) || !tpy_ticket_add_type(module) ||
                   !tpy_use_add_type(module) || !tpy_plan_add_type(module)))
        Py_CLEAR(module);
    return module;
}
