/* A freed wrap waits for the uses that were pending on its bytes when it was first looked at, not for the
 * bytes to fall idle: an array that is wrapped anew for every call never does. */
#include "memory/wrap.h"

#include "base/heap.h"
#include "base/lock.h"
#include "memory/registration.h"

enum {
    /* A query costs as much as the rest of a wrap, so small wraps share one. */
    NUDGES_PER_QUERY = 8,
    BYTES_WORTH_A_QUERY = 1 << 20,
    BUSY_QUERIES_AFTER_A_WAIT = 8,
    RECENT_BITS = 7,
    LIMIT_CHECKS = 64, /* of the runtime's total, while one shard fills the pending-free limit */
};

typedef struct wrap {
    tow_buffer buffer; /* first, so that each is a cast of the other */
    void (*release)(void *context);
    void *context;
    tow__marks last_uses;
    bool knows_last_uses;
    uint64_t weight; /* what it counts for against the pending-free limit */

} wrap;

typedef struct wrap_shard {
    _Alignas(TOW__CACHE_LINE) tow__freed freed;
    tow__lock lock;
    tow__list pending;
    tow__list pinned; /* due, but unpinning may stall on the device, which a wait or an allocation must not */
    tow__gauge pending_count;
    tow__gauge pending_bytes;
    uint64_t unchecked_bytes;
    uint32_t nudges;
    _Atomic uint64_t unreleased;    /* received, and the callback has not returned */
    _Atomic uint64_t alive;         /* made, and likewise */
    wrap *recent[1 << RECENT_BITS]; /* the latest pending wrap at each address, as far as they fit */
} wrap_shard;

struct tow__wraps {
    tow_runtime *runtime;
    wrap_shard shards[TOW__SHARDS];
};

tow_status tow__wraps_create(tow_runtime *runtime, tow__wraps **out_wraps) {
    tow__wraps *wraps = tow__heap_allocate_aligned(TOW__CACHE_LINE, sizeof *wraps);
    if (!wraps)
        return TOW_ERROR_OUT_OF_MEMORY;
    *wraps = (tow__wraps){.runtime = runtime};
    *out_wraps = wraps;
    return TOW_OK;
}

void tow__wraps_destroy(tow__wraps *wraps) {
    tow__heap_free(wraps);
}

static wrap **recent_at(wrap_shard *shard, uint64_t address) {
    return &shard->recent[tow__hash(address) >> (64 - RECENT_BITS)];
}

static wrap *pending_twin(wrap_shard *shard, uint64_t address, uint64_t bytes) {
    wrap *twin = *recent_at(shard, address);
    return twin && twin->buffer.address == address && twin->buffer.bytes == bytes ? twin : NULL;
}

/* Bytes count once, however many freed wraps hold them, and not at all if nothing is held. */
static void weigh(wrap_shard *shard, wrap *item) {
    if ((!item->release && !item->buffer.registration) || item->buffer.file)
        return;
    item->weight = item->buffer.bytes;
    wrap *twin = pending_twin(shard, item->buffer.address, item->buffer.bytes);
    if (twin) {
        twin->weight = 0;
    } else {
        tow__gauge_add(&shard->pending_bytes, item->weight);
        shard->unchecked_bytes += item->weight;
    }
    *recent_at(shard, item->buffer.address) = item;
}

static void unweigh(wrap_shard *shard, wrap *item) {
    wrap **recent = recent_at(shard, item->buffer.address);
    if (*recent == item)
        *recent = NULL;
    tow__gauge_subtract(&shard->pending_bytes, item->weight);
}

static void receive_freed(wrap_shard *shard) {
    uint64_t count = 0;
    for (tow_buffer *buffer = tow__freed_take(&shard->freed); buffer; buffer = buffer->next, count++) {
        wrap *item = (wrap *)buffer;
        item->knows_last_uses = tow__tracker_snapshot(&buffer->tracker, &item->last_uses) == TOW_OK;
        weigh(shard, item);
        tow__list_append(&shard->pending, &item->buffer.link);
    }
    if (count > 0) {
        tow__gauge_add(&shard->pending_count, count);
        atomic_fetch_add(&shard->unreleased, count);
    }
}

static tow_status poll_wrap(tow_buffer *buffer, bool may_query) {
    wrap *item = (wrap *)buffer;
    if (item->knows_last_uses && tow__marks_are_complete(&item->last_uses))
        return TOW_OK;
    if (!may_query)
        return TOW_BUSY;
    return item->knows_last_uses ? tow__marks_poll(&item->last_uses)
                                 : tow__tracker_poll(&item->buffer.tracker);
}

/* Where a sweep puts the wraps whose uses are complete. */
typedef struct collector {
    wrap_shard *shard;
    tow__list *due;
} collector;

static bool collect(void *keeper, tow_buffer *buffer) {
    const collector *into = keeper;
    tow__gauge_subtract(&into->shard->pending_count, 1);
    if (buffer->registration && !tow__registration_release_shared(buffer->registration)) {
        tow__list_append(&into->shard->pinned, &buffer->link);
        return true;
    }
    buffer->registration = NULL;
    unweigh(into->shard, (wrap *)buffer);
    tow__list_append(into->due, &buffer->link);
    return true;
}

static void find_due(wrap_shard *shard, uint64_t patience, tow__list *due, tow__progress *progress) {
    tow__sweep_run(
        &shard->pending,
        (tow__sweep){patience, .poll = poll_wrap, .reclaim = collect, .keeper = &(collector){shard, due}},
        progress);
}

static void release_due(wrap_shard *shard, tow__list *due) {
    uint64_t count = 0;
    for (wrap *item; (item = TOW__ITEM(tow__list_pop(due), wrap, buffer.link)); count++) {
        tow__marks_clear(&item->last_uses);
        tow__buffer_forget(&item->buffer);
        if (item->release)
            item->release(item->context);
        tow__heap_free(item);
    }
    if (count > 0) {
        atomic_fetch_sub(&shard->unreleased, count);
        atomic_fetch_sub(&shard->alive, count);
    }
}

static bool has_work(wrap_shard *shard) {
    return atomic_load_explicit(&shard->freed, memory_order_relaxed) ||
           tow__gauge_read(&shard->pending_count) > 0;
}

/* Returns whether the runtime's total should be checked before `bytes` at `address` are wrapped. */
static bool nudge(tow__wraps *wraps, wrap_shard *shard, uint64_t address, uint64_t bytes) {
    if (!has_work(shard))
        return false;
    tow__list due = {0};
    tow__progress progress = {0};
    tow__lock_acquire(&shard->lock);
    receive_freed(shard);
    bool may_query = ++shard->nudges % NUDGES_PER_QUERY == 0 ||
                     tow__gauge_read(&shard->pending_bytes) >= BYTES_WORTH_A_QUERY;
    find_due(shard, may_query, &due, &progress);
    if (tow__gauge_read(&shard->pending_bytes) == 0)
        shard->unchecked_bytes = 0;
    /* Wrapping again what is pending already keeps nothing more from its owner. */
    bool check = bytes > 0 && shard->unchecked_bytes > wraps->runtime->pending_free_limit / LIMIT_CHECKS &&
                 !pending_twin(shard, address, bytes);
    if (check)
        shard->unchecked_bytes = 0;
    tow__lock_release(&shard->lock);
    release_due(shard, &due);
    return check;
}

void tow__wraps_nudge(tow__wraps *wraps) {
    nudge(wraps, &wraps->shards[tow__shard_of_thread()], 0, 0);
}

void tow__runtime_collect(tow_runtime *runtime) {
    if (runtime->generation != tow__process_generation())
        return;
    for (wrap_shard *shard = runtime->wraps->shards; shard < runtime->wraps->shards + TOW__SHARDS; shard++) {
        if (!has_work(shard) || !tow__lock_try(&shard->lock))
            continue;
        tow__error message;
        tow__error_save(&message, TOW_ERROR_DRIVER);
        tow__list due = {0};
        tow__progress progress = {0};
        receive_freed(shard);
        find_due(shard, BUSY_QUERIES_AFTER_A_WAIT, &due, &progress);
        tow__lock_release(&shard->lock);
        release_due(shard, &due);
        (void)tow__error_restore(&message);
    }
}

void tow__wraps_poll(tow__wraps *wraps, tow__progress *progress) {
    for (wrap_shard *shard = wraps->shards; shard < wraps->shards + TOW__SHARDS; shard++) {
        /* Again while callbacks free more. */
        for (bool again = atomic_load(&shard->alive) > 0; again;) {
            tow__list due = {0};
            tow__lock_acquire(&shard->lock);
            receive_freed(shard);
            find_due(shard, UINT64_MAX, &due, progress);
            for (wrap *item; (item = TOW__ITEM(tow__list_pop(&shard->pinned), wrap, buffer.link));
                 tow__list_append(&due, &item->buffer.link))
                unweigh(shard, item);
            tow__lock_release(&shard->lock);
            again = due.first;
            release_due(shard, &due);
            again = again && atomic_load(&shard->freed);
        }
    }
    for (wrap_shard *shard = wraps->shards; shard < wraps->shards + TOW__SHARDS; shard++) {
        uint64_t pending = tow__gauge_read(&shard->pending_count),
                 unreleased = atomic_load(&shard->unreleased);
        progress->waiting += pending;
        progress->releasing += unreleased > pending ? unreleased - pending : 0;
    }
}

uint64_t tow__wraps_pending_bytes(tow__wraps *wraps) {
    uint64_t sum = 0;
    for (wrap_shard *shard = wraps->shards; shard < wraps->shards + TOW__SHARDS; shard++) {
        if (atomic_load_explicit(&shard->freed, memory_order_relaxed)) {
            tow__lock_acquire(&shard->lock);
            receive_freed(shard);
            tow__lock_release(&shard->lock);
        }
        sum += tow__gauge_read(&shard->pending_bytes);
    }
    return sum;
}

bool tow__wraps_are_gone(tow__wraps *wraps) {
    for (wrap_shard *shard = wraps->shards; shard < wraps->shards + TOW__SHARDS; shard++)
        if (atomic_load(&shard->alive) > 0)
            return false;
    return true;
}

/* Describes the memory, after pinning it if it is pageable and the flags ask for that. */
static tow_status describe(tow_runtime *runtime, void *address, uint64_t bytes,
                           const tow_wrap_options *options, const char *name, tow_buffer *buffer) {
    uint32_t flags = options->flags;
    TOW__TRY(tow__buffer_describe_as(runtime, address, bytes, options, name, buffer));
    if (!(flags & TOW_BUFFER_REGISTER) || buffer->memory == TOW_MEMORY_PINNED || bytes == 0)
        return TOW_OK;
    tow__buffer_forget(buffer);
    if (buffer->memory == TOW_MEMORY_DEVICE)
        return tow__fail(TOW_ERROR_ARGUMENT, "TOW_BUFFER_REGISTER is for host memory, but %s is on device %d",
                         name, buffer->device);
    tow__registration *registration;
    TOW__TRY(tow__registration_create(runtime->devices[runtime->ordinals[0]], (uintptr_t)address, bytes,
                                      flags & TOW_BUFFER_READ_ONLY, &registration));
    tow_status status = tow__buffer_describe_as(runtime, address, bytes, options, name, buffer);
    tow__registration_release(registration);
    return status;
}

bool tow__wraps_expect(tow__wraps *wraps, uint64_t address, uint64_t kept_bytes) {
    return nudge(wraps, &wraps->shards[tow__shard_of_thread()], address, kept_bytes);
}

/* Completes a wrap whose description ended in `status`. */
static tow_status adopt(wrap_shard *shard, wrap *item, tow_status status, const tow_wrap_options *options,
                        tow_buffer **out_buffer) {
    if (status != TOW_OK) {
        tow__heap_free(item);
        return status;
    }
    item->buffer.home = &shard->freed;
    item->release = options->release;
    item->context = options->context;
    item->last_uses = (tow__marks){0};
    item->weight = 0;
    atomic_fetch_add_explicit(&shard->alive, 1, memory_order_relaxed);
    *out_buffer = &item->buffer;
    return TOW_OK;
}

tow_status tow__wraps_add(tow_runtime *runtime, void *address, uint64_t bytes,
                          const tow_wrap_options *options, const char *name, tow_buffer **out_buffer) {
    tow__wraps *wraps = runtime->wraps;
    wrap_shard *shard = &wraps->shards[tow__shard_of_thread()];
    /* A registration that only freed wraps hold must not live on through this one, or stand in its way. */
    if ((options->flags & TOW_BUFFER_REGISTER) || tow__registration_exists((uintptr_t)address))
        tow__wraps_poll(wraps, &(tow__progress){0});

    wrap *item = tow__heap_allocate(1, sizeof *item);
    if (!item)
        return TOW_ERROR_OUT_OF_MEMORY;
    return adopt(shard, item, describe(runtime, address, bytes, options, name, &item->buffer), options,
                 out_buffer);
}

tow_status tow__wraps_add_file(tow_runtime *runtime, int descriptor, uint64_t offset, uint64_t bytes,
                               const tow_wrap_options *options, tow_buffer **out_buffer) {
    tow__runtime_collect(runtime); /* freed wraps hold descriptors */
    wrap *item = tow__heap_allocate(1, sizeof *item);
    if (!item)
        return TOW_ERROR_OUT_OF_MEMORY;
    return adopt(&runtime->wraps->shards[tow__shard_of_thread()], item,
                 tow__buffer_describe_file(runtime, descriptor, offset, bytes, options->flags, &item->buffer),
                 options, out_buffer);
}

void tow__buffer_unwrap(tow_buffer *buffer) {
    ((wrap *)buffer)->release = NULL;
    tow__buffer_free(buffer);
}
