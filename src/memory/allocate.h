/* Buffers from a runtime's pools: ordinary ones, and staging. Both go back by tow__buffer_free(). */
#ifndef TOW_MEMORY_ALLOCATE_H
#define TOW_MEMORY_ALLOCATE_H

#include "memory/buffer.h"

/* As tow_buffer_allocate(). The block is idle or pending only on `first_user`, unless a limit or the memory
 * leaves no other. It may have to wait for freed buffers. Runs no callback unless it does. */
tow_status tow__buffer_allocate(tow_runtime *runtime, tow_memory memory, int32_t device, uint64_t bytes,
                                const tow_stream *first_user, tow_buffer **out_buffer);

/* The same inside an operation, where a callback that met the open uses would deadlock, so it runs none.
 * The pending-free limit only makes it take a pending block of its size. After TOW_ERROR_OUT_OF_MEMORY, call
 * tow__runtime_collect() once the operation has ended: a callback may make room for the next. */
tow_status tow__buffer_allocate_scratch(tow_runtime *runtime, tow_memory memory, int32_t device,
                                        uint64_t bytes, const tow_stream *first_user,
                                        tow_buffer **out_buffer);

enum {
    /* TOW_BUSY rather than wait, or take this user past its share of the limit. */
    TOW__STAGING_TRY = 1 << 0,
    /* The host will touch the block first: prefer an idle one to one that is pending on the user's queue. */
    TOW__STAGING_FOR_HOST = 1 << 1,
};

/* Takes a block of staging for `user`, the id of the queue that the copy was given (0 for the host).
 *
 * It has from `least` to `most` bytes: read buffer->bytes. `least` is at most half the staging limit. A user
 * gets a share of what the others leave, so stalled streams hold less and less and starve nobody. The block
 * is idle, or was last taken for the same user: acquire it like any other. Waits only if other users hold so
 * much that `least` does not fit, and then for whichever finishes first; to rule out a cycle, take pinned
 * staging last, and devices in rising order. Runs no callback.
 *
 * Scratch that a capture will keep is no staging: use tow__buffer_allocate_scratch(). */
tow_status tow__staging_take(tow_runtime *runtime, tow_memory memory, int32_t device, uint64_t least,
                             uint64_t most, uint64_t user, uint32_t flags, tow_buffer **out_buffer);

/* As tow_buffer_wrap(), with options that have been read. `name` is how a message calls the address. */
tow_status tow__buffer_wrap(tow_runtime *runtime, void *address, uint64_t bytes,
                            const tow_wrap_options *options, const char *name, tow_buffer **out_buffer);

#endif
