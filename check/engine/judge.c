#include "check/engine/judge.h"

#include "check/engine/flags.h"
#include "check/engine/gates.h"
#include "check/engine/guard_kernel.h"
#include "check/engine/history.h"
#include "check/engine/log.h"
#include "check/engine/memory.h"
#include "check/engine/pinned.h"
#include "check/engine/prediction.h"
#include "check/engine/window.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Towpath's tile kernels load whole 16-byte chunks, and across gaps of up to 32 bytes, and then discard
     * what lies outside their view. No stretch that they discard is longer than this. */
    TILE_SLACK_BYTES = 64,
    PADDING_BYTES = 15,
    /* One operation that meets more than these is wrong enough. */
    MOST_CONFLICTS = 256,
    FEW_SPANS = 512,
};

/* What the operation being judged has in common with each other one; `conflict` in that one counts from 1. */
static LIST(finding) conflicts;
static bool met_unknown_memory, met_inexact_read, met_strong_data;
static vector_clock *predicted; /* the latest such launch on each lane */

static bool is_inexact_read(const operation *op, const check_span *span, const check_span *other,
                            byte_set shared) {
    bool is_tile = operation_is_towpaths(op) && strstr(op->name->data, "_tile_");
    uint64_t slack = is_tile ? TILE_SLACK_BYTES : op->flags & CHECK_PADDED_READS ? PADDING_BYTES : 0;
    if (span->mode != CHECK_READ || !slack)
        return false;
    uint64_t rows = span->rows > other->rows ? span->rows : other->rows;
    uint64_t pitch = span->rows > other->rows ? span->pitch : other->pitch;
    uint64_t stretches = rows == 1 ? 1 : (shared.end - shared.address - 1) / pitch + 2;
    return shared.bytes <= stretches * slack;
}

/* Whether one side may be waiting for a value that the other stores. */
static bool may_wait_for(const operation *waiter, check_mode waits, const check_span *stored) {
    if ((waits != CHECK_POLL && waits != CHECK_EXCHANGE) || !mode_writes(stored->mode))
        return false;
    if (stored->mode != CHECK_WRITE || waiter->kind == CHECK_WAIT_VALUE)
        return true;
    return waits == CHECK_POLL && stored->width <= FLAG_BYTES;
}

static bool is_plain(check_mode mode) {
    return mode == CHECK_READ || mode == CHECK_WRITE;
}

static bool link_flags(operation *op, const check_span *span, const past_access *past) {
    bool waits = may_wait_for(op, span->mode, &past->span);
    bool signals = may_wait_for(past->op, past->span.mode, span);
    if (waits)
        flags_link(past->op, op->lane, op->tick);
    if (signals) {
        uint64_t unordered = clock_tick(op->clock, past->op->lane) + 1;
        flags_link(op, past->op->lane, past->since > unordered ? past->since : unordered);
    }
    return waits || signals;
}

static void note_conflict(operation *op, check_mode mode, const past_access *past, byte_set shared,
                          const memory_block *block) {
    bool is_later = op->tick > past->op->tick;
    finding found = {.kind = op->kind == OPERATION_HOST_ACCESS ? FINDING_HOST_ACCESS : FINDING_RACE,
                     .first = is_later ? past->op : op,
                     .second = is_later ? op : past->op,
                     .first_mode = is_later ? past->span.mode : mode,
                     .second_mode = is_later ? mode : past->span.mode,
                     .bytes = shared,
                     .allocation = block->allocation,
                     .memory = block->memory};
    if (past->op->conflict) {
        finding *known = &conflicts.items[past->op->conflict - 1];
        if (known->first_mode == found.first_mode && known->second_mode == found.second_mode &&
            known->allocation == found.allocation)
            byte_set_add(&known->bytes, shared);
    } else if (conflicts.count < MOST_CONFLICTS) {
        LIST_PUSH(conflicts, found);
        past->op->conflict = (uint32_t)conflicts.count;
    }
}

static bool is_over_before_early_launch(const past_access *past, const operation *op) {
    return op->overlapped == past->op->tick && (past->op->flags & CHECK_NEVER_TRIGGERS) &&
           !mode_writes(past->span.mode);
}

static void compare(const past_access *past, const check_span *span, void *context) {
    operation *op = context;
    if (operation_is_in(op, past->op->clock) || is_over_before_early_launch(past, op))
        return;
    byte_set shared = span_overlap(&past->span, span);
    if (!shared.bytes)
        return;
    const memory_block *block = memory_judged_at(shared.address);
    /* A use that outlived an earlier allocation here was reported at its free. */
    if (block && (block->allocation->tick > past->op->tick || block->allocation->tick > op->tick))
        return;
    if (op->kind != OPERATION_FREE &&
        (link_flags(op, span, past) || (!is_plain(span->mode) && !is_plain(past->span.mode)))) {
        met_strong_data |=
            shared.bytes >= DATA_BYTES && (span->mode == CHECK_SIGNAL || past->span.mode == CHECK_SIGNAL);
        return;
    }
    if (!block)
        met_unknown_memory = true; /* the driver's own, such as the heap behind a kernel's malloc() */
    else if (is_inexact_read(op, span, &past->span, shared) ||
             is_inexact_read(past->op, &past->span, span, shared))
        met_inexact_read = true;
    else if (!block->free || op->kind == OPERATION_FREE)
        note_conflict(op, span->mode, past, shared, block);
}

static void name_misuse_of_free(finding *found) {
    bool is_host_memory = memory_is_pinned(found->memory.kind);
    found->kind = is_host_memory ? FINDING_PINNED_FREED : FINDING_FREED_IN_USE;
    if (found->second->lane == HOST_LANE && !is_host_memory && found->memory.kind != CHECK_MEMORY_POOL)
        found->excuse = EXCUSE_BLOCKING;
}

static void note_meeting(const past_access *past, const check_span *span, void *context) {
    (void)past, (void)span;
    *(bool *)context = true;
}

/* Most work meets nothing, and a few spans are searched sooner than they are sorted. */
static bool may_meet_history(const operation *op) {
    bool may_meet = op->spans.count > FEW_SPANS || memory_has_aliases();
    if (!may_meet)
        history_search(op->clock, op->spans.items, op->spans.count, note_meeting, &may_meet);
    return may_meet;
}

static void find_races(operation *op) {
    if (!op->spans.count || !history_has_beyond(op->clock))
        return;
    if (history_lost_beyond(op->clock))
        log_gap(CHECK_GAP_HISTORY);
    if (!may_meet_history(op))
        return;
    operation_join_spans(op);
    conflicts.count = 0;
    met_unknown_memory = met_inexact_read = met_strong_data = false;
    history_search(op->clock, op->spans.items, op->spans.count, compare, op);
    if (op->kind != OPERATION_FREE)
        memory_search_aliases(op, compare);
    /* Of several uses on one lane that a free overtakes, the last says it all. */
    for (size_t i = 0; i < conflicts.count; i++) {
        finding *found = &conflicts.items[i];
        (found->first == op ? found->second : found->first)->conflict = 0;
        bool is_hidden = false;
        if (op->kind == OPERATION_FREE) {
            name_misuse_of_free(found);
            for (size_t k = 0; k < conflicts.count; k++)
                is_hidden |= k != i && operation_is_in(found->first, conflicts.items[k].first->clock);
        }
        if (!is_hidden)
            flags_weigh(found);
    }
    if (met_unknown_memory)
        log_gap(CHECK_GAP_UNKNOWN_MEMORY);
    if (met_strong_data)
        log_gap(CHECK_GAP_FLAGS);
    if (met_inexact_read)
        log_gap(CHECK_GAP_INEXACT);
}

static int compare_addresses(const void *left, const void *right) {
    const check_span *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

/* A batch has no order inside it. Each span is compared with the earlier one that reaches furthest. */
static void find_race_within_batch(operation *op) {
    if (op->spans.count < 2)
        return;
    qsort(op->spans.items, op->spans.count, sizeof *op->spans.items, compare_addresses);
    const check_span *furthest[2] = {NULL, NULL}; /* read, write */
    for (size_t i = 0; i < op->spans.count; i++) {
        const check_span *span = &op->spans.items[i];
        bool writes = mode_writes(span->mode);
        for (int other = !writes; other < 2; other++) {
            byte_set shared = furthest[other] ? span_overlap(furthest[other], span) : (byte_set){0};
            const memory_block *block = shared.bytes ? memory_judged_at(shared.address) : NULL;
            if (block) {
                log_finding_once(&(finding){FINDING_RACE, EXCUSE_NONE, op, op, furthest[other]->mode,
                                            span->mode, shared, block->allocation, block->memory});
                return;
            }
        }
        if (!furthest[writes] || span_end(span) > span_end(furthest[writes]))
            furthest[writes] = span;
    }
}

/* Notes who may be waiting on a flag, and what the host may be watching. */
static void note_flags(operation *op) {
    bool tells_host = op->flags & CHECK_UNOBSERVED, waits_for_host = false;
    bool may_wait = false;
    for (size_t i = 0; i < op->spans.count; i++) {
        const check_span *span = &op->spans.items[i];
        bool waits = span->mode == CHECK_POLL || span->mode == CHECK_EXCHANGE;
        may_wait |= waits;
        if (span->mode != CHECK_READ && flags_may_be_hosts(op, span, memory_judged_at(span->address))) {
            tells_host |= mode_writes(span->mode);
            waits_for_host |= waits;
        }
    }
    if (may_wait)
        flags_note_waiter(op);
    if (tells_host)
        flags_link(op, HOST_LANE, op->tick);
    if (waits_for_host && op->kind != CHECK_WAIT_VALUE)
        gates_add_opened(op);
}

/* Work that comes after all other work has no race, whatever its bytes are. Elsewhere a prediction matters.
 */
static void count_reliance_on_predictions(const operation *op) {
    bool is_predicted = (op->flags & CHECK_PREDICTED) && !(op->flags & CHECK_THROUGH_MAPS);
    if (is_predicted) {
        clock_set(&predicted, op->lane, op->tick);
        flags_note_predicted(op);
    }
    if (!clock_covers(op->clock, predicted) || (is_predicted && history_has_beyond(op->clock)))
        log_gap(CHECK_GAP_REPEAT);
}

static void judge_work(operation *op) {
    if (op->kind == CHECK_BATCH)
        find_race_within_batch(op);
    if (op->kind == CHECK_KERNEL && guard_missed(op))
        log_gap(CHECK_GAP_HOST);
    if ((op->flags & CHECK_WRITES_A_PART) && op->spans.count)
        op->span_bytes = op->spans.items[0].width * op->spans.items[0].rows;
    flags_unmask_hints(op);
    if (op->launch) {
        prediction_learn(op);
        window_charge(op);
    }
    count_reliance_on_predictions(op);
    note_flags(op);
    find_races(op);
    memory_judge_use(op);
    history_add(op);
}

void judge(operation *op) {
    if (op->kind == OPERATION_ALLOCATE) {
        memory_judge_allocation(op);
    } else if (op->kind == OPERATION_FREE) {
        count_reliance_on_predictions(op);
        find_races(op);
        memory_judge_free(op);
    } else if (op->kind == OPERATION_HOST_CHANGE) {
        pinned_judge(op);
    } else if (op->kind == OPERATION_HOST_ACCESS && !op->suspicion) {
        find_races(op);
    } else if (op->kind == OPERATION_HOST_ACCESS) {
        flags_weigh(op->suspicion);
        finding_release(op->suspicion);
        free(op->suspicion);
    } else {
        judge_work(op);
    }
}
