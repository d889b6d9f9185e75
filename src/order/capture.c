#include "order/capture.h"

#include "base/error.h"
#include "base/heap.h"
#include "base/process.h"
#include "order/group.h"
#include "order/ledger.h"
#include "order/timeline_table.h"

#include <string.h>

/* A new use is compared with this many before it, which catches the loops that most captures are. */
#define RECENT_USES 16

typedef struct list {
    void *items;
    size_t count;
    size_t capacity;
} list;

typedef struct contents {
    list uses;
    list deferred_errors;
    list timelines;
} contents;

struct tow__capture {
    uint64_t id;
    uint32_t generation;
    const tow__group *group;
    tow__ledger *ledger;
    atomic_uint holders;    /* the graph, footprints and open operations */
    atomic_uint references; /* the holders together, and the list of captures */
    tow__capture *next;

    tow__lock lock;
    bool closed;
    contents kept;
};

static struct {
    tow__lock lock;
    tow__capture *first; /* the latest first, so a capture in progress is found at once */
    atomic_bool has_unheld;
} captures;

static void forget_parent(void) {
    memset(&captures, 0, sizeof captures);
}

static void watch_forks(void) {
    tow__process_on_fork(forget_parent);
}

static tow_status reserve(list *items, size_t more, size_t size) {
    if (items->count + more <= items->capacity)
        return TOW_OK;
    size_t capacity = 2 * items->count + more;
    void *grown = tow__heap_resize(items->items, capacity, size);
    if (!grown)
        return TOW_ERROR_OUT_OF_MEMORY;
    items->items = grown;
    items->capacity = capacity;
    return TOW_OK;
}

/* ---- Lifetime ---------------------------------------------------------------------------------------- */

static void release(tow__capture *capture) {
    if (atomic_fetch_sub(&capture->references, 1) != 1)
        return;
    tow__ledger_destroy(capture->ledger);
    tow__heap_free(capture);
}

void tow__capture_let_go(tow__capture *capture) {
    if (capture->generation != tow__process_generation() || atomic_fetch_sub(&capture->holders, 1) != 1)
        return;
    captures.has_unheld = true;
    release(capture);
}

static void graph_is_gone(void *capture) {
    tow__capture_let_go(capture);
}

static tow_status create(const tow__operation *operation, tow__capture **out_capture) {
    tow__capture *capture = tow__heap_allocate_zero(1, sizeof *capture);
    if (!capture)
        return TOW_ERROR_OUT_OF_MEMORY;
    capture->id = operation->capture_id;
    capture->generation = tow__process_generation();
    capture->group = operation->stream->group;
    atomic_init(&capture->holders, 1);
    atomic_init(&capture->references, 2);
    tow_status status = tow__ledger_create(&capture->ledger);
    if (status == TOW_OK)
        status = tow__queue_capture_keep(&operation->queue, graph_is_gone, capture);
    if (status != TOW_OK) {
        if (capture->ledger)
            tow__ledger_destroy(capture->ledger);
        tow__heap_free(capture);
        return status;
    }
    capture->next = captures.first;
    *out_capture = captures.first = capture;
    return TOW_OK;
}

tow_status tow__capture_hold(const tow__operation *operation, tow__capture **out_capture) {
    static tow__once once;
    tow__once_run(&once, watch_forks);
    tow__captures_collect();
    tow__lock_acquire(&captures.lock);
    tow__capture *capture = captures.first;
    while (capture && capture->id != operation->capture_id)
        capture = capture->next;
    tow_status status = capture ? TOW_OK : create(operation, &capture);
    if (status == TOW_OK) {
        capture->holders++; /* the graph is still being captured, so it holds too */
        *out_capture = capture;
    }
    tow__lock_release(&captures.lock);
    return status;
}

static void empty(tow__capture *capture) {
    tow__lock_acquire(&capture->lock);
    contents kept = capture->kept;
    capture->kept = (contents){0};
    capture->closed = true;
    tow__lock_release(&capture->lock);
    for (size_t i = 0; i < kept.deferred_errors.count; i++)
        tow__deferred_error_release(((tow__deferred_error **)kept.deferred_errors.items)[i]);
    for (size_t i = 0; i < kept.uses.count; i++)
        tow__tracker_release_owner(((tow__use *)kept.uses.items)[i].tracker);
    for (size_t i = 0; i < kept.timelines.count; i++)
        tow__timeline_table_release(((tow__timeline **)kept.timelines.items)[i]);
    tow__heap_free(kept.deferred_errors.items);
    tow__heap_free(kept.uses.items);
    tow__heap_free(kept.timelines.items);
}

/* Empties the captures that nobody holds, and those of `group`, which may be null. */
static void sweep(const tow__group *group) {
    tow__capture *due = NULL;
    tow__lock_acquire(&captures.lock);
    captures.has_unheld = false;
    for (tow__capture **link = &captures.first; *link;) {
        tow__capture *capture = *link;
        if (capture->holders > 0 && capture->group != group) {
            link = &capture->next;
            continue;
        }
        *link = capture->next;
        capture->next = due;
        due = capture;
    }
    tow__lock_release(&captures.lock);
    for (tow__capture *capture = due, *next; capture; capture = next) {
        next = capture->next;
        empty(capture);
        release(capture);
    }
}

void tow__captures_collect(void) {
    if (atomic_load_explicit(&captures.has_unheld, memory_order_relaxed))
        sweep(NULL);
}

void tow__captures_close(const tow__group *group) {
    sweep(group);
}

/* ---- Contents ---------------------------------------------------------------------------------------- */

tow__ledger *tow__capture_ledger(tow__capture *capture) {
    return capture->ledger;
}

/* Locks the capture whatever it returns. */
static tow_status lock_open(tow__capture *capture) {
    tow__lock_acquire(&capture->lock);
    return capture->closed ? tow__fail(TOW_ERROR_CLOSED, "the runtime of this capture is closed") : TOW_OK;
}

static tow_status find_timeline(tow__capture *capture, const tow__queue *queue,
                                tow__timeline **out_timeline) {
    list *timelines = &capture->kept.timelines;
    TOW__TRY(reserve(timelines, 1, sizeof(tow__timeline *)));
    tow__timeline **all = timelines->items;
    size_t position = 0;
    while (position < timelines->count && all[position]->queue.id != queue->id)
        position++;
    if (position == timelines->count) {
        TOW__TRY(tow__timeline_table_create_captured(queue, capture->id, &all[position]));
        timelines->count++;
    }
    *out_timeline = all[position];
    return TOW_OK;
}

tow_status tow__capture_timeline(tow__capture *capture, const tow__queue *queue,
                                 tow__timeline **out_timeline) {
    tow_status status = lock_open(capture);
    if (status == TOW_OK)
        status = find_timeline(capture, queue, out_timeline);
    tow__lock_release(&capture->lock);
    return status;
}

static void add_use(list *uses, const tow__use *use) {
    tow__use *all = uses->items;
    for (size_t i = uses->count > RECENT_USES ? uses->count - RECENT_USES : 0; i < uses->count; i++)
        if (all[i].tracker == use->tracker && all[i].access == use->access &&
            tow__region_equals(&all[i].region, &use->region))
            return;
    tow__tracker_retain_owner(use->tracker);
    all[uses->count++] = *use;
}

tow_status tow__capture_add_uses(tow__capture *capture, const tow__use *uses, size_t count) {
    tow_status status = lock_open(capture);
    if (status == TOW_OK)
        status = reserve(&capture->kept.uses, count, sizeof *uses);
    for (size_t i = 0; i < count && status == TOW_OK; i++)
        if (!tow__region_is_empty(&uses[i].region))
            add_use(&capture->kept.uses, &uses[i]);
    tow__lock_release(&capture->lock);
    return status;
}

tow_status tow__capture_add_deferred_error(tow__capture *capture, tow__deferred_error *deferred_error) {
    list *deferred_errors = &capture->kept.deferred_errors;
    tow_status status = lock_open(capture);
    if (status == TOW_OK)
        status = reserve(deferred_errors, 1, sizeof(tow__deferred_error *));
    if (status == TOW_OK) {
        deferred_error->references++;
        ((tow__deferred_error **)deferred_errors->items)[deferred_errors->count++] = deferred_error;
    }
    tow__lock_release(&capture->lock);
    return status;
}

/* ---- Replay ------------------------------------------------------------------------------------------ */

static tow_status copy_list(list *copy, const list *original, size_t size) {
    if (original->count == 0)
        return TOW_OK;
    TOW__TRY(reserve(copy, original->count, size));
    memcpy(copy->items, original->items, original->count * size);
    copy->count = original->count;
    return TOW_OK;
}

tow_status tow__capture_copy_contents(tow__capture *capture, const tow__operation *operation,
                                      tow__capture_contents *out_contents) {
    *out_contents = (tow__capture_contents){0};
    if (capture->generation != tow__process_generation())
        return tow__fail(TOW_ERROR_CLOSED, "the footprint belongs to the parent process");
    if (operation->capture_id == capture->id)
        return tow__fail(TOW_ERROR_CAPTURE, "the footprint's own capture has not ended");

    contents copy = {0};
    tow_status status = lock_open(capture);
    if (status == TOW_OK)
        status = copy_list(&copy.uses, &capture->kept.uses, sizeof(tow__use));
    if (status == TOW_OK)
        status =
            copy_list(&copy.deferred_errors, &capture->kept.deferred_errors, sizeof(tow__deferred_error *));
    tow__lock_release(&capture->lock);
    *out_contents = (tow__capture_contents){copy.uses.items, copy.uses.count, copy.deferred_errors.items,
                                            copy.deferred_errors.count};
    return status;
}
