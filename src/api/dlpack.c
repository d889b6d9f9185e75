/* DLPack tensors in and out. */
#include "api/runtime.h"
#include "api/use.h"
#include "base/heap.h"
#include "memory/allocate.h"
#include "memory/wrap.h"
#include "order/export.h"
#include "protocols/import.h"

#include <inttypes.h>

static tow_status item_size_of(tow_dlpack_type type, const char *name, int64_t *out_size) {
    int64_t bits = (int64_t)type.bits * type.lanes;
    if (bits == 0 || bits % 8 != 0)
        return tow__fail(bits == 0 ? TOW_ERROR_ARGUMENT : TOW_ERROR_UNSUPPORTED,
                         "%s has %u lanes of %u bits, but an item is one or more whole bytes", name,
                         type.lanes, type.bits);
    *out_size = bits / 8;
    return TOW_OK;
}

static tow_status check_backend(const tow_runtime *runtime, int32_t device_type) {
    tow_backend needed;
    switch (device_type) {
    case TOW__DLPACK_CPU:
    case TOW__DLPACK_CUDA_HOST:
    case TOW__DLPACK_ROCM_HOST:
        return TOW_OK;
    case TOW__DLPACK_CUDA:
    case TOW__DLPACK_CUDA_MANAGED:
        needed = TOW_BACKEND_CUDA;
        break;
    case TOW__DLPACK_ROCM:
        needed = TOW_BACKEND_HIP;
        break;
    default:
        return tow__fail(TOW_ERROR_UNSUPPORTED,
                         "the tensor's device type is %d, which is not CPU, CUDA or ROCm", device_type);
    }
    if (needed == runtime->backend->kind)
        return TOW_OK;
    return tow__fail(TOW_ERROR_UNAVAILABLE, "the tensor is on a %s device, but the runtime's back end is %s",
                     needed == TOW_BACKEND_CUDA ? "CUDA" : "ROCm", runtime->backend->name);
}

static void call_deleter(void *context) {
    tow__dlpack_managed *managed = context;
    managed->deleter(managed);
}

/* The producer's work may be writing the tensor, even one that we may only read. */
static tow_status record_producer(const tow_view *view, tow_stream *ready_on) {
    tow__use use;
    tow__operation operation;
    tow__use_from_view(&use, view, TOW_WRITE);
    TOW__TRY(tow__operation_prepare(&operation, ready_on));
    TOW__TRY(tow__operation_begin(&operation, &use, 1, TOW__BEGIN_NO_WAIT));
    return tow__operation_end(&operation, NULL);
}

static bool is_on_gpu(const tow__dlpack_tensor *tensor) {
    return tensor->device_type == TOW__DLPACK_CUDA || tensor->device_type == TOW__DLPACK_ROCM;
}

static tow_status adopt(const tow__dlpack_tensor *tensor, const tow_view *view, tow_stream *ready_on) {
    if (is_on_gpu(tensor) && view->buffer->bytes > 0 && view->buffer->memory == TOW_MEMORY_PAGEABLE)
        return tow__fail(TOW_ERROR_ARGUMENT,
                         "the tensor claims to be on device %d, but the driver does not know %p",
                         tensor->device_id, tensor->data);
    TOW__TRY(tow__view_check(view, "the tensor", view->buffer->bytes, NULL));
    return ready_on ? record_producer(view, ready_on) : TOW_OK;
}

static tow_status import_tensor(tow_runtime *runtime, tow__dlpack_managed *managed, tow_stream *ready_on,
                                tow_view *out_view, tow_dlpack_type *out_type) {
    if (!managed || !out_view)
        return tow__fail(TOW_ERROR_ARGUMENT, "%s is null", managed ? "out_view" : "tensor");
    if (managed->major != TOW__DLPACK_MAJOR)
        return tow__fail(TOW_ERROR_UNSUPPORTED, "the tensor is of DLPack %u.%u, but only %d.x is understood",
                         managed->major, managed->minor, TOW__DLPACK_MAJOR);
    const tow__dlpack_tensor *tensor = &managed->tensor;
    tow_view view = {0};
    tow__import found;
    TOW__TRY(item_size_of(tensor->dtype, "the tensor's dtype", &view.item_size));
    if (!tow__import_dlpack(&view, "the tensor", tensor, &found))
        return tow__fail(TOW_ERROR_ARGUMENT, "%s", found.message);

    TOW__TRY(tow__runtime_resolve(&runtime));
    TOW__TRY(check_backend(runtime, tensor->device_type));

    if (ready_on)
        TOW__TRY(tow__stream_check(ready_on));
    uint64_t capture_id = 0;
    if (ready_on && is_on_gpu(tensor))
        TOW__TRY(tow__stream_capture_id(ready_on, &capture_id));
    tow_wrap_options options = {
        .flags = (tow__dlpack_is_writable(managed) ? 0 : TOW_BUFFER_READ_ONLY) |
                 (capture_id ? TOW_BUFFER_ON_DEVICE : 0),
        .device = tensor->device_id,
        .release = managed->deleter ? call_deleter : NULL,
        .context = managed,
    };
    TOW__TRY(tow__buffer_wrap(runtime, found.address, found.bytes, &options, "the tensor", &view.buffer));
    tow_status status = adopt(tensor, &view, ready_on);
    if (status != TOW_OK) {
        tow__buffer_unwrap(view.buffer);
        return status;
    }
    *out_view = view;
    if (out_type)
        *out_type = tensor->dtype;
    return TOW_OK;
}

tow_status tow_dlpack_import(tow_runtime *runtime, struct DLManagedTensorVersioned *tensor,
                             tow_stream *ready_on, tow_view *out_view, tow_dlpack_type *out_type) {
    return tow__api_return(
        __func__, import_tensor(runtime, (tow__dlpack_managed *)tensor, ready_on, out_view, out_type));
}

typedef struct exported_tensor {
    tow__dlpack_managed managed;
    int64_t axes[]; /* the shape, then the strides */
} exported_tensor;

static void end_export(tow__dlpack_managed *managed) {
    tow__export_free(managed->manager_ctx);
    tow__heap_free(managed);
}

static int32_t device_type_of(const tow_buffer *buffer) {
    tow_backend backend = buffer->runtime->backend->kind;
    if (backend == TOW_BACKEND_CPU || buffer->memory == TOW_MEMORY_PAGEABLE)
        return TOW__DLPACK_CPU;
    if (buffer->memory == TOW_MEMORY_PINNED)
        return backend == TOW_BACKEND_CUDA ? TOW__DLPACK_CUDA_HOST : TOW__DLPACK_ROCM_HOST;
    if (backend == TOW_BACKEND_HIP)
        return TOW__DLPACK_ROCM;
    return buffer->kind == TOW__POINTER_MANAGED ? TOW__DLPACK_CUDA_MANAGED : TOW__DLPACK_CUDA;
}

static tow_status check_expressible(const tow_view *view, bool empty, tow_dlpack_type type) {
    int64_t item_size;
    TOW__TRY(item_size_of(type, "type", &item_size));
    if (item_size != view->item_size)
        return tow__fail(TOW_ERROR_ARGUMENT, "type has items of %" PRId64 " bytes, but use.view of %" PRId64,
                         item_size, view->item_size);
    for (int32_t axis = 0; axis < view->rank && !empty; axis++)
        if (view->shape[axis] > 1 && view->strides[axis] % item_size != 0)
            return tow__fail(TOW_ERROR_UNSUPPORTED,
                             "axis %d has a stride of %" PRId64
                             " bytes, but DLPack counts in whole items of %" PRId64,
                             axis, view->strides[axis], item_size);
    return TOW_OK;
}

static tow_status export_tensor(tow_stream *consumer, const tow_use *use, tow_dlpack_type type,
                                struct DLManagedTensorVersioned **out_tensor) {
    if (!use || !out_tensor)
        return tow__fail(TOW_ERROR_ARGUMENT, "%s is null", use ? "out_tensor" : "use");
    tow__use checked;
    TOW__TRY(tow__use_read_for_export(&checked, use, consumer));
    const tow_view *view = use->view;
    bool empty = tow__region_is_empty(&checked.region);
    TOW__TRY(check_expressible(view, empty, type));

    exported_tensor *exported =
        tow__heap_allocate(1, sizeof *exported + sizeof(int64_t) * 2 * (size_t)view->rank);
    if (!exported)
        return TOW_ERROR_OUT_OF_MEMORY;
    tow_export *lent;
    tow_status status = tow__export_create(consumer, &checked, &lent);
    if (status != TOW_OK) {
        tow__heap_free(exported);
        return status;
    }
    int32_t device_type = device_type_of(view->buffer);
    exported->managed = (tow__dlpack_managed){
        .major = TOW__DLPACK_MAJOR,
        .minor = TOW__DLPACK_MINOR,
        .manager_ctx = lent,
        .deleter = end_export,
        .flags = checked.access & TOW_WRITE ? 0 : TOW__DLPACK_READ_ONLY,
        .tensor =
            {
                /* The offset goes in the pointer: several consumers ignore byte_offset. */
                .data = empty ? NULL : (void *)(view->buffer->address + (uint64_t)view->offset),
                .device_type = device_type,
                .device_id = device_type == TOW__DLPACK_CUDA || device_type == TOW__DLPACK_ROCM
                                 ? view->buffer->device
                                 : 0,
                .ndim = view->rank,
                .dtype = type,
                .shape = exported->axes,
                .strides = exported->axes + view->rank,
            },
    };
    for (int32_t axis = 0; axis < view->rank; axis++) {
        exported->axes[axis] = view->shape[axis];
        exported->axes[view->rank + axis] = view->strides[axis] / view->item_size;
    }
    *out_tensor = (struct DLManagedTensorVersioned *)&exported->managed;
    return TOW_OK;
}

tow_status tow_dlpack_export(tow_stream *consumer, const tow_use *use, tow_dlpack_type type,
                             struct DLManagedTensorVersioned **out_tensor) {
    return tow__api_return(__func__, export_tensor(consumer, use, type, out_tensor));
}
