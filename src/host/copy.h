/* Copies on the CPU, in any layout. Each call is complete, and visible to other threads and to devices, on
 * return. None can fail. Source and destination must not overlap.
 *
 * No byte outside the destination is written, and none is read before the source's first or after its last.
 * A call takes up to 30 KiB of stack. */
#ifndef TOW_HOST_COPY_H
#define TOW_HOST_COPY_H

#include "layout/launch/launch.h"
#include "layout/layout.h"

enum {
    /* The destination is a staging slot, or a piece of a large copy: the CPU will not read it soon, so it is
     * written past the caches even if this call is small. */
    TOW__HOST_STREAM = 1 << 0,
    /* Very long runs go by memcpy() even so, which fills the caches without first reading the destination. */
    TOW__HOST_CACHE_LONG_RUNS = 1 << 1,
    /* That side is a slot which a device touches next, so long runs of it are demoted: see demote.h. */
    TOW__HOST_DEMOTE_DST = 1 << 2,
    TOW__HOST_DEMOTE_SRC = 1 << 3,
};

/* `threads` is the most to use, the caller included: 0 or 1 stays on the calling thread, as small copies do
 * anyway. The layout need not be simple, and may be empty. */
void tow__host_copy(const tow__layout *layout, uint32_t threads, uint32_t flags);

/* Writes the layout->run bytes at `item` to every position of the destination. The source side is ignored. */
void tow__host_fill(const tow__layout *layout, const void *item, uint32_t threads, uint32_t flags);

/* The indices are in host memory. A position with a bad one is skipped, and one such is described in `fault`
 * unless that is null. Of the positions that name one destination the last wins; against concurrent calls,
 * aligned items of 1, 2, 4, 8 or 16 bytes are not torn. */
void tow__host_copy_indexed(const tow__indexed_layout *layout, tow__index_fault *fault, uint32_t threads,
                            uint32_t flags);

/* Looks through `count` indices in host memory. Fails with TOW_ERROR_INDEX at the first that is out of range,
 * naming `side` ("dst" or "src"), axis, position, value and limit. A lookup with a null address passes. */
tow_status tow__host_check_lookup(const tow__lookup *lookup, int64_t count, const char *side);

/* The instruction set in use: "avx2", "sse2", "neon" or "portable". */
const char *tow__host_architecture(void);

#endif
