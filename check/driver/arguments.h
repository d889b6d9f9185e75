/* A kernel's arguments, packed as the kernel gets them. */
#ifndef CHECK_DRIVER_ARGUMENTS_H
#define CHECK_DRIVER_ARGUMENTS_H

#include "check/driver/symbols.h"

enum {
    MOST_ARGUMENT_BYTES = 32 << 10
};

typedef struct argument_layout {
    size_t bytes, count;
    struct argument_place {
        size_t offset, bytes;
    } places[];
} argument_layout;

/* Asks the driver, so call it from outside one of its calls. The caller frees the result. */
argument_layout *arguments_lay_out(CUfunction kernel);

/* Fills `packed` from either form in which a launch that has succeeded took its arguments. */
void arguments_pack(const argument_layout *layout, void *const *each, void *const *extra, char *packed);

#endif
