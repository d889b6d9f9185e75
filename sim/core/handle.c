#include "sim/core/handle.h"

#include "check/support/heap.h"
#include "sim/core/world.h"

#define SPACING 64

static struct {
    LIST(void *) objects;
    LIST(size_t) closed;
} tables[SIM_HANDLE_KINDS];

static const char *const names[SIM_HANDLE_KINDS] = {
    "context", "stream",           "event",       "module",        "function",   "pool",
    "graph",   "executable graph", "user object", "memory handle", "graph node", "library",
};

static uintptr_t first_of(sim_handle_kind kind) {
    return (uintptr_t)(0x510 + kind) << 32;
}

void *sim_handle_open(sim_handle_kind kind, void *object) {
    size_t index = tables[kind].objects.count;
    if (tables[kind].closed.count)
        index = tables[kind].closed.items[--tables[kind].closed.count];
    else
        LIST_PUSH(tables[kind].objects, NULL);
    tables[kind].objects.items[index] = object;
    return (void *)(first_of(kind) + index * SPACING);
}

void sim_handle_close(sim_handle_kind kind, const void *handle) {
    size_t index = ((uintptr_t)handle - first_of(kind)) / SPACING;
    tables[kind].objects.items[index] = NULL;
    LIST_PUSH(tables[kind].closed, index);
}

bool sim_handle_is_of(sim_handle_kind kind, const void *handle) {
    return (uintptr_t)handle >> 32 == first_of(kind) >> 32;
}

void *sim_handle_object(sim_handle_kind kind, const void *handle) {
    uintptr_t offset = (uintptr_t)handle - first_of(kind);
    bool is_in_table = offset % SPACING == 0 && offset / SPACING < tables[kind].objects.count;
    void *object = is_in_table ? tables[kind].objects.items[offset / SPACING] : NULL;
    if (!object)
        sim_complain(SIM_INVALID_HANDLE, "%p is %s %s", handle, is_in_table ? "a destroyed" : "no",
                     names[kind]);
    return object;
}

void *sim_handle_next(sim_handle_kind kind, size_t *cursor) {
    void *object = NULL;
    while (!object && *cursor < tables[kind].objects.count)
        object = tables[kind].objects.items[(*cursor)++];
    return object;
}
