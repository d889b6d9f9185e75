/* The numbers by which a program names the simulator's objects. One that is closed is the next to be given
 * again, as a real driver's addresses tend to be. */
#ifndef SIM_CORE_HANDLE_H
#define SIM_CORE_HANDLE_H

#include "sim/core/world.h"

#include <stddef.h>

typedef enum sim_handle_kind {
    SIM_CONTEXT,
    SIM_STREAM,
    SIM_EVENT,
    SIM_MODULE,
    SIM_FUNCTION,
    SIM_POOL,
    SIM_GRAPH,
    SIM_EXECUTABLE,
    SIM_USER_OBJECT,
    SIM_PHYSICAL,
    SIM_NODE,
    SIM_LIBRARY,
    SIM_HANDLE_KINDS
} sim_handle_kind;

void *sim_handle_open(sim_handle_kind kind, void *object);
void sim_handle_close(sim_handle_kind kind, const void *handle);

/* Whether it looks like a handle of that kind, open or not. */
bool sim_handle_is_of(sim_handle_kind kind, const void *handle);

/* Null, with a complaint, unless the handle is open. */
void *sim_handle_object(sim_handle_kind kind, const void *handle);

/* Walks the open handles from *cursor = 0, and returns null at the end. They may be closed on the way. */
void *sim_handle_next(sim_handle_kind kind, size_t *cursor);

/* Declares `name` as the object behind `handle`, or returns the error. */
#define SIM_FIND(type, name, kind, handle)                                                 \
    type *name = sim_handle_object(kind, handle); /* NOLINT(bugprone-macro-parentheses) */ \
    if (!(name))                                                                           \
    return (kind) == SIM_CONTEXT ? SIM_INVALID_CONTEXT : SIM_INVALID_HANDLE

/* Returns the error for a pointer argument that must not be null. */
#define SIM_NEED(pointer) \
    if (!(pointer))       \
    return sim_complain(SIM_INVALID_VALUE, "a pointer argument is null")

#endif
