/* Turns a layout into one kernel launch. Pure functions, which cannot fail: they serve any simple layout, at
 * any alignment and of any size, in any memory that the device reaches. Source and destination must not
 * overlap. */
#ifndef TOW_LAYOUT_LAUNCH_H
#define TOW_LAYOUT_LAUNCH_H

#include "kernels/catalog.h"
#include "layout/combination.h"
#include "layout/layout.h"

#include <stdbool.h>

enum {
    TOW__LAUNCH_ARGUMENT_BYTES = 4096, /* the most that every driver passes to a kernel */
    TOW__LAUNCH_FILL_ITEM_BYTES = 256, /* a larger item must be broadcast from memory */
    TOW__BATCH_PIECE_BYTES = 64,
};

typedef struct tow__launch {
    tow__kernel kernel;
    uint32_t blocks;
    uint32_t threads;
    uint32_t argument_bytes;
    _Alignas(16) unsigned char argument[TOW__LAUNCH_ARGUMENT_BYTES];
} tow__launch;

/* What a kernel writes, with one 16-byte store, for a bad index; of several, any one. Zero it beforehand. */
typedef struct tow__index_fault {
    _Alignas(16) int64_t value;
    uint64_t where; /* 0, or position << 8 | axis << 2 | in_destination << 1 | 1 */
} tow__index_fault;

/* `processors` is the device's count of multiprocessors, or 0 for a launch that will be confined. */
void tow__launch_copy(const tow__layout *layout, uint32_t processors, tow__launch *out_launch);

/* Ignores the layout's source. Its run is a whole number of items, of TOW__LAUNCH_FILL_ITEM_BYTES at most. */
void tow__launch_fill(const tow__layout *layout, const void *item, int64_t item_size,
                      tow__launch *out_launch);

/* `fault` is the device's address of a tow__index_fault, or 0 if the indices are known to be good. */
void tow__launch_indexed(const tow__indexed_layout *layout, uint64_t fault, tow__launch *out_launch);

/* The same for an item layout, which may have no indexed axis, and its conversion (see layout.h). The
 * destination may also be exactly the source: the same address, strides and item size. */
void tow__launch_convert(const tow__indexed_layout *layout, const tow__conversion *conversion, uint64_t fault,
                         uint32_t processors, tow__launch *out_launch);

/* Writes the combination's indices to `result`. `fault` is as above. */
void tow__launch_combine(const tow__combination *combination, uint64_t result, uint64_t fault,
                         tow__launch *out_launch);

/* Makes a launch do with at most this many blocks. All kernels can, but those that work on tiles. */
void tow__launch_confine(tow__launch *launch, uint32_t blocks);

/* The same for a launch that the link paces. Where it can, it gathers the threads of that many blocks into
 * fewer. */
void tow__launch_confine_to_link(tow__launch *launch, uint32_t blocks);

/* A batch is a table of pieces, aligned to 16, in memory that the device reaches (pinned will do). Its pieces
 * run in no order. Returns how many pieces the layout makes, or 0 if it is better off with a launch of its
 * own. */
size_t tow__batch_count_pieces(const tow__layout *layout);

/* Writes those pieces, TOW__BATCH_PIECE_BYTES each, and returns their number. */
size_t tow__batch_write_pieces(const tow__layout *layout, void *table);

/* `pieces` is from 1 to INT32_MAX. */
void tow__launch_batch(uint64_t table, size_t pieces, tow__launch *out_launch);

#endif
