/* Memory that is not stream-ordered: plain, managed, pinned and registered. */
#ifndef SIM_CORE_MEMORY_H
#define SIM_CORE_MEMORY_H

#include "sim/core/block.h"
#include "sim/core/context.h"

/* `kind` is plain, managed or pinned. */
sim_code sim_memory_allocate(sim_block_kind kind, uint64_t *out_address, uint64_t bytes);
sim_code sim_memory_allocate_pitched(uint64_t *out_address, size_t *out_pitch, size_t width, size_t rows);
sim_code sim_memory_allocate_pinned(void **out_address, uint64_t bytes, unsigned flags, bool is_coherent);

/* No free protects a pending use, unless the vendor's frees wait or it is CUDA's runtime that frees. */
sim_code sim_memory_free(uint64_t address, bool is_pinned);

/* A block of any kind but mapped or registered, not yet allocated to anyone; null if there is no room. */
sim_block *sim_memory_take(sim_block_kind kind, int device, uint64_t bytes);
void sim_memory_discard(sim_block *block);

sim_code sim_memory_register(void *address, uint64_t bytes, bool is_read_only);
sim_code sim_memory_unregister(void *address);
sim_code sim_memory_device_pointer(uint64_t *out_address, const void *address);

/* Either output may be null. */
sim_code sim_memory_range(uint64_t *out_base, size_t *out_bytes, uint64_t address);
sim_code sim_memory_available(size_t *out_free, size_t *out_total);

void sim_memory_end_context(const sim_context *context);

#endif
