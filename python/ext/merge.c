#include "merge.h"

#include <stdlib.h>
#include <string.h>

/* Fewer are left alone, so that a plain copy pays nothing. */
enum {
    FEWEST_OPERANDS = 16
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

/* Arrays that merely touch may lie in two allocations. */
static bool belongs_with(const candidate *first, const candidate *later) {
    return memcmp(first->kind, later->kind, sizeof first->kind) == 0 &&
           later->begin - first->begin < first->operand->memory->info.bytes;
}

static void absorb(tpy_memory *whole, tpy_operand *part) {
    tpy_memory *memory = part->memory;
    uint64_t shift = (uintptr_t)memory->info.address - (uintptr_t)whole->info.address;
    if (whole->info.bytes < shift + memory->info.bytes)
        whole->info.bytes = shift + memory->info.bytes;
    whole->tensor = NULL;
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
    for (const candidate *first = list, *next; first < end; first = next)
        for (next = first + 1; next < end && belongs_with(first, next); next++)
            absorb(first->operand->memory, next->operand);
    free(list);
    return true;
}
