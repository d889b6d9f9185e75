/* Finds where a PyTorch tensor's first item is now, in a few nanoseconds. */
#ifndef TPY_TENSOR_ADDRESS_H
#define TPY_TENSOR_ADDRESS_H

#include "binding.h"

/* `tensor` is one of PyTorch's, which has been read as an operand before. */
bool tpy_tensor_address(PyObject *tensor, uintptr_t *out_address);

#endif
