#include "array.h"

PyTypeObject *tpy_array_type;

tpy_array *tpy_array_of(const tpy_operand *operand) {
    tpy_array *self = PyObject_New(tpy_array, tpy_array_type);
    if (self) {
        self->operand = *operand;
        Py_INCREF(operand->dtype);
        self->interface_loans = NULL;
        tpy_memory_retain(operand->memory);
    }
    return self;
}
