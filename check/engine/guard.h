/* Protects the pages of pinned and managed memory while work on them is pending, so that the host faults in
 * the very instruction that touches them too early. Call with the engine locked. */
#ifndef CHECK_ENGINE_GUARD_H
#define CHECK_ENGINE_GUARD_H

#include "check/engine/memory.h"
#include "check/engine/operation.h"

enum {
    GUARD_DOWNLOADS = 1, /* into pinned memory, and uploads too large to be compared whole */
    GUARD_UPLOADS = 2,
    GUARD_MANAGED = 4,
    GUARD_MANAGED_BY_KEY = 8, /* only if the processor has protection keys */
};

/* Adds to what is guarded, which at first is nothing. */
void guard_enable(unsigned kinds);

/* Guards the host-visible spans of a copy or fill that has just been issued. Returns how many bytes of its
 * pinned sources are guarded whole. */
uint64_t guard_add(operation *op);

/* Guards one run of a block's bytes for a kernel. Returns false if that cannot be done, or if the kernel has
 * it guarded already. A lane's later kernel stands for its earlier ones. */
bool guard_run(operation *op, const memory_block *block, check_span run);

/* Returns a bit for each kind of memory that can be guarded for a kernel. */
unsigned guard_watched_kinds(void);

bool guard_is_simulated(void);

/* Whether the host works in the block beside kernels so often that it is no longer guarded for them. */
bool guard_has_given_up(const memory_block *block);

/* Whether a guard on the span would leave out some of its bytes. */
bool guard_would_clip(const check_span *span, const memory_block *block);

/* End the guards of the operations in `clock`, those that meet a range, and all of them. */
void guard_lift(const vector_clock *clock);
void guard_forget(uint64_t start, uint64_t end);
void guard_lift_all(void);

/* Ends the guards on what later work may read, since a callback may fill that by a system call, which raises
 * no fault. */
void guard_yield_to(const operation *callback);

/* Protects again the pages that were opened for this thread's own rightful access, if that has ended. */
void guard_restore(void);

/* Sets how many check_device_begin() calls are open on this thread, and returns the old number. */
int guard_swap_device_depth(int depth);

#endif
