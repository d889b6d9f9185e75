#include "sim/core/block.h"

#include "check/events.h"
#include "check/support/map.h"
#include "sim/core/coherence.h"
#include "sim/core/context.h"
#include "sim/core/pool.h"
#include "sim/core/world.h"

#include <string.h>
#include <sys/mman.h>

#define LEAST_BLOCK 512
#define ARENA_BYTES (UINT64_C(256) << 20)
#define MOST_FROM_HEAP (UINT64_C(1) << 20)
#define POISONED_END_BYTES (UINT64_C(1) << 20)
#define POISON 0xdb

typedef LIST(uint64_t) address_list;

static range_node *blocks;
static address_list arenas;        /* starts and ends, by turns */
static number_map spare_addresses; /* by size */
static uint64_t used[SIM_MAX_DEVICES];

/* Few sizes, so that ranges are reused; at most an eighth more than was asked for. */
uint64_t sim_addresses_round(uint64_t bytes) {
    uint64_t step = LEAST_BLOCK;
    while (step * 16 <= bytes)
        step *= 2;
    return (bytes + step - 1) / step * step;
}

uint64_t sim_addresses_take(uint64_t rounded_bytes, uint64_t alignment) {
    static uint64_t next, end;
    address_list *spare = map_get(&spare_addresses, rounded_bytes);
    if (spare && spare->count && spare->items[spare->count - 1] % alignment == 0)
        return spare->items[--spare->count];
    if (end - next < rounded_bytes + alignment) {
        uint64_t bytes = rounded_bytes + alignment + ARENA_BYTES;
        void *arena = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (arena == MAP_FAILED)
            return 0;
        next = (uintptr_t)arena;
        end = next + bytes;
        LIST_PUSH(arenas, next);
        LIST_PUSH(arenas, end);
    }
    uint64_t address = (next + alignment - 1) / alignment * alignment;
    next = address + rounded_bytes;
    return address;
}

void sim_addresses_give(uint64_t address, uint64_t rounded_bytes) {
    address_list *spare = map_get(&spare_addresses, rounded_bytes);
    if (!spare) {
        spare = heap_zeroed(sizeof *spare);
        map_put(&spare_addresses, rounded_bytes, spare);
    }
    LIST_PUSH(*spare, address);
}

bool sim_addresses_hold(uint64_t address) {
    for (size_t i = 0; i < arenas.count; i += 2)
        if (address >= arenas.items[i] && address < arenas.items[i + 1])
            return true;
    return false;
}

static void *map_pages(uint64_t bytes) {
    void *pages =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

char *sim_storage_take(uint64_t bytes, bool is_visible) {
    char *storage = !is_visible && bytes <= MOST_FROM_HEAP ? malloc(bytes) : map_pages(bytes);
    if (storage)
        sim_storage_poison(storage, bytes);
    return storage;
}

void sim_storage_give(char *storage, uint64_t bytes, bool is_visible) {
    if (!is_visible && bytes <= MOST_FROM_HEAP)
        free(storage);
    else
        munmap(storage, bytes);
}

void sim_storage_poison(char *storage, uint64_t bytes) {
    uint64_t head = bytes < POISONED_END_BYTES ? bytes : POISONED_END_BYTES;
    uint64_t tail = bytes - head < POISONED_END_BYTES ? bytes - head : POISONED_END_BYTES;
    memset(storage, POISON, head);
    memset(storage + bytes - tail, POISON, tail);
}

bool sim_device_charge(int device, uint64_t bytes) {
    bool fits = bytes <= sim.settings.memory && used[device] <= sim.settings.memory - bytes;
    used[device] += fits ? bytes : 0;
    return fits;
}

void sim_device_refund(int device, uint64_t bytes) {
    used[device] -= bytes;
}

uint64_t sim_device_used(int device) {
    return used[device];
}

sim_block *sim_block_add(sim_block_kind kind, uint64_t address, uint64_t extent, char *bytes) {
    sim_block *block = heap_zeroed(sizeof *block);
    block->range = (range_node){.start = address, .end = address + extent, .tick = sim_new_id()};
    block->kind = kind;
    block->bytes = bytes;
    ranges_insert(&blocks, &block->range);
    return block;
}

void sim_block_remove(sim_block *block) {
    sim_coherence_forget(block);
    ranges_remove(&blocks, &block->range);
    sim_op_release(block->freeing);
    free(block);
}

sim_block *sim_block_in(uint64_t address, uint64_t bytes) {
    return (sim_block *)ranges_first(blocks, address, address + bytes);
}

sim_block *sim_block_at(uint64_t address) {
    sim_block *block = sim_block_in(address, 1);
    return block && address - block->range.start < block->issued_bytes ? block : NULL;
}

static void count(const sim_block *block, uint64_t sign) {
    if (block->kind == SIM_REGISTERED) {
        sim.counts.registrations += sign;
    } else if (block->kind == SIM_PINNED || block->kind == SIM_MANAGED) {
        sim.counts.host_allocations += sign;
        sim.counts.host_bytes += sign * block->issued_bytes;
    } else {
        sim.counts.device_allocations += sign;
        sim.counts.device_bytes += sign * block->issued_bytes;
    }
}

void sim_block_note_allocation(sim_block *block, uint64_t bytes, uint64_t stream) {
    static const check_memory_kind kinds[] = {
        [SIM_PLAIN] = CHECK_MEMORY_DEVICE,  [SIM_POOLED] = CHECK_MEMORY_POOL,
        [SIM_MAPPED] = CHECK_MEMORY_DEVICE, [SIM_MANAGED] = CHECK_MEMORY_MANAGED,
        [SIM_PINNED] = CHECK_MEMORY_PINNED, [SIM_REGISTERED] = CHECK_MEMORY_REGISTERED,
    };
    block->id = sim_new_id();
    block->issued_bytes = bytes;
    if (!stream)
        block->live_bytes = bytes;
    count(block, 1);
    check_allocate(&(check_memory){
        .kind = kinds[block->kind],
        .device = block->device,
        .address = block->range.start,
        .bytes = bytes,
        .context = block->context ? block->context->id : 0,
        .pool = block->pool ? block->pool->id : 0,
        .stream = stream,
        .physical = block->physical_id,
    });
}

void sim_block_note_free(sim_block *block, uint64_t stream) {
    check_free(block->range.start, stream);
    count(block, UINT64_MAX);
    block->issued_bytes = 0;
    if (!stream)
        block->live_bytes = 0;
}
