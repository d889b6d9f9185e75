/* The exported functions for leases, and for each half of one. */
#include "order/lease.h"
#include "api/use.h"
#include "memory/buffer.h"

/* A call that may block the host also runs the release callbacks that are due. */
static void collect_for_host(const tow_stream *stream, const tow_use *uses, size_t count) {
    if (!stream && count > 0)
        tow__runtime_collect(uses[0].view->buffer->runtime);
}

static tow_status acquire(tow_stream *stream, const tow_use *uses, size_t count, uint32_t flags,
                          tow_lease **out_lease) {
    if (!out_lease)
        return tow__fail(TOW_ERROR_ARGUMENT, "out_lease is null");
    tow__use_list list;
    TOW__TRY(tow__use_list_read(&list, uses, count, stream));
    /* First, so that no callback meets the new lease. */
    if (!(flags & TOW__BEGIN_TRY))
        collect_for_host(stream, uses, count);
    tow_status status = tow__lease_acquire(stream, list.items, count, flags, out_lease);
    tow__use_list_free(&list);
    return status;
}

tow_status tow_acquire(tow_stream *stream, const tow_use *uses, size_t count, tow_lease **out_lease) {
    return tow__api_return(__func__, acquire(stream, uses, count, 0, out_lease));
}

tow_status tow_try_acquire(tow_stream *stream, const tow_use *uses, size_t count, tow_lease **out_lease) {
    return tow__api_return(__func__, acquire(stream, uses, count, TOW__BEGIN_TRY, out_lease));
}

tow_status tow_release(tow_lease *lease) {
    return tow__api_return(__func__, lease ? tow__lease_release(lease)
                                           : tow__fail(TOW_ERROR_ARGUMENT, "lease is null"));
}

static tow_status begin(tow__operation *operation, tow_stream *stream, const tow_use *uses, size_t count,
                        uint32_t flags) {
    tow__use_list list;
    TOW__TRY(tow__use_list_read(&list, uses, count, stream));
    tow_status status = tow__operation_prepare(operation, stream);
    if (status == TOW_OK)
        status = tow__operation_begin(operation, list.items, count, flags);
    tow__use_list_free(&list);
    return status;
}

tow_status tow_wait(tow_stream *stream, const tow_use *uses, size_t count) {
    tow__operation operation;
    tow_status status = begin(&operation, stream, uses, count, TOW__BEGIN_ONLY_WAIT | TOW__BEGIN_REPORT);
    if (status == TOW_OK) {
        tow__operation_abandon(&operation);
        collect_for_host(stream, uses, count);
    }
    return tow__api_return(__func__, status);
}

tow_status tow_record(tow_stream *stream, const tow_use *uses, size_t count) {
    tow__operation operation;
    tow_status status = begin(&operation, stream, uses, count, TOW__BEGIN_NO_WAIT);
    if (status == TOW_OK)
        status = tow__operation_end(&operation, NULL);
    return tow__api_return(__func__, status);
}
