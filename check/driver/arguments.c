#include "check/driver/arguments.h"

#include "check/support/heap.h"

#include <string.h>

argument_layout *arguments_lay_out(CUfunction kernel) {
    argument_layout *layout = heap_zeroed(sizeof *layout);
    for (struct argument_place place;
         nvidia.cuFuncGetParamInfo &&
         nvidia.cuFuncGetParamInfo(kernel, layout->count, &place.offset, &place.bytes) == CUDA_SUCCESS &&
         place.offset >= layout->bytes && place.offset + place.bytes <= MOST_ARGUMENT_BYTES;) {
        layout = heap_resize(layout, sizeof *layout + (layout->count + 1) * sizeof place);
        layout->places[layout->count++] = place;
        layout->bytes = place.offset + place.bytes;
    }
    return layout;
}

void arguments_pack(const argument_layout *layout, void *const *each, void *const *extra, char *packed) {
    const void *given = NULL;
    size_t given_bytes = 0;
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            given = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1])
            given_bytes = *(const size_t *)extra[1];
    }
    memset(packed, 0, layout->bytes);
    if (given)
        memcpy(packed, given, given_bytes < layout->bytes ? given_bytes : layout->bytes);
    for (size_t i = 0; !given && each && i < layout->count; i++)
        if (each[i])
            memcpy(packed + layout->places[i].offset, each[i], layout->places[i].bytes);
}
