#include "check/engine/pinned.h"

#include "check/engine/callback.h"
#include "check/engine/flags.h"
#include "check/engine/history.h"
#include "check/engine/memory.h"
#include "check/engine/order.h"
#include "check/engine/queue.h"
#include "check/engine/snapshot.h"

#include <stdlib.h>

enum {
    MOST_WATCHES = 2048,
    MOST_BYTES = 256 << 20
};

typedef struct watch {
    operation *copy;
    snapshot shot;
    bool is_presumed;
    bool is_over; /* it stays in the list only until its change has been judged */
    byte_set changed;
    struct watch *next;
} watch;

static watch *oldest, **end = &oldest;
static size_t watch_count, bytes_held;

static void stop(watch *watched) {
    if (watched->is_over)
        return;
    watched->is_over = true;
    watch_count--;
    bytes_held -= watched->shot.bytes;
    free(watched->shot.copy);
    watched->shot.copy = NULL;
}

static void sweep(void) {
    for (end = &oldest; *end;) {
        watch *watched = *end;
        if (!watched->is_over || watched->changed.bytes) {
            end = &watched->next;
            continue;
        }
        *end = watched->next;
        snapshot_free(&watched->shot);
        operation_release(watched->copy);
        free(watched);
    }
}

static void make_room(void) {
    if (watch_count < MOST_WATCHES && bytes_held < MOST_BYTES)
        return;
    for (watch *each = oldest; each && (watch_count > MOST_WATCHES / 2 || bytes_held > MOST_BYTES / 2);
         each = each->next) {
        if (!each->is_over)
            log_gap(CHECK_GAP_PINNED);
        stop(each);
    }
    sweep();
}

void pinned_watch(operation *copy, const check_span *sources, size_t count) {
    if (!count)
        return;
    bool may_vanish = false;
    for (size_t i = 0; i < count; i++) {
        const memory_block *block = memory_live_at(sources[i].address);
        /* Registered memory is the program's own, which it may unmap without telling the driver. A pool
         * need not have mapped its memory yet. */
        may_vanish |= !block || block->memory.kind != CHECK_MEMORY_PINNED || block->memory.stream ||
                      span_end(&sources[i]) > block->live.end;
    }
    make_room();
    snapshot shot;
    if (!snapshot_take(&shot, sources, count, may_vanish)) {
        log_gap(CHECK_GAP_PINNED);
        return;
    }
    if (shot.step > 1)
        log_gap(CHECK_GAP_PINNED);
    watch *added = heap_zeroed(sizeof *added);
    *added = (watch){.copy = operation_retain(copy), .shot = shot};
    *end = added;
    end = &added->next;
    watch_count++;
    bytes_held += shot.bytes;
}

static void compare(watch *watched, bool may_be_gone) {
    bool vanished;
    byte_set changed = snapshot_update(&watched->shot, &vanished);
    if (!changed.bytes || (vanished && may_be_gone))
        return;
    if (callback_may_prepare(watched->copy)) {
        log_gap(CHECK_GAP_PINNED);
        return;
    }
    operation *change = operation_create(OPERATION_HOST_CHANGE, NULL);
    order_place(change, 0);
    change->watch = watched;
    watched->changed = changed;
    stop(watched);
    queue_push(change);
}

void pinned_complete(const vector_clock *clock) {
    for (watch *each = oldest; each; each = each->next)
        if (!each->is_over && operation_is_in(each->copy, clock)) {
            compare(each, false);
            stop(each);
        }
    sweep();
}

/* A change up to now is an error; a later one will be a warning. */
void pinned_presume(const vector_clock *clock) {
    for (watch *each = oldest; each; each = each->next)
        if (!each->is_over && !each->is_presumed && operation_is_in(each->copy, clock)) {
            each->is_presumed = true;
            compare(each, false);
        }
}

void pinned_before_callback(const operation *callback) {
    for (watch *each = oldest; each; each = each->next)
        if (!each->is_over && operation_is_in(callback, each->copy->clock))
            compare(each, false);
}

void pinned_after_callback(const operation *callback) {
    bool vanished;
    for (watch *each = oldest; each; each = each->next)
        if (!each->is_over && operation_is_in(callback, each->copy->clock) &&
            snapshot_update(&each->shot, &vanished).bytes)
            log_gap(CHECK_GAP_PINNED);
}

void pinned_forget(uint64_t start, uint64_t limit) {
    for (watch *each = oldest; each; each = each->next)
        for (size_t i = 0; !each->is_over && i < each->shot.count; i++)
            if (each->shot.spans[i].address < limit && span_end(&each->shot.spans[i]) > start)
                stop(each);
    sweep();
}

void pinned_forget_copy(const operation *copy) {
    for (watch *each = oldest; each; each = each->next)
        if (each->copy == copy)
            stop(each);
    sweep();
}

static void note_writer(const past_access *past, const check_span *span, void *context) {
    *(bool *)context |= span_overlap(&past->span, span).bytes != 0;
}

void pinned_judge(operation *change) {
    watch *watched = change->watch;
    operation *copy = watched->copy;
    bool device_wrote = false;
    history_search(copy->known, watched->shot.spans, watched->shot.count, note_writer, &device_wrote);
    const memory_block *block = memory_judged_at(watched->changed.address);
    finding found = {.kind = FINDING_PINNED_CHANGED,
                     .first = copy,
                     .second = change,
                     .first_mode = CHECK_READ,
                     .second_mode = CHECK_WRITE,
                     .bytes = watched->changed};
    if (block && !block->free) {
        found.allocation = block->allocation;
        found.memory = block->memory;
    }
    if (device_wrote || history_lost_beyond(copy->known) || queue_passed_over())
        log_gap(CHECK_GAP_PINNED);
    else
        flags_weigh(&found);
    change->watch = NULL;
    watched->changed.bytes = 0;
    sweep();
}

const operation *pinned_oldest(void) {
    return oldest ? oldest->copy : NULL;
}

void pinned_finish(bool should_compare) {
    for (watch *each = oldest; each; each = each->next) {
        each->shot.may_vanish = true; /* the driver may have shut down */
        if (!each->is_over && should_compare)
            compare(each, true);
        stop(each);
    }
    sweep();
}
