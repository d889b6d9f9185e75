/* The process-wide table of ledgers. Their ranges never overlap: a tracker that spans several merges them. */
#include "order/tracker.h"

#include "base/error.h"
#include "base/process.h"
#include "order/ledger.h"
#include "order/timeline_table.h"

#include <string.h>

/* Each detach makes at most one orphan and looks at this many, so the idle ones cannot pile up. */
#define ORPHANS_PER_DETACH 2

static struct {
    tow__lock lock;
    tow__node *ledgers;
    tow__list orphans; /* ledgers with pending uses and no tracker */
} table;

static void forget_parent(void) {
    memset(&table, 0, sizeof table);
}

static void watch_forks(void) {
    tow__process_on_fork(forget_parent);
}

static tow__ledger *ledger_of(tow__node *node) {
    return node ? (tow__ledger *)((char *)node - offsetof(tow__ledger, node)) : NULL;
}

static void add_orphan(tow__ledger *ledger) {
    ledger->is_orphan = true;
    tow__list_append(&table.orphans, &ledger->among_orphans);
}

static void remove_orphan(tow__ledger *ledger) {
    if (ledger->is_orphan)
        tow__list_remove(&table.orphans, &ledger->among_orphans);
    ledger->is_orphan = false;
}

/* Both are out of the table. The shallower joins the deeper, which keeps the chains that trackers follow
 * short.
 */
static tow__ledger *unite(tow__ledger *a, tow__ledger *b) {
    tow__ledger *heir =
        a->depth > b->depth || (a->depth == b->depth && a->references >= b->references) ? a : b;
    tow__ledger *other = heir == a ? b : a;
    /* Nobody else holds two ledgers' locks, so their order is free; by address, it is also consistent. */
    tow__lock_acquire(&((uintptr_t)a < (uintptr_t)b ? a : b)->lock);
    tow__lock_acquire(&((uintptr_t)a < (uintptr_t)b ? b : a)->lock);
    tow__ledger_absorb(heir, other);
    tow__lock_release(&a->lock);
    tow__lock_release(&b->lock);
    if (other->references == 0) {
        tow__ledger_destroy(other);
    } else {
        heir->references++;
        heir->depth += heir->depth == other->depth;
    }
    return heir;
}

static tow_status find_ledger(uint64_t begin, uint64_t end, tow__ledger **out_ledger) {
    tow__ledger *found = ledger_of(tow__tree_first(table.ledgers, begin, end));
    if (found && found->node.begin <= begin && end <= found->node.end) {
        remove_orphan(found);
        *out_ledger = found;
        return TOW_OK;
    }
    tow__ledger *ledger = NULL;
    if (!found)
        TOW__TRY(tow__ledger_create(&ledger));
    for (; found; found = ledger_of(tow__tree_first(table.ledgers, begin, end))) {
        remove_orphan(found);
        tow__tree_remove(&table.ledgers, &found->node);
        begin = found->node.begin < begin ? found->node.begin : begin;
        end = found->node.end > end ? found->node.end : end;
        ledger = ledger ? unite(ledger, found) : found;
    }
    ledger->node.begin = begin;
    ledger->node.end = end;
    tow__tree_insert(&table.ledgers, &ledger->node);
    *out_ledger = ledger;
    return TOW_OK;
}

tow_status tow__tracker_attach(tow__tracker *tracker, uint64_t address, uint64_t bytes) {
    static tow__once once;
    tow__once_run(&once, watch_forks);
    tracker->begin = address;
    tracker->end = address + bytes;
    tracker->ledger = NULL;
    if (bytes == 0)
        return TOW_OK;
    tow__lock_acquire(&table.lock);
    tow_status status = find_ledger(tracker->begin, tracker->end, &tracker->ledger);
    if (status == TOW_OK)
        tracker->ledger->references++;
    tow__lock_release(&table.lock);
    return status;
}

/* With no tracker, only the table's lock leads to a ledger, so its own is not needed. */
static void destroy_or_orphan(tow__ledger *ledger) {
    tow__ledger_renew(ledger, 0, UINT64_MAX);
    tow__ledger_prune(ledger);
    if (ledger->weight > 0) {
        add_orphan(ledger);
        return;
    }
    tow__tree_remove(&table.ledgers, &ledger->node);
    tow__ledger_destroy(ledger);
}

void tow__tracker_detach(tow__tracker *tracker) {
    tow__ledger *ledger = tracker->ledger;
    tracker->ledger = NULL;
    if (!ledger || ledger->generation != tow__process_generation())
        return;
    tow__lock_acquire(&table.lock);
    for (int i = 0; i < ORPHANS_PER_DETACH && table.orphans.first; i++) {
        tow__ledger *orphan = TOW__ITEM(table.orphans.first, tow__ledger, among_orphans);
        remove_orphan(orphan);
        destroy_or_orphan(orphan);
    }
    while (ledger && --ledger->references == 0) {
        tow__ledger *heir = ledger->merged_into;
        if (heir)
            tow__ledger_destroy(ledger);
        else
            destroy_or_orphan(ledger);
        ledger = heir;
    }
    tow__lock_release(&table.lock);
}

void tow__tracker_renew(tow__tracker *tracker) {
    tow__ledger *ledger = tracker->ledger;
    if (!ledger || !(atomic_load_explicit(&ledger->has_reports, memory_order_relaxed) ||
                     atomic_load_explicit(&ledger->has_disjoint_uses, memory_order_relaxed)))
        return;
    ledger = tow__ledger_lock(ledger);
    tow__ledger_renew(ledger, tracker->begin, tracker->end);
    tow__ledger_unlock(ledger);
}

/* ---- Questions about the whole range ----------------------------------------------------------------- */

/* Calls `visit` on each entry of the range that is not known to be over, until one fails. */
static tow_status visit_pending(tow__tracker *tracker, tow_status (*visit)(const tow__entry *, void *),
                                void *context) {
    if (!tracker->ledger)
        return TOW_OK;
    tow_status status = TOW_OK;
    tow__ledger *ledger = tow__ledger_lock(tracker->ledger);
    for (int kind = 0; kind < TOW__KINDS && status == TOW_OK; kind++) {
        if (!ledger->trees[kind])
            continue;
        TOW__EACH_ENTRY(entry, ledger, kind, tracker->begin, tracker->end) {
            if (tow__entry_is_closed(entry) && tow__mark_reached(entry->mark))
                tow__ledger_remove(ledger, entry);
            else
                status = visit(entry, context);
            if (status != TOW_OK)
                break;
        }
    }
    tow__ledger_unlock(ledger);
    return status;
}

static tow_status is_behind(const tow__entry *entry, void *timeline) {
    return tow__entry_is_closed(entry) && tow__timeline_is_after(timeline, entry->mark) ? TOW_OK : TOW_BUSY;
}

bool tow__tracker_would_wait(tow__tracker *tracker, const tow_stream *stream) {
    if (!stream || stream->timeline)
        return visit_pending(tracker, is_behind, stream ? stream->timeline : NULL) != TOW_OK;
    tow__queue queue = tow__queue_bind(&stream->queue);
    tow__timeline *timeline = tow__timeline_table_find(queue.id);
    bool waits = visit_pending(tracker, is_behind, timeline) != TOW_OK;
    if (timeline)
        tow__timeline_table_release(timeline);
    return waits;
}

static tow_status poll_entry(const tow__entry *entry, void *dead) {
    tow_status status = tow__entry_is_closed(entry) ? tow__mark_poll(entry->mark) : TOW_BUSY;
    if (!tow__status_is_dead(status))
        return status;
    *(tow_status *)dead = status;
    return TOW_OK;
}

tow_status tow__tracker_poll(tow__tracker *tracker) {
    tow_status dead = TOW_OK;
    TOW__TRY(visit_pending(tracker, poll_entry, &dead));
    return dead;
}

static tow_status add_mark(const tow__entry *entry, void *marks) {
    return tow__marks_add(marks, entry->mark);
}

tow_status tow__tracker_snapshot(tow__tracker *tracker, tow__marks *marks) {
    return visit_pending(tracker, add_mark, marks);
}

tow_status tow__tracker_wait(tow__tracker *tracker, tow_stream *stream) {
    tow__marks marks = {0};
    tow__mark mark;
    tow_status status = tow__tracker_snapshot(tracker, &marks);
    for (uint32_t cursor = 0; status == TOW_OK && tow__marks_next(&marks, &cursor, &mark);)
        status = tow__stream_follow(stream, mark);
    tow__marks_clear(&marks);
    return status;
}
