/* Short forms for tests of ordering, whose arrays are dense bytes with one value throughout. Any failure
 * fails the test. */
#ifndef TOW_TESTS_SCENE_H
#define TOW_TESTS_SCENE_H

#include "support/check.h"
#include "support/gate.h"
#include "support/kernel.h"
#include "support/native.h"

#define SCENE_BYTES 4096

/* A runtime of the test's own, with three streams of device 0 and arrays that hold zeros. Everything that
 * could wait for a whole GPU has been done once, so a gate may be closed. */
typedef struct scene {
    tow_runtime *runtime;
    tow_stream *first;
    tow_stream *second;
    tow_stream *third;
    tow_view a; /* device memory */
    tow_view b;
    tow_view c;
    tow_view pinned;
} scene;

/* Runs `test` in a fresh scene, and names it on the way. What the test frees itself, it sets to null. */
#define SCENE_RUN(test) scene_run(#test, test)
void scene_run(const char *name, void (*test)(scene *));

/* Sets TOWPATH_KERNELS=0, and closes the device so that the variable is read again. */
void scene_disable_kernels(void);

/* Whether the platform has native streams and captures. If not, says that the test is left out. */
bool scene_has_driver(void);

/* Says that a race could not be reached. On the simulator that fails the test. */
void scene_not_reached(const char *why);

tow_view scene_allocate(const scene *in, tow_memory memory, int32_t device, tow_stream *first_user);

/* Frees the view's buffer, and returns where it was. */
void *scene_free(tow_view *view);

/* Allocates the block at `freed` again, and shows that its last owner's work is still pending. */
tow_view scene_reuse(const scene *in, tow_memory memory, int32_t device, const void *freed);

/* Wraps SCENE_BYTES at `address`. If `releases` is not null, the release callback counts there. */
tow_view scene_wrap(tow_runtime *runtime, void *address, int *releases);

/* Bytes [start, stop) of a dense view. */
tow_view scene_part(const tow_view *view, int64_t start, int64_t stop);

tow_lease *scene_acquire(tow_stream *stream, const tow_view *view, tow_access access);

/* The caller's own kernels, each inside a lease. */
void scene_write(tow_stream *stream, const tow_view *dst, uint8_t value);
void scene_read(tow_stream *stream, const tow_view *dst, const tow_view *src);

/* Whether the host would have to wait for this access. */
bool scene_is_busy(const tow_view *view, tow_access access);

/* Checks every byte of a dense view, through a blocking copy. */
#define CHECK_HOLDS(view, value) scene_check(__FILE__, __LINE__, #view, view, value)
void scene_check(const char *file, int line, const char *name, const tow_view *view, uint8_t value);

#endif
