/* Calls that touch memory or order work in ways that the checker does not follow. Each is counted. */
#include "check/driver/calls/call.h"

#include <string.h>

void call_count_if_unknown(Sanitizer_CallbackId id, const char *name) {
    if (id >= FIRST_UNKNOWN_CALL && !strstr(name, "Get"))
        check_unchecked(CHECK_GAP_CALL);
}

static void after_call(driver_call *call) {
    (void)call;
    check_unchecked(CHECK_GAP_CALL);
}

static void after_work(driver_call *call) {
    after_call(call);
    order_empty_work(call);
}

static void after_sharing(driver_call *call) {
    (void)call;
    check_unchecked(CHECK_GAP_OTHER_PROCESS);
}

const call_rule unmodelled_rules[] = {
    STREAM_RULE(cuGraphicsMapResources, hStream, 0, NULL, after_work),
    STREAM_RULE(cuGraphicsUnmapResources, hStream, 0, NULL, after_work),
    STREAM_RULE_AT(cuMemBatchDecompressAsync, DECOMPRESS_BATCH_STREAM, 0, NULL, after_work),
    STREAM_RULE(cuMemMapArrayAsync, hStream, 0, NULL, after_work),
    STREAM_RULE_AT(cuMemDiscardBatchAsync, DISCARD_BATCH_STREAM, 0, NULL, after_work),
    STREAM_RULE_AT(cuMemDiscardAndPrefetchBatchAsync, PREFETCH_BATCH_STREAM, 0, NULL, after_work),
    RULE(cuCheckpointProcessCheckpoint, 0, NULL, after_call),
    RULE(cuCheckpointProcessLock, 0, NULL, after_call),
    RULE(cuCheckpointProcessRestore, 0, NULL, after_call),
    RULE(cuFlushGPUDirectRDMAWrites, 0, NULL, after_call),
    RULE(cuLaunch, 0, NULL, after_call),
    RULE(cuLaunchCooperativeKernelMultiDevice, 0, NULL, after_call),
    RULE(cuLaunchGrid, 0, NULL, after_call),
    RULE(cuLaunchGridAsync, 0, NULL, after_call),
    RULE(cuMulticastBindAddr, 0, NULL, after_call),
    RULE(cuMulticastBindMem, 0, NULL, after_call),
    RULE(cuExternalMemoryGetMappedBuffer, 0, NULL, after_sharing),
    RULE(cuGraphicsResourceGetMappedPointer_v2, 0, NULL, after_sharing),
    RULE(cuMemGetHandleForAddressRange, 0, NULL, after_sharing),
    {0},
};
