#include "memory/source.h"

#include "base/error.h"
#include "base/heap.h"
#include "base/ram.h"

tow_status tow__source_open(tow__source *source, tow_memory memory, tow__device *device) {
    source->memory = memory;
    source->device = device;
    if (memory != TOW_MEMORY_DEVICE) {
        source->kind = memory == TOW_MEMORY_PINNED ? TOW__POINTER_PINNED : TOW__POINTER_PAGEABLE;
        return TOW_OK;
    }
    source->kind = device->has_pools ? TOW__POINTER_POOL : TOW__POINTER_PLAIN;
    if (device->host_addressable)
        return TOW_OK; /* its queue would be a thread, with no pool to serve and no peer to prove */
    TOW__TRY(tow__queue_create(device, 0, &source->queue));
    return device->has_pools ? tow__driver_pool_create(device, &source->driver_pool) : TOW_OK;
}

void tow__source_close(tow__source *source) {
    if (source->driver_pool.native)
        tow__driver_pool_destroy(&source->driver_pool);
    if (source->queue.native)
        tow__queue_destroy(&source->queue);
    source->driver_pool.native = NULL;
    source->queue.native = NULL;
}

static tow_status allocate_from_driver_pool(const tow__source *source, uint64_t bytes, void **out_address) {
    void *address;
    TOW__TRY(tow__driver_pool_allocate(&source->driver_pool, &source->queue, bytes, &address));
    tow_status status = tow__queue_synchronize(&source->queue);
    if (status == TOW_OK)
        *out_address = address;
    else
        tow__driver_pool_free(&source->queue, address);
    return status;
}

static tow_status allocate_pageable(uint64_t bytes, void **out_address) {
    void *address = tow__ram_allocate(bytes);
    if (!address)
        return TOW_ERROR_OUT_OF_MEMORY;
    *out_address = address;
    return TOW_OK;
}

tow_status tow__source_allocate(const tow__source *source, uint64_t bytes, void **out_address) {
    switch (source->kind) {
    case TOW__POINTER_POOL:
        return allocate_from_driver_pool(source, bytes, out_address);
    case TOW__POINTER_PLAIN:
        return tow__device_allocate(source->device, bytes, out_address);
    case TOW__POINTER_PINNED:
        return tow__device_allocate_pinned(source->device, bytes, out_address);
    default:
        return allocate_pageable(bytes, out_address);
    }
}

void tow__source_free(const tow__source *source, void *address) {
    switch (source->kind) {
    case TOW__POINTER_POOL:
        tow__driver_pool_free(&source->queue, address);
        break;
    case TOW__POINTER_PLAIN:
        tow__device_free(source->device, address);
        break;
    case TOW__POINTER_PINNED:
        tow__device_free_pinned(source->device, address);
        break;
    default:
        tow__heap_free(address);
    }
}

bool tow__source_free_may_stall(const tow__source *source) {
    return source->device && !source->device->host_addressable && source->kind != TOW__POINTER_POOL;
}

tow_status tow__source_trim(const tow__source *source) {
    if (!source->driver_pool.native)
        return TOW_OK;
    TOW__TRY(tow__queue_synchronize(&source->queue));
    return tow__driver_pool_trim(&source->driver_pool, 0);
}
