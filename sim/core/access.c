#include "sim/core/access.h"

#include "sim/core/coherence.h"
#include "sim/core/context.h"
#include "sim/core/pool.h"

#include <inttypes.h>

static void *refuse(const sim_work *work, uint64_t address, uint64_t bytes, bool write, const char *reason) {
    sim_fault(SIM_ILLEGAL_ADDRESS, work->name,
              "stream %" PRIu64 " of device %d %s %" PRIu64 " bytes at 0x%" PRIx64 ", %s", work->stream,
              work->device, write ? "writes" : "reads", bytes, address, reason);
    return NULL;
}

/* One access lies in one block. A copy that runs on into the next mapping is cut there first. */
static const char *flaw_in(const sim_block *block, uint64_t address, uint64_t bytes, bool write) {
    if (!block)
        return "which is freed, pageable or was never allocated";
    if (!block->live_bytes)
        return "before its allocation or after its free";
    if (bytes > block->live_bytes || address - block->range.start > block->live_bytes - bytes)
        return "past the end of its allocation";
    return write && block->is_read_only ? "which is registered as read-only" : NULL;
}

bool sim_access_is_granted(uint64_t context, int device, const sim_block *block, bool write) {
    uint8_t needed = write ? SIM_MAY_WRITE : SIM_MAY_READ;
    if (block->pool)
        return (block->pool->access[device] & needed) == needed;
    switch (block->kind) {
    case SIM_PLAIN:
        return block->context->id == context || sim_context_is_open_to(block->context, context);
    case SIM_MAPPED:
        return (block->access[device] & needed) == needed;
    default:
        return true;
    }
}

static const char *missing_grant(const sim_block *block) {
    if (block->kind == SIM_PLAIN)
        return "in another context, with no peer access to it";
    return block->pool ? "in a pool that does not grant it this access (peer access does not count)"
                       : "in a mapping that does not grant it this access";
}

const char *sim_access_refusal(const sim_work *work, uint64_t address, uint64_t bytes, bool write) {
    const sim_block *block = sim_block_in(address, 1);
    const char *flaw = flaw_in(block, address, bytes, write);
    return flaw || sim_access_is_granted(work->context, work->device, block, write) ? flaw
                                                                                    : missing_grant(block);
}

static char *place_of(const sim_work *work, sim_block *block, uint64_t address, uint64_t bytes, bool write) {
    uint64_t offset = address - block->range.start;
    return block->is_incoherent ? sim_coherence_access(block, work->stream, offset, bytes, write)
                                : block->bytes + offset;
}

/* Where a lying driver's writes go. What it returned before stays valid, since a host function may hold it.
 */
static void *lost_bytes(uint64_t bytes) {
    static LIST(char *) sinks;
    static uint64_t room;
    if (bytes > room) {
        room = 2 * bytes;
        LIST_PUSH(sinks, heap_zeroed(room));
    }
    return sinks.items[sinks.count - 1];
}

void *sim_access_as_kernel(const sim_work *work, uint64_t address, uint64_t bytes, bool write,
                           sim_window *window) {
    const char *reason = sim_access_refusal(work, address, bytes, write);
    if (reason)
        return refuse(work, address, bytes, write, reason);
    sim_block *block = sim_block_in(address, 1);
    bool is_remote = block->kind <= SIM_MAPPED && block->device != work->device;
    sim.counts.direct_bytes += is_remote ? bytes : 0;
    if (is_remote && write && sim.settings.lie == SIM_LIES_PEER_WRITES)
        return lost_bytes(bytes + 1);
    if (window && !block->is_incoherent)
        *window = (sim_window){block->range.start, block->live_bytes, block->bytes, is_remote};
    return place_of(work, block, address, bytes, write);
}

void *sim_access_as_engine(const sim_work *work, uint64_t address, uint64_t bytes, bool write) {
    sim_block *block = sim_block_in(address, 1);
    const char *flaw = flaw_in(block, address, bytes, write);
    return flaw ? refuse(work, address, bytes, write, flaw) : place_of(work, block, address, bytes, write);
}
