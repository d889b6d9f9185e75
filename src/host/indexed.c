/* Gathers and scatters. Indices become lists of offsets, a batch at a time, so that runs can be fetched
 * ahead. No two threads ever write the same byte, so repeated indices are no race. */
#include "base/error.h"
#include "host/copy.h"
#include "host/plan.h"
#include "host/workers.h"
#include "layout/simplify.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A run this long has enough whole lines to stream, even if it shares the two at its ends. */
    STREAMED_RUN_BYTES = 512,
    /* Threads own the destination of a scatter in blocks of about this size, so that they share few lines. */
    OWNED_BYTES = 4096,
    /* With this much at each position, the threads share each position rather than take whole ones. */
    SHARED_POSITION_BYTES = 4 << 20,
};

typedef struct indexed_copy {
    tow__layout inner; /* what is moved at each position of `axes` */
    tow__host_plan plan;
    uint32_t inner_threads;
    bool stream;
    int count;
    tow__indexed_axis axes[TOW_MAX_RANK]; /* by rising destination stride */
    int shared;                           /* the axis on which tasks divide the work */
    int64_t tasks;
    bool owned; /* they divide it by destination, not by position */
    tow__index_fault *fault;
    atomic_flag fault_taken;
} indexed_copy;

typedef struct task {
    indexed_copy *copy;
    int64_t index;
    tow__pattern batch;
} task;

static inline int64_t read_index(const tow__lookup *lookup, int64_t position) {
    const void *address = (const void *)(lookup->address + (uint64_t)(position * lookup->stride));
    int32_t narrow;
    int64_t wide;
    if (lookup->item_size == sizeof narrow) {
        memcpy(&narrow, address, sizeof narrow);
        return narrow;
    }
    memcpy(&wide, address, sizeof wide);
    return wide;
}

/* Counts a negative index from the end. The result is `limit` or more for a bad one. */
static inline uint64_t wrap_index(int64_t value, int64_t limit) {
    return (uint64_t)(value + (value < 0 ? limit : 0));
}

static inline bool is_padding(const tow__lookup *lookup, int64_t value) {
    return lookup->skips && value == lookup->skip;
}

/* How many indices at the start of a dense array are good, in whole blocks. With no branch, a block is
 * vectorised. */
static inline int64_t count_good(tow__lookup dense, int32_t item_size, int64_t count) {
    enum {
        BLOCK = 64
    };
    dense.stride = dense.item_size = item_size;
    int64_t position = 0;
    for (; position + BLOCK <= count; position += BLOCK) {
        uint64_t signs = 0, limit = (uint64_t)dense.limit;
        for (int i = 0; i < BLOCK; i++) {
            uint64_t value = (uint64_t)read_index(&dense, position + i);
            signs |= (value + limit) | (limit - 1 - value);
        }
        if (signs >> 63)
            break;
    }
    return position;
}

tow_status tow__host_check_lookup(const tow__lookup *lookup, int64_t count, const char *side) {
    int64_t position = 0;
    if (lookup->address && lookup->stride == lookup->item_size)
        position = lookup->stride == 8 ? count_good(*lookup, 8, count) : count_good(*lookup, 4, count);
    for (; lookup->address && position < count; position++) {
        int64_t value = read_index(lookup, position);
        if (wrap_index(value, lookup->limit) >= (uint64_t)lookup->limit && !is_padding(lookup, value))
            return tow__fail(TOW_ERROR_INDEX,
                             "index %" PRId64 " at position %" PRId64
                             " is out of range for axis %d of %s, which has extent %" PRId64,
                             value, lookup->first + position, lookup->axis, side, lookup->limit);
    }
    return TOW_OK;
}

static __attribute__((cold)) void report(indexed_copy *copy, int64_t value, int64_t position, int32_t axis,
                                         bool in_dst) {
    if (copy->fault && !atomic_flag_test_and_set(&copy->fault_taken))
        *copy->fault =
            (tow__index_fault){value, (uint64_t)position << 8 | (uint64_t)axis << 2 | in_dst << 1 | 1};
}

/* What `position` stands for on one side, or -1 for a bad index or padding. */
static inline int64_t look_up(indexed_copy *copy, const tow__lookup *lookup, int64_t position, bool in_dst) {
    if (!lookup->address)
        return position;
    int64_t value = read_index(lookup, position);
    if (is_padding(lookup, value))
        return -1;
    uint64_t index = wrap_index(value, lookup->limit);
    if (index < (uint64_t)lookup->limit)
        return lookup->check_only ? position : (int64_t)index;
    report(copy, value, lookup->first + position, lookup->axis, in_dst);
    return -1;
}

static inline __attribute__((always_inline)) bool list_indices(int64_t *offsets, tow__lookup lookup,
                                                               int32_t item_size, int64_t stride,
                                                               int64_t first, int64_t count) {
    lookup.item_size = item_size;
    for (int64_t i = 0; i < count; i++) {
        uint64_t index = wrap_index(read_index(&lookup, first + i), lookup.limit);
        if (index >= (uint64_t)lookup.limit)
            return false;
        offsets[i] = (int64_t)index * stride;
    }
    return true;
}

/* One side's offsets for `count` positions, quickly. Gives up at a bad index, and if there may be padding. */
static bool list_side(int64_t *offsets, const tow__lookup *lookup, int64_t stride, int64_t first,
                      int64_t count) {
    if (lookup->address && lookup->skips)
        return false;
    if (lookup->address &&
        !(lookup->item_size == 4 ? list_indices(offsets, *lookup, 4, stride, first, count)
                                 : list_indices(offsets, *lookup, 8, stride, first, count)))
        return false;
    if (!lookup->address || lookup->check_only) {
        for (int64_t i = 0; i < count; i++)
            offsets[i] = (first + i) * stride;
    }
    return true;
}

/* Lists the offsets of the good positions among `count`, and returns their number. */
static int64_t list_good(indexed_copy *copy, const tow__indexed_axis *entry, int64_t first, int64_t count,
                         int64_t *dst_offsets, int64_t *src_offsets) {
    if (list_side(dst_offsets, &entry->dst, entry->axis.dst_stride, first, count) &&
        list_side(src_offsets, &entry->src, entry->axis.src_stride, first, count))
        return count;
    int64_t good = 0;
    for (int64_t position = first; position < first + count; position++) {
        int64_t to = look_up(copy, &entry->dst, position, true);
        int64_t from = look_up(copy, &entry->src, position, false);
        if (to < 0 || from < 0)
            continue;
        dst_offsets[good] = to * entry->axis.dst_stride;
        src_offsets[good++] = from * entry->axis.src_stride;
    }
    return good;
}

/* A multiplicative hash, so that indices that cluster are still spread evenly. */
static inline int64_t owner_of(int64_t dst_offset, int64_t tasks) {
    uint32_t hash = (uint32_t)((uint64_t)dst_offset / OWNED_BYTES) * UINT32_C(0x9e3779b1);
    return (int64_t)(hash * (uint64_t)tasks >> 32);
}

/* The same for those that are this task's to move. */
static int64_t list_own(const task *self, int level, int64_t first, int64_t count, int64_t *dst_offsets,
                        int64_t *src_offsets) {
    indexed_copy *copy = self->copy;
    count = list_good(copy, &copy->axes[level], first, count, dst_offsets, src_offsets);
    if (level != copy->shared || !copy->owned)
        return count;
    const int64_t tasks = copy->tasks;
    const int64_t owner = self->index;
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t dst_offset = dst_offsets[i];
        dst_offsets[kept] = dst_offset;
        src_offsets[kept] = src_offsets[i];
        kept += owner_of(dst_offset, tasks) == owner;
    }
    return kept;
}

static void find_share(const task *self, int level, int64_t *out_first, int64_t *out_end) {
    const indexed_copy *copy = self->copy;
    int64_t extent = copy->axes[level].axis.extent;
    bool divided = level == copy->shared && !copy->owned;
    *out_first = divided ? tow__host_task_start(extent, copy->tasks, self->index) : 0;
    *out_end = divided ? tow__host_task_start(extent, copy->tasks, self->index + 1) : extent;
}

static void move_batch(const task *self, const tow__loop_work *block) {
    const indexed_copy *copy = self->copy;
    if (copy->inner.rank == 0 && copy->inner_threads == 1) {
        tow__loops_current()->scattered(&self->batch, block, copy->stream);
        return;
    }
    for (int64_t i = 0; i < block->repeat.extent; i++) {
        for (int64_t j = 0; j < block->length; j++) {
            uint64_t dst = block->dst + i * block->repeat.dst_stride + self->batch.dst_offsets[j];
            uint64_t src = block->src + i * block->repeat.src_stride + self->batch.src_offsets[j];
            if (copy->inner_threads > 1)
                tow__host_plan_share(&copy->plan, dst, src, copy->inner_threads);
            else
                tow__host_plan_run(&copy->plan, dst, src, 0, copy->plan.parts);
        }
    }
}

static void walk_innermost(task *self, tow__loop_work block) {
    int64_t position;
    int64_t end;
    find_share(self, 0, &position, &end);
    while (position < end) {
        for (block.length = 0; position < end && block.length <= TOW__LIST_LENGTH / 2;) {
            int64_t room = TOW__LIST_LENGTH - block.length;
            int64_t count = end - position < room ? end - position : room;
            block.length += list_own(self, 0, position, count, &self->batch.dst_offsets[block.length],
                                     &self->batch.src_offsets[block.length]);
            position += count;
        }
        move_batch(self, &block);
    }
}

static void walk(task *self, int level, uint64_t dst, uint64_t src) {
    if (level == 0) {
        walk_innermost(self, (tow__loop_work){.dst = dst, .src = src, .repeat.extent = 1});
        return;
    }
    const tow__indexed_axis *entry = &self->copy->axes[level];
    int64_t position;
    int64_t end;
    find_share(self, level, &position, &end);
    if (level == 1 && !entry->dst.address && !entry->src.address &&
        self->copy->axes[0].axis.extent <= TOW__LIST_LENGTH) {
        /* One batch serves every row. */
        tow__loop_work rows = {.dst = dst + position * entry->axis.dst_stride,
                               .src = src + position * entry->axis.src_stride,
                               .repeat = {end - position, entry->axis.dst_stride, entry->axis.src_stride}};
        walk_innermost(self, rows);
        return;
    }
    for (int64_t to, from; position < end; position++) {
        if (list_own(self, level, position, 1, &to, &from) > 0)
            walk(self, level - 1, dst + to, src + from);
    }
}

static void run_task(void *context, int64_t index) {
    task self;
    self.copy = context;
    self.index = index;
    self.batch.run = self.copy->inner.run;
    walk(&self, self.copy->count - 1, self.copy->inner.dst, self.copy->inner.src);
    if (self.copy->stream)
        tow__loops_current()->fence();
}

/* An axis that has one destination position has no stride to go by, and goes outermost. */
static uint64_t depth_of(const tow__axis *axis) {
    return (uint64_t)llabs(axis->dst_stride) - 1;
}

static void insert_axis(indexed_copy *copy, const tow__indexed_axis *entry) {
    int at = copy->count++;
    for (; at > 0 && depth_of(&copy->axes[at - 1].axis) > depth_of(&entry->axis); at--)
        copy->axes[at] = copy->axes[at - 1];
    copy->axes[at] = *entry;
}

/* Plain axes that lie outside an indexed one are walked outside it too, as when columns are gathered. */
static void order_axes(indexed_copy *copy, const tow__indexed_layout *layout) {
    copy->inner = layout->inner;
    copy->count = 0;
    for (int i = 0; i < layout->count; i++)
        insert_axis(copy, &layout->axes[i]);
    while (copy->inner.rank > 0 && copy->count < TOW_MAX_RANK &&
           depth_of(&copy->inner.axes[copy->inner.rank - 1]) > depth_of(&copy->axes[0].axis))
        insert_axis(copy, &(tow__indexed_axis){.axis = copy->inner.axes[--copy->inner.rank]});
}

static bool scatters(const tow__indexed_axis *entry) {
    return entry->dst.address && !entry->dst.check_only;
}

/* Tasks take ranges of the outermost axis that is long enough, or else of the longest. Where that axis
 * scatters, each reads all its indices and keeps those that it owns. */
static void divide_work(indexed_copy *copy, uint32_t thread_count) {
    copy->shared = 0;
    for (int i = 1; i < copy->count; i++) {
        int64_t extent = copy->axes[i].axis.extent;
        if (extent >= copy->axes[copy->shared].axis.extent ||
            extent >= tow__host_task_count(INT64_MAX, thread_count))
            copy->shared = i;
    }
    const tow__indexed_axis *entry = &copy->axes[copy->shared];
    copy->tasks = tow__host_task_count(entry->axis.extent, thread_count);
    copy->owned = copy->tasks > 1 && scatters(entry);
    if (copy->owned)
        copy->tasks = thread_count;
}

static bool has_lines_to_stream(const indexed_copy *copy) {
    if (copy->inner.rank > 0 || copy->inner.run >= STREAMED_RUN_BYTES)
        return true;
    if (!scatters(&copy->axes[0]) && copy->axes[0].axis.dst_stride == copy->inner.run)
        return true;
    uint64_t offsets = copy->inner.dst | (uint64_t)copy->inner.run;
    for (int i = 0; i < copy->count; i++)
        offsets |= (uint64_t)copy->axes[i].axis.dst_stride;
    return offsets % TOW__LINE_BYTES == 0;
}

void tow__host_copy_indexed(const tow__indexed_layout *layout, tow__index_fault *fault, uint32_t threads,
                            uint32_t flags) {
    int64_t bytes = tow__indexed_layout_bytes(layout);
    if (bytes == 0)
        return;
    indexed_copy copy;
    copy.fault = fault;
    atomic_flag_clear(&copy.fault_taken);
    order_axes(&copy, layout);
    copy.stream = tow__host_should_stream(bytes, flags) && has_lines_to_stream(&copy);
    tow__host_plan_make(&copy.plan, &copy.inner, copy.stream);
    bool share_positions = threads > 1 && tow__layout_bytes(&copy.inner) >= SHARED_POSITION_BYTES;
    uint32_t thread_count = share_positions ? 1 : tow__host_thread_count(bytes, copy.inner.run, threads);
    copy.inner_threads = share_positions ? threads : 1;
    divide_work(&copy, thread_count);
    tow__workers_run(copy.tasks, thread_count, run_task, &copy);
}
