#include "order/claim.h"

#include "base/error.h"
#include "order/ledger.h"

#include <inttypes.h>

/* A search that meets more entries than this has met a crowd: a thousand interleaved columns, say. A 3-D halo
 * exchange, with its 27 boxes in two directions, has not. */
#define CROWD 128

typedef struct search {
    tow__operation *operation;
    tow__ledger *ledger;
    tow__entry *own;
    tow__marks *waits;
    tow__operation *blocker;
    const tow__timeline *last_consumer;
    size_t visited;
} search;

static uint32_t kind_of(tow_access access) {
    return ((access & TOW_WRITE) ? TOW__KIND_WRITE : 0) | ((access & TOW_DISJOINT) ? TOW__KIND_DISJOINT : 0);
}

static bool kinds_conflict(uint32_t a, uint32_t b) {
    return ((a | b) & TOW__KIND_WRITE) && !(a & b & TOW__KIND_DISJOINT);
}

static bool entries_overlap(const tow__entry *a, const tow__entry *b, bool exactly) {
    return tow__bytes_may_overlap((tow__bytes){&a->region, a->region_set},
                                  (tow__bytes){&b->region, b->region_set}, exactly);
}

/* An export's use is whatever its consumer has queued by now. The ledger's lock keeps the export from ending,
 * and so the consumer's stream from being destroyed, under this call. */
static tow_status await_consumer(search *state, tow__timeline *consumer) {
    if (consumer == state->last_consumer)
        return TOW_OK;
    state->last_consumer = consumer;
    uint64_t capture_id;
    TOW__TRY(tow__queue_capture_id(&consumer->queue, &capture_id));
    if (capture_id != 0)
        return tow__fail(TOW_ERROR_CAPTURE,
                         "the memory is exported to stream %p, which cannot be waited for while it captures",
                         consumer->queue.native);
    /* A fresh mark is never complete at once, so a loop of tries would not end. */
    if ((state->operation->flags & TOW__BEGIN_TRY) && !state->own->mark.timeline)
        return tow__queue_query(&consumer->queue);
    tow__mark mark;
    TOW__TRY(tow__timeline_record(consumer, &mark));
    return tow__marks_add(state->waits, mark);
}

static tow_status consider(search *state, tow__entry *entry, bool conflicts) {
    if (tow__entry_is_closed(entry) && tow__mark_reached(entry->mark)) {
        tow__ledger_remove(state->ledger, entry);
        return TOW_OK;
    }
    state->visited++;
    bool blocks = conflicts && entry->holder && entry->holder != state->operation;
    bool in_order = entry->mark.timeline == state->own->mark.timeline;
    /* Against an open entry a false overlap could be a false deadlock, and not just a wait too many. */
    if ((in_order && !blocks) || !entries_overlap(entry, state->own, blocks))
        return TOW_OK;
    if (!blocks)
        return conflicts && entry->exported ? await_consumer(state, entry->mark.timeline)
                                            : tow__marks_add(state->waits, entry->mark);
    if (entry->holder->thread == state->operation->thread)
        return tow__fail(TOW_ERROR_DEADLOCK,
                         "this thread already holds a lease that %s the %" PRIu64 " bytes at 0x%" PRIx64
                         "; release it first, or take all the uses in one acquire",
                         (entry->kind & TOW__KIND_WRITE) ? "writes" : "reads",
                         entry->region.end - entry->region.begin, entry->region.begin);
    state->blocker = entry->holder;
    return TOW_OK;
}

static tow_status find_conflicts(search *state) {
    const tow__entry *own = state->own;
    for (uint32_t kind = 0; kind < TOW__KINDS; kind++) {
        const tow__node *root = state->ledger->trees[kind];
        if (!root || (root == &own->node && !root->child[0] && !root->child[1]))
            continue;
        bool conflicts = kinds_conflict(kind, own->kind);
        if (!conflicts && !(state->operation->flags & TOW__BEGIN_AFTER_ALL))
            continue;
        TOW__EACH_ENTRY(entry, state->ledger, kind, own->node.begin, own->node.end) {
            if (entry != own)
                TOW__TRY(consider(state, entry, conflicts));
        }
    }
    return state->blocker ? TOW_BUSY : TOW_OK;
}

/* The entry that this stream left for the same use, or else a new one. */
static tow_status find_entry(tow__ledger *ledger, tow__use_group use_group, tow__timeline *timeline,
                             tow__entry **out_entry) {
    uint32_t kind = kind_of(use_group.use->access);
    const tow__region *region = &use_group.use->region;
    tow__region around;
    if (use_group.region_set) {
        tow__region_set_region(use_group.region_set, &around);
        region = &around;
    } else {
        tow__entry *entry = (tow__entry *)tow__tree_find(ledger->trees[kind], region->begin, region->end,
                                                         (uintptr_t)timeline);
        if (entry && tow__entry_is_closed(entry) && !entry->region_set &&
            tow__region_equals(&entry->region, region)) {
            *out_entry = entry;
            return TOW_OK;
        }
    }
    return tow__ledger_add(ledger, kind, (tow__bytes){region, use_group.region_set}, timeline, out_entry);
}

static void close_entry(tow__ledger *ledger, tow__entry *entry, tow__mark mark) {
    entry->holder = NULL;
    entry->exported = false;
    if (mark.timeline && entry->mark.timeline) {
        entry->mark = mark;
        entry->stamp = ++ledger->clock;
    } else if (entry->region_set) {
        tow__ledger_remove(ledger, entry);
    }
}

static tow_status make_locked(tow__claim *claim, search *state, tow__use_group use_group,
                              tow__findings *findings) {
    tow__operation *operation = state->operation;
    tow__ledger *ledger = state->ledger;
    bool polling = !operation->capture;
    if (ledger->weight >= ledger->prune_at)
        tow__ledger_tidy(ledger, polling);
    tow__timeline *timeline = (use_group.use->access & TOW__BY_HOST) ? NULL : operation->timeline;
    TOW__TRY(find_entry(ledger, use_group, timeline, &state->own));
    tow__entry *own = state->own;
    own->holder = operation;
    state->waits = timeline ? &findings->for_stream : &findings->for_host;
    tow_status status = (operation->flags & TOW__BEGIN_NO_WAIT) ? TOW_OK : find_conflicts(state);
    if (status == TOW_BUSY && !(operation->flags & TOW__BEGIN_TRY)) {
        tow__lease_wait_join(&findings->wait, state->blocker);
        findings->collided = true;
    }
    if (status != TOW_OK) {
        close_entry(ledger, own, (tow__mark){0});
        return status;
    }
    claim->entry = own;
    claim->stamp = ledger->clock;
    claim->supersedes = state->visited > 0 && own->kind == TOW__KIND_WRITE && own->region.exact && timeline;
    if (state->visited > CROWD)
        tow__ledger_relieve(ledger, own->node.begin, own->node.end, polling);
    return TOW_OK;
}

tow_status tow__claim_make(tow__claim *claim, tow__operation *operation, tow__ledger *ledger,
                           tow__use_group use_group, tow__findings *findings) {
    claim->tracker = use_group.use->tracker;
    claim->ledger = ledger;
    search state = {.operation = operation, .ledger = tow__ledger_lock(ledger)};
    tow_status status = make_locked(claim, &state, use_group, findings);
    tow__ledger_unlock(state.ledger);
    return status;
}

static bool shares_fate(tow__mark earlier, tow__mark later) {
    return tow__mark_reached(earlier) ||
           atomic_load_explicit(&earlier.timeline->device, memory_order_relaxed) ==
               atomic_load_explicit(&later.timeline->device, memory_order_relaxed);
}

/* A write has waited for every use of its bytes, so whoever waits for it waits for them. Uses that were
 * merely recorded after it began are not among them. Uses on other devices stay, since they run on if the
 * writer's device faults. */
static void supersede(tow__ledger *ledger, const tow__claim *claim) {
    const tow__entry *own = claim->entry;
    for (int kind = 0; kind < TOW__KINDS; kind++) {
        TOW__EACH_ENTRY(entry, ledger, kind, own->node.begin, own->node.end) {
            if (tow__entry_is_closed(entry) && entry->stamp <= claim->stamp &&
                shares_fate(entry->mark, own->mark) && tow__region_covers(&own->region, &entry->region))
                tow__ledger_remove(ledger, entry);
        }
    }
}

void tow__claim_close(const tow__claim *claim, tow__mark mark) {
    if (!claim->entry)
        return;
    tow__ledger *ledger = tow__ledger_lock(claim->ledger);
    if (claim->supersedes && mark.timeline)
        supersede(ledger, claim);
    close_entry(ledger, claim->entry, mark);
    tow__ledger_unlock(ledger);
}

void tow__claim_export(tow__claim *claim) {
    tow__ledger *ledger = tow__ledger_lock(claim->ledger);
    claim->entry->holder = NULL;
    claim->entry->exported = claim->entry->mark.timeline != NULL;
    claim->supersedes = false;
    /* Nothing can wait for the host as a consumer, so its entry is closed, and may be gone at any time. */
    if (!claim->entry->exported)
        claim->entry = NULL;
    tow__ledger_unlock(ledger);
}
