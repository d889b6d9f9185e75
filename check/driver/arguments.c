#include "check/driver/arguments.h"

#include "check/support/heap.h"

#include <string.h>

/* The start of a tensor map. CUDA calls it opaque; NVIDIA's open attention kernels fill it in this way. */
typedef struct tensor_map {
    uint64_t address;
    uint32_t format;     /* Bits 4 to 6 are the rank less one, and bits 7 to 10 the type. */
    uint32_t strides[4]; /* of all axes but the first, in units of 16 bytes */
    uint32_t high_strides;
    uint32_t last_indices[5];
} tensor_map;

enum {
    MAP_ALIGNMENT = 64,
    STRIDE_UNIT = 16,
    MOST_AXES = 5
};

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

/* Takes in axes for as long as the bytes stay one run, or rows at one pitch. The axes may come in any order.
 */
static check_span span_of(const tensor_map *map, uint64_t item_bytes, unsigned rank) {
    check_span span = {map->address, item_bytes * (map->last_indices[0] + 1ull), .rows = 1};
    for (unsigned taken = 0;;) {
        unsigned next = 0;
        for (unsigned axis = 1; axis < rank; axis++)
            if (!(taken >> axis & 1) && map->last_indices[axis] && map->strides[axis - 1] &&
                (!next || map->strides[axis - 1] < map->strides[next - 1]))
                next = axis;
        if (!next)
            return span;
        taken |= 1u << next;
        uint64_t stride = (uint64_t)map->strides[next - 1] * STRIDE_UNIT, last = map->last_indices[next];
        if (span.rows == 1 && stride <= span.width)
            span.width += stride * last;
        else if ((span.rows == 1 || stride == span.pitch * span.rows) && last < UINT32_MAX / span.rows)
            span = (check_span){span.address, span.width, span.rows == 1 ? stride : span.pitch,
                                .rows = span.rows * (uint32_t)(last + 1)};
        else
            return span;
    }
}

/* False unless the bytes describe an array that lies in the program's memory. */
static bool read_map(const char *bytes, check_span *out_span) {
    static const uint8_t item_bytes[16] = {1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2};
    tensor_map map;
    memcpy(&map, bytes, sizeof map);
    unsigned rank = (map.format >> 4 & 7) + 1, size = item_bytes[map.format >> 7 & 15];
    if (map.address % STRIDE_UNIT || rank < 2 || rank > MOST_AXES || !size || map.high_strides ||
        !check_allocation_end(map.address))
        return false;
    *out_span = span_of(&map, size, rank);
    return check_allocation_end(map.address + (out_span->rows - 1) * out_span->pitch + out_span->width - 1);
}

size_t arguments_find_maps(const argument_layout *layout, const char *packed, bool stores,
                           check_span spans[MOST_TENSOR_MAPS]) {
    size_t count = 0;
    for (const struct argument_place *place = layout->places; place < layout->places + layout->count; place++)
        for (size_t at = 0; at + sizeof(CUtensorMap) <= place->bytes && count < MOST_TENSOR_MAPS;
             at += MAP_ALIGNMENT)
            count += read_map(packed + place->offset + at, &spans[count]);
    if (count && stores)
        spans[count - 1].mode = CHECK_WRITE;
    return count;
}
