#include "check/engine/guard.h"

#include "check/engine/callback.h"
#include "check/engine/deferral.h"
#include "check/engine/engine.h"
#include "check/engine/fault.h"
#include "check/engine/log.h"
#include "check/engine/memory.h"
#include "check/engine/order.h"
#include "check/engine/pages.h"
#include "check/engine/pinned.h"
#include "check/engine/queue.h"
#include "check/engine/snapshot.h"
#include "check/support/map.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* Each access to a guard's neighbours on its pages costs two signals, about 10 microseconds. */
enum {
    MOST_GUARDS = 1024,
    MOST_NEIGHBOUR_FAULTS = 4096,
};

typedef struct guard {
    operation *op;
    check_span span;
    uint64_t start, end; /* whole pages */
    unsigned neighbour_faults;
    bool is_for_kernel; /* which may touch any of the span or none */
    bool is_keyed;
} guard;

static unsigned guarded_kinds;
static bool has_key, is_simulated;
/* Blocks in which the host works beside kernels, by the tick of their allocation. */
static number_map busy_blocks;
static uint64_t page_bytes;
static LIST(guard) guards;
static atomic_int untold_calls;
static _Thread_local volatile int device_depth;
static _Thread_local volatile bool has_opened;

static void open_guard(const guard *opened) {
    pages_set(opened->start, opened->end, PAGES_OPEN, opened->is_keyed);
}

/* Applies every guard to a range of pages. Downloads go last, since they are the stricter. */
static void apply(uint64_t start, uint64_t end) {
    for (int writes = 0; writes < 2; writes++)
        for (size_t i = 0; i < guards.count; i++) {
            const guard *each = &guards.items[i];
            if (mode_writes(each->span.mode) == writes &&
                !pages_set(each->start > start ? each->start : start, each->end < end ? each->end : end,
                           writes ? PAGES_CLOSED : PAGES_READ_ONLY, each->is_keyed))
                log_gap(CHECK_GAP_PINNED);
        }
}

static bool is_under_a_guard(const guard *ended) {
    for (const guard *each = guards.items; each < guards.items + guards.count; each++)
        if (each->start <= ended->start && each->end >= ended->end && each->is_keyed == ended->is_keyed)
            return true;
    return false;
}

/* To open the pages of a large buffer and protect them again would take a millisecond. */
static void remove_guard(size_t index) {
    guard removed = guards.items[index];
    guards.items[index] = guards.items[--guards.count];
    if (!is_under_a_guard(&removed))
        open_guard(&removed);
    apply(removed.start, removed.end);
    operation_release(removed.op);
}

static fault_action classify(uint64_t address) {
    for (size_t i = 0; i < guards.count; i++)
        if (address >= guards.items[i].start && address < guards.items[i].end)
            return FAULT_RETRY;
    /* The guard may have ended as the fault was raised, and the address may be a neighbour's on its page. */
    return FAULT_STALE;
}

/* For the device, the engine or a callback, which may well go on to the rest of the range. */
static void open_guards_at(uint64_t address) {
    for (size_t i = 0; i < guards.count; i++)
        if (address >= guards.items[i].start && address < guards.items[i].end)
            open_guard(&guards.items[i]);
    has_opened = true;
}

static void report(const guard *hit, uint64_t address, bool writes) {
    const memory_block *block = memory_live_at(address);
    operation *access = operation_create(OPERATION_HOST_ACCESS, NULL);
    order_place(access, 0);
    pinned_forget_copy(hit->op);
    queue_push_finding(access, &(finding){.kind = FINDING_HOST_ACCESS,
                                          .first = hit->op,
                                          .second = access,
                                          .first_mode = hit->span.mode,
                                          .second_mode = writes ? CHECK_WRITE : CHECK_READ,
                                          .bytes = {address, address + 1, 1},
                                          .allocation = block ? block->allocation : NULL,
                                          .memory = block ? block->memory : (check_memory){0}});
}

static void excuse(const guard *hit) {
    pinned_forget_copy(hit->op);
    log_gap(CHECK_GAP_HOST);
}

static void record_access(uint64_t address, fault_access access) {
    if (untold_calls) {
        log_gap(CHECK_GAP_HOST);
        return;
    }
    operation *op = operation_create(OPERATION_HOST_ACCESS, NULL);
    check_span touched = span_dense(address, 1, access == FAULT_WRITE ? CHECK_WRITE : CHECK_READ);
    order_place(op, 0);
    operation_add_spans(op, &touched, 1);
    queue_push(op);
}

/* A program that shares a block with its kernels in this way would pay as much at every launch. */
static void give_up(size_t index) {
    const guard *tired = &guards.items[index];
    const memory_block *block = tired->is_for_kernel ? memory_live_at(tired->span.address) : NULL;
    if (block)
        map_put(&busy_blocks, block->allocation->tick, &busy_blocks);
    log_gap(tired->is_for_kernel ? CHECK_GAP_HOST : CHECK_GAP_PINNED);
    remove_guard(index);
}

static fault_action judge_fault(uint64_t address, fault_access access) {
    bool is_recorded = false, is_keyed = false;
    check_span touched = span_dense(address, 1, CHECK_READ);
    const operation *callback = callback_here();
    fault_action action = FAULT_RETRY;
    for (size_t i = guards.count; i-- > 0;) {
        guard *each = &guards.items[i];
        bool is_download = mode_writes(each->span.mode);
        if (address < each->start || address >= each->end ||
            (!is_download && !each->is_keyed && access == FAULT_READ))
            continue;
        is_keyed = each->is_keyed;
        if (callback && operation_is_in(callback, each->op->clock)) {
            open_guards_at(address);
            return FAULT_RETRY;
        }
        if (each->is_for_kernel && !is_recorded)
            record_access(address, access);
        is_recorded |= each->is_for_kernel;
        if (!each->is_for_kernel && span_overlap(&each->span, &touched).bytes &&
            (is_download || access == FAULT_WRITE)) {
            if (untold_calls)
                excuse(each);
            else
                report(each, address, access == FAULT_WRITE);
            remove_guard(i);
        } else if (fault_can_step() && ++each->neighbour_faults < MOST_NEIGHBOUR_FAULTS) {
            action = FAULT_STEP;
        } else {
            give_up(i);
        }
    }
    /* The driver cuts a managed range for good wherever its protection differs. */
    uint64_t page = address - address % page_bytes;
    for (size_t i = 0; action == FAULT_STEP && is_keyed && i < guards.count; i++)
        if (address >= guards.items[i].start && address < guards.items[i].end)
            open_guard(&guards.items[i]);
    if (action == FAULT_STEP && !is_keyed)
        pages_set(page, page + page_bytes, PAGES_OPEN, false);
    return action;
}

static fault_action on_fault(uint64_t address, fault_access access) {
    bool is_engine = engine_is_held_here();
    if (!is_engine && !engine_lock()) {
        /* A forked child has no copies pending. */
        bool was_guarded = guards.count != 0;
        for (; guards.count; guards.count--)
            open_guard(&guards.items[guards.count - 1]);
        return was_guarded ? FAULT_RETRY : FAULT_NOT_OURS;
    }
    fault_action action = classify(address);
    if (action == FAULT_RETRY && (is_engine || device_depth)) {
        open_guards_at(address);
    } else if (action == FAULT_RETRY) {
        deferral_catch_up();
        action = judge_fault(address, access);
    }
    if (!is_engine)
        engine_leave();
    return action;
}

static void restore_now(void) {
    if (!engine_enter())
        return;
    has_opened = true;
    engine_leave();
}

void guard_enable(unsigned kinds) {
    is_simulated |= kinds & GUARD_MANAGED;
    has_key = has_key || ((kinds & GUARD_MANAGED_BY_KEY) && pages_take_keys());
    guarded_kinds |= kinds | (has_key ? GUARD_MANAGED : 0);
    page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
}

/* A smaller upload is left to the comparison of its source. */
static bool is_wanted(const check_span *span, const memory_block *block) {
    bool is_download = mode_writes(span->mode), is_managed = block->memory.kind == CHECK_MEMORY_MANAGED;
    if (!is_managed && !memory_is_pinned(block->memory.kind))
        return false;
    bool is_large = span->width * span->rows > SNAPSHOT_WHOLE_BYTES;
    bool is_guarded = guarded_kinds & (is_managed                ? GUARD_MANAGED
                                       : is_download || is_large ? GUARD_DOWNLOADS
                                                                 : GUARD_UPLOADS);
    if (!is_guarded && (is_managed || is_download))
        log_gap(CHECK_GAP_HOST);
    return is_guarded;
}

static void start_guard(guard added, operation *op) {
    fault_install(on_fault, restore_now);
    log_counters()->guards++;
    if (added.is_keyed)
        pages_allow_reading();
    added.op = operation_retain(op);
    LIST_PUSH(guards, added);
    apply(added.start, added.end);
}

static uint64_t page_start(uint64_t address) {
    return address / page_bytes * page_bytes;
}

/* The edges of registered memory may share their pages with a heap or a stack, so they are left out. */
static guard guard_around(check_span span, const memory_block *block) {
    guard made = {.span = span,
                  .is_keyed = has_key && block->memory.kind == CHECK_MEMORY_MANAGED,
                  .start = page_start(span.address),
                  .end = page_start(span_end(&span) + page_bytes - 1)};
    if (block->memory.kind == CHECK_MEMORY_REGISTERED) {
        made.start += made.start < block->live.start ? page_bytes : 0;
        made.end -= made.end > block->live.end ? page_bytes : 0;
    }
    return made;
}

static bool is_clipped(guard made) {
    return made.start > made.span.address || made.end < span_end(&made.span);
}

uint64_t guard_add(operation *op) {
    uint64_t guarded_reads = 0;
    for (size_t i = 0; i < op->spans.count; i++) {
        const check_span *span = &op->spans.items[i];
        const memory_block *block = memory_live_at(span->address);
        if (!block || !is_wanted(span, block))
            continue;
        guard added = guard_around(*span, block);
        bool is_left_out =
            added.start >= added.end || guards.count == MOST_GUARDS ||
            (mode_writes(span->mode) ? callback_is_unseen_before(op) : callback_may_prepare(op));
        if (is_clipped(added) || is_left_out)
            log_gap(CHECK_GAP_PINNED);
        else if (!mode_writes(span->mode) && memory_is_pinned(block->memory.kind))
            guarded_reads += span->width * span->rows;
        if (!is_left_out)
            start_guard(added, op);
    }
    return guarded_reads;
}

bool guard_run(operation *op, const memory_block *block, check_span run) {
    for (size_t i = 0; i < guards.count; i++) {
        guard *each = &guards.items[i];
        if (!each->is_for_kernel || each->op->lane != op->lane || each->span.address != run.address ||
            each->span.width != run.width || each->span.mode != run.mode)
            continue;
        operation *earlier = each->op;
        if (earlier->tick > op->tick)
            return true;
        each->op = operation_retain(op);
        bool is_new = earlier != op;
        operation_release(earlier);
        return is_new;
    }
    if (guards.count == MOST_GUARDS || callback_may_prepare(op) || guard_has_given_up(block))
        return false;
    guard added = guard_around(run, block);
    added.is_for_kernel = true;
    if (added.start < added.end)
        start_guard(added, op);
    return added.start < added.end;
}

unsigned guard_watched_kinds(void) {
    return (guarded_kinds & GUARD_MANAGED ? 1u << CHECK_MEMORY_MANAGED : 0) |
           (guarded_kinds & GUARD_DOWNLOADS ? 1u << CHECK_MEMORY_PINNED | 1u << CHECK_MEMORY_REGISTERED : 0);
}

bool guard_is_simulated(void) {
    return is_simulated;
}

bool guard_has_given_up(const memory_block *block) {
    return map_get(&busy_blocks, block->allocation->tick);
}

bool guard_would_clip(const check_span *span, const memory_block *block) {
    return is_clipped(guard_around(*span, block));
}

void guard_lift(const vector_clock *clock) {
    for (size_t i = guards.count; i-- > 0;)
        if (operation_is_in(guards.items[i].op, clock))
            remove_guard(i);
}

void guard_yield_to(const operation *callback) {
    for (size_t i = guards.count; i-- > 0;) {
        const guard *each = &guards.items[i];
        if (!operation_is_in(callback, each->op->clock) ||
            (!each->is_for_kernel && mode_writes(each->span.mode)))
            continue;
        log_gap(each->is_for_kernel ? CHECK_GAP_HOST : CHECK_GAP_PINNED);
        remove_guard(i);
    }
}

void guard_forget(uint64_t start, uint64_t end) {
    for (size_t i = guards.count; i-- > 0;)
        if (guards.items[i].span.address < end && span_end(&guards.items[i].span) > start)
            remove_guard(i);
}

void guard_lift_all(void) {
    guard_forget(0, UINT64_MAX);
    guarded_kinds = 0;
}

void guard_restore(void) {
    if (!has_opened || device_depth || callback_here())
        return;
    has_opened = false;
    apply(0, UINT64_MAX);
}

int guard_swap_device_depth(int depth) {
    int old = device_depth;
    device_depth = depth;
    return old;
}

void check_untold_begin(void) {
    untold_calls++;
}

void check_untold_end(void) {
    untold_calls--;
}

void check_device_begin(void) {
    device_depth++;
}

void check_device_end(void) {
    if (--device_depth == 0 && has_opened)
        restore_now();
}
