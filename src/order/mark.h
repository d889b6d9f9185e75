/* Marks: points in a stream's work. A mark is a plain value that owns nothing and is valid for ever. */
#ifndef TOW_ORDER_MARK_H
#define TOW_ORDER_MARK_H

#include "base/table.h"
#include "towpath.h"

#include <stdbool.h>

typedef struct tow__timeline tow__timeline;

/* All zero is a mark that is complete. */
typedef struct tow__mark {
    tow__timeline *timeline;
    uint64_t number;
} tow__mark;

/* TOW_OK, TOW_BUSY (with no message), or the error that keeps it from ever completing. */
tow_status tow__mark_poll(tow__mark mark);

/* Blocks the host. Neither this nor a poll takes a deferred error's report. */
tow_status tow__mark_wait(tow__mark mark);

/* Takes the oldest untaken report of a deferred error on the mark's stream, up to the mark, which is
 * complete. */
tow_status tow__mark_report(tow__mark mark);

#define TOW__MARKS_INLINE 4

/* A set that keeps the latest mark of each stream. All zero is empty; it may be moved with memcpy(). */
typedef struct tow__marks {
    uint32_t count;
    tow__table spilled; /* the numbers, by timeline, of the marks that `few` has no room for */
    tow__mark few[TOW__MARKS_INLINE];
} tow__marks;

/* Cheaper than zeroing all of it. */
static inline void tow__marks_init(tow__marks *marks) {
    marks->count = 0;
    marks->spilled = (tow__table){0};
}

/* Fails only for lack of memory. */
tow_status tow__marks_add(tow__marks *marks, tow__mark mark);

/* Steps through the set: start `*cursor` at 0. Returns false after the last. */
bool tow__marks_next(const tow__marks *marks, uint32_t *cursor, tow__mark *out_mark);

/* As for one mark, for all of them. */
bool tow__marks_are_complete(const tow__marks *marks);
tow_status tow__marks_poll(const tow__marks *marks);
tow_status tow__marks_wait(const tow__marks *marks);

/* Whether a poll's answer says that the work will never run, as opposed to being pending or unknown. A poll
 * of many marks gives such an answer only if all the others are complete or dead too. */
static inline bool tow__status_is_dead(tow_status status) {
    return status == TOW_ERROR_DEVICE_FAULT || status == TOW_ERROR_CLOSED;
}

/* Frees the set's memory and leaves it empty. */
void tow__marks_clear(tow__marks *marks);

#endif
