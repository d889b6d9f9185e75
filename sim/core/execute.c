#include "sim/core/execute.h"

#include "check/events.h"
#include "sim/core/access.h"
#include "sim/core/copy.h"
#include "sim/core/feed.h"
#include "sim/core/interpret.h"
#include "sim/core/pool.h"
#include "sim/core/world.h"

#include <inttypes.h>
#include <string.h>

/* The kernel that is running, and the part of memory that it last read and last wrote. */
static struct {
    sim_op *op;
    sim_window windows[2];
} running;

void *tow__kernel_memory(uint64_t address, size_t bytes, bool write) {
    static _Alignas(16) char nowhere[16];
    sim_window *window = &running.windows[write];
    if (address % bytes) {
        sim_fault(SIM_MISALIGNED_ADDRESS, running.op->work.name, "%zu bytes at 0x%" PRIx64 " are misaligned",
                  bytes, address);
        return nowhere;
    }
    if (running.op->checked)
        sim_feed_access(running.op, address, bytes, write ? CHECK_WRITE : CHECK_READ);
    void *place = sim_window_reach(window, address, bytes);
    if (!place && !sim.counts.fault)
        place = sim_access_as_kernel(&running.op->work, address, bytes, write, window);
    return place ? place : memset(nowhere, 0, sizeof nowhere);
}

static void run_kernel(sim_op *op) {
    uint32_t blocks = op->work.kernel.blocks, first = (uint32_t)sim_draw(blocks);
    bool is_backwards = sim_draw(2);
    running.op = op;
    running.windows[0] = running.windows[1] = (sim_window){0};
    for (uint64_t i = 0; i < blocks && !sim.counts.fault; i++) {
        uint32_t block = (uint32_t)((first + (is_backwards ? blocks - i : i)) % blocks);
        op->work.kernel.code->run_block(op->work.data, block, blocks);
    }
    sim.counts.kernels++;
    sim.counts.blocks += blocks;
}

static void run_fill(const sim_work *work) {
    uint64_t width = work->fill.items * work->fill.item_size;
    for (uint64_t row = 0; row < work->fill.rows; row++) {
        char *place = sim_access_as_engine(work, work->fill.address + row * work->fill.pitch, width, true);
        if (!place)
            return;
        memcpy(place, &work->fill.value, work->fill.item_size);
        for (uint64_t done = work->fill.item_size; done < width; done *= 2)
            memcpy(place + done, place, done < width - done ? done : width - done);
    }
}

static uint64_t load_word(const void *place, uint32_t bytes) {
    return bytes == 4 ? __atomic_load_n((const uint32_t *)place, __ATOMIC_ACQUIRE)
                      : __atomic_load_n((const uint64_t *)place, __ATOMIC_ACQUIRE);
}

static void write_word(const sim_work *work) {
    void *place = sim_access_as_kernel(work, work->word.address, work->word.bytes, true, NULL);
    if (place && work->word.bytes == 4)
        __atomic_store_n((uint32_t *)place, (uint32_t)work->word.value, __ATOMIC_RELEASE);
    else if (place)
        __atomic_store_n((uint64_t *)place, work->word.value, __ATOMIC_RELEASE);
}

bool sim_execute_is_possible(const sim_op *op) {
    const sim_work *work = &op->work;
    if (work->kind != SIM_WAIT_VALUE || sim.counts.fault)
        return true;
    const void *place = sim_access_as_kernel(work, work->word.address, work->word.bytes, false, NULL);
    if (!place)
        return true;
    check_device_begin();
    uint64_t found = load_word(place, work->word.bytes), value = work->word.value;
    check_device_end();
    int unused_bits = 64 - 8 * (int)work->word.bytes;
    switch (work->word.comparison) {
    case SIM_AT_LEAST:
        return (int64_t)((found - value) << unused_bits) >= 0;
    case SIM_EQUAL:
        return found == value;
    case SIM_ANY_BIT:
        return found & value;
    default:
        return ~(found | value) << unused_bits;
    }
}

bool sim_execute(sim_op *op) {
    const sim_work *work = &op->work;
    bool has_ended = true;
    check_device_begin();
    if (work->kind == SIM_PTX_KERNEL)
        has_ended = sim_interpret(op);
    else if (work->kind == SIM_ALLOCATE || work->kind == SIM_FREE)
        sim_pool_execute(work);
    else if (work->kind == SIM_COPY && !sim.counts.fault)
        sim_copy_execute(work);
    else if (work->kind == SIM_FILL && !sim.counts.fault)
        run_fill(work);
    else if (work->kind == SIM_KERNEL && !sim.counts.fault)
        run_kernel(op);
    else if (work->kind == SIM_WRITE_VALUE && !sim.counts.fault)
        write_word(work);
    check_device_end();
    if (has_ended)
        sim_feed_finish(op);
    return has_ended;
}
