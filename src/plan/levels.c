/* Sorting the uses by address splits them into clusters of touching intervals. Only uses in a cluster that
 * holds a write are compared, each with the latest few before it; older ones count as conflicts. */
#include "plan/levels.h"

#include <string.h>

enum {
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
    INSERTION_SORT_MOST = 96,
    WINDOW = 64, /* covers the 26 faces, edges and corners of a halo, read and written */
};

#define NONE UINT32_MAX

typedef struct item {
    uint64_t begin;
    uint32_t use;
    uint32_t cluster; /* indexed by use, not by rank: the array serves twice */
} item;

/* What one use leaves for the later ones of its cluster. */
typedef struct link {
    uint32_t previous;    /* the use before it there */
    uint32_t after_write; /* the first level that follows every write up to and including it */
    uint32_t after_all;
    uint32_t latest; /* indexed by cluster: the last use so far */
} link;

_Static_assert(sizeof(link) == sizeof(item), "the links take the place of the sort's spare array");

size_t tow__levels_workspace_bytes(size_t count) {
    return 4 * count * sizeof(item);
}

static bool is_write(uint32_t use) {
    return use % 2 == 0;
}

static void insertion_sort(item *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        item next = items[i];
        size_t at = i;
        for (; at > 0 && items[at - 1].begin > next.begin; at--)
            items[at] = items[at - 1];
        items[at] = next;
    }
}

/* Sorts by the bits in `varying` alone, and returns whichever array holds the result. */
static item *radix_sort(item *items, item *spare, size_t count, uint64_t varying) {
    while (varying) {
        int shift = __builtin_ctzll(varying);
        uint32_t starts[DIGITS] = {0};
        for (size_t i = 0; i < count; i++)
            starts[items[i].begin >> shift & (DIGITS - 1)]++;
        for (uint32_t digit = 0, total = 0; digit < DIGITS; digit++) {
            uint32_t here = starts[digit];
            starts[digit] = total;
            total += here;
        }
        for (size_t i = 0; i < count; i++)
            spare[starts[items[i].begin >> shift & (DIGITS - 1)]++] = items[i];
        item *sorted = spare;
        spare = items;
        items = sorted;
        varying &= ~((uint64_t)(DIGITS - 1) << shift);
    }
    return items;
}

static item *sort_uses(const tow__use *uses, size_t count, item *items) {
    uint64_t varying = 0;
    for (size_t i = 0; i < count; i++) {
        items[i] = (item){uses[i].region.begin, (uint32_t)i, NONE};
        varying |= items[i].begin ^ items[0].begin;
    }
    if (count > INSERTION_SORT_MOST)
        return radix_sort(items, items + count, count, varying);
    insertion_sort(items, count);
    return items;
}

/* Whether sorted uses are columns of one array: every run of each lies at its own place within one pitch.
 * However many they are, no two then overlap. */
static bool are_columns(const tow__use *uses, const item *items, size_t count) {
    const tow__region *first = &uses[items[0].use].region;
    if (first->rank == 0)
        return false;
    uint64_t pitch = first->axes[0].stride, end = first->begin;
    for (const item *each = items; each < items + count; each++) {
        const tow__region *region = &uses[each->use].region;
        if (region->rank == 0 || region->begin < end)
            return false;
        for (int axis = 0; axis < region->rank; axis++)
            if (region->axes[axis].stride != pitch && region->axes[axis].stride % pitch != 0)
                return false;
        end = region->begin + region->run;
    }
    return end - first->begin <= pitch;
}

static uint32_t find_clusters(const tow__use *uses, item *items, size_t count) {
    uint32_t clusters = 0;
    for (size_t first = 0, next; first < count; first = next) {
        uint64_t end = uses[items[first].use].region.end;
        bool written = is_write(items[first].use);
        for (next = first + 1; next < count && items[next].begin < end; next++) {
            uint64_t other_end = uses[items[next].use].region.end;
            end = other_end > end ? other_end : end;
            written |= is_write(items[next].use);
        }
        if (!written || next == first + 1 || are_columns(uses, items + first, next - first))
            continue;
        for (size_t i = first; i < next; i++)
            items[items[i].use].cluster = clusters;
        clusters++;
    }
    return clusters;
}

static uint32_t most(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

/* The least level, from `level` on, that follows the earlier uses of a cluster that `use` conflicts with. */
static uint32_t raise_level(const tow__use *uses, const link *links, const uint32_t *levels, uint32_t use,
                            uint32_t cluster, uint32_t level) {
    uint32_t other = links[cluster].latest;
    for (int looked = 0; other != NONE; looked++, other = links[other].previous) {
        uint32_t safe = is_write(use) ? links[other].after_all : links[other].after_write;
        if (safe <= level || looked == WINDOW)
            return most(level, safe);
        if ((is_write(use) || is_write(other)) && levels[other / 2] >= level &&
            tow__region_may_overlap(&uses[use].region, &uses[other].region))
            level = levels[other / 2] + 1;
    }
    return level;
}

static void append(link *links, uint32_t use, uint32_t cluster, uint32_t level) {
    uint32_t previous = links[cluster].latest;
    link before = previous == NONE ? (link){0} : links[previous];
    links[use].previous = previous;
    links[use].after_write = most(before.after_write, is_write(use) ? level + 1 : 0);
    links[use].after_all = most(before.after_all, level + 1);
    links[cluster].latest = use;
}

bool tow__levels_assign(const tow__use *uses, size_t count, void *workspace, uint32_t *out_levels) {
    item *items = sort_uses(uses, 2 * count, workspace);
    uint32_t clusters = find_clusters(uses, items, 2 * count);
    if (clusters == 0)
        return false;
    link *links = (link *)(items == workspace ? items + 2 * count : workspace);
    memset(links, 0xff, clusters * sizeof *links);
    for (uint32_t copy = 0; copy < count; copy++) {
        uint32_t level = 0;
        for (uint32_t use = 2 * copy; use < 2 * copy + 2; use++)
            if (items[use].cluster != NONE)
                level = raise_level(uses, links, out_levels, use, items[use].cluster, level);
        out_levels[copy] = level;
        for (uint32_t use = 2 * copy; use < 2 * copy + 2; use++)
            if (items[use].cluster != NONE)
                append(links, use, items[use].cluster, level);
    }
    return true;
}
