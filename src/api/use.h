/* A caller's uses, checked and reduced to addresses. */
#ifndef TOW_API_USE_H
#define TOW_API_USE_H

#include "order/operation.h"

#define TOW__USES_INLINE 4

typedef struct tow__use_list {
    tow__use *items;
    size_t count;
    tow__use few[TOW__USES_INLINE];
} tow__use_list;

/* Checks one use, and that the device of `stream` reaches it. A message calls it `name`, and its view
 * `view_name`. */
tow_status tow__use_read(tow__use *out_use, const tow_use *use, const tow_stream *stream, const char *name,
                         const char *view_name);

/* On success, the list must be freed. */
tow_status tow__use_list_read(tow__use_list *list, const tow_use *uses, size_t count,
                              const tow_stream *stream);
void tow__use_list_free(tow__use_list *list);

/* Also checks the consumer, and that the view has an address. */
tow_status tow__use_read_for_export(tow__use *out_use, const tow_use *use, const tow_stream *consumer);

#endif
