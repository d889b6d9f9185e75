/* A conversion is cut into boxes. Where its rows are dense, a box converts from end to end. Otherwise a plain
 * copy first packs the box's source in the destination's order, and if need be another unpacks the result. */
#include "host/convert.h"

#include "base/heap.h"
#include "host/convert_rows.h"
#include "host/copy.h"
#include "host/plan.h"
#include "host/workers.h"
#include "layout/chunk.h"

#include <stdatomic.h>

enum {
    BOX_BYTES = 256 << 10, /* a box stays in the second-level cache */
    MINOR_RUN_BYTES = 512,
    SPARE_BOX_BYTES = 512, /* on the stack, when the heap has nothing */
    DENSE_ROW_ITEMS = 64,  /* shorter rows are packed */
};

typedef struct job {
    const tow__transfer *transfer;
    tow__index_fault *fault;
    tow__chain chain;
    tow__chunking chunking;
    bool stream;
    bool guarded;         /* a position may be left out because of its source index */
    unsigned char *slots; /* two for each thread; null if the rows are dense */
    _Atomic int64_t next_box;
    tow__lookup guards[TOW_MAX_RANK];
} job;

/* The program may have told this thread to flush small numbers to zero, or to round another way. */
#if defined(__x86_64__)
static uint64_t set_float_mode(uint64_t mode) {
    uint32_t old = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr((uint32_t)mode);
    return old;
}
static const uint64_t STANDARD_FLOAT_MODE = 0x1f80;
#else
static uint64_t set_float_mode(uint64_t mode) {
    uint64_t old;
    __asm__ volatile("mrs %0, fpcr\n\tmsr fpcr, %1" : "=&r"(old) : "r"(mode) : "memory");
    return old;
}
static const uint64_t STANDARD_FLOAT_MODE = 0;
#endif

static void copy_part(const job *all, const tow__transfer *part, uint32_t flags) {
    if (part->layout.count > 0)
        tow__host_copy_indexed(&part->layout, all->fault, 1, flags);
    else
        tow__host_copy(&part->layout.inner, 1, flags);
}

static void convert_box(const job *all, const tow__box *box, unsigned char *slots) {
    const tow__transfer *transfer = all->transfer;
    const tow__lookup *guards = all->guarded ? all->guards : NULL;
    tow__slot packed = {(uintptr_t)slots, all->chunking.packing}, converted = packed;
    tow__transfer part;
    if (slots) {
        tow__box_transfer(transfer, box, (tow__box_move){&packed, NULL, NULL, TOW__BEFORE_CONVERSION}, &part);
        copy_part(all, &part, 0);
    }
    tow__box_transfer(transfer, box, (tow__box_move){NULL, slots ? &packed : NULL, guards, TOW__CONVERTS},
                      &part);
    if (!slots || tow__dense_row_items(&part) >= DENSE_ROW_ITEMS) {
        tow__convert_rows(&all->chain, &part, all->stream);
        return;
    }
    converted.address += (uint64_t)all->chunking.slot_bytes;
    tow__box_transfer(transfer, box, (tow__box_move){&converted, &packed, NULL, TOW__CONVERTS}, &part);
    tow__convert_rows(&all->chain, &part, false);
    tow__box_transfer(transfer, box, (tow__box_move){NULL, &converted, guards, TOW__AFTER_CONVERSION}, &part);
    copy_part(all, &part, all->stream ? TOW__HOST_STREAM : 0);
}

static void convert_boxes(void *context, int64_t thread) {
    job *all = context;
    uint64_t mode = set_float_mode(STANDARD_FLOAT_MODE);
    for (int64_t number; (number = atomic_fetch_add(&all->next_box, 1)) < all->chunking.count;) {
        tow__box box;
        tow__chunking_box(&all->chunking, &all->transfer->layout, number, &box);
        convert_box(all, &box, all->slots ? all->slots + 2 * thread * all->chunking.slot_bytes : NULL);
    }
    set_float_mode(mode);
    if (all->stream)
        tow__loops_current()->fence();
}

void tow__host_convert(const tow__transfer *transfer, tow__index_fault *fault, uint32_t threads,
                       uint32_t flags) {
    const tow__indexed_layout *layout = &transfer->layout;
    const tow__packing packing = {.like_dst = true};
    int64_t bytes = tow__transfer_widest_bytes(transfer), row = tow__dense_row_items(transfer);
    job all = {.transfer = transfer,
               .fault = fault,
               .stream = tow__host_should_stream(tow__indexed_layout_bytes(layout), flags)};
    tow__chain_make(&transfer->conversion, &all.chain);
    tow__chunking_fit(transfer, packing, MINOR_RUN_BYTES, BOX_BYTES, &all.chunking);
    threads = tow__host_thread_count(bytes, BOX_BYTES, threads);
    for (int i = 0; i < layout->count; i++) {
        all.guards[i] = layout->axes[i].src;
        all.guards[i].check_only = 1;
        all.guarded |= fault || all.guards[i].skips;
        /* Of the positions that name one destination, the last must win. */
        threads = layout->axes[i].dst.address ? 1 : threads;
    }

    bool is_dense =
        row >= DENSE_ROW_ITEMS || (row > 0 && row * layout->inner.run == tow__layout_bytes(&layout->inner));
    unsigned char spare[2 * SPARE_BOX_BYTES];
    all.slots = is_dense ? NULL : tow__heap_allocate(2 * (size_t)threads, (size_t)all.chunking.slot_bytes);
    unsigned char *allocated = all.slots;
    if (!is_dense && !allocated) {
        tow__chunking_fit(transfer, packing, 1, SPARE_BOX_BYTES, &all.chunking);
        all.slots = spare;
        threads = 1;
    }
    tow__workers_run(threads, threads, convert_boxes, &all);
    tow__heap_free(allocated);
}
