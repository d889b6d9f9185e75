/* Every allocation, by address. Device addresses lead to no readable memory; the bytes lie elsewhere. */
#ifndef SIM_CORE_BLOCK_H
#define SIM_CORE_BLOCK_H

#include "check/engine/ranges.h"
#include "sim/core/schedule.h"
#include "sim/core/settings.h"

typedef enum sim_block_kind {
    SIM_PLAIN,
    SIM_POOLED,
    SIM_MAPPED,
    SIM_MANAGED,
    SIM_PINNED,
    SIM_REGISTERED,
} sim_block_kind;

enum {
    SIM_MAY_READ = 1,
    SIM_MAY_WRITE = 3,
};

typedef struct sim_block {
    range_node range; /* first, so that a node is its block */
    sim_block_kind kind;
    uint64_t id;
    int device;
    struct sim_context *context; /* null for pooled and mapped memory, which outlive it */
    struct sim_pool *pool;
    struct sim_physical *physical;
    uint64_t physical_id;
    char *bytes;
    unsigned flags; /* as a host allocation was asked for */
    bool is_read_only, is_incoherent;
    bool is_variable, is_of_heap;    /* A module holds it, or malloc() in a kernel gave it. */
    bool is_of_graph, is_given_out;  /* A graph allocates it, and a launch has done so since its last free. */
    uint8_t access[SIM_MAX_DEVICES]; /* of a mapping */

    /* How much of it is allocated, as the calls so far say, and as the work that has run says. They differ
     * only in a pool. */
    uint64_t issued_bytes, live_bytes;
    int pending_changes; /* stream-ordered allocations and frees that have not run, and graphs' nodes of them
                          */
    sim_op *freeing;
} sim_block;

static inline bool sim_block_is_host(const sim_block *block) {
    return block->kind == SIM_PINNED || block->kind == SIM_REGISTERED;
}

/* Device addresses. A range that was given back is the next to be taken. */
uint64_t sim_addresses_round(uint64_t bytes);
uint64_t sim_addresses_take(uint64_t rounded_bytes, uint64_t alignment);
void sim_addresses_give(uint64_t address, uint64_t rounded_bytes);
bool sim_addresses_hold(uint64_t address);

/* Memory to hold a block's bytes, page-aligned if `is_visible` to the program. Null if there is none. */
char *sim_storage_take(uint64_t bytes, bool is_visible);
void sim_storage_give(char *storage, uint64_t bytes, bool is_visible);

/* Of a large block only the ends are poisoned, so that it costs nothing until it is used. */
void sim_storage_poison(char *storage, uint64_t bytes);

/* Counts `bytes` against the device's memory, or says that they do not fit. */
bool sim_device_charge(int device, uint64_t bytes);
void sim_device_refund(int device, uint64_t bytes);
uint64_t sim_device_used(int device);

sim_block *sim_block_add(sim_block_kind kind, uint64_t address, uint64_t extent, char *bytes);
void sim_block_remove(sim_block *block);

/* The lowest block that meets the range, allocated or not. */
sim_block *sim_block_in(uint64_t address, uint64_t bytes);

/* The block in which the calls so far have allocated `address`, or null. */
sim_block *sim_block_at(uint64_t address);

/* Keeps the counts, and tells the checker. `stream` is 0 unless the call was stream-ordered. */
void sim_block_note_allocation(sim_block *block, uint64_t bytes, uint64_t stream);
void sim_block_note_free(sim_block *block, uint64_t stream);

#endif
