/* Gives the driver's contexts and streams the numbers by which the engine knows them. The driver reuses
 * handles, and the default streams' handles mean something else on each thread; numbers are never reused. */
#ifndef CHECK_DRIVER_STREAMS_H
#define CHECK_DRIVER_STREAMS_H

#include "check/driver/symbols.h"

#include <stdatomic.h>

typedef struct gpu_context {
    CUcontext handle;
    uint64_t id, legacy_stream;
    int device;
    _Atomic(struct recorder *) recorder; /* null until the first launch, or if it could not be made */
    bool tried_recorder;
    bool has_patches;           /* The patches' own code has been loaded into it. */
    atomic_bool is_unpatched;   /* Its modules run without patches at present. */
    atomic_bool has_stragglers; /* A module came while the others were being changed. */
    uint64_t delay;             /* See patching.c. */
    _Atomic int64_t launches_to_pass;
} gpu_context;

/* Returns the first of `count` numbers that name nothing yet. None equals a handle. */
uint64_t fresh_ids(uint64_t count);

void context_created(CUcontext handle, int device);
void context_destroyed(CUcontext handle);

/* Tells of a green context, by both of its handles, and of the context that it is a part of. */
void context_add_green(CUgreenCtx green, CUcontext converted, gpu_context *whole);

/* For a green context, this gives the whole. It is null only if there is no context. */
gpu_context *context_find(CUcontext handle);

/* Each context that there has been, and then null. The handle of one that was destroyed is null. */
gpu_context *context_at(size_t index);

/* The engine's number for a green context, by either of its handles, or 0 if that is none. */
uint64_t context_green_id(const void *handle);

/* `handle` is not null, and `current` is the caller's context. Returns 0 for a handle that is no stream. */
uint64_t stream_id(CUstream handle, gpu_context *current);
void stream_forget(CUstream handle);

/* Counts captures as they begin (1) and end (-1), so that the driver is asked only while there is one. */
void stream_count_capture(int change);
bool stream_any_is_capturing(void);
bool stream_is_capturing(CUstream handle);

#endif
