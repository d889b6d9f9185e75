/* A block is staging from when a copy takes it until it has been freed and seen idle; then it is the pool's
 * again. In between it is charged to the user that took it, and only that user gets it a second time. */
#include "memory/staging.h"

#include "base/assert.h"
#include "base/heap.h"
#include "base/log.h"
#include "memory/allocate.h"

#include <inttypes.h>

enum {
    /* A query costs a quarter of a small upload, so this many small blocks may await one together. */
    UNPOLLED_BLOCKS = 16,
    UNPOLLED_BLOCK_BYTES = 64 << 10,
    MOST_SCANNED = 8, /* of a user's own blocks, so that a long backlog costs no more than a short one */
    SHARDS = 61,      /* a prime, so that streams whose ids rise in even steps share none */
};

typedef struct tow__account {
    tow__staging *staging;
    uint64_t user;
    uint64_t bytes; /* taken, or freed and pending */
    tow__list pending;
    tow__cache *cache; /* where its idle blocks go */
    struct tow__account *next;
} tow__account;

typedef struct staging_shard {
    _Alignas(TOW__CACHE_LINE) tow__freed freed;
    tow__lock lock;
    tow__account *accounts;
    tow__gauge account_count;
    tow__gauge reuses; /* of a block by its own user, which the pool does not see */
} staging_shard;

struct tow__staging {
    tow__pool *pool;
    uint64_t limit;
    tow__gauge bytes;
    tow__gauge peak_bytes;
    staging_shard shards[SHARDS];
};

typedef struct staging_request {
    tow__staging *staging;
    staging_shard *shard;
    tow__cache *cache;
    uint64_t user;
    uint64_t least; /* these two are powers of two, so that few sizes are ever pinned */
    uint64_t most;
    uint32_t flags;
} staging_request;

tow_status tow__staging_create(tow__pool *pool) {
    tow__staging *staging = tow__heap_allocate_aligned(TOW__CACHE_LINE, sizeof *staging);
    if (!staging)
        return TOW_ERROR_OUT_OF_MEMORY;
    *staging = (tow__staging){.pool = pool, .limit = pool->runtime->staging_limit};
    pool->staging = staging;
    return TOW_OK;
}

static void close_empty_accounts(staging_shard *shard) {
    for (tow__account **link = &shard->accounts, *account; (account = *link);) {
        if (account->bytes > 0) {
            link = &account->next;
        } else {
            *link = account->next;
            tow__heap_free(account);
            tow__gauge_subtract(&shard->account_count, 1);
        }
    }
}

void tow__staging_destroy(tow__staging *staging) {
    for (uint32_t i = 0; staging && i < SHARDS; i++)
        close_empty_accounts(&staging->shards[i]);
    tow__heap_free(staging);
}

static void receive_freed(staging_shard *shard) {
    for (tow_buffer *buffer = tow__freed_take(&shard->freed); buffer; buffer = buffer->next) {
        tow__block *block = (tow__block *)buffer;
        tow__list_append(&block->account->pending, &block->buffer.link);
    }
}

/* If a late block has finished, the earlier ones need no query of their own. */
static void poll_late(const tow__staging *staging, const tow__account *account, tow__progress *progress) {
    tow__block *late =
        account->pending.count >= UNPOLLED_BLOCKS ? tow__block_at(account->pending.last) : NULL;
    for (int i = 0; late && i < UNPOLLED_BLOCKS / 4; i++)
        late = tow__block_at(late->buffer.link.previous);
    if (late)
        (void)tow__progress_note(progress, staging->pool->runtime, tow__tracker_poll(&late->buffer.tracker));
}

static bool reclaim(void *keeper, tow_buffer *buffer) {
    tow__account *account = keeper;
    tow__block *block = (tow__block *)buffer;
    TOW__ASSERT(block->account == account && account->bytes >= block->capacity);
    account->bytes -= block->capacity;
    atomic_fetch_sub(&account->staging->bytes, block->capacity);
    tow__cache_put_idle(account->cache, block);
    return true;
}

/* One user's blocks finish in about the order of their frees, so this stops at the first that has not. */
static void retire_idle(tow__account *account, tow__progress *progress) {
    tow__sweep_run(&account->pending,
                   (tow__sweep){1, .in_order = true, .reclaim = reclaim, .keeper = account}, progress);
    progress->waiting += account->pending.count;
}

void tow__staging_poll(tow__staging *staging, tow__progress *progress) {
    if (tow__gauge_read(&staging->bytes) == 0)
        return;
    for (staging_shard *shard = staging->shards; shard < staging->shards + SHARDS; shard++) {
        if (tow__gauge_read(&shard->account_count) == 0)
            continue;
        tow__lock_acquire(&shard->lock);
        receive_freed(shard);
        for (tow__account *account = shard->accounts; account; account = account->next) {
            poll_late(staging, account, progress);
            retire_idle(account, progress);
        }
        close_empty_accounts(shard);
        tow__lock_release(&shard->lock);
    }
}

void tow__staging_describe(const tow__staging *staging, tow_pool_info *info) {
    info->staging_bytes = tow__gauge_read(&staging->bytes);
    info->staging_peak_bytes = tow__gauge_read(&staging->peak_bytes);
    for (const staging_shard *shard = staging->shards; shard < staging->shards + SHARDS; shard++) {
        uint64_t reuses = tow__gauge_read(&shard->reuses);
        info->cache_hits += reuses;
        info->allocations += reuses;
    }
}

static tow__account *open_account(const staging_request *request) {
    staging_shard *shard = request->shard;
    tow__account *account = shard->accounts;
    while (account && account->user != request->user)
        account = account->next;
    if (!account) {
        close_empty_accounts(shard);
        account = tow__heap_allocate(1, sizeof *account);
        if (!account)
            return NULL;
        *account =
            (tow__account){.staging = request->staging, .user = request->user, .next = shard->accounts};
        shard->accounts = account;
        tow__gauge_add(&shard->account_count, 1);
    }
    account->cache = request->cache;
    return account;
}

static tow__block *reuse(staging_shard *shard, tow__account *account, tow__block *block) {
    tow__list_remove(&account->pending, &block->buffer.link);
    tow__gauge_add(&shard->reuses, 1);
    return block;
}

static tow__block *take_own(staging_shard *shard, tow__account *account, uint64_t capacity) {
    tow__block *block = tow__block_at(account->pending.last);
    for (int i = 0; block && i < MOST_SCANNED; i++, block = tow__block_at(block->buffer.link.previous))
        if (block->capacity >= capacity)
            return reuse(shard, account, block);
    return NULL;
}

/* The user's oldest block, if it is known to be idle and has just the size. */
static tow__block *take_own_idle(const staging_request *request, tow__account *account) {
    tow__block *block = tow__block_at(account->pending.first);
    if (!block || block->capacity != request->most ||
        tow__tracker_would_wait(&block->buffer.tracker, TOW_HOST))
        return NULL;
    return reuse(request->shard, account, block);
}

/* A run of small uploads goes round a few blocks that stay charged, and so touches nothing that other users
 * do. */
static tow__block *take_own_small(const staging_request *request, tow__account *account,
                                  tow__progress *progress) {
    tow__block *block = take_own_idle(request, account);
    if (block || account->pending.count < UNPOLLED_BLOCKS)
        return block;
    poll_late(request->staging, account, progress);
    block = take_own_idle(request, account);
    if (!block)
        retire_idle(account, progress);
    return block;
}

/* The size of a new block for this user, or 0 if it should not have one. It gets what fits in half of what
 * the other users leave. It gets its least beyond that, but never the last quarter while it has a backlog. */
static uint64_t fair_capacity(const staging_request *request, const tow__account *account) {
    const tow__staging *staging = request->staging;
    uint64_t room = staging->limit - (tow__gauge_read(&staging->bytes) - account->bytes);
    bool trying = request->flags & TOW__STAGING_TRY;
    uint64_t share = trying ? room / 4 : room / 2;
    uint64_t ceiling = trying ? share : account->pending.count > 0 ? room - room / 4 : room;
    uint64_t capacity = request->most;
    while (capacity > request->least && account->bytes + capacity > share)
        capacity /= 2;
    return account->bytes + capacity <= ceiling ? capacity : 0;
}

static bool charge(tow__staging *staging, tow__account *account, uint64_t bytes) {
    if (!tow__gauge_reserve(&staging->bytes, bytes, staging->limit, &staging->peak_bytes))
        return false;
    account->bytes += bytes;
    return true;
}

static void refund(const staging_request *request, tow__account *account, uint64_t bytes) {
    tow__lock_acquire(&request->shard->lock);
    account->bytes -= bytes;
    atomic_fetch_sub(&request->staging->bytes, bytes);
    tow__lock_release(&request->shard->lock);
}

/* An idle block from the pool; TOW_BUSY if there is none and `may_grow` is false. */
static tow_status draw(const staging_request *request, uint64_t capacity, bool may_grow,
                       tow__block **out_block) {
    tow__pool *pool = request->staging->pool;
    if (tow__pool_reuse(pool, request->cache, capacity, NULL, TOW__SEARCH_POLL, out_block))
        return TOW_OK;
    if (!may_grow)
        return TOW_BUSY;
    tow_status status = tow__pool_grow(pool, capacity, out_block);
    if (status != TOW_ERROR_OUT_OF_MEMORY)
        return status;
    tow__progress progress = {0};
    tow__pool_poll(pool, &progress);
    return tow__pool_make_room(pool, capacity) ? tow__pool_grow(pool, capacity, out_block) : status;
}

/* One try, which gives TOW_BUSY rather than wait. Until the other users' blocks have been `polled`, it
 * settles for nothing less than a full block that costs no allocation. */
static tow_status try_take(const staging_request *request, bool polled, tow__block **out_block) {
    bool host_first = request->flags & TOW__STAGING_FOR_HOST;
    bool may_hold_host = !(request->flags & TOW__STAGING_TRY);
    tow__progress progress = {0};
    tow__block *block = NULL;
    uint64_t capacity = 0;

    tow__lock_acquire(&request->shard->lock);
    receive_freed(request->shard);
    tow__account *account = open_account(request);
    if (account && !host_first)
        block = take_own(request->shard, account, request->most);
    bool is_small = host_first && request->most <= UNPOLLED_BLOCK_BYTES && !polled;
    if (account && is_small)
        block = take_own_small(request, account, &progress);
    if (account && !block) {
        if (!is_small) {
            poll_late(request->staging, account, &progress);
            retire_idle(account, &progress);
        }
        capacity = progress.status == TOW_OK ? fair_capacity(request, account) : 0;
        if (!polled && capacity < request->most)
            capacity = 0;
        /* A block of its own beats a new one that is no larger, unless the host would wait for it. */
        bool own_will_do = !host_first || (capacity < request->most && may_hold_host);
        if (polled && own_will_do)
            block = take_own(request->shard, account, capacity > 0 ? capacity : request->least);
        if (block || !charge(request->staging, account, capacity))
            capacity = 0;
    }
    tow__lock_release(&request->shard->lock);

    if (!account)
        return TOW_ERROR_OUT_OF_MEMORY;
    if (capacity > 0) {
        tow_status status = draw(request, capacity, polled || is_small, &block);
        if (status != TOW_OK) {
            refund(request, account, capacity);
            return status;
        }
        block->account = account;
    }
    *out_block = block;
    return block ? TOW_OK : progress.status != TOW_OK ? progress.status : TOW_BUSY;
}

static tow_status take_patiently(staging_request *request, tow__block **out_block) {
    tow__staging *staging = request->staging;
    for (uint32_t round = 0;;) {
        tow__progress progress = {0};
        tow__staging_poll(staging, &progress);
        tow_status status = try_take(request, true, out_block);
        if (status == TOW_ERROR_OUT_OF_MEMORY && request->most > request->least) {
            request->most /= 2;
            continue;
        }
        /* A copy can do without pinned memory, so only a device's is worth waiting for. */
        if (status == TOW_ERROR_OUT_OF_MEMORY && staging->pool->source.memory == TOW_MEMORY_DEVICE) {
            tow__pool_poll(staging->pool, &progress);
            status = progress.waiting > 0 ? TOW_BUSY : status;
        }
        if (status != TOW_BUSY || (request->flags & TOW__STAGING_TRY))
            return status;
        TOW__TRY(progress.status);
        if (round == 0)
            tow__log(TOW__LOG_WAITS, "the host waits for %" PRIu64 " bytes of staging in %s", request->least,
                     staging->pool->name);
        TOW__TRY(tow__progress_pause(&round));
    }
}

static uint64_t power_of_two_from(uint64_t bytes) {
    return bytes <= TOW__BLOCK_ALIGNMENT ? TOW__BLOCK_ALIGNMENT
                                         : UINT64_C(2) << (63 - __builtin_clzll(bytes - 1));
}

tow_status tow__staging_take(tow_runtime *runtime, tow_memory memory, int32_t device, uint64_t least,
                             uint64_t most, uint64_t user, uint32_t flags, tow_buffer **out_buffer) {
    tow__pool *pool;
    TOW__TRY(tow__pool_find(runtime, memory, device, &pool));
    uint64_t half = runtime->staging_limit / 2;
    if (least > half && (flags & TOW__STAGING_TRY))
        return TOW_BUSY;
    if (least > half)
        return tow__fail(TOW_ERROR_OUT_OF_MEMORY,
                         "%" PRIu64 " bytes of staging are needed at once, but staging_limit is %" PRIu64,
                         least, runtime->staging_limit);
    staging_request request = {
        .staging = pool->staging,
        .cache = tow__pool_cache(pool),
        .user = user ? user : ~tow__thread_id(),
        .least = power_of_two_from(least),
        .most = power_of_two_from(most < half ? most : half),
        .flags = flags,
    };
    if (!request.cache)
        return TOW_ERROR_OUT_OF_MEMORY;
    request.shard = &pool->staging->shards[request.user % SHARDS];

    tow__block *block = NULL;
    tow_status status = try_take(&request, false, &block);
    if (status == TOW_BUSY)
        status = take_patiently(&request, &block);
    if (status == TOW_ERROR_OUT_OF_MEMORY)
        return tow__fail(status, "the pool for %s has no %" PRIu64 " bytes for staging: %s", pool->name,
                         request.least, tow__error_message());
    TOW__TRY(status);
    *out_buffer =
        tow__block_hand_out(block, most < block->capacity ? most : block->capacity, &request.shard->freed);
    return TOW_OK;
}
