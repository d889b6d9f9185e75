/* A ledger remembers the uses of a range of addresses that may not be complete.
 *
 * Each kind of access has a tree of its own, so a reader never looks at other readers. A stream that repeats
 * a use reuses its entry, so the common operation allocates nothing and leaves the trees as they were.
 *
 * Everything here but the first three functions runs under the ledger's lock. */
#ifndef TOW_ORDER_LEDGER_H
#define TOW_ORDER_LEDGER_H

#include "order/region_set.h"
#include "order/report.h"
#include "order/timeline.h"
#include "order/tree.h"

/* A kind of access is a sum of these. */
enum {
    TOW__KIND_WRITE = 1,
    TOW__KIND_DISJOINT = 2,
    TOW__KINDS = 4
};

typedef struct tow__entry {
    tow__node node;         /* the region's interval; the tag is the mark's timeline */
    tow__mark mark;         /* of the latest use that has ended; its timeline is null for the host */
    tow__operation *holder; /* the operation that has it open */
    uint64_t stamp;         /* the ledger's clock when the mark last changed */
    uint32_t kind;
    bool exported; /* whatever the mark's stream is given counts as this use, until further notice */
    tow__region_set *region_set;
    tow__region region;
} tow__entry;

struct tow__ledger {
    tow__lock lock;
    tow__ledger *merged_into; /* if set, this one is empty for good */
    tow__node *trees[TOW__KINDS];
    tow__entry *spare;
    uint64_t clock;
    size_t weight; /* in entries; a region set counts for its size */
    size_t prune_at;
    uint32_t crowded_searches;
    atomic_bool has_reports;
    atomic_bool has_disjoint_uses;
    tow__report_list reports;

    /* Under the lock of the table of ledgers, in tracker.c. */
    tow__node node;
    uint32_t generation;
    uint32_t depth;    /* of the longest chain of ledgers that were merged into it */
    size_t references; /* trackers, and those ledgers */
    bool is_orphan;
    tow__link among_orphans;
};

tow_status tow__ledger_create(tow__ledger **out_ledger);
void tow__ledger_destroy(tow__ledger *ledger);

/* Locks and returns the ledger that now stands for `ledger`. */
static inline tow__ledger *tow__ledger_lock(tow__ledger *ledger) {
    for (;;) {
        tow__lock_acquire(&ledger->lock);
        tow__ledger *heir = ledger->merged_into;
        if (!heir)
            return ledger;
        tow__lock_release(&ledger->lock);
        ledger = heir;
    }
}

static inline void tow__ledger_unlock(tow__ledger *ledger) {
    tow__lock_release(&ledger->lock);
}

/* Steps through the entries of one kind whose intervals meet [begin, end). The body may remove `entry`. */
#define TOW__EACH_ENTRY(entry, ledger, kind, begin, end)                                          \
    for (tow__entry * (entry) = (tow__entry *)tow__tree_first((ledger)->trees[kind], begin, end), \
                      *following;                                                                 \
         (entry) && (following = (tow__entry *)tow__tree_next(&(entry)->node, begin, end), true); \
         (entry) = following)

static inline bool tow__entry_is_closed(const tow__entry *entry) {
    return !entry->holder && !entry->exported;
}

/* Adds a closed entry whose mark is complete. It takes over the region set, also on failure. */
tow_status tow__ledger_add(tow__ledger *ledger, uint32_t kind, tow__bytes bytes, tow__timeline *timeline,
                           tow__entry **out_entry);
void tow__ledger_remove(tow__ledger *ledger, tow__entry *entry);

/* Moves everything in `from` to `ledger`. Both are locked. */
void tow__ledger_absorb(tow__ledger *ledger, tow__ledger *from);

/* Makes the TOW_DISJOINT uses in [begin, end) ordinary ones, and forgets the reports there. */
void tow__ledger_renew(tow__ledger *ledger, uint64_t begin, uint64_t end);

/* Removes the entries that are known to be complete. */
void tow__ledger_prune(tow__ledger *ledger);

/* Keeps the ledger bounded; with `polling`, it may ask the driver. Call it when `weight` has reached
 * `prune_at`. */
void tow__ledger_tidy(tow__ledger *ledger, bool polling);

/* Keeps searches short. Call it after one that met a crowd in [begin, end). */
void tow__ledger_relieve(tow__ledger *ledger, uint64_t begin, uint64_t end, bool polling);

/* Aborts unless the trees are in order, and agree with their entries and with the ledger's weight. */
void tow__ledger_validate(const tow__ledger *ledger);

#endif
