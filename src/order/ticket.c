#include "order/ticket.h"

#include "base/error.h"
#include "base/heap.h"
#include "order/group.h"

struct tow_ticket {
    tow__mark mark;    /* the ticket is a user of its timeline, which keeps the reports there */
    tow__group *group; /* null for the host's work */
};

tow_status tow__ticket_create(tow_ticket **out_ticket) {
    tow_ticket *ticket = tow__heap_allocate(1, sizeof *ticket);
    if (!ticket)
        return TOW_ERROR_OUT_OF_MEMORY;
    *ticket = (tow_ticket){0};
    *out_ticket = ticket;
    return TOW_OK;
}

void tow__ticket_set(tow_ticket *ticket, tow_stream *stream, tow__mark mark) {
    if (!stream)
        return;
    ticket->group = stream->group;
    tow__group_retain(ticket->group);
    if (mark.timeline && tow__timeline_table_retain(mark.timeline))
        ticket->mark = mark;
}

static tow_status check(const tow_ticket *ticket) {
    return ticket->group ? tow__group_check(ticket->group) : TOW_OK;
}

tow_status tow__ticket_poll(tow_ticket *ticket) {
    TOW__TRY(check(ticket));
    TOW__TRY(tow__mark_poll(ticket->mark));
    return tow__mark_report(ticket->mark);
}

tow_status tow__ticket_wait(tow_ticket *ticket, tow_stream *stream) {
    TOW__TRY(check(ticket));
    TOW__TRY(tow__stream_follow(stream, ticket->mark));
    return stream ? TOW_OK : tow__mark_report(ticket->mark);
}

tow_runtime *tow__ticket_runtime(const tow_ticket *ticket) {
    const tow__group *group = ticket->group;
    return group && !group->closed && !tow__group_is_inherited(group) ? group->runtime : NULL;
}

void tow__ticket_free(tow_ticket *ticket) {
    if (ticket->group) {
        if (ticket->mark.timeline && !tow__group_is_inherited(ticket->group))
            tow__timeline_table_release(ticket->mark.timeline);
        tow__group_release(ticket->group);
    }
    tow__heap_free(ticket);
}
