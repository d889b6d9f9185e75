#include "operand.h"

#include "array.h"
#include "foreign.h"
#include "merge.h"
#include "recent.h"

#include <stdlib.h>

tpy_memory *tpy_memory_adopt(tow_buffer *buffer) {
    tpy_memory *memory = tpy_allocate(1, sizeof *memory);
    if (!memory) {
        tow_buffer_free(buffer);
        return NULL;
    }
    memory->references = 1;
    memory->buffer = buffer;
    memory->info.size = sizeof memory->info;
    if (!buffer || tpy_check(tow_buffer_query(buffer, &memory->info)))
        return memory;
    tpy_memory_release(memory);
    return NULL;
}

tpy_memory *tpy_memory_retain(tpy_memory *memory) {
    atomic_fetch_add_explicit(&memory->references, 1, memory_order_relaxed);
    return memory;
}

void tpy_memory_release(tpy_memory *memory) {
    if (!memory || atomic_fetch_sub_explicit(&memory->references, 1, memory_order_acq_rel) != 1)
        return;
    if (memory->framework && memory->buffer && !memory->hold)
        tpy_hold_expect();
    tow_buffer_free(memory->buffer);
    tpy_hold_drop(memory->hold);
    free(memory);
}

bool tpy_memory_is_read_only(const tpy_memory *memory) {
    return memory->info.flags & TOW_BUFFER_READ_ONLY;
}

bool tpy_memory_is_on_gpu(const tpy_memory *memory) {
    return memory->info.memory == TOW_MEMORY_DEVICE && memory->info.backend != TOW_BACKEND_CPU;
}

bool tpy_operand_read(PyObject *object, const char *name, tow_stream *stream, tpy_operand *out) {
    if (Py_TYPE(object) != tpy_array_type)
        return tpy_foreign_read(object, name, stream, out);
    *out = ((tpy_array *)object)->operand;
    tpy_memory_retain(out->memory);
    return true;
}

static tpy_need need_of(const tpy_memory *memory) {
    if (memory->buffer)
        return memory->info.backend == TOW_BACKEND_CPU ? TPY_NEED_NOTHING : TPY_NEED_DEVICE;
    if (memory->claims_device)
        return TPY_NEED_DEVICE;
    return memory->framework->current_stream ? TPY_NEED_ADVICE : TPY_NEED_NOTHING;
}

static tow_status wrap_one(tow_runtime *runtime, tpy_memory *memory, tpy_term term) {
    bool hands_over = term == TPY_BEYOND_RETURN || memory->claims_device;
    tow_wrap_options options = {
        .size = sizeof options,
        .flags = memory->info.flags,
        .release = hands_over ? tpy_hold_queue : NULL,
        .context = memory->hold,
    };
    TPY_TRY(tow_buffer_wrap(runtime, memory->info.address, memory->info.bytes, &options, &memory->buffer));
    if (hands_over)
        memory->hold = NULL;
    return tow_buffer_query(memory->buffer, &memory->info);
}

static tow_status wrap_all(tpy_operand *operands, size_t count, tpy_need need, tpy_term term) {
    tow_runtime *runtime;
    TPY_TRY(tpy_runtime_for(need, &runtime));
    for (size_t i = 0; i < count; i++) {
        if (!operands[i].memory->buffer)
            TPY_TRY(wrap_one(runtime, operands[i].memory, term));
        operands[i].view.buffer = operands[i].memory->buffer;
    }
    return TOW_OK;
}

/* The CPU would crash on an address that only claims to be a device's. */
static bool check_claim(const tpy_memory *memory) {
    if (!memory->claims_device || memory->info.bytes == 0 || memory->info.memory != TOW_MEMORY_PAGEABLE)
        return true;
    if (memory->info.backend == TOW_BACKEND_CPU)
        return tpy_fail(PyExc_ValueError,
                        "an array is on a GPU, but Towpath is using the CPU back end; see `towpath info`");
    return tpy_fail(PyExc_ValueError,
                    "an array claims to be on a GPU, but the driver does not know its address, %p",
                    memory->info.address);
}

bool tpy_operands_wrap(tpy_operand *operands, size_t count, tpy_need least, tpy_term term) {
    bool any_unwrapped = false;
    for (size_t i = 0; i < count; i++) {
        tpy_need need = need_of(operands[i].memory);
        least = need > least ? need : least;
        any_unwrapped |= !operands[i].memory->buffer;
    }
    if (!any_unwrapped)
        return true;
    if (!tpy_operands_merge(operands, count) || !TPY_BLOCKING(wrap_all(operands, count, least, term)))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!check_claim(operands[i].memory))
            return false;
        tpy_recent_keep(operands[i].memory);
    }
    return true;
}

void tpy_operands_release(tpy_operand *operands, size_t count) {
    for (size_t i = 0; i < count; i++)
        tpy_memory_release(operands[i].memory);
    tpy_hold_drop_queued();
}

int64_t tpy_view_items(const tow_view *view) {
    uint64_t items = 1; /* may wrap around on the way to an extent of 0 */
    for (int32_t axis = 0; axis < view->rank; axis++)
        items *= (uint64_t)view->shape[axis];
    return (int64_t)items;
}

bool tpy_view_span(const tow_view *view, int64_t *out_lowest, int64_t *out_end) {
    int64_t lowest = 0, end = view->item_size, bytes = view->item_size, distance;
    bool overflow = false, empty = false;
    for (int32_t axis = 0; axis < view->rank; axis++) {
        empty |= view->shape[axis] == 0;
        overflow |= __builtin_mul_overflow(bytes, view->shape[axis], &bytes);
        overflow |= __builtin_mul_overflow(view->strides[axis], view->shape[axis] - 1, &distance);
        int64_t *edge = distance < 0 ? &lowest : &end;
        overflow |= __builtin_add_overflow(*edge, distance, edge);
    }
    *out_lowest = empty ? 0 : lowest;
    *out_end = empty ? 0 : end;
    return empty || !(overflow || __builtin_sub_overflow(end, lowest, &distance));
}

bool tpy_view_is_dense(const tow_view *view, char order) {
    if (tpy_view_items(view) == 0)
        return true;
    int64_t expected = view->item_size;
    for (int32_t i = 0; i < view->rank; i++) {
        int32_t axis = order == 'F' ? i : view->rank - 1 - i;
        if (view->shape[axis] > 1 && view->strides[axis] != expected)
            return false;
        expected *= view->shape[axis];
    }
    return true;
}
