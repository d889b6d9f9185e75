#include "base/ram.h"

#include "base/cgroup.h"
#include "base/heap.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    ARRAY_ALIGNMENT = 256,
    HUGE_PAGE_BYTES = 2 << 20,
};

uint64_t tow__ram_total_bytes(void) {
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

uint64_t tow__ram_free_bytes(void) {
    return (uint64_t)sysconf(_SC_AVPHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

uint64_t tow__ram_usable_bytes(const char *root) {
    uint64_t total = tow__ram_total_bytes(), limit = tow__cgroup_memory_bytes(root);
    return limit < total ? limit : total;
}

void *tow__ram_allocate(size_t bytes) {
    if (bytes / HUGE_PAGE_BYTES < 2)
        return tow__heap_allocate_aligned(ARRAY_ALIGNMENT, bytes);
    /* A strided copy touches a new small page with nearly every row. The advice may be ignored. */
    void *block = tow__heap_allocate_aligned(HUGE_PAGE_BYTES, bytes);
    if (block)
        (void)madvise(block, bytes - bytes % HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return block;
}
