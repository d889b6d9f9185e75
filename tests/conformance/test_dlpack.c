/* DLPack tensors in and out: geometry, flags, ownership, order, and what is refused. */
#include "protocols/dlpack.h"
#include "support/buffers.h"

#include <string.h>

typedef struct DLManagedTensorVersioned versioned;

static const tow_dlpack_type uint8_type = {1, 8, 1}, float_type = {2, 32, 1};
static float numbers[24];
static int deletions;

static void count_deletion(tow__dlpack_managed *managed) {
    (void)managed;
    deletions++;
}

static tow__dlpack_managed host_tensor(int32_t ndim, int64_t *shape, int64_t *strides) {
    return (tow__dlpack_managed){
        .major = 1,
        .minor = 3,
        .deleter = count_deletion,
        .tensor = {numbers, TOW__DLPACK_CPU, 0, ndim, float_type, shape, strides, 0},
    };
}

static tow_view imported(const scene *in, tow__dlpack_managed *managed, tow_stream *ready_on) {
    tow_view view;
    tow_dlpack_type type;
    CHECK_OK(tow_dlpack_import(in->runtime, (versioned *)managed, ready_on, &view, &type));
    CHECK(memcmp(&type, &managed->tensor.dtype, sizeof type) == 0);
    return view;
}

static tow__dlpack_managed *exported(tow_stream *consumer, const tow_view *view, tow_access access,
                                     tow_dlpack_type type) {
    versioned *tensor;
    CHECK_OK(tow_dlpack_export(consumer, &(tow_use){view, access}, type, &tensor));
    return (tow__dlpack_managed *)tensor;
}

static void let_go(const scene *in, const tow_view *view) {
    int before = deletions;
    tow_buffer_free(view->buffer);
    CHECK(deletions == before && runtime_waiting(in->runtime) == 0 && deletions == before + 1);
}

static void imports_follow_the_geometry(scene *in) {
    tow__dlpack_managed managed = host_tensor(3, (int64_t[]){2, 3, 4}, NULL);
    tow_view view = imported(in, &managed, TOW_HOST);
    CHECK(view.rank == 3 && view.item_size == 4 && view.strides[0] == 48 && view.strides[1] == 16);
    CHECK(tow_view_address(&view) == numbers && buffer_bytes(view.buffer).shape[0] == sizeof numbers);
    let_go(in, &view);

    managed = host_tensor(3, (int64_t[]){3, 1, 2}, (int64_t[]){-4, INT64_MAX, 2});
    managed.tensor.byte_offset = 9 * sizeof(float);
    managed.flags = TOW__DLPACK_READ_ONLY;
    view = imported(in, &managed, TOW_HOST);
    CHECK(tow_view_address(&view) == numbers + 9 && view.strides[0] == -16 && view.strides[2] == 8);
    CHECK(tow_buffer_address(view.buffer) == numbers + 1 && buffer_bytes(view.buffer).shape[0] == 44);
    CHECK_ERROR(tow_wait(TOW_HOST, &(tow_use){&view, TOW_WRITE}, 1), TOW_ERROR_ARGUMENT, "read-only");
    let_go(in, &view);

    managed.flags = TOW__DLPACK_IS_COPIED;
    view = imported(in, &managed, TOW_HOST);
    CHECK_ERROR(tow_wait(TOW_HOST, &(tow_use){&view, TOW_WRITE}, 1), TOW_ERROR_ARGUMENT, "read-only");
    let_go(in, &view);

    managed = host_tensor(0, NULL, NULL);
    managed.tensor.dtype.lanes = 3;
    view = imported(in, &managed, TOW_HOST);
    CHECK(view.rank == 0 && view.item_size == 12);
    let_go(in, &view);

    managed = host_tensor(2, (int64_t[]){5, 0}, NULL);
    managed.tensor.data = NULL;
    view = imported(in, &managed, TOW_HOST);
    CHECK(view.shape[0] == 5 && view.shape[1] == 0);
    let_go(in, &view);
}

#define CHECK_REFUSED(change, status, text)                                                              \
    do {                                                                                                 \
        tow__dlpack_managed bad = host_tensor(2, (int64_t[]){4, 6}, (int64_t[]){6, 1});                  \
        (change);                                                                                        \
        CHECK_ERROR(tow_dlpack_import(in->runtime, (versioned *)&bad, NULL, &view, NULL), status, text); \
    } while (0)

static void a_refused_tensor_stays_the_callers(scene *in) {
    tow_view view = {0};
    int before = deletions;
    tow_backend backend = test_backend();
    CHECK_REFUSED(bad.major = 2, TOW_ERROR_UNSUPPORTED, "DLPack 2.3");
    CHECK_REFUSED(bad.tensor.ndim = 33, TOW_ERROR_ARGUMENT, "ndim is 33");
    CHECK_REFUSED(bad.tensor.ndim = -1, TOW_ERROR_ARGUMENT, "ndim is -1");
    CHECK_REFUSED(bad.tensor.shape = NULL, TOW_ERROR_ARGUMENT, "shape is null");
    CHECK_REFUSED(bad.tensor.shape[1] = -6, TOW_ERROR_ARGUMENT, "-6");
    CHECK_REFUSED(bad.tensor.shape[0] = INT64_MAX, TOW_ERROR_ARGUMENT, "overflow");
    CHECK_REFUSED(bad.tensor.strides[0] = INT64_MIN, TOW_ERROR_ARGUMENT, "overflow");
    CHECK_REFUSED(bad.tensor.strides[0] = -(INT64_C(1) << 58), TOW_ERROR_ARGUMENT, "address space");
    CHECK_REFUSED(bad.tensor.byte_offset = UINT64_MAX, TOW_ERROR_ARGUMENT, "address space");
    CHECK_REFUSED(bad.tensor.data = NULL, TOW_ERROR_ARGUMENT, "data is null");
    CHECK_REFUSED(bad.tensor.dtype.bits = 4, TOW_ERROR_UNSUPPORTED, "4 bits");
    CHECK_REFUSED(bad.tensor.dtype.lanes = 0, TOW_ERROR_ARGUMENT, "0 lanes");
    CHECK_REFUSED(bad.tensor.device_type = 7, TOW_ERROR_UNSUPPORTED, "device type is 7");
    int32_t ours = backend == TOW_BACKEND_HIP ? TOW__DLPACK_ROCM : TOW__DLPACK_CUDA;
    CHECK_REFUSED(bad.tensor.device_type = TOW__DLPACK_ROCM + TOW__DLPACK_CUDA - ours, TOW_ERROR_UNAVAILABLE,
                  "back end");
    if (backend != TOW_BACKEND_CPU)
        CHECK_REFUSED(bad.tensor.device_type = ours, TOW_ERROR_ARGUMENT, "the driver does not know");
    CHECK_ERROR(tow_dlpack_import(in->runtime, NULL, NULL, &view, NULL), TOW_ERROR_ARGUMENT,
                "tensor is null");
    CHECK(runtime_waiting(in->runtime) == 0 && deletions == before && !view.buffer);
}

static void an_import_follows_the_producers_stream(scene *in) {
    tow__dlpack_managed *template = exported(TOW_HOST, &in->a, TOW_READ, uint8_type), managed = *template;
    template->deleter(template);
    managed.tensor.shape = (int64_t[]){SCENE_BYTES};
    managed.tensor.strides = NULL;
    managed.deleter = count_deletion;

    gate *held = gate_close(in->first);
    kernel_set(in->first, managed.tensor.data, 4, SCENE_BYTES);
    tow_view view = imported(in, &managed, in->first);
    scene_read(in->second, &in->b, &view);
    int before = deletions;
    tow_buffer_free(view.buffer);
    CHECK(gate_holds(in->second) && runtime_waiting(in->runtime) == 1 && deletions == before);
    gate_open(held);
    CHECK_HOLDS(&in->b, 4);
    CHECK(runtime_waiting(in->runtime) == 0 && deletions == before + 1);
}

static void exports_describe_the_view(scene *in) {
    static const int32_t device_types[][2] = {
        [TOW_BACKEND_CPU] = {TOW__DLPACK_CPU, TOW__DLPACK_CPU},
        [TOW_BACKEND_CUDA] = {TOW__DLPACK_CUDA, TOW__DLPACK_CUDA_HOST},
        [TOW_BACKEND_HIP] = {TOW__DLPACK_ROCM, TOW__DLPACK_ROCM_HOST},
    };
    for (int pinned = 0; pinned < 2; pinned++) {
        tow_view view;
        CHECK_OK(tow_view_dense(&view, pinned ? in->pinned.buffer : in->a.buffer, 4, 2, (int64_t[]){8, 10}));
        CHECK_OK(tow_view_slice(&view, 1, TOW_SLICE_OPEN, TOW_SLICE_OPEN, -2));
        tow__dlpack_managed *managed = exported(in->first, &view, pinned ? TOW_READ : TOW_WRITE, float_type);
        const tow__dlpack_tensor *tensor = &managed->tensor;
        CHECK(managed->major == 1 && managed->flags == (pinned ? TOW__DLPACK_READ_ONLY : 0));
        CHECK(tensor->device_type == device_types[test_backend()][pinned] && tensor->device_id == 0);
        CHECK(tensor->data == tow_view_address(&view) && tensor->byte_offset == 0 && tensor->ndim == 2);
        CHECK(tensor->shape[0] == 8 && tensor->shape[1] == 5 && tensor->strides[0] == 10 &&
              tensor->strides[1] == -2);

        tow_view back = imported(in, managed, in->first);
        CHECK(tow_view_address(&back) == tow_view_address(&view) && back.strides[1] == view.strides[1]);
        tow_buffer_free(back.buffer);
        CHECK_OK(tow_stream_synchronize(in->first));

        versioned *refused = NULL;
        tow_use use = {&view, TOW_READ};
        CHECK_ERROR(tow_dlpack_export(NULL, &use, uint8_type, &refused), TOW_ERROR_ARGUMENT,
                    "items of 1 bytes");
        view.strides[0] = 41;
        CHECK_ERROR(tow_dlpack_export(NULL, &use, float_type, &refused), TOW_ERROR_UNSUPPORTED,
                    "stride of 41");
        CHECK_ERROR(tow_dlpack_export(NULL, NULL, float_type, &refused), TOW_ERROR_ARGUMENT, "use is null");
        CHECK(!refused);
    }
}

static void an_export_is_ordered_both_ways_and_keeps_its_memory(scene *in) {
    gate *producer = gate_close(in->first);
    scene_write(in->first, &in->a, 6);
    tow__dlpack_managed *managed = exported(in->second, &in->a, TOW_READ, uint8_type);
    kernel_copy(in->second, tow_view_address(&in->b), managed->tensor.data, SCENE_BYTES);
    uint64_t used = pool_figures(in->runtime, TOW_MEMORY_DEVICE).used_bytes;
    scene_write(in->third, &in->a, 7);
    tow_buffer_free(in->a.buffer);
    in->a.buffer = NULL;
    CHECK(gate_holds(in->second) && pool_figures(in->runtime, TOW_MEMORY_DEVICE).used_bytes == used);
    managed->deleter(managed);
    CHECK_EQUAL(pool_figures(in->runtime, TOW_MEMORY_DEVICE).pending_bytes, SCENE_BYTES);
    gate_open(producer);
    CHECK_OK(tow_stream_synchronize(in->second));
    CHECK_HOLDS(&in->b, 6);
}

int main(void) {
    test_backend();
    SCENE_RUN(imports_follow_the_geometry);
    SCENE_RUN(a_refused_tensor_stays_the_callers);
    SCENE_RUN(an_import_follows_the_producers_stream);
    SCENE_RUN(exports_describe_the_view);
    SCENE_RUN(an_export_is_ordered_both_ways_and_keeps_its_memory);
    return 0;
}
