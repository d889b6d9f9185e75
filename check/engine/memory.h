/* Allocations, and the misuse of their lifetimes and grants. Operations are judged some time after their
 * issue, so there are two views: what is allocated now, and what was at the operation being judged. Call with
 * the engine locked. */
#ifndef CHECK_ENGINE_MEMORY_H
#define CHECK_ENGINE_MEMORY_H

#include "check/engine/history.h"
#include "check/engine/operation.h"
#include "check/engine/ranges.h"

#include <sys/queue.h>

typedef struct memory_block {
    range_node live, judged;
    LIST_ENTRY(memory_block) link;
    unsigned references;
    uint64_t pool_end; /* the last tick before its pool was destroyed, or 0 */
    bool is_judged;    /* it is in that view */
    check_memory memory;
    operation *allocation;
    operation *free;            /* once that has been judged */
    operation *former_free;     /* of an earlier block whose addresses this one has taken, or null */
    struct memory_block *alias; /* the next in a ring of the judged mappings of its memory, or null */
} memory_block;

static inline bool memory_is_pinned(check_memory_kind kind) {
    return kind == CHECK_MEMORY_PINNED || kind == CHECK_MEMORY_REGISTERED;
}

static inline bool memory_is_host_visible(check_memory_kind kind) {
    return kind == CHECK_MEMORY_MANAGED || memory_is_pinned(kind);
}

/* Both return null where nothing is known. The judged view also holds recently freed blocks. */
const memory_block *memory_live_at(uint64_t address);
const memory_block *memory_judged_at(uint64_t address);

/* Reads words from `*words` on until one points into a live block that the host can touch, and returns that
 * block. Returns null at the end. */
const memory_block *memory_next_host_pointer(const char **words, const char *end);

/* Whether the program has ever had a block that the host can touch. */
bool memory_has_host_blocks(void);

/* Whether a pool's memory was at `address`, which is not allocated now, and was freed lately. */
bool memory_was_in_pool(uint64_t address);

/* Searches the history for the operation's spans as they appear in other mappings of the same memory. The
 * operation is the visitor's context. */
void memory_search_aliases(operation *op, access_visitor *visit);
bool memory_has_aliases(void);

void memory_judge_allocation(operation *op);
void memory_judge_free(operation *op);
void memory_judge_use(operation *op);

void memory_end_context(uint64_t context);

#endif
