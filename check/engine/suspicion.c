#include "check/engine/suspicion.h"

#include "check/engine/window.h"
#include "check/support/map.h"

#include <stdlib.h>

enum {
    /* The first window finds a race that recurs at once. The later ones last long enough for a race that
     * recurs as seldom as this one has. After those, the suspicion stands. */
    MOST_WINDOWS = 3,
};

/* Two places in the program that have met. */
typedef struct pair {
    bool is_confirmed, is_awaited;
    unsigned windows;
    uint64_t seen_at;       /* a number of launches */
    LIST(uint32_t) records; /* of its suspicions in the log */
} pair;

static number_map pairs;
static size_t awaited_count;

/* A predicted launch has no native stack if it has a Python one. */
static uint64_t hash_place(const operation *op) {
    const void *parts[] = {op->name, op->python_stack ? op->python_stack : op->native_stack};
    return op->kind == OPERATION_HOST_CHANGE ? 0 : hash_bytes((const void *)parts, sizeof parts);
}

/* Null if too many have met. */
static pair *pair_of(const finding *found) {
    uint64_t key = hash_place(found->first) + hash_place(found->second) + found->kind;
    pair *known = map_get(&pairs, key);
    if (!known && pairs.count < LOG_MAX_FINDINGS)
        map_put(&pairs, key, known = heap_zeroed(sizeof *known));
    return known;
}

static void stop_awaiting(pair *known) {
    if (known->is_awaited && --awaited_count == 0)
        window_release();
    known->is_awaited = false;
}

static void confirm(pair *known) {
    known->is_confirmed = true;
    while (known->records.count)
        log_counters()->is_withdrawn[known->records.items[--known->records.count]] = true;
    stop_awaiting(known);
}

/* What is suspected while a window is open was issued before it opened. */
static void pursue(pair *known) {
    uint64_t period = known->windows ? window_launches() - known->seen_at : 0;
    known->seen_at = window_launches();
    if (known->windows && window_is_open())
        return;
    if (known->windows == MOST_WINDOWS) {
        stop_awaiting(known);
        return;
    }
    known->windows++;
    awaited_count += !known->is_awaited;
    known->is_awaited = true;
    window_hold(2 * period);
}

static bool is_guessed_from_maps(const operation *op) {
    return (op->flags & CHECK_THROUGH_MAPS) && (op->flags & CHECK_PREDICTED);
}

static bool rests_on_guess(const operation *op, const operation *other, const finding *found) {
    bool is_covered = op->span_bytes && found->bytes.bytes >= op->span_bytes && !is_guessed_from_maps(other);
    return is_guessed_from_maps(op) && !is_covered;
}

/* Work that is guessed from the maps of a recorded launch is marked as predicted, and as late too. */
static bool was_not_recorded(const operation *op) {
    return (op->flags & CHECK_PREDICTED) && !(is_guessed_from_maps(op) && (op->flags & CHECK_LATE));
}

void suspicion_report(finding found, bool is_in_doubt) {
    const operation *first = found.first, *second = found.second;
    if (!found.excuse && (rests_on_guess(first, second, &found) || rests_on_guess(second, first, &found)))
        found.excuse = EXCUSE_TENSOR_MAP;
    else if (!found.excuse && (was_not_recorded(first) || was_not_recorded(second) || is_in_doubt))
        found.excuse = EXCUSE_PREDICTED;
    pair *known = !found.excuse || excuse_is_suspicion(found.excuse) ? pair_of(&found) : NULL;
    if (known && found.excuse && known->is_confirmed)
        return;
    uint32_t record = log_finding_once(&found);
    if (!known)
        return;
    if (found.excuse && record != LOG_NO_RECORD)
        LIST_PUSH(known->records, record);
    if (!found.excuse)
        confirm(known);
    else if (found.excuse == EXCUSE_PREDICTED)
        pursue(known);
}
