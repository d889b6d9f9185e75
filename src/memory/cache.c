#include "memory/cache.h"
#include "base/assert.h"

/* These keep an allocation's cost apart from the number of blocks and of streams. */
enum {
    MOST_SCANNED = 32, /* blocks whose hint and capacity are compared */
    MOST_LEDGER_CHECKS = 3,
    MOST_BUSY_QUERIES = 2,
};

static tow__bin *bin_of(tow__cache *cache, uint64_t capacity) {
    return &cache->bins[tow__size_class(capacity)];
}

static void add_idle(tow__cache *cache, tow__block *block) {
    tow__list_append(&bin_of(cache, block->capacity)->idle, &block->buffer.link);
    tow__gauge_add(&cache->idle_bytes, block->capacity);
}

static tow__block *remove_idle(tow__cache *cache, tow__bin *bin, tow__block *block) {
    tow__list_remove(&bin->idle, &block->buffer.link);
    tow__gauge_subtract(&cache->idle_bytes, block->capacity);
    return block;
}

static tow__block *remove_pending(tow__cache *cache, tow__bin *bin, tow__block *block) {
    tow__list_remove(&bin->pending, &block->buffer.link);
    tow__gauge_subtract(&cache->pending_bytes, block->capacity);
    return block;
}

static uint64_t validate_bin(const tow__list *list, size_t size_class) {
    uint64_t bytes = 0;
    size_t count = 0;
    TOW__EACH(block, list, tow__block, buffer.link) {
        TOW__VERIFY(tow__size_class(block->capacity) == size_class);
        TOW__VERIFY(block->buffer.bytes <= block->capacity);
        bytes += block->capacity;
        count++;
    }
    TOW__VERIFY(count == list->count);
    return bytes;
}

void tow__cache_validate(const tow__cache *cache) {
    uint64_t pending = 0, idle = 0;
    for (size_t i = 0; i < TOW__SIZE_CLASSES; i++) {
        pending += validate_bin(&cache->bins[i].pending, i);
        idle += validate_bin(&cache->bins[i].idle, i);
    }
    TOW__VERIFY(pending == tow__gauge_read(&cache->pending_bytes));
    TOW__VERIFY(idle == tow__gauge_read(&cache->idle_bytes));
}

static void receive_freed(tow__cache *cache) {
    for (tow_buffer *buffer = tow__freed_take(&cache->freed); buffer; buffer = buffer->next) {
        tow__block *block = (tow__block *)buffer;
        TOW__ASSERT(buffer->home == &cache->freed);
        block->age = cache->clock++;
        tow__list_append(&bin_of(cache, block->capacity)->pending, &block->buffer.link);
        tow__gauge_add(&cache->pending_bytes, block->capacity);
    }
}

/* The latest free is nearly always the answer. Further back, only the same stream's are worth a look. */
static tow__block *take_unhindered(tow__cache *cache, tow__bin *bin, uint64_t capacity,
                                   const tow_stream *first_user) {
    int checks = 0;
    tow__block *block = tow__block_at(bin->pending.last);
    for (int i = 0; block && i < MOST_SCANNED && checks < MOST_LEDGER_CHECKS;
         i++, block = tow__block_at(block->buffer.link.previous)) {
        if (block->capacity < capacity || (checks > 0 && block->last_user != first_user))
            continue;
        if (!tow__tracker_would_wait(&block->buffer.tracker, first_user))
            return remove_pending(cache, bin, block);
        checks++;
    }
    return NULL;
}

static tow__block *take_idle(tow__cache *cache, tow__bin *bin, uint64_t capacity) {
    tow__block *block = tow__block_at(bin->idle.last);
    for (int i = 0; block && i < MOST_SCANNED; i++, block = tow__block_at(block->buffer.link.previous))
        if (block->capacity >= capacity)
            return remove_idle(cache, bin, block);
    return NULL;
}

typedef struct block_search {
    tow__cache *cache;
    uint64_t capacity;
    tow__block *found;
} block_search;

/* Keeps the block for the search if it is large enough, and otherwise calls it idle. */
static bool reclaim(void *keeper, tow_buffer *buffer) {
    block_search *wanted = keeper;
    tow__block *block = (tow__block *)buffer;
    tow__gauge_subtract(&wanted->cache->pending_bytes, block->capacity);
    if (block->capacity >= wanted->capacity)
        wanted->found = block;
    else
        add_idle(wanted->cache, block);
    return !wanted->found;
}

static tow__block *take_after_polling(tow__cache *cache, tow__bin *bin, uint64_t capacity) {
    block_search wanted = {cache, capacity, NULL};
    tow__sweep_run(&bin->pending, (tow__sweep){MOST_BUSY_QUERIES, .reclaim = reclaim, .keeper = &wanted},
                   &(tow__progress){0});
    return wanted.found;
}

static tow__block *take_any(tow__cache *cache, tow__bin *bin, uint64_t capacity) {
    for (tow__block *block = tow__block_at(bin->pending.first); block;
         block = tow__block_at(block->buffer.link.next))
        if (block->capacity >= capacity)
            return remove_pending(cache, bin, block);
    return NULL;
}

tow__block *tow__cache_take(tow__cache *cache, uint64_t capacity, const tow_stream *first_user,
                            tow__search search) {
    tow__bin *bin = bin_of(cache, capacity);
    tow__lock_acquire(&cache->lock);
    receive_freed(cache);
    tow__block *block = take_unhindered(cache, bin, capacity, first_user);
    if (!block)
        block = take_idle(cache, bin, capacity);
    if (!block && search >= TOW__SEARCH_POLL)
        block = take_after_polling(cache, bin, capacity);
    if (!block && search == TOW__SEARCH_ANY)
        block = take_any(cache, bin, capacity);
    if (block)
        tow__gauge_add(&cache->hits, 1);
    tow__lock_release(&cache->lock);
    return block;
}

void tow__cache_put_idle(tow__cache *cache, tow__block *block) {
    tow__lock_acquire(&cache->lock);
    block->age = cache->clock++;
    add_idle(cache, block);
    tow__lock_release(&cache->lock);
}

uint64_t tow__cache_pending_bytes(tow__cache *cache) {
    if (atomic_load_explicit(&cache->freed, memory_order_relaxed)) {
        tow__lock_acquire(&cache->lock);
        receive_freed(cache);
        tow__lock_release(&cache->lock);
    }
    return tow__gauge_read(&cache->pending_bytes);
}

void tow__cache_poll(tow__cache *cache, tow__progress *progress) {
    tow__lock_acquire(&cache->lock);
    receive_freed(cache);
    block_search none = {cache, UINT64_MAX, NULL};
    for (tow__bin *bin = cache->bins;
         bin < cache->bins + TOW__SIZE_CLASSES && tow__gauge_read(&cache->pending_bytes) > 0; bin++) {
        tow__sweep_run(&bin->pending, (tow__sweep){UINT64_MAX, .reclaim = reclaim, .keeper = &none},
                       progress);
        progress->waiting += bin->pending.count;
    }
    TOW__VALIDATE(tow__cache_validate(cache));
    tow__lock_release(&cache->lock);
}

/* The bin whose idle block has gone unused for longest, and the age of the next best bin's. */
static tow__bin *stalest_bin(tow__cache *cache, uint64_t *out_next_age) {
    tow__bin *stalest = NULL;
    *out_next_age = UINT64_MAX;
    for (tow__bin *bin = cache->bins; bin < cache->bins + TOW__SIZE_CLASSES; bin++) {
        if (!tow__block_at(bin->idle.first))
            continue;
        if (!stalest || tow__block_at(bin->idle.first)->age < tow__block_at(stalest->idle.first)->age) {
            *out_next_age = stalest ? tow__block_at(stalest->idle.first)->age : UINT64_MAX;
            stalest = bin;
        } else if (tow__block_at(bin->idle.first)->age < *out_next_age) {
            *out_next_age = tow__block_at(bin->idle.first)->age;
        }
    }
    return stalest;
}

uint64_t tow__cache_evict(tow__cache *cache, uint64_t bytes, tow__list *evicted) {
    uint64_t sum = 0, next_age;
    tow__lock_acquire(&cache->lock);
    for (tow__bin *bin; sum < bytes && (bin = stalest_bin(cache, &next_age));) {
        while (sum < bytes && tow__block_at(bin->idle.first) &&
               tow__block_at(bin->idle.first)->age <= next_age) {
            tow__block *block = remove_idle(cache, bin, tow__block_at(bin->idle.first));
            tow__list_append(evicted, &block->buffer.link);
            sum += block->capacity;
        }
    }
    TOW__VALIDATE(tow__cache_validate(cache));
    tow__lock_release(&cache->lock);
    return sum;
}
