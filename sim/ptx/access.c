/* Finds the bytes that an address stands for, in any state space, and tells the host what was accessed. */
#include "sim/ptx/machine.h"

#include <inttypes.h>
#include <string.h>

static bool holds(const ptx_window *window, uint64_t address, uint32_t bytes) {
    uint64_t offset = address - window->start;
    return offset < window->bytes && bytes <= window->bytes - offset;
}

static void tell_host(ptx_launch *launch, unsigned access) {
    ptx_window *run = &launch->runs[access];
    if (run->bytes > 0)
        launch->options.host.accessed(launch->options.host.user, run->start, run->bytes, access);
    run->bytes = 0;
}

void ptx_access_end_slice(ptx_launch *launch) {
    for (unsigned access = 0; access < PTX_ACCESS_KINDS; access++)
        tell_host(launch, access);
    memset(launch->windows, 0, sizeof launch->windows);
}

static void record(ptx_launch *launch, const ptx_window *window, uint64_t address, uint32_t bytes,
                   unsigned access) {
    ptx_window *run = &launch->runs[access];
    if (run->place == window->place && address - run->start <= run->bytes && run->bytes > 0) {
        run->bytes = address + bytes - run->start > run->bytes ? address + bytes - run->start : run->bytes;
        return;
    }
    tell_host(launch, access);
    *run = (ptx_window){address, bytes, window->place};
}

static bool find_window(ptx_warp *warp, const ptx_instruction *in, uint32_t lane, uint64_t address,
                        uint32_t bytes, bool write) {
    const ptx_host *host = &warp->launch->options.host;
    ptx_window *windows = warp->launch->windows[write];
    int at = 1;
    while (at < PTX_WINDOWS - 1 && !holds(&windows[at], address, bytes))
        at++;
    ptx_window found = windows[at];
    if (!holds(&found, address, bytes)) {
        ptx_error error = {.text = "the address is not in global memory"};
        if (!host->resolve(host->user, address, bytes, write, &found, &error)) {
            ptx_fault(warp, in, lane, PTX_ILLEGAL_ADDRESS, "%s", error.text);
            return false;
        }
    }
    memmove(windows + 1, windows, (size_t)at * sizeof *windows);
    windows[0] = found;
    return true;
}

static uint8_t *refuse(ptx_warp *warp, const ptx_instruction *in, uint32_t lane, const char *memory,
                       int64_t offset, uint32_t bytes, unsigned access, uint32_t size) {
    ptx_fault(warp, in, lane, PTX_ILLEGAL_ADDRESS,
              "it %s %u bytes at offset %" PRId64 " of its %s, which has %u",
              access & PTX_WRITE ? "writes" : "reads", bytes, offset, memory, size);
    return NULL;
}

static bool fits(int64_t offset, uint32_t bytes, uint32_t size) {
    return offset >= 0 && offset + bytes <= size;
}

static uint8_t *access_shared(ptx_warp *warp, const ptx_instruction *in, uint32_t lane, uint32_t address,
                              uint32_t bytes, unsigned access) {
    const ptx_launch *launch = warp->launch;
    uint32_t mark = address >> PTX_RANK_SHIFT;
    bool is_remote = mark > 0 && mark <= launch->cluster_blocks;
    int64_t offset =
        (int64_t)(int32_t)(address - (is_remote ? mark << PTX_RANK_SHIFT : 0)) - PTX_FIRST_SHARED;
    if (!fits(offset, bytes, launch->shared_bytes))
        return refuse(warp, in, lane, "shared memory", offset, bytes, access, launch->shared_bytes);
    return (is_remote ? &warp->block->cluster->blocks[mark - 1] : warp->block)->shared + offset;
}

static uint8_t *access_private(ptx_warp *warp, const ptx_instruction *in, uint32_t lane, uint32_t address,
                               uint32_t bytes, unsigned access) {
    const ptx_launch *launch = warp->launch;
    if ((address >> 30) == (PTX_KERNEL_PARAMETER >> 30)) {
        uint32_t offset = address - PTX_KERNEL_PARAMETER, size = launch->kernel->kernel.argument_bytes;
        /* The compiler may read a whole word where the last parameter is shorter. */
        return fits(offset, bytes, (uint32_t)ptx_align(size, 16)) && !(access & PTX_WRITE)
                   ? launch->arguments + offset
                   : refuse(warp, in, lane, "read-only arguments", offset, bytes, access, size);
    }
    const ptx_frame *frame = warp->frames[lane];
    uint32_t size = frame->base + frame->function->frame_bytes - PTX_FIRST_LOCAL;
    int64_t offset = (int64_t)(int32_t)address - PTX_FIRST_LOCAL;
    return fits(offset, bytes, size) ? warp->local + (size_t)lane * warp->local_bytes + address
                                     : refuse(warp, in, lane, "local memory", offset, bytes, access, size);
}

uint8_t *ptx_access(ptx_warp *warp, const ptx_instruction *in, uint32_t lane, ptx_space space,
                    uint64_t address, uint32_t bytes, unsigned access) {
    ptx_launch *launch = warp->launch;
    if (space == PTX_GENERIC && address >> 32 == PTX_WINDOW(address >> 56 & 7) >> 32)
        space = (ptx_space)(address >> 56 & 7);
    if (space == PTX_SHARED)
        return access_shared(warp, in, lane, (uint32_t)address, bytes, access);
    if (space == PTX_LOCAL || space == PTX_PARAMETER)
        return access_private(warp, in, lane, (uint32_t)address, bytes, access);
    bool write = access & PTX_WRITE;
    const ptx_window *window = launch->windows[write];
    if (!holds(window, address, bytes)) {
        ptx_window workspace = {PTX_WINDOW(PTX_REGISTER), sizeof launch->grid_workspace, NULL};
        if (holds(&workspace, address, bytes))
            return launch->grid_workspace + (address - workspace.start);
        if (!find_window(warp, in, lane, address, bytes, write))
            return NULL;
    }
    if (launch->options.host.accessed && access)
        record(launch, window, address, bytes, access);
    return (uint8_t *)window->place + (address - window->start);
}

void ptx_note_poll(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes, uint64_t seen) {
    ptx_launch *launch = warp->launch;
    /* Nothing here depends on an address of the host's, so a seed replays. */
    uint64_t who = (uint64_t)(in - warp->frame->function->code.items) << 32 ^
                   warp->block->cluster->number << 10 ^ warp->block->rank << 5 ^ warp->number;
    uint64_t key = hash_word(hash_word(who) ^ seen ^ lanes),
             *recent = &launch->recent_polls[hash_word(who) % PTX_RECENT_POLLS];
    if (*recent != key) {
        *recent = key;
        return;
    }
    warp->has_polled = true;
    if (!launch->has_polled)
        ptx_describe_place(warp, in, (uint32_t)__builtin_ctz(lanes), launch->polled_at,
                           sizeof launch->polled_at);
    launch->has_polled = true;
}
