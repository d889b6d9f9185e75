#include "host/demote.h"

#if defined(__x86_64__)

#include "host/loops/loops.h"

#include <cpuid.h>
#include <stdatomic.h>

bool tow__host_can_demote(void) {
    /* Asking leaves a virtual machine, which takes microseconds. */
    static atomic_int known = -1;
    int answer = atomic_load_explicit(&known, memory_order_relaxed);
    if (answer < 0) {
        unsigned a, b, c, d;
        answer = __get_cpuid_count(7, 0, &a, &b, &c, &d) && (c & bit_CLDEMOTE);
        atomic_store_explicit(&known, answer, memory_order_relaxed);
    }
    return answer;
}

void tow__host_demote(uint64_t address, uint64_t bytes) {
    for (uint64_t line = address - address % TOW__LINE_BYTES; line < address + bytes; line += TOW__LINE_BYTES)
        __asm__ volatile("cldemote (%0)" : : "r"(line) : "memory");
}

#else

bool tow__host_can_demote(void) {
    return false;
}

void tow__host_demote(uint64_t address, uint64_t bytes) {
    (void)address, (void)bytes;
}

#endif
