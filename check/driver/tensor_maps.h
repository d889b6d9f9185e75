/* The tensor maps among a kernel's arguments. Accesses through them cannot be patched, so the arrays that
 * they describe stand for those accesses. */
#ifndef CHECK_DRIVER_TENSOR_MAPS_H
#define CHECK_DRIVER_TENSOR_MAPS_H

#include "check/driver/modules.h"
#include "check/events.h"

enum {
    MOST_TENSOR_MAPS = 32
};

typedef struct mapped_arrays {
    check_span spans[MOST_TENSOR_MAPS];
    size_t count;
    bool is_exact;    /* the kernel touches every byte of the spans, in their modes */
    bool is_complete; /* and no other byte through a map */
} mapped_arrays;

void tensor_maps_find(const known_kernel *kernel, const char *name, const char *packed, mapped_arrays *out);

#endif
