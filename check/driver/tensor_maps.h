/* The arrays that a kernel's tensor maps describe. */
#ifndef CHECK_DRIVER_TENSOR_MAPS_H
#define CHECK_DRIVER_TENSOR_MAPS_H

#include "check/driver/arguments.h"
#include "check/events.h"

enum {
    MOST_MAPPED_ARRAYS = 32
};

typedef struct mapped_array {
    check_span span;             /* It is tidy, and its mode is to read. */
    bool is_whole;               /* False if the array is no single span, which then holds only its start. */
    uint64_t sides[2], matrices; /* the extents of its first two axes, and the product of the others */
} mapped_array;

typedef struct mapped_arrays {
    size_t count;
    size_t of_first_two; /* how many the first two maps describe, or 0 if there are fewer maps */
    mapped_array items[MOST_MAPPED_ARRAYS];
} mapped_arrays;

/* Reads a map that a recorded kernel made. False if the bytes are no map of the program's memory. */
bool tensor_maps_read_made(const void *bytes, mapped_array *array);

/* Adds the array, unless it is there already. False if there is no room. */
bool tensor_maps_add(mapped_arrays *arrays, const mapped_array *added);

/* Reads the maps among a kernel's arguments. The arrays come in the order of their first maps. `architecture`
 * is 90 for compute capability 9.0. */
void tensor_maps_find(const argument_layout *layout, const char *packed, int architecture,
                      mapped_arrays *out);

bool tensor_maps_are_same(const mapped_arrays *a, const mapped_arrays *b);

/* Whether they are just two factors and, at the index `result`, an array with the shape of their product. Any
 * of the three may be transposed. */
bool tensor_maps_fit_product(const mapped_arrays *arrays, size_t result);

#endif
