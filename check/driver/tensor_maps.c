#include "check/driver/tensor_maps.h"

#include <string.h>

/* The part of a tensor map that the GPU reads. CUDA calls it opaque; this is what cuTensorMapEncodeTiled(),
 * cuBLAS and cuDNN write on an H200. */
typedef struct tensor_map {
    uint64_t address;
    uint32_t format;     /* Bits 4 to 6 are the rank less one, and bits 7 to 10 the type. */
    uint32_t strides[4]; /* of all axes but the first, in units of 16 bytes */
    uint32_t high_strides;
    uint32_t last_indices[5];
    uint8_t steps[3];
    uint8_t last_in_box[9]; /* A box's rows have 16 bytes or more, so the first is never 0. */
} tensor_map;

enum {
    STRIDE_UNIT = 16,
    MOST_AXES = 5,
    /* A map is aligned to its size in constant memory, where the arguments start at these offsets. */
    HOPPER_ARGUMENTS = 0x210,
    BLACKWELL_ARGUMENTS = 0x380,
    PRODUCT_FACTORS = 2,
};

/* Takes in axes for as long as the bytes stay one run, or rows at one pitch. The axes may come in any order.
 * Returns whether it took them all. */
static bool find_span(const tensor_map *map, uint64_t item_bytes, unsigned rank, check_span *span) {
    *span =
        (check_span){map->address, item_bytes * (map->last_indices[0] + 1ull), .rows = 1, .mode = CHECK_READ};
    for (unsigned taken = 0;;) {
        unsigned next = 0;
        for (unsigned axis = 1; axis < rank; axis++)
            if (!(taken >> axis & 1) && map->last_indices[axis] && map->strides[axis - 1] &&
                (!next || map->strides[axis - 1] < map->strides[next - 1]))
                next = axis;
        if (!next)
            return true;
        taken |= 1u << next;
        uint64_t stride = (uint64_t)map->strides[next - 1] * STRIDE_UNIT, last = map->last_indices[next];
        if (span->rows == 1 && stride <= span->width)
            span->width += stride * last;
        else if ((span->rows == 1 || stride == span->pitch * span->rows) && last < UINT32_MAX / span->rows)
            *span = (check_span){span->address, span->width, span->rows == 1 ? stride : span->pitch,
                                 .rows = span->rows * (uint32_t)(last + 1)};
        else
            return false;
    }
}

/* Adds the array that the bytes describe, unless it is there already. False if they are no map of the
 * program's memory. */
static bool add_array(const char *bytes, mapped_arrays *found) {
    static const uint8_t item_bytes[16] = {1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2};
    tensor_map map;
    memcpy(&map, bytes, sizeof map);
    unsigned rank = (map.format >> 4 & 7) + 1, size = item_bytes[map.format >> 7 & 15];
    if (!map.last_in_box[0] || map.address % STRIDE_UNIT || rank < 2 || rank > MOST_AXES || !size ||
        map.high_strides)
        return false;
    check_span span;
    bool is_whole = find_span(&map, size, rank, &span);
    /* Kernels have several maps of one array, which differ in their boxes. */
    for (const check_span *known = found->spans; known < found->spans + found->count; known++)
        if (known->address == span.address && known->width == span.width && known->rows == span.rows)
            return true;
    if (found->count == MOST_TENSOR_MAPS || !check_allocation_end(span.address) ||
        !check_allocation_end(span.address + (span.rows - 1) * span.pitch + span.width - 1))
        return false;
    found->spans[found->count++] = span;
    found->is_complete &= is_whole;
    return true;
}

/* cuBLAS makes its maps for one product. Its first two are the factors, and it uses every array whole. */
static bool is_cublas_product(const char *name) {
    static const char *const prefixes[] = {"nvjet_", "sm90_xmma_gemm_"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* Nothing tells which map a kernel stores through. In a product with one array besides its factors, that is
 * the result. With more, reading them all is the least that it does. Any other kernel may touch only a part
 * of an array, and is guessed to have its output last. */
void tensor_maps_find(const known_kernel *kernel, const char *name, const char *packed, mapped_arrays *out) {
    size_t base = kernel->architecture < 100 ? HOPPER_ARGUMENTS : BLACKWELL_ARGUMENTS, maps = 0, factors = 0;
    out->count = 0;
    out->is_complete = true;
    const argument_layout *layout = kernel->layout;
    for (const struct argument_place *place = layout->places; place < layout->places + layout->count; place++)
        for (size_t at = place->offset + -(base + place->offset) % sizeof(tensor_map);
             at + sizeof(tensor_map) <= place->offset + place->bytes; at += sizeof(tensor_map))
            if (add_array(packed + at, out) && ++maps == PRODUCT_FACTORS)
                factors = out->count;
    bool stores = kernel->traits & CODE_STORES_BY_MAP;
    bool has_result = factors && out->count == factors + 1 &&
                      out->spans[factors].address != out->spans[0].address &&
                      out->spans[factors].address != out->spans[factors - 1].address;
    out->is_exact = factors && kernel->architecture == 90 && is_cublas_product(name);
    out->is_complete &= out->is_exact && (has_result || !stores);
    if (stores && (out->is_exact ? has_result : out->count > 0))
        out->spans[out->count - 1].mode = CHECK_WRITE;
}
