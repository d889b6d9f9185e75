/* Pools: which block an allocation gets, when it waits, limits, trimming and the figures. */
#include "support/buffers.h"

#define BLOCK (64 * KIB)

static const tow_memory memories[] = {TOW_MEMORY_DEVICE, TOW_MEMORY_PINNED, TOW_MEMORY_PAGEABLE};

static void every_memory_gives_aligned_buffers(scene *in) {
    const uint64_t sizes[] = {0, 1, 257, 100000, 5 * MIB + 1};
    for (int m = 0; m < 3; m++) {
        for (int s = 0; s < 5; s++) {
            tow_buffer *buffer = buffer_new(in->runtime, memories[m], sizes[s], NULL);
            tow_buffer_info info = {.size = sizeof info};
            CHECK_OK(tow_buffer_query(buffer, &info));
            CHECK(info.address && (uintptr_t)info.address % 256 == 0 &&
                  info.address == tow_buffer_address(buffer));
            CHECK(info.bytes == sizes[s] && info.memory == memories[m] && info.backend == test_backend());
            CHECK_EQUAL(info.device, memories[m] == TOW_MEMORY_DEVICE ? 0 : -1);
            if (memories[m] != TOW_MEMORY_PAGEABLE || native_platform_in_use() == NATIVE_CPU)
                CHECK_OK(tow_buffer_reach(buffer, 0));
            else
                CHECK_ERROR(tow_buffer_reach(buffer, 0), TOW_ERROR_UNREACHABLE, "pageable");
            CHECK_ERROR(tow_buffer_reach(buffer, 63), TOW_ERROR_UNREACHABLE, "device 63 is not enrolled");
            tow_buffer_free(buffer);
        }
    }
}

static void bad_requests_are_refused(scene *in) {
    tow_buffer *buffer = NULL;
    tow_pool_info info = {.size = sizeof info};
    tow_runtime *runtime = in->runtime;
    CHECK_ERROR(tow_buffer_allocate(runtime, 0, 0, 1, NULL, &buffer), TOW_ERROR_ARGUMENT, "memory is 0");
    CHECK_ERROR(tow_buffer_allocate(runtime, TOW_MEMORY_DEVICE, -1, 1, NULL, &buffer), TOW_ERROR_UNAVAILABLE,
                "device -1");
    CHECK_ERROR(tow_buffer_allocate(runtime, TOW_MEMORY_DEVICE, 64, 1, NULL, &buffer), TOW_ERROR_UNAVAILABLE,
                "device 64");
    CHECK_ERROR(tow_buffer_allocate(runtime, TOW_MEMORY_DEVICE, 0, 1, NULL, NULL), TOW_ERROR_ARGUMENT,
                "out_buffer");
    CHECK_ERROR(tow_buffer_allocate(runtime, TOW_MEMORY_PAGEABLE, 0, UINT64_MAX, NULL, &buffer),
                TOW_ERROR_OUT_OF_MEMORY, "18446744073709551615");
    CHECK_ERROR(tow_buffer_allocate(runtime, TOW_MEMORY_PINNED, 0, UINT64_C(1) << 47, NULL, &buffer),
                TOW_ERROR_OUT_OF_MEMORY, "its limit is");
    CHECK_ERROR(tow_buffer_allocate(runtime, TOW_MEMORY_DEVICE, 0, UINT64_C(1) << 47, NULL, &buffer),
                TOW_ERROR_OUT_OF_MEMORY, "device 0");
    CHECK(!buffer);
    CHECK_ERROR(tow_pool_query(runtime, 9, 0, &info), TOW_ERROR_ARGUMENT, "memory is 9");
    CHECK_ERROR(tow_pool_query(runtime, TOW_MEMORY_PINNED, 0, NULL), TOW_ERROR_ARGUMENT, "info is null");
    CHECK_ERROR(tow_pool_set_limit(runtime, TOW_MEMORY_DEVICE, 63, 0), TOW_ERROR_UNAVAILABLE, "device 63");
    CHECK_ERROR(tow_pool_trim(runtime, 0, 0, 0), TOW_ERROR_ARGUMENT, "memory is 0");
    CHECK_ERROR(tow_buffer_query(NULL, &(tow_buffer_info){.size = 8}), TOW_ERROR_ARGUMENT, "buffer is null");
    CHECK_ERROR(tow_buffer_reach(NULL, 0), TOW_ERROR_ARGUMENT, "buffer is null");
    tow_buffer_free(NULL);
    tow_buffer_free(buffer_new(runtime, TOW_MEMORY_DEVICE, 1, NULL));
}

static void figures_follow_a_block(scene *in) {
    tow_pool_info start = pool_figures(in->runtime, TOW_MEMORY_DEVICE);
    tow_buffer *buffer = buffer_new(in->runtime, TOW_MEMORY_DEVICE, BLOCK - 1, NULL);
    tow_buffer_retain(buffer);
    tow_buffer_free(buffer);
    tow_pool_info now = pool_figures(in->runtime, TOW_MEMORY_DEVICE);
    CHECK(now.used_bytes == start.used_bytes + BLOCK && now.allocations == start.allocations + 1);
    CHECK(now.cache_hits == start.cache_hits && now.peak_bytes >= now.used_bytes && now.limit_bytes == 0);

    gate *held = gate_close(in->first);
    buffer_free_pending(buffer, in->first);
    now = pool_figures(in->runtime, TOW_MEMORY_DEVICE);
    CHECK(now.used_bytes == start.used_bytes && now.pending_bytes == BLOCK);
    CHECK_EQUAL(runtime_waiting(in->runtime), 1);
    CHECK_OK(tow_pool_trim(in->runtime, TOW_MEMORY_DEVICE, 0, 0));
    CHECK_EQUAL(pool_figures(in->runtime, TOW_MEMORY_DEVICE).pending_bytes, BLOCK);
    gate_open(held);

    CHECK_OK(tow_stream_synchronize(in->first));
    CHECK_EQUAL(runtime_waiting(in->runtime), 0);
    now = pool_figures(in->runtime, TOW_MEMORY_DEVICE);
    CHECK(now.pending_bytes == 0 && now.cached_bytes == BLOCK);
}

static void the_cache_makes_no_driver_call(scene *in) {
    gate *held = gate_close(in->first);
    void *address = buffer_free_pending(buffer_new(in->runtime, TOW_MEMORY_DEVICE, BLOCK, NULL), in->first);
    uint64_t hits = pool_figures(in->runtime, TOW_MEMORY_DEVICE).cache_hits, calls = simulator_counts().calls;
    for (int i = 0; i < 100; i++) {
        tow_buffer *buffer = buffer_new(in->runtime, TOW_MEMORY_DEVICE, BLOCK - (uint64_t)i, in->first);
        CHECK(tow_buffer_address(buffer) == address);
        tow_buffer_free(buffer);
    }
    CHECK_EQUAL(simulator_counts().calls, calls);
    CHECK_EQUAL(pool_figures(in->runtime, TOW_MEMORY_DEVICE).cache_hits, hits + 100);
    gate_open(held);
}

static void a_fresh_block_is_not_behind_stalled_work(scene *in) {
    gate *held = gate_close(in->first);
    void *stalled =
        buffer_free_pending(buffer_new(in->runtime, TOW_MEMORY_DEVICE, SCENE_BYTES, NULL), in->first);
    tow_stream *hints[] = {in->second, NULL};
    for (int i = 0; i < 2; i++) {
        tow_view fresh = scene_allocate(in, TOW_MEMORY_DEVICE, 0, hints[i]);
        CHECK(tow_view_address(&fresh) != stalled && !scene_is_busy(&fresh, TOW_WRITE));
        scene_write(in->second, &fresh, 7);
        CHECK_HOLDS(&fresh, 7);
        tow_buffer_free(fresh.buffer);
    }
    tow_buffer *large = buffer_new(in->runtime, TOW_MEMORY_DEVICE, 96 * MIB, in->first);
    tow_view view = buffer_bytes(large);
    CHECK(!scene_is_busy(&view, TOW_WRITE) && gate_holds(in->first));
    tow_buffer_free(large);
    gate_open(held);
}

static void a_block_passes_its_uses_to_its_next_owner(scene *in) {
    CHECK_OK(tow_pool_trim(in->runtime, TOW_MEMORY_DEVICE, 0, 0));
    CHECK_OK(tow_pool_set_limit(in->runtime, TOW_MEMORY_DEVICE, 0,
                                pool_figures(in->runtime, TOW_MEMORY_DEVICE).used_bytes));
    scene_write(in->first, &in->a, 1);
    gate *held = gate_close(in->first);
    scene_read(in->first, &in->b, &in->a);
    void *address = tow_view_address(&in->a);
    tow_buffer_free(in->a.buffer);

    in->a = scene_allocate(in, TOW_MEMORY_DEVICE, 0, in->second);
    CHECK(tow_view_address(&in->a) == address);
    scene_write(in->second, &in->a, 2);
    CHECK(gate_holds(in->second));
    gate_open(held);
    CHECK_HOLDS(&in->b, 1);
    CHECK_HOLDS(&in->a, 2);
}

static void a_limit_is_kept_and_idle_blocks_make_room(void) {
    for (int m = 0; m < 3; m++) {
        tow_runtime *runtime =
            runtime_open((tow_runtime_options){.device_limit = 4 * BLOCK, .pinned_limit = 4 * BLOCK});
        if (memories[m] == TOW_MEMORY_PAGEABLE)
            CHECK_OK(tow_pool_set_limit(runtime, memories[m], 0, 4 * BLOCK));
        tow_buffer *buffers[4], *refused = NULL;
        for (int i = 0; i < 4; i++)
            buffers[i] = buffer_new(runtime, memories[m], BLOCK, NULL);
        CHECK_ERROR(tow_buffer_allocate(runtime, memories[m], 0, 1, NULL, &refused), TOW_ERROR_OUT_OF_MEMORY,
                    "its limit is 262144 bytes");
        for (int i = 1; i < 4; i++)
            tow_buffer_free(buffers[i]);
        tow_buffer_free(buffer_new(runtime, memories[m], 2 * BLOCK, NULL));
        tow_pool_info info = pool_figures(runtime, memories[m]);
        CHECK(info.peak_bytes == 4 * BLOCK && info.limit_bytes == 4 * BLOCK &&
              info.cached_bytes == 3 * BLOCK);

        CHECK_OK(tow_pool_trim(runtime, memories[m], 0, 2 * BLOCK));
        CHECK_EQUAL(pool_figures(runtime, memories[m]).cached_bytes, 2 * BLOCK);
        CHECK_OK(tow_pool_set_limit(runtime, memories[m], 0, 1));
        info = pool_figures(runtime, memories[m]);
        CHECK(info.used_bytes == BLOCK && info.cached_bytes == 0);
        CHECK_OK(tow_pool_set_limit(runtime, memories[m], 0, 0));
        tow_buffer_free(buffer_new(runtime, memories[m], 8 * BLOCK, NULL));
        tow_buffer_free(buffers[0]);
        CHECK_OK(tow_close(runtime));
    }
}

/* The pending block is of another size, so only its end can make room. */
static void check_allocation_waits(tow_runtime_options options, uint64_t pending_bytes) {
    tow_runtime *runtime = runtime_open(options);
    tow_stream *stream = runtime_stream(runtime, 0);
    tow_buffer *first = buffer_new(runtime, TOW_MEMORY_DEVICE, pending_bytes, NULL);
    gate *held = gate_close(stream);
    buffer_free_pending(first, stream);
    gate_open_soon(held);
    tow_buffer_free(buffer_new(runtime, TOW_MEMORY_DEVICE, pending_bytes / 2, NULL));
    CHECK(gate_is_open(held));
    gate_open(held);
    tow_stream_free(stream);
    CHECK_OK(tow_close(runtime));
}

static void allocation_waits_for_pending_frees_when_it_must(void) {
    check_allocation_waits((tow_runtime_options){.device_limit = BLOCK}, BLOCK);
    check_allocation_waits((tow_runtime_options){.pending_free_limit = BLOCK - 1}, BLOCK);
    if (native_simulator()) {
        simulator_configure("memory=64M");
        check_allocation_waits((tow_runtime_options){0}, 48 * MIB);
        simulator_configure("memory=8G");
    }
}

static void an_exhausted_device_recovers(scene *in) {
    if (!native_simulator())
        return;
    enum {
        MOST = 64
    };
    simulator_configure("memory=64M");
    tow_buffer *buffers[MOST];
    int count = 0;
    while (count < MOST &&
           tow_buffer_allocate(in->runtime, TOW_MEMORY_DEVICE, 0, 4 * MIB, NULL, &buffers[count]) == TOW_OK)
        count++;
    CHECK(count >= 8 && count <= 16);
    CHECK_ERROR(tow_buffer_allocate(in->runtime, TOW_MEMORY_DEVICE, 0, 4 * MIB, NULL, &buffers[count]),
                TOW_ERROR_OUT_OF_MEMORY, "is out of memory for 4194304 more");
    while (count > 0)
        tow_buffer_free(buffers[--count]);
    tow_buffer_free(buffer_new(in->runtime, TOW_MEMORY_DEVICE, 32 * MIB, NULL));
    simulator_configure("memory=8G");
}

static void pinned_memory_is_not_freed_behind_the_callers_back(scene *in) {
    for (uint64_t bytes = MIB + 1; bytes < 8 * MIB; bytes += bytes / 3) {
        uint64_t used = pool_figures(in->runtime, TOW_MEMORY_PINNED).used_bytes;
        tow_buffer *buffer = buffer_new(in->runtime, TOW_MEMORY_PINNED, bytes, NULL);
        CHECK(pool_figures(in->runtime, TOW_MEMORY_PINNED).used_bytes - used <= bytes + bytes / 8);
        tow_buffer_free(buffer);
        CHECK_EQUAL(runtime_waiting(in->runtime), 0);
    }
    tow_pool_info info = pool_figures(in->runtime, TOW_MEMORY_PINNED);
    CHECK(info.limit_bytes > 0 && info.used_bytes + info.cached_bytes == info.peak_bytes);
}

static void a_caller_that_never_waits_uses_bounded_memory(scene *in) {
    /* Declared after the fact and all on one mark, so that a real driver's queue cannot fill. */
    enum {
        BATCH = 500,
        BATCHES = 20
    };
    static tow_view views[BATCH];
    tow_use uses[BATCH];
    gate *held = gate_close(in->first);
    for (int batch = 0; batch < BATCHES; batch++) {
        for (int i = 0; i < BATCH; i++) {
            views[i] = buffer_bytes(buffer_new(in->runtime, TOW_MEMORY_DEVICE, 256, NULL));
            uses[i] = (tow_use){&views[i], TOW_WRITE};
        }
        CHECK_OK(tow_record(in->first, uses, BATCH));
        for (int i = 0; i < BATCH; i++)
            tow_buffer_free(views[i].buffer);
    }
    CHECK(runtime_waiting(in->runtime) < BATCH * BATCHES / 2);
    gate_open(held);
}

int main(void) {
    test_backend();
    SCENE_RUN(every_memory_gives_aligned_buffers);
    SCENE_RUN(bad_requests_are_refused);
    SCENE_RUN(figures_follow_a_block);
    SCENE_RUN(the_cache_makes_no_driver_call);
    SCENE_RUN(a_fresh_block_is_not_behind_stalled_work);
    SCENE_RUN(a_block_passes_its_uses_to_its_next_owner);
    TEST_RUN(a_limit_is_kept_and_idle_blocks_make_room);
    TEST_RUN(allocation_waits_for_pending_frees_when_it_must);
    SCENE_RUN(an_exhausted_device_recovers);
    SCENE_RUN(pinned_memory_is_not_freed_behind_the_callers_back);
    SCENE_RUN(a_caller_that_never_waits_uses_bounded_memory);
    return 0;
}
