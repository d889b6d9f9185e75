/* Blocks: the buffers that pools hand out, and their sizes. */
#ifndef TOW_MEMORY_BLOCK_H
#define TOW_MEMORY_BLOCK_H

#include "memory/buffer.h"

#define TOW__BLOCK_ALIGNMENT 256
#define TOW__BLOCK_MAX_BYTES (UINT64_C(1) << 48)

/* Eight multiples of the alignment, then eight steps for each doubling, so rounding wastes under 12.5%. */
#define TOW__SIZE_CLASSES (8 + 8 * (48 - 11))

typedef struct tow__block {
    /* First, so that each is a cast of the other. Aligned, so that two threads' blocks share no cache line.
     */
    _Alignas(64) tow_buffer buffer;
    uint64_t capacity;
    uint64_t age;                 /* when its cache last received it */
    const tow_stream *last_user;  /* a hint, only ever compared */
    struct tow__account *account; /* while it is staging */

} tow__block;

/* How far to shift `bytes - 1` to leave its step within the doubling. */
static inline uint32_t tow__size_shift(uint64_t bytes) {
    return bytes <= 4096 ? 8 : 60 - (uint32_t)__builtin_clzll(bytes - 1);
}

/* `bytes` is from 1 to TOW__BLOCK_MAX_BYTES. */
static inline uint32_t tow__size_class(uint64_t bytes) {
    uint32_t shift = tow__size_shift(bytes);
    return 8 * (shift - 8) + (uint32_t)((bytes - 1) >> shift);
}

/* The capacity of a block for `bytes`: the top of its class, or for a large one the next 2 MiB, which is what
 * a driver maps. An eighth of a device is too much to give away. */
static inline uint64_t tow__size_round(uint64_t bytes) {
    uint32_t shift = tow__size_shift(bytes) < 21 ? tow__size_shift(bytes) : 21;
    return (((bytes - 1) >> shift) + 1) << shift;
}

/* Gives a block to a new owner, whose free will push it on `home`. */
static inline tow_buffer *tow__block_hand_out(tow__block *block, uint64_t bytes, tow__freed *home) {
    tow__tracker_renew(&block->buffer.tracker);
    block->buffer.bytes = bytes;
    block->buffer.home = home;
    atomic_store_explicit(&block->buffer.owners, 1, memory_order_relaxed);
    return &block->buffer;
}

/* The block that has this link, or null for none. A list of blocks has the oldest first. */
static inline tow__block *tow__block_at(const tow__link *link) {
    return TOW__ITEM(link, tow__block, buffer.link);
}

#endif
