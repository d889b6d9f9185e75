/* The exported functions for lending memory to other libraries. */
#include "order/export.h"
#include "api/use.h"
#include "base/error.h"

static tow_status create(tow_stream *consumer, const tow_use *use, tow_export **out_export) {
    if (!use || !out_export)
        return tow__fail(TOW_ERROR_ARGUMENT, "%s is null", use ? "out_export" : "use");
    tow__use checked;
    TOW__TRY(tow__use_read_for_export(&checked, use, consumer));
    return tow__export_create(consumer, &checked, out_export);
}

tow_status tow_export_create(tow_stream *consumer, const tow_use *use, tow_export **out_export) {
    return tow__api_return(__func__, create(consumer, use, out_export));
}

void tow_export_free(tow_export *lent) {
    if (lent)
        tow__export_free(lent);
}
