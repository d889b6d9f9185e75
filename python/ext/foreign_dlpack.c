/* Takes a DLPack tensor from a type's exchange table, from __dlpack__(), or from a bare capsule. */
#include "dtype.h"
#include "foreign.h"

static bool is_gpu(int32_t device_type) {
    return device_type == TOW__DLPACK_CUDA || device_type == TOW__DLPACK_ROCM ||
           device_type == TOW__DLPACK_CUDA_MANAGED;
}

static bool check_device_type(int32_t type, const char *name) {
    if (is_gpu(type) || type == TOW__DLPACK_CPU || type == TOW__DLPACK_CUDA_HOST ||
        type == TOW__DLPACK_ROCM_HOST)
        return true;
    return tpy_fail(PyExc_ValueError, "%s is on a device of DLPack type %d, which is not CPU, CUDA or ROCm",
                    name, type);
}

static bool read_tensor(const tow__dlpack_tensor *tensor, const char *name, tpy_operand *out) {
    if (!check_device_type(tensor->device_type, name))
        return false;
    out->dtype = out->memory->hold->dtype = tpy_dtype_of_dlpack(tensor->dtype, name);
    if (!out->dtype)
        return false;
    out->memory->claims_device = is_gpu(tensor->device_type);
    out->memory->claimed_device = tensor->device_id;
    out->memory->claimed_backend =
        tensor->device_type == TOW__DLPACK_ROCM ? TOW_BACKEND_HIP : TOW_BACKEND_CUDA;
    tow__import found;
    return tpy_memory_place(out->memory, tow__import_dlpack(&out->view, name, tensor, &found), &found);
}

static bool read_held(const char *name, tpy_operand *out) {
    const tpy_hold *hold = out->memory->hold;
    if (hold->legacy)
        return read_tensor(&hold->legacy->tensor, name, out);
    if (hold->managed->major != TOW__DLPACK_MAJOR)
        return tpy_fail(PyExc_BufferError, "%s is of DLPack %u.%u, but only %d.x is understood", name,
                        hold->managed->major, hold->managed->minor, TOW__DLPACK_MAJOR);
    if (!tow__dlpack_is_writable(hold->managed))
        out->memory->info.flags |= TOW_BUFFER_READ_ONLY;
    return read_tensor(&hold->managed->tensor, name, out);
}

static bool take_capsule(PyObject *capsule, const char *name, tpy_hold *hold) {
    if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
        hold->managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
        return PyCapsule_SetName(capsule, "used_dltensor_versioned") == 0;
    }
    if (PyCapsule_IsValid(capsule, "dltensor")) {
        hold->legacy = PyCapsule_GetPointer(capsule, "dltensor");
        return PyCapsule_SetName(capsule, "used_dltensor") == 0;
    }
    return tpy_fail(PyExc_TypeError, "%s gave %R, which is not an unused DLPack capsule", name, capsule);
}

/* The stream for the producer to order its work on: its own if that is known, which costs nothing. */
static bool choose_foreign_stream(tpy_memory *memory, int32_t device_type, int32_t device, tow_stream *stream,
                                  tpy_foreign_stream *out_foreign) {
    tow_backend backend = device_type == TOW__DLPACK_ROCM ? TOW_BACKEND_HIP : TOW_BACKEND_CUDA;
    if (!tpy_framework_stream(memory->framework, backend, device, out_foreign))
        return false;
    if (out_foreign->native)
        return true;
    /* On the CPU back end a stream's handle would mean nothing to the producer. */
    tow_runtime_info runtime = {.size = sizeof runtime};
    if (!TPY_BLOCKING(tow_runtime_query(NULL, &runtime)))
        return false;
    if (runtime.backend != backend)
        return tpy_fail(
            PyExc_ValueError,
            "an array is on a %s device, but Towpath is using another back end; see `towpath info`",
            backend == TOW_BACKEND_HIP ? "ROCm" : "CUDA");
    if ((!stream || tow_stream_device(stream) != device) &&
        !TPY_BLOCKING(tpy_runtime_stream(device, TPY_ROLE_MAIN, &stream)))
        return false;
    *out_foreign = memory->arrival = tpy_foreign_stream_at(device, tow_stream_native(stream));
    return true;
}

static PyObject *ask_for_capsule(PyObject *object, const char *name, tow_stream *stream, tpy_memory *memory) {
    PyObject *place = tpy_hook("dlpack_device", "(Os)", object, name);
    int device_type, device;
    bool ok =
        place && PyArg_ParseTuple(place, "ii", &device_type, &device) && check_device_type(device_type, name);
    Py_XDECREF(place);
    if (!ok)
        return NULL;
    if (!is_gpu(device_type))
        return tpy_hook("dlpack_capsule", "(OO)", object, Py_None);
    tpy_foreign_stream foreign;
    if (!choose_foreign_stream(memory, device_type, device, stream, &foreign))
        return NULL;
    /* DLPack calls the legacy stream 1 on CUDA, and 0 on ROCm. */
    bool is_zero = device_type == TOW__DLPACK_ROCM && foreign.native == TOW_NATIVE_LEGACY;
    return tpy_hook("dlpack_capsule", "(ON)", object, PyLong_FromVoidPtr(is_zero ? NULL : foreign.native));
}

/* `method` keeps the name from one call to the next. */
static PyObject *ask(PyObject *object, PyObject **method, const char *method_name) {
    if (!*method && !(*method = PyUnicode_InternFromString(method_name)))
        return NULL;
    return PyObject_CallMethodObjArgs(object, *method, NULL);
}

static bool ask_number(PyObject *object, PyObject **method, const char *method_name, uint64_t *out_number) {
    PyObject *answer = ask(object, method, method_name);
    *out_number = answer ? PyLong_AsUnsignedLongLong(answer) : 0;
    Py_XDECREF(answer);
    return !PyErr_Occurred();
}

/* Holding a tensor does not hold its bytes, and its storage may have been shrunk beneath it. */
static bool hold_storage(PyObject *object, const char *name, tpy_memory *memory) {
    static PyObject *untyped_storage, *data_ptr, *nbytes;
    memory->hold->object = Py_NewRef(object);
    if (memory->info.bytes == 0)
        return true;
    PyObject *storage = memory->hold->storage = ask(object, &untyped_storage, "untyped_storage");
    uint64_t start, bytes;
    if (!storage || !ask_number(storage, &data_ptr, "data_ptr", &start) ||
        !ask_number(storage, &nbytes, "nbytes", &bytes))
        return false;
    uint64_t offset = (uintptr_t)memory->info.address - start;
    return (start && offset <= bytes && memory->info.bytes <= bytes - offset) ||
           tpy_fail(PyExc_ValueError, "the items of %s lie outside its storage, which was freed or shrunk",
                    name);
}

static bool refuse_if(PyObject *object, PyObject **method, const char *method_name, const char *name,
                      const char *cure) {
    PyObject *answer = ask(object, method, method_name);
    bool is_plain = answer == Py_False;
    if (answer && !is_plain)
        tpy_fail(PyExc_ValueError,
                 "the memory of %s does not hold its values, since %s() is true; call %s() first", name,
                 method_name, cure);
    Py_XDECREF(answer);
    return is_plain;
}

/* DLPack cannot say that a view's signs are yet to be flipped, and PyTorch hands over such views all the
 * same. */
static bool check_signs(PyObject *object, const char *name, tow_dlpack_type type) {
    enum {
        COMPLEX = 5
    };
    static PyObject *is_neg, *is_conj;
    return refuse_if(object, &is_neg, "is_neg", name, "resolve_neg") &&
           (type.code != COMPLEX || refuse_if(object, &is_conj, "is_conj", name, "resolve_conj"));
}

/* The table's cheaper function holds nothing and cannot say "read-only", which no tensor of PyTorch's is. */
static bool read_torch_tensor(PyObject *object, const char *name, tpy_operand *out) {
    tpy_memory *memory = out->memory;
    tow__dlpack_tensor tensor;
    if (memory->framework->exchange->describe_object(object, &tensor) != 0 ||
        !read_tensor(&tensor, name, out) || !check_signs(object, name, tensor.dtype))
        return false;
    return hold_storage(object, name, memory);
}

bool tpy_foreign_read_dlpack(PyObject *object, const char *name, tow_stream *stream, tpy_operand *out) {
    const tpy_framework *framework = out->memory->framework;
    tpy_hold *hold = out->memory->hold;
    if (framework->is_torch && framework->exchange && framework->exchange->describe_object)
        return read_torch_tensor(object, name, out);
    if (framework->exchange) {
        if (framework->exchange->export_object(object, &hold->managed) != 0)
            return false;
    } else {
        PyObject *capsule = PyCapsule_CheckExact(object) ? Py_NewRef(object)
                                                         : ask_for_capsule(object, name, stream, out->memory);
        bool taken = capsule && take_capsule(capsule, name, hold);
        Py_XDECREF(capsule);
        if (!taken)
            return false;
    }
    if (!read_held(name, out))
        return false;
    return !framework->is_torch ||
           (check_signs(object, name, (hold->managed ? hold->managed->tensor : hold->legacy->tensor).dtype) &&
            hold_storage(object, name, out->memory));
}
