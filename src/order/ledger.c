#include "order/ledger.h"

#include "base/assert.h"
#include "base/heap.h"
#include "base/process.h"

#include <stdlib.h>
#include <string.h>

/* Two threads' ledgers never share one of these. */
#define CACHE_LINE 64

/* A ledger this light is never polled: its entries are reused or superseded instead. */
#define LEAST_PRUNE_WEIGHT 32

/* About 50 MiB of pending uses in one range. Beyond it, each stream's neighbouring entries merge. */
#define MOST_WEIGHT ((size_t)1 << 18)

/* A piece of a region set takes about this fraction of an entry's memory. */
#define PIECES_PER_ENTRY 6

/* A query costs more than the rest of a lease, so tidying asks about no stream with fewer pending marks than
 * this. Many streams that each repeat a use keep their entries, and cost no query at all. */
#define MARKS_WORTH_A_QUERY 8
#define NEVER_QUERY UINT64_MAX

/* Sorting a crowd costs about as much as this many searches of it. */
#define SEARCHES_PER_RELIEF 8

tow_status tow__ledger_create(tow__ledger **out_ledger) {
    size_t bytes = (sizeof(tow__ledger) + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    tow__ledger *ledger = tow__heap_allocate_aligned(CACHE_LINE, bytes);
    if (!ledger)
        return TOW_ERROR_OUT_OF_MEMORY;
    memset(ledger, 0, sizeof *ledger);
    ledger->prune_at = LEAST_PRUNE_WEIGHT;
    ledger->generation = tow__process_generation();
    *out_ledger = ledger;
    return TOW_OK;
}

void tow__ledger_destroy(tow__ledger *ledger) {
    TOW__VALIDATE(tow__ledger_validate(ledger));
    for (int kind = 0; kind < TOW__KINDS; kind++)
        while (ledger->trees[kind])
            tow__ledger_remove(ledger, (tow__entry *)ledger->trees[kind]);
    tow__report_list_forget(&ledger->reports, 0, UINT64_MAX);
    tow__heap_free(ledger->spare);
    tow__heap_free(ledger);
}

static size_t weight_of(const tow__entry *entry) {
    return 1 + (entry->region_set ? tow__region_set_count(entry->region_set) / PIECES_PER_ENTRY : 0);
}

void tow__ledger_validate(const tow__ledger *ledger) {
    size_t weight = 0;
    for (uint32_t kind = 0; kind < TOW__KINDS; kind++) {
        uint64_t begin = 0;
        TOW__VERIFY(!ledger->merged_into || !ledger->trees[kind]);
        TOW__EACH_ENTRY(entry, ledger, kind, 0, UINT64_MAX) {
            TOW__VERIFY(entry->kind == kind && entry->stamp <= ledger->clock);
            TOW__VERIFY(entry->node.begin == entry->region.begin && entry->node.end == entry->region.end);
            TOW__VERIFY(begin <= entry->node.begin && entry->node.end <= entry->node.greatest_end);
            TOW__VERIFY(!entry->node.parent || entry->node.greatest_end <= entry->node.parent->greatest_end);
            TOW__VERIFY(!(kind & TOW__KIND_DISJOINT) || ledger->has_disjoint_uses);
            begin = entry->node.begin;
            weight += weight_of(entry);
        }
    }
    TOW__VERIFY(weight == ledger->weight);
}

static void link_entry(tow__ledger *ledger, tow__entry *entry) {
    entry->node.begin = entry->region.begin;
    entry->node.end = entry->region.end;
    entry->node.tag = (uintptr_t)entry->mark.timeline;
    tow__tree_insert(&ledger->trees[entry->kind], &entry->node);
    ledger->weight += weight_of(entry);
    if (entry->kind & TOW__KIND_DISJOINT)
        atomic_store_explicit(&ledger->has_disjoint_uses, true, memory_order_relaxed);
}

static void unlink_entry(tow__ledger *ledger, tow__entry *entry) {
    tow__tree_remove(&ledger->trees[entry->kind], &entry->node);
    ledger->weight -= weight_of(entry);
}

tow_status tow__ledger_add(tow__ledger *ledger, uint32_t kind, tow__bytes bytes, tow__timeline *timeline,
                           tow__entry **out_entry) {
    tow__entry *entry = ledger->spare ? ledger->spare : tow__heap_allocate(1, sizeof *entry);
    ledger->spare = NULL;
    if (!entry) {
        tow__region_set_free(bytes.region_set);
        return TOW_ERROR_OUT_OF_MEMORY;
    }
    entry->mark = (tow__mark){timeline, 0};
    entry->holder = NULL;
    entry->stamp = 0;
    entry->kind = kind;
    entry->exported = false;
    entry->region_set = bytes.region_set;
    entry->region = *bytes.region;
    link_entry(ledger, entry);
    *out_entry = entry;
    return TOW_OK;
}

void tow__ledger_remove(tow__ledger *ledger, tow__entry *entry) {
    unlink_entry(ledger, entry);
    tow__region_set_free(entry->region_set);
    if (ledger->spare)
        tow__heap_free(entry);
    else
        ledger->spare = entry;
}

void tow__ledger_absorb(tow__ledger *ledger, tow__ledger *from) {
    for (int kind = 0; kind < TOW__KINDS; kind++) {
        while (from->trees[kind]) {
            tow__entry *entry = (tow__entry *)from->trees[kind];
            unlink_entry(from, entry);
            link_entry(ledger, entry);
        }
    }
    tow__report_list_join(&ledger->reports, &from->reports);
    ledger->has_reports = ledger->reports.all.count > 0;
    ledger->clock = from->clock > ledger->clock ? from->clock : ledger->clock;
    TOW__ASSERT(from->weight == 0);
    from->merged_into = ledger;
    /* Its trackers read the flag with no lock. This sends them on to the heir's. */
    from->has_reports = true;
}

void tow__ledger_renew(tow__ledger *ledger, uint64_t begin, uint64_t end) {
    for (uint32_t kind = TOW__KIND_DISJOINT; kind < TOW__KINDS; kind++) {
        TOW__EACH_ENTRY(entry, ledger, kind, begin, end) {
            unlink_entry(ledger, entry);
            entry->kind = kind - TOW__KIND_DISJOINT;
            link_entry(ledger, entry);
        }
    }
    tow__report_list_forget(&ledger->reports, begin, end);
    ledger->has_reports = ledger->reports.all.count > 0;
    ledger->has_disjoint_uses =
        ledger->trees[TOW__KIND_DISJOINT] || ledger->trees[TOW__KIND_DISJOINT + TOW__KIND_WRITE];
}

/* ---- Staying bounded --------------------------------------------------------------------------------- */

#define BUSY_SLOTS 16

/* Asks the driver at most a few times for each stream: first about its latest mark, which settles all the
 * others if it is complete, and never about one after a mark that was just found busy. */
static bool polls_complete(tow__mark mark, tow__mark busy[BUSY_SLOTS]) {
    tow__mark *known = &busy[tow__hash((uintptr_t)mark.timeline) % BUSY_SLOTS];
    if (known->timeline != mark.timeline) {
        tow__mark latest = tow__timeline_latest(mark.timeline);
        if (tow__mark_poll(latest) == TOW_OK)
            return true;
        *known = latest;
    }
    if (mark.number >= known->number)
        return false;
    if (tow__mark_poll(mark) == TOW_OK)
        return true;
    *known = mark;
    return false;
}

static bool is_worth_a_query(const tow__entry *entry, uint64_t least_marks) {
    return least_marks != NEVER_QUERY &&
           (entry->region_set || tow__timeline_pending_count(entry->mark.timeline) >= least_marks);
}

/* Removes the complete entries in [begin, end). It asks the driver about region sets, which may be large, and
 * about streams that have `least_marks` pending. */
static void prune(tow__ledger *ledger, uint64_t begin, uint64_t end, uint64_t least_marks) {
    tow__mark busy[BUSY_SLOTS] = {0};
    for (int kind = 0; kind < TOW__KINDS; kind++) {
        TOW__EACH_ENTRY(entry, ledger, kind, begin, end) {
            if (tow__entry_is_closed(entry) &&
                (tow__mark_reached(entry->mark) ||
                 (is_worth_a_query(entry, least_marks) && polls_complete(entry->mark, busy))))
                tow__ledger_remove(ledger, entry);
        }
    }
}

void tow__ledger_prune(tow__ledger *ledger) {
    prune(ledger, 0, UINT64_MAX, NEVER_QUERY);
}

static int compare_by_stream(const void *a, const void *b) {
    const tow__node *left = *(const tow__node *const *)a;
    const tow__node *right = *(const tow__node *const *)b;
    if (left->tag != right->tag)
        return left->tag < right->tag ? -1 : 1;
    return (left->begin > right->begin) - (left->begin < right->begin);
}

/* Replaces closed entries of one stream and kind with one that holds all their bytes, until their latest
 * mark. */
static void merge(tow__ledger *ledger, tow__entry **entries, size_t count) {
    tow__entry *kept = entries[0];
    unlink_entry(ledger, kept);
    tow__region_set_free(kept->region_set);
    kept->region_set = NULL;
    for (size_t i = 1; i < count; i++) {
        tow__region_merge(&kept->region, &entries[i]->region);
        if (entries[i]->mark.number > kept->mark.number)
            kept->mark = entries[i]->mark;
        tow__ledger_remove(ledger, entries[i]);
    }
    kept->stamp = ++ledger->clock;
    link_entry(ledger, kept);
}

/* Merges each stream's neighbouring entries in [begin, end), `most` at a time. With no memory, it does not.
 */
static void merge_neighbours(tow__ledger *ledger, int kind, uint64_t begin, uint64_t end, size_t most) {
    size_t count = 0;
    TOW__EACH_ENTRY(entry, ledger, kind, begin, end) {
        count += tow__entry_is_closed(entry);
    }
    tow__entry **entries = count > 1 ? tow__heap_allocate(count, sizeof(tow__entry *)) : NULL;
    if (!entries)
        return;
    count = 0;
    TOW__EACH_ENTRY(entry, ledger, kind, begin, end) {
        if (tow__entry_is_closed(entry))
            entries[count++] = entry;
    }
    qsort(entries, count, sizeof(tow__entry *), compare_by_stream);
    for (size_t first = 0, run; first < count; first += run) {
        run = 1;
        while (run < most && first + run < count &&
               entries[first + run]->node.tag == entries[first]->node.tag)
            run++;
        if (run > 1)
            merge(ledger, entries + first, run);
    }
    tow__heap_free(entries);
}

void tow__ledger_tidy(tow__ledger *ledger, bool polling) {
    uint64_t least_marks = ledger->weight < MOST_WEIGHT ? MARKS_WORTH_A_QUERY : 0;
    prune(ledger, 0, UINT64_MAX, polling ? least_marks : NEVER_QUERY);
    if (ledger->weight >= MOST_WEIGHT)
        for (int kind = 0; kind < TOW__KINDS; kind++)
            merge_neighbours(ledger, kind, 0, UINT64_MAX, 4);
    TOW__VALIDATE(tow__ledger_validate(ledger));
    /* The gap is always a share of the weight, so each use pays for only a few visits. */
    size_t doubled = 2 * ledger->weight + LEAST_PRUNE_WEIGHT;
    size_t least = ledger->weight + ledger->weight / 8;
    ledger->prune_at = doubled < MOST_WEIGHT ? doubled : least > MOST_WEIGHT ? least : MOST_WEIGHT;
}

void tow__ledger_relieve(tow__ledger *ledger, uint64_t begin, uint64_t end, bool polling) {
    if (++ledger->crowded_searches % SEARCHES_PER_RELIEF != 0)
        return;
    prune(ledger, begin, end, polling ? 0 : NEVER_QUERY);
    for (int kind = 0; kind < TOW__KINDS; kind++)
        merge_neighbours(ledger, kind, begin, end, SIZE_MAX);
}
