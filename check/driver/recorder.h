/* The host's side of device/recorder.h: it gives each launch a place to record its accesses, queues the
 * kernel that reduces them, and hands the runs that come back to the engine. */
#ifndef CHECK_DRIVER_RECORDER_H
#define CHECK_DRIVER_RECORDER_H

#include "check/driver/streams.h"

/* The accesses of one launch. It has a part for each kernel, of which a graph may have many. */
typedef struct recording recording;
typedef struct mapped_access mapped_access;

/* Readies the context, which is current or null. Call it before a driver call, never from inside one. */
void recorder_open(gpu_context *context);

/* Waits for the context's recordings, unless they have stopped coming, and ends its recorder. */
void recorder_close(gpu_context *context);
void recorder_await_all(void);

/* Waits for the kernels that this thread has given to check_hold(), as long as the engine wants it to. */
void recorder_await_held(void);

/* Tells the engine of all that has come back. Makes no driver call, and does not wait for the GPU. Returns
 * how many recordings are still to come. */
size_t recorder_collect(void);

/* Null if nothing can be recorded now. */
recording *recording_begin(gpu_context *context, bool is_graph);

/* Returns the word for a kernel's patches. `is_marked` says that recording_mark() applies to that kernel. */
const void *recording_word(recording *recorded, bool is_marked);

/* Queues on `stream` a note that the instructions at `offsets` in a function may carry flags. */
void recording_mark(recording *recorded, Sanitizer_StreamHandle stream, uint64_t address, uint64_t bytes,
                    const uint32_t *offsets, size_t count);

/* Names the engine's work for a kernel, and takes over `maps`, which may be null. `grid` is the id of its
 * grid, which matters only in a graph. */
void recording_add_part(recording *recorded, uint64_t grid, uint64_t work, mapped_access *maps);

/* Says that a graph's parts were told one after another. The last then takes the accesses of any grid that
 * cannot be told from the others, or that the Sanitizer library did not announce. */
void recording_note_sequence(recording *recorded);

/* Either ends it: the first once its kernels are queued on `stream`, the second (null is allowed) if none
 * was. */
void recording_end(recording *recorded, CUstream stream);
void recording_cancel(recording *recorded);

#endif
