/* How staging is shared between streams. No public call hands it out, so this calls the layer itself. */
#include "memory/allocate.h"
#include "support/buffers.h"

#define LIMIT MIB

typedef struct stage {
    tow_runtime *runtime;
    tow_stream *streams[3];
} stage;

static tow_status try_take(const stage *on, int user, uint64_t least, uint64_t most, uint32_t flags,
                           tow_buffer **out_buffer) {
    return tow__staging_take(on->runtime, TOW_MEMORY_DEVICE, 0, least, most, on->streams[user]->queue.id,
                             flags, out_buffer);
}

static tow_buffer *take(const stage *on, int user, uint64_t least, uint64_t most, uint32_t flags) {
    tow_buffer *buffer;
    CHECK_OK(try_take(on, user, least, most, flags, &buffer));
    CHECK(buffer->bytes >= least && buffer->bytes <= most);
    return buffer;
}

static bool is_busy(tow_buffer *buffer) {
    tow_view view = buffer_bytes(buffer);
    return scene_is_busy(&view, TOW_WRITE);
}

static void a_stalled_stream_reuses_its_own(const stage *on) {
    gate *held = gate_close(on->streams[0]);
    void *first = buffer_free_pending(take(on, 0, 4 * KIB, LIMIT, 0), on->streams[0]);
    for (uint64_t most = LIMIT; most >= 4 * KIB; most /= 2)
        CHECK(buffer_free_pending(take(on, 0, 4 * KIB, most, 0), on->streams[0]) == first);
    CHECK_EQUAL(pool_figures(on->runtime, TOW_MEMORY_DEVICE).staging_bytes, LIMIT / 2);
    gate_open(held);
}

static void stalled_streams_starve_nobody(const stage *on) {
    gate *held[2];
    for (int user = 0; user < 2; user++) {
        held[user] = gate_close(on->streams[user]);
        for (uint64_t most = 4 * KIB; most <= 4 * LIMIT; most += most / 2)
            buffer_free_pending(take(on, user, 4 * KIB, most, 0), on->streams[user]);
    }
    tow_buffer *buffer = take(on, 2, 4 * KIB, LIMIT, TOW__STAGING_FOR_HOST);
    CHECK(!is_busy(buffer) && buffer->bytes >= LIMIT / 32);
    tow_buffer_free(buffer);
    gate_open(held[0]);
    gate_open(held[1]);
}

static void the_host_gets_idle_blocks_up_to_its_share(const stage *on) {
    const uint32_t flags = TOW__STAGING_FOR_HOST | TOW__STAGING_TRY;
    gate *held = gate_close(on->streams[0]);
    tow_buffer *buffer;
    for (int i = 0; i < 16; i++) {
        buffer = take(on, 0, LIMIT / 64, LIMIT / 64, flags);
        CHECK(!is_busy(buffer));
        buffer_free_pending(buffer, on->streams[0]);
    }
    CHECK_EQUAL(try_take(on, 0, LIMIT / 64, LIMIT / 64, flags, &buffer), TOW_BUSY);
    tow_buffer_free(take(on, 1, LIMIT / 64, LIMIT / 64, flags));
    gate_open(held);
}

static void with_none_left_it_waits_for_whoever_finishes(const stage *on) {
    gate *held[2];
    for (int user = 0; user < 2; user++) {
        held[user] = gate_close(on->streams[user]);
        buffer_free_pending(take(on, user, LIMIT / 2, LIMIT / 2, 0), on->streams[user]);
    }
    gate_open_soon(held[1]);
    tow_buffer *buffer = take(on, 2, 4 * KIB, LIMIT, 0);
    CHECK(gate_is_open(held[1]) && !is_busy(buffer) && gate_holds(on->streams[0]));
    tow_buffer_free(buffer);
    gate_open(held[0]);
    gate_open(held[1]);
}

static void a_tight_pool_gives_less_or_refuses(const stage *on) {
    tow_buffer *buffer;
    CHECK_ERROR(try_take(on, 0, LIMIT, LIMIT, 0, &buffer), TOW_ERROR_OUT_OF_MEMORY,
                "staging_limit is 1048576");
    CHECK_OK(tow_pool_set_limit(on->runtime, TOW_MEMORY_DEVICE, 0, 20 * KIB));
    CHECK_ERROR(try_take(on, 0, 32 * KIB, LIMIT, 0, &buffer), TOW_ERROR_OUT_OF_MEMORY, "its limit is 20480");
    gate *held = gate_close(on->streams[0]);
    for (int i = 0; i < 4; i++) {
        buffer = take(on, 0, 16 * KIB, LIMIT, 0);
        CHECK_EQUAL(buffer->bytes, 16 * KIB);
        buffer_free_pending(buffer, on->streams[0]);
    }
    gate_open(held);
}

static void run(const char *name, void (*test)(const stage *)) {
    puts(name);
    stage on = {.runtime = runtime_open((tow_runtime_options){.staging_limit = LIMIT})};
    for (int i = 0; i < 3; i++)
        on.streams[i] = runtime_stream(on.runtime, 0);
    test(&on);
    for (int i = 0; i < 3; i++) {
        CHECK_OK(tow_stream_synchronize(on.streams[i]));
        tow_stream_free(on.streams[i]);
    }
    tow_pool_info info = pool_figures(on.runtime, TOW_MEMORY_DEVICE);
    CHECK(info.staging_bytes == 0 && info.used_bytes == 0);
    CHECK(info.staging_peak_bytes > 0 && info.staging_peak_bytes <= LIMIT);
    CHECK_OK(tow_close(on.runtime));
}

#define STAGE_RUN(test) run(#test, test)

int main(void) {
    test_backend();
    STAGE_RUN(a_stalled_stream_reuses_its_own);
    STAGE_RUN(stalled_streams_starve_nobody);
    STAGE_RUN(the_host_gets_idle_blocks_up_to_its_share);
    STAGE_RUN(with_none_left_it_waits_for_whoever_finishes);
    STAGE_RUN(a_tight_pool_gives_less_or_refuses);
    return 0;
}
