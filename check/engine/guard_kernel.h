/* Chooses the host memory that is guarded for a kernel. Call with the engine locked. */
#ifndef CHECK_ENGINE_GUARD_KERNEL_H
#define CHECK_ENGINE_GUARD_KERNEL_H

#include "check/engine/operation.h"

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

#endif
