#include "order/report.h"

#include "base/error.h"
#include "base/heap.h"
#include "order/timeline.h"

void tow__deferred_error_release(tow__deferred_error *deferred_error) {
    if (atomic_fetch_sub_explicit(&deferred_error->references, 1, memory_order_acq_rel) != 1)
        return;
    if (deferred_error->subjects != &deferred_error->only)
        tow__heap_free(deferred_error->subjects);
    deferred_error->drop(deferred_error);
}

tow_status tow__report_create(tow__deferred_error *deferred_error, tow__report **out_report) {
    tow__report *report =
        tow__heap_allocate(1, sizeof *report + deferred_error->subject_count * sizeof *report->listings);
    if (!report)
        return TOW_ERROR_OUT_OF_MEMORY;
    atomic_init(&report->references, 1);
    atomic_init(&report->state, TOW__REPORT_PENDING);
    atomic_fetch_add_explicit(&deferred_error->references, 1, memory_order_relaxed);
    report->deferred_error = deferred_error;
    for (size_t i = 0; i < deferred_error->subject_count; i++)
        report->listings[i] =
            (tow__report_listing){.report = report, .region = deferred_error->subjects[i].region};
    *out_report = report;
    return TOW_OK;
}

void tow__report_release(tow__report *report) {
    if (atomic_fetch_sub_explicit(&report->references, 1, memory_order_acq_rel) != 1)
        return;
    if (report->deferred_error)
        tow__deferred_error_release(report->deferred_error);
    tow__heap_free(report);
}

tow_status tow__report_take(tow__report *report) {
    int expected = TOW__REPORT_FAILED;
    if (!atomic_compare_exchange_strong(&report->state, &expected, TOW__REPORT_SPENT))
        return TOW_OK;
    return tow__fail(report->status, "%s", report->message);
}

/* ---- By timeline ------------------------------------------------------------------------------------- */

/* Drops the failures that were taken, and returns the end of the list. */
static tow__report **prune_failures(tow__timeline *timeline, uint32_t *out_count) {
    tow__report **link = &timeline->failed;
    *out_count = 0;
    while (*link) {
        tow__report *report = *link;
        if (report->state == TOW__REPORT_FAILED) {
            link = &report->next;
            ++*out_count;
        } else {
            *link = report->next;
            tow__report_release(report);
        }
    }
    return link;
}

static void conclude(tow__report *report, int state) {
    tow__deferred_error_release(report->deferred_error);
    report->deferred_error = NULL;
    report->state = state;
}

static void settle(tow__timeline *timeline, tow__report *report) {
    report->status = report->deferred_error->check(report->deferred_error, report->message);
    conclude(report, report->status == TOW_OK ? TOW__REPORT_SPENT : TOW__REPORT_FAILED);
    if (report->status != TOW_OK) {
        uint32_t count;
        tow__report **end = prune_failures(timeline, &count);
        if (count < TOW__MOST_FAILURES) {
            report->next = NULL;
            *end = report;
            return;
        }
    }
    tow__report_release(report);
}

void tow__reports_settle(tow__timeline *timeline, uint64_t number) {
    while (timeline->awaiting && timeline->awaiting->mark.number <= number) {
        tow__report *report = timeline->awaiting;
        timeline->awaiting = report->next;
        settle(timeline, report);
    }
}

void tow__report_submit(tow__report *report, tow__mark mark) {
    tow__timeline *timeline = mark.timeline;
    tow__lock_acquire(&timeline->lock);
    tow__report **link = &timeline->awaiting;
    if (*link && timeline->last_awaiting->mark.number <= mark.number)
        link = &timeline->last_awaiting->next;
    while (*link && (*link)->mark.number <= mark.number)
        link = &(*link)->next;
    report->next = *link;
    *link = report;
    if (!report->next)
        timeline->last_awaiting = report;
    tow__reports_settle(timeline, timeline->completed);
    tow__lock_release(&timeline->lock);
}

void tow__reports_discard(tow__timeline *timeline) {
    while (timeline->awaiting) {
        tow__report *report = timeline->awaiting;
        timeline->awaiting = report->next;
        conclude(report, TOW__REPORT_SPENT);
        tow__report_release(report);
    }
    while (timeline->failed) {
        tow__report *report = timeline->failed;
        timeline->failed = report->next;
        tow__report_release(report);
    }
}

bool tow__reports_are_due(tow__timeline *timeline) {
    uint32_t count;
    tow__lock_acquire(&timeline->lock);
    prune_failures(timeline, &count);
    tow__lock_release(&timeline->lock);
    return count > 0;
}

tow_status tow__mark_report(tow__mark mark) {
    if (!mark.timeline)
        return TOW_OK;
    tow_status status = TOW_OK;
    tow__lock_acquire(&mark.timeline->lock);
    for (tow__report *report = mark.timeline->failed; report && status == TOW_OK; report = report->next)
        if (report->mark.number <= mark.number)
            status = tow__report_take(report);
    tow__lock_release(&mark.timeline->lock);
    return status;
}
