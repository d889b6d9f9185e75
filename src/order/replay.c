/* Beginning the replay of a capture. */
#include "base/heap.h"
#include "order/capture.h"
#include "order/group.h"

static tow_status begin_with(tow__operation *operation, const tow__capture_contents *kept, uint32_t flags) {
    for (size_t i = 0; i < kept->use_count; i++) {
        const tow__group *group = kept->uses[i].tracker->group;
        if (group && group->closed)
            return tow__fail(TOW_ERROR_CLOSED, "the runtime of one of the footprint's buffers is closed");
    }
    TOW__TRY(tow__operation_begin(operation, kept->uses, kept->use_count, flags));
    tow_status status = TOW_OK;
    for (size_t i = 0; i < kept->deferred_error_count && status == TOW_OK; i++)
        status = tow__operation_attach_again(operation, kept->deferred_errors[i]);
    if (status != TOW_OK)
        tow__operation_abandon(operation);
    return status;
}

/* Beginning may block, so it works from a copy and not under the capture's lock. */
tow_status tow__capture_begin_replay(tow__capture *capture, tow__operation *operation, uint32_t flags) {
    tow__capture_contents copy;
    tow_status status = tow__capture_copy_contents(capture, operation, &copy);
    if (status == TOW_OK)
        status = begin_with(operation, &copy, flags);
    tow__heap_free(copy.uses);
    tow__heap_free(copy.deferred_errors);
    return status;
}
