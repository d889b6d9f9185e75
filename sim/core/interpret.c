#include "sim/core/interpret.h"

#include "sim/core/access.h"
#include "sim/core/device.h"
#include "sim/core/feed.h"
#include "sim/core/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The steps of a warp in one slice. Short slices interleave kernels finely. */
#define SHORT_SLICE 10000
#define LONG_SLICE 200000

static bool resolve(void *user, uint64_t address, uint32_t bytes, bool write, ptx_window *window,
                    ptx_error *error) {
    const sim_op *op = user;
    const char *reason = sim_access_refusal(&op->work, address, bytes, write);
    if (reason) {
        if (op->checked)
            sim_feed_access(op, address, bytes, write ? CHECK_WRITE : CHECK_READ);
        snprintf(error->text, sizeof error->text, "it %s %" PRIu32 " bytes at 0x%" PRIx64 ", %s",
                 write ? "writes" : "reads", bytes, address, reason);
        return false;
    }
    sim_window whole = {0};
    char *place = sim_access_as_kernel(&op->work, address, bytes, write, &whole);
    *window = whole.bytes ? (ptx_window){whole.start, whole.bytes, whole.place}
                          : (ptx_window){address, bytes, place};
    if (whole.is_remote)
        sim.counts.direct_bytes -= bytes; /* note_access() counts them. */
    return true;
}

static check_mode mode_of(unsigned access) {
    if ((access & PTX_READ) && (access & PTX_WRITE))
        return access & PTX_RESULT_USED ? CHECK_EXCHANGE : CHECK_UPDATE;
    if (access & PTX_STRONG)
        return access & PTX_WRITE ? CHECK_SIGNAL : CHECK_POLL;
    return access & PTX_WRITE ? CHECK_WRITE : CHECK_READ;
}

static void note_access(void *user, uint64_t address, uint64_t bytes, unsigned access) {
    const sim_op *op = user;
    const sim_block *block = sim_block_in(address, 1);
    if (block->kind <= SIM_MAPPED && block->device != op->work.device)
        sim.counts.direct_bytes += bytes;
    /* The checker cannot follow a block of the heap, whose life begins and ends inside kernels. */
    if (op->checked && !block->is_of_heap)
        sim_feed_access(op, address, bytes, mode_of(access));
}

static void print(void *user, const char *text, size_t length, bool is_error) {
    (void)user;
    fwrite(text, 1, length, is_error ? stderr : stdout);
}

static uint64_t allocate(void *user, uint64_t bytes) {
    const sim_op *op = user;
    sim_context *context = sim_context_with_id(op->work.context);
    size_t limit = context ? context->limits[SIM_HEAP_LIMIT] : 0;
    sim_block *block = bytes && bytes <= limit && context->heap_bytes <= limit - bytes
                           ? sim_memory_take(SIM_PLAIN, op->work.device, bytes)
                           : NULL;
    if (!block)
        return 0;
    block->context = context;
    block->is_of_heap = true;
    block->issued_bytes = block->live_bytes = bytes;
    context->heap_bytes += bytes;
    return block->range.start;
}

static bool release(void *user, uint64_t address) {
    (void)user;
    sim_block *block = sim_block_at(address);
    if (!block || !block->is_of_heap || block->range.start != address)
        return false;
    block->context->heap_bytes -= block->issued_bytes;
    sim_memory_discard(block);
    return true;
}

static ptx_launch *start(sim_op *op, ptx_error *error) {
    static uint64_t clocks[SIM_MAX_DEVICES];
    const sim_work *work = &op->work;
    const sim_shape *shape = &work->ptx.shape;
    return ptx_launch_start(
        &(ptx_launch_options){
            .kernel = work->ptx.code,
            .grid = {shape->grid.x, shape->grid.y, shape->grid.z},
            .block = {shape->block.x, shape->block.y, shape->block.z},
            .cluster = {shape->cluster.x, shape->cluster.y, shape->cluster.z},
            .dynamic_shared_bytes = (uint32_t)shape->shared_bytes,
            .arguments = (const char *)work->data + work->ptx.arguments_at,
            .addresses = work->data,
            .seed = sim_draw(UINT64_MAX),
            .is_cooperative = shape->is_cooperative,
            .multiprocessors = SIM_MULTIPROCESSORS,
            .resident_blocks = work->ptx.resident_blocks,
            .clock = &clocks[work->device],
            .host = {op, resolve, sim.is_checking || sim.settings.devices > 1 ? note_access : NULL, print,
                     allocate, release},
        },
        error);
}

static void report(const sim_work *work, const ptx_error *error) {
    char *name = sim_readable_name(work->name);
    if (error->code == PTX_UNSUPPORTED)
        sim_stop(name, "%s\n  in %s", error->text, error->where);
    sim_fault((sim_code)error->code, name, "%s\n  in %s, on stream %" PRIu64 " of device %d", error->text,
              error->where, work->stream, work->device);
    free(name);
}

bool sim_interpret(sim_op *op) {
    ptx_error error;
    ptx_progress progress = PTX_FINISHED;
    free(op->polls_at);
    op->polls_at = NULL;
    if (!sim.counts.fault) {
        op->launch = op->launch ? op->launch : start(op, &error);
        progress = op->launch ? ptx_launch_run(op->launch, sim_draw(2) ? SHORT_SLICE : LONG_SLICE, &error)
                              : PTX_FAULTED;
    }
    if (progress == PTX_WAITING)
        op->polls_at = heap_text(error.where);
    if (progress == PTX_WAITING || progress == PTX_RUNNING)
        return false;
    if (progress == PTX_FAULTED)
        report(&op->work, &error);
    ptx_launch_free(op->launch);
    const sim_extent grid = op->work.ptx.shape.grid;
    sim.counts.kernels += op->launch != NULL;
    sim.counts.blocks += op->launch ? (uint64_t)grid.x * grid.y * grid.z : 0;
    return true;
}
