/* Statistics, limits and trimming of pools. */
#include "memory/pool.h"
#include "api/runtime.h"
#include "base/sized.h"
#include "memory/staging.h"

/* Finds the pool, and brings its idea of what is idle up to date. A block whose query fails stays pending, so
 * that the figures can be read after a fault too. */
static tow_status find_and_poll(tow_runtime *runtime, tow_memory memory, int32_t device,
                                tow__pool **out_pool) {
    TOW__TRY(tow__runtime_resolve(&runtime));
    TOW__TRY(tow__pool_find(runtime, memory, device, out_pool));
    tow__progress progress = {0};
    tow__staging_poll((*out_pool)->staging, &progress);
    tow__pool_poll(*out_pool, &progress);
    return TOW_OK;
}

static tow_status query(tow_runtime *runtime, tow_memory memory, int32_t device, tow_pool_info *info) {
    TOW__TRY(tow__sized_check(info, "info"));
    tow__pool *pool;
    TOW__TRY(find_and_poll(runtime, memory, device, &pool));
    tow_pool_info ours = {0};
    tow__pool_describe(pool, &ours);
    tow__staging_describe(pool->staging, &ours);
    return tow__sized_write(info, &ours, sizeof ours, "info");
}

tow_status tow_pool_query(tow_runtime *runtime, tow_memory memory, int32_t device, tow_pool_info *info) {
    return tow__api_return(__func__, query(runtime, memory, device, info));
}

tow_status tow_pool_set_limit(tow_runtime *runtime, tow_memory memory, int32_t device, uint64_t limit_bytes) {
    tow__pool *pool;
    tow_status status = find_and_poll(runtime, memory, device, &pool);
    return tow__api_return(__func__, status == TOW_OK ? tow__pool_set_limit(pool, limit_bytes) : status);
}

tow_status tow_pool_trim(tow_runtime *runtime, tow_memory memory, int32_t device, uint64_t keep_bytes) {
    tow__pool *pool;
    tow_status status = find_and_poll(runtime, memory, device, &pool);
    return tow__api_return(__func__, status == TOW_OK ? tow__pool_trim(pool, keep_bytes) : status);
}
