/* The host's memory. */
#ifndef TOW_BASE_RAM_H
#define TOW_BASE_RAM_H

#include <stddef.h>
#include <stdint.h>

uint64_t tow__ram_total_bytes(void);
uint64_t tow__ram_free_bytes(void);

/* The host's memory, or the container's limit if that is less. `root` is as in cgroup.h. */
uint64_t tow__ram_usable_bytes(const char *root);

/* tow__heap_allocate_aligned() for arrays: aligned to 256, and on huge pages if it is large. */
void *tow__ram_allocate(size_t bytes);

#endif
