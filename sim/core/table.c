/* What sim/towpath_sim.h finds. */
#include "sim/core/access.h"
#include "sim/core/call.h"
#include "sim/core/feed.h"
#include "sim/core/worker.h"

#include <string.h>

static const char *configure(const char *text) {
    static _Thread_local char problem[SIM_PROBLEM_BYTES];
    sim_lock();
    sim_settings settings = sim.settings;
    settings.failure_count = 0;
    bool is_right = sim_settings_read(&settings, text ? text : "", problem);
    if (is_right) {
        if (sim.counts.fault)
            sim_schedule_drain();
        sim.settings = settings;
        memset(&sim.counts, 0, offsetof(tow_sim_counts, pending_operations));
        sim.counts.failed_call[0] = '\0';
        sim.counts.blocks = 0;
        sim_call_restart_counts();
        sim_schedule_restart();
    }
    sim_unlock();
    return is_right ? NULL : problem;
}

static void *look_at(uint64_t address, uint64_t bytes) {
    const sim_block *block = sim_block_in(address, 1);
    uint64_t offset = block ? address - block->range.start : 0;
    return block && bytes <= block->range.end - address ? block->bytes + offset : NULL;
}

static void *memory(const void *address, size_t bytes, int write) {
    const sim_op *op = sim_worker_lock();
    if (op && op->checked)
        sim_feed_access(op, (uintptr_t)address, bytes, write ? CHECK_WRITE : CHECK_READ);
    void *place = op ? sim_access_as_kernel(&op->work, (uintptr_t)address, bytes, write != 0, NULL)
                     : look_at((uintptr_t)address, bytes);
    sim_unlock();
    return place;
}

static void count(tow_sim_counts *counts) {
    uint64_t size = counts->size;
    sim_worker_lock();
    memcpy(counts, &sim.counts, size < sizeof sim.counts ? size : sizeof sim.counts);
    sim_unlock();
    counts->size = size;
}

static uint64_t calls(const char *name) {
    sim_worker_lock();
    uint64_t found = sim_call_count(name);
    sim_unlock();
    return found;
}

static void drain(void) {
    sim_worker_lock();
    sim_schedule_drain();
    sim_unlock();
}

__attribute__((visibility("default")))
const tow_sim tow_sim_table = {sizeof(tow_sim), configure, memory, count, calls, drain};
