/* What is known about the library that a type of array belongs to. */
#ifndef TPY_FRAMEWORK_H
#define TPY_FRAMEWORK_H

#include "protocols/dlpack.h"
#include "runtime.h"

typedef struct tpy_framework {
    const tow__dlpack_exchange *exchange; /* or null */
    PyObject *current_stream;             /* towpath._frameworks.Framework's, or null */
    PyObject *check;                      /* likewise */
    bool prefers_dlpack;                  /* to the buffer protocol */
    bool is_immutable;
    bool is_torch;
    bool is_scalar; /* of NumPy, whose buffer may show its bytes in place of its value */
} tpy_framework;

/* The answer lasts as long as the process. */
const tpy_framework *tpy_framework_of(PyObject *array);

/* The stream that the framework is using now, on `device` or, if that is negative, on its current one.
 * `out_foreign->native` is null if that is not known. */
bool tpy_framework_stream(const tpy_framework *framework, tow_backend backend, int32_t device,
                          tpy_foreign_stream *out_foreign);

#endif
