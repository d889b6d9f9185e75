/* Each thread's scratch memory for host copies. It is too large for the smallest stacks that programs use. */
#ifndef TOW_HOST_SCRATCH_H
#define TOW_HOST_SCRATCH_H

#include <stddef.h>

enum {
    TOW__HOST_SCRATCH_BYTES = 64 << 10
};

/* Gives TOW__HOST_SCRATCH_BYTES, aligned to a cache line, which last until the release. A thread holds one at
 * a time. If there is no memory, threads take turns with a spare one, so this cannot fail. */
void *tow__host_scratch_take(void);
void tow__host_scratch_release(void *scratch);

#endif
