/* Sets of marks. */
#include "base/error.h"
#include "order/timeline.h"

static tow_status add_to_table(tow__table *table, tow__mark mark) {
    tow__table_entry *entry = tow__table_insert(table, (uintptr_t)mark.timeline);
    if (!entry)
        return TOW_ERROR_OUT_OF_MEMORY;
    entry->number = entry->number < mark.number ? mark.number : entry->number;
    return TOW_OK;
}

tow_status tow__marks_add(tow__marks *marks, tow__mark mark) {
    if (tow__mark_reached(mark))
        return TOW_OK;
    for (uint32_t i = 0; i < marks->count && i < TOW__MARKS_INLINE; i++) {
        if (marks->few[i].timeline != mark.timeline)
            continue;
        if (marks->few[i].number < mark.number)
            marks->few[i] = mark;
        return TOW_OK;
    }
    if (marks->count < TOW__MARKS_INLINE) {
        marks->few[marks->count++] = mark;
        return TOW_OK;
    }
    TOW__TRY(add_to_table(&marks->spilled, mark));
    marks->count = TOW__MARKS_INLINE + marks->spilled.count;
    return TOW_OK;
}

bool tow__marks_next(const tow__marks *marks, uint32_t *cursor, tow__mark *out_mark) {
    if (*cursor < TOW__MARKS_INLINE) {
        if (*cursor == marks->count)
            return false;
        *out_mark = marks->few[(*cursor)++];
        return true;
    }
    uint32_t in_table = *cursor - TOW__MARKS_INLINE;
    const tow__table_entry *entry = tow__table_next(&marks->spilled, &in_table);
    *cursor = TOW__MARKS_INLINE + in_table;
    if (entry)
        *out_mark = (tow__mark){(tow__timeline *)entry->key, entry->number};
    return entry != NULL;
}

bool tow__marks_are_complete(const tow__marks *marks) {
    tow__mark mark;
    for (uint32_t cursor = 0; tow__marks_next(marks, &cursor, &mark);)
        if (!tow__mark_reached(mark))
            return false;
    return true;
}

tow_status tow__marks_poll(const tow__marks *marks) {
    tow_status dead = TOW_OK;
    tow__mark mark;
    for (uint32_t cursor = 0; tow__marks_next(marks, &cursor, &mark);) {
        tow_status status = tow__mark_poll(mark);
        if (!tow__status_is_dead(status))
            TOW__TRY(status);
        else
            dead = status;
    }
    return dead;
}

tow_status tow__marks_wait(const tow__marks *marks) {
    tow__mark mark;
    for (uint32_t cursor = 0; tow__marks_next(marks, &cursor, &mark);)
        TOW__TRY(tow__mark_wait(mark));
    return TOW_OK;
}

void tow__marks_clear(tow__marks *marks) {
    tow__table_clear(&marks->spilled);
    tow__marks_init(marks);
}
