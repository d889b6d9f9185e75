#include "order/operation.h"

#include "base/error.h"
#include "base/heap.h"
#include "base/thread.h"
#include "order/capture.h"
#include "order/claim.h"
#include "order/group.h"
#include "order/ledger.h"

tow_status tow__operation_prepare(tow__operation *operation, tow_stream *stream) {
    operation->stream = stream;
    operation->capture_id = 0;
    if (!stream) {
        operation->queue = (tow__queue){0};
        return TOW_OK;
    }
    TOW__TRY(tow__stream_check(stream));
    operation->queue = stream->timeline ? stream->queue : tow__queue_bind(&stream->queue);
    return tow__queue_capture_id(&operation->queue, &operation->capture_id);
}

/* ---- The timeline ------------------------------------------------------------------------------------ */

static tow_status enter(tow__operation *operation) {
    tow_stream *stream = operation->stream;
    operation->capture = NULL;
    operation->timeline = stream ? stream->timeline : NULL;
    if (operation->capture_id == 0)
        return stream && !stream->timeline
                   ? tow__group_obtain(stream->group, &operation->queue, &operation->timeline)
                   : TOW_OK;
    TOW__TRY(tow__capture_hold(operation, &operation->capture));
    tow_status status = tow__capture_timeline(operation->capture, &operation->queue, &operation->timeline);
    if (status != TOW_OK)
        tow__capture_let_go(operation->capture);
    return status;
}

static void leave(tow__operation *operation) {
    if (operation->claims != operation->few)
        tow__heap_free(operation->claims);
    if (operation->capture)
        tow__capture_let_go(operation->capture);
    else if (operation->stream && !operation->stream->timeline)
        tow__timeline_table_release(operation->timeline);
}

/* ---- Claims ------------------------------------------------------------------------------------------ */

static void wake_waiters(tow__operation *operation, bool politely) {
    if (atomic_load_explicit(&operation->awaited, memory_order_relaxed))
        tow__lease_wait_wake(operation, politely);
}

static void close_claims(tow__operation *operation, tow__mark mark) {
    for (size_t i = 0; i < operation->claim_count; i++)
        tow__claim_close(&operation->claims[i], mark);
}

static void withdraw_claims(tow__operation *operation) {
    close_claims(operation, (tow__mark){0});
    operation->claim_count = 0;
    wake_waiters(operation, false);
}

static tow_status claim_use_group(tow__operation *operation, tow__use_group use_group,
                                  tow__findings *findings) {
    tow__ledger *ledger =
        operation->capture ? tow__capture_ledger(operation->capture) : use_group.use->tracker->ledger;
    TOW__TRY(
        tow__claim_make(&operation->claims[operation->claim_count], operation, ledger, use_group, findings));
    operation->claim_count++;
    return TOW_OK;
}

static tow_status make_room(tow__operation *operation, size_t count) {
    if (count <= TOW__CLAIMS_INLINE || operation->claims != operation->few)
        return TOW_OK;
    tow__claim *claims = tow__heap_allocate(count, sizeof *claims);
    if (!claims)
        return TOW_ERROR_OUT_OF_MEMORY;
    operation->claims = claims;
    return TOW_OK;
}

/* Overlapping wraps share a ledger, where an entry for each would be compared with all the others. But a
 * claim can keep only one owner alive. */
static void find_keys(const tow__operation *operation, const tow__use *uses, size_t count,
                      const void **out_keys) {
    for (size_t i = 0; i < count; i++) {
        const tow__tracker *tracker = uses[i].tracker;
        if ((operation->flags & TOW__BEGIN_KEEP) || !tracker->ledger) {
            out_keys[i] = tracker;
        } else if (i >= 2 && tracker == uses[i - 2].tracker) {
            out_keys[i] = out_keys[i - 2];
        } else {
            tow__ledger *ledger = tow__ledger_lock(tracker->ledger);
            tow__ledger_unlock(ledger);
            out_keys[i] = ledger;
        }
    }
}

static tow_status claim_many(tow__operation *operation, const tow__use *uses, size_t count,
                             tow__findings *findings) {
    tow__use_group *use_groups = tow__heap_allocate(count, sizeof *use_groups + sizeof(void *));
    if (!use_groups)
        return TOW_ERROR_OUT_OF_MEMORY;
    size_t use_group_count = 0;
    const void **keys = (const void **)(use_groups + count);
    find_keys(operation, uses, count, keys);
    tow_status status = tow__use_groups_make(uses, keys, count, use_groups, &use_group_count);
    if (status == TOW_OK)
        status = make_room(operation, use_group_count);
    for (size_t i = 0; i < use_group_count; i++) {
        if (status == TOW_OK)
            status = claim_use_group(operation, use_groups[i], findings);
        else
            tow__region_set_free(use_groups[i].region_set);
    }
    tow__heap_free(use_groups);
    return status;
}

static tow_status claim_each(tow__operation *operation, const tow__use *uses, size_t count,
                             tow__findings *findings) {
    if (count > TOW__CLAIMS_INLINE)
        return claim_many(operation, uses, count, findings);
    for (size_t i = 0; i < count; i++)
        if (!tow__region_is_empty(&uses[i].region))
            TOW__TRY(claim_use_group(operation, (tow__use_group){&uses[i], NULL}, findings));
    return TOW_OK;
}

static void forget_waits(tow__findings *findings) {
    tow__marks_clear(&findings->for_stream);
    tow__marks_clear(&findings->for_host);
}

/* All or nothing: an operation that meets another thread's gives up what it has before it waits, so it never
 * holds one use while it waits for another. */
static tow_status claim_all(tow__operation *operation, const tow__use *uses, size_t count,
                            tow__findings *findings) {
    tow_status status = claim_each(operation, uses, count, findings);
    for (bool lost_before = false; status != TOW_OK; lost_before = true) {
        withdraw_claims(operation);
        if (!findings->collided)
            return status;
        findings->collided = false;
        forget_waits(findings);
        TOW__TRY(tow__lease_wait_block(&findings->wait, lost_before));
        status = claim_each(operation, uses, count, findings);
        if (status != TOW_OK)
            withdraw_claims(operation);
        tow__lease_wait_end_retry();
    }
    return TOW_OK;
}

/* ---- Beginning --------------------------------------------------------------------------------------- */

/* TOW_BUSY if any of the waits would block the host. */
static tow_status poll_host_waits(const tow__operation *operation, const tow__findings *findings) {
    tow__mark mark;
    for (uint32_t cursor = 0; tow__marks_next(&findings->for_stream, &cursor, &mark);)
        if (tow__timeline_is_foreign(&operation->queue, mark))
            TOW__TRY(tow__mark_poll(mark));
    return tow__marks_poll(&findings->for_host);
}

static tow_status take_reports(const tow__operation *operation, const tow__use *uses, size_t count) {
    for (const tow__use *use = uses; use < uses + count; use++) {
        if ((operation->stream && !(use->access & TOW__BY_HOST)) || tow__region_is_empty(&use->region) ||
            !atomic_load_explicit(&use->tracker->ledger->has_reports, memory_order_relaxed))
            continue;
        tow__ledger *ledger = tow__ledger_lock(use->tracker->ledger);
        tow_status status = tow__report_list_take(&ledger->reports, &use->region);
        ledger->has_reports = ledger->reports.all.count > 0;
        tow__ledger_unlock(ledger);
        TOW__TRY(status);
    }
    return TOW_OK;
}

static tow_status wait_for_findings(tow__operation *operation, const tow__findings *findings) {
    if (operation->flags & TOW__BEGIN_TRY)
        TOW__TRY(poll_host_waits(operation, findings));
    TOW__TRY(tow__marks_wait(&findings->for_host));
    tow__mark mark;
    for (uint32_t cursor = 0; tow__marks_next(&findings->for_stream, &cursor, &mark);)
        TOW__TRY(tow__timeline_follow(operation->timeline, &operation->queue, mark));
    return TOW_OK;
}

static tow_status tell_sponsors(const tow__operation *operation, const tow__use *uses, size_t count) {
    const tow__group *told = NULL;
    for (const tow__use *use = uses; use < uses + count; use++) {
        const tow__tracker *tracker = use->tracker;
        if (!tracker->is_sponsored || tracker->group == operation->stream->group || tracker->group == told)
            continue;
        TOW__TRY(tow__group_watch(tracker->group, &operation->queue));
        told = tracker->group;
    }
    return TOW_OK;
}

static tow_status take_uses(tow__operation *operation, const tow__use *uses, size_t count) {
    tow__findings findings;
    tow__marks_init(&findings.for_stream);
    tow__marks_init(&findings.for_host);
    findings.collided = false;
    tow_status status = claim_all(operation, uses, count, &findings);
    if (operation->flags & TOW__BEGIN_ONLY_WAIT)
        withdraw_claims(operation);
    if (findings.for_stream.count > 0 || findings.for_host.count > 0) {
        if (status == TOW_OK)
            status = wait_for_findings(operation, &findings);
        forget_waits(&findings);
    }
    TOW__TRY(status);
    if (operation->capture)
        return tow__capture_add_uses(operation->capture, uses, count);
    if (operation->stream)
        TOW__TRY(tell_sponsors(operation, uses, count));
    return (operation->flags & TOW__BEGIN_REPORT) ? take_reports(operation, uses, count) : TOW_OK;
}

tow_status tow__operation_begin(tow__operation *operation, const tow__use *uses, size_t count,
                                uint32_t flags) {
    for (size_t i = 0; operation->capture_id != 0 && i < count; i++)
        if (uses[i].access & TOW__BY_HOST)
            return tow__fail(TOW_ERROR_CAPTURE, "the host's own use of memory cannot be captured");
    TOW__TRY(enter(operation));
    operation->reports = NULL;
    operation->thread = tow__thread_id();
    atomic_init(&operation->awaited, false);
    operation->flags = flags;
    operation->claim_count = 0;
    operation->claims = operation->few;
    tow_status status = count > 0 ? take_uses(operation, uses, count) : TOW_OK;
    if (status != TOW_OK) {
        withdraw_claims(operation);
        leave(operation);
        return status;
    }
    for (size_t i = 0; (flags & TOW__BEGIN_KEEP) && i < operation->claim_count; i++)
        tow__tracker_retain_owner(operation->claims[i].tracker);
    return TOW_OK;
}

/* ---- Deferred errors
 * ---------------------------------------------------------------------------------------- */

tow_status tow__operation_attach_again(tow__operation *operation, tow__deferred_error *deferred_error) {
    if (operation->capture)
        return tow__capture_add_deferred_error(operation->capture, deferred_error);
    tow__report *report;
    TOW__TRY(tow__report_create(deferred_error, &report));
    report->next = operation->reports;
    operation->reports = report;
    return TOW_OK;
}

/* Lists the first `most` claims that the stream writes, and returns the number of them all. */
static size_t find_subjects(const tow__operation *operation, tow__subject *out_subjects, size_t most) {
    size_t count = 0;
    for (size_t i = 0; i < operation->claim_count; i++) {
        const tow__claim *claim = &operation->claims[i];
        tow__ledger *ledger = tow__ledger_lock(claim->ledger);
        bool is_written = (claim->entry->kind & TOW__KIND_WRITE) && claim->entry->mark.timeline;
        if (is_written && count < most)
            out_subjects[count] = (tow__subject){claim->tracker->ledger, claim->entry->region};
        count += is_written;
        tow__ledger_unlock(ledger);
    }
    return count;
}

tow_status tow__operation_attach(tow__operation *operation, tow__deferred_error *deferred_error) {
    atomic_init(&deferred_error->references, 0);
    size_t count = deferred_error->subject_count = find_subjects(operation, &deferred_error->only, 1);
    deferred_error->subjects = &deferred_error->only;
    if (count > 1) {
        deferred_error->subjects = tow__heap_allocate(count, sizeof *deferred_error->subjects);
        if (!deferred_error->subjects)
            return TOW_ERROR_OUT_OF_MEMORY;
        find_subjects(operation, deferred_error->subjects, count);
    }
    tow_status status = tow__operation_attach_again(operation, deferred_error);
    if (status != TOW_OK && count > 1)
        tow__heap_free(deferred_error->subjects);
    return status;
}

static void submit_reports(tow__report *latest_first, tow__mark mark) {
    tow__report *oldest_first = NULL;
    for (tow__report *report = latest_first, *next; report; report = next) {
        next = report->next;
        report->next = oldest_first;
        oldest_first = report;
    }
    for (tow__report *report = oldest_first, *next; report; report = next) {
        next = report->next;
        if (!mark.timeline) {
            tow__report_release(report);
            continue;
        }
        report->mark = mark;
        for (size_t i = 0; i < report->deferred_error->subject_count; i++) {
            tow__ledger *ledger = tow__ledger_lock(report->deferred_error->subjects[i].ledger);
            tow__report_list_add(&ledger->reports, &report->listings[i]);
            ledger->has_reports = true;
            tow__ledger_unlock(ledger);
        }
        tow__report_submit(report, mark);
    }
}

/* ---- Ending ------------------------------------------------------------------------------------------ */

static void finish(tow__operation *operation, tow__mark mark) {
    /* Reports first: whoever gets these bytes next must find them. */
    if (operation->reports)
        submit_reports(operation->reports, mark);
    close_claims(operation, mark);
    wake_waiters(operation, true);
    for (size_t i = 0; (operation->flags & TOW__BEGIN_KEEP) && i < operation->claim_count; i++)
        tow__tracker_release_owner(operation->claims[i].tracker);
    leave(operation);
}

/* No group will watch this stream again, and its marks count as complete once it is freed. */
static tow_status record_after_close(const tow__operation *operation, tow__mark *mark) {
    if (!operation->capture && tow__timeline_record_checked(operation->timeline, mark) == TOW_OK)
        (void)tow__mark_wait(*mark); /* if it fails, the mark stays pending for as long as the stream */
    return tow__group_check(operation->stream->group);
}

/* Between the two ends of an operation that outlives its call, anything may have happened to the stream. */
static tow_status record_later(const tow__operation *operation, tow__mark *mark) {
    if (atomic_load_explicit(&operation->stream->group->closed, memory_order_relaxed))
        return record_after_close(operation, mark);
    if (!operation->capture)
        return tow__timeline_record_checked(operation->timeline, mark);
    uint64_t capture_id;
    TOW__TRY(tow__queue_capture_id(&operation->queue, &capture_id));
    return capture_id == operation->capture_id ? tow__timeline_record(operation->timeline, mark) : TOW_OK;
}

tow_status tow__operation_end(tow__operation *operation, tow__mark *out_mark) {
    tow__mark mark = {0};
    tow_status status = TOW_OK;
    if (operation->stream)
        status = (operation->flags & TOW__BEGIN_KEEP) ? record_later(operation, &mark)
                                                      : tow__timeline_record(operation->timeline, &mark);
    finish(operation, mark);
    if (out_mark)
        *out_mark = mark;
    return status;
}

void tow__operation_abandon(tow__operation *operation) {
    finish(operation, (tow__mark){0});
}

void tow__operation_export(tow__operation *operation) {
    for (size_t i = 0; i < operation->claim_count; i++)
        tow__claim_export(&operation->claims[i]);
    wake_waiters(operation, true);
}
