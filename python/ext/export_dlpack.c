/* An Array's __dlpack__() and __dlpack_device__(). */
#include "array.h"

#include <stdlib.h>

typedef struct exported {
    union {
        tow__dlpack_managed managed;
        tow__dlpack_legacy legacy;
    };
    tpy_loan loan;
    int64_t axes[]; /* the shape, then the strides */
} exported;

static void end_managed(tow__dlpack_managed *managed) {
    exported *self = managed->manager_ctx;
    tpy_loan_end(&self->loan);
    free(self);
}

static void end_legacy(tow__dlpack_legacy *legacy) {
    exported *self = legacy->manager_ctx;
    tpy_loan_end(&self->loan);
    free(self);
}

/* A consumer renames the capsule that it takes. */
static void end_if_unused(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
        end_managed(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
    else if (PyCapsule_IsValid(capsule, "dltensor"))
        end_legacy(PyCapsule_GetPointer(capsule, "dltensor"));
}

static int32_t gpu_type(const tpy_memory *memory) {
    return memory->info.backend == TOW_BACKEND_HIP ? TOW__DLPACK_ROCM : TOW__DLPACK_CUDA;
}

PyObject *tpy_array_dlpack_device(tpy_array *self, PyObject *Py_UNUSED(unused)) {
    const tpy_memory *memory = self->operand.memory;
    if (tpy_memory_is_on_gpu(memory))
        return Py_BuildValue("ii", gpu_type(memory), memory->info.device);
    if (memory->info.memory != TOW_MEMORY_PINNED || memory->info.backend == TOW_BACKEND_CPU)
        return Py_BuildValue("ii", TOW__DLPACK_CPU, 0);
    return Py_BuildValue(
        "ii", memory->info.backend == TOW_BACKEND_HIP ? TOW__DLPACK_ROCM_HOST : TOW__DLPACK_CUDA_HOST, 0);
}

/* What towpath._exports has decided to hand over. */
typedef struct offer {
    tpy_consumer consumer;
    tow_dlpack_type type;
    int device_type;
    int is_versioned;
    bool is_copy;
} offer;

static void describe(const tpy_operand *operand, const offer *terms, int64_t *axes,
                     tow__dlpack_tensor *tensor) {
    const tow_view *view = &operand->view;
    bool on_gpu = tpy_memory_is_on_gpu(operand->memory);
    /* The offset goes in the pointer, since several consumers ignore byte_offset. */
    *tensor = (tow__dlpack_tensor){
        .data = tpy_view_items(view) > 0 ? tow_view_address(view) : NULL,
        .device_type = terms->device_type,
        .device_id = on_gpu ? operand->memory->info.device : 0,
        .ndim = view->rank,
        .dtype = terms->type,
        .shape = axes,
        .strides = axes + view->rank,
    };
    for (int32_t axis = 0; axis < view->rank; axis++) {
        axes[axis] = view->shape[axis];
        axes[view->rank + axis] = view->strides[axis] / view->item_size;
    }
}

static PyObject *make_capsule(const tpy_operand *operand, const offer *terms) {
    bool versioned = terms->is_versioned;
    exported *self = tpy_allocate(1, sizeof *self + sizeof(int64_t) * 2 * (size_t)operand->view.rank);
    if (!self || !tpy_loan_begin(&self->loan, operand, terms->consumer)) {
        free(self);
        return NULL;
    }
    if (versioned)
        self->managed = (tow__dlpack_managed){
            .major = TOW__DLPACK_MAJOR,
            .minor = TOW__DLPACK_MINOR,
            .manager_ctx = self,
            .deleter = end_managed,
            .flags = (tpy_memory_is_read_only(operand->memory) ? TOW__DLPACK_READ_ONLY : 0) |
                     (terms->is_copy ? TOW__DLPACK_IS_COPIED : 0),
        };
    else
        self->legacy = (tow__dlpack_legacy){.manager_ctx = self, .deleter = end_legacy};
    describe(operand, terms, self->axes, versioned ? &self->managed.tensor : &self->legacy.tensor);
    PyObject *capsule = PyCapsule_New(self, versioned ? "dltensor_versioned" : "dltensor", end_if_unused);
    if (!capsule) {
        tpy_loan_end(&self->loan);
        free(self);
    }
    return capsule;
}

PyObject *tpy_array_dlpack(tpy_array *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
    PyObject *stream = Py_None, *version = Py_None, *device = Py_None, *copy = Py_None, *capsule = NULL;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|$OOOO:__dlpack__", names, &stream, &version,
                                     &device, &copy))
        return NULL;
    PyObject *plan = tpy_hook("plan_dlpack", "(OOOOO)", self, stream, version, device, copy);
    tpy_array *array;
    int kind;
    unsigned long long native;
    offer terms;
    if (plan &&
        PyArg_ParseTuple(plan, "O!iKpi(bbH)", tpy_array_type, &array, &kind, &native, &terms.is_versioned,
                         &terms.device_type, &terms.type.code, &terms.type.bits, &terms.type.lanes)) {
        terms.consumer = (tpy_consumer){kind, (void *)(uintptr_t)native};
        terms.is_copy = array != self;
        capsule = make_capsule(&array->operand, &terms);
    }
    Py_XDECREF(plan);
    return capsule;
}
