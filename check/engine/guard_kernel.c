#include "check/engine/guard_kernel.h"

#include "check/engine/guard.h"
#include "check/engine/order.h"
#include "check/support/map.h"

enum {
    /* A managed block up to this size may be a struct of pointers to others. */
    MOST_SEARCHED_BYTES = 4096,
    DEEPEST_SEARCH = 3,
    /* Longer arguments often have unused parts with stale pointers. A guard on a pinned block that has
     * nothing to do with the kernel could fail the program's system calls. */
    MOST_PINNED_ARGUMENT_BYTES = 256,
};

static check_span whole(const memory_block *block) {
    return span_dense(block->live.start, block->live.end - block->live.start, CHECK_WRITE);
}

static bool is_guarded_for(const operation *kernel, const memory_block *block) {
    for (size_t i = 0; i < kernel->guarded_blocks.count; i++)
        if (kernel->guarded_blocks.items[i] == block->memory.address)
            return true;
    return false;
}

/* A pool need not have mapped its pinned memory until the allocation is complete. */
static bool is_mapped(const memory_block *block) {
    return !block->memory.stream || operation_is_in(block->allocation, order_known());
}

/* `kinds` has a bit for each kind of memory that is to be guarded. */
static void guard_reachable(operation *op, const char *words, size_t bytes, unsigned kinds, int depth) {
    const char *end = words + bytes;
    for (const memory_block *block; (block = memory_next_host_pointer(&words, end));) {
        if (!(kinds >> block->memory.kind & 1) || !is_mapped(block)) {
            op->has_unguarded_pointer |= guard_watched_kinds() >> block->memory.kind & 1;
            continue;
        }
        /* To read a driver's managed page would take it from the GPU. */
        bool is_searched = guard_is_simulated() && block->memory.kind == CHECK_MEMORY_MANAGED &&
                           depth < DEEPEST_SEARCH && block->memory.bytes <= MOST_SEARCHED_BYTES;
        if (!guard_run(op, block, whole(block)))
            continue;
        LIST_PUSH(op->guarded_blocks, block->live.start);
        if (is_searched)
            guard_reachable(op, (const char *)block->live.start, block->memory.bytes,
                            1u << CHECK_MEMORY_MANAGED, depth + 1);
    }
}

/* A kernel with flags is likely to talk to the host as it runs, and Towpath's own use one slot of a block
 * while the host reads a file into the next. Registered memory is often used so too, and on a GPU it waits
 * for guard_add_touched(). */
void guard_add_kernel(operation *op, const void *arguments, size_t bytes) {
    bool guards_pinned =
        bytes <= MOST_PINNED_ARGUMENT_BYTES && !(op->flags & CHECK_MAY_WAIT) && !operation_is_towpaths(op);
    unsigned pinned = 1u << CHECK_MEMORY_PINNED | (guard_is_simulated() ? 1u << CHECK_MEMORY_REGISTERED : 0);
    if (arguments && guard_watches_kernels())
        guard_reachable(op, arguments, bytes,
                        guard_watched_kinds() & (1u << CHECK_MEMORY_MANAGED | (guards_pinned ? pinned : 0)),
                        1);
}

bool guard_watches_kernels(void) {
    return guard_watched_kinds() && memory_has_host_blocks();
}

/* Returns the next block among the kernel's spans, from `*index` on, that lacks a guard and could have one.
 */
static const memory_block *next_unguarded(const operation *kernel, size_t *index) {
    for (const memory_block *block = NULL; *index < kernel->spans.count;) {
        uint64_t address = kernel->spans.items[(*index)++].address;
        if (block && address - block->memory.address < block->memory.bytes)
            continue;
        block = memory_live_at(address);
        if (block && (guard_watched_kinds() >> block->memory.kind & 1) &&
            block->allocation->tick < kernel->tick && !is_guarded_for(kernel, block) &&
            !guard_has_given_up(block))
            return block;
    }
    return NULL;
}

bool guard_has_more_for(const operation *kernel) {
    return guard_watches_kernels() && next_unguarded(kernel, &(size_t){0});
}

/* Guards the block from the first byte that the kernel reads, or writes, to the last. */
static bool guard_hull(operation *kernel, const memory_block *block, check_mode mode) {
    uint64_t start = block->live.end, end = block->live.start;
    for (size_t i = 0; i < kernel->spans.count; i++) {
        const check_span *span = &kernel->spans.items[i];
        if (span->address - block->memory.address >= block->memory.bytes ||
            mode_writes(span->mode) != mode_writes(mode))
            continue;
        start = span->address < start ? span->address : start;
        end = span_end(span) > end ? span_end(span) : end;
    }
    end = end < block->live.end ? end : block->live.end;
    return start >= end || guard_run(kernel, block, span_dense(start, end - start, mode));
}

/* A managed block is guarded whole, because the driver cuts it for good wherever its protection differs. */
static bool guard_touched(operation *kernel, const memory_block *block) {
    if (block->memory.kind == CHECK_MEMORY_MANAGED)
        return guard_run(kernel, block, whole(block));
    bool has_writes = guard_hull(kernel, block, CHECK_WRITE);
    return guard_hull(kernel, block, CHECK_READ) && has_writes;
}

void guard_add_touched(operation *kernel) {
    size_t index = 0;
    number_map tried = {0}; /* A block that cannot be guarded comes up again for each of its spans. */
    for (const memory_block *block; (block = next_unguarded(kernel, &index));)
        if (!map_put(&tried, block->live.start, &tried) && (kernel->is_held || is_mapped(block)) &&
            guard_touched(kernel, block))
            LIST_PUSH(kernel->guarded_blocks, block->live.start);
    map_clear(&tried, NULL);
}

bool guard_missed(const operation *kernel) {
    const memory_block *block = NULL;
    for (size_t i = 0; i < kernel->spans.count; i++) {
        const check_span *span = &kernel->spans.items[i];
        if (!block || span->address - block->memory.address >= block->memory.bytes)
            block = memory_judged_at(span->address);
        if (block && memory_is_host_visible(block->memory.kind) &&
            (!is_guarded_for(kernel, block) || guard_would_clip(span, block)))
            return true;
    }
    return false;
}
