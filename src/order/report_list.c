/* The reports about one ledger's bytes. */
#include "order/report.h"

void tow__report_list_forget(tow__report_list *list, uint64_t begin, uint64_t end) {
    uint32_t failures = 0;
    TOW__EACH(listing, &list->all, tow__report_listing, in_ledger) {
        tow__report *report = listing->report;
        int state = report->state;
        bool forgotten = listing->region.begin < end && begin < listing->region.end;
        if (forgotten || state == TOW__REPORT_SPENT ||
            (state == TOW__REPORT_FAILED && ++failures > TOW__MOST_FAILURES)) {
            tow__list_remove(&list->all, &listing->in_ledger);
            tow__report_release(report);
        }
    }
    list->prune_at = 2 * list->all.count + 4;
}

void tow__report_list_add(tow__report_list *list, tow__report_listing *listing) {
    if (list->all.count >= list->prune_at)
        tow__report_list_forget(list, 0, 0);
    atomic_fetch_add_explicit(&listing->report->references, 1, memory_order_relaxed);
    tow__list_append(&list->all, &listing->in_ledger);
}

void tow__report_list_join(tow__report_list *list, tow__report_list *from) {
    for (tow__link *link; (link = tow__list_pop(&from->all));)
        tow__list_append(&list->all, link);
}

tow_status tow__report_list_take(tow__report_list *list, const tow__region *region) {
    tow_status status = TOW_OK;
    TOW__EACH(listing, &list->all, tow__report_listing, in_ledger) {
        tow__report *report = listing->report;
        if (report->state == TOW__REPORT_SPENT || !tow__region_may_overlap(&listing->region, region))
            continue;
        /* The host may have waited only for a later writer, on another stream. If the poll fails, the report
         * stays for the next wait. */
        (void)tow__mark_poll(report->mark);
        status = tow__report_take(report);
        if (status != TOW_OK)
            break;
    }
    tow__report_list_forget(list, 0, 0);
    return status;
}
