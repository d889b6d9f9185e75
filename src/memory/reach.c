/* Whether a device's kernels may touch a buffer. Plain, pool and mapped memory each have their own grant. */
#include "memory/buffer.h"
#include "memory/peers.h"

static bool has_own_grant(tow__range range, tow__device *device, tow_access access) {
    const tow_buffer *buffer = range.buffer;
    if (buffer->kind == TOW__POINTER_MAPPED) {
        tow_access allowed = 0;
        return tow__device_mapped_access(device, range.begin, range.end - range.begin, &allowed, NULL) ==
                   TOW_OK &&
               (allowed == TOW_WRITE || (allowed == TOW_READ && !(access & TOW_WRITE)));
    }
    tow__driver_pool pool = {buffer->runtime->devices[buffer->device], buffer->driver_pool};
    bool granted = false;
    return pool.native && tow__driver_pool_granted(&pool, device, &granted) == TOW_OK && granted;
}

bool tow__range_is_reached(tow__range range, const tow__device *device, tow_access access) {
    const tow_buffer *buffer = range.buffer;
    const tow_runtime *runtime = buffer->runtime;
    if (device->backend != runtime->backend)
        return device->host_addressable && buffer->memory != TOW_MEMORY_DEVICE;
    if (buffer->reached >> device->ordinal & 1)
        return true;
    /* Somebody else's grant is trusted only on a route that this runtime has proved. */
    return buffer->memory == TOW_MEMORY_DEVICE &&
           tow__runtime_is_direct(runtime, device->ordinal, buffer->device) &&
           has_own_grant(range, runtime->devices[device->ordinal], access);
}

static const char *missing_grant(const tow_buffer *buffer, tow_access access) {
    if (buffer->kind == TOW__POINTER_MAPPED)
        return access & TOW_WRITE
                   ? "it is mapped memory, and the mapping has no grant to write (cuMemSetAccess)"
                   : "it is mapped memory, and the mapping has no grant (cuMemSetAccess)";
    return "it comes from a pool that has no grant for that device (cuMemPoolSetAccess)";
}

tow_status tow__range_check_reach(tow__range range, const tow__device *device, tow_access access,
                                  const char *name) {
    if (range.buffer->file)
        return tow__fail(TOW_ERROR_UNREACHABLE,
                         "device %d cannot reach %s, which is in a file; copy it to memory", device->ordinal,
                         name);
    if (tow__range_is_reached(range, device, access))
        return TOW_OK;
    const tow_buffer *buffer = range.buffer;
    const tow_runtime *runtime = buffer->runtime;
    if (device->backend != runtime->backend)
        return tow__fail(TOW_ERROR_UNREACHABLE,
                         "%s device %d cannot reach %s, which belongs to the %s back end",
                         device->backend->name, device->ordinal, name, runtime->backend->name);
    if (buffer->memory == TOW_MEMORY_PAGEABLE)
        return tow__fail(
            TOW_ERROR_UNREACHABLE,
            "device %d cannot reach %s, which is pageable memory; allocate it pinned, or wrap it "
            "with TOW_BUFFER_REGISTER",
            device->ordinal, name);
    tow_peer_info peer;
    tow__peers_describe(runtime, device->ordinal, buffer->device, &peer);
    bool direct = peer.state == TOW_PEER_DIRECT || peer.state == TOW_PEER_SELF;
    return tow__fail(TOW_ERROR_UNREACHABLE, "device %d cannot reach %s on device %d: %s%s", device->ordinal,
                     name, buffer->device, direct ? "" : "there is no peer grant: ",
                     direct ? missing_grant(buffer, access) : peer.reason);
}

static tow__device *any_accessor(tow__range range, tow_access access) {
    const tow_runtime *runtime = range.buffer->runtime;
    tow__device *own = runtime->devices[range.buffer->device];
    if (tow__range_is_reached(range, own, access))
        return own;
    for (uint32_t i = 0; i < runtime->device_count; i++) {
        tow__device *peer = runtime->devices[runtime->ordinals[i]];
        if (peer != own && tow__range_is_reached(range, peer, access))
            return peer;
    }
    return NULL;
}

tow_status tow__range_find_accessor(tow__range range, tow_access access, const char *name,
                                    tow__device **out_device) {
    *out_device = any_accessor(range, access);
    if (*out_device)
        return TOW_OK;
    if ((access & TOW_WRITE) && any_accessor(range, TOW_READ))
        return tow__fail(TOW_ERROR_ARGUMENT,
                         "%s would be written, but it is mapped as read-only (cuMemSetAccess)", name);
    /* The driver may only have failed to answer, and then this second question settles it. */
    *out_device = range.buffer->runtime->devices[range.buffer->device];
    TOW__TRY(tow__device_check(*out_device));
    return tow__range_check_reach(range, *out_device, access, name);
}
