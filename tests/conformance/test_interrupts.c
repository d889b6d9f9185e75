/* A thread's interrupt check ends its waits, and what was queued stays ordered. */
#include "support/buffers.h"

#include <unistd.h>

static int give_up(void *calls) {
    return ++*(int *)calls > 0;
}

static int carry_on(void *calls) {
    ++*(int *)calls;
    return 0;
}

static void each_wait_ends_when_the_check_says_so(scene *in) {
    int calls = 0;
    tow_lease *lease;
    gate *closed = gate_close(in->first);
    scene_write(in->first, &in->a, 5);
    tow_set_interrupt_check(give_up, &calls);
    CHECK_ERROR(tow_stream_synchronize(in->first), TOW_ERROR_INTERRUPTED, "");
    tow_set_interrupt_check(give_up, &calls);
    CHECK_ERROR(tow_acquire(TOW_HOST, &(tow_use){&in->a, TOW_READ}, 1, &lease), TOW_ERROR_INTERRUPTED, "");
    CHECK_EQUAL(calls, 2);
    CHECK(scene_is_busy(&in->a, TOW_READ));
    gate_open(closed);
    CHECK_HOLDS(&in->a, 5);
}

/* The copy has queued work by then, which could still report a bad index. */
static void a_download_with_device_indices_ends_too(scene *in) {
    int calls = 0;
    uint8_t got[SCENE_BYTES];
    tow_view host = scene_wrap(in->runtime, got, NULL);
    tow_view positions = {.buffer = in->c.buffer, .item_size = 4, .rank = 1, .shape = {SCENE_BYTES}};
    tow_index index = {0, &positions};
    tow_copy_options options = {.size = sizeof options, .src_index = &index, .src_index_count = 1};
    CHECK_OK(tow_copy(&host, &in->a, in->first, &options));
    gate *closed = gate_close(in->first);
    tow_set_interrupt_check(give_up, &calls);
    CHECK_ERROR(tow_copy(&host, &in->a, in->first, &options), TOW_ERROR_INTERRUPTED, "");
    gate_open(closed);
    CHECK_OK(tow_stream_synchronize(in->first));
    tow_buffer_free(host.buffer);
}

/* Each read is short, but all of them would take seconds. */
static void a_batch_of_short_reads_ends_too(scene *in) {
    enum {
        READS = 8000,
        READ_BYTES = 4 << 20
    };
    static tow_copy_pair pairs[READS];
    FILE *file = tmpfile();
    tow_buffer *range;
    CHECK(file && ftruncate(fileno(file), READ_BYTES) == 0);
    CHECK_OK(tow_buffer_wrap_file(in->runtime, fileno(file), 0, READ_BYTES, 0, &range));
    tow_view src = buffer_bytes(range),
             dst = buffer_bytes(buffer_new(in->runtime, TOW_MEMORY_PAGEABLE, READ_BYTES, TOW_HOST));
    for (int i = 0; i < READS; i++)
        pairs[i] = (tow_copy_pair){&dst, &src};
    int calls = 0;
    tow_set_interrupt_check(give_up, &calls);
    CHECK_ERROR(tow_copy_many(pairs, READS, TOW_HOST, NULL), TOW_ERROR_INTERRUPTED, "");
    tow_buffer_free(dst.buffer);
    tow_buffer_free(range);
    CHECK(fclose(file) == 0);
}

static void a_wait_that_is_not_given_up_lasts(scene *in) {
    int calls = 0;
    gate *closed = gate_close(in->first);
    scene_write(in->first, &in->a, 6);
    tow_set_interrupt_check(carry_on, &calls);
    gate_open_soon(closed);
    CHECK_HOLDS(&in->a, 6);
    CHECK(gate_is_open(closed));
    tow_set_interrupt_check(NULL, NULL);
    gate_open(closed);
}

int main(void) {
    test_backend();
    SCENE_RUN(each_wait_ends_when_the_check_says_so);
    SCENE_RUN(a_download_with_device_indices_ends_too);
    SCENE_RUN(a_batch_of_short_reads_ends_too);
    SCENE_RUN(a_wait_that_is_not_given_up_lasts);
    return 0;
}
