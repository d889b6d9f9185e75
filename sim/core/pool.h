/* The stream-ordered allocator. A freed block is given out again as early as the rules allow. */
#ifndef SIM_CORE_POOL_H
#define SIM_CORE_POOL_H

#include "sim/core/block.h"

/* As CUDA and HIP number them. */
typedef enum sim_pool_attribute {
    SIM_POOL_FOLLOWS_EVENTS = 1,
    SIM_POOL_IS_OPPORTUNISTIC,
    SIM_POOL_ADDS_WAITS,
    SIM_POOL_THRESHOLD,
    SIM_POOL_RESERVED,
    SIM_POOL_MOST_RESERVED,
    SIM_POOL_USED,
    SIM_POOL_MOST_USED,
    SIM_POOL_ATTRIBUTES
} sim_pool_attribute;

typedef struct sim_pool {
    void *handle; /* null once it is destroyed */
    uint64_t id;
    int device;
    bool is_default, is_on_host; /* A pool on the host gives pinned memory, and counts as device 0's. */
    uint8_t access[SIM_MAX_DEVICES];
    uint64_t attributes[SIM_POOL_ATTRIBUTES];
    LIST(sim_block *) spare; /* freed, as the calls so far say; the latest last */
} sim_pool;

/* How CUDA and HIP describe a place, and a grant to it. */
typedef struct sim_location {
    int type, id;
} sim_location;

typedef struct sim_grant {
    sim_location location;
    int flags;
} sim_grant;

/* The start of the properties of a pool, and of physical memory. */
typedef struct sim_placement {
    int type, handle_types;
    sim_location location;
} sim_placement;

sim_code sim_location_check(const sim_location *location);

/* Whether `owner`'s memory can be opened so. */
sim_code sim_grant_check(const sim_grant *grant, int owner);

sim_code sim_pool_create(void **out_handle, const sim_placement *placement);
sim_code sim_pool_destroy(const void *handle);
sim_code sim_pool_of_device(void **out_handle, int device, bool is_default);
sim_code sim_pool_make_current(int device, const void *handle);
sim_code sim_pool_attribute_access(const void *handle, int attribute, void *value, bool sets);
sim_code sim_pool_trim(const void *handle, uint64_t keep_bytes);
sim_code sim_pool_set_access(const void *handle, const sim_grant *grants, size_t count);
sim_code sim_pool_get_access(int *out_flags, const void *handle, const sim_location *location);

/* A null pool is the current one of the stream's device. */
sim_code sim_pool_allocate(uint64_t *out_address, uint64_t bytes, const void *handle,
                           const void *stream_handle);
sim_code sim_pool_free(uint64_t address, const void *stream_handle);
void sim_pool_take_back(sim_block *block);
void sim_pool_execute(const sim_work *work);

/* Charges the device for `bytes`, giving back pools' idle blocks if need be. */
bool sim_pool_make_room(int device, uint64_t bytes);

/* Gives back what lies idle above each pool's threshold, as a synchronisation does. */
void sim_pool_release_excess(void);

#endif
