/* The layout of a tensor map, and the bytes that one load through it reads. CUDA calls a map opaque. This is
 * what its encoders, cuBLAS and cuDNN write for Hopper, and tests/check/gpu/tensor_maps.cu compares it with
 * what the GPU then loads. The host's code and the patches both use it. */
#ifndef CHECK_DRIVER_DEVICE_TENSOR_MAP_H
#define CHECK_DRIVER_DEVICE_TENSOR_MAP_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define MAP_FUNCTION static __host__ __device__ __forceinline__
#else
#define MAP_FUNCTION static inline
#endif

enum {
    MAP_MOST_AXES = 5,
    MAP_STRIDE_UNIT = 16,
};

/* The part of a map that the GPU reads. */
typedef struct tensor_map {
    uint64_t address;
    /* Bit 0 says im2col. Bits 4 to 6 are the rank less one, 7 to 10 the type, and 11 to 12 the interleave. */
    uint32_t format;
    uint32_t strides[MAP_MOST_AXES - 1]; /* of all axes but the first, in units of 16 bytes */
    uint32_t high_strides;               /* four more bits of each */
    uint32_t last_indices[MAP_MOST_AXES];
    /* Three bits for each axis hold its step less one. The top byte is the length of a box's rows less one.
     */
    uint32_t steps;
    /* A tiled map has a byte for each further axis, with the box's extent less one. An im2col map has the
     * lower corner in the low half, and the upper corner in the high half. */
    uint32_t box;
    uint32_t last_pixel; /* of an im2col box */
} tensor_map;

/* Where one load begins. `offsets` are an im2col load's, packed as the corners are. */
typedef struct tensor_box {
    int32_t start[MAP_MOST_AXES];
    uint32_t offsets;
} tensor_box;

MAP_FUNCTION bool map_is_im2col(const tensor_map *map) {
    return map->format & 1;
}

MAP_FUNCTION unsigned map_rank(const tensor_map *map) {
    return (map->format >> 4 & 7) + 1;
}

/* It is 0 for a type whose items are not whole bytes. */
MAP_FUNCTION unsigned map_item_bytes(const tensor_map *map) {
    const uint64_t sizes = 0x28442884421; /* a digit for each type, from the right */
    return sizes >> 4 * (map->format >> 7 & 15) & 15;
}

/* For an axis after the first. */
MAP_FUNCTION uint64_t map_stride(const tensor_map *map, unsigned axis) {
    return ((uint64_t)(map->high_strides >> 4 * (axis - 1) & 15) << 32 | map->strides[axis - 1]) *
           MAP_STRIDE_UNIT;
}

MAP_FUNCTION unsigned map_row_items(const tensor_map *map) {
    return (map->steps >> 24) + 1;
}

/* Whether arbitrary bytes may be a map. A box's rows have 16 bytes or more. A pointer followed by zeros would
 * pass for a map of one axis, so more is asked of that. */
MAP_FUNCTION bool map_is_plausible(const tensor_map *map) {
    if (map_row_items(map) == 1 || map->address % MAP_STRIDE_UNIT || map_rank(map) > MAP_MOST_AXES ||
        !map_item_bytes(map) || map->high_strides)
        return false;
    return map_rank(map) > 1 || (map_row_items(map) * map_item_bytes(map) % MAP_STRIDE_UNIT == 0 &&
                                 !map->last_indices[1] && !map->last_indices[2] && !map->box);
}

/* The functions below need this to be true. */
MAP_FUNCTION bool map_has_plain_boxes(const tensor_map *map) {
    return map_item_bytes(map) && !(map->format >> 11 & 3) && map_rank(map) <= MAP_MOST_AXES &&
           (!map_is_im2col(map) || map_rank(map) >= 3);
}

MAP_FUNCTION unsigned map_step(const tensor_map *map, unsigned axis) {
    return (map->steps >> 3 * axis & 7) + 1;
}

MAP_FUNCTION unsigned map_last_in_tile(const tensor_map *map, unsigned axis) {
    return map->box >> 8 * (axis - 1) & 255;
}

/* The spatial axes of an im2col map share 16 bits evenly. */
MAP_FUNCTION unsigned map_field_bits(const tensor_map *map) {
    return map_rank(map) == 3 ? 16 : map_rank(map) == 4 ? 8 : 5;
}

MAP_FUNCTION int32_t map_field(const tensor_map *map, uint32_t packed, unsigned axis) {
    unsigned bits = map_field_bits(map);
    return (int32_t)(packed >> bits * (axis - 1) & ((1u << bits) - 1));
}

MAP_FUNCTION int32_t map_corner(const tensor_map *map, uint32_t packed, unsigned axis) {
    int32_t sign = 1 << (map_field_bits(map) - 1);
    return (map_field(map, packed, axis) ^ sign) - sign;
}

MAP_FUNCTION unsigned box_rows(const tensor_map *map) {
    if (map_is_im2col(map))
        return (map->last_pixel & 1023) + 1;
    unsigned rows = 1;
    for (unsigned axis = 1; axis < MAP_MOST_AXES; axis++)
        if (axis < map_rank(map))
            rows *= map_last_in_tile(map, axis) / map_step(map, axis) + 1;
    return rows;
}

/* Returns the index on `axis` after `*moves` steps from the box's start, and leaves in `*moves` how many
 * steps that carries to the next axis. A tile comes round to its own start, and an im2col box to the lower
 * corner. */
MAP_FUNCTION int64_t box_index(const tensor_map *map, const tensor_box *box, unsigned axis, unsigned *moves) {
    int64_t start = box->start[axis], again = start, last = start + map_last_in_tile(map, axis), offset = 0;
    unsigned step = map_step(map, axis), wanted = *moves;
    *moves = 0;
    if (axis + 1 == map_rank(map))
        return start + (int64_t)wanted * step;
    if (map_is_im2col(map)) {
        again = map_corner(map, map->box, axis);
        last = (int64_t)map->last_indices[axis] + map_corner(map, map->box >> 16, axis);
        offset = map_field(map, box->offsets, axis);
    }
    if (start + (int64_t)wanted * step <= last)
        return start + (int64_t)wanted * step + offset;
    unsigned beyond = wanted - (uint32_t)(last - start) / step - 1,
             round = (uint32_t)(last - again) / step + 1;
    *moves = 1 + beyond / round;
    return again + (int64_t)(beyond % round) * step + offset;
}

/* Sets `*address` to where a row of the box is read, and returns its bytes. What lies outside the array is
 * not read, so that may be 0. */
MAP_FUNCTION unsigned box_row(const tensor_map *map, const tensor_box *box, unsigned row, uint64_t *address) {
    int64_t first = box->start[0] < 0 ? 0 : box->start[0], end = (int64_t)box->start[0] + map_row_items(map);
    end = end > map->last_indices[0] ? map->last_indices[0] + 1ll : end;
    bool is_inside = first < end;
    *address = map->address + (uint64_t)first * map_item_bytes(map);
    for (unsigned axis = 1; axis < MAP_MOST_AXES; axis++) {
        if (axis >= map_rank(map))
            continue;
        uint64_t index = (uint64_t)box_index(map, box, axis, &row);
        is_inside &= index <= map->last_indices[axis];
        *address += index * map_stride(map, axis);
    }
    return is_inside ? (unsigned)(end - first) * map_item_bytes(map) : 0;
}

#endif
