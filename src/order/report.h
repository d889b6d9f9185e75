/* A report is the outcome of one check for a deferred error. Its timeline and the ledgers of the bytes that
 * it is about all list it, so it outlives its mark, and whichever is asked first gives it. */
#ifndef TOW_ORDER_REPORT_H
#define TOW_ORDER_REPORT_H

#include "base/list.h"
#include "order/operation.h"

/* The failures that a stream, or a ledger, keeps for a caller who never asks. Later ones are dropped. */
#define TOW__MOST_FAILURES 64

enum {
    TOW__REPORT_PENDING,
    TOW__REPORT_FAILED,
    TOW__REPORT_SPENT, /* clean, taken, or never to be checked */
};

/* A report's place in the list of one ledger. */
typedef struct tow__report_listing {
    struct tow__report *report;
    tow__region region;
    tow__link in_ledger;
} tow__report_listing;

typedef struct tow__report {
    atomic_uint references;
    atomic_int state;
    tow__deferred_error *deferred_error; /* until it has been checked */
    tow__mark mark;
    struct tow__report *next; /* in its operation, then in its timeline */
    tow_status status;
    char message[TOW_TEXT_BYTES];
    tow__report_listing listings[]; /* one for each subject of the deferred error */
} tow__report;

/* The reports about one ledger's bytes, oldest first. Under that ledger's lock. */
typedef struct tow__report_list {
    tow__list all;
    size_t prune_at;
} tow__report_list;

void tow__deferred_error_release(tow__deferred_error *deferred_error);

/* Retains the deferred error. */
tow_status tow__report_create(tow__deferred_error *deferred_error, tow__report **out_report);
void tow__report_release(tow__report *report);

/* Fails with the report's error if it has one that nobody has taken. */
tow_status tow__report_take(tow__report *report);

/* Hands the caller's reference to the timeline of `mark`. */
void tow__report_submit(tow__report *report, tow__mark mark);

/* Both under the timeline's `lock`: checks the deferred errors up to `number`; forgets every report. */
void tow__reports_settle(tow__timeline *timeline, uint64_t number);
void tow__reports_discard(tow__timeline *timeline);

/* Whether a failure still waits to be taken. */
bool tow__reports_are_due(tow__timeline *timeline);

/* Adds a reference to the listing's report. */
void tow__report_list_add(tow__report_list *list, tow__report_listing *listing);

/* Moves all of `from` to `list`. */
void tow__report_list_join(tow__report_list *list, tow__report_list *from);

/* Takes the oldest failure about bytes of `region`, among the work that is complete. */
tow_status tow__report_list_take(tow__report_list *list, const tow__region *region);

/* Drops the reports that meet [begin, end). Their streams still give them. */
void tow__report_list_forget(tow__report_list *list, uint64_t begin, uint64_t end);

#endif
