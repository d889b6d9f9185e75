/* A copy of some host memory, to see later whether it has changed. A large one is a sample. */
#ifndef CHECK_ENGINE_SNAPSHOT_H
#define CHECK_ENGINE_SNAPSHOT_H

#include "check/engine/span.h"

enum {
    SNAPSHOT_WHOLE_BYTES = 8 << 20
};

typedef struct snapshot {
    check_span *spans;
    size_t count;
    uint64_t step; /* one piece in this many is kept; 1 unless it is a sample */
    size_t bytes;
    unsigned char *copy;
    bool may_vanish; /* the memory may be unmapped, so it is read through the kernel */
} snapshot;

/* False, with nothing to free, if the memory cannot be read. */
bool snapshot_take(snapshot *shot, const check_span *spans, size_t count, bool may_vanish);

/* Returns the bytes that have changed, and takes their new values. Sets *vanished if some are unmapped, and
 * counts those as changed. */
byte_set snapshot_update(snapshot *shot, bool *vanished);

void snapshot_free(snapshot *shot);

#endif
