/* A region set stands for many uses of one range, of one access, in one operation: a batch's pages cost a
 * ledger one entry. It is exact, and is sorted only if someone asks what it overlaps. */
#ifndef TOW_ORDER_REGION_SET_H
#define TOW_ORDER_REGION_SET_H

#include "order/operation.h"

typedef struct tow__region_set tow__region_set;

/* The bytes of a use or of a ledger's entry. With a region set, the region is the interval around it. */
typedef struct tow__bytes {
    const tow__region *region;
    tow__region_set *region_set;
} tow__bytes;

/* Sorts the region sets, so they must not be shared with another thread meanwhile. Unless `exactly`, two
 * large region sets of interleaved boxes are said to overlap rather than compared pair by pair. */
bool tow__bytes_may_overlap(tow__bytes a, tow__bytes b, bool exactly);

size_t tow__region_set_count(const tow__region_set *region_set);
void tow__region_set_region(const tow__region_set *region_set, tow__region *out_region);
void tow__region_set_free(tow__region_set *region_set);

/* Either one use, or a region set of those that share its key and access. */
typedef struct tow__use_group {
    const tow__use *use;
    tow__region_set *region_set;
} tow__use_group;

/* Makes at most `count` use groups of the uses that are not empty. Uses with one key must have one ledger.
 * The caller owns the region sets. */
tow_status tow__use_groups_make(const tow__use *uses, const void *const *keys, size_t count,
                                tow__use_group *out_use_groups, size_t *out_count);

#endif
