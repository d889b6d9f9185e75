#include "exec/copy.h"

#include "api/runtime.h"
#include "base/sized.h"
#include "exec/batch.h"
#include "exec/prepared.h"

tow_status tow_copy(const tow_view *dst, const tow_view *src, tow_stream *stream,
                    const tow_copy_options *options) {
    return tow__api_return(__func__, tow__copy(dst, src, stream, options));
}

tow_status tow_fill(const tow_view *dst, const void *item, tow_stream *stream,
                    const tow_copy_options *options) {
    return tow__api_return(__func__, tow__fill(dst, item, stream, options));
}

tow_status tow_copy_many(const tow_copy_pair *pairs, size_t count, tow_stream *stream,
                         const tow_copy_options *options) {
    return tow__api_return(__func__, tow__copy_many(pairs, count, stream, options));
}

tow_status tow_plan_create(const tow_copy_pair *pairs, size_t count, const tow_copy_options *options,
                           tow_plan **out_plan) {
    return tow__api_return(__func__, tow__prepared_create(pairs, count, options, out_plan));
}

tow_status tow_plan_run(tow_plan *plan, tow_stream *stream, const tow_copy_options *options) {
    return tow__api_return(__func__, tow__prepared_run(plan, stream, options));
}

void tow_plan_free(tow_plan *plan) {
    tow__prepared_free(plan);
}

static tow_status explain(const tow_view *dst, const tow_view *src, tow_stream *stream,
                          const tow_copy_options *options, tow_route_info *info) {
    tow_route_info ours;
    TOW__TRY(tow__sized_check(info, "info"));
    TOW__TRY(tow__explain(dst, src, stream, options, &ours));
    return tow__sized_write(info, &ours, sizeof ours, "info");
}

tow_status tow_explain(const tow_view *dst, const tow_view *src, tow_stream *stream,
                       const tow_copy_options *options, tow_route_info *info) {
    return tow__api_return(__func__, explain(dst, src, stream, options, info));
}
