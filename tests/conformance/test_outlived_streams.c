/* Towpath's events outlive the state of the stream that they were recorded on. Polling them must neither harm
 * a capture that the stream has begun since, nor read a stream that is gone. ROCm 6.2 to 7.2 would do both.
 */
#include "support/scene.h"

static void test_polling_spares_a_later_capture(scene *in) {
    tow_ticket *ticket;
    scene_write(in->first, &in->a, 1);
    CHECK_OK(tow_ticket_create(in->first, &ticket));
    native_capture_begin(in->first);
    scene_read(in->second, &in->b, &in->a);
    tow_status status = tow_ticket_poll(ticket);
    CHECK(status == TOW_OK || status == TOW_BUSY);
    CHECK_OK(tow_ticket_wait(ticket, TOW_HOST));
    tow_stream_info info = {.size = sizeof info};
    CHECK_OK(tow_stream_query(in->first, &info));
    CHECK_EQUAL(info.flags, TOW_STREAM_CAPTURING);
    native_graph_destroy(native_capture_end(in->first));
    CHECK_OK(tow_stream_query(in->first, &info));
    CHECK_EQUAL(info.flags, 0);
    tow_ticket_free(ticket);
    CHECK_HOLDS(&in->b, 1);
}

static void test_polling_after_the_stream_is_destroyed(scene *in) {
    void *native = native_stream_create(in->first);
    tow_stream *wrapped;
    CHECK_OK(tow_stream_wrap(in->runtime, 0, native, &wrapped));
    scene_write(wrapped, &in->a, 2);
    tow_stream_free(wrapped);
    native_stream_destroy(native);
    CHECK_HOLDS(&in->a, 2);
}

int main(void) {
    test_backend();
    SCENE_RUN(test_polling_spares_a_later_capture);
    SCENE_RUN(test_polling_after_the_stream_is_destroyed);
    return 0;
}
