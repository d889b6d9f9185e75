#include "dtype.h"

#include <string.h>

enum {
    DLPACK_CODES = 32,
    SIZES = 17,
    LETTERS = 128
};

PyObject *tpy_dtype_of_dlpack(tow_dlpack_type type, const char *name) {
    static PyObject *known[DLPACK_CODES][SIZES];
    bool is_common =
        type.lanes == 1 && type.code < DLPACK_CODES && type.bits % 8 == 0 && type.bits / 8 < SIZES;
    PyObject *rare = NULL, **dtype = is_common ? &known[type.code][type.bits / 8] : &rare;
    if (!*dtype)
        *dtype = tpy_hook("dtype_of_dlpack", "(iiis)", type.code, type.bits, type.lanes, name);
    return is_common ? Py_XNewRef(*dtype) : rare;
}

PyObject *tpy_dtype_of_buffer(PyObject *object, const Py_buffer *buffer, const char *name) {
    static PyObject *known[LETTERS][SIZES];
    const char *format = buffer->format ? buffer->format : "B";
    unsigned char letter = (unsigned char)format[0];
    /* The letters of strings and padding say too little: there the object's own dtype decides. */
    bool is_common = letter && letter < LETTERS && !format[1] && strchr("?bBhHiIlLqQefd", letter) &&
                     buffer->itemsize > 0 && buffer->itemsize < SIZES;
    PyObject *rare = NULL, **dtype = is_common ? &known[letter][buffer->itemsize] : &rare;
    if (!*dtype)
        *dtype = tpy_hook("dtype_of_buffer", "(Oyns)", is_common ? Py_None : object, format, buffer->itemsize,
                          name);
    return is_common ? Py_XNewRef(*dtype) : rare;
}

PyObject *tpy_dtype_named(PyObject *given) {
    return tpy_hook("as_dtype", "(O)", given);
}

bool tpy_dtype_size(PyObject *dtype, int64_t *out_bytes) {
    PyObject *size = PyObject_GetAttrString(dtype, "itemsize");
    *out_bytes = size ? PyLong_AsLongLong(size) : -1;
    Py_XDECREF(size);
    return *out_bytes != -1;
}
