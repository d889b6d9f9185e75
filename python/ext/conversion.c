#include "conversion.h"

static bool read_casting(PyObject *word, tow_casting *out_casting) {
    static const char *const words[] = {"no", "equiv", "safe", "same_kind", "unsafe"};
    if (!PyUnicode_Check(word))
        return tpy_fail_type("casting", "a string", word);
    for (*out_casting = TOW_CASTING_NO; *out_casting <= TOW_CASTING_UNSAFE; ++*out_casting)
        if (PyUnicode_CompareWithASCIIString(word, words[*out_casting]) == 0)
            return true;
    return tpy_fail(PyExc_ValueError,
                    "casting is %R, but must be 'no', 'equiv', 'safe', 'same_kind' or 'unsafe'", word);
}

static bool set_type(tpy_operand *operand, const char *name) {
    static PyObject *attribute;
    if (!attribute && !(attribute = PyUnicode_InternFromString("_code")))
        return false;
    PyObject *number = PyObject_GetAttr(operand->dtype, attribute);
    long code = number ? PyLong_AsLong(number) : 0;
    Py_XDECREF(number);
    operand->view.type = (tow_type)(code < 0 ? -code : code);
    operand->view.byte_order = code < 0 ? TOW_BIG_ENDIAN : TOW_LITTLE_ENDIAN;
    return number && (code != 0 || tpy_fail(PyExc_TypeError, "%s has dtype %S, which Towpath cannot convert",
                                            name, operand->dtype));
}

static bool read_coefficient(PyObject *given, const char *name, tpy_job *job,
                             tow_coefficient *out_coefficient) {
    PyObject *plain = PyFloat_Check(given) ? Py_NewRef(given) : tpy_hook("coefficient", "(Os)", given, name);
    if (!plain)
        return false;
    bool ok = true;
    *out_coefficient = (tow_coefficient){0};
    if (PyFloat_Check(plain)) {
        out_coefficient->value = PyFloat_AsDouble(plain);
    } else {
        tpy_operand *operand = &job->operands[job->count++];
        ok = tpy_operand_read(plain, name, job->stream, operand) && set_type(operand, name);
        out_coefficient->values = &operand->view;
    }
    Py_DECREF(plain);
    return ok;
}

bool tpy_conversion_read(PyObject *const *values, tpy_job *job, tpy_conversion *out_conversion) {
    enum {
        CASTING,
        SCALE,
        BIAS,
        SATURATE
    };
    bool saturate;
    if ((values[CASTING] && !read_casting(values[CASTING], &job->options.casting)) ||
        (values[SCALE] && !read_coefficient(values[SCALE], "scale", job, &out_conversion->scale)) ||
        (values[BIAS] && !read_coefficient(values[BIAS], "bias", job, &out_conversion->bias)) ||
        !tpy_read_flag(values[SATURATE], &saturate))
        return false;
    job->options.scale = values[SCALE] ? &out_conversion->scale : NULL;
    job->options.bias = values[BIAS] ? &out_conversion->bias : NULL;
    job->options.flags |= saturate ? TOW_COPY_SATURATE : 0;
    return true;
}

bool tpy_conversion_apply(const tow_copy_options *options, tpy_operand *dst, tpy_operand *src) {
    if (dst->dtype == src->dtype && !options->scale && !options->bias &&
        !(options->flags & TOW_COPY_SATURATE))
        return true;
    if (dst->dtype != src->dtype && options->casting == TOW_CASTING_NO)
        return tpy_fail(
            PyExc_TypeError,
            "dst has dtype %S but src has %S, and a copy converts nothing unless `casting` allows it",
            dst->dtype, src->dtype);
    return set_type(dst, "dst") && set_type(src, "src");
}
