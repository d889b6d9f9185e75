#include "sim/core/mapping.h"

#include "sim/core/handle.h"
#include "sim/core/world.h"

typedef struct sim_physical {
    void *handle;
    int device, references; /* a mapping holds one */
    uint64_t id, bytes;
    char *storage;
} sim_physical;

typedef struct reservation {
    uint64_t address, bytes;
} reservation;

static LIST(reservation) reservations;

static sim_code check_size(uint64_t bytes) {
    return bytes && bytes % SIM_MAPPING_GRANULE == 0
               ? SIM_OK
               : sim_complain(SIM_INVALID_VALUE, "the size must be a multiple of 2 MiB");
}

sim_code sim_physical_create(uint64_t *out_handle, uint64_t bytes, const sim_placement *placement) {
    SIM_NEED(out_handle && placement);
    SIM_TRY(check_size(bytes));
    SIM_TRY(sim_location_check(&placement->location));
    int device = placement->location.id;
    if (!sim_pool_make_room(device, bytes))
        return SIM_OUT_OF_MEMORY;
    char *storage = sim_storage_take(bytes, false);
    if (!storage) {
        sim_device_refund(device, bytes);
        return SIM_OUT_OF_MEMORY;
    }
    sim_physical *physical = heap_zeroed(sizeof *physical);
    *physical = (sim_physical){
        .device = device, .references = 1, .id = sim_new_id(), .bytes = bytes, .storage = storage};
    physical->handle = sim_handle_open(SIM_PHYSICAL, physical);
    *out_handle = (uintptr_t)physical->handle;
    return SIM_OK;
}

static sim_block *mapping_at(uint64_t address) {
    sim_block *block = sim_block_at(address);
    return block && block->kind == SIM_MAPPED ? block : NULL;
}

sim_code sim_physical_retain(uint64_t *out_handle, uint64_t address) {
    SIM_NEED(out_handle);
    const sim_block *block = mapping_at(address);
    if (!block)
        return SIM_INVALID_VALUE;
    block->physical->references++;
    *out_handle = (uintptr_t)block->physical->handle;
    return SIM_OK;
}

sim_code sim_physical_release(uint64_t handle) {
    SIM_FIND(sim_physical, physical, SIM_PHYSICAL, (void *)(uintptr_t)handle);
    if (--physical->references)
        return SIM_OK;
    sim_handle_close(SIM_PHYSICAL, physical->handle);
    sim_storage_give(physical->storage, physical->bytes, false);
    sim_device_refund(physical->device, physical->bytes);
    free(physical);
    return SIM_OK;
}

sim_code sim_mapping_reserve(uint64_t *out_address, uint64_t bytes, uint64_t alignment) {
    SIM_NEED(out_address);
    SIM_TRY(check_size(bytes));
    *out_address =
        sim_addresses_take(bytes, alignment > SIM_MAPPING_GRANULE ? alignment : SIM_MAPPING_GRANULE);
    if (!*out_address)
        return SIM_OUT_OF_MEMORY;
    LIST_PUSH(reservations, (reservation){*out_address, bytes});
    return SIM_OK;
}

static reservation *reservation_of(uint64_t address, uint64_t bytes) {
    for (size_t i = 0; i < reservations.count; i++) {
        reservation *range = &reservations.items[i];
        if (bytes <= range->bytes && address - range->address <= range->bytes - bytes)
            return range;
    }
    return NULL;
}

void sim_mapping_find_reservation(uint64_t address, uint64_t *out_start, uint64_t *out_bytes) {
    const reservation *range = reservation_of(address, 1);
    if (range) {
        *out_start = range->address;
        *out_bytes = range->bytes;
    }
}

sim_code sim_mapping_unreserve(uint64_t address, uint64_t bytes) {
    reservation *range = reservation_of(address, bytes);
    if (!range || range->bytes != bytes || sim_block_in(address, bytes))
        return sim_complain(SIM_INVALID_VALUE, "that is not one whole reservation with nothing mapped in it");
    *range = reservations.items[--reservations.count];
    sim_addresses_give(address, bytes);
    return SIM_OK;
}

sim_code sim_mapping_map(uint64_t address, uint64_t bytes, uint64_t offset, uint64_t handle) {
    SIM_FIND(sim_physical, physical, SIM_PHYSICAL, (void *)(uintptr_t)handle);
    SIM_TRY(check_size(bytes));
    if (offset || bytes > physical->bytes || !reservation_of(address, bytes) || sim_block_in(address, bytes))
        return sim_complain(SIM_INVALID_VALUE,
                            "the range must be reserved, unmapped, and from the memory's start");
    sim_block *block = sim_block_add(SIM_MAPPED, address, bytes, physical->storage);
    block->device = physical->device;
    block->physical = physical;
    physical->references++;
    block->physical_id = physical->id;
    sim_block_note_allocation(block, bytes, 0);
    return SIM_OK;
}

static sim_code check_whole_mappings(uint64_t address, uint64_t bytes) {
    uint64_t at = address;
    for (const sim_block *block;
         at - address < bytes && (block = mapping_at(at)) && block->range.start == at;)
        at = block->range.end;
    return bytes && at - address == bytes
               ? SIM_OK
               : sim_complain(SIM_INVALID_VALUE, "the range is not whole mappings");
}

sim_code sim_mapping_unmap(uint64_t address, uint64_t bytes) {
    SIM_TRY(check_whole_mappings(address, bytes));
    sim.counts.blocking_calls++;
    for (sim_block *block; (block = sim_block_in(address, bytes));) {
        sim_block_note_free(block, 0);
        sim_physical_release((uintptr_t)block->physical->handle);
        sim_block_remove(block);
    }
    return SIM_OK;
}

sim_code sim_mapping_set_access(uint64_t address, uint64_t bytes, const sim_grant *grants, size_t count) {
    SIM_NEED(grants);
    SIM_TRY(check_whole_mappings(address, bytes));
    for (uint64_t at = address; at - address < bytes;) {
        sim_block *block = mapping_at(at);
        for (size_t i = 0; i < count; i++) {
            SIM_TRY(sim_grant_check(&grants[i], block->device));
            block->access[grants[i].location.id] = (uint8_t)grants[i].flags;
        }
        at = block->range.end;
    }
    return SIM_OK;
}

sim_code sim_mapping_get_access(unsigned long long *out_flags, const sim_location *location,
                                uint64_t address) {
    SIM_NEED(out_flags);
    SIM_TRY(sim_location_check(location));
    const sim_block *block = mapping_at(address);
    if (!block)
        return SIM_INVALID_VALUE;
    *out_flags = block->access[location->id];
    return SIM_OK;
}
