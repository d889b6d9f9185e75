#include "operand.h"

#include "array.h"
#include "foreign.h"
#include "merge.h"
#include "recent.h"

#include <stdlib.h>

bool tpy_operand_read(PyObject *object, const char *name, tow_stream *stream, tpy_operand *out) {
    if (Py_TYPE(object) != tpy_array_type)
        return tpy_foreign_read(object, name, stream, out);
    const tpy_operand *own = &((tpy_array *)object)->operand;
    out->memory = tpy_memory_retain(own->memory);
    out->dtype = own->dtype;
    tpy_view_assign(&out->view, &own->view);
    return true;
}

static tpy_need need_of(const tpy_memory *memory) {
    if (memory->buffer)
        return memory->info.backend == TOW_BACKEND_CPU ? TPY_NEED_NOTHING : TPY_NEED_DEVICE;
    if (memory->claims_device)
        return TPY_NEED_DEVICE;
    return memory->framework->current_stream ? TPY_NEED_ADVICE : TPY_NEED_NOTHING;
}

static tow_status wrap_as(tow_runtime *runtime, tpy_memory *memory, bool hands_over) {
    /* A framework knows where its memory is, also what it allocates in a capture, which the driver does not.
     */
    bool is_trusted =
        memory->claims_device && memory->framework->current_stream && memory->claimed_device >= 0;
    tow_wrap_options options = {
        .size = sizeof options,
        .flags = memory->info.flags | (is_trusted ? TOW_BUFFER_ON_DEVICE : 0),
        .release = hands_over ? tpy_hold_queue : NULL,
        .context = memory->hold,
        .device = is_trusted ? memory->claimed_device : 0,
    };
    TPY_TRY(tow_buffer_wrap(runtime, memory->info.address, memory->info.bytes, &options, &memory->buffer));
    if (hands_over)
        memory->hold = NULL;
    return tow_buffer_query(memory->buffer, &memory->info);
}

static tow_status wrap_one(tow_runtime *runtime, tpy_memory *memory, tpy_term term) {
    bool is_held = term == TPY_HOLDING || (memory->claims_device && !memory->is_borrowed);
    TPY_TRY(wrap_as(runtime, memory, is_held));
    if (is_held || memory->is_borrowed || term == TPY_BLOCKING_COPY ||
        memory->info.memory == TOW_MEMORY_PAGEABLE)
        return TOW_OK;
    /* It has turned out to be pinned, so the copy will outlast the call. */
    tow_buffer_free(memory->buffer);
    memory->buffer = NULL;
    return wrap_as(runtime, memory, true);
}

/* See borrow.h. CuPy's pool cannot be told of a stream, but the default one is ordered with all its blocking
 * streams. */
static bool choose_to_borrow(tpy_memory *memory, tpy_term term) {
    const tpy_framework *framework = memory->framework;
    if (term == TPY_HOLDING || !memory->claims_device || !framework->current_stream)
        return true;
    tpy_foreign_stream foreign = {0};
    if (!framework->is_torch && term == TPY_BLOCKING_COPY &&
        !tpy_framework_stream(framework, memory->claimed_backend, memory->claimed_device, &foreign))
        return false;
    memory->is_borrowed = framework->is_torch || foreign.native == TOW_NATIVE_LEGACY;
    return true;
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
    if (!tpy_operands_merge(operands, count))
        return false;
    bool any_unwrapped = false;
    for (size_t i = 0; i < count; i++) {
        tpy_memory *memory = operands[i].memory;
        if (!memory->buffer && !choose_to_borrow(memory, term))
            return false;
        if (!memory->buffer && memory->is_borrowed)
            memory->buffer = tpy_recent_find(&memory->info, memory->claimed_device);
        tpy_need need = need_of(memory);
        least = need > least ? need : least;
        any_unwrapped |= !memory->buffer;
        operands[i].view.buffer = memory->buffer;
    }
    if (!any_unwrapped)
        return true;
    if (!TPY_BLOCKING(wrap_all(operands, count, least, term)))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!check_claim(operands[i].memory))
            return false;
        if (operands[i].memory->is_borrowed && count <= TPY_RECENT_ENTRIES &&
            tpy_recent_keep(operands[i].memory->buffer, &operands[i].memory->info))
            tpy_hold_wake();
    }
    return true;
}

static tow_status poll_runtimes(void) {
    tpy_runtime_poll();
    return TOW_OK;
}

void tpy_operands_release(tpy_operand *operands, size_t count) {
    bool frees_export = false;
    for (size_t i = 0; i < count; i++) {
        const tpy_memory *memory = operands[i].memory;
        frees_export |= memory && memory->references == 1 &&
                        ((memory->framework && !memory->hold) || memory->is_file) &&
                        memory->info.memory == TOW_MEMORY_PAGEABLE;
        tpy_memory_release(operands[i].memory);
    }
    /* A file or an mmap cannot close, nor a bytearray grow, until it is let go of. So that is not left for
     * later. */
    if (frees_export)
        (void)TPY_BLOCKING(poll_runtimes());
    tpy_hold_drop_queued();
}
