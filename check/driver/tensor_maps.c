#include "check/driver/tensor_maps.h"

#include "check/driver/device/tensor_map.h"
#include "check/engine/span.h"

#include <string.h>

enum {
    /* A map is aligned to its size in constant memory, where the arguments start at these offsets. */
    HOPPER_ARGUMENTS = 0x210,
    BLACKWELL_ARGUMENTS = 0x380,
};

/* Takes in axes for as long as the bytes stay one run, or rows at one pitch. The axes may come in any order.
 * Returns whether it took them all. */
static bool find_span(const tensor_map *map, check_span *span) {
    *span = span_dense(map->address, map_item_bytes(map) * (map->last_indices[0] + 1ull), CHECK_READ);
    for (unsigned taken = 0;;) {
        unsigned next = 0;
        for (unsigned axis = 1; axis < map_rank(map); axis++)
            if (!(taken >> axis & 1) && map->last_indices[axis] && map_stride(map, axis) &&
                (!next || map_stride(map, axis) < map_stride(map, next)))
                next = axis;
        if (!next)
            return true;
        taken |= 1u << next;
        uint64_t stride = map_stride(map, next), last = map->last_indices[next];
        if (span->rows == 1 && stride <= span->width)
            span->width += stride * last;
        else if ((span->rows == 1 || stride == span->pitch * span->rows) && last < UINT32_MAX / span->rows)
            *span = (check_span){span->address, span->width, span->rows == 1 ? stride : span->pitch,
                                 .rows = span->rows * (uint32_t)(last + 1)};
        else
            return false;
    }
}

static bool read_map(const void *bytes, mapped_array *array) {
    tensor_map map;
    memcpy(&map, bytes, sizeof map);
    if (!map_is_plausible(&map))
        return false;
    *array = (mapped_array){.sides = {1, 1}, .matrices = 1};
    for (unsigned axis = 0; axis < map_rank(&map); axis++)
        *(axis < 2 ? &array->sides[axis] : &array->matrices) *= map.last_indices[axis] + 1ull;
    array->is_whole = find_span(&map, &array->span);
    return span_tidy(&array->span);
}

static bool read_given(const void *bytes, mapped_array *array) {
    return read_map(bytes, array) && check_allocation_end(array->span.address) &&
           check_allocation_end(span_end(&array->span) - 1);
}

/* The program may have freed the array too early, before the map came back. */
bool tensor_maps_read_made(const void *bytes, mapped_array *array) {
    return read_map(bytes, array) && check_was_allocated(array->span.address) &&
           check_was_allocated(span_end(&array->span) - 1);
}

bool tensor_maps_add(mapped_arrays *arrays, const mapped_array *added) {
    /* Kernels have several maps of one array, which differ in their boxes. */
    for (const mapped_array *known = arrays->items; known < arrays->items + arrays->count; known++)
        if (known->span.address == added->span.address && known->span.width == added->span.width &&
            known->span.rows == added->span.rows)
            return true;
    if (arrays->count == MOST_MAPPED_ARRAYS)
        return false;
    arrays->items[arrays->count++] = *added;
    return true;
}

void tensor_maps_find(const argument_layout *layout, const char *packed, int architecture,
                      mapped_arrays *out) {
    size_t base = architecture < 100 ? HOPPER_ARGUMENTS : BLACKWELL_ARGUMENTS, maps = 0;
    mapped_array array;
    out->count = out->of_first_two = 0;
    for (const struct argument_place *place = layout->places; place < layout->places + layout->count; place++)
        for (size_t at = place->offset + -(base + place->offset) % sizeof(tensor_map);
             at + sizeof(tensor_map) <= place->offset + place->bytes; at += sizeof(tensor_map))
            if (read_given(packed + at, &array) && tensor_maps_add(out, &array) && ++maps == 2)
                out->of_first_two = out->count;
}

bool tensor_maps_are_same(const mapped_arrays *a, const mapped_arrays *b) {
    bool is_same = a->count == b->count;
    for (size_t i = 0; is_same && i < a->count; i++)
        is_same = memcmp(&a->items[i].span, &b->items[i].span, sizeof(check_span)) == 0;
    return is_same;
}

bool tensor_maps_fit_product(const mapped_arrays *arrays, size_t result) {
    if (arrays->count != 3)
        return false;
    const mapped_array *product = &arrays->items[result], *a = &arrays->items[(result + 1) % 3],
                       *b = &arrays->items[(result + 2) % 3];
    for (int i = 0; i < 2; i++)
        for (int k = 0; k < 2; k++)
            for (int first = 0; first < 2; first++)
                if (a->sides[!i] == b->sides[!k] && product->sides[first] == a->sides[i] &&
                    product->sides[!first] == b->sides[k])
                    return a->matrices == product->matrices && b->matrices == product->matrices;
    return false;
}
