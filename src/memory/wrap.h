/* Buffers around the caller's memory, and their release after the last use. These may run release callbacks,
 * so hold no lock. */
#ifndef TOW_MEMORY_WRAP_H
#define TOW_MEMORY_WRAP_H

#include "memory/progress.h"

tow_status tow__wraps_create(tow_runtime *runtime, tow__wraps **out_wraps);

/* None may be left. Null is ignored. */
void tow__wraps_destroy(tow__wraps *wraps);

/* The two steps of tow__buffer_wrap(). The first releases a few wraps that are due. It returns whether the
 * pending-free limit should be checked before a wrap keeps `kept_bytes` at `address` from their owner. */
bool tow__wraps_expect(tow__wraps *wraps, uint64_t address, uint64_t kept_bytes);
tow_status tow__wraps_add(tow_runtime *runtime, void *address, uint64_t bytes,
                          const tow_wrap_options *options, const char *name, tow_buffer **out_buffer);

/* As tow_buffer_wrap_file(), with options that have been read. */
tow_status tow__wraps_add_file(tow_runtime *runtime, int descriptor, uint64_t offset, uint64_t bytes,
                               const tow_wrap_options *options, tow_buffer **out_buffer);

/* Frees a new wrap without ever running its callback, for a call that fails after it has wrapped. */
void tow__buffer_unwrap(tow_buffer *buffer);

/* Releases some of the calling thread's wraps that are due, at a bounded cost. */
void tow__wraps_nudge(tow__wraps *wraps);

/* Asks about every freed wrap, and releases those that are due. */
void tow__wraps_poll(tow__wraps *wraps, tow__progress *progress);

/* The bytes that freed wraps keep from their owners. Runs no callback. */
uint64_t tow__wraps_pending_bytes(tow__wraps *wraps);

/* Whether every wrap has been released. */
bool tow__wraps_are_gone(tow__wraps *wraps);

#endif
