#include "check/engine/history.h"

#include "check/engine/log.h"

#include <stdlib.h>

/* With the operations that they keep alive, the accesses take up to about 100 MB. */
enum {
    MOST_BACKLOG_WEIGHT = 1 << 17,
    OPERATION_WEIGHT = 8, /* an operation takes as much room as this many spans */
    MOST_ACCESSES = 1 << 18,
    FEWEST_ACCESSES_TO_SWEEP = 256,
};

typedef struct lane_history {
    operation *front, *back; /* the backlog */
    range_node *ranges[CHECK_MODES];
    size_t accesses, sweep_at;
    uint64_t latest, latest_sorted, latest_lost;
} lane_history;

static LIST(lane_history) lanes;
static size_t backlog_weight, access_count;
static vector_clock *retired;
static LIST(past_access *) covered;

static void dispose(range_node *node, void *context) {
    past_access *access = (past_access *)node;
    ((lane_history *)context)->accesses--;
    access_count--;
    operation_release(access->op);
    free(access);
}

static void remove_until(lane_history *lane, uint64_t tick) {
    for (int mode = 0; mode < CHECK_MODES; mode++)
        ranges_remove_until(&lane->ranges[mode], tick, dispose, lane);
    lane->sweep_at = 2 * lane->accesses + FEWEST_ACCESSES_TO_SWEEP;
}

static void note_if_covered(range_node *node, void *context) {
    const past_access *added = context;
    past_access *old = (past_access *)node;
    bool is_as_exact = !(added->op->flags & CHECK_PREDICTED) || (old->op->flags & CHECK_PREDICTED);
    if (is_as_exact && old->op->tick <= added->op->tick && span_covers(&added->span, &old->span))
        LIST_PUSH(covered, old);
}

static void insert(lane_history *lane, operation *op, const check_span *span) {
    past_access *added = heap_resize(NULL, sizeof *added);
    *added = (past_access){.range = {.start = span->address, .end = span_end(span), .tick = op->tick},
                           .span = *span,
                           .op = operation_retain(op),
                           .since = op->tick};
    range_node **root = &lane->ranges[span->mode];
    covered.count = 0;
    ranges_visit(*root, added->range.start, added->range.end, 0, note_if_covered, added);
    for (size_t i = 0; i < covered.count; i++) {
        past_access *old = covered.items[i];
        if (old->since < added->since)
            added->since = old->since;
        ranges_remove(root, &old->range);
        dispose(&old->range, lane);
    }
    ranges_insert(root, &added->range);
    lane->accesses++;
    access_count++;
}

/* Takes the front of the backlog, into the ranges if `keep`. */
static void take_front(lane_history *lane, bool keep) {
    operation *op = lane->front;
    lane->front = op->next;
    backlog_weight -= OPERATION_WEIGHT + op->spans.room;
    if (keep) {
        operation_join_spans(op);
        for (size_t i = 0; i < op->spans.count; i++)
            insert(lane, op, &op->spans.items[i]);
        if (op->tick > lane->latest_sorted)
            lane->latest_sorted = op->tick;
    }
    operation_drop_spans(op);
    operation_release(op);
}

static void find_earliest(range_node *node, void *context) {
    uint64_t *earliest = context;
    if (node->tick < *earliest)
        *earliest = node->tick;
}

/* Forgets the older half, by time, of the lane that holds most. */
static void forget_some(void) {
    lane_history *largest = &lanes.items[0];
    for (size_t i = 1; i < lanes.count; i++)
        if (lanes.items[i].accesses > largest->accesses)
            largest = &lanes.items[i];
    uint64_t earliest = largest->latest_sorted;
    for (int mode = 0; mode < CHECK_MODES; mode++)
        ranges_visit(largest->ranges[mode], 0, UINT64_MAX, 0, find_earliest, &earliest);
    uint64_t middle = earliest + (largest->latest_sorted - earliest) / 2;
    remove_until(largest, middle);
    if (middle > largest->latest_lost)
        largest->latest_lost = middle;
}

static void stay_bounded(void) {
    while (backlog_weight > MOST_BACKLOG_WEIGHT) {
        lane_history *oldest = NULL;
        for (size_t i = 0; i < lanes.count; i++)
            if (lanes.items[i].front && (!oldest || lanes.items[i].front->tick < oldest->front->tick))
                oldest = &lanes.items[i];
        if (!oldest)
            break;
        take_front(oldest, true);
    }
    while (access_count > MOST_ACCESSES)
        forget_some();
}

void history_add(operation *op) {
    if (!op->spans.count)
        return;
    while (lanes.count <= op->lane)
        LIST_PUSH(lanes, (lane_history){0});
    lane_history *lane = &lanes.items[op->lane];
    *(lane->front ? &lane->back->next : &lane->front) = operation_retain(op);
    lane->back = op;
    if (op->tick > lane->latest)
        lane->latest = op->tick;
    backlog_weight += OPERATION_WEIGHT + op->spans.room;
    stay_bounded();
}

bool history_has_beyond(const vector_clock *clock) {
    for (uint32_t i = 0; i < lanes.count; i++)
        if (lanes.items[i].latest > clock_tick(clock, i))
            return true;
    return false;
}

bool history_lost_beyond(const vector_clock *clock) {
    for (uint32_t i = 0; i < lanes.count; i++)
        if (lanes.items[i].latest_lost > clock_tick(clock, i))
            return true;
    return false;
}

typedef struct search {
    const check_span *span;
    access_visitor *visit;
    void *context;
} search;

static void pass_on(range_node *node, void *context) {
    const search *asked = context;
    asked->visit((const past_access *)node, asked->span, asked->context);
}

void history_search(const vector_clock *clock, const check_span *spans, size_t count, access_visitor *visit,
                    void *context) {
    for (uint32_t i = 0; i < lanes.count; i++) {
        lane_history *lane = &lanes.items[i];
        uint64_t after = clock_tick(clock, i);
        if (lane->latest <= after)
            continue;
        while (lane->front)
            take_front(lane, true);
        for (int mode = 0; mode < CHECK_MODES; mode++)
            for (size_t k = 0; lane->ranges[mode] && k < count; k++)
                if (mode_writes((check_mode)mode) || mode_writes(spans[k].mode))
                    ranges_visit(lane->ranges[mode], spans[k].address, span_end(&spans[k]), after, pass_on,
                                 &(search){&spans[k], visit, context});
    }
}

void history_retire(vector_clock *clock) {
    if (clock == retired)
        return;
    clock_release(retired);
    retired = clock_retain(clock);
    for (uint32_t i = 0; i < lanes.count; i++) {
        lane_history *lane = &lanes.items[i];
        uint64_t tick = clock_tick(clock, i);
        while (lane->front && lane->front->tick <= tick)
            take_front(lane, false);
        if (lane->accesses && (lane->latest_sorted <= tick || lane->accesses >= lane->sweep_at))
            remove_until(lane, tick);
    }
}
