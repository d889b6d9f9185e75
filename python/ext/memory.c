/* The memory beneath an operand. */
#include "operand.h"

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
    if (buffer && !tpy_check(tow_buffer_query(buffer, &memory->info))) {
        tpy_memory_release(memory);
        return NULL;
    }
    memory->is_file = memory->info.memory == TOW_MEMORY_FILE;
    memory->info.memory = memory->is_file ? TOW_MEMORY_PAGEABLE : memory->info.memory;
    return memory;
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

bool tpy_memory_place(tpy_memory *memory, bool was_read, const tow__import *found) {
    if (!was_read)
        return tpy_fail(PyExc_ValueError, "%s", found->message);
    memory->info.address = found->address;
    memory->info.bytes = found->bytes;
    return true;
}
