#include "memory/proof.h"

#include "base/error.h"
#include "base/heap.h"
#include "layout/launch/launch.h"

#include <stdatomic.h>
#include <string.h>

enum {
    WORDS = 32,
    BYTES = WORDS * sizeof(uint64_t),
};

typedef struct proof {
    const tow__source *near;
    const tow__source *far;
    char *near_memory; /* the pattern, then room for it to come back */
    char *far_memory;
    uint64_t sent[2][WORDS];
    uint64_t written[WORDS];
    uint64_t read[WORDS];
} proof;

/* Recycled memory may still hold an earlier proof's pattern, so no two are alike. */
static void choose_pattern(proof *run) {
    static _Atomic uint64_t proofs;
    uint64_t first = atomic_fetch_add(&proofs, 1) * WORDS + 1;
    for (int i = 0; i < WORDS; i++) {
        run->sent[0][i] = (first + i) * UINT64_C(0x9e3779b97f4a7c15);
        run->sent[1][i] = ~run->sent[0][i];
    }
}

/* The driver's copy succeeds with no access at all, by staging, so only a kernel proves the grants. Copies
 * use both, so each moves half of the bytes. */
static tow_status copy_across(const proof *run, char *dst, tow__device *to, const char *src,
                              tow__device *from) {
    const tow__queue *queue = &run->near->queue;
    int64_t by_driver = queue->device->has_kernels ? BYTES / 2 : BYTES;
    TOW__TRY(tow__queue_copy_peer(queue, dst, to, src, from, (uint64_t)by_driver));
    if (by_driver == BYTES)
        return TOW_OK;
    tow__layout rest = {
        .dst = (uintptr_t)(dst + by_driver), .src = (uintptr_t)(src + by_driver), .run = BYTES - by_driver};
    tow__launch launch;
    tow__launch_copy(&rest, queue->device->processors, &launch);
    return tow__queue_launch(queue, launch.kernel, launch.blocks, launch.threads, launch.argument,
                             launch.argument_bytes);
}

static tow_status copy_both_ways(proof *run) {
    const tow__queue *queue = &run->near->queue;
    tow__device *near = run->near->device, *far = run->far->device;
    TOW__TRY(tow__source_allocate(run->near, sizeof run->sent, (void **)&run->near_memory));
    TOW__TRY(tow__source_allocate(run->far, BYTES, (void **)&run->far_memory));
    TOW__TRY(tow__queue_copy(queue, run->near_memory, run->sent, sizeof run->sent));
    TOW__TRY(copy_across(run, run->far_memory, far, run->near_memory, near));
    TOW__TRY(copy_across(run, run->near_memory + BYTES, near, run->far_memory, far));
    TOW__TRY(tow__queue_copy(queue, run->read, run->near_memory + BYTES, BYTES));
    TOW__TRY(tow__queue_synchronize(queue));
    /* The owner looks too: a write and a read that both went astray would agree with each other. */
    TOW__TRY(tow__queue_copy(&run->far->queue, run->written, run->far_memory, BYTES));
    return tow__queue_synchronize(&run->far->queue);
}

/* After a failure, copies may still be queued. Returns whether they are over. */
static bool drain(const proof *run) {
    tow__error error;
    tow__error_save(&error, TOW_ERROR_DRIVER);
    bool over = true;
    for (int i = 0; i < 2; i++) {
        tow_status status = tow__queue_synchronize(i == 0 ? &run->near->queue : &run->far->queue);
        over = over && (status == TOW_OK || status == TOW_ERROR_DEVICE_FAULT);
    }
    (void)tow__error_restore(&error);
    return over;
}

tow_status tow__proof_run(const tow__source *near, const tow__source *far, bool *out_wrong_bytes) {
    proof *run = tow__heap_allocate_zero(1, sizeof *run);
    if (!run)
        return TOW_ERROR_OUT_OF_MEMORY;
    run->near = near;
    run->far = far;
    choose_pattern(run);
    tow_status status = copy_both_ways(run);
    if (status != TOW_OK && !drain(run))
        return status; /* a leak, rather than memory that a copy may yet write */
    bool has_copied = status == TOW_OK;
    if (status == TOW_OK && memcmp(run->written, run->sent[0], BYTES) != 0)
        status = tow__fail(TOW_ERROR_DRIVER, "the driver accepted the grants, but a write did not arrive");
    if (status == TOW_OK && memcmp(run->read, run->sent[0], BYTES) != 0)
        status = tow__fail(TOW_ERROR_DRIVER, "the driver accepted the grants, but a read gave wrong bytes");
    *out_wrong_bytes = has_copied && status != TOW_OK;
    if (run->near_memory)
        tow__source_free(near, run->near_memory);
    if (run->far_memory)
        tow__source_free(far, run->far_memory);
    tow__heap_free(run);
    return status;
}
