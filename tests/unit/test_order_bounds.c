/* Ledgers and timelines stay bounded when nobody synchronises, and lose no use on the way. Also deferred
 * errors, and ledgers that merge. Nothing here touches memory, so the addresses are made up. */
#include "base/heap.h"
#include "memory/runtime.h"
#include "order/group.h"
#include "order/ledger.h"
#include "support/scene.h"

#include <stdio.h>

#define BASE ((uint64_t)1 << 60)
#define VAST ((uint64_t)1 << 30)

static tow__use range(tow__tracker *tracker, uint64_t offset, uint64_t bytes, tow_access access) {
    tow__use use = {.tracker = tracker, .access = access};
    tow__region_from_range(&use.region, BASE + offset, bytes);
    return use;
}

static tow_status try_use(tow_stream *stream, tow__use use, uint32_t flags,
                          tow__deferred_error *deferred_error) {
    tow__operation operation;
    TOW__TRY(tow__operation_prepare(&operation, stream));
    TOW__TRY(tow__operation_begin(&operation, &use, 1, flags));
    if (deferred_error)
        CHECK_OK(tow__operation_attach(&operation, deferred_error));
    return tow__operation_end(&operation, NULL);
}

static void make_use(tow_stream *stream, tow__use use) {
    CHECK_OK(try_use(stream, use, 0, NULL));
}

static bool is_busy(tow__use use) {
    return try_use(TOW_HOST, use, TOW__BEGIN_TRY, NULL) == TOW_BUSY;
}

static void attach(tow__tracker *tracker, uint64_t offset, uint64_t bytes) {
    *tracker = (tow__tracker){0};
    CHECK_OK(tow__tracker_attach(tracker, BASE + offset, bytes));
}

static void finish(scene *in, gate *stall, tow__tracker *tracker) {
    gate_open(stall);
    CHECK_OK(tow_stream_synchronize(in->first));
    CHECK_OK(tow__tracker_wait(tracker, TOW_HOST));
    CHECK_OK(tow__tracker_poll(tracker));
    tow__tracker_detach(tracker);
}

static void a_stalled_stream_holds_few_events_and_entries(scene *in) {
    enum {
        USES = 320000,
        SPACING = 64
    };
    tow__tracker tracker;
    attach(&tracker, 0, VAST);
    gate *stall = gate_close(in->first);
    for (uint64_t i = 0; i < USES; i++) {
        make_use(in->first, range(&tracker, i * SPACING, SPACING / 2, TOW_WRITE));
        /* So many stay apart. */
        if (i == 100000)
            CHECK(!is_busy(range(&tracker, 5000 * SPACING + SPACING / 2, SPACING / 2, TOW_WRITE)));
    }
    CHECK(in->first->timeline->capacity <= 1024);
    CHECK(tracker.ledger->weight < USES / 2);
    for (uint64_t i = 0; i < USES; i += 997)
        CHECK(is_busy(range(&tracker, i * SPACING, 1, TOW_READ)));
    finish(in, stall, &tracker);
}

/* Sharing the next one's event would put the finished use behind the gate. */
static void a_finished_use_is_not_merged_with_a_stalled_one(scene *in) {
    tow__tracker tracker;
    attach(&tracker, 0, VAST);
    for (uint64_t lead = 1; lead <= 2; lead++) {
        for (uint64_t i = 0; i < lead; i++)
            make_use(in->first, range(&tracker, 0, 64, TOW_WRITE));
        CHECK_OK(tow__queue_synchronize(&in->first->queue)); /* behind the timeline's back */
        gate *stall = gate_close(in->first);
        for (int i = 0; i < 3000; i++)
            make_use(in->first, range(&tracker, 64, 64, TOW_WRITE));
        CHECK(!is_busy(range(&tracker, 0, 64, TOW_READ)));
        CHECK(is_busy(range(&tracker, 64, 64, TOW_READ)));
        gate_open(stall);
        CHECK_OK(tow_stream_synchronize(in->first));
    }
    tow__tracker_detach(&tracker);
}

static void completed_uses_are_forgotten_with_no_host_wait(scene *in) {
    tow__tracker tracker;
    attach(&tracker, 0, VAST);
    for (uint64_t i = 0; i < 5000; i++) {
        make_use(in->first, range(&tracker, i * 64, 64, TOW_READ));
        if (i % 8 == 0)
            CHECK_OK(tow__queue_synchronize(&in->first->queue)); /* behind the timeline's back */
        CHECK(tracker.ledger->weight <= 64 && in->first->timeline->capacity <= 32);
    }
    finish(in, gate_close(in->first), &tracker);
}

static tow__use column(tow__tracker *tracker, int64_t position, tow_access access) {
    tow__use use = {.tracker = tracker, .access = access};
    tow_view view = {.buffer = NULL,
                     .offset = 2 * position,
                     .item_size = 1,
                     .rank = 1,
                     .shape = {100},
                     .strides = {1 << 16}};
    tow__region_from_view(&use.region, &view, BASE);
    return use;
}

static void a_crowd_of_columns_merges_and_keeps_every_stream(scene *in) {
    tow__tracker tracker;
    attach(&tracker, 0, VAST);
    gate *stall = gate_close(in->first);
    gate *other = gate_close(in->second);
    make_use(in->second, column(&tracker, 30000, TOW_READ));
    for (int64_t i = 0; i < 5000; i++)
        make_use(in->first, column(&tracker, i, TOW_WRITE));
    CHECK(tracker.ledger->weight < 200);
    for (int64_t i = 0; i < 5000; i += 61)
        CHECK(is_busy(column(&tracker, i, TOW_READ)));
    gate_open(stall);
    CHECK_OK(tow_stream_synchronize(in->first));
    CHECK(is_busy(column(&tracker, 30000, TOW_WRITE)));
    finish(in, other, &tracker);
}

static void a_write_waits_for_each_of_many_readers(scene *in) {
    enum {
        READERS = 24
    };
    tow__tracker tracker;
    gate *stalls[READERS];
    attach(&tracker, 0, VAST);
    for (int i = 0; i < READERS; i++) {
        tow_stream *reader;
        CHECK_OK(tow_stream_create(in->runtime, 0, &reader));
        stalls[i] = gate_close(reader);
        make_use(reader, range(&tracker, 0, 64, TOW_READ));
        tow_stream_free(reader);
    }
    make_use(in->first, range(&tracker, 0, 64, TOW_WRITE));
    CHECK_EQUAL(tracker.ledger->weight, 1);
    for (int i = 0; i < READERS; i++)
        if (i != READERS / 2)
            gate_open(stalls[i]);
    CHECK(gate_holds(in->first));
    finish(in, stalls[READERS / 2], &tracker);
}

static void freed_streams_do_not_pile_up(scene *in) {
    tow__tracker tracker;
    attach(&tracker, 0, VAST);
    for (int i = 0; i < 300; i++) {
        tow_stream *stream;
        CHECK_OK(tow_stream_create(in->runtime, 0, &stream));
        make_use(stream, range(&tracker, 0, 64, TOW_READ));
        CHECK_OK(tow__queue_synchronize(&stream->queue));
        tow_stream_free(stream);
    }
    CHECK(in->runtime->group->members.count < 50 && tracker.ledger->weight <= 64);
    finish(in, gate_close(in->first), &tracker);
}

static void ledgers_merge_and_outlive_their_trackers(scene *in) {
    tow__tracker parts[8];
    tow__tracker whole;
    tow__operation open;
    gate *stall = gate_close(in->first);
    for (uint64_t i = 0; i < 8; i++) {
        attach(&parts[i], i * 100, 100);
        CHECK(i == 0 || parts[i].ledger != parts[i - 1].ledger);
        make_use(in->first, range(&parts[i], i * 100, 10, TOW_WRITE));
    }
    tow__use held = range(&parts[5], 550, 10, TOW_WRITE);
    CHECK_OK(tow__operation_prepare(&open, in->first));
    CHECK_OK(tow__operation_begin(&open, &held, 1, 0));
    for (int i = 0; i < 8; i += 2)
        tow__tracker_detach(&parts[i]);
    attach(&whole, 0, 800);
    CHECK_EQUAL(try_use(in->second, range(&whole, 555, 1, TOW_READ), 0, NULL), TOW_ERROR_DEADLOCK);
    CHECK_OK(tow__operation_end(&open, NULL));
    for (uint64_t i = 0; i < 8; i++) {
        CHECK(is_busy(range(&whole, i * 100, 1, TOW_READ)));
        CHECK_EQUAL(is_busy(range(&whole, i * 100 + 50, 1, TOW_READ)), i == 5);
    }
    make_use(in->first, range(&whole, 380, 1, TOW_WRITE));
    CHECK(is_busy(range(&parts[3], 380, 1, TOW_READ)));
    for (int i = 1; i < 8; i += 2)
        tow__tracker_detach(&parts[i]);
    finish(in, stall, &whole);
}

typedef struct judge {
    tow__deferred_error deferred_error;
    tow_status outcome;
    int checks;
    int drops;
} judge;

static tow_status check_judge(tow__deferred_error *deferred_error, char message[TOW_TEXT_BYTES]) {
    ((judge *)deferred_error)->checks++;
    snprintf(message, TOW_TEXT_BYTES, "100%% wrong");
    return ((judge *)deferred_error)->outcome;
}

static void drop_judge(tow__deferred_error *deferred_error) {
    ((judge *)deferred_error)->drops++;
}

static void a_deferred_error_is_reported_once_after_its_mark_is_gone(scene *in) {
    tow__tracker tracker;
    attach(&tracker, 0, VAST);
    tow__use bytes = range(&tracker, 0, 64, TOW_WRITE);
    for (int way = 0; way < 4; way++) {
        judge given = {{.check = check_judge, .drop = drop_judge}, way == 3 ? TOW_OK : TOW_ERROR_INDEX, 0, 0};
        tow_ticket *ticket;
        CHECK_OK(try_use(in->first, bytes, 0, &given.deferred_error));
        make_use(in->second, bytes); /* supersedes the entry */
        for (int i = 0; way > 0 && i < 100; i++)
            make_use(in->first, range(&tracker, 64, 64, TOW_WRITE));
        CHECK_OK(try_use(TOW_HOST, bytes, 0, NULL));
        CHECK_OK(try_use(TOW_HOST, range(&tracker, 64, 64, TOW_READ), TOW__BEGIN_REPORT, NULL));
        CHECK_OK(tow_stream_synchronize(in->second));
        CHECK_OK(tow_ticket_create(in->first, &ticket));
        if (way == 0)
            CHECK_ERROR(try_use(TOW_HOST, bytes, TOW__BEGIN_REPORT, NULL), TOW_ERROR_INDEX, "100% wrong");
        else if (way == 1)
            CHECK_ERROR(tow_stream_synchronize(in->first), TOW_ERROR_INDEX, "100% wrong");
        else if (way == 2)
            CHECK_ERROR(tow_ticket_wait(ticket, TOW_HOST), TOW_ERROR_INDEX, "100% wrong");
        CHECK_OK(tow_stream_synchronize(in->first));
        CHECK_OK(tow_ticket_poll(ticket));
        CHECK_OK(try_use(TOW_HOST, bytes, TOW__BEGIN_REPORT, NULL));
        CHECK(given.checks == 1 && given.drops == 1);
        tow_ticket_free(ticket);
    }
    tow__tracker_detach(&tracker);
}

static void any_allocation_may_fail_and_no_use_is_lost(scene *in) {
    enum {
        PAGES = 24
    };
    tow_view pages[PAGES];
    tow_use uses[PAGES];
    for (int64_t i = 0; i < PAGES; i++) {
        pages[i] = scene_part(i < 20 ? &in->a : &in->b, i * 64, i * 64 + 32);
        uses[i] = (tow_use){&pages[i], TOW_WRITE};
    }
    gate *stall = gate_close(in->first);
    scene_write(in->first, &in->a, 1);
    tow_lease *lease;
    int64_t nth = 1;
    for (;; nth++) {
        tow__heap_fail_at(nth);
        tow_status status = tow_acquire(in->second, uses, PAGES, &lease);
        if (tow__heap_fail_at(0) > 0)
            break;
        CHECK_EQUAL(status, TOW_ERROR_OUT_OF_MEMORY);
        CHECK(scene_is_busy(&in->a, TOW_READ) && !scene_is_busy(&in->b, TOW_WRITE));
    }
    CHECK(nth > 5);
    tow__heap_fail_at(1); /* with no event to record, the release waits */
    gate_open_soon(stall);
    CHECK_OK(tow_release(lease));
    CHECK(tow__heap_fail_at(0) == 0 && gate_is_open(stall));
    gate_open(stall);
}

int main(void) {
    setenv("TOWPATH_TEST_GATE_SECONDS", "200", 1); /* a third of a million uses, perhaps under a sanitizer */
    SCENE_RUN(a_stalled_stream_holds_few_events_and_entries);
    SCENE_RUN(a_finished_use_is_not_merged_with_a_stalled_one);
    SCENE_RUN(completed_uses_are_forgotten_with_no_host_wait);
    SCENE_RUN(a_crowd_of_columns_merges_and_keeps_every_stream);
    SCENE_RUN(a_write_waits_for_each_of_many_readers);
    SCENE_RUN(freed_streams_do_not_pile_up);
    SCENE_RUN(ledgers_merge_and_outlive_their_trackers);
    SCENE_RUN(a_deferred_error_is_reported_once_after_its_mark_is_gone);
    SCENE_RUN(any_allocation_may_fail_and_no_use_is_lost);
    return 0;
}
