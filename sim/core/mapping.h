/* Virtual memory management: physical memory, reserved addresses, and mappings between them. */
#ifndef SIM_CORE_MAPPING_H
#define SIM_CORE_MAPPING_H

#include "sim/core/pool.h"

#define SIM_MAPPING_GRANULE (UINT64_C(2) << 20)

sim_code sim_physical_create(uint64_t *out_handle, uint64_t bytes, const sim_placement *placement);
sim_code sim_physical_retain(uint64_t *out_handle, uint64_t address);
sim_code sim_physical_release(uint64_t handle);

sim_code sim_mapping_reserve(uint64_t *out_address, uint64_t bytes, uint64_t alignment);
sim_code sim_mapping_unreserve(uint64_t address, uint64_t bytes);
/* Finds the reserved range around `address`, and leaves the outputs alone if there is none. */
void sim_mapping_find_reservation(uint64_t address, uint64_t *out_start, uint64_t *out_bytes);
sim_code sim_mapping_map(uint64_t address, uint64_t bytes, uint64_t offset, uint64_t handle);
sim_code sim_mapping_unmap(uint64_t address, uint64_t bytes);
sim_code sim_mapping_set_access(uint64_t address, uint64_t bytes, const sim_grant *grants, size_t count);
sim_code sim_mapping_get_access(unsigned long long *out_flags, const sim_location *location,
                                uint64_t address);

#endif
