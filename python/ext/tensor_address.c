/* PyTorch's stable C interface gives the address, from a pointer to the C++ tensor inside the Python object.
 * That tensor is a single pointer, which `_cdata` tells, so its place in the object can be looked for. */
#include "tensor_address.h"

#include <dlfcn.h>

enum {
    /* It has been the first or the second word after the object's head. */
    WORDS_SEARCHED = 2
};

static bool has_looked;
static size_t word_of_tensor;
static int32_t (*get_data_ptr)(void *tensor, void **out_address); /* null if either was not found */

static void **words_of(PyObject *tensor) {
    return (void **)(tensor + 1);
}

static void look(PyObject *tensor) {
    has_looked = true;
    PyObject *number = PyObject_GetAttrString(tensor, "_cdata");
    const void *inner = number ? PyLong_AsVoidPtr(number) : NULL;
    Py_XDECREF(number);
    PyErr_Clear();
    while (word_of_tensor < WORDS_SEARCHED && words_of(tensor)[word_of_tensor] != inner)
        word_of_tensor++;
    void *library =
        inner && word_of_tensor < WORDS_SEARCHED ? dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (library)
        *(void **)&get_data_ptr = dlsym(library, "aoti_torch_get_data_ptr");
}

bool tpy_tensor_address(PyObject *tensor, uintptr_t *out_address) {
    if (!has_looked)
        look(tensor);
    void *address;
    if (get_data_ptr && get_data_ptr((void *)&words_of(tensor)[word_of_tensor], &address) == 0) {
        *out_address = (uintptr_t)address;
        return true;
    }
    PyObject *number = PyObject_CallMethod(tensor, "data_ptr", NULL);
    *out_address = number ? (uintptr_t)PyLong_AsVoidPtr(number) : 0;
    Py_XDECREF(number);
    return !PyErr_Occurred();
}
