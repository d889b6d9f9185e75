#include "merge.h"
#include "runtime.h"

#include <stdlib.h>
#include <string.h>

/* Fewer are left alone, so that a plain copy pays nothing. */
enum {
    FEWEST_OPERANDS = 16,
    /* No shorter gap can hide a page that is not mapped. */
    LONGEST_GAP_BYTES = (2 << 20) - 1,
};

typedef struct candidate {
    uintptr_t kind[6]; /* all that decides how its memory is wrapped and ordered */
    uintptr_t begin;
    tpy_operand *operand;
} candidate;

static candidate describe(tpy_operand *operand) {
    const tpy_memory *memory = operand->memory;
    return (candidate){
        {(uintptr_t)memory->framework, memory->info.flags, memory->claims_device,
         (uintptr_t)memory->claimed_device, (uintptr_t)memory->named_stream,
         (uintptr_t)memory->arrival.native},
        (uintptr_t)memory->info.address,
        operand,
    };
}

static int compare(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    int by_kind = memcmp(a->kind, b->kind, sizeof a->kind);
    return by_kind ? by_kind : (a->begin > b->begin) - (a->begin < b->begin);
}

/* `*allocation_end` is that of the first's allocation, or 0 until the driver has been asked. */
static bool belongs_with(const candidate *first, const candidate *later, uintptr_t *allocation_end) {
    const tpy_memory *whole = first->operand->memory;
    uintptr_t end = first->begin + whole->info.bytes;
    if (memcmp(first->kind, later->kind, sizeof first->kind) != 0)
        return false;
    if (later->begin < end)
        return true;
    if (!whole->claims_device || later->begin - end > LONGEST_GAP_BYTES)
        return false;
    if (*allocation_end == 0) {
        tow_buffer_info info = {.size = sizeof info};
        tpy_leave_python();
        (void)tow_allocation_query(NULL, whole->info.address, &info); /* a failure will show in the wrap */
        tpy_return_to_python(TOW_OK);
        *allocation_end = info.bytes > 0 ? (uintptr_t)info.address + info.bytes : end;
    }
    return later->begin + later->operand->memory->info.bytes <= *allocation_end;
}

static void absorb(tpy_memory *whole, tpy_operand *part) {
    tpy_memory *memory = part->memory;
    uint64_t shift = (uintptr_t)memory->info.address - (uintptr_t)whole->info.address;
    if (whole->info.bytes < shift + memory->info.bytes)
        whole->info.bytes = shift + memory->info.bytes;

    memory->hold->also = whole->hold;
    whole->hold = memory->hold;
    memory->hold = NULL;
    tpy_memory_release(memory);
    part->memory = tpy_memory_retain(whole);
    part->view.offset = (int64_t)((uint64_t)part->view.offset + shift);
}

bool tpy_operands_merge(tpy_operand *operands, size_t count) {
    if (count < FEWEST_OPERANDS)
        return true;
    candidate *list = tpy_allocate(count, sizeof *list), *end = list;
    if (!list)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!operands[i].memory->buffer && operands[i].memory->info.bytes > 0)
            *end++ = describe(&operands[i]);
    qsort(list, (size_t)(end - list), sizeof *list, compare);
    for (const candidate *first = list, *next; first < end; first = next) {
        uintptr_t allocation_end = 0;
        for (next = first + 1; next < end && belongs_with(first, next, &allocation_end); next++)
            absorb(first->operand->memory, next->operand);
    }
    free(list);
    return true;
}
