/* Protects the pages of pinned and managed memory while work on them is pending, so that the host faults in
 * the very instruction that touches them too early. Call with the engine locked. */
#ifndef CHECK_ENGINE_GUARD_H
#define CHECK_ENGINE_GUARD_H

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

/* A kernel's bytes are not known at its issue. This guards each managed or pinned block that its arguments
 * lead to, and the host's accesses there are judged once the kernel's are known. */
void guard_add_kernel(operation *op, const void *arguments, size_t bytes);

/* Whether any memory could be guarded for a kernel. */
bool guard_watches_kernels(void);

/* For a kernel whose spans are known or predicted. The first says whether they lie in a block that could be
 * guarded and is not, and the second guards what they cover of those blocks. */
bool guard_has_more_for(const operation *kernel);
void guard_add_touched(operation *kernel);

/* Whether a judged kernel touched host-visible memory that was not guarded for it. */
bool guard_missed(const operation *kernel);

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
