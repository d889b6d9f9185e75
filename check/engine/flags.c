#include "check/engine/flags.h"

#include "check/engine/gates.h"
#include "check/engine/suspicion.h"

enum {
    PLENTY_OF_LINKS = 512,
    MOST_SUSPECTS = 4096
};

typedef struct flag_link {
    vector_clock *signalled;
    uint32_t lane;
    uint64_t tick;
} flag_link;

static LIST(flag_link) links;
static LIST(finding) suspects;
static vector_clock *waiters; /* the latest on each lane */
static vector_clock *settled;
static bool is_finished;

/* The latest predicted launches on each lane: those that can wait, and those that the host may be watching.
 */
static vector_clock *predicted_waiters, *predicted_on_host;
static uint64_t last_predicted;

/* Managed memory mostly holds plain data, so there only a short run of volatile words counts, or an atomic of
 * the system's scope. */
bool flags_may_be_hosts(const operation *op, const check_span *span, const memory_block *block) {
    bool is_word = span->rows == 1 && span->width <= FLAG_BYTES;
    if (!block || span->mode == CHECK_READ ||
        (span->mode == CHECK_WRITE && (!is_word || op->kind != CHECK_KERNEL)))
        return false;
    if (block->memory.kind == CHECK_MEMORY_MANAGED)
        return span->mode == CHECK_POLL || span->mode == CHECK_SIGNAL
                   ? span->width < DATA_BYTES
                   : span->mode != CHECK_WRITE && (op->flags & CHECK_SYSTEM_ATOMICS);
    return memory_is_pinned(block->memory.kind);
}

void flags_unmask_hints(operation *op) {
    if (!(op->flags & CHECK_POLLS_ARE_HINTS))
        return;
    operation_join_spans(op);
    for (size_t i = 0; i < op->spans.count; i++) {
        check_span *span = &op->spans.items[i];
        if (span->mode == CHECK_POLL && span->width >= DATA_BYTES) {
            span->mode = CHECK_READ;
            op->spans_joined = false;
        }
    }
}

void flags_link(operation *signaller, uint32_t lane, uint64_t tick) {
    vector_clock *signalled = signaller->clock;
    bool is_crowded = links.count >= PLENTY_OF_LINKS;
    for (size_t i = links.count; i-- > 0;) {
        flag_link *link = &links.items[i];
        if (link->lane != lane)
            continue;
        /* Merging links only adds order, so it may hide a race but never invents one. */
        if (is_crowded || link->tick == tick) {
            clock_join(&link->signalled, signalled);
            link->tick = tick < link->tick ? tick : link->tick;
            return;
        }
        if (link->tick < tick && clock_covers(link->signalled, signalled))
            return;
        break;
    }
    LIST_PUSH(links, (flag_link){clock_retain(signalled), lane, tick});
}

void flags_note_waiter(const operation *op) {
    if (op->tick > clock_tick(waiters, op->lane))
        clock_set(&waiters, op->lane, op->tick);
}

void flags_note_predicted(const operation *op) {
    last_predicted = op->tick;
    if (op->flags & CHECK_MAY_WAIT)
        clock_set(&predicted_waiters, op->lane, op->tick);
    if (op->flags & OPERATION_REACHES_HOST)
        clock_set(&predicted_on_host, op->lane, op->tick);
}

static uint64_t latest_tick(const vector_clock *clock) {
    uint64_t latest = 0;
    for (uint32_t lane = 0; lane < clock->lanes; lane++)
        latest = clock->ticks[lane] > latest ? clock->ticks[lane] : latest;
    return latest;
}

static bool may_precede(const operation *earlier, const operation *later) {
    vector_clock *reached = clock_retain(later->clock);
    for (bool grew = true; grew && !operation_is_in(earlier, reached);) {
        grew = false;
        uint64_t latest = latest_tick(reached);
        for (size_t i = links.count; i-- > 0;) {
            const flag_link *link = &links.items[i];
            bool applies =
                link->lane == HOST_LANE ? latest > link->tick : clock_tick(reached, link->lane) >= link->tick;
            if (applies && !clock_covers(reached, link->signalled)) {
                clock_join(&reached, link->signalled);
                grew = true;
            }
        }
    }
    bool precedes = operation_is_in(earlier, reached);
    clock_release(reached);
    return precedes;
}

static bool is_explained(const finding *found) {
    return links.count && (may_precede(found->first, found->second) ||
                           (finding_is_symmetric(found) && may_precede(found->second, found->first)));
}

/* A waiter that comes before both cannot put one before the other. */
static bool has_waiter_between(const vector_clock *latest, const finding *found) {
    const operation *a = found->first, *b = found->second;
    for (uint32_t lane = 0; latest && lane < latest->lanes; lane++) {
        uint64_t in_a = clock_tick(a->clock, lane), in_b = clock_tick(b->clock, lane);
        if (in_a != in_b && latest->ticks[lane] > (in_a < in_b ? in_a : in_b))
            return true;
    }
    return false;
}

static bool predicted_launch_may_explain(const finding *found) {
    const operation *first = found->first;
    /* Any kernel that was pending beside a copy may be what changed its source. */
    const vector_clock *before = found->kind == FINDING_PINNED_CHANGED ? first->known : first->clock;
    return has_waiter_between(predicted_waiters, found) || !clock_covers(before, predicted_on_host) ||
           (last_predicted > first->tick && has_waiter_between(waiters, found));
}

static void give_verdict(finding found) {
    if (is_explained(&found)) {
        log_gap(CHECK_GAP_FLAGS);
        return;
    }
    if (operation_is_in(found.first, found.second->presumed))
        found.excuse = EXCUSE_BLOCKING;
    else if (!found.excuse && gates_may_order(&found))
        found.excuse = EXCUSE_GATE;
    suspicion_report(found, predicted_launch_may_explain(&found));
}

void flags_weigh(const finding *found) {
    if (is_finished || !has_waiter_between(waiters, found) || is_explained(found)) {
        give_verdict(*found);
    } else if (suspects.count == MOST_SUSPECTS) {
        log_gap(CHECK_GAP_HISTORY);
    } else {
        LIST_PUSH(suspects, *found);
        finding_retain(found);
    }
}

void flags_settle(vector_clock *complete) {
    if (complete == settled || (!links.count && !suspects.count))
        return;
    clock_release(settled);
    settled = clock_retain(complete);
    size_t kept = 0;
    for (size_t i = 0; i < suspects.count; i++) {
        const finding *found = &suspects.items[i];
        if (operation_is_in(found->first, complete) && operation_is_in(found->second, complete)) {
            give_verdict(*found);
            finding_release(found);
        } else {
            suspects.items[kept++] = *found;
        }
    }
    suspects.count = kept;
    if (suspects.count)
        return;
    kept = 0;
    for (size_t i = 0; i < links.count; i++) {
        if (clock_covers(complete, links.items[i].signalled))
            clock_release(links.items[i].signalled);
        else
            links.items[kept++] = links.items[i];
    }
    links.count = kept;
}

void flags_finish(bool saw_everything) {
    for (size_t i = 0; i < suspects.count; i++) {
        if (saw_everything)
            give_verdict(suspects.items[i]);
        else
            log_gap(CHECK_GAP_FLAGS);
        finding_release(&suspects.items[i]);
    }
    suspects.count = 0;
    is_finished = true;
}
