/* Copies and fills, as towpath.h describes them. */
#ifndef TOW_EXEC_COPY_H
#define TOW_EXEC_COPY_H

#include "towpath.h"

tow_status tow__copy(const tow_view *dst, const tow_view *src, tow_stream *stream,
                     const tow_copy_options *options);

tow_status tow__fill(const tow_view *dst, const void *item, tow_stream *stream,
                     const tow_copy_options *options);

/* Fills every field of `info` but `size`. */
tow_status tow__explain(const tow_view *dst, const tow_view *src, tow_stream *stream,
                        const tow_copy_options *options, tow_route_info *info);

#endif
