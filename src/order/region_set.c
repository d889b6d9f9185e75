#include "order/region_set.h"

#include "base/error.h"
#include "base/heap.h"
#include "order/tree.h"

#include <stdlib.h>

/* Fewer uses of one range get an entry each, which later operations can reuse and supersede. */
#define LEAST_PIECES 8

#define NO_SHAPE UINT64_MAX

typedef struct piece {
    uint64_t begin;
    uint64_t end;
    uint64_t
        shape; /* which of the region set's shapes, moved to `begin`; or NO_SHAPE for the whole interval */
    uint64_t reach; /* once sorted: the greatest end up to here */
} piece;

struct tow__region_set {
    uint64_t begin;
    uint64_t end;
    size_t count;
    bool sorted;
    tow__region *shapes;
    size_t shape_count;
    piece pieces[];
};

size_t tow__region_set_count(const tow__region_set *region_set) {
    return region_set->count;
}

void tow__region_set_region(const tow__region_set *region_set, tow__region *out_region) {
    tow__region_from_range(out_region, region_set->begin, region_set->end - region_set->begin);
    out_region->exact = false;
}

void tow__region_set_free(tow__region_set *region_set) {
    if (!region_set)
        return;
    tow__heap_free(region_set->shapes);
    tow__heap_free(region_set);
}

/* ---- Overlap ----------------------------------------------------------------------------------------- */

static int compare_pieces(const void *a, const void *b) {
    uint64_t left = ((const piece *)a)->begin;
    uint64_t right = ((const piece *)b)->begin;
    return (left > right) - (left < right);
}

static void sort(tow__region_set *region_set) {
    if (region_set->sorted)
        return;
    size_t rising = 1;
    while (rising < region_set->count &&
           region_set->pieces[rising - 1].begin <= region_set->pieces[rising].begin)
        rising++;
    if (rising < region_set->count)
        qsort(region_set->pieces, region_set->count, sizeof(piece), compare_pieces);
    uint64_t reach = 0;
    for (size_t i = 0; i < region_set->count; i++) {
        reach = region_set->pieces[i].end > reach ? region_set->pieces[i].end : reach;
        region_set->pieces[i].reach = reach;
    }
    region_set->sorted = true;
}

static void piece_region(const tow__region_set *region_set, const piece *part, tow__region *out_region) {
    if (part->shape == NO_SHAPE) {
        tow__region_from_range(out_region, part->begin, part->end - part->begin);
        return;
    }
    *out_region = region_set->shapes[part->shape];
    out_region->begin = part->begin;
    out_region->end = part->end;
}

/* `budget` counts down the boxes that are compared in vain. When it is spent, the answer is yes. */
static bool meets(tow__region_set *region_set, const tow__region *region, size_t *budget) {
    sort(region_set);
    size_t low = 0;
    for (size_t high = region_set->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (region_set->pieces[middle].reach <= region->begin)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i < region_set->count && region_set->pieces[i].begin < region->end; i++) {
        tow__region part;
        piece_region(region_set, &region_set->pieces[i], &part);
        if (tow__region_may_overlap(&part, region) || (budget && (*budget)-- == 0))
            return true;
    }
    return false;
}

bool tow__bytes_may_overlap(tow__bytes a, tow__bytes b, bool exactly) {
    if (!a.region_set && !b.region_set)
        return tow__region_may_overlap(a.region, b.region);
    if (!a.region_set || !b.region_set)
        return a.region_set ? meets(a.region_set, b.region, NULL) : meets(b.region_set, a.region, NULL);
    tow__region_set *fewer = a.region_set->count < b.region_set->count ? a.region_set : b.region_set;
    tow__region_set *more = fewer == a.region_set ? b.region_set : a.region_set;
    /* Interleaved boxes would each be compared with all the others. */
    size_t budget = 4096 + 4 * more->count;
    for (size_t i = 0; i < fewer->count; i++) {
        tow__region part;
        piece_region(fewer, &fewer->pieces[i], &part);
        if (meets(more, &part, exactly ? NULL : &budget))
            return true;
    }
    return false;
}

/* ---- Bundling ---------------------------------------------------------------------------------------- */

static bool same_shape(const tow__region *a, const tow__region *b) {
    if (a->rank != b->rank || a->run != b->run)
        return false;
    for (int32_t i = 0; i < a->rank; i++)
        if (a->axes[i].extent != b->axes[i].extent || a->axes[i].stride != b->axes[i].stride)
            return false;
    return true;
}

static tow_status add_shape(tow__region_set *region_set, const tow__region *region) {
    size_t count = region_set->shape_count;
    if (count > 0 && same_shape(&region_set->shapes[count - 1], region))
        return TOW_OK;
    if ((count & (count - 1)) == 0) {
        tow__region *shapes = tow__heap_resize(region_set->shapes, count ? 2 * count : 1, sizeof *shapes);
        if (!shapes)
            return TOW_ERROR_OUT_OF_MEMORY;
        region_set->shapes = shapes;
    }
    region_set->shapes[region_set->shape_count++] = *region;
    return TOW_OK;
}

static tow_status add_piece(tow__region_set *region_set, const tow__region *region) {
    region_set->begin = region->begin < region_set->begin ? region->begin : region_set->begin;
    region_set->end = region->end > region_set->end ? region->end : region_set->end;
    uint64_t shape = NO_SHAPE;
    if (region->rank > 0) {
        TOW__TRY(add_shape(region_set, region));
        shape = region_set->shape_count - 1;
    } else if (region_set->count > 0) {
        piece *last = &region_set->pieces[region_set->count - 1];
        if (last->shape == NO_SHAPE && last->end == region->begin) {
            last->end = region->end;
            return TOW_OK;
        }
    }
    region_set->pieces[region_set->count++] = (piece){region->begin, region->end, shape, 0};
    return TOW_OK;
}

/* The uses that share a key and an access have one entry in a table. It holds twice their count plus one,
 * until they have a region set, and then the pointer to that. An access fits above the bits of an address. */
static uint64_t key_of(const tow__use *uses, const void *const *keys, const tow__use *use) {
    return (uintptr_t)keys[use - uses] ^ (uint64_t)use->access << 60;
}

static tow_status count_uses(tow__table *table, const tow__use *uses, const void *const *keys, size_t count) {
    for (const tow__use *use = uses; use < uses + count; use++) {
        if (tow__region_is_empty(&use->region))
            continue;
        tow__table_entry *entry = tow__table_insert(table, key_of(uses, keys, use));
        if (!entry)
            return TOW_ERROR_OUT_OF_MEMORY;
        entry->number = (entry->number | 1) + 2;
    }
    return TOW_OK;
}

static tow_status distribute(const tow__table *table, const tow__use *uses, const void *const *keys,
                             size_t count, tow__use_group *use_groups, size_t *made) {
    for (const tow__use *use = uses; use < uses + count; use++) {
        if (tow__region_is_empty(&use->region))
            continue;
        tow__table_entry *entry = tow__table_find(table, key_of(uses, keys, use));
        if (entry->number & 1) {
            if (entry->number / 2 < LEAST_PIECES) {
                use_groups[(*made)++] = (tow__use_group){use, NULL};
                continue;
            }
            tow__region_set *region_set =
                tow__heap_allocate(1, sizeof *region_set + entry->number / 2 * sizeof(piece));
            if (!region_set)
                return TOW_ERROR_OUT_OF_MEMORY;
            *region_set = (tow__region_set){.begin = UINT64_MAX};
            entry->pointer = region_set;
            use_groups[(*made)++] = (tow__use_group){use, region_set};
        }
        TOW__TRY(add_piece(entry->pointer, &use->region));
    }
    return TOW_OK;
}

tow_status tow__use_groups_make(const tow__use *uses, const void *const *keys, size_t count,
                                tow__use_group *out_use_groups, size_t *out_count) {
    tow__table table = {0};
    size_t made = 0;
    tow_status status = count_uses(&table, uses, keys, count);
    if (status == TOW_OK)
        status = distribute(&table, uses, keys, count, out_use_groups, &made);
    tow__table_clear(&table);
    if (status == TOW_OK)
        *out_count = made;
    else
        while (made > 0)
            tow__region_set_free(out_use_groups[--made].region_set);
    return status;
}
