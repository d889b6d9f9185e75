#include "check/engine/queue.h"

#include "check/engine/engine.h"
#include "check/engine/flags.h"
#include "check/engine/history.h"
#include "check/engine/hold.h"
#include "check/engine/judge.h"
#include "check/engine/log.h"
#include "check/engine/order.h"
#include "check/engine/pinned.h"
#include "check/support/map.h"

/* Several times what a driver lets a program queue, so only a stalled or endless kernel is passed over. */
enum {
    MOST_WAITING = 1 << 14,
    MOST_WAITING_SPANS = 1 << 22
};

static operation *front, *back;
static size_t length, waiting_spans, passed_over;
static number_map awaited; /* by tick */

void queue_push(operation *op) {
    if (op->awaited) {
        map_put(&awaited, op->tick, operation_retain(op));
        log_counters()->gaps[CHECK_GAP_UNFINISHED] = awaited.count;
    }
    *(front ? &back->next : &front) = op;
    back = op;
    length++;
    waiting_spans += op->spans.count;
}

void queue_push_finding(operation *op, const finding *found) {
    op->suspicion = heap_zeroed(sizeof *found);
    *op->suspicion = *found;
    finding_retain(found);
    queue_push(op);
}

void queue_advance(bool impatient) {
    while (front &&
           (!front->awaited || impatient || length > MOST_WAITING || waiting_spans > MOST_WAITING_SPANS)) {
        operation *op = front;
        front = op->next;
        op->next = NULL;
        length--;
        waiting_spans -= op->spans.count;
        op->passed_over = op->awaited;
        passed_over += op->passed_over;
        if (!op->awaited)
            judge(op);
        operation_release(op);
    }
    /* All that is still to be judged comes after this. */
    vector_clock *settled = front ? front->known : order_known();
    flags_settle(settled);
    const operation *watched = pinned_oldest();
    history_retire(watched && (!front || watched->tick < front->tick) ? watched->known : settled);
}

operation *queue_find_awaited(uint64_t work) {
    return map_get(&awaited, work);
}

bool queue_passed_over(void) {
    return passed_over != 0;
}

void check_work_spans(uint64_t work, const check_span *spans, size_t count) {
    if (!engine_enter())
        return;
    operation *op = map_get(&awaited, work);
    if (op) {
        size_t before = op->spans.count;
        operation_add_spans(op, spans, count);
        if (!op->passed_over)
            waiting_spans += op->spans.count - before;
    }
    engine_leave();
}

void check_work_done(uint64_t work, bool whole) {
    if (!engine_enter())
        return;
    operation *op = map_take(&awaited, work);
    if (op) {
        log_counters()->gaps[CHECK_GAP_UNFINISHED] = awaited.count;
        op->awaited = false;
        size_t before = op->spans.count;
        hold_note_done(op);
        waiting_spans += op->passed_over ? 0 : op->spans.count - before;
        if (!whole)
            log_gap(CHECK_GAP_UNSEEN_KERNEL);
        if (op->passed_over) {
            passed_over--;
            log_gap(CHECK_GAP_HISTORY);
            judge(op);
        }
        operation_release(op);
    }
    engine_leave();
}
