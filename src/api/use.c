#include "api/use.h"

#include "base/heap.h"
#include "memory/buffer.h"

#include <stdio.h>

tow_status tow__use_read(tow__use *out_use, const tow_use *use, const tow_stream *stream, const char *name,
                         const char *view_name) {
    tow_access access = use->access & ~(tow_access)TOW_DISJOINT;
    if (access == (TOW_READ | TOW_WRITE))
        access = TOW_WRITE;
    if (access != TOW_READ && access != TOW_WRITE)
        return tow__fail(TOW_ERROR_ARGUMENT,
                         "%s.access is %u; it must be TOW_READ or TOW_WRITE, with or without TOW_DISJOINT",
                         name, use->access);
    TOW__TRY(tow__buffer_check_view(use->view, view_name, access, NULL));
    tow__use_from_view(out_use, use->view, access | (use->access & TOW_DISJOINT));
    if (!stream || tow__region_is_empty(&out_use->region))
        return TOW_OK;
    tow__range range = {use->view->buffer, out_use->region.begin, out_use->region.end};
    return tow__range_check_reach(range, stream->queue.device, access, view_name);
}

/* A name costs more to print than a use to check, so only a bad use gets one. */
static tow_status read_named(tow__use *out_use, const tow_use *use, const tow_stream *stream,
                             size_t position) {
    char name[32];
    char view_name[40];
    snprintf(name, sizeof name, "uses[%zu]", position);
    snprintf(view_name, sizeof view_name, "%s.view", name);
    return tow__use_read(out_use, use, stream, name, view_name);
}

tow_status tow__use_list_read(tow__use_list *list, const tow_use *uses, size_t count,
                              const tow_stream *stream) {
    if (count > TOW_MAX_BATCH)
        return tow__fail(TOW_ERROR_ARGUMENT, "count is %zu, but the limit is %d", count, TOW_MAX_BATCH);
    if (!uses && count > 0)
        return tow__fail(TOW_ERROR_ARGUMENT, "uses is null, but count is %zu", count);
    list->count = count;
    list->items = count <= TOW__USES_INLINE ? list->few : tow__heap_allocate(count, sizeof(tow__use));
    if (!list->items)
        return TOW_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++) {
        tow_status status = tow__use_read(&list->items[i], &uses[i], stream, "", "");
        if (status != TOW_OK)
            status = read_named(&list->items[i], &uses[i], stream, i);
        if (status != TOW_OK) {
            tow__use_list_free(list);
            return status;
        }
    }
    return TOW_OK;
}

void tow__use_list_free(tow__use_list *list) {
    if (list->items != list->few)
        tow__heap_free(list->items);
}

tow_status tow__use_read_for_export(tow__use *out_use, const tow_use *use, const tow_stream *consumer) {
    if (consumer)
        TOW__TRY(tow__stream_check(consumer));
    TOW__TRY(tow__use_read(out_use, use, consumer, "use", "use.view"));
    return use->view->buffer->file
               ? tow__fail(TOW_ERROR_ARGUMENT, "use.view is in a file, so it has no address to export")
               : TOW_OK;
}
