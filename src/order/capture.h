/* What Towpath knows of one stream capture: a private ledger that orders its uses among themselves, and the
 * list of them, which keeps their memory alive for as long as the graph or a footprint lasts. */
#ifndef TOW_ORDER_CAPTURE_H
#define TOW_ORDER_CAPTURE_H

#include "order/operation.h"

typedef struct tow__capture tow__capture;

/* Finds or makes the record of the capture that a prepared operation is in, and holds it. */
tow_status tow__capture_hold(const tow__operation *operation, tow__capture **out_capture);

/* Lets go, and makes no driver call: the memory follows at the next tow__captures_collect(). */
void tow__capture_let_go(tow__capture *capture);

tow__ledger *tow__capture_ledger(tow__capture *capture);

/* The timeline of `queue` within the capture, which the capture keeps. */
tow_status tow__capture_timeline(tow__capture *capture, const tow__queue *queue,
                                 tow__timeline **out_timeline);

/* Both retain what they are given. */
tow_status tow__capture_add_uses(tow__capture *capture, const tow__use *uses, size_t count);
tow_status tow__capture_add_deferred_error(tow__capture *capture, tow__deferred_error *deferred_error);

typedef struct tow__capture_contents {
    tow__use *uses;
    size_t use_count;
    tow__deferred_error **deferred_errors;
    size_t deferred_error_count;
} tow__capture_contents;

/* Lists what a replay by a prepared operation must take. Free both arrays afterwards, also if it fails. */
tow_status tow__capture_copy_contents(tow__capture *capture, const tow__operation *operation,
                                      tow__capture_contents *out_contents);

/* Begins a prepared operation with all of the capture's uses and deferred errors. */
tow_status tow__capture_begin_replay(tow__capture *capture, tow__operation *operation, uint32_t flags);

/* Releases what is kept by captures whose graphs are gone and that nobody holds. One load if there are none.
 */
void tow__captures_collect(void);

/* Releases what is kept by the group's captures, whoever holds them. */
void tow__captures_close(const tow__group *group);

#endif
