#include "check/engine/memory.h"

#include "check/engine/engine.h"
#include "check/engine/flags.h"
#include "check/engine/guard.h"
#include "check/engine/order.h"
#include "check/engine/pinned.h"
#include "check/engine/queue.h"
#include "check/engine/suspicion.h"
#include "check/support/map.h"

#include <stdlib.h>
#include <string.h>

enum {
    REMEMBERED_FREES = 4096,
    MOST_DEVICES = 64,
    RECENT_REGIONS = 1024
};

typedef struct pool_grants {
    uint64_t granted;               /* a bit for each device */
    uint64_t changed[MOST_DEVICES]; /* the tick of each one's latest change */
} pool_grants;

static LIST_HEAD(, memory_block) blocks; /* in either view, or between them */

/* A tree of blocks, with the one that was last found in each region. */
typedef struct block_tree {
    range_node *root;
    range_node *recent[RECENT_REGIONS];
} block_tree;

static block_tree live, judged;
/* The driver keeps each kind of memory in regions of its own. This has a flag for each region in which there
 * has been a host-visible block, and regions that lie far apart share one. */
enum {
    REGION_SHIFT = 21,
    REGIONS = 1 << 15
};
static uint8_t host_regions[REGIONS / 8];
static bool has_host_blocks;
static memory_block *freed[REMEMBERED_FREES];
static size_t free_count;
static number_map pools;
static number_map mappings; /* one of each ring, by its physical memory */
static size_t alias_count;

static range_node *find_block(block_tree *tree, uint64_t address) {
    range_node **recent = &tree->recent[(address >> REGION_SHIFT) % RECENT_REGIONS];
    if (*recent && address - (*recent)->start < (*recent)->end - (*recent)->start)
        return *recent;
    range_node *found = ranges_at(tree->root, address);
    return found ? *recent = found : NULL;
}

static void remove_block(block_tree *tree, range_node *node) {
    uint64_t first = node->start >> REGION_SHIFT;
    for (uint64_t i = 0; i < RECENT_REGIONS && first + i <= (node->end - 1) >> REGION_SHIFT; i++)
        tree->recent[(first + i) % RECENT_REGIONS] = NULL;
    ranges_remove(&tree->root, node);
}

static memory_block *block_of_judged(range_node *node) {
    return node ? (memory_block *)((char *)node - offsetof(memory_block, judged)) : NULL;
}

const memory_block *memory_live_at(uint64_t address) {
    return (memory_block *)find_block(&live, address);
}

const memory_block *memory_next_host_pointer(const char **words, const char *end) {
    while (*words + sizeof(uint64_t) <= end) {
        uint64_t address;
        memcpy(&address, *words, sizeof address);
        *words += sizeof address;
        size_t region = (address >> REGION_SHIFT) % REGIONS;
        const memory_block *block = address >> REGION_SHIFT && (host_regions[region / 8] >> region % 8 & 1)
                                        ? memory_live_at(address)
                                        : NULL;
        if (block && memory_is_host_visible(block->memory.kind))
            return block;
    }
    return NULL;
}

bool memory_has_host_blocks(void) {
    return has_host_blocks;
}

const memory_block *memory_judged_at(uint64_t address) {
    return block_of_judged(find_block(&judged, address));
}

bool memory_was_in_pool(uint64_t address) {
    const memory_block *block = memory_judged_at(address);
    return block && block->memory.kind == CHECK_MEMORY_POOL && !block->pool_end;
}

static void release(memory_block *block) {
    if (--block->references)
        return;
    LIST_REMOVE(block, link);
    operation_release(block->allocation);
    operation_release(block->free);
    operation_release(block->former_free);
    free(block);
}

static void join_ring(memory_block *block) {
    memory_block *other = map_put(&mappings, block->memory.physical, block);
    block->alias = other ? other->alias : block;
    if (other)
        other->alias = block;
    alias_count += other != NULL;
}

static void leave_ring(memory_block *block) {
    memory_block *before = block->alias;
    if (!before)
        return;
    while (before->alias != block)
        before = before->alias;
    before->alias = block->alias;
    block->alias = NULL;
    if (before == block)
        map_take(&mappings, block->memory.physical);
    else
        map_put(&mappings, block->memory.physical, before);
    alias_count -= before != block;
}

typedef struct alias_search {
    operation *op;
    const check_span *span;
    access_visitor *visit;
} alias_search;

static void search_aliases_of(range_node *node, void *context) {
    const alias_search *search = context;
    const memory_block *block = block_of_judged(node);
    for (const memory_block *alias = block->alias; alias && alias != block; alias = alias->alias) {
        uint64_t bytes =
            alias->memory.bytes < block->memory.bytes ? alias->memory.bytes : block->memory.bytes;
        check_span span = *search->span, both = span_dense(node->start, bytes, span.mode);
        byte_set inside = span_overlap(&span, &both);
        if (!inside.bytes || (span.rows > 1 && !span_covers(&both, &span)))
            continue;
        if (span.rows == 1)
            span = span_dense(inside.address, inside.bytes, span.mode);
        span.address += alias->memory.address - node->start;
        history_search(search->op->clock, &span, 1, search->visit, search->op);
    }
}

bool memory_has_aliases(void) {
    return alias_count > 0;
}

void memory_search_aliases(operation *op, access_visitor *visit) {
    for (size_t i = 0; alias_count && i < op->spans.count; i++) {
        const check_span *span = &op->spans.items[i];
        ranges_visit(judged.root, span->address, span_end(span), 0, search_aliases_of,
                     &(alias_search){op, span, visit});
    }
}

static void remove_judged(memory_block *block) {
    leave_ring(block);
    if (!block->is_judged)
        return;
    remove_block(&judged, &block->judged);
    block->is_judged = false;
    block->references--;
}

/* The caller is left with the live view's reference. */
static void remove_live(memory_block *block) {
    guard_forget(block->live.start, block->live.end);
    pinned_forget(block->live.start, block->live.end);
    remove_block(&live, &block->live);
}

void check_allocate(const check_memory *memory) {
    uint64_t start = memory->address, end = start + memory->bytes;
    if (end <= start || !engine_enter())
        return;
    for (memory_block *stale; (stale = (memory_block *)ranges_first(live.root, start, end));) {
        remove_live(stale);
        release(stale);
    }
    operation *op = operation_create(OPERATION_ALLOCATE, NULL);
    if (!order_place(op, memory->stream))
        order_place(op, 0);
    memory_block *block = heap_zeroed(sizeof *block);
    block->live = block->judged = (range_node){.start = start, .end = end, .tick = op->tick};
    LIST_INSERT_HEAD(&blocks, block, link);
    block->references = 2;
    block->memory = *memory;
    block->allocation = operation_retain(op);
    op->block = block;
    ranges_insert(&live.root, &block->live);
    has_host_blocks |= memory_is_host_visible(memory->kind);
    for (uint64_t i = 0, first = start >> REGION_SHIFT;
         memory_is_host_visible(memory->kind) && i < REGIONS && first + i <= (end - 1) >> REGION_SHIFT; i++)
        host_regions[(first + i) % REGIONS / 8] |= (uint8_t)(1u << (first + i) % 8);
    queue_push(op);
    engine_leave();
}

/* A program chooses the addresses of its mappings and registrations, and a graph's own memory comes back at
 * each launch. A graph may rightly count on finding those again. */
static bool is_given_by_driver(const memory_block *block) {
    const check_memory *memory = &block->memory;
    return !memory->physical && memory->kind != CHECK_MEMORY_REGISTERED && (!memory->stream || memory->pool);
}

void memory_judge_allocation(operation *op) {
    memory_block *block = op->block;
    op->block = NULL;
    for (range_node *node; (node = ranges_first(judged.root, block->judged.start, block->judged.end));) {
        memory_block *old = block_of_judged(node);
        if (old->free && is_given_by_driver(old) && is_given_by_driver(block)) {
            operation_release(block->former_free);
            block->former_free = operation_retain(old->free);
        }
        old->references++;
        remove_judged(old);
        release(old);
    }
    ranges_insert(&judged.root, &block->judged);
    block->is_judged = true;
    if (block->memory.physical)
        join_ring(block);
}

static void free_block(memory_block *block, uint64_t stream) {
    check_memory memory = block->memory;
    remove_live(block);
    operation *op = operation_create(OPERATION_FREE, NULL);
    if (!order_place(op, stream))
        order_place(op, 0);
    check_span whole = span_dense(memory.address, memory.bytes, CHECK_WRITE);
    operation_add_spans(op, &whole, 1);
    op->block = block;
    queue_push(op);
    if (!stream && memory.kind != CHECK_MEMORY_POOL)
        order_presume_context(memory.context);
}

void check_free(uint64_t address, uint64_t stream) {
    if (!engine_enter())
        return;
    memory_block *block = (memory_block *)ranges_first(live.root, address, address + 1);
    if (block && block->memory.address == address)
        free_block(block, stream);
    engine_leave();
}

uint64_t check_allocation_end(uint64_t address) {
    if (!engine_lock())
        return 0;
    const memory_block *block = memory_live_at(address);
    uint64_t end = block ? block->live.end : 0;
    engine_unlock();
    return end;
}

bool check_was_allocated(uint64_t address) {
    if (!engine_lock())
        return false;
    bool is_known = memory_live_at(address) || memory_judged_at(address);
    engine_unlock();
    return is_known;
}

void memory_end_context(uint64_t context) {
    for (range_node *node = ranges_first(live.root, 0, UINT64_MAX); node;) {
        memory_block *block = (memory_block *)node;
        node = ranges_first(live.root, node->end, UINT64_MAX);
        if (block->memory.context == context && block->memory.kind != CHECK_MEMORY_POOL)
            free_block(block, 0);
    }
}

static finding misuse(finding_kind kind, const memory_block *block, operation *first, operation *second,
                      const check_span *span) {
    check_span whole = span_dense(block->memory.address, block->memory.bytes, CHECK_WRITE);
    return (finding){.kind = kind,
                     .first = first,
                     .second = second,
                     .first_mode = CHECK_WRITE,
                     .second_mode = span->mode,
                     .bytes = span_overlap(span, &whole),
                     .allocation = block->allocation,
                     .memory = block->memory};
}

void memory_judge_free(operation *op) {
    memory_block *block = op->block, **slot = &freed[free_count++ % REMEMBERED_FREES];
    op->block = NULL;
    block->free = operation_retain(op);
    leave_ring(block);
    if (!operation_is_in(block->allocation, op->clock)) {
        finding found = misuse(FINDING_BEFORE_ALLOCATION, block, block->allocation, op, op->spans.items);
        flags_weigh(&found);
    }
    if (*slot) {
        remove_judged(*slot);
        release(*slot);
    }
    *slot = block;
}

void check_pool_access(uint64_t pool, int device, bool granted) {
    if (device < 0 || device >= MOST_DEVICES || !engine_enter())
        return;
    pool_grants *grants = map_get(&pools, pool);
    if (!grants)
        map_put(&pools, pool, grants = heap_zeroed(sizeof *grants));
    grants->granted = (grants->granted & ~(1ull << device)) | (uint64_t)granted << device;
    grants->changed[device] = operation_last_tick();
    engine_leave();
}

void check_pool_destroy(uint64_t pool) {
    if (!engine_enter())
        return;
    for (memory_block *block = LIST_FIRST(&blocks); block; block = LIST_NEXT(block, link))
        if (block->memory.pool == pool && !block->pool_end)
            block->pool_end = operation_last_tick();
    free(map_take(&pools, pool));
    engine_leave();
}

static bool lacks_grant(const memory_block *block, const operation *op) {
    int64_t device = op->stream.device;
    if (op->kind != CHECK_KERNEL && op->kind != CHECK_CALLBACK)
        return false;
    if (block->memory.kind != CHECK_MEMORY_POOL || !block->memory.pool || block->pool_end ||
        device == block->memory.device || device < 0 || device >= MOST_DEVICES)
        return false;
    const pool_grants *grants = map_get(&pools, block->memory.pool);
    return !grants || (!(grants->granted >> device & 1) && grants->changed[device] < op->tick);
}

/* After a plain free the driver may put memory of its own at the address, which a kernel may rightly use. */
static bool is_after_free(const memory_block *block, const operation *op) {
    if (!block->free || block->free->tick > op->tick)
        return false;
    if (block->memory.kind == CHECK_MEMORY_POOL)
        return !block->pool_end || op->tick <= block->pool_end;
    bool is_replayed_copy = (op->flags & CHECK_IN_GRAPH) && op->kind != CHECK_KERNEL;
    return is_replayed_copy && block->memory.kind != CHECK_MEMORY_REGISTERED;
}

typedef struct use {
    operation *op;
    const check_span *span;
    finding found; /* the first thing wrong; `second` is null while there is none */
} use;

static void judge_block(range_node *node, void *context) {
    use *used = context;
    const memory_block *block = block_of_judged(node);
    operation *op = used->op;
    finding found;
    if (block->allocation->tick > op->tick)
        return;
    if (is_after_free(block, op))
        found = misuse(FINDING_AFTER_FREE, block, block->free, op, used->span);
    else if (op->captured_at && block->former_free && block->former_free->tick > op->captured_at)
        found = misuse(FINDING_AFTER_FREE, block, block->former_free, op, used->span);
    else if (!operation_is_in(block->allocation, op->clock))
        found = misuse(FINDING_BEFORE_ALLOCATION, block, block->allocation, op, used->span);
    else if (lacks_grant(block, op))
        found = misuse(FINDING_NO_POOL_GRANT, block, block->allocation, op, used->span);
    else
        return;
    if (!used->found.second && found.bytes.bytes)
        used->found = found;
    else if (used->found.allocation == found.allocation && used->found.second_mode == found.second_mode)
        byte_set_add(&used->found.bytes, found.bytes);
}

void memory_judge_use(operation *op) {
    use used = {.op = op};
    for (size_t i = 0; i < op->spans.count; i++) {
        used.span = &op->spans.items[i];
        range_node *node = find_block(&judged, used.span->address);
        if (node && span_end(used.span) <= node->end)
            judge_block(node, &used);
        else
            ranges_visit(judged.root, used.span->address, span_end(used.span), 0, judge_block, &used);
    }
    if (!used.found.second)
        return;
    if (used.found.kind == FINDING_BEFORE_ALLOCATION)
        flags_weigh(&used.found);
    else
        suspicion_report(used.found, false);
}
