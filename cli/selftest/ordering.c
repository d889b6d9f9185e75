/* Races between the streams of one device. */
#include "cli/selftest/checks.h"

#define ITEMS 4096

/* Long enough for work that is wrongly free to run to have done so. */
#define HEAD_START_SECONDS 0.05

/* A blocking copy that returns before an earlier fill, on a non-blocking stream, has run. */
void check_blocking_read(scene *self, rig *with) {
    tow_stream *stream = scene_stream(self, with->dst.device);
    tow_view array = scene_array(self, TOW_MEMORY_DEVICE, with->dst.device, ITEMS);
    int32_t found[ITEMS] = {0};
    scene_fill(self, &array, 0, TOW_HOST);

    /* The read blocks this thread, so the gate must open by itself. On a busy machine that can be too soon.
     */
    bool reached = false;
    for (int attempt = 0; attempt < 4 && !reached && scene_going(self); attempt++) {
        int32_t value = 42 + attempt;
        scene_close_gate(self, stream, HEAD_START_SECONDS * (1 << 2 * attempt));
        scene_fill(self, &array, value, stream);
        reached = scene_stays_pending(self, stream, 0) && scene_gate_is_closed(self);
        if (scene_going(self))
            scene_require(self, tow_memcpy(self->runtime, found, tow_view_address(&array), sizeof found, 0));
        for (int index = 0; index < ITEMS && scene_going(self); index++) {
            if (found[index] != value)
                scene_end(self, VERDICT_FAILED,
                          "a blocking read gave %d, and missed the fill with %d before it", found[index],
                          value);
        }
    }
    if (reached)
        scene_end(self, VERDICT_PASSED, "the read began while the fill was held back, and saw it");
    else
        scene_end(self, VERDICT_SKIPPED, "the fill could not be held back until the read began");
}

/* Allocates with the pool limited to what it holds, which leaves only the block that was just freed. */
static tow_buffer *take_freed_block(scene *self, int32_t device, tow_stream *user) {
    tow_pool_info pool = {.size = sizeof pool};
    tow_buffer *buffer = NULL;
    if (!scene_going(self) ||
        !scene_require(self, tow_pool_trim(self->runtime, TOW_MEMORY_DEVICE, device, 0)) ||
        !scene_require(self, tow_pool_query(self->runtime, TOW_MEMORY_DEVICE, device, &pool)) ||
        !scene_require(self, tow_pool_set_limit(self->runtime, TOW_MEMORY_DEVICE, device,
                                                pool.used_bytes + pool.pending_bytes + pool.cached_bytes)))
        return NULL;
    scene_require(self, tow_buffer_allocate(self->runtime, TOW_MEMORY_DEVICE, device, sizeof(int32_t) * ITEMS,
                                            user, &buffer));
    scene_require(self, tow_pool_set_limit(self->runtime, TOW_MEMORY_DEVICE, device, pool.limit_bytes));
    return buffer;
}

/* A free that waits only for a buffer's latest use, because one event was recorded again for each. */
void check_free_under_readers(scene *self, rig *with) {
    int32_t device = with->dst.device;
    tow_stream *slow = scene_stream(self, device);
    tow_stream *fast = scene_stream(self, device);
    tow_stream *next_owner = scene_stream(self, device);
    tow_view array = scene_array(self, TOW_MEMORY_DEVICE, device, ITEMS);
    tow_view slow_result = scene_array(self, TOW_MEMORY_DEVICE, device, ITEMS / 2);
    tow_view fast_result = scene_array(self, TOW_MEMORY_DEVICE, device, ITEMS / 2);
    tow_view low = array;
    low.shape[0] = ITEMS / 2;
    tow_view high = low;
    high.offset = sizeof(int32_t) * ITEMS / 2;
    scene_fill(self, &array, 1, TOW_HOST);
    if (!scene_going(self))
        return;
    void *address = tow_view_address(&array);

    scene_close_gate(self, slow, GATE_PATIENCE_SECONDS);
    scene_copy(self, &slow_result, &low, slow);
    scene_fill(self, &high, 2, slow);
    scene_copy(self, &fast_result, &low, fast);
    bool overtook = !scene_stays_pending(self, fast, GATE_PATIENCE_SECONDS / 4);
    scene_free_array(self, &array);
    array.buffer = take_freed_block(self, device, next_owner);
    bool reused = array.buffer && tow_buffer_address(array.buffer) == address;
    scene_fill(self, &array, 3, next_owner);
    scene_stays_pending(self, next_owner, HEAD_START_SECONDS);
    bool pending = scene_stays_pending(self, slow, 0) && scene_gate_is_closed(self);
    scene_open_gate(self);

    scene_expect(self, &slow_result, 1, "what the first stream read from the freed array");
    scene_expect(self, &fast_result, 1, "what the second stream read from the freed array");
    scene_expect(self, &array, 3, "the array that took its place");
    tow_buffer_free(array.buffer);
    if (!pending)
        scene_end(self, VERDICT_SKIPPED,
                  "the first stream could not be held back until the block was reused");
    else if (!overtook)
        scene_end(self, VERDICT_SKIPPED, "the second stream did not overtake the first");
    else if (!reused)
        scene_end(self, VERDICT_SKIPPED, "the freed block was not reused");
    else
        scene_end(self, VERDICT_PASSED,
                  "the block was reused while an overtaken stream still had work on it");
}
