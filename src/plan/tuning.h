/* The sizes at which one way of copying overtakes another. */
#ifndef TOW_PLAN_TUNING_H
#define TOW_PLAN_TUNING_H

#include <stdint.h>

/* A pipeline cuts a copy into about this many chunks, so that its first and last, which overlap with nothing,
 * cost little. */
static const int64_t TOW__CHUNKS_WANTED = 8;
static const int64_t TOW__CHUNK_LEAST_BYTES = 1 << 20;
static const int64_t TOW__CHUNK_MOST_BYTES = 16 << 20;

/* Under pressure, a pipeline makes do with slots of this size. */
static const int64_t TOW__SLOT_LEAST_BYTES = 16 << 10;

/* The runs that a chunk keeps on the side whose order it does not follow. */
static const int64_t TOW__CHUNK_MINOR_RUN_BYTES = 256;

/* Up to this size a kernel works straight on pinned memory, whatever the layout: that saves a driver call. */
static const int64_t TOW__LINK_KERNEL_MOST_BYTES = 512 << 10;

/* The threads of this many blocks fill the link (H100; 8 reach 0.7 of it). */
static const int64_t TOW__LINK_KERNEL_BLOCKS = 16;

/* With runs of this length a kernel fills the link at any size. */
static const int64_t TOW__LINK_KERNEL_RUN_BYTES = 512;

/* The driver's copy engines fill the link with rows of this length, and with calls of this size. */
static const int64_t TOW__DRIVER_ROW_BYTES = 2 << 10;
static const int64_t TOW__DRIVER_CALL_BYTES = 1 << 20;

/* Without kernels, packing on the host pays once the driver would need more calls, of fewer bytes. */
static const int64_t TOW__BARE_CALLS = 8;
static const int64_t TOW__BARE_CALL_BYTES = 64 << 10;

/* A pageable copy up to this size takes spare staging without waiting for its stream first. */
static const int64_t TOW__EAGER_MOST_BYTES = 1 << 20;

/* From this size on, the host writes the chunks of a copy past its caches. */
static const int64_t TOW__STREAMING_UP_BYTES = 128 << 10;
static const int64_t TOW__STREAMING_DOWN_BYTES = 8 << 20;

/* Slots of this size have left the cores' own caches, though not the shared one, by the time the link reads
 * them. That is a fifth faster than reading them from memory, and twice as fast as from the cores (Sapphire
 * Rapids). */
static const int64_t TOW__CACHED_SLOT_BYTES = 12 << 20;

/* From this size on, a processor that can demote cache lines does so with slots that are smaller than those.
 */
static const int64_t TOW__DEMOTING_BYTES = 2 << 20;

/* The driver copies at 0.64 of its rate if the two ends differ in their place within a word (H200). From this
 * size on a kernel does it. */
static const int64_t TOW__SHIFTED_KERNEL_BYTES = 1 << 20;

/* In a batch, copies up to this size share their staging, or their host threads. */
static const int64_t TOW__BATCH_SHARED_BYTES = 256 << 10;

/* Up to this size they share a launch: a larger copy hides the cost of its own. */
static const int64_t TOW__BATCH_TABLE_BYTES = 2 << 20;

/* A thread takes this much of a chunk in memory at a time. */
static const int64_t TOW__HOST_BOX_BYTES = 64 << 10;

/* A thread takes a box of a file's copy at a time, of a size between these. The largest still fits a core's
 * cache. */
static const int64_t TOW__FILE_BOX_LEAST_BYTES = 128 << 10;
static const int64_t TOW__FILE_BOX_MOST_BYTES = 1 << 20;

/* Runs of this length go straight between a file and memory, with a system call each. */
static const int64_t TOW__FILE_LONG_RUN_BYTES = 16 << 10;

/* Reading over a gap of this length costs as much as one more system call. */
static const int64_t TOW__FILE_GAP_BYTES = 4 << 10;

#endif
